/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A query attaches to the hub first, and then waits until all that was admitted
 * before is in the files. The history and the live batches therefore overlap,
 * and the answer's ledgers trim the overlap. Reading and filtering happen in a
 * worker; this file does the sending, and produces nothing while the connection
 * is full. The side store's hub is treated in the same way as the first.
 */
#include "daemon/query/subscriber_internal.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/hub/side_store.h"
#include "kernel/user/now.h"
#include "proto/filter/filter.h"
#include "proto/format/rewrite.h"
#include "proto/query/coverage.h"

/*
 * The most bytes of one origin's cursors for what a stalled reader has missed.
 */
#define MISSED_BYTES_MAX ((size_t)4 * 1024 * 1024)

#define LOOP_FILTER_BYTES_MAX 2048

/* Advances the query until it must wait for a worker, the hub or the reader. */
static void subscriber_run(struct subscriber *subscriber);

/*
 * Keeps recent batches as the history of a daemon without a store. One that
 * cannot be kept shows as a gap, like those that have aged out.
 */
static void subscribers_remember(void *context, const char *origin,
				 struct ktr_batch *batch)
{
	struct ktr_batch_queue *recent =
		&((struct subscribers *)context)->recent;

	ktr_batch_queue_add(recent, origin, ktr_batch_ref(batch));
	while (recent->bytes > SUBSCRIBER_RECENT_BYTES)
		ktr_queued_batch_free(ktr_batch_queue_pop(recent));
}

struct subscribers *subscribers_new(const struct context *context)
{
	struct subscribers *subscribers = calloc(1, sizeof(*subscribers));

	if (!subscribers)
		return NULL;
	subscribers->context = context;
	TAILQ_INIT(&subscribers->questions);
	subscribers->consumer.batch = subscribers_remember;
	subscribers->consumer.context = subscribers;
	if (!hub_store(context->hub))
		hub_attach(context->hub, &subscribers->consumer);
	return subscribers;
}

void subscribers_free(struct subscribers *subscribers)
{
	if (!subscribers)
		return;
	if (!hub_store(subscribers->context->hub))
		hub_detach(subscribers->context->hub, &subscribers->consumer);
	questions_disown(subscribers);
	ktr_batch_queue_clear(&subscribers->recent);
	free(subscribers);
}

static void query_free(struct query *query)
{
	if (query->question)
		question_free(query->question);
	answer_clear(&query->answer);
	free(query);
}

/* A query that a worker still has is freed later, by query_worked. */
void subscriber_end_query(struct subscriber *subscriber)
{
	struct hub *hub = subscriber->subscribers->context->hub;
	struct query *query = subscriber->query;

	if (!query)
		return;
	subscriber->query = NULL;
	query->subscriber = NULL;
	ktr_filter_abandon(query->answer.filter);
	if (query->question)
		question_abandon(query->question);
	if (query->patterns > 0)
		LIST_REMOVE(query, link);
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
	if (!query->working)
		query_free(query);
}

/* A reader that follows takes any failure but INVALID as a cue to resume. */
void subscriber_fail(struct subscriber *subscriber, int status,
		     const char *reason)
{
	if (status == -EINVAL || status == -ENOTSUP)
		ktr_connection_send_error(subscriber->connection,
					  KTR__PB__ERROR__CODE__INVALID,
					  reason);
	else
		ktr_connection_refuse(subscriber->connection,
				      status == -ENOBUFS
					      ? KTR__PB__ERROR__CODE__LIMIT
					      : KTR__PB__ERROR__CODE__FAILED,
				      "%s", reason);
	subscriber_end_query(subscriber);
}

void subscriber_check(struct subscriber *subscriber, int status)
{
	struct ktr_error error = { "" };

	if (ktr_request_failure(status, &error))
		subscriber_fail(subscriber, status, error.text);
}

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

static void query_work(void *context)
{
	struct query *query = context;

	if (query->question)
		question_work(query->question);
	else
		answer_step(&query->answer);
}

static void query_worked(void *context)
{
	struct query *query = context;

	query->working = false;
	if (query->subscriber)
		subscriber_run(query->subscriber);
	else
		query_free(query);
}

