/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The formatter. It accepts any format with any arguments, in any context. */
#ifndef KTR_CORE_FORMAT_H
#define KTR_CORE_FORMAT_H

#include "kernel/core/event.h"
#include "kernel/core/shape.h"
#include "kernel/core/text.h"

/* Appends the message, unescaped. */
void ktr_format_message(struct ktr_text *out, enum ktr_dialect dialect,
			const struct ktr_site_info *site,
			const struct ktr_arg *args);

#endif
