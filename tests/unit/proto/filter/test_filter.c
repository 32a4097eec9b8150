/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests each key of a filter on events and on batches, and the bounds on what a
 * pattern may cost.
 */
#include <pthread.h>
#include <stdlib.h>

#include "kernel/core/mask.h"
#include "proto/filter/filter.h"
#include "proto/filter/pattern.h"
#include "proto/format/decoder.h"
#include "proto/format/encoder.h"
#include "proto/util/value.h"
#include "tests/unit/support/suite.h"

#define EVENTS 4
#define LOST 7
#define TEXT(field, literal) \
	.field = (literal), .field##_bytes = sizeof(literal) - 1

static const struct ktr_site_info sites[] = {
	{ .classes = KTR_NET,
	  TEXT(file, "src/net.c"),
	  .line = 10,
	  TEXT(format, "read %d from %s"),
	  .nargs = 2,
	  .kinds = { KTR_KIND_I32, KTR_KIND_STRING } },
	{ .classes = KTR_LOCK | KTR_VFS,
	  TEXT(file, "src/inet.c"),
	  .line = 20,
	  TEXT(format, "held %llu\t%g"),
	  .nargs = 2,
	  .kinds = { KTR_KIND_U64, KTR_KIND_DOUBLE } },
};
static const struct ktr_thread threads[] = { { .tid = 1, .pid = 100 },
					     { .tid = 2, .pid = 200 } };
static const struct ktr_anchor anchor = { .scale = 1ULL << 32 };
static const struct ktr_arg args[EVENTS][2] = {
	{ { 0x7ffffffff, NULL }, { 3, "sda" } },
	{ { 60000, NULL }, { 5, "my db" } },
	{ { UINT64_MAX, NULL }, { 0x3fe0000000000000, NULL } }, /* 0.5 */
	{ { 50000, NULL }, { 0x4000000000000000, NULL } },	/* 2 */
};

/* Event N is on CPU N, at 10 N seconds. A gap follows them. */
static struct ktr_batch *make_batch(enum ktr_writer writer, uint8_t promises)
{
	const struct ktr_stream stream = {
		.id = { 1 },
		.pid = 100,
		.entries = 8,
		.writer = writer,
		.word_bytes = 8,
		.promises = promises,
	};
	struct ktr_encoder *const encoder = ktr_encoder_new();
	struct ktr_batch *batch;

	ktr_encoder_add_run(encoder, &(struct ktr_run){ .end_seq = EVENTS });
	for (uint32_t i = 0; i < EVENTS; i++) {
		const struct ktr_event event = {
			.site = &sites[i / 2],
			.thread =
				&threads[writer == KTR_WRITER_PROCESS ? 0
								      : i % 2],
			.anchor = &anchor,
			.seq = i,
			.stamp = 10 * i * KTR_NS_PER_SECOND,
			.time_ns = 10 * i * KTR_NS_PER_SECOND,
			.cpu = i,
			.args = { args[i][0], args[i][1] },
		};

		ktr_encoder_add_event(encoder, &event);
	}
	ktr_encoder_add_run(
		encoder,
		&(struct ktr_run){ .first_seq = EVENTS,
				   .end_seq = EVENTS + LOST,
				   .loss = KTR_LOSS_OVERWRITTEN,
				   .loss_ns = 30 * KTR_NS_PER_SECOND });
	ck_assert_int_eq(
		ktr_encoder_finish(encoder, &batch, &stream, KTR_END_CLEAN, 0),
		0);
	ktr_encoder_free(encoder);
	return batch;
}

static struct ktr_filter *filter_of(const char *const *pairs)
{
	struct ktr_filter *filter = NULL;
	struct ktr_error error;

	for (; *pairs != NULL; pairs += 2)
		if (ktr_filter_add(&filter, pairs[0], pairs[1], &error) != 0)
			ck_abort_msg("%s", error.text);
	return filter;
}

