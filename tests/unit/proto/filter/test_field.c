/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests the names that formats give, and conditions over them: their meaning,
 * their errors and their limits.
 */
#include <stdio.h>
#include <string.h>

#include "kernel/core/mask.h"
#include "proto/filter/filter.h"
#include "proto/format/encoder.h"
#include "tests/unit/support/suite.h"

#define GRAPH "KTRGRAPH group:\"g\", id:\"%s\", start:0x%jX, attributes: "
#define LONGEST \
	"a123456789012345678901234567890123456789012345678901234567890123"

static const struct naming {
	const char *format;
	const char *names; /* one for each value */
	enum ktr_writer writer;
} namings[] = {
#define PROGRAM(format, names)                    \
	{                                         \
		format, names, KTR_WRITER_PROCESS \
	}
	PROGRAM("fd=%d len: %zu addr=0x%lx", "fd,len,addr"),
	PROGRAM("name=\"%s\" sc->n = %5d v6:[%s]", "name,n,v6"),
	PROGRAM("s=%.*s w=%*d", ",s,,w"),
	PROGRAM("x=%d x=%d y=%d", "x,,y"),
	PROGRAM("%s: %d cpu%d=%d", ",,,"),
	PROGRAM("a==%d b::%s 2nd=%d c=1%d d=x%d \xc2\xb5s=%d", ",,,,,"),
	PROGRAM("rate=%% e=%m n=%n b=%d", ",b"),
	PROGRAM("b=%2$d a=%1$d c=%1$x", "a,b"),
	PROGRAM("a=%d b=%d", "a"),
	PROGRAM("a=%d b=%", "a,"),
	PROGRAM(LONGEST "=%d b" LONGEST "=%d", LONGEST ","),
	PROGRAM(GRAPH "prio:%d, linkedto:\"%s\"", "id,start,prio,linkedto"),
	PROGRAM(GRAPH "%d, id=%d, id=%d", ",start,,id,"),
	PROGRAM("flags=%b n=%d", "flags,n,"),
	{ "flags=%b n=%d", "flags,,n", KTR_WRITER_FREEBSD },
	{ "mac=%6D raw=%*D n=%d", "mac,,,raw,,n", KTR_WRITER_FREEBSD },
	{ "fn=%pS err=%pe", "fn,err", KTR_WRITER_LINUX },
};

START_TEST(a_format_names_its_values)
{
	const struct naming *naming = &namings[_i];
	struct ktr_site_info site = {
		.format = naming->format,
		.format_bytes = (uint32_t)strlen(naming->format),
		.nargs = 1,
	};
	struct ktr_value_names names;
	char buffer[128];
	struct ktr_text joined = ktr_text_over(buffer, sizeof(buffer));

	for (const char *at = naming->names; *at != '\0'; at++)
		site.nargs += *at == ',';
	ktr_site_name_values(&site, naming->writer, &names);
	for (unsigned int i = 0; i < names.count; i++) {
		ktr_text_add_string(&joined, i > 0 ? "," : "");
		ktr_text_add(&joined, names.of[i].at, names.of[i].bytes);
	}
	ck_assert_str_eq(ktr_text_string(&joined), naming->names);
}
END_TEST

#define FORMAT "arg1=%d peer=%s pid=%u"

static const struct ktr_stream stream = {
	.id = { 1 }, .writer = KTR_WRITER_PROCESS, .entries = 8, .word_bytes = 8
};
static const struct ktr_site_info site = {
	.classes = KTR_NET,
	.file = "net.c",
	.file_bytes = 5,
	.line = 12,
	.format = FORMAT,
	.format_bytes = sizeof(FORMAT) - 1,
	.nargs = 3,
	.kinds = { KTR_KIND_I32, KTR_KIND_STRING, KTR_KIND_U32 },
};
static const struct ktr_thread thread = { .tid = 0xfffff80000000010,
					  .pid = 100,
					  .comm = "Web Content" };
static const struct ktr_event event = {
	.site = &site,
	.thread = &thread,
	.cpu = 3,
	.args = { { (uint32_t)-7, NULL }, { 5, "!f(x)" }, { 4, NULL } },
};

/* Tests the event with a filter of these pairs, which end in NULL. */
static bool passes(const char *const *pairs)
{
	struct ktr_filter *filter = NULL;
	struct ktr_filter_pass pass;
	struct ktr_error error;
	bool result;

	for (; *pairs != NULL; pairs += 2)
		if (ktr_filter_add(&filter, pairs[0], pairs[1], &error) != 0)
			ck_abort_msg("%s", error.text);
	ktr_filter_pass_start(&pass, filter, "lab", &stream);
	result = ktr_filter_passes(&pass, &event);
	ktr_filter_free(filter);
	return result;
}

