/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decodes a batch, and encodes again what a selection keeps of it.
 */
#include "proto/format/rewrite.h"

#include <errno.h>

#include "proto/format/scratch.h"

/* What to keep of a batch. Any of the functions may be NULL. */
struct selection {
	/* Refused events count as filtered. */
	bool (*keep)(void *context, const struct ktr_stream *stream,
		     const struct ktr_event *event);
	ktr_chooser *choose; /* in place of `keep` */
	void *keep_context;
	/* What lies below the cursor, or outside the range, is left out. */
	uint64_t (*cursor)(const void *context, uint32_t ring);
	struct ktr_seq_range (*range)(const void *context, uint32_t ring);
	const void *context;
};

/* Fills scratch->kept, and returns true if every event is kept. */
static bool rewrite_choose(struct ktr_scratch *scratch,
			   const struct ktr_batch *batch,
			   const struct selection *selection)
{
	struct ktr_event event;
	bool all = true;

	if (selection->choose != NULL)
		return selection->choose(selection->keep_context, batch,
					 scratch->decoder, scratch->kept);
	for (uint32_t i = 0; i < batch->tally.events; i++) {
		scratch->kept[i] = true;
		if (selection->keep == NULL)
			continue;
		ktr_decoder_event(scratch->decoder, i, &event);
		scratch->kept[i] = selection->keep(selection->keep_context,
						   &batch->stream, &event);
		all = all && scratch->kept[i];
	}
	return all;
}

/* Narrows a run to what is selected. False if nothing of it is left. */
static bool rewrite_clip(const struct selection *selection, struct ktr_run *run)
{
	struct ktr_seq_range range = { 0, UINT64_MAX };
	/* An empty run states a position, which trimming must pass on. */
	const bool position =
		run->first_seq == run->end_seq && selection->range == NULL;

	if (selection->range != NULL)
		range = selection->range(selection->context, run->ring);
	if (selection->cursor != NULL)
		range.first_seq =
			selection->cursor(selection->context, run->ring);
	if (position)
		return run->first_seq >= range.first_seq;
	if (run->first_seq < range.first_seq)
		run->first_seq = range.first_seq;
	if (run->end_seq > range.end_seq)
		run->end_seq = range.end_seq;
	return run->first_seq < run->end_seq;
}

static int rewrite_loaded(struct ktr_batch **result, struct ktr_batch *batch,
			  const struct selection *selection,
			  struct ktr_scratch *scratch)
{
	const bool is_cut = selection->range != NULL;
	uint32_t first = 0;

	if (rewrite_choose(scratch, batch, selection) &&
	    selection->cursor == NULL && !is_cut) {
		*result = ktr_batch_ref(batch);
		return 0;
	}
	for (uint32_t i = 0; i < batch->run_count;
	     first += batch->runs[i++].events) {
		struct ktr_run run = batch->runs[i];
		struct ktr_event event;

		if (!rewrite_clip(selection, &run))
			continue;
		ktr_encoder_add_run(scratch->encoder, &run);
		for (uint32_t n = first; n < first + run.events; n++) {
			if (!scratch->kept[n])
				continue;
			ktr_decoder_event(scratch->decoder, n, &event);
			if (event.seq >= run.first_seq &&
			    event.seq < run.end_seq)
				ktr_encoder_add_event(scratch->encoder, &event);
		}
	}
	*result = NULL;
	if (is_cut && ktr_encoder_empty(scratch->encoder))
		return 0;
	return ktr_encoder_finish(scratch->encoder, result, &batch->stream,
				  is_cut ? KTR_END_NONE : batch->end,
				  batch->last_ns);
}

static int rewrite_once(struct ktr_batch **result, struct ktr_batch *batch,
			const struct selection *selection)
{
	struct ktr_scratch *scratch = ktr_scratch_get();
	const int status = scratch != NULL
				   ? ktr_decoder_load(scratch->decoder, batch)
				   : -ENOMEM;

	return status != 0 ? status
			   : rewrite_loaded(result, batch, selection, scratch);
}

/* A payload that cannot be decoded is rewritten as a gap over its events. */
static int rewrite(struct ktr_batch **result, struct ktr_batch *batch,
		   const struct selection *selection)
{
	struct ktr_batch *lost;
	int status = rewrite_once(result, batch, selection);

	/* A newer codec is no damage: a gap would throw good events away. */
	if (status == 0 || status == -ENOMEM || status == -ENOTSUP)
		return status;
	status = ktr_batch_as_lost(&lost, batch, KTR_LOSS_DAMAGED);
	if (status != 0)
		return status;
	status = rewrite_once(result, lost, selection);
	ktr_batch_unref(lost);
	return status;
}

int ktr_batch_select(struct ktr_batch **result, struct ktr_batch *batch,
		     bool (*keep)(void *context,
				  const struct ktr_stream *stream,
				  const struct ktr_event *event),
		     void *context)
{
	const struct selection selection = { .keep = keep,
					     .keep_context = context };

	return rewrite(result, batch, &selection);
}

struct ktr_contents ktr_batch_find_contents(const struct ktr_batch *batch)
{
	struct ktr_scratch *scratch = ktr_scratch_get();
	struct ktr_contents contents = { 0 };
	const struct ktr_site_info *site = NULL;
	const struct ktr_thread *thread = NULL;

	if (scratch == NULL || ktr_decoder_load(scratch->decoder, batch) != 0)
		return KTR_CONTENTS_UNKNOWN;
	for (uint32_t i = 0; i < batch->tally.events; i++) {
		struct ktr_event event;

		ktr_decoder_event(scratch->decoder, i, &event);
		if (event.site != site)
			ktr_contents_add_site(&contents, event.site);
		if (event.thread != thread)
			contents.pids |=
				ktr_contents_number_bits(event.thread->pid);
		site = event.site;
		thread = event.thread;
	}
	return contents;
}

int ktr_batch_choose(struct ktr_batch **result, struct ktr_batch *batch,
		     ktr_chooser *choose, void *context)
{
	const struct selection selection = { .choose = choose,
					     .keep_context = context };

	return rewrite(result, batch, &selection);
}

int ktr_batch_trim(struct ktr_batch **result, struct ktr_batch *batch,
		   uint64_t (*cursor)(const void *context, uint32_t ring),
		   const void *context)
{
	const struct selection selection = { .cursor = cursor,
					     .context = context };

	for (uint32_t i = 0; i < batch->run_count; i++)
		if (batch->runs[i].first_seq <
		    cursor(context, batch->runs[i].ring))
			return rewrite(result, batch, &selection);
	*result = ktr_batch_ref(batch);
	return 0;
}

int ktr_batch_cut(struct ktr_batch **result, struct ktr_batch *batch,
		  struct ktr_seq_range (*range)(const void *context,
						uint32_t ring),
		  const void *context)
{
	const struct selection selection = { .range = range,
					     .context = context };

	return rewrite(result, batch, &selection);
}
