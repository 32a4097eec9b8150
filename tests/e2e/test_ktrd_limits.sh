#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# ktrd's limits. What lies beyond one must be refused at once, so that one peer
# or pattern cannot hold up the others, or the daemon's exit.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

# A pattern that is slow to search for: each byte of noise takes the matcher to
# a new state, and it never matches.
COSTLY='[!-O].{200}[ ]never'

# stop_in_time NAME: sooner than the 10 s after which a handshake is given up.
stop_in_time() {
	PATIENCE=8 stop "$1"
}

readers() {
	[[ $(ktrctl -s lab.sock status) == *"peer count: $1"* ]]
}

test_sizes_are_refused_before_anything_is_read_or_unpacked() {
	start_collector hub
	certify lab sender
	say lab frame=4097
	eventually logged hub 'refused.*frame'
	say lab sender origin=lab frame=1044481
	eventually logged hub 'sender lab.* left.*frame'
	say lab sender origin=lab payload=786433
	eventually logged hub 'refused lab.*malformed batch'
	stop hub
	equal 0 "$(files hub.store '*.ktr')"
}

test_a_payload_that_does_not_unpack_is_a_gap() {
	start_collector hub
	certify lab sender
	say lab sender origin=lab payload=786432 streams=2 end
	equal 3 "$(lost hub.sock)"
	matches damaged "$(ktrctl -s hub.sock export --grep 'a.b' 2>&1)"
}

test_strings_are_cut_and_events_beyond_the_site_table_are_counted() {
	local shown
	start_ktrd lab --source "$KTR_DIR" --mask all
	sites
	eventually has_files 0 "$KTR_DIR" '*.ring'
	stop lab
	ktrctl -s lab.store export >text
	grep -qE 'string x{255}\.\.\.$' text
	grep -q 'lost.*no-site' text
	shown=$(awk '$NF ~ /^x/ && length($NF) == 2048' text | wc -l)
	((shown > 1900))
	equal 3000 $((shown + $(lost lab.store)))
}

test_a_host_may_have_any_number_of_streams() {
	start_collector hub
	certify lab sender
	say lab sender origin=lab streams=15000 end
	stop hub
	equal 15000 "$(lost hub.store)"
}

test_a_collector_takes_only_so_many_hosts() {
	certify gate relay
	configure hub '[peer gate]' 'origins = *'
	certify hub server sender
	start_collector far
	stop far
	start_collector hub --config hub.conf --store none --forward "$(address_of far)"
	say gate sender hosts=16385 end
	logged hub 'no room for host16384: .*at most 16384 hosts'
	equal 1 "$(grep -c 'no room' hub.log)"
}

test_silent_connections_keep_out_nobody_and_do_not_delay_the_exit() {
	local fd address
	ulimit -Sn 2048
	certify viewer reader
	start_collector hub
	address=$(address_of hub)
	for _ in {0..1024}; do
		exec {fd}<>"/dev/tcp/${address/://}"
	done
	printf '\026' >&"$fd"
	eventually logged hub 'too many handshakes|10 s'
	matches 'name: hub' "$(ktrctl -s "tls://$address" --tls viewer.tls status)"
	stop_in_time hub
}

run_with_few_descriptors() {
	ulimit -n 160
	exec ktrd --source "$KTR_DIR" --mask all --store hub.store --socket hub.sock \
		--tls hub.tls --listen 127.0.0.1:0
}

# The senders' certificates are made in memory, to spare their syncs.
run_senders() {
	local address
	address=$(address_of hub)
	cp -a ca "${KTR_DIR%/rings}"
	cd "${KTR_DIR%/rings}"
	exec "$KTR_BUILD/tests/bench/senders" ca "${address#*:}" 121 </dev/null
}

long_test_senders_leave_descriptors_for_the_store_and_for_ktrctl() {
	certify hub server
	start hub run_with_few_descriptors
	eventually daemon_is_ready hub
	start senders run_senders
	eventually logged senders 'limit of 120 connections, since it may open only 160 files; raise'
	eventually reports hub '.peers | length' 120
	emit -n 10
	eventually holds 10 hub.sock
	crash senders
	stop hub
}

# The deadline is 10 s, and ktrd has no option to shorten it.
long_test_a_handshake_has_a_deadline() {
	local fd address
	start_collector hub
	address=$(address_of hub)
	exec {fd}<>"/dev/tcp/${address/://}"
	timeout 60 cat <&"$fd"
	eventually logged hub 'refused.*10 s'
}

test_a_collector_that_never_greets_does_not_delay_the_exit() {
	start_collector hub
	freeze hub
	certify lab sender
	start_ktrd lab --source "$KTR_DIR" --mask all --tls lab.tls --forward "$(address_of hub)"
	emit -n 10
	eventually has_read lab 10
	stop_in_time lab
	equal 10 "$(events lab.store)"
}

test_costly_patterns_starve_nobody_and_do_not_delay_the_exit() {
	local i
	local -a costly=()
	for i in {1..4}; do costly+=(--grep "$COSTLY$i"); done
	start_collector hub
	stop hub
	certify lab sender server
	certify viewer reader
	start_ktrd lab --source "$KTR_DIR" --mask all --tls lab.tls --listen 127.0.0.1:0 \
		--forward "$(address_of hub)"
	refused 2 'costs too much' ktrctl -s lab.sock export --grep '(a{99}){99}'
	noise 20000
	emit -n 10
	eventually holds 10 lab.sock
	for i in {1..4}; do
		start "costly$i" ktrctl -s "tls://$(address_of lab)" --tls viewer.tls export "${costly[@]}"
	done
	eventually readers 4
	equal 10 "$(timeout 60 ktrctl -s lab.sock export --grep '^event [0-9]' | wc -l)"
	start_collector hub
	eventually holds 10 hub.store
	stop lab
	# Each search fails, so neither the forward nor the exit has waited for one.
	for i in {1..4}; do
		finish "costly$i" 1
	done
}

test_a_reader_may_seek_only_so_many_patterns_at_once() {
	local i
	start_ktrd lab --source "$KTR_DIR" --mask all
	emit -n 1
	for i in {1..16}; do
		start "tail$i" ktrctl -s lab.sock tail --grep event
	done
	for i in {1..16}; do
		eventually test -s "tail$i.out"
	done
	refused 1 'may seek 16 at once' ktrctl -s lab.sock export --grep event
	holds 1 lab.sock
	stop tail1
	eventually holds 1 lab.sock --grep event
	stop lab
}

run_tests "$@"
