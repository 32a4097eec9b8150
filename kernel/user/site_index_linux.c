/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file implements site_index.h for Linux. A robust mutex needs no system
 * call, and works across pid namespaces. As with ktr_os_life_lock, it is never
 * unlocked.
 */
#include "kernel/user/site_index.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>

#include "kernel/user/os.h"
#include "port.h"

_Static_assert(sizeof(pthread_mutex_t) <=
		       sizeof(((struct ktr_listed_process *)NULL)->lock),
	       "the lock is a mutex");

bool ktr_listed_take(struct ktr_listed_process *process, bool unused)
{
	pthread_mutex_t *lock = (pthread_mutex_t *)process->lock;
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

/* glibc's mutex starts with the word that the kernel knows. */
static uint32_t lock_word(const struct ktr_listed_process *process)
{
	return ktr_atomic_load((const uint32_t *)process->lock);
}

/* Another thread might end long before its process. */
void ktr_listed_take_first(struct ktr_listed_process *process)
{
	if (ktr_os_tid() == process->pid && lock_word(process) == 0)
		(void)ktr_listed_take(process, true);
}

bool ktr_listed_is_over(const struct ktr_listed_process *process)
{
	return (lock_word(process) & FUTEX_OWNER_DIED) != 0;
}
