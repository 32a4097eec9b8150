/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads back the part of a window that has left the buffer: from the main
 * store, or without one from the batches that spare memory has held. A process
 * may be killed hours after its last event, so no buffer would be long enough.
 */
#include "daemon/trigger/window_cutter_internal.h"

#include <string.h>

#include "proto/query/archive.h"
#include "proto/util/value.h"

struct recall {
	struct window_cutter *cutter;
	struct host *host;
	struct window window;
	bool passed; /* some of its events have been written as filtered */
};

static bool has_passed_events(const struct recall *recall,
			      const struct ktr_batch *batch)
{
	struct window_cutter *cutter = recall->cutter;
	const struct ktr_account *kept = ktr_ledger_set_account(
		&cutter->kept, recall->host->origin, batch->stream.id);
	struct ktr_event event;

	if (kept == NULL || ktr_account_overlap(kept, batch) == 0 ||
	    ktr_decoder_load(cutter->decoder, batch) != 0)
		return false;
	for (uint32_t n = 0; n < batch->tally.events; n++) {
		ktr_decoder_event(cutter->decoder, n, &event);
		if (event.time_ns >= recall->window.start_ns &&
		    event.time_ns <= recall->window.end_ns &&
		    event.seq < ktr_account_seq(kept, event.ring))
			return true;
	}
	return false;
}

/* Once the output is as large as the buffer may be, events become gaps. */
static void recall_batch(struct recall *recall, struct ktr_batch *batch)
{
	struct window_cutter *cutter = recall->cutter;
	struct buffered_batch recalled = { .host = recall->host,
					   .batch = batch,
					   .epoch = recall->host->clock.epoch };
	struct ktr_batch *gap = NULL;

	if (batch->first_ns > recall->window.end_ns ||
	    batch->last_ns < recall->window.start_ns)
		return;
	recall->passed = recall->passed || has_passed_events(recall, batch);
	if (cutter->step->out.bytes > cutter->memory_bytes &&
	    ktr_batch_as_lost(&gap, batch, KTR_LOSS_BACKLOG) == 0)
		recalled.batch = gap;
	window_cutter_emit_until(cutter, &recalled, recall->window.end_ns);
	ktr_batch_unref(gap);
}

static bool recall_from_memory(struct recall *recall)
{
	if (recall->window.start_ns <= recall->host->dropped_ns)
		return false;
	for (const struct ktr_queued_batch *queued =
		     recall->cutter->expired.first;
	     queued != NULL; queued = queued->next)
		if (strcmp(queued->text, recall->host->origin) == 0)
			recall_batch(recall, queued->batch);
	return true;
}

static int read_archive(struct recall *recall, struct ktr_archive *archive,
			struct ktr_error *error)
{
	struct ktr_batch_queue read = { 0 };
	struct ktr_queued_batch *queued;
	int status;

	while ((status = ktr_archive_prepare(archive, &read, error)) > 0)
		continue;
	for (bool more = status == 0; more;) {
		status = ktr_archive_read(archive, &read, error);
		more = status > 0 &&
		       ktr_archive_watermark(archive) <= recall->window.end_ns;
		while ((queued = ktr_batch_queue_pop(&read)) != NULL) {
			if (queued->batch != NULL)
				recall_batch(recall, queued->batch);
			ktr_queued_batch_free(queued);
		}
	}
	ktr_batch_queue_clear(&read);
	return status < 0 ? status : 0;
}

/*
 * The filter has no `until`, because the events that it refused would count as
 * filtered, and a later window could not have them.
 */
static bool recall_from_store(struct recall *recall)
{
	const char *origin = recall->host->origin;
	struct ktr_request request = { .count = KTR_VIEW_ALL,
				       .every_stream = true,
				       .every_batch = true,
				       .in_order = true };
	struct ktr_ledger_set held = { 0 };
	struct ktr_archive *archive = NULL;
	struct ktr_filter *filter = NULL;
	struct ktr_error error = { "" };
	int status = ktr_filter_add(&filter, "host", origin, &error);

	if (status == 0)
		status = ktr_filter_add(
			&filter, "since",
			ktr_time_text(ktr_time_clamp(recall->window.start_ns))
				.text,
			&error);
	request.filter = filter;
	if (status == 0)
		status = ktr_archive_open(&archive, recall->cutter->store,
					  &request, &held, &error);
	if (status == 0)
		status = read_archive(recall, archive, &error);
	ktr_archive_close(archive);
	ktr_ledger_set_clear(&held);
	ktr_filter_free(filter);
	if (ktr_request_failure(status, &error) == 0)
		return true;
	ktr_fail(&error, 0, "a window of %s lacks its start: %s", origin,
		 error.text);
	ktr_batch_queue_notice(&recall->cutter->step->out, error.text);
	return false;
}

/* Earlier windows go first, since a ledger takes each ring in order. */
static void emit_earlier(const struct recall *recall)
{
	const int64_t until_ns = recall->window.start_ns - 1;
	struct buffered_batch *buffered;

	TAILQ_FOREACH(buffered, &recall->host->buffer, of_host)
		if (buffered->batch->first_ns <= until_ns &&
		    buffered->cut_ns < until_ns &&
		    window_set_overlaps(&recall->host->window_set,
					buffered->batch->first_ns, until_ns))
			window_cutter_emit_until(recall->cutter, buffered,
						 until_ns);
}

static void recall_window(struct recall *recall)
{
	struct window_cutter *cutter = recall->cutter;
	const struct window *window = &recall->window;
	const bool may_have_passed =
		window->start_ns <= recall->host->passed_ns;
	bool whole;

	emit_earlier(recall);
	whole = cutter->store != NULL ? recall_from_store(recall)
				      : recall_from_memory(recall);
	/* The ledger trims these gaps to what could not be read back. */
	(void)window_cutter_emit_retired(cutter, recall->host, window,
					 whole ? window->end_ns : INT64_MAX);
	if (may_have_passed && (recall->passed || !whole) &&
	    !cutter->step->replaying)
		window_cutter_emit_passed(cutter, recall->host, window->end_ns);
}

void window_cutter_recall(struct window_cutter *cutter, struct host *host)
{
	for (size_t i = 0; i < host->to_recall.count; i++)
		recall_window(&(struct recall){
			.cutter = cutter,
			.host = host,
			.window = host->to_recall.windows[i] });
	host->to_recall.count = 0;
}
