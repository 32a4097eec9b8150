/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These tests check that a source with only a mask, as tracefs is, follows the
 * rules for whole classes.
 */
#include <ktr/class.h>

#include "kernel/core/rule.h"
#include "proto/ring/adapter.h"
#include "tests/unit/support/suite.h"

static struct ktr_source *source;
static uint64_t selected;

/* It cannot record KTR_VM. */
static int owner_set(void *context, enum ktr_tunable tunable,
		     const union ktr_value *value, struct ktr_error *error)
{
	(void)context;
	ck_assert_int_eq(tunable, KTR_TUNE_MASK);
	if ((value->mask.bits & KTR_VM) != 0)
		return ktr_fail(error, -EIO, "no such events");
	selected = value->mask.bits;
	return 0;
}

static void set_mask(uint64_t bits)
{
	const union ktr_value value = { .mask.bits = bits };

	ck_assert_int_eq(ktr_source_set(source, KTR_TUNE_MASK, &value, 0, NULL),
			 0);
}

static int add(struct ktr_rule rule)
{
	return ktr_source_switch(source, &rule, NULL);
}

static uint32_t rule_count(void)
{
	struct ktr_rules rules;
	uint64_t now_ns;

	ck_assert_int_eq(ktr_source_rules(source, &rules, &now_ns, NULL), 0);
	return rules.count;
}

static void begin(void)
{
	source = ktr_source_adapt("tracefs",
				  &(struct ktr_adapted){ .set = owner_set });
	set_mask(KTR_SCHED);
}

static void end(void)
{
	ktr_source_close(source);
}

START_TEST(a_timed_rule_gives_way_to_the_mask)
{
	ck_assert_int_eq(add((struct ktr_rule){ .action = KTR_RULE_ON,
						.classes.bits = KTR_NET,
						.duration_ns = 1000 }),
			 0);
	ck_assert_uint_eq(selected, KTR_SCHED | KTR_NET);
	while (rule_count() > 0)
		continue;
	ck_assert_uint_eq(selected, KTR_SCHED);
}
END_TEST

START_TEST(a_new_mask_ends_all_rules_but_that_of_a_tail)
{
	ck_assert_int_eq(add((struct ktr_rule){ .classes.bits = KTR_SCHED }),
			 0);
	ck_assert_int_eq(add((struct ktr_rule){ .action = KTR_RULE_ON,
						.classes.bits = KTR_NET,
						.tag = 7 }),
			 0);
	ck_assert_uint_eq(selected, KTR_NET);
	set_mask(KTR_SCHED);
	ck_assert_uint_eq(selected, KTR_SCHED | KTR_NET);
}
END_TEST

START_TEST(a_refused_rule_is_not_kept)
{
	ck_assert_int_eq(add((struct ktr_rule){ .classes.bits = KTR_ALL,
						.file = "net.c" }),
			 -EOPNOTSUPP);
	ck_assert_int_eq(add((struct ktr_rule){ .action = KTR_RULE_ON,
						.classes.bits = KTR_VM }),
			 -EIO);
	ck_assert_uint_eq(rule_count(), 0);
	ck_assert_uint_eq(selected, KTR_SCHED);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_checked_fixture(tests, begin, end);
	tcase_add_test(tests, a_timed_rule_gives_way_to_the_mask);
	tcase_add_test(tests, a_new_mask_ends_all_rules_but_that_of_a_tail);
	tcase_add_test(tests, a_refused_rule_is_not_kept);
}
