# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# ktr through three NATS servers with three replicas: a tracer as in trial.sh,
# as far as rate.sh needs one, and its rows.
# shellcheck disable=SC2154 # the harness has pids
# shellcheck source=tests/e2e/nats_servers.sh
. "$SOURCE_DIR/tests/e2e/nats_servers.sh"

FLEET_SENDERS=40
FLEET_RATE=1000
FLEET_SECONDS=10
# A spool would let the cluster fall behind unseen.
CATCH_UP_SECONDS=1

is_connected() {
	logged "$1" 'connected to'
}

# join_cluster NAME RING_DIRECTORY
join_cluster() {
	certify "$1" sender
	printf '%s\n' "[forward $NATS]" 'stream-size = 8G' "linger = ${LINGER:-0}" >fleet.conf
	start_ktrd "$1" --config fleet.conf --source "$2" --mask net --tls "$1.tls"
	eventually is_connected "$1"
}

nats_start() {
	start_cluster
	join_cluster agent "$KTR_DIR"
}

nats_stop() {
	stop agent
	crash n1
	crash n2
	crash n3
}

nats_program() {
	ktr_program "$1"
}

nats_has_lost() {
	ktr_has_lost
}

# is_acknowledged NAME COUNT
is_acknowledged() {
	ktrctl -s "$1.sock" status --json | jq -e ".recorded == $2 and .backlog_bytes == 0" >/dev/null
}

# cluster_holds COUNT: it is read back.
cluster_holds() {
	[[ $(ktrctl -s "$NATS" status --json | jq -r '"\(.stored) \(.lost)"') == "$1 0" ]]
}

nats_settle() {
	local ended=$EPOCHREALTIME
	eventually is_acknowledged agent "$1"
	[[ $(calculate "$EPOCHREALTIME - $ended <= $CATCH_UP_SECONDS") == 1* ]] && cluster_holds "$1"
}

# alone LABEL FILE [TARGET TEST]: a line without LTTng.
alone() {
	echo "| $1 | $(spread "$2") | | | ${3:-} | $(if (($# > 2)); then judge "$2" "$4"; fi) |" | tr -s ' '
}

row_nats() {
	local name TRACERS='ktr nats'
	for name in $TRACERS; do
		estimate "$name"
	done
	rounds hold_each
	divide "$WORK/rate.nats" "$WORK/rate.ktr" >"$WORK/share"
	alone 'Highest rate through three NATS servers, million events a second' "$WORK/rate.nats"
	alone '… to a plain collector, in the same rounds' "$WORK/rate.ktr"
	alone '… the first as a share of the second' "$WORK/share" half '>= 0.5'
}

servers_ns() {
	cputime "${pids[n1]}" "${pids[n2]}" "${pids[n3]}"
}

run_fleet() {
	local host before_ns used_ns messages bytes each=$((FLEET_RATE * FLEET_SECONDS))
	for ((host = 0; host < FLEET_SENDERS; host++)); do
		join_cluster "h$host" "$KTR_DIR-$host"
	done
	before_ns=$(servers_ns)
	for ((host = 0; host < FLEET_SENDERS; host++)); do
		KTR_DIR=$KTR_DIR-$host start "load$host" traced workload events 1 "$each" "$FLEET_RATE"
	done
	for ((host = 0; host < FLEET_SENDERS; host++)); do
		finish "load$host"
		eventually is_acknowledged "h$host" "$each"
	done
	used_ns=$(($(servers_ns) - before_ns))
	cluster_holds "$((FLEET_SENDERS * each))" || fail 'the cluster lacks events'
	read -r messages bytes < <(stream_fact 1 '.state | "\(.messages) \(.bytes)"')
	sample "messages$LINGER" "$(calculate "$messages / $FLEET_SENDERS / $FLEET_SECONDS")"
	sample "bytes$LINGER" "$(calculate "$bytes / $FLEET_SENDERS / $each")"
	sample "cpu$LINGER" "$(calculate "$used_ns / 1e6 / $FLEET_SENDERS / $FLEET_SECONDS")"
	for ((host = 0; host < FLEET_SENDERS; host++)); do
		stop "h$host"
	done
}

row_fleet() {
	local LINGER
	for LINGER in 0 500ms; do
		rounds trial nats run_fleet
		alone "A fleet with linger = $LINGER: messages a second from each sender" "$WORK/messages$LINGER.nats"
		alone '… bytes for an event in the stream' "$WORK/bytes$LINGER.nats"
		alone "… the three servers' CPU for each sender, ms a second" "$WORK/cpu$LINGER.nats"
	done
}
