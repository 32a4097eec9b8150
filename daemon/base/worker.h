/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Work that would stall the event loop runs in a pool of threads, and its
 * result comes back to the loop. A job should be a short step, such as reading
 * the next megabyte, and never wait for a peer: `done` submits it again when
 * there is room. Threads start on demand, and jobs start in order.
 *
 * The loop is made after evthread_use_pthreads(), so any thread may also wake
 * it with event_active().
 */
#ifndef KTR_DAEMON_BASE_WORKER_H
#define KTR_DAEMON_BASE_WORKER_H

#include <stdbool.h>

#include <event2/event.h>

#include "proto/util/containers.h"

#define WORKER_THREADS_MAX 4
/* Up to this many lengthy jobs each get a further thread. */
#define WORKER_LENGTHY_MAX 72

struct workers;

/*
 * The caller owns a job, and keeps it and its context until `done` is called.
 */
struct job {
	void (*run)(void *context); /* in a worker thread */
	/* On the loop, once for each submission. May free or submit the job. */
	void (*done)(void *context);
	void *context;
	bool lengthy; /* may take long, so it gets an extra thread */
	STAILQ_ENTRY(job) link;
};

/* Returns NULL if memory or threads have run out. */
struct workers *workers_new(struct event_base *base);

/*
 * Runs the jobs that are left and calls their `done`. So an owner that is
 * closed with a job under way only marks itself, and is freed by `done`.
 */
void workers_free(struct workers *workers);

/* Queues a job from the loop. It cannot fail, and never calls `done` itself. */
void workers_submit(struct workers *workers, struct job *job);

#endif
