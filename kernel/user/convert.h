/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The arguments of %ls and %m become plain strings at the call, so that a
 * reader needs to know neither this system's wchar_t nor its error numbers.
 */
#ifndef KTR_USER_CONVERT_H
#define KTR_USER_CONVERT_H

#include "kernel/core/record.h"
#include "kernel/core/text.h"

/* A character more than is kept, so that a cut shows, and a NUL. */
#define KTR_CONVERTED_BYTES (KTR_STRING_MAX + 4 + 1)

struct ktr_converted {
	uint64_t args[KTR_ARGS_MAX];
	char texts[KTR_ARGS_MAX][KTR_CONVERTED_BYTES];
};

/* As in printf(3), a precision counts bytes and splits no character. */
void ktr_convert_wide(struct ktr_text *text, const wchar_t *wide,
		      int32_t precision);
void ktr_convert_error(struct ktr_text *text, int number);

/*
 * For a plan with KTR_HANDLE_CONVERTED: points the record at arguments in
 * *room. Call it once, with errno as the caller left it. Async-signal-safe.
 */
void ktr_convert(struct ktr_record *record, struct ktr_converted *room);

#endif
