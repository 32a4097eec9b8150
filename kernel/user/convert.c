/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file encodes wide strings as UTF-8 and looks up the text of errno. It
 * calls neither wcstombs nor strerror directly, because a tracing call may be
 * in a signal handler.
 */
#include "kernel/user/convert.h"

#include "kernel/user/os.h"

void ktr_convert_wide(struct ktr_text *text, const wchar_t *wide,
		      int32_t precision)
{
	const size_t most = precision >= 0 ? (size_t)precision : SIZE_MAX;

	while (text->length < most && text->length <= KTR_STRING_MAX &&
	       *wide != L'\0') {
		const size_t before = text->length;

		ktr_text_add_utf8(text, (uint32_t)*wide++);
		if (text->length > most) {
			text->length = before;
			return;
		}
	}
}

void ktr_convert_error(struct ktr_text *text, int number)
{
	const char *const known = ktr_os_error_text(number);

	ktr_text_add_string(text, known != NULL ? known : "Unknown error ");
	if (known == NULL)
		ktr_text_add_signed(text, number);
}

void ktr_convert(struct ktr_record *record, struct ktr_converted *room)
{
	const uint64_t handle = record->plan.handle;
	struct ktr_text text;
	uint32_t i;

	for (i = 0; i < record->nargs; i++) {
		const uintptr_t address = (uintptr_t)record->args[i];

		room->args[i] = record->args[i];
		if ((handle & KTR_HANDLE_WIDE(i)) == 0 ||
		    ktr_address_is_null(address))
			continue;
		text = ktr_text_over(room->texts[i], sizeof(room->texts[i]));
		ktr_convert_wide(&text, (const wchar_t *)address,
				 ktr_record_limit(record, i));
		room->args[i] = (uintptr_t)ktr_text_string(&text);
	}
	if ((handle & KTR_HANDLE_ERROR) != 0) {
		text = ktr_text_over(room->texts[i], sizeof(room->texts[i]));
		ktr_convert_error(&text, errno);
		room->args[record->nargs++] = (uintptr_t)ktr_text_string(&text);
	}
	record->args = room->args;
}
