/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gives a segment reader its index and its cursors. They come from the seal or,
 * in an open file, from the last summary and the batches after it. Both only
 * save time: without them, the whole file is read.
 */
#include "proto/store/segment_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "proto/store/file.h"
#include "proto/util/value.h"
#include "segment.pb-c.h"

#define SCAN_READ_BYTES ((size_t)256 * 1024)
/* A trailer's first bytes, which are the same in all: marker, type and length.
 */
#define TRAILER_HEAD_BYTES 12

/*
 * As ktr_segment_next, but it reads far ahead, to take many frames in one
 * system call. ktr_segment_next meets any read error again.
 */
static int reader_scan_next(struct ktr_segment_reader *reader, uint64_t *ahead,
			    struct ktr_item *item, struct ktr_error *error)
{
	const uint8_t *data;
	size_t bytes;

	if (reader->offset >= *ahead) {
		(void)ktr_scanner_peek(&reader->scanner, reader->offset,
				       SCAN_READ_BYTES, &data, &bytes);
		*ahead = reader->offset + SCAN_READ_BYTES * 7 / 8;
	}
	return ktr_segment_next(reader, item, error);
}

/*
 * Reads the batches between two offsets into `ledger`, or into the index if
 * that is NULL. The reader's position is left as it was.
 */
static int reader_scan(struct ktr_segment_reader *reader, uint64_t from,
		       uint64_t limit, struct ktr_ledger *ledger,
		       struct ktr_error *error)
{
	const uint64_t offset = reader->offset;
	struct ktr_item item = { 0 };
	uint64_t ahead = 0;
	int code;

	(void)posix_fadvise(reader->scanner.fd, 0, 0, POSIX_FADV_SEQUENTIAL);
	ktr_segment_seek(reader, from);
	while ((code = reader_scan_next(reader, &ahead, &item, error)) == 1) {
		code = 0;
		if (item.batch != NULL && item.at.offset < limit)
			code = ledger != NULL
				       ? ktr_ledger_note(ledger, item.batch)
				       : ktr_index_add(
						 &reader->index, item.at.offset,
						 item.next.offset, item.batch);
		ktr_batch_unref(item.batch);
		if (ktr_file_fail(error, code, reader->path, "read") != 0 ||
		    item.next.offset >= limit)
			break;
	}
	ktr_segment_seek(reader, offset);
	return code;
}

static int cursor_note(const struct ktr_frame *cursor,
		       struct ktr_ledger *ledger)
{
	struct ktr_write_buffer buffer = { 0 };
	struct ktr_batch *batch = NULL;
	struct ktr_frame frame;
	int code;

	ktr_write_buffer_frame(&buffer, KTR_FRAME_BATCH, cursor->body,
			       cursor->body_bytes);
	code = buffer.code;
	if (code == 0)
		code = ktr_frame_parse(&frame, buffer.data, buffer.bytes);
	if (code == 0)
		code = ktr_batch_from_frame(&batch, &frame);
	if (code == 0) {
		code = ktr_ledger_note(ledger, batch);
		ktr_batch_unref(batch);
	}
	free(buffer.data);
	return code;
}

static int reader_note_cursors(struct ktr_segment_reader *reader,
			       uint64_t offset, uint64_t end,
			       struct ktr_ledger *ledger)
{
	const uint64_t readable = reader->scanner.end;
	int code = 0;

	reader->scanner.end = end;
	while (code == 0 && offset < end) {
		struct ktr_frame frame;

		if (ktr_scanner_frame(&reader->scanner, offset, &frame) != 1) {
			code = -EBADMSG;
			break;
		}
		if (frame.type == KTR_FILE_CURSOR)
			code = cursor_note(&frame, ledger);
		offset += frame.bytes;
	}
	reader->scanner.end = readable;
	return code;
}

