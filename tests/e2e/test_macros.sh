#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# The tracing macros under gcc and clang, in C and C++. They are compiled in
# users' programs with users' flags, so they must give no warning, and leave
# nothing behind when compiled out.
# shellcheck source=tests/e2e/macros.sh
. "$(dirname "$0")/macros.sh"

test_every_macro_records_its_class_and_text() {
	local compiler
	for compiler in "${c_compilers[@]}" "${cxx_compilers[@]}" 'gcc -O2' 'clang -O2'; do
		compile "$compiler" "$samples/every.c"
		recorded | diff "$samples/every.txt" -
	done
}

test_templates_lambdas_and_members_trace() {
	local compiler
	for compiler in "${cxx_compilers[@]}"; do
		compile "$compiler" "$samples/features.cc" -fno-exceptions -Wold-style-cast
		equal "$(printf '%s\n' 'gen: made by widget' 'net: template 1' \
			'vfs: template -2' 'gen: inline 3 200 0.5' 'gen: lambda 4 1' \
			'sched: KTRGRAPH group:"g", id:"row", stop:0x0, attributes: none')" \
			"$(recorded)"
	done
}

test_every_site_can_be_found_before_it_fires() {
	local compiler
	for compiler in "${cxx_compilers[@]/%/ -O2 -fPIC -fdata-sections}" "${cxx_compilers[0]}"; do
		compile "$compiler" "$samples/sites.cc"
		"$linker" app.o "$KTR_BUILD/kernel/libktr.a" -pthread -Wl,--gc-sections -o app
		equal "$(printf '%s\n' 'any class, classes 0, types 0' 'inline, classes 1, types 0' \
			'lambda %s %f, classes 2, types 35' 'run time, classes 1, types 4' \
			'template %d, classes 1, types 1' 'template %d, classes 1, types 1')" \
			"$(./app | LC_ALL=C sort)"
	done
}

test_the_compiler_checks_formats() {
	local compiler
	for compiler in "${c_compilers[@]}" "${cxx_compilers[@]}"; do
		rejects "$compiler" '(-W|=)format' 'TR("%s", 1)'
		rejects "$compiler" '(-W|=)format' 'CTR1(KTR_NET, "%d %d", 1)' -DKTR=0
		rejects "$compiler" '(-W|=)format' 'KTR_COUNTER0(KTR_NET, "g", "row", "many")'
		rejects "$compiler" at_most_six 'TR("", 1, 2, 3, 4, 5, 6, 7)'
	done
}

test_a_class_outside_ktr_compile_leaves_no_string() {
	local compiler
	for compiler in "${c_compilers[@]}" "${cxx_compilers[@]}"; do
		compile "$compiler" "$samples/every.c" -O0 '-DKTR_COMPILE=(KTR_GEN|KTR_VM)'
		equal '' "$(strings app.o | matching -E 'KTRGRAPH|wokeup|masked out|^[ci] %d')"
		equal $'vm: chosen 1\ngen: evaluated 1 enabled 0 0' "$(recorded | tail -n 2)"
		equal 0 "$(recorded | matching -cvE '^(gen|vm):')"
	done
}

test_without_ktr_nothing_is_left_to_link() {
	local compiler
	for compiler in "${c_compilers[@]}" "${cxx_compilers[@]}"; do
		compile "$compiler" "$samples/every.c" -O0 -DKTR=0
		equal '' "$(strings app.o | matching -E 'ktr_|%d|KTRGRAPH')"
		cc app.o -o app
		./app
	done
}

run_tests "$@"
