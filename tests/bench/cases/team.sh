#!/usr/bin/env bash
# What a team has: three harnesses, 30 agents, a .claude.json of 1 MB, and on top of the default
# policy 300 permission entries, 20 servers and 10 skills. Then ten times the entries and servers.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"

# team_policy FACTOR
team_policy() {
  local index
  printf '%s\n' 'version = 1' 'extends = ["builtin:codegraph"]'
  printf '[settings.allow]\nharness = ["claude"]\nkey = ["permissions", "allow"]\nadd = [\n'
  seq -f '  "Bash(make task-%g:*)",' $((200 * $1))
  printf ']\n[settings.deny]\nharness = ["claude"]\nkey = ["permissions", "deny"]\nadd = [\n'
  seq -f '  "Read(./private-%g/**)",' $((100 * $1))
  printf ']\n'
  # shellcheck disable=SC2016 # references in the policy
  for ((index = 0; index < 10 * $1; index++)); do
    printf '[mcp.local-%d]\ncommand = "node"\nargs = ["server-%d.js", "--stdio"]\n' "$index" "$index"
    printf 'env.API_TOKEN = "${TOKEN_%d}"\nclaude.allow = true\n' "$index"
    printf '[mcp.remote-%d]\nurl = "https://mcp.example.com/%d"\n' "$index" "$index"
    printf 'headers.Authorization = "Bearer ${TOKEN_%d}"\n' "$index"
  done
  for index in {0..9}; do
    printf '[skills.skill-%d]\nsource = "skills/skill-%d"\n' "$index" "$index"
  done
}

for index in {0..9}; do
  mkdir -p "skills/skill-$index"
  printf -- '---\nname: skill-%d\ndescription: How the team works.\n---\n' "$index" |
    cat - <(seq -f 'Step %g: read the code, then report what you found, briefly.' 50) >"skills/skill-$index/SKILL.md"
done
make_home fresh 15
add_claude_and_dsh "$PWD/fresh" 15
echo '{"permissions": {"allow": ["Bash(ls:*)"], "deny": ["Read(./.env)"]}}' >fresh/.claude/settings.json

for factor in 1 10; do
  team_policy "$factor" >"team-$factor.toml"
  cp -a fresh "home-$factor"
  reconcile --apply --home "home-$factor" --policy "team-$factor.toml" >/dev/null
  reconcile --check --home "home-$factor" >/dev/null
  for file in .claude.json .pi/agent/mcp.json .dsh/profiles/web/cordis.patch.yml; do
    grep -q "remote-$((10 * factor - 1))" "home-$factor/$file"
  done
done

compare 'Team, converged' \
  --command-name reconcile 'reconcile --apply --home home-1' \
  --command-name 'reconcile, tenfold' 'reconcile --apply --home home-10' \
  --command-name 'node -e 0' 'node -e 0'
target 'Team, converged: node -e 0 ÷ reconcile' 3/1 'at least' 10
target 'Team, converged: tenfold ÷ usual' 2/1 'at most' 12

compare 'Team, first plan' \
  --command-name reconcile 'reconcile --plan --home fresh --policy team-1.toml' \
  --command-name 'reconcile, tenfold' 'reconcile --plan --home fresh --policy team-10.toml'
target 'Team, first plan: tenfold ÷ usual' 2/1 'at most' 12
