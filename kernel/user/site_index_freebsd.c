/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file implements site_index.h for FreeBSD, where the pid serves as the
 * lock, as it does for an image.
 */
#include "kernel/user/site_index.h"

#include "kernel/user/os.h"
#include "port.h"

static bool holder_is_gone(const struct ktr_listed_process *process,
			   uint64_t holder)
{
	const struct ktr_image image = { .pid = (uint32_t)holder,
					 .ended = process->ended };

	return holder != 0 && ktr_os_life_is_over(&image);
}

bool ktr_listed_take(struct ktr_listed_process *process, bool unused)
{
	const uint64_t holder = ktr_atomic_load(&process->lock[0]);

	return (unused || holder_is_gone(process, holder)) &&
	       ktr_atomic_cas(&process->lock[0], holder,
			      (uint64_t)ktr_os_pid());
}

void ktr_listed_take_first(struct ktr_listed_process *process)
{
	ktr_atomic_store(&process->lock[0], (uint64_t)process->pid);
}

bool ktr_listed_is_over(const struct ktr_listed_process *process)
{
	return holder_is_gone(process, ktr_atomic_load(&process->lock[0]));
}
