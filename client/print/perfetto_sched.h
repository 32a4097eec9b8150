/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads the events of a kernel's scheduler, for perfetto_cpus.h to draw. They
 * are tracefs's tracepoints, or the "thread" states of ktr.ko and of FreeBSD.
 */
#ifndef KTR_CLIENT_PRINT_PERFETTO_SCHED_H
#define KTR_CLIENT_PRINT_PERFETTO_SCHED_H

#include "client/print/graph_message.h"
#include "client/print/perfetto_cpus.h"

/*
 * Takes any event of a kernel, with its message. Returns 1 if it has drawn the
 * event and 0 if it has not, or fails as cpus_find() does.
 */
int sched_add_event(struct cpus *cpus, struct machine *machine,
		    const struct ktr_view_item *item,
		    const struct graph *graph);

/* Tests for a graph macro whose id is a thread's, as the scheduler's are. */
bool sched_names_thread(const struct graph *graph);

#endif
