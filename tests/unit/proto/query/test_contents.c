/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests that a filter on sites, classes or pids skips batches and spans, and
 * that skipping changes no answer.
 */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/view/view.h"
#include "proto/filter/filter.h"
#include "proto/format/compress.h"
#include "proto/format/encoder.h"
#include "proto/format/fork.h"
#include "proto/format/join.h"
#include "proto/format/rewrite.h"
#include "proto/store/segment_writer.h"
#include "tests/unit/support/store_fixture.h"

#define SITE(class, own, path, number)                                       \
	{                                                                    \
		.classes = (class), .own_classes = { own, sizeof(own) - 1 }, \
		.file = (path), .file_bytes = sizeof(path) - 1,              \
		.format = "%s", .format_bytes = 2, .line = (number),         \
		.nargs = 1, .kinds = {                                       \
			KTR_KIND_STRING                                      \
		}                                                            \
	}
/* With this much random text in each event, four large batches fill a span. */
#define TEXT_BYTES 4096
#define LARGE 17
#define SPAN_BATCHES 4
#define SPANS 6
#define FIRST_PID 100

static const struct ktr_site_info sites[] = {
	SITE(KTR_GEN | KTR_MASK_OWN, "db", "src/kern/sched.c", 10),
	SITE(KTR_LOCK, "", "src/net/tcp.c", 20),
	SITE(KTR_GEN | KTR_MASK_OWN, "cache,db", "src/kern/sched.c", 30),
	SITE(KTR_PROC, "", "irq:irq_handler_entry", 0),
};

static struct ktr_error error;
static struct ktr_encoder *encoder;
static uint64_t seed = 1, clock_ns, seqs[2];

static const struct ktr_stream kernel = { .id = { 1 },
					  .entries = 64,
					  .writer = KTR_WRITER_LINUX,
					  .word_bytes = 8,
					  .promises = KTR_PROMISE_CLASSES };

/* Events of one site, whose pid goes with the site, after `lost` in a gap. */
static struct ktr_batch *make_batch(uint32_t site, uint32_t ring,
				    uint32_t events, uint32_t lost)
{
	const struct ktr_thread thread = { .tid = 1, .pid = FIRST_PID + site };
	const struct ktr_anchor anchor = { 0, STORED_EPOCH_NS,
					   UINT64_C(1) << 32 };
	struct ktr_run run = { .first_seq = seqs[ring],
			       .end_seq = seqs[ring] + lost,
			       .loss_ns = STORED_EPOCH_NS + (int64_t)++clock_ns,
			       .ring = ring,
			       .loss = KTR_LOSS_OVERWRITTEN };
	uint64_t text[TEXT_BYTES / sizeof(uint64_t)];
	struct ktr_batch *batch = NULL;

	if (encoder == NULL)
		encoder = ktr_encoder_new();
	if (lost > 0)
		ktr_encoder_add_run(encoder, &run);
	run.first_seq = seqs[ring] = run.end_seq;
	run.loss = KTR_LOSS_NONE;
	ktr_encoder_add_run(encoder, &run);
	for (uint32_t i = 0; i < events; i++) {
		for (size_t word = 0; word < SUITE_COUNT(text); word++)
			text[word] = suite_random(&seed);
		ktr_encoder_add_event(
			encoder,
			&(const struct ktr_event){
				.site = &sites[site],
				.thread = &thread,
				.anchor = &anchor,
				.seq = seqs[ring]++,
				.stamp = ++clock_ns,
				.args = { { events < LARGE ? 8 : TEXT_BYTES,
					    (const char *)text } } });
	}
	ck_assert_int_eq(
		ktr_encoder_finish(encoder, &batch, &kernel, KTR_END_NONE, 0),
		0);
	return batch;
}

static struct ktr_filter *make_filter(const char *key, const char *value)
{
	struct ktr_filter *filter = NULL;

	ck_assert_int_eq(ktr_filter_add(&filter, key, value, &error), 0);
	return filter;
}