/* Returns the offset of the last summary's trailer, or 0 if none is near. */
static uint64_t reader_find_summary(struct ktr_segment_reader *reader)
{
	const uint64_t reach =
		KTR_FILE_SUMMARY_STEP_MAX + 2 * KTR_FRAME_BODY_MAX;
	uint8_t head[KTR_FILE_TRAILER_BYTES] = { 0 };
	uint64_t found = 0, from = reader->scanner.end;

	ktr_frame_seal(head, KTR_FILE_SUMMARY, 0,
		       sizeof(head) - KTR_FRAME_HEADER_BYTES);
	while (found == 0 && from > 0 && reader->scanner.end - from < reach) {
		const size_t window = SCAN_READ_BYTES + sizeof(head);
		const uint8_t *data, *end;
		size_t bytes;

		from -= from < SCAN_READ_BYTES ? from : SCAN_READ_BYTES;
		if (ktr_scanner_peek(&reader->scanner, from, window, &data,
				     &bytes) != 0)
			break;
		end = data + (bytes < window ? bytes : window);
		for (const uint8_t *at = data;
		     (at = memmem(at, (size_t)(end - at), head,
				  TRAILER_HEAD_BYTES)) != NULL;
		     at++)
			found = from + (uint64_t)(at - data);
	}
	return found;
}

/* Fills the index from the last summary. Returns where that ends, or else 0. */
static uint64_t reader_load_summary(struct ktr_segment_reader *reader)
{
	struct ktr_segment_parts parts = { .trailer = reader_find_summary(
						   reader) };

	if (parts.trailer == 0 ||
	    !ktr_segment_load_index(reader, KTR_FILE_SUMMARY, &parts))
		return 0;
	reader->index.cursors = ktr_ledger_new();
	if (reader->index.cursors != NULL &&
	    reader_note_cursors(reader, parts.cursors, parts.index,
				reader->index.cursors) == 0)
		return parts.trailer + KTR_FILE_TRAILER_BYTES;
	ktr_index_clear(&reader->index);
	return 0;
}

int ktr_segment_index(struct ktr_segment_reader *reader,
		      const struct ktr_index_entry **entries, size_t *count,
		      struct ktr_error *error)
{
	int code = 0;

	if (!ktr_segment_sealed(reader)) {
		ktr_index_clear(&reader->index);
		code = ktr_file_fail(error,
				     ktr_scanner_refresh(&reader->scanner),
				     reader->path, "read");
		if (code == 0)
			code = reader_scan(reader, reader_load_summary(reader),
					   reader->scanner.end, NULL, error);
	}
	*entries = reader->index.entries;
	*count = reader->index.count;
	return code;
}

const struct ktr_ledger *
ktr_segment_index_cursors(const struct ktr_segment_reader *reader)
{
	return reader->index.cursors;
}

bool ktr_segment_unbroken(const struct ktr_segment_reader *reader,
			  uint64_t *starts)
{
	*starts = reader->index.starts;
	return !reader->index.broken;
}

/*
 * Version 1 records no lead, but no event is later than its file's last change.
 * A copy changes that time, so the time in the file's name is used as well.
 */
static int64_t lead_from_file(const struct ktr_segment_reader *reader)
{
	const struct ktr_index_entry *first = reader->index.entries;
	const struct ktr_index_entry *last = first + reader->index.count - 1;
	const int64_t created_ns =
		(int64_t)MIN(reader->number, (uint64_t)KTR_TIME_MAX_NS / 1000) *
		1000;
	struct stat file;
	int64_t changed_ns;

	if (fstat(reader->scanner.fd, &file) != 0 || file.st_mtime < 0 ||
	    file.st_mtime >= last->first_ns / KTR_NS_PER_SECOND - 1)
		return 0;
	changed_ns = file.st_mtime * KTR_NS_PER_SECOND;
	return MAX(last->last_ns - changed_ns,
		   created_ns > 0 ? first->first_ns - created_ns : 0);
}

int64_t ktr_segment_lead(const struct ktr_segment_reader *reader)
{
	return reader->version == 1 && reader->index.count > 0
		       ? lead_from_file(reader)
		       : reader->index.lead_ns;
}

int ktr_segment_replay(struct ktr_segment_reader *reader, uint64_t limit,
		       struct ktr_ledger *ledger, struct ktr_error *error)
{
	if (ktr_segment_sealed(reader) &&
	    reader_note_cursors(reader, reader->seal_offset,
				reader->index_offset, ledger) == 0)
		return 0;
	return reader_scan(reader, 0, limit, ledger, error);
}

int ktr_segment_cursors(struct ktr_segment_reader *reader,
			struct ktr_ledger *ledger, struct ktr_error *error)
{
	return ktr_segment_replay(reader, UINT64_MAX, ledger, error);
}
