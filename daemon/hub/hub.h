/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The hub is where all of the daemon's batches meet. Producers (inputs and
 * senders) admit batches through their origin's ledger; the hub appends them to
 * the store and then offers them to each consumer (forwards, queries and
 * triggers). Within an origin, a consumer therefore sees each sequence number
 * once and in order, from wherever it joined. Only the event loop calls these.
 */
#ifndef KTR_DAEMON_HUB_HUB_H
#define KTR_DAEMON_HUB_HUB_H

#include <event2/event.h>

#include "proto/filter/filter.h"
#include "proto/format/batch_queue.h"
#include "proto/net/message.h"
#include "proto/store/store.h"
#include "proto/util/containers.h"

/* Producers are paused while this many batches wait for their commit. */
#define HUB_COMMITS_MAX(origins) KTR_STORE_QUEUE_APPENDS(origins)

struct hub;

struct hub *hub_new(struct event_base *base);
/* Seals the files. All producers and consumers have left. `hub` may be NULL. */
void hub_free(struct hub *hub);

/* Opens the store, and blocks. Call it at most once, before any admission. */
int hub_open_store(struct hub *hub, const char *path,
		   const struct ktr_store_limits *limits, bool with_spool,
		   struct ktr_error *error);
/*
 * Opens the spool store, which keeps for the forwards what the store's filter
 * leaves out. It takes half of the open store's size limit. The call blocks.
 */
int hub_open_spool(struct hub *hub, struct ktr_error *error);
/* Undoes hub_open_spool, if it succeeded, before the loop has run again. */
void hub_abandon_spool(struct hub *hub);

/* Copies the open store's filter, or NULL. Nothing changes until hub_configure.
 */
int hub_prepare_filter(struct hub *hub, const struct ktr_filter *filter,
		       struct ktr_error *error);
/* Applies the limits, and the filter that was last prepared. */
void hub_configure(struct hub *hub, const struct ktr_store_limits *limits);

/* The store that queries read, or NULL. It lasts as long as the hub. */
struct ktr_store *hub_store(const struct hub *hub);
/* The store that forwards read: the spool store, else the store, else NULL. */
struct ktr_store *hub_spool(const struct hub *hub);
/* Why a store is failing, or "". */
const char *hub_store_error(const struct hub *hub);
/* The store's status, valid until the loop runs again; NULL without a store. */
Ktr__Pb__StoreStatus *hub_report(struct hub *hub);

/* Says that a batch is safe: synced or, with no store, acknowledged onward. */
struct hub_commit {
	struct hub_producer *producer;
	uint64_t serial;
	uint64_t number; /* as the producer gave it to hub_admit */
	int code;	 /* 0, or why the batch is not safe after all */
	uint8_t stream[KTR_ID_BYTES];
	STAILQ_ENTRY(hub_commit) link;
	STAILQ_ENTRY(hub_commit) producer_link;
};

/* An input or a sender. Its callbacks must not call hub_leave or hub_admit. */
struct hub_producer {
	/*
	 * Reports commits in order: one for each batch if `resends` is set, and
	 * otherwise one for each batch that ends a stream.
	 */
	void (*settled)(void *context, const struct hub_commit *commit);
	/* Reports that the store's queue has filled, or has room again. */
	void (*pressure)(void *context, bool full);
	/* Optional: asks the sender whether it is caught up. See hub_poll. */
	void (*poll)(void *context);
	void *context;
	bool resends; /* the producer sends again what was not committed */
	/* The hub sets the remaining fields. */
	uint64_t session; /* numbers a sender's connection; 0 for the rest */
	size_t commits;	  /* how many are still to be reported */
	STAILQ_HEAD(, hub_commit) unreported;
	TAILQ_ENTRY(hub_producer) link;
};

void hub_join(struct hub *hub, struct hub_producer *producer);
void hub_leave(struct hub *hub, struct hub_producer *producer);

/* Borrows the batch. If this fails, no commit is reported for the batch. */
int hub_admit(struct hub *hub, struct hub_producer *producer,
	      const char *origin, struct ktr_batch *batch, uint64_t number);

/*
 * Asks each sender whether it has sent all that it has read of its own host.
 * Producers pass the answers to hub_answer, after the batches that came first.
 */
void hub_poll(struct hub *hub);
void hub_answer(struct hub *hub, const char *origin, bool caught_up);
/* True while the producers are paused. */
bool hub_is_full(const struct hub *hub);

