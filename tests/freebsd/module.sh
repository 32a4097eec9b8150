# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=sh disable=SC2154 # run.sh sets the variables.
# Tests of ktrdev.ko, and of ktrd and ktrctl as they read it.

agrees_with_ktrdump() {
	tune mask=0
	device dump -cftH >ours
	ktrdump -cftH >theirs
	same "$1" "$(grep -c 'tracer emit' ours)"
	diff ours theirs >differences || die "$(head differences)"
}

test_frozen_ring_agrees_with_ktrdump() {
	emit 1000
	agrees_with_ktrdump 1000
}

test_wrapped_ring_agrees_with_ktrdump() {
	for _ in 1 2 3 4 5; do
		emit 1000
		device status >/dev/null
	done
	tune mask=0
	# ktrdump leaves out the oldest slot of a full ring.
	device dump -cftH | head -n 4097 >ours
	ktrdump -cftH | head -n 4097 >theirs
	same 4095 "$(grep -c 'tracer emit' ours)"
	cmp ours theirs
}

test_clear_and_resize_start_again_at_slot_0() {
	emit 700
	device sysctl clear=1 >/dev/null
	emit 30
	agrees_with_ktrdump 30
	tune entries=20000
	device sysctl mask=spare4 >/dev/null
	emit 12000
	agrees_with_ktrdump 12000
}

test_poll_kqueue_and_raw_requests() {
	"$built/requests"
}

test_sysctl_translates_and_refuses() {
	device sysctl mask=lock,spare4 cpumask=cpus:0,64 mask=spare4 >/dev/null
	same 65536 "$(sysctl -n debug.ktr.mask)"
	sysctl -n debug.ktr.cpumask >cpus
	holds '^1(,1|$)' cpus
	refused 'out of range' device sysctl entries=0
	same 4096 "$(sysctl -n debug.ktr.entries)"
}

test_strings_that_are_wild_or_change() {
	sysctl debug.ktr_tracer.odd=1 >/dev/null
	device log spare4 a marker
	device export >events
	holds 'wild \(null\) \(null\) \(null\)' events
	holds 'a marker' events
	[ "$mode" = stock ] || holds 'changing before' events
}

test_a_stack_keeps_its_names_after_its_module_has_gone() {
	kldload "$built/ktr_stacks.ko"
	# A stock entry's format must be copied while its module is loaded.
	device status >/dev/null
	kldunload ktr_stacks
	device export --format json >events
	same 2 "$(grep -Ec '"stack": ?\["innermost\+0x[0-9a-f]+", ?"outermost\+0x.*"kern_kldload\+0x' events)"
}

test_a_scope_ends_with_its_block() {
	sysctl debug.ktr_tracer.scopes=2 >/dev/null
	device export >events
	same 'outer 1 none,inner 2 i=1 by=return,inner 2 none,inner 3 i=2 by=return,inner 3 none,outer 1 none' \
		"$(awk -f "$here/../macros/keys.awk" events |
			sed -En 's/.*"scope", id:"(.*)", st(art|op):(.*), attributes:/\1 \3/p' | paste -sd , -)"
}

test_class_filters_need_the_hook() {
	emit 3
	if [ "$mode" = stock ]; then
		refused 'stock FreeBSD ring' device export --class spare4
	else
		same 3 "$(device export --class spare4 | grep -c tracer)"
		device export --class sched >events
		same 0 "$(grep -c tracer events)"
	fi
}

test_system_calls_give_spans() {
	[ $(($(sysctl -n debug.ktr.compile) & 0x2000)) != 0 ] || skip 'KTR_COMPILE lacks KTR_SYSC'
	device sysctl entries=100000 mask=sysc >/dev/null
	dd if=/dev/zero of=/dev/null bs=77 count=50 2>/dev/null &
	copier=$!
	wait "$copier"
	tune mask=0
	device spans --json --where "fields.pid==$copier" >rows 2>remarks
	holds '"name":"write","group":"syscall","count":5[0-9],.*"unfinished":0' rows
	same 0 "$(grep -c '_exit' rows)"
	device spans --json --name write --slowest 100 --grep "pid:$copier, .*arg2:0x4d" >slow 2>remarks
	same 50 "$(grep -c '"state":"finished".*"retval0":77' slow)"
}

test_a_flood_is_accounted_for() {
	emit 300000
	tune mask=0
	device status --json >report
	device export >events
	holds 'tracer emit 300000 of' events
	holds '"lost": ?0,' report
	if [ "$mode" = hooked ]; then
		holds '"recorded": ?300000,' report
		return
	fi
	# The harvest may have kept up, but nothing may come twice.
	grep -o 'emit [0-9]*' events | cut -d ' ' -f 2 | sort -cnu
}

test_a_lap_is_a_gap_of_unknown_size() {
	[ "$mode" = stock ] || skip 'only a stock ring is lapped'
	device sysctl mask=none entries=16 mask=spare4 >/dev/null
	device status >report
	same '' "$(field 'unknown gaps' <report)"
	emit 5000
	tune mask=0
	same 1 "$(device status | field 'unknown gaps')"
	device export >events
	holds 'tracer emit 5000 of' events
}

test_alq_starves_only_a_stock_ring() {
	sysctl -q debug.ktr.alq_enable >/dev/null || skip 'the kernel lacks options KTR_ALQ'
	start_ktrd
	device sysctl "alq_file=$PWD/alq" alq_enable=1 >/dev/null
	emit 5
	device status >direct
	daemon status >through
	device sysctl alq_enable=0 >/dev/null
	for report in direct through; do
		holds "mode: $mode" "$report"
		[ "$mode" = hooked ] || holds 'ALQ is on and starves' "$report"
	done
	[ "$mode" = stock ] || same 5 "$(device export | grep -c tracer)"
}

test_ktrd_keeps_the_ring_and_tunes_without_root() {
	emit 10
	start_ktrd --cpumask all
	same daemon "$(ps -o user= -p "$ktrd")"
	same 10 "$(ktrdump -q | grep -c 'tracer emit')"
	eventually shows 'emit 10 of 10'
	daemon sysctl mask=spare4,gen entries=512 cpumask=0x1 >/dev/null
	same '65537 512' "$(sysctl -n debug.ktr.mask debug.ktr.entries | xargs)"
	cpuset -l 0 sysctl debug.ktr_tracer.emit=7 >/dev/null
	eventually shows 'emit 7 of 7'
}

test_unloading_while_ktrd_reads() {
	start_ktrd --mask spare4,sched
	for round in 1 2 3; do
		emit 50
		kldunload ktr_tracer
		refused busy kldunload -f ktrdev
		kldload "$built/ktr_tracer.ko"
		emit "$round"
		eventually shows "emit $round of $round\$"
	done
}

test_unloading_and_resizing_with_every_class_on() {
	device sysctl mask=all >/dev/null
	for entries in 1 100 30000; do
		tune "entries=$entries"
		tune clear=1
		device status >/dev/null
		kldunload ktrdev
		kldload ktrdev
	done
	device sysctl mask=none >/dev/null
	[ "$(device status | field stored)" -gt 0 ]
}

test_verbose_mixes_no_two_events() {
	tune verbose=1
	cpuset -l 0 sysctl debug.ktr_tracer.emit=40 >/dev/null &
	emit 30
	wait "$!"
	tune verbose=0
	eventually device_has 70 'tracer emit'
	device export | sed -n 's/.*tracer emit //p' | sort >recorded
	{ seq -f '%g of 40' 40 && seq -f '%g of 30' 30; } | sort | cmp - recorded
}
