/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These tests check the spellings that each tunable accepts, how the value
 * reads back, and what a refusal says.
 */
#include <stdio.h>
#include <stdlib.h>

#include "kernel/core/tunable.h"
#include "tests/unit/support/suite.h"

#define ZEROS ",0,0,0,0,0,0,0,0,0,0,0,0,0,0"

struct spelling {
	enum ktr_tunable tunable;
	const char *text;
	const char *result; /* as it reads back, or a part of the refusal */
};

static const struct spelling accepted[] = {
	{ KTR_TUNE_MASK, "0x1208", "4616" },
	{ KTR_TUNE_MASK, "4616\r\n", "4616" },
	{ KTR_TUNE_MASK, "lock,intr,proc", "4616" },
	{ KTR_TUNE_MASK, " Lock , INTR proc ", "4616" },
	{ KTR_TUNE_MASK, "KTR_LOCK|KTR_INTR", "520" },
	{ KTR_TUNE_MASK, "\"( KTR_LOCK | 0X200 )\"", "520" },
	{ KTR_TUNE_MASK, "none", "0" },
	{ KTR_TUNE_MASK, "KTR_ALL", "18446744073709551615" },
	{ KTR_TUNE_MASK, "all, -sched", "18446744073172680703" },
	{ KTR_TUNE_MASK, "inet6,bio,ptrace", "6710886400" },
	{ KTR_TUNE_CPUMASK, "0x3", "3,0" ZEROS },
	{ KTR_TUNE_CPUMASK, "10\n", "10,0" ZEROS },
	{ KTR_TUNE_CPUMASK, "3, 0xFF,0,0", "3,ff" ZEROS },
	{ KTR_TUNE_CPUMASK, "CPUs: 0-3, 8,63 - 64",
	  "800000000000010f,1" ZEROS },
	{ KTR_TUNE_CPUMASK, "none", "0,0" ZEROS },
	{ KTR_TUNE_ENTRIES, "1", "1" },
	{ KTR_TUNE_ENTRIES, "8M", "8388608" },
	{ KTR_TUNE_ALQ_ENABLE, "7", "1" },
	{ KTR_TUNE_ALQ_FILE, "/var/a b\n", "/var/a b" },
};

static const struct spelling refused[] = {
	{ KTR_TUNE_MASK, "lock,lokc", "'lokc' is not a class" },
	{ KTR_TUNE_MASK, "\x1b[2J", "'\\x1b[2J' is not a class" },
	{ KTR_TUNE_MASK, "12ab", "ptrace,bio" },
	{ KTR_TUNE_MASK, "0x", "is not a class" },
	{ KTR_TUNE_MASK, "(lock", "is not a class" },
	{ KTR_TUNE_MASK, "", "lacks a class" },
	{ KTR_TUNE_MASK, "lock,", "lacks a class" },
	{ KTR_TUNE_MASK, "-sched", "all,-sched" },
	{ KTR_TUNE_MASK, "18446744073709551616", "64 bits" },
	{ KTR_TUNE_CPUMASK, "0-3", "cpus:0-3,8" },
	{ KTR_TUNE_CPUMASK, "1,,2", "not a CPU mask" },
	{ KTR_TUNE_CPUMASK, "1ffffffffffffffff", "64-bit" },
	{ KTR_TUNE_CPUMASK, "1,2,3" ZEROS, "0 to 1023" },
	{ KTR_TUNE_CPUMASK, "cpus:1024", "0 to 1023" },
	{ KTR_TUNE_CPUMASK, "cpus:3-1", "not a list" },
	{ KTR_TUNE_ENTRIES, "0", "1 to 8388608" },
	{ KTR_TUNE_ENTRIES, "8388609", "out of range" },
	{ KTR_TUNE_ENTRIES, "9M", "out of range" },
	{ KTR_TUNE_ENTRIES, "k", "'k' is not valid" },
	{ KTR_TUNE_VERBOSE, "-1", "'-1' is not valid" },
	{ KTR_TUNE_ALQ_FILE, "ktr.out", "absolute" },
	{ KTR_TUNE_VERSION, "3", "read-only" },
};

static char buffer[KTR_PATH_BYTES];

static int parse(enum ktr_tunable tunable, const char *text,
		 union ktr_value *value)
{
	struct ktr_text why = ktr_text_over(buffer, KTR_WHY_BYTES);
	const int status =
		ktr_tunable_parse(tunable, text, strlen(text), value, &why);

	ktr_text_string(&why);
	ck_assert(!why.truncated);
	return status;
}

static const char *printed(enum ktr_tunable tunable,
			   const union ktr_value *value)
{
	static char line[KTR_PATH_BYTES];
	struct ktr_text text = ktr_text_over(line, sizeof(line));

	ktr_tunable_print(tunable, value, &text);
	return ktr_text_string(&text);
}

