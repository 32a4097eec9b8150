/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The server's side of a query: the history, read off the event loop, and then
 * live batches, with no hole or repeat between them. A reader that falls behind
 * slows nobody, and is sent exact gaps. Only the event loop calls these
 * functions.
 */
#ifndef KTR_DAEMON_QUERY_SUBSCRIBER_H
#define KTR_DAEMON_QUERY_SUBSCRIBER_H

#include "daemon/hub/context.h"
#include "proto/net/connection.h"

/* The most bytes of batches that wait for one reader. Readers share batches. */
#define SUBSCRIBER_BACKLOG_BYTES ((size_t)16 * 1024 * 1024)
/* How many bytes of history a daemon without a store keeps. */
#define SUBSCRIBER_RECENT_BYTES ((size_t)4 * 1024 * 1024)
/* The most bytes of cursors that a reader may send before its query. */
#define SUBSCRIBER_CURSOR_BYTES ((size_t)32 * 1024 * 1024)
/*
 * The most patterns in one reader's queries. All readers together may have
 * SUBSCRIBER_ALL_PATTERNS_MAX.
 */
#define SUBSCRIBER_PATTERNS_MAX 16
#define SUBSCRIBER_ALL_PATTERNS_MAX 64
/* Beyond these, of all readers and of one, a question waits for its turn. */
#define SUBSCRIBER_QUESTIONS_MAX 4
#define SUBSCRIBER_OWN_QUESTIONS_MAX 2
#define SUBSCRIBER_QUESTION_THREADS_MAX 8

struct subscriber;
struct subscribers;

/*
 * What all queries share. Make it once the hub has its store and before any
 * batch is admitted; free it after the subscribers and before the hub.
 */
struct subscribers *subscribers_new(const struct context *context);
void subscribers_free(struct subscribers *subscribers); /* which may be NULL */

/*
 * Borrows a connection that has the right to read. Returns NULL without memory.
 */
struct subscriber *subscriber_new(struct subscribers *subscribers,
				  struct ktr_connection *connection);
/*
 * Chooses the hub that the subscriber's next query reads: the main hub or the
 * triggers'.
 */
void subscriber_turn_to(struct subscriber *subscriber,
			struct subscribers *subscribers);
/* Call this before the connection is freed. `subscriber` may be NULL. */
void subscriber_free(struct subscriber *subscriber);

/*
 * Takes each KTR_FRAME_CURSOR and KTR_FRAME_QUERY, and answers or refuses it on
 * the connection. A query may follow one that has ended. Its answer tells only
 * of the hosts that match the globs in `hosts`.
 */
void subscriber_frame(struct subscriber *subscriber,
		      const struct ktr_frame *frame, const char *hosts);

/*
 * After a reload: ends a query that may tell of other hosts than these, and
 * closes its connection. A reader that follows then resumes with its new
 * rights.
 */
void subscriber_limit(struct subscriber *subscriber, const char *hosts);

/* Takes a KTR_FRAME_INTERRUPT. `subscriber` may be NULL. */
void subscriber_interrupt(struct subscriber *subscriber);

/* Call this from the connection's `writable` handler. */
void subscriber_writable(struct subscriber *subscriber);

/* For the status: what has been sent, and what waits. */
const struct ktr_tally *subscriber_sent(const struct subscriber *subscriber);
size_t subscriber_backlog_bytes(const struct subscriber *subscriber);

#endif
