/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Every step does a bounded amount of work, so that one large query cannot keep
 * a worker from the others. The store's batches come from an archive; all
 * others pass through the `sent` ledgers, which drop what the reader already
 * has.
 */
#include "daemon/query/subscriber_answer.h"

#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "proto/filter/filter.h"

#define INDEXES_A_STEP 16
#define LARGE_BYTES ((size_t)4 * 1024 * 1024)
/* Beyond this many bytes of one origin's cursors, those of ended streams go. */
#define SENT_BYTES_MAX ((size_t)1024 * 1024)

/* Finds where the history begins and ends, a few segment indexes at a time. */
static int answer_prepare(struct answer *answer)
{
	size_t bytes = 0;
	int status = 0;

	if (answer->store && !answer->archive)
		status = ktr_archive_open(&answer->archive, answer->store,
					  &answer->request, &answer->held,
					  &answer->error);
	for (int i = 1; !status && answer->archive; i++) {
		status = ktr_archive_prepare(answer->archive, &answer->out,
					     &answer->error);
		if (status <= 0)
			break;
		if (i == INDEXES_A_STEP)
			return 0;
		status = 0;
	}
	if (!status && !answer->store && answer->request.resume)
		status = ktr_ledger_set_unprune(&answer->sent, &answer->held,
						answer->request.resume_ns);
	for (size_t i = 0; i < answer->held.count; i++)
		bytes += ktr_ledger_bytes(answer->held.list[i].ledger);
	if (answer->archive)
		answer->omitted = ktr_archive_omitted(answer->archive);
	ktr_ledger_set_clear(&answer->needed);
	answer->large = bytes > LARGE_BYTES || answer->omitted.horizon_ns;
	answer->phase = ANSWER_PREPARED;
	return status;
}

static int answer_read_store(struct answer *answer)
{
	const int status =
		ktr_archive_read(answer->archive, &answer->out, &answer->error);

	answer->watermark_ns = ktr_archive_watermark(answer->archive);
	if (status)
		return status < 0 ? status : 0;
	ktr_archive_close(answer->archive);
	answer->archive = NULL;
	/* A copy of every cursor is large, and only later batches need it. */
	if (!answer->follow && !answer->in.first)
		return 0;
	return ktr_ledger_set_note_all(&answer->sent, &answer->held);
}

/* An ended stream's cursor is needed only while a repeat can still come. */
static void answer_note_end(struct answer *answer,
			    const struct ktr_queued_batch *queued)
{
	int64_t horizon_ns = INT64_MIN;

	if (answer->settled)
		ktr_ledger_forget(
			ktr_ledger_set_find(&answer->sent, queued->text),
			queued->batch->stream.id);
	else
		ktr_ledger_set_prune(&answer->sent, queued->text,
				     SENT_BYTES_MAX, &horizon_ns);
}

/* Passes some of `in` through the ledgers and the filter. */
static int answer_pass(struct answer *answer)
{
	const bool live = answer->phase == ANSWER_LIVE;
	struct ktr_batch_queue admitted = { 0 };
	int status = 0;

	while (!status && answer->in.first &&
	       admitted.bytes < ANSWER_STEP_BYTES) {
		struct ktr_queued_batch *queued =
			ktr_batch_queue_pop(&answer->in);

		status = ktr_ledger_set_admit(
			&answer->sent, queued->text, queued->batch,
			live ? KTR_LOSS_MISSING : KTR_LOSS_EXPIRED, &admitted);
		if (!status && live && queued->batch->end)
			answer_note_end(answer, queued);
		ktr_queued_batch_free(queued);
	}
	if (!status)
		status = ktr_request_filter(&answer->request, &admitted,
					    &answer->out, &answer->error);
	ktr_batch_queue_clear(&admitted);
	if (!live && !answer->in.first)
		answer->phase = ANSWER_CAUGHT_UP;
	return status;
}

void answer_step(struct answer *answer)
{
	int status;

	answer->error.text[0] = '\0';
	if (answer->phase == ANSWER_PREPARING)
		status = answer_prepare(answer);
	else if (answer->archive)
		status = answer_read_store(answer);
	else
		status = answer_pass(answer);
	answer->status = ktr_request_failure(status, &answer->error);
}

/* glibc keeps the pages of many small objects until it is told otherwise. */
static void answer_release_memory(struct answer *answer)
{
#ifdef __GLIBC__
	if (answer->large)
		(void)malloc_trim(0);
#endif
	answer->large = false;
}

void answer_settle(struct answer *answer, bool ahead)
{
	int64_t horizon_ns = INT64_MIN;

	for (size_t i = 0; !answer->settled && !ahead && i < answer->sent.count;
	     i++)
		ktr_ledger_set_prune(&answer->sent, answer->sent.list[i].origin,
				     0, &horizon_ns);
	answer->settled |= !ahead;
	answer_release_memory(answer);
}

void answer_clear(struct answer *answer)
{
	ktr_archive_close(answer->archive);
	ktr_batch_queue_clear(&answer->in);
	ktr_batch_queue_clear(&answer->out);
	ktr_ledger_set_clear(&answer->held);
	ktr_ledger_set_clear(&answer->needed);
	ktr_ledger_set_clear(&answer->sent);
	ktr_filter_free(answer->filter);
	free(answer->hosts);
	answer_release_memory(answer);
}
