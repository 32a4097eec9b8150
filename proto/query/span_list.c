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

struct ktr_span_list *ktr_span_list_new(const struct ktr_batch *batch,
					const struct ktr_decoder *decoder)
{
	struct ktr_span_list *list = calloc(
		1, sizeof(*list) + batch->run_count * sizeof(*list->runs));
	uint32_t index = 0;

	if (list == NULL)
		return NULL;
	list->stream = batch->stream;
	list->end = batch->end;
	list->last_ns = batch->last_ns;
	list->run = list->runs;
	list->run_count = batch->run_count;
	for (uint32_t i = 0; i < batch->run_count; i++) {
		struct span_run *run = &list->runs[i];
		struct ktr_event event;

		run->run = batch->runs[i];
		STAILQ_INIT(&run->pieces);
		if (decoder == NULL || run->run.events == 0)
			continue;
		ktr_decoder_event(decoder, index, &event);
		run->first_stamp = event.stamp;
		index += run->run.events;
		ktr_decoder_event(decoder, index - 1, &event);
		run->last_stamp = event.stamp;
		list->anchor = *event.anchor;
	}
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
