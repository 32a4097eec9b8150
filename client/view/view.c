/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A view passes its backends' batches to a merge, and yields from that. With a
 * count, the history first goes into a ktr_newest. What that keeps is merged
 * backward to find the newest events and then, unless they are wanted newest
 * first, forward.
 */
#include "client/view/view_internal.h"

#include <errno.h>
#include <stdlib.h>

#include "client/view/clear_filter.h"
#include "client/view/shared_streams.h"

/* Beyond this, the merge yields what it has without waiting for older. */
#define MERGE_BYTES_MAX ((size_t)256 * 1024 * 1024)

static int view_place(struct ktr_view *view,
		      const struct ktr_queued_batch *queued,
		      struct ktr_placement *placement)
{
	enum ktr_timeline_use use = KTR_TIMELINE_BULK;

	if (!view->reading)
		use = KTR_TIMELINE_UNORDERED;
	else if (view->stage == STAGE_NEWEST &&
		 view->newest.count != KTR_VIEW_ALL)
		use = KTR_TIMELINE_ARRIVED;
	return ktr_timeline_place(view->timeline, queued->text, queued->batch,
				  use, placement);
}

static int view_add_to_merge(struct ktr_view *view,
			     const struct ktr_queued_batch *queued)
{
	struct ktr_placement placement;
	int status = view_place(view, queued, &placement);

	if (!status)
		status = ktr_merge_add(view->merge, queued->text, queued->batch,
				       &placement);
	free(placement.shifts);
	return status;
}

/* Takes `queued` over, even when it fails. */
static int view_add_to_newest(struct ktr_view *view,
			      struct ktr_queued_batch *queued)
{
	struct ktr_placement placement;
	int status = view_place(view, queued, &placement);

	if (!status)
		status = ktr_merge_exclude_alq(view->merge, queued->text,
					       queued->batch);
	view->status.alq_hidden |= view->backend_options.request.without_alq &&
				   ktr_batch_has_alq(queued->batch);
	if (!status)
		return ktr_newest_add(&view->newest, queued, placement);
	free(placement.shifts);
	ktr_queued_batch_free(queued);
	return status;
}

static void view_count(struct ktr_view *view, const struct ktr_batch *batch)
{
	ktr_tally_add(view->tally, &batch->tally);
	for (uint32_t i = 0; i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i];

		if (run->loss == KTR_LOSS_OVERWRITTEN)
			view->status.overwritten +=
				run->end_seq - run->first_seq;
		else if (run->loss == KTR_LOSS_CLEARED)
			view->status.cleared += run->end_seq - run->first_seq;
	}
}

/*
 * Passes each batch that has arrived to its consumer, and notices to the hook.
 */
static int view_dispatch(struct ktr_view *view)
{
	const struct ktr_view_hooks *hooks = &view->options.hooks;
	struct ktr_queued_batch *queued;
	int status = 0;

	while (!status && (queued = ktr_batch_queue_pop(&view->arrived))) {
		if (queued->batch && queued->batch->end && hooks->ended)
			hooks->ended(hooks->context, &queued->batch->stream);
		if (queued->batch && view->stage == STAGE_NEWEST) {
			status = view_add_to_newest(view, queued);
			continue;
		}
		if (queued->batch && view->batches) {
			ktr_batch_queue_push(view->batches, queued);
			continue;
		}
		if (queued->batch && view->tally)
			view_count(view, queued->batch);
		else if (queued->batch)
			status = view_add_to_merge(view, queued);
		else if (hooks->notice)
			hooks->notice(hooks->context, queued->text);
		ktr_queued_batch_free(queued);
	}
	return status;
}

/* Returns the backend whose unread history reaches furthest back, or NULL. */
static struct ktr_backend *view_oldest_backend(const struct ktr_view *view)
{
	struct ktr_backend *oldest = NULL;

	for (size_t i = 0; i < view->backends.count; i++) {
		struct ktr_backend *backend = view->backends.list[i];

		if (!backend->exhausted &&
		    (!oldest || backend->watermark_ns < oldest->watermark_ns))
			oldest = backend;
	}
	return oldest;
}

static int view_read_backend(struct ktr_view *view, struct ktr_backend *backend,
			     struct ktr_error *error)
{
	struct ktr_batch_queue given = { 0 };
	const int result = backend->ops->read(backend, &given, error);
	size_t index = 0;
	int status;

	while (view->backends.list[index] != backend)
		index++;
	backend->exhausted = result == 0;
	status = ktr_shared_streams_trim(&view->backends, index, &given,
					 &view->arrived);
	return result < 0 ? result : status;
}

