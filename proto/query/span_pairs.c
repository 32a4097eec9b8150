/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps each stream's edges in a queue for each ring, and merges the rings by
 * their stamps. Nothing says that an idle ring has no older edges to come, so
 * edges wait for as long as there is room. The stream that has been idle
 * longest gives way first, since its rings are the least likely to be half
 * read.
 */
#include <errno.h>
#include <stdlib.h>

#include "kernel/core/writer_kind.h"
#include "proto/query/span_internal.h"

struct ktr_span_pairs *
ktr_span_pairs_new(const struct ktr_span_options *options)
{
	struct ktr_span_pairs *pairs = calloc(1, sizeof(*pairs));

	if (pairs == NULL)
		return NULL;
	pairs->options = *options;
	pairs->by_id.record_bytes = sizeof(struct span_stream);
	TAILQ_INIT(&pairs->streams);
	TAILQ_INIT(&pairs->queued);
	if (ktr_span_open_init(pairs) == 0)
		return pairs;
	free(pairs);
	return NULL;
}

static void stream_free(struct ktr_span_pairs *pairs,
			struct span_stream *stream)
{
	for (uint32_t i = 0; i < stream->ring_count; i++) {
		if (stream->rings[i] != NULL)
			ktr_span_pieces_free(&stream->rings[i]->pieces);
		free(stream->rings[i]);
	}
	free(stream->rings);
	free(stream->heads);
	free(stream->origin);
	TAILQ_REMOVE(&pairs->streams, stream, link);
	ktr_map_remove(&pairs->by_id, stream);
}

void ktr_span_pairs_free(struct ktr_span_pairs *pairs)
{
	struct span_stream *stream, *next;

	if (pairs == NULL)
		return;
	TAILQ_FOREACH_SAFE(stream, &pairs->streams, link, next)
		stream_free(pairs, stream);
	ktr_span_open_clear(pairs);
	free(pairs);
}

/* Of two edges with one stamp in different rings, a start comes first. */
static inline uint64_t order_of(const struct span_ring *ring)
{
	const struct span_record *record = (const void *)ring->next;

	return record->stamp << 1 | (record->type == SPAN_RECORD_STOP);
}

static void heap_push(struct span_stream *stream, struct span_ring *ring)
{
	const struct span_head head = { order_of(ring), ring };
	struct span_head *heads = stream->heads;
	uint32_t at = stream->head_count++;

	for (; at > 0 && heads[(at - 1) / 2].order > head.order;
	     at = (at - 1) / 2)
		heads[at] = heads[(at - 1) / 2];
	heads[at] = head;
}

static inline void heap_replace_top(struct span_stream *stream,
				    struct span_head head)
{
	struct span_head *heads = stream->heads;
	uint32_t at = 0, child;

	while ((child = 2 * at + 1) < stream->head_count) {
		if (child + 1 < stream->head_count)
			child += heads[child + 1].order < heads[child].order;
		if (heads[child].order >= head.order)
			break;
		heads[at] = heads[child];
		at = child;
	}
	heads[at] = head;
}

static size_t piece_bytes(const struct span_piece *piece)
{
	return sizeof(*piece) + piece->capacity;
}

/* Pairs a stream's oldest record. */
static inline void stream_step(struct ktr_span_pairs *pairs,
			       struct span_stream *stream)
{
	struct span_ring *ring = stream->heads[0].ring;
	struct span_piece *piece = STAILQ_FIRST(&ring->pieces);
	const struct span_record *record = (const void *)ring->next;

	__builtin_prefetch(ring->next + 256);
	if (record->type == SPAN_RECORD_THREAD)
		memcpy(&ring->thread, record + 1, sizeof(ring->thread));
	else
		ktr_span_open_take(pairs, stream, ring, record);
	ring->next += span_record_bytes(span_record_extra(record));
	if (ring->next == piece->records + piece->bytes) {
		STAILQ_REMOVE_HEAD(&ring->pieces, link);
		pairs->queue_bytes -= piece_bytes(piece);
		free(piece);
		piece = STAILQ_FIRST(&ring->pieces);
		ring->next = piece != NULL ? piece->records : NULL;
	}
	if (ring->next != NULL)
		heap_replace_top(stream,
				 (struct span_head){ order_of(ring), ring });
	else if (--stream->head_count > 0)
		heap_replace_top(stream, stream->heads[stream->head_count]);
	else
		TAILQ_REMOVE(&pairs->queued, stream, queued_link);
}

