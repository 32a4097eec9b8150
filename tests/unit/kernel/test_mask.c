/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests masks that name own classes, and how a site table keeps those names.
 */
#include <stdio.h>

#include "kernel/core/mask.h"
#include "kernel/core/record.h"
#include "kernel/core/tunable.h"
#include "tests/unit/support/suite.h"

#define LONGEST "a234567890123456789012345678901"
#define TOO_LONG "a2345678901234567890123456789012"

static char reason[KTR_WHY_BYTES];

static int parse(const char *text, const struct ktr_known_classes *known,
		 struct ktr_mask *mask)
{
	struct ktr_text why = ktr_text_over(reason, sizeof(reason));
	const int status =
		ktr_mask_parse_known(text, strlen(text), known, mask, &why);

	ck_assert(!why.truncated);
	ktr_text_string(&why);
	return status;
}

static struct ktr_mask mask_of(const char *text)
{
	struct ktr_mask mask;

	ck_assert_msg(parse(text, NULL, &mask) == 0, "%s", reason);
	return mask;
}

static const char *printed(struct ktr_mask mask)
{
	static char buffer[KTR_MASK_TEXT_BYTES];
	struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));

	ktr_tunable_print(KTR_TUNE_MASK, &(union ktr_value){ .mask = mask },
			  &text);
	return ktr_text_string(&text);
}

static const char *const spellings[][2] = {
	{ "cache", "cache" },
	{ " Cache | LOCK ,cache\r\n", "lock,cache" },
	{ "my-db_2 " LONGEST, "my-db_2," LONGEST },
	{ "all,-cache", "all,-cache" },
	{ "net_rx,buffer_pool,proc-table", "net_rx,buffer_pool,proc-table" },
	{ "all,-sched,-cache,-net", "all,-net,-sched,-cache" },
	{ "0x8000000000000001,-cache", "gen,0x8000000000000000,-cache" },
	{ "OWN:io,own:cache", "own:io,cache" },
	{ "all,-own:network", "all,-own:network" },
	{ "cache,db,lock,-cache", "lock,db" },
	{ "cache,lock,-cache", "8" },
	{ "all,-cache,cache", "18446744073709551615" },
	{ "cache,all", "18446744073709551615" },
	{ "KTR_OWN,-cache", "0xfffffffc00000000,-cache" },
	{ "cache,-all,db", "db" },
};

START_TEST(names_are_parsed_and_printed)
{
	ck_assert_str_eq(printed(mask_of(spellings[_i][0])), spellings[_i][1]);
	ck_assert_str_eq(printed(mask_of(spellings[_i][1])), spellings[_i][1]);
}
END_TEST

static const char *const mistakes[][2] = {
	{ "cache,lokc", "(did you mean 'lock'?); use own:lokc if a program" },
	{ "io", "(did you mean 'bio'?); use own:io" },
	{ "scheduler1234567890123456789012", "(did you mean 'sched'?)" },
	{ "spare_2", "(did you mean 'spare2'?)" },
	{ "all-sched", "'all-sched' is not a class" },
	{ "KTR_CACHE", "'KTR_CACHE' is not a class" },
	{ "own:lock", "'own:lock' is not a class" },
	{ "own:", "'own:' is not a class" },
	{ "2pc", "'2pc' is not a class" },
	{ "my.cache", "'my.cache' is not a class" },
	{ TOO_LONG, "up to 31 letters" },
};

START_TEST(a_misspelling_is_still_refused)
{
	struct ktr_mask mask = mask_of("db");

	ck_assert_int_eq(parse(mistakes[_i][0], NULL, &mask), -EINVAL);
	ck_assert_msg(strstr(reason, mistakes[_i][1]) != NULL, "%s", reason);
	ck_assert_str_eq(printed(mask), "db");
}
END_TEST

static bool is_io(void *context, const char *name)
{
	(void)context;
	return strcmp(name, "io") == 0;
}

