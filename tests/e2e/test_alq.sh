#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# ALQ, which logs events to a file instead of the ring, for programs in a ring
# directory. Every event must be written or counted in alq_failed. The writer
# process needs no cleanup here: it ends once its directory is gone.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

tune() {
	ktrctl -s "$KTR_DIR" sysctl "$@" >/dev/null
}

counters() {
	ktrctl -s "$KTR_DIR" sysctl -n alq_cnt alq_failed | paste -sd' '
}

has_written() {
	[[ $(counters) == [1-9]* ]]
}

enable_alq() {
	tune mask=all "alq_file=$WORK/alq" "$@" alq_enable=1
}

is_off() {
	[[ $(ktrctl -s "$KTR_DIR" sysctl -n alq_enable) == 0 ]]
}

writer_pid() {
	find /proc/[0-9]*/fd -lname "$WORK/alq" 2>/dev/null | cut -d/ -f3 || true
}

in_file() {
	ktrctl -s "${1:-alq}" export | audit
}

test_events_go_to_the_file_and_not_to_the_ring() {
	KTR_MASK=all emit -n 3 -f 9
	ktrctl -s "$KTR_DIR" show >before
	enable_alq
	emit -t 2 -n 400 -s
	ktrctl -s "$KTR_DIR" log gen marked
	eventually prints '801 0' counters
	equal "$(cut -d: -f3 before)" "$(ktrctl -s "$KTR_DIR" show | cut -d: -f3)"
	tune alq_enable=0
	emit -n 1 -f 8
	matches ': event 8 0 ' "$(ktrctl -s "$KTR_DIR" show | head -n 1)"
	equal '801 0' "$(counters)"
	equal 600 "$(stat -c %a alq)"
	rm -r "$KTR_DIR"
	equal 'events 800 lost 0' "$(in_file)"
	matches ': marked$' "$(ktrctl -s alq show | head -n 1)"
}

test_the_file_is_appended_to_and_changes_at_the_next_enable() {
	enable_alq
	emit -n 10
	tune alq_enable=0 alq_enable=1 "alq_file=$WORK/other"
	equal '0 0' "$(counters)"
	emit -n 5 -f 1
	tune alq_enable=0 alq_enable=7
	equal 1 "$(ktrctl -s "$KTR_DIR" sysctl -n alq_enable)"
	emit -n 2 -f 2
	tune alq_enable=0
	equal 'events 15 lost 0' "$(in_file)"
	equal 'events 2 lost 0' "$(in_file other)"
}

test_processes_share_the_limit() {
	enable_alq alq_max=250
	emit -n 100 -f 0
	emit -n 100 -f 1
	emit -n 100 -f 2
	tune alq_enable=0
	equal '250 0' "$(counters)"
	equal 'events 250 lost 0' "$(in_file)"
}

test_a_full_buffer_refuses_and_counts() {
	local written failed
	enable_alq alq_depth=4
	emit -n 100000
	tune alq_enable=0
	read -r written failed < <(counters)
	((written >= 4 && failed > 0))
	equal 100000 $((written + failed))
	equal "events $written lost $failed" "$(in_file)"
}

test_a_full_disk_shows_in_alq_failed() {
	local written failed
	# The limit is for the ALQ writer. The mask lies beyond it in the control file.
	tune mask=all
	(
		ulimit -f 20
		tune "alq_file=$WORK/alq" alq_enable=1
	)
	emit -n 1000
	tune alq_enable=0
	read -r written failed < <(counters)
	((written > 0 && failed > 0))
	equal 1000 $((written + failed))
	matches "^events $written " "$(in_file)"
}

test_the_last_events_of_a_crash_are_written() {
	enable_alq
	start victim emit -n 500 -k 9
	finish victim 137
	tune alq_enable=0
	equal 'events 500 lost 0' "$(in_file)"
}

test_switching_under_load_loses_and_repeats_nothing() {
	local written failed all_written=0 all_failed=0 delivered lost
	tune entries=1000000 alq_depth=20000
	start_ktrd agent --source "$KTR_DIR" --mask all
	enable_alq
	start load emit -t 2 -n 200000 -r 200000
	eventually has_written
	while running load || ((all_written == 0)); do
		enable_alq
		counters >/dev/null
		tune alq_enable=0
		read -r written failed < <(counters)
		all_written=$((all_written + written))
		all_failed=$((all_failed + failed))
	done
	finish load
	((all_written > 0))
	eventually has_files 0 "$KTR_DIR" '*.ring'
	stop agent
	equal "events $all_written lost $all_failed" "$(in_file)"
	read -r _ delivered _ lost < <(in_file agent.store)
	equal "$((400000 - all_failed)) $all_failed" "$delivered $lost"
	# What ktrd got from ALQ's rings is just what the file got.
	ktrctl -s alq export --format json | jq 'select(.message).ring' | sort -u >rings
	equal "$all_written" "$(ktrctl -s agent.store export --format json |
		grep -cE "\"ring\":($(paste -sd'|' rings)),")"
}

