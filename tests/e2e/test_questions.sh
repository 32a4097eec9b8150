#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# How stats and spans are run: on every kind of source, on a daemon within its
# limits, and on a terminal.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

# Passes emit's events at once. Over noise it takes minutes, and passes none.
ENDLESS=(--grep '^event [0-9]' --grep '[!-O].{200}[ ]never')

# counted SOURCE [OPTION...]: the number of events, as stats gives it.
counted() {
	must_not_crash ktrctl -s "$1" stats --json "${@:2}" | jq -s 'map(.count) | add'
}

# start_fleet: the collector hub, whose address is left in HUB, and its sender lab.
start_fleet() {
	start_collector hub
	certify lab sender
	certify viewer reader
	start_ktrd lab --source "$KTR_DIR" --mask all --tls lab.tls --forward "$(address_of hub)"
	HUB=tls://$(address_of hub)
	export KTR_TLS=viewer.tls KTR_ENTRIES=40000
}

long_test_every_kind_of_source_is_counted_once() {
	KTR_MASK=all emit -t 2 -n 300
	equal 600 "$(counted "$KTR_DIR")"
	ktrctl dump >dumped.txt
	equal "$(exported "$SOURCE_DIR/tests/e2e/samples/version-1.alq" | matching -vc -- '--- lost')" \
		"$(counted "$SOURCE_DIR/tests/e2e/samples/version-1.alq")"
	equal 600 "$(counted dumped.txt 2>said)"
	start_ktrd local --source "$KTR_DIR" --mask all
	eventually has_read local 600
	mkfifo hold
	start live sh -c 'exec emit -f 2 -n 50 -w <>hold'
	eventually holds 650 local.sock
	equal 650 "$(ktrctl stats --json | jq -s 'map(.count) | add')"
	equal 650 "$(counted local.sock -s local.store -s "$KTR_DIR")"
	equal 50 "$(counted local.sock -s local.store --where 'arg0==2')"
	crash live
	stop local
	equal 650 "$(counted local.store/*/*.ktr)"
}

test_stats_counts_context_and_spans_refuses_it() {
	KTR_MASK=all emit -n 100
	equal 6 "$(counted "$KTR_DIR" --where 'arg1==50' --before 2 --after 3)"
	refused 2 'spans takes no context, because' ktrctl spans --context=2
}

test_a_daemon_without_a_store_answers_from_memory() {
	start d ktrd --source "$KTR_DIR" --mask all --store none --socket d.sock
	eventually daemon_is_ready d
	emit -n 100
	eventually holds 100 d.sock
	equal 100 "$(counted d.sock)"
	refused 0 'no event in d.sock matches; it recorded 100' ktrctl -s d.sock stats --grep absent
	stop d
}

long_test_a_daemon_answers_from_what_its_triggers_kept() {
	configure local '[trigger third]' 'grep = ^event 3 ' 'before = 0s' 'after = 0s'
	start_ktrd local --source "$KTR_DIR" --mask all --config local.conf
	emit -n 100
	emit -f 3 -n 1
	eventually holds 1 local.sock --windows
	equal 1 "$(counted local.sock --windows)"
	equal 1 "$(ktrctl stats --windows --json | jq -s 'map(.count) | add')"
	stop local
}

test_a_collector_gives_the_same_answer_in_few_bytes() {
	local words
	local -a options
	start_fleet
	emit -t 2 -n 5000
	noise 6000
	KTR_ENTRIES=2 emit -f 2 -n 1
	eventually prints 16001 counted hub.sock
	for words in 'stats --by site --of arg1' 'stats --by arg0,host --where arg1<70 --json' \
		'stats --by arg2,message --json' 'spans --from ^event.0 --to ^event.1 --key arg1'; do
		read -ra options <<<"$words"
		ktrctl -s hub.store "${options[@]}" >here 2>&1
		ktrctl -s "$HUB" "${options[@]}" >there 2>&1
		cmp here there
	done
	need_harness
	mkfifo orders
	start proxy sh -c "exec proxy ${HUB##*:} <>orders"
	eventually logged proxy listening
	echo 'always down 8000' >orders
	refused 1 . ktrctl -s "tls://$(address_of proxy)" export
	equal 16001 "$(counted "tls://$(address_of proxy)" --by site)"
	equal 10001 "$(counted "tls://$(address_of proxy)" --where 'arg1>=0' --of arg1)"
	stop lab
	stop hub
}

test_a_daemon_counts_the_lost_events_as_export_does() {
	KTR_MASK=all KTR_ENTRIES=2 emit -n 5000
	start_ktrd d --source "$KTR_DIR"
	eventually holds 1 d.sock --where 'arg1==4999'
	refused 1 "strict.* lost: $(lost d.sock)\$" ktrctl -s d.sock stats --strict
	stop d
}

test_long_questions_take_turns_and_hold_up_nobody() {
	local name
	start_fleet
	certify other reader
	noise 20000
	eventually prints 20000 counted "$HUB"
	start first ktrctl -s "$HUB" stats "${ENDLESS[@]}"
	start second ktrctl -s "$HUB" stats "${ENDLESS[@]}"
	eventually is_kept_waiting
	start tail ktrctl -s "$HUB" tail -n all --where 'arg1>=0'
	emit -n 10
	eventually grep -q 'event 0 9 ' tail.out
	equal 20010 "$(counted "$HUB" --tls other.tls)"
	# Its search would go on for minutes, so only cancelling it frees its place.
	crash first
	finish probe
	equal 20010 "$(jq -s 'map(.count) | add' probe.out)"
	for name in tail lab hub; do stop "$name"; done
	finish second 1
}

is_waiting_or_exited() {
	logged probe 'waiting for a turn' || exited probe
}

# Starts a quick question, and says whether it has to wait. It then stays.
is_kept_waiting() {
	start probe ktrctl -s "$HUB" stats --json
	eventually is_waiting_or_exited
	logged probe 'waiting for a turn'
}

# interrupted SOURCE [OPTION...]: presses Ctrl-C once the progress shows emit's events.
interrupted() {
	terminal 24x200 'once=%, 10 events' $'\003' -- \
		sh -c 'exec "$@" 2>&1' - ktrctl -s "$1" stats "${ENDLESS[@]}" "${@:2}"
}

test_ctrl_c_prints_the_answer_so_far() {
	local screen
	start_ktrd d --source "$KTR_DIR" --mask all
	emit -n 10
	eventually holds 10 d.sock
	KTR_ENTRIES=40000 noise 20000
	eventually prints 20010 counted d.sock
	screen=$(interrupted d.sock --json)
	matches '"count":10[,}].*"partial":true|"partial":true.*"count":10[,}]' "$screen"
	matches 'the answer is partial.*exit 130' "$screen"
	stop d
	matches $'\r +\r.* 10\\b.*the answer is partial.*exit 130' "$(interrupted d.store)"
}

run_tests "$@"
