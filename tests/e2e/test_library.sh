#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# libktr inside programs that fork, crash, take signals and close descriptors.
# Tracing must never harm the program. The rings are read with no daemon, so
# that a failure is the library's.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"
library=$KTR_BUILD/tests/library

events() {
	ktrctl -s "$KTR_DIR" export --format json
}

messages() {
	events | jq -r '.message // "lost"' | paste -sd,
}

ring_files() {
	find "$KTR_DIR" -name '*.ring' | wc -l
}

test_programs_that_never_trace_leave_two_pages_and_no_stream() {
	local i
	for i in {1..30}; do
		emit -n 10
	done
	equal 1 "$(ring_files)"
	equal "$((2 * $(getconf PAGESIZE)))" "$(du -B1 "$KTR_DIR"/*.ring | cut -f1)"
	equal '' "$(ktrctl -s "$KTR_DIR" list --json 2>/dev/null)"
}

test_the_last_events_outlive_a_crash() {
	local signal
	ulimit -c 0
	for signal in KILL SEGV; do
		rm -rf "$KTR_DIR"
		start victim env KTR_MASK=all emit -n 100000 -k "$(kill -l "$signal")"
		finish victim $((128 + $(kill -l "$signal")))
		ktrctl -s "$KTR_DIR" show >shown
		matches '^671 \([0-9]+:cpu[0-9]+\): event 0 99999 ' "$(head -n 1 shown)"
		equal 1025 "$(wc -l <shown)"
	done
}

test_a_ring_far_too_small_accounts_for_every_event() {
	local delivered lost
	KTR_MASK=all KTR_ENTRIES=10 emit -t 2 -n 50000 -s
	read -r _ delivered _ lost < <(events | audit)
	((delivered >= 10 && lost > 0))
	equal 100000 $((delivered + lost))
}

# word FILE OFFSET
word() {
	od -An -tu8 -j "$2" -N 8 "$1" | tr -d ' '
}

