#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# "ktrctl hosts" says who is connected, what each host reports, and what needs
# attention, through relays and restarts.
# shellcheck source=tests/e2e/senders.sh
. "$(dirname "$0")/senders.sh"

# start_idle_program NAME: it records 5 events on that sender, and stays.
start_idle_program() {
	mkfifo "$1.input"
	start "$1-program" run_idle_program "$1"
}

run_idle_program() {
	KTR_DIR=$(rings_of "$1") exec emit -n 5 -w <>"$1.input"
}

widest() {
	tr -d '\r' | awk 'length > most { most = length } END { print most }'
}

test_a_fleet_behind_a_relay_is_listed_worst_first() {
	local release
	release=$(ktrctl --version)
	configure hub '[peer relay]' 'origins = web*'
	start_collector hub --config hub.conf
	start_relay relay hub
	start_sender web1 relay --mask gen,net --remote-control yes
	start_sender web2 relay --mask gen
	start_sender db1 hub --mask lock
	start_sender intruder relay --mask gen
	# None has sent an event, and the relay may not speak for the last.
	eventually are_connected relay.sock intruder web1 web2
	eventually logged hub 'relay may not relay intruder; add that to the origins'
	eventually are_connected hub.sock db1 relay web1 web2
	equal "gen,net relay ${release#* } true 0 true" "$(hosts_say hub.sock \
		'.mask, .via, .version, .remote_control, .backlog_bytes, .expires > (now | todate)' --host WEB1)"

	start_idle_program web2
	on web1 emit -n 7 -k 9 || true
	eventually host_is hub.sock web1 '.events, .last_unclean_end.comm' '7 emit'
	eventually host_is hub.sock web2 .events 5
	crash web2
	eventually are_connected hub.sock db1 relay web1
	equal 'web2 web1 db1 relay' "$(hosts_say hub.sock .host)"
	matches '^offline for [0-9]+[sm], last seen through relay, and its streams broke off$' \
		"$(hosts_say hub.sock '.attention[]' --host web2)"
	matches "^emit\[[0-9]+\] ended uncleanly .* see 'ktrctl why --host web1 --pid [0-9]+'\$" \
		"$(hosts_say hub.sock '.attention[]' --host web1)"
	equal 'unclean lost-connection' \
		"$(ktrctl -s hub.sock list --host web2 --json | jq -j '.end, " ", .cause')"
	ktrctl -s hub.store hosts >table
	matches $'^HOST +STATE +MASK +RATE +LOST +BACKLOG +VERSION +CERT +UNCLEAN\nweb2 +offline [0-9]+[sm] +gen +- +0 .* lost [0-9]+[sm]\n  ! offline' "$(<table)"
	equal '4 hosts, 3 connected, 2 needing attention' "$(tail -n 1 table)"

	crash relay
	eventually are_connected hub.sock db1
	stop db1
	stop hub
	equal 'web1 false 7 emit web2 false 5 null' "$(hosts_say hub.store \
		'.host, .connected, .events, .last_unclean_end.comm')"
	start_collector hub --config hub.conf
	equal 'web1 false emit web2 false null' \
		"$(hosts_say hub.sock '.host, .connected, .last_unclean_end.comm')"
	host_is hub.sock web2 .last_seen "$(ktrctl -s hub.store list --host web2 --json | jq -r .last)"

	# A copy of a store is not answered for by the original's daemon.
	cp -a hub.store copy.store
	start_sender db1 hub --mask lock
	eventually are_connected hub.store db1
	equal 'web1 false web2 false' "$(hosts_say copy.store '.host, .connected')"
	stop db1
	stop hub
}

long_test_a_reader_sees_only_its_hosts_and_no_relay_of_theirs() {
	certify alice reader
	configure hub '[peer relay]' 'origins = *' '[peer alice]' 'hosts = web*'
	start_collector hub --config hub.conf --source "$KTR_DIR" --mask net
	start_relay relay hub
	start_sender web1 relay
	eventually are_connected hub.sock hub relay web1
	host_is hub.sock hub .mask net
	# shellcheck disable=SC2016 # The inner shell expands it.
	equal web1 "$(KTR_SOURCE=hub.sock bash -c '. "$0"; COMP_WORDS=(ktrctl enable --host w) COMP_CWORD=3
		_ktr; echo "${COMPREPLY[*]}"' "$SOURCE_DIR/client/completion/ktrctl.bash")"
	equal 'web1 null its mask is empty, and it has sent nothing' \
		"$(hosts_say "tls://$(address_of hub)" '.host, .via, .attention[]' --tls alice.tls)"
	equal '' "$(hosts_say "tls://$(address_of hub)" .host --tls alice.tls --host hub)"
	configure hub '[peer relay]' 'origins = db*'
	reload hub
	eventually are_connected hub.sock hub relay
}

test_rings_and_files_give_what_they_know() {
	ktrctl sysctl mask=gen entries=2 >/dev/null
	ktrctl enable --site nowhere.c:7 >/dev/null 2>&1
	emit -n 2000
	equal 'true gen 1 enable --site nowhere.c:7 0 null' \
		"$(hosts_say "$KTR_DIR" '.connected, .mask, .rules, .rules_text, .lost, .version')"
	ktrctl record -o t.ktr -- emit -n 30 2>/dev/null
	equal 'false 30 null 0' "$(hosts_say t.ktr '.connected, .events, .mask, (.attention | length)')"
	ktrctl -s t.ktr hosts >table
	grep -qE ' seen [0-9]+[sm] ' table
	refused 0 'no host matches' ktrctl -s t.ktr hosts --host elsewhere
	refused 1 missing.sock ktrctl -s missing.sock hosts
	refused 2 'hosts with --host' ktrctl hosts web1
}

