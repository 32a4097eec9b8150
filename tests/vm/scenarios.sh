# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# The VM tests of the kernel $RELEASE, which run.sh has prepared. Each scenario
# boots one guest.
# shellcheck source=tests/e2e/lib.sh
. "${BASH_SOURCE[0]%/*}/../e2e/lib.sh"
# shellcheck source=tests/vm/kernels.sh
. "$SOURCE_DIR/tests/vm/kernels.sh"
# shellcheck source=tests/vm/machine.sh
. "$SOURCE_DIR/tests/vm/machine.sh"
# shellcheck source=tests/vm/dumps.sh
. "$SOURCE_DIR/tests/vm/dumps.sh"
RELEASE=${RELEASE:?use tests/vm/run.sh}
# Scenarios that do not depend on the kernel's version run on only the first or
# the last kernel, to save time.
FIRST_RELEASE=${FIRST_RELEASE:-$RELEASE}
LAST_RELEASE=${LAST_RELEASE:-$RELEASE}

# GUEST_TESTS picks among the guest's own scenarios.
test_the_module_in_the_guest() {
	local -a chosen
	read -ra chosen <<<"${GUEST_TESTS:-}"
	boot "$RELEASE" module.sh "${chosen[@]}" | sed -u 's/^/  /'
	judge
}

test_a_known_workload_reaches_the_collector() {
	local count pattern checked=0
	start_guest_collector
	boot "$RELEASE" stream.sh >guest.log
	judge
	stop collector
	ktrctl -s collector.store export --strict --host guest >events
	while read -r _ count pattern; do
		[[ $count != 0 || $pattern == silenced ]] || fail "no '$pattern' was made"
		equal "$count $pattern" "$(matching -c -- "$pattern" events) $pattern"
		checked=$((checked + 1))
	done < <(grep '^expect ' guest.log)
	equal 7 "$checked"
	equal 0 "$(matching -c 'id:"ktrd' events)"
}

is_hanging() {
	grep -qs 'ktr_die: hanging' console.log || exited guest_vm
}

# died BOOT DEATH CAUSE [TEXT]: checks what the collector's store says of a boot.
died() {
	local -a from=(-s collector.store) of=(--host guest --boot "$1")
	ktrctl "${from[@]}" export --strict "${of[@]}" --format json >events
	equal "step 1: stopping the queue before the $2
step 2: freeing 256 descriptors
step 3: restarting queue 0" "$(jq -r '.message | select(startswith("step "))' events)"
	equal dev,queue "$(jq -r 'select(.message | startswith("step 2")) | .class' events)"
	equal '' "$(jq -c 'if .class == "log" then .seq else [.time, .cpu, .message] end' events | sort | uniq -d)"
	equal "$3 $3" "$(ktrctl "${from[@]}" list "${of[@]}" --json | jq -r .cause | xargs)"
	ktrctl "${from[@]}" why "${of[@]}" --json >answer
	equal "$3" "$(jq -r .cause answer)"
	matches "${4:-}" "$(jq -r .text answer)"
	matches 'step 3' "$(jq -r '.events[].message' answer)"
}

# One run of QEMU has five boots. The second memmap= is for ramoops.
test_the_next_boot_tells_the_collector_how_the_last_one_died() {
	local death
	[[ $RELEASE != *-arm64 ]] || skip "arm64 has no memmap=, and this kernel no reserve_mem="
	mke2fs -q -t ext4 -E lazy_itable_init=0 disk 64M >/dev/null
	start_guest_collector
	REBOOTS=1 KERNEL_OPTIONS="$(reserving "$RELEASE" 4) memmap=1M\$0x14000000 iomem=relaxed" \
		start guest_vm boot "$RELEASE" deaths.sh panic oops lockup hang
	PATIENCE=1200 eventually is_hanging
	check_dumps_of_the_hang
	monitor system_reset
	PATIENCE=1200 finish guest_vm
	sed 's/^/  /' guest_vm.out
	said_passed
	equal 0 "$(matching -ac WARNING: console.log)"
	stop collector
	died -4 panic panic 'not syncing: the device is gone.*ktr_die_now'
	died -3 oops oops 'NULL pointer dereference.*ktr_die_now'
	died -2 lockup lockup 'soft lockup.*ktr_die_now'
	died -1 hang reset
	ktrctl -s collector.store export --boot -1 --class log | grep 'ktr_die: hanging' >/dev/null
	for death in panic lockup; do
		grep -aqE "[0-9]+ \([0-9]+:cpu[01]\) [0-9]{19} ktr_die.c.[0-9]+: step 1.* $death" console.log
	done
}