test_a_daemon_can_switch_it_and_a_tail_can_follow_the_file() {
	tune "alq_file=$WORK/alq"
	start_ktrd agent --source "$KTR_DIR" --mask all
	ktrctl -s agent.sock sysctl alq_enable=1 >/dev/null
	start follower ktrctl -s alq tail
	emit -n 3
	eventually grep -q 'event 0 2 ' follower.out
	ktrctl -s agent.sock sysctl alq_enable=0 >/dev/null
	equal '3 0' "$(counters)"
	stop follower
	stop agent
}

test_a_killed_writer_is_replaced() {
	enable_alq
	emit -n 5
	eventually prints '5 0' counters
	kill -KILL "$(writer_pid)"
	eventually flock -n "$KTR_DIR/alq.lock" true
	emit -n 5 -f 1
	tune alq_enable=0
	equal '10 0' "$(counters)"
	equal 'events 10 lost 0' "$(in_file)"
}

test_a_new_writer_keeps_to_the_file_of_the_last_enable() {
	enable_alq
	tune "alq_file=$WORK/other"
	kill -KILL "$(writer_pid)"
	eventually flock -n "$KTR_DIR/alq.lock" true
	emit -n 5
	tune alq_enable=0
	equal 'events 5 lost 0' "$(in_file)"
	[[ ! -e other ]]
}

test_a_daemon_leaves_dead_programs_to_a_slow_writer() {
	start_ktrd agent --source "$KTR_DIR"
	enable_alq
	pids[writer]=$(writer_pid)
	freeze writer
	emit -n 5
	start off ktrctl -s "$KTR_DIR" sysctl alq_enable=0
	eventually is_off
	# When ktrd has removed this later program's ring file, it has also
	# considered the first program's.
	start later emit -n 1 -f 1
	local later=${pids[later]}
	finish later
	eventually has_files 0 "$KTR_DIR" "$later-*.ring"
	kill -CONT "${pids[writer]}"
	unset 'pids[writer]'
	finish off
	equal '5 0' "$(counters)"
	equal 'events 5 lost 0' "$(in_file)"
	eventually has_files 0 "$KTR_DIR" '*.ring'
	stop agent
}

test_a_strict_umask_locks_nobody_out() {
	tune mask=all
	(
		umask 077
		enable_alq
	)
	tune alq_enable=0
	equal 644 "$(stat -c %a "$KTR_DIR/alq.lock")"
}

test_events_appended_to_other_text_are_read() {
	seq 100 >alq
	enable_alq
	emit -n 5
	tune alq_enable=0
	equal "$(seq 100)" "$(head -n 100 alq)"
	equal 'events 5 lost 0' "$(in_file 2>notice)"
	matches 'alq: damaged at byte 0' "$(cat notice)"
}

test_a_link_a_device_or_a_foreign_file_is_refused() {
	local -a enable=(ktrctl -s "$KTR_DIR" sysctl alq_enable=1)
	touch mine
	ln -s mine link
	tune "alq_file=$WORK/link"
	refused 1 'symbolic link' "${enable[@]}"
	tune alq_file=/dev/null
	refused 1 'not a regular file' "${enable[@]}"
	tune "alq_file=$WORK/none/alq"
	refused 1 'none/alq: No such file' "${enable[@]}"
	if chown 65534 mine 2>/dev/null && ((EUID != 65534)); then
		tune "alq_file=$WORK/mine"
		refused 1 'another user' "${enable[@]}"
	fi
	equal 0 "$(ktrctl -s "$KTR_DIR" sysctl -n alq_enable)"
}

test_a_damaged_page_costs_only_itself() {
	local delivered lost
	enable_alq
	emit -n 1000
	tune alq_enable=0
	printf 'junk' | dd of=alq bs=1 seek=20001 conv=notrunc status=none
	read -r _ delivered _ lost < <(in_file 2>notice)
	((lost > 0 && lost <= 100))
	equal 1000 $((delivered + lost))
	matches 'alq: damaged at byte' "$(cat notice)"
	printf '\2' | dd of=alq bs=1 seek=8 conv=notrunc status=none
	refused 1 'newer version' ktrctl -s alq export
}

test_a_file_of_version_1_from_another_machine_is_read() {
	equal 'sample gen start,sample net peer sent 512 bytes in 2.5 ms' \
		"$(ktrctl -s "$SOURCE_DIR/tests/e2e/samples/version-1.alq" export --format json |
			jq -r '"\(.host) \(.class) \(.message)"' | paste -sd,)"
}

run_tests "$@"
