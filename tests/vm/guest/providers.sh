# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# The providers. tests/tools/provoke_linux.c runs once as any process and once
# as a quiet one, and the scenarios look at what was recorded.
# shellcheck source=tests/vm/guest/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"
HEX='0x[0-9a-f]+'

# record loud|quiet: into /tmp/loud or /tmp/quiet and its .ktr, and prints the pid.
record() {
	load ktr entries=20000 && provoke_linux "$1" &&
		ktrctl export --strict >"/tmp/$1" && ktrctl export --format ktr -o "/tmp/$1.ktr"
}

# seen COUNT REGEX [loud|quiet]: so many lines end with it.
seen() {
	equal "$1 $2" "$(matching -cE -- "$2\$" "/tmp/${3:-loud}") $2"
}

# captured REGEX: its first group, in the first line that it matches.
captured() {
	sed -nE "/$1/ { s/.*$1.*/\\1/p; q }" /tmp/loud
}

test_lock_gives_a_wait_and_its_end() {
	local mutex kind=mutex
	[[ $(uname -v) != *PREEMPT_RT* ]] || kind=rtmutex
	mutex=$(printf %#x "$(</sys/module/ktr_provoke/parameters/mutex_address)")
	seen 1 "$OWN lock: lock $mutex: wait for $kind"
	seen 1 "$OWN lock: lock $mutex: acquired"
}

test_sysc_gives_names_arguments_and_results() {
	local call='sysc: KTRGRAPH group:"syscall", id:' key start stop getpids=3
	key=$(captured '"lseek", start:(0x[0-9A-F]{16})')
	start="start:$key, attributes: pid:$LOUD" stop="stop:$key, attributes: pid:$LOUD"
	seen 1 "$call\"lseek\", $start, arg0:0x309, arg1:0x22, arg2:0x1"
	seen 1 "$call\"lseek\", $stop, error:9, retval0:0, retval1:0"
	# Two are for the signals, and on x86 one is a 32-bit call.
	! on_x86 || getpids=4
	seen "$getpids" "$call\"getpid\", $stop, error:0, retval0:$(printf %#x "$LOUD"), retval1:0"
	seen 1 "$call\"uname\", $stop, error:14, .*"
	seen 1 "$call\"#9999\", $stop, error:38, .*"
	seen 2 "$call\"rt_sigreturn\", ($start|$stop), .*"
}

test_sysc_gives_spans() {
	local -a spans=(ktrctl -s /tmp/loud.ktr spans --json --pid "$LOUD")
	"${spans[@]}" >rows 2>remarks
	matches '"group":"syscall","count":1,.*"unfinished":0,"in_gaps":0' "$(grep '"rt_sigreturn"' rows)"
	equal 0 "$(matching -c '"exit' rows)"
	matches '^."name":"lseek".*"state":"finished".*"arg0":777.*"stop":.*"error":9' \
		"$("${spans[@]}" --slowest 1 --name lseek --where error==9 2>remarks)"
}

test_sig_gives_sending_and_taking() {
	seen 1 "sig: signal 10: sent to pid $LOUD tid $LOUD .pro.voke., queued"
	seen 1 "sig: signal 10: taken by pid $LOUD, handler $HEX"
	seen 1 "sig: signal 12: sent to pid $LOUD .*, ignored"
	seen 0 "sig: signal 12: taken.*"
}

test_trap_gives_page_faults() {
	on_x86 || skip "only x86 has tracepoints for them"
	seen 1 "trap: page fault: user read at 0x7654321001, pc $HEX, not present"
	seen 1 "trap: page fault: user write at 0x7654321002, pc $HEX, protected"
}

test_intr_leaves_out_the_local_timer_and_other_cpus() {
	grep -q 'intr: softirq timer: enter' /tmp/loud
	seen 0 'intr: irq [0-9]+ .(arch_timer|IPI).*'
}

test_callout_names_functions_and_leaves_out_the_tick() {
	local kind timer
	for kind in timer hrtimer; do
		timer=$(captured "callout ($HEX): $kind runs provoke_$kind")
		seen 1 "callout: callout $timer: $kind runs provoke_$kind .ktr_provoke."
		seen 1 "callout: callout $timer: finished"
	done
	seen 1 'runs hrtimer_wakeup'
	seen 0 'runs tick_.*'
}

test_malloc_gives_an_allocation_and_its_release() {
	local memory
	seen 1 "$OWN malloc: kmalloc $HEX: 3331 bytes in [0-9]{4,}, flags 0xcc0, caller $HEX"
	memory=$(captured "kmalloc ($HEX): 3331 bytes")
	matches "malloc: kfree $memory: caller $HEX" \
		"$(sed -n '/: 3331 bytes/,/kfree '"$memory"'/p' /tmp/loud)"
}

test_net_gives_a_packet_each_way() {
	local packet='128 bytes, type 0x0800, protocol 17, port 4242 to 4242'
	seen 1 "net: lo: send $packet"
	seen 1 "net: lo: receive $packet"
}

test_bio_gives_a_latency_that_where_can_test() {
	local slow
	seen 1 'bio: provoke: WRITE issued by .*, sector 80000, 4096 bytes'
	seen 1 'bio: provoke: READ done in [0-9]+ us, sector 90000, 512 bytes, error 5'
	slow=$(ktrctl export --class bio --where 'arg2>50000 && arg5==0')
	matches '^[^ ]+ [^ ]+ [^ ]+ [^ ]+ bio: provoke: WRITE done in [0-9]+ us, sector 80000, 4096 bytes, error 0$' "$slow"
	equal 2 "$(ktrctl export --class bio --where 'arg2>=0 && arg2<60000000' | wc -l)"
}

test_sched_keeps_to_the_grammar_of_schedgraph() {
	local name='"[^"]+ tid [0-9]+"' line
	line="KTRGRAPH group:\"thread\", id:$name, (state|point):\"[a-z ]+\", attributes: "
	line+="(prio:-?[0-9]+|linkedto:$name|prio:-?[0-9]+, linkedto:$name)"
	seen "$(grep -c ' sched: KTRGRAPH' /tmp/loud)" " sched: $line"
	seen 1 "id:\"pro'voke tid $LOUD\", state:\"sleep\", .*"
}

test_a_quiet_process_gives_nothing_of_its_own() {
	seen 0 "\\[$QUIET/$QUIET\\] cpu. (lock|sysc|sig|trap|malloc|sched|proc): .*" quiet
	seen 0 '(port 4242|bio: provoke|runs hrtimer_wakeup).*' quiet
	seen 2 'runs provoke_.*' quiet
}

test_classes_describes_the_kernel() {
	matches $'\nbio +0x100000000 +yes +no +block requests' "$(ktrctl classes)"
	matches $'\nvfs +0x40000 +yes +no +-\n' "$(ktrctl classes)"
}

# The probes that have run since the last call, by class.
called() {
	cp calls before
	cat /sys/kernel/tracing/kprobe_profile >calls
	matching -vxFf before calls | awk '$2 > 0 { print $1 }' | xargs
}

test_each_is_attached_only_while_its_class_is_enabled() {
	local tracing=/sys/kernel/tracing trap=
	printf 'p:%s ktr:on_%s\n' lock contention sysc syscall sig signal_sent \
		callout timer malloc kmalloc net packet_out \
		bio request_done >"$tracing/kprobe_events"
	if on_x86; then
		echo 'p:trap ktr:on_page_fault' >>"$tracing/kprobe_events"
		trap=' trap'
	fi
	echo 1 >"$tracing/events/kprobes/enable"
	echo none >calls
	tune mask lock,sig,callout,net
	provoke_linux idle >/dev/null
	tune mask gen
	equal 'lock sig callout net' "$(called)"
	tune mask sysc,trap,malloc,bio
	provoke_linux idle >/dev/null
	equal "sysc malloc bio$trap" "$(called)"
}

if ! { load ktr_provoke && QUIET=$(record quiet) && rmmod ktr && LOUD=$(record loud); }; then
	fail "the workload did not run"
fi
OWN="\\[$LOUD/$LOUD\\] cpu."
# test_each_* runs last, because it overwrites the events that the other
# scenarios read.
mapfile -t all < <(compgen -A function test_ | grep -v test_each_)
run_tests "${all[@]}" test_each_is_attached_only_while_its_class_is_enabled
