/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The lines of "show ktr" and of verbose mode. Traced text is escaped. */
#ifndef KTR_CORE_SHOW_H
#define KTR_CORE_SHOW_H

#include "kernel/core/event.h"
#include "kernel/core/text.h"

/* Appends the console line for this debug.ktr.verbose level, and a newline. */
void ktr_show_verbose(struct ktr_text *out, enum ktr_writer writer,
		      const struct ktr_event *event, uint32_t level);

#endif
