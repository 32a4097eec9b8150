#!/usr/bin/env bash
# Reading from NATS whatever the clocks say, whichever release wrote the stream
# and however long it is, and from no server that ktr's own CA does not vouch for.
# shellcheck disable=SC2119 # These servers need no further configuration.
# shellcheck source=tests/e2e/nats.sh
. "$(dirname "$0")/nats.sh"

# shifted SECONDS COMMAND...: runs it with a wall clock that is so far ahead.
shifted() {
	ln -sf -- "$1" "clock$1"
	LD_PRELOAD=$KTR_BUILD/tests/faults/libshim.so SHIM_CLOCK=$WORK/clock$1 \
		ASAN_OPTIONS+=:verify_asan_link_order=0 "${@:2}"
}

test_since_and_the_newest_do_not_depend_on_the_servers_clock() {
	local year=$((365 * 86400)) host
	[[ -f $KTR_BUILD/tests/faults/libshim.so ]] || skip 'the clock cannot be shifted here'
	start_nats
	for host in ahead right behind; do
		start_sender "$host"
	done
	shifted "$year" emit_at ahead -n 10 -f 1
	eventually delivered ahead 10
	# Its clock is then put right, so its last message shows no sign of it.
	emit_at ahead -n 10 -f 2
	eventually delivered ahead 20
	emit_at right -n 10 -f 3
	eventually delivered right 10
	equal 'event 3 8 event 3 9' "$(newest 2)"
	shifted "-$year" emit_at behind -n 10 -f 4
	eventually delivered behind 10
	equal 'event 4 8 event 4 9' "$(newest 2)"
	equal 'events 10 lost 0' "$(ktrctl -s "$NATS" export --since "@$((EPOCHSECONDS + 86400))" | audit)"
	holds 30 "$NATS" --since "@$((EPOCHSECONDS - 3600))"
	holds 40 "$NATS" --since "@$((EPOCHSECONDS - year - 3600))"

	start tail ktrctl -s "$NATS" tail -n 1
	eventually grep -q 'event 4 9 ' tail.out
	emit_at right -n 1 -f 5
	eventually grep -q 'event 5 0 ' tail.out
	equal 2 "$(wc -l <tail.out)"
}

newest() {
	: >newest.out
	start newest ktrctl -s "$NATS" tail -n "$1"
	eventually prints "$1" matching -c ' event ' newest.out
	stop newest
	grep -o 'event [0-9]* [0-9]*' newest.out | xargs
}

as_listed() {
	exported "$1" --format json | jq -c 'select(.message) | [.host, .time, .pid, .seq, .message]' | sort | cksum
}

# Publishes the sample, which is what release 0.1.0 sent, and then 5,001 messages
# of another host. Servers from 2.10 on end each request for 1,024 with a status.
fill_stream() {
	echo '{"name":"KTR","subjects":["ktr.0.*"]}' >stream
	request "\$JS.API.STREAM.CREATE.KTR" stream
	cat "$SOURCE_DIR/tests/e2e/samples/version-1.nats" >&7
	frames streams=1 >frame
	{
		printf 'PUB ktr.0.many %d\r\n' "$(wc -c <frame)"
		cat frame
		printf '\r\n'
	} >one
	printf 'one\n%.0s' {1..5000} | xargs cat >&7
	request ktr.0.many frame
}

test_messages_of_version_1_read_the_same_however_many_there_are() {
	local before
	start_nats
	without_tls fill_stream
	equal '1726521037 100211' "$(as_listed "$NATS")"
	holds 1260 "$NATS" --since @1
	equal 1260 "$(ktrctl -s "$NATS" stats --grep '^event [0-9]' --json | jq '.count // empty')"
	start_sender last
	emit_at last -n 1 -f 9
	eventually delivered last 1
	before=$(monitor 1 varz .total_connections)
	holds 1261 "$NATS"
	equal "$((before + 1))" "$(monitor 1 varz .total_connections)"
	start_ktrd archive --source "$NATS" --tls reader.tls
	eventually holds 1261 archive.sock
	equal 0 "$(matching -c 'stopped delivering\|out of turn' archive.log)"
}

test_requests_keep_within_the_servers_limit_for_each_host() {
	local host
	NATS_LIMITS='max_request_batch: 2' start_nats
	for host in web1 web2; do
		start_sender "$host"
		eventually logged "$host" 'connected to'
		emit_at "$host" -n 300 -r 1000 -f "${host#web}"
		eventually delivered "$host" 300
	done
	holds 600 "$NATS" --host 'web*' --since @1
}

test_small_batches_are_joined_and_compressed() {
	start_nats
	configure fleet "[forward $NATS]" 'linger = 500ms'
	start_sender web --config fleet.conf
	eventually logged web 'connected to'
	emit_at web -n 1000 -r 1000 -s
	eventually delivered web 1000
	equal 'events 1000 lost 0' "$(ktrctl -s "$NATS" export | audit)"
	(($(stream_fact 1 .state.bytes) < 20000))
}

test_a_revoked_server_is_refused() {
	start_nats
	ktrctl pki revoke ca nats >/dev/null 2>&1
	ktrctl -s "$NATS" export 2>/dev/null
	cp ca/crl.pem reader.tls
	refused 1 'is not trusted: certificate revoked' ktrctl -s "$NATS" export
}

test_a_connection_ends_when_the_servers_certificate_expires() {
	[[ -f $KTR_BUILD/tests/faults/libshim.so ]] || skip 'the clock cannot be shifted here'
	start_nats
	stop_server 1
	ktrctl pki issue ca nats --role server --san "$NATS_HOST" --days 1 --force --out nats.tls >/dev/null 2>&1
	start_server 1
	certify web sender
	shifted 0 start_sender web
	eventually logged web 'connected to'
	ln -sf $((2 * 86400)) clock0
	emit_at web -n 1
	eventually logged web 'the certificate of .* has expired'
}

# sign NAME ISSUER EXTENSION: makes NAME.pem and NAME.key.
sign() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$1" \
		-CA "$2.pem" -CAkey "$2.key" -addext "$3" -keyout "$1.key" -out "$1.pem" 2>/dev/null
}

test_intermediates_are_presented() {
	choose_nats_address
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=root \
		-keyout root.key -out root.pem 2>/dev/null
	sign middle root basicConstraints=critical,CA:true
	sign web middle basicConstraints=CA:false
	mkdir web.tls
	cat web.pem middle.pem >web.tls/cert.pem
	cp web.key web.tls/key.pem
	cat root.pem >>nats.tls/ca.pem
	cp nats.tls/ca.pem web.tls
	write_server 1 'jetstream { store_dir: n1 }' "$(tls_block)"
	start_server 1
	NATS=nats://$NATS_HOST:24221
	start_sender web
	emit_at web -n 10
	eventually holds 10 "$NATS"
}

test_an_expired_certificate_stops_only_the_forward() {
	[[ -f $KTR_BUILD/tests/faults/libshim.so ]] || skip 'the clock cannot be shifted here'
	start_nats
	shifted $((-2 * 86400)) ktrctl pki issue ca web --role sender --days 1 --out web.tls >/dev/null 2>&1
	start_sender web --source "$NATS/OTHER"
	eventually logged web 'cert.pem has expired'
	eventually logged web 'warning: forward to'
	emit_at web -n 10
	eventually holds 10 web.store
}

run_tests "$@"
