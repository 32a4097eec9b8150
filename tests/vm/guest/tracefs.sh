# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# shellcheck disable=SC2016 # A probe's $arg1 is for the kernel to read.
# The source tracefs. Another user has an instance and a probe meanwhile, which
# every scenario must leave as they are.
# shellcheck source=tests/vm/guest/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"
unset KTR_TRACEFS KTR_SOURCE
TRACING=/sys/kernel/tracing
SEEK=syscalls:sys_enter_lseek
OPEN_PROBE='p:open do_sys_openat2 dfd=$arg1:s32 path=+0($arg2):ustring'
IDLE_RATE_MAX=250

seeks() {
	taskset 1 kernel_work_linux seeks "$@"
}

# has REGEX [SOURCE [OPTION...]]
has() {
	ktrctl -s "${2:-d.sock}" export "${@:3}" 2>/dev/null | grep -E -- "$1" >/dev/null
}

# What ktr has enabled, with its probes under their own names.
enabled() {
	cat "$TRACING"/instances/ktrd_*/set_event | sed 's/^ktrd_[^:]*/probe/' | sort | xargs
}

enables() {
	[[ $(enabled) == "$1" ]]
}

tail_shows_an_exec() {
	grep -q 'sched_process_exec: filename=.*grep' tail.out
}

tracefs_state() {
	ls "$TRACING/instances"
	cat "$TRACING"/{kprobe_events,set_event,tracing_on,trace_clock,instances/other/set_event}
}

is_as_found() {
	[[ $(tracefs_state) == "$FOUND" ]]
}

reloads() {
	(($(matching -c 'reload\(ed$\| failed\)' d.log) == $1))
}

# reconfigure NUMBER LINE...: makes the daemon d's reload of that number.
reconfigure() {
	printf '%s\n' "${@:2}" >d.conf
	kill -HUP "${pids[d]}"
	eventually reloads "$1"
}

# Prints the store's seeks and gaps as ranges, such as "0-9 lost:5 15-19".
ranges() {
	ktrctl -s d.store export --format json 2>/dev/null | awk '
		function flush() { if (n) printf "%d-%d ", first, first + n - 1; n = 0 }
		match($0, /"lost":[0-9]+/) { flush(); printf "lost:%s ", substr($0, RSTART + 7, RLENGTH - 7) }
		match($0, /"offset":[0-9]+/) {
			offset = substr($0, RSTART + 9, RLENGTH - 9) + 0
			if (offset != first + n) flush()
			if (n++ == 0) first = offset
		} END { flush() }'
}

# Leaves only kernel_work_linux's seeks, since the shell makes some of its own.
only_known_seeks() {
	echo 'fd == 777' >"$(echo "$TRACING"/instances/ktrd_*)/events/${SEEK/://}/filter"
}

test_bad_events_and_probes_are_refused() {
	refused 1 "no event 'sched:sched_swich' \(did you mean 'sched:sched_switch'" \
		ktrd --store d.store --event sched:sched_swich
	refused 1 "no event 'blok:\*' \(did you mean 'block:\*'" ktrd --store d.store --check --event 'blok:*'
	refused 1 "refuses the probe 'no_such_function': Invalid probed address or symbol" \
		ktrd --store d.store --probe "$OPEN_PROBE" --probe 'p:x no_such_function'
	refused 1 "refuses the probe .*: Invalid .-variable.*, at 'b=\\\$oops'" \
		ktrctl record --probe 'vfs_read a=$arg1 b=$oops' -o never.ktr -- true
	ktrd --store d.store --check --event 'Block:*, sched_switch' --probe "$OPEN_PROBE" 2>check.log
	equal 'bio block:block_rq_issue' "$(ktrctl classes --events 'block:*_rq_issue' | xargs)"
	equal 0 "$(ktrctl classes --events | matching -c theirs:)"
	is_as_found
}

