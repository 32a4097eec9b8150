/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Events as lines on the console. */
#ifndef KTR_LINUX_CONSOLE_H
#define KTR_LINUX_CONSOLE_H

#include <linux/printk.h>

#include "kernel/core/text.h"

/* printk keeps little more of a line. */
#define KTR_CONSOLE_LINE_BYTES 960

/* At the mildest level that a kernel booted with "quiet" still shows. */
static inline void ktr_console_print(const struct ktr_text *line)
{
	printk(KERN_ERR "%.*s", (int)line->length, line->data);
}

#endif
