# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=sh disable=SC2154 # run.sh sets the variables.
# Tests of libktr in programs that fork, confine themselves or lose their ring
# file. The rings are read with no daemon, so that a failure is the library's.

rings() { ktrctl -s "$KTR_DIR" "$@"; }
switch_on() { rings sysctl mask=gen entries=20000 >/dev/null; }
kib_taken() { du -ck "$KTR_DIR"/*.ring | tail -n 1 | cut -f 1; }

# recorded [SOURCE]: writes the text of each event, or a gap's line, to "events".
# It leaves out ktrd's records of changes.
recorded() {
	ktrctl -s "${1:-$KTR_DIR}" export >exported
	sed -e '/ log: caller=/d' -e '/lost/!s/.*: //' exported >events
}

# start_program COMMAND...: runs it until it prints "ready" and waits for a line.
start_program() {
	[ -p input ] || mkfifo input
	: >output
	"$@" <>input >output &
	program=$!
	stop_at_exit "$program"
	eventually grep -q ready output
}

# finish_program STATUS: gives it the line, and waits for it to end.
finish_program() {
	echo >input
	status=0
	wait "$program" || status=$?
	same "$1" "$status"
}

# has_capsicum_events CHILDREN [SOURCE]: exactly what capsicum.c records.
has_capsicum_events() {
	recorded "${2:-$KTR_DIR}" &&
		{ seq -f 'burst %g' 0 5999 && echo in a thread &&
			seq -f 'child %g' 0 $(($1 - 1)); } | cmp - events
}

test_fork_and_exec_start_new_streams() {
	KTR_MASK=all "$built/lifecycle" fork
	recorded
	same 'parent,grandchild,child,new program,parent again' "$(paste -sd , events)"
	same 4 "$(rings list --json | grep -c '"pid"')"
}

test_scopes_and_cxx_strings() {
	for name in scopes strings; do
		rm -rf "$KTR_DIR"
		KTR_MASK=all,-lock "$built/$name"
		rings export | cut -d ' ' -f 5- | awk -f "$here/../macros/keys.awk" >events
		diff "$here/../macros/$name.txt" events
	done
}

test_own_classes_stand_wherever_built_in_ones_can() {
	KTR_MASK=all "$built/classes"
	rings export | cut -d ' ' -f 5- | sed 's/:0x[0-9A-F]*//' | diff "$here/../macros/classes.txt" -
	same cache "$(echo calls | KTR_MASK=cache "$built/switched")"
}

# answer COMMAND: what switched.c says to it, on the descriptors 4 and 5.
answer() {
	echo "$1" >&4
	read -r line <&5 && echo "$line"
}

answers() { [ "$(answer calls)" = "$1" ]; }

test_rules_reach_capability_mode_and_end_by_themselves() {
	mkfifo commands answers
	KTR_MASK=net "$built/switched" "$built/plugin.so" <commands >answers &
	program=$!
	stop_at_exit "$program"
	exec 4>commands 5<answers
	same 'first second' "$(answer calls)"
	rings enable --class db --pid "$program" >/dev/null
	rings enable --site plugin.c >/dev/null
	echo exec >&4
	same 'first second db' "$(answer calls)"
	same 'first second' "$(answer fork)"
	answer plugin >/dev/null
	answer sandbox >/dev/null
	rings enable --site server.c:12 --for 1h >/dev/null
	rings enable --site server.c:15 --for 1s >/dev/null
	rings disable --site server.c:10 --for 1s >/dev/null
	eventually answers 'first second cache db'
	exec 4>&- 5<&-
	wait "$program"
	recorded
	holds '^plugin round 1' events
}

lists() { [ "$(rings sites --json "$2" "$3" | grep -c '"file"')" = "$1" ]; }

test_the_sites_of_a_family_are_listed_while_it_runs() {
	mkfifo parent child
	exec 4<>parent 5<>child
	"$built/listed" parent >output &
	program=$!
	stop_at_exit "$program"
	echo 'fork child' >&4
	echo "load $built/plugin.so" >&5
	eventually grep -q '^load' output
	child=$(sed -n 's/^child //p' output)
	stop_at_exit "$child"
	lists 5 --pid "$program"
	lists 6 --pid "$child"
	kill -KILL "$program"
	eventually lists 0 --pid "$program"
	rings enable --class cache >said
	holds '^enabled 1 site in 1 process' said
	echo exit >&5
	eventually lists 0 --class all
}

test_ktr_log_prints_as_printf_does() {
	[ -d /usr/share/locale/C.UTF-8 ] || skip "the locale C.UTF-8 is not installed"
	KTR_MASK=net "$built/logging" like >expected
	rings export | cut -d ' ' -f 6- | diff expected -
}

