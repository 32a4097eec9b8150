/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file takes what a reader sends: the cursors to resume from, and then the
 * query. It refuses what is malformed or beyond a limit, and has subscriber.c
 * answer the rest.
 */
#include "daemon/query/subscriber_internal.h"

#include <errno.h>
#include <string.h>

#include "proto/filter/filter.h"
#include "proto/format/origin.h"
#include "proto/format/origin_globs.h"
#include "proto/query/question.h"

/* The main hub's readers and the triggers' each have their own questions. */
_Static_assert(SUBSCRIBER_ALL_PATTERNS_MAX + 2 * SUBSCRIBER_QUESTIONS_MAX <=
		       WORKER_LENGTHY_MAX,
	       "each needs a thread");

static int query_parse(struct query *query, const Ktr__Pb__Query *message,
		       struct ktr_error *error)
{
	struct answer *answer = &query->answer;

	for (size_t i = 0; i < message->n_filter; i++)
		if (ktr_filter_add(&answer->filter, message->filter[i]->key,
				   message->filter[i]->value, error))
			return -EINVAL;
	if (message->question) {
		answer->request = (struct ktr_request){
			.filter = answer->filter,
			.count = KTR_VIEW_ALL,
			.for_scan = true,
		};
		ktr_ledger_set_clear(&answer->sent);
		query->job.lengthy = true;
		return 0;
	}
	if ((unsigned int)message->range > KTR__PB__QUERY__RANGE__ENTRIES)
		return ktr_fail(error, -EINVAL,
				"this ktrd cannot answer such a query; "
				"upgrade it");
	answer->request = (struct ktr_request){
		.without_alq = message->without_alq,
		.in_order = message->in_order,
		.every_stream = message->every_stream,
		.needed = &answer->needed,
		.filter = answer->filter,
		.count = KTR_VIEW_ALL,
		.resume = message->resume ? &answer->sent : NULL,
		.resume_ns = message->resume_ns,
	};
	if (message->range == KTR__PB__QUERY__RANGE__ENTRIES)
		answer->request.count = KTR_VIEW_ENTRIES;
	if (message->range == KTR__PB__QUERY__RANGE__NEWEST)
		answer->request.count = message->count;
	query->answer.follow = message->follow;
	return 0;
}

static int query_limit(struct query *query, const char *hosts)
{
	struct answer *answer = &query->answer;

	if (ktr_origin_globs_include(hosts, "*"))
		return 0;
	answer->request.hosts = answer->hosts = strdup(hosts);
	return answer->hosts ? 0 : -ENOMEM;
}

void subscriber_limit(struct subscriber *subscriber, const char *hosts)
{
	const struct query *query = subscriber->query;

	if (query &&
	    !ktr_origin_globs_include(
		    hosts, query->answer.hosts ? query->answer.hosts : "*"))
		subscriber_fail(subscriber, -ECANCELED,
				"the hosts that you may see have changed, so "
				"the query must be made again");
}

bool is_same_reader(const struct ktr_peer *a, const struct ktr_peer *b)
{
	return a->local == b->local &&
	       (a->local ? a->uid == b->uid : strcmp(a->name, b->name) == 0);
}

static size_t count_patterns(const struct query *query,
			     const Ktr__Pb__Question *question)
{
	size_t count = ktr_filter_patterns(query->answer.filter);

	for (size_t i = 0; question && i < question->n_terms; i++)
		count += ktr_term_is_pattern(question->terms[i]->key);
	return count;
}

/*
 * Patterns take a thread and much memory, so their number is limited for each
 * reader and for all together.
 */
static int query_reserve_patterns(struct query *query, size_t wanted,
				  struct ktr_error *error)
{
	struct subscribers *subscribers = query->subscriber->subscribers;
	const struct ktr_peer *peer =
		ktr_connection_peer(query->subscriber->connection);
	size_t all = wanted, own = wanted;
	const struct query *other;

	if (wanted == 0)
		return 0;
	LIST_FOREACH(other, &subscribers->with_patterns, link) {
		all += other->patterns;
		if (is_same_reader(
			    peer,
			    ktr_connection_peer(other->subscriber->connection)))
			own += other->patterns;
	}
	if (all > SUBSCRIBER_ALL_PATTERNS_MAX || own > SUBSCRIBER_PATTERNS_MAX)
		return ktr_fail(
			error,
			wanted > SUBSCRIBER_PATTERNS_MAX ? -EINVAL : -ENOBUFS,
			"too many grep and site patterns: a reader may "
			"seek %d at once, and all readers %d; use "
			"fewer, or end a query",
			SUBSCRIBER_PATTERNS_MAX, SUBSCRIBER_ALL_PATTERNS_MAX);
	query->patterns = wanted;
	query->job.lengthy = true;
	LIST_INSERT_HEAD(&subscribers->with_patterns, query, link);
	return 0;
}

static void subscriber_on_query(struct subscriber *subscriber,
				const Ktr__Pb__Query *message,
				const char *hosts)
{
	struct query *query = query_new(subscriber);
	struct ktr_error error = { "" };
	int status = query ? query_parse(query, message, &error) : -ENOMEM;

	subscriber->query = query;
	if (!status)
		status = query_limit(query, hosts);
	if (!status)
		status = query_reserve_patterns(
			query, count_patterns(query, message->question),
			&error);
	if (!status)
		status =
			message->question
				? question_new(query, message->question, &error)
				: query_start(query);
	if (status) {
		ktr_request_failure(status, &error);
		subscriber_fail(subscriber, status, error.text);
	}
}

static void subscriber_on_cursor(struct subscriber *subscriber,
				 const Ktr__Pb__Cursor *cursor)
{
	/* The 128 bytes stand for what the ledger adds to each cursor. */
	subscriber->cursor_bytes += cursor->batch.len + 128;
	if (subscriber->cursor_bytes > SUBSCRIBER_CURSOR_BYTES ||
	    subscriber->cursors.count > KTR_STORE_ORIGINS_MAX)
		ktr_connection_refuse(subscriber->connection,
				      KTR__PB__ERROR__CODE__INVALID,
				      "too many cursors to resume from; start "
				      "the query afresh");
	else if (!ktr_origin_valid(cursor->origin) ||
		 ktr_ledger_set_note_frame(&subscriber->cursors, cursor->origin,
					   cursor->batch.data,
					   cursor->batch.len))
		ktr_connection_refuse(subscriber->connection,
				      KTR__PB__ERROR__CODE__PROTOCOL,
				      "a cursor is malformed");
}

void subscriber_frame(struct subscriber *subscriber,
		      const struct ktr_frame *frame, const char *hosts)
{
	void *message = subscriber->query ? NULL : ktr_message_read(frame);

	if (!message) {
		ktr_connection_refuse(subscriber->connection,
				      KTR__PB__ERROR__CODE__PROTOCOL, "%s",
				      subscriber->query
					      ? "a query is already running"
					      : "a query is malformed");
		subscriber_end_query(subscriber);
		return;
	}
	if (frame->type == KTR_FRAME_QUERY)
		subscriber_on_query(subscriber, message, hosts);
	else
		subscriber_on_cursor(subscriber, message);
	ktr_message_free(message);
}
