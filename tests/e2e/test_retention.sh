#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Retention by size and age, on senders and collectors. Whatever it deletes must
# still be counted, or a reader would take a deleted stretch for a quiet one.
# shellcheck source=tests/e2e/disk.sh
. "$(dirname "$0")/disk.sh"

# within KIB STORE
within() {
	(($(find "$2" -type f -printf '%s\n' 2>/dev/null | awk '{ sum += $1 } END { print sum + 0 }') <= $1 * 1024))
}

# many FIRST LAST: so many short processes on "web", of 100 events each.
many() {
	for thread in $(seq "$1" "$2"); do on web emit -t 1 -f "$thread" -n 100; done
	eventually taken web
}

noise_adds_up() {
	(($(ktrctl -s logs.store export | grep -c ': noise ') + $(lost logs.store) == $1))
}

test_a_collector_trims_the_loud_on_reload_and_at_a_start() {
	configure logs 'rotate-size = 32K'
	start_collector logs --config logs.conf
	start_sender quiet
	start_sender loud
	on quiet emit -t 1 -n 1000
	eventually whole 1000 logs.store
	for _ in {1..20}; do on loud noise 150; done
	eventually noise_adds_up 3000
	# Some of that sum may be gaps for a backlog that was overtaken.
	eventually test ! -e logs.store/.ahead
	if within 256 logs.store; then fail 'there is nothing to trim'; fi
	configure logs 'rotate-size = 32K' 'max-size = 256K'
	reload logs
	eventually within 256 logs.store
	stop logs
	if within 96 logs.store; then fail 'there is nothing left to trim'; fi
	start_collector logs --max-size 96K
	within 96 logs.store
	whole 1000 logs.store/quiet
	noise_adds_up 3000
	sound logs.store
}

test_age_applies_at_a_start_and_reaches_the_collector_as_a_gap() {
	start_collector logs
	start_sender web
	on web emit -t 1 -n 300
	eventually whole 300 logs.store
	stop web
	stop logs
	start_sender web
	on web emit -t 1 -f 1 -n 5000
	eventually has_read web 5000
	stop web
	touch -d '2 days ago' web.store/web/*.ktr
	start_sender web --max-age 1d
	has_files 0 web.store '*.ktr'
	start_collector logs
	eventually accounts_for 5300 logs.store
	matches '--- lost 5000 events \(expired\)' "$(ktrctl -s logs.store export | tail -n 1)"
}

test_forgotten_streams_are_still_counted() {
	start_collector logs
	stop logs
	start_sender web --max-size 64K
	many 0 79
	matches 'lost [0-9]+ events \(expired\) of forgotten' "$(ktrctl -s web.store export)"
	matches 'forgotten\[0\] .* forgotten' "$(ktrctl -s web.store list)"
	eventually accounts_for 8000 web.store
	accounts_for 8000 web.sock
	start_collector logs
	reload web
	eventually accounts_for 8000 logs.store
	stop web
	stop logs
	start_sender web --max-size 64K
	many 80 159
	eventually accounts_for 16000 web.store
	start_collector logs
	reload web
	eventually holds "$(events web.store)" logs.store --grep '^event (8[0-9]|9[0-9]|1[0-9][0-9]) '
	matches '"lost":null' "$(ktrctl -s logs.store export --format json)"
}

test_removed_hosts_are_still_counted() {
	for host in {1..6}; do
		start_host "h$host" --store all.store
		on "h$host" emit -t 1 -f "$host" -n 5000
		eventually has_read "h$host" 5000
		stop "h$host"
	done
	start_host lab --store all.store --max-size 64K
	matches 'forgotten-hosts.*lost [0-9]+000 events|lost [0-9]+000 events.*forgotten-hosts' "$(ktrctl -s all.store export)"
	accounts_for 30000 all.store
	accounts_for 30000 lab.sock
	sound all.store
	# The count is a sum over hosts, so no glob gives it to a limited reader.
	stop lab
	configure lab "[user $(id -un)]" 'hosts = f*'
	start_host lab --store all.store --max-size 64K --config lab.conf
	equal '' "$(exported lab.sock)"
}

long_test_a_forward_without_a_store_counts_any_number_of_streams() {
	start_collector logs
	stop logs
	start_sender web --store none
	brief_runs web 4500
	eventually reports web .recorded 4500
	on web noise 70000
	eventually reports web .recorded 74500
	logged web 'memory are full'
	start_collector logs
	reload web
	on web emit -t 1 -n 1
	eventually holds 1 logs.store --grep '^event 0 '
	eventually reports web '.forwards[0].backlog_bytes' 0
	stop web
	ktrctl -s logs.store export >all
	grep -q 'events (backlog) of forgotten' all
	equal 74501 $(($(grep -c ': \(noise\|event\) ' all) + $(lost logs.store)))
}

run_tests "$@"
