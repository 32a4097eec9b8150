/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The reader trusts nothing in a segment. It walks the frames, and reports
 * whatever lies between two sound ones as damage, so that damage costs only the
 * batches that it touches, and the compact records that depend on those.
 */
#include "proto/store/segment_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/store/index.h"
#include "proto/store/frame_scanner.h"
#include "proto/store/file.h"
#include "proto/store/members.h"
#include "segment.pb-c.h"

#define FRAME_TYPE_OFFSET 4

int ktr_store_pos_compare(struct ktr_store_pos a, struct ktr_store_pos b)
{
	if (a.segment != b.segment)
		return a.segment < b.segment ? -1 : 1;
	return a.offset < b.offset ? -1 : a.offset > b.offset;
}

/*
 * Checks the file's kind and version. Either the magic or the header frame is
 * enough, so that damage to one is not taken for another kind of file. Zeros
 * are accepted too, since a power cut leaves them.
 */
static int reader_identify(struct ktr_segment_reader *reader,
			   struct ktr_error *error)
{
	static const uint8_t zeros[KTR_FILE_PREAMBLE_BYTES];
	struct ktr_frame frame;
	const uint32_t framed =
		ktr_scanner_frame(&reader->scanner, KTR_FILE_PREAMBLE_BYTES,
				  &frame) == 1
			? ktr_file_unpack_header(&reader->header, &frame)
			: 0;
	uint32_t version = 0;
	const uint8_t *data;
	size_t bytes;
	bool magic;
	int code = ktr_scanner_peek(&reader->scanner, 0, sizeof(zeros), &data,
				    &bytes);

	if (code != 0)
		return ktr_file_fail(error, code, reader->path, "read");
	if (bytes > sizeof(zeros))
		bytes = sizeof(zeros);
	magic = memcmp(data, KTR_FILE_MAGIC,
		       bytes < KTR_FILE_MAGIC_BYTES
			       ? bytes
			       : KTR_FILE_MAGIC_BYTES) == 0;
	if (!magic && framed == 0 && memcmp(data, zeros, bytes) != 0)
		return ktr_fail(error, -EILSEQ,
				"%s: not a ktr segment file; if it is in a "
				"store, move it out",
				reader->path);
	for (size_t i = bytes; i > KTR_FILE_MAGIC_BYTES; i--)
		version = version << 8 | data[i - 1];
	reader->preamble_damaged = framed != 0 && (!magic || version != framed);
	if (framed != 0)
		version = framed;
	reader->version = version;
	if (version > KTR_SEGMENT_VERSION)
		return ktr_fail(error, -ENOTSUP,
				"%s: its format is version %" PRIu32
				", and this program reads up to version %d; "
				"upgrade ktr",
				reader->path, version, KTR_SEGMENT_VERSION);
	return 0;
}

static bool reader_cursors_sound(struct ktr_segment_reader *reader,
				 uint64_t offset, uint64_t end)
{
	struct ktr_frame frame;

	for (; offset < end; offset += frame.bytes)
		if (ktr_scanner_frame(&reader->scanner, offset, &frame) != 1)
			return false;
	return offset == end;
}

bool ktr_segment_load_index(struct ktr_segment_reader *reader,
			    uint16_t trailer_type,
			    struct ktr_segment_parts *parts)
{
	Ktr__Pb__SegmentTrailer *trailer = NULL;
	struct ktr_frame frame;

	if (ktr_scanner_frame(&reader->scanner, parts->trailer, &frame) == 1 &&
	    frame.type == trailer_type)
		trailer = ktr_message_unpack(
			&ktr__pb__segment_trailer__descriptor, &frame);
	if (trailer == NULL)
		return false;
	parts->cursors = trailer->seal_offset;
	parts->index = trailer->index_offset;
	ktr_message_free(trailer);
	return parts->cursors >= KTR_FILE_PREAMBLE_BYTES &&
	       reader_cursors_sound(reader, parts->cursors, parts->index) &&
	       ktr_scanner_frame(&reader->scanner, parts->index, &frame) == 1 &&
	       frame.type == KTR_FILE_INDEX &&
	       parts->index + frame.bytes == parts->trailer &&
	       ktr_index_load(&reader->index, &frame, parts->cursors) == 0;
}

/* Takes the index from the seal, if that is sound in every part. */
static void reader_load_seal(struct ktr_segment_reader *reader)
{
	struct ktr_segment_parts parts = { .trailer = reader->scanner.end -
						      KTR_FILE_TRAILER_BYTES };

	if (!ktr_segment_load_index(reader, KTR_FILE_TRAILER, &parts))
		return;
	reader->seal_offset = parts.cursors;
	reader->index_offset = parts.index;
	reader->scanner.end = parts.cursors;
}

static int reader_start(struct ktr_segment_reader *reader,
			struct ktr_error *error)
{
	int code;