static const struct {
	bool passes;
	const char *pairs[7];
} choices[] = {
	{ true, { "where", "arg1==!f(x) && ARG0x0 = -7" } },
	{ true, { "where", "fields.arg1==-7 && (peer=='!f(x)')" } },
	{ true, { "where", "pid==4 && fields.pid==4 && cpu==3" } },
	{ true, { "where", "host==lab && class==net && site==net.c:12" } },
	{ true, { "where", "comm=='Web Content' && tid==0xfffff80000000010" } },
	{ true, { "where", "message=='arg1=-7 peer=!f(x) pid=4'" } },
	{ false, { "where", "absent==1 || absent!=1 || fields.cpu==3" } },
	{ true, { "where", "!(absent==1) && !!pid==4" } },
	{ false, { "where", "pid==4 || cpu==0", "where", "cpu==0" } },
	{ false, { "where", "cpu==0", "where", "!(cpu==0)" } },
	{ false, { "where", "peer=='!F(X)'" } },
	{ true, { "where", "peer=='!F(X)'", "ignore-case", "" } },
	{ true, { "grep", "PEER", "ignore-case", "yes" } },
	{ true, { "grep", "P[E]ER", "ignore-case", "yes" } },
	{ true, { "ignore-case", "On", "grep", "P[E]ER" } },
	{ false, { "ignore-case", "no", "grep", "P[E]ER" } },
	{ true, { "tid", "5, 0xfffff80000000010" } },
	{ false, { "tid", "16" } },
	{ true, { "comm", "sh, Web Content" } },
	{ false, { "comm", "Web", "comm", "web*" } },
	{ true, { "comm", "web*", "ignore-case", "yes" } },
};

START_TEST(filters_test_fields_and_threads)
{
	ck_assert_int_eq(passes(choices[_i].pairs), choices[_i].passes);
}
END_TEST

/* Writes a random expression with few parentheses, and gives its value. */
/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static bool write_expression(struct ktr_text *out, uint64_t *seed, int depth)
{
	bool any = false, all = true;

	for (uint64_t left = 1 + suite_random(seed) % 3; left > 0; left--) {
		const bool negated = suite_random(seed) % 3 == 0;
		bool value = suite_random(seed) % 2 == 0;

		ktr_text_add_string(out, negated ? "!(" : "");
		if (negated && depth > 0)
			value = write_expression(out, seed, depth - 1);
		else
			ktr_text_add_string(out, value ? "pid==4" : "pid>4");
		ktr_text_add_string(out, negated ? ")" : "");
		all = all && value != negated;
		if (left == 1 || suite_random(seed) % 2 == 0) {
			any = any || all;
			all = true;
			ktr_text_add_string(out, left > 1 ? " || " : "");
		} else {
			ktr_text_add_string(out, "&&");
		}
	}
	return any;
}

START_TEST(operators_mean_what_they_do_in_c)
{
	uint64_t seed = 16;

	for (int round = 0; round < 2000; round++) {
		char buffer[KTR_FILTER_VALUE_MAX];
		struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));
		const bool value = write_expression(&text, &seed, 2);

		if (passes((const char *[]){ "where", ktr_text_string(&text),
					     NULL }) != value)
			ck_abort_msg("%s should be %d", buffer, value);
	}
}
END_TEST

static const struct {
	const char *key, *value, *reason;
} refusals[] = {
	{ "where", "a==1 ||", "a field's name, or arg0 to arg31 at its end" },
	{ "where", "(a==1", "needs &&, || or ) at its end" },
	{ "where", "(a==1) )", "only with && or || at column 8, ')'" },
	{ "where", "a==1 or b==2", "at column 6, 'or b==2'" },
	{ "where", "()", "a field's name, or arg0 to arg31 at column 2" },
	{ "where", "!a", "needs one of == != < <= > >= at its end" },
	{ "where", "a > b", "can order only numbers at column 5, 'b'" },
	{ "where", "fields.==1", "a field's name" },
	{ "where", "b" LONGEST "==1", "a field's name" },
	{ "tid", "main", "not a thread id" },
	{ "comm", "a,,b", "lacks a name" },
	{ "ignore-case", "maybe", "neither yes nor no" },
};

START_TEST(a_refusal_says_where_and_changes_nothing)
{
	struct ktr_filter *filter = NULL;
	struct ktr_filter_pass pass;
	struct ktr_error error;

	ck_assert_int_eq(ktr_filter_add(&filter, "where", "pid==4", NULL), 0);
	ck_assert_int_eq(ktr_filter_add(&filter, refusals[_i].key,
					refusals[_i].value, &error),
			 -EINVAL);
	ck_assert_msg(strstr(error.text, refusals[_i].reason) != NULL, "%s",
		      error.text);
	ck_assert_ptr_null(ktr_filter_field(filter, 1));
	ktr_filter_pass_start(&pass, filter, "lab", &stream);
	ck_assert(ktr_filter_passes(&pass, &event));
	ktr_filter_free(filter);
}
END_TEST

