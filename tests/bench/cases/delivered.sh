#!/usr/bin/env bash
# What 200 delivered files add to a converged run, beside grep reading them and their sources.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"

mkdir commands
for index in {1..200}; do
  seq -f "Step %g of command $index: read the code, then report what you found." 50 >"commands/command-$index.md"
done
printf '%s\n' 'version = 1' 'extends = ["builtin:gentle-shell"]' >without.toml
printf '%s\n' '[files.commands]' 'source = "commands"' 'pi.to = "prompts"' | cat without.toml - >with.toml

for name in with without; do
  make_home "$name" 30
  reconcile --apply --home "$name" --policy "$name.toml" >/dev/null
  reconcile --check --home "$name" >/dev/null
done
diff -r commands with/.pi/agent/prompts

compare '200 delivered files, converged' \
  --command-name reconcile 'reconcile --apply --home with' \
  --command-name 'reconcile, without them' 'reconcile --apply --home without' \
  --command-name 'grep -rc' 'grep -rc Step commands with/.pi/agent/prompts'
target '200 delivered files: what they add ÷ grep' 1-2/3 'at most' 2