/* Pairs a stream's records up to an order, or until the queue is so small. */
static void stream_pair(struct ktr_span_pairs *pairs,
			struct span_stream *stream, uint64_t last_order,
			size_t queue_bytes)
{
	while (stream->head_count > 0 && pairs->queue_bytes > queue_bytes &&
	       stream->heads[0].order <= last_order)
		stream_step(pairs, stream);
}

static void stream_close(struct ktr_span_pairs *pairs,
			 struct span_stream *stream,
			 enum ktr_span_outcome outcome)
{
	stream_pair(pairs, stream, UINT64_MAX, 0);
	ktr_span_open_close_all(pairs, stream, outcome);
	stream_free(pairs, stream);
}

static struct ktr_map_key stream_key(const char *origin,
				     const uint8_t id[KTR_ID_BYTES])
{
	return ktr_map_key_add(
		ktr_map_key_add((struct ktr_map_key){ 0 }, id, KTR_ID_BYTES),
		origin, strlen(origin));
}

void ktr_span_pairs_forget(struct ktr_span_pairs *pairs, const char *origin,
			   const uint8_t id[KTR_ID_BYTES])
{
	struct span_stream *stream =
		ktr_map_find(&pairs->by_id, stream_key(origin, id));

	if (stream != NULL)
		stream_close(pairs, stream, KTR_SPAN_DROPPED);
}

static struct span_stream *stream_add(struct ktr_span_pairs *pairs,
				      const char *origin,
				      struct ktr_map_key key)
{
	struct span_stream *stream;
	char *copy = strdup(origin);

	if (pairs->by_id.count == KTR_SPAN_STREAMS_MAX)
		stream_close(pairs, TAILQ_FIRST(&pairs->streams),
			     KTR_SPAN_DROPPED);
	stream = copy != NULL ? ktr_map_get(&pairs->by_id, key) : NULL;
	if (stream == NULL) {
		free(copy);
		return NULL;
	}
	stream->origin = copy;
	stream->salt = key.words[0];
	TAILQ_INIT(&stream->opens);
	return stream;
}

/* Finds or makes a stream, which becomes the least idle. */
static struct span_stream *stream_get(struct ktr_span_pairs *pairs,
				      const char *origin,
				      const struct ktr_stream *description)
{
	const struct ktr_map_key key = stream_key(origin, description->id);
	struct span_stream *stream = ktr_map_find(&pairs->by_id, key);

	if (stream != NULL)
		TAILQ_REMOVE(&pairs->streams, stream, link);
	else if ((stream = stream_add(pairs, origin, key)) == NULL)
		return NULL;
	TAILQ_INSERT_TAIL(&pairs->streams, stream, link);
	if (stream->head_count > 0) {
		TAILQ_REMOVE(&pairs->queued, stream, queued_link);
		TAILQ_INSERT_TAIL(&pairs->queued, stream, queued_link);
	}
	stream->stream = *description;
	stream->is_kernel = ktr_writer_kind(description->writer)->is_kernel;
	return stream;
}

static struct span_ring *ring_get(struct span_stream *stream, uint32_t id)
{
	const uint32_t index = id < KTR_RINGS_MAX ? id + 1 : 0;

	if (index >= stream->ring_count) {
		struct span_ring **rings = reallocarray(
			stream->rings, index + 1, sizeof(struct span_ring *));
		struct span_head *heads;

		if (rings == NULL)
			return NULL;
		stream->rings = rings;
		heads = reallocarray(stream->heads, index + 1, sizeof(*heads));
		if (heads == NULL)
			return NULL;
		stream->heads = heads;
		while (stream->ring_count <= index)
			rings[stream->ring_count++] = NULL;
	}
	if (stream->rings[index] == NULL) {
		stream->rings[index] = calloc(1, sizeof(struct span_ring));
		if (stream->rings[index] != NULL)
			STAILQ_INIT(&stream->rings[index]->pieces);
	}
	return stream->rings[index];
}

