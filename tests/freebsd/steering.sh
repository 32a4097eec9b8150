# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=sh disable=SC2154 # run.sh sets the variables.
# Tests of own classes, the list of sites, and rules, in the kernel. ktr_steered
# has sites. ktr_tracer has none, like the kernel itself.

switch() { device "$@" >switched 2>&1 || die "$(cat switched)"; }

# The first word of each message of ktr_steered since the last clear.
steered() {
	device status >/dev/null
	device export --format json --site 'steered/*' >events 2>remarks
	sed -En 's/.*"message":"([A-Za-z]+).*/\1/p' events | xargs
}

taken() {
	device sysctl clear=1 >/dev/null
	sysctl -n debug.ktr_steered >evaluated
	steered
}

# site_of FILE FORMAT: FILE:LINE, from the list.
site_of() {
	device sites --json --site "$1" >listed 2>notes
	sed -En "/\"$2/s/.*\"line\": ?([0-9]+).*/$1:\\1/p" listed
}

# emits COUNT: the kernel's own ring takes so many of one event of ktr_tracer.
emits() {
	tune clear=1
	emit 1
	ktrdump -q >dumped
	[ "$(grep -c 'tracer emit' dumped)" = "$1" ]
}

test_own_classes_go_by_name_across_loads() {
	device sysctl mask=cache >/dev/null
	for _ in 1 2; do
		kldload "$built/ktr_steered.ko"
		same loading "$(steered)"
		same cached "$(taken)"
		[ "$mode" = stock ] || same 1 "$(device export --format json --class cache | grep -c '"class": *"cache"')"
		device sysctl clear=1 >/dev/null
		kldunload ktr_steered
	done
	kldload "$built/ktr_steered.ko"
	device sysctl mask=disk >/dev/null
	same 'KTRGRAPH mixed backtrace KTRGRAPH' "$(taken)"
	same 'disk 0' "$(device sysctl -n mask) $(sysctl -n debug.ktr.mask)"
	tune mask=32768
	same 'first second chosen' "$(taken)"
}

test_a_modules_sites_are_listed_and_switched_in_either_mode() {
	kldload "$built/ktr_steered.ko"
	second=$(site_of ktr_steered.c second)
	# The two calls whose class is chosen at run time could have spare4.
	same '7 5' "$(wc -l <listed | xargs) $(grep -c '"enabled": *false' listed)"
	holds 'own calls' notes
	switch enable --site "$second"
	same 'second 1' "$(taken) $(cat evaluated)"
	switch enable --site ktr_steered.c
	switch disable --site "$second"
	switch disable --class disk
	same 'first chosen cached' "$(taken)"
	switch enable --reset
	switch enable --class cache --pid $$
	same '' "$(taken)"
	sh -c 'ktrctl -s /dev/ktr enable --class cache --pid $$ && exec sysctl debug.ktr_steered' >switched 2>&1
	same cached "$(steered)"
	kldunload ktr_steered
	# The hook's record of the calls that have fired outlives their module.
	[ "$mode" = hooked ] || second=
	same "$second" "$(site_of ktr_steered.c second)"
}

# A machine that stalls may miss the rule's time, and then tries again.
timed_rule_holds() {
	switch enable --class spare4 --for 5s
	emits 1
}

test_a_timed_rule_ends_alone_and_leaves_the_mask_as_it_was() {
	tune mask=1
	eventually timed_rule_holds
	same 1 "$(sysctl -n debug.ktr.mask)"
	tune entries=5000
	eventually emits 0
	same 1 "$(sysctl -n debug.ktr.mask)"
}

test_unloading_gives_the_kernel_its_mask_back() {
	switch disable --class spare4
	switch enable --class spare3 --for 1h
	emits 0
	kldunload ktrdev
	same 65536 "$(sysctl -n debug.ktr.mask)"
	emits 1
}

test_the_kernels_own_calls_need_the_hook_to_be_switched_singly() {
	if [ "$mode" = stock ]; then
		refused 'only by class' device enable --site ktr_tracer.c --class spare4
		refused 'only by class' device disable --pid $$
		return
	fi
	tune mask=0
	refused 'add --class' device enable --site ktr_tracer.c
	switch enable --site ktr_tracer.c --class spare4
	emits 1
	site=$(site_of ktr_tracer.c tracer)
	switch enable --reset
	emits 0
	switch enable --site "$site"
	emits 1
	sysctl debug.ktr_tracer.odd=1 >/dev/null
	ktrdump -q >dumped
	device export >events
	same '1 1' "$(wc -l <dumped | xargs) $(grep -vc 'lost.*(cleared)' events)"
	sh -c 'ktrctl -s /dev/ktr disable --pid $$ && exec sysctl debug.ktr_tracer.emit=3' >switched 2>&1
	emit 2
	device export >events
	same '0 2' "$(grep -c 'of 3' events) $(grep -c 'of 2' events)"
}
