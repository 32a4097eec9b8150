/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Lists of rules, and the globs in them. A list leaves out what cannot matter,
 * so it is compared with a history that leaves out nothing.
 */
#include <fnmatch.h>

#include "kernel/core/path_glob.h"
#include "kernel/core/rule.h"
#include "tests/unit/support/suite.h"

#define STEPS 12

static struct ktr_rules rules;
static char reason[KTR_WHY_BYTES];
static uint64_t seed = 1;

static uint32_t below(size_t limit)
{
	return (uint32_t)(suite_random(&seed) % limit);
}

static struct ktr_mask mask_of(const char *text)
{
	struct ktr_text why = ktr_text_over(reason, sizeof(reason));
	struct ktr_mask mask;

	if (ktr_mask_parse(text, strlen(text), &mask, &why) != 0)
		ck_abort_msg("%s", ktr_text_string(&why));
	return mask;
}

static int apply(struct ktr_rule rule, const char *classes, const char *mask,
		 uint64_t now_ns)
{
	const struct ktr_mask known = mask_of(mask != NULL ? mask : "none");
	struct ktr_text why = ktr_text_over(reason, sizeof(reason));
	int status;

	rule.classes = mask_of(classes);
	status = ktr_rules_apply(&rules, &rule, mask != NULL ? &known : NULL,
				 now_ns, &why);
	ktr_text_string(&why);
	return status;
}

#define ON(...) ((struct ktr_rule){ .action = KTR_RULE_ON, __VA_ARGS__ })
#define OFF(...) ((struct ktr_rule){ .action = KTR_RULE_OFF, __VA_ARGS__ })

static bool fnmatch_of_a_tail(const char *glob, const char *path)
{
	while (fnmatch(glob, path, FNM_PATHNAME) != 0) {
		path = strchr(path, '/');
		if (path++ == NULL)
			return false;
	}
	return true;
}

START_TEST(globs_match_as_fnmatch_does)
{
	static const char *const items[] = { "a",    "b",    "/",
					     "*",    "?",    "[ab]",
					     "[!a]", "[]a]", "[0-b]",
					     "\\*",  "[a-]", "[[:digit:]]" };
	uint32_t matched = 0;

	for (int round = 0; round < 20000; round++) {
		char glob[64], path[8] = "";
		struct ktr_text text = ktr_text_over(glob, sizeof(glob));
		bool expected;

		for (uint32_t i = below(5); i < 5; i++)
			ktr_text_add_string(&text,
					    items[below(SUITE_COUNT(items))]);
		for (uint32_t i = 0, n = below(sizeof(path)); i < n; i++)
			path[i] = "aab/1*]-"[below(8)];
		expected = fnmatch_of_a_tail(ktr_text_string(&text), path);
		if (ktr_path_matches(glob, strlen(glob), path, strlen(path)) !=
		    expected)
			ck_abort_msg("'%s' and '%s'", glob, path);
		matched += expected;
	}
	ck_assert_uint_gt(matched, 1000);
}
END_TEST

static bool decides(const struct ktr_rules *list, const struct ktr_mask *mask,
		    const struct ktr_rule_subject *subject, uint64_t now_ns)
{
	return ktr_rules_decide(list, mask, subject, now_ns).on;
}

static void compare_with_history(const struct ktr_rules *history,
				 const struct ktr_mask *mask, uint64_t now_ns)
{
	const bool own = below(3) == 0;
	const struct ktr_rule_subject subject = {
		.classes = own ? KTR_MASK_OWN : KTR_GEN << below(2),
		.own_name = own ? "Cache" : NULL,
		.file = below(2) == 0 ? "../src/a.c" : "b.c",
		.line = 1 + below(2),
		.pid = 1 + below(2),
	};
	const struct ktr_site_verdict verdict =
		ktr_rules_decide(&rules, mask, &subject, now_ns);
	const uint64_t until_ns = verdict.until != NULL
					  ? ktr_rule_end_ns(verdict.until)
					  : KTR_RULE_FOR_EVER;
	const uint64_t gate = ktr_rules_gate(&rules, mask, now_ns);

	for (uint64_t at = now_ns; at < now_ns + 8; at++) {
		const bool on = decides(history, mask, &subject, at);

		if (on != decides(&rules, mask, &subject, at))
			ck_abort_msg("the list differs from its history");
		if (at <= until_ns && (on == verdict.on) != (at < until_ns))
			ck_abort_msg("the verdict changes at another time");
		if (on &&
		    ((gate & subject.classes) == 0 ||
		     (!own && ktr_rules_open(&rules, mask, &subject, at) == 0)))
			ck_abort_msg("the gate is shut to a site that is on");
	}
}

START_TEST(a_list_decides_as_its_whole_history_would)
{
	static const char *const masks[] = { "none",	  "all",   "all",
					     "net",	  "cache", "gen,cache",
					     "all,-cache" };
	static const char *const files[] = { "",	"",    "a.c",
					     "src/a.c", "b.c", "*.c" };
	static struct ktr_rules history;

	for (int round = 0; round < 300; round++) {
		const char *const mask_text = masks[below(SUITE_COUNT(masks))];
		const struct ktr_mask mask = mask_of(mask_text);

		rules.count = history.count = 0;
		for (uint64_t now_ns = 1; now_ns <= STEPS; now_ns++) {
			const char *classes =
				masks[1 + below(SUITE_COUNT(masks) - 1)];
			const char *file = files[below(SUITE_COUNT(files))];
			struct ktr_rule *rule = &history.rules[history.count++];

			*rule = (struct ktr_rule){ .made_ns = now_ns,
						   .classes =
							   mask_of(classes) };
			rule->action = below(2);
			rule->line = below(2) * below(3);
			rule->pid = below(2) * below(3);
			rule->duration_ns = (uint64_t)below(2) * below(7);
			memcpy(rule->file, file, strlen(file) + 1);
			if (apply(*rule, classes, mask_text, now_ns) != 0)
				ck_abort_msg("%s", reason);
			for (int i = 0; i < 4; i++)
				compare_with_history(&history, &mask, now_ns);
		}
	}
}
END_TEST

