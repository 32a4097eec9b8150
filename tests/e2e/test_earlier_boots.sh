#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# What ktrd adds to earlier boots, and how it ends them. Boots are simulated by
# changing the boot id. The directory "root" stands for what they leave, and the
# file "kmsg" for the kernel's log. tests/vm does the same with real deaths.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"
PANIC='Kernel panic - not syncing: the end'
SAW_NOTHING=0 SAW_PANIC=4 SAW_SHUTDOWN=9
PSTORE=root/sys/fs/pstore ARCHIVE=root/var/lib/systemd/pstore
INSTANCE=root/sys/kernel/tracing/instances/kept

begin() {
	has_mount_namespaces || skip 'no mount namespaces, to change the boot id in'
	mkdir -p root/{dev,proc} $PSTORE $ARCHIVE
	start_collector hub
	certify lab sender
}

# records BOOT LINES [TEXT...]: that many plain lines, then those, 10 ms apart.
records() {
	local seq=0 text
	for text in $(seq -f 'line%.0f' "$2") "${@:3}"; do
		echo "4,$seq,$((1000000 + 10000 * seq + $1)),-;$text"
		seq=$((seq + 1))
	done
}

# as_pstore FIRST LAST: those of the records on standard input, as pstore has them.
as_pstore() {
	sed -nE "$1,$2"'s/^4,[0-9]+,1([0-9]{6}),-;/<4>[    1.\1] /p'
}

# boot_lab BOOT LINES [OPTION...]: returns once the collector has those lines.
boot_lab() {
	records "$1" "$2" >kmsg
	start lab run_ktrd_in_boot "$1" --store lab.store --socket lab.sock --source kmsg \
		--tls lab.tls --forward "$(address_of hub)" "${@:3}"
	eventually daemon_is_ready lab
	eventually has_message "^line$2\$" hub.sock --boot "b007000$1"
}

# said BOOT [FILTER...]: that boot's messages at the collector, on one line.
said() {
	messages hub.sock --boot "b007000$1" "${@:2}" | paste -sd ' '
}

ends() {
	must_not_crash ktrctl -s hub.sock list --json --boot "b007000$1" 2>/dev/null |
		jq -r '.cause // .end' | xargs
}

# A new line shows that the collector has had all that the sender did before it.
settle() {
	echo '4,900,1900000,-;settled' >>kmsg
	eventually has_message '^settled$' hub.sock --boot "b007000$1"
}

# Boot 1 dies with two lines and steps in its store, and four at the collector.
die_with_the_collector_ahead() {
	kept_boot 1 2 $SAW_NOTHING </dev/null >rings
	boot_lab 1 2 --source rings
	eventually has_message '^line2$' lab.store
	eventually has_message '^step 1$' lab.store
	crash lab
	cp -a lab.store synced
	kept_boot 1 4 $SAW_NOTHING </dev/null >rings
	boot_lab 1 4 --source rings
	eventually has_message '^step 3$' hub.sock
	crash lab
	rm -r lab.store
	mv synced lab.store
}

has_all_of_the_first_boot() {
	eventually prints 'panic panic' ends 1
	equal 'step 0 step 1 step 2 step 3 step 4 step 5' "$(said 1 --class dev)"
	equal "line1 line2 line3 line4 line5 $PANIC" "$(said 1 --class log)"
	ktrctl -s hub.sock export --strict --boot b0070001 >/dev/null
	equal 0 "$(matching -c cloned hub.log)"
}

test_reserved_memory_completes_the_old_streams_once() {
	begin
	die_with_the_collector_ahead
	records 1 5 "$PANIC" | kept_boot 1 6 $SAW_PANIC >root/dev/ktr-last
	boot_lab 2 1
	has_all_of_the_first_boot
	# A sender that has lost its store, or has none, sends it all again.
	crash lab
	boot_lab 2 1 --store none
	eventually logged lab 'recovered 12 events'
	settle 2
	has_all_of_the_first_boot
}

test_a_late_module_is_read_after_root_is_given_up() {
	local -a user=()
	begin
	((EUID != 0)) || user=(--user nobody)
	chmod 755 .
	echo 'quiet reserve_mem=32M:4096:ktr' >root/proc/cmdline
	boot_lab 2 1 "${user[@]}"
	records 1 1 'watchdog: BUG: soft lockup - CPU#0 stuck for 26s! [insmod:9]' \
		'Kernel panic - not syncing: softlockup: hung tasks' |
		kept_boot 1 2 $SAW_PANIC >root/dev/ktr-last
	chmod 400 root/dev/ktr-last
	touch root/dev/ktr
	eventually prints 'lockup lockup' ends 1
	equal 'step 0 step 1' "$(said 1 --class dev)"
}

long_test_two_boots_in_which_no_daemon_ran_come_before_this_one() {
	begin
	records 1 1 | kept_boot 1 1 $SAW_NOTHING >root/dev/ktr-last2
	records 2 1 | kept_boot 2 2 $SAW_SHUTDOWN >root/dev/ktr-last
	boot_lab 3 1
	eventually prints 'shutdown shutdown' ends 2
	eventually prints 'reset reset' ends 1
	equal $'step 0\nstep 1' "$(messages hub.sock --boot -1 --class dev)"
	equal 'step 0' "$(messages hub.sock --boot -2 --class dev)"
}

