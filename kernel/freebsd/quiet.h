/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Who caused an event. Reading events causes more, so those of readers must not
 * hurry anyone: that is what keeps an idle machine idle.
 */
#ifndef KTR_FREEBSD_QUIET_H
#define KTR_FREEBSD_QUIET_H

#include "port.h"

#define KTR_QUIET_MAX 16

enum ktr_cause {
	KTR_CAUSE_READER,  /* a quiet process */
	KTR_CAUSE_KERNEL,  /* a kernel thread: the background */
	KTR_CAUSE_PROCESS, /* any other */
	KTR_CAUSES,
};

/*
 * *claim is a descriptor's hold on a place in the list, and starts as NULL.
 * Claiming points it at the calling process, or fails with -EUSERS.
 */
int ktr_quiet_claim(pid_t **claim);
void ktr_quiet_release(pid_t *claim);

/* For a process's p_pid and p_flag. Any context. */
enum ktr_cause ktr_quiet_cause(pid_t pid, int flags);

#endif
