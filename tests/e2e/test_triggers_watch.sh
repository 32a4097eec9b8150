#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Triggers on slow spans and on unclean ends, as in docs/guides/triggers.md. What
# has to wait for polls is in long scenarios; test_host_watch.c has the exact
# timing, on a simulated clock.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

run_told() {
	exec told <>"$1.input"
}

# start_told NAME: a program that records what `tell` says.
start_told() {
	mkfifo "$1.input"
	KTR_MASK=all start "$1" run_told "$1"
}

# tell NAME LINE...: returns once it has obeyed the last line, which must be new.
tell() {
	printf '%s\n' "${@:2}" >"$1.input"
	eventually grep -qx -- "${*: -1}" "$1.out"
}

dismiss() {
	echo 'exit now 0' >"$1.input"
	finish "$1"
}

# counted DAEMON 'COUNT...': the matches of each of its triggers.
counted() {
	reports "$1" '[.triggers[].matches] | join(" ")' "$2"
}

# kept SOURCE: the events in its windows, in short and on one line. A gap fails.
kept() {
	messages "$1" --windows --strict |
		sed -E 's/^KTRGRAPH.* id:"([^"]*)", (start|stop):.*/\2-\1/; s/ n=.*//' | paste -sd ' '
}

start_sender() {
	[[ -d web.tls ]] || certify web sender
	start_ktrd web --source "$KTR_DIR" --mask all --tls web.tls --forward "$(address_of "$1")" "${@:2}"
}

test_a_killed_process_matches_on_its_sender_and_its_collector_and_an_exit_does_not() {
	local name
	configure d '[trigger death]' 'end = unclean' 'before = 5m' \
		'[trigger told]' 'end = Unclean' 'comm = told' \
		'[trigger tenant]' 'end = unclean' 'where = n == 7' \
		'[trigger elsewhere]' 'end = unclean' 'host = db*'
	start_collector hub --config d.conf
	start_sender hub --config d.conf --metrics 127.0.0.1:0
	emit -n 1
	start_told one
	start_told two
	tell one 'say last 7'
	tell two 'say other 8'
	crash one
	eventually counted hub '1 1 1 0'
	crash two
	start crasher emit -n 1 -k 6
	finish crasher 134 2>/dev/null
	for name in web hub; do
		eventually counted $name '3 2 1 0'
		eventually has_message '^last n=7$' $name.sock --windows
		eventually logged $name 'trigger death: web matched at .*: told \(pid [0-9]+\) ended uncleanly'
	done
	curl -sS --noproxy '*' "http://$(grep -m 1 metrics web.log | grep -oE '127[0-9.:]+')/metrics" >scraped
	grep -qx 'ktr_trigger_matches_total{trigger="death"} 3' scraped
}

test_a_slow_span_is_kept_from_its_start_and_named_fields_choose_it() {
	configure d '[trigger slow]' 'span = re*' 'longer-than = 50ms' 'where = tenant != 3' \
		'before = 0' 'after = 0' \
		'[trigger never]' 'span = *' 'longer-than = 1h' \
		'[trigger field]' 'where = n == 9 || n == 10' 'before = 0' 'after = 0'
	start_ktrd d --config d.conf --source "$KTR_DIR" --mask all
	start_told app
	tell app 'say early 1' 'start request 3' 'start other 4' 'pause ms 60' 'stop other 4' \
		'stop request 3' 'pause ms 3' 'start request 5' 'say inside 2' 'pause ms 61' 'say still 3' \
		'stop request 5' 'pause ms 1' 'say late 4' 'pause ms 2' 'say ninth 9'
	dismiss app
	eventually counted d '1 0 1'
	eventually logged d 'trigger slow: .* the span request of pid [0-9]+ took [0-9]'
	stop d
	equal 'start-request inside still stop-request ninth' "$(kept d.store)"
}

