#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# The benchmarks of scale. Each checks the events before it reports, and fails
# if a figure is beyond its bound. Times are CPU time.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/../e2e/ktrd.sh"
# shellcheck source=tests/bench/lib.sh
. "$SOURCE_DIR/tests/bench/lib.sh"
# shellcheck source=tests/e2e/processes.sh
. "$SOURCE_DIR/tests/e2e/processes.sh"
PROCESSES=500000
PROCESSES_KIB=$((32 * 1024))
SENDERS=1000
TAILS=50
FLEET=${FLEET:-10000}
FLEET_SECONDS=30
FLEET_KIB=$((512 * 1024))
RINGS_MAX=4096
NOISE=30000
CROWD_KIB=$((256 * 1024))
# Ten times the work may fill the bounded queues, which the smaller run does not.
FLAT_KIB=8192
# Ten times the work may take this many times as long.
LINEAR=15
PATIENCE=${PATIENCE:-300}

# begin_order BATCHES EVENTS PAUSE_MS: for each sender.
begin_order() {
	sent=$((sent + $1 * $2 * SENDERS))
	echo "$*" >&"$orders"
}

# order BATCHES EVENTS PAUSE_MS: also waits until all is synced.
order() {
	begin_order "$@"
	eventually senders_said "acknowledged $sent"
}

senders_said() {
	running senders || fail "the senders have gone"
	grep -qx "$1" senders.out
}

# The senders' certificates are made in memory, to spare thousands of syncs.
run_senders() {
	local address
	address=$(address_of collector)
	cp -a ca "${KTR_DIR%/rings}"
	cd "${KTR_DIR%/rings}"
	exec senders ca "${address#*:}" "$SENDERS" <"$WORK/orders"
}

# start_senders [OPTION...]: and their collector. It sets `orders`.
start_senders() {
	ulimit -n "$(ulimit -Hn)"
	start_collector collector "$@"
	mkfifo orders
	start senders run_senders
	exec {orders}>orders
	eventually senders_said connected
}

# check_tail NAME COUNT: audits that many lines after the ten of history.
check_tail() {
	local line
	{
		for ((line = 0; line < 10; line++)); do read -r; done
		: >"$1.following"
		head -n "$2" | audit >"$1.partial"
	} <"$1.pipe"
	mv "$1.partial" "$1.verdict"
}

run_tail() {
	exec ktrctl -s "tls://$(address_of collector)" --tls reader.tls tail /v >"$1.pipe"
}

test_a_thousand_senders_and_fifty_tails() {
	local sent=0 live=$((10 * 10 * SENDERS)) orders n kib ms
	start_senders
	certify reader reader
	order 1 16384 0
	for ((n = 0; n < TAILS; n++)); do
		mkfifo "tail$n.pipe"
		start "check$n" check_tail "tail$n" "$live"
		start "tail$n" run_tail "tail$n"
	done
	eventually has_files "$TAILS" . '*.following'
	order 10 10 200
	eventually has_files "$TAILS" . '*.verdict'
	equal "events $live lost 0" "$(sort -u ./*.verdict)"
	equal "" "$(cat tail*.log)"
	read -r kib ms < <(usage collector)
	stop collector
	equal "$SENDERS" "$(find collector.store -mindepth 1 -type d -name 'host*' | wc -l)"
	equal "events $sent lost 0" "$(verdict)"
	echo "$SENDERS senders, $TAILS tails: $sent events stored, $live in each tail;" \
		"collector $kib KiB, $ms ms"
	((kib < CROWD_KIB))
}

written_kib() {
	awk '/^write_bytes/ { printf "%d\n", $2 / 1024 }' "/proc/${pids[collector]}/io"
}

all_have_connected() {
	(($(sed -n 's/ connected from .*//p' collector.log | sort -u | wc -l) == SENDERS))
}

# Each of these three answers must count every sender.
ask_about_the_fleet() {
	equal "$SENDERS" "$(ktrctl -s collector.sock hosts --json | jq -s 'map(select(.connected)) | length')"
	equal "$SENDERS" "$(status_of collector .peer_count)"
	curl -fsS "$(sed -n 's/.*metrics at //p' collector.log)" >metrics
	equal "$SENDERS" "$(grep -c '^ktr_host_connected{.*} 1$' metrics)"
}

# Each sends ten events a second in one batch, as with --latency 1s.
test_ten_thousand_senders() {
	local SENDERS=$FLEET sent=0 orders kib before after disk began took
	(($(ulimit -Hn) >= SENDERS * 3 / 2)) ||
		fail "it needs a hard limit of $((SENDERS * 3 / 2)) open files"
	start_senders --metrics 127.0.0.1:0
	order 2 10 1000
	read -r _ before < <(usage collector)
	disk=$(written_kib)
	order "$FLEET_SECONDS" 10 1000
	read -r _ after < <(usage collector)
	disk=$(($(written_kib) - disk))
	begin_order 20 10 1000
	ask_about_the_fleet
	read -r kib _ < <(usage collector)
	echo "$SENDERS senders at 10 events a second: collector $kib KiB," \
		"$(((after - before) / FLEET_SECONDS)) ms of CPU and $((disk / FLEET_SECONDS)) KiB to disk a second"
	((kib < FLEET_KIB && after - before < FLEET_SECONDS * 1000))

	crash collector
	began=$SECONDS
	start_collector collector
	until all_have_connected; do
		ktrctl -s collector.sock status >/dev/null
		((SECONDS - began < PATIENCE)) || fail "some senders have not come back"
		sleep 1
	done
	took=$((SECONDS - began))
	eventually senders_said "acknowledged $sent"
	read -r kib after < <(usage collector)
	echo "killed and restarted: all back after $took s; collector $kib KiB, $after ms"
	stop collector
	equal "events $sent lost 0" "$(verdict)"
	echo "$sent events stored, none lost"
	((kib < FLEET_KIB))
}

