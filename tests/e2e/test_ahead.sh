#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Live events overtake a backlog on a slow link. The link would need minutes for
# the backlog, so whatever reaches the collector meanwhile has gone ahead. A
# scenario then makes the link fast, and checks that nothing is lost or repeated.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

BACKLOG=40000 # events of about 170 bytes
LIVE=20

run_proxy() {
	exec proxy "$1" <>proxy.commands
}

# start_link COLLECTOR: the link to it is down until open_link.
start_link() {
	local address
	need_harness
	address=$(address_of "$1")
	mkfifo proxy.commands
	start proxy run_proxy "${address#*:}"
	eventually logged proxy listening
	echo 'stall up 0' >proxy.commands
}

# open_link RATE: in bytes a second, or 0 for a fast link.
open_link() {
	printf 'slow up %d\nresume up 0\n' "$1" >proxy.commands
}

# start_web COLLECTOR
start_web() {
	[[ -d web.tls ]] || certify web sender
	start_ktrd web --source "$KTR_DIR" --mask all --tls web.tls \
		--forward "$(address_of "$1")"
}

run_writer() {
	exec ./writer <>writer.input
}

# start_writer: a program whose one ring has every event.
start_writer() {
	compile writer <<-'END'
		#include <stdio.h>
		#include <stdlib.h>
		#include <ktr/ktr.h>
		int main(void)
		{
			char text[200] = "";
			long next = 0, count;

			while (scanf("%ld", &count) == 1 && count > 0)
				for (long i = 0; i < count; i++) {
					for (int at = 0; count > 100 && at < 199; at++)
						text[at] = (char)('0' + random() % 75);
					CTR2(KTR_GEN, "%ld %s", next++, count > 100 ? text : "live");
				}
		}
	END
	mkfifo writer.input
	KTR_ENTRIES=400000 start writer run_writer
}

# write COUNT: up to 100 events are live ones. 0 ends the program.
write() {
	echo "$1" >writer.input
}

# account: reads JSON, and prints how many events it covers, how many of them it
# has, and the reasons of its gaps. It fails unless each comes once and in order.
account() {
	awk 'match($0, /"lost":[0-9]+/) {
		total += substr($0, RSTART + 7, RLENGTH - 7)
		match($0, /"reason":"[a-z]+/)
		reason = substr($0, RSTART + 10, RLENGTH - 10)
		if (!seen[reason]++) reasons = reasons " " reason
	}
	match($0, /"message":"[0-9]+/) {
		if (substr($0, RSTART + 11, RLENGTH - 11) + 0 != total++) wrong = 1
		live += /"message":"[0-9]+ live"/
	}
	END { print (wrong ? "disordered" : total + 0) " live " live + 0 reasons; exit wrong }'
}

# accounted SOURCE: a wrong order fails the scenario, even while it waits.
accounted() {
	exported "$1" --format json >read.json || return
	account <read.json || record_failure "$1 has a repeat, a hole or a wrong order"
}

# gives TEXT SOURCE...
gives() {
	local source
	for source in "${@:2}"; do
		prints "$1" accounted "$source" || return
	done
}

# tail_gave NAME TEXT
tail_gave() {
	prints "$2" account <"$1.out"
}

# start_backlog: leaves it draining towards the proxy.
start_backlog() {
	start_web proxy
	start_writer
	# The first batch is short, so that the slow link delivers some of them.
	write 101
	eventually has_read web 101
	write $((BACKLOG - 101))
	eventually has_read web $BACKLOG
	open_link 30000
	eventually logged web 'connected to'
}

# overtake: the collector "logs" gets the live events, after an exact gap.
overtake() {
	write $LIVE
	eventually gives "$((BACKLOG + LIVE)) live $LIVE pending" logs.store logs.sock
}

# catch_up: in the end it has everything, and no side store.
catch_up() {
	open_link 0
	eventually gives "$((BACKLOG + LIVE)) live $LIVE" logs.store
	eventually test ! -e logs.store/.ahead
	gives "$((BACKLOG + LIVE)) live $LIVE" logs.sock
}

test_live_events_overtake_a_backlog() {
	start_collector logs
	start_link logs
	start tail ktrctl -s logs.sock tail -n all --json
	start files ktrctl -s logs.store tail -n all --json
	start patient ktrctl -s logs.sock tail -n all --json --in-order
	start_backlog
	overtake
	eventually tail_gave tail "$((BACKLOG + LIVE)) live $LIVE pending"
	eventually tail_gave files "$((BACKLOG + LIVE)) live $LIVE pending"
	eventually gives "$((BACKLOG + LIVE)) live $LIVE pending" logs.store/web
	start newest ktrctl -s logs.sock tail -n 1 --json
	eventually grep -q "\"$((BACKLOG + LIVE - 1)) live" newest.out
	equal 1 "$(grep -c '"message"' newest.out)"
	catch_up
	write 1
	eventually tail_gave tail "$((BACKLOG + LIVE + 1)) live $((LIVE + 1)) pending"
	eventually tail_gave files "$((BACKLOG + LIVE + 1)) live $((LIVE + 1)) pending"
	eventually tail_gave patient "$((BACKLOG + LIVE + 1)) live $((LIVE + 1))"
	stop web
	stop logs
}

long_test_what_went_ahead_outlives_its_sender_and_the_collector() {
	start_collector logs
	start_link logs
	start_backlog
	overtake
	eventually has_live web.store $LIVE
	crash web
	crash logs
	gives "$((BACKLOG + LIVE)) live $LIVE pending" logs.store
	start_collector logs
	gives "$((BACKLOG + LIVE)) live $LIVE pending" logs.sock
	start_web proxy
	catch_up
	stop web
	stop logs
}

