/* SPDX-License-Identifier: BSD-2-Clause */
/* Cutting a batch short. The part that is left out stays unaccounted for. */
#include <errno.h>
#include <stdlib.h>

#include "proto/format/rewrite.h"

struct cut {
	const struct ktr_batch *batch;
	int64_t until_ns;
	uint64_t events_left;
	uint32_t run;	 /* that the last event was in */
	uint64_t ends[]; /* for each run: the first number that is left out */
};

static struct cut *cut_new(const struct ktr_batch *batch)
{
	struct cut *cut =
		malloc(sizeof(*cut) + batch->run_count * sizeof(*cut->ends));

	if (cut == NULL)
		return NULL;
	*cut = (struct cut){ batch, INT64_MAX, UINT64_MAX, 0 };
	for (uint32_t i = 0; i < batch->run_count; i++)
		cut->ends[i] = UINT64_MAX;
	return cut;
}

/* Leaves out a run from this number on, and its ring's later runs. */
static void cut_from(struct cut *cut, uint32_t run, uint64_t seq)
{
	const struct ktr_run *runs = cut->batch->runs;

	for (uint32_t i = run;
	     i < cut->batch->run_count && runs[i].ring == runs[run].ring &&
	     cut->ends[i] > seq;
	     i++)
		cut->ends[i] = seq;
}

static bool cut_keeps(void *context, const struct ktr_stream *stream,
		      const struct ktr_event *event)
{
	struct cut *cut = context;
	const struct ktr_run *runs = cut->batch->runs;

	(void)stream;
	while (runs[cut->run].ring != event->ring ||
	       runs[cut->run].end_seq <= event->seq)
		cut->run++;
	if (event->time_ns > cut->until_ns || cut->events_left == 0)
		cut_from(cut, cut->run, event->seq);
	if (event->seq >= cut->ends[cut->run])
		return false;
	cut->events_left--;
	return true;
}

static uint64_t cut_end(const void *context, uint32_t ring)
{
	const struct cut *cut = context;
	uint64_t end = 0;

	for (uint32_t i = 0; i < cut->batch->run_count; i++) {
		const struct ktr_run *run = &cut->batch->runs[i];

		if (run->ring == ring && cut->ends[i] > run->first_seq)
			end = cut->ends[i] < run->end_seq ? cut->ends[i]
							  : run->end_seq;
	}
	return end;
}

/* What is cut off counts as filtered first, and so has nothing in the payload.
 */
static int cut_apply(struct ktr_batch **result, struct ktr_batch *batch,
		     struct cut *cut)
{
	struct ktr_batch *selected, draft;
	struct ktr_run *runs;
	int status = ktr_batch_select(&selected, batch, cut_keeps, cut);

	if (status != 0)
		return status;
	draft = *selected;
	draft.runs = runs = calloc(selected->run_count + 1, sizeof(*runs));
	draft.run_count = 0;
	draft.end = KTR_END_NONE;
	draft.detached = false;
	for (uint32_t i = 0; runs != NULL && i < selected->run_count; i++) {
		struct ktr_run run = selected->runs[i];
		const uint64_t end = cut_end(cut, run.ring);

		if (run.end_seq > end)
			run.end_seq = end;
		if (run.first_seq < run.end_seq)
			runs[draft.run_count++] = run;
	}
	*result = NULL;
	if (runs == NULL)
		status = -ENOMEM;
	else if (draft.run_count > 0)
		status = ktr_batch_from_draft(result, &draft);
	free(runs);
	ktr_batch_unref(selected);
	return status;
}

int ktr_batch_head(struct ktr_batch **result, struct ktr_batch *batch,
		   int64_t until_ns)
{
	struct cut *cut;
	int status;

	if (batch->last_ns <= until_ns) {
		*result = ktr_batch_ref(batch);
		return 0;
	}
	cut = cut_new(batch);
	if (cut == NULL)
		return -ENOMEM;
	cut->until_ns = until_ns;
	for (uint32_t i = 0; i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i];

		if (run->loss != KTR_LOSS_NONE ? run->loss_ns > until_ns
					       : run->events == 0)
			cut_from(cut, i, run->first_seq);
	}
	status = cut_apply(result, batch, cut);
	free(cut);
	return status;
}

int ktr_batch_halve(struct ktr_batch *halves[2], struct ktr_batch *batch)
{
	struct cut *cut = cut_new(batch);
	int status;

	if (cut == NULL)
		return -ENOMEM;
	if (batch->tally.events > batch->run_count)
		cut->events_left = batch->tally.events / 2;
	else
		for (uint32_t i = batch->run_count / 2; i < batch->run_count;
		     i++)
			cut->ends[i] = 0;
	status = cut_apply(&halves[0], batch, cut);
	if (status == 0 && halves[0] == NULL)
		status = -EMSGSIZE;
	if (status == 0) {
		status = ktr_batch_trim(&halves[1], batch, cut_end, cut);
		if (status != 0)
			ktr_batch_unref(halves[0]);
	}
	free(cut);
	return status;
}
