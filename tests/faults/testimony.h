/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a witness says that it recorded, in a mapped file named after its pid.
 * No code of the product touches it, and it outlives SIGKILL.
 */
#ifndef KTR_TESTS_TESTIMONY_H
#define KTR_TESTS_TESTIMONY_H

#include "tests/tools/checkable.h"

#define TESTIMONY_THREADS 4

/* The counts differ, by one, only if the thread was killed inside a call. */
struct testimony {
	uint64_t begun[TESTIMONY_THREADS];
	uint64_t returned[TESTIMONY_THREADS];
};

/* An event is "event THREAD INDEX CHECK", in ring THREAD, at number INDEX. */
static inline uint32_t testimony_check(uint32_t pid, uint32_t thread,
				       uint64_t index)
{
	return checkable_number(pid * TESTIMONY_THREADS + thread, index);
}

#endif
