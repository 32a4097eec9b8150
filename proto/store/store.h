/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The writing side of a store; spool.h and layout.h read one. Two threads of
 * its own write and sync, so open it after any fork. One thread, the event
 * loop, makes these calls, and none waits for the disk unless it says so.
 *
 * The store has its own ledger of what each origin's files hold. It drops
 * repeats, trims overlaps and writes a gap for any hole, so its files account
 * for each sequence number once whatever it is given.
 */
#ifndef KTR_STORE_STORE_H
#define KTR_STORE_STORE_H

#include <errno.h>

#include "proto/store/segment.h"

#define KTR_STORE_SIZE_MIN (64 * 1024) /* the smallest max_bytes */
#define KTR_STORE_ORIGINS_MAX 16384
#define KTR_STORE_OPEN_FILES_MAX 64
/*
 * Appends are written and synced together, once in this interval. It is shorter
 * while one origin brings KTR_STORE_BUSY_BYTES from one sync to the next.
 */
#define KTR_STORE_SYNC_INTERVAL_NS 1000000000
#define KTR_STORE_BUSY_INTERVAL_NS 200000000
#define KTR_STORE_BUSY_BYTES (128 * 1024)
/*
 * A sync writes at least a block for each origin that has brought anything. So
 * the interval is also at least this long for each origin of the last sync.
 */
#define KTR_STORE_ORIGIN_INTERVAL_NS 500000
/*
 * Large batches gain nothing by waiting for the sync. After a write they gather
 * only for this long, or up to this size.
 */
#define KTR_STORE_GATHER_NS 25000000
#define KTR_STORE_GATHER_BYTES (512 * 1024)
/*
 * The queue is full at either of these limits, and overflows at four times as
 * much.
 */
#define KTR_STORE_QUEUE_BYTES (4 * 1024 * 1024) /* not yet written */
#define KTR_STORE_QUEUE_APPENDS(origins)	/* not yet settled */ \
	(32768 + 16 * (uint64_t)(origins))
#define KTR_STORE_STATE_NAME_MAX 128
#define KTR_STORE_STATE_BYTES_MAX KTR_FRAME_BODY_MAX

struct ktr_store;

/* A limit that is 0 does not apply. */
struct ktr_store_limits {
	uint64_t rotate_bytes;
	int64_t rotate_ns;
	/*
	 * Counts all but directories that the caller keeps in the store, such
	 * as ".spool".
	 */
	uint64_t max_bytes;
	int64_t max_ns;
};

struct ktr_store_options {
	const char *path; /* made if missing, with its parents */
	struct ktr_store_limits limits;
	const struct ktr_io *io; /* NULL for the system's */
	/*
	 * Optional. Called before ktr_store_open returns, for each origin, with
	 * a ledger to clone and the end of its files. Non-zero fails the open.
	 */
	int (*recovered)(void *context, const char *origin,
			 const struct ktr_ledger *ledger,
			 struct ktr_store_pos end);
	void *context;
};

/*
 * Locks the store (-EBUSY if another holds it), recovers it and applies the
 * limits. It blocks. All that it recovered is synced.
 */
int ktr_store_open(struct ktr_store **result,
		   const struct ktr_store_options *options,
		   struct ktr_error *error);

/* Blocks until every append has settled. Their events are then waiting. */
void ktr_store_flush(struct ktr_store *store);

/* Flushes, seals the segments and frees the store, which may be NULL. */
void ktr_store_close(struct ktr_store *store);

/* Any thread may ask for the path, which is absolute, and for the id. */
const char *ktr_store_path(const struct ktr_store *store);
const uint8_t *ktr_store_id(const struct ktr_store *store); /* KTR_ID_BYTES */

/* Fails with -EINVAL, as opening does, for a cap below KTR_STORE_SIZE_MIN. */
int ktr_store_check_limits(const struct ktr_store_limits *limits,
			   struct ktr_error *error);
/* Takes limits that passed the check, and applies them soon. */
void ktr_store_set_limits(struct ktr_store *store,
			  const struct ktr_store_limits *limits);

