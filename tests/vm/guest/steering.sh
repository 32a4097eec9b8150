# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Scenarios of module.sh, for own classes, the list of sites, and rules.
STEERED=/sys/module/ktr_steered/parameters

# The first word of each message of ktr_steered since the last clear.
steered() {
	ktrctl export --format json --site ktr_steered.c 2>/dev/null |
		sed -En 's/.*"message":"([A-Za-z]+).*/\1/p' | xargs
}

# Makes each call of ktr_steered in this process, and prints those that recorded.
taken() {
	tune clear 1
	echo 1 >"$STEERED/say"
	steered
}

switch() {
	ktrctl "$@" >switched 2>&1 || fail "$(<switched)"
}

# site_of FORMAT: FILE:LINE, from the list.
site_of() {
	ktrctl sites --json --site ktr_steered.c 2>/dev/null |
		sed -En "/\"$1/s/.*\"line\": ?([0-9]+).*/ktr_steered.c:\\1/p"
}

# Uses no ktrctl, so it cannot be what ends a rule.
nothing_is_evaluated() {
	echo 0 >"$STEERED/evaluated"
	echo 1 >"$STEERED/say"
	(($(<"$STEERED/evaluated") == 0))
}

test_own_classes_go_by_name_across_loads() {
	load ktr mask=Cache
	equal cache "$(tunable mask)"
	load ktr_steered
	rmmod ktr_steered
	! load ktr_steered fail=1 2>/dev/null || fail "it loaded"
	equal '' "$(site_of loading)"
	load ktr_steered
	matches '^loading unloading( loading)+$' "$(steered)"
	equal cached "$(taken)"
	tune mask io
	equal 'mixed guarded' "$(taken)"
	equal 'net,io io' "$(ktrctl export --format json --class io | sed -En 's/.*"class": ?"([^"]*)".*/\1/p' | xargs)"
	tune mask all,-cache,-sysc,-sched,-lock,-malloc
	tune mask "$(tunable mask)"
	equal 'KTRGRAPH first second chosen mixed guarded KTRGRAPH' "$(taken)"
	refuse mask lokc 'did you mean'
}

test_more_own_classes_than_bits_keep_their_names() {
	load ktr mask=c00,c37
	load ktr_classes
	equal 3 "$(kernel_log | grep -c 'ktr_classes: the class c.. is beyond the limit of 29')"
	equal 'in c00' "$(messages --class c00)"
	equal 'in c00 in c37' "$(messages | xargs)"
}

test_sites_are_listed_and_switched_one_by_one() {
	local second
	load ktr
	load ktr_steered
	ktrctl sites --json >listed
	equal '9 0' "$(matching -c ktr_steered.c listed) $(matching -cE '"enabled": ?true' listed)"
	grep -q 'provider_sched.c.*wokeup' listed
	second=$(site_of second)
	switch enable --site "$second"
	equal second "$(taken)"
	equal 1 "$(<"$STEERED/evaluated")"
	equal 1 "$(ktrctl sites --json | grep -cE '"enabled": ?true')"
	switch enable --site ktr_steered.c
	switch disable --site "$second"
	switch disable --class io
	equal 'KTRGRAPH first chosen cached KTRGRAPH' "$(taken)"
	rmmod ktr_steered
	equal '' "$(site_of second)"
	tune clear 1
	load ktr_steered
	equal loading "$(steered)"
	switch enable --reset
	equal '' "$(taken)"
	switch enable --class dev
	equal '0 first second chosen' "$(tunable mask) $(taken)"
	tune mask cache
	equal cached "$(taken)"
}

has_no_rules() {
	[[ $(ktrctl status) != *--pid* ]]
}

test_a_rule_for_a_pid_reaches_only_that_process_and_its_providers() {
	local pid
	load ktr
	load ktr_steered
	mknod go p
	(read -r <go && echo 1 >"$STEERED/say") &
	pid=$!
	switch enable --class dev,sysc,sched --pid "$pid"
	! has_no_rules || fail "the status shows no rule"
	equal '' "$(taken)"
	echo >go
	wait "$pid"
	equal 'first second chosen' "$(steered)"
	ktrctl export --format json >events
	equal "$pid" "$(sed -En 's/.*"pid": ?([0-9]+),"tid".*/\1/p' events | sort -u)"
	grep -q '"sysc"' events
	grep -q '"sched"' events
	eventually has_no_rules
	! ktrctl enable --pid "$pid" 2>errors || fail "it took a dead pid"
	matches "no process has the pid $pid" "$(<errors)"
}

test_one_site_of_a_provider_records_alone() {
	local line
	load ktr
	line=$(ktrctl sites --json --class sched | sed -En '/wokeup/s/.*"line": ?([0-9]+).*/\1/p')
	switch enable --site "provider_sched.c:$line"
	sleep 0.1
	switch enable --reset
	equal 'point:"wokeup"' "$(messages | grep -oE '(point|state):"[^"]*"' | sort -u)"
}

# A guest that stalls may miss the rule's second, and then tries again.
timed_rule_holds() {
	switch enable --site ktr_steered.c --class dev --for 1s
	! nothing_is_evaluated
}

test_a_timed_rule_ends_with_no_process_left() {
	load ktr
	load ktr_steered
	switch enable --class cache --for 1h
	eventually timed_rule_holds
	eventually nothing_is_evaluated
	equal cached "$(taken)"
}
