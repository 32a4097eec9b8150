/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Says why a command found no events. An empty result has many causes, such as
 * a mask, a filter or the wrong source, and silence would leave the user to
 * guess. Each function prints one line with the cause and the remedy.
 */
#ifndef KTR_CLIENT_VIEW_EXPLAIN_H
#define KTR_CLIENT_VIEW_EXPLAIN_H

#include "client/cli/command.h"
#include "client/view/view.h"
#include "kernel/core/mask.h"
#include "proto/filter/filter.h"

void explain_empty(const struct invocation *call, const struct ktr_view *view,
		   const struct ktr_filter *filter);

/* Says which mask kept a marker from being recorded. */
void explain_unrecorded(const struct invocation *call,
			const struct ktr_mask *classes);

#endif
