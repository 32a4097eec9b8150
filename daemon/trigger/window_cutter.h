/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Seeks the triggers' matches, and cuts out the windows around them. Each batch
 * is buffered for as long as a match could reach back to it. The output
 * accounts for every sequence number up to the last one kept, and marks those
 * between windows as filtered. The cutter knows nothing of the event loop or of
 * clocks, so that a worker can take each step.
 */
#ifndef KTR_DAEMON_TRIGGER_WINDOW_CUTTER_H
#define KTR_DAEMON_TRIGGER_WINDOW_CUTTER_H

#include "daemon/config/trigger_settings.h"
#include "proto/format/ledger_set.h"

/* How much later than a match another ring's events may still arrive. */
#define WINDOW_CUTTER_SETTLE_MS 250
/* How much later than its window's events a match may still arrive. */
#define WINDOW_CUTTER_LATENESS_MS 2000
/* How often hosts are polled, while a trigger watches spans or ends. */
#define WINDOW_CUTTER_POLL_MS 1000

struct window_cutter;

struct trigger_counts {
	uint64_t matches;
	uint64_t windows;
	uint64_t suppressed; /* matches beyond the budget */
	int64_t last_ns;     /* of the match that arrived last */
};

struct window_cutter_step {
	int64_t now_ms;
	bool last;	/* no more will come, so every window is ready */
	bool replaying; /* these batches were examined before a restart */
	bool polled;	/* a poll has been made since the last step */
	struct ktr_batch_queue in;
	/*
	 * These have a notice with the name of each host that has answered a
	 * poll. One that is caught up has no batches waiting beyond `in`.
	 */
	struct ktr_batch_queue caught_up, behind;
	/* The results, which add up until the caller clears them. */
	struct ktr_batch_queue out; /* batches, and notices for the log */
	struct trigger_counts counts[TRIGGERS_MAX];
	/* A freezing trigger that matched on our host, or NULL, and when. */
	const struct trigger *freezer;
	int64_t freezer_ns;
	/* When to take a step even if no batch comes, or INT64_MAX. */
	int64_t next_ms;
};

/*
 * `name` is our own host's, and must outlive the cutter. Returns NULL without
 * memory.
 */
struct window_cutter *window_cutter_new(const char *name);
/* `cutter` may be NULL. */
void window_cutter_free(struct window_cutter *cutter);

/*
 * Borrows the triggers and the store's path until the next call returns.
 * Windows stay; budgets refill. `store` is NULL unless it gets every batch.
 */
void window_cutter_configure(struct window_cutter *cutter,
			     const struct triggers *triggers,
			     size_t memory_bytes, const char *store);
/*
 * Tells the cutter what stored windows cover, so that it is not emitted again.
 */
int window_cutter_resume(struct window_cutter *cutter, const char *origin,
			 const struct ktr_ledger *ledger);
/*
 * Tells the cutter of a host's streams from before it watched them. After a
 * replay, the ledger also corrects what the replay has shown of them.
 */
void window_cutter_learn_streams(struct window_cutter *cutter,
				 const char *origin,
				 const struct ktr_ledger *ledger,
				 int64_t now_ms, bool replayed);

void window_cutter_step(struct window_cutter *cutter,
			struct window_cutter_step *step);

#endif
