/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Private memory takes the place of the page that has gone, so the interrupted
 * call can finish.
 */
#include "kernel/user/truncation.h"

#include <sys/mman.h>
#include <unistd.h>

#include <ktr/gate_user.h>

#include "kernel/user/process_state.h"
#include "kernel/user/writer.h"
#include "port.h"

static const struct ktr_arena *guarded_arena;
static const struct ktr_control *guarded_control;
static uintptr_t page_bytes;

static bool is_within(uintptr_t address, const void *start, uint64_t bytes)
{
	return address - (uintptr_t)start < bytes;
}

static bool page_replace(uintptr_t address)
{
	/* A child of fork may have mapped the file again. */
	const struct ktr_ringfile *file =
		ktr_atomic_load_acquire(&ktr_process_state.file);
	const struct ktr_arena *arena =
		file != NULL ? &file->arena : guarded_arena;

	if (arena != NULL &&
	    is_within(address, arena->first,
		      ktr_unit_offset(ktr_atomic_load(&arena->units)))) {
		ktr_atomic_store(&ktr_process_state.truncated, 1);
		/* The fast path would go on in the new page, which none reads.
		 */
		ktr_atomic_store(&ktr_writer->stamps, 0);
	} else if (!is_within(address, guarded_control,
			      KTR_CONTROL_FILE_BYTES) &&
		   !is_within(address, ktr_gate_page, sizeof(ktr_gate_page))) {
		return false;
	}
	return mmap((void *)(address & ~(page_bytes - 1)), page_bytes,
		    PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		    0) != MAP_FAILED;
}

bool ktr_truncation_repair(const siginfo_t *info)
{
	return (info->si_code == BUS_ADRERR || info->si_code == BUS_OBJERR) &&
	       page_replace((uintptr_t)info->si_addr);
}

void ktr_truncation_guard(const struct ktr_arena *arena,
			  const struct ktr_control *control)
{
	guarded_arena = arena;
	guarded_control = control;
	page_bytes = (uintptr_t)getpagesize();
}
