#!/usr/bin/env bash
# One question about this project's own source. The bare client is the floor: it only writes the
# request to the same warm daemon and prints the reply, undecoded.
set -euo pipefail
# shellcheck source=tests/bench/lib.sh
source "$(dirname "$0")/../lib.sh"

export DO_NOT_TRACK=1
make_home "$HOME" 30
printf 'version = 1\n[index]\n' >policy.toml
mkdir -p project/.codegraph
cp -R "$bench/../../src" project/
reconcile --apply --wait --policy policy.toml --project project >&2
trap 'kill "$(daemon project pid)"' EXIT

cat >bare.pl <<'PERL'
# AF_UNIX and SOCK_STREAM are 1 on Linux, and loading a module for their names would take time.
socket(S, 1, 1, 0) && connect(S, pack('S Z108', 1, $ARGV[0])) or die $!;
<S>;
syswrite S, qq({"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"codegraph_explore","arguments":{"query":"$ARGV[1]"}}}\n);
print scalar <S>;
PERL
query='how does apply write the ledger'
socket=$(daemon project socketPath)

reconcile index ask --project project "$query" >ours
grep -q 'Ledger' ours
codegraph explore --path project "$query" | cmp - ours
perl bare.pl "$socket" "$query" | node -p 'JSON.parse(fs.readFileSync(0)).result.content[0].text' | cmp - ours
# The daemon keeps getting faster for a while, which would favour whoever is timed later.
for _ in {1..50}; do perl bare.pl "$socket" "$query" >/dev/null; done

compare 'Index ask' --runs 2 \
  --command-name reconcile "reconcile index ask --project project '$query'" \
  --command-name 'bare socket client' "perl bare.pl '$socket' '$query'" \
  --command-name 'codegraph explore' "codegraph explore --path project '$query'"
