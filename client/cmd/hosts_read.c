/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Without a daemon, a host's row is what its streams show: their ends, and the
 * tallies of their batches. No event is decoded.
 */
#include "client/cmd/hosts.h"

#include <stdlib.h>
#include <sys/param.h>

#include "client/view/ends.h"
#include "kernel/core/writer_kind.h"
#include "proto/format/batch_queue.h"
#include "proto/net/host_facts.h"
#include "proto/net/message.h"
#include "proto/ring/selection_text.h"

/* The rate is that of this many seconds before now. */
#define RATE_SECONDS 10

struct survey {
	struct host_list *list;
	const struct presence *presence;
};

/* The rows are allocated as unpacking does it, so the list can free them. */
static Ktr__Pb__Host *add_row(struct host_list *list, const char *name)
{
	Ktr__Pb__Host *host = malloc(sizeof(*host));

	if (host == NULL)
		return NULL;
	ktr__pb__host__init(host);
	list->rows[list->count++] = host;
	host->name = strdup(name);
	return host->name != NULL ? host : NULL;
}

static bool set_end(Ktr__Pb__Host *host, const struct stream_end *row)
{
	const struct ktr_stream *stream = &row->account->stream;
	Ktr__Pb__HostEnd *end = malloc(sizeof(*end));

	ktr_message_free(host->end);
	host->end = end;
	if (end == NULL)
		return false;
	ktr__pb__host_end__init(end);
	end->time_ns = end->noticed_ns = row->account->last_ns;
	end->cause = row->end.cause;
	end->lost = row->end.lost;
	if (row->end.of_boot || ktr_writer_kind(stream->writer)->is_kernel)
		return true;
	end->pid = stream->pid;
	end->comm = strdup(stream->comm);
	return end->comm != NULL;
}

static bool note_stream(const struct survey *survey, Ktr__Pb__Host *host,
			const struct stream_end *row, int64_t lead_ns)
{
	const struct presence *presence = survey->presence;
	const Ktr__Pb__Host *known =
		host_list_find(&presence->hosts, host->name);
	const int64_t last_ns = row->account->last_ns;

	host->seen_ns = MAX(host->seen_ns, last_ns - lead_ns);
	host->through_nats = presence->cluster;
	host->connected =
		presence->live_rings || (known != NULL && known->connected);
	/* In NATS, an idle stream cannot be told from one that broke off. */
	if (row->end.state != END_UNCLEAN ||
	    (presence->cluster && row->end.lost &&
	     (row->boot == NULL || row->boot->number == 0)) ||
	    (host->end != NULL && host->end->time_ns > last_ns))
		return true;
	return set_end(host, row);
}

static bool add_hosts(const struct survey *survey, const struct ends *ends,
		      const struct ktr_view *view,
		      const struct ktr_filter *filter)
{
	struct host_list *list = survey->list;
	Ktr__Pb__Host *host = NULL;

	list->rows = calloc(ends->count + 1, sizeof(Ktr__Pb__Host *));
	list->count = 0;
	for (size_t i = 0; list->rows != NULL && i < ends->count; i++) {
		const struct stream_end *row = &ends->list[i];

		if (!ktr_filter_origin(filter, row->origin))
			continue;
		if (host == NULL || strcmp(host->name, row->origin) != 0)
			host = add_row(list, row->origin);
		if (host == NULL ||
		    !note_stream(survey, host, row,
				 ktr_view_lead(view, row->origin)))
			return false;
	}
	return list->rows != NULL;
}

/* What has aged out of a ring or a store was not lost on the way. */
static bool is_loss(const struct survey *survey, enum ktr_loss loss)
{
	return loss != KTR_LOSS_NONE && loss != KTR_LOSS_EXPIRED &&
	       loss != KTR_LOSS_PENDING &&
	       !(survey->presence->live_rings &&
		 (loss == KTR_LOSS_OVERWRITTEN || loss == KTR_LOSS_CLEARED));
}

/* Takes a batch's events to be spread evenly over its time. */
static uint64_t events_since(const struct ktr_batch *batch, int64_t since_ns)
{
	if (batch->first_ns >= since_ns)
		return batch->tally.events;
	if (batch->last_ns <= since_ns)
		return 0;
	return (uint64_t)((double)batch->tally.events *
			  (double)(batch->last_ns - since_ns) /
			  (double)(batch->last_ns - batch->first_ns));
}

