/* SPDX-License-Identifier: BSD-2-Clause */
/* The wall clock and the timers that connections use. */
#ifndef KTR_NET_TIMING_H
#define KTR_NET_TIMING_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include <event2/event.h>

static inline int64_t ktr_timing_wall_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Adds an event with a timeout, in place of any that it had. */
static inline bool ktr_timer_start(struct event *timer, unsigned int ms)
{
	const struct timeval delay = { .tv_sec = ms / 1000,
				       .tv_usec = ms % 1000 * 1000 };

	return event_add(timer, &delay) == 0;
}

#endif