long_test_a_reset_is_no_clone_and_gives_way_to_a_later_finding() {
	begin
	die_with_the_collector_ahead
	boot_lab 2 1
	eventually prints 'reset reset' ends 1
	stop lab
	records 1 5 "$PANIC" | kept_boot 1 6 $SAW_PANIC >root/dev/ktr-last
	boot_lab 2 1
	has_all_of_the_first_boot
}

test_a_stop_a_shutdown_and_a_reset_are_told_apart() {
	begin
	boot_lab 1 1
	stop lab
	boot_lab 2 1
	kill -USR1 "${pids[lab]}"
	finish lab
	boot_lab 3 1
	eventually prints shutdown ends 2
	stop lab
	# The log stays quiet, and so keeps the mark of that stop.
	cp lab.store/.state/boots stopped
	boot_lab 3 1
	eventually differ lab.store/.state/boots stopped
	crash lab
	boot_lab 4 1
	eventually prints reset ends 3
	equal stopped "$(ends 1)"
}

differ() {
	! cmp -s "$1" "$2"
}

test_pstore_gives_each_line_once_to_the_right_boot() {
	local dump=$ARCHIVE/1700000000/002
	begin
	die_with_the_collector_ahead
	mkdir -p $dump
	records 1 5 "$PANIC" >all
	{ echo 'Panic#2 Part1' && as_pstore 4 6 <all; } >$dump/dmesg-efi_pstore-170000000001002
	{ echo 'Panic#2 Part2' && as_pstore 1 3 <all; } >$dump/dmesg-efi_pstore-170000000002002
	cat $dump/dmesg-* >$dump/dmesg.txt
	as_pstore 2 6 <all | cut -c 4- >$PSTORE/console-ramoops-0
	{ echo 'Panic#1 Part1' && records 7 8 'Kernel panic - not syncing: long ago' | as_pstore 1 9; } >$PSTORE/dmesg-ramoops-0
	touch -d 2020-01-01 $PSTORE/dmesg-ramoops-0
	boot_lab 2 1
	eventually prints 'panic panic' ends 1
	eventually has_message '^line1$' lab.store --boot b0070002
	crash lab
	boot_lab 3 1
	eventually prints reset ends 2
	equal "line1 line2 line3 line4 line5 $PANIC" "$(said 1 --class log)"
	equal line1 "$(said 2)"
	equal 4 "$(ktrctl -s hub.sock list --json | wc -l)"
	equal 5 "$(files root '*')"
}

long_test_a_dump_that_does_not_reach_back_is_placed_by_its_time() {
	begin
	boot_lab 1 1
	stop lab
	{ echo 'Panic#1 Part1' && records 1 5 "$PANIC" | as_pstore 5 6; } >$PSTORE/dmesg-ramoops-0
	touch -d "$(ktrctl -s lab.store list --json | jq -r .last)" $PSTORE/dmesg-ramoops-0
	boot_lab 2 1
	eventually prints panic ends 1
	equal "line1 line5 $PANIC" "$(said 1)"
	matches 'lost .*lapped' "$(exported hub.sock --boot b0070001)"
}

long_test_without_a_store_a_panic_in_pstore_is_a_stream_of_its_own() {
	begin
	boot_lab 1 2 --store none
	crash lab
	{ echo 'Panic#1 Part1' && records 1 2 "$PANIC" 'Call Trace:' | as_pstore 1 4; } >$PSTORE/dmesg-ramoops-0
	boot_lab 2 1 --store none
	eventually has_message '^Call Trace:$' hub.sock
	equal 1 "$(messages hub.sock | matching -c line2)"
	equal "$PANIC" "$(messages hub.sock --grep panic)"
}

# keep_in_ftrace CLOCK LINE...: boot 1 dies, and leaves these in an instance.
keep_in_ftrace() {
	begin
	boot_lab 1 2
	eventually has_message '^line2$' lab.store
	crash lab
	mkdir -p $INSTANCE
	printf 'ffffffff81000000\t[kernel]\n' >$INSTANCE/last_boot_info
	echo "[$1] counter" >$INSTANCE/trace_clock
	{
		echo '# tracer: nop'
		printf '         a-b [2]-8       [001] d..1.     %s\n' "${@:2}"
	} >$INSTANCE/trace
}

test_a_persistent_instance_of_ftrace_is_taken_once() {
	keep_in_ftrace global '1.000006: console: line1' '1.010006: console: line2' \
		'1.400000: console: line3' '1.500000: sched_switch: prev_comm=sh' \
		"1.500100: console: msg=$PANIC"
	boot_lab 2 1
	eventually prints 'panic panic' ends 1
	eventually has_message '^sched_switch' lab.store
	eventually has_message '^line1$' lab.store --boot b0070002
	crash lab
	boot_lab 3 1
	eventually prints reset ends 2
	equal "line1 line2 line3 sched_switch: prev_comm=sh $PANIC" "$(said 1)"
	equal '1 8' "$(exported hub.sock --format json --class sched | jq -r '"\(.cpu) \(.tid)"')"
}

long_test_an_instance_with_another_clock_gives_only_the_last_words() {
	keep_in_ftrace local '0.100000: console: line2' "0.200000: console: $PANIC"
	boot_lab 2 1
	eventually prints 'panic panic' ends 1
	equal "line1 line2 $PANIC" "$(said 1)"
}

run_tests "$@"
