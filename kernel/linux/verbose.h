/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* debug.ktr.verbose: events also go to the console. */
#ifndef KTR_LINUX_VERBOSE_H
#define KTR_LINUX_VERBOSE_H

#include <linux/sched.h>

#include "kernel/core/record.h"
#include "kernel/core/text.h"

/* Callers take turns. Level 0 prints what is waiting, and cannot fail. */
int ktr_verbose_set(uint32_t level, struct ktr_text *why);

/* For the record path, with interrupts off. */
void ktr_verbose_add(const struct ktr_record *record, uint32_t words,
		     const struct task_struct *task);

#endif
