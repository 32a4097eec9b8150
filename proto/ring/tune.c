/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file joins the parser and printer of kernel/core/tunable.c to a source.
 * A value is read back after it is set, so that the caller sees what the source
 * really has.
 */
#include "proto/ring/tune.h"

#include <string.h>

#include "kernel/core/mask.h"
#include "proto/ring/switch.h"

_Static_assert(KTR_TUNE_TEXT_BYTES > KTR_PATH_BYTES &&
		       KTR_TUNE_TEXT_BYTES > KTR_CPUMASK_TEXT_BYTES,
	       "every value can be printed");

int ktr_tune_parse(enum ktr_tunable tunable, const char *text,
		   union ktr_value *value, struct ktr_error *error)
{
	char reason[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(reason, sizeof(reason));
	const int status =
		ktr_tunable_parse(tunable, text, strlen(text), value, &why);

	if (status == 0)
		return 0;
	return ktr_fail(error, status, "debug.ktr.%s: %s",
			ktr_tunable_name(tunable), ktr_text_string(&why));
}

struct ktr_mask ktr_mask_of_text(const char *text)
{
	struct ktr_mask mask = { 0 };
	struct ktr_error ignored;

	(void)ktr_mask_parse(text, strlen(text), &mask, KTR_WHY(&ignored));
	return mask;
}

char *ktr_mask_named_field(const struct ktr_mask *mask,
			   char buffer[KTR_MASK_TEXT_BYTES])
{
	struct ktr_text text = ktr_text_over(buffer, KTR_MASK_TEXT_BYTES);

	if (mask->count > 0)
		ktr_mask_print(mask, &text);
	ktr_text_string(&text);
	return buffer;
}

struct ktr_mask ktr_mask_of_fields(uint64_t bits, const char *named)
{
	return named[0] != '\0' ? ktr_mask_of_text(named)
				: (struct ktr_mask){ .bits = bits };
}

static int tune_read(struct ktr_source *source, enum ktr_tunable tunable,
		     char text[KTR_TUNE_TEXT_BYTES], uint32_t *rules,
		     struct ktr_error *error)
{
	struct ktr_text out = ktr_text_over(text, KTR_TUNE_TEXT_BYTES);
	union ktr_value value;
	int status = 0;

	*rules = 0;
	if (source != NULL && tunable == KTR_TUNE_MASK)
		status = ktr_source_mask_in_force(source, &value.mask, rules,
						  error);
	else if (source != NULL)
		status = ktr_source_get(source, tunable, &value, error);
	else
		ktr_tunable_default(tunable, &value);
	if (status == 0)
		ktr_tunable_print(tunable, &value, &out);
	ktr_text_string(&out);
	return status;
}

int ktr_source_tune(struct ktr_source *source, enum ktr_tunable tunable,
		    const char *text, struct ktr_tuned *tuned,
		    struct ktr_error *error)
{
	union ktr_value value = { 0 };
	int status = 0;

	tuned->old_value[0] = '\0';
	if (text != NULL) {
		status = tune_read(source, tunable, tuned->old_value,
				   &tuned->rules, error);
		if (status == 0)
			status = ktr_tune_parse(tunable, text, &value, error);
		if (status == 0)
			status = ktr_source_set(source, tunable, &value, 0,
						error);
	}
	return status != 0 ? status
			   : tune_read(source, tunable, tuned->value,
				       &tuned->rules, error);
}
