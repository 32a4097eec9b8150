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

struct ktr_scan_status {
	/* The events that passed, and the gaps dated in the filter's range. */
	struct ktr_tally tally;
	uint32_t permille; /* of the source that has been read */
	bool partial;	   /* the scan has been stopped before the end */
};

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
	/* Optional: ktr_scan_run's own thread calls it ten times a second. */
	void (*progress)(void *context, const struct ktr_scan_status *status);
	void *context;
	/* Any thread or signal handler may set this, to end the scan soon. */
	const atomic_bool *stop;
};

/* The number of threads that keeps every CPU busy, within the limit. */
unsigned int ktr_scan_threads(void);

/* Opens the question, and fails as that does. */
int ktr_scan_new(struct ktr_scan **result,
		 const struct ktr_scan_options *options,
		 struct ktr_error *error);
void ktr_scan_free(struct ktr_scan *scan); /* `scan` may be NULL */

/*
 * Scans with up to so many threads, and begins no batch after so long. Returns
 * 1 if there is more to do, and 0 at the end or once stopped. After a failure,
 * the scan can only be freed.
 */
int ktr_scan_run(struct ktr_scan *scan, unsigned int threads, int milliseconds,
		 struct ktr_error *error);

const struct ktr_scan_status *ktr_scan_status(const struct ktr_scan *scan);

/* Says what `permille` is measured against. The `read` function may call it. */
void ktr_scan_expect(struct ktr_scan *scan, struct ktr_held_size size);

/* Appends the answer. Call it once, after ktr_scan_run has returned 0. */
int ktr_scan_answer(struct ktr_scan *scan, struct ktr_answer *answer,
		    struct ktr_error *error);

#endif
