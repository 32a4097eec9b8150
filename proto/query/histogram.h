/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Counts numbers in buckets, 64 to each power of two, so that a percentile is
 * within 0.8% of the true one. The result does not depend on the order in which
 * numbers are added or histograms merged. Functions that return an int fail
 * only with -ENOMEM, after which the histogram can only be freed.
 */
#ifndef KTR_QUERY_HISTOGRAM_H
#define KTR_QUERY_HISTOGRAM_H

#include <stdint.h>
#include <string.h>

#include "histogram.pb-c.h"

#define KTR_HISTOGRAM_BUCKETS (UINT32_C(1) << 18)
#define KTR_HISTOGRAM_BIN_MAX 2047 /* in a message; it holds infinity */

struct ktr_histogram_page;

/* A zeroed histogram is empty. */
struct ktr_histogram {
	struct ktr_histogram_page *pages;
	uint32_t page_count;
	uint32_t skew;	/* usually a page's key less its index */
	uint64_t count; /* of numbers */
};

/*
 * A number's bucket is its sign, its exponent and six more bits, arranged so
 * that buckets rise with their numbers. The number must not be NaN.
 */
static inline uint32_t ktr_histogram_bucket(double number)
{
	const uint32_t zero = KTR_HISTOGRAM_BUCKETS / 2;
	uint64_t bits;
	uint32_t magnitude;

	memcpy(&bits, &number, sizeof(bits));
	magnitude = (uint32_t)(bits >> 46) % zero;
	return bits >> 63 != 0 ? zero - 1 - magnitude : zero + magnitude;
}

int ktr_histogram_add_bucket(struct ktr_histogram *histogram, uint32_t bucket,
			     uint64_t count);

/* Adds one number to each of these buckets. */
int ktr_histogram_add_buckets(struct ktr_histogram *histogram,
			      const uint32_t *buckets, size_t count);

static inline int ktr_histogram_add(struct ktr_histogram *histogram,
				    double number)
{
	return ktr_histogram_add_bucket(histogram, ktr_histogram_bucket(number),
					1);
}

int ktr_histogram_merge(struct ktr_histogram *into,
			const struct ktr_histogram *from);
/* Leaves the histogram empty. */
void ktr_histogram_free(struct ktr_histogram *histogram);

/*
 * The memory held: 66 bytes for each power of two that has a number, and as
 * much again for each further byte of its largest count. That is about 1 KiB
 * for latencies, and at most 66 KiB for any 64-bit integers.
 */
size_t ktr_histogram_bytes(const struct ktr_histogram *histogram);

/*
 * Estimates the least number that `percent` of all do not exceed, or gives 0 if
 * there is none. Callers keep it within their exact minimum and maximum. For
 * integers, drop the fraction; those below 128 are then exact.
 */
double ktr_histogram_percentile(const struct ktr_histogram *histogram,
				unsigned int percent);

/* Initializes and fills a message. Free it even after a failure. */
int ktr_histogram_message(const struct ktr_histogram *histogram,
			  Ktr__Pb__Histogram *message);
void ktr_histogram_message_free(Ktr__Pb__Histogram *message);

#endif
