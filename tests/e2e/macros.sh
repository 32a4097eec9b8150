# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2034 # The scripts that source this use the variables.
# Helpers for tests that compile tracing calls as a user would, with gcc and
# clang and with every warning an error.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

# A sanitized libktr needs its own compiler's runtime in the program.
sanitizers=$(sed -n 's/^KTR_SANITIZE:[A-Z]*=//p' "$KTR_BUILD/CMakeCache.txt")
linker=$(sed -n 's/^CMAKE_C_COMPILER:[A-Z]*=//p' "$KTR_BUILD/CMakeCache.txt")
samples=$SOURCE_DIR/tests/macros
flags=(-Wall -Wextra -Wpedantic -Wshadow -Wundef -Werror -I"$SOURCE_DIR/kernel/include")
c_compilers=('gcc -std=c99' 'clang -std=c11')
cxx_compilers=('g++ -std=c++11 -x c++' 'clang++ -std=c++20 -x c++')

# compile 'COMPILER FLAG...' FILE [FLAG...]: into app.o.
compile() {
	local -a compiler
	read -ra compiler <<<"$1"
	"${compiler[@]}" "${flags[@]}" "${@:3}" -c "$2" -o app.o
}

# link_app [LIBRARY...]: app.o into app.
link_app() {
	"$linker" ${sanitizers:+"-fsanitize=$sanitizers"} app.o \
		"$KTR_BUILD/kernel/libktr.a" -pthread "$@" -o app
}

# Prints the events as "CLASS: MESSAGE".
events() {
	ktrctl -s "$KTR_DIR" export --strict | cut -d ' ' -f 5-
}

# recorded [LIBRARY...]: links and runs app.o, and prints its events.
# shellcheck disable=SC2120 # Most programs need no library.
recorded() {
	link_app "$@"
	rm -rf "$KTR_DIR"
	KTR_MASK=all,-lock ./app
	events
}

# rejects COMPILER REGEX STATEMENT [FLAG...]
rejects() {
	printf '#include <ktr/ktr.h>\nint main(void) { %s; }\n' "$3" >wrong.c
	if LC_ALL=C compile "$1" wrong.c "${@:4}" 2>said; then
		fail "$1 accepted $3"
	fi
	matches "$2" "$(<said)"
}
