/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the parts of a pairer share: span_list.c packs a batch's edges into
 * pieces, span_pairs.c puts them in order, and span_open.c pairs them.
 */
#ifndef KTR_QUERY_SPAN_INTERNAL_H
#define KTR_QUERY_SPAN_INTERNAL_H

#include "proto/query/span_pairs.h"
#include "proto/util/map.h"

#define SPAN_HABITS 512

enum span_record_type {
	SPAN_RECORD_START,
	SPAN_RECORD_STOP,
	SPAN_RECORD_GAP,    /* from `stamp` to the stamp in `identity` */
	SPAN_RECORD_THREAD, /* a span_thread follows, for the edges after it */
};

/* After an edge come its note, and a start's group and name. */
struct span_record {
	uint64_t stamp;
	int64_t time_ns;
	uint64_t identity;
	uint64_t mark;
	uint16_t name_hash;
	uint16_t note_bytes;
	uint8_t group_bytes;
	uint8_t name_bytes;
	uint8_t type; /* enum span_record_type */
	bool is_call;
};

struct span_thread {
	struct ktr_thread thread;
	uint64_t scale; /* of the edges' anchor */
};

static inline size_t span_record_bytes(size_t extra)
{
	return sizeof(struct span_record) + (extra + 7) / 8 * 8;
}

static inline size_t span_record_extra(const struct span_record *record)
{
	return (size_t)record->note_bytes + record->group_bytes +
	       record->name_bytes;
}

/* Consecutive records of one ring. */
struct span_piece {
	STAILQ_ENTRY(span_piece) link;
	int64_t arrival_ns;
	uint64_t last_stamp;
	uint32_t bytes;
	uint32_t capacity;
	char records[];
};

STAILQ_HEAD(span_pieces, span_piece);

struct span_run {
	struct ktr_run run;
	uint64_t first_stamp; /* these two are 0 if it has no events */
	uint64_t last_stamp;
	struct span_pieces pieces;
};

/* True if a filter has taken some or all of a run's events. */
static inline bool span_run_is_filtered(const struct ktr_run *run)
{
	return run->loss == KTR_LOSS_NONE &&
	       run->events < run->end_seq - run->first_seq;
}

struct ktr_span_list {
	struct ktr_stream stream;
	enum ktr_end end;
	enum ktr_span_filtered filtered;
	int64_t last_ns;
	struct ktr_anchor anchor; /* of an event, or zeros */
	/* Where the last edge went, and whose it was. */
	struct span_run *run;
	struct span_piece *piece;
	struct span_thread thread;
	uint32_t run_count;
	struct span_run runs[];
};

struct span_ring {
	struct span_pieces pieces;
	const char *next; /* in the first piece */
	struct span_thread thread;
	uint64_t last_stamp; /* of the events that have arrived */
	uint64_t end_seq;    /* of the runs that have arrived */
	uint32_t gaps;	     /* that have left the queue */
};

/* A ring with queued records, and where its next one stands in the order. */
struct span_head {
	uint64_t order;
	struct span_ring *ring;
};

struct span_open;
TAILQ_HEAD(span_opens, span_open);
LIST_HEAD(span_bucket, span_open);

struct span_stream {
	TAILQ_ENTRY(span_stream) link;	      /* idlest first */
	TAILQ_ENTRY(span_stream) queued_link; /* likewise, while it has heads */
	char *origin;
	struct ktr_stream stream;
	uint64_t salt; /* keeps its identities apart from other streams' */
	bool is_kernel;
	struct span_opens opens;
	/* Ring 0 stands for all the ids that only number lost events. */
	struct span_ring **rings;
	struct span_head *heads; /* a heap */
	uint32_t ring_count;
	uint32_t head_count;
	/* These describe what has arrived. */
	struct ktr_anchor anchor;
	uint64_t last_stamp;
	int64_t last_ns;
	int64_t undated_gap_ns; /* the end of gaps that came before any anchor
				 */
	/* These describe what has left the queue. */
	uint64_t paired_stamp;
	int64_t paired_ns;
	uint64_t gap_end_stamp;
	uint32_t gaps;
};

TAILQ_HEAD(span_streams, span_stream);

/* How a name's spans have ended so far. Names may share one. */
struct span_habit {
	uint64_t in_thread;
	uint64_t across_threads;
	bool shares_keys; /* two threads have had one key open at once */
};

struct ktr_span_pairs {
	struct ktr_span_options options;
	struct ktr_map by_id;
	struct span_streams streams;
	struct span_streams queued;
	size_t queue_bytes;
	struct span_bucket *buckets;
	uint32_t bucket_count; /* a power of two */
	uint32_t open_count;
	size_t open_text_bytes; /* that did not fit in their spans */
	struct span_opens opens;
	struct span_opens spares;
	uint64_t late_edges;
	bool may_lack_edges;
	struct span_habit habits[SPAN_HABITS];
};

/* Writes an edge's record, which takes so many bytes. */
size_t ktr_span_record_bytes(const struct ktr_span_edge *edge,
			     struct ktr_slice note);
void ktr_span_record_write(struct span_record *record,
			   const struct ktr_event *event,
			   const struct ktr_span_edge *edge, uint64_t mark,
			   struct ktr_slice note);
void ktr_span_pieces_free(struct span_pieces *pieces);

/* Pairs the next edge or gap of a stream, in the ring's present thread. */
void ktr_span_open_take(struct ktr_span_pairs *pairs,
			struct span_stream *stream, struct span_ring *ring,
			const struct span_record *record);
/* Reports and closes all of a stream's open spans. */
void ktr_span_open_close_all(struct ktr_span_pairs *pairs,
			     struct span_stream *stream,
			     enum ktr_span_outcome outcome);
int ktr_span_open_init(struct ktr_span_pairs *pairs);
void ktr_span_open_clear(struct ktr_span_pairs *pairs);

#endif
