/* SPDX-License-Identifier: BSD-2-Clause */
#include "proto/format/rewrite.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "proto/format/decoder.h"
#include "proto/format/encoder.h"

struct workshop {
	struct ktr_decoder *decoder;
	struct ktr_encoder *encoder;
	bool kept[KTR_BATCH_EVENTS_MAX];
};

/* Either function may be NULL. */
struct selection {
	bool (*keep)(void *context, const struct ktr_stream *stream,
		     const struct ktr_event *event);
	void *keep_context;
	uint64_t (*cursor)(const void *context, uint32_t ring);
	const void *cursor_context;
};

static pthread_once_t workshop_once = PTHREAD_ONCE_INIT;
static pthread_key_t workshop_key;
static bool workshop_key_made;

static void workshop_free(void *memory)
{
	struct workshop *workshop = memory;

	ktr_decoder_free(workshop->decoder);
	ktr_encoder_free(workshop->encoder);
	free(workshop);
}

static void workshop_make_key(void)
{
	workshop_key_made =
		pthread_key_create(&workshop_key, workshop_free) == 0;
}

static struct workshop *workshop_get(void)
{
	struct workshop *workshop;

	if (pthread_once(&workshop_once, workshop_make_key) != 0 ||
	    !workshop_key_made)
		return NULL;
	workshop = pthread_getspecific(workshop_key);
	if (workshop != NULL)
		return workshop;
	workshop = calloc(1, sizeof(*workshop));
	if (workshop == NULL)
		return NULL;
	workshop->decoder = ktr_decoder_new();
	workshop->encoder = ktr_encoder_new();
	if (workshop->decoder == NULL || workshop->encoder == NULL ||
	    pthread_setspecific(workshop_key, workshop) != 0) {
		workshop_free(workshop);
		return NULL;
	}
	return workshop;
}

/* Fills workshop->kept, and returns true if every event was. */
static bool rewrite_choose(struct workshop *workshop,
			   const struct ktr_batch *batch,
			   const struct selection *selection)
{
	struct ktr_event event;
	bool all = true;

	for (uint32_t i = 0; i < batch->tally.events; i++) {
		workshop->kept[i] = true;
		if (selection->keep == NULL)
			continue;
		ktr_decoder_event(workshop->decoder, i, &event);
		workshop->kept[i] = selection->keep(selection->keep_context,
						    &batch->stream, &event);
		all = all && workshop->kept[i];
	}
	return all;
}

static int rewrite_loaded(struct ktr_batch **result, struct ktr_batch *batch,
			  const struct selection *selection,
			  struct workshop *workshop)
{
	uint32_t index = 0;

	if (rewrite_choose(workshop, batch, selection) &&
	    selection->cursor == NULL) {
		*result = ktr_batch_ref(batch);
		return 0;
	}
	for (uint32_t i = 0; i < batch->run_count; i++) {
		struct ktr_run run = batch->runs[i];
		const uint32_t end = index + run.events;
		const uint64_t from =
			selection->cursor != NULL
				? selection->cursor(selection->cursor_context,
						    run.ring)
				: 0;
		struct ktr_event event;

		if (run.first_seq < from && run.end_seq <= from) {
			index = end;
			continue;
		}
		if (run.first_seq < from)
			run.first_seq = from;
		ktr_encoder_add_run(workshop->encoder, &run);
		for (; index < end; index++) {
			if (!workshop->kept[index])
				continue;
			ktr_decoder_event(workshop->decoder, index, &event);
			if (event.seq >= from)
				ktr_encoder_add_event(workshop->encoder,
						      &event);
		}
	}
	return ktr_encoder_finish(workshop->encoder, result, &batch->stream,
				  batch->end, batch->last_ns);
}

static int rewrite_once(struct ktr_batch **result, struct ktr_batch *batch,
			const struct selection *selection)
{
	struct workshop *workshop = workshop_get();
	const int status = workshop != NULL
				   ? ktr_decoder_load(workshop->decoder, batch)
				   : -ENOMEM;

	return status != 0 ? status
			   : rewrite_loaded(result, batch, selection, workshop);
}

static int rewrite(struct ktr_batch **result, struct ktr_batch *batch,
		   const struct selection *selection)
{
	struct ktr_batch *lost;
	int status = rewrite_once(result, batch, selection);

	if (status == 0 || status == -ENOMEM)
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

int ktr_batch_trim(struct ktr_batch **result, struct ktr_batch *batch,
		   uint64_t (*cursor)(const void *context, uint32_t ring),
		   const void *context)
{
	const struct selection selection = { .cursor = cursor,
					     .cursor_context = context };

	for (uint32_t i = 0; i < batch->run_count; i++)
		if (batch->runs[i].first_seq <
		    cursor(context, batch->runs[i].ring))
			return rewrite(result, batch, &selection);
	*result = ktr_batch_ref(batch);
	return 0;
}
