/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sorts a batch's events into cells for `stats`, by comparing columns. A cell's
 * events have the same site, interval and values of the --by fields, so a
 * group's key need only be made from one of them. Several cells can be of one
 * group.
 */
#ifndef KTR_QUERY_STATS_CELLS_H
#define KTR_QUERY_STATS_CELLS_H

#include "proto/filter/field.h"
#include "proto/query/question.h"

#define KTR_STATS_BY_MAX 8

struct ktr_stats_plan {
	struct ktr_field by[KTR_STATS_BY_MAX];
	size_t by_count;
	struct ktr_field of; /* KTR_FIELD_ABSENT for none */
	int64_t every_ns;    /* or 0 */
	bool hist;
};

static inline int64_t ktr_stats_interval(int64_t time_ns, int64_t every_ns)
{
	const int64_t into_ns = time_ns % every_ns;

	return time_ns - into_ns - (into_ns < 0 ? every_ns : 0);
}

/* Where a site's events have the plan's fields. */
struct ktr_stats_site {
	struct ktr_field_place by[KTR_STATS_BY_MAX];
	struct ktr_field_place of; /* its kind is set for any source */
	bool has_all;
};

/* The lengths of the arrays are those of the largest batch. */
struct ktr_cells {
	uint32_t count;	   /* some cells may be empty */
	uint32_t left_out; /* events that passed the filter, but lack a field */
	struct ktr_stats_site sites[KTR_PAYLOAD_SITES_MAX];
	uint16_t example[KTR_BATCH_EVENTS_MAX]; /* one event of each cell */
	/* Cell N has the values from starts[N] up to starts[N + 1]. */
	uint32_t starts[KTR_BATCH_EVENTS_MAX + 2];
	uint64_t values[KTR_BATCH_EVENTS_MAX]; /* of --of, as in ktr_arg */

	/* Only stats_cells.c uses the fields below. */
	uint32_t kept;
	uint16_t events[KTR_BATCH_EVENTS_MAX];
	uint16_t cell_of[KTR_BATCH_EVENTS_MAX];
	uint64_t column[KTR_BATCH_EVENTS_MAX];
	uint16_t slots[2 * KTR_BATCH_EVENTS_MAX];
};

void ktr_cells_make(struct ktr_cells *cells, const struct ktr_stats_plan *plan,
		    const struct ktr_scanned *scanned);

#endif
