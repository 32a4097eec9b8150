/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What subscriber.c, which runs a query, shares with subscriber_request.c,
 * subscriber_hubs.c and subscriber_question.c.
 */
#ifndef KTR_DAEMON_QUERY_SUBSCRIBER_INTERNAL_H
#define KTR_DAEMON_QUERY_SUBSCRIBER_INTERNAL_H

#include "daemon/base/log.h"
#include "daemon/query/subscriber.h"
#include "daemon/query/subscriber_answer.h"

struct subscribers {
	const struct context *context;
	struct hub_consumer consumer; /* attached only without a store */
	struct ktr_batch_queue recent;
	struct log_limit log;
	LIST_HEAD(, query) with_patterns;
	/* Those under way, and then those that wait, oldest first. */
	TAILQ_HEAD(, question) questions;
};

struct query {
	struct subscriber *subscriber; /* NULL once it has been abandoned */
	struct answer answer;
	struct question *question; /* or NULL, to send the batches */
	struct job job;
	struct hub_consumer consumer;
	struct hub_barrier barrier;
	struct hub *side_hub; /* NULL unless it takes what is sent ahead */
	struct hub_consumer side_consumer;
	struct hub_barrier side_barrier;
	struct ktr_batch_queue backlog; /* live batches that wait */
	struct ktr_ledger_set missed;	/* dropped from the backlog */
	struct ktr_ledger_set_walk announced;
	size_t origins_announced;
	int64_t watermark_ns; /* the last sent */
	int64_t began_ns;
	bool attached;
	bool working;	 /* a worker has the answer */
	size_t patterns; /* that it has reserved */
	LIST_ENTRY(query) link;
};

struct subscriber {
	struct subscribers *subscribers;
	struct ktr_connection *connection;
	struct query *query;
	struct ktr_ledger_set cursors; /* for the next query */
	size_t cursor_bytes;
	struct ktr_tally sent;
};

/* Takes the subscriber's cursors over. Returns NULL without memory. */
struct query *query_new(struct subscriber *subscriber);
/* Starts to answer. After a success, the query may have ended already. */
int query_start(struct query *query);
/* Undoes query_start, and drops the live batches that wait. */
void query_leave_hubs(struct query *query, struct hub *hub);
/* Gives the query to a worker for one step. */
void query_submit(struct query *query);

bool is_same_reader(const struct ktr_peer *a, const struct ktr_peer *b);

/* Advances the query until it must wait for a worker, the hub or the reader. */
void subscriber_run(struct subscriber *subscriber);
void subscriber_end_query(struct subscriber *subscriber);
/* Sends the reader the reason, and ends its query. */
void subscriber_fail(struct subscriber *subscriber, int status,
		     const char *reason);
/* The same for a failure that needs no words. Does nothing if `status` is 0. */
void subscriber_check(struct subscriber *subscriber, int status);

/* Sets query->question, even if it fails. That starts the query in its turn. */
int question_new(struct query *query, const Ktr__Pb__Question *message,
		 struct ktr_error *error);
/* A worker's step. */
void question_work(struct question *question);
/* Submits the next step, or sends the answer. It may end the query. */
void question_advance(struct question *question);
void question_interrupt(struct question *question);
/* Call this when the query ends, and question_free once no worker has it. */
void question_abandon(struct question *question);
void question_free(struct question *question);
/* Lets the questions that workers still have outlive the subscribers. */
void questions_disown(struct subscribers *subscribers);

#endif
