/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The windows are a sorted array, since every event that is cut searches it and
 * a new window seldom goes anywhere but the end. Each trigger's budget is a
 * leaky bucket of kept time, which runs on the events' clock or on the
 * daemon's, whichever has moved further, since the events' may have gone back.
 */
#include "daemon/trigger/window_set.h"

#include <stdlib.h>
#include <string.h>

#include "kernel/user/now.h"
#include "proto/util/value.h"

/* A new window costs at least this, so that the budget bounds their number. */
#define WINDOW_COST_MIN_NS KTR_NS_PER_SECOND

static int64_t least(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static int64_t most(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

/* The first window that does not end before this time. */
static size_t first_reaching(const struct window_set *set, int64_t time_ns)
{
	size_t low = 0, high = set->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (set->windows[middle].end_ns < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Charges `cost_ns` if the budget allows it. A cost of 0 is always allowed. */
static bool spend(struct budget_use *budget_use, int64_t budget_ns,
		  int64_t time_ns, int64_t now_ms, int64_t cost_ns)
{
	const int64_t waited_ns =
		most(now_ms - budget_use->since_ms, 0) * KTR_NS_PER_MS;
	const double earned_ns =
		(double)most(time_ns - budget_use->since_ns, waited_ns) *
		(double)budget_ns / (double)KTR_NS_PER_HOUR;
	const int64_t spent_ns =
		earned_ns < (double)budget_use->spent_ns
			? budget_use->spent_ns - (int64_t)earned_ns
			: 0;

	if (spent_ns + cost_ns > budget_ns)
		return cost_ns == 0;
	*budget_use = (struct budget_use){ spent_ns + cost_ns,
					   most(time_ns, budget_use->since_ns),
					   most(now_ms, budget_use->since_ms) };
	return true;
}

/* Forgets the window that was opened first, whatever its times. */
static void forget_oldest(struct window_set *set)
{
	size_t oldest = 0;

	for (size_t i = 1; i < set->count; i++)
		if (set->windows[i].ready_ms < set->windows[oldest].ready_ms)
			oldest = i;
	set->count--;
	memmove(&set->windows[oldest], &set->windows[oldest + 1],
		(set->count - oldest) * sizeof(*set->windows));
}

/* Puts one window in the place of those from `first` up to `end`. */
static bool replace(struct window_set *set, size_t first, size_t end,
		    struct window window)
{
	struct window *windows = set->windows;

	if (first == end)
		windows =
			reallocarray(windows, set->count + 1, sizeof(*windows));
	if (windows == NULL)
		return false;
	set->windows = windows;
	if (end != first + 1)
		memmove(&windows[first + 1], &windows[end],
			(set->count - end) * sizeof(*windows));
	windows[first] = window;
	set->count = set->count + 1 - (end - first);
	if (set->count > WINDOW_SET_WINDOWS_MAX)
		forget_oldest(set);
	return true;
}

/* A window merged with those from `first` up to `end`, which it overlaps. */
struct merger {
	struct window window;
	size_t first;
	size_t end;
	int64_t added_ns; /* the time that none of them covered */
};

static struct merger merge(const struct window_set *set, struct window merged)
{
	const size_t first = first_reaching(set, merged.start_ns);
	int64_t covered_ns = 0;
	size_t end = first;

	for (; end < set->count && set->windows[end].start_ns <= merged.end_ns;
	     end++) {
		const struct window *other = &set->windows[end];

		covered_ns += other->end_ns - other->start_ns;
		merged = (struct window){
			least(merged.start_ns, other->start_ns),
			most(merged.end_ns, other->end_ns),
			least(merged.ready_ms, other->ready_ms)
		};
	}
	return (struct merger){ merged, first, end,
				merged.end_ns - merged.start_ns - covered_ns };
}

enum window_result window_set_add(struct window_set *set,
				  const struct triggers *triggers,
				  size_t trigger, int64_t first_ns,
				  int64_t last_ns, int64_t ready_ms)
{
	const struct trigger *rule = &triggers->list[trigger];
	const struct merger merger = merge(
		set, (struct window){ first_ns - rule->before_ns,
				      last_ns + rule->after_ns, ready_ms });
	const bool opened = merger.end == merger.first;

	/* A trigger's `ready_ms` is a fixed time after its match arrived. */
	if (!spend(&set->budget_uses[trigger], rule->budget_ns, last_ns,
		   ready_ms,
		   most(merger.added_ns, opened ? WINDOW_COST_MIN_NS : 0)) ||
	    !replace(set, merger.first, merger.end, merger.window))
		return WINDOW_REFUSED;
	return opened ? WINDOW_OPENED : WINDOW_MERGED;
}

bool window_set_cover(struct window_set *set, struct window window)
{
	const struct merger merger = merge(set, window);

	return replace(set, merger.first, merger.end, merger.window);
}

static size_t first_unready(const struct window_set *set, int64_t now_ms)
{
	size_t i = 0;

	while (i < set->count && set->windows[i].ready_ms <= now_ms)
		i++;
	return i;
}

int64_t window_set_horizon(const struct window_set *set, int64_t now_ms)
{
	const size_t ready = first_unready(set, now_ms);

	return ready > 0 ? set->windows[ready - 1].end_ns : -1;
}

int64_t window_set_next_ms(const struct window_set *set, int64_t now_ms)
{
	const size_t ready = first_unready(set, now_ms);

	return ready < set->count ? set->windows[ready].ready_ms : INT64_MAX;
}

int64_t window_set_end_around(const struct window_set *set, int64_t time_ns)
{
	const size_t i = first_reaching(set, time_ns);

	if (i < set->count && set->windows[i].start_ns <= time_ns)
		return set->windows[i].end_ns;
	return i > 0 ? set->windows[i - 1].end_ns : -1;
}

bool window_set_overlaps(const struct window_set *set, int64_t first_ns,
			 int64_t last_ns)
{
	const size_t i = first_reaching(set, first_ns);

	return i < set->count && set->windows[i].start_ns <= last_ns;
}

void window_set_clear(struct window_set *set)
{
	free(set->windows);
}
