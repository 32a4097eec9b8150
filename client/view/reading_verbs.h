/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A reading holds what the commands that read events share: the filters, the
 * view, the output, --strict and the explanation of an empty result. A command
 * opens one, loops over reading_next and closes it.
 */
#ifndef KTR_CLIENT_VIEW_READING_VERBS_H
#define KTR_CLIENT_VIEW_READING_VERBS_H

#include "client/cli/output.h"
#include "client/view/context.h"
#include "client/view/view.h"

struct reading_plan {
	uint64_t count; /* as in struct ktr_view_options */
	bool newest_first;
	bool follow;
	bool as_ring;
	bool every_stream;
	bool in_order;
	const char *doing; /* a verb for the progress line, or NULL for none */
	const char *output_path; /* NULL for standard output */
};

/*
 * The view's hooks point to the reading, so it must not move while it is open.
 */
struct reading {
	const struct invocation *call;
	struct ktr_filter *filter;
	struct ktr_view_options options;
	struct ktr_view *view;
	struct context *context; /* NULL unless the command line asks for it */
	struct output output;
	struct ktr_error error;
	int result; /* the last of ktr_view_next */
	uint64_t items;
	int64_t reached_ns; /* in the source, or 0 */
	bool explained;
	bool live; /* the history is over */
};

/* Prints the reason for a failure, after which there is nothing to close. */
enum command_status reading_open(struct reading *reading,
				 const struct invocation *call,
				 const struct reading_plan *plan);

/*
 * The first half of reading_open, which fills only `filter` and `options`.
 * Release the reading even if this fails.
 */
enum command_status reading_prepare(struct reading *reading,
				    const struct invocation *call,
				    const struct reading_plan *plan);
/* Frees the view and the filter. */
void reading_release(struct reading *reading);

/* Reports and fails if --strict was given, and there are gaps. */
enum command_status reading_check_gaps(const struct invocation *call,
				       const struct ktr_tally *shown);

#define READING_PROGRESS_ITEMS 65536
void reading_progress(const struct reading *reading);

/* Returns the next item, or NULL at the end or after a failure. */
static inline const struct ktr_view_item *reading_next(struct reading *reading)
{
	const struct ktr_view_item *item = NULL;

	if (++reading->items % READING_PROGRESS_ITEMS == 0)
		reading_progress(reading);
	reading->result =
		reading->context != NULL
			? context_next(reading->context, reading->view, &item,
				       &reading->error)
			: ktr_view_next(reading->view, &item, &reading->error);
	return reading->result > 0 ? item : NULL;
}

/* Before an item's line of text: parts groups of context, as grep(1) does. */
static inline void reading_separate(struct reading *reading)
{
	if (reading->context != NULL && context_breaks(reading->context))
		ktr_text_add_string(&reading->output.text, "--\n");
}

/* Leaves *count alone if -n was not given. Reports wrong usage. */
enum command_status reading_parse_count(const struct invocation *call,
					uint64_t *count);

static inline bool reading_has_hosts(const struct reading *reading)
{
	return ktr_view_status(reading->view)->origins > 1;
}

/* Flushes, says what went wrong and gives the command's exit status. */
enum command_status reading_close(struct reading *reading);

#endif