verdict() {
	ktrctl -s collector.store export | grep -vF ': noise ' | audit
}

collector_accounts_for() {
	[[ $(ktrctl -s collector.sock status --json | jq '.stored + .lost') == "$1" ]]
}

# settle COUNT: waits for that many events, and for the ring files to go.
settle() {
	eventually collector_accounts_for "$1"
	eventually has_files 0 "$KTR_DIR" '*.ring'
}

agent_holds_no_ring() {
	[[ -z $(find "/proc/${pids[agent]}/fd" -lname '*.ring*') ]]
}

# nothing_is_left BEFORE: the ring directory lists as it did at the start.
nothing_is_left() {
	equal "$1" "$(ls -A "$KTR_DIR")"
	eventually agent_holds_no_ring
}

test_a_thousand_short_processes() {
	local before events lost kib ms
	start_path all
	before=$(ls -A "$KTR_DIR")
	seq 0 999 | xargs -P 8 -n 1 emit -n 100 -f
	settle 100000
	nothing_is_left "$before"
	read -r _ events _ lost < <(verdict)
	equal 100000 $((events + lost))
	read -r kib ms < <(usage agent)
	echo "1000 processes: events $events lost $lost; sender $kib KiB, $ms ms"
}

# stays_small WHEN: reports the memory of the daemon d, and checks its bound.
stays_small() {
	echo "$PROCESSES processes, $1: RssAnon $(memory_kib d RssAnon) KiB," \
		"peak resident $(memory_kib d VmHWM) KiB"
	(($(memory_kib d RssAnon) < PROCESSES_KIB))
}

test_half_a_million_short_processes() {
	local last=$((PROCESSES - 1)) before after
	start_ktrd d --source "$KTR_DIR" --mask all
	seq 0 1000 $((PROCESSES - 2000)) | xargs -P 8 -n 1 forks 1000
	forks 1000 $((PROCESSES - 1000))
	eventually reports d '.stored + .lost' "$PROCESSES"
	stays_small afterwards
	read -r _ before < <(usage d)
	start tail ktrctl -s d.sock tail
	eventually has_jobs tail.out $((last - 9)) "$last"
	read -r _ after < <(usage d)
	stays_small "after a tail that took $((after - before)) ms"
	stop tail
	stop d
	start_ktrd d --source "$KTR_DIR"
	stays_small "after a restart"
	exported d.sock >all.txt
	has_jobs all.txt 0 "$last"
	eventually stays_small "after an export of every event"
}

# ten_thousand_threads AT_ONCE
ten_thousand_threads() {
	local before most events lost kib ms
	start_path all
	before=$(ls -A "$KTR_DIR")
	most=$(threads 10000 "$1" 100)
	settle 1000000
	nothing_is_left "$before"
	read -r _ events _ lost < <(verdict)
	equal 1000000 $((events + lost))
	((lost == 0 || most > RINGS_MAX)) || fail "every thread had a ring, yet $lost were lost"
	read -r kib ms < <(usage agent)
	echo "10000 threads, $most at once: events $events lost $lost; sender $kib KiB, $ms ms"
}

test_ten_thousand_threads_in_turn() {
	ten_thousand_threads 1
}

test_ten_thousand_threads_at_once() {
	ten_thousand_threads 10000
}

# record MILLIONS: of emit's events, each million with 5 MB of noise for bulk.
# The rings hold that much, so a busy machine loses nothing.
record() {
	local n
	for ((n = 0; n < $1; n++)); do
		emit -f "$n" -n 1000000
		noise "$NOISE"
		eventually has_files 0 "$KTR_DIR" '*.ring'
	done
}

stream_events() {
	start_path all
	record "$1"
	settle $(($1 * (1000000 + NOISE)))
	echo "$(usage agent) $(usage collector)" >usage
}

# Counts the sender's time from the collector's return, but its peak throughout.
clear_backlog() {
	local kib before after
	start_path all
	stop collector
	record "$1"
	echo "a backlog of $(du -sm agent.store | cut -f 1) MiB"
	read -r _ before < <(usage agent)
	start_collector collector
	settle $(($1 * (1000000 + NOISE)))
	read -r kib after < <(usage agent)
	echo "$kib $((after - before)) $(usage collector)" >usage
}

# tenfold FUNCTION MILLIONS: runs it at that size and ten times, with new daemons.
tenfold() {
	local millions
	local -a small large
	for millions in "$2" $((10 * $2)); do
		mkdir "$WORK/$millions"
		cd "$WORK/$millions"
		KTR_ENTRIES=1000000 "$1" "$millions"
		stop agent
		stop collector
		equal "events $((millions * 1000000)) lost 0" "$(verdict)"
		small=("${large[@]}")
		read -ra large <usage
		printf '%s, %2d million: sender %d KiB, %d ms; collector %d KiB, %d ms\n' \
			"${1/_/ }" "$millions" "${large[@]}"
	done
	((large[0] <= small[0] + FLAT_KIB && large[2] <= small[2] + FLAT_KIB))
	((large[1] <= small[1] * LINEAR && large[3] <= small[3] * LINEAR))
}

test_ten_times_the_events() {
	tenfold stream_events 2
}

test_ten_times_the_backlog() {
	tenfold clear_backlog 2
}

run_tests "$@"
