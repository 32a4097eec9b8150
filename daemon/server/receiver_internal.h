/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * receiver.c handles a sender's frames and acknowledges its batches, and
 * receiver_queue.c takes each batch to the hub, in order.
 */
#ifndef KTR_DAEMON_SERVER_RECEIVER_INTERNAL_H
#define KTR_DAEMON_SERVER_RECEIVER_INTERNAL_H

#include "daemon/hub/context.h"
#include "daemon/server/receiver_repeats.h"
#include "daemon/server/receiver_rescue.h"
#include "daemon/server/session.h"
#include "proto/format/batch_queue.h"
#include "proto/net/parts.h"
#include "proto/util/map.h"

/* What one connection knows of an origin. */
struct receiver_origin {
	char name[KTR_NAME_BYTES];
	bool refused;
	bool receipt_due;
	bool searched_in_vain; /* the files lack something that the ledger has
				*/
	uint64_t last_number;  /* of its latest batch */
	struct ktr_store_pos search_from;
};

/* A batch on its way to the hub. Its `batch` is NULL if it is only counted. */
struct arrival {
	struct repeat repeat;
	struct receiver_origin *origin;
	size_t cost;
	bool forked;
	uint8_t parent[KTR_ID_BYTES]; /* its stream's id before the fork */
	STAILQ_ENTRY(arrival) link;
};

/* It outlives its session until its commits and its search are over. */
struct receiver {
	struct session *session; /* NULL once the connection has closed */
	const struct context *context;
	struct hub_producer producer;
	struct event *ack; /* lets the commits of one turn share an Ack */
	uint64_t key;	   /* of its struct outcome */
	struct ktr_map origins;
	struct receiver_origin *origin; /* NULL before the first Origin */
	bool ahead;			/* as that Origin said */
	struct ktr_parts parts;
	Ktr__Pb__Progress progress; /* the last one that the sender sent */
	bool progress_due;	    /* it has not been sent back yet */
	size_t refused_count;
	/* From an origin and a stream's id to the id that it is stored under.
	 */
	struct ktr_map forks;
	bool has_forked; /* it made a fork that the sender may not know of */
	bool disk_full;	 /* no later batch may be acknowledged */
	bool failed;	 /* likewise, and the connection is closing */
	bool hub_full;
	bool hurried; /* the sender asked for it, and the queue is not empty */
	STAILQ_HEAD(, arrival) queue;
	size_t queue_cost;
	struct ktr_batch_queue trimmed; /* gaps that may be a fork's */
	struct hub_barrier barrier;
	struct job job;
	struct repeat_search *search; /* NULL unless one is due or under way */
	struct rescue
		*rescue; /* NULL unless the first in the queue waits for it */
	/* These count batches, and none exceeds the one above it. */
	uint64_t received;
	uint64_t committed;
	uint64_t acknowledged;
	int64_t last_ns; /* of the last batch that was received */
};

static inline bool receiver_is_open(const struct receiver *receiver)
{
	return receiver->session != NULL &&
	       receiver->session->state == SESSION_SENDING;
}

/* In receiver.c. Counts a batch, and admits it unless it is NULL or refused. */
void receiver_admit(struct receiver *receiver, struct receiver_origin *origin,
		    struct ktr_batch *batch);
/* Closes the connection, so that the sender sends the rest again. */
void receiver_fail(struct receiver *receiver, int code);
/* Fails with -ELOOP for this host's own name, or -EACCES for lack of a right.
 */
int receiver_check_origin(const struct session *session, const char *origin,
			  struct ktr_error *why);
/* Pauses, resumes or hurries after the queue has changed. */
void receiver_review(struct receiver *receiver);

/* In receiver_poll.c. The host of the sender's own events, or NULL. */
const char *receiver_own_host(const struct session *session);
/* Tells the hub that the sender's own host is there. */
void receiver_note_heard(const struct receiver *receiver, bool caught_up);
/* The `poll` of the receiver's producer. */
void receiver_poll_cb(void *context);

/* In receiver_queue.c. Takes the reference to the batch, which may be NULL. */
void receiver_queue_add(struct receiver *receiver, struct ktr_batch *batch);
/* Takes the reference to a batch that was sent ahead, and so does not queue. */
void receiver_take_ahead(struct receiver *receiver, struct ktr_batch *batch);
bool receiver_queue_full(const struct receiver *receiver);
/* Drops what is queued. Returns false, and waits, if a worker is using it. */
bool receiver_queue_clear(struct receiver *receiver);
/* Adds a pair of stream ids. Returns 0 or -ENOMEM. */
int receiver_add_fork(struct receiver *receiver,
		      const struct receiver_origin *origin,
		      const uint8_t ids[2 * KTR_ID_BYTES]);

#endif
