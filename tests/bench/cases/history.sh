#!/usr/bin/env bash
# A converged apply with a full history, beside one with none. It reads no history, so only noise is left.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"

printf '%s\n' 'version = 1' 'extends = ["builtin:gentle-shell"]' 'session.enabled = false' >policy.toml
apply='reconcile --apply --policy policy.toml --home'
history=.local/state/reconcile/history

for home in full none; do
  make_home $home 30
  $apply $home >/dev/null
done
rm -r none/$history
for _ in {1..25}; do
  reconcile --restore --home full >/dev/null
  $apply full >/dev/null
done
entries=(full/"$history"/*.json)
((${#entries[@]} == 50)) || { echo "$0: the history has ${#entries[@]} runs, and is not full" >&2 && exit 1; }

compare 'Converged, 30 agents, by history' \
  --command-name 'reconcile, 50 runs' "$apply full" --command-name 'reconcile, no run' "$apply none"
target 'A full history ÷ none' 1/2 'at most' 1.1
[ ! -e none/$history ]
