/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The scanner keeps one window of the file in memory, and reads it with
 * pread(2) so that a file that shrinks does no harm. After damage it searches
 * for the next frame marker, and accepts a frame only if its checksum holds.
 */
#include "proto/store/frame_scanner.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES (16 * 1024)
/*
 * A file full of false headers could make a search check the same megabyte for
 * each. After this much work, a false frame is passed over whole.
 */
#define SEARCH_BUDGET_BYTES (32 * 1024 * 1024)

int ktr_scanner_refresh(struct ktr_scanner *scanner)
{
	struct stat status;

	if (fstat(scanner->fd, &status) != 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EILSEQ;
	scanner->end = (uint64_t)status.st_size;
	scanner->end -= MIN(scanner->end, scanner->part_start);
	if (scanner->part_bytes != 0)
		scanner->end = MIN(scanner->end, scanner->part_bytes);
	scanner->bytes = 0;
	return 0;
}

void ktr_scanner_close(struct ktr_scanner *scanner)
{
	if (scanner->fd >= 0)
		(void)close(scanner->fd);
	free(scanner->data);
}

static int scanner_fill(struct ktr_scanner *scanner, uint64_t offset,
			size_t want)
{
	scanner->bytes = 0;
	scanner->offset = offset;
	if (want > scanner->capacity) {
		free(scanner->data);
		scanner->data = malloc(want);
		scanner->capacity = scanner->data != NULL ? want : 0;
		if (scanner->data == NULL)
			return -ENOMEM;
	}
	while (scanner->bytes < want) {
		const ssize_t got = pread(
			scanner->fd, scanner->data + scanner->bytes,
			want - scanner->bytes,
			(off_t)(scanner->part_start + offset + scanner->bytes));

		if (got == 0)
			break;
		if (got > 0)
			scanner->bytes += (size_t)got;
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int ktr_scanner_peek(struct ktr_scanner *scanner, uint64_t offset, size_t need,
		     const uint8_t **data, size_t *bytes)
{
	const uint64_t left = offset < scanner->end ? scanner->end - offset : 0;

	*data = (const uint8_t *)"";
	*bytes = 0;
	if (left == 0)
		return 0;
	if (need > left)
		need = left;
	if (offset < scanner->offset ||
	    offset + need > scanner->offset + scanner->bytes) {
		const size_t want = need + READ_BYTES;
		const int code = scanner_fill(scanner, offset,
					      want < left ? want : left);

		if (code != 0)
			return code;
	}
	*data = scanner->data + (offset - scanner->offset);
	*bytes = scanner->bytes - (offset - scanner->offset);
	if (*bytes > left)
		*bytes = left;
	return 0;
}

/* *checked is how much was read to learn that the frame is false. */
static int scanner_try(struct ktr_scanner *scanner, uint64_t offset,
		       struct ktr_frame *frame, size_t *checked)
{
	size_t need = KTR_FRAME_HEADER_BYTES;

	*checked = 0;
	for (;;) {
		const uint8_t *data;
		size_t bytes;
		int code;

		if (offset > scanner->end || need > scanner->end - offset)
			return 0;
		code = ktr_scanner_peek(scanner, offset, need, &data, &bytes);
		if (code != 0 || bytes < need)
			return code;
		code = ktr_frame_parse(frame, data, need);
		if (code != -EAGAIN) {
			*checked = need;
			return code == 0;
		}
		need = frame->bytes;
	}
}

int ktr_scanner_frame(struct ktr_scanner *scanner, uint64_t offset,
		      struct ktr_frame *frame)
{
	size_t checked;

	return scanner_try(scanner, offset, frame, &checked);
}

int ktr_scanner_search(struct ktr_scanner *scanner, uint64_t *offset,
		       struct ktr_frame *frame)
{
	uint64_t spent = 0;

	for (uint64_t at = *offset;;) {
		const uint8_t *data;
		size_t bytes, checked;
		int code = scanner_try(scanner, at, frame, &checked);

		if (code == 1)
			*offset = at;
		if (code != 0)
			return code;
		if (checked > KTR_FRAME_HEADER_BYTES)
			spent += checked;
		at += spent > SEARCH_BUDGET_BYTES &&
				      checked > KTR_FRAME_HEADER_BYTES
			      ? checked
			      : 1;
		code = ktr_scanner_peek(scanner, at, KTR_FRAME_HEADER_BYTES,
					&data, &bytes);
		if (code != 0 || bytes < KTR_FRAME_HEADER_BYTES)
			return code;
		/*
		 * A marker may straddle the end of the window, so keep the last
		 * bytes.
		 */
		checked = ktr_frame_find(data, bytes);
		at += checked < bytes - KTR_FRAME_HEADER_BYTES
			      ? checked
			      : bytes - KTR_FRAME_HEADER_BYTES;
	}
}
