#!/usr/bin/env bash
# What people give ktrctl: several sources, times that were printed elsewhere,
# the names of output files, other programs' dumps and files that are no trace.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

# last_words KTRCTL_ARGUMENT...: the last word of each line.
last_words() {
	ktrctl "$@" | awk '{ print $NF }' | xargs
}

two_files() {
	local word
	for word in one two; do
		ktrctl record -o "$word.ktr" -- ktrctl log gen "$word" 2>/dev/null
	done
}

test_several_sources_are_read_as_one() {
	two_files
	equal 'one two' "$(last_words -s two.ktr -s one.ktr export)"
	equal 'two one ---' "$(last_words -s one.ktr -s two.ktr show)"
	equal 2 "$(ktrctl -s one.ktr -s two.ktr list --json | wc -l)"
	equal 2 "$(ktrctl -s one.ktr -s two.ktr status --json | wc -l)"
	equal 2 "$(ktrctl -s one.ktr -s two.ktr verify | grep -c sound)"
	refused 1 'absent: No such file' ktrctl -s one.ktr -s absent export
	refused 1 'is the source' ktrctl -s one.ktr -s two.ktr export --format text -o two.ktr
	refused 2 'sysctl cannot take several' ktrctl -s one.ktr -s two.ktr sysctl mask
	refused 2 'enable changes one source' ktrctl -s one.ktr -s two.ktr tail --enable net
	refused 2 'takes one file' ktrctl dump -i one.ktr -i two.ktr
}

test_an_event_in_two_sources_is_shown_once() {
	two_files
	cp one.ktr copy.ktr
	equal 'one two' "$(last_words -s one.ktr -s two.ktr -s copy.ktr export)"
	start_ktrd local --source "$KTR_DIR" --mask all
	emit -n 50
	eventually holds 50 local.store
	equal 50 "$(events "$KTR_DIR" -s local.store -s local.sock)"
}