test_a_block_that_overstates_its_events_costs_none() {
	local file closed byte
	KTR_MASK=all emit -t 1 -n 600 -s
	file=$(echo "$KTR_DIR"/*.ring)
	# Adds 128 to the count in the second block's `closed` word.
	closed=$(($(word "$file" 520) + 4096 + 16))
	byte=$((($(word "$file" "$closed") >> 16 & 255) + 2))
	printf '%b' "\\x$(printf %x "$byte")" |
		dd of="$file" bs=1 seek=$((closed + 2)) conv=notrunc status=none
	equal 'events 600 lost 0' "$(events | audit)"
}

have_recorded() {
	[[ $(events 2>/dev/null | wc -l) == "$1" ]]
}

test_more_live_processes_than_the_soft_limit_on_files() {
	local i
	mkfifo hold
	for i in {1..20}; do
		start "app$i" sh -c 'KTR_MASK=all exec emit -t 1 -n 1 -w <>hold'
	done
	eventually have_recorded 20
	equal 20 "$(ulimit -Sn 16 && events | wc -l)"
}

test_fork_and_exec_start_new_streams() {
	KTR_MASK=all "$library/lifecycle" fork
	equal 'parent,grandchild,child,new program,parent again' "$(messages)"
	equal 3 "$(events | jq .pid | sort -u | wc -l)"
	equal 4 "$(events | jq .stream | sort -u | wc -l)"
}

test_signal_handlers_trace_within_calls() {
	local recorded
	recorded=$(KTR_MASK=all KTR_ENTRIES=8388608 "$library/lifecycle" signals)
	ktrctl -s "$KTR_DIR" export >text
	equal "$recorded" "$(wc -l <text)"
	awk '$NF != count[$(NF - 1)]++ { exit 1 }' text
}

test_strings_are_copied_whole_and_without_their_neighbours() {
	KTR_MASK=all KTR_ENTRIES=100000 "$library/lifecycle" strings >expected
	events | jq -r .message | cmp expected -
	equal 0 "$(cat "$KTR_DIR"/*.ring | tr -s '\0' '\n' | matching -ac '########')"
}

test_a_jump_out_of_a_call_does_not_stop_tracing() {
	KTR_MASK=all "$library/lifecycle" longjmp
	equal 10 "$(events | grep -c survived)"
	equal 10 "$(events | jq -s 'map(.lost // (select(.message == "fault") | 1)) | add')"
}

test_exited_threads_hand_on_their_ring() {
	KTR_MASK=all "$library/lifecycle" threads
	equal 200 "$(events | jq .tid | sort -u | wc -l)"
	equal 1 "$(events | jq .ring | sort -u | wc -l)"
}

test_a_daemon_may_close_every_descriptor_and_move() {
	KTR_DIR=rings KTR_MASK=all "$library/lifecycle" daemon
	equal before,after "$(KTR_DIR=rings messages)"
}

test_events_outlive_dlclose() {
	local kind
	for kind in shared static; do
		rm -rf "$KTR_DIR"
		KTR_MASK=all "$library/loader" "$library/libplugin_$kind.so"
		equal "$(printf 'plugin round %s in plugin_work\n' 0 1 2 | paste -sd,)" \
			"$(messages)"
	done
}

# tell LINE CALLS: so many of the two calls in ECHO evaluate their arguments.
tell() {
	local reply
	echo "$1" >&"${ECHO[1]}"
	read -r -t 60 reply <&"${ECHO[0]}"
	equal "$1 $2" "$reply"
}

test_sysctl_reaches_a_process_whatever_its_mask_was() {
	local own calls
	mkdir -p "$KTR_DIR"
	for own in :2 net,lock:2 net:1 none:0 all:2; do
		ktrctl -s "$KTR_DIR" sysctl mask=net,lock >/dev/null
		calls=${own#*:}
		coproc ECHO { KTR_MASK=${own%:*} "$library/lifecycle" echo; }
		tell a "$calls"
		ktrctl -s "$KTR_DIR" sysctl mask=lock >/dev/null
		tell b 1
		ktrctl -s "$KTR_DIR" sysctl mask=none >/dev/null
		tell c 0
		ktrctl -s "$KTR_DIR" sysctl mask=all >/dev/null
		tell d 2
		eval "exec ${ECHO[1]}>&-"
		wait
	done
}

test_sysctl_reaches_a_process_that_the_environment_set_up() {
	coproc ECHO { KTR_MASK=net "$library/lifecycle" echo; }
	tell a 1
	ktrctl -s "$KTR_DIR" sysctl mask=lock >/dev/null
	tell b 1
	ktrctl -s "$KTR_DIR" sysctl mask=none >/dev/null
	tell c 0
	ktrctl -s "$KTR_DIR" sysctl mask=all cpumask=0 >/dev/null
	tell d 2
	ktrctl -s "$KTR_DIR" sysctl cpumask=all entries=5000 >/dev/null
	tell e 2
	equal 'net a,lock b,net e,lock e' "$(messages)"
	eval "exec ${ECHO[1]}>&-"
}

test_a_wrong_environment_is_named_and_does_no_harm() {
	refused 0 'KTR_MASK.*lokc' env KTR_MASK=lokc emit
	touch file
	refused 0 'file/rings.*Not a directory' env KTR_MASK=all KTR_DIR=file/rings emit
}

test_events_without_room_for_a_file_are_counted() {
	(
		ulimit -f 100
		KTR_MASK=all emit -n 77
	)
	equal '77 no-ring' "$(events | jq -r '"\(.lost) \(.reason)"')"
}

test_dead_files_beyond_the_cap_are_removed_with_a_count() {
	local i
	for ((i = 0; i < 514; i++)); do
		KTR_MASK=all emit -n 3 -f "$i"
	done
	equal 498 "$(ring_files)"
	equal 'events 1494 lost 48' "$(events | audit)"
}

run_tests "$@"
