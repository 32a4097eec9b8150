/* SPDX-License-Identifier: BSD-2-Clause */
/* What view.c, which reads a view, shares with view_open.c. */
#ifndef KTR_CLIENT_VIEW_VIEW_INTERNAL_H
#define KTR_CLIENT_VIEW_VIEW_INTERNAL_H

#include <stdatomic.h>

#include "client/view/backend_set.h"
#include "client/view/follow.h"
#include "client/view/newest.h"
#include "client/view/overlap.h"
#include "client/view/timeline.h"
#include "client/view/view.h"
#include "proto/query/merge.h"

/*
 * A view starts in NEWEST if it has a count or goes newest first, and otherwise
 * in HISTORY.
 *
 *   NEWEST or HISTORY -> READ  Every backend has given all its history.
 *   READ -> LIVE               The merge is empty, and the view follows.
 */
enum stage {
	STAGE_NEWEST,  /* nothing can be yielded until the history is read */
	STAGE_HISTORY, /* the history is read as the merge needs it */
	STAGE_READ,    /* the rest of the history is in the merge */
	STAGE_LIVE,
};

struct ktr_view {
	struct ktr_view_options options;
	struct ktr_backend_options backend_options;
	struct ktr_backend_set backends;
	struct ktr_view_status status;
	struct ktr_ledger_set held; /* by all backends, at the opening */
	struct ktr_ledger_set seen; /* drops repeats while following */
	struct ktr_batch_queue arrived;
	struct ktr_overlap overlap;
	struct ktr_newest newest;
	struct boots boots;
	struct ktr_timeline *timeline;
	bool reading; /* what the backends gave at their start is placed */
	struct ktr_merge *merge;
	struct ktr_follow *follow;
	struct ktr_tally *tally;	 /* if batches are only being counted */
	struct ktr_batch_queue *batches; /* if they are handed on as they are */
	enum stage stage;
	int64_t limit_ns;     /* how far the merge may go */
	uint64_t events_left; /* to yield */
	bool hides_overwritten;
	int stop_pipe[2];
	atomic_bool stopped;
};

/*
 * True if the view is to show only what ddb would find in the ring. A store, or
 * a daemon that is asked for by name, shows all that it has.
 */
static inline bool view_is_ring(const struct ktr_view *view)
{
	const struct ktr_view_options *options = &view->options;

	return options->as_ring && !options->windows &&
	       (!options->source ||
		(view->backends.count == 1 &&
		 view->backends.list[0]->kind &
			 (KTR_VIEW_DEVICE | KTR_VIEW_RINGS)));
}

#endif
