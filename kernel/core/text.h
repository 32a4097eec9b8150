/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Text built in a caller's buffer. What does not fit is counted, not written.
 */
#ifndef KTR_CORE_TEXT_H
#define KTR_CORE_TEXT_H

#include "port.h"

struct ktr_text {
	char *data;
	size_t capacity;
	size_t length; /* never above capacity; there is no NUL */
	bool truncated;
};

static inline struct ktr_text ktr_text_over(char *data, size_t capacity)
{
	return (struct ktr_text){ .data = data, .capacity = capacity };
}

static inline void ktr_text_add(struct ktr_text *text, const char *bytes,
				size_t count)
{
	if (count > text->capacity - text->length) {
		count = text->capacity - text->length;
		text->truncated = true;
	}
	memcpy(text->data + text->length, bytes, count);
	text->length += count;
}

static inline void ktr_text_add_string(struct ktr_text *text, const char *s)
{
	ktr_text_add(text, s, strlen(s));
}

/* Ends the text with a NUL, in place of its last byte if it is full. */
const char *ktr_text_string(struct ktr_text *text);

#endif