/* The ledger of what an input need not read again, or NULL. */
const struct ktr_ledger *hub_resume(const struct hub *hub, const char *origin);

/*
 * Has what was admitted made safe without the usual gathering. A consumer's
 * callback must not call it.
 */
void hub_hurry(struct hub *hub);

/* Blocks until the files have all that was admitted; reports the commits. */
void hub_flush(struct hub *hub);

/* Part of a forward, of a query or of the triggers. */
struct hub_consumer {
	/*
	 * Borrows the batch, unfiltered, and must not block: a consumer that
	 * has no room notes the loss or goes back to the spool. It may detach
	 * any consumer. The origin's name lasts as long as the hub.
	 */
	void (*batch)(void *context, const char *origin,
		      struct ktr_batch *batch);
	/*
	 * Optional: takes a sender's batch untrimmed, if the ledger has already
	 * had some of it. What is new in the batch is then offered as usual.
	 */
	void (*resent)(void *context, const char *origin,
		       struct ktr_batch *batch);
	/*
	 * Optional: takes the spool's WRITTEN and SETTLED events, whose tags
	 * are serials, and its FORGET events. Without a spool the hub makes a
	 * FORGET itself for each stream that it drops from a ledger.
	 */
	void (*spooled)(void *context, const struct ktr_store_event *event);
	/*
	 * Optional, and used only without a store: returns the first serial
	 * that the consumer's destination has not acknowledged, or UINT64_MAX.
	 */
	uint64_t (*owed)(void *context);
	/* Likewise: asks the destination to acknowledge soon. */
	void (*hurry)(void *context);
	/* Optional: takes what hub_answer was given. */
	void (*answer)(void *context, const char *origin, bool caught_up);
	void *context;
	TAILQ_ENTRY(hub_consumer) link;
};

void hub_attach(struct hub *hub, struct hub_consumer *consumer);
void hub_detach(struct hub *hub, struct hub_consumer *consumer);
/* A consumer calls this when the result of its `owed` may have changed. */
void hub_recount(struct hub *hub);

/*
 * Each admission takes the next serial, from 1, and a gap shares the serial of
 * the batch after it. This returns the last one, which inside a consumer's
 * callback is that of the batch on offer.
 */
uint64_t hub_serial(const struct hub *hub);
/* Inside a consumer's callback: the `session` of the batch's producer. */
uint64_t hub_offered_session(const struct hub *hub);
/*
 * Inside a consumer's callback: fails the admission with -EAGAIN, so that a
 * sender whose batches the spool refused reconnects and sends them again.
 */
void hub_ask_again(struct hub *hub);

/* The caller sets the first three fields, and zeroes the rest. */
struct hub_barrier {
	/* `status` is 0, or a negative errno if the disk failed. */
	void (*reached)(void *context, int status);
	void *context;
	bool filtered; /* also wait for the batches in the store's filter */
	bool waiting;
	uint64_t serial;
	TAILQ_ENTRY(hub_barrier) link;
};

/*
 * Calls back from the loop once all that has been admitted so far is in the
 * files. A reader that attaches a consumer, waits for this and then reads the
 * store misses nothing in between.
 */
void hub_await(struct hub *hub, struct hub_barrier *barrier);
/*
 * Appends the batches that wait for the store's filter, which a reader needs if
 * its barrier is not `filtered`. Fails with -ENOMEM.
 */
int hub_list_unfiltered(const struct hub *hub, struct ktr_batch_queue *out);
/* Does nothing unless the barrier is waiting. */
void hub_cancel(struct hub *hub, struct hub_barrier *barrier);

/* The origins seen so far; NULL after the last. Indexes never change. */
const char *hub_origin(const struct hub *hub, size_t index);
/* How far an origin has been admitted, or NULL. Clone the ledger to keep it. */
const struct ktr_ledger *hub_ledger(const struct hub *hub, const char *origin);
/*
 * The streams of which the store has refused something, as far as they had come
 * then, or NULL. A sender may have sent them again since.
 */
const struct ktr_ledger *hub_unstored(const struct hub *hub,
				      const char *origin);
/* The end of an origin's files in the spool, as last written or recovered. */
struct ktr_store_pos hub_spool_end(const struct hub *hub, const char *origin);
/* The end of what is synced of them. It moves before commits are reported. */
struct ktr_store_pos hub_spool_settled(const struct hub *hub,
				       const char *origin);

#endif