test_a_dump_has_the_rings_without_reserved_memory() {
	[[ $RELEASE == @(6.12.*|*-arm64) ]] || skip 'it runs on 6.12 and arm64'
	start guest_vm boot "$RELEASE" hang.sh
	PATIENCE=1200 eventually is_hanging
	check_dumps_of_the_hang
	monitor quit
	finish guest_vm
}

test_dkms_builds_the_packaged_sources() {
	local headers=$KERNEL_CACHE/$RELEASE/headers
	[[ $RELEASE == "$LAST_RELEASE" ]] || skip "it runs on $LAST_RELEASE"
	DESTDIR=$PWD/root cmake --install "$KTR_BUILD" --prefix /usr --component dkms >install.log
	mkdir tree
	CONFIG_DEBUG_INFO_BTF_MODULES='' MAKEFLAGS=CONFIG_DEBUG_INFO_BTF_MODULES= \
		dkms build "$(basename root/usr/src/* | tr - /)" -k "$RELEASE" --kernelsourcedir "$headers" \
		--dkmstree "$PWD/tree" --sourcetree "$PWD/root/usr/src" >dkms.log 2>&1
	grep -qa "vermagic=$RELEASE " tree/ktr/*/"$RELEASE"/*/module/ktr.ko
	grep -q ktr_ tree/ktr/*/"$RELEASE"/*/Module.symvers
	cmp "$SOURCE_DIR/kernel/include/ktr/ktr.h" tree/ktr/*/"$RELEASE"/*/include/ktr/ktr.h
}

test_each_provider_reports_known_work() {
	boot "$RELEASE" providers.sh | sed -u 's/^/  /'
	judge
}

# from_disk NAME: copies a file out of the disk of a guest that has halted.
from_disk() {
	e2fsck -y -E journal_only disk >/dev/null 2>&1 || (($? == 1))
	debugfs -R "dump $1 $1" disk 2>/dev/null
	[[ -s $1 ]] || fail "the guest left no $1"
}

test_an_idle_guest_settles_and_its_shutdown_drains_alq() {
	mke2fs -q -t ext4 -E lazy_itable_init=0 disk 64M >/dev/null
	start_guest_collector
	boot "$RELEASE" disk.sh | tee guest.log | sed -u 's/^/  /'
	judge
	from_disk ktr.out
	ktrctl -s ktr.out export --strict >events
	equal "events $(sed -n 's/^emitted //p' guest.log) lost 0" "$(audit <events)"
	matches ' guest .*: the machine is halting$' "$(tail -n 1 events)"
}

# The kernel fills in a record for each recorder, so an interrupt between the
# two can change a counter or a time in one of them.
test_tracefs_as_a_source() {
	start_guest_collector
	boot "$RELEASE" tracefs.sh | sed -u 's/^/  /'
	judge
	stop collector
	matches ' open: .*dfd=-100 path="/a/path"' "$(ktrctl -s collector.store export --strict --site probe:open)"
}

# This guest warns and oopses on purpose, so only its verdict counts.
test_the_kernels_log_as_a_source() {
	boot "$RELEASE" kmsg.sh | sed -u 's/^/  /'
	matches '^passed' "$(<verdict)"
}

test_tracefs_events_print_as_in_trace_cmd() {
	[[ $RELEASE == "$LAST_RELEASE" ]] || skip "it runs on $LAST_RELEASE"
	mke2fs -q -t ext4 -E lazy_itable_init=0 disk 128M >/dev/null
	QEMU_OPTIONS='-accel tcg' KERNEL_OPTIONS='' boot "$RELEASE" trace_cmd.sh | sed -u 's/^/  /'
	judge
	from_disk both.tar
	tar xf both.tar
	ktrctl -s d.store export --strict >ours
	trace-cmd report -N trace.dat >theirs 2>report.log
	awk -f "$SOURCE_DIR/tests/vm/trace_cmd.awk" ours theirs | sort >kinds
	awk '{ kinds[$1]++; events[$1] += $3 }
		END { for (v in kinds) print "  " v ": " kinds[v] " kinds, " events[v] " events" }' kinds
	matching '^differs' kinds
	(($(matching -c '^agrees' kinds) >= 200)) || fail "fewer than 200 kinds of event agree"
	(($(matching -c '^differs' kinds) <= 2)) || fail "more kinds of event differ than chance explains"
}

