#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# The ring's ordering protocol: every interleaving of a small model, and the real
# thing under stress. READS=1000000000 makes the long run.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/../e2e/lib.sh"

# verify FLAG...: prints the number of violations, from a complete search.
verify() {
	spin "$@" -a "$SOURCE_DIR/tests/model/ring.pml"
	cc -w -DSAFETY -DNOREDUCE pan.c -o pan
	./pan -E -n >verdict
	! grep -q 'too small\|out of memory' verdict || fail 'the search was cut short'
	sed -n 's/.*errors: //p' verdict
}

test_the_model_holds_for_both_rings() {
	equal 0 "$(verify -DLEVEL=0)"
	equal 0 "$(verify -DLEVEL=1)"
}

test_the_model_needs_each_rule() {
	local rule
	for rule in ANNOUNCE COMMIT NESTING RECHECK; do
		equal "$rule 1" "$rule $(verify -DLEVEL=0 "-DBREAK_$rule")"
	done
}

test_no_event_is_torn_under_stress() {
	KTR_MASK=all KTR_ENTRIES=4 "$KTR_BUILD/tests/model/stress" "${READS:-30000000}" | tee verdict
	matches ' torn 0 ' "$(cat verdict)"
}

run_tests "$@"