test_ktr_log_loses_nothing_in_a_sandbox() {
	KTR_MASK=net KTR_ENTRIES=20000 "$built/logging" sandbox
	same 6012 "$(rings export | grep -c ' net: ')"
}

test_threads_are_recorded_with_their_names() {
	KTR_MASK=all "$built/lifecycle" threads
	KTR_MASK=all "$built/hardship" name
	rings export --format json >events
	same 200 "$(grep -c 'short life' events)"
	holds '"comm":"worker".*"named"' events
}

test_signal_handlers_trace_and_fork_within_calls() {
	for _ in 1 2 3; do
		rm -rf "$KTR_DIR"
		KTR_MASK=all "$built/hardship" interrupted
		same 100 "$(rings export --grep child | grep -c ': child')"
	done
}

test_only_a_real_crash_is_unclean() {
	for how in _exit:clean quick_exit:clean 'exec:clean (exec)' failed-exec:unclean vfork:unclean; do
		rm -rf "$KTR_DIR"
		KTR_MASK=all "$built/hardship" ending "${how%:*}" || same 137 $?
		same "${how#*:}" "$(rings list | sed -nE '2s/.*[0-9]  +//p')"
	done
}

# confined SEED: confine.c takes its steps in that seed's order, and what it
# says is what it recorded.
confined() {
	rm -rf "$KTR_DIR"
	[ -p input ] || mkfifo input
	"$built/confine" "$1" <>input | while read -r line; do
		case $line in
		switch) switch_on && echo >input ;;
		burst) seq -f 'burst %g' 0 5999 ;;
		*) echo "$line" ;;
		esac
	done >said
	[ "$(tail -n 1 said)" = 'done' ] || die "seed $1: it died after '$(tail -n 1 said)'"
	recorded
	sort events >sorted
	sed '$d' said | sort | cmp - sorted || die "seed $1: the events differ"
}

test_confinement_in_any_order_loses_nothing() {
	for seed in $(seq 12); do confined "$seed"; done
	export KTR_PREPARE=1
	for seed in 21 22; do confined "$seed"; done
	export KTR_PREPARE=0 KTR_MASK=gen KTR_ENTRIES=20000
	for seed in 23 24; do confined "$seed"; done
}

# rings_in_memory SIZE: puts the ring directory on a tmpfs, which run.sh unmounts.
rings_in_memory() {
	mount -t tmpfs -o "size=$1" tmpfs "$scratch/memory"
	KTR_DIR=$scratch/memory/rings
}

test_a_prepared_process_holds_its_pool_in_capability_mode() {
	rings_in_memory 32m
	for way in 0:prepare 1:plain; do
		rm -rf "$KTR_DIR"
		start_program env "KTR_PREPARE=${way%:*}" "$built/capsicum" "${way#*:}" 3
		[ "$(kib_taken)" -ge 16384 ] || die "the pool has $(kib_taken) KiB"
		switch_on
		refused 'No space' dd if=/dev/zero "of=$KTR_DIR/filler" bs=4k
		finish_program 0
		has_capsicum_events 3
	done
}

test_a_full_file_system_kills_nobody_and_leaves_a_gap() {
	rings_in_memory 8m
	start_program "$built/capsicum" plain 3
	switch_on
	refused 'No space' dd if=/dev/zero "of=$KTR_DIR/filler" bs=4k
	finish_program 0
	rings export --format json >events
	holds '"cause":"no-space"' events
	same 6004 $(($(sed -n 's/.*"lost":\([0-9]*\).*/\1/p' events | paste -sd + -)))
}

test_an_unprepared_process_in_capability_mode_is_switched_on() {
	start_program "$built/capsicum" plain 3
	switch_on
	finish_program 0
	has_capsicum_events 3
}

test_children_in_capability_mode_reuse_the_rings_of_the_dead() {
	start_program "$built/capsicum" plain 1200
	switch_on
	finish_program 0
	recorded
	holds '^child 1199$' events
}

test_a_program_may_lock_its_memory() {
	KTR_MASK=all "$built/hardship" lock </dev/null >/dev/null
	recorded
	same locked "$(cat events)"
}

test_truncation_kills_nobody_and_a_real_fault_still_does() {
	# shellcheck disable=SC3045 # FreeBSD's sh has it.
	ulimit -c 0
	for kind in default:138 handler:42; do
		rm -rf "$KTR_DIR"
		start_program env KTR_MASK=all "$built/hardship" truncated "${kind%:*}"
		truncate -s 0 "$KTR_DIR"/*.ring
		[ "$kind" = default:138 ] || truncate -s 0 "$KTR_DIR/control"
		finish_program "${kind#*:}"
		holds survived output
		[ "$kind" = default:138 ] || continue
		rings export --format json >events
		holds '"lost":(9[0-9]{3}|10000),.*"truncated"' events
	done
}
