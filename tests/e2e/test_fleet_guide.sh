#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Follows docs/guides/fleet.md, taking its commands, its configuration and its
# alert rules from the page.
# shellcheck source=tests/e2e/senders.sh
. "$(dirname "$0")/senders.sh"
PATH=$KTR_BUILD/tests/library:$PATH
GUIDE=$SOURCE_DIR/docs/guides/fleet.md

# block LANGUAGE NUMBER: that fenced block of the guide.
block() {
	awk -v fence="\`\`\`$1" -v wanted="$2" '/^```/ { inside = $0 == fence && ++count == wanted; next }
		inside' "$GUIDE"
}

guide_commands() {
	awk '/^```/ { fenced = !fenced } !fenced && sub(/^    /, "")' "$GUIDE"
}

# step PREFIX: the guide's one command that starts so, for our collector.
step() {
	guide_commands | grep -- "^$1" | tee -a followed | sed "s/hub\.example/$(address_of hub)/"
}

# fire_on HOST TAG: a program starts there, and makes each of its calls.
fire_on() {
	echo "fire $2" >once.in
	on "$1" listed once.in >/dev/null
}

run_idle_program() {
	KTR_DIR=$(rings_of "$1") exec listed "$1.in" <>"$1.in"
}

has_sites() {
	ktrctl -s "$(rings_of "$1")" sites 2>/dev/null | grep -F server.c:100 >/dev/null
}

tail_sees_a_miss() {
	fire_on web1 live
	grep -q 'miss live' tail.out
}

test_the_alert_rules_fire_when_they_should() {
	block yaml 1 >alerts.yaml
	cp "$SOURCE_DIR/tests/e2e/samples/alerts-test.yaml" .
	promtool check rules alerts.yaml >checked
	grep -q 'SUCCESS: 7 rules' checked
	promtool test rules alerts-test.yaml >tested 2>&1 || fail "$(<tested)"
}

has_each_metric() {
	local name
	scrape hub >scraped || return
	while read -r name; do
		grep -q "^${name}[{ ]" scraped || return
	done <names
}

long_test_a_collector_has_every_metric_that_a_rule_names() {
	block yaml 1 | grep -oE '\bktr_[a-z_]+' | sort -u >names
	equal 10 "$(wc -l <names)"
	start_collector hub --metrics 0
	eventually reserve_port
	start_sender web1 hub --mask gen --forward "127.0.0.1:$PORT"
	on web1 ktrctl enable --site server.c:100 >/dev/null 2>&1
	on web1 emit -n 100 -k 9 || true
	eventually has_each_metric
	promtool check metrics <scraped
	grep -qx 'ktr_host_rules{host="web1"} 1' scraped
	eventually measures hub 'ktr_host_events_total{host="web1"} 100'
	stop web1
	eventually measures hub 'ktr_host_connected{host="web1"} 0'
	scrape hub | promtool check metrics
}

long_test_the_commands_of_the_guide_work() {
	local host
	: >hub.conf
	block ini 1 >sender.conf
	start_collector hub --config hub.conf
	for host in db1 web1 web2; do
		start_sender "$host" hub --config sender.conf
	done
	mkfifo web1.in
	start program run_idle_program web1
	eventually has_sites web1
	eventually are_connected hub.sock db1 web1 web2

	eval "$(step 'ktrctl pki')"
	eval "$(step export)"
	eval "$(step 'ktrctl hosts')" >out
	equal "$(block '' 1 | head -n 1 | xargs)" "$(head -n 1 out | xargs)"
	eval "$(step 'ktrctl sites')" >out
	grep -q 'server.c:100 ' out
	eval "$(step 'ktrctl enable')" >out
	eventually host_is hub.sock 'web*' '.rules, .rules_text' \
		'1 enable --site server.c:100 1 enable --site server.c:100'
	host_is hub.sock db1 .rules 0
	for host in db1 web1 web2; do
		KTR_SOURCE='' fire_on "$host" "$host"
	done
	eventually prints $'accept web1\naccept web2' messages hub.sock --grep '^(accept|close|miss) '
	eval "$(step 'ktrctl export')" >out
	equal 2 "$(grep -c ' accept web' out)"

	start tail bash -c "exec $(step 'ktrctl tail')"
	eventually tail_sees_a_miss
	kill -TERM "${pids[tail]}"
	eval "$(step 'ktrctl sysctl')" >out
	eval "$(step 'ktrctl disable')" >out
	eventually host_is hub.sock 'web*' '.mask, .rules' 'net,lock 0 net,lock 0'

	block ini 2 >hub.conf
	reload hub
	equal 'web1 web2' "$(ktrctl hosts --json | jq -r .host | sort | xargs)"
	equal "$(guide_commands)" "$(<followed)"
}

run_tests "$@"
