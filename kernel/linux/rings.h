/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each CPU's rings: their memory, resizing them, and copying them out. */
#ifndef KTR_LINUX_RINGS_H
#define KTR_LINUX_RINGS_H

#include <linux/percpu.h>

#include "kernel/core/ring.h"
#include "kernel/core/text.h"

/* Ring N's blocks are at (N + 1) << KTR_WINDOW_SHIFT, whatever its size. */
#define KTR_WINDOW_SHIFT 36

enum ktr_level {
	KTR_LEVEL_MAIN,
	KTR_LEVEL_NESTED, /* for an NMI or exception that finds the main busy */
	KTR_LEVELS,
};

/* Only its own CPU writes a lane, with interrupts off and `busy` set. */
struct ktr_lane {
	struct ktr_ring ring;
	uint64_t anchor_ticks;	     /* how long the ring's anchor holds */
	struct task_struct *subject; /* stands in for current, unless NULL */
	bool busy;
};

struct ktr_cpu {
	struct ktr_lane lanes[KTR_LEVELS];
	uint32_t number;
	bool enabled; /* by debug.ktr.cpumask */
};

DECLARE_PER_CPU(struct ktr_cpu, ktr_cpus);

static __always_inline void ktr_lane_enter(struct ktr_lane *lane)
{
	WRITE_ONCE(lane->busy, true);
	barrier();
}

static __always_inline void ktr_lane_leave(struct ktr_lane *lane)
{
	barrier();
	WRITE_ONCE(lane->busy, false);
}

static inline uint32_t ktr_rings_count(void)
{
	return num_possible_cpus() * KTR_LEVELS;
}

/* The largest `entries` that the memory cap allows; 0 if there is none. */
uint32_t ktr_rings_entries_max(void);

/*
 * Makes the rings, or resizes them while writers and readers run. A failure
 * changes nothing and is explained in *why. Callers must take turns.
 */
int ktr_rings_resize(uint32_t entries, struct ktr_text *why);

/* Frees the rings, if any. No writer or reader may be left. */
void ktr_rings_destroy(void);

/* As read(2), for an offset in or beyond the first ring's window. */
ssize_t ktr_rings_read(char __user *to, size_t bytes, uint64_t offset);

#endif
