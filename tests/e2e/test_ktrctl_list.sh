#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# ktrctl list, which says when each stream began and how it ended. After an
# outage, that is how a user tells a crash from a clean stop.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

# lists SUMMARY SOURCE [FILTER...]: each stream's events and end.
lists() {
	[[ $(ktrctl -s "$2" list --json "${@:3}" 2>/dev/null |
		jq -r '"\(.recorded) \(.end)"' | paste -sd,) == "$1" ]]
}

start_lasting() {
	mkfifo input
	exec 3<>input
	start lasting bash -c "exec emit -n 3 -w <input"
	eventually grep -q 'done' lasting.out
}

start_agent() {
	start_ktrd agent --source "$KTR_DIR" --tls agent.tls \
		--forward "$(address_of collector)"
}

test_rings_show_clean_killed_and_running_processes() {
	export KTR_MASK=all
	emit -n 1
	start victim emit -n 2 -k 9
	finish victim 137
	start_lasting
	lists '1 clean,2 unclean,3 running' "$KTR_DIR"
	lists '3 running' "$KTR_DIR" --pid "${pids[lasting]}"
	lists '' "$KTR_DIR" --until -1h
	matches '^HOST +BOOT +STREAM +FIRST .*emit\[[0-9]+\] +20.* 3  running$' \
		"$(ktrctl -s "$KTR_DIR" list)"
	refused 2 'picks events' ktrctl -s "$KTR_DIR" list --grep x
	refused 0 'widen the filter' ktrctl -s "$KTR_DIR" list --host other
}

test_every_command_dates_a_source_from_its_first_event() {
	local source first
	KTR_MASK=all emit -n 3
	ktrctl record -o saved.ktr -- emit -n 3 2>said
	for source in "$KTR_DIR" saved.ktr; do
		first=$(ktrctl -s "$source" list --json | jq -r .first)
		equal "$first" "$(ktrctl -s "$source" status --json | jq -r .first)"
		refused 0 "recorded 3 from $first to" ktrctl -s "$source" export --grep absent
	done
}

# A process that started earlier but came later is what a clock that went back shows.
test_a_store_lists_streams_as_they_arrived() {
	KTR_DIR=$KTR_DIR-old KTR_MASK=all emit -n 2
	start_ktrd local --source "$KTR_DIR" --mask all
	emit -n 1
	eventually lists '1 clean' local.store
	stop local
	start_ktrd local --source "$KTR_DIR-old"
	eventually lists '1 clean,2 clean' local.store
	lists '1 clean,2 clean' local.sock
}

test_a_backlog_of_programs_is_listed_in_the_order_of_their_runs() {
	local count
	for count in 1 2 3 4 5 6; do
		KTR_MASK=all emit -n "$count"
	done
	start_ktrd local --source "$KTR_DIR"
	eventually lists '1 clean,2 clean,3 clean,4 clean,5 clean,6 clean' local.store
}

test_the_causes_of_ends_and_gaps_reach_a_store() {
	local hardship=$KTR_BUILD/tests/library/hardship
	start_ktrd local --source "$KTR_DIR" --mask all
	"$hardship" ending _exit
	"$hardship" ending exec
	(ulimit -f 100 && emit -n 77)
	eventually prints 77 lost local.store
	eventually prints 'clean exec,clean exit' bash -c "ktrctl -s local.store list --json |
		jq -r 'select(.comm == \"hardship\") | .end + \" \" + .cause' | sort | paste -sd,"
	equal 'emit limit' "$(exported local.store --format json |
		jq -r 'select(.lost) | .comm + " " + .cause' | uniq)"
	(ktrctl record -o killed.ktr -- emit -n 1 -k 15 || (($? == 143))) 2>/dev/null
	matches 'unclean \(signal 15\)$' "$(ktrctl -s killed.ktr list)"
}

test_a_collector_tells_a_stop_from_a_crash() {
	local source
	start_collector collector
	certify agent sender
	start_agent
	KTR_MASK=all start_lasting
	for source in collector.store collector.store/agent collector.sock; do
		eventually lists '3 running' "$source"
	done
	crash agent
	eventually lists '3 unclean' collector.store
	lists '3 unclean' collector.sock
	start_agent
	eventually lists '3 running' collector.store
	stop agent
	eventually lists '3 stopped' collector.sock
	stop collector
	lists '3 stopped' collector.store
	lists '3 stopped' agent.store
}

run_tests "$@"
