/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions record an event whose format or place is known only at run
 * time, as in a project's own logging function or in another language. They are
 * for programs. Include <ktr/ktr.h>, not this file, and see ktr(3).
 */
#ifndef KTR_LOG_H
#define KTR_LOG_H

#include <stdarg.h>

#include <ktr/gate_user.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The file and the format are copied, and the file may be NULL. */
KTR_API void ktr_log(uint64_t classes, const char *file, int line,
		     const char *format, ...)
	__attribute__((format(printf, 4, 5)));
KTR_API void ktr_vlog(uint64_t classes, const char *file, int line,
		      const char *format, va_list arguments)
	__attribute__((format(printf, 4, 0)));

#ifdef __cplusplus
}
#endif

#endif
