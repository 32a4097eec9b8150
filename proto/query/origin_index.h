/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Before an origin reader reads, these functions list the extents of its files
 * and choose those that a request needs.
 */
#ifndef KTR_QUERY_ORIGIN_INDEX_H
#define KTR_QUERY_ORIGIN_INDEX_H

#include "proto/query/origin_reader.h"

/*
 * Reads the next file's index, and advances `held` over its streams. Returns 1
 * while there are more. Files that cannot be read leave a notice in `out`.
 */
int ktr_origin_reader_index(struct ktr_origin_reader *reader,
			    const struct ktr_request *request,
			    struct ktr_ledger_set *held,
			    struct ktr_batch_queue *out,
			    struct ktr_error *error);

/* Drops the extents that lie outside these times. */
void ktr_origin_reader_narrow(struct ktr_origin_reader *reader,
			      int64_t since_ns, int64_t until_ns);

/*
 * Keeps the extents that were counted and, of so many before them, those that
 * reach `start_ns`: a backlog may have been stored after newer events.
 */
void ktr_origin_reader_keep_newest(struct ktr_origin_reader *reader,
				   size_t before, int64_t start_ns);

/* Adds up the streams that `held` lacks. */
void ktr_origin_reader_omitted(const struct ktr_origin_reader *reader,
			       struct ktr_omission *sum);

/*
 * Once the extents are chosen, gives `held` the omitted streams of one more of
 * their segments, in the order of arrival. Returns 1 while there are more.
 */
int ktr_origin_reader_restore(struct ktr_origin_reader *reader,
			      struct ktr_ledger_set *held,
			      struct ktr_error *error);

#endif
