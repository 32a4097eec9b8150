#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# A reload applies wholly or not at all, whichever of its steps fails.
# shellcheck source=tests/e2e/disk.sh
. "$(dirname "$0")/disk.sh"

# start_web [VARIABLE=VALUE]: a sender with one source, whose collector "logs" is
# down, and which has a backlog of 100 events.
start_web() {
	start_collector logs
	stop logs
	[[ -d web.tls ]] || certify web sender
	configure web "source = $KTR_DIR.web" 'mask = gen' 'cpumask = all' "forward = $(address_of logs)"
	start web env "$@" ktrd --store web.store --socket web.sock --config web.conf --tls web.tls
	eventually daemon_is_ready web
	on web emit -t 1 -n 100
	eventually holds 100 web.store
	ktrctl -s "$KTR_DIR.web" enable --class dev >/dev/null 2>&1
}

# Writes a configuration that changes every part of that sender.
change_everything() {
	configure web "source = $KTR_DIR.web" "source = $KTR_DIR.new" "$@" 'mask = gen,lock' 'cpumask = 1' \
		"forward = $(address_of logs)" 'max-size = 77M' 'metrics = 127.0.0.1:0' \
		'[store]' 'class = lock' '[trigger t]' 'class = lock'
}

# Prints all that such a reload would change.
settings() {
	status_of web '[(.sources[] | .path, .mask, .rules, .cpumask), (.forwards | length),
		.store.max_size_bytes, .triggers, .windows] | tostring'
	ls -A web.store
	grep -v 'reload failed' web.log | matching -c metrics
}

test_a_source_that_cannot_start_fails_the_whole_reload() {
	local before n
	start_web
	# A ring directory takes 8 daemons.
	for n in {1..8}; do
		start_ktrd "other$n" --source "$KTR_DIR.full"
	done
	before=$(settings)
	change_everything "source = $KTR_DIR.full"
	reload web
	logged web 'reload failed, so nothing changes: .*8 daemons already store'
	equal "$before" "$(settings)"
	mask_is 0 "$KTR_DIR.new"
	mask_is 0 "$KTR_DIR.full"

	start_collector logs
	on web emit -t 1 -f 1 -n 20
	eventually whole 120 logs.store
	eventually whole 120 web.store
	stop other8
	reload web
	logged web 'reloaded$'
	reports web '.sources | length' 3
	stop web
}

# With this library, the Nth call of calloc or pthread_create that ktrd itself makes
# in a reload fails and removes the link "countdown", whose target is N. A reload
# begins by opening the configuration, and ends by looking for a service manager.
build_scarcity() {
	cc -shared -fPIC -D_GNU_SOURCE -o scarcity.so -x c - -ldl <<-'EOF'
		#include <dlfcn.h>
		#include <errno.h>
		#include <pthread.h>
		#include <stdio.h>
		#include <stdlib.h>
		#include <string.h>
		#include <sys/auxv.h>
		#include <unistd.h>
		#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
		void *__libc_calloc(size_t count, size_t size);
		static __thread int countdown;
		static int fails(const void *caller)
		{
			Dl_info from, program;
			return countdown > 0 && dladdr(caller, &from) &&
			       dladdr((void *)getauxval(AT_PHDR), &program) &&
			       from.dli_fbase == program.dli_fbase && --countdown == 0 &&
			       unlink("countdown") == 0;
		}
		FILE *fopen64(const char *path, const char *mode)
		{
			char text[16] = "";
			if (strstr(path, "web.conf") != NULL && readlink("countdown", text, 15) > 0)
				countdown = atoi(text);
			return NEXT(fopen64)(path, mode);
		}
		char *getenv(const char *name)
		{
			if (strcmp(name, "NOTIFY_SOCKET") == 0)
				countdown = 0;
			return NEXT(getenv)(name);
		}
		void *calloc(size_t count, size_t size)
		{
			if (!fails(__builtin_return_address(0)))
				return __libc_calloc(count, size);
			errno = ENOMEM;
			return NULL;
		}
		int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
				   void *(*run)(void *), void *context)
		{
			return fails(__builtin_return_address(0)) ? EAGAIN :
			       NEXT(pthread_create)(thread, attributes, run, context);
		}
	EOF
}

# A failure that ktrd can bear lets the reload succeed, and it must then be whole.
long_test_a_reload_that_runs_out_of_memory_at_any_step_is_whole_or_nothing() {
	local before step=0
	[[ $OSTYPE == linux-gnu* ]] || skip "it replaces glibc's allocator"
	! grep -q '^KTR_SANITIZE:[A-Z]*=.' "$KTR_BUILD/CMakeCache.txt" || skip 'a sanitizer has its own allocator'
	build_scarcity
	until [[ -L countdown ]]; do
		rm -rf web.store logs.store
		start_web LD_PRELOAD="$PWD/scarcity.so"
		before=$(settings)
		change_everything
		until logged web 'reloaded$'; do
			equal "$before" "$(settings)"
			ln -s $((++step)) countdown
			reload web
		done
		equal '["1",null,"1",null,80740352,1]' "$(status_of web \
			'[(.sources[] | .cpumask, .error), .store.max_size_bytes, (.triggers | length)] | tostring')"
		start_collector logs
		eventually whole 100 logs.store
		stop web
		stop logs
		sound web.store
		cat web.log >>outcomes
	done
	grep -q 'reload failed.*out of memory' outcomes
	grep -q 'reload failed.*cannot start a thread' outcomes
}

run_tests "$@"
