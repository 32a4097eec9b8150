/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Draws spans as Perfetto's slices. A span is on its thread's track if it stops
 * in that thread and nests with the others there. Any other is on a track of
 * its name, in the thread's process.
 */
#ifndef KTR_CLIENT_PRINT_PERFETTO_SPANS_H
#define KTR_CLIENT_PRINT_PERFETTO_SPANS_H

#include "client/print/perfetto_annotations.h"
#include "client/print/perfetto_tasks.h"
#include "proto/query/span_pairs.h"

/* An event, and where it is drawn. */
struct placed_event {
	const struct ktr_view_item *item;
	struct graph graph;
	struct thread *thread; /* NULL if it has none */
	struct track *track;   /* the thread's, or else its CPU's */
	uint64_t parent;       /* the uuid of its process or else its machine */
};

struct span_slices {
	struct tracks *tracks;
	struct ktr_span_pairs *pairs;
	struct ktr_span_finder finder;
	uint64_t sites_epoch;
	const struct placed_event *event; /* the stop that is being paired */
	struct ktr_span_edge edge;
	LIST_HEAD(, open_span) unused;
	uint64_t lanes, flows;
	bool full;
	struct annotations annotations;
};

/* Each of these returns false if there is no room. */
bool span_slices_start(struct span_slices *slices, struct tracks *tracks);
bool span_slices_add_gap(struct span_slices *slices,
			 const struct ktr_view_item *item);
/* Sets `drawn` if the event starts or stops a span. */
bool span_slices_add_event(struct span_slices *slices,
			   const struct placed_event *event, bool *drawn);
/* Draws the unfinished spans, and frees everything. */
bool span_slices_finish(struct span_slices *slices);

#endif
