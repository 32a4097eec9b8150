#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# ktrctl reads a program's events from its core file, which the kernel or gcore
# wrote under their default settings.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"
export KTR_MASK=gen

# dumping COMMAND...: runs a program that dumps core, and names that file "core".
dumping() {
	! is_sanitized || skip "a sanitizer's memory is too large to dump"
	[[ $OSTYPE != linux* || $(</proc/sys/kernel/core_pattern) != *[/\|@]* ]] ||
		skip 'this machine puts cores elsewhere'
	(ulimit -c unlimited) 2>/dev/null || skip 'cores are limited'
	mkdir dumped
	# shellcheck disable=SC2016 # for the inner shell
	sh -c 'cd dumped && ulimit -c unlimited && "$@"; :' sh "$@" 2>/dev/null
	mv dumped/* core
	rmdir dumped
}

test_a_core_has_the_events_and_the_signal_without_the_ring_file() {
	dumping emit -t 4 -n 5000 -s -k 11
	ktrctl -s "$KTR_DIR" export --strict --format json >expected
	ktrctl -s core -s "$KTR_DIR" export --strict --format json | cmp expected -
	rm -r "$KTR_DIR"
	ktrctl -s core export --strict --format json | cmp expected -
	equal 'events 20000 lost 0' "$(ktrctl -s core export | audit)"
	equal 20000 "$(ktrctl -s core stats --json | jq .count)"
	matches 'event [0-3] 4999 ' "$(ktrctl -s core show | head -n 1)"
	equal 'signal 11' "$(ktrctl -s core list --json | jq -r '"\(.cause) \(.signal)"')"
	matches 'SIGSEGV.*event [0-3] 4999 ' "$(ktrctl -s core why)"
	ktrctl -s core verify >/dev/null
	(($(wc -c <core) < 128 << 20)) || fail 'the core has the whole arena'
}

test_a_core_has_the_names_of_own_classes() {
	KTR_MASK=http dumping "$KTR_BUILD/tests/library/classes_one" abort
	rm -r "$KTR_DIR"
	equal 'dev,http http' "$(ktrctl -s core export --class http --format json | jq -r .class | xargs)"
}

test_a_core_has_only_its_own_process() {
	dumping dying_child 2
	rm -r "$KTR_DIR"
	matches '^[^
]*: child 2$' "$(ktrctl -s core export --strict)"
}

test_rings_beyond_the_core_come_from_the_ring_file_or_are_reported() {
	KTR_CORE_MIB=8 KTR_ENTRIES=200000 dumping emit -n 150000 -k 6
	equal 'events 150000 lost 0' "$(ktrctl -s core export --strict | audit)"
	rm -r "$KTR_DIR"
	ktrctl -s core export --format json >events 2>notices
	matches 'core lacks some events: it has the first 8 MiB .* raise KTR_CORE_MIB' "$(<notices)"
	matches '"reason":"unreadable"' "$(tail -n 1 events)"
	refused 0 'core lacks some events' ktrctl -s core list
	refused 0 'core lacks some events' ktrctl -s core why
}

test_an_image_beyond_the_core_comes_from_the_ring_file_or_is_reported() {
	KTR_CORE_MIB=8 dumping dying_child 6
	matches ': child 6$' "$(ktrctl -s core export --strict)"
	rm -r "$KTR_DIR"
	refused 1 "core lacks its process's rings" ktrctl -s core export
}

test_gcore_of_a_live_process() {
	! is_sanitized || skip "a sanitizer's memory is too large to dump"
	mkfifo input
	# The stacks of threads would only make the core larger.
	start program sh -c 'ulimit -s 256; exec emit -t 2 -n 300 -w 0<>input'
	eventually grep -q 'done' program.out
	if [[ $OSTYPE == linux* ]]; then
		gdb -nx -batch -readnever -p "${pids[program]}" -ex 'gcore core' >gcore.log 2>&1 ||
			! grep -q 'ptrace:' gcore.log || skip 'ptrace is not allowed'
	else
		gcore -c core "${pids[program]}"
	fi
	crash program
	rm -r "$KTR_DIR"
	equal 'events 600 lost 0' "$(ktrctl -s core export --strict | audit)"
	equal dump "$(ktrctl -s core why --json | jq -r .cause)"
}

test_a_core_without_events_says_why() {
	KTR_MASK='' dumping emit -k 6
	refused 1 'core has no events: its process had recorded none' ktrctl -s core show
	KTR_CORE_MIB=0 dumping emit -k 6
	refused 1 'core has no rings: .* KTR_CORE_MIB=0' ktrctl -s core show
	refused 1 'core is a dump, which records nothing' ktrctl -s core sysctl mask=all
	KTR_CORE_MIB=lots refused 0 'KTR_CORE_MIB should be 0, or from 8 to 4096' emit
}

test_a_core_that_is_cut_short_is_refused() {
	local bytes
	dumping emit -k 6
	for bytes in 20 100 3000 30000; do
		head -c "$bytes" core >short
		refused 1 'short is (damaged or )?cut short' ktrctl -s short show
	done
}

MAY_SKIP_ALL=1 run_tests "$@"
