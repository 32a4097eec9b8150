/* SPDX-License-Identifier: BSD-2-Clause */
/* The system's clocks, and their units. All are async-signal-safe. */
#ifndef KTR_USER_NOW_H
#define KTR_USER_NOW_H

#include <stdint.h>
#include <time.h>

#define KTR_NS_PER_MS INT64_C(1000000)
#define KTR_NS_PER_SECOND INT64_C(1000000000)
#define KTR_NS_PER_HOUR (3600 * KTR_NS_PER_SECOND)

static inline int64_t ktr_os_time_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	(void)clock_gettime(clock, &now);
	return now.tv_sec * KTR_NS_PER_SECOND + now.tv_nsec;
}

/* Of the monotonic clock. */
static inline int64_t ktr_os_now_ms(void)
{
	return ktr_os_time_ns(CLOCK_MONOTONIC) / KTR_NS_PER_MS;
}

/* The wall clock. */
static inline int64_t ktr_time_now(void)
{
	return ktr_os_time_ns(CLOCK_REALTIME);
}

#endif