static struct ktr_segment_writer *make_segment(const char *store,
					       uint64_t number)
{
	struct ktr_segment_writer *writer = NULL;
	char path[PATH_MAX];

	mkdir(stored_path(store, "lab"), 0700);
	ktr_layout_segment_path(path, stored_path(store, "lab"), number);
	ck_assert_int_eq(ktr_segment_create(&writer, path, "lab", NULL, &error),
			 0);
	return writer;
}

static void put(struct ktr_segment_writer *writer, struct ktr_batch *batch)
{
	ck_assert_int_eq(ktr_segment_append(writer, batch, &error), 0);
	ktr_batch_unref(batch);
}

static void seal(struct ktr_segment_writer *writer)
{
	ck_assert_int_eq(ktr_segment_seal(writer, &error), 0);
	ktr_segment_writer_free(writer);
}

/* Takes the batch over, and gives one that states other contents. */
static struct ktr_batch *restate(struct ktr_batch *batch,
				 struct ktr_contents contents)
{
	struct ktr_batch draft = ktr_batch_draft(batch), *result = NULL;

	draft.contents = contents;
	ck_assert_int_eq(ktr_batch_from_draft(&result, &draft), 0);
	ktr_batch_unref(batch);
	return result;
}

/* Likewise, with a payload that shows as a gap if anyone decodes it. */
static struct ktr_batch *spoil(struct ktr_batch *batch)
{
	struct ktr_batch draft = ktr_batch_draft(batch), *result = NULL;

	draft.stored_bytes--;
	ck_assert_int_eq(ktr_batch_from_draft(&result, &draft), 0);
	ktr_batch_unref(batch);
	return result;
}

struct answer {
	uint64_t events, gaps, notices;
	uint64_t hash; /* of the events and gaps, in order */
};

static void count_notice(void *answer, const char *line)
{
	(void)line;
	((struct answer *)answer)->notices++;
}

/* The view applies `filter`, and this function applies `afterwards`. */
static struct answer ask(const char *source, const struct ktr_filter *filter,
			 const struct ktr_filter *afterwards, uint64_t count)
{
	struct answer answer = { 0 };
	const struct ktr_view_options options = {
		.source = source,
		.filter = filter,
		.count = count,
		.hooks = { .notice = count_notice, .context = &answer },
	};
	const struct ktr_view_item *item;
	struct ktr_view *view;
	int status;

	ck_assert_int_eq(ktr_view_open(&view, &options, &error), 0);
	while ((status = ktr_view_next(view, &item, &error)) > 0) {
		const struct ktr_gap *gap = item->gap;
		struct ktr_filter_pass pass;

		ktr_filter_pass_start(&pass, afterwards, item->origin,
				      item->stream);
		if (gap != NULL) {
			answer.gaps++;
			/* A gap takes its time from the events around it. */
			answer.hash += (gap->first_seq * 8191 + gap->count) *
				       (gap->loss * 2 + gap->ring + 1);
		} else if (ktr_filter_passes(&pass, item->event)) {
			answer.hash += ++answer.events * item->event->stamp;
		}
	}
	ck_assert_int_eq(status, 0);
	ktr_view_close(view);
	return answer;
}

/* Each of these matches only the one site. */
static const struct {
	const char *key, *value;
	uint32_t site;
} rare[] = {
	{ "site", "tcp.c", 1 },	  { "site", "*/tcp.c", 1 },
	{ "site", "net/*.c", 1 }, { "site", "*.c:20", 1 },
	{ "class", "lock", 1 },	  { "pid", "7,101", 1 },
	{ "site", "irq:*", 3 },	  { "site", "sched.c:30", 2 },
	{ "class", "cache", 2 },
};

