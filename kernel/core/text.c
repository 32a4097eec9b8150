/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/core/text.h"

const char *ktr_text_string(struct ktr_text *text)
{
	if (text->capacity == 0)
		return "";
	if (text->length == text->capacity) {
		text->length--;
		text->truncated = true;
	}
	text->data[text->length] = '\0';
	return text->data;
}
