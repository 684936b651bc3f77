#!/usr/bin/env bash
# usage: run.sh [AGENTS...]
# Times a release build against its peers on homes with that many agents (default: 30 300 3000) and
# prints a Markdown table. Linux only; installs its tools as tests/real/run.sh does.
#
# Each script in cases/ is one case. It runs once for each size, in an empty folder, with the number
# of agents as its argument, and calls `compare` from lib.sh.
set -euo pipefail
[ $# -gt 0 ] || set -- 30 300 3000
for agents; do
  [[ $agents =~ ^[1-9][0-9]*$ ]] || { echo "usage: $0 [AGENTS...]" >&2; exit 2; }
done
programs=$("$(dirname "$0")/../real/install.sh" codegraph dsh)
cd "$(dirname "$0")/../.."
root=$PWD

cargo build --release --locked
PATH=$(cd "${CARGO_TARGET_DIR:-target}/release" && pwd):$programs/bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for script in "$root"/tests/bench/cases/*.sh; do
  for agents; do
    cd "$(mktemp -d -p "$scratch")"
    "$root/tests/real/isolate.sh" bash "$script" "$agents" >>"$scratch/rows"
  done
done

processor=$(sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo)
echo "Medians on $(nproc) cores of ${processor:-$(uname -m)}."
echo
echo '| Case | Agents | Program | Time (ms) | Time ÷ first | Peak (MB) |'
echo '|---|--:|---|--:|--:|--:|'
cat "$scratch/rows"
