/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps the open spans in a hash table, and pairs edges that come in order.
 *
 * A gap touches a span if its events could include one of the span's ends. In a
 * program, a span that stays in its thread needs only that thread's ring to be
 * whole. Any other span, and any in a kernel, needs all the rings.
 */
#include <errno.h>
#include <stdlib.h>

#include "proto/query/span_internal.h"

#define BUCKETS_MIN 64
#define INLINE_TEXT_BYTES 48
#define TEXT_BYTES_PER_SPAN 32 /* on average, beyond those inline */
/* Bounds the work for a stop when very many starts share an identity. */
#define SEARCH_MAX 4096
/* A name crosses threads by habit if one span in about so many does. */
#define CROSSING_DIVISOR 16
/* The wall clock was stepped if it differs from the stamps by more. */
#define STEP_NS 1000000
#define RATE_ERROR_DIVISOR 256

struct span_open {
	LIST_ENTRY(span_open) bucket_link; /* newest first */
	TAILQ_ENTRY(span_open) link;
	TAILQ_ENTRY(span_open) stream_link;
	uint64_t identity;
	uint64_t stamp;
	struct span_stream *stream;
	const struct span_ring *ring;
	uint32_t ring_gaps; /* the counts when it started */
	uint32_t stream_gaps;
	bool doubtful; /* it came late, or during another ring's gap */
	char *long_text;
	struct ktr_span span;
	uint64_t text[INLINE_TEXT_BYTES / 8];
};

static inline struct span_bucket *bucket_of(const struct ktr_span_pairs *pairs,
					    uint64_t identity)
{
	return &pairs->buckets[identity & (pairs->bucket_count - 1)];
}

static int resize(struct ktr_span_pairs *pairs, uint32_t count)
{
	struct span_bucket *buckets = calloc(count, sizeof(*buckets));
	struct span_open *open;

	if (buckets == NULL)
		return -ENOMEM;
	free(pairs->buckets);
	pairs->buckets = buckets;
	pairs->bucket_count = count;
	TAILQ_FOREACH(open, &pairs->opens, link)
		LIST_INSERT_HEAD(bucket_of(pairs, open->identity), open,
				 bucket_link);
	return 0;
}

int ktr_span_open_init(struct ktr_span_pairs *pairs)
{
	TAILQ_INIT(&pairs->opens);
	TAILQ_INIT(&pairs->spares);
	return resize(pairs, BUCKETS_MIN);
}

void ktr_span_open_clear(struct ktr_span_pairs *pairs)
{
	struct span_open *open, *next;

	TAILQ_CONCAT(&pairs->opens, &pairs->spares, link);
	TAILQ_FOREACH_SAFE(open, &pairs->opens, link, next) {
		free(open->long_text);
		free(open);
	}
	free(pairs->buckets);
}

/* Times are preferred, since they are what readers see. */
static inline int64_t duration(const struct span_open *open, uint64_t stamp,
			       int64_t time_ns, uint64_t scale)
{
	const struct ktr_anchor anchor = { .stamp = open->stamp,
					   .scale = scale };
	const int64_t by_stamps = ktr_anchor_time(&anchor, stamp);
	const int64_t by_times = time_ns - open->span.start.time_ns;

	if (by_stamps < 0 || by_stamps > KTR_TIME_MAX_NS)
		return by_times > 0 ? by_times : 0;
	if (by_times < 0 || llabs(by_times - by_stamps) >
				    STEP_NS + by_stamps / RATE_ERROR_DIVISOR)
		return by_stamps;
	return by_times;
}

static inline struct span_habit *habit_of(struct ktr_span_pairs *pairs,
					  const struct span_open *open)
{
	return &pairs->habits[open->span.name_hash % SPAN_HABITS];
}

/* True if the ring of a span's start has had a gap since then. */
static inline bool crosses_gap(const struct span_open *open)
{
	return open->ring_gaps != open->ring->gaps;
}

static inline bool is_touched(const struct span_open *open,
			      const struct span_habit *habit)
{
	const struct span_stream *stream = open->stream;

	if (!open->doubtful && open->stream_gaps == stream->gaps)
		return false;
	return crosses_gap(open) || stream->is_kernel ||
	       habit->across_threads > 0 || habit->in_thread == 0;
}

/* A program's spans that stay in their threads need no order among rings. */
static inline bool needs_order(const struct span_stream *stream,
			       const struct span_habit *habit)
{
	return stream->is_kernel || habit->across_threads > 0;
}

uint64_t ktr_span_pairs_late(const struct ktr_span_pairs *pairs)
{
	return pairs->late_edges;
}

static void describe_unstopped(struct ktr_span_pairs *pairs,
			       struct span_open *open,
			       enum ktr_span_outcome outcome)
{
	const struct span_stream *stream = open->stream;

