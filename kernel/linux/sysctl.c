/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file builds the sysctl table from the list of tunables. One handler
 * serves them all and passes text to control.c, so that masks can be written by
 * name.
 */
#include "kernel/linux/sysctl.h"

#include <linux/slab.h>

#include "kernel/core/mask.h"
#include "kernel/core/tunable.h"
#include "kernel/linux/compat.h"
#include "kernel/linux/control.h"

static struct ctl_table entries[KTR_TUNABLES + 1];
static struct ctl_table_header *registration;

struct reading {
	union ktr_value value;
	char text[KTR_MASK_TEXT_BYTES]; /* a mask can be longer than a path */
};

static int read_value(enum ktr_tunable tunable, void *buffer, size_t *bytes,
		      loff_t *position)
{
	struct reading *reading = kmalloc(sizeof(*reading), GFP_KERNEL);
	struct ctl_table string = { .maxlen = sizeof(reading->text) };
	struct ktr_text text;
	int error;

	if (!reading)
		return -ENOMEM;
	error = ktr_control_get(tunable, &reading->value);
	if (!error) {
		text = ktr_text_over(reading->text, sizeof(reading->text));
		ktr_tunable_print(tunable, &reading->value, &text);
		string.data = (void *)ktr_text_string(&text);
		error = proc_dostring(&string, 0, buffer, bytes, position);
		/*
		 * Move to the end, or the next read could give the tail of a
		 * value that has since grown longer.
		 */
		if (*position > (loff_t)text.length)
			*position = sizeof(reading->text);
	}
	kfree(reading);
	return error;
}

static int handle(KTR_SYSCTL_CONST struct ctl_table *entry, int write,
		  void *buffer, size_t *bytes, loff_t *position)
{
	const enum ktr_tunable tunable = (uintptr_t)entry->extra1;
	int error = 0;

	if (!write)
		return read_value(tunable, buffer, bytes, position);
	/* A value comes in one write, though its newline may come later. */
	if (*position == 0)
		error = ktr_control_set_text(tunable, buffer, *bytes);
	else if (*skip_spaces(buffer) != '\0')
		error = -EINVAL;
	if (!error)
		*position += *bytes;
	return error;
}

int ktr_sysctl_register(void)
{
	size_t count = 0;

	for (uintptr_t tunable = 0; tunable < KTR_TUNABLES; tunable++) {
		if (!ktr_control_has(tunable))
			continue;
		entries[count++] = (struct ctl_table){
			.procname = ktr_tunable_name(tunable),
			.mode = ktr_tunable_writable(tunable) ? 0644 : 0444,
			.proc_handler = handle,
			.extra1 = (void *)tunable,
		};
	}
	registration = ktr_register_sysctl("debug/ktr", entries, count);
	return registration ? 0 : -ENOMEM;
}

void ktr_sysctl_unregister(void)
{
	unregister_sysctl_table(registration);
}