START_TEST(undoing_a_rule_leaves_none_unless_a_mask_may_differ)
{
	ck_assert_int_eq(apply(ON(.file = "a.c"), "all", "none", 1), 0);
	ck_assert_int_eq(apply(ON(.file = "b.c"), "all", "none", 2), 0);
	ck_assert_int_eq(apply(OFF(.file = "a.c"), "all", "none", 3), 0);
	ck_assert_uint_eq(rules.count, 1);
	ck_assert_int_eq(apply(OFF(.file = "b.c"), "all", NULL, 4), 0);
	ck_assert_uint_eq(rules.count, 1);
	ck_assert_uint_eq(rules.rules[0].action, KTR_RULE_OFF);
	ck_assert_int_eq(apply(OFF(.file = "c.c"), "all", "none", 5), 0);
	ck_assert_uint_eq(rules.count, 2);
}
END_TEST

START_TEST(a_tagged_rule_is_renewed_in_place_and_removed_alone)
{
	ck_assert_int_eq(
		apply(ON(.tag = 7, .duration_ns = 10), "net", "none", 1), 0);
	ck_assert_int_eq(
		apply(ON(.tag = 8, .duration_ns = 99), "net", "none", 2), 0);
	ck_assert_int_eq(apply(OFF(.line = 0), "net", "none", 3), 0);
	ck_assert_int_eq(
		apply(ON(.tag = 7, .duration_ns = 10), "net", "none", 9), 0);
	ck_assert_uint_eq(rules.count, 3);
	ck_assert_uint_eq(ktr_rule_left_ns(&rules.rules[0], 9), 10);
	ck_assert_uint_eq(ktr_rules_next_end(&rules, 9), 19);
	ck_assert_int_eq(
		apply((struct ktr_rule){ .action = KTR_RULE_REMOVE_CLASSES },
		      "all", "none", 10),
		0);
	ck_assert_int_eq(
		apply((struct ktr_rule){ .action = KTR_RULE_REMOVE, .tag = 7 },
		      "all", "none", 10),
		0);
	ck_assert_uint_eq(rules.count, 1);
	ck_assert_uint_eq(rules.rules[0].tag, 8);
}
END_TEST

START_TEST(a_pid_rule_does_not_pass_to_a_later_process)
{
	const struct ktr_mask none = { 0 };
	struct ktr_rule_subject subject = { .classes = KTR_NET,
					    .pid = 5,
					    .born_ns = 10 };

	ck_assert_int_eq(apply(ON(.pid = 5), "net", "none", 10), 0);
	ck_assert(decides(&rules, &none, &subject, 20));
	subject.born_ns = 11;
	ck_assert(!decides(&rules, &none, &subject, 20));
}
END_TEST

START_TEST(a_full_list_refuses_only_what_needs_room)
{
	for (uint32_t line = 1; line <= KTR_RULES_MAX; line++)
		ck_assert_int_eq(apply(ON(.line = line), "all", "none", 1), 0);
	ck_assert_int_eq(apply(ON(.line = 99), "all", "none", 2), -ENOSPC);
	ck_assert_ptr_nonnull(strstr(reason, "32 rules"));
	ck_assert_int_eq(apply(OFF(.line = 1), "all", "net", 2), 0);
	ck_assert_uint_eq(rules.count, KTR_RULES_MAX);
}
END_TEST

START_TEST(a_list_of_garbage_is_read_within_its_bounds_and_emptied)
{
	const struct ktr_mask none = { 0 };
	const struct ktr_rule_subject subject = { .classes = KTR_NET,
						  .file = "a.c" };

	memset(&rules, '[', sizeof(rules));
	for (size_t i = 0; i < KTR_RULES_MAX; i++) {
		rules.rules[i].action = KTR_RULE_ON;
		rules.rules[i].line = rules.rules[i].pid = 0;
	}
	ck_assert(!decides(&rules, &none, &subject, 1));
	ktr_rules_expire(&rules, 1);
	ck_assert_uint_eq(rules.count, 0);
}
END_TEST

static void begin(void)
{
	rules.count = 0;
}

void suite_fill(TCase *tests)
{
	tcase_add_checked_fixture(tests, begin, NULL);
	tcase_add_test(tests, globs_match_as_fnmatch_does);
	tcase_add_test(tests, a_list_decides_as_its_whole_history_would);
	tcase_add_test(tests,
		       undoing_a_rule_leaves_none_unless_a_mask_may_differ);
	tcase_add_test(tests,
		       a_tagged_rule_is_renewed_in_place_and_removed_alone);
	tcase_add_test(tests, a_pid_rule_does_not_pass_to_a_later_process);
	tcase_add_test(tests, a_full_list_refuses_only_what_needs_room);
	tcase_add_test(tests,
		       a_list_of_garbage_is_read_within_its_bounds_and_emptied);
}
