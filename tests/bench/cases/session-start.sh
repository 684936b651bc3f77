#!/usr/bin/env bash
# The default policy on Pi and then on all three harnesses, converged, beside starting Node and doing nothing.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"

make_home "$HOME" 30
echo '{"source": "startup"}' >event.json
reconcile --apply >/dev/null
compare 'Default policy, Pi alone' --input event.json \
  --command-name 'start hook' 'reconcile hook pi start' \
  --command-name 'node -e 0' 'node -e 0'

# Here the hook also starts the index worker, so each run waits for the one before.
export DO_NOT_TRACK=1
mkdir -p project/.codegraph
echo 'export function main() {}' >project/main.ts
reconcile --apply --wait --project project >&2
trap 'kill "$(daemon project pid)"' EXIT
echo 'while reconcile index status --project project --format json | grep -q "working.: true"; do sleep 0.1; done' >settle.sh
compare 'Default policy, Pi alone, indexed' --input event.json --runs 2 --prepare 'sh settle.sh' \
  --command-name 'start hook' 'reconcile hook pi start --project project' \
  --command-name 'node -e 0' 'node -e 0'

add_claude_and_dsh "$HOME" 5
reconcile --apply >/dev/null
[ -z "$(reconcile hook claude start <event.json)" ] || { echo "$0: the home has not converged" >&2 && exit 1; }

compare 'Default policy, three harnesses' --input event.json \
  --command-name 'reconcile --apply' 'reconcile --apply' \
  --command-name 'start hook' 'reconcile hook claude start' \
  --command-name 'node -e 0' 'node -e 0'
compare 'Default policy, three harnesses, indexed' --input event.json --runs 2 --prepare 'sh settle.sh' \
  --command-name 'start hook' 'reconcile hook claude start --project project' \
  --command-name 'node -e 0' 'node -e 0'
