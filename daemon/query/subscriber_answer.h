/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The part of a query that reads and filters. It knows nothing of the event
 * loop or the connection, so that a worker can take each step. One thread has
 * an answer at a time, though any may use its filter.
 */
#ifndef KTR_DAEMON_QUERY_SUBSCRIBER_ANSWER_H
#define KTR_DAEMON_QUERY_SUBSCRIBER_ANSWER_H

#include "proto/query/archive.h"

/* About how much one step takes in or gives out. */
#define ANSWER_STEP_BYTES ((size_t)256 * 1024)

/*
 * PREPARING -> PREPARED   a step finds where the history ends
 * PREPARED  -> HISTORY    the caller has sent the cursors in `held`
 * HISTORY   -> CAUGHT_UP  a step has used up the store, and then `in`
 * CAUGHT_UP -> LIVE       the caller has sent the End message
 */
enum answer_phase {
	ANSWER_PREPARING,
	ANSWER_PREPARED, /* `held` says where the history ends */
	ANSWER_HISTORY,
	ANSWER_CAUGHT_UP,
	ANSWER_LIVE,
};

struct answer {
	enum answer_phase phase;
	struct ktr_filter *filter;
	char *hosts; /* that the reader may see; NULL for all */
	struct ktr_request request;
	const char *store; /* the store's path, or NULL */
	struct ktr_archive *archive;
	struct ktr_ledger_set held;   /* what the history covers */
	struct ktr_ledger_set sent;   /* starts as the reader's cursors */
	struct ktr_omission omitted;  /* from `held` */
	struct ktr_ledger_set needed; /* streams that live batches continue */
	struct ktr_batch_queue in;    /* what follows the store's batches */
	struct ktr_batch_queue out;
	int64_t watermark_ns;
	bool follow;  /* live batches come after the history */
	bool large;   /* the history has a great many streams */
	bool settled; /* live batches cannot overlap the history */
	int status;   /* once it is not 0, there are no more steps */
	struct ktr_error error;
};

void answer_step(struct answer *answer);
/*
 * Call this when the answer is live and has no batch left to pass on. Nothing
 * can repeat from then on, so it drops the cursors of ended streams, unless the
 * history may be `ahead` of batches that are still to come.
 */
void answer_settle(struct answer *answer, bool ahead);
void answer_clear(struct answer *answer);

#endif