static const struct choice {
	const char *kept;
	const char *pairs[7];
	enum ktr_writer writer;
} choices[] = {
#define CHOICE(kept, ...)                                 \
	{                                                 \
		kept, { __VA_ARGS__ }, KTR_WRITER_PROCESS \
	}
	CHOICE("0123", NULL),
	CHOICE("23", "class", "vfs"),
	CHOICE("0123", "Class", "net", "class", "lock"),
	CHOICE("", "class", "none"),
	CHOICE("013", "cpu", "0-1,3"),
	CHOICE("1", "cpu", "1-2", "class", "net"),
	CHOICE("0123", "host", "db?, LAB*"),
	CHOICE("", "host", "lab"),
	CHOICE("0123", "pid", "7,100"),
	CHOICE("", "pid", "200"),
	{ "13", { "pid", "200" }, KTR_WRITER_LINUX },
	CHOICE("01", "site", "net.c"),
	CHOICE("23", "site", "src/inet.c:20"),
	CHOICE("", "site", "net.c:20"),
	CHOICE("23", "site", "i*.c"),
	CHOICE("0", "grep", "from sda"),
	CHOICE("03", "grep", "^read -1|2$"),
	CHOICE("13", "grep", " \\d{5}[^[:digit:]]"),
	CHOICE("12", "grep", "\\\\t0\\.5", "grep", "(my|your) db"),
	CHOICE("12", "where", "arg0>50000"),
	CHOICE("0", "where", "arg0 == -1"),
	CHOICE("3", "where", "arg0>=0xc350", "where", "arg0<6e4"),
	CHOICE("1", "where", "arg1='my db' && arg0!=0"),
	CHOICE("1", "where", "arg1!=sda"),
	CHOICE("2", "where", "arg1<1"),
	CHOICE("", "where", "arg2==0"),
	CHOICE("023", "where",
	       "arg2==0 || arg1==sda || !(arg0<5e4 || arg1=='my db')"),
	CHOICE("13", "where", "cpu==1 || arg1==2"),
	CHOICE("", "tid", "2"),
	CHOICE("12", "since", "@10", "until", "@20"),
	CHOICE("", "since", "-5m"),
	CHOICE("2", "around", "@24"),
	CHOICE("123", "around", "@20,10s"),
};

static void check_selection(const struct ktr_filter *filter,
			    const struct ktr_batch *batch, const char *kept)
{
	struct ktr_decoder *const decoder = ktr_decoder_new();
	uint16_t passed[EVENTS];

	ck_assert_int_eq(ktr_decoder_load(decoder, batch), 0);
	ck_assert_uint_eq(ktr_filter_select(filter, "lab1", &batch->stream,
					    decoder, EVENTS, passed),
			  strlen(kept));
	for (size_t i = 0; kept[i] != '\0'; i++)
		ck_assert_int_eq('0' + passed[i], kept[i]);
	ktr_decoder_free(decoder);
}

START_TEST(filters_choose_events_and_keep_gaps)
{
	struct ktr_batch *const batch =
		make_batch(choices[_i].writer, KTR_PROMISE_ALL);
	struct ktr_filter *const filter = filter_of(choices[_i].pairs);
	struct ktr_decoder *const decoder = ktr_decoder_new();
	char kept[EVENTS + 1] = "";
	struct ktr_batch *result;
	struct ktr_event event;

	ck_assert_int_eq(ktr_filter_apply(filter, "lab1", batch, &result, NULL),
			 0);
	ck_assert_int_eq(ktr_decoder_load(decoder, result), 0);
	for (uint32_t i = 0; i < result->tally.events; i++) {
		ktr_decoder_event(decoder, i, &event);
		kept[i] = (char)('0' + event.seq);
	}
	ck_assert_str_eq(kept, choices[_i].kept);
	if (ktr_filter_batch(filter, "lab1", batch) != KTR_VERDICT_NONE)
		check_selection(filter, batch, kept);
	ck_assert_uint_eq(result->tally.filtered, EVENTS - strlen(kept));
	ck_assert_uint_eq(result->tally.lost, LOST);
	ck_assert_int_eq(result->end, KTR_END_CLEAN);
	ck_assert_int_eq(result == batch, strlen(kept) == EVENTS);
	ktr_decoder_free(decoder);
	ktr_filter_free(filter);
	ktr_batch_unref(result);
	ktr_batch_unref(batch);
}
END_TEST

