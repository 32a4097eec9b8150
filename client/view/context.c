/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The view is read oldest first. Events are numbered within their lane, which
 * is their thread or else the whole view, and wait there for as long as a later
 * match could want them. They also wait in one queue, in the view's order, and
 * move from that to the output:
 *
 *   in a history    from the head, so that the order is kept;
 *   with a count    at the history's end, when the newest matches are known;
 *   while live      at once, even ahead of older events of other lanes.
 */
#include "client/view/context.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "client/view/item_copy.h"
#include "client/view/view_internal.h"
#include "proto/filter/filter.h"
#include "proto/util/map.h"

#define SWEEP_SLACK_BYTES ((size_t)1024 * 1024)
/* More lanes than the events within CONTEXT_BYTES_MAX can keep in use. */
#define LANES_MAX (KTR_MAP_RECORDS_MAX / 2)

struct waiting {
	TAILQ_ENTRY(waiting) link; /* in the queue or the output */
	TAILQ_ENTRY(waiting) lane_link;
	struct lane *lane; /* NULL once no later match can want it */
	struct item_copy *copy;
	uint64_t lane_id, number;
	uint64_t wanted_by; /* as waiting_wanted_by(), once it has no lane */
	bool is_match;
};

TAILQ_HEAD(waiting_list, waiting);

struct lane {
	struct waiting_list events;
	uint64_t id;
	uint64_t number;       /* of its last event */
	uint64_t match;	       /* its last one, counted over all lanes from 1 */
	uint64_t match_number; /* the same event's number in the lane */
};

struct context {
	struct context_plan plan;
	struct ktr_filter *bounds;
	struct ktr_map lanes;
	uint64_t lanes_made;
	struct waiting_list queue, output;
	size_t bytes, swept_bytes;
	uint64_t matches;
	uint64_t surplus; /* so many of the first matches exceed the count */
	bool history_over;
	bool overflowed;
	struct ktr_tally shown;
	struct waiting *given;
	uint64_t items_given;
	uint64_t last_lane_id, last_number; /* of the last event given */
	bool breaks;
	struct ktr_filter_pass pass;
	uint64_t pass_epoch;
};

struct context *context_new(const struct context_plan *plan,
			    struct ktr_filter *bounds)
{
	struct context *context = calloc(1, sizeof(*context));

	if (context == NULL)
		return NULL;
	context->plan = *plan;
	context->bounds = bounds;
	context->lanes.record_bytes = sizeof(struct lane);
	TAILQ_INIT(&context->queue);
	TAILQ_INIT(&context->output);
	return context;
}

static void waiting_free(struct waiting *waiting)
{
	if (waiting != NULL)
		free(waiting->copy);
	free(waiting);
}

void context_free(struct context *context)
{
	struct waiting *waiting, *next;

	if (context == NULL)
		return;
	TAILQ_FOREACH_SAFE(waiting, &context->queue, link, next)
		waiting_free(waiting);
	TAILQ_FOREACH_SAFE(waiting, &context->output, link, next)
		waiting_free(waiting);
	waiting_free(context->given);
	ktr_map_clear(&context->lanes);
	ktr_filter_free(context->bounds);
	free(context);
}

/* The newest match that is near an event, or 0. Every gap is wanted. */
static uint64_t waiting_wanted_by(const struct context *context,
				  const struct waiting *waiting)
{
	const struct lane *lane = waiting->lane;

	if (lane == NULL)
		return waiting->wanted_by;
	return waiting->number <= lane->match_number + context->plan.after
		       ? lane->match
		       : 0;
}

static bool is_wanted(const struct context *context,
		      const struct waiting *waiting)
{
	return waiting_wanted_by(context, waiting) > context->surplus;
}

static void leave_lane(const struct context *context, struct waiting *waiting)
{
	if (waiting->lane == NULL)
		return;
	waiting->wanted_by = waiting_wanted_by(context, waiting);
	TAILQ_REMOVE(&waiting->lane->events, waiting, lane_link);
	waiting->lane = NULL;
}

static void leave_queue(struct context *context, struct waiting *waiting)
{
	leave_lane(context, waiting);
	TAILQ_REMOVE(&context->queue, waiting, link);
	context->bytes -= sizeof(*waiting) + waiting->copy->bytes;
}

static void drop(struct context *context, struct waiting *waiting)
{
	leave_queue(context, waiting);
	waiting_free(waiting);
}

static void release(struct context *context, struct waiting *waiting)
{
	leave_queue(context, waiting);
	if (context->plan.newest_first)
		TAILQ_INSERT_HEAD(&context->output, waiting, link);
	else
		TAILQ_INSERT_TAIL(&context->output, waiting, link);
}

