/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These tests compare the one-pass writer of records with the one that measures
 * first. A call may use either, so readers must get the same arguments from
 * both.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernel/core/record.h"
#include "tests/unit/support/suite.h"

#define LONGEST 300
#define UNTOUCHED 0xa5a5a5a5a5a5a5a5ULL
#define ROOM 96
#define SECRET '#'

static const struct ktr_site_key key = { 1, "a.c", "%s %d %s %d", 1,
					 4, 0,	   { NULL, 0 } };

/* True if a record holds these arguments, and nothing that followed them. */
static bool holds(const uint64_t *record, uint32_t words, const char *text)
{
	struct ktr_arg args[KTR_ARGS_MAX];
	struct ktr_site_info site;
	struct ktr_shape shape;

	ktr_site_describe(&site, &shape, &key, KTR_DIALECT_LIBC);
	return record[0] == KTR_RECORD(0, 3, words) && record[1] == 77 &&
	       ktr_record_parse(args, &site, record, words) &&
	       args[0].value == strlen(text) && args[2].value == strlen(text) &&
	       memcmp(args[0].text, text, strlen(text)) == 0 &&
	       memcmp(args[2].text, text, strlen(text)) == 0 &&
	       args[1].value == 1 && args[3].value == 2 &&
	       (strlen(text) % 256 == SECRET ||
		memchr(record + 2, SECRET, (ROOM - 2) * sizeof(*record)) ==
			NULL);
}

/* Tries every amount of room, and counts the wrong results. */
static unsigned int faults_with(const char *text)
{
	const uint64_t args[] = { (uintptr_t)text, 1, (uintptr_t)text, 2 };
	struct ktr_record record = { .args = args, .nargs = key.nargs };
	const bool quick = text != NULL && strlen(text) <= KTR_STRING_MAX;
	unsigned int faults = 0;
	uint32_t needed;

	ktr_site_plan(&record.plan, &key, KTR_DIALECT_LIBC);
	needed = ktr_record_measure(&record);
	for (uint32_t room = needed > 9 ? needed - 9 : 0; room < needed + 9;
	     room++) {
		uint64_t to[ROOM];
		uint32_t words;

		memset(to, (uint8_t)UNTOUCHED, sizeof(to));
		words = ktr_record_write_quick(to, to + room,
					       record.plan.handle, 3, 77, args,
					       key.nargs);
		faults += to[room] != UNTOUCHED;
		if (words == 0)
			faults += quick && room > needed + 4;
		else
			faults += !quick || words != needed || words > room ||
				  !holds(to, words, text);
	}
	return faults;
}

static const char *spell(char *text, size_t length)
{
	static const char letters[] = "a\x01\x80\xff\x7fz\x81";

	for (size_t i = 0; i < length; i++)
		text[i] = letters[(i + length) % (sizeof(letters) - 1)];
	text[length] = '\0';
	return text;
}

START_TEST(strings_of_every_length_around_the_ends_of_pages)
{
	const size_t page = (size_t)getpagesize();
	char *area = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned int faults = 0;

	ck_assert(area != MAP_FAILED);
	ck_assert_int_eq(mprotect(area + 2 * page, page, PROT_NONE), 0);
	for (size_t length = 0; length <= LONGEST; length++) {
		for (size_t gap = 0; gap < 36; gap += length < 40 ? 1 : 7) {
			memset(area, SECRET, 2 * page);
			faults += faults_with(spell(area + page - gap, length));
			faults += faults_with(spell(
				area + 2 * page - gap - length - 1, length));
		}
	}
	ck_assert_uint_eq(faults, 0);
}
END_TEST

START_TEST(strings_that_fill_their_allocation)
{
	for (size_t length = 0; length < 40; length++) {
		char *text = malloc(length + 1);

		ck_assert_uint_eq(faults_with(spell(text, length)), 0);
		free(text);
	}
}
END_TEST

START_TEST(null_is_left_to_the_other_writer)
{
	ck_assert_uint_eq(faults_with(NULL), 0);
}
END_TEST

static bool is_quick(const char *format, uint32_t nargs,
		     enum ktr_dialect dialect)
{
	struct ktr_site_plan plan;

	ktr_site_plan(&plan,
		      &(struct ktr_site_key){
			      1, "a.c", format, 1, nargs, 0, { NULL, 0 } },
		      dialect);
	return (plan.handle & KTR_HANDLE_QUICK) != 0;
}

START_TEST(only_whole_narrow_strings_are_quick)
{
	ck_assert(is_quick("%d", 1, KTR_DIALECT_LIBC));
	ck_assert(is_quick("%-20s %*s", 3, KTR_DIALECT_LIBC));
	ck_assert(!is_quick("%s %.3s", 2, KTR_DIALECT_LIBC));
	ck_assert(!is_quick("%.*s", 2, KTR_DIALECT_LIBC));
	ck_assert(!is_quick("%ls", 1, KTR_DIALECT_LIBC));
	ck_assert(!is_quick("%s %m", 1, KTR_DIALECT_LIBC));
	ck_assert(!is_quick("%D", 2, KTR_DIALECT_KERNEL));
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_test(tests, strings_of_every_length_around_the_ends_of_pages);
	tcase_add_test(tests, strings_that_fill_their_allocation);
	tcase_add_test(tests, null_is_left_to_the_other_writer);
	tcase_add_test(tests, only_whole_narrow_strings_are_quick);
}
