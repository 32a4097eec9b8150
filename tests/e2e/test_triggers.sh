#!/usr/bin/env bash
# Triggers, which keep the events around a match, as in docs/guides/triggers.md.
# A window must hold exactly its stretch of time, with a gap wherever a limit
# cut it.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

# expected_windows SOURCE REGEX BEFORE_MS AFTER_MS: from all that the source has.
# As in a trigger, the pattern sees only the message.
expected_windows() {
	ktrctl -s "$1" export | awk -v pattern="$2" -v before="$3" -v after="$4" '{
		split(substr($1, 12, 18), clock, ":")
		if (NR == 1) day = substr($1, 1, 10)
		time[NR] = (((substr($1, 1, 10) != day) * 24 + clock[1]) * 60 + clock[2]) * 60e9
		time[NR] += substr(clock[3], 1, 2) * 1e9 + substr(clock[3], 4)
		line[NR] = $0
		if (substr($0, index($0, ": ") + 2) ~ pattern) matches[++count] = time[NR]
	} END {
		for (i = 1; i <= NR; i++)
			for (j = 1; j <= count; j++)
				if (time[i] >= matches[j] - before * 1e6 && time[i] <= matches[j] + after * 1e6) {
					print line[i]
					break
				}
	}'
}

# recorded COUNT NAME
recorded() {
	reports "$2" '.sources[0].events' "$1"
}

test_exactly_the_time_around_each_match_is_kept_and_overlaps_merge() {
	local pattern='event 0 (300|320|900) '
	configure d '[trigger t]' "grep = '$pattern'" 'before = 60ms' 'after = 40ms'
	start_ktrd d --config d.conf --source "$KTR_DIR" --mask all
	emit -t 3 -n 1200 -r 1000
	eventually recorded 3600 d
	eventually reports d '.triggers[0].matches' 3
	stop d
	expected_windows d.store "$pattern" 60 40 >expected
	(($(wc -l <expected) > 3 && $(wc -l <expected) < 3600))
	ktrctl -s d.store export --windows --strict | cmp - expected
	equal 3600 "$(ktrctl -s d.store/.windows status --json | jq '.stored + .filtered')"
	equal clean "$(ktrctl -s d.store list --windows --json | jq -r .end)"
	ktrctl verify d.store >/dev/null
}

test_one_batch_is_cut_exactly_and_two_triggers_have_their_own_reach() {
	configure d '[trigger near]' "grep = 'event 0 100 '" 'before = 5ms' 'after = 5ms' \
		'[trigger far]' "grep = 'event 0 200 '" 'before = 400ms' 'after = 0'
	KTR_MASK=all emit -n 300 -r 1000
	start_ktrd d --config d.conf --source "$KTR_DIR"
	eventually has_message 'event 0 200 ' d.sock --windows
	stop d
	sort -u <(expected_windows d.store 'event 0 100 ' 5 5) \
		<(expected_windows d.store 'event 0 200 ' 400 0) >expected
	ktrctl -s d.store export --windows --strict | cmp - expected
}

test_a_marker_keeps_a_window_that_rotation_cannot_take() {
	configure d 'max-size = 64K' '[trigger mark]' 'grep = ^keep this' 'before = 1m' 'after = 0'
	start_ktrd d --config d.conf --source "$KTR_DIR" --mask all
	refused 0 'no trigger has matched' ktrctl -s d.sock export --windows
	emit -n 50
	ktrctl log gen keep this
	eventually holds 50 d.sock --windows
	emit -n 400000 -f 1
	eventually recorded 400051 d
	stop d
	! has_message 'keep this' d.store || fail 'the store has not rotated'
	holds 50 d.store --windows
	start_ktrd d --source none
	holds 50 d.sock --windows
}

