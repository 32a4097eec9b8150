/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Opens an origin's files, and passes the batches that are read from them
 * through the ledger. origin_index.c decides beforehand what is to be read.
 */
#include "proto/query/origin_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int ktr_origin_reader_open(struct ktr_origin_reader *reader, const char *path,
			   const char *origin, bool single_file,
			   struct ktr_error *error)
{
	snprintf(reader->origin.text, sizeof(reader->origin.text), "%s",
		 origin);
	reader->single_file = single_file;
	reader->joining = single_file;
	reader->holes = KTR_LOSS_MISSING;
	reader->path = strdup(path);
	if (!reader->path)
		return -ENOMEM;
	if (!single_file)
		return ktr_layout_segments(path, &reader->segments,
					   &reader->segment_count, error);
	reader->segments = calloc(1, sizeof(*reader->segments));
	reader->segment_count = 1;
	return reader->segments ? 0 : -ENOMEM;
}

void ktr_origin_reader_close(struct ktr_origin_reader *reader)
{
	ktr_ledger_set_clear(&reader->admitted);
	ktr_batch_queue_clear(&reader->expired);
	ktr_ledger_free(reader->set_aside);
	if (reader->is_side)
		ktr_side_overlap_free(reader->overlap);
	free(reader->indexed);
	free(reader->extents);
	free(reader->segments);
	free(reader->path);
}

/* In a folder, number 0 stands for the "expired" file. */
static int reader_path(const struct ktr_origin_reader *reader, uint64_t number,
		       char path[PATH_MAX])
{
	if (reader->single_file)
		return snprintf(path, PATH_MAX, "%s", reader->path) < PATH_MAX
			       ? 0
			       : -ENAMETOOLONG;
	if (number == 0)
		return ktr_layout_join(path, reader->path, KTR_LAYOUT_EXPIRED);
	return ktr_layout_segment_path(path, reader->path, number);
}

int ktr_origin_reader_open_segment(const struct ktr_origin_reader *reader,
				   uint64_t number,
				   struct ktr_segment_reader **file,
				   struct ktr_error *error)
{
	char path[PATH_MAX];

	if (reader_path(reader, number, path)) {
		ktr_fail(error, -ENAMETOOLONG, "%s: the path is too long",
			 reader->path);
		return -ENAMETOOLONG;
	}
	return ktr_member_open(file, path, &reader->member, error);
}

const struct ktr_account *
ktr_origin_reader_cursor(const struct ktr_origin_reader *reader,
			 const struct ktr_ledger_set *held,
			 const uint8_t id[KTR_ID_BYTES])
{
	const struct ktr_side_overlap *overlap = reader->overlap;
	const char *origin = reader->origin.text;

	if (reader->is_side)
		held = &overlap->ahead;
	else if (overlap && ktr_ledger_set_account(&overlap->ahead, origin, id))
		held = &overlap->in_order;
	return ktr_ledger_set_account(held, origin, id);
}

/* What the next hole is blamed on. */
static enum ktr_loss reader_holes(const struct ktr_origin_reader *reader)
{
	if (reader->skipping)
		return KTR_LOSS_NONE;
	return reader->is_side && reader->holes == KTR_LOSS_MISSING
		       ? KTR_LOSS_PENDING
		       : reader->holes;
}

int ktr_origin_reader_admit(struct ktr_origin_reader *reader,
			    struct ktr_batch *batch,
			    struct ktr_batch_queue *out)
{
	struct ktr_batch_queue admitted = { 0 };
	int status = reader->joining
			     ? ktr_ledger_set_join(&reader->admitted,
						   reader->origin.text, batch)
			     : 0;

	if (!status)
		status = ktr_ledger_set_admit(&reader->admitted,
					      reader->origin.text, batch,
					      reader_holes(reader), &admitted);
	if (!reader->gap_pending)
		reader->damage_ns = batch->last_ns;
	else if (admitted.first &&
		 ktr_batch_has_loss(admitted.first->batch, KTR_LOSS_DAMAGED))
		reader->gap_pending = false;
	ktr_batch_queue_move(out, &admitted, SIZE_MAX);
	return status;
}

int ktr_origin_reader_damaged(struct ktr_origin_reader *reader,
			      const struct ktr_item *item,
			      struct ktr_batch_queue *out)
{
	struct ktr_error line;
	char path[PATH_MAX];

	reader->holes = KTR_LOSS_DAMAGED;
	reader->gap_pending = true;
	ktr_fail(&line, -EBADMSG,
		 "%s: %" PRIu64 " bytes at offset %" PRIu64
		 " are damaged; what they held is shown as lost",
		 reader_path(reader, item->at.segment, path) ? reader->path
							     : path,
		 item->next.offset - item->at.offset,
		 reader->member.offset + item->at.offset);
	return ktr_batch_queue_notice(out, line.text);
}

/*
 * Appends a gap of unknown size. It has a stream of its own, because the damage
 * hides which stream it belongs to.
 */
static int reader_unknown_gap(const struct ktr_origin_reader *reader,
			      struct ktr_batch_queue *out)
{
	const struct ktr_stream stream = {
		.start_ns = reader->damage_ns,
		.entries = 1,
		.writer = KTR_WRITER_PROCESS,
		.word_bytes = sizeof(uint64_t),
		.promises = KTR_PROMISE_CLASSES,
	};
	const struct ktr_run run = {
		.end_seq = 1,
		.loss_ns = reader->damage_ns,
		.ring = KTR_RINGS_MAX,
		.loss = KTR_LOSS_UNREADABLE,
	};
	struct ktr_batch *batch;
	const int status = ktr_batch_from_runs(&batch, &stream, &run, 1,
					       KTR_END_NONE, reader->damage_ns);

	return status ? status
		      : ktr_batch_queue_add(out, reader->origin.text, batch);
}

/* Admits a cursor, which ends a hole before it and may end its stream. */
static int reader_admit_cursor(struct ktr_origin_reader *reader,
			       const struct ktr_account *cursor,
			       struct ktr_batch_queue *out)
{
	struct ktr_batch *batch;
	int status = ktr_account_as_batch(&batch, cursor, KTR_LOSS_NONE);

	if (status)
		return status;
	status = ktr_origin_reader_admit(reader, batch, out);
	ktr_batch_unref(batch);
	return status;
}

int ktr_origin_reader_catch_up(struct ktr_origin_reader *reader,
			       const struct ktr_ledger *cursors,
			       struct ktr_batch_queue *out)
{
	const struct ktr_account *account = NULL;
	int status = 0;

	while (!status && (account = ktr_ledger_next(cursors, account)))
		status = reader_admit_cursor(reader, account, out);
	reader->skipping = false;
	return status;
}

int ktr_origin_reader_finish(struct ktr_origin_reader *reader,
			     const struct ktr_ledger_set *held, bool whole,
			     struct ktr_batch_queue *out)
{
	const struct ktr_ledger *ledger =
		ktr_ledger_set_find(held, reader->origin.text);
	const struct ktr_account *account = NULL;
	int status = 0;

	if (reader->holes == KTR_LOSS_MISSING)
		return 0;
	while (whole && !status &&
	       (account = ktr_ledger_next(ledger, account))) {
		const struct ktr_account *cursor = ktr_origin_reader_cursor(
			reader, held, account->stream.id);

		if (cursor)
			status = reader_admit_cursor(reader, cursor, out);
	}
	return status || !reader->gap_pending ? status
					      : reader_unknown_gap(reader, out);
}
