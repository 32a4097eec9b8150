/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A timed view is one that a search opens beside the command's own. It stops at
 * a deadline, so that a large source cannot hold the command up.
 */
#ifndef KTR_CLIENT_VIEW_TIMED_VIEW_H
#define KTR_CLIENT_VIEW_TIMED_VIEW_H

#include <time.h>

#include "client/view/view.h"
#include "kernel/user/now.h"
#include "proto/util/value.h"

struct timed_view {
	struct ktr_view *view; /* NULL while none is open */
	int64_t deadline_ns;
	bool late;
};

static inline struct timed_view timed_view_for(int64_t seconds)
{
	return (struct timed_view){ .deadline_ns =
					    ktr_os_time_ns(CLOCK_MONOTONIC) +
					    seconds * KTR_NS_PER_SECOND };
}

/* The view's `advanced` hook, whose context is the timed view. */
static inline void timed_view_advanced(void *context, int64_t time_ns)
{
	struct timed_view *timed = context;

	(void)time_ns;
	if (timed->view != NULL &&
	    ktr_os_time_ns(CLOCK_MONOTONIC) > timed->deadline_ns) {
		timed->late = true;
		ktr_view_stop(timed->view);
	}
}

#endif
