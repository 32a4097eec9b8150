/* SPDX-License-Identifier: BSD-2-Clause */
/* What sites.awk makes of sites.tsv, once for each tracer. */
#ifndef KTR_BENCH_PLAYBACK_H
#define KTR_BENCH_PLAYBACK_H

#include <stdint.h>

union argument {
	uint64_t number;
	const char *text;
};

/* For each site, the letters of its arguments' kinds. */
extern const char *const site_kinds[];
extern const uint32_t site_count;

void site_call(uint32_t site, const union argument *a);

#endif
