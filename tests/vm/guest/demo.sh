# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# The guest's half of the demonstration. It prints the device's status.
# shellcheck source=tests/vm/guest/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"

test_demo() {
	load ktr
	start_sender --mask sched,intr,proc
	find /src /modules -type f -exec sha256sum {} \; | sort | gzip >sums.gz
	finish_sending
	ktrctl status --json
	rmmod ktr
}

run_tests "$@"