	/* Opening a FIFO must not wait. */
	reader->scanner.fd =
		open(reader->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (reader->scanner.fd < 0)
		return ktr_fail_errno(error, "%s: cannot open", reader->path);
	code = ktr_scanner_refresh(&reader->scanner);
	if (code == -EILSEQ)
		return ktr_fail(error, code,
				"%s: not a ktr segment, nor a regular file",
				reader->path);
	if (code != 0)
		return ktr_file_fail(error, code, reader->path, "read");
	code = reader_identify(reader, error);
	if (code == 0)
		reader_load_seal(reader);
	return code;
}

int ktr_member_open(struct ktr_segment_reader **result, const char *path,
		    const struct ktr_member *member, struct ktr_error *error)
{
	const size_t path_bytes = strlen(path) + 1;
	struct ktr_segment_reader *reader =
		calloc(1, sizeof(*reader) + path_bytes);
	int code;

	*result = NULL;
	if (reader == NULL)
		return ktr_file_fail(error, -ENOMEM, path, "open");
	memcpy(reader->path, path, path_bytes);
	reader->scanner.part_start = member->offset;
	reader->scanner.part_bytes = member->bytes;
	reader->number = ktr_file_segment_number(path);
	code = reader_start(reader, error);
	if (code != 0)
		ktr_segment_close(reader);
	else
		*result = reader;
	return code;
}

int ktr_segment_open(struct ktr_segment_reader **result, const char *path,
		     struct ktr_error *error)
{
	return ktr_member_open(result, path, &(const struct ktr_member){ 0 },
			       error);
}

void ktr_segment_close(struct ktr_segment_reader *reader)
{
	if (reader == NULL)
		return;
	ktr_scanner_close(&reader->scanner);
	ktr_index_clear(&reader->index);
	ktr_compact_free(reader->records.compact);
	free(reader);
}

const struct ktr_segment_header *
ktr_segment_header(const struct ktr_segment_reader *reader)
{
	return &reader->header;
}

int ktr_segment_forgotten(struct ktr_batch **gap,
			  const struct ktr_segment_header *header, bool exact)
{
	struct ktr_forgotten_sum sum = header->forgotten;

	*gap = NULL;
	if (sum.events == 0)
		return 0;
	if (!exact) {
		sum.events = 0;
		sum.doubts = header->forgotten_streams;
	}
	return ktr_forgotten_as_batch(gap, &sum, KTR_LOSS_EXPIRED);
}

bool ktr_segment_sealed(const struct ktr_segment_reader *reader)
{
	return reader->seal_offset != 0;
}

uint64_t ktr_segment_torn_bytes(const struct ktr_segment_reader *reader)
{
	return reader->torn_bytes;
}

bool ktr_segment_torn_batch(struct ktr_segment_reader *reader)
{
	const uint8_t *data;
	size_t bytes;

	if (reader->torn_bytes < KTR_FRAME_HEADER_BYTES ||
	    ktr_scanner_peek(&reader->scanner, reader->offset,
			     KTR_FRAME_HEADER_BYTES, &data, &bytes) != 0 ||
	    bytes < KTR_FRAME_HEADER_BYTES)
		return false;
	return ktr_frame_find(data, KTR_FRAME_HEADER_BYTES) != 0 ||
	       data[FRAME_TYPE_OFFSET] == KTR_FRAME_BATCH ||
	       data[FRAME_TYPE_OFFSET] == KTR_FILE_RECORDS;
}

uint64_t ktr_segment_offset(const struct ktr_segment_reader *reader)
{
	return reader->offset;
}

uint64_t ktr_segment_marked(const struct ktr_segment_reader *reader)
{
	return reader->marked;
}

void ktr_segment_seek(struct ktr_segment_reader *reader, uint64_t offset)
{
	if (offset == reader->offset)
		return;
	reader->offset = offset;
	reader->sought = true;
	ktr_records_forget(&reader->records, true);
}

bool ktr_segment_within_frame(const struct ktr_segment_reader *reader)
{
	return reader->records.at < reader->records.end;
}

/* Makes the item that reaches from here to `next`, and returns 1. */
static int reader_give(struct ktr_segment_reader *reader, struct ktr_item *item,
		       struct ktr_batch *batch, uint64_t next)
{
	item->batch = batch;
	item->at = (struct ktr_store_pos){ reader->number, reader->offset };
	item->next = (struct ktr_store_pos){ reader->number, next };
	reader->offset = next;
	return 1;
}

static void reader_note_mark(struct ktr_segment_reader *reader,
			     const struct ktr_frame *frame)
{
	Ktr__Pb__SegmentMark *mark =
		ktr_message_unpack(&ktr__pb__segment_mark__descriptor, frame);

	if (mark == NULL)
		return;
	if (mark->offset > reader->marked && mark->offset <= reader->offset)
		reader->marked = mark->offset;
	ktr_message_free(mark);
}

static void reader_note_lead(struct ktr_segment_reader *reader,
			     const struct ktr_frame *frame)
{
	Ktr__Pb__SegmentLead *lead =
		ktr_message_unpack(&ktr__pb__segment_lead__descriptor, frame);

	if (lead != NULL)
		reader->index.lead_ns = lead->lead_ns;
	ktr_message_free(lead);
}

/* Returns 1 with the next record, or with the rest of its frame as damage. */
static int reader_take_record(struct ktr_segment_reader *reader,
			      struct ktr_item *item, struct ktr_error *error)
{
	struct ktr_batch *batch;
	const int code =
		ktr_records_next(&reader->records, &reader->scanner, &batch);

