/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A scan runs a question over a source's batches. It reads them in the source's
 * order, without a merge, and decodes and filters them on several threads. One
 * thread at a time calls these functions.
 */
#ifndef KTR_QUERY_SCAN_H
#define KTR_QUERY_SCAN_H

#include <stdatomic.h>

#include "proto/query/question.h"
#include "proto/query/request.h"

/* More would wait for the reading, and each has a decoder. */
#define KTR_SCAN_THREADS_MAX 16

struct ktr_scan;

/* All but the terms must outlive the scan. */
struct ktr_scan_options {
	const struct ktr_question_ops *question;
	const struct ktr_term *terms;
	size_t term_count;
	const struct ktr_filter *filter; /* or NULL */
	/*
	 * Appends some batches that have been through a ledger, and no notices.
	 * Returns 1, or 0 after the last. Any of the threads may call it, but
	 * one at a time.
	 */
	int (*read)(void *context, struct ktr_batch_queue *out,
		    struct ktr_error *error);
	void *context;
	/* Any thread or signal handler may set this, to end the scan soon. */
	const atomic_bool *stop;
};

struct ktr_scan_status {
	/* The events that passed, and the gaps dated in the filter's range. */
	struct ktr_tally tally;
	uint64_t read;	    /* all events so far: passed, filtered or lost */
	int64_t reached_ns; /* the latest time that was read */
	bool partial;	    /* the scan has been stopped before the end */
};

/* The number of threads that keeps every CPU busy, within the limit. */
unsigned int ktr_scan_threads(void);

/* Opens the question, and fails as that does. */
int ktr_scan_new(struct ktr_scan **result,
		 const struct ktr_scan_options *options,
		 struct ktr_error *error);
void ktr_scan_free(struct ktr_scan *scan); /* `scan` may be NULL */

/*
 * Scans for about this long, on the calling thread and on up to `threads` - 1
 * further ones. Returns 1 if there is more to do, and 0 at the end or once
 * stopped. After a failure, the scan can only be freed.
 */
int ktr_scan_run(struct ktr_scan *scan, unsigned int threads, int milliseconds,
		 struct ktr_error *error);

const struct ktr_scan_status *ktr_scan_status(const struct ktr_scan *scan);

/* How much of a source has been read, in thousandths. */
uint32_t ktr_scan_permille(const struct ktr_scan *scan,
			   const struct ktr_held_size *size);

/* Appends the answer. Call it once, after ktr_scan_run has returned 0. */
int ktr_scan_answer(struct ktr_scan *scan, struct ktr_answer *answer,
		    struct ktr_error *error);

#endif
