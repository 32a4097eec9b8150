/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This header has the per-thread state that the fast path (call.c) shares with
 * the slow path (trace.c). One comparison of `key` with the control file's
 * generation tells a call that the thread has a ring, that it is not inside
 * another call, and that no tunable has changed.
 */
#ifndef KTR_USER_WRITER_H
#define KTR_USER_WRITER_H

#include <ktr/call.h>

#include "kernel/core/ring.h"

/*
 * A thread's key is a generation or one of these values. It starts as SLOW.
 *
 * - SLOW or a generation -> BUSY: a call begins.
 * - BUSY -> a generation: the call ends, and the next may take the fast path.
 * - BUSY -> SLOW: the call ends, and the settings need the slow path.
 * - A generation -> SLOW: the thread forks outside a call.
 */
#define KTR_KEY_SLOW (UINT64_MAX - 1)
#define KTR_KEY_BUSY UINT64_MAX

#define ktr_compiler_barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)

struct ktr_writer_state {
	/* The control's generation, while calls may take the fast path. */
	uint64_t key;
	struct ktr_ring *ring;
	const uint32_t *cpu;
	/* The stamps that the ring's anchor serves. */
	uint64_t first_stamp, stamps;
};

/* Any other TLS model may allocate at first use, even in a signal handler. */
#define KTR_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/*
 * This is libktr's only thread-local word, since all the plugins of a process
 * share little room for such words. Until its first event, a thread points at a
 * state that all share, whose key stays SLOW.
 */
extern __attribute__((visibility("hidden")))
KTR_THREAD_LOCAL struct ktr_writer_state *ktr_writer;

/* Makes the threads' states, and returns their memory, or NULL. */
const void *ktr_writers_start(void);
size_t ktr_writers_bytes(void);
/* Ends the watch for exiting threads, before the library's code goes. */
void ktr_writers_stop(void);
/* In the child of a fork: leaves the parent's stream, and its other threads. */
void ktr_writers_fork(void);

/*
 * The marker of a site of ktr_log, which gets only a ration of the site table.
 * If that is used up, the call only sets the site's handle to KTR_SITE_REFUSED.
 */
#define KTR_SITE_RATIONED 1
#define KTR_SITE_REFUSED ((uint64_t)KTR_SITE_INVALID)

/* Records any call, in any state, and opens the fast path if it can. */
void ktr_trace_slow(struct ktr_site *site, const uint64_t *args);

#endif
