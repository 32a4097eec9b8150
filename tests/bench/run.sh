#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# The benchmarks. Each reports a figure only if every event arrived.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/../e2e/lib.sh"
# shellcheck source=tests/bench/lib.sh
. "$SOURCE_DIR/tests/bench/lib.sh"
ROUNDS=5

collector_has() {
	[[ $(ktrctl -s collector.sock status --json | jq -r '"\(.stored) \(.lost)"') == "$1 0" ]]
}

# record ARGUMENT...: runs the workload, and prints its cost once all is stored.
record() {
	local cost count
	read -r cost count _ < <(workload events "$@")
	echo "$count" >>counts
	eventually collector_has "$(jq -s add counts)"
	echo "$cost"
}

# spread FILE: the median, least and greatest of its numbers.
spread() {
	sort -g "$1" | awk '{ n[NR] = $1 }
		END { printf "%.2f (%.2f to %.2f)", n[int((NR + 1) / 2)], n[1], n[NR] }'
}

test_an_event_beside_the_clock() {
	local round event stamp
	start_path net
	for ((round = 0; round < ROUNDS; round++)); do
		read -r stamp _ < <(workload stamps 1 20000000)
		event=$(record 1 20000000 15000000)
		echo "$stamp" >>stamps
		echo "$event" >>events
		awk "BEGIN { print $event / $stamp }" >>ratios
	done
	echo "bare clock read, ns:  $(spread stamps)"
	echo "enabled event, ns:    $(spread events)"
	echo "ratio (at most 2):    $(spread ratios)"
}

peak_kib() {
	usage "$1" | cut -d ' ' -f 1
}

test_memory_against_events() {
	start_path net
	record 2 500000 5000000 >/dev/null
	echo "peak KiB after  1 million: sender $(peak_kib agent), collector $(peak_kib collector)"
	record 2 4500000 5000000 >/dev/null
	echo "peak KiB after 10 million: sender $(peak_kib agent), collector $(peak_kib collector)"
}

if (($# == 0)); then
	run_tests
	status=$?
	bash "$SOURCE_DIR/tests/bench/scale.sh" && exit "$status"
elif declare -F "$1" >/dev/null; then
	run_tests "$@"
else
	exec bash "$SOURCE_DIR/tests/bench/scale.sh" "$@"
fi