	open->span.outcome = outcome;
	open->span.touched = is_touched(open, habit_of(pairs, open));
	open->span.duration_ns =
		duration(open, stream->last_stamp, stream->last_ns,
			 stream->anchor.scale);
	open->span.stop = NULL;
}

static inline void report_and_close(struct ktr_span_pairs *pairs,
				    struct span_open *open)
{
	const struct ktr_span *span = &open->span;

	pairs->options.report(pairs->options.context, &open->span);
	LIST_REMOVE(open, bucket_link);
	TAILQ_REMOVE(&pairs->opens, open, link);
	TAILQ_REMOVE(&open->stream->opens, open, stream_link);
	TAILQ_INSERT_HEAD(&pairs->spares, open, link);
	pairs->open_count--;
	if (open->long_text != NULL) {
		pairs->open_text_bytes -= span->start.note.bytes +
					  span->group.bytes + span->name.bytes;
		free(open->long_text);
		open->long_text = NULL;
	}
}

static void close_unstopped(struct ktr_span_pairs *pairs,
			    struct span_open *open,
			    enum ktr_span_outcome outcome)
{
	describe_unstopped(pairs, open, outcome);
	report_and_close(pairs, open);
}

void ktr_span_open_close_all(struct ktr_span_pairs *pairs,
			     struct span_stream *stream,
			     enum ktr_span_outcome outcome)
{
	while (!TAILQ_EMPTY(&stream->opens))
		close_unstopped(pairs, TAILQ_FIRST(&stream->opens), outcome);
}

void ktr_span_pairs_each_open(struct ktr_span_pairs *pairs, ktr_span_fn *visit,
			      void *context)
{
	struct span_open *open;

	TAILQ_FOREACH(open, &pairs->opens, link) {
		describe_unstopped(pairs, open, KTR_SPAN_OPEN);
		visit(context, &open->span);
	}
}

/* Returns an unused span with room for the text, or NULL. */
static inline struct span_open *make_room(struct ktr_span_pairs *pairs,
					  size_t text_bytes)
{
	const size_t text_max =
		(size_t)pairs->options.open_max * TEXT_BYTES_PER_SPAN;
	struct span_open *open;

	while (pairs->open_count > 0 &&
	       (pairs->open_count >= pairs->options.open_max ||
		pairs->open_text_bytes > text_max))
		close_unstopped(pairs, TAILQ_FIRST(&pairs->opens),
				KTR_SPAN_DROPPED);
	/* A table that cannot grow is only slower. */
	if (pairs->open_count > pairs->bucket_count / 2)
		(void)resize(pairs, 2 * pairs->bucket_count);
	if (TAILQ_EMPTY(&pairs->spares)) {
		open = calloc(1, sizeof(*open));
		if (open == NULL)
			return NULL;
		TAILQ_INSERT_HEAD(&pairs->spares, open, link);
	}
	open = TAILQ_FIRST(&pairs->spares);
	if (text_bytes > sizeof(open->text)) {
		open->long_text = malloc(text_bytes);
		if (open->long_text == NULL)
			return NULL;
		pairs->open_text_bytes += text_bytes;
	}
	TAILQ_REMOVE(&pairs->spares, open, link);
	return open;
}

static inline struct ktr_span_end end_of(const struct span_ring *ring,
					 const struct span_record *record,
					 const char *text)
{
	return (struct ktr_span_end){ record->time_ns,
				      record->mark,
				      { text, record->note_bytes },
				      ring->thread.thread };
}

static inline void describe_start(struct ktr_span *span,
				  const struct span_stream *stream,
				  const struct span_ring *ring,
				  const struct span_record *record,
				  const char *text)
{
	span->origin = stream->origin;
	span->stream = &stream->stream;
	span->start = end_of(ring, record, text);
	text += record->note_bytes;
	span->group = (struct ktr_slice){ text, record->group_bytes };
	span->name = (struct ktr_slice){ text + record->group_bytes,
					 record->name_bytes };
	span->name_hash = record->name_hash;
}

static inline void end_earlier_call(struct ktr_span_pairs *pairs,
				    const struct span_stream *stream,
				    uint64_t identity)
{
	struct span_open *open;

	LIST_FOREACH(open, bucket_of(pairs, identity), bucket_link) {
		if (open->identity == identity && open->stream == stream) {
			close_unstopped(pairs, open, KTR_SPAN_NO_STOP);
			return;
		}
	}
}

