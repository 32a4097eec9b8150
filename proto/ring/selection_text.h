/* SPDX-License-Identifier: BSD-2-Clause */
/* Says in two short texts what a host's sources record, for its row of hosts.
 */
#ifndef KTR_RING_SELECTION_TEXT_H
#define KTR_RING_SELECTION_TEXT_H

#include "proto/ring/switch.h"

/*
 * Appends the masks in force, taken together, and the rules that a mask cannot
 * show. Returns the number of those. Neither text changes as a rule ages.
 */
uint32_t ktr_sources_describe(struct ktr_sources sources,
			      struct ktr_text *mask_text,
			      struct ktr_text *rules_text);

#endif