static void forget_empty_lanes(struct context *context)
{
	for (struct lane *lane = ktr_map_next(&context->lanes, NULL), *next;
	     lane != NULL; lane = next) {
		next = ktr_map_next(&context->lanes, lane);
		if (TAILQ_EMPTY(&lane->events))
			ktr_map_remove(&context->lanes, lane);
	}
}

static struct lane *find_lane(struct context *context,
			      const struct ktr_view_item *item)
{
	struct ktr_map_key key = { 0 };
	struct lane *lane;

	if (context->plan.same_thread) {
		const uint64_t tid = item->event->thread->tid;
		/* Linux's idle threads, one for each CPU, all have the id 0. */
		const uint64_t ids[] = { tid, tid == 0 ? item->event->cpu : 0 };

		key = ktr_map_key_add(key, item->origin, strlen(item->origin));
		key = ktr_map_key_add(key, item->stream->id, KTR_ID_BYTES);
		key = ktr_map_key_add(key, ids, sizeof(ids));
	}
	if (context->lanes.count >= LANES_MAX)
		forget_empty_lanes(context);
	lane = ktr_map_get(&context->lanes, key);
	if (lane != NULL && lane->id == 0) {
		lane->id = ++context->lanes_made;
		TAILQ_INIT(&lane->events);
	}
	return lane;
}

static bool item_matches(struct context *context,
			 const struct ktr_view_item *item)
{
	if (context->pass.stream != item->stream ||
	    context->pass_epoch != item->sites_epoch) {
		ktr_filter_pass_start(&context->pass, context->plan.filter,
				      item->origin, item->stream);
		context->pass_epoch = item->sites_epoch;
	}
	return ktr_filter_passes(&context->pass, item->event);
}

/* Decides on the events that are too far back for the lane's next one. */
static void age_lane(struct context *context, struct lane *lane)
{
	struct waiting *waiting, *next;

	TAILQ_FOREACH_SAFE(waiting, &lane->events, lane_link, next) {
		if (waiting->number + context->plan.before > lane->number)
			break;
		leave_lane(context, waiting);
		if (!is_wanted(context, waiting))
			drop(context, waiting);
	}
}

/* True while the order or the count keeps anything from being output. */
static bool is_gathering(const struct context *context)
{
	return !context->history_over && (context->plan.newest_first ||
					  context->plan.count != KTR_VIEW_ALL);
}

static int enter_lane(struct context *context, struct waiting *waiting,
		      const struct ktr_view_item *item, struct ktr_error *error)
{
	struct waiting *member, *next;
	const int status =
		ktr_filter_check(context->plan.filter, item->stream, error);
	struct lane *lane = find_lane(context, item);

	if (status != 0 || lane == NULL)
		return status != 0 ? status : -ENOMEM;
	waiting->lane = lane;
	waiting->lane_id = lane->id;
	waiting->number = ++lane->number;
	waiting->is_match = item_matches(context, item);
	TAILQ_INSERT_TAIL(&lane->events, waiting, lane_link);
	if (waiting->is_match) {
		lane->match = ++context->matches;
		lane->match_number = lane->number;
		if (is_gathering(context) &&
		    context->matches > context->plan.count)
			context->surplus++;
	}
	if (context->history_over && is_wanted(context, waiting))
		TAILQ_FOREACH_SAFE(member, &lane->events, lane_link, next)
			release(context, member);
	age_lane(context, lane);
	return 0;
}

static int take(struct context *context, const struct ktr_view_item *item,
		struct ktr_error *error)
{
	struct waiting *waiting = malloc(sizeof(*waiting));

	if (waiting == NULL)
		return -ENOMEM;
	*waiting = (struct waiting){ .copy = item_copy_new(item),
				     .wanted_by = UINT64_MAX };
	if (waiting->copy == NULL) {
		free(waiting);
		return -ENOMEM;
	}
	TAILQ_INSERT_TAIL(&context->queue, waiting, link);
	context->bytes += sizeof(*waiting) + waiting->copy->bytes;
	if (item->event != NULL)
		return enter_lane(context, waiting, item, error);
	if (context->history_over)
		release(context, waiting);
	return 0;
}

/*
 * True for a gap that a count hides if no wanted event precedes it. One who
 * asks for the newest events expects a ring to have overwritten older ones.
 */