/* Reads a little more of the history. */
static int view_read(struct ktr_view *view, struct ktr_error *error)
{
	struct ktr_backend *backend = view_oldest_backend(view);
	int status = view_dispatch(view);

	view->reading = true;
	if (status || !backend)
		return status;
	status = view_read_backend(view, backend, error);
	if (status)
		return status;
	if (view->options.hooks.advanced)
		view->options.hooks.advanced(view->options.hooks.context,
					     backend->watermark_ns);
	status = ktr_overlap_stored(&view->overlap, &view->arrived);
	for (size_t i = 0; view_is_ring(view) && i + 1 < view->backends.count;
	     i++)
		if (!status)
			status = ktr_clear_filter_apply(view->backends.list[i],
							&view->arrived);
	return status ? status : view_dispatch(view);
}

/* Loads the backward merge, and decides how many events to take from it. */
static int view_load_newest(struct ktr_view *view)
{
	const struct ktr_newest *newest = &view->newest;
	const bool rings =
		view->status.kinds & (KTR_VIEW_DEVICE | KTR_VIEW_RINGS);
	struct ktr_ledger_set_walk walk = { 0 };
	int status =
		ktr_newest_merge(&view->newest, view->merge, ktr_merge_add);

	while (!status && ktr_ledger_set_next(&view->held, &walk))
		status = ktr_merge_set_positions(view->merge, walk.origin,
						 walk.account);
	/*
	 * One who asks for the newest events expects a ring to have overwritten
	 * older ones, so stop before that gap, or hide it.
	 */
	if (newest->events >= newest->count)
		view->events_left = newest->count;
	else if (rings && newest->events && newest->count != KTR_VIEW_ALL)
		view->events_left = newest->events;
	else
		view->hides_overwritten =
			rings && newest->count != KTR_VIEW_ALL;
	return status;
}

/* Runs the backward merge over the wanted events, and then reverses it. */
static int view_rewind(struct ktr_view *view)
{
	const struct ktr_view_item *item;
	int status = 1;

	while (view->events_left && status > 0) {
		status = ktr_merge_next(view->merge, INT64_MAX, &item);
		view->events_left -= status > 0 && item->event;
	}
	view->events_left = UINT64_MAX;
	if (status < 0)
		return status;
	ktr_merge_reverse(view->merge);
	return ktr_newest_merge(&view->newest, view->merge,
				ktr_merge_add_again);
}

/*
 * Reads more of the history, and lets the merge advance to the time before
 * which nothing more is expected.
 */
static int view_fill_history(struct ktr_view *view, struct ktr_error *error)
{
	const struct ktr_backend *backend;
	int status = view_read(view, error);

	if (status)
		return status;
	backend = view_oldest_backend(view);
	if (backend) {
		view->limit_ns =
			ktr_merge_bytes(view->merge) > MERGE_BYTES_MAX
				? INT64_MAX
				: ktr_timeline_limit(view->timeline,
						     backend->watermark_ns);
		return 0;
	}
	if (view->stage == STAGE_NEWEST) {
		status = view_load_newest(view);
		if (!status && !view->options.newest_first)
			status = view_rewind(view);
		ktr_newest_clear(&view->newest);
	}
	ktr_overlap_clear(&view->overlap);
	view->stage = STAGE_READ;
	view->limit_ns = INT64_MAX;
	return status;
}

/*
 * Drops repeats: of several backends with one stream, the first gives an event.
 */
static int view_admit(struct ktr_view *view,
		      const struct ktr_queued_batch *queued)
{
	int64_t horizon_ns = INT64_MIN;
	int status;

	if (!queued->batch)
		return ktr_batch_queue_notice(&view->arrived, queued->text);
	status = ktr_ledger_set_admit(&view->seen, queued->text, queued->batch,
				      KTR_LOSS_NONE, &view->arrived);
	if (queued->batch->end)
		ktr_ledger_set_prune(&view->seen, queued->text,
				     KTR_BACKEND_LEDGER_BYTES, &horizon_ns);
	view->status.origins = view->seen.count;
	return status;
}

