/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A scanner finds sound frames in an untrusted file that may still be growing.
 * Segments and the store's small files are all read through one.
 */
#ifndef KTR_STORE_FRAME_SCANNER_H
#define KTR_STORE_FRAME_SCANNER_H

#include "proto/format/frame.h"

/* A scanner starts as zeros, except for `fd` and the part. */
struct ktr_scanner {
	int fd;
	/* If `part_bytes` is set, only that part of the file is seen. */
	uint64_t part_start, part_bytes;
	uint64_t end; /* nothing at or beyond it is read */
	uint8_t *data;
	size_t bytes;
	size_t capacity;
	uint64_t offset; /* of `data` in the file */
};

/*
 * Sets `end` to the file's size and forgets what was read, since a writer may
 * have replaced a torn tail. Fails with -EILSEQ unless the file is regular.
 */
int ktr_scanner_refresh(struct ktr_scanner *scanner);
void ktr_scanner_close(struct ktr_scanner *scanner);

/*
 * Points *data at `need` bytes or more, if the file has that many. They last
 * until the next call.
 */
int ktr_scanner_peek(struct ktr_scanner *scanner, uint64_t offset, size_t need,
		     const uint8_t **data, size_t *bytes);

/* Returns 1 if a sound frame starts there, 0 if not, or a negative errno. */
int ktr_scanner_frame(struct ktr_scanner *scanner, uint64_t offset,
		      struct ktr_frame *frame);

/*
 * As ktr_scanner_frame, for the first sound frame at or after *offset, which it
 * updates.
 */
int ktr_scanner_search(struct ktr_scanner *scanner, uint64_t *offset,
		       struct ktr_frame *frame);

#endif
