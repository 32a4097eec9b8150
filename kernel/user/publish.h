/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A process publishes its calls in its arena's site index, since a reader could
 * not find them in a program that is another user's, is in a container or has
 * been replaced. These functions make no system call but futex, and may change
 * errno.
 */
#ifndef KTR_USER_PUBLISH_H
#define KTR_USER_PUBLISH_H

#include <ktr/gate_user.h>

/* Enters the process that has just made the ring file. */
void ktr_publish_start(void);
/* The parent calls the first of these, and the child the second. */
void ktr_publish_before_fork(void);
void ktr_publish_after_fork(void);
/* Says that the process is about to exit or exec, or takes that back. */
void ktr_publish_end(bool ended);

/* <ktr/object.h> calls these, with a word of the object that starts as 0. */
KTR_API void ktr_object_loaded(uint32_t *word);
KTR_API void ktr_object_unloaded(uint32_t *word);

#endif
