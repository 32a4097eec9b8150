/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Pairs the edges of span_edge.h into spans, each stream by itself.
 *
 * A stop closes the newest open start of its identity in its own thread, or
 * else the newest in another thread. So spans nest, recurse and cross threads.
 *
 * Edges come in one of two ways, which one pairer must not mix:
 *
 *  - One at a time and in order, as from a view. They are paired at once.
 *  - In lists, one for each batch. A stop in one ring can come in an earlier
 *    batch than its start in another, so edges wait in a queue, which lets them
 *    go in the order of their stamps when it is full, when their stream ends,
 *    or when ktr_span_pairs_settle() says so.
 *
 * Any thread may make a list. One thread uses a pairer at a time.
 */
#ifndef KTR_QUERY_SPAN_PAIRS_H
#define KTR_QUERY_SPAN_PAIRS_H

#include "proto/format/decoder.h"
#include "proto/query/item.h"
#include "proto/query/span_edge.h"

#define KTR_SPAN_NOTE_MAX 512	  /* bytes */
#define KTR_SPAN_STREAMS_MAX 8192 /* beyond it, the idlest is forgotten */

enum ktr_span_outcome {
	KTR_SPAN_OPEN,
	KTR_SPAN_FINISHED,
	KTR_SPAN_ENDED,	   /* its stream ended first */
	KTR_SPAN_NO_STOP,  /* its thread went on to another system call */
	KTR_SPAN_NO_START, /* a stop alone; only the stream and `stop` are set
			    */
	KTR_SPAN_DROPPED,  /* the oldest beyond a limit, or forgotten */
};

/* One end of a span. */
struct ktr_span_end {
	int64_t time_ns;
	uint64_t mark;	       /* the caller's */
	struct ktr_slice note; /* a copy of the caller's bytes, aligned to 8 */
	struct ktr_thread thread;
};

/* A span, and all that it points to, last until the callback returns. */
struct ktr_span {
	const char *origin;
	const struct ktr_stream *stream;
	struct ktr_slice group;
	struct ktr_slice name; /* its bytes follow the group's */
	uint16_t name_hash;
	enum ktr_span_outcome outcome;
	/*
	 * It is never negative, and leaves out steps of the wall clock. Without
	 * a stop, it runs to the last event that its stream is known to have.
	 */
	int64_t duration_ns;
	/* Lost or late events may hold its true start or stop. */
	bool touched;
	/* It has a stop, and the ring of its start had a gap before that. */
	bool crosses_gap;
	struct ktr_span_end start;
	const struct ktr_span_end *stop; /* NULL if it has none */
};

/* It may change `start.mark`, and must not call the pairer. */
typedef void ktr_span_fn(void *context, struct ktr_span *span);

struct ktr_span_options {
	uint32_t open_max;   /* each open span takes at most about 320 bytes */
	size_t queue_bytes;  /* an edge takes about 48 bytes, and its note */
	ktr_span_fn *report; /* gets every outcome but KTR_SPAN_OPEN */
	void *context;
};

struct ktr_span_pairs;

/* Returns NULL if memory runs out. Freeing reports nothing, and takes NULL. */
struct ktr_span_pairs *
ktr_span_pairs_new(const struct ktr_span_options *options);
void ktr_span_pairs_free(struct ktr_span_pairs *pairs);

/* Visits the open spans, in the order in which they were opened. */
void ktr_span_pairs_each_open(struct ktr_span_pairs *pairs, ktr_span_fn *visit,
			      void *context);
/*
 * Counts the edges that came after later ones had been paired, where the order
 * matters. Spans that were reported before them may be mismatched.
 */
uint64_t ktr_span_pairs_late(const struct ktr_span_pairs *pairs);
/* True if events were noted as filtered in a stream that had edges waiting. */
bool ktr_span_pairs_may_lack_edges(const struct ktr_span_pairs *pairs);
/* Pairs what a stream has in the queue, and drops its open spans. */
void ktr_span_pairs_forget(struct ktr_span_pairs *pairs, const char *origin,
			   const uint8_t id[KTR_ID_BYTES]);

/* Takes an event with its edge, or a gap with NULL. Fails with -ENOMEM. */
int ktr_span_pairs_add_item(struct ktr_span_pairs *pairs,
			    const struct ktr_view_item *item,
			    const struct ktr_span_edge *edge, uint64_t mark);

/*
 * For a view of windows, takes every event before any edge that it is. The
 * events that its ring lacks before it count as a gap. Fails with -ENOMEM.
 */
int ktr_span_pairs_follow(struct ktr_span_pairs *pairs,
			  const struct ktr_view_item *item);

/* Some edges of one batch, with its gaps and its end. */
struct ktr_span_list;

/* What to make of the events that were filtered out of a batch. */
enum ktr_span_filtered {
	KTR_SPAN_FILTERED_IGNORED,
	KTR_SPAN_FILTERED_NOTED, /* for ktr_span_pairs_may_lack_edges() */
	KTR_SPAN_FILTERED_LOST,	 /* they are gaps, as between windows */
};

/*
 * The decoder holds the batch, or is NULL to list no edges. The list keeps
 * neither of them. Returns NULL if memory runs out.
 */
struct ktr_span_list *ktr_span_list_new(const struct ktr_batch *batch,
					const struct ktr_decoder *decoder,
					enum ktr_span_filtered filtered);
void ktr_span_list_free(struct ktr_span_list *list); /* takes NULL */
/* Adds edges in the batch's order. The note may be empty. Fails with -ENOMEM.
 */
int ktr_span_list_add(struct ktr_span_list *list, const struct ktr_event *event,
		      const struct ktr_span_edge *edge, uint64_t mark,
		      struct ktr_slice note);

/*
 * Queues a list, and frees it even if that fails, with -ENOMEM. A stream's
 * lists must come in their batches' order, including those without edges.
 * `arrival_ns` is by any clock of the caller's, or 0.
 */
int ktr_span_pairs_add_list(struct ktr_span_pairs *pairs, const char *origin,
			    struct ktr_span_list *list, int64_t arrival_ns);
/* Pairs the edges that had arrived by then, or with INT64_MAX all of them. */
void ktr_span_pairs_settle(struct ktr_span_pairs *pairs, int64_t arrival_ns);

#endif
