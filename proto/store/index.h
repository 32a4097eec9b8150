/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A segment's index gives the times and contents of each part of the file, and
 * where each stream ends. It is built as batches are written, and stored in the
 * seal, so that queries and recovery need not read the whole file.
 */
#ifndef KTR_STORE_INDEX_H
#define KTR_STORE_INDEX_H

#include "proto/store/write_buffer.h"

#define KTR_INDEX_ENTRY_BYTES (256 * 1024)
#define KTR_INDEX_ENTRIES_MAX 4096 /* then entries are merged */

/* An index starts as zeros. */
struct ktr_index {
	struct ktr_index_entry *entries;
	size_t count;
	unsigned int doublings;
	struct ktr_ledger *cursors;
	int64_t lead_ns;
	/* As ktr_segment_unbroken() gives them. */
	uint64_t starts;
	bool broken;
};

/* True if a batch at this offset would begin a new entry. */
bool ktr_index_begins_entry(const struct ktr_index *index, uint64_t offset);
/* Adds a batch that lies between these offsets. */
int ktr_index_add(struct ktr_index *index, uint64_t offset, uint64_t end,
		  const struct ktr_batch *batch);
void ktr_index_clear(struct ktr_index *index);
/* An upper bound for the size of the index's seal. */
size_t ktr_index_bytes(const struct ktr_index *index);
/*
 * Adds a seal or a summary, which will start at `seal_offset`: the cursors, the
 * index and a trailer of this type.
 */
void ktr_index_write_seal(const struct ktr_index *index, uint64_t seal_offset,
			  uint16_t trailer_type,
			  struct ktr_write_buffer *buffer);
/* Takes the entries from an untrusted frame, or fails with -EBADMSG. */
int ktr_index_load(struct ktr_index *index, const struct ktr_frame *frame,
		   uint64_t seal_offset);

#endif