START_TEST(every_spelling_is_accepted)
{
	const struct spelling *const spelling = &accepted[_i];
	union ktr_value value;

	ck_assert_int_eq(parse(spelling->tunable, spelling->text, &value), 0);
	ck_assert_str_eq(printed(spelling->tunable, &value), spelling->result);
}
END_TEST

START_TEST(a_bad_value_is_explained_and_changes_nothing)
{
	const struct spelling *const spelling = &refused[_i];
	union ktr_value before;
	union ktr_value value;

	memset(&before, 'x', sizeof(before));
	value = before;
	ck_assert_int_lt(parse(spelling->tunable, spelling->text, &value), 0);
	ck_assert_msg(strstr(buffer, spelling->result) != NULL, "said: %s",
		      buffer);
	ck_assert_mem_eq(value.path, before.path, sizeof(value.path));
}
END_TEST

START_TEST(what_is_read_can_be_written_back)
{
	union ktr_value start;
	union ktr_value again = { .path = "" };

	snprintf(buffer, sizeof(buffer), "debug.ktr.%s", ktr_tunable_name(_i));
	ck_assert_int_eq(ktr_tunable_find(buffer, strlen(buffer)), _i);
	ck_assert_int_eq(ktr_tunable_find(buffer, strlen(buffer) - 1), -ENOENT);
	ktr_tunable_default(_i, &start);
	ck_assert_int_eq(parse(_i, printed(_i, &start), &again),
			 ktr_tunable_writable(_i) ? 0 : -EPERM);
	if (ktr_tunable_writable(_i))
		ck_assert_mem_eq(again.path, start.path, sizeof(start.path));
}
END_TEST

START_TEST(binary_values_are_checked)
{
	struct ktr_text why = ktr_text_over(buffer, sizeof(buffer));
	union ktr_value value = { .number = 0 };

	ck_assert_int_eq(ktr_tunable_check(KTR_TUNE_MASK, &value, &why), 0);
	ck_assert_int_eq(ktr_tunable_check(KTR_TUNE_ENTRIES, &value, &why),
			 -ERANGE);
	ck_assert_int_eq(ktr_tunable_check(KTR_TUNABLES, &value, &why), -EPERM);
	memset(value.path, '/', sizeof(value.path));
	ck_assert_int_eq(ktr_tunable_check(KTR_TUNE_ALQ_FILE, &value, &why),
			 -ENAMETOOLONG);
}
END_TEST

static const char *names_of(uint64_t mask)
{
	static char names[KTR_MASK_TEXT_BYTES];
	struct ktr_text text = ktr_text_over(names, sizeof(names));

	ktr_bits_print(mask, &text);
	return ktr_text_string(&text);
}

START_TEST(masks_print_as_names_that_parse_back)
{
	union ktr_value value;
	uint64_t random = 4;

	ck_assert_str_eq(names_of(0), "none");
	ck_assert_str_eq(names_of(KTR_ALL), "all");
	ck_assert_str_eq(names_of(KTR_LOCK | KTR_SCHED | KTR_LOG << 1),
			 "lock,sched,0x400000000");
	for (int round = 0; round < 200; round++) {
		const uint64_t mask =
			round == 0 ? KTR_ALL >> 1
				   : suite_random(&random) >> round % 64;

		ck_assert_int_eq(parse(KTR_TUNE_MASK, names_of(mask), &value),
				 0);
		ck_assert_uint_eq(value.number, mask);
	}
}
END_TEST

START_TEST(names_agree_with_the_public_header)
{
	FILE *const header =
		fopen(KTR_SOURCE_DIR "/kernel/include/ktr/class.h", "r");
	unsigned int classes = 0;
	union ktr_value value;
	char digits[17];
	char line[128];
	char name[32];

	ck_assert_ptr_nonnull(header);
	while (fgets(line, sizeof(line), header) != NULL) {
		if (sscanf(line, "#define %31s 0x%16[0-9a-f]", name, digits) !=
		    2)
			continue;
		ck_assert_int_eq(parse(KTR_TUNE_MASK, name, &value), 0);
		ck_assert_uint_eq(value.number, strtoull(digits, NULL, 16));
		classes += value.number != KTR_ALL && value.number != KTR_OWN;
	}
	fclose(header);
	ck_assert_ptr_nonnull(ktr_class_name(classes - 1));
	ck_assert_ptr_null(ktr_class_name(classes));
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_loop_test(tests, every_spelling_is_accepted, 0,
			    SUITE_COUNT(accepted));
	tcase_add_loop_test(tests, a_bad_value_is_explained_and_changes_nothing,
			    0, SUITE_COUNT(refused));
	tcase_add_loop_test(tests, what_is_read_can_be_written_back, 0,
			    KTR_TUNABLES);
	tcase_add_test(tests, binary_values_are_checked);
	tcase_add_test(tests, masks_print_as_names_that_parse_back);
	tcase_add_test(tests, names_agree_with_the_public_header);
}