static int view_go_live(struct ktr_view *view)
{
	const struct ktr_backend_set *backends = &view->backends;
	int status = 0;

	view->stage = STAGE_LIVE;
	view->hides_overwritten = false;
	for (size_t i = 0; !status && i < view->held.count; i++)
		if (!ktr_ledger_set_get(&view->seen, view->held.list[i].origin))
			status = -ENOMEM;
	/*
	 * A single backend repeats nothing, and may not have given all that it
	 * held.
	 */
	if (!status && backends->count > 1)
		status = ktr_ledger_set_note_all(&view->seen, &view->held);
	return status ? status
		      : ktr_follow_start(&view->follow, backends->list,
					 backends->count);
}

static int view_fill_live(struct ktr_view *view, struct ktr_error *error)
{
	const struct ktr_view_hooks *hooks = &view->options.hooks;
	struct ktr_batch_queue gathered = { 0 };
	int status = view->stage == STAGE_LIVE ? 0 : view_go_live(view);

	if (!status && hooks->idle)
		status = hooks->idle(hooks->context);
	if (!status)
		status = ktr_follow_gather(view->follow, &gathered, error);
	for (const struct ktr_queued_batch *queued = gathered.first;
	     queued && !status; queued = queued->next)
		status = view_admit(view, queued);
	ktr_batch_queue_clear(&gathered);
	return status ? status : view_dispatch(view);
}

/* Counts an item, unless it is not to be shown. */
static inline bool view_shows(struct ktr_view *view,
			      const struct ktr_view_item *item)
{
	struct ktr_tally *shown = &view->status.shown;
	const struct ktr_gap *gap = item->gap;

	if (!gap) {
		shown->events++;
		view->events_left--;
		return true;
	}
	if (view->hides_overwritten && gap->loss == KTR_LOSS_OVERWRITTEN)
		return false;
	/*
	 * A clear's gap has the time of its ring's next event, not of the
	 * clear, and would seem recent.
	 */
	if (gap->loss == KTR_LOSS_CLEARED &&
	    (view->hides_overwritten || view_is_ring(view)))
		return false;
	if (view->backend_options.request.without_alq &&
	    (item->alq || gap->ring == KTR_RINGS_MAX + KTR_DROP_ALQ_FULL))
		return false;
	shown->gaps++;
	if (ktr_loss_is_exact(gap->loss))
		shown->lost += gap->count;
	else
		shown->unknown_gaps++;
	return true;
}

static bool view_has_more(const struct ktr_view *view)
{
	return view->events_left &&
	       !atomic_load_explicit(&view->stopped, memory_order_relaxed);
}

/*
 * Handles any result of the merge, refilling it as needed. This is kept out of
 * ktr_view_next, since most events do not need it.
 */
static __attribute__((noinline)) int
view_next_slow(struct ktr_view *view, int status,
	       const struct ktr_view_item **item, struct ktr_error *error)
{
	for (;; status = ktr_merge_next(view->merge, view->limit_ns, item)) {
		if (status > 0 && view_shows(view, *item))
			return 1;
		error->text[0] = '\0';
		if (status == -ENOTSUP)
			return ktr_fail(error, status,
					"%s holds events in a newer encoding; "
					"read it with a newer ktrctl",
					view->status.name);
		if (!status && view->stage < STAGE_READ)
			status = view_fill_history(view, error);
		else if (!status && view->options.follow)
			status = view_fill_live(view, error);
		else if (!status)
			return 0;
		else if (status > 0)
			status = 0;
		if (status && !view->stopped)
			return ktr_request_failure(status, error);
		if (!view_has_more(view))
			return 0;
	}
}

int ktr_view_next(struct ktr_view *view, const struct ktr_view_item **item,
		  struct ktr_error *error)
{
	int status;

	if (!view_has_more(view))
		return 0;
	status = ktr_merge_next(view->merge, view->limit_ns, item);
	if (status > 0 && !(*item)->gap)
		return view_shows(view, *item);
	return view_next_slow(view, status, item, error);
}

int ktr_view_batches(struct ktr_view *view, struct ktr_batch_queue *out,
		     struct ktr_error *error)
{
	int status;

	error->text[0] = '\0';
	view->batches = out;
	status = view_read(view, error);
	view->batches = NULL;
	return status ? ktr_request_failure(status, error)
		      : view_oldest_backend(view) != NULL;
}

int ktr_view_tally(struct ktr_view *view, struct ktr_tally *tally,
		   struct ktr_error *error)
{
	int status;

	error->text[0] = '\0';
	*tally = (struct ktr_tally){ 0 };
	view->tally = tally;
	view->backend_options.request.every_batch = true;
	do
		status = view_read(view, error);
	while (!status && view_oldest_backend(view));
	view->tally = NULL;
	return ktr_request_failure(status, error);
}
