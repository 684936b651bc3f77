#!/usr/bin/env bash
# `doctor --live` with ten agents, each with a list of its own, beside one headless start of the harness.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"

server=$(cd "$bench/../real/drivers" && pwd)/echo-server.mjs
export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_TELEMETRY=1 DSH_TELEMETRY_DISABLED=1 PI_OFFLINE=1
export ANTHROPIC_BASE_URL=http://127.0.0.1:8400 ANTHROPIC_API_KEY=dummy
export DEEPSEEK_BASE_URL=http://127.0.0.1:8400 DEEPSEEK_API_KEY=dummy
node "$bench/model.mjs" 8400 &
model=$!
trap 'kill "$model"' EXIT

mkdir -p ~/.claude/agents ~/.pi/agent/agents ~/.config/reconcile
dsh --profile headless --dump-config >/dev/null
echo '{"providers": {"mock": {"baseUrl": "http://127.0.0.1:8400/v1", "api": "openai-completions",
  "apiKey": "dummy", "models": [{"id": "mock"}]}}}' >~/.pi/agent/models.json
for index in {0..9}; do
  agent="---\nname: scout_$index\ndescription: Scouts.\ntools: %s, mcp__echo__tool_$index\n---\nWalk.\n"
  # shellcheck disable=SC2059 # $agent is a format
  printf -- "$agent" Read >~/.claude/agents/"scout_$index.md"
  # shellcheck disable=SC2059
  printf -- "$agent" read >~/.pi/agent/agents/"scout_$index.md"
  cat >>~/.dsh/cordis.patch.yml <<YAML
- insert:
    - id: scout_$index
      name: '@deepseek-ai/dsh-tool-subagent'
      config: {provider: spawn, toolName: scout_$index, toolFilter: {allow: [read, mcp__echo__tool_$index]}}
YAML
done
cat >~/.config/reconcile/policy.toml <<TOML
version = 1
[mcp.echo]
command = "node"
args = ["$server", "ping", $(printf '"tool_%s", ' {0..9})]
exposure = "direct"
[agents.scouts]
match = ["scout_*"]
tools.add = ["mcp__echo__ping"]
TOML
reconcile --apply >/dev/null

# beside HARNESS TITLE COMMAND
beside() {
  local live="reconcile doctor --live --strict --harness $1"
  $live 2>&1 | grep -q '^11 sessions' || { echo "$0: not every session of $2 answered" >&2 && exit 1; }
  compare "Ten agents, $2" --runs 1 --command-name 'doctor --live' "$live" --command-name 'one headless start' "$3"
  target "Ten agents, $2: live ÷ one headless start" 1/2 'at most' 3
}
beside claude 'Claude Code' 'claude --print Hello --no-session-persistence'
beside dsh DSH 'dsh --profile headless Hello'
beside pi Pi 'pi --print --no-session --model mock/mock Hello'
