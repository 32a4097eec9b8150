#!/usr/bin/env bash
# ktrctl enable and disable on one machine, directly and through its daemon.
# shellcheck source=tests/e2e/sites.sh
. "$(dirname "$0")/sites.sh"

test_a_rule_reaches_running_programs_and_later_ones() {
	matches $'^enabled 0 sites\n.*matches yet' "$(ktrctl enable --class cache 2>&1)"
	start_listed app
	equal $'enabled 1 site in 1 process\n  app/server.c:101  net  close %s' \
		"$(ktrctl enable --site ./server.c:101)"
	tell app fire a
	fire_anew b
	equal 'close miss, close miss' "$(fired a), $(fired b)"
	rules_are 'enable cache; enable server.c 101'
	matches 'server.c:101 +net +on +rule 2 .*rule 2: enable --site server.c:101$' "$(ktrctl sites)"
	ktrctl disable --reset >/dev/null
	tell app fire c
	equal '' "$(fired c)"
	rules_are ''
}

test_a_rule_for_one_process_leaves_its_family_alone() {
	start_listed parent
	fork_listed parent child
	matches '^enabled 2 sites in 1 process' "$(ktrctl enable --class net --pid "${pids[child]}")"
	tell parent fire a
	tell child fire b
	equal ', accept close' "$(fired a), $(fired b)"
	matches 'server.c:100 +net +partly +rule 1' "$(ktrctl sites)"
	equal '' "$(enabled_places --pid "${pids[parent]}")"
}

test_the_mask_shows_class_rules_and_setting_it_ends_them() {
	ktrctl sysctl mask=gen >/dev/null
	ktrctl enable --class net,lock >/dev/null 2>&1
	ktrctl disable --class gen --for 1h >/dev/null 2>&1
	mask_is 10
	ktrctl disable --site server.c:100 >/dev/null 2>&1
	matches $'^debug.ktr.mask: 10 -> 2\n.*1 rule .*ktrctl status' "$(ktrctl sysctl mask=net 2>&1)"
	rules_are 'disable server.c 100'
	fire_anew a
	equal close "$(fired a)"
}

test_a_timed_rule_ends_with_the_daemon_killed() {
	start_ktrd d --source "$KTR_DIR"
	start_listed app
	ktrctl -s d.sock enable --site server.c:100 --for 1h >/dev/null
	matches 'on +rule 1, (1h|[0-9.]+m) left' "$(ktrctl -s d.sock sites)"
	matches ' for 300ms' "$(ktrctl -s d.sock enable --class cache --for 300ms)"
	crash d
	eventually rules_are 'enable server.c 100'
	tell app fire a
	equal accept "$(fired a)"
}

test_a_restart_ends_only_the_rules_that_its_mask_replaces() {
	configure d 'mask = gen'
	start_ktrd d --source "$KTR_DIR" --config d.conf
	ktrctl -s d.sock enable --site server.c >/dev/null 2>&1
	ktrctl -s d.sock enable --class cache >/dev/null 2>&1
	reload d
	rules_are 'enable server.c; enable cache' d.sock
	stop d
	configure d 'mask = cache,dev'
	start_ktrd d --source "$KTR_DIR" --config d.conf
	rules_are 'enable server.c' d.sock
	equal dev,cache "$(ktrctl -s d.sock sysctl -n mask)"
}

test_a_freeze_overrides_rules_and_a_running_tail() {
	configure d '[trigger halt]' "grep = 'miss halt'" 'freeze = yes'
	start_ktrd d --source "$KTR_DIR" --config d.conf
	ktrctl enable --site cache.c >/dev/null 2>&1
	start tail ktrctl tail --enable net
	eventually mask_is 2
	fire_anew halt
	eventually logged d 'froze the rings'
	rules_are 'enable net; disable'
	fire_anew a
	equal '' "$(fired a)"
	ktrctl sysctl mask=none >/dev/null
	mask_is 2
	stop tail
}

test_an_admin_switches_and_the_trace_says_who() {
	certify hub server
	certify bob reader
	certify alice admin
	start_ktrd hub --source "$KTR_DIR" --tls hub.tls --listen 127.0.0.1:0
	local -a at=(-s "tls://$(address_of hub)" --tls)
	start_listed app
	equal cache.c:200 "$(places "${at[@]}" bob.tls --class cache)"
	refused 1 'may not switch sites' ktrctl "${at[@]}" bob.tls enable --class net
	ktrctl "${at[@]}" alice.tls enable --site cache.c:200 --for 10m >/dev/null
	ktrctl "${at[@]}" alice.tls sysctl entries=2048 >/dev/null
	ktrctl -s hub.sock disable --reset >/dev/null
	equal "hub alice: enable --site cache.c:200 --for 10m
hub alice: sysctl entries=2048
hub $(id -un) (local): disable --reset" \
		"$(ktrctl -s hub.sock export --format json | jq -r '"\(.host) \(.fields.caller): \(.fields.change)"')"
}

test_mistakes_and_limits_are_refused() {
	refused 2 'give --site, --class or --pid' ktrctl enable --for 1m
	refused 2 "not a call's site" ktrctl enable --site net.c:0
	refused 2 'given twice' ktrctl disable --site a.c --site b.c
	refused 2 'did you mean' ktrctl enable --class lokc
	refused 2 'has no class' ktrctl enable --class none
	refused 2 'above 0' ktrctl enable --class net --for 0
	refused 2 'at most 255' ktrctl sites --site "$(printf '%0256d' 0)"
	refused 2 'takes no' ktrctl disable --reset --pid 1
	for line in {1..32}; do
		ktrctl enable --site "a.c:$line" >/dev/null 2>&1
	done
	refused 1 '32 rules' ktrctl enable --site a.c:33
	start_collector far
	refused 1 'no source of its own' ktrctl -s far.sock enable --class net
	refused 1 'no source of its own' ktrctl -s far.sock sites
}

run_tests "$@"
