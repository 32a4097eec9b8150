# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Oopses, checks the frozen ring and thaws it. Only then does it panic.
# shellcheck source=tests/vm/guest/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"

test_an_oops_freezes_the_ring_until_the_mask_is_set() {
	sysctl -qw kernel.panic_on_oops=0
	load ktr mask=gen
	ktrctl log gen before
	! load ktr_oops 2>/dev/null || fail "there was no oops"
	ktrctl log gen frozen
	equal $'before\nabout to oops' "$(messages --class gen)"
	equal "$(ktrctl show /v)" "$(last_dump)"
	tune mask gen
	ktrctl log gen thawed
}

run_tests "$@"
failed=$?
((failed)) || echo c >/proc/sysrq-trigger