START_TEST(batches_that_cannot_match_are_not_decoded)
{
	const char *store = suite_directory();
	struct ktr_segment_writer *writer = make_segment(store, 1);
	struct ktr_filter *filter = make_filter(rare[_i].key, rare[_i].value);
	struct answer answer;

	put(writer, spoil(make_batch(0, 0, LARGE, 0)));
	put(writer, make_batch(rare[_i].site, 0, LARGE, 0));
	put(writer, spoil(make_batch(0, 0, LARGE, 5)));
	put(writer, restate(spoil(make_batch(0, 0, LARGE, 0)),
			    (struct ktr_contents){ 0 }));
	seal(writer);
	ck_assert_uint_eq(ask(store, NULL, NULL, KTR_VIEW_ALL).gaps, 4);
	/* What remains is the true gap, and the batch that states nothing. */
	answer = ask(store, filter, NULL, KTR_VIEW_ALL);
	ck_assert_uint_eq(answer.gaps, 2);
	ck_assert_uint_eq(answer.events, LARGE);
	ktr_filter_free(filter);
}
END_TEST

START_TEST(spans_that_cannot_match_are_not_read)
{
	const char *store = suite_directory();
	struct ktr_segment_writer *writer = make_segment(store, 1);
	struct ktr_filter *filter = make_filter(rare[_i].key, rare[_i].value);
	struct answer answer;

	/* A reader gives a notice for each of these damaged spans. */
	for (uint32_t span = 0; span < SPANS; span++) {
		const uint64_t start = writer->bytes;

		for (uint32_t i = 0; i < SPAN_BATCHES; i++)
			put(writer, make_batch(span == 2 ? rare[_i].site : 0, 0,
					       LARGE, 0));
		if (span != 2)
			stored_overwrite(writer->path, start + TEXT_BYTES,
					 "damaged!", 8);
	}
	seal(writer);
	ck_assert_uint_eq(ask(store, NULL, NULL, KTR_VIEW_ALL).notices,
			  SPANS - 1);
	answer = ask(store, filter, NULL, KTR_VIEW_ALL);
	ck_assert_uint_eq(answer.notices, 0);
	ck_assert_uint_eq(answer.gaps, 0);
	ck_assert_uint_eq(answer.events, (uint64_t)SPAN_BATCHES * LARGE);
	answer = ask(store, filter, NULL, 3);
	ck_assert_uint_eq(answer.notices, 0);
	ck_assert_uint_eq(answer.events, 3);
	ktr_filter_free(filter);
}
END_TEST

/* Has gaps, holes, lost files, batches that state nothing and an open file. */
static void make_random_store(const char *store)
{
	for (uint64_t number = 1; number <= 4; number++) {
		struct ktr_segment_writer *writer = make_segment(store, number);
		uint32_t site = 0;

		for (uint32_t i = 0; i < 20; i++) {
			const uint32_t ring = suite_random(&seed) % 5 == 0;
			const uint64_t dice = suite_random(&seed) % 64;
			struct ktr_batch *batch;

			if (suite_random(&seed) % 8 == 0)
				site = suite_random(&seed) % SUITE_COUNT(sites);
			seqs[ring] += dice == 0;
			batch = make_batch(site, ring,
					   dice % 4 == 3 ? 2 : LARGE,
					   dice == 1 || dice == 2 ? 9 : 0);
			put(writer,
			    dice == 4 || dice == 7
				    ? restate(batch, (struct ktr_contents){ 0 })
				    : batch);
		}
		if (suite_random(&seed) % 6 == 0)
			unlink(writer->path);
		if (number == 4 && suite_random(&seed) % 2 == 0)
			ktr_segment_writer_free(writer);
		else
			seal(writer);
	}
}

