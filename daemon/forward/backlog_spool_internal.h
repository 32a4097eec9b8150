/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What backlog_spool.c, which feeds the send queue, shares with
 * spool_checkpoint.c, which knows where to resume.
 */
#ifndef KTR_DAEMON_FORWARD_BACKLOG_SPOOL_INTERNAL_H
#define KTR_DAEMON_FORWARD_BACKLOG_SPOOL_INTERNAL_H

#include "daemon/forward/backlog.h"
#include "daemon/forward/checkpoint.h"
#include "daemon/forward/spool_reader.h"

/*
 * BEHIND    -> JOINING    a read reaches the end of the files
 * JOINING   -> FINISHING  the hub's barrier is reached
 * FINISHING -> LIVE       a read reaches the end of the files again
 * any       -> BEHIND     a batch finds no room or no link, the link fails or
 *                         refuses the origin, the filter's choice changes, or
 *                         the spool recovers from a failed write
 */
enum origin_state {
	ORIGIN_BEHIND,	  /* reading the spool, and ignoring the hub */
	ORIGIN_JOINING,	  /* holding the hub's batches */
	ORIGIN_FINISHING, /* holding them, and reading the spool */
	ORIGIN_LIVE,	  /* queueing the hub's batches */
};

struct spool_origin {
	struct forward_origin base;
	struct spool_backlog *backlog;
	enum origin_state state;
	TAILQ_ENTRY(spool_origin) due_link;
	bool due;		 /* it waits for its turn to be read */
	bool write_failed;	 /* while the origin relied on the spool */
	uint64_t failed_session; /* the newest that the spool has refused */
	uint64_t missed_session; /* `failed_session` at the last barrier */
	uint64_t epoch;		 /* a change makes a read under way stale */
	struct ktr_store_pos queued;
	struct ktr_store_pos acknowledged;
	struct ktr_store_pos settled; /* the end of what is synced */
	struct ktr_store_pos saved;   /* in the checkpoint */
	uint64_t behind_bytes;	      /* an estimate, for the status */
	struct ktr_ledger *seen; /* what was queued since the last rewind */
	/* The acknowledged pieces of the batch after `acknowledged`, or NULL.
	 */
	struct ktr_ledger *pieces;
	struct hub_barrier barrier;
	struct send_entries held;
};

struct spool_backlog {
	struct backlog base;
	TAILQ_HEAD(, spool_origin) due;
	size_t held_cost;
	struct spool_reader reader; /* a worker has it while it has an origin */
	struct job read_job;
	uint64_t read_epoch;
	struct event *read_retry;
	struct checkpoint checkpoint;
	void (*on_loaded)(void *context);
	void *loaded_context;
	bool loaded;
	bool ever_connected;
};

static inline struct hub *hub_of(const struct spool_origin *origin)
{
	return origin->backlog->base.task->context->hub;
}

static inline struct ktr_store_pos later(struct ktr_store_pos one,
					 struct ktr_store_pos other)
{
	return ktr_store_pos_compare(one, other) > 0 ? one : other;
}

/* In backlog_spool.c: the backlog's `get_origin`. */
struct forward_origin *spool_get_origin(struct backlog *backlog,
					const char *name);

/* In spool_checkpoint.c. Returns false without memory. */
bool spool_checkpoint_init(struct spool_backlog *backlog);
/* The backlog's `load`. */
bool spool_checkpoint_load(struct backlog *base, void (*loaded)(void *context),
			   void *context);
/* Moves an origin's positions as far as is safe, and has them saved. */
void spool_checkpoint_advance(struct spool_origin *origin);
/* Has the checkpoint saved, if the origin's position in it is out of date. */
void spool_checkpoint_update(struct spool_origin *origin);
void spool_checkpoint_forget_pieces(struct spool_origin *origin);
/* The send queue's `delivered` and `acknowledged`. */
void spool_checkpoint_delivered(void *owner, const struct send_entry *entry);
void spool_checkpoint_acknowledged(void *owner, struct forward_origin *base,
				   struct ktr_store_pos pos);

#endif
