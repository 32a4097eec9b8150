/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * All files of a store are made of frames. This header has the frame types and
 * sizes that they share, which docs/internals/file-format.md describes, and
 * helpers for the small files that hold a single frame.
 */
#ifndef KTR_STORE_FILE_H
#define KTR_STORE_FILE_H

#include "proto/store/segment.h"
#include "proto/store/frame_scanner.h"

/* A file begins with these 8 bytes, and its version in 4 more. */
#define KTR_FILE_MAGIC "\x89KTRS\r\n\x1a"
#define KTR_FILE_MAGIC_BYTES 8
#define KTR_FILE_PREAMBLE_BYTES 12
#define KTR_FILE_TRAILER_BYTES (KTR_FRAME_HEADER_BYTES + 18)
#define KTR_FILE_MARK_BYTES_MAX (KTR_FRAME_HEADER_BYTES + 11)
enum ktr_file_frame {
	KTR_FILE_HEADER = 16,
	KTR_FILE_MARK = 17,
	KTR_FILE_CURSOR = 18,
	KTR_FILE_INDEX = 19,
	KTR_FILE_TRAILER = 20,
	KTR_FILE_IDENTITY = 21,
	KTR_FILE_STATE = 22,
	KTR_FILE_RECORDS = 23,
	KTR_FILE_SUMMARY = 24,
	KTR_FILE_LEAD = 25,
	KTR_FILE_MEMBERS = 26,
};

/* A flag of KTR_FILE_RECORDS: the frame is also a mark, for all before it. */
#define KTR_FILE_FLAG_MARK 2
/* Every record starts within so many bytes of its frame's start. */
#define KTR_FILE_RECORDS_BYTES ((size_t)16 * 1024)
/* A frame of records lies at most so far after the start of its context. */
#define KTR_FILE_CONTEXT_BYTES_MAX ((size_t)256 * 1024)
/* Summaries are this far apart, and further by at most one frame. */
#define KTR_FILE_SUMMARY_STEP_MIN ((size_t)256 * 1024)
#define KTR_FILE_SUMMARY_STEP_MAX ((size_t)4 * 1024 * 1024)

/* The number in a segment's name or path, or 0 if it has none. */
uint64_t ktr_file_segment_number(const char *path);

/* Fills a zeroed header. Returns its version, or 0 if the frame is no header.
 */
uint32_t ktr_file_unpack_header(struct ktr_segment_header *header,
				const struct ktr_frame *frame);

/* Reads a file that is one frame. Close the scanner even if this fails. */
int ktr_file_load_small(struct ktr_scanner *scanner, const char *path,
			uint16_t type, struct ktr_frame *frame,
			struct ktr_error *error);
/* Checks a file that is one frame. Fails with -ENOENT if it is not there. */
int ktr_file_check_small(const char *path, enum ktr_file_frame type,
			 struct ktr_error *error);

/* Fails with `code`, saying "PATH: cannot VERB: CAUSE". Passes 0 through. */
int ktr_file_fail(struct ktr_error *error, int code, const char *path,
		  const char *verb);

#endif
