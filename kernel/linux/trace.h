/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the module's own code may ask of the record path, beside the macros. */
#ifndef KTR_LINUX_TRACE_H
#define KTR_LINUX_TRACE_H

#include <linux/sched.h>

/*
 * Credits this CPU's events that carry a string to `task`, until called with
 * NULL. Interrupts must stay off in between.
 */
void ktr_trace_as(struct task_struct *task);

/* Records a marker. False if the masks left it out. */
bool ktr_trace_marker(uint64_t classes, const char *text);

#endif
