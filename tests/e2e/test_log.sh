#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# ktr_log and ktr_vlog, which tests/library/logging.c calls, and the code of
# docs/guides/logging.md.
# shellcheck source=tests/e2e/macros.sh
. "$(dirname "$0")/macros.sh"

export KTR_MASK=all,-lock KTR_ENTRIES=200000
# The sanitizers' own parser of printf's formats does not know positions.
export ASAN_OPTIONS+=:check_printf=0 TSAN_OPTIONS+=:check_printf=0

logging() {
	rm -rf "$KTR_DIR"
	"$KTR_BUILD/tests/library/logging" "$1" >expected
}

# shown EXPRESSION: prints it for each event, by jq.
shown() {
	ktrctl -s "$KTR_DIR" export --strict --format json | jq -r "$1"
}

test_a_message_is_what_printf_prints() {
	logging like
	shown .message | diff expected -
	equal '[0.5,1.5,7,-1e-07,"text"]' "$(shown '.args | tojson' | sed -n 4p)"
	equal true "$(shown '.args | map(tostring | test("^(é| |1|2)*$")) | all' | tail -n 1)"
}

# shellcheck disable=SC2016 # printf's positions
test_odd_formats_do_no_harm() {
	logging unlike
	equal "$(printf '%s\n' ':0 newline 1' 'f.c:2 newline 1234567' 'f.c:3 (null)' 'f.c:4 1 %v %s' \
		'f.c:5 1234567 %v %s' 'f.c:6 5%, 6' 'f.c:7 1048576 %1$s' 'f.c:8 1048576 %1$s 7' \
		'f.c:9 a123456' 'f.c:10 a count -1')" "$(shown '"\(.file):\(.line) \(.message)"' | sed '$d')"
	equal '1023 ...' "$(shown '"\(.message | length) \(.message[-3:])"' | tail -n 1)"
}

test_the_cpu_mask_applies() {
	KTR_CPUMASK=0 logging like
	equal '' "$(shown .message)"
}

test_the_file_and_the_format_may_be_reused_buffers() {
	logging reused
	equal 'a.c n=1048576 a.c n=text b.c n=1048576 b.c n=text' "$(shown '.file, .message' | xargs)"
}

# endless KIND SITES: at least so many formats get a site, and none is lost.
endless() {
	logging "$1"
	events >all
	sed -n 's/^net: //p' all | cmp expected -
	equal 6000 "$(grep -c '^vfs: x' all)"
	equal 'dev: macro i=1' "$(tail -n 1 all)"
	ktrctl -s "$KTR_DIR" export --class net --format json >lines
	(($(grep -c '"file":"many.c"' lines) >= $2))
	equal 'ktr_log (too many formats) many.c 6000' \
		"$(tail -n 1 lines | jq -r '"\(.file) \(.args[4]) \(.args[5])"')"
}

test_endless_formats_leave_the_index_to_the_macros() {
	endless short 4000
}

long_test_endless_formats_leave_the_table_to_the_macros() {
	endless long 2000
}

test_a_sandbox_sees_no_system_call() {
	logging sandbox
	events >all
	equal 6012 "$(wc -l <all)"
	matches '^net: No such file or directory wide 1234 0.5 1000000000000000010979' "$(sed -n 12p all)"
}

# block NUMBER: that block of code in the guide.
block() {
	awk -v wanted="$1" '/^```/ { inside = !inside; count += inside; next }
		inside && count == wanted' "$SOURCE_DIR/docs/guides/logging.md"
}

# guide NUMBER COMPILER STATEMENTS: runs them after that block, and prints the events.
guide() {
	{ block "$1" && echo "int main(void) { $3; }"; } >app.c
	compile "$2" app.c -Wformat=2
	link_app -lstdc++
	rm -rf "$KTR_DIR"
	./app 2>said
	shown '"\(.class) \(.file) \(.message) \(.args)"'
}

test_the_guides_macro() {
	equal 'net app.c closed fd=7 [7]' "$(guide 1 'gcc -std=c99' 'log_debug("closed fd=%d", 7)')"
}

test_the_guides_function() {
	equal $'gen app.c closed fd=7 [7]\ngen app.c no disk []' \
		"$(guide 2 'clang -std=c11' 'LOG(LOG_DEBUG, "closed fd=%d\n", 7); LOG(LOG_ERR, "no disk\n")')"
	equal 'no disk' "$(<said)"
}

test_the_guides_template() {
	equal $'gen app.c user=ann ["ann"]\ngen app.c done []' \
		"$(guide 3 'g++ -std=c++11 -x c++' 'debug("user=%s", std::string("ann")); debug("done")')"
}

test_the_guides_python() {
	! is_sanitized || skip "Python cannot load a sanitized library"
	{ block 4 && echo 'logging.warning("%d%% of %s", 90, "/var")'; } >app.py
	LD_LIBRARY_PATH=$KTR_BUILD/kernel python3 app.py
	equal "app.py:$(wc -l <app.py) WARNING 90% of /var" "$(shown '"\(.file | split("/")[-1]):\(.line) \(.message)"')"
}

run_tests "$@"
