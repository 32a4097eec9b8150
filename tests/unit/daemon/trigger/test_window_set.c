/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These tests compare merged windows with a plain array of covered seconds, and
 * check that the budget bounds what is kept.
 */
#include "daemon/trigger/window_set.h"
#include "proto/util/value.h"
#include "tests/unit/support/suite.h"

#define SECONDS 400

static struct triggers triggers_of(int64_t budget_seconds)
{
	struct triggers triggers = { .count = 3 };

	for (size_t i = 0; i < triggers.count; i++)
		triggers.list[i] = (struct trigger){
			.before_ns = (int64_t)i * 3 * KTR_NS_PER_SECOND,
			.after_ns = KTR_NS_PER_SECOND,
			.budget_ns = budget_seconds * KTR_NS_PER_SECOND
		};
	return triggers;
}

START_TEST(windows_cover_exactly_the_reach_of_their_matches)
{
	const struct triggers triggers = triggers_of(3600);
	struct window_set window_set = { 0 };
	bool covered[SECONDS + 8] = { false };
	uint64_t seed = (uint64_t)_i;

	for (int match = 0; match < 60; match++) {
		const size_t trigger = suite_random(&seed) % triggers.count;
		const size_t second = 6 + suite_random(&seed) % SECONDS;

		ck_assert_int_ne(
			window_set_add(&window_set, &triggers, trigger,
				       (int64_t)second * KTR_NS_PER_SECOND,
				       (int64_t)second * KTR_NS_PER_SECOND, 0),
			WINDOW_REFUSED);
		for (size_t i = second - 3 * trigger; i <= second + 1; i++)
			covered[i] = true;
	}
	for (int64_t i = 0; i < SECONDS + 8; i++)
		ck_assert_int_eq(window_set_overlaps(&window_set,
						     i * KTR_NS_PER_SECOND,
						     i * KTR_NS_PER_SECOND),
				 covered[i]);
	for (size_t i = 1; i < window_set.count; i++)
		ck_assert_int_lt(window_set.windows[i - 1].end_ns,
				 window_set.windows[i].start_ns);
	window_set_clear(&window_set);
}
END_TEST

START_TEST(an_endless_storm_keeps_one_budget_an_hour)
{
	const struct triggers triggers = triggers_of(60);
	struct window_set window_set = { 0 };
	int64_t kept_ns = 0;

	for (int64_t tenth = 0; tenth < INT64_C(3) * 36000; tenth++)
		window_set_add(&window_set, &triggers, 0,
			       tenth * KTR_NS_PER_SECOND / 10,
			       tenth * KTR_NS_PER_SECOND / 10, 0);
	for (size_t i = 0; i < window_set.count; i++)
		kept_ns += window_set.windows[i].end_ns -
			   window_set.windows[i].start_ns;
	/* Three hours earn three budgets, and one is there at the start. */
	ck_assert_int_le(kept_ns / KTR_NS_PER_SECOND, 240);
	ck_assert_int_ge(kept_ns / KTR_NS_PER_SECOND, 235);
	window_set_clear(&window_set);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_loop_test(
		tests, windows_cover_exactly_the_reach_of_their_matches, 0, 20);
	tcase_add_test(tests, an_endless_storm_keeps_one_budget_an_hour);
}