/*
 * Queues a batch, taking its own reference. `tag` is the caller's, and comes
 * back in the append's two events. `generation` says what a failure means:
 *
 * 0 is for events that will not come again, such as a drain's. What cannot be
 * written becomes a KTR_LOSS_UNSTORED gap as soon as there is room, and what
 * overflows the queue a KTR_LOSS_BACKLOG gap.
 *
 * Any other is the number of a connection, higher for each new one, whose peer
 * resends what is not acknowledged. A failure leaves no gap. Instead every
 * later append to that origin fails too, until one comes from a newer
 * generation. So a collector appends each batch AS RECEIVED, even if its own
 * ledger calls it a repeat; acknowledges it when it settles with code 0; and on
 * any failure closes the connection. If the disk is full it may wait with that
 * until KTR_STORE_RESUMED, which comes when there is room for the batch.
 *
 * Fails, with no events to follow, with -ENOBUFS if the queue has overflowed,
 * -EINVAL for a bad origin, -EMFILE for one origin too many, or -ENOMEM.
 */
int ktr_store_append(struct ktr_store *store, const char *origin,
		     struct ktr_batch *batch, uint64_t generation,
		     uint64_t tag);

/*
 * Has retention delete all of an origin's segments soon. An append to that
 * origin before then withdraws the request.
 */
void ktr_store_expire(struct ktr_store *store, const char *origin);

/* True for the codes of a full disk. */
static inline bool ktr_store_lacks_room(int code)
{
	return code == -ENOSPC || code == -EDQUOT;
}

/* If this is true, pause the producers until KTR_STORE_ROOM. */
bool ktr_store_full(struct ktr_store *store);

enum ktr_store_event_kind {
	/*
	 * Every append has these two, in this order, and each kind comes in the
	 * order of the appends. With code 0, WRITTEN means that a spool can
	 * read the batch, and SETTLED that no power cut can take it.
	 */
	KTR_STORE_WRITTEN,
	KTR_STORE_SETTLED,
	KTR_STORE_ROOM,
	/*
	 * Retention has removed all that was left of a stream, so ledgers may
	 * forget it.
	 */
	KTR_STORE_FORGET,
	/*
	 * FAILING comes when writes begin to fail, and RESUMED when they work
	 * again.
	 */
	KTR_STORE_FAILING,
	KTR_STORE_RESUMED,
};

struct ktr_store_event {
	enum ktr_store_event_kind kind;
	int code;	    /* 0 or a negative errno */
	const char *origin; /* lasts as long as the store */
	uint64_t generation;
	uint64_t tag;
	/* The end of the origin's files after the write that had this append,
	 * failed or not. */
	struct ktr_store_pos next;
	uint8_t stream[KTR_ID_BYTES]; /* the batch's, or the one to forget */
	enum ktr_end end;	      /* the batch's */
	const char *text; /* FAILING: a line to log, until the next call */
};

/*
 * Ends the gathering of what has been appended so far, so that its WRITTEN or,
 * with a sync, its SETTLED events come at once. It does not block, and costs
 * next to nothing if they have come.
 */
void ktr_store_hurry(struct ktr_store *store, enum ktr_store_event_kind until);

/* Readable when events wait. Watch it with EV_READ | EV_PERSIST. */
int ktr_store_fd(const struct ktr_store *store);
/*
 * Takes the next event. Call it until it returns false, which also clears the
 * descriptor.
 */
bool ktr_store_next_event(struct ktr_store *store,
			  struct ktr_store_event *event);

/* The counters start at the open. */
struct ktr_store_stats {
	uint64_t bytes; /* what counts against max_bytes */
	uint64_t segments;
	uint64_t origins;
	uint64_t queued_bytes;
	struct ktr_tally written;
	uint64_t written_bytes;
	uint64_t syncs; /* sync groups */
	uint64_t failed_appends;
	uint64_t unstored_events; /* in failed appends of generation 0 */
	uint64_t expired_segments;
	bool failing;
};

void ktr_store_stats(struct ktr_store *store, struct ktr_store_stats *stats);

/*
 * These save and load small named files, such as a forward's checkpoint. A name
 * is of [A-Za-z0-9._-] and does not start with a dot. They BLOCK, and any
 * thread may call them. A save is atomic and synced. A load gives memory to
 * free(3), and fails with -ENOENT if nothing was saved or -EBADMSG if the file
 * is damaged.
 */
int ktr_store_save_state(struct ktr_store *store, const char *name,
			 const void *data, size_t bytes,
			 struct ktr_error *error);
/*
 * Saves without a sync. After a power cut, a load may give any state back to
 * that of the last ktr_store_save_state.
 */
int ktr_store_save_state_unsynced(struct ktr_store *store, const char *name,
				  const void *data, size_t bytes,
				  struct ktr_error *error);
int ktr_store_load_state(struct ktr_store *store, const char *name, void **data,
			 size_t *bytes, struct ktr_error *error);

#endif
