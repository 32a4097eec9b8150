/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An exact sum of 64-bit integers and doubles. It cannot overflow, and does not
 * depend on the order of its terms. Functions that return an int fail only with
 * -ENOMEM.
 */
#ifndef KTR_QUERY_SUM_H
#define KTR_QUERY_SUM_H

#include <stddef.h>
#include <stdint.h>

/* A 128-bit integer in two's complement. */
struct ktr_wide {
	uint64_t low, high;
};

static inline struct ktr_wide ktr_wide_add(struct ktr_wide a, struct ktr_wide b)
{
	const uint64_t low = a.low + b.low;

	return (struct ktr_wide){ low, a.high + b.high + (low < a.low) };
}

struct ktr_real_sum;

/* A zeroed sum is zero. */
struct ktr_sum {
	struct ktr_wide integers;
	struct ktr_real_sum *reals; /* NULL until a double is added */
};

/* The number must not be NaN. */
int ktr_sum_add_real(struct ktr_sum *sum, double number);
int ktr_sum_merge(struct ktr_sum *into, const struct ktr_sum *from);
/* The double that is nearest to the sum. Opposite infinities make NaN. */
double ktr_sum_real(const struct ktr_sum *sum);
size_t ktr_sum_bytes(const struct ktr_sum *sum);
void ktr_sum_free(struct ktr_sum *sum);

#endif
