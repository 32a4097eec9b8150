/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file runs a query and sends its answer. Reading and filtering happen in
 * a worker, and nothing is produced while the connection is full.
 */
#include "daemon/query/subscriber_internal.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/hub/side_store.h"
#include "kernel/user/now.h"
#include "proto/filter/filter.h"

#define LOOP_FILTER_BYTES_MAX 2048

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
	query_leave_hubs(query, hub);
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

void subscriber_run(struct subscriber *subscriber)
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
	query->watermark_ns = query->answer.watermark_ns = INT64_MIN;
	query->answer.sent = subscriber->cursors;
	subscriber->cursors = (struct ktr_ledger_set){ 0 };
	subscriber->cursor_bytes = 0;
	return query;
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
