/* SPDX-License-Identifier: BSD-2-Clause */
/* These tests follow stacks and Linux's symbols from a record to their lines.
 */
#include "kernel/core/record.h"
#include "kernel/core/show.h"
#include "kernel/core/stack.h"
#include "tests/unit/support/suite.h"

static uint64_t data[1024];
static uint32_t used, slots[64];
static struct ktr_site_table table = { .data = (uint8_t *)data,
				       .used = &used,
				       .capacity = sizeof(data),
				       .slots = slots,
				       .slot_count = SUITE_COUNT(slots),
				       .dialect = KTR_DIALECT_LINUX };

static const struct ktr_site_info *find_region(struct ktr_namer *namer,
					       uint32_t id)
{
	static struct ktr_site_info region;

	(void)namer;
	return id < SUITE_COUNT(data) &&
			       ktr_site_parse(&region, data + id,
					      sizeof(data) - id * sizeof(*data))
		       ? &region
		       : NULL;
}

/* Records one argument, reads it back with so much room for names, and prints
 * it. */
static const char *printed(const char *format, enum ktr_type type,
			   struct ktr_stack stack, size_t room_bytes)
{
	static char buffer[256];
	const struct ktr_site_key key = { 1, "a.c", format,	1,
					  1, type,  { NULL, 0 } };
	struct ktr_record record = { .args = &(uint64_t){ (uintptr_t)&stack },
				     .nargs = 1 };
	struct ktr_text out = ktr_text_over(buffer, sizeof(buffer));
	uint64_t words[KTR_RECORD_WORDS_MAX];
	struct ktr_event event = { 0 };
	struct ktr_site_info site;
	char names[256];
	struct ktr_text room = ktr_text_over(names, room_bytes);

	ck_assert(ktr_site_intern(&table, &key, &record.plan));
	ck_assert_uint_eq(record.plan.handle &
				  (KTR_HANDLE_QUICK | KTR_HANDLE_ANY_FRAMES),
			  KTR_HANDLE_FRAMES(0));
	stack.frames[0].region |= ktr_record_frame_flags(&record, 0);
	ktr_record_write(words, &record, ktr_record_measure(&record));
	site = *find_region(NULL, (uint32_t)record.plan.handle);
	ck_assert(ktr_record_parse(event.args, &site, words,
				   KTR_RECORD_WORDS(words[0])));
	event.site = &site;
	ktr_event_name(&event, &(struct ktr_namer){ .region = find_region },
		       &room);
	ktr_show_verbose(&out, KTR_WRITER_LINUX, &event, 1);
	return ktr_text_string(&out);
}

static uint32_t function(const char *name, const char *module)
{
	return ktr_site_intern_region(&table, KTR_ENTRY_FUNCTION, 0x1000, name,
				      module);
}

START_TEST(each_frame_is_one_line)
{
	struct ktr_stack_frame frames[] = {
		{ 0x101c, function("two\nlines", "") },
		{ 0x2020, ktr_site_intern_region(&table, KTR_ENTRY_OBJECT,
						 0x2000, "/a.so", "5eed") },
		{ 0x3030, KTR_FRAME_REGION },
	};
	const struct ktr_stack stack = { frames, SUITE_COUNT(frames), false };

	ck_assert_str_eq(printed("backtrace", KTR_TYPE_STACK, stack, 256),
			 "cpu0 backtrace\n    two\\nlines+0x1c\n    /a.so+0x20 "
			 "(build id 5eed)\n    0x3030\n");
	ck_assert_str_eq(printed("backtrace", KTR_TYPE_STACK, stack, 30),
			 "cpu0 backtrace\n    two\\nlines+0x1c\n    ...\n");
}
END_TEST

START_TEST(a_symbol_is_part_of_the_message)
{
	struct ktr_stack_frame frame = { 0x101c, function("parse", "demo") };
	const struct ktr_stack symbol = { &frame, 1, false };

	ck_assert_str_eq(printed("in %pS.", KTR_TYPE_POINTER, symbol, 256),
			 "cpu0 in parse+0x1c [demo].\n");
	ck_assert_str_eq(printed("in %ps.", KTR_TYPE_POINTER, symbol, 256),
			 "cpu0 in parse [demo].\n");
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_test(tests, each_frame_is_one_line);
	tcase_add_test(tests, a_symbol_is_part_of_the_message);
}
