/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Takes the spans that a pairer reports, and keeps the answer of "spans": a row
 * for each name, and the few spans that are to be listed.
 */
#ifndef KTR_QUERY_SPANS_TABLE_H
#define KTR_QUERY_SPANS_TABLE_H

#include "proto/query/spans_detail.h"

#define SPANS_NAMES_MAX 1000
#define SPANS_ROW_SLOTS 2048

struct spans_row;
struct spans_listed;

/* Set the first three members of a zeroed table, and initialize `totals`. */
struct spans_table {
	uint32_t list_max;
	bool lists_unfinished;
	bool in_windows;
	bool has_histograms;
	bool out_of_memory;
	Ktr__Pb__SpanTotals totals;
	struct spans_row *slots[SPANS_ROW_SLOTS];
	struct spans_row *rest;
	uint32_t row_count;
	struct spans_listed *list; /* a heap, whose top is the first to go */
	uint32_t list_count;
};

/* A ktr_span_fn, whose context is the table. */
void ktr_spans_table_add(void *context, struct ktr_span *span);
/* Afterwards the table can only be cleared. */
int ktr_spans_table_answer(struct spans_table *table,
			   const struct spans_sites *sites,
			   struct ktr_answer *answer, struct ktr_error *error);
void ktr_spans_table_clear(struct spans_table *table);

#endif