static bool is_before_count(const struct context *context,
			    const struct ktr_view *view,
			    const struct ktr_gap *gap)
{
	const bool rings =
		(view->status.kinds & (KTR_VIEW_DEVICE | KTR_VIEW_RINGS)) != 0;

	return context->plan.count != KTR_VIEW_ALL &&
	       (context->matches >= context->plan.count ||
		(rings && (gap->loss == KTR_LOSS_OVERWRITTEN ||
			   gap->loss == KTR_LOSS_CLEARED)));
}

/* Drops what only the matches beyond the count had wanted. */
static void sweep(struct context *context, const struct ktr_view *view)
{
	struct waiting *waiting, *next;
	bool begun = false;

	TAILQ_FOREACH_SAFE(waiting, &context->queue, link, next) {
		const struct ktr_gap *gap = waiting->copy->item.gap;

		if (gap != NULL) {
			if (!begun && is_before_count(context, view, gap))
				drop(context, waiting);
		} else if (is_wanted(context, waiting)) {
			begun = true;
		} else if (waiting->lane == NULL) {
			drop(context, waiting);
		}
	}
	context->swept_bytes = context->bytes;
}

/* Moves what is ready to the output, and keeps the queue within its limit. */
static void advance(struct context *context, const struct ktr_view *view)
{
	const bool gathering = is_gathering(context);
	struct waiting *waiting, *next;

	if (gathering && context->bytes > context->swept_bytes +
						  context->swept_bytes / 4 +
						  SWEEP_SLACK_BYTES)
		sweep(context, view);
	TAILQ_FOREACH_SAFE(waiting, &context->queue, link, next) {
		const bool wanted = is_wanted(context, waiting);

		if (wanted && !gathering) {
			release(context, waiting);
		} else if (context->bytes > CONTEXT_BYTES_MAX) {
			context->overflowed |= wanted;
			drop(context, waiting);
		} else {
			break;
		}
	}
}

static void end_history(struct context *context, struct ktr_view *view)
{
	const struct ktr_view_hooks *hooks = &view->options.hooks;
	struct waiting *waiting, *next;

	sweep(context, view);
	TAILQ_FOREACH_SAFE(waiting, &context->queue, link, next)
		if (is_wanted(context, waiting))
			release(context, waiting);
	context->history_over = true;
	view->options.follow = context->plan.follow;
	if (context->overflowed && hooks->notice != NULL)
		hooks->notice(
			hooks->context,
			"the matches and their context exceed 256 MiB, so "
			"the oldest may be left out; use export for all");
}

/* Reads one item. Returns 1, 0 at the end, or a negative errno. */
static int read_more(struct context *context, struct ktr_view *view,
		     struct ktr_error *error)
{
	const struct ktr_view_item *item;
	int status;

	/* The view then returns at the end of its history, as if for good. */
	if (!context->history_over)
		view->options.follow = false;
	status = ktr_view_next(view, &item, error);
	view->status.shown = context->shown;
	if (status == 0 && !context->history_over && !view->stopped) {
		end_history(context, view);
		return 1;
	}
	if (status <= 0)
		return status;
	error->text[0] = '\0';
	status = take(context, item, error);
	if (status != 0)
		return ktr_request_failure(status, error);
	advance(context, view);
	return 1;
}

static void note_given(struct context *context, const struct waiting *given)
{
	const struct ktr_gap *gap = given->copy->item.gap;

	context->breaks = false;
	if (gap != NULL) {
		context->shown.gaps++;
		if (ktr_loss_is_exact(gap->loss))
			context->shown.lost += gap->count;
		else
			context->shown.unknown_gaps++;
		return;
	}
	context->breaks = context->shown.events++ > 0 &&
			  (given->lane_id != context->last_lane_id ||
			   (given->number != context->last_number + 1 &&
			    given->number != context->last_number - 1));
	context->last_lane_id = given->lane_id;
	context->last_number = given->number;
}

int context_next(struct context *context, struct ktr_view *view,
		 const struct ktr_view_item **item, struct ktr_error *error)
{
	struct waiting *given;

	while ((given = TAILQ_FIRST(&context->output)) == NULL) {
		const int status = read_more(context, view, error);

		if (status <= 0)
			return status;
	}
	TAILQ_REMOVE(&context->output, given, link);
	waiting_free(context->given);
	context->given = given;
	note_given(context, given);
	view->status.shown = context->shown;
	/* A copy may have the address of an earlier one. */
	given->copy->item.sites_epoch = ++context->items_given;
	*item = &given->copy->item;
	return 1;
}

bool context_is_neighbour(const struct context *context)
{
	return context->given->copy->item.event != NULL &&
	       !context->given->is_match;
}

bool context_breaks(const struct context *context)
{
	return context->breaks;
}
