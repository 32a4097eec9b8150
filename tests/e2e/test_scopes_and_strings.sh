#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# KTR_SCOPE in C and C++, and the arguments that only C++ has: strings and
# parameter packs.
# shellcheck source=tests/e2e/macros.sh
. "$(dirname "$0")/macros.sh"

flags+=(-Wformat=2 -Wconversion -Wsign-conversion -Wcast-qual -Wvla -Wunused)
c_flags=(-Wdeclaration-after-statement -Wc++-compat -Wstrict-prototypes)
cxx_flags=(-x c++ -Wold-style-cast -Weffc++ -Wzero-as-null-pointer-constant)

numbered() {
	awk -f "$samples/keys.awk"
}

# scopes_end COMPILER [FLAG...]
scopes_end() {
	compile "$1" "$samples/scopes.c" "${@:2}"
	recorded -lstdc++ | numbered | diff "$samples/scopes.txt" -
}

# strings_record COMPILER [FLAG...]
strings_record() {
	compile "$1" "$samples/strings.cc" "${cxx_flags[@]}" "${@:2}"
	recorded -lstdc++ | numbered | diff "$samples/strings.txt" -
}

test_a_scope_ends_however_its_block_is_left() {
	scopes_end 'gcc -std=c99' "${c_flags[@]}"
}

test_strings_packs_and_exceptions() {
	strings_record 'g++ -std=c++17'
}

long_test_every_compiler_and_standard() {
	local compiler
	for compiler in {gcc,clang}' -std='{c99,'c11 -O2',c17,'c2x -O2'}; do
		scopes_end "$compiler" "${c_flags[@]}"
	done
	for compiler in {g++,clang++}' -std='{c++11,'c++14 -O2',c++17,'c++20 -O2'}; do
		scopes_end "$compiler" -x c++
		strings_record "$compiler"
	done
}

# around BEFORE WITHIN: sets tunables before a scope and within it, and prints
# the edges that it recorded.
around() {
	rm -rf "$KTR_DIR"
	./app "ktrctl sysctl $1" "ktrctl sysctl $2" >/dev/null
	events | numbered | matching -oE '(start|stop):[^,]*' | xargs
}

test_a_stop_is_recorded_if_and_only_if_its_start_was() {
	cat >app.c <<-'END'
		#include <stdlib.h>
		#include <ktr/ktr.h>

		int main(int argc, char **argv)
		{
			if (argc != 3 || system(argv[1]) != 0)
				return 1;
			KTR_SCOPE(KTR_NET, "switch");
			return system(argv[2]) != 0;
		}
	END
	compile gcc app.c
	link_app
	equal 'start:1 stop:1' "$(around mask=net mask=0)"
	equal 'start:1 stop:1' "$(around mask=net cpumask=0)"
	equal '' "$(around mask=0 mask=net)"
	equal '' "$(around 'mask=net cpumask=0' cpumask=all)"
}

long_test_a_scope_that_is_compiled_out_leaves_nothing() {
	local compiler
	for compiler in "${c_compilers[@]}" "${cxx_compilers[@]}"; do
		compile "$compiler" "$samples/scopes.c" -O0 -DKTR=0
		equal '' "$(strings app.o | matching -E 'ktr_|%d|KTRGRAPH|loop')"
		compile "$compiler" "$samples/scopes.c" -O2 -DKTR_COMPILE=KTR_VM
		equal '' "$(strings app.o | matching -E 'ktr_call|%d|KTRGRAPH|loop')"
	done
}

long_test_the_compiler_refuses_what_would_go_wrong() {
	local compiler
	for compiler in "${c_compilers[@]}" "${cxx_compilers[@]}"; do
		rejects "$compiler" 'jump' 'goto out; KTR_SCOPE(KTR_NET, "a"); out: return 0'
		rejects "$compiler" '(-W|=)format' 'KTR_SCOPE(KTR_NET, "a", "%s", 1)'
		rejects "$compiler" '(-W|=)format' 'KTR_SCOPE(KTR_NET, "a", "%s", 1)' -DKTR=0
		rejects "$compiler" at_most_four 'KTR_SCOPE(KTR_NET, "a", "", 1, 2, 3, 4, 5)'
	done
	cat >packs.h <<-'END'
		#include <string>
		#include <ktr/ktr.h>
		template <typename... T> void two(T... a) { TR("%d %s", a...); }
		template <typename... T> void any(const char *f, T... a) { TR(f, a...); }
	END
	for compiler in "${cxx_compilers[@]}"; do
		rejects "$compiler" '(-W|=)format' 'TR("%d", std::string())' -include packs.h
		rejects "$compiler" '(-W|=)format' 'TR("%s %s", std::string(), 1)' -include packs.h
		rejects "$compiler" '(-W|=)format' 'two(1, 2)' -include packs.h
		rejects "$compiler" 'at most six' 'any("", 1, 2, 3, 4, 5, 6, 7)' -include packs.h
	done
}

run_tests "$@"
