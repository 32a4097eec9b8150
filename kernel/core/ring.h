/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A ring holds the newest events of one writer, and overwrites the oldest. This
 * is the writer's side; ring.c states the layout and the ordering. Because a
 * ring has one writer at a time, recording needs no atomic read-modify-write. A
 * port gives another ring to an interrupt or signal handler that finds its ring
 * in use.
 */
#ifndef KTR_CORE_RING_H
#define KTR_CORE_RING_H

#include <ktr/abi.h>

#include "port.h"

#define KTR_RING_BLOCKS_MIN 4

/* Where a ring's blocks are: for the writer, and in the image. */
struct ktr_ring_storage {
	uint64_t *data;
	uint64_t offset;
	uint32_t blocks;
};

struct ktr_ring {
	uint64_t *cursor; /* where the next record goes */
	uint64_t *limit;  /* the end of the open block */
	uint64_t head;
	struct ktr_ring_state *state;
	/* The stamp at which the anchor must be renewed. The port sets it. */
	uint64_t anchor_expiry;
	struct ktr_thread thread;
	struct ktr_anchor anchor;
	struct ktr_ring_storage storage;
	uint64_t base;
	uint64_t first_seq; /* of the open block */
	uint32_t index;	    /* of the open block */
};

/* The blocks that hold this many events; ktr(4) has the rule. */
uint32_t ktr_ring_blocks_for(uint32_t entries);

/* Starts an empty ring. The state must be zeroed. */
void ktr_ring_init(struct ktr_ring *ring, struct ktr_ring_state *state,
		   const struct ktr_ring_storage *storage, uint32_t flags);

/* Set the thread and the anchor of the events that follow. */
void ktr_ring_set_thread(struct ktr_ring *ring,
			 const struct ktr_thread *thread);
void ktr_ring_set_anchor(struct ktr_ring *ring,
			 const struct ktr_anchor *anchor);

/* Closes the open block and opens the next, over the oldest. */
void ktr_ring_advance(struct ktr_ring *ring);

static inline bool ktr_ring_fits(const struct ktr_ring *ring, uint32_t words)
{
	return (uintptr_t)ring->limit - (uintptr_t)ring->cursor >=
	       words * sizeof(uint64_t);
}

/*
 * Returns room for one event, which readers do not see until ktr_ring_commit.
 */
static inline uint64_t *ktr_ring_reserve(struct ktr_ring *ring, uint32_t words)
{
	if (__builtin_expect(!ktr_ring_fits(ring, words), 0))
		ktr_ring_advance(ring);
	return ring->cursor;
}

static inline void ktr_ring_commit(struct ktr_ring *ring, uint32_t words)
{
	const uint64_t head = ring->head + KTR_HEAD_EVENT + words;

	ring->cursor += words;
	ring->head = head;
	/* Pair A, with the reader's first load of the head. */
	ktr_atomic_store_release(&ring->state->head, head);
}

/* False if the port must lease a new anchor for this stamp. */
static inline bool ktr_ring_anchored(const struct ktr_ring *ring,
				     uint64_t stamp)
{
	return stamp - ring->anchor.stamp <
	       ring->anchor_expiry - ring->anchor.stamp;
}

/* The sequence number of the next event. */
static inline uint64_t ktr_ring_seq(const struct ktr_ring *ring)
{
	return ring->first_seq + KTR_HEAD_EVENTS(ring->head);
}

/* The index of the block that ktr_ring_advance would open. */
static inline uint32_t ktr_ring_next_index(const struct ktr_ring *ring)
{
	if (ring->head == 0 || ring->index + 1 == ring->storage.blocks)
		return 0;
	return ring->index + 1;
}

/*
 * Changes the storage's length in place. Either the ring is about to wrap, or
 * it is to wrap after the open block and lose the blocks beyond.
 */
void ktr_ring_set_length(struct ktr_ring *ring, uint32_t blocks);

/*
 * Marks the events so far as cleared. `clears` counts the source's clears. This
 * rests on no clock, since the cycle counter restarts after a suspend.
 */
void ktr_ring_mark_cleared(struct ktr_ring *ring, uint32_t clears);

/*
 * Moving to new storage keeps the ring's identity and its newest events.
 * ktr_ring_move_begin copies most of them and may run beside the writer.
 * ktr_ring_move_finish copies the rest and switches, and must exclude it. The
 * old storage is then the caller's to free, once no reader is copying from it.
 */
struct ktr_ring_move {
	struct ktr_ring_storage to;
	uint64_t base; /* the block at index 0 */
	uint64_t next; /* the first block not yet copied */
};

void ktr_ring_move_begin(struct ktr_ring_move *move,
			 const struct ktr_ring *ring,
			 const struct ktr_ring_storage *to);
void ktr_ring_move_finish(struct ktr_ring_move *move, struct ktr_ring *ring);

#endif