START_TEST(conditions_are_limited)
{
	char buffer[KTR_FILTER_VALUE_MAX];
	struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));
	struct ktr_filter *filter = NULL;
	struct ktr_error error;

	for (int i = 1; i < KTR_CONDITION_PARTS_MAX; i++) {
		ktr_text_add_char(&text, 'f');
		ktr_text_add_unsigned(&text, (uint64_t)i);
		ktr_text_add_string(&text, "==1||");
	}
	ktr_text_add_string(&text, "pid==4");
	ck_assert(passes(
		(const char *[]){ "where", ktr_text_string(&text), NULL }));
	ck_assert_int_eq(ktr_filter_add(&filter, "where", buffer, NULL), 0);
	ck_assert_int_ne(ktr_filter_add(&filter, "where", "g==1", &error), 0);
	ck_assert_ptr_nonnull(strstr(error.text, "32 different fields"));
	ktr_text_add_string(&text, "||pid==5");
	ck_assert_int_ne(ktr_filter_add(&filter, "where",
					ktr_text_string(&text), &error),
			 0);
	ck_assert_ptr_nonnull(strstr(error.text, "more than 32 comparisons"));
	ck_assert(passes((const char *[]){
		"where", "((((((((((((((((pid==4))))))))))))))))", NULL }));
	ck_assert_int_ne(
		ktr_filter_add(&filter, "where", "(((((((((((((((((", &error),
		0);
	ck_assert_ptr_nonnull(strstr(error.text, "16 deep at column 17"));
	ktr_filter_free(filter);
}
END_TEST

START_TEST(outside_a_condition_a_built_in_comes_first)
{
	static const char *const texts[] = { " PID ", "fields.pid" };
	static const uint64_t values[] = { 100, 4 };
	static char buffer[KTR_MESSAGE_BYTES];
	struct ktr_field field;

	ck_assert_int_eq(ktr_field_parse(&field,
					 (struct ktr_slice){
						 texts[_i], strlen(texts[_i]) },
					 NULL),
			 0);
	ck_assert_uint_eq(
		ktr_field_read(ktr_field_find(&field, stream.writer, &site),
			       "lab", &stream, &event, buffer)
			.natural,
		values[_i]);
}
END_TEST

#define ROWS 3000

/* Event N has N for its first value. The even ones have no name for it. */
START_TEST(a_selection_covers_every_row_of_every_site)
{
	static const struct ktr_anchor anchor = { .scale = 1ULL << 32 };
	static uint16_t passed[ROWS];
	struct ktr_encoder *const encoder = ktr_encoder_new();
	struct ktr_decoder *const decoder = ktr_decoder_new();
	struct ktr_site_info unnamed = site;
	struct ktr_filter *filter = NULL;
	struct ktr_event row = event;
	struct ktr_batch *batch;
	uint32_t count = 0, selected;

	unnamed.format_bytes = 0;
	row.anchor = &anchor;
	ktr_encoder_add_run(encoder, &(struct ktr_run){ .end_seq = ROWS });
	for (; row.seq < ROWS; row.seq++) {
		row.site = row.seq % 2 == 0 ? &unnamed : &site;
		row.args[0].value = row.seq;
		ktr_encoder_add_event(encoder, &row);
	}
	ck_assert_int_eq(
		ktr_encoder_finish(encoder, &batch, &stream, KTR_END_NONE, 0),
		0);
	ck_assert_int_eq(ktr_decoder_load(decoder, batch), 0);
	ck_assert_int_eq(
		ktr_filter_add(&filter, "where",
			       "fields.arg1>1000 && arg2==4 || arg0>=2990",
			       NULL),
		0);
	selected = ktr_filter_select(filter, "lab", &stream, decoder, ROWS,
				     passed);
	for (uint32_t i = 0; i < ROWS; i++)
		if ((i % 2 == 1 && i > 1000) || i >= 2990)
			ck_assert_uint_eq(passed[count++], i);
	ck_assert_uint_eq(selected, count);
	ktr_filter_free(filter);
	ktr_batch_unref(batch);
	ktr_decoder_free(decoder);
	ktr_encoder_free(encoder);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_loop_test(tests, a_format_names_its_values, 0,
			    SUITE_COUNT(namings));
	tcase_add_loop_test(tests, filters_test_fields_and_threads, 0,
			    SUITE_COUNT(choices));
	tcase_add_test(tests, operators_mean_what_they_do_in_c);
	tcase_add_loop_test(tests, a_refusal_says_where_and_changes_nothing, 0,
			    SUITE_COUNT(refusals));
	tcase_add_test(tests, conditions_are_limited);
	tcase_add_test(tests, a_selection_covers_every_row_of_every_site);
	tcase_add_loop_test(tests, outside_a_condition_a_built_in_comes_first,
			    0, 2);
}
