#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# ktrctl classes, from which a user learns what can be traced and what is on.
# Its list must agree with the public header. tests/vm/guest/providers.sh tries
# it on a kernel.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

# row CLASS [OPTION...]: with single blanks.
row() {
	ktrctl "${@:2}" classes | awk -v class="$1" '$1 == class { $1 = $1; print }'
}

enabled() {
	ktrctl "$@" classes | awk '$4 == "yes" { printf "%s ", $1 }'
}

holds() {
	[[ $(row "$2" -s "$1" 2>/dev/null) == *" $3" ]]
}

test_every_class_of_the_header_is_listed_with_its_value() {
	local name value expected=''
	while read -r name value; do
		expected+=$(printf '%s %#x' "${name,,}" "$value")$'\n'
	done < <(sed -nE '/KTR_(ALL|OWN)/!s/^#define KTR_(\w+) (0x[0-9a-f]+)ULL$/\1 \2/p' \
		"$SOURCE_DIR/kernel/include/ktr/class.h")
	equal "CLASS VALUE"$'\n'"${expected%$'\n'}" "$(ktrctl classes | awk '{ print $1, $2 }')"
	equal '' "$(enabled)"
	[[ ! -e $KTR_DIR ]]
}

test_a_ring_directory_shows_its_mask() {
	ktrctl sysctl mask=lock,bio >/dev/null
	equal 'lock bio ' "$(enabled -s "$KTR_DIR")"
	equal "lock 0x8 yes yes programs' calls with KTR_LOCK" "$(row lock)"
}

test_a_daemon_shows_each_of_its_sources() {
	start_ktrd daemon --source one --source two
	ktrctl -s one sysctl mask=net >/dev/null
	ktrctl -s two sysctl mask=vfs >/dev/null
	equal 'net vfs ' "$(enabled -s daemon.sock)"
	matches $'one:\nCLASS.*\n\n[^\n]*two:\nCLASS' "$(ktrctl -s daemon.sock classes)"
}

test_files_and_a_collector_count_events() {
	local source
	start_ktrd daemon --source "$KTR_DIR" --mask all
	ktrctl log lock one
	ktrctl log lock,net two
	ktrctl log 0x10000000000 three
	eventually holds daemon.store - '1 event'
	stop daemon
	start_ktrd daemon --source none
	for source in daemon.store "$(find daemon.store -name '*.ktr' | sort | head -n 1)" daemon.sock; do
		equal 'lock 0x8 - - 2 events' "$(row lock -s "$source")"
		equal 'net 0x2 - - 1 event' "$(row net -s "$source")"
		equal 'vfs 0x40000 - - 0 events' "$(row vfs -s "$source")"
		equal '- 0x10000000000 - - 1 event' "$(row - -s "$source")"
	done
}

test_mistakes_get_one_line() {
	refused 2 "unexpected 'lock'" ktrctl classes lock
	refused 1 'missing' ktrctl -s missing classes
}

run_tests "$@"
