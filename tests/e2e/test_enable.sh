#!/usr/bin/env bash
# tail --enable and top, which turn classes on while they run. However they end,
# the mask must be restored, or the machine would go on paying for events that
# nobody reads.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

test_classes_are_recorded_while_tail_runs() {
	ktrctl sysctl mask=gen >/dev/null
	start tail ktrctl tail -n 0 --enable gen,net
	eventually mask_is 3
	emit -n 4 -c net
	eventually grep -q 'event 0 3 ' tail.out
	stop tail
	mask_is 1
}

test_even_a_killed_tail_gives_its_classes_back() {
	ktrctl sysctl mask=none >/dev/null
	start tail ktrctl -s "$KTR_DIR" tail --enable lock
	eventually mask_is 8
	crash tail
	eventually mask_is 0
}

# share SOURCE: of two tails, the last to leave turns a class off.
share() {
	start first ktrctl -s "$1" tail --enable net,dev
	eventually mask_is 7
	start second ktrctl -s "$1" tail --enable net,lock
	eventually mask_is 15
	emit -n 1 -c lock
	eventually grep -q 'event 0 0 ' second.out
	stop first
	eventually mask_is 11
	stop second
	eventually mask_is 1
}

test_tails_share_a_ring_directory() {
	ktrctl sysctl mask=gen >/dev/null
	share "$KTR_DIR"
}

test_tails_share_a_daemon() {
	start_ktrd d --source "$KTR_DIR" --mask gen
	share d.sock
}

test_the_classes_of_a_tail_outlast_a_reload_and_a_restart() {
	configure d 'mask = gen'
	start_ktrd d --source "$KTR_DIR" --config d.conf
	start tail ktrctl -s d.sock tail --enable net,dev
	eventually mask_is 7
	configure d 'mask = net'
	reload d
	eventually mask_is 6
	stop d
	start_ktrd d --source "$KTR_DIR"
	eventually mask_is 6
	crash tail
	eventually mask_is 2
}

long_test_the_classes_go_off_with_the_daemon_and_the_tail_killed() {
	start_ktrd d --source "$KTR_DIR" --mask gen
	start tail ktrctl -s d.sock tail --enable net
	eventually mask_is 3
	crash d
	crash tail
	eventually mask_is 1
}

test_only_an_admin_enables_and_only_where_something_records() {
	certify hub server
	certify reader reader
	certify admin admin
	start_ktrd hub --source "$KTR_DIR" --tls hub.tls --listen 127.0.0.1:0
	refused 1 'enable classes' ktrctl -s "tls://$(address_of hub)" --tls reader.tls tail --enable net
	mask_is 0
	start tail ktrctl -s "tls://$(address_of hub)" --tls admin.tls tail --enable net
	eventually mask_is 2
	start_collector far
	refused 1 'no source of its own' ktrctl -s far.sock tail --enable net
	refused 1 'is a store, which records nothing' ktrctl -s hub.store tail --enable net
}

test_top_ranks_the_sites_that_are_busy_now() {
	export KTR_MASK=all
	emit -n 500 -c lock
	start busy emit -n 1000000 -r 2000 -s -c net
	start top ktrctl top -d 50ms
	eventually grep -qE '^ +[1-9][0-9]* +[0-9]+ +[0-9.]+% +net +emit.c:[0-9]+ +event %u %lu %u %s$' top.out
	stop top
	matches $'net [^\n]*\n +0 +500 +[0-9.]+% +lock ' "$(<top.out)"
	equal 2 "$(ktrctl top -d 10ms -n 2 --rows 1 | grep -c 'PER SEC')"
	matches '^500 events from 1 sites, 0 lost' "$(ktrctl top --once --class lock)"
	matches $'\e\\[H\e\\[J.*exit 0, restored' "$(TERM=vt100 terminal 5x40 -- ktrctl top -d 100ms -n 3)"
	refused 2 'from 10ms to 1h' ktrctl top -d 0
}

run_tests "$@"
