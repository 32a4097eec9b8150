/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A request is applied to whole batches. Events that it leaves out are counted
 * as filtered in a rewritten batch, so that sequence numbers stay contiguous
 * and no ledger further on sees a hole.
 */
#include "proto/query/request.h"

#include <string.h>

#include "proto/filter/filter.h"
#include "proto/format/origin_globs.h"
#include "proto/format/rewrite.h"

_Static_assert(KTR_FILTER_PAIRS_MAX <= KTR_TERM_LIST_MAX, "terms");

bool ktr_request_hides(const struct ktr_request *request, const char *origin)
{
	return request->hosts &&
	       !ktr_origin_globs_match(request->hosts, origin);
}

bool ktr_request_wants(const struct ktr_request *request, const char *origin)
{
	return !ktr_request_hides(request, origin) &&
	       ktr_filter_origin(request->filter, origin);
}

void ktr_term_list_add(struct ktr_term_list *terms, const char *key,
		       const char *value)
{
	Ktr__Pb__Term *term = &terms->terms[terms->count];

	ktr__pb__term__init(term);
	term->key = (char *)key;
	term->value = (char *)value;
	terms->list[terms->count++] = term;
}

void ktr_term_list_of_filter(struct ktr_term_list *terms,
			     const struct ktr_filter *filter)
{
	terms->count = 0;
	for (size_t i = 0; i < ktr_filter_count(filter); i++)
		ktr_term_list_add(terms, ktr_filter_key(filter, i),
				  ktr_filter_value(filter, i));
}

struct ktr_held_size ktr_held_size(const struct ktr_ledger_set *held)
{
	struct ktr_ledger_set_walk walk = { 0 };
	struct ktr_held_size size = { 0 };

	while (ktr_ledger_set_next(held, &walk)) {
		const struct ktr_account *account = walk.account;

		if (!size.streams || account->first_ns < size.first_ns)
			size.first_ns = account->first_ns;
		if (!size.streams || account->last_ns > size.last_ns)
			size.last_ns = account->last_ns;
		size.streams++;
		size.events += ktr_account_events(account);
	}
	return size;
}

uint64_t ktr_request_entries(const struct ktr_ledger_set *ledgers,
			     const struct ktr_filter *filter)
{
	struct ktr_ledger_set_walk walk = { 0 };
	uint64_t entries = 0;

	while (ktr_ledger_set_next(ledgers, &walk))
		if (walk.account->stream.entries > entries &&
		    ktr_filter_stream(filter, walk.origin,
				      &walk.account->stream))
			entries = walk.account->stream.entries;
	return entries;
}

uint64_t ktr_request_count(const struct ktr_request *request,
			   const struct ktr_ledger_set *held)
{
	return request->count == KTR_VIEW_ENTRIES
		       ? ktr_request_entries(held, request->filter)
		       : request->count;
}

static bool event_is_in_ring(void *context, const struct ktr_stream *stream,
			     const struct ktr_event *event)
{
	const struct ktr_batch *batch = context;

	(void)stream;
	for (uint32_t i = 0; i < batch->run_count; i++)
		if (batch->runs[i].ring == event->ring && batch->runs[i].alq)
			return false;
	return true;
}

/* Appends what the request leaves of a batch. */
static int request_pass(const struct ktr_request *request,
			const struct ktr_queued_batch *queued,
			struct ktr_batch_queue *to, struct ktr_error *error)
{
	struct ktr_batch *batch, *filtered;
	int status =
		ktr_filter_apply(request->for_scan ? NULL : request->filter,
				 queued->text, queued->batch, &filtered, error);

	if (status)
		return status;
	if (!request->without_alq || !ktr_batch_has_alq(filtered))
		return ktr_batch_queue_add(to, queued->text, filtered);
	status = ktr_batch_select(&batch, filtered, event_is_in_ring, filtered);
	ktr_batch_unref(filtered);
	return status ? status : ktr_batch_queue_add(to, queued->text, batch);
}

int ktr_request_filter(const struct ktr_request *request,
		       struct ktr_batch_queue *from, struct ktr_batch_queue *to,
		       struct ktr_error *error)
{
	const struct ktr_filter *filter = request->filter;
	struct ktr_queued_batch *queued;
	int status = 0;

	while ((queued = ktr_batch_queue_pop(from))) {
		if ((!filter && !request->without_alq) || !queued->batch) {
			ktr_batch_queue_push(to, queued);
			continue;
		}
		if (!status && ktr_filter_stream(filter, queued->text,
						 &queued->batch->stream))
			status = request_pass(request, queued, to, error);
		ktr_queued_batch_free(queued);
	}
	return status;
}

int ktr_request_failure(int status, struct ktr_error *error)
{
	if (status < 0 && !error->text[0])
		ktr_fail(error, status, "cannot read the events: %s",
			 strerror(-status));
	return status;
}