test_without_the_module_pstore_and_ftrace_say_why_it_died() {
	local boot text
	# shellcheck disable=SC2016 # The kernel's syntax has dollar signs.
	local reserved='memmap=8M$0x10000000,1M$0x11000000 trace_instance=kept^traceoff@0x10000000:8M'
	[[ $RELEASE == "$LAST_RELEASE" && $RELEASE != @(6.1.*|*-arm64) ]] ||
		skip "it runs on the newest kernel for amd64"
	mke2fs -q -t ext4 -E lazy_itable_init=0 disk 64M >/dev/null
	start_guest_collector
	QEMU_OPTIONS='-accel tcg' REBOOTS=1 KERNEL_OPTIONS=$reserved \
		boot "$RELEASE" no_module.sh | sed -u 's/^/  /'
	matches '^passed' "$(<verdict)"
	stop collector
	equal 0 "$(matching -c cloned collector.log)"
	for boot in 1 2; do
		equal 'panic panic' "$(ktrctl -s collector.store list --json --boot $boot | jq -r .cause | xargs)"
		ktrctl -s collector.store export --strict --boot $boot >events
		for text in {'stored in','step '{1,2,3}' of'}" boot $boot" "exec: .*last-of-$boot" \
			'Kernel panic - not syncing' ' sysrq_handle_crash+'; do
			equal "1 $text" "$(matching -c -- "$text" events) $text"
		done
	done
}

test_a_suspend_leaves_the_events_in_order() {
	[[ $RELEASE == "$LAST_RELEASE" ]] || skip "it runs on $LAST_RELEASE"
	[[ $RELEASE != *-arm64 ]] || skip "QEMU's arm64 board cannot suspend"
	boot "$RELEASE" suspend.sh | sed -u 's/^/  /'
	judge
}

# judged REGEX: the last guest fails, for this reason.
judged() {
	! (FAILURES=/dev/null judge) 2>reason || fail "the guest passed"
	matches "$1" "$(<reason)"
}

test_build_options_and_formats() {
	local out=$KTR_BUILD/vm/$RELEASE
	make -s -j"$(nproc)" -C "$SOURCE_DIR/kernel/linux" OUT="$out/variant" \
		KDIR="$KERNEL_CACHE/$RELEASE/headers" CONFIG_DEBUG_INFO_BTF_MODULES= \
		'KTR_COMPILE=(KTR_GEN|KTR_PROC)' KTR_MASK=gen KTR_CPUMASK=0x1 \
		KTR_ENTRIES=77 KTR_ALQ=off
	cp "$out/variant/ktr.ko" variant.ko
	grep -qa KTRGRAPH "$out/ktr/ktr.ko"
	equal 0 "$(matching -ca KTRGRAPH variant.ko)"
	boot "$RELEASE" options.sh | sed -u 's/^/  /'
	judge
}

# compile_probe TYPE: with warnings off, so that only an error can stop it.
compile_probe() {
	echo "obj-m := wrong_shape.o" >Kbuild
	make -s -C "$KERNEL_CACHE/$RELEASE/headers" M="$PWD" wrong_shape.o \
		KCFLAGS="-w -I$SOURCE_DIR -I$SOURCE_DIR/kernel/include -I$SOURCE_DIR/kernel/linux -DVECTOR=$1"
}

test_a_probe_of_the_wrong_shape_does_not_compile() {
	cp "$SOURCE_DIR/tests/vm/modules/wrong_shape.c" .
	compile_probe unsigned
	! compile_probe long 2>errors || fail "it compiled"
	matches '_Generic.* not compatible' "$(<errors)"
}

test_a_guest_that_says_nothing_fails() {
	boot "$RELEASE" must_fail.sh silent
	judged 'did not say'
}

test_a_kernel_warning_fails_a_guest_that_passed() {
	boot "$RELEASE" must_fail.sh warning
	matches '^passed' "$(<verdict)"
	judged 'the kernel warned'
}

run_tests "$@"