	if (code != 0)
		return ktr_file_fail(error, code, reader->path, "read");
	return reader_give(reader, item, batch, reader->records.at);
}

/* Returns 1 with an item, or 0 having passed over the frame. */
static int reader_take(struct ktr_segment_reader *reader,
		       const struct ktr_frame *frame, struct ktr_item *item,
		       struct ktr_error *error)
{
	const uint64_t next = reader->offset + frame->bytes;

	if (frame->type == KTR_FILE_RECORDS)
		return reader_take_record(reader, item, error);
	if (frame->type == KTR_FRAME_BATCH) {
		struct ktr_batch *batch;
		const int code = ktr_batch_from_frame(&batch, frame);

		if (code == -ENOMEM)
			return ktr_file_fail(error, code, reader->path, "read");
		return reader_give(reader, item, code == 0 ? batch : NULL,
				   next);
	}
	if (frame->type == KTR_FILE_MARK) {
		reader_note_mark(reader, frame);
	} else if (frame->type == KTR_FILE_LEAD) {
		reader_note_lead(reader, frame);
	} else if ((frame->flags & KTR_FRAME_MUST_UNDERSTAND) != 0) {
		return ktr_fail(error, -ENOTSUP,
				"%s: the frame of type %u at offset %" PRIu64
				" is from a newer ktr; upgrade",
				reader->path, frame->type, reader->offset);
	}
	reader->offset = next;
	return 0;
}

/*
 * Finds the first sound frame at or after *offset. An unsealed file may have
 * grown, so its size is read again before the search.
 */
static int reader_search(struct ktr_segment_reader *reader, uint64_t *offset,
			 struct ktr_frame *frame)
{
	struct ktr_scanner *scanner = &reader->scanner;
	int code = ktr_scanner_frame(scanner, *offset, frame);

	if (code == 0 && !ktr_segment_sealed(reader))
		code = ktr_scanner_refresh(scanner);
	return code != 0 ? code : ktr_scanner_search(scanner, offset, frame);
}

/*
 * Finds the next frame that can be read, and returns 1 with its offset. Records
 * whose context is lost are passed over. Without such a frame it returns 0,
 * with the offset after the last of them.
 */
static int reader_find(struct ktr_segment_reader *reader, uint64_t *offset,
		       struct ktr_frame *frame)
{
	for (;;) {
		const uint64_t from = *offset;
		int code = reader_search(reader, offset, frame);

		if (code != 1)
			return code;
		if (*offset > from)
			ktr_records_forget(&reader->records, false);
		if (frame->type != KTR_FILE_RECORDS)
			return 1;
		if ((frame->flags & KTR_FILE_FLAG_MARK) != 0 &&
		    *offset > reader->marked)
			reader->marked = *offset;
		/* The damage is given first, and the frame is met again. */
		if (*offset > reader->offset && ktr_records_restart(frame))
			return 1;
		code = ktr_records_enter(&reader->records, &reader->scanner,
					 *offset, frame);
		if (code != 0)
			return code;
		*offset += frame->bytes;
	}
}

static int reader_end(struct ktr_segment_reader *reader, struct ktr_item *item)
{
	const uint64_t end = reader->scanner.end;

	if (reader->offset >= end)
		return 0;
	if (ktr_segment_sealed(reader))
		return reader_give(reader, item, NULL, end);
	reader->torn_bytes = end - reader->offset;
	return 0;
}

int ktr_segment_next(struct ktr_segment_reader *reader, struct ktr_item *item,
		     struct ktr_error *error)
{
	int code = 0;

	reader->torn_bytes = 0;
	if (reader->offset == 0 && reader->preamble_damaged)
		return reader_give(reader, item, NULL, KTR_FILE_PREAMBLE_BYTES);
	if (reader->offset < KTR_FILE_PREAMBLE_BYTES)
		reader->offset = KTR_FILE_PREAMBLE_BYTES;
	if (reader->sought)
		code = ktr_records_seek(&reader->records, &reader->scanner,
					reader->offset);
	if (code != 0)
		return ktr_file_fail(error, code, reader->path, "read");
	reader->sought = false;
	if (ktr_segment_within_frame(reader))
		return reader_take_record(reader, item, error);
	while (code == 0) {
		struct ktr_frame frame;
		uint64_t found = reader->offset;

		code = reader_find(reader, &found, &frame);
		if (code < 0)
			return ktr_file_fail(error, code, reader->path, "read");
		if (found > reader->offset)
			return reader_give(reader, item, NULL, found);
		if (code == 0)
			return reader_end(reader, item);
		code = reader_take(reader, &frame, item, error);
	}
	return code;
}
