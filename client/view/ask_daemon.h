/* SPDX-License-Identifier: BSD-2-Clause */
/* Has a ktrd run a question, so that only the answer crosses the network. */
#ifndef KTR_CLIENT_VIEW_ASK_DAEMON_H
#define KTR_CLIENT_VIEW_ASK_DAEMON_H

#include "client/view/ask_plan.h"
#include "client/view/view.h"

/*
 * Takes the filter, the certificates and `windows` from the options. Appends
 * the packed answer, and fills the rest of *result.
 */
int ask_daemon(const char *target, const struct ktr_view_options *options,
	       const struct ask_plan *plan, struct ktr_answer *answer,
	       struct ask_result *result, struct ktr_error *error);

#endif
