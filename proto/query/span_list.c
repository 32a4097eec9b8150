/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Packs a batch's edges into pieces that need neither the batch nor its
 * decoder. Pieces are small, so that the queue frees memory as it goes.
 */
#include <errno.h>
#include <stdlib.h>

#include "proto/query/span_internal.h"

#define PIECE_FIRST_BYTES 256
#define PIECE_BYTES 16384

/* Lists a run whose events start at `index`, or only counts it in `count`. */
static void list_run(struct ktr_span_list *list, uint32_t *count,
		     const struct ktr_run *from,
		     const struct ktr_decoder *decoder, uint32_t index)
{
	struct span_run *run;
	struct ktr_event event;

	++*count;
	if (list == NULL)
		return;
	run = &list->runs[*count - 1];
	run->run = *from;
	STAILQ_INIT(&run->pieces);
	if (decoder == NULL || from->events == 0)
		return;
	ktr_decoder_event(decoder, index, &event);
	run->first_stamp = event.stamp;
	ktr_decoder_event(decoder, index + from->events - 1, &event);
	run->last_stamp = event.stamp;
	list->anchor = *event.anchor;
}

/* Lists a run as several, with a gap for each stretch that was filtered. */
static void list_run_with_gaps(struct ktr_span_list *list, uint32_t *count,
			       const struct ktr_run *from, int64_t last_ns,
			       const struct ktr_decoder *decoder,
			       uint32_t index)
{
	const uint32_t end = decoder != NULL ? index + from->events : index;
	struct ktr_run kept = { .first_seq = from->first_seq,
				.end_seq = from->first_seq,
				.ring = from->ring };

	for (; index <= end; index++) {
		struct ktr_event next = { .seq = from->end_seq };

		if (index < end)
			ktr_decoder_event(decoder, index, &next);
		if (kept.events > 0 &&
		    (next.seq > kept.end_seq || index == end))
			list_run(list, count, &kept, decoder,
				 index - kept.events);
		if (next.seq > kept.end_seq) {
			list_run(list, count,
				 &(struct ktr_run){ .first_seq = kept.end_seq,
						    .end_seq = next.seq,
						    .ring = from->ring,
						    .loss = KTR_LOSS_MISSING,
						    .loss_ns = last_ns },
				 NULL, 0);
			kept.first_seq = next.seq;
			kept.events = 0;
		}
		kept.end_seq = next.seq + 1;
		kept.events++;
	}
}

/* Returns the number of runs. With a NULL list it only counts them. */
static uint32_t list_runs(struct ktr_span_list *list,
			  const struct ktr_batch *batch,
			  const struct ktr_decoder *decoder,
			  enum ktr_span_filtered filtered)
{
	uint32_t count = 0, index = 0;

	for (uint32_t i = 0; i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i];

		if (filtered == KTR_SPAN_FILTERED_LOST &&
		    span_run_is_filtered(run))
			list_run_with_gaps(list, &count, run, batch->last_ns,
					   decoder, index);
		else
			list_run(list, &count, run, decoder, index);
		index += run->events;
	}
	return count;
}

struct ktr_span_list *ktr_span_list_new(const struct ktr_batch *batch,
					const struct ktr_decoder *decoder,
					enum ktr_span_filtered filtered)
{
	struct ktr_span_list *list = calloc(
		1, sizeof(*list) + list_runs(NULL, batch, decoder, filtered) *
					   sizeof(*list->runs));

	if (list == NULL)
		return NULL;
	list->stream = batch->stream;
	list->end = batch->end;
	list->last_ns = batch->last_ns;
	list->filtered = filtered;
	list->run = list->runs;
	list->run_count = list_runs(list, batch, decoder, filtered);
	return list;
}

void ktr_span_pieces_free(struct span_pieces *pieces)
{
	struct span_piece *piece, *next;

	STAILQ_FOREACH_SAFE(piece, pieces, link, next)
		free(piece);
	STAILQ_INIT(pieces);
}

void ktr_span_list_free(struct ktr_span_list *list)
{
	for (uint32_t i = 0; list != NULL && i < list->run_count; i++)
		ktr_span_pieces_free(&list->runs[i].pieces);
	free(list);
}

