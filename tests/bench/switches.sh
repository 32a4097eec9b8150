# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# The row that shows what rules and own classes add to a call. Only ktr has them,
# and no daemon runs, so the ring wraps in the cache.

# time_switch MEASURE built-in|own EXPECTED KTRCTL_ARGUMENT...: samples the call's
# time after that command. EXPECTED is the first word of each message that records.
time_switch() {
	local turns=$LOOP_TURNS
	[[ $3 != *request* ]] || turns=3000000
	rm -rf "$KTR_DIR"
	mkdir "$KTR_DIR"
	ktrctl -s "$KTR_DIR" "${@:4}" >/dev/null 2>&1
	sample "$1" "$(one_call "$2" "$turns")"
	equal "$3" "$(ktrctl -s "$KTR_DIR" export 2>/dev/null | awk '$5 ~ /^(net|cache):$/ { print $6 }' | sort -u | xargs)"
}

time_switches() {
	time_switch off built-in '' sysctl mask=vm
	time_switch own_off own '' sysctl mask=vm
	time_switch beside built-in neighbour enable --site neighbour.c --for 1h
	time_switch own_beside own neighbour enable --site neighbour.c --for 1h
	time_switch on built-in 'neighbour request' sysctl mask=all
	time_switch own_on own 'neighbour request' sysctl mask=cache
	time_switch rule_on built-in request enable --site one_call.c
	time_switch timed_on built-in request enable --site one_call.c --for 1h
}

row_switches() {
	local off_ns
	enter ktr
	rounds time_switches
	off_ns=$(percentile 50 <"$WORK/off.ktr")
	line 'Call that is off, with its loop, ns' off less
	line '… of an own class' own_off less 'the same' ktr "<= $off_ns + 0.2"
	line '… beside an enabled site of its class' beside less 'under 2 ns more' ktr "< $off_ns + 2"
	line '… the same, of an own class' own_beside less 'under 2 ns more' ktr "< $off_ns + 2"
	line 'Call that the mask has on, ns' on less
	line '… of an own class' own_on less 'the same, within 10%' ktr "<= 1.1 * $(percentile 50 <"$WORK/on.ktr")"
	line '… that a rule has on' rule_on less
	line '… that a rule has on for a time' timed_on less
}
