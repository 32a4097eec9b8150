/* SPDX-License-Identifier: BSD-2-Clause */
/* This file implements site_index.h for Linux, with a robust mutex. */
#include "kernel/user/site_index.h"

#include <linux/futex.h>

#include "kernel/user/os.h"
#include "kernel/user/robust_lock_linux.h"
#include "port.h"

_Static_assert(sizeof(pthread_mutex_t) <=
		       sizeof(((struct ktr_listed_process *)NULL)->lock),
	       "the lock is a mutex");

bool ktr_listed_take(struct ktr_listed_process *process, bool unused)
{
	return ktr_robust_lock_take((pthread_mutex_t *)process->lock, unused);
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
