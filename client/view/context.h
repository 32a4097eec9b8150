/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A context yields the events that match a filter together with those around
 * them, as grep(1) does with lines. The hosts, boots and times of the filter
 * bound what is read, and its other keys choose the matches. A count is one of
 * matches. context_open.c prepares the view, and context.c reads it.
 */
#ifndef KTR_CLIENT_VIEW_CONTEXT_H
#define KTR_CLIENT_VIEW_CONTEXT_H

#include "client/cli/command.h"
#include "client/view/view.h"

#define CONTEXT_EVENTS_MAX 100000 /* on each side of a match */
#define CONTEXT_BYTES_MAX ((size_t)256 * 1024 * 1024)
/* With a count, reading starts so many events before the oldest match. */
#define CONTEXT_REACH_EVENTS 1000000

/* A verb takes context by having these among its options. */
/* clang-format off */
#define CONTEXT_OPTIONS \
	{ "before", 'B', "N", "also N events before each match" }, \
	{ "after", 'A', "N", "also N events after each match" }, \
	{ "context", 'C', "N", "also N events on each side" }, \
	{ "same-thread", 0, NULL, "take those from the match's own thread" }
/* clang-format on */

struct context_plan {
	uint64_t before, after;
	bool same_thread;
	const struct ktr_filter *filter; /* must outlive the context */
	uint64_t count;
	bool newest_first;
	bool follow;
};

struct context;

/* True if the command line has any of the options that ask for context. */
bool context_wanted(const struct invocation *call);

/*
 * Opens a view in place of the one that `options` describes, and a context that
 * reads it. Prints the reason for a failure. The caller closes the view, and
 * only then frees the context.
 */
enum command_status context_open(struct context **context,
				 struct ktr_view **view,
				 const struct invocation *call,
				 const struct ktr_view_options *options);

/* Takes over `bounds`, the view's filter, unless memory has run out. */
struct context *context_new(const struct context_plan *plan,
			    struct ktr_filter *bounds);
void context_free(struct context *context); /* `context` may be NULL */

/* As ktr_view_next. The view's status counts only what this yields. */
int context_next(struct context *context, struct ktr_view *view,
		 const struct ktr_view_item **item, struct ktr_error *error);

/* True if the last item is an event that was yielded only as a neighbour. */
bool context_is_neighbour(const struct context *context);
/* True if the last item is an event that does not adjoin the one before. */
bool context_breaks(const struct context *context);

#endif
