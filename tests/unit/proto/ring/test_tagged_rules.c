/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The renewal of a tail's rule is not recorded as a change. These tests check
 * that no other change can pass for one.
 */
#include <errno.h>

#include "proto/format/frame.h"
#include "proto/ring/switch.h"
#include "proto/util/value.h"
#include "tests/unit/support/suite.h"

#define ACTION(name) KTR__PB__RULE__ACTION__##name

enum outcome {
	REFUSED,
	UNCHANGED,
	CHANGED
};

static enum outcome send_tagged(struct ktr_source *source,
				Ktr__Pb__Rule__Action action,
				Ktr__Pb__Selector selector, uint64_t seconds)
{
	Ktr__Pb__Rule rule = KTR__PB__RULE__INIT;
	Ktr__Pb__SiteList *answer;
	struct ktr_error error;
	bool changed;
	int status;

	rule.action = action;
	rule.selector = &selector;
	rule.duration_ns = seconds * KTR_NS_PER_SECOND;
	rule.tag = 7;
	status = ktr_sources_switch((struct ktr_sources){ &source, 1 }, &rule,
				    &changed, &answer, &error);
	ktr_message_free(answer);
	ck_assert_msg(status == 0 || status == -EINVAL, "%s", error.text);
	return changed ? CHANGED : status == 0 ? UNCHANGED : REFUSED;
}

static struct ktr_source *open_rings(void)
{
	struct ktr_source *source;
	struct ktr_error error;

	ck_assert_msg(ktr_source_open(&source, suite_directory(),
				      KTR_SOURCE_CREATE, &error) == 0,
		      "%s", error.text);
	return source;
}

START_TEST(only_the_same_selector_is_a_renewal)
{
	struct ktr_source *source = open_rings();
	Ktr__Pb__Selector selector = KTR__PB__SELECTOR__INIT;

	selector.classes = "lock,cache";
	ck_assert_int_eq(send_tagged(source, ACTION(ENABLE), selector, 60),
			 CHANGED);
	ck_assert_int_eq(send_tagged(source, ACTION(ENABLE), selector, 60),
			 UNCHANGED);
	selector.classes = "all";
	ck_assert_int_eq(send_tagged(source, ACTION(ENABLE), selector, 60),
			 CHANGED);
	selector.file = "net.c";
	ck_assert_int_eq(send_tagged(source, ACTION(ENABLE), selector, 60),
			 CHANGED);
	selector.line = 12;
	ck_assert_int_eq(send_tagged(source, ACTION(ENABLE), selector, 60),
			 CHANGED);
	ck_assert_int_eq(send_tagged(source, ACTION(ENABLE), selector, 60),
			 UNCHANGED);
	selector.classes = "net";
	ck_assert_int_eq(send_tagged(source, ACTION(REMOVE), selector, 0),
			 CHANGED);
	ck_assert_int_eq(send_tagged(source, ACTION(REMOVE), selector, 0),
			 UNCHANGED);
	ktr_source_close(source);
}
END_TEST

START_TEST(a_tagged_rule_only_enables_and_soon_ends)
{
	struct ktr_source *source = open_rings();
	const Ktr__Pb__Selector any = KTR__PB__SELECTOR__INIT;

	ck_assert_int_eq(send_tagged(source, ACTION(ENABLE), any, 60), CHANGED);
	ck_assert_int_eq(send_tagged(source, ACTION(ENABLE), any, 0), REFUSED);
	ck_assert_int_eq(send_tagged(source, ACTION(ENABLE), any, 61), REFUSED);
	ck_assert_int_eq(send_tagged(source, ACTION(DISABLE), any, 60),
			 REFUSED);
	ck_assert_int_eq(send_tagged(source, ACTION(RESET), any, 60), REFUSED);
	ktr_source_close(source);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_test(tests, only_the_same_selector_is_a_renewal);
	tcase_add_test(tests, a_tagged_rule_only_enables_and_soon_ends);
}