test_segments_that_are_not_adjacent_have_a_gap_between_them() {
	local round segments
	compile lines <<-'EOF'
		#include <stdio.h>
		#include <ktr/ktr.h>
		int main(void)
		{
			for (int i = 0; getchar() != EOF; i++)
				CTR1(KTR_GEN, "an event %d", i);
		}
	EOF
	mkfifo input
	KTR_MASK=all start lines bash -c 'exec ./lines <>input'
	for round in 1 2 3; do
		start_ktrd local --source "$KTR_DIR"
		printf 1234567 >input
		eventually holds $((7 * round)) local.store
		stop local
	done
	segments=(local.store/*/*.ktr)
	equal 3 "${#segments[@]}"
	equal 'null 7 null' "$(exported "${segments[2]}" -s "${segments[0]}" --format json |
		jq .lost | uniq | xargs)"
	equal null "$(exported "${segments[2]}" -s "${segments[0]}" -s "${segments[1]}" --format json |
		jq .lost | uniq)"
}

test_every_printed_time_is_taken() {
	local time first last
	export TZ=NPT-5:45
	two_files
	for time in "$(ktrctl -s two.ktr show /V | awk 'NR == 1 { print substr($3, 1, 19) }')" \
		"$(ktrctl -s two.ktr dump -qt | awk '{ print $2 }')"; do
		equal two "$(last_words -s one.ktr -s two.ktr export --since "$time")"
		equal two "$(last_words -s one.ktr -s two.ktr export --around "$time,1us")"
	done
	read -r _ _ _ first last _ < <(ktrctl -s two.ktr list | tail -n 1)
	equal two "$(last_words -s two.ktr export --since "$first" --until "$last")"
	equal two "$(last_words -s two.ktr export --around "${first/./,},1s")"
}

# dump CPU_1_LAG: "ktrdump -ct" of two CPUs that take turns.
dump() {
	local i
	echo 'index  cpu timestamp        trace'
	for ((i = 9; i >= 0; i--)); do
		printf '%6d %3d %16d step %d\n' "$i" $((i % 2)) $((7000000000 + i * 1000 - i % 2 * $1)) "$i"
	done
}

test_a_stamp_in_ticks_is_taken() {
	dump 0 >ticks
	equal 4 "$(last_words -s ticks --clock-rate 2GHz export --around 7000004000,1ns)"
	equal '8 9' "$(last_words -s ticks --clock-rate 2GHz export --since 7000007500)"
}

test_a_lagging_counter_does_not_turn_a_dump_round() {
	local lag
	for lag in 30000 6000000000; do
		dump "$lag" >skewed
		equal "$(seq 0 9 | xargs)" "$(last_words -s skewed --clock-rate 2GHz export 2>&1)"
	done
}

test_a_schedgraph_file_from_dtrace_is_read() {
	local i
	for i in 1 2 3; do
		printf '%6d\t%d %d KTRGRAPH group:"load", id:"all", counter:"%d", attributes: "none"\n' \
			"$i" $((i % 2)) $((5000000900 - i * 100)) "$i"
	done >sched
	equal $'05.000000600Z cpu1\n05.000000700Z cpu0\n05.000000800Z cpu1' \
		"$(ktrctl -s sched --clock-rate 1GHz export 2>&1 | awk '{ print substr($1, 18), $4 }')"
	equal 3 "$(ktrctl -s sched --clock-rate 1GHz export --format schedgraph | grep -c 'counter:[123]')"
}

test_the_extension_chooses_the_format() {
	two_files
	ktrctl -s one.ktr export -o out.JSON
	equal one "$(jq -r .message out.JSON)"
	ktrctl -s one.ktr export -o out.pftrace
	ktrctl -s one.ktr export --format perfetto | cmp - out.pftrace
	ktrctl -s one.ktr export -o out.ktr
	ktrctl -s one.ktr export --format ktr | cmp - out.ktr
	refused 2 'no format has this extension.*--format' ktrctl -s one.ktr export -o out.csv
	[[ ! -e out.csv ]]
}

test_a_large_file_that_is_no_trace_is_refused() {
	truncate -s 3G zeros
	refused 1 'holds no trace' ktrctl -s zeros export
	seq 1 400000 >numbers
	refused 1 'holds no trace' ktrctl -s numbers export
	sed 's/$/ GET/' numbers >numbered
	refused 1 'holds no trace' ktrctl -s numbered export
	sed 's/^/word /' numbers >words
	refused 1 'holds no trace' ktrctl -s words export
	dump 0 >>words
	equal "$(seq 0 9 | xargs)" "$(last_words -s words --clock-rate 2GHz export)"
}

test_record_names_the_signal_that_killed_its_command() {
	local status=0
	# shellcheck disable=SC2016 # The inner shell expands it.
	{ ktrctl record -o t.ktr -- sh -c 'kill -TERM $$'; } 2>said || status=$?
	equal 143 "$status"
	matches 'sh was killed by signal 15 \(Terminated' "$(<said)"
}

test_programs_that_share_a_pid_have_their_own_tracks() {
	unshare -Urpf true 2>/dev/null || skip 'no pid namespaces'
	cp "$(command -v emit)" front
	cp front back
	KTR_MASK=all unshare -Urpf ./front -n 1
	KTR_MASK=all unshare -Urpf ./back -n 1
	equal 'front[1] back[1]' \
		"$(ktrctl export --format perfetto | grep -aoE '(front|back)\[1]' | sort -r | xargs)"
}

test_dump_repeats_its_header_when_a_second_host_comes() {
	local host
	start_collector hub
	for host in lab desk; do
		certify "$host" sender
		start_ktrd "$host" --source "$KTR_DIR-$host" --mask all --tls "$host.tls" --forward "$(address_of hub)"
		ktrctl -s "$KTR_DIR-$host" log gen "from $host"
		[[ $host == desk ]] || start dump ktrctl -s hub.sock dump -l
		eventually grep -q "from $host" dump.out
	done
	equal 'index ------ 0 host ---------------- desk' "$(awk '{ print $1 }' dump.out | xargs)"
}

run_tests "$@"
