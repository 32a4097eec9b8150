# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=sh disable=SC2154 # run.sh sets the variables.
# Tests of ktrd as it stores the events of programs, and forwards them over TLS.

# Starts a collector on loopback with the store "hub", and sets $address.
start_collector() {
	ktrctl pki init ca
	ktrctl pki issue ca hub --role server --san 127.0.0.1 --out hub.tls
	ktrctl pki issue ca sender --role sender --out sender.tls
	ktrd --config /dev/null --source none --store hub --socket hub.socket \
		--tls hub.tls --listen 127.0.0.1:0 2>hub.log &
	stop_at_exit "$!"
	eventually grep -q ready hub.log
	address=$(sed -n 's/.*listening on \(127[0-9.:]*\).*/\1/p' hub.log)
}

has_no_ring_file() { [ -z "$(find "$KTR_DIR" -name '*.ring')" ]; }
hub_shows() { ktrctl -s hub.socket export | grep -q -- "$1"; }

test_ktrd_stores_a_program_and_removes_its_ring_file() {
	start_ktrd_on "$KTR_DIR"
	start_program "$built/capsicum" plain 20
	daemon sysctl mask=gen entries=20000 >/dev/null
	finish_program 0
	eventually has_no_ring_file
	kill "$ktrd"
	wait "$ktrd"
	has_capsicum_events 20 store
}

test_ktrd_keeps_the_file_of_a_live_process_that_closed_its_descriptors() {
	start_ktrd_on "$KTR_DIR"
	switch_on
	mkfifo input
	for seed in 1 2 3 4; do
		"$built/confine" "$seed" <>input | while read -r line; do
			case $line in
			switch) echo >input ;;
			burst) seq -f 'burst %g' 0 5999 ;;
			*) echo "$line" ;;
			esac
		done
	done | grep -v '^done$' | sort >said
	eventually has_no_ring_file
	recorded socket
	sort events | diff said -
}

test_ktrd_forwards_a_program_and_the_kernel() {
	start_collector
	start_ktrd_on "$KTR_DIR" --source /dev/ktr --tls sender.tls --forward "$address"
	start_program "$built/capsicum" plain 3
	switch_on
	finish_program 0
	eventually has_capsicum_events 3 hub.socket
	emit 100
	eventually hub_shows 'emit 100 of 100'
	same 100 "$(ktrctl -s hub.socket export | grep -c 'tracer emit')"
	ktrctl -s hub.socket hosts --json | grep '^{"host":"sender","connected":true,.*"mask":"'
}

hub_has_sender() { ktrctl -s hub.socket hosts --json | grep -q '"connected":true'; }
mask_is() { test "$(daemon sysctl -n mask)" "$@"; }

test_an_admin_steers_the_kernel_through_a_collector() {
	start_collector
	ktrctl pki issue ca alice --role admin --out alice.tls
	start_ktrd_on /dev/ktr --mask none --tls sender.tls --forward "$address" --remote-control yes
	eventually hub_has_sender
	set -- ktrctl -s "tls://$address" --tls alice.tls
	"$@" tail --enable spare4 --host sender >/dev/null &
	follower=$!
	stop_at_exit "$follower"
	eventually mask_is -ne 0
	kill -KILL "$follower"
	eventually mask_is -eq 0
	"$@" sysctl -n --host 'send*' mask=spare4 >changed
	same "sender: 0 -> $(device sysctl -n mask)" "$(cat changed)"
	eventually hub_shows 'alice (through hub).*mask=spare4'
	emit 3
	eventually hub_shows 'emit 3 of 3'
}

test_ktrd_follows_a_daemon_that_forks_with_its_descriptors_closed() {
	start_ktrd_on "$KTR_DIR"
	switch_on
	"$built/daemonize" 50
	eventually shows 'generation 50$'
	eventually has_no_ring_file
	recorded socket
	seq -f 'generation %g' 50 | diff - events
}