START_TEST(a_near_miss_passes_if_a_program_has_it)
{
	const struct ktr_known_classes known = { is_io, NULL };
	struct ktr_mask mask;

	ck_assert_int_eq(parse("IO,net", &known, &mask), 0);
	ck_assert_str_eq(printed(mask), "net,own:io");
	ck_assert_int_eq(parse("io,lokc", &known, &mask), -EINVAL);
}
END_TEST

START_TEST(the_most_names_fit_and_one_more_is_refused)
{
	char buffer[2 * KTR_MASK_TEXT_BYTES], name[64];
	struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));
	const struct ktr_mask more = mask_of("db");
	struct ktr_mask mask;

	ktr_text_add_string(&text, "lock");
	for (int i = 0; i < KTR_MASK_NAMES_MAX; i++) {
		snprintf(name, sizeof(name), ",own:net%028d", i);
		ktr_text_add_string(&text, name);
	}
	mask = mask_of(ktr_text_string(&text));
	ck_assert(!ktr_mask_add(&mask, &more));
	ck_assert_str_eq(printed(mask), buffer);
	ktr_text_add_string(&text, ",db");
	ck_assert_int_eq(parse(ktr_text_string(&text), NULL, &mask), -EINVAL);
	ck_assert_ptr_nonnull(strstr(reason, "may name 30 own classes"));
}
END_TEST

/* A set has a bit for each of these. The last stands for every other name. */
static const char *const members[] = { "gen", "cache", "db", "http", "other" };
#define SETS (1U << SUITE_COUNT(members))

static struct ktr_mask mask_of_set(unsigned int set)
{
	char buffer[128];
	struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));

	ktr_text_add_string(&text,
			    set >= SETS / 2 ? "0x8000000000000000" : "none");
	for (size_t i = 0; i + 1 < SUITE_COUNT(members); i++) {
		ktr_text_add_string(&text, (set >> i & 1) != 0 ? "," : ",-");
		ktr_text_add_string(&text, members[i]);
	}
	return mask_of(ktr_text_string(&text));
}

static unsigned int set_of(const struct ktr_mask *mask)
{
	unsigned int set = (mask->bits & KTR_GEN) != 0;

	for (size_t i = 1; i < SUITE_COUNT(members); i++)
		set |= (unsigned int)ktr_mask_has_name(mask, members[i]) << i;
	return set;
}

START_TEST(masks_combine_as_sets_do)
{
	for (unsigned int pair = 0; pair < SETS * SETS; pair++) {
		const unsigned int a = pair / SETS, b = pair % SETS;
		const struct ktr_mask left = mask_of_set(a),
				      right = mask_of_set(b);
		struct ktr_mask sum = left, rest = left;

		ck_assert(ktr_mask_add(&sum, &right) &&
			  set_of(&sum) == (a | b));
		ck_assert(ktr_mask_remove(&rest, &right) &&
			  set_of(&rest) == (a & ~b));
		ck_assert(ktr_mask_covers(&left, &right) == ((a & b) == b) &&
			  ktr_mask_overlaps(&left, &right) == ((a & b) != 0) &&
			  ktr_mask_equal(&left, &right) == (a == b) &&
			  (ktr_mask_gate(&rest) == 0) == ((a & ~b) == 0));
	}
}
END_TEST

static bool takes(const char *text, uint64_t classes, const char *own)
{
	const struct ktr_mask mask = mask_of(text);

	return ktr_mask_takes(&mask, classes,
			      (struct ktr_slice){ own, strlen(own) });
}

