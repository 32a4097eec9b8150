/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This header has what a traced process's threads and signal handlers share;
 * process.c sets it up. The functions are async-signal-safe and keep errno.
 */
#ifndef KTR_USER_PROCESS_STATE_H
#define KTR_USER_PROCESS_STATE_H

#include "kernel/user/ringfile.h"

struct ktr_process_state {
	struct ktr_ringfile *file;
	int start_failure; /* the errno that left it without a file */
	uint32_t pid;
	uint64_t born_ns;   /* by the monotonic clock; see ktr_rule_subject */
	uint32_t truncated; /* 1 once a part of the arena has gone */
	/* Its loss entry's serial number, plus its index and 1; or 0. */
	uint64_t loss_claim;
};

extern __attribute__((
	visibility("hidden"))) struct ktr_process_state ktr_process_state;

/* The ring file, or NULL if there is none or it has been cut short. */
struct ktr_ringfile *ktr_process_file(void);
/* This process's image in that file, or NULL before its first event. */
struct ktr_image *ktr_process_image(void);

/* False in a child of vfork, whose stores would change its parent's state. */
bool ktr_process_owns_state(void);

/* Counts an event that no ring could take. */
void ktr_process_drop(enum ktr_drop_kind kind);

#endif
