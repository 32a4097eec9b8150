/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A group can mix signed, unsigned and floating values from different sites, so
 * each extreme keeps its own type.
 */
#include "proto/query/summary.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define SIGN_BIT (UINT64_C(1) << 63)

static bool kind_is_signed(enum ktr_kind kind)
{
	return kind == KTR_KIND_I32 || kind == KTR_KIND_I64;
}

static ALWAYS_INLINE struct ktr_integers reduce(enum ktr_kind kind,
						const uint64_t *values,
						uint32_t *buckets, size_t count)
{
	/* With their signs flipped, signed values compare as unsigned ones. */
	const uint64_t flip = kind_is_signed(kind) ? SIGN_BIT : 0;
	uint64_t least = UINT64_MAX, most = 0;
	struct ktr_wide sum = { 0 };

	for (size_t i = 0; i < count; i++) {
		const uint64_t value = ktr_arg_number(kind, values[i]);

		least = (value ^ flip) < least ? value ^ flip : least;
		most = (value ^ flip) > most ? value ^ flip : most;
		sum = ktr_wide_add(
			sum,
			(struct ktr_wide){ value, 0 - ((value & flip) >> 63) });
		buckets[i] = ktr_histogram_bucket(
			flip != 0 ? (double)(int64_t)value : (double)value);
	}
	return (struct ktr_integers){ sum, least ^ flip, most ^ flip };
}

struct ktr_integers ktr_integers_reduce(enum ktr_kind kind,
					const uint64_t *values,
					uint32_t *buckets, size_t count)
{
	/* Each kind gets a loop of its own. */
	switch (kind) {
	case KTR_KIND_I32:
		return reduce(KTR_KIND_I32, values, buckets, count);
	case KTR_KIND_U32:
		return reduce(KTR_KIND_U32, values, buckets, count);
	case KTR_KIND_I64:
		return reduce(KTR_KIND_I64, values, buckets, count);
	default:
		return reduce(KTR_KIND_U64, values, buckets, count);
	}
}

static struct ktr_field_value number_of(uint8_t type, uint64_t bits)
{
	return (struct ktr_field_value){ .type = type, .natural = bits };
}

static double real_of(struct ktr_field_value number)
{
	if (number.type == KTR_VALUE_DOUBLE)
		return number.real;
	return number.type == KTR_VALUE_SIGNED ? (double)number.integer
					       : (double)number.natural;
}

static bool is_less(struct ktr_field_value a, struct ktr_field_value b)
{
	/* Integers that round to one double have one sign. */
	if (real_of(a) == real_of(b) && a.type != KTR_VALUE_DOUBLE &&
	    b.type != KTR_VALUE_DOUBLE)
		return a.natural < b.natural;
	return real_of(a) < real_of(b);
}

/* Call this before the histogram counts the new numbers. */
static void widen(struct ktr_summary *summary, struct ktr_field_value least,
		  struct ktr_field_value most)
{
	const bool first = summary->histogram.count == 0;

	if (first ||
	    is_less(least, number_of(summary->least_type, summary->least))) {
		summary->least = least.natural;
		summary->least_type = (uint8_t)least.type;
	}
	if (first ||
	    is_less(number_of(summary->most_type, summary->most), most)) {
		summary->most = most.natural;
		summary->most_type = (uint8_t)most.type;
	}
}

int ktr_summary_add_integers(struct ktr_summary *summary, enum ktr_kind kind,
			     const struct ktr_integers *integers,
			     const uint32_t *buckets, size_t count)
{
	const uint8_t type =
		kind_is_signed(kind) ? KTR_VALUE_SIGNED : KTR_VALUE_UNSIGNED;

	widen(summary, number_of(type, integers->least),
	      number_of(type, integers->most));
	summary->sum.integers =
		ktr_wide_add(summary->sum.integers, integers->sum);
	return ktr_histogram_add_buckets(&summary->histogram, buckets, count);
}

int ktr_summary_add_reals(struct ktr_summary *summary, const uint64_t *values,
			  size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct ktr_field_value number =
			number_of(KTR_VALUE_DOUBLE, values[i]);

		if (isnan(number.real)) {
			summary->nans++;
			continue;
		}
		widen(summary, number, number);
		if (ktr_sum_add_real(&summary->sum, number.real) != 0 ||
		    ktr_histogram_add(&summary->histogram, number.real) != 0)
			return -ENOMEM;
	}
	return 0;
}

int ktr_summary_merge(struct ktr_summary *into, const struct ktr_summary *from)
{
	into->nans += from->nans;
	if (from->histogram.count == 0)
		return 0;
	widen(into, number_of(from->least_type, from->least),
	      number_of(from->most_type, from->most));
	if (ktr_sum_merge(&into->sum, &from->sum) != 0)
		return -ENOMEM;
	return ktr_histogram_merge(&into->histogram, &from->histogram);
}

struct ktr_field_value ktr_summary_percentile(const struct ktr_summary *summary,
					      unsigned int percent)
{
	const struct ktr_field_value least =
		number_of(summary->least_type, summary->least);
	const struct ktr_field_value most =
		number_of(summary->most_type, summary->most);
	double estimate;
	char digits[32];

	if (percent == 0 || percent == 100)
		return percent == 0 ? least : most;
	estimate = ktr_histogram_percentile(&summary->histogram, percent);
	if (summary->sum.reals != NULL) {
		/* More digits would claim a precision that it does not have. */
		snprintf(digits, sizeof(digits), "%.4g", estimate);
		estimate = strtod(digits, NULL);
	}
	if (estimate <= real_of(least))
		return least;
	if (estimate >= real_of(most))
		return most;
	if (summary->sum.reals != NULL)
		return (struct ktr_field_value){ .type = KTR_VALUE_DOUBLE,
						 .real = estimate };
	return estimate < 0 ? number_of(KTR_VALUE_SIGNED,
					(uint64_t)(int64_t)estimate)
			    : number_of(KTR_VALUE_UNSIGNED, (uint64_t)estimate);
}

size_t ktr_summary_bytes(const struct ktr_summary *summary)
{
	return ktr_sum_bytes(&summary->sum) +
	       ktr_histogram_bytes(&summary->histogram);
}

void ktr_summary_free(struct ktr_summary *summary)
{
	ktr_sum_free(&summary->sum);
	ktr_histogram_free(&summary->histogram);
}
