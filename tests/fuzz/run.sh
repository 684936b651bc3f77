#!/usr/bin/env bash
# usage: run.sh tools|header|blocks|json|jsonc|toml|patch [SECONDS]
# Fuzzes one editor with libFuzzer, for ten minutes by default. Needs a C++ compiler.
set -euo pipefail
cd "$(dirname "$0")"
[ -d "corpus/${1:-none}" ] || { echo "usage: $0 tools|header|blocks|json|jsonc|toml|patch [SECONDS]" >&2; exit 2; }

host=$(rustc --print host-tuple)
out=../../target/fuzz
coverage=-Cllvm-args=-sanitizer-coverage
RUSTFLAGS="-Cpasses=sancov-module $coverage-level=4 $coverage-inline-8bit-counters $coverage-pc-table $coverage-trace-compares" \
  cargo build --release --example editors --target "$host" --target-dir "$out"
mkdir -p "$out/$1"
FUZZ_EDITOR=$1 exec "$out/$host/release/examples/editors" -max_total_time="${2:-600}" -max_len=1024 -timeout=10 \
  -dict=words.dict -artifact_prefix="$out/$1-" "$out/$1" "corpus/$1"
