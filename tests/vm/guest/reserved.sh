# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Scenarios of deaths.sh for the rings in reserved memory, which need no reboot.
# Where memmap= has reserved it, /dev/mem can save the memory and put it back
# after an unload, changed or not, as a reset would leave it.

PAGE=4096

# find_memory: sets FIRST_PAGE and PAGES.
find_memory() {
	[[ $(</proc/cmdline) =~ memmap=([0-9]+)M\$(0x[0-9a-f]+):ktr ]] ||
		skip "/dev/mem does not reach the memory of reserve_mem="
	PAGES=$((BASH_REMATCH[1] * 1048576 / PAGE)) FIRST_PAGE=$((BASH_REMATCH[2] / PAGE))
}

# save FILE: the first half, which a module takes when it finds no earlier boot.
save() {
	dd if=/dev/mem of="$1" bs="$PAGE" skip="$FIRST_PAGE" count=$((PAGES / 2)) 2>/dev/null
}

# come_back_to FILE [SECOND_HALF]: loads the module anew on such memory.
come_back_to() {
	local half=0 file
	[[ ! -d /sys/module/ktr ]] || rmmod ktr
	for file in "$1" "${2:-/dev/zero}"; do
		dd if="$file" of=/dev/mem bs="$PAGE" seek=$((FIRST_PAGE + half++ * PAGES / 2)) \
			count=$((PAGES / 2)) 2>/dev/null
	done
	load ktr mask=gen
}

# overwrite FILE OFFSET BYTES SOURCE: with the same bytes of another file.
overwrite() {
	dd if="$4" of="$1" bs=8 skip=$(($2 / 8)) seek=$(($2 / 8)) count=$(($3 / 8)) conv=notrunc 2>/dev/null
}

# word FILE OFFSET
word() {
	od -A n -t u8 -j "$2" -N 8 "$1" | tr -d ' '
}

# The first ring's state follows the label's page and the image's header.
FIRST_HEAD=$((PAGE + 512))

# has_filled BLOCKS: the first ring.
has_filled() {
	(($(word /dev/ktr 512) >> 20 >= $1))
}

# fill BLOCKS: records numbered events on each CPU.
fill() {
	[[ -d /sys/module/ktr_emit ]] || load ktr_emit
	emitting 1
	eventually has_filled "$1"
	emitting 0
}

last_messages() {
	messages -s "${1:-/dev/ktr-last}"
}

test_resizing_and_reloading_keep_the_earlier_boot() {
	local before most
	load ktr mask=gen
	before=$(ktrctl -s /dev/ktr-last export | md5sum)
	matches 'mode: +persistent' "$(ktrctl status)"
	refused 1 "earlier boot's" ktrctl -s /dev/ktr-last sysctl mask=gen
	ktrctl log gen kept
	! tune entries 1000000 2>/dev/null || fail "too many entries were taken"
	matches 'use at most ([0-9]+), or reserve [0-9]+ MiB' "$(kernel_log | tail -n 1)"
	most=${BASH_REMATCH[1]}
	! tune entries $((most + 1)) 2>/dev/null || fail "more than the most were taken"
	tune entries 5
	tune entries "$most"
	equal "$most kept" "$(tunable entries) $(messages)"
	rmmod ktr
	load ktr
	equal "$before" "$(ktrctl -s /dev/ktr-last export | md5sum)"
	[[ ! -e /dev/ktr-last2 ]] || fail "an unload was taken for a death"
	rmmod ktr
}

test_an_earlier_boot_keeps_the_name_of_an_own_class() {
	find_memory
	come_back_to /dev/zero
	tune mask cache
	load ktr_steered
	rmmod ktr_steered
	save memory
	come_back_to memory
	equal 2 "$(ktrctl -s /dev/ktr-last export --format json | grep -cE '"class": ?"cache"')"
	rmmod ktr
}

