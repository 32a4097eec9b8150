# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Tests ktr.ko by itself, in one boot because booting is slow. Each scenario
# loads the module afresh, and must leave it unloadable for the next.
# shellcheck source=tests/vm/guest/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"
# shellcheck source=tests/vm/guest/alq.sh
. "${BASH_SOURCE[0]%/*}/alq.sh"
# shellcheck source=tests/vm/guest/console.sh
. "${BASH_SOURCE[0]%/*}/console.sh"
# shellcheck source=tests/vm/guest/steering.sh
. "${BASH_SOURCE[0]%/*}/steering.sh"
# shellcheck source=tests/vm/guest/tunables.sh
. "${BASH_SOURCE[0]%/*}/tunables.sh"

last_complaint() {
	dmesg | grep ' ktr: ' | tail -n 1
}

# refuse NAME VALUE REGEX: the value stays, and the log says why.
refuse() {
	local before
	before=$(tunable "$1")
	! tune "$1" "$2" 2>/dev/null || fail "$1=$2 was accepted"
	matches "debug.ktr.$1: .*$3" "$(last_complaint)"
	equal "$before" "$(tunable "$1")"
}

test_sysctls_take_good_values_and_explain_bad_ones() {
	load ktr
	equal 'crw------- 0' "$(stat -c '%A %u' /dev/ktr)"
	equal '0 1024' "$(tunable mask) $(tunable entries)"
	sysctl -qw debug.ktr.mask='lock, INTR,proc' debug.ktr.cpumask=0x2
	equal 'debug.ktr.mask = 4616' "$(sysctl debug.ktr.mask)"
	matches '^2(,0)*$' "$(tunable cpumask)"
	tune cpumask "$(tunable cpumask)"
	refuse mask lokc lokc
	refuse cpumask 0xg g
	refuse entries 0 8388608
	refuse entries 8388608 'above the cap.*max_mib'
	! tune compile 1 2>/dev/null || fail "compile was written"
	ktrctl sysctl entries=3000 >/dev/null
	equal 3000 "$(tunable entries)"
	matches 'debug.ktr.mask: 4616' "$(ktrctl sysctl -a)"
}

test_parameters_set_the_starting_values() {
	local bad
	for bad in mask=lokc entries=8388608 clock=sundial; do
		! load ktr "$bad" 2>/dev/null || fail "$bad was accepted"
		matches "${bad%=*}: " "$(dmesg | grep -E ' ktr: (debug|clock)' | tail -n 1)"
	done
	load ktr mask=gen,proc cpumask=1 entries=77
	equal '4097 77' "$(tunable mask) $(tunable entries)"
	matches '^1(,0)*$' "$(tunable cpumask)"
}

test_a_suggestion_yields_to_the_cap_and_to_the_user() {
	local most
	load ktr max_mib=2
	(($(tunable entries) < 1024))
	echo 8 >/sys/module/ktr/parameters/max_mib
	device_linux suggest 8388608
	most=$(tunable entries)
	refuse entries $((most + 1)) "at most $most,"
	tune entries 500
	device_linux suggest 2000
	equal 500 "$(tunable entries)"
}

has_stored_the_end() {
	ktrctl -s late.store export --class gen 2>/dev/null | grep 'the end$' >/dev/null
}

# The calls take more room than the rings that ktrd asks for.
test_early_keeps_every_event_until_ktrd_starts() {
	local entries
	pin 1
	load ktr early=gen,proc,sysc
	entries=$(tunable entries)
	refuse entries $((entries + 1)) "at most $entries,"
	sh -c 'exit 7' || true
	dd if=/dev/zero of=/dev/null bs=3 count=40000 2>/dev/null
	tune mask gen
	ktrctl log gen 'the end'
	start_ktrd late --source /dev/ktr
	eventually has_stored_the_end
	stop late
	equal "$entries" "$(tunable entries)"
	ktrctl -s late.store export --strict --class proc >events
	grep -q 'exit: .*(sh), status 7, signal 0' events
	matches '"recorded":16[0-9]{4},' "$(ktrctl -s late.store list --json)"
	rmmod ktr
	load ktr early=gen entries=77
	equal '1 77' "$(tunable mask) $(tunable entries)"
}

