/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Prints a reading's items as lines, with their colour and the marks of
 * context, for the verbs that share a format.
 */
#ifndef KTR_CLIENT_PRINT_LINES_EXPORT_H
#define KTR_CLIENT_PRINT_LINES_EXPORT_H

#include "client/view/reading_verbs.h"
#include "kernel/core/show.h"

/* Adds the line of "show" for the reading's last item. */
void lines_export_show(struct reading *reading,
		       const struct ktr_view_item *item,
		       enum ktr_show_form form);

/* These print the lines of "export", to the end or until a write fails. */
void lines_export_text(struct reading *reading);
void lines_export_json(struct reading *reading);

#endif
