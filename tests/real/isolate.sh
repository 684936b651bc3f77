#!/usr/bin/env bash
# usage: isolate.sh COMMAND [ARGUMENT...]
# Runs a command with a scratch home and an almost empty environment, in a network namespace that
# has nothing but loopback.
set -euo pipefail
ip=$(PATH=$PATH:/usr/sbin:/sbin command -v ip) || { echo "$0: ip is missing; install iproute2" >&2; exit 1; }
if [ "$(id -u)" -eq 0 ]; then namespaces=-n; else namespaces=-rn; fi

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
kept=()
for name in PATH TERM NO_COLOR RECONCILE_PROGRAMS RECONCILE_CONFIGURATIONS RECONCILE_SEED RUST_BACKTRACE RUST_TEST_THREADS; do
  [ -z "${!name:-}" ] || kept+=("$name=${!name}")
done

# shellcheck disable=SC2016 # the inner shell expands these
env -i HOME="$home" "${kept[@]}" unshare "$namespaces" sh -c '"$0" link set lo up && exec "$@"' "$ip" "$@"
