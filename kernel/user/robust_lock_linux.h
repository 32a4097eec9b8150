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

/* A program has these only if it is built with ThreadSanitizer. */
/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the sanitizer's names */
int __tsan_mutex_pre_unlock(void *lock, unsigned int flags)
	__attribute__((weak));
void __tsan_mutex_post_unlock(void *lock, unsigned int flags)
	__attribute__((weak));
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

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
	if (status != 0 && status != EOWNERDEAD)
		return false;
	/*
	 * The sanitizer would think that each forked child holds the mutex too,
	 * and abort when a descendant takes it again.
	 */
	if (__tsan_mutex_pre_unlock != NULL) {
		(void)__tsan_mutex_pre_unlock(lock, 0);
		__tsan_mutex_post_unlock(lock, 0);
	}
	return true;
}

#endif
