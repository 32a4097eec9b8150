/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads the options that ask for context, and opens the view that a context
 * needs: all events within the bounds, oldest first. With a count, two short
 * reads first find where to start, so that a long history is not fetched whole.
 */
#include "client/view/context.h"

#include <errno.h>
#include <string.h>

#include "client/view/view_internal.h"
#include "kernel/core/slice.h"
#include "proto/filter/filter.h"
#include "proto/util/value.h"

static bool has_extent(const struct invocation *call)
{
	return invocation_value(call, "before") != NULL ||
	       invocation_value(call, "after") != NULL ||
	       invocation_value(call, "context") != NULL;
}

bool context_wanted(const struct invocation *call)
{
	return has_extent(call) ||
	       invocation_value(call, "same-thread") != NULL;
}

/* Leaves *events alone if the option was not given. Reports wrong usage. */
static bool parse_extent(const struct invocation *call, const char *name,
			 uint64_t *events)
{
	const char *text = invocation_value(call, name);

	if (text == NULL ||
	    (ktr_slice_number(ktr_slice_trimmed(text, strlen(text)), 10,
			      events) == 0 &&
	     *events <= CONTEXT_EVENTS_MAX))
		return true;
	command_misuse(call,
		       "--%s: '%s' is not a number of events from 0 to %d; for "
		       "a time, use --since, --until or --around",
		       name, text, CONTEXT_EVENTS_MAX);
	return false;
}

static bool parse_plan(struct context_plan *plan, const struct invocation *call)
{
	if (!has_extent(call)) {
		command_misuse(call, "--same-thread needs --before, --after or "
				     "--context");
		return false;
	}
	plan->same_thread = invocation_value(call, "same-thread") != NULL;
	if (!parse_extent(call, "context", &plan->before))
		return false;
	plan->after = plan->before;
	return parse_extent(call, "before", &plan->before) &&
	       parse_extent(call, "after", &plan->after);
}

static bool key_bounds(const char *key)
{
	return strcmp(key, "host") == 0 || strcmp(key, "boot") == 0 ||
	       strcmp(key, "since") == 0 || strcmp(key, "until") == 0 ||
	       strcmp(key, "around") == 0;
}

static int make_bounds(struct ktr_filter **bounds,
		       const struct ktr_filter *filter, struct ktr_error *error)
{
	int status = 0;

	for (size_t i = 0; status == 0 && i < ktr_filter_count(filter); i++)
		if (key_bounds(ktr_filter_key(filter, i)))
			status = ktr_filter_add(
				bounds, ktr_filter_key(filter, i),
				ktr_filter_value(filter, i), error);
	return status;
}

/* What a view of the newest events holds. */
struct probe {
	uint64_t events;
	uint64_t recorded;
	int64_t oldest_ns;
};

static int probe_run(struct probe *probe, struct ktr_view_options options,
		     const struct ktr_filter *filter, uint64_t count,
		     struct ktr_error *error)
{
	const struct ktr_view_item *item;
	struct ktr_view *view;
	int status;

	*probe = (struct probe){ .oldest_ns = INT64_MAX };
	options.filter = filter;
	options.count = count;
	options.newest_first = true;
	options.follow = false;
	options.hooks = (struct ktr_view_hooks){ 0 };
	status = ktr_view_open(&view, &options, error);
	if (status != 0)
		return status;
	while ((status = ktr_view_next(view, &item, error)) > 0)
		if (item->event != NULL &&
		    item->event->time_ns < probe->oldest_ns)
			probe->oldest_ns = item->event->time_ns;
	probe->events = ktr_view_status(view)->shown.events;
	probe->recorded = ktr_view_status(view)->recorded;
	ktr_view_close(view);
	return status;
}

static int add_time(struct ktr_filter **filter, const char *key,
		    int64_t time_ns, struct ktr_error *error)
{
	return ktr_filter_add(filter, key, ktr_time_text(time_ns).text, error);
}

/* Bounds a long history at CONTEXT_REACH_EVENTS before the oldest match. */
static int bound_start(struct ktr_filter **bounds,
		       const struct ktr_view_options *options,
		       struct ktr_error *error)
{
	struct ktr_filter *earlier = NULL;
	struct probe probe;
	int status = probe_run(&probe, *options, options->filter,
			       options->count, error);

	if (status != 0 || probe.recorded <= CONTEXT_REACH_EVENTS)
		return status;
	status = make_bounds(&earlier, options->filter, error);
	if (status == 0 && probe.events > 0)
		status = add_time(&earlier, "until", probe.oldest_ns, error);
	if (status == 0)
		status = probe_run(&probe, *options, earlier,
				   CONTEXT_REACH_EVENTS, error);
	ktr_filter_free(earlier);
	return status == 0 && probe.events == CONTEXT_REACH_EVENTS
		       ? add_time(bounds, "since", probe.oldest_ns, error)
		       : status;
}

enum command_status context_open(struct context **context,
				 struct ktr_view **view,
				 const struct invocation *call,
				 const struct ktr_view_options *options)
{
	struct context_plan plan = { .filter = options->filter,
				     .count = options->count,
				     .newest_first = options->newest_first,
				     .follow = options->follow };
	struct ktr_view_options inner = *options;
	struct ktr_filter *bounds = NULL;
	struct ktr_error error;
	int status;

	if (!parse_plan(&plan, call))
		return COMMAND_USAGE;
	status = make_bounds(&bounds, options->filter, &error);
	if (status == 0 && options->count != KTR_VIEW_ALL)
		status = bound_start(&bounds, options, &error);
	inner.filter = bounds;
	inner.count = KTR_VIEW_ALL;
	inner.newest_first = false;
	if (status == 0)
		status = ktr_view_open(view, &inner, &error);
	if (status != 0) {
		ktr_filter_free(bounds);
		return command_fail("%s", error.text);
	}
	if (plan.count == KTR_VIEW_ENTRIES)
		plan.count = ktr_request_entries(&(*view)->held, bounds);
	*context = context_new(&plan, bounds);
	if (*context != NULL)
		return COMMAND_OK;
	ktr_view_close(*view);
	*view = NULL;
	ktr_filter_free(bounds);
	return command_fail("cannot read the events: %s", strerror(ENOMEM));
}
