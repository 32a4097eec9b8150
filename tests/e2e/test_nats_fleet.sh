#!/usr/bin/env bash
# Several hosts on one NATS server: shards, filters, relays and an archive of
# some of them.
# shellcheck source=tests/e2e/nats.sh
. "$(dirname "$0")/nats.sh"

test_small_messages_shards_filters_and_retention() {
	local host kept
	start_nats 'max_payload: 8192'
	NATS+=/lab
	configure fleet "[forward $NATS]" 'shards = 4' 'stream-size = 256K' 'stream-age = 1d' 'class = gen'
	for host in {0..5}; do
		start_sender "h$host" --config fleet.conf
		emit_at "h$host" -n 5000 -f "$host"
		emit_at "h$host" -n 7 -f 9 -c net
		eventually delivered "h$host" 5007
	done
	equal 'LAB LAB_1 LAB_2 LAB_3' "$(stream_fact 1 .name | sort | xargs)"
	equal 86400000000000 "$(stream_fact 1 .config.max_age | sort -u)"
	(($(stream_fact 1 .state.messages | grep -cvx 0) > 1))
	equal 'events 30000 lost 0' "$(ktrctl -s "$NATS" export | audit)"

	emit_at h0 -n 1000000 -r 2000000 -f 6
	eventually delivered h0 1005007
	ktrctl -s "$NATS" export --host h0 >left 2>said
	matches 'retention has removed [0-9]+ messages' "$(<said)"
	kept=$(grep -c ' event 6 ' left)
	equal "events $kept lost $((1000000 - kept))" "$(audit <left)"
	matches 'lost [0-9]+ events \(expired\).*event 6 999999 ' "$(sed -n '1p; $p' left)"
}

test_a_collector_archives_some_hosts_and_relays_others() {
	start_nats
	certify hub server relay
	start_collector hub --forward "$NATS"
	certify db1 sender
	start_ktrd db1 --source "$KTR_DIR-db1" --mask all --tls db1.tls --forward "$(address_of hub)"
	start_sender web
	emit_at web -n 50 -f 9
	emit_at db1 -n 100
	configure archive 'tls = reader.tls' "[source $NATS]" 'host = db*'
	start_ktrd archive --config archive.conf
	eventually holds 100 archive.sock
	eventually delivered web 50
	equal 2 "$(stream_fact 1 '.consumer_detail | length')" # db1's, and one for hosts to come
	eventually all_acknowledged
	stop archive

	emit_at db1 -n 100 -f 1
	start_sender db2
	start_ktrd archive --config archive.conf
	eventually holds 200 archive.sock
	reports archive '.sources[0].events' 100
	start flood emit_at db2 -n 300000 -f 2 -r 200000
	eventually has_message 'event 2 ' archive.sock --where 'arg1==5'
	crash archive
	start_ktrd archive --config archive.conf
	finish flood
	eventually holds 300200 archive.sock
	equal 'events 300200 lost 0' "$(ktrctl -s archive.store export | audit)"
	stop_server 1
	eventually logged archive 'the cluster is unreachable'
	matches 'unreachable' "$(status_of archive '.sources[0].error')"
	stop archive
}

# rows_are SOURCE TEXT [GLOB]
rows_are() {
	[[ $(ktrctl -s "$1" hosts --json --host "${3:-web*}" 2>/dev/null |
		jq -r '"\(.host) \(.connected) \(.through_nats) \(.events)"' | xargs) == "$2" ]]
}

run_idle_program() {
	KTR_DIR=$KTR_DIR-$1 exec emit -n 5 -w <>idle.input
}

long_test_a_host_in_nats_is_connected_until_its_daemon_stops() {
	local source
	start_nats
	start_sender web1
	start_sender web2
	mkfifo idle.input
	start idle run_idle_program web2
	eventually reports web2 '"\(.recorded) \(.backlog_bytes)"' '5 0'
	stop web2
	configure hub '[peer archive]' 'origins = *'
	start_collector hub --config hub.conf
	certify archive reader relay
	start_ktrd archive --source "$NATS" --tls archive.tls --forward "$(address_of hub)"
	eventually rows_are hub.sock 'web2 false true 5'
	emit_at web1 -n 7
	for source in hub.sock archive.sock "$NATS"; do
		eventually rows_are "$source" 'web2 false true 5 web1 true true 7'
	done
	ktrctl -s hub.sock hosts >table
	grep -qE '^web2 +quiet ' table
	# A collector that comes later also learns that web2 is only quiet.
	stop hub
	start_collector hub --config hub.conf
	eventually rows_are hub.sock 'web2 false true 0' web2
	stop web1
	stop archive
	stop hub
}

run_tests "$@"
