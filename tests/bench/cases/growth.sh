#!/usr/bin/env bash
# Converged applies with a usual and a tenfold number of files, of rules, and of claims in the ledger.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"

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
  compare "$1" \
    --command-name 'reconcile, usual' "reconcile --apply --home $2-1" \
    --command-name 'reconcile, tenfold' "reconcile --apply --home $2-10"
}

for factor in 1 10; do
  converge "files-$factor" $((300 * factor)) 1 review-7
  converge "rules-$factor" 30 $((100 * factor)) review-N
  converge "claims-$factor" 300 "$factor" '*'
done
grow 'Ten times the files (300, 3000)' files
grow 'Ten times the claims (300, 3000)' claims
grow 'Ten times the rules (100, 1000)' rules
