/* SPDX-License-Identifier: BSD-2-Clause */
/* The benchmark's own clocks, which owe nothing to either tracer. */
#ifndef KTR_BENCH_CLOCK_H
#define KTR_BENCH_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	(void)clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline uint64_t clock_cycles(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return (uint64_t)clock_ns(CLOCK_MONOTONIC);
#endif
}

#endif
