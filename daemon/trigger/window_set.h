/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One host's trigger windows, merged where they overlap and in order of time,
 * with what each trigger has spent of its budget. Two clocks meet here: the
 * events' is in nanoseconds, and the daemon's in milliseconds.
 */
#ifndef KTR_DAEMON_TRIGGER_WINDOW_SET_H
#define KTR_DAEMON_TRIGGER_WINDOW_SET_H

#include "daemon/config/trigger_settings.h"

/*
 * Beyond this the oldest window is forgotten. Only very late events would fall
 * in it.
 */
#define WINDOW_SET_WINDOWS_MAX 1024

struct window {
	int64_t start_ns;
	int64_t end_ns;
	/* Until then, a later match might still reach further back. */
	int64_t ready_ms;
};

/* A zeroed struct is an empty set. */
struct window_set {
	struct window *windows;
	size_t count;
	struct budget_use {
		int64_t spent_ns; /* shrinks by one budget an hour */
		int64_t since_ns;
		int64_t since_ms;
	} budget_uses[TRIGGERS_MAX];
};

enum window_result {
	WINDOW_OPENED,
	WINDOW_MERGED,
	WINDOW_REFUSED, /* the budget is spent, or memory has run out */
};

/*
 * Adds the window of a match that lasts from `first_ns` to `last_ns`, and
 * charges the trigger's budget for the time that no other window covers.
 */
enum window_result window_set_add(struct window_set *set,
				  const struct triggers *triggers,
				  size_t trigger, int64_t first_ns,
				  int64_t last_ns, int64_t ready_ms);

/* Adds a window at no charge. Returns false without memory. */
bool window_set_cover(struct window_set *set, struct window window);

/* The end of the windows that are ready, up to the first that is not; or -1. */
int64_t window_set_horizon(const struct window_set *set, int64_t now_ms);
/* When the next window becomes ready, or INT64_MAX. */
int64_t window_set_next_ms(const struct window_set *set, int64_t now_ms);
/* The end of the last window that starts by this time, or -1. */
int64_t window_set_end_around(const struct window_set *set, int64_t time_ns);
bool window_set_overlaps(const struct window_set *set, int64_t first_ns,
			 int64_t last_ns);
void window_set_clear(struct window_set *set);

#endif