test_the_edges_of_windows_make_no_slow_span() {
	configure d '[trigger slow]' 'span = slow' 'longer-than = 0' 'before = 0' 'after = 0'
	start_ktrd d --config d.conf --source "$KTR_DIR" --mask all
	start_told app
	# The first window ends inside one request, and the second starts inside another.
	tell app 'start slow 1' 'start request 7' 'stop slow 1'
	eventually has_message 'slow., stop' d.sock
	tell app 'stop request 7' 'start request 7' 'say between 1'
	eventually has_message between d.sock
	tell app 'start slow 2' 'stop request 7' 'stop slow 2' 'pause ms 1' 'start request 7' \
		'start slow 3' 'start request 8' 'stop slow 3' 'pause ms 2' 'stop request 8' \
		'start request 8' 'pause ms 3' 'start slow 4' 'stop request 8' 'stop slow 4'
	eventually has_message 'stop:0x4' d.sock --windows
	dismiss app
	set -- spans --windows --json
	equal 'slow 4 0 request 0 2' \
		"$(ktrctl -s d.sock "$@" | jq -r '.name, .count, .in_gaps' | paste -sd ' ')"
	stop d
	equal 'slow slow slow slow request request' \
		"$(ktrctl -s d.store "$@" --slowest 9 | jq -r .name | paste -sd ' ')"
	ktrctl -s d.store export --windows -o windows.pftrace
	equal 'request (gap),request (gap)' "$(grep -aoE '(slow|request) \([a-z, ]*\)' windows.pftrace | paste -sd ,)"

	ktrctl -s d.store export --windows -o cut.ktr
	matches 'the source lacks events' "$(ktrctl -s cut.ktr spans)"
	equal '' "$(ktrctl -s d.store spans | sed -n /lacks/p)"
}

test_keys_that_do_not_go_together_are_refused() {
	local keys
	local -A errors=(
		['span = *']='1: span needs a limit'
		['longer-than = 1s']='1: longer-than is only for spans; name them'
		[$'end = unclean\nlonger-than = 1s']='1: longer-than .* use silence'
		[$'grep = x\nsilence = 1m']='1: silence is only for'
		[$'end = unclean\nspan = *']='3: span: this trigger already has the key end'
		[$'span = a\nspan = b']='3: span: this trigger already has the key span'
		['span =']="2: span: give a span's name"
		['end = clean']='2: end: .*write end = unclean'
		['longer-then = 1s']='2: .*longer-than.*budget and freeze$'
		[$'end = unclean\nsilence = 1s']='3: silence: .* at least 3s'
		[$'span = *\nlonger-than = 2h']='3: longer-than: .* at most 1h'
		[$'span = *\nlonger-than = 1m\nbudget = 1m']='1: the budget must .* one window of'
	)
	for keys in "${!errors[@]}"; do
		configure d '[trigger t]' "$keys"
		refused 1 "d.conf:${errors[$keys]}" ktrd --config d.conf --check
	done
}

long_test_the_last_events_of_a_long_idle_process_are_read_back_after_a_restart() {
	configure d '[trigger death]' 'end = unclean' 'comm = told' 'before = 100ms' 'after = 0'
	start_ktrd d --config d.conf --source "$KTR_DIR" --mask all
	start_told app
	tell app 'say early 1' 'pause ms 5000' 'say last 2' 'pause ms 4000'
	ktrctl log gen between
	tell app 'pause ms 4001'
	ktrctl log gen newest
	stop d
	start_ktrd d --config d.conf --source "$KTR_DIR" --mask all
	tell app 'pause ms 3000'
	crash app
	eventually counted d 1
	eventually prints last kept d.sock
	stop d
	equal unclean "$(ktrctl -s d.store list --windows --json | jq -r .end)"
}

long_test_without_a_store_memory_keeps_the_last_events() {
	configure d '[trigger death]' 'end = unclean' 'before = 0' 'after = 0'
	start d ktrd --config d.conf --store none --socket d.sock --source "$KTR_DIR" --mask all
	eventually daemon_is_ready d
	start_told app
	tell app 'say early 1' 'pause ms 1' 'say last 2' 'pause ms 4000'
	crash app
	eventually prints last kept d.sock
}

