#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# "export --format ktr": a cut must read back as the export that it was made
# from, and hold nothing else.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

export KTR_MASK=all KTR_ENTRIES=20000

# reads_back SOURCE OPTION...: leaves the cut in cut.ktr.
reads_back() {
	ktrctl -s "$@" export -o cut.ktr 2>/dev/null
	matches 'sound: 1 file' "$(ktrctl verify cut.ktr)"
	ktrctl -s "$@" export --format json 2>/dev/null | sed 's/,"context":true//' | sort >wanted
	ktrctl -s cut.ktr export --format json 2>/dev/null | sort | cmp - wanted
}

# Prints the host, the process and the end of each stream.
ends() {
	ktrctl -s "$1" list --json | jq -c '[.host, .pid, .end, .cause]' | sort
}

has_ended() {
	[[ $(ends "$1" 2>/dev/null | grep -c clean) == "$2" ]]
}

test_a_cut_keeps_gaps_and_ends() {
	KTR_ENTRIES=16 emit -n 5000
	start victim emit -t 2 -f 1 -n 5000 -s -k 9
	finish victim 137 2>/dev/null
	reads_back "$KTR_DIR"
	reads_back "$KTR_DIR" --where 'arg1==4990' -C 2 --same-thread
	reads_back "$KTR_DIR" --where 'arg1==4990'
	equal 3 "$(grep -c '"message"' wanted)"
	equal 1 "$(grep -c overwritten wanted)"
	equal "$(ends "$KTR_DIR")" "$(ends cut.ktr)"
	equal unclean "$(ktrctl -s cut.ktr why --json | jq -r .end)"
	refused 1 'the output has gaps' ktrctl -s cut.ktr export --strict
	reads_back "$KTR_DIR" --pid 1 --host none
	equal 0 "$(wc -l <wanted)"
}

test_a_cut_holds_no_text_of_other_events() {
	emit -n 1
	ktrctl sysctl mask=gen >/dev/null
	ktrctl log gen public-words
	ktrctl log gen secret-words
	ktrctl export --format ktr >all.ktr
	ktrctl export --format ktr --grep public >some.ktr
	equal 1 "$(grep -ac secret-words all.ktr)"
	equal 1 "$(grep -ac emit.c all.ktr)"
	equal 1 "$(grep -ac public-words some.ktr)"
	equal 0 "$(matching -acE 'secret|emit' some.ktr)"
}

test_a_cut_is_not_written_to_a_terminal() {
	emit -n 1
	matches 'ktr trace is not text; name a file with -o' \
		"$(terminal 24x200 -- ktrctl export --format ktr 2>&1)"
	matches 'ktr trace is not text' "$(terminal 24x200 -- ktrctl export --format ktr -o - 2>&1)"
}

test_a_cut_may_span_hosts() {
	local host
	mkdir fleet
	for host in b a c; do
		start_ktrd d --source "$KTR_DIR" --name "$host"
		emit -n 300
		eventually has_ended d.sock 1
		stop d
		mv "d.store/$host" fleet
		rm -r d.store "$KTR_DIR"
	done
	reads_back fleet --where 'arg1<200'
	equal 600 "$(wc -l <wanted)"
	equal "$(ends fleet)" "$(ends cut.ktr)"
	equal 200 "$(ktrctl -s cut.ktr export --host b | grep -c ' b emit')"
	equal 600 "$(ktrctl -s cut.ktr -s cut.ktr export | wc -l)"
	start t ktrctl -s cut.ktr tail -n 1
	eventually grep -q '^c .*event 0 199 ' t.out
	stop t
	head -c "$(($(wc -c <cut.ktr) - 500))" cut.ktr >short.ktr
	ktrctl verify short.ktr >said && fail 'verify took a cut that lacks its end'
	matches 'the part of host c is cut short' "$(<said)"
	ktrctl -s short.ktr export >kept 2>said
	matches 'the part of host c is cut short' "$(<said)"
	equal 400 "$(grep -cE ' [ab] emit' kept)"
	equal 1 "$(grep -c ' c --- lost an unknown number' kept)"
}

run_tests "$@"
