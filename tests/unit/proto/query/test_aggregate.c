/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests the parts of an aggregate: percentiles against sorted numbers, the
 * rounding of sums, and what becomes of groups that outgrow the memory.
 */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "proto/query/aggregate.h"
#include "tests/unit/support/suite.h"

#define NUMBERS 3000

static int rising(const void *one, const void *other)
{
	const double a = *(const double *)one, b = *(const double *)other;

	return (a > b) - (a < b);
}

START_TEST(percentiles_are_within_one_percent_also_after_a_merge)
{
	static double numbers[NUMBERS];
	struct ktr_histogram halves[2] = { 0 };
	uint64_t seed = (uint64_t)_i + 1;
	int failed = 0;

	/* The first rounds fill few buckets, whose counts then pass a byte. */
	for (size_t i = 0; i < NUMBERS; i++) {
		const int64_t digits =
			(int64_t)(suite_random(&seed) % (3U << 2 * _i)) - 1;
		uint32_t bucket;

		numbers[i] = ldexp((double)digits,
				   (int)(suite_random(&seed) % (1U << _i)) - 9);
		bucket = ktr_histogram_bucket(numbers[i]);
		failed |= ktr_histogram_add_buckets(&halves[i % 2], &bucket, 1);
	}
	ck_assert_int_eq(failed | ktr_histogram_merge(&halves[0], &halves[1]),
			 0);
	qsort(numbers, NUMBERS, sizeof(*numbers), rising);
	for (unsigned int percent = 1; percent <= 100; percent++) {
		const double exact = numbers[NUMBERS / 100 * percent - 1];

		ck_assert_double_le(
			fabs(ktr_histogram_percentile(&halves[0], percent) -
			     exact),
			fabs(exact) / 100);
	}
	ktr_histogram_free(&halves[0]);
	ktr_histogram_free(&halves[1]);
}
END_TEST

START_TEST(a_count_may_take_many_bytes)
{
	const uint64_t many = (UINT64_C(1) << 56) - 1;
	struct ktr_histogram histogram = { 0 };
	Ktr__Pb__Histogram message;

	ck_assert_int_eq(ktr_histogram_add_bucket(
				 &histogram, ktr_histogram_bucket(5), many),
			 0);
	ck_assert_int_eq(ktr_histogram_add(&histogram, 5), 0);
	ck_assert_int_eq(ktr_histogram_add(&histogram, -0.0), 0);
	ck_assert_int_eq(ktr_histogram_add(&histogram, 0.0), 0);
	ck_assert_int_eq(ktr_histogram_message(&histogram, &message), 0);
	ck_assert_uint_eq(message.n_bins, 2);
	ck_assert_int_eq(message.bins[0], 0);
	ck_assert_uint_eq(message.counts[0], 2);
	ck_assert_int_eq(message.bins[1], 1023 + 2);
	ck_assert_uint_eq(message.counts[1], many + 1);
	ktr_histogram_message_free(&message);
	ktr_histogram_free(&histogram);
}
END_TEST

static const struct {
	struct ktr_wide integers;
	double terms[3], sum;
} sums[] = {
	{ { 0, 0 }, { 0x1p53, 1, 0 }, 0x1p53 },
	{ { 0, 0 }, { 0x1p53, 1, 0x1p-900 }, 0x1p53 + 2 },
	{ { 0, 0 }, { -0x1p53, -1, -0x1p-900 }, -0x1p53 - 2 },
	{ { 0, 0 }, { DBL_MIN, -0x1p-1074, 0 }, DBL_MIN - 0x1p-1074 },
	{ { 0, 0 }, { DBL_MAX, DBL_MAX, 1 }, INFINITY },
	{ { 0, 0 }, { 0.1, 0.2, -0.3 }, 0x1p-55 },
	{ { UINT64_MAX, UINT64_MAX }, { 0.25, 0, 0 }, -0.75 },
	{ { 1, 1 }, { -0x1p64, 0.5, 0 }, 1.5 },
};

START_TEST(a_sum_is_rounded_once)
{
	struct ktr_sum sum = { .integers = sums[_i].integers }, last = { 0 };

	ck_assert_int_eq(ktr_sum_add_real(&sum, sums[_i].terms[0]), 0);
	ck_assert_int_eq(ktr_sum_add_real(&sum, sums[_i].terms[1]), 0);
	ck_assert_int_eq(ktr_sum_add_real(&last, sums[_i].terms[2]), 0);
	ck_assert_int_eq(ktr_sum_merge(&sum, &last), 0);
	ck_assert_double_eq(ktr_sum_real(&sum), sums[_i].sum);
	ktr_sum_free(&sum);
	ktr_sum_free(&last);
}
END_TEST

static int add_number(struct ktr_aggregate *aggregate, uint64_t id,
		      uint64_t value)
{
	static const char label[10000];
	const struct ktr_map_key key = { { id, 0 } };
	struct ktr_group *group = ktr_aggregate_find(aggregate, key);
	uint32_t bucket;
	const struct ktr_integers integers =
		ktr_integers_reduce(KTR_KIND_U64, &value, &bucket, 1);
	size_t bytes;

	if (group == NULL)
		group = ktr_aggregate_add(aggregate, key, label, sizeof(label));
	bytes = ktr_summary_bytes(&group->numbers);
	group->events++;
	if (ktr_summary_add_integers(&group->numbers, KTR_KIND_U64, &integers,
				     &bucket, 1) != 0)
		return -ENOMEM;
	return ktr_aggregate_grew(aggregate, group, bytes);
}

START_TEST(the_newest_groups_make_room_and_no_event_is_dropped)
{
	const uint64_t groups = 1100, bits = 20, each = (1U << bits) - 1;
	struct ktr_aggregate aggregate = { 0 };
	uint64_t merged;
	int failed = 0;

	for (uint64_t bit = 0; bit < bits; bit++) {
		for (uint64_t id = 0; id < groups; id++)
			failed |= add_number(&aggregate, id, 1U << bit);
		ck_assert_uint_le(aggregate.bytes, KTR_GROUPS_BYTES_MAX);
		ck_assert(bit > 0 || aggregate.count == groups);
	}
	ck_assert_int_eq(failed, 0);
	merged = groups - aggregate.count;
	ck_assert_uint_gt(merged, 0);
	for (uint64_t id = 0; id < groups; id++) {
		const struct ktr_group *group = ktr_aggregate_find(
			&aggregate, (struct ktr_map_key){ { id, 0 } });
		const uint64_t parts = id < groups - merged ? 1 : merged;

		failed |= group->events != parts * bits ||
			  group->numbers.histogram.count != parts * bits ||
			  group->numbers.sum.integers.low != parts * each ||
			  group->numbers.least != 1 ||
			  group->numbers.most != 1U << (bits - 1);
	}
	ck_assert_int_eq(failed, 0);
	ktr_aggregate_free(&aggregate);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_loop_test(
		tests, percentiles_are_within_one_percent_also_after_a_merge, 0,
		10);
	tcase_add_test(tests, a_count_may_take_many_bytes);
	tcase_add_loop_test(tests, a_sum_is_rounded_once, 0, SUITE_COUNT(sums));
	tcase_add_test(tests,
		       the_newest_groups_make_room_and_no_event_is_dropped);
}