test_random_memory_and_a_changed_header_are_no_boot() {
	find_memory
	come_back_to /dev/urandom /dev/urandom
	test ! -e /dev/ktr-last
	ktrctl log gen whole
	save memory
	come_back_to memory
	equal whole "$(last_messages)"
	overwrite memory $((PAGE + 16)) 8 /dev/urandom
	come_back_to memory
	test ! -e /dev/ktr-last
	rmmod ktr
}

test_a_boot_that_was_not_stored_outlives_the_next() {
	find_memory
	come_back_to /dev/zero
	ktrctl log gen first
	save first
	come_back_to first
	ktrctl log gen second
	FIRST_PAGE=$((FIRST_PAGE + PAGES / 2)) save second
	come_back_to first second
	equal 'second first' "$(last_messages) $(last_messages /dev/ktr-last2)"
	rmmod ktr
}

# The lines of the earlier boot's log with a text, as "SEQ;TEXT".
last_log() {
	local last=$(($(word /dev/ktr-last 88) + 1048576))
	tail -c +$(($(word /dev/ktr-last $((last + 8))) + 1)) /dev/ktr-last | with_text "$1"
}

with_text() {
	grep -a "$1" | sed 's/^\([0-9]*,[0-9]*,[0-9]*\),[^;]*;/\1;/'
}

test_the_log_is_kept_as_kmsg_gives_it_without_its_damaged_records() {
	local line at
	find_memory
	come_back_to /dev/zero
	for line in one $'two\\ \xc3\xa9\nlines' three; do
		echo "<15>kept: $line" >line
		dd if=line of=/dev/kmsg 2>/dev/null
	done
	save memory
	start kmsg dd if=/dev/kmsg bs=8192
	eventually grep -q 'kept: three' kmsg.out
	crash kmsg
	come_back_to memory
	with_text 'kept: ' <kmsg.out >expected
	equal 3 "$(wc -l <expected)"
	equal "$(<expected)" "$(last_log 'kept: ')"
	at=$(strings -t d memory | sed -n 's/^ *\([0-9]*\) .*kept: two.*/\1/p')
	overwrite memory $((at + 8)) 8 /dev/zero
	come_back_to memory
	equal "$(sed 2d expected)" "$(last_log 'kept: ')"
	rmmod ktr
}

# A reset may discard cache lines, which leaves a part of the ring's earlier lap.
# A block's first event, of 40 bytes, follows 96 bytes of its header and context.
test_a_stale_event_and_a_random_block_are_counted_as_damage() {
	local blocks ring block events lost in_block
	find_memory
	come_back_to /dev/zero
	blocks=$(($(word /dev/ktr $((512 + 24))) & 0xffffffff))
	fill "$blocks"
	save earlier
	fill $((($(word earlier "$FIRST_HEAD") >> 20) + 20))
	rmmod ktr_emit
	save memory
	come_back_to memory
	ktrctl -s /dev/ktr-last export >whole
	read -r _ events _ lost < <(audit <whole)
	equal "$(emitted) 0" "$((events + lost)) $(matching -c damaged whole)"
	ring=$((PAGE + $(word /dev/ktr-last $((512 + 8)))))
	block=$((($(word memory "$FIRST_HEAD") >> 20) - 10))
	overwrite memory $((ring + block % blocks * PAGE + 96)) 40 earlier
	block=$((ring + (block + 5) % blocks * PAGE))
	in_block=$(($(word memory $((block + 16))) >> 10 & 1023))
	overwrite memory "$block" "$PAGE" /dev/urandom
	come_back_to memory
	ktrctl -s /dev/ktr-last export >rest
	equal "events $((events - 1 - in_block)) lost $((lost + 1 + in_block))" "$(audit <rest)"
	equal 2 "$(matching -c damaged rest)"
	rmmod ktr
}

test_hibernation_is_refused_with_memmap() {
	find_memory
	load ktr
	! echo disk 2>/dev/null >/sys/power/state || fail "it hibernated"
	matches 'would not survive hibernation' "$(kernel_log | tail -n 5)"
	rmmod ktr
}