long_test_a_span_that_never_stops_matches_once_and_survives_a_reload() {
	local name
	configure d '[trigger hang]' 'span = request' 'longer-than = 1s' 'before = 0' 'after = 0'
	start_collector hub --config d.conf
	start_sender hub --config d.conf --latency 60s
	start_told app
	tell app 'start request 1' 'stop request 1' 'pause ms 1' 'start request 2'
	eventually reports hub .received 3
	configure d '[trigger probe]' 'span = probe' 'longer-than = 0' 'before = 0' 'after = 0' "$(<d.conf)"
	reload web
	reload hub
	for name in web hub; do
		eventually counted $name '0 1'
		eventually prints start-request kept $name.sock
	done
	# Once the probe has matched, the stop before it has been dealt with.
	tell app 'say meanwhile 1' 'stop request 2' 'start probe 3'
	for name in web hub; do
		eventually counted $name '1 1'
		eventually prints 'start-request meanwhile stop-request start-probe' kept $name.sock
	done
}

run_proxy() {
	exec proxy "$1" <>proxy.commands
}

long_test_a_stalled_link_and_a_lost_stop_make_no_slow_span() {
	local address
	need_harness
	configure hub '[trigger hang]' 'span = request' 'longer-than = 20s' \
		'[trigger probe]' 'span = probe' 'longer-than = 20s'
	start_collector hub --config hub.conf
	address=$(address_of hub)
	mkfifo proxy.commands
	start proxy run_proxy "${address#*:}"
	eventually logged proxy listening
	start_sender proxy
	KTR_ENTRIES=1000 start_told lossy
	start_told app
	tell lossy 'start request 1'
	eventually reports hub .received 1
	freeze web
	tell lossy 'stop request 1' 'flood noise 300000'
	kill -CONT "${pids[web]}"
	tell app 'start request 2'
	eventually has_message 'start:0x2' hub.sock
	echo 'stall up 0' >proxy.commands
	tell app 'pause ms 500' 'stop request 2' 'start probe 3' 'pause ms 25000'
	echo 'resume up 0' >proxy.commands
	eventually counted hub '0 1'
	(($(lost hub.sock) > 0))
}

long_test_a_silent_host_matches_but_an_idle_or_stopped_or_restarted_one_does_not() {
	configure hub '[trigger death]' 'end = unclean' 'silence = 10s' 'before = 0' 'after = 0'
	start_collector hub --config hub.conf
	start_sender hub
	start_told app
	tell app 'say first 1' 'pause ms 13000'
	stop web
	tell app 'pause ms 13001'
	start_sender hub
	tell app 'say second 2'
	eventually has_message '^second' hub.sock
	crash web
	start_sender hub
	tell app 'pause ms 13002' 'say last 3'
	eventually has_message '^last' hub.sock
	counted hub 0
	freeze web
	eventually counted hub 1
	eventually prints last kept hub.sock
	eventually logged hub 'went silent'
}

# boot NUMBER: the sender's kernel logs one line.
boot() {
	echo "4,0,${1}000000,-;boot$1" >kmsg
	start web run_ktrd_in_boot "$1" --config d.conf --store web.store --socket web.sock \
		--source kmsg --tls web.tls --forward "$(address_of hub)"
	eventually has_message "^boot$1\$" hub.sock
	eventually has_message "^boot$1\$" web.store
}

long_test_a_boot_that_died_matches_and_one_that_shut_down_does_not() {
	local name
	has_mount_namespaces || skip 'no mount namespaces, to change the boot id in'
	mkdir -p root/{dev,proc}
	configure d '[trigger death]' 'end = unclean' 'before = 200ms' 'after = 200ms'
	start_collector hub --config d.conf
	certify web sender
	boot 1
	kill -USR1 "${pids[web]}"
	finish web
	boot 2
	crash web
	boot 3
	for name in web hub; do
		eventually prints boot2 kept $name.sock
		eventually counted $name 1
	done
}

run_tests "$@"