START_TEST(answers_equal_those_of_testing_every_event)
{
	static const char *const more[] = { "sched.c",	   "*.c",
					    "s?c/*/tcp.c", "[st]*.c:10",
					    "*:irq_*",	   "none.c" };
	const char *store = suite_directory();
	uint64_t events = 0;

	seed = (uint64_t)_i + 1;
	make_random_store(store);
	for (size_t i = 0; i < SUITE_COUNT(rare) + SUITE_COUNT(more); i++) {
		struct ktr_filter *filter =
			i < SUITE_COUNT(rare)
				? make_filter(rare[i].key, rare[i].value)
				: make_filter("site",
					      more[i - SUITE_COUNT(rare)]);
		const struct answer plain =
			ask(store, NULL, filter, KTR_VIEW_ALL);
		const struct answer indexed =
			ask(store, filter, NULL, KTR_VIEW_ALL);

		ck_assert_uint_eq(indexed.events, plain.events);
		ck_assert_uint_eq(indexed.gaps, plain.gaps);
		ck_assert_uint_eq(indexed.hash, plain.hash);
		events += plain.events;
		ktr_filter_free(filter);
	}
	ck_assert_uint_gt(events, 0);
}
END_TEST

START_TEST(forged_contents_hide_only_their_own_batch)
{
	const char *store = suite_directory();
	struct ktr_segment_writer *writer = make_segment(store, 1);
	struct ktr_filter *filter = make_filter("site", "tcp.c");

	put(writer, make_batch(1, 0, 2, 0));
	put(writer, restate(make_batch(1, 0, LARGE, 0),
			    (struct ktr_contents){ 1, 1, 1, 1 }));
	put(writer, make_batch(1, 0, LARGE, 0));
	seal(writer);
	ck_assert_uint_eq(ask(store, filter, NULL, KTR_VIEW_ALL).events,
			  2 + LARGE);
	ktr_filter_free(filter);
}
END_TEST

/* Checks that a batch states just what it holds, and releases it. */
static void check_contents(struct ktr_batch *batch)
{
	const struct ktr_contents found = ktr_batch_find_contents(batch);

	ck_assert_uint_ne(found.lines, UINT64_MAX);
	ck_assert_mem_eq(&batch->contents, &found, sizeof(found));
	ktr_batch_unref(batch);
}

START_TEST(derived_batches_state_their_contents)
{
	struct ktr_batch *parts[2], *joined, *result;
	struct ktr_filter *filter = make_filter("class", "lock");
	struct ktr_batch *large;
	struct ktr_frame frame;
	size_t bytes;

	parts[0] = make_batch(0, 0, 9, 0);
	parts[1] = make_batch(1, 0, 9, 0);
	large = make_batch(3, 0, LARGE, 0);
	ck_assert_uint_eq(ktr_batch_join(&joined, parts, 2), 2);
	ck_assert_int_eq(
		ktr_filter_apply(filter, "lab", joined, &result, &error), 0);
	ck_assert_uint_eq(result->contents.classes, KTR_LOCK);
	check_contents(result);
	check_contents(ktr_batch_compress(joined));
	check_contents(joined);
	ck_assert_int_eq(ktr_fork_rename(&joined, large, kernel.boot_id), 0);
	ck_assert_int_eq(
		ktr_frame_parse(&frame, joined->frame, joined->frame_bytes), 0);
	ck_assert_int_eq(ktr_batch_from_frame(&result, &frame), 0);
	check_contents(result);
	check_contents(joined);
	check_contents(large);
	check_contents(parts[1]);
	/* A small batch pays no bytes for them. */
	bytes = parts[0]->frame_bytes;
	result = restate(parts[0], (struct ktr_contents){ 0 });
	ck_assert_uint_eq(result->frame_bytes, bytes);
	ktr_batch_unref(result);
	ktr_filter_free(filter);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_loop_test(tests, batches_that_cannot_match_are_not_decoded, 0,
			    SUITE_COUNT(rare));
	tcase_add_loop_test(tests, spans_that_cannot_match_are_not_read, 0,
			    SUITE_COUNT(rare));
	tcase_add_loop_test(tests, answers_equal_those_of_testing_every_event,
			    0, 6);
	tcase_add_test(tests, forged_contents_hide_only_their_own_batch);
	tcase_add_test(tests, derived_batches_state_their_contents);
}
