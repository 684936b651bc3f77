# shellcheck shell=bash
# What the benchmark's cases share: a sample home, chezmoi's version of the policy, and the timing.

bench=$(dirname "${BASH_SOURCE[0]}")
explorers=(gentle-ai-explore gentle-ai-verify gentle-ai-worker jd-fix-agent jd-judge-a jd-judge-b)

# make_home FOLDER AGENTS writes a home as gentle-ai leaves it, with tool lists in all three styles.
make_home() {
  local pi=$1/.pi/agent index name steps
  local lists=($'\n  - "*": false\n  - read\n  - grep\n  - codegraph' ' *": false, read, bash, mcp' ' [read, bash, mcp]')
  local block='\n<!-- gentle-ai:pi-codegraph-%s -->\nStale advice.\n<!-- /gentle-ai:pi-codegraph -->\n'
  steps=$(printf 'Step %s: read the code, then report what you found, briefly.\n' {1..30})
  mkdir -p "$pi/agents"
  for ((index = 0; index < $2; index++)); do
    name=${explorers[index]:-review-$index}
    # shellcheck disable=SC2016,SC2059 # backticks are Markdown here, and $block is a format
    {
      printf -- '---\nname: %s\n# Owned by the installer.\ntools:%s\nthinking: high\n---\n\n' "$name" "${lists[index % 3]}"
      ((index > 0)) || printf -- '- %s\n' 'For structural questions, ask `codegraph`.' \
        '`codegraph` may create or update its index.' \
        'Other than the explicit `.codegraph/` index exception, write nothing.'
      printf '%s\n' "$steps"
      ((index % 3 == 0)) || printf "$block" tool
      printf "$block" guidance
    } >"$pi/agents/$name.md"
  done
  cat >"$pi/mcp.json" <<'JSON'
{
  "mcpServers": {
    "tracker": { "command": "tracker", "args": ["--stdio"] },
    "codegraph": { "command": "codegraph", "args": ["serve", "--mcp"] }
  }
}
JSON
}

# add_claude_and_dsh HOME AGENTS adds two DSH profiles, and Claude Code with a state file of 1 MB.
add_claude_and_dsh() {
  local profile index
  for profile in headless web; do
    HOME=$1 DSH_TELEMETRY_DISABLED=1 dsh --profile "$profile" --dump-config >/dev/null
  done
  mkdir -p "$1/.claude/agents"
  for ((index = 0; index < $2; index++)); do
    printf -- '---\nname: %s\ndescription: Searches.\ntools: Read, Grep\n---\nSearch.\n' "search-$index" \
      >"$1/.claude/agents/search-$index.md"
  done
  # shellcheck disable=SC2016 # JavaScript
  node -e '
    const project = (n) => [`/src/project-${n}`, { allowedTools: [], history: Array(10).fill({ display: "x".repeat(64) }) }];
    const projects = Object.fromEntries(Array.from({ length: 850 }, (_, n) => project(n)));
    console.log(JSON.stringify({ numStartups: 1, projects }, null, 2));' >"$1/.claude.json"
}

# make_chezmoi_source FOLDER HOME writes a source that does to that home what builtin:gentle-shell does.
make_chezmoi_source() {
  local pi=$1/dot_pi/agent policies=$bench/../../policies file name explores
  mkdir -p "$pi/agents" "$pi/skills" "$1/.chezmoitemplates"
  cp "$bench/chezmoi/agent.tmpl" "$1/.chezmoitemplates/agent"
  cp "$bench/chezmoi/mcp.tmpl" "$pi/modify_mcp.json"
  cp -R "$policies/skills/codegraph-workflow" "$pi/skills/"
  # The explorer's new lines are read from the policy, so that their wording lives in one place.
  cp "$policies/gentle-shell.toml" "$1/.chezmoidata.toml"
  # chezmoi has no glob targets: every agent needs a stub of its own.
  for file in "$2"/.pi/agent/agents/*.md; do
    name=${file##*/} explores=false
    [[ " ${explorers[*]} " != *" ${name%.md} "* ]] || explores=true
    printf '%s\n' '{{- /* chezmoi:modify-template */ -}}' \
      "{{- includeTemplate \"agent\" (list . \"${name%.md}\" $explores) -}}" >"$pi/agents/modify_$name"
  done
}

# same_edits HOME HOME fails unless both Pi folders are equal: byte for byte, but mcp.json by value,
# since chezmoi sorts its keys.
same_edits() {
  diff -ru --exclude=mcp.json "$1/.pi" "$2/.pi" >&2
  node -e 'assert.deepStrictEqual(...process.argv.slice(1).map((file) => JSON.parse(fs.readFileSync(file))))' \
    "$1/.pi/agent/mcp.json" "$2/.pi/agent/mcp.json"
}

# daemon PROJECT KEY prints one value of the record of its CodeGraph daemon.
daemon() { node -p "JSON.parse(fs.readFileSync('$1/.codegraph/daemon.pid')).$2"; }

# compare CASE HYPERFINE_ARGUMENT... prints a row for each command. The first is reconcile's.
# The commands take turns, because a machine's speed drifts; a --runs counts for each of the five rounds.
compare() {
  local round length=(--min-runs 1 --min-benchmarking-time 0.2)
  [[ " $* " != *' --runs '* ]] || length=()
  for round in {0..4}; do
    hyperfine --shell=none --style none --warmup $((round == 0)) "${length[@]}" \
      --export-json "times-$round.json" "${@:2}" 2>errors || { cat errors >&2 && return 1; }
  done
  node "$bench/figures.mjs" rows "$1"
}

# target WORDS FIGURE 'at least'|'at most' LIMIT judges the last comparison. FIGURE is `peak`, the
# first command's megabytes, or the times of two commands by their places, such as 2/1. 1-2/3
# divides the difference of the first two by the third.
target() { node "$bench/figures.mjs" target "$@"; }
