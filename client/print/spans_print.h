/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints the answer of "spans", which is untrusted, as text or as JSON lines.
 */
#ifndef KTR_CLIENT_PRINT_SPANS_PRINT_H
#define KTR_CLIENT_PRINT_SPANS_PRINT_H

#include "client/view/ask.h"

/*
 * `call` has the options that say what to print, and the source for the
 * commands that come with each span.
 */
void spans_print(const struct invocation *call, const struct ask_result *result,
		 struct output *output);

#endif
