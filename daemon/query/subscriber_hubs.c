/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file gathers what a query takes from the hubs and not from files: live
 * batches, recent ones and gaps, each only if the request wants its host. A
 * query attaches to the hub first, and then waits until all that was admitted
 * before is in the files. The history and the live batches therefore overlap,
 * and the answer's ledgers trim the overlap. The side store's hub is treated in
 * the same way as the first.
 */
#include "daemon/query/subscriber_internal.h"

#include <errno.h>

#include "daemon/hub/side_store.h"
#include "proto/format/rewrite.h"
#include "proto/query/coverage.h"

/*
 * The most bytes of one origin's cursors for what a stalled reader has missed.
 */
#define MISSED_BYTES_MAX ((size_t)4 * 1024 * 1024)

/* Drops a batch from the backlog, and notes it so that a gap can be sent. */
static int query_drop_oldest(struct query *query)
{
	struct ktr_queued_batch *queued = ktr_batch_queue_pop(&query->backlog);
	int status = ktr_ledger_set_note(&query->missed, queued->text,
					 queued->batch);

	if (!status && ktr_ledger_bytes(ktr_ledger_set_find(&query->missed,
							    queued->text)) >
			       MISSED_BYTES_MAX)
		status = -ENOBUFS;
	ktr_queued_batch_free(queued);
	return status;
}

/* Goes on after an addition to the backlog, which had this result. */
static void query_added(struct query *query, int status)
{
	while (!status && query->backlog.bytes > SUBSCRIBER_BACKLOG_BYTES)
		status = query_drop_oldest(query);
	if (status == -ENOBUFS)
		subscriber_fail(query->subscriber, status,
				"the reader fell too many streams behind");
	else if (status)
		subscriber_check(query->subscriber, status);
	else
		subscriber_run(query->subscriber);
}

static void query_on_batch(void *context, const char *origin,
			   struct ktr_batch *batch)
{
	struct query *query = context;

	if (ktr_request_wants(&query->answer.request, origin))
		query_added(query, ktr_batch_queue_add(&query->backlog, origin,
						       ktr_batch_ref(batch)));
}

static struct ktr_seq_range whole_ring(const void *context, uint32_t ring)
{
	(void)context;
	(void)ring;
	return (struct ktr_seq_range){ 0, UINT64_MAX };
}

/*
 * Takes a batch that was sent ahead, after a gap for what it overtakes. Its end
 * is left to the copy that comes in order, since an end drops the cursor that
 * makes that copy a repeat.
 */
static void query_on_ahead(void *context, const char *origin,
			   struct ktr_batch *batch)
{
	struct query *query = context;
	struct ktr_batch *gap = NULL, *open = NULL;
	int status = 0;

	if (ktr_batch_has_loss(batch, KTR_LOSS_PENDING) ||
	    !ktr_request_wants(&query->answer.request, origin))
		return;
	if (batch->end)
		status = ktr_batch_cut(&open, batch, whole_ring, NULL);
	else
		open = ktr_batch_ref(batch);
	if (!status && open)
		status = ktr_batch_pending_before(&gap, open);
	if (!status)
		status = ktr_batch_queue_add(&query->backlog, origin, gap);
	if (!status)
		status = ktr_batch_queue_add(&query->backlog, origin, open);
	else
		ktr_batch_unref(open);
	query_added(query, status);
}

static void query_on_side_barrier(void *context, int disk_status)
{
	(void)disk_status;
	subscriber_run(((struct query *)context)->subscriber);
}

/* Copies the hub's cursors, and queues gaps for whatever the history lacks. */
static int
query_queue_gaps(struct query *query, struct ktr_ledger_set *ledgers,
		 enum ktr_loss loss,
		 const struct ktr_ledger *(*cursors)(const struct hub *hub,
						     const char *origin))
{
	const struct hub *hub = query->subscriber->subscribers->context->hub;
	const char *origin;
	int status = 0;

	for (size_t i = 0; !status && (origin = hub_origin(hub, i)); i++)
		if (!ktr_request_hides(&query->answer.request, origin))
			status = ktr_ledger_set_note_ledger(
				ledgers, origin,
				ktr_filter_origin(query->answer.filter, origin)
					? cursors(hub, origin)
					: NULL);
	return status ? status
		      : ktr_ledger_set_as_lost(ledgers, loss,
					       &query->answer.in);
}

/*
 * What the disk has refused, and still lacks, is sent as gaps after the
 * history. The disk may work again by now, while the senders have yet to
 * resend.
 */