int ktr_span_pairs_add_item(struct ktr_span_pairs *pairs,
			    const struct ktr_view_item *item,
			    const struct ktr_span_edge *edge, uint64_t mark)
{
	const struct ktr_event *event = item->event;
	struct span_stream *stream =
		stream_get(pairs, item->origin, item->stream);
	struct span_ring *ring =
		stream != NULL
			? ring_get(stream, event != NULL ? event->ring
							 : item->gap->ring)
			: NULL;
	struct {
		struct span_record record;
		char text[2 * KTR_SPAN_NAME_MAX];
	} buffer = { .record.type = SPAN_RECORD_GAP };

	if (ring == NULL)
		return -ENOMEM;
	if (event != NULL) {
		ktr_span_record_write(&buffer.record, event, edge, mark,
				      (struct ktr_slice){ 0 });
		ring->thread = (struct span_thread){ *event->thread,
						     event->anchor->scale };
		stream->anchor = *event->anchor;
		stream->last_stamp = event->stamp;
		stream->last_ns = event->time_ns;
	}
	ktr_span_open_take(pairs, stream, ring, &buffer.record);
	return 0;
}

/* A source may leave out events, or whole batches, that were filtered. */
static bool follows_hole(const struct span_ring *ring, uint64_t seq)
{
	return ring->end_seq > 0 && seq > ring->end_seq;
}

int ktr_span_pairs_follow(struct ktr_span_pairs *pairs,
			  const struct ktr_view_item *item)
{
	const struct ktr_event *event = item->event;
	struct span_stream *stream =
		stream_get(pairs, item->origin, item->stream);
	struct span_ring *ring =
		stream != NULL ? ring_get(stream, event->ring) : NULL;

	if (ring == NULL)
		return -ENOMEM;
	if (follows_hole(ring, event->seq))
		ktr_span_open_take(
			pairs, stream, ring,
			&(const struct span_record){ .type = SPAN_RECORD_GAP });
	ring->end_seq = event->seq + 1;
	return 0;
}

/* The stamp at a time, by the stream's latest anchor. */
static uint64_t stamp_at(const struct span_stream *stream, int64_t time_ns)
{
	const struct ktr_anchor *anchor = &stream->anchor;
	const double stamp =
		(double)anchor->stamp +
		(double)(time_ns - ktr_time_clamp(anchor->time_ns)) * 0x1p32 /
			(double)anchor->scale;

	return stamp > 0 && stamp < 0x1p63 ? (uint64_t)stamp : 0;
}

/*
 * A gap begins at its ring's last event. It ends at the next one if that is in
 * the list, and otherwise at its own time.
 */
static int add_gap(struct span_stream *stream, const struct span_ring *ring,
		   struct span_run *run, const struct span_run *next)
{
	struct span_piece *piece =
		malloc(sizeof(*piece) + sizeof(struct span_record));
	struct span_record gap = { .type = SPAN_RECORD_GAP,
				   .stamp = run->run.ring < KTR_RINGS_MAX
						    ? ring->last_stamp
						    : stream->last_stamp };

	if (piece == NULL)
		return -ENOMEM;
	if (next != NULL && next->run.ring == run->run.ring &&
	    next->first_stamp != 0)
		gap.identity = next->first_stamp;
	else if (stream->anchor.scale != 0)
		gap.identity = stamp_at(stream, run->run.loss_ns);
	else if (run->run.loss_ns > stream->undated_gap_ns)
		stream->undated_gap_ns = run->run.loss_ns;
	if (gap.identity != 0 && gap.identity < gap.stamp &&
	    run->run.ring >= KTR_RINGS_MAX)
		gap.stamp = gap.identity;
	*piece = (struct span_piece){ .last_stamp = gap.stamp,
				      .bytes = sizeof(gap),
				      .capacity = sizeof(gap) };
	memcpy(piece->records, &gap, sizeof(gap));
	STAILQ_INSERT_HEAD(&run->pieces, piece, link);
	return 0;
}

static void queue_pieces(struct ktr_span_pairs *pairs,
			 struct span_stream *stream, struct span_ring *ring,
			 struct span_pieces *pieces, int64_t arrival_ns)
{
	struct span_piece *piece;

