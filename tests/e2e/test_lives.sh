#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# A reverted host where no stored event can show its second life: behind NATS or
# a collector without a store, or if it sends only gaps. Also a host that is gone.
# shellcheck disable=SC2119 # These servers need no further configuration.
# shellcheck source=tests/e2e/nats.sh
. "$(dirname "$0")/nats.sh"

# lives SOURCE: how many events it has of the shared start and of each life.
lives() {
	messages "$1" | awk '{ n[$1]++ } END { print n["base"] + 0, n["earlier"] + 0, n["later"] + 0 }'
}

# send_life DIRECTORY TARGET EVENTS: from a machine that has sent nothing yet.
send_life() {
	rm -rf web.store
	[[ -d web.tls ]] || certify web sender
	start_ktrd web --source "$1" --tls web.tls --forward "$2"
	eventually reports web '.forwards[0].acknowledged' "$3"
	stop web
}

# The life that is sent second has the older times, as if its clock went back.
test_readers_and_archives_of_nats_keep_both_lives() {
	local source
	start_lives 300 1000
	start_nats
	start_ktrd archive --source "$NATS" --tls reader.tls
	send_life "$KTR_DIR" "$NATS" 1100
	send_life earlier "$NATS" 400
	for source in archive.sock "$NATS"; do
		eventually prints '100 300 1000' lives "$source"
		ktrctl -s "$source" export --strict >/dev/null
	done
	logged archive 'cloned or reverted'
}

test_a_collector_without_a_store_passes_on_both_lives() {
	start_lives 300 1000
	configure logs '[peer relay]' 'origins = *'
	start_collector logs --config logs.conf
	certify relay server sender relay
	start_collector relay --store none --forward "$(address_of logs)"
	send_life "$KTR_DIR" "$(address_of relay)" 1100
	send_life earlier "$(address_of relay)" 400
	eventually prints '100 300 1000' lives logs.sock
	equal 0 "$(lost logs.sock)"
}

test_a_second_life_that_ends_with_only_a_gap_is_counted() {
	local segments
	start_lives 300 1000
	start_collector logs
	send_life "$KTR_DIR" "$(address_of logs)" 1100
	rm -r web.store
	start_ktrd web --source earlier --tls web.tls
	eventually prints 0 files earlier '*.ring'
	stop web
	segments=(web.store/web/*.ktr)
	touch -d '2 days ago' "${segments[@]}"
	start_ktrd web --source earlier --tls web.tls --max-age 1d --forward "$(address_of logs)"
	eventually prints 400 lost logs.sock
	equal '100 0 1000' "$(lives logs.sock)"
}

# ahead SECONDS COMMAND...: runs it with a wall clock that is so far ahead.
ahead() {
	ln -sf -- "$1" "clock$1"
	LD_PRELOAD=$KTR_BUILD/tests/faults/libshim.so SHIM_CLOCK=$WORK/clock$1 \
		ASAN_OPTIONS+=:verify_asan_link_order=0 "${@:2}"
}

# Its stream just breaks off, as when a cluster has lost its last messages.
test_a_host_that_was_years_ahead_and_is_gone_is_neither_newest_nor_running() {
	[[ -f $KTR_BUILD/tests/faults/libshim.so ]] || skip 'the clock cannot be shifted here'
	ahead $((3 * 365 * 86400)) start_lives 1 1
	start_nats
	certify web sender
	start_ktrd web --source "$KTR_DIR" --tls web.tls --forward "$NATS"
	eventually reports web '.forwards[0].acknowledged' 101
	crash web
	start_sender db
	emit_at db -n 1
	eventually delivered db 1
	start tail ktrctl -s "$NATS" tail -n 2
	eventually prints 2 matching -c . tail.out
	matches ' event 0 0 ' "$(tail -n 1 tail.out)"
	equal unclean "$(ahead 120 ktrctl -s "$NATS" list --json --host web | jq -r .end)"
}

run_tests "$@"
