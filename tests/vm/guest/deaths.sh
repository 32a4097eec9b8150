# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# A machine that dies in each way that its arguments name, one for each boot. It
# counts its boots on its disk, where its ktrd also has its store. After the last
# death it runs the scenarios of reserved.sh and crash.sh.
# shellcheck source=tests/vm/guest/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"
# shellcheck source=tests/vm/guest/reserved.sh
. "${BASH_SOURCE[0]%/*}/reserved.sh"
# shellcheck source=tests/vm/guest/crash.sh
. "${BASH_SOURCE[0]%/*}/crash.sh"
# shellcheck source=tests/vm/guest/dying.sh
. "${BASH_SOURCE[0]%/*}/dying.sh"
DEATHS=("$@")
BOOT=$(count_boot)

declare -A REASONS=(
	[panic]='Kernel panic - not syncing: the device is gone'
	[oops]='BUG: kernel NULL pointer dereference'
	[lockup]='soft lockup - CPU#'
)

# ramoops loads after ktr.ko, and so would dump after it if ktr.ko did nothing
# about that. Its records have no room for 100 events beside the kernel's report.
check_pstore() {
	load_spare ramoops mem_address=0x14000000 mem_size=0x100000 record_size=8192
	mkdir /pstore
	mount -t pstore pstore /pstore
	[[ -v REASONS[$1] ]] || return 0
	cat /pstore/dmesg-* >records
	rm /pstore/dmesg-*
	grep -qF "${REASONS[$1]}" records
	grep -q ktr_die_now records
}

start_boot() {
	local -a earlier=(none "${DEATHS[@]}")
	load ktr
	check_pstore "${earlier[BOOT]}"
	cd /disk
	start_sender --source kmsg --mask gen,dev,proc
	ktrctl log gen "boot $BOOT"
	eventually collector_has "boot $BOOT"
	((BOOT == 0)) || eventually collector_knows_the_last_end
}

test_dying() {
	start_boot
	die "${DEATHS[BOOT]}"
}

test_the_boot_after_the_last_death() {
	start_boot
	stop sender
	rmmod ktr
}

if ((BOOT < $#)); then
	run_tests test_dying
	exit 1
fi
run_tests test_the_boot_after_the_last_death \
	test_resizing_and_reloading_keep_the_earlier_boot \
	test_an_earlier_boot_keeps_the_name_of_an_own_class \
	test_random_memory_and_a_changed_header_are_no_boot \
	test_a_boot_that_was_not_stored_outlives_the_next \
	test_the_log_is_kept_as_kmsg_gives_it_without_its_damaged_records \
	test_a_stale_event_and_a_random_block_are_counted_as_damage \
	test_hibernation_is_refused_with_memmap \
	test_an_oops_freezes_the_ring_until_the_mask_is_set \
	test_an_oops_does_not_end_what_ktrd_is_streaming
