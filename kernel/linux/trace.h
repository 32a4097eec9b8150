/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The module's own code records through these functions where the macros will
 * not do: for an event that belongs to another task, and for a user's marker.
 */
#ifndef KTR_LINUX_TRACE_H
#define KTR_LINUX_TRACE_H

#include <linux/sched.h>

struct ktr_site;

/* A call whose event is credited to `task`. It does not test the site. */
void ktr_trace_as(const struct task_struct *task, struct ktr_site *site,
		  const uint64_t *args);

/* Records a marker. False if the masks left it out. */
bool ktr_trace_marker(uint64_t classes, const char *text);

#endif
