/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps what is needed to describe a span's end long after its batch has gone:
 * its site in a table, and its arguments in a note. Few spans are ever listed,
 * so nothing is formatted before the answer.
 */
#ifndef KTR_QUERY_SPANS_DETAIL_H
#define KTR_QUERY_SPANS_DETAIL_H

#include <pthread.h>

#include "proto/query/question.h"
#include "proto/query/span_pairs.h"
#include "proto/util/map.h"
#include "spans.pb-c.h"

#define SPANS_SITES_MAX 8192

/* The bits of an edge's mark. The number of its site, or 0, is above them. */
enum spans_mark {
	SPANS_MARK_PASSES = 1, /* every key of the filter but the times */
	SPANS_MARK_WANTED = 2, /* by its time and its name */
	/* The note leaves out a graph macro's id, and a stop's key too. */
	SPANS_MARK_GRAPH = 4,
	SPANS_MARK_CALL = 8,
	SPANS_MARK_MESSAGE = 16, /* found by --from or --to */
	SPANS_MARK_SITE = 256,
};

struct spans_sites {
	pthread_mutex_t lock;
	struct ktr_map by_content;
	size_t bytes;
	const struct ktr_site_info *sites[SPANS_SITES_MAX];
};

void ktr_spans_sites_init(struct spans_sites *sites);
void ktr_spans_sites_clear(struct spans_sites *sites);
/* Returns the site's number, or 0 if there is no room. For any thread. */
uint32_t ktr_spans_sites_add(struct spans_sites *sites,
			     const struct ktr_site_info *site);

/* Packs an event's arguments. Texts are cut to fit. */
struct ktr_slice ktr_spans_note(const struct ktr_event *event, bool is_stop,
				uint64_t mark, char buffer[KTR_SPAN_NOTE_MAX]);

/* Adds a span to an answer. Of its stream, only the writer is read. */
int ktr_spans_describe(const struct spans_sites *sites,
		       const struct ktr_span *span, struct ktr_answer *answer,
		       struct ktr_error *error);

#endif