test_what_a_sender_reports_stays_text() {
	local long
	long=$(printf 'x%.0s' {1..64})
	certify "$long" sender
	start_collector hub --metrics 0
	frames sender "facts=$(printf '\e[2J"\\\n\xff%.0s' {1..200})" "relayed=other" >question
	start peer run_peer "$long"
	eventually are_connected hub.sock "$long"
	equal "$long 255 ?[2J\"\\???[2J" "$(hosts_say hub.sock '.host, (.mask | length), .mask[:12]')"
	terminal 24x80 -- ktrctl -s hub.sock hosts >screen
	grep -q "^$long" screen
	! grep -q $'\e' screen || fail 'an escape reached the terminal'
	(($(widest <screen) <= 80))
	(($(ktrctl -s hub.sock hosts | widest) <= 120))
	scrape hub | promtool check metrics
	stop hub
}

# run_peer NAME: sends the file "question" to the hub, and stays connected.
run_peer() {
	exec openssl s_client -quiet -connect "$(address_of hub)" -cert "$1.tls/cert.pem" \
		-key "$1.tls/key.pem" <question
}

long_test_ten_thousand_hosts_are_listed_and_passed_on() {
	certify relay relay
	configure top '[peer hub]' 'origins = *'
	configure hub '[peer relay]' 'origins = *'
	start_collector top --config top.conf --metrics 0
	start_relay hub top --config hub.conf
	frames sender fleet=10000 >question
	start peer run_peer relay
	eventually prints 10002 count_hosts 'select(.connected).host'
	equal 10002 "$(ktrctl -s top.sock hosts | grep -c ' connected ')"
	equal 10002 "$(scrape top | grep -c '^ktr_host_connected{.*} 1$')"
	crash peer
	eventually prints 1 count_hosts 'select(.connected).host'
	stop hub
	stop top
}

count_hosts() {
	ktrctl -s top.sock hosts --json 2>/dev/null | jq -r "$1" | sort -u | wc -l
}

long_test_a_host_stays_connected_by_its_second_relay_and_leaves_a_ring() {
	local name
	for name in a b hub; do
		configure "$name" '[peer *]' 'origins = *'
	done
	certify a server relay
	start_collector hub --config hub.conf
	start_relay a hub --config a.conf
	start_relay b hub --config b.conf --forward "$(address_of a)"
	stop a
	start_relay a hub --config a.conf --forward "$(address_of b)"
	start_sender web1 a --forward "$(address_of b)" --mask gen
	start_sender web2 a --mask gen
	eventually host_is b.sock web2 .via a
	eventually are_connected hub.sock a b web1 web2
	crash web2
	eventually are_connected hub.sock a b web1
	crash a
	eventually are_connected hub.sock b web1
	eventually host_is hub.sock web1 '.via, (.attention[0] // "" | startswith("forward to "))' 'b true'
}

long_test_changes_on_the_host_and_a_forwards_filter_reach_the_collector() {
	configure hub '[peer relay]' 'origins = *'
	start_collector hub --config hub.conf
	certify relay server relay
	configure relay "[forward $(address_of hub)]" 'host = web1'
	start_collector relay --config relay.conf
	start_sender web1 relay --mask gen
	start_sender web2 relay --mask gen
	eventually are_connected relay.sock web1 web2
	eventually are_connected hub.sock relay web1
	on web1 ktrctl sysctl mask=lock >/dev/null
	eventually host_is hub.sock web1 .mask lock
	configure relay "[forward $(address_of hub)]" 'host = web2'
	reload relay
	eventually are_connected hub.sock relay web2
}

long_test_losses_a_backlog_and_an_expiry_need_attention() {
	start_collector hub
	ktrctl pki issue ca web1 --role sender --days 3 --out web1.tls >/dev/null 2>&1
	on web1 ktrctl sysctl mask=gen entries=2 >/dev/null
	on web1 emit -n 50000
	eventually reserve_port
	start_sender web1 hub --forward "127.0.0.1:$PORT"
	eventually host_is hub.sock web1 '.events + .lost, .lost > 0, .backlog_bytes > 0' '50000 true true'
	eventually host_is hub.sock web1 ".attention | join(\"; \") | test(\"^forward to 127.0.0.1:$PORT: .*; \" +
		\"it lost [0-9]+ events, [^;]*; its certificate expires in [23]d$\")" true
	hosts_say hub.sock .lost >lost
	stop web1
	stop hub
	equal "$(<lost)" "$(hosts_say hub.store .lost)"
	equal "$(<lost)" "$(hosts_say hub.store/web1 .lost)"
}

long_test_a_host_that_ignores_a_triggers_poll_needs_attention() {
	configure hub '[trigger deaths]' 'end = unclean'
	start_collector hub --config hub.conf
	start_sender web1 hub --mask gen
	eventually are_connected hub.sock web1
	freeze web1
	eventually host_is hub.sock web1 '.attention[] | startswith("it has not answered")' true
	kill -CONT "${pids[web1]}"
	eventually host_is hub.sock web1 '.attention | length' 0
}

run_tests "$@"
