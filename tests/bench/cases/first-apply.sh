#!/usr/bin/env bash
# An apply that edits every agent. reconcile also backs each up and flushes both files to the disk.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"

make_home drifted 30
make_chezmoi_source source drifted
printf '%s\n' 'version = 1' 'extends = ["builtin:gentle-shell"]' 'session.enabled = false' >policy.toml
fresh() { echo "sh -c 'rm -rf $1 && cp -R drifted $1 && sync'"; }

compare 'First apply, 30 agents' --runs 2 \
  --prepare "$(fresh ours)" --command-name reconcile 'reconcile --apply --home ours --policy policy.toml' \
  --prepare "$(fresh theirs)" --command-name chezmoi 'chezmoi apply --force --source source --destination theirs'
same_edits ours theirs
