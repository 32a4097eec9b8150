#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# How libktr applies a ring directory's rules, with no daemon. switched.c answers
# each command with the calls whose arguments it has evaluated.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"
PATH=$KTR_BUILD/tests/library:$PATH

rings() {
	mkdir -p "$KTR_DIR"
	ktrctl -s "$KTR_DIR" "$@" >/dev/null 2>>ktrctl.log
}

# serve [VARIABLE=VALUE...]: starts the program, and waits until it has loaded.
serve() {
	mkfifo commands answers
	env "$@" switched "$KTR_BUILD/tests/library/libplugin_shared.so" <commands >answers &
	pids[server]=$!
	exec {to}>commands {from}<answers
	ask scope >/dev/null
	ask close >/dev/null
}

ask() {
	local answer
	echo "$1" >&"$to"
	read -r -t 60 -u "$from" answer || return
	echo "$answer"
}

answers() {
	[[ $(ask calls) == "$1" ]]
}

# once [VARIABLE=VALUE...]: the answer of a new process.
once() {
	env "$@" switched <<<calls
}

messages() {
	ktrctl -s "$KTR_DIR" export --strict | matching -v '^ ' | cut -d ' ' -f 6- | paste -sd ' '
}

gate_word() {
	od -An -tx8 -j 384 -N 8 "$KTR_DIR/control" | tr -d ' '
}

test_each_kind_of_call_is_switched_alone_in_a_sandbox() {
	local site
	serve
	equal '' "$(ask sandbox)"
	for site in 10:first 11:second 12:cache 13:db 14:class 15:format 16: 17: 19:guarded; do
		rings enable --site "server.c:${site%:*}"
		equal "${site#*:}" "$(ask calls)"
		rings disable --site "server.c:${site%:*}"
		equal '' "$(ask calls)"
	done
	equal 'first second cache db class format log backtrace guarded' "$(messages)"
	equal 0000000000000000 "$(gate_word)"
}

test_a_rule_silences_calls_of_run_time_classes_that_the_mask_has_on() {
	serve KTR_MASK=all,-net,-cache,-vm,-sig,-lock,-proc
	equal 'db class' "$(ask calls)"
	rings disable --site server.c:14
	rings disable --site server.c:16
	equal db "$(ask calls)"
	equal db "$(ask calls)"
	rings disable --reset
	equal 'db class' "$(ask calls)"
	equal 'db class log db db db class log' "$(messages)"
}

test_rules_reach_later_processes_children_and_libraries() {
	serve
	rings enable --site 'src/*.c' --class net,db
	rings disable --site server.c:11
	rings enable --site plugin.c
	equal 'first db' "$(once)"
	equal 'first db' "$(ask fork)"
	equal '' "$(ask plugin)"
	equal 'first db log first db log plugin round 1 in plugin_work' "$(messages)"
}

test_a_rule_overrides_ktr_mask_and_leaves_it_in_force() {
	serve KTR_MASK=net,cache
	equal 'first second cache' "$(ask calls)"
	rings enable --site server.c:10
	rings disable --site server.c:10
	rings enable --site server.c:13
	equal 'second cache db' "$(ask calls)"
	equal 'db format' "$(once KTR_MASK=vm)"
	rings sysctl mask=all,-cache,-vm,-net
	equal 'db class guarded' "$(ask calls)"
}

test_a_rule_for_a_pid_stays_with_that_process() {
	serve
	rings enable --class net --pid "${pids[server]}"
	equal 'first second' "$(ask calls)"
	equal '' "$(ask fork)"
	equal '' "$(once)"
	echo exec >&"$to"
	equal 'first second' "$(ask calls)"
}

test_a_recorded_start_gets_its_stop_and_no_other_does() {
	serve
	equal '' "$(ask scope)"
	rings enable --site server.c:30
	ask close >/dev/null
	equal scope "$(ask scope)"
	rings disable --site server.c:30
	ask close >/dev/null
	equal 'start: stop:' "$(messages | grep -oE 'start:|stop:' | paste -sd ' ')"
}

# Nothing here may rely on a call being made within a short rule's time.
test_timed_rules_end_with_no_other_process() {
	serve KTR_MASK=net
	rings enable --site server.c:12 --for 1h
	rings disable --site server.c:11 --for 1h
	rings enable --class vfs,db --for 300ms
	rings disable --site server.c:10 --for 300ms
	rings disable --class cache --for 300ms
	eventually answers 'first cache'
	equal 'first cache' "$(ask fork)"
}

test_a_program_shuts_the_gate_after_a_rule_has_ended() {
	serve
	rings enable --site server.c:10 --for 200ms
	eventually answers ''
	equal 0000000000000000 "$(gate_word)"
}

# It has one page, the mask net at offset 96, and one write of that at offset 24.
test_the_control_file_of_the_first_release_keeps_its_mask() {
	mkdir -p "$KTR_DIR"
	truncate -s 4096 "$KTR_DIR/control"
	printf KTRCTRL1 | dd of="$KTR_DIR/control" conv=notrunc status=none
	printf '\1' | dd of="$KTR_DIR/control" bs=1 seek=24 conv=notrunc status=none
	printf '\2' | dd of="$KTR_DIR/control" bs=1 seek=96 conv=notrunc status=none
	serve
	equal 'first second' "$(ask calls)"
	rings enable --site server.c:12
	equal 'first second cache' "$(ask calls)"
	equal 2 "$(od -An -tu8 -j 96 -N 8 "$KTR_DIR/control" | tr -d ' ')"
	rings sysctl mask=vm
	equal 'cache format' "$(ask calls)"
}

test_concurrent_writers_lose_no_rule() {
	local line
	serve
	for line in 10 11 12 13 14 15; do
		start "writer$line" ktrctl -s "$KTR_DIR" enable --site "server.c:$line"
	done
	for line in 10 11 12 13 14 15; do
		finish "writer$line"
	done
	equal 'first second cache db class format' "$(ask calls)"
}

run_tests "$@"
