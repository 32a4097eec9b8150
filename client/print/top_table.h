/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts events by call site for "ktrctl top", and prints the busiest sites. */
#ifndef KTR_CLIENT_PRINT_TOP_TABLE_H
#define KTR_CLIENT_PRINT_TOP_TABLE_H

#include "client/cli/output.h"
#include "proto/query/aggregate.h"
#include "proto/query/item.h"

#define TOP_CACHED_SITES 256

/* A zeroed table is empty. Its owner frees the aggregate. */
struct top_table {
	struct ktr_aggregate aggregate;
	uint64_t events, recent;
	uint64_t lost;	/* events in gaps of known size */
	bool lost_more; /* there was also a gap of unknown size */
	/* Hashing a site's text for every event would be slow. */
	struct top_cached_site {
		const struct ktr_site_info *site;
		uint64_t epoch;
		struct ktr_group *group;
	} cache[TOP_CACHED_SITES];
};

struct top_table_shape {
	size_t rows;	/* the most sites to list */
	size_t columns; /* the width at which lines are cut */
	double seconds; /* how long the recent events took; 0 prints no rates */
};

/* Counts an event or a gap. History is not `recent`, so it adds to no rate. */
void top_table_add(struct top_table *table, const struct ktr_view_item *item,
		   bool recent);

/* Prints the table, and starts a new interval for the rates. */
void top_table_print(struct top_table *table, struct output *output,
		     const struct top_table_shape *shape);

#endif
