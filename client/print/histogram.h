/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Prints a histogram from an answer, with a bin for each power of two. The
 * message is untrusted, and may be NULL for an empty one.
 */
#ifndef KTR_CLIENT_PRINT_HISTOGRAM_H
#define KTR_CLIENT_PRINT_HISTOGRAM_H

#include "client/cli/output.h"
#include "proto/query/histogram.h"

enum histogram_unit {
	HISTOGRAM_NUMBERS,
	HISTOGRAM_NANOSECONDS,
};

/* Prints an indented line for each bin: its range, its count and a bar. */
void histogram_print(struct output *output, const Ktr__Pb__Histogram *histogram,
		     enum histogram_unit unit);

/*
 * Appends a JSON array with `from`, `to` and `count` for each bin that is not
 * empty. The bound that is nearer to zero belongs to the bin.
 */
void histogram_print_json(struct output *output,
			  const Ktr__Pb__Histogram *histogram);

#endif