test_windows_have_a_cap_of_their_own() {
	configure d 'windows-size = 64K' '[trigger t]' "grep = 'event 0 0 '" 'after = 5m'
	start_ktrd d --config d.conf --source "$KTR_DIR" --mask all
	emit -n 200000
	eventually recorded 200000 d
	stop d
	(($(cat d.store/.windows/*/* | wc -c) <= 65536))
	holds 200000 d.store
	equal 200000 "$(($(events d.store --windows) + $(lost d.store/.windows)))"
}

test_a_storm_of_matches_is_bounded_by_the_budget() {
	configure d '[trigger storm]' 'class = gen' 'before = 0' 'after = 0' 'budget = 3s'
	start_ktrd d --config d.conf --source "$KTR_DIR" --mask all
	emit -n 200 -r 2000
	eventually reports d '.triggers[0].matches' 200
	reports d '.triggers[0] | "\(.windows) \(.suppressed)"' '3 197'
	stop d
	holds 3 d.store --windows
	equal 1 "$(grep -c 'spent its budget' d.log)"
}

# overflows_memory COUNT [OPTION...]: the short latency makes many batches, even on a busy machine.
overflows_memory() {
	configure d 'windows-memory = 64K' 'latency = 1ms' '[trigger mark]' 'grep = ^now' 'before = 5m' 'after = 0'
	start_ktrd d --config d.conf --source "$KTR_DIR" --mask all
	emit -n "$@"
	eventually reports d .recorded "$1"
	ktrctl log gen now
	eventually has_message '^now$' d.sock --windows
	(($(lost d.store/.windows) > 0))
	equal "$1" "$(($(events d.sock --windows) + $(lost d.store/.windows)))"
}

test_what_memory_could_not_hold_is_a_gap_in_the_window() {
	overflows_memory 600000 -r 1000000
}

test_a_window_has_a_gap_where_even_the_gaps_did_not_fit() {
	overflows_memory 300000 -r 100000
	eventually logged d 'windows-memory was too small'
}

test_a_window_goes_on_across_a_crash_and_a_reload() {
	configure d '[trigger mark]' 'grep = ^now' 'before = 5m' 'after = 5m'
	start_ktrd d --source "$KTR_DIR" --mask all
	emit -n 10
	eventually holds 10 d.sock
	crash d
	start_ktrd d --config d.conf --source "$KTR_DIR"
	ktrctl log gen now
	eventually has_message '^now$' d.sock
	crash d
	start_ktrd d --config d.conf --source "$KTR_DIR"
	reload d
	emit -n 10 -f 1
	eventually holds 20 d.sock --windows
	stop d
	equal 'events 20 lost 0' "$(ktrctl -s d.store export --windows | audit)"
}

test_a_trigger_freezes_the_ring() {
	configure d ''
	start_ktrd d --config d.conf --source "$KTR_DIR" --mask gen,net
	refused 1 'has no .trigger.' ktrctl -s d.sock tail --windows
	configure d '[trigger halt]' "grep = 'event 0 20 '" 'freeze = yes'
	reload d
	emit -n 30
	eventually mask_is 0
	emit -n 30 -f 1
	matches "trigger halt froze .*'ktrctl sysctl mask=gen,net' thaws" "$(status_of d .frozen)"
	holds 0 d.sock --grep 'event 1 '
	ktrctl -s d.sock sysctl mask=gen >/dev/null
	reports d .frozen null
	emit -n 21
	eventually mask_is 0
}

# has_the_expected HOST: the collector has the file "expected" of it, and no more.
has_the_expected() {
	exported hub.sock --strict --host "$1" | cmp -s - expected
}

test_the_storage_engineer_gets_only_the_time_around_each_slow_io() {
	local host count=${STORY_HOSTS:-4} slow=' done in 70000 us'
	compile disk <<-'END'
		#include <unistd.h>
		#include <ktr/ktr.h>

		int main(int argc, char **argv)
		{
			(void)argv;
			for (int sector = 0; sector < 400; sector++) {
				CTR4(KTR_BIO, "%s: %s done in %d us, sector %d", "sda", "read",
				     argc > 1 && sector == 200 ? 70000 : 300, 70000 + sector);
				usleep(1000);
			}
			return 0;
		}
	END
	start_collector hub
	configure fleet 'mask = bio' '[trigger slow-io]' 'class = bio' 'where = arg2 > 50000' \
		'before = 25ms' 'after = 25ms' "[forward $(address_of hub)]" 'send = windows'
	for ((host = 1; host <= count; host++)); do
		certify "db$host" sender
		start_ktrd "db$host" --config fleet.conf --tls "db$host.tls" --source "$KTR_DIR$host"
		# One of the hosts has no slow I/O, and so must get no window.
		KTR_DIR=$KTR_DIR$host start "disk$host" sh -c "[ $host = 1 ] || set slow; exec ./disk \"\$@\""
	done
	for ((host = 1; host <= count; host++)); do
		finish "disk$host"
		eventually recorded 400 "db$host"
		((host == 1)) || eventually has_message "$slow" hub.sock --host "db$host"
		expected_windows "db$host.sock" "$slow" 25 25 >expected
		eventually has_the_expected "db$host"
		stop "db$host"
		has_the_expected "db$host"
	done
	equal "$((count - 1))" "$(ktrctl -s hub.store export --where 'arg2>50000' | wc -l)"
}

test_a_collector_triggers_for_each_host_apart() {
	configure hub '[trigger mark]' 'grep = ^now' 'before = 5m' 'after = 0'
	start_collector hub --config hub.conf
	for host in a b; do
		certify "$host" sender
		start_ktrd "$host" --source "$KTR_DIR$host" --mask all --tls "$host.tls" --forward "$(address_of hub)"
		KTR_DIR=$KTR_DIR$host emit -n 10
	done
	eventually holds 20 hub.sock
	ktrctl -s a.sock log gen now
	eventually has_message '^now$' hub.sock --windows
	holds 10 hub.sock --windows --host a
	holds 0 hub.sock --windows --host b
}

test_a_window_goes_on_across_a_crash_although_another_host_is_a_year_ahead() {
	[[ -f $KTR_BUILD/tests/faults/libshim.so ]] || skip 'the clock cannot be shifted here'
	configure hub '[trigger mark]' 'grep = ^now' 'before = 0' 'after = 5m'
	start_collector hub --config hub.conf
	for host in ahead right; do
		certify "$host" sender
		start_ktrd "$host" --source "$KTR_DIR$host" --mask all --tls "$host.tls" --forward "$(address_of hub)"
	done
	ln -s $((365 * 86400)) clock
	KTR_DIR=${KTR_DIR}ahead LD_PRELOAD=$KTR_BUILD/tests/faults/libshim.so SHIM_CLOCK=$WORK/clock \
		ASAN_OPTIONS+=:verify_asan_link_order=0 emit -n 10
	ktrctl -s right.sock log gen now
	eventually holds 10 hub.sock --host ahead
	eventually has_message '^now$' hub.sock
	crash hub
	start_collector hub --config hub.conf
	KTR_DIR=${KTR_DIR}right emit -n 10
	eventually holds 10 hub.sock --windows --host right
}

test_wrong_triggers_name_their_line() {
	configure d '' '[trigger t]' 'before = 1s'
	refused 1 'd.conf:2: the trigger would match every event' ktrd --config d.conf --check
	configure d '[trigger t]' 'grep = x' 'budget = 1s'
	refused 1 'd.conf:1: the budget must .* one window of 5s' ktrd --config d.conf --check
	configure d '[trigger t]' 'grep = x' 'after = 2h'
	refused 1 'd.conf:3: after: .* at most 1h' ktrd --config d.conf --check
	configure d '[trigger t]' 'grep = x' '[trigger t]'
	refused 1 'd.conf:3: line 1 has a trigger of this name' ktrd --config d.conf --check
	configure d '[forward 127.0.0.1]' 'send = windows'
	refused 1 'd.conf:1: send = windows would send nothing' ktrd --config d.conf --check
}

run_tests "$@"
