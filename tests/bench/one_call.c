/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Times one call in a loop, for the benchmark of rules and own classes.
 * The mask and the rules of its ring directory say whether the call records.
 *
 *	one_call built-in|own TURNS
 *
 * It prints the nanoseconds of CPU time for a turn, after as many turns to warm
 * up. Each class has a second call, in neighbour.c, which is made once.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ktr/ktr.h>

#include "tests/bench/clock.h"

KTR_CLASS_DEFINE(CACHE, "cache");

#define DEFINE_LOOP(function, classes)                                      \
	static __attribute__((aligned(64), noinline)) void function(        \
		unsigned long turns)                                        \
	{                                                                   \
		for (unsigned long n = 0; n < turns; n++)                   \
			CTR3(classes, "request %lu buffer %p length %d", n, \
			     (void *)&(function), 7);                       \
	}

DEFINE_LOOP(loop_built_in, KTR_NET)
DEFINE_LOOP(loop_own, CACHE)

static void call_neighbours(void);

int main(int argc, char **argv)
{
	const unsigned long turns = argc == 3 ? strtoul(argv[2], NULL, 0) : 0;
	void (*loop)(unsigned long turns);
	int64_t before_ns;

	if (turns == 0)
		errx(2, "usage: one_call built-in|own TURNS");
	loop = strcmp(argv[1], "own") == 0 ? loop_own : loop_built_in;
	loop(turns);
	before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	loop(turns);
	(void)printf("%.3f\n",
		     (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) /
			     (double)turns);
	call_neighbours();
	return 0;
}

#line 1 "neighbour.c"
static void call_neighbours(void)
{
	CTR0(KTR_NET, "neighbour");
	CTR0(CACHE, "neighbour");
}
