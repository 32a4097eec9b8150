/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A robust mutex in shared memory tells other processes that its holder has
 * died. It needs no system call, and works across pid namespaces. It is never
 * unlocked, because that follows pointers in the mutex, which anyone who can
 * write the file could have changed.
 */
#ifndef KTR_USER_ROBUST_LOCK_LINUX_H
#define KTR_USER_ROBUST_LOCK_LINUX_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

/* Makes the mutex first if it is `unused`. False if a live thread holds it. */
static inline bool ktr_robust_lock_take(pthread_mutex_t *lock, bool unused)
{
	pthread_mutexattr_t kind;
	int status;

	if (unused) {
		(void)pthread_mutexattr_init(&kind);
		(void)pthread_mutexattr_setpshared(&kind,
						   PTHREAD_PROCESS_SHARED);
		(void)pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
		(void)pthread_mutex_init(lock, &kind);
	}
	status = pthread_mutex_trylock(lock);
	return status == 0 || status == EOWNERDEAD;
}

#endif
