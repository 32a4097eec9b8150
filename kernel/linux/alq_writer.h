/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* ALQ: events go to rings of their own, which a thread empties into a file. */
#ifndef KTR_LINUX_ALQ_WRITER_H
#define KTR_LINUX_ALQ_WRITER_H

#include "kernel/core/alq.h"
#include "kernel/linux/rings.h"

/* For its limit and counters, which outlast ktr_alq_stop. */
extern struct ktr_alq ktr_alq_writer;

/* Callers take turns. Each does nothing if ALQ is already as it asks. */
int ktr_alq_start(const char *path, uint32_t depth, struct ktr_text *why);
/* Returns once the file has every event and is on the disk. */
void ktr_alq_stop(void);

/* The rest is for the record path, with interrupts off. */

/* True if the event is the writer's own doing, and is to be left out. */
bool ktr_alq_ignores(const struct task_struct *task);
/* As ktr_alq_admits, and counts a refusal. */
bool ktr_alq_has_room(const struct ktr_ring *ring, uint32_t words);
void ktr_alq_committed(const struct ktr_ring *ring);

#endif
