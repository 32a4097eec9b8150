/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A failure in words. Libraries never print: they fill in a ktr_error and
 * return a negative errno, and the caller that decides what to do prints the
 * line once.
 */
#ifndef KTR_UTIL_ERROR_H
#define KTR_UTIL_ERROR_H

#include <errno.h>

#include "kernel/core/text.h"

/* One line: the object, the cause and, where there is one, the remedy. */
struct ktr_error {
	char text[1024];
};

/* Fills *error, which may be NULL, and returns `code`, a negative errno. */
int ktr_fail(struct ktr_error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* As ktr_fail(), with errno as the code and its text after a colon. */
int ktr_fail_errno(struct ktr_error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

static inline int ktr_fail_memory(struct ktr_error *error)
{
	(void)ktr_fail(error, -ENOMEM, "out of memory");
	return -ENOMEM;
}

/*
 * The parsers in kernel/core give their reasons as a ktr_text. This is one that
 * writes straight into *error, which must not be NULL, for use as an argument:
 *
 *	status = ktr_mask_parse(text, bytes, &mask, KTR_WHY(error));
 */
#define KTR_WHY(error) ktr_error_as_text(error, &(struct ktr_text){ 0 })
struct ktr_text *ktr_error_as_text(struct ktr_error *error,
				   struct ktr_text *text);

#endif
