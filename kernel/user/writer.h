/* SPDX-License-Identifier: BSD-2-Clause */
/* What a thread's tracing calls (call.c) share with their slow path (trace.c).
 */
#ifndef KTR_USER_WRITER_H
#define KTR_USER_WRITER_H

#include <ktr/call.h>

#include "kernel/core/ring.h"

/* Values of a thread's key that no generation has. */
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

extern __attribute__((visibility("hidden")))
KTR_THREAD_LOCAL struct ktr_writer_state ktr_writer;

/* Records any call, in any state, and opens the fast path if it can. */
void ktr_trace_slow(struct ktr_site *site, const uint64_t *args);

#endif
