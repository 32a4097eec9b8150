/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Doubles are added into a fixed-point number that is wide enough for all of
 * them. Its limbs hold 32 bits in 64, so carries can wait for many additions.
 */
#include "proto/query/sum.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define LIMB_BITS 32
#define LIMBS 72
/* Two limbs stay empty below the least double, so rounding can read them. */
#define LEAST_BIT (2 * LIMB_BITS)
#define UNIT_BIT (LEAST_BIT + 1074)
#define PENDING_MAX (1 << 24)

struct ktr_real_sum {
	int64_t limbs[LIMBS];
	double infinities;
	uint32_t pending; /* additions since the last carry */
};

/* Leaves 32 bits in each limb but the last, which has the sign. */
static void carry(struct ktr_real_sum *sum)
{
	for (size_t i = 0; i + 1 < LIMBS; i++) {
		sum->limbs[i + 1] += sum->limbs[i] >> LIMB_BITS;
		sum->limbs[i] &= UINT32_MAX;
	}
	sum->pending = 0;
}

static void add_bits(struct ktr_real_sum *sum, uint64_t bits, int64_t sign,
		     unsigned int position)
{
	int64_t *limb = &sum->limbs[position / LIMB_BITS];
	const unsigned int shift = position % LIMB_BITS;
	const uint64_t upper = bits >> (LIMB_BITS - shift);

	limb[0] += sign * (int64_t)(bits << shift & UINT32_MAX);
	limb[1] += sign * (int64_t)(upper & UINT32_MAX);
	limb[2] += sign * (int64_t)(upper >> LIMB_BITS);
	if (++sum->pending == PENDING_MAX)
		carry(sum);
}

static bool make_reals(struct ktr_sum *sum)
{
	if (sum->reals == NULL)
		sum->reals = calloc(1, sizeof(*sum->reals));
	return sum->reals != NULL;
}

int ktr_sum_add_real(struct ktr_sum *sum, double number)
{
	const uint64_t one = UINT64_C(1) << 52;
	unsigned int exponent;
	uint64_t bits;

	if (!make_reals(sum))
		return -ENOMEM;
	memcpy(&bits, &number, sizeof(bits));
	exponent = (unsigned int)(bits >> 52 & 0x7ff);
	if (isinf(number))
		sum->reals->infinities += number;
	else
		add_bits(sum->reals, bits % one + (exponent > 0 ? one : 0),
			 number < 0 ? -1 : 1,
			 LEAST_BIT + exponent - (exponent > 0));
	return 0;
}

int ktr_sum_merge(struct ktr_sum *into, const struct ktr_sum *from)
{
	into->integers = ktr_wide_add(into->integers, from->integers);
	if (from->reals == NULL)
		return 0;
	if (!make_reals(into))
		return -ENOMEM;
	for (size_t i = 0; i < LIMBS; i++)
		into->reals->limbs[i] += from->reals->limbs[i];
	into->reals->infinities += from->reals->infinities;
	carry(into->reals);
	return 0;
}

/* Rounds a sum that has been carried, and is not negative. */
static double nearest(const int64_t limbs[LIMBS])
{
	int top = LIMBS - 1, shift;
	uint64_t bits, below;

	while (top >= 2 && limbs[top] == 0)
		top--;
	if (top < 2)
		return 0;
	shift = __builtin_clz((uint32_t)limbs[top]);
	below = (uint64_t)limbs[top - 2] << shift;
	bits = ((uint64_t)limbs[top] << LIMB_BITS | (uint64_t)limbs[top - 1])
		       << shift |
	       below >> LIMB_BITS;
	/* Any lower bit breaks a tie in the conversion of these 64. */
	bits |= (uint32_t)below != 0;
	for (int i = 0; i < top - 2; i++)
		bits |= limbs[i] != 0;
	return ldexp((double)bits, (top - 1) * LIMB_BITS - shift - UNIT_BIT);
}

double ktr_sum_real(const struct ktr_sum *sum)
{
	struct ktr_real_sum all = { 0 };

	if (sum->reals != NULL)
		all = *sum->reals;
	if (!isfinite(all.infinities))
		return all.infinities;
	add_bits(&all, sum->integers.low, 1, UNIT_BIT);
	add_bits(&all, sum->integers.high, 1, UNIT_BIT + 64);
	add_bits(&all, sum->integers.high >> 63, -1, UNIT_BIT + 128);
	carry(&all);
	if (all.limbs[LIMBS - 1] >= 0)
		return nearest(all.limbs);
	for (size_t i = 0; i < LIMBS; i++)
		all.limbs[i] = -all.limbs[i];
	carry(&all);
	return -nearest(all.limbs);
}

size_t ktr_sum_bytes(const struct ktr_sum *sum)
{
	return sum->reals != NULL ? sizeof(*sum->reals) : 0;
}

void ktr_sum_free(struct ktr_sum *sum)
{
	free(sum->reals);
	*sum = (struct ktr_sum){ 0 };
}