static const char *const refusals[][3] = {
	{ "uptime", "-1", "is not a filter" },
	{ "class", "lokc", "'lokc' is not a class" },
	{ "cpu", "a", "list of CPUs" },
	{ "host", "a,,b", "lacks a host" },
	{ "pid", "4294967296", "process id" },
	{ "site", "net.c:x", "not a site" },
	{ "where", "arg32>1", "arg0 to arg31" },
	{ "where", "5<arg0", "a field's name" },
	{ "site", "sched:", "not a site" },
	{ "site", "sched:-1", "not a site" },
	{ "where", "arg0", "one of ==" },
	{ "where", "arg0>5ms", "only numbers" },
	{ "where", "arg0==1 | arg0==2", "only with && or ||" },
	{ "where", "arg0=='a", "closing quote" },
	{ "until", "teatime", "not a time" },
	{ "until", "@5", "no time is both" },
	{ "around", "@20,5", "not a duration" },
	{ "grep", "(a", "without its )" },
	{ "grep", "a)|(b", "without its (" },
	{ "grep", "[[:alpha", "without its ]" },
	{ "grep", "[z-a]", "not valid" },
	{ "grep", "*.c", "repeats nothing" },
	{ "grep", "a++++++++++++++++++++++++++++++", "repeats nothing" },
	{ "grep", "(a*)*", "can be empty" },
	{ "grep", "(a|b|)+", "can be empty" },
	{ "grep", "(.*)\\1", "back-reference" },
	{ "grep", "((a{99}){99}){99}", "costs too much" },
	{ "grep", "a{99999999999999999999999}", "bad {count}" },
	{ "grep", "(\\ba?\\b.){5}", "8 anchors" },
	{ "grep", "\\b(a?b?c){20}", "beside an anchor" },
	{ "grep", "(((((((((a)))))))))", "too deeply" },
};

START_TEST(a_bad_pair_is_explained_and_changes_nothing)
{
	struct ktr_filter *filter =
		filter_of((const char *[]){ "since", "@10", NULL });
	struct ktr_error error;

	ck_assert_int_lt(ktr_filter_add(&filter, refusals[_i][0],
					refusals[_i][1], &error),
			 0);
	ck_assert_msg(strstr(error.text, refusals[_i][2]) != NULL, "said: %s",
		      error.text);
	ck_assert_uint_eq(ktr_filter_count(filter), 1);
	ck_assert_int_eq(ktr_filter_until(filter), INT64_MAX);
	ktr_filter_free(filter);
}
END_TEST

START_TEST(pairs_and_values_are_limited)
{
	char value[KTR_FILTER_VALUE_MAX + 2] = "";
	struct ktr_filter *filter = NULL;

	memset(value, 'a', sizeof(value) - 1);
	ck_assert_int_eq(ktr_filter_add(&filter, "grep", value, NULL), -E2BIG);
	ck_assert_ptr_null(filter);
	for (int i = 0; i < KTR_FILTER_PAIRS_MAX; i++)
		ck_assert_int_eq(
			ktr_filter_add(&filter, "grep", value + 1, NULL), 0);
	ck_assert_int_eq(ktr_filter_add(&filter, "pid", "1", NULL), -E2BIG);
	ktr_filter_free(filter);
}
END_TEST