# has_live SOURCE COUNT
has_live() {
	prints "$2" count_live "$1"
}

count_live() {
	exported "$1" --grep ' live$' | matching -c ' live$'
}

# start_relay [OPTION...]: web may send to it, and "logs" takes web from it.
start_relay() {
	certify relay server relay
	start_collector relay "$@"
}

start_logs_for_relay() {
	configure logs '[peer relay]' 'origins = web'
	start_collector logs --config logs.conf
}

long_test_a_relay_passes_on_what_is_sent_ahead() {
	local store
	for store in relay.store none; do
		start_logs_for_relay
		start_relay --forward "$(address_of logs)" --store "$store"
		start_link relay
		start_backlog
		overtake
		catch_up
		write 0
		finish writer
		stop web
		stop relay
		stop logs
		crash proxy
		rm -rf ./*.store ./*.tls ./*.log ca proxy.commands writer.input "$KTR_DIR"
	done
}

long_test_a_relay_sends_ahead_of_its_own_backlog() {
	start_logs_for_relay
	start_link logs
	start_relay --forward "$(address_of proxy)"
	start_web relay
	start_writer
	write $BACKLOG
	eventually gives "$BACKLOG live 0" relay.store
	open_link 30000
	eventually logged relay 'connected to'
	overtake
	catch_up
	stop relay
}

long_test_a_sender_without_a_store_sends_ahead_and_filters() {
	start_collector logs
	start_link logs
	configure web "[forward $(address_of proxy)]" 'grep = ^([0-9]+ [^l]|[0-9]+ l[^i]|[0-9]*0 live)'
	certify web sender
	start_ktrd web --source "$KTR_DIR" --mask all --tls web.tls --store none --config web.conf
	start_writer
	write $BACKLOG
	eventually has_read web $BACKLOG
	open_link 30000
	eventually logged web 'connected to'
	write $LIVE
	eventually has_live logs.store $((LIVE / 10))
	open_link 0
	eventually test ! -e logs.store/.ahead
	has_live logs.store $((LIVE / 10))
	equal 0 "$(lost logs.store)"
}

# lose_the_live_events: the sender's disk goes back to before it had them.
lose_the_live_events() {
	start_collector logs
	start_link logs
	start_web proxy
	start_writer
	write $BACKLOG
	eventually has_read web $BACKLOG
	stop web
	cp -a web.store before.store
	start_web proxy
	open_link 30000
	eventually logged web 'connected to'
	overtake
	crash web
	rm -r web.store
	mv before.store web.store
	open_link 0
}

record_until_gone() {
	KTR_MASK=all noise 1
	test ! -e logs.store/.ahead
}

# The machine died before its own disk had them, and its rings went with it.
long_test_events_that_the_backlog_goes_by_move_to_the_store() {
	lose_the_live_events
	crash writer
	rm -r "$KTR_DIR"
	start_web proxy
	eventually record_until_gone
	gives "$((BACKLOG + LIVE)) live $LIVE" logs.store
	stop logs
}

long_test_events_take_the_place_of_their_senders_gap() {
	lose_the_live_events
	ktrctl -s "$KTR_DIR" sysctl clear=1
	write 1
	start_web proxy
	eventually test ! -e logs.store/.ahead
	eventually gives "$((BACKLOG + LIVE + 1)) live $((LIVE + 1))" logs.store
	stop logs
}

long_test_retention_deletes_the_side_store_of_a_sender_that_never_returns() {
	configure logs 'max-age = 1h'
	start_collector logs --config logs.conf
	start_link logs
	start_backlog
	overtake
	crash web
	configure logs 'max-age = 1s'
	reload logs
	eventually test ! -e logs.store/.ahead
	has_live logs.store 0
	stop logs
}

has_side_segments() {
	compgen -G "logs.store/.ahead/$1/*.ktr" >/dev/null
}

lacks_side_segments() {
	! has_side_segments "$1"
}

long_test_a_host_that_has_caught_up_leaves_the_side_store_to_the_others() {
	start_collector logs
	certify db sender
	frames sender ahead=db streams=1 end >question
	cp logs.log hub.log
	speak db <question
	eventually has_side_segments db
	start_link logs
	start_backlog
	write $LIVE
	eventually has_side_segments web
	open_link 0
	eventually lacks_side_segments web
	has_live logs.store $LIVE
	equal 1 "$(lost logs.store)"
	stop logs
}

long_test_a_sender_may_send_ahead_only_its_own_events_and_sound_parts() {
	start_collector hub
	certify web sender
	say web sender ahead=db streams=1 end
	eventually logged hub 'may not.* db|db.* may not'
	say web sender origin=web part=rubbish-that-is-longer-than-a-header
	eventually logged hub 'a malformed batch'
	equal 0 "$(lost hub.sock)"
	test ! -e hub.store/.ahead
	stop hub
}

# An end below the stored numbers is a clone's, if its sender is believed.
long_test_a_batch_in_parts_counts_only_for_an_origin_that_is_allowed() {
	start_collector hub
	certify db sender
	certify web sender
	say db sender origin=db unended end
	say web sender origin=db parted end
	eventually logged hub 'sender web .* left'
	logged hub 'web may not send as db'
	equal 0 "$(matching -c cloned hub.log)"
	say db sender origin=db parted end
	eventually logged hub cloned
	stop hub
}

long_test_a_start_removes_a_side_store_that_was_half_deleted() {
	start_collector logs
	stop logs
	mkdir -p 'logs.store/.ahead~/web'
	start_collector logs
	test ! -e 'logs.store/.ahead~'
}

run_tests "$@"