void query_submit(struct query *query)
{
	query->working = true;
	workers_submit(query->subscriber->subscribers->context->workers,
		       &query->job);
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

static int query_send_next(struct query *query)
{
	struct subscriber *subscriber = query->subscriber;
	struct ktr_queued_batch *queued =
		ktr_batch_queue_pop(&query->answer.out);
	int status = 0;

	if (queued->batch) {
		status = ktr_connection_send_batch(subscriber->connection,
						   queued->text, queued->batch);
		ktr_tally_add(&subscriber->sent, &queued->batch->tally);
	} else {
		log_limited(&subscriber->subscribers->log, "%s", queued->text);
	}
	ktr_queued_batch_free(queued);
	return status;
}

static int query_send_watermark(struct query *query)
{
	Ktr__Pb__Watermark watermark = KTR__PB__WATERMARK__INIT;

	watermark.time_ns = query->watermark_ns = query->answer.watermark_ns;
	return ktr_connection_send(query->subscriber->connection,
				   &watermark.base);
}

/* Sends the next Cursor: one for each origin, and then one for each stream. */
static int query_send_cursor(struct query *query)
{
	struct ktr_connection *connection = query->subscriber->connection;
	const struct ktr_ledger_set *held = &query->answer.held;
	Ktr__Pb__Cursor cursor = KTR__PB__CURSOR__INIT;
	struct ktr_batch *batch;
	int status;

	if (query->origins_announced < held->count) {
		if (query->origins_announced == 0) {
			cursor.omitted_events = query->answer.omitted.events;
			cursor.omitted_ns = query->answer.omitted.horizon_ns;
		}
		cursor.origin = held->list[query->origins_announced++].origin;
		return ktr_connection_send(connection, &cursor.base);
	}
	if (!ktr_ledger_set_next(held, &query->announced)) {
		query->answer.phase = ANSWER_HISTORY;
		return query_send_watermark(query);
	}
	status = ktr_ledger_set_walk_cursor(&query->announced, &cursor, &batch);
	if (status)
		return status;
	status = ktr_connection_send(connection, &cursor.base);
	ktr_batch_unref(batch);
	return status;
}

static int query_send_end(struct query *query)
{
	struct answer *answer = &query->answer;
	Ktr__Pb__End end = KTR__PB__END__INIT;

	end.count = ktr_request_entries(&answer->held, answer->filter);
	end.time_ns = query->began_ns;
	ktr_ledger_set_clear(&answer->held);
	answer->phase = ANSWER_LIVE;
	return ktr_connection_send(query->subscriber->connection, &end.base);
}

/*
 * Passes on some live batches. A filter decodes them, which needs a worker
 * unless they are so small that waking it would cost more.
 */
static int query_step_live(struct query *query)
{
	struct answer *answer = &query->answer;
	const int status = ktr_ledger_set_as_lost(
		&query->missed, KTR_LOSS_BACKLOG, &answer->in);

	if (status)
		return status;
	ktr_ledger_set_clear(&query->missed);
	ktr_batch_queue_move(&answer->in, &query->backlog, ANSWER_STEP_BYTES);
	if (query->job.lengthy ||
	    (answer->filter && answer->in.bytes > LOOP_FILTER_BYTES_MAX))
		query_submit(query);
	else
		answer_step(answer);
	return 0;
}

static int query_advance(struct query *query)
{
	const struct answer *answer = &query->answer;

	if (answer->out.first)
		return query_send_next(query);
	if (answer->watermark_ns != query->watermark_ns)
		return query_send_watermark(query);
	switch (answer->phase) {
	case ANSWER_PREPARED:
		return query_send_cursor(query);
	case ANSWER_CAUGHT_UP:
		return query_send_end(query);
	case ANSWER_LIVE:
		return query_step_live(query);
	default:
		query_submit(query);
		return 0;
	}
}

static void subscriber_run(struct subscriber *subscriber)
{
	struct query *query;

	while ((query = subscriber->query) && !query->working &&
	       !query->barrier.waiting && !query->side_barrier.waiting) {
		struct answer *answer = &query->answer;
		const bool live = answer->phase == ANSWER_LIVE;
		const bool idle = live && !answer->out.first &&
				  !answer->in.first && !query->backlog.first;

		if (query->question) {
			question_advance(query->question);
			break;
		}
		if (idle && query->answer.follow)
			answer_settle(answer, side_store_is_ahead(
						      subscriber->subscribers
							      ->context->side));
		if (answer->status)
			subscriber_fail(subscriber, answer->status,
					answer->error.text);
		else if (live && !query->answer.follow)
			subscriber_end_query(subscriber);
		else if (idle || ktr_connection_full(subscriber->connection))
			break;
		else
			subscriber_check(subscriber, query_advance(query));
	}
}

struct query *query_new(struct subscriber *subscriber)
{
	struct query *query = calloc(1, sizeof(*query));

	if (!query)
		return NULL;
	query->began_ns = ktr_time_now();
	query->subscriber = subscriber;
	query->job.run = query_work;
	query->job.done = query_worked;
	query->job.context = query;
	query->consumer.batch = query_on_batch;
	query->consumer.context = query;
	query->barrier.reached = query_on_barrier;
	query->barrier.context = query;
	query->watermark_ns = query->answer.watermark_ns = INT64_MIN;
	query->answer.sent = subscriber->cursors;
	subscriber->cursors = (struct ktr_ledger_set){ 0 };
	subscriber->cursor_bytes = 0;
	return query;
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

struct subscriber *subscriber_new(struct subscribers *subscribers,
				  struct ktr_connection *connection)
{
	struct subscriber *subscriber = calloc(1, sizeof(*subscriber));

	if (subscriber) {
		subscriber->subscribers = subscribers;
		subscriber->connection = connection;
	}
	return subscriber;
}

void subscriber_turn_to(struct subscriber *subscriber,
			struct subscribers *subscribers)
{
	if (!subscriber->query)
		subscriber->subscribers = subscribers;
}

void subscriber_free(struct subscriber *subscriber)
{
	if (!subscriber)
		return;
	subscriber_end_query(subscriber);
	ktr_ledger_set_clear(&subscriber->cursors);
	free(subscriber);
}

void subscriber_interrupt(struct subscriber *subscriber)
{
	if (subscriber && subscriber->query && subscriber->query->question)
		question_interrupt(subscriber->query->question);
}

void subscriber_writable(struct subscriber *subscriber)
{
	subscriber_run(subscriber);
}

const struct ktr_tally *subscriber_sent(const struct subscriber *subscriber)
{
	return &subscriber->sent;
}

size_t subscriber_backlog_bytes(const struct subscriber *subscriber)
{
	return subscriber->query ? subscriber->query->backlog.bytes : 0;
}