test_overruns_and_kills_leave_exact_gaps() {
	start_ktrd d --source tracefs --event "$SEEK"
	ktrctl -s d.sock sysctl entries=100 >/dev/null
	only_known_seeks
	refused 1 'another ktrd reads' ktrd --store d.store --source tracefs
	seeks 0 10
	eventually has 'offset: 0x0*9,' d.store
	crash d
	seeks 10 10
	start_ktrd d --source tracefs --event "$SEEK"
	eventually has 'offset: 0x0*13,' d.store
	# The buffer turns over while ktrd is stopped, and again while it is dead.
	kill -STOP "${pids[d]}"
	seeks 20 1980
	kill -CONT "${pids[d]}"
	eventually has 'offset: 0x0*7cf,' d.store
	crash d
	seeks 2000 2000
	start_ktrd d --source tracefs --event "$SEEK"
	stop d
	echo "seeks and gaps: $(ranges)"
	equal 4000 "$(ranges | tr ' ' '\n' | awk -F '[-:]' '
		/lost/ { expected += $2; gaps++; next }
		$1 == expected + 0 { expected = $2 + 1; next }
		NF { wrong = 1 }
		END { print (gaps == 2 && !wrong ? expected : "wrong") }')"
	equal 1 "$(ktrctl -s d.store list --json | matching -c tracefs)"
	is_as_found
}

test_a_kill_counts_what_was_read_and_not_stored() {
	start_ktrd d --source tracefs --event "$SEEK" --probe 'p:old vfs_fsync'
	only_known_seeks
	seeks 0 5
	eventually has 'offset: 0x0*4,' d.store
	crash d
	seeks 5 7
	dd if="$(echo "$TRACING"/instances/ktrd_*)/per_cpu/cpu0/trace_pipe_raw" of=/dev/null bs=4096 count=1 2>/dev/null
	seeks 12 3
	start_ktrd d --source tracefs --event "$SEEK"
	equal "$SEEK" "$(enabled)"
	stop d
	equal '0-4 lost:7 12-14 ' "$(ranges)"
	is_as_found
}

