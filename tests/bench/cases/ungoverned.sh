#!/usr/bin/env bash
# A converged apply with and without harnesses that are there, with large files, and that the policy
# does not list.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"

# add_the_unlisted HOME adds Codex, OpenCode and Gemini CLI, each with 300 servers and 300 agents.
add_the_unlisted() {
  local index servers
  mkdir -p "$1"/{.codex,.config/opencode,.gemini}/agents
  for index in {1..300}; do
    printf '[mcp_servers.server-%d]\ncommand = "server"\n' "$index" >>"$1/.codex/config.toml"
    printf 'name = "agent-%d"\ndescription = "Searches."\ndeveloper_instructions = "Search."\n' "$index" \
      >"$1/.codex/agents/agent-$index.toml"
    printf -- '---\nname: agent-%d\ndescription: Searches.\n---\nSearch.\n' "$index" |
      tee "$1/.gemini/agents/agent-$index.md" >"$1/.config/opencode/agents/agent-$index.md"
  done
  servers=$(seq -s, -f '"server-%g": {"type": "local", "command": ["server"]}' 300)
  echo "{\"mcp\": {$servers}}" >"$1/.config/opencode/opencode.json"
  servers=$(seq -s, -f '"server-%g": {"command": "server"}' 300)
  echo "{\"mcpServers\": {$servers}}" >"$1/.gemini/settings.json"
}

make_home beside 30
make_home alone 30
add_the_unlisted beside
cp -a beside before
reconcile --apply --home alone >/dev/null
# Without the three notes, the folders would not be where the harnesses are looked for.
[ "$(reconcile --apply --home beside | grep -c 'is left alone')" -eq 3 ]

compare 'Converged, 30 agents' \
  --command-name 'reconcile, beside three unlisted harnesses' 'reconcile --apply --home beside' \
  --command-name reconcile 'reconcile --apply --home alone'
target 'Three unlisted harnesses: with ÷ without' 1/2 'at most' 1.1
for folder in .codex .config/opencode .gemini; do
  diff -r "before/$folder" "beside/$folder" >&2
done
