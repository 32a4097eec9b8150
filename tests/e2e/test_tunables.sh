#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# What each tunable does to programs, set in the environment or by ktrctl.
# Tunables change while programs record, and that must lose nothing uncounted.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

tune() {
	ktrctl sysctl "$@" >/dev/null
}

# The indexes of emit's events that show has, newest first.
shown() {
	ktrctl -s "$KTR_DIR" show 2>/dev/null | awk '$3 == "event" { print $5 }' | xargs
}

# Starts a program that traces each word that `tell` gives it.
start_echo() {
	mkfifo words
	# shellcheck disable=SC2016 # the inner shell expands it
	start echo sh -c 'exec "$0" echo <words' "$KTR_BUILD/tests/library/lifecycle"
	exec {words}>words
}

end_echo() {
	exec {words}>&-
	finish echo
}

tell() {
	printf '%s\n' "$@" >&"$words"
	eventually grep -q "^${*: -1} " echo.out
}

told() {
	ktrctl -s "$KTR_DIR" show 2>/dev/null | awk '$3 == "net" { print $4 }' | xargs
}

test_verbose_prints_each_event_as_well() {
	export KTR_MASK=gen
	equal '' "$(emit -n 1 2>&1)"
	matches $'^cpu[0-9]+ event 0 0 [0-9]+\ncpu[0-9]+ event 0 1 [0-9]+$' \
		"$(KTR_VERBOSE=1 emit -n 2 2>&1 >/dev/null)"
	matches $'^cpu[0-9]+ [^ ]*emit\\.c\\.[0-9]+\tevent 0 0 [0-9]+$' \
		"$(KTR_VERBOSE=2 emit -n 1 2>&1 >/dev/null)"
	equal '' "$(KTR_VERBOSE=1 emit -c net 2>&1; KTR_VERBOSE=1 KTR_CPUMASK=0 emit 2>&1)"
	holds 4 "$KTR_DIR"
	KTR_VERBOSE=1 emit -t 4 -n 500 2>lines
	equal 'events 2000 lost 0' "$(sed -E 's/^cpu[0-9]+/:/' lines | audit)"
}

test_verbose_changes_in_a_running_program() {
	tune mask=net
	start_echo
	tell a
	tune verbose=1
	tell b
	tune verbose=2
	tell c
	tune verbose=0
	tell d
	matches $'^cpu[0-9]+ net b\ncpu[0-9]+ [^ ]+\\.c\\.[0-9]+\tnet c$' "$(<echo.log)"
	equal 'd c b a' "$(told)"
	end_echo
}

test_clear_empties_living_and_dead_rings() {
	tune mask=gen,net
	emit -n 2
	start_echo
	tell a
	tune clear=0
	equal '1 0 a' "$(shown) $(told)"
	tune clear=1
	equal ' 0' "$(shown)$(told) $(ktrctl sysctl -n clear)"
	tell b
	equal b "$(told)"
	end_echo
}

test_entries_may_be_any_number() {
	local entries
	for entries in 1 3 1000 5001; do
		rm -rf "$KTR_DIR"
		KTR_MASK=gen KTR_ENTRIES=$entries emit -n 9000 -s
		equal "$(seq 8999 -1 $((9000 - entries)) | xargs)" "$(shown)"
	done
	rm -rf "$KTR_DIR"
	tune mask=gen entries=8388608
	emit -n 2
	equal '1 0' "$(shown)"
	refused 1 '1 to 8388608' ktrctl sysctl entries=8388609
	equal 8388608 "$(ktrctl sysctl -n entries)"
}

test_resizing_keeps_the_newest() {
	tune mask=net entries=300
	start_echo
	tell {1..1000}
	tune entries=50000
	tell 1001
	matches "^$(seq 1001 -1 701 | xargs)" "$(told)"
	tune entries=3
	equal '1001 1000 999' "$(told)"
	tell 1002
	equal '1002 1001 1000' "$(told)"
	end_echo
}

accounts_for() {
	local delivered lost
	read -r _ delivered _ lost < <(ktrctl -s "$2" export --format json | audit)
	((delivered > 0 && delivered + lost == $1))
}

test_resizing_and_clearing_under_load_lose_nothing_uncounted() {
	local rounds=0 sizes=(1 70000 33 5000)
	start_ktrd lab --source "$KTR_DIR" --mask gen
	start busy emit -t 4 -n 50000 -r 50000 -s
	while running busy || ((rounds < 4)); do
		tune entries="${sizes[rounds++ % 4]}" clear=1
		ktrctl -s "$KTR_DIR" export 2>/dev/null | audit >/dev/null
	done
	finish busy
	eventually has_files 0 "$KTR_DIR" '*.ring'
	stop lab
	accounts_for 200000 lab.store
}

test_only_the_cpus_in_the_mask_record() {
	local cpu
	cpu=$(taskset -pc $$ | sed 's/.*[ ,-]//')
	tune mask=gen "cpumask=cpus:$((cpu + 1))"
	taskset -c "$cpu" emit -n 1
	holds 0 "$KTR_DIR"
	KTR_CPUMASK=cpus:$cpu taskset -c "$cpu" emit -n 2
	tune "cpumask=cpus:$cpu"
	taskset -c "$cpu" emit -n 3
	holds 5 "$KTR_DIR" --cpu "$cpu"
}

test_the_environment_overrides_the_directory() {
	local variable
	tune mask=net entries=1 verbose=1 cpumask=0
	equal '' "$(KTR_MASK=gen KTR_ENTRIES=3 KTR_VERBOSE=0 KTR_CPUMASK=all emit -n 5 2>&1)"
	equal '4 3 2' "$(shown)"
	equal '2 1 1' "$(ktrctl sysctl -n mask entries verbose | xargs)"
	for variable in KTR_MASK KTR_CPUMASK KTR_ENTRIES KTR_VERBOSE; do
		refused 0 "ignoring $variable: 'lokc'" env "$variable=lokc" emit
	done
}

# writes_back: every writable tunable of KTR_SOURCE takes what it reads as.
writes_back() {
	local name before
	before=$(ktrctl sysctl -a)
	for name in mask cpumask entries clear verbose; do
		tune "debug.ktr.$name=$(ktrctl sysctl -n "$name")"
	done
	equal "$before" "$(ktrctl sysctl -a)"
}

test_what_is_read_can_be_written_back_from_anywhere() {
	certify lab server
	certify root admin
	start_ktrd lab --source "$KTR_DIR" --tls lab.tls --listen 127.0.0.1:0
	export KTR_SOURCE KTR_TLS=root.tls
	for KTR_SOURCE in "$KTR_DIR" lab.sock "tls://$(address_of lab)"; do
		equal '2 18446744073709551615' "$(ktrctl sysctl -n version compile | xargs)"
		refused 1 'read only' ktrctl sysctl compile=1
		tune mask=all,-gen cpumask=cpus:0,65 entries=77 verbose=2
		matches '^18446744073709551614 1,2(,0)+ 77 2$' \
			"$(ktrctl -s "$KTR_DIR" sysctl -n mask cpumask entries verbose | xargs)"
		writes_back
		tune mask=none cpumask=all entries=1 verbose=0
		writes_back
	done
	stop lab
}

run_tests "$@"