	STAILQ_FOREACH(piece, pieces, link) {
		piece->arrival_ns = arrival_ns;
		pairs->queue_bytes += piece_bytes(piece);
	}
	STAILQ_CONCAT(&ring->pieces, pieces);
	if (ring->next != NULL || STAILQ_EMPTY(&ring->pieces))
		return;
	ring->next = STAILQ_FIRST(&ring->pieces)->records;
	if (stream->head_count == 0)
		TAILQ_INSERT_TAIL(&pairs->queued, stream, queued_link);
	heap_push(stream, ring);
}

static int queue_list(struct ktr_span_pairs *pairs, struct span_stream *stream,
		      struct ktr_span_list *list, int64_t arrival_ns)
{
	struct span_run *const end = list->runs + list->run_count;
	uint64_t last_stamp = stream->last_stamp;
	bool lacks_events = false;

	if (list->anchor.scale != 0) {
		stream->anchor = list->anchor;
		if (stream->undated_gap_ns != 0)
			stream->gap_end_stamp =
				stamp_at(stream, stream->undated_gap_ns);
		stream->undated_gap_ns = 0;
	}
	for (struct span_run *run = list->runs; run < end; run++) {
		struct span_ring *ring = ring_get(stream, run->run.ring);

		if (ring == NULL ||
		    (run->run.loss != KTR_LOSS_NONE &&
		     run->run.end_seq > run->run.first_seq &&
		     add_gap(stream, ring, run,
			     run + 1 < end ? run + 1 : NULL) != 0))
			return -ENOMEM;
		if (run->run.ring < KTR_RINGS_MAX &&
		    follows_hole(ring, run->run.first_seq)) {
			lacks_events = true;
			if (list->filtered == KTR_SPAN_FILTERED_LOST &&
			    run->run.loss == KTR_LOSS_NONE &&
			    add_gap(stream, ring, run, run) != 0)
				return -ENOMEM;
		}
		lacks_events |= span_run_is_filtered(&run->run);
		ring->end_seq = run->run.end_seq;
		queue_pieces(pairs, stream, ring, &run->pieces, arrival_ns);
		if (run->last_stamp != 0)
			ring->last_stamp = run->last_stamp;
		if (run->last_stamp > last_stamp)
			last_stamp = run->last_stamp;
	}
	if (last_stamp > stream->last_stamp)
		stream->last_ns = list->last_ns;
	stream->last_stamp = last_stamp;
	if (lacks_events && list->filtered == KTR_SPAN_FILTERED_NOTED &&
	    (stream->head_count > 0 || !TAILQ_EMPTY(&stream->opens)))
		pairs->may_lack_edges = true;
	return 0;
}

bool ktr_span_pairs_may_lack_edges(const struct ktr_span_pairs *pairs)
{
	return pairs->may_lack_edges;
}

int ktr_span_pairs_add_list(struct ktr_span_pairs *pairs, const char *origin,
			    struct ktr_span_list *list, int64_t arrival_ns)
{
	const size_t most = pairs->options.queue_bytes;
	struct span_stream *stream = stream_get(pairs, origin, &list->stream);
	const int status = stream != NULL
				   ? queue_list(pairs, stream, list, arrival_ns)
				   : -ENOMEM;

	if (status == 0 && list->end != KTR_END_NONE)
		stream_close(pairs, stream, KTR_SPAN_ENDED);
	ktr_span_list_free(list);
	while (pairs->queue_bytes > most)
		stream_pair(pairs, TAILQ_FIRST(&pairs->queued), UINT64_MAX,
			    most);
	return status;
}

static void stream_settle(struct ktr_span_pairs *pairs,
			  struct span_stream *stream, int64_t arrival_ns)
{
	uint64_t last_order = 0;

	for (uint32_t i = 0; i < stream->head_count; i++) {
		const struct span_piece *piece;

		STAILQ_FOREACH(piece, &stream->heads[i].ring->pieces, link) {
			if (piece->arrival_ns > arrival_ns)
				break;
			if ((piece->last_stamp << 1 | 1) > last_order)
				last_order = piece->last_stamp << 1 | 1;
		}
	}
	stream_pair(pairs, stream,
		    arrival_ns == INT64_MAX ? UINT64_MAX : last_order, 0);
}

void ktr_span_pairs_settle(struct ktr_span_pairs *pairs, int64_t arrival_ns)
{
	struct span_stream *stream, *next;

	TAILQ_FOREACH_SAFE(stream, &pairs->queued, queued_link, next)
		stream_settle(pairs, stream, arrival_ns);
}