size_t ktr_span_record_bytes(const struct ktr_span_edge *edge,
			     struct ktr_slice note)
{
	return span_record_bytes(
		note.bytes +
		(edge->is_stop ? 0 : edge->group.bytes + edge->name.bytes));
}

static inline char *append(char *at, struct ktr_slice text)
{
	return text.bytes > 0
		       ? (char *)memcpy(at, text.at, text.bytes) + text.bytes
		       : at;
}

void ktr_span_record_write(struct span_record *record,
			   const struct ktr_event *event,
			   const struct ktr_span_edge *edge, uint64_t mark,
			   struct ktr_slice note)
{
	char *text = append((char *)(record + 1), note);

	*record = (struct span_record){
		.stamp = event->stamp,
		.time_ns = event->time_ns,
		.identity = edge->identity,
		.mark = mark,
		.name_hash = (uint16_t)edge->name_hash,
		.type = edge->is_stop ? SPAN_RECORD_STOP : SPAN_RECORD_START,
		.is_call = edge->is_call,
		.note_bytes = (uint16_t)note.bytes,
		.group_bytes = (uint8_t)(edge->is_stop ? 0 : edge->group.bytes),
		.name_bytes = (uint8_t)(edge->is_stop ? 0 : edge->name.bytes),
	};
	if (!edge->is_stop)
		append(append(text, edge->group), edge->name);
}

/* A run's pieces double in size, so that a run with few edges takes little. */
static struct span_record *list_grow(struct ktr_span_list *list, size_t bytes)
{
	size_t capacity = list->piece != NULL
				  ? 2 * (size_t)list->piece->capacity
				  : PIECE_FIRST_BYTES;
	struct span_piece *piece;

	if (capacity > PIECE_BYTES)
		capacity = PIECE_BYTES;
	if (capacity < bytes)
		capacity = bytes;
	piece = malloc(sizeof(*piece) + capacity);
	if (piece == NULL)
		return NULL;
	*piece = (struct span_piece){ .bytes = (uint32_t)bytes,
				      .capacity = (uint32_t)capacity };
	STAILQ_INSERT_TAIL(&list->run->pieces, piece, link);
	list->piece = piece;
	return (struct span_record *)piece->records;
}

static inline struct span_record *list_reserve(struct ktr_span_list *list,
					       size_t bytes)
{
	struct span_piece *piece = list->piece;

	if (piece == NULL || bytes > piece->capacity - piece->bytes)
		return list_grow(list, bytes);
	piece->bytes += (uint32_t)bytes;
	return (struct span_record *)(piece->records + piece->bytes - bytes);
}

static int list_add_thread(struct ktr_span_list *list,
			   const struct ktr_event *event)
{
	struct span_record *record =
		list_reserve(list, span_record_bytes(sizeof(list->thread)));

	if (record == NULL)
		return -ENOMEM;
	list->thread =
		(struct span_thread){ *event->thread, event->anchor->scale };
	*record = (struct span_record){ .stamp = event->stamp,
					.type = SPAN_RECORD_THREAD,
					.note_bytes = sizeof(list->thread) };
	memcpy(record + 1, &list->thread, sizeof(list->thread));
	return 0;
}

int ktr_span_list_add(struct ktr_span_list *list, const struct ktr_event *event,
		      const struct ktr_span_edge *edge, uint64_t mark,
		      struct ktr_slice note)
{
	struct span_record *record;

	while (list->run->run.ring != event->ring ||
	       list->run->run.end_seq <= event->seq) {
		list->run++;
		list->piece = NULL;
	}
	if ((list->piece == NULL ||
	     list->thread.scale != event->anchor->scale ||
	     memcmp(&list->thread.thread, event->thread,
		    sizeof(*event->thread)) != 0) &&
	    list_add_thread(list, event) != 0)
		return -ENOMEM;
	record = list_reserve(list, ktr_span_record_bytes(edge, note));
	if (record == NULL)
		return -ENOMEM;
	ktr_span_record_write(record, event, edge, mark, note);
	list->piece->last_stamp = event->stamp;
	return 0;
}
