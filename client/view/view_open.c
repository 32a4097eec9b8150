/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file opens, stops and closes a view, and reports what its sources held
 * at the opening. Opening starts each backend, and learns the streams and boots
 * that the timeline needs before view.c can order any event.
 */
#include "client/view/view_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/view/shared_streams.h"

/* A scan orders nothing, so it needs no copy of a sole backend's streams. */
static bool view_borrows_streams(const struct ktr_view *view)
{
	return view->options.for_scan && view->backends.count == 1;
}

static int view_note_held(struct ktr_view *view,
			  const struct ktr_ledger_set *held)
{
	if (!view_borrows_streams(view))
		return ktr_ledger_set_note_all(&view->held, held);
	for (size_t i = 0; i < held->count; i++)
		if (!ktr_ledger_set_get(&view->held, held->list[i].origin))
			return -ENOMEM;
	return 0;
}

static void view_describe(struct ktr_view *view)
{
	struct ktr_view_status *status = &view->status;
	const struct ktr_held_size size = ktr_held_size(
		view_borrows_streams(view) ? &view->backends.list[0]->held
					   : &view->held);

	status->name = view->backends.name;
	status->origins = view->held.count;
	status->streams = size.streams;
	status->recorded = size.events;
	status->first_ns = size.first_ns;
	status->last_ns = size.last_ns;
	for (size_t i = 0; i < view->backends.count; i++)
		status->recorded += view->backends.list[i]->omitted.events;
}

/*
 * Starts the backends, the rings before the daemon. A ring file that the daemon
 * deletes after the rings were copied is then in its history.
 */
static int view_start_backends(struct ktr_view *view, struct ktr_error *error)
{
	const struct ktr_backend_set *set = &view->backends;
	struct ktr_batch_queue *given = calloc(set->count + 1, sizeof(*given));
	int status = 0;

	if (!given)
		return -ENOMEM;
	for (size_t i = 0; !status && i < view->backends.count; i++) {
		struct ktr_backend *backend = view->backends.list[i];

		view->status.kinds |= backend->kind;
		backend->exhausted = !backend->ops->read;
		status = backend->ops->start(
			backend, set->named ? &given[i] : &view->arrived,
			error);
		if (backend->warning && view->options.hooks.notice)
			view->options.hooks.notice(view->options.hooks.context,
						   backend->warning);
		if (!status)
			status = view_note_held(view, &backend->held);
		if (!status && !set->named && i > 0 &&
		    backend->kind == KTR_VIEW_DAEMON)
			status = ktr_overlap_rings(
				&view->overlap, &view->arrived, &backend->held);
	}
	for (size_t i = 0; i < set->count; i++) {
		if (!status)
			status = ktr_shared_streams_trim(set, i, &given[i],
							 &view->arrived);
		if (!status)
			status = ktr_shared_streams_holes(
				set, i, &view->arrived, error);
		ktr_batch_queue_clear(&given[i]);
	}
	free(given);
	return status;
}

static int view_start(struct ktr_view *view, struct ktr_error *error)
{
	int status;

	view->backend_options.request.without_alq = view_is_ring(view);
	view->overlap.keeps_clears = view_is_ring(view);
	status = view_start_backends(view, error);
	if (!status)
		status = boots_learn(&view->boots, &view->backends);
	if (status)
		return status;
	view->timeline = ktr_timeline_new(&view->boots, &view->held);
	view->newest.timeline = view->timeline;
	if (!view->backends.count)
		view->status.kinds = KTR_VIEW_RINGS;
	view_describe(view);
	view->newest.count =
		ktr_request_count(&view->backend_options.request, &view->held);
	view->stage =
		view->options.newest_first || view->newest.count != KTR_VIEW_ALL
			? STAGE_NEWEST
			: STAGE_HISTORY;
	view->merge = ktr_merge_new(view->stage == STAGE_NEWEST);
	return view->timeline && view->merge ? 0 : -ENOMEM;
}

int ktr_view_open(struct ktr_view **result,
		  const struct ktr_view_options *options,
		  struct ktr_error *error)
{
	struct ktr_view *view;
	int status;

	error->text[0] = '\0';
	if (options->follow && options->newest_first)
		return ktr_fail(error, -EINVAL, "cannot follow newest first");
	view = calloc(1, sizeof(*view));
	if (!view)
		return ktr_request_failure(-ENOMEM, error);
	if (pipe2(view->stop_pipe, O_CLOEXEC | O_NONBLOCK)) {
		status = ktr_request_failure(-errno, error);
		free(view);
		return status;
	}
	view->options = *options;
	view->backend_options = (struct ktr_backend_options){
		.request.filter = options->filter,
		.request.count = options->count,
		.request.every_stream = options->every_stream,
		.request.in_order = options->in_order,
		.request.for_scan = options->for_scan,
		.tls = options->tls,
		.follow = options->follow,
		.windows = options->windows,
		.several = options->more_sources && options->more_sources[0],
		.clock_hz = options->clock_hz,
		.stop_fd = view->stop_pipe[0],
	};
	view->limit_ns = INT64_MIN;
	view->events_left = UINT64_MAX;
	status = ktr_backend_set_open(
		&view->backends, options->source, options->more_sources,
		&view->backend_options, &view->arrived, error);
	if (!status)
		status = view_start(view, error);
	if (status)
		ktr_view_close(view);
	else
		*result = view;
	return ktr_request_failure(status, error);
}

void ktr_view_stop(struct ktr_view *view)
{
	const int saved = errno;

	if (!atomic_exchange(&view->stopped, true))
		while (write(view->stop_pipe[1], "", 1) < 0 && errno == EINTR)
			continue;
	errno = saved;
}

void ktr_view_close(struct ktr_view *view)
{
	if (!view)
		return;
	ktr_view_stop(view);
	ktr_follow_free(view->follow);
	ktr_merge_free(view->merge);
	ktr_newest_clear(&view->newest);
	ktr_timeline_free(view->timeline);
	boots_free(&view->boots);
	ktr_batch_queue_clear(&view->arrived);
	ktr_overlap_clear(&view->overlap);
	ktr_ledger_set_clear(&view->seen);
	ktr_ledger_set_clear(&view->held);
	ktr_backend_set_close(&view->backends);
	close(view->stop_pipe[0]);
	close(view->stop_pipe[1]);
	free(view);
}

const struct ktr_view_status *ktr_view_status(const struct ktr_view *view)
{
	return &view->status;
}

const struct boots *ktr_view_boots(const struct ktr_view *view)
{
	return &view->boots;
}

const char *ktr_view_origin(const struct ktr_view *view, size_t index)
{
	return index < view->held.count ? view->held.list[index].origin : NULL;
}

int ktr_view_streams(const struct ktr_view *view,
		     int (*visit)(void *context, const char *origin,
				  const struct ktr_account *account),
		     void *context)
{
	struct ktr_ledger_set_walk walk = { 0 };
	int status = 0;

	while (!status && ktr_ledger_set_next(&view->held, &walk))
		status = visit(context, walk.origin, walk.account);
	return status;
}

int64_t ktr_view_lead(const struct ktr_view *view, const char *origin)
{
	return ktr_ledger_lead(ktr_ledger_set_find(&view->held, origin));
}
