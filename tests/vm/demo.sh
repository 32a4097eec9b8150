# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Streams the events of the kernel $RELEASE, which run.sh has prepared, to a
# collector on this machine's loopback.
# shellcheck source=tests/e2e/lib.sh
. "${BASH_SOURCE[0]%/*}/../e2e/lib.sh"
# shellcheck source=tests/vm/kernels.sh
. "$SOURCE_DIR/tests/vm/kernels.sh"
# shellcheck source=tests/vm/machine.sh
. "$SOURCE_DIR/tests/vm/machine.sh"
RELEASE=${RELEASE:?use tests/vm/run.sh}

# field NAME JSON: the first number of that name.
field() {
	grep -o "\"$1\":[0-9]*" <<<"$2" | sed -n '1s/.*://p'
}

tail_has_ended() {
	(($(grep -c 'the end on cpu' tail.out) == 2))
}

clean_up() {
	local status=$?
	((${#pids[@]} == 0)) || kill "${pids[@]}" 2>/dev/null || true
	wait
	((status == 0)) || echo "The logs are in $PWD." >&2
}

set -e
rm -rf "$KTR_BUILD/vm/demo"
mkdir "$KTR_BUILD/vm/demo"
cd "$KTR_BUILD/vm/demo"
trap clean_up EXIT

start_guest_collector
certify viewer reader
remote=tls://$(address_of collector)
echo "A collector listens on $remote."
start tail ktrctl -s "$remote" --tls viewer.tls tail -n all /v
echo "Booting Linux $RELEASE, which checksums some files with ktr.ko loaded."
boot "$RELEASE" demo.sh >guest.log
judge
eventually tail_has_ended
kill "${pids[tail]}"
wait "${pids[tail]}" || true
unset 'pids[tail]'
stop collector

printf '\nSome of the lines from "ktrctl -s %s tail /v":\n' "$remote"
for provider in proc intr sched; do
	grep -m 4 "provider_$provider" tail.out
done

status=$(ktrctl -s collector.store status --json)
recorded=$(field recorded "$(<guest.log)")
stored=$(field stored "$status")
lost=$(field lost "$status")
printf '\nrecorded %s, stored %s, lost %s\n' "$recorded" "$stored" "$lost"
((stored > 0 && recorded == stored + lost)) || fail "the counts do not add up"
echo "The files are in $PWD/collector.store. To read them:"
echo "    $KTR_BUILD/client/ktrctl -s $PWD/collector.store show /v"
