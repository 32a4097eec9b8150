#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# The events around each match, the newest N, and export's lines from tail.
# grep(1) on a plain export says what the context must be.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

export KTR_MASK=all KTR_ENTRIES=4096

# Prints each event's index, and "--" between groups, on one line.
indexes() {
	sed -nE 's/.*event [0-9]+ ([0-9]+) .*/\1/p; /^--$/p' | paste -sd' ' -
}

# prints EXPECTED FILE
prints() {
	[[ $(indexes <"$2") == "$1" ]]
}

daemon_holds() {
	ktrctl -s d.sock export >held 2>/dev/null && prints "$1" held
}

test_context_is_what_grep_gives() {
	local pattern='event [01] (0|7|9|20|49) ' options
	ktrctl record -o t.ktr -- emit -t 2 -n 50 2>/dev/null
	ktrctl -s t.ktr export >all
	for options in '-C 2' '-B 3' '-A 1' '-C 4 -A 0'; do
		# shellcheck disable=SC2086
		ktrctl -s t.ktr export --grep "$pattern" $options | cmp - <(grep -E $options "$pattern" all)
	done
	ktrctl -s t.ktr export --grep "$pattern" --context 3 --same-thread >own
	for options in 0 1; do
		grep ": event $options " own | cmp - <(grep ": event $options " all |
			grep -EC 3 "$pattern" | grep -vx -- --)
	done
	grep -vx -- -- own | cmp - <(grep -Fxf own all)
}

test_counts_are_of_matches_and_times_bound_the_context() {
	local where='arg1==10 || arg1==30 || arg1==32' time
	emit -n 50
	equal '49 48 47' "$(ktrctl show -n 3 | indexes)"
	equal '33 32 31 30 29 -- 11 10 9' "$(ktrctl show --where "$where" -C 1 | indexes)"
	equal '33 32 31 30 29 -- 11 10 9' "$(ktrctl dump --where "$where" -C 1 | indexes)"
	equal '32 31 30 29' "$(ktrctl show -n 1 --where "$where" --before 3 | indexes)"
	ktrctl show -n 2 --where "$where" -A 1 | cmp - <(ktrctl show --where 'arg1>=30 && arg1<=33')
	equal '0 1 0' "$(ktrctl export --format json --where arg1==10 -C 1 |
		jq 'if .context then 0 else 1 end' | paste -sd' ' -)"
	time=$(ktrctl export --where arg1==10 | cut -d' ' -f1)
	ktrctl export --where arg1==10 -C 50 --since "$time" | cmp - <(ktrctl export --since "$time")
	refused 2 'same-thread needs --before' ktrctl show --same-thread
	refused 2 "'5s' is not a number of events from 0 to 100000" ktrctl show -C 5s
	refused 2 'from 0 to 100000' ktrctl export --before 100001
	refused 2 "'x' is not a number or 'all'" ktrctl show -n x
}

test_tail_of_a_daemon_gives_context_in_the_lines_of_export() {
	local where='arg1==3 || arg1==8'
	start_ktrd d --source "$KTR_DIR"
	emit -n 12
	eventually daemon_holds "$(echo {0..11})"
	start t ktrctl -s d.sock tail -n 1 --format text --where "$where" -C 1
	start plain ktrctl -s d.sock tail -n all --format text
	start json ktrctl -s d.sock tail -n all --format json
	eventually prints '7 8 9' t.out
	emit -f 1 -n 12
	eventually prints '7 8 9 -- 2 3 4 -- 7 8 9' t.out
	eventually prints "$(echo {0..11} {0..11})" plain.out
	ktrctl -s d.sock export | cmp - plain.out
	ktrctl -s d.sock export --format json >all.json
	eventually cmp -s all.json json.out
	stop t
	stop plain
	stop json
	stop d
	refused 2 "'ktr' cannot be followed; use text or json" ktrctl tail --format ktr
	refused 2 'disagree' ktrctl tail --format text --json
}

# With a count, reading starts a million events before the oldest match.
long_test_a_count_in_a_long_history() {
	KTR_ENTRIES=1200000 emit -n 1100000
	equal '1099991 1099990 1099989 -- 1050001 1050000 1049999' \
		"$(ktrctl show -n 2 --where 'arg1==5 || arg1==1050000 || arg1==1099990' -C 1 | indexes)"
	ktrctl show -n all -C 1 >shown 2>said
	matches 'exceed 256 MiB' "$(<said)"
	equal 1099999 "$(head -n 1 shown | indexes)"
}

run_tests "$@"