test_the_device_polls_and_checks_its_requests() {
	load ktr mask=gen
	device_linux poll
	device_linux requests
	exec 3</dev/ktr
	! rmmod ktr 2>/dev/null || fail "unloaded while open"
	exec 3<&-
}

test_events_outlive_the_module_that_made_them() {
	load ktr mask=gen,vfs,dev
	pin 1
	load ktr_macros
	equal 0 "$(</sys/module/ktr_macros/parameters/evaluated)"
	rmmod ktr_macros
	equal "$(printf '%s\n' none 'one -1' 'two 2 on the stack' 'three 0x3 c on' \
		'four 1 2 3 -4' 'five 1 2 3 4 0xabc' 'six 0 2 3 4 5 6' \
		'six 1 2 3 4 5 6' 'either class' 'class 0x4' 'leaving unload')" \
		"$(messages)"
	matches 'ktr_macros\.c\.[0-9]+: leaving' "$(ktrctl show /v)"
	tune mask bio
	load ktr_macros
	equal 'evaluated 1' "$(messages | tail -n +12)"
}

test_a_scope_ends_with_its_block() {
	load ktr mask=gen,dev
	pin 1
	load ktr_scopes
	rmmod ktr_scopes
	equal "$(printf '%s\n' 'break start none' 'inner start depth=1 by=return' 'chosen start none' \
		'chosen stop none' 'inner stop none' 'break stop none' 'goto start none' 'goto stop none')" \
		"$(messages | sed -E 's/^KTRGRAPH group:"scope", id:"(.*)", (start|stop):0x[0-9A-F]+, attributes:/\1 \2/')"
	equal 3 "$(messages | head -n 6 | sed -E 's/.*:(0x[0-9A-F]+),.*/\1/' | sort -u | wc -l)"
}

test_the_example_module_stays_readable() {
	load ktr mask=dev
	load ktr_example name=kettle jobs=2
	rmmod ktr_example
	equal "$(printf '%s\n' 'kettle: attached, 2 jobs' \
		'kettle: job 0, flags 0x1' 'kettle: job 1, flags 0x3' \
		'kettle: detached')" "$(messages)"
}

test_both_clocks_tell_the_time() {
	local clock before after time
	for clock in monotonic cycles; do
		load ktr mask=gen clock="$clock"
		before=${EPOCHREALTIME/./}
		ktrctl log gen now
		after=${EPOCHREALTIME/./}
		time=$(ktrctl show /V | sed -n 's/.*) \([0-9]*\): now/\1/p')
		((before < time / 1000 && time / 1000 < after)) ||
			fail "$clock: $time is not between $before and $after"
		rmmod ktr
	done
}

test_arm64_stamps_with_its_system_counter() {
	! on_x86 || skip "QEMU's TSC is not invariant"
	load ktr
	# This byte is the clock of struct ktr_image.
	equal 1 "$(od -An -tu1 -j 14 -N 1 /dev/ktr | xargs)"
}

test_a_nested_call_is_kept_and_a_deeper_one_counted() {
	local events
	on_x86 || skip "arm64 takes no watchpoint inside a kprobe"
	load ktr mask=gen
	load ktr_nest
	events=$(ktrctl export --format json)
	matches '"lost":1,"reason":"nested' "$events"
	matches '"ring":[02],[^}]*nesting: outer' "$events"
	matches '"ring":[13],[^}]*nesting: watched' "$events"
	matches '"ring":[02],[^}]*again: watched' "$events"
	matches '"ring":[13],[^}]*again: inner' "$events"
	equal 6 "$(wc -l <<<"$events")"
}

switch_probe_calls() {
	awk '{ print $2 }' /sys/kernel/tracing/kprobe_profile
}

