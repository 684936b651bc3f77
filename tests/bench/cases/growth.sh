#!/usr/bin/env bash
# Converged applies with a usual and a tenfold number of files, of rules, and of claims in the ledger.
# The sizes are its own, so it runs only once, with the smallest home.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"
[ "$1" -le 30 ] || exit 0

# converge NAME AGENTS RULES MATCH makes a home in which each rule adds a tool to the agents that match.
converge() {
  local rule
  make_home "$1" "$2"
  for ((rule = 0; rule < $3; rule++)); do
    printf '[agents.r%d]\nmatch = ["%s"]\ntools.add = ["tool%d"]\noptional = true\n' "$rule" "${4//N/$rule}" "$rule"
  done | cat <(echo 'version = 1') - >"$1.toml"
  reconcile --apply --home "$1" --policy "$1.toml" >/dev/null
}

# grow CASE NAME: the homes NAME-1 and NAME-10 side by side.
grow() {
  compare "$1" "$agents" \
    --command-name 'reconcile, usual' "reconcile --apply --home $2-1" \
    --command-name 'reconcile, tenfold' "reconcile --apply --home $2-10"
}

for factor in 1 10; do
  converge "files-$factor" $((300 * factor)) 1 review-7
  converge "rules-$factor" 30 $((100 * factor)) review-N
  converge "claims-$factor" 300 "$factor" '*'
done
agents=300
grow 'Ten times the files' files
grow 'Ten times the claims (300, 3000)' claims
agents=30
grow 'Ten times the rules (100, 1000)' rules
