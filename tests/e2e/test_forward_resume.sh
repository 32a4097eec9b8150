#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Forwarding when one side goes back in time or exists twice: restored backups,
# reverted snapshots and clones. Also links that never carry an acknowledgement.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

# start_web [OPTION...]: a sender that forwards to $TARGET, or else to "logs".
start_web() {
	[[ -d web.tls ]] || certify web sender
	start_ktrd web --source "$KTR_DIR" --mask all --tls web.tls \
		--forward "${TARGET:-$(address_of logs)}" "$@"
}

audited() {
	exported "$1.store" | audit
}

# has NAME EVENTS [LOST]: each once, and in order.
has() {
	prints "events $2 lost ${3:-0}" audited "$1"
}

acknowledged() {
	reports web '.forwards[0].acknowledged' "$1"
}

# Ends a collector with 100 events, of which its restored store has 40.
lose_events_to_a_restore() {
	start_collector logs
	start_web "$@"
	emit -t 1 -f 0 -n 40
	eventually acknowledged 40
	stop logs
	cp -a logs.store backup
	start_collector logs
	emit -t 1 -f 1 -n 60
	eventually acknowledged 100
	stop logs
	rm -r logs.store
	mv backup logs.store
}

test_a_restored_collector_gets_what_the_sender_holds() {
	lose_events_to_a_restore
	stop web
	start_collector logs
	start_web
	eventually has logs 100
	eventually logged logs 'restore from a backup'
	eventually logged web 'restore from a backup'
	stop web
	stop logs
}

test_a_restored_collector_gets_an_exact_gap_from_a_sender_without_a_store() {
	lose_events_to_a_restore --store none
	start_collector logs
	eventually prints 60 lost logs.store
	equal 40 "$(events logs.store)"
	stop web
	stop logs
}

lives_in() {
	messages "$1" | awk '{ all[$1]++ } !seen[$0]++ { once[$1]++ } END {
		for (life in all) if (all[life] != once[life]) print "repeats"
		print all["base"] + 0, all["earlier"] + 0, all["later"] + 0 }'
}

# has_lives EARLIER LATER: the collector has each event once.
has_lives() {
	prints "100 $1 $2" lives_in logs.store
}

# send_life DIRECTORY EVENTS: from a machine that has sent nothing yet.
send_life() {
	rm -rf web.store
	KTR_DIR=$1 start_web
	eventually reports web '.store.events' "$2"
	eventually reports web '.forwards[0] | "\(.state) \(.backlog_bytes)"' 'live 0'
	stop web
}

test_a_reverted_sender_that_is_behind_keeps_its_second_life() {
	start_lives 1000 300
	start_collector logs
	send_life earlier 1100
	send_life "$KTR_DIR" 400
	eventually has_lives 1000 300
	# These pass the end of the first life, after both sides have restarted.
	stop logs
	printf '\n\n\n' >lives.input
	eventually prints 4 grep -c recorded lives.out
	start_collector logs
	start_web
	eventually has_lives 1000 1200
	equal 0 "$(lost logs.store)"
	stop web
	stop logs
}

# The sender's retention makes a gap, which comes in a batch before the events.
test_a_second_life_keeps_the_gap_that_came_before_its_events() {
	local segments
	start_lives 1000 300
	start_collector logs
	send_life earlier 1100
	rm -r web.store
	start_ktrd web --source "$KTR_DIR" --tls web.tls
	eventually reports web .store.events 400
	stop web
	segments=(web.store/web/*.ktr)
	touch -d '2 days ago' "${segments[@]}"
	echo >lives.input
	eventually prints 2 grep -c recorded lives.out
	start_web --max-age 1d
	eventually has_lives 1000 300
	equal 400 "$(lost logs.store)"
}

# EARLIER LATER: the life that is sent second has the older times.
revert_with_the_clock() {
	start_lives "$1" "$2"
	start_collector logs
	send_life "$KTR_DIR" $((100 + $2))
	stop logs
	start_collector logs
	send_life earlier $((100 + $1))
	eventually has_lives "$1" "$2"
	equal 0 "$(lost logs.store)"
	eventually logged logs 'cloned or reverted'
	stop logs
}

test_so_does_one_whose_clock_was_reverted_too() {
	revert_with_the_clock 300 1000
}

test_and_one_that_is_already_beyond_the_first_life() {
	revert_with_the_clock 2000 300
}

test_clones_that_send_at_once_keep_both_lives() {
	start_lives 1000 300
	start_collector logs
	certify web sender
	freeze logs
	start_web
	start_ktrd clone --source earlier --tls web.tls --forward "$(address_of logs)"
	kill -CONT "${pids[logs]}"
	eventually has_lives 1000 300
	echo >lives.input
	eventually has_lives 1000 600
	equal 0 "$(lost logs.store)"
	stop clone
	stop web
	stop logs
}

distinct_messages() {
	exported "$1" | sort -u | matching -c '[0-9]$'
}

run_proxy() {
	exec proxy "$1" <>proxy.commands
}

# catch_up_over_cuts [OPTION...]: each batch is more than a connection carries.
catch_up_over_cuts() {
	local address
	need_harness
	compile noisy <<-'END'
		#include <stdlib.h>
		#include <ktr/ktr.h>
		int main(void)
		{
			for (int i = 0; i < 40000; i++)
				CTR2(KTR_GEN, "%d %d", i, rand());
		}
	END
	start_collector logs
	address=$(address_of logs)
	mkfifo proxy.commands
	start proxy run_proxy "${address#*:}"
	eventually logged proxy listening
	stop logs
	TARGET=$(address_of proxy) start_web "$@"
	# The daemon then finds the whole ring at once, and makes large batches.
	freeze web
	KTR_MASK=all KTR_ENTRIES=40000 ./noisy
	kill -CONT "${pids[web]}"
	eventually reports web '.sources[0].events' 40000
	echo 'always up 32768' >proxy.commands
	start_collector logs
	eventually prints 40000 distinct_messages logs.store
	(($(matching -c '^cut$' proxy.log) >= 3)) || fail 'the link was hardly cut'
	stop web
	stop logs
}

test_catching_up_advances_over_a_link_that_is_always_cut() {
	catch_up_over_cuts
}

long_test_catching_up_advances_without_a_store_too() {
	catch_up_over_cuts --store none
}

long_test_a_checkpoint_that_could_not_be_saved_is_saved_later() {
	start_collector logs
	start_web
	rm -rf web.store/.state
	: >web.store/.state
	emit -t 1 -n 10
	eventually logged web 'cannot save its position'
	rm web.store/.state
	eventually compgen -G 'web.store/.state/forward-*' >/dev/null
	stop web
	stop logs
}

long_test_a_tail_says_that_it_hears_nothing() {
	start_collector logs
	certify me reader
	start_web
	emit -t 1 -n 1
	start tail ktrctl tail -s "tls://$(address_of logs)" --tls me.tls
	eventually grep -q 'event 0' tail.out
	freeze logs
	eventually logged tail 'no answer for 10 s; reconnecting'
	kill -CONT "${pids[logs]}"
	emit -t 1 -f 1 -n 1
	eventually grep -q 'event 1' tail.out
}

run_tests "$@"
