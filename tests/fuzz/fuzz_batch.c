/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fuzzes a batch's body, as a sender could forge it. Whatever is accepted is
 * decoded, filtered and admitted over itself.
 */
#include <errno.h>
#include <string.h>

#include "proto/format/rewrite.h"
#include "tests/fuzz/harness.h"

static uint64_t accounted(const struct ktr_batch *batch)
{
	return batch->tally.events + batch->tally.filtered + batch->tally.lost;
}

static bool keep_odd(void *context, const struct ktr_stream *stream,
		     const struct ktr_event *event)
{
	(void)context;
	(void)stream;
	return event->seq % 2 != 0;
}

/* With the start of its first run admitted already, it must be trimmed. */
static void admit_overlapping(struct ktr_batch *batch)
{
	struct ktr_ledger *ledger = ktr_ledger_new();
	struct ktr_run run = batch->runs[0];
	struct ktr_admission admission;
	struct ktr_batch *start;

	run.events = 0;
	run.end_seq = run.first_seq + (run.end_seq - run.first_seq) / 2;
	fuzz_require(ktr_batch_from_runs(&start, &batch->stream, &run, 1,
					 KTR_END_NONE, 0) == 0);
	fuzz_require(ktr_ledger_note(ledger, start) == 0);
	for (int round = 0; round < 2; round++) {
		fuzz_require(ktr_ledger_admit(ledger, batch, KTR_LOSS_MISSING,
					      &admission) == 0);
		fuzz_require(round == 0 || admission.batch == NULL);
		if (admission.batch != NULL)
			fuzz_require(accounted(admission.batch) +
					     accounted(start) ==
				     accounted(batch));
		ktr_batch_unref(admission.gap);
		ktr_batch_unref(admission.batch);
	}
	ktr_batch_unref(start);
	ktr_ledger_free(ledger);
}

static void rewrite(struct ktr_batch *batch)
{
	struct ktr_batch *odd;
	const int status = ktr_batch_select(&odd, batch, keep_odd, NULL);

	/* A codec of a later release is refused, so that nothing is lost. */
	if (status == -ENOTSUP)
		return;
	fuzz_require(status == 0);
	fuzz_require(accounted(odd) == accounted(batch) &&
		     fuzz_print_batch(odd));
	if (batch->run_count > 0)
		admit_overlapping(batch);
	ktr_batch_unref(odd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	uint8_t *framed = malloc(KTR_FRAME_HEADER_BYTES + bytes);
	struct ktr_batch *batch;
	struct ktr_frame frame;

	if (framed == NULL)
		return 0;
	memcpy(framed + KTR_FRAME_HEADER_BYTES, data, bytes);
	ktr_frame_seal(framed, KTR_FRAME_BATCH, 0, bytes);
	if (ktr_frame_parse(&frame, framed, KTR_FRAME_HEADER_BYTES + bytes) ==
		    0 &&
	    ktr_batch_from_frame(&batch, &frame) == 0) {
		(void)fuzz_print_batch(batch);
		rewrite(batch);
		ktr_batch_unref(batch);
	}
	free(framed);
	return 0;
}