START_TEST(the_hosts_of_all_pairs_are_limited_together)
{
	char value[KTR_FILTER_VALUE_MAX];
	struct ktr_text hosts = ktr_text_over(value, sizeof(value));
	struct ktr_filter *filter = NULL;
	struct ktr_error error;

	for (int i = 1; i < KTR_FILTER_HOSTS_MAX; i++)
		ktr_text_add_string(&hosts, "a ");
	ck_assert_int_eq(
		ktr_filter_add(&filter, "host", ktr_text_string(&hosts), NULL),
		0);
	ck_assert_int_eq(ktr_filter_add(&filter, "host", "b,c", &error),
			 -E2BIG);
	ck_assert_ptr_nonnull(strstr(error.text, "may list 256 hosts"));
	ck_assert(!ktr_filter_origin(filter, "b"));
	ck_assert_int_eq(ktr_filter_add(&filter, "host", "b", NULL), 0);
	ck_assert(ktr_filter_origin(filter, "b"));
	ktr_filter_free(filter);
}
END_TEST

START_TEST(a_copy_keeps_the_same_moment)
{
	struct ktr_filter *const filter = filter_of(
		(const char *[]){ "since", "-5m", "around", "now,1h", NULL });
	struct ktr_filter *copy;

	ck_assert_str_eq(ktr_filter_key(filter, 0), "since");
	ck_assert_uint_eq(strlen(ktr_filter_value(filter, 0)),
			  KTR_TIME_TEXT_LENGTH);
	ck_assert_int_eq(ktr_filter_copy(&copy, filter, NULL), 0);
	ck_assert_int_eq(ktr_filter_since(copy), ktr_filter_since(filter));
	ck_assert_int_eq(ktr_filter_until(copy), ktr_filter_until(filter));
	ck_assert(ktr_filter_equal(copy, filter));
	ck_assert(!ktr_filter_equal(copy, NULL));
	ktr_filter_free(copy);
	ktr_filter_free(filter);
}
END_TEST

START_TEST(classes_are_refused_where_none_are_recorded)
{
	struct ktr_filter *const filter =
		filter_of((const char *[]){ "class", "net", NULL });
	struct ktr_batch *const batch = make_batch(KTR_WRITER_FREEBSD, 0);
	struct ktr_batch *result;
	struct ktr_error error;

	ck_assert_int_eq(
		ktr_filter_apply(filter, "lab", batch, &result, &error),
		-ENOTSUP);
	ck_assert_ptr_nonnull(strstr(error.text, "carry none"));
	ktr_batch_unref(batch);
	ktr_filter_free(filter);
}
END_TEST

/* Returns its argument if every answer was right. */
static void *search_often(void *pattern)
{
	uint64_t random = 6;
	char text[41] = "";

	for (int round = 0; round < 300; round++) {
		for (size_t i = 0; i < sizeof(text) - 1; i++)
			text[i] = suite_random(&random) % 2 == 0 ? 'a' : 'b';
		if (ktr_pattern_found(pattern, text, sizeof(text) - 1) !=
		    (text[27] == 'a'))
			return NULL;
	}
	return pattern;
}

START_TEST(threads_share_a_pattern_while_it_is_renewed)
{
	struct ktr_pattern *pattern;
	pthread_t other;
	void *result;

	ck_assert_int_eq(ktr_pattern_new(&pattern, "a.{12}$", false, NULL), 0);
	ck_assert_int_eq(pthread_create(&other, NULL, search_often, pattern),
			 0);
	ck_assert_ptr_nonnull(search_often(pattern));
	ck_assert_int_eq(pthread_join(other, &result), 0);
	ck_assert_ptr_nonnull(result);
	ktr_pattern_free(pattern);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_loop_test(tests, filters_choose_events_and_keep_gaps, 0,
			    SUITE_COUNT(choices));
	tcase_add_loop_test(tests, a_bad_pair_is_explained_and_changes_nothing,
			    0, SUITE_COUNT(refusals));
	tcase_add_test(tests, pairs_and_values_are_limited);
	tcase_add_test(tests, the_hosts_of_all_pairs_are_limited_together);
	tcase_add_test(tests, a_copy_keeps_the_same_moment);
	tcase_add_test(tests, classes_are_refused_where_none_are_recorded);
	tcase_add_test(tests, threads_share_a_pattern_while_it_is_renewed);
}
