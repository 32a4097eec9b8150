/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * FreeBSD's kernel has its own tracing macros, in <sys/ktr.h>, and this header
 * adds the one that they lack. A module that uses it needs
 * MODULE_DEPEND(NAME, ktrdev, 1, 1, 1).
 */
#ifndef KTR_BACKTRACE_FREEBSD_H
#define KTR_BACKTRACE_FREEBSD_H

#include <ktr/gate_freebsd.h>

void ktr_backtrace(uint64_t classes, const char *file, int line);

#ifdef KTR
/* Records the caller's stack. A tail call would leave the caller out of it. */
#define KTR_BACKTRACE(classes)                                                \
	do {                                                                  \
		const uint64_t ktr_taken_ = KTR_TAKEN_(classes, "backtrace"); \
                                                                              \
		if (ktr_taken_ != 0) {                                        \
			ktr_backtrace(ktr_taken_, __FILE__, __LINE__);        \
			__compiler_membar();                                  \
		}                                                             \
	} while (0)
#else
#define KTR_BACKTRACE(classes) ((void)0)
#endif

#endif