static inline void take_start(struct ktr_span_pairs *pairs,
			      struct span_stream *stream,
			      const struct span_ring *ring,
			      const struct span_record *record, bool late)
{
	const uint64_t identity = record->identity ^ stream->salt;
	const size_t bytes = span_record_extra(record);
	struct span_open *open;
	char *text;

	if (record->is_call)
		end_earlier_call(pairs, stream, identity);
	open = make_room(pairs, bytes);
	if (open == NULL) {
		struct ktr_span span = { .outcome = KTR_SPAN_DROPPED };

		describe_start(&span, stream, ring, record,
			       (const char *)(record + 1));
		pairs->options.report(pairs->options.context, &span);
		return;
	}
	text = open->long_text != NULL ? open->long_text : (char *)open->text;
	memcpy(text, record + 1, bytes);
	describe_start(&open->span, stream, ring, record, text);
	open->identity = identity;
	open->stamp = record->stamp;
	open->stream = stream;
	open->ring = ring;
	open->ring_gaps = ring->gaps;
	open->stream_gaps = stream->gaps;
	open->doubtful = late || record->stamp < stream->gap_end_stamp;
	if (late && needs_order(stream, habit_of(pairs, open)))
		pairs->late_edges++;
	LIST_INSERT_HEAD(bucket_of(pairs, identity), open, bucket_link);
	TAILQ_INSERT_TAIL(&pairs->opens, open, link);
	TAILQ_INSERT_TAIL(&stream->opens, open, stream_link);
	pairs->open_count++;
}

/*
 * Chooses between a thread's own start, which may be NULL, and a newer one of
 * another thread. Where threads all use one key, a stop whose start is missing
 * must not take another thread's, whose stop would take a third's, and so on.
 */
static struct span_open *choose_start(struct span_habit *habit,
				      struct span_open *own,
				      struct span_open *other)
{
	const bool crosses =
		habit->across_threads >= habit->in_thread / CROSSING_DIVISOR &&
		(habit->across_threads > 0 || !habit->shares_keys);

	if (own == NULL)
		return crosses || !habit->shares_keys ? other : NULL;
	if (!is_touched(own, habit)) {
		habit->shares_keys = true;
		return own;
	}
	return crosses && habit->across_threads > 0 ? other : own;
}

static inline struct span_open *find_start(struct ktr_span_pairs *pairs,
					   const struct span_stream *stream,
					   const struct span_ring *ring,
					   const struct span_record *stop)
{
	const uint64_t identity = stop->identity ^ stream->salt;
	struct span_open *open, *other = NULL;
	uint32_t searched = 0;

	LIST_FOREACH(open, bucket_of(pairs, identity), bucket_link) {
		if (++searched > SEARCH_MAX)
			return NULL;
		if (open->identity != identity || open->stream != stream ||
		    (open->stamp > stop->stamp && open->ring != ring &&
		     open->span.start.time_ns > stop->time_ns))
			continue;
		if (open->span.start.thread.tid == ring->thread.thread.tid)
			break;
		if (other == NULL)
			other = open;
	}
	return other == NULL
		       ? open
		       : choose_start(habit_of(pairs, other), open, other);
}

static inline void take_stop(struct ktr_span_pairs *pairs,
			     const struct span_stream *stream,
			     const struct span_ring *ring,
			     const struct span_record *record, bool late)
{
	const struct ktr_span_end stop =
		end_of(ring, record, (const char *)(record + 1));
	struct span_open *open = find_start(pairs, stream, ring, record);
	struct span_habit *habit;

	if (open == NULL) {
		struct ktr_span span = { .origin = stream->origin,
					 .stream = &stream->stream,
					 .outcome = KTR_SPAN_NO_START,
					 .stop = &stop };

		pairs->late_edges += late;
		pairs->options.report(pairs->options.context, &span);
		return;
	}
	habit = habit_of(pairs, open);
	if (open->span.start.thread.tid == stop.thread.tid)
		habit->in_thread++;
	else
		habit->across_threads++;
	open->doubtful |= late;
	if (late && needs_order(stream, habit))
		pairs->late_edges++;
	open->span.outcome = KTR_SPAN_FINISHED;
	open->span.touched = is_touched(open, habit);
	open->span.crosses_gap = crosses_gap(open);
	open->span.duration_ns = duration(open, record->stamp, record->time_ns,
					  ring->thread.scale);
	open->span.stop = &stop;
	report_and_close(pairs, open);
}

void ktr_span_open_take(struct ktr_span_pairs *pairs,
			struct span_stream *stream, struct span_ring *ring,
			const struct span_record *record)
{
	/* A suspend may reset the stamps, and a step the times, but not both.
	 */
	const bool late = record->stamp < stream->paired_stamp &&
			  record->time_ns < stream->paired_ns;

	if (record->type == SPAN_RECORD_GAP) {
		ring->gaps++;
		stream->gaps++;
		if (record->identity > stream->gap_end_stamp)
			stream->gap_end_stamp = record->identity;
		return;
	}
	if (!late) {
		stream->paired_stamp = record->stamp;
		stream->paired_ns = record->time_ns;
	}
	if (record->type == SPAN_RECORD_START)
		take_start(pairs, stream, ring, record, late);
	else
		take_stop(pairs, stream, ring, record, late);
}
