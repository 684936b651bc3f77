#!/usr/bin/env bash
# The default policy on Pi and then on all three harnesses, converged, beside starting Node and doing nothing.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"
[ "$1" -le 30 ] || exit 0

make_home "$HOME" "$1"
echo '{"source": "startup"}' >event.json
reconcile --apply >/dev/null
compare 'Default policy, Pi alone' "$1" --input event.json \
  --command-name 'start hook' 'reconcile hook pi start' \
  --command-name 'node -e 0' 'node -e 0'

# Here the hook also starts the index worker, so each run waits for the one before.
export DO_NOT_TRACK=1
mkdir -p project/.codegraph
echo 'export function main() {}' >project/main.ts
reconcile --apply --wait --project project >&2
trap 'kill "$(daemon project pid)"' EXIT
echo 'while reconcile index status --project project --format json | grep -q "working.: true"; do sleep 0.1; done' >settle.sh
compare 'Default policy, Pi alone, indexed' "$1" --input event.json --runs 5 --prepare 'sh settle.sh' \
  --command-name 'start hook' 'reconcile hook pi start --project project' \
  --command-name 'node -e 0' 'node -e 0'

for profile in headless web; do
  DSH_TELEMETRY_DISABLED=1 dsh --profile "$profile" --dump-config >/dev/null
done
mkdir -p "$HOME/.claude/agents"
for name in one two three four five; do
  printf -- '---\nname: %s\ndescription: Searches.\ntools: Read, Grep\n---\nSearch.\n' "$name" >"$HOME/.claude/agents/$name.md"
done
# shellcheck disable=SC2016 # JavaScript
node -e '
  const project = (n) => [`/src/project-${n}`, { allowedTools: [], history: Array(10).fill({ display: "x".repeat(64) }) }];
  const projects = Object.fromEntries(Array.from({ length: 850 }, (_, n) => project(n)));
  console.log(JSON.stringify({ numStartups: 1, projects }, null, 2));' >"$HOME/.claude.json"
reconcile --apply >/dev/null
[ -z "$(reconcile hook claude start <event.json)" ] || { echo "$0: the home has not converged" >&2 && exit 1; }

compare 'Default policy, three harnesses' "$1" --input event.json \
  --command-name 'reconcile --apply' 'reconcile --apply' \
  --command-name 'start hook' 'reconcile hook claude start' \
  --command-name 'node -e 0' 'node -e 0'
compare 'Default policy, three harnesses, indexed' "$1" --input event.json --runs 5 --prepare 'sh settle.sh' \
  --command-name 'start hook' 'reconcile hook claude start --project project' \
  --command-name 'node -e 0' 'node -e 0'
