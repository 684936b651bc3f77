#!/usr/bin/env bash
# usage: run.sh [CASE...]
# Times a release build against its peers, and prints the times and the targets as Markdown tables.
# Linux only; installs its tools as tests/real/run.sh does. RECONCILE_BIN names a folder with a
# binary to time instead of building one.
#
# Each script in cases/ is one case (default: all). It runs in an empty folder, and calls `compare`
# and `target` from lib.sh.
set -euo pipefail
bench=$(cd "$(dirname "$0")" && pwd)
mapfile -t known < <(basename -s .sh "$bench"/cases/*.sh)
[ $# -gt 0 ] || set -- "${known[@]}"
for name; do
  [ -f "$bench/cases/$name.sh" ] || { echo "usage: $0 [CASE...], of: ${known[*]}" >&2; exit 2; }
done
programs=$("$bench/../real/install.sh" claude codegraph dsh pi)

if [ -z "${RECONCILE_BIN:-}" ]; then
  cd "$bench/../.."
  cargo build --release --locked
  RECONCILE_BIN=${CARGO_TARGET_DIR:-target}/release
fi
PATH=$(cd "$RECONCILE_BIN" && pwd):$programs/bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for name; do
  cd "$(mktemp -d -p "$scratch")"
  SECONDS=0
  "$bench/../real/isolate.sh" bash "$bench/cases/$name.sh" >>"$scratch/rows"
  echo "$name took $SECONDS s" >&2
done

processor=$(sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo)
echo "Medians on $(nproc) cores of ${processor:-$(uname -m)}."
echo
echo '| Case | Program | Time (ms) | CPU (ms) | Time ÷ first | Peak (MB) |'
echo '|---|---|--:|--:|--:|--:|'
sed -n 's/^time //p' "$scratch/rows"
echo
echo '| Target | Measured | Limit | Met |'
echo '|---|--:|---|---|'
sed -n 's/^target //p' "$scratch/rows"
