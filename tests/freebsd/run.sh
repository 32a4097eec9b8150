#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Tests ktrdev.ko, libktr, ktrd and ktrctl on this FreeBSD machine, in either
# mode. The tests are in the other scripts of this directory.
#
#	sh tests/freebsd/run.sh [DIRECTORY [REGEX]]
#
# Run it as root, with all four installed and ktrd stopped. It empties the
# kernel's ring, overwrites its message buffer, and puts the settings back.
# DIRECTORY holds the test modules and what build.sh makes; without it they are
# built, which needs the kernel's sources. REGEX picks tests by name.

# The tests are called by name.
# shellcheck disable=SC2317
set -u
PATH=$PATH:/usr/local/bin:/usr/local/sbin
unset KTR_MASK KTR_CPUMASK KTR_VERBOSE KTR_ENTRIES KTR_PREPARE KTR_SOURCE KTR_TLS
here=$(realpath "$(dirname "$0")")

die() {
	echo "$*" >&2
	exit 1
}

# skip REASON: ends a test that cannot run on this kernel, without passing it.
skip() {
	echo "$1"
	exit 77
}

# This shell loses the status of a pipeline's first command. Where a test expects
# to find nothing, it therefore writes the output to a file and searches that.
same() { [ "$1" = "$2" ] || die "expected '$1', got '$2'"; }
holds() { grep -Eq -- "$1" "$2" || die "no '$1' in: $(head -n 20 "$2")"; }
device() { ktrctl -s /dev/ktr "$@"; }
daemon() { ktrctl -s "$PWD/socket" "$@"; }
field() { sed -n "s/^ *$1: //p" | head -n 1; }
tune() { sysctl "debug.ktr.$1" >/dev/null; }
emit() { sysctl "debug.ktr_tracer.emit=$1" >/dev/null; }
shows() { daemon export | grep -q -- "$1"; }
device_has() { [ "$(device export | grep -c -- "$2")" = "$1" ]; }

refused() {
	reason=$1
	shift
	if "$@" >refusal 2>&1; then die "not refused: $*"; fi
	holds "$reason" refusal
}

eventually() {
	for _ in $(seq 300); do
		if "$@" 2>/dev/null; then return; fi
		sleep 0.1
	done
	die "timed out: $*"
}

# A fresh module over an empty ring, recording the tracer's class.
reset() {
	tune mask=0
	tune verbose=0
	if kldstat -qm ktr_steered; then kldunload ktr_steered; fi
	if kldstat -qm ktrdev; then kldunload ktrdev; fi
	kldstat -qm ktr_tracer || kldload "$built/ktr_tracer.ko"
	tune entries=4096
	kldload ktrdev
	device sysctl cpumask=all mask=spare4 >/dev/null
}

# stop_at_exit PID: the test's end stops that process, if it still runs.
stop_at_exit() {
	started="${started:-} $1"
	trap 'kill $started 2>/dev/null || :; wait' EXIT
}

# start_ktrd_on SOURCE [OPTION...]
start_ktrd_on() {
	: >ktrd.log
	ktrd --config /dev/null --store "$PWD/store" --socket "$PWD/socket" \
		--source "$@" 2>ktrd.log &
	ktrd=$!
	stop_at_exit "$ktrd"
	eventually grep -q ready ktrd.log
}

start_ktrd() {
	chown daemon .
	start_ktrd_on /dev/ktr --user daemon "$@"
}

# shellcheck source=tests/freebsd/module.sh
. "$here/module.sh"
# shellcheck source=tests/freebsd/steering.sh
. "$here/steering.sh"
# shellcheck source=tests/freebsd/library.sh
. "$here/library.sh"
# shellcheck source=tests/freebsd/dumps.sh
. "$here/dumps.sh"
# shellcheck source=tests/freebsd/daemon.sh
. "$here/daemon.sh"
# shellcheck source=tests/freebsd/kmsg.sh
. "$here/kmsg.sh"

restore() {
	tune mask=0
	device sysctl "cpumask=$cpumask" >/dev/null
	[ -z "$alq_file" ] || tune "alq_file=$alq_file"
	# The ring must not point into a module that has gone.
	tune "entries=$entries"
	kldunload ktr_tracer
	if kldstat -qm ktr_steered; then kldunload ktr_steered; fi
	tune "verbose=$verbose"
	tune "mask=$mask"
	umount -f "$scratch/memory" 2>/dev/null
	rm -rf "$scratch"
}

[ "$(id -u)" = 0 ] || die "run this as root"
sysctl -q debug.ktr.version >/dev/null ||
	die "this kernel lacks \"options KTR\"; see docs/guides/freebsd.md"
kldunload ktrdev 2>/dev/null
kldload ktrdev || die "install ktrdev.ko, and stop whatever reads /dev/ktr"
scratch=$(mktemp -d) && chmod 755 "$scratch" && mkdir "$scratch/memory" || exit
built=$(realpath "${1:-$scratch}") || exit
if [ $# = 0 ]; then
	MAKEOBJDIR=$built make -s -C "$here/tracer" &&
		MAKEOBJDIR=$built make -s -C "$here/stacks" &&
		MAKEOBJDIR=$built make -s -C "$here/steered" &&
		sh "$here/build.sh" "$built" || exit
fi
mode=$(device status | field mode)
mask=$(sysctl -n debug.ktr.mask)
verbose=$(sysctl -n debug.ktr.verbose)
entries=$(sysctl -n debug.ktr.entries)
cpumask=$(device sysctl -n cpumask)
alq_file=$(sysctl -qn debug.ktr.alq_file)
trap restore EXIT
trap 'exit 1' INT TERM

complaints() {
	dmesg >"$scratch/dmesg" || die "dmesg failed"
	grep -Eic 'lock order|witness|non-sleepable|leaked memory|KDB:' "$scratch/dmesg" ||
		[ $? = 1 ]
}

test_the_kernel_did_not_complain() {
	same "$complaints_before" "$(complaints)"
}

complaints_before=$(complaints) || exit
failed=0
echo "$(uname -srm), $mode mode"
# kmsg.sh comes last, because it overwrites any complaint.
names=$(sed -n 's/^\(test_[a-z0-9_]*\)().*/\1/p' \
	"$here/module.sh" "$here/library.sh" "$here/daemon.sh" "$here/dumps.sh" \
	"$here/steering.sh" "$here/run.sh" "$here/kmsg.sh" |
	grep -E -- "${2:-.}")
[ -n "$names" ] || die "found no such tests in $here"
for name in $names; do
	mkdir "$scratch/$name"
	(
		set -e
		cd "$scratch/$name"
		export KTR_DIR="$PWD/rings"
		reset
		"$name"
	) >"$scratch/output" 2>&1
	# Within a condition, the shell would ignore "set -e".
	case $? in
	0) echo "ok     ${name#test_}" ;;
	77) echo "skipped ${name#test_}: $(tail -n 1 "$scratch/output")" ;;
	*)
		echo "FAILED ${name#test_}"
		cat "$scratch/output"
		failed=1
		;;
	esac
	umount -f "$scratch/memory" 2>/dev/null
done
exit $failed
