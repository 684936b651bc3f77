#!/usr/bin/env bash
# An apply with nothing left to do, which is what every session's start pays. grep is the floor: it
# only reads the same files.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"

make_home "$HOME" "$1"
cp -R "$HOME" theirs
make_chezmoi_source source theirs
# chezmoi has nothing like a session hook to install.
printf '%s\n' 'version = 1' 'extends = ["builtin:gentle-shell"]' 'session.enabled = false' >policy.toml
reconcile=(reconcile --apply --policy policy.toml)
chezmoi=(chezmoi apply --force --source source --destination theirs)

if reconcile --check --policy policy.toml >/dev/null; then
  echo "$0: the sample home needs no edits, so there is nothing to compare" >&2
  exit 1
fi
"${reconcile[@]}" >/dev/null
"${chezmoi[@]}"
same_edits "$HOME" theirs

compare 'Converged apply' "$1" \
  --command-name reconcile "${reconcile[*]}" \
  --command-name chezmoi "${chezmoi[*]}" \
  --command-name 'grep -rc' "grep -rc codegraph '$HOME/.pi'"

# Both are idempotent, or the runs above were not converged ones.
same_edits "$HOME" theirs
