#!/usr/bin/env bash
# An apply with nothing left to do, which is what every session's start pays. grep is the floor: it
# only reads the same files.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"

# chezmoi has nothing like a session hook to install.
printf '%s\n' 'version = 1' 'extends = ["builtin:gentle-shell"]' 'session.enabled = false' >policy.toml

# converge AGENTS leaves a home in ours-AGENTS, and the commands to time in $reconcile and $floor.
converge() {
  reconcile="reconcile --apply --home ours-$1 --policy policy.toml"
  floor="grep -rc codegraph ours-$1/.pi"
  make_home "ours-$1" "$1"
  if reconcile --check --home "ours-$1" --policy policy.toml >/dev/null; then
    echo "$0: the sample home needs no edits, so there is nothing to compare" >&2
    exit 1
  fi
  $reconcile >/dev/null
}

# beside_chezmoi AGENTS TIMES_FASTER
beside_chezmoi() {
  local chezmoi="chezmoi apply --force --source source-$1 --destination theirs-$1"
  converge "$1"
  make_home "theirs-$1" "$1"
  make_chezmoi_source "source-$1" "theirs-$1"
  $chezmoi
  same_edits "ours-$1" "theirs-$1"
  compare "Converged, $1 agents" \
    --command-name reconcile "$reconcile" --command-name chezmoi "$chezmoi" --command-name 'grep -rc' "$floor"
  target "$1 agents: chezmoi ÷ reconcile" 2/1 'at least' "$2"
  # Both are idempotent, or the runs above were not converged ones.
  same_edits "ours-$1" "theirs-$1"
}

beside_chezmoi 30 20
beside_chezmoi 300 50

# chezmoi would take ten seconds a run.
converge 3000
compare 'Converged, 3,000 agents' --command-name reconcile "$reconcile" --command-name 'grep -rc' "$floor"
target '3,000 agents: reconcile ÷ grep' 1/2 'at most' 3
target '3,000 agents: peak memory in MB' peak 'at most' 40