test_a_provider_is_attached_only_while_enabled() {
	local tracing=/sys/kernel/tracing calls
	load ktr mask=all,-sched
	echo 'p:switch ktr:on_switch' >"$tracing/kprobe_events"
	echo 1 >"$tracing/events/kprobes/switch/enable"
	equal 0 "$(switch_probe_calls)"
	tune mask sched
	(($(switch_probe_calls) > 0))
	tune mask proc
	calls=$(switch_probe_calls)
	equal "$calls" "$(switch_probe_calls)"
	echo 0 >"$tracing/events/kprobes/switch/enable"
	: >"$tracing/kprobe_events"
}

# fork_as NAME: prints the pids of a process with that name, and of its child.
fork_as() (
	printf %s "$1" >/proc/self/comm
	: &
	wait
	echo "$BASHPID $!"
)

# said COUNT PID TEXT: so many sched events that are credited to it have this.
said() {
	equal "$1 $3" "$(grep -F "[$2/$2] " sched.txt | matching -cF -- "$3") $3"
}

test_sched_copies_names_of_every_length_and_credits_their_tasks() {
	local name parent child letters='abcdefghijklmno' length
	local -a names=('a b! #c d' '"' 'seven77"' 'eight888"' 'fourteen 12345"' 'été à Zug')
	for ((length = 1; length <= ${#letters}; length++)); do
		names+=("${letters:0:length}")
	done
	load ktr mask=sched entries=20000
	for name in "${names[@]}"; do
		echo "$(fork_as "$name") ${name//\"/\'}"
	done >forks
	ktrctl export --strict >sched.txt
	while read -r parent child name; do
		said 1 "$parent" "id:\"$name tid $child\", state:\"runq add\", attributes: prio:120, linkedto:\"$name tid $parent\""
		said 1 "$parent" "id:\"$name tid $parent\", point:\"wokeup\", attributes: linkedto:\"$name tid $child\""
		said 1 "$child" "id:\"$name tid $child\", state:\"thread exit\", attributes: prio:120"
		grep -F "[$child/$child] " sched.txt | grep -F "id:\"$name tid $child\", state:\"running\"" >/dev/null
	done <forks
}

# states FROM TO: those of the thread "spinner", between two of its messages.
states() {
	sed -n "/ gen: $1\$/,/ gen: $2\$/ s/.*id:\"spinner [^\"]*\", state:\"\([^\"]*\).*/\1/p" sched.txt | paste -sd ,
}

test_sched_shows_no_wait_of_a_running_task_and_a_lock_wait_as_blocked() {
	load ktr mask=gen,sched entries=20000
	taskset 1 insmod /modules/ktr_wakeups.ko
	rmmod ktr_wakeups
	ktrctl export --strict >sched.txt
	equal 3 "$(grep -c ' gen: ' sched.txt)"
	equal '' "$(states spinning woken)"
	matches '^(runq add,running,)*blocked,running' "$(states woken locked)"
}

test_a_quiet_process_is_left_out() {
	load ktr mask=sched,proc entries=20000
	device_linux quiet
	ktrctl export >quiet.txt
	grep -q 'exec: .*device_linux' quiet.txt
	equal 0 "$(matching -cE '(sched|proc): .*napper' quiet.txt)"
	tune mask sched,proc
	device_linux loud
	ktrctl export >loud.txt
	equal 10 "$(grep -c 'fork: .*napper' loud.txt)"
	grep -q 'napper tid [0-9]*", state:"sleep"' loud.txt
}

# accounts_for TOTAL FILE: each event is there, in order, or is counted as lost.
accounts_for() {
	local report events lost
	report=$(audit <"$2") || return
	read -r _ events _ lost <<<"$report"
	((events > 0 && events + lost == $1))
}

# resize_under_load ENTRIES: the writers run only meanwhile, to bound the events.
resize_under_load() {
	local running=/sys/module/ktr_emit/parameters/running
	echo 1 >"$running"
	sleep 0.02
	tune entries "$1"
	echo 0 >"$running"
}

test_readers_each_account_for_every_event_across_resizes() {
	local entries total
	load ktr mask=gen
	start_ktrd daemon --source /dev/ktr
	start first ktrctl tail -n all
	start second ktrctl tail -n all
	ktrctl log gen start
	eventually grep -q start first.out
	eventually grep -q start second.out
	load ktr_emit
	kill -STOP "${pids[second]}"
	for entries in 60000 7 1024 30000 100 50000 2 1; do
		resize_under_load "$entries"
	done
	rmmod ktr_emit
	total=$(emitted)
	kill -CONT "${pids[second]}"
	eventually accounts_for "$total" first.out
	eventually accounts_for "$total" second.out
	grep -q -e '--- lost' second.out
	stop daemon
	ktrctl -s daemon.store export >stored
	accounts_for "$total" stored
}

test_resizing_under_load_loses_nothing_that_fits() {
	local entries
	load ktr mask=gen entries=150000
	load ktr_emit
	for entries in 200000 120000 180000 150000; do
		resize_under_load "$entries"
	done
	rmmod ktr_emit
	(($(emitted) > 0))
	equal "events $(emitted) lost 0" "$(ktrctl export | audit)"
}

test_rings_resize_while_a_cpu_is_offline() {
	load ktr mask=gen
	taskset 2 ktrctl log gen before
	echo 0 >/sys/devices/system/cpu/cpu1/online
	tune entries 50000
	echo 1 >/sys/devices/system/cpu/cpu1/online
	taskset 2 ktrctl log gen after
	equal $'before\nafter' "$(messages --cpu 1)"
}

console_has() {
	kernel_log | grep -E -- "$1" >/dev/null
}

test_symbols_and_stacks_keep_their_names_after_rmmod() {
	local round own='\+0x[0-9a-f]+ \[ktr_symbols\]' stack
	load ktr mask=gen,dev verbose=1
	load ktr_symbols
	rmmod ktr_symbols
	load ktr_emit # it may take the same addresses
	ktrctl export --class gen >events
	for round in 'middle+0x4 [ktr_symbols] middle [ktr_symbols] schedule 0x1234' \
		'-ENOENT then 7 0x10'; do
		equal 2 "$(matching -cF -- "gen: $round" events)"
	done
	stack="\"stack\": ?\[\"innermost$own\", ?\"middle$own\", ?\"outermost$own\",.*\"do_one_initcall"
	ktrctl export --format json --class gen >events
	equal 2 "$(matching -cE "$stack" events)"
	ktrctl export --class dev >events
	equal 64 "$(matching -cE "^ +descend$own" events)"
	equal '    ...' "$(tail -n 1 events)"
	eventually console_has "^    outermost$own"
}

test_a_hundred_loads_with_every_class_on_under_load() {
	local round
	start load bash -c 'while :; do /bin/true; sleep 0.01; done'
	for ((round = 0; round < 100; round++)); do
		load ktr mask=all entries=64 alq_enable=$((round % 10 == 0)) \
			alq_file="$PWD/alq"
		rmmod ktr
	done
	crash load
	[[ -s alq ]]
	[[ ! -e /dev/ktr && ! -e /proc/sys/debug/ktr ]]
}

# Unloads whatever the scenario left, however it ended.
unload_all() {
	local module
	for module in /sys/module/ktr_* /sys/module/ktr; do
		[[ ! -d $module ]] || rmmod "${module##*/}" || return
	done
}

(($#)) || { mapfile -t all < <(compgen -A function test_) && set -- "${all[@]}"; }
failed=0
for scenario; do
	# Not in a condition, where bash would turn errexit off.
	run_tests "$scenario" | tee /tmp/said | grep -v '^scenarios:'
	((PIPESTATUS[0] == 0)) || grep -q '^skipped ' /tmp/said || failed=1
	unload_all || failed=1
done
((failed == 0))
