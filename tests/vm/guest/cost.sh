# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# ktr beside ftrace, in a guest with one CPU whose clock counts instructions.
# Nothing is printed until both tracers have given back every event.
set -e -o pipefail
# shellcheck source=tests/vm/guest/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"
ROUNDS=5 STEPS=1000
TOTAL=$((ROUNDS * STEPS))
TRACING=/sys/kernel/tracing

# holds TEXT SPARE: /tmp/events has it once for each step, and at most so many
# times more.
holds() {
	local count
	count=$(matching -cF -- "$1" /tmp/events)
	((count >= TOTAL && count <= TOTAL + $2)) ||
		fail "$count events have '$1', after $TOTAL steps"
}

# time_switches NAME yield|wake
time_switches() {
	local wake=0
	[[ $2 == yield ]] || wake=1
	load ktr_switches "name=$1_$2" "wake=$wake" "rounds=$ROUNDS" "steps=$STEPS"
	rmmod ktr_switches
}

# The threads also switch a few times as they start and end.
switches_under_ktr() {
	tune clear 1
	tune mask sched
	time_switches ktr "$1"
	tune mask gen
	ktrctl export | grep -F 'id:"switcher_' >/tmp/events
	holds 'state:"running"' 20
	holds 'state:"runq add"' 20
	[[ $1 == wake ]] || return 0
	holds 'state:"sleep"' 20
	holds 'point:"wokeup"' 20
}

# switches_under_ftrace NAME yield|wake EVENT...
switches_under_ftrace() {
	: >"$TRACING/trace"
	echo "${@:3}" >"$TRACING/set_event"
	time_switches "$1" "$2"
	: >"$TRACING/set_event"
	cat "$TRACING/trace" >/tmp/events
	holds 'next_comm=switcher_' 20
	[[ $* != *sched_waking* ]] || holds 'sched_waking: comm=switcher_' 20
}

calls_under_both() {
	tune clear 1
	: >"$TRACING/trace"
	load ktr_cost "rounds=$ROUNDS" "steps=$STEPS"
	ktrctl export >/tmp/ktr
	cat "$TRACING/trace" >/tmp/ftrace
	for tracer in ktr ftrace; do
		grep -v ': sixteen_bytes_in ' "/tmp/$tracer" >/tmp/events
		holds ' 2 3' 0
		cp "/tmp/$tracer" /tmp/events
		holds ': sixteen_bytes_in ' 0
	done
}

# time_ruled NAME EVENTS ENABLE_OPTION...: times one call under a rule.
time_ruled() {
	tune clear 1
	ktrctl enable "${@:3}" >/dev/null 2>&1
	load ktr_cost "ruled=$1" "rounds=$ROUNDS" "steps=$STEPS"
	rmmod ktr_cost
	ktrctl enable --reset >/dev/null
	equal "$2" "$(ktrctl export --site ktr_cost.c 2>/dev/null | matching -cE " (4 5|6 7)$")"
}

# ktr_steered has a call of the class dev too, which keeps that class's gate open.
calls_under_rules() {
	load ktr_steered
	time_ruled site "$TOTAL" --site ktr_cost.c --class dev
	time_ruled own "$TOTAL" --class costed
	time_ruled beside 0 --site ktr_steered.c
	time_ruled other_pid 0 --class dev --pid 1
}

# code masked|enabled: the first bytes of each such call, in hexadecimal.
code() {
	kernel_log | sed -n "s/^code: $1 //p" | xargs
}

load ktr mask=gen clock=cycles entries=65536
[[ $(</proc/cmdline) != *:ktr* ]] || matches 'mode: +persistent' "$(ktrctl status)"
echo 4096 >"$TRACING/buffer_size_kb"
# ftrace at its cheapest: the same bare counter, and no table of task names.
echo x86-tsc >"$TRACING/trace_clock"
echo 0 >"$TRACING/options/record-cmd"
# ktrd runs, as it would in real use. The timed threads have a higher priority,
# so its work is not counted.
cd /tmp
start_ktrd agent --source /dev/ktr
for kind in yield wake; do
	time_switches none "$kind"
	switches_under_ktr "$kind"
	switches_under_ftrace switch "$kind" sched_switch
done
switches_under_ftrace both wake sched_switch sched_waking
stop agent
calls_under_both
rmmod ktr_cost
calls_under_rules
# x86's no-ops of two and five bytes, and its jumps of the same lengths.
matches '^(6690......|0f1f440000)$' "$(code masked)"
matches '^e[b9].{8} e[b9].{8}$' "$(code enabled)"
kernel_log | sed -n 's/^cost: //p' |
	awk -v steps="$STEPS" -v rounds="$ROUNDS" -f "${BASH_SOURCE[0]%/*}/cost.awk"
echo
echo "The masked call's code begins $(code masked | sed 's/^6690.*/6690/'), a no-op."