/* Until all batches are noted, `events_per_second` is the recent events. */
static void note_batch(const struct survey *survey, Ktr__Pb__Host *host,
		       const struct ktr_batch *batch)
{
	const int64_t now_ns = survey->list->now_ns;

	host->events += batch->tally.events;
	host->events_per_second += events_since(
		batch, now_ns - RATE_SECONDS * (int64_t)KTR_NS_PER_SECOND);
	if (host->through_nats && (batch->detached || batch->tally.events > 0))
		host->connected = !batch->detached &&
				  host->seen_ns > now_ns - KTR_HOST_SILENCE_NS;
	for (uint32_t i = 0; i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i];

		if (!is_loss(survey, run->loss))
			continue;
		if (ktr_loss_is_exact(run->loss))
			host->lost += run->end_seq - run->first_seq;
		else
			host->unknown_gaps++;
		host->lost_ns = MAX(host->lost_ns, run->loss_ns);
	}
}

static int count_batches(const struct survey *survey, struct ktr_view *view,
			 struct ktr_error *error)
{
	const struct host_list *list = survey->list;
	struct ktr_batch_queue batches = { 0 };
	struct ktr_queued_batch *queued;
	int result;

	do {
		result = ktr_view_batches(view, &batches, error);
		while ((queued = ktr_batch_queue_pop(&batches)) != NULL) {
			Ktr__Pb__Host *host =
				host_list_find(list, queued->text);

			if (host != NULL)
				note_batch(survey, host, queued->batch);
			ktr_queued_batch_free(queued);
		}
	} while (result > 0);
	for (size_t i = 0; i < list->count; i++)
		list->rows[i]->events_per_second =
			howmany(list->rows[i]->events_per_second, RATE_SECONDS);
	return result;
}

/* Rings have one host, and say what they record. */
static int add_mask(Ktr__Pb__Host *host, const char *source,
		    struct ktr_error *error)
{
	char mask_buffer[KTR_HOST_TEXT_BYTES + 1],
		rules_buffer[sizeof(mask_buffer)];
	struct ktr_text mask = ktr_text_over(mask_buffer, sizeof(mask_buffer));
	struct ktr_text rules =
		ktr_text_over(rules_buffer, sizeof(rules_buffer));
	Ktr__Pb__HostFacts facts = KTR__PB__HOST_FACTS__INIT;
	uint8_t packed[KTR_HOST_FACTS_BYTES];
	struct control control;
	const int result =
		control_open(&control, source, NULL, CONTROL_READ, error);

	if (result != 0)
		return result;
	facts.rules = ktr_sources_describe(
		(struct ktr_sources){ control.sources, control.source_count },
		&mask, &rules);
	control_close(&control);
	facts.mask = (char *)ktr_text_string(&mask);
	facts.rules_text = (char *)ktr_text_string(&rules);
	ktr_host_facts_mend(&facts);
	host->facts = ktr__pb__host_facts__unpack(
		NULL, ktr__pb__host_facts__pack(&facts, packed), packed);
	return 0;
}

static bool has_mask(const char *source)
{
	return source == NULL || ktr_name_probe(source) == KTR_NAME_IS_DEVICE ||
	       ktr_name_probe(source) == KTR_NAME_IS_DIRECTORY;
}

static void on_notice(void *context, const char *line)
{
	(void)context;
	command_warn("%s", line);
}

int hosts_read(struct host_list *list, const struct invocation *call,
	       const struct ktr_filter *filter, const struct presence *presence,
	       struct ktr_error *error)
{
	const struct ktr_view_options options = { .source = call->source,
						  .tls = call->tls,
						  .filter = filter,
						  .count = KTR_VIEW_ALL,
						  .every_stream = true,
						  .hooks.notice = on_notice };
	const struct survey survey = { list, presence };
	struct ktr_view *view;
	struct ends ends;
	int result = ktr_view_open(&view, &options, error);

	if (result != 0)
		return result;
	list->now_ns = ktr_time_now();
	if (ends_learn(&ends, view, call->sources, call->tls) != 0 ||
	    !add_hosts(&survey, &ends, view, filter))
		result = ktr_fail_memory(error);
	else
		result = count_batches(&survey, view, error);
	if (result == 0 && list->count == 1 && has_mask(call->source))
		result = add_mask(list->rows[0], call->source, error);
	ends_free(&ends);
	ktr_view_close(view);
	return result;
}
