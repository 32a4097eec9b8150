/* SPDX-License-Identifier: BSD-2-Clause */
#include "proto/nats/outbox.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "proto/format/rewrite.h"

struct ktr_letter *ktr_letter_new(const char *origin, struct ktr_batch *batch)
{
	struct ktr_letter *letter = calloc(1, sizeof(*letter));

	if (letter == NULL)
		return NULL;
	memcpy(letter->origin, origin, strnlen(origin, KTR_ORIGIN_MAX));
	letter->batch = ktr_batch_ref(batch);
	letter->bytes = batch->frame_bytes;
	return letter;
}

void ktr_letters_free(struct ktr_letters *letters)
{
	for (struct ktr_letter *letter = STAILQ_FIRST(letters), *next;
	     letter != NULL; letter = next) {
		next = STAILQ_NEXT(letter, in_order);
		ktr_batch_unref(letter->batch);
		free(letter);
	}
	STAILQ_INIT(letters);
}

static int compare_origins(const void *one, const void *other)
{
	return strcmp(one, other);
}

void ktr_outbox_init(struct ktr_outbox *outbox)
{
	*outbox = (struct ktr_outbox){ 0 };
	STAILQ_INIT(&outbox->order);
	TAILQ_INIT(&outbox->busy);
}

struct ktr_tray *ktr_outbox_find(const struct ktr_outbox *outbox,
				 const char *origin)
{
	struct ktr_tray *const *found =
		tfind(origin, &outbox->tree, compare_origins);

	return found != NULL ? *found : NULL;
}

static struct ktr_tray *tray_get(struct ktr_outbox *outbox, const char *origin)
{
	struct ktr_tray *tray = ktr_outbox_find(outbox, origin);

	if (tray != NULL || (tray = calloc(1, sizeof(*tray))) == NULL)
		return tray;
	memcpy(tray->origin, origin, sizeof(tray->origin));
	if (tsearch(tray, &outbox->tree, compare_origins) == NULL) {
		free(tray);
		return NULL;
	}
	STAILQ_INIT(&tray->letters);
	SLIST_INSERT_HEAD(&outbox->trays, tray, among_all);
	return tray;
}

void ktr_outbox_put(struct ktr_outbox *outbox, struct ktr_tray *tray,
		    struct ktr_letter *letter)
{
	if (STAILQ_EMPTY(&tray->letters))
		TAILQ_INSERT_TAIL(&outbox->busy, tray, link);
	STAILQ_INSERT_TAIL(&tray->letters, letter, in_tray);
	if (tray->refused)
		ktr_outbox_settle(outbox, tray);
}

int ktr_outbox_add(struct ktr_outbox *outbox, struct ktr_letters *letters)
{
	struct ktr_letter *letter = STAILQ_FIRST(letters);

	STAILQ_CONCAT(&outbox->order, letters);
	for (; letter != NULL; letter = STAILQ_NEXT(letter, in_order)) {
		struct ktr_tray *tray = tray_get(outbox, letter->origin);

		if (tray == NULL)
			return -ENOMEM;
		ktr_outbox_put(outbox, tray, letter);
	}
	return 0;
}

/* The letter keeps the second half, so that it is done with last. */
static int halve_first(struct ktr_tray *tray)
{
	struct ktr_letter *letter = STAILQ_FIRST(&tray->letters), *piece;
	struct ktr_batch *halves[2];
	const int status = ktr_batch_halve(halves, letter->batch);

	if (status != 0)
		return status;
	piece = ktr_letter_new(tray->origin, halves[0]);
	ktr_batch_unref(halves[0]);
	ktr_batch_unref(piece != NULL ? letter->batch : halves[1]);
	if (piece == NULL)
		return -ENOMEM;
	letter->batch = halves[1];
	piece->piece = true;
	STAILQ_INSERT_HEAD(&tray->letters, piece, in_tray);
	return 0;
}

int ktr_tray_pack(struct ktr_tray *tray, uint8_t *message, size_t capacity)
{
	const size_t room = capacity < KTR_OUTBOX_PACK_BYTES
				    ? capacity
				    : KTR_OUTBOX_PACK_BYTES;
	const struct ktr_letter *letter;
	size_t bytes = 0, count = 0;

	while (STAILQ_FIRST(&tray->letters)->batch->frame_bytes > capacity) {
		const int status = halve_first(tray);

		if (status != 0)
			return status;
	}
	STAILQ_FOREACH(letter, &tray->letters, in_tray) {
		const struct ktr_batch *batch = letter->batch;

		if (count > 0 && (count == tray->packed ||
				  bytes + batch->frame_bytes > room))
			break;
		memcpy(message + bytes, batch->frame, batch->frame_bytes);
		bytes += batch->frame_bytes;
		count++;
	}
	tray->packed = count;
	return (int)bytes;
}

void ktr_outbox_settle(struct ktr_outbox *outbox, struct ktr_tray *tray)
{
	struct ktr_letter *letter;

	if (STAILQ_EMPTY(&tray->letters))
		return;
	for (size_t count = 0; (tray->refused || count < tray->packed) &&
			       (letter = STAILQ_FIRST(&tray->letters)) != NULL;
	     count++) {
		STAILQ_REMOVE_HEAD(&tray->letters, in_tray);
		ktr_batch_unref(letter->batch);
		letter->batch = NULL;
		if (letter->piece)
			free(letter);
	}
	tray->packed = 0;
	TAILQ_REMOVE(&outbox->busy, tray, link);
	if (!STAILQ_EMPTY(&tray->letters))
		TAILQ_INSERT_TAIL(&outbox->busy, tray, link);
}

void ktr_outbox_collect(struct ktr_outbox *outbox, uint64_t *count,
			size_t *bytes)
{
	struct ktr_letter *letter;

	while ((letter = STAILQ_FIRST(&outbox->order)) != NULL &&
	       letter->batch == NULL) {
		STAILQ_REMOVE_HEAD(&outbox->order, in_order);
		++*count;
		*bytes += letter->bytes;
		free(letter);
	}
}

void ktr_outbox_clear(struct ktr_outbox *outbox)
{
	struct ktr_tray *tray;

	SLIST_FOREACH(tray, &outbox->trays, among_all)
	{
		tray->refused = true;
		ktr_outbox_settle(outbox, tray);
	}
	while ((tray = SLIST_FIRST(&outbox->trays)) != NULL) {
		SLIST_REMOVE_HEAD(&outbox->trays, among_all);
		tdelete(tray, &outbox->tree, compare_origins);
		free(tray);
	}
	ktr_letters_free(&outbox->order);
}
