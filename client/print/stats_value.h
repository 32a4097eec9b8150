/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints and orders the values in an answer to `stats`, which are untrusted. */
#ifndef KTR_CLIENT_PRINT_STATS_VALUE_H
#define KTR_CLIENT_PRINT_STATS_VALUE_H

#include "kernel/core/text.h"
#include "proto/query/stats.h"

/*
 * Appends a value as JSON, or else as escaped text. NULL stands for one that is
 * missing. It takes at most JSON_GROWTH * KTR_MESSAGE_BYTES, and a few more.
 */
void stats_value_add(struct ktr_text *out, const Ktr__Pb__StatsValue *value,
		     bool json);

/* Orders values by their kinds, and then by size or by their bytes. */
int stats_value_compare(const Ktr__Pb__StatsValue *a,
			const Ktr__Pb__StatsValue *b);

#endif
