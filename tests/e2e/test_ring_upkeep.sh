#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# What readers do for programs that make no system calls: free the images of
# dead children and the blocks of slow rings, and cope with files that are
# removed, forbidden or shared with another daemon.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"
PATH=$KTR_BUILD/tests/library:$PATH

waiting() {
	exec "$@" <>input
}

start_lab() {
	[[ -p input ]] || mkfifo input
	start_ktrd "${1:-lab}" --source "$KTR_DIR" --mask all
}

# takes_at_most KIB: the ring files together.
takes_at_most() {
	(($(du -ck "$KTR_DIR"/*.ring | tail -n 1 | cut -f1) <= $1))
}

# has COUNT REGEX SOURCE: so many lines of its JSON match.
has() {
	[[ $(exported "$3" --format json | matching -cE "$2") == "$1" ]]
}

# ends_in SOURCE: how many of its streams have ended in each way.
ends_in() {
	ktrctl -s "$1" list | awk 'NR > 1 { print $NF }' | sort | uniq -c | xargs
}

test_children_of_a_living_parent_end_and_are_freed() {
	start_lab
	start parent waiting hardship children 300
	eventually has 300 child lab.store
	eventually takes_at_most 140
	eventually prints '270 clean 30 unclean' ends_in lab.store
	echo >input
	finish parent
	eventually has_files 0 "$KTR_DIR" '*.ring'
	equal 0 "$(lost lab.store)"
}

test_without_a_daemon_children_keep_the_newest_and_count_the_rest() {
	KTR_MASK=all hardship children 700 </dev/null >/dev/null
	exported "$KTR_DIR" --format json >all.json
	grep -q 'child 699' all.json
	(($(grep -c child all.json) <= 512))
	equal 700 "$(jq -s 'map(.lost // 1) | add' all.json)"
}

test_children_that_find_no_room_are_gaps_with_their_names() {
	start_lab
	freeze lab
	(
		ulimit -f 6144
		hardship children 30 </dev/null >/dev/null
	)
	kill -CONT "${pids[lab]}"
	eventually has 30 'child|"reason":"no-ring"' lab.store
	exported lab.store --format json >all.json
	equal 30 "$(jq .pid all.json | sort -u | wc -l)"
	equal '1 limit hardship' "$(jq -r 'select(.reason) | "\(.lost) \(.cause) \(.comm)"' all.json | sort -u)"
}

test_an_idle_ring_gives_its_memory_back_and_keeps_its_newest() {
	start_lab
	start app waiting emit -w -t 1 -n 100000
	eventually test -s app.out
	eventually holds 100000 lab.store
	eventually takes_at_most 740
	matches ' event 0 99999 ' "$(ktrctl -s "$KTR_DIR" show | sed -n 1p)"
	matches '^events ([0-9]{5}) lost ([0-9]+)$' "$(exported "$KTR_DIR" | audit)"
	equal 100000 $((BASH_REMATCH[1] + BASH_REMATCH[2]))
	has 0 damaged "$KTR_DIR"
}

test_more_programs_than_the_daemon_has_descriptors() {
	local i
	mkfifo input
	for i in {1..70}; do
		KTR_MASK=all start "app$i" waiting emit -w -t 1 -n 2 -f "$i"
	done
	start lab sh -c 'ulimit -n 64 && exec "$@"' - ktrd --socket lab.sock --source "$KTR_DIR" --store lab.store
	eventually holds 140 lab.store
	equal 0 "$(lost lab.store)"
}

test_a_stalled_daemon_misses_nothing_that_another_has_stored() {
	start_lab first
	start_lab second
	freeze second
	emit -t 1 -n 5
	start parent waiting hardship children 20
	eventually has 25 message first.store
	stop first
	start_lab first
	kill -CONT "${pids[second]}"
	eventually has 25 message second.store
	echo >input
	eventually has_files 0 "$KTR_DIR" '*.ring'
}

test_a_removed_ring_file_is_a_gap_once_the_daemon_stops() {
	start_lab
	start app waiting emit -w -t 1 -n 5
	eventually holds 5 lab.sock
	rm "$KTR_DIR"/*.ring
	eventually logged lab 'was removed while its program runs'
	stop lab
	has 1 '"cause":"removed"' lab.store
}

test_a_file_removed_before_the_daemon_came_is_read_or_is_a_gap() {
	[[ $(uname) == Linux ]] || skip 'FreeBSD cannot find such a file'
	mkfifo input
	KTR_MASK=all start app waiting emit -w -t 1 -n 5
	eventually test -s app.out
	rm "$KTR_DIR"/*.ring
	start_lab
	if head -c 1 "/proc/${pids[app]}/map_files/$(awk '/[.]ring / { print $1; exit }' "/proc/${pids[app]}/maps")" >/dev/null 2>&1; then
		eventually holds 5 lab.store
	else
		eventually has 1 '"cause":"removed"' lab.store
	fi
}

evaluates() {
	echo word >input
	[[ $(tail -n 1 app.out) == "word $1" ]]
}

test_sysctl_reaches_a_program_whose_directory_was_removed() {
	start_lab
	start app waiting lifecycle echo
	eventually evaluates 2
	# The daemon would fill the directory again before rm has removed it.
	freeze lab
	rm -r "$KTR_DIR"
	kill -CONT "${pids[lab]}"
	eventually logged lab 'reading the new one'
	ktrctl -s "$KTR_DIR" sysctl mask=net >/dev/null
	eventually evaluates 1
	stop lab
	[[ $(uname) == Linux && $EUID == 0 ]] || return 0
	ktrctl -s "$KTR_DIR" sysctl mask=none >/dev/null
	eventually evaluates 0
}

test_a_forbidden_file_is_a_gap_unless_it_has_no_event() {
	local -a reader=()
	((EUID != 0)) || reader=(setpriv '--bounding-set=-dac_override,-dac_read_search')
	((EUID != 0)) || [[ $(uname) == Linux ]] || skip 'root may read anything'
	KTR_MASK=all emit -n 5
	emit -n 5
	chmod 0 "$KTR_DIR"/*.ring
	equal 'unreadable no-permission' \
		"$("${reader[@]}" ktrctl -s "$KTR_DIR" export --format json 2>/dev/null | jq -r '"\(.reason) \(.cause)"')"
}

test_alq_counts_what_was_reaped_before_it_was_written() {
	local written failed
	[[ $(uname) == Linux ]] || skip 'it finds the writer in /proc'
	ktrctl sysctl mask=all "alq_file=$WORK/alq" alq_enable=1 >/dev/null
	# The writer cannot be replaced while this shell holds its lock.
	kill -KILL "$(find /proc/[0-9]*/fd -lname "$WORK/alq" 2>/dev/null | cut -d/ -f3 || true)"
	exec {lock}<"$KTR_DIR/alq.lock"
	flock "$lock"
	hardship children 600 </dev/null >/dev/null
	exec {lock}<&-
	ktrctl sysctl alq_enable=0 >/dev/null
	read -r written failed < <(ktrctl sysctl -n alq_cnt alq_failed | xargs)
	((failed > 0))
	equal 600 $((written + failed))
	equal "$failed" "$(lost alq)"
}

# Together the two rings need more than the 256 MiB at which small rings stop.
long_test_two_busy_rings_each_grow_while_ktrd_is_stalled() {
	start_ktrd local --source "$KTR_DIR" --mask all
	freeze local
	emit -t 2 -n 4000000
	kill -CONT "${pids[local]}"
	eventually has_files 0 "$KTR_DIR" '*.ring'
	matches ' 8000000 events, 0 in gaps' "$(ktrctl verify local.store)"
}

run_tests "$@"