static void query_on_barrier(void *context, int disk_status)
{
	struct query *query = context;
	struct ktr_ledger_set admitted = { 0 };
	const int status = query_queue_gaps(query, &admitted, KTR_LOSS_UNSTORED,
					    hub_unstored);

	(void)disk_status;
	ktr_ledger_set_clear(&admitted);
	if (status)
		subscriber_check(query->subscriber, status);
	else
		subscriber_run(query->subscriber);
}

/* Without a store, the history is the recent batches, and gaps for the rest. */
static int query_load_recent(struct query *query)
{
	struct answer *answer = &query->answer;
	int status = 0;

	for (const struct ktr_queued_batch *queued =
		     query->subscriber->subscribers->recent.first;
	     queued && !status; queued = queued->next) {
		if (!ktr_request_wants(&answer->request, queued->text))
			continue;
		status = ktr_ledger_set_note(&answer->held, queued->text,
					     queued->batch);
		if (!status)
			status = ktr_batch_queue_add(
				&answer->in, queued->text,
				ktr_batch_ref(queued->batch));
	}
	return status ? status
		      : query_queue_gaps(query, &answer->held, KTR_LOSS_EXPIRED,
					 hub_ledger);
}

/* A follower does not wait for the store's filter, but takes those as live. */
static int query_load_unfiltered(struct query *query)
{
	struct ktr_batch_queue all = { 0 };
	struct ktr_queued_batch *queued;
	const int status = hub_list_unfiltered(
		query->subscriber->subscribers->context->hub, &all);

	while ((queued = ktr_batch_queue_pop(&all)))
		if (ktr_request_wants(&query->answer.request, queued->text))
			ktr_batch_queue_push(&query->backlog, queued);
		else
			ktr_queued_batch_free(queued);
	return status;
}

/*
 * Lists the streams that live batches will continue. One may end before the
 * files are indexed, and without its cursor its start would show as a gap.
 */
static int query_list_needed(struct query *query)
{
	const struct hub *hub = query->subscriber->subscribers->context->hub;
	struct ktr_ledger_set *needed = &query->answer.needed;
	const char *origin;
	int status = 0;

	for (const struct ktr_queued_batch *queued = query->backlog.first;
	     queued && !status; queued = queued->next)
		status = ktr_ledger_set_note(needed, queued->text,
					     queued->batch);
	for (size_t i = 0; (origin = hub_origin(hub, i)); i++) {
		const struct ktr_ledger *ledger =
			ktr_request_wants(&query->answer.request, origin)
				? hub_ledger(hub, origin)
				: NULL;
		const struct ktr_account *account = NULL;

		while (!status && ledger &&
		       (account = ktr_ledger_next(ledger, account)))
			if (!account->end)
				status = ktr_ledger_set_note_account(
					needed, origin, account);
	}
	return status;
}

static void query_join_side(struct query *query)
{
	const struct side_store *side =
		query->subscriber->subscribers->context->side;

	if (!side || query->answer.request.in_order)
		return;
	query->side_hub = side_store_hub(side);
	query->side_consumer = (struct hub_consumer){ .batch = query_on_ahead,
						      .context = query };
	query->side_barrier = (struct hub_barrier){
		.reached = query_on_side_barrier,
		.context = query,
		.filtered = true,
	};
	if (query->attached)
		hub_attach(query->side_hub, &query->side_consumer);
	if (hub_store(query->side_hub))
		hub_await(query->side_hub, &query->side_barrier);
}

int query_start(struct query *query)
{
	struct subscriber *subscriber = query->subscriber;
	struct hub *hub = subscriber->subscribers->context->hub;
	int status = hub_store(hub) ? 0 : query_load_recent(query);

	if (!status && query->answer.follow)
		status = query_load_unfiltered(query);
	if (!status && query->answer.follow && hub_store(hub))
		status = query_list_needed(query);
	if (status)
		return status;
	query->consumer.batch = query_on_batch;
	query->consumer.context = query;
	query->barrier.reached = query_on_barrier;
	query->barrier.context = query;
	query->attached = query->answer.follow;
	if (query->attached)
		hub_attach(hub, &query->consumer);
	query_join_side(query);
	if (hub_store(hub)) {
		query->answer.store = ktr_store_path(hub_store(hub));
		query->barrier.filtered = !query->answer.follow;
		hub_await(hub, &query->barrier);
	}
	subscriber_run(subscriber);
	return 0;
}

void query_leave_hubs(struct query *query, struct hub *hub)
{
	if (query->attached)
		hub_detach(hub, &query->consumer);
	if (query->barrier.waiting)
		hub_cancel(hub, &query->barrier);
	if (query->attached && query->side_hub)
		hub_detach(query->side_hub, &query->side_consumer);
	if (query->side_barrier.waiting)
		hub_cancel(query->side_hub, &query->side_barrier);
	ktr_batch_queue_clear(&query->backlog);
	ktr_ledger_set_clear(&query->missed);
}
