#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# What libktr's wrappers of libc give a program holds however it is linked: with
# the shared library, with the archive, or with no shared library at all.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"
PATH=$KTR_BUILD/tests/library:$PATH
export KTR_MASK=all

# Sets `programs` to the builds of tests/library/wrapped.c.
find_programs() {
	! grep -q '^KTR_SANITIZE:[A-Z]*=.' "$KTR_BUILD/CMakeCache.txt" ||
		skip 'a sanitizer has its own wrappers'
	programs=(wrapped_shared wrapped_archive)
	! command -v wrapped_static >/dev/null || programs+=(wrapped_static)
	ulimit -c 0
}

counted_as_truncated() {
	local lost
	lost=$(exported "$KTR_DIR" --format json | jq 'select(.cause == "truncated") | .lost')
	# The call that finds the file cut short is not among them.
	((lost >= 99)) || fail "only '$lost' events were counted"
	rm -r "$KTR_DIR"
}

test_truncation_kills_no_thread_that_blocks_all_signals() {
	local program how
	find_programs
	for program in "${programs[@]}"; do
		for how in worker sigprocmask sa_mask sigsuspend; do
			"$program" truncated "$how" || fail "$program died in $how"
			counted_as_truncated
		done
	done
}

test_truncation_kills_no_program_that_starts_with_sigbus_blocked() {
	local program
	find_programs
	env --block-signal=BUS true 2>/dev/null || skip 'it needs the env of GNU'
	for program in "${programs[@]}"; do
		env --block-signal=BUS "$program" truncated plain
		counted_as_truncated
	done
}

test_a_handler_of_sigbus_gets_only_the_programs_own() {
	local program
	find_programs
	for program in "${programs[@]}"; do
		equal $'survived\n42' "$("$program" truncated handler || echo $?)"
		counted_as_truncated
	done
}

test_truncation_spares_a_static_plugin_that_stays_loaded() {
	find_programs
	cat >host.c <<-'END'
		#include <dlfcn.h>
		#include <signal.h>
		#include <stdlib.h>
		int main(int argc, char **argv)
		{
			void (*work)(int);
			sigset_t all;
			sigfillset(&all);
			sigprocmask(SIG_BLOCK, &all, NULL);
			work = (void (*)(int))dlsym(dlopen(argv[1], RTLD_NOW), "plugin_work");
			work(0);
			if (system("truncate -s 0 \"$KTR_DIR\"/*.ring") != 0)
				return 1;
			for (int i = 0; i < 100; i++)
				work(i);
			return 0;
		}
	END
	cc -o host host.c
	for plugin in pinned shared; do
		./host "$KTR_BUILD/tests/library/libplugin_$plugin.so"
		counted_as_truncated
	done
}

test_a_lower_limit_on_addresses_leaves_them_to_the_program() {
	local program
	find_programs
	for program in "${programs[@]}"; do
		"$program" limited -
	done
	equal $((100 * ${#programs[@]})) "$(exported "$KTR_DIR" | grep -c ': event')"
}

test_an_orderly_end_is_clean() {
	local program how
	find_programs
	for program in "${programs[@]}"; do
		for how in _exit:clean daemon:clean {execl,execvp,fexecve}':clean (exec)'; do
			[[ $(uname).$program.$how != FreeBSD.*_static.exec* ]] || continue
			"$program" ending "${how%:*}" | cat >said
			[[ $how != daemon:* ]] || equal detached "$(<said)"
			equal "${how#*:}" "$(ktrctl -s "$KTR_DIR" list | sed -nE '2s/.*[0-9]  +//p')"
			rm -r "$KTR_DIR"
		done
	done
}

test_a_child_of_a_bare_fork_has_its_own_stream() {
	find_programs
	wrapped_shared fork -
	equal '100 101' "$(exported "$KTR_DIR" --format json | jq .pid | sort | uniq -c | awk '{ print $1 }' | sort | xargs)"
}

# ThreadSanitizer follows at most 64 held locks, and none that is taken twice.
test_a_program_under_thread_sanitizer_may_fork_for_generations() {
	local library
	find_programs
	setarch -R true || skip 'it needs setarch'
	cat >heirs.c <<-'END'
		#include <stdio.h>
		#include <unistd.h>
		#include <ktr/ktr.h>
		int main(void)
		{
			for (int i = 0; i < 70; i++) {
				int ends[2];
				char byte;

				TR("generation %d", i);
				if (pipe(ends) != 0 || fork() != 0)
					_exit(0);
				close(ends[1]);
				if (read(ends[0], &byte, 1) != 0)
					return 1;
				close(ends[0]);
			}
			puts("survived");
		}
	END
	for library in "$KTR_BUILD"/kernel/libktr.{so,a}; do
		cc -fsanitize=thread -I"$SOURCE_DIR/kernel/include" -o heirs heirs.c "$library" \
			-Wl,-rpath,"$KTR_BUILD/kernel"
		equal survived "$(setarch -R ./heirs)"
		equal 70 "$(exported "$KTR_DIR" | matching -c generation)"
		rm -r "$KTR_DIR"
	done
}

MAY_SKIP_ALL=1 run_tests "$@"
