#!/usr/bin/env bash
# usage: run.sh [FILTER] [TEST OPTION...]
# Installs the pinned Pi, DSH, Claude Code, Codex, OpenCode, Gemini CLI and CodeGraph into
# $RECONCILE_PROGRAMS (default target/programs) and runs the tests against them. Linux only; needs
# micromamba, git, unshare and ip.
set -euo pipefail
RECONCILE_PROGRAMS=$("$(dirname "$0")/install.sh")
export RECONCILE_PROGRAMS
cd "$(dirname "$0")/../.."

# As cargo's runner, isolate.sh confines the test binary and leaves the build its network.
exec cargo test --locked --config 'target."cfg(unix)".runner = "tests/real/isolate.sh"' \
  --test real -- --ignored "$@"