test_the_mask_selects_tracepoints_unless_the_module_is_read() {
	local module tracepoint later
	start_ktrd d --mask proc
	equal 'sched:sched_process_exec sched:sched_process_exit sched:sched_process_fork' "$(enabled)"
	eventually has 'sched_process_exec: filename=.*ktrctl' d.sock --class proc
	ktrctl -s d.sock sysctl mask=bio >/dev/null
	equal 'block:block_rq_complete block:block_rq_issue' "$(enabled)"
	KTR_SOCKET=d.sock ktrctl sysctl mask=sig >/dev/null
	equal 'signal:signal_deliver signal:signal_generate' "$(enabled)"
	KTR_SOCKET=d.sock start tail ktrctl tail -n 0 --enable proc
	eventually tail_shows_an_exec
	stop tail
	eventually enables 'signal:signal_deliver signal:signal_generate'
	matches 'sig .* yes +signal:signal_generate' "$(ktrctl -s d.sock classes)"
	equal 0 "$(ktrctl -s d.sock status | matching -c 'no source reads the kernel')"
	stop d

	load ktr clock=monotonic
	start_ktrd both --mask proc --event "$SEEK"
	equal "$SEEK" "$(enabled)"
	seeks 1 1
	stop both
	rmmod ktr
	ktrctl -s both.store export >events
	module=$(grep -n 'exec: pid [0-9]* runs .*kernel_work' events)
	tracepoint=$(grep -n 'fd: 0x0*309' events)
	later=$(grep -n 'exit: pid .*kernel_work' events)
	((${module%%:*} < ${tracepoint%%:*} && ${tracepoint%%:*} < ${later%%:*})) ||
		fail "out of order: $module, $tracepoint, $later"
	equal 1 "$(ktrctl -s both.store list --json | sed -n 's/.*"boot":"\([^"]*\)".*/\1/p' | sort -u | wc -l)"
	is_as_found
}

test_record_takes_events_and_probes() {
	ktrctl record --event "$SEEK" --probe 'r do_sys_openat2 result=$retval:s32' -o trace.ktr -- \
		sh -c 'kernel_work_linux seeks 0 100; cat /missing; exit 0' 2>record.log
	ktrctl -s trace.ktr export --strict >events
	equal 100 "$(matching -c 'kernel_work_lin.*fd: 0x0*309' events)"
	grep -q 'do_sys_openat2_return: .* result=-2$' events
	start killed ktrctl record --event "$SEEK" -o killed.ktr -- sh -c 'echo >running; exec sleep 5'
	eventually test -e running
	crash killed
	eventually is_as_found
}

test_system_calls_give_spans() {
	local -a spans=(ktrctl -s trace.ktr spans --json --comm 'kernel_work*')
	ktrctl record --event 'raw_syscalls:*' --event 'syscalls:sys_*_lseek' -o trace.ktr -- \
		kernel_work_linux seeks 0 100 2>record.log
	"${spans[@]}" >rows 2>remarks
	equal 2 "$(matching -cE '"lseek","group":"(raw_)?syscall","count":100,.*"unfinished":0,"in_gaps":0' rows)"
	equal 0 "$(matching -cv '"unfinished":0' rows)"
	matches '"fd":777,"offset":42.*"ret":-9' "$("${spans[@]}" --slowest 1 --where offset==42 2>remarks)"
	is_as_found
}

# It comes last, since lockdown cannot be undone.
test_as_a_user_under_lockdown_it_reloads_forwards_and_settles() {
	local -a remote=(tls://10.0.2.100 --tls /guest.tls)
	local start rate tick='action=(SCHED|TIMER|RCU)'
	mount -t securityfs securityfs /sys/kernel/security
	echo integrity >/sys/kernel/security/lockdown
	mkdir -p /etc
	echo 'ktrd:x:500:500::/:/bin/false' >/etc/passwd
	chown -R 500 . /guest.tls
	: >d.conf
	start_ktrd d --source tracefs --config d.conf --user ktrd --tls /guest.tls --forward 10.0.2.100
	matches 'Uid:.500' "$(<"/proc/${pids[d]}/status")"
	is_as_found

	reconfigure 1 "event = $SEEK" "probe = $OPEN_PROBE"
	equal "probe:open $SEEK" "$(enabled)"
	start opener sh -c 'true </a/path; sleep 10; true'
	eventually has " sh.${pids[opener]}.* open: .*dfd=-100 path=\"/a/path\"" "${remote[@]}" --site probe:open
	crash opener
	reconfigure 2 'event = sched:sched_switch' 'probe = p:new vfs_write' 'probe = p:bad vfs_read x=$oops'
	logged d 'nothing changes: d.conf:3: probe: the kernel refuses'
	equal "probe:open $SEEK" "$(enabled)"
	equal 2 "$(wc -l <"$TRACING/kprobe_events")"

	reconfigure 3 'mask = sched,intr,bio,net,lock,sysc'
	eventually has 'sched_switch: prev_comm=' "${remote[@]}" --class sched
	idle_for 2
	start=$EPOCHSECONDS
	idle_for 4
	ktrctl -s d.sock sysctl mask=none >/dev/null
	stop d
	ktrctl -s d.store export --strict --since "@$((start + 1))" --until "@$((start + 3))" >events
	# An emulated CPU is so slow that merely waking ktrd keeps its tick running.
	# PREEMPT_RT moves the rest of the timer's interrupt into a soft one, and
	# wakes a thread for each of these.
	[[ $(uname -v) != *PREEMPT_RT* ]] || tick+='|action=HRTIMER|comm=(ksoftirqd|ktimers)/'
	# On arm64, the timer and other CPUs interrupt as devices do. An exit has no name.
	[[ $(uname -m) != aarch64 ]] || tick+='|name=(arch_timer|IPI)|irq_handler_exit'
	rate=$(($(matching -cvE "$tick" events) / 2))
	echo "idle, forwarding: $(($(wc -l <events) / 2)) events a second, $rate without the tick's"
	((rate < IDLE_RATE_MAX)) || {
		cut -d ' ' -f 4- events | tr -d '0-9' | cut -c -70 | sort | uniq -c | sort -n | tail
		fail "the guest did not settle"
	}
	equal 0 "$(matching -c 'comm=ktrd' events)"
	is_as_found
}

mkdir "$TRACING/instances/other"
echo 'p:theirs/sync ksys_sync' >>"$TRACING/kprobe_events"
echo theirs:sync >"$TRACING/instances/other/set_event"
echo "$SEEK" >"$TRACING/set_event"
FOUND=$(tracefs_state)
(($#)) || set -- test_bad_events_and_probes_are_refused test_overruns_and_kills_leave_exact_gaps \
	test_a_kill_counts_what_was_read_and_not_stored test_the_mask_selects_tracepoints_unless_the_module_is_read \
	test_record_takes_events_and_probes test_system_calls_give_spans \
	test_as_a_user_under_lockdown_it_reloads_forwards_and_settles
run_tests "$@"