START_TEST(a_site_is_taken_by_any_of_its_classes)
{
	ck_assert(takes("db", KTR_MASK_OWN, "cache,db"));
	ck_assert(!takes("db", KTR_MASK_OWN, "db2"));
	ck_assert(takes("all,-cache", KTR_MASK_OWN, "cache,db"));
	ck_assert(!takes("all,-cache", KTR_MASK_OWN, "cache"));
	ck_assert(takes("all,-cache", KTR_MASK_OWN | KTR_NET, "cache"));
	ck_assert(!takes("0xffffffff", KTR_MASK_OWN, "cache"));
	/* Without names, the high bits are the plain numbers of 0.1.0. */
	ck_assert(takes("0x8000000000000000", KTR_MASK_OWN, ""));
	ck_assert(!takes("cache", KTR_ALL, ""));
}
END_TEST

START_TEST(a_list_is_the_same_in_any_order)
{
	static const char *const names[] = { "Db", "cache", "db2",
					     "DB", "lock",  "a b" };
	struct ktr_class_list list = { 0 };

	for (size_t i = 0; i < SUITE_COUNT(names); i++)
		ktr_class_list_add(
			&list, names[(i + (size_t)_i) % SUITE_COUNT(names)]);
	ck_assert_str_eq(list.text, "cache,db,db2,unnamed");
	ck_assert(ktr_class_list_is_valid(
		(struct ktr_slice){ list.text, list.bytes }));
}
END_TEST

static uint64_t table_words[128];

static uint32_t intern(const char *own)
{
	static uint32_t used, slots[16];
	struct ktr_site_table table = { .data = (uint8_t *)table_words,
					.used = &used,
					.capacity = sizeof(table_words),
					.slots = slots,
					.slot_count = SUITE_COUNT(slots) };
	const struct ktr_site_key key = { .classes = KTR_NET,
					  .file = "a.c",
					  .format = "hit",
					  .own_classes = { own, strlen(own) } };
	struct ktr_site_plan plan;

	ck_assert(ktr_site_intern(&table, &key, &plan));
	return (uint32_t)plan.handle;
}

static bool read_back(struct ktr_site_info *site, uint32_t id)
{
	return ktr_site_parse(site, table_words + id,
			      sizeof(table_words) - id * sizeof(uint64_t));
}

START_TEST(a_site_table_keeps_the_names)
{
	const uint32_t id = intern("cache,db");
	char buffer[KTR_CLASSES_TEXT_BYTES];
	struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));
	struct ktr_site_info site;

	ck_assert_uint_ne(intern("cache,dc"), id);
	ck_assert_uint_eq(intern("cache,db"), id);
	ck_assert(read_back(&site, id));
	ktr_classes_print(site.classes, site.own_classes, &text);
	ktr_text_add(&text, site.file, site.file_bytes);
	ktr_text_add(&text, site.format, site.format_bytes);
	ck_assert_str_eq(ktr_text_string(&text), "net,cache,dba.chit");
}
END_TEST

static const char *const forgeries[] = { "db,cache", "db,db", "Db",
					 "db,",	     ",db",   "d\"b",
					 "d\033b",   "1",     TOO_LONG };

START_TEST(a_site_with_malformed_names_is_damaged)
{
	struct ktr_site_info site;

	ck_assert(!read_back(&site, intern(forgeries[_i])));
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_loop_test(tests, names_are_parsed_and_printed, 0,
			    SUITE_COUNT(spellings));
	tcase_add_loop_test(tests, a_misspelling_is_still_refused, 0,
			    SUITE_COUNT(mistakes));
	tcase_add_test(tests, a_near_miss_passes_if_a_program_has_it);
	tcase_add_test(tests, the_most_names_fit_and_one_more_is_refused);
	tcase_add_test(tests, masks_combine_as_sets_do);
	tcase_add_test(tests, a_site_is_taken_by_any_of_its_classes);
	tcase_add_loop_test(tests, a_list_is_the_same_in_any_order, 0, 6);
	tcase_add_test(tests, a_site_table_keeps_the_names);
	tcase_add_loop_test(tests, a_site_with_malformed_names_is_damaged, 0,
			    SUITE_COUNT(forgeries));
}
