/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests context on random traces against its definition, and that what it
 * yields comes back from a cut.
 */
#include "client/print/cut.h"
#include "proto/filter/filter.h"
#include "proto/format/encoder.h"
#include "tests/unit/support/store_fixture.h"

#define EVENTS 300
#define THREADS 4

static struct ktr_error error;
static uint64_t seed;
static struct {
	uint32_t thread;
	bool matches;
} trace[EVENTS];

static struct ktr_batch *make_event(struct ktr_encoder *encoder, uint32_t index,
				    uint64_t seq)
{
	static const struct ktr_site_info site = {
		.file = "",
		.format = "%s",
		.format_bytes = 2,
		.nargs = 1,
		.kinds = { KTR_KIND_STRING },
	};
	const struct ktr_stream stream = { .id = { 1 },
					   .writer = KTR_WRITER_PROCESS,
					   .word_bytes = 8 };
	const struct ktr_thread thread = { .tid = trace[index].thread + 1 };
	const struct ktr_anchor anchor = { 0, STORED_EPOCH_NS,
					   UINT64_C(1) << 32 };
	struct ktr_batch *batch = NULL;

	ktr_encoder_add_run(encoder, &(const struct ktr_run){
					     .first_seq = seq,
					     .end_seq = seq,
					     .ring = trace[index].thread });
	ktr_encoder_add_event(
		encoder,
		&(const struct ktr_event){
			.site = &site,
			.thread = &thread,
			.anchor = &anchor,
			.seq = seq,
			.stamp = index,
			.args = { { 3,
				    trace[index].matches ? "yes" : "not" } } });
	ck_assert_int_eq(
		ktr_encoder_finish(encoder, &batch, &stream, KTR_END_NONE, 0),
		0);
	return batch;
}

/* Each thread is on a host of its own, and each event's stamp is its index. */
static void make_trace(const char *const paths[THREADS])
{
	struct ktr_encoder *encoder = ktr_encoder_new();

	for (uint32_t i = 0; i < EVENTS; i++) {
		trace[i].thread = suite_random(&seed) % THREADS;
		trace[i].matches = suite_random(&seed) % 20 == 0;
	}
	for (uint32_t thread = 0; thread < THREADS; thread++) {
		const char host[] = { (char)('a' + thread), '\0' };
		struct ktr_segment_writer *writer = NULL;
		uint64_t seq = 0;

		ck_assert_int_eq(ktr_segment_create(&writer, paths[thread],
						    host, NULL, &error),
				 0);
		for (uint32_t i = 0; i < EVENTS; i++) {
			struct ktr_batch *batch;

			if (trace[i].thread != thread)
				continue;
			batch = make_event(encoder, i, seq++);
			ck_assert_int_eq(
				ktr_segment_append(writer, batch, &error), 0);
			ktr_batch_unref(batch);
		}
		ktr_segment_writer_free(writer);
	}
	ktr_encoder_free(encoder);
}

static void mark_side(bool *wanted, int match, int step, uint64_t events,
		      bool same_thread)
{
	for (int i = match + step; i >= 0 && i < EVENTS && events > 0;
	     i += step)
		if (!same_thread || trace[i].thread == trace[match].thread) {
			wanted[i] = true;
			events--;
		}
}

static void mark_wanted(bool *wanted, const struct context_plan *plan)
{
	uint64_t left = plan->count;

	for (int i = EVENTS - 1; i >= 0 && left > 0; i--) {
		if (!trace[i].matches)
			continue;
		left--;
		wanted[i] = true;
		mark_side(wanted, i, -1, plan->before, plan->same_thread);
		mark_side(wanted, i, 1, plan->after, plan->same_thread);
	}
}

static void open_reading(struct reading *reading, const char *const *paths,
			 const struct context_plan *plan)
{
	*reading = (struct reading){ .options = { .source = paths[0],
						  .more_sources = paths + 1,
						  .count = KTR_VIEW_ALL } };
	ck_assert_int_eq(
		ktr_view_open(&reading->view, &reading->options, &error), 0);
	if (plan != NULL)
		reading->context = context_new(plan, NULL);
}

static void check_reading(struct reading *reading, const bool *wanted,
			  bool newest_first)
{
	for (uint32_t n = 0; n < EVENTS; n++) {
		const uint32_t i = newest_first ? EVENTS - 1 - n : n;
		const struct ktr_view_item *item;

		if (!wanted[i])
			continue;
		item = reading_next(reading);
		ck_assert_ptr_nonnull(item);
		ck_assert_uint_eq(item->event->stamp, i);
		ck_assert_int_eq(item->origin[0], 'a' + trace[i].thread);
		ck_assert_mem_eq(item->event->args[0].text,
				 trace[i].matches ? "yes" : "not", 3);
	}
	ck_assert_ptr_null(reading_next(reading));
	ck_assert_int_eq(reading->result, 0);
	reading_release(reading);
}

START_TEST(context_and_its_cut_have_just_the_neighbours_of_matches)
{
	const char *directory = suite_directory();
	const char *const paths[THREADS + 1] = {
		stored_path(directory, "a.ktr"),
		stored_path(directory, "b.ktr"),
		stored_path(directory, "c.ktr"), stored_path(directory, "d.ktr")
	};
	const char *const cut[] = { stored_path(directory, "cut.ktr"), NULL };
	struct context_plan plan = { .same_thread = (_i & 1) != 0,
				     .newest_first = (_i & 2) != 0 };
	struct ktr_filter *filter = NULL;
	bool wanted[EVENTS] = { false };
	static struct reading reading;

	seed = (uint64_t)_i + 1;
	make_trace(paths);
	ck_assert_int_eq(ktr_filter_add(&filter, "grep", "yes", &error), 0);
	plan.filter = filter;
	plan.before = suite_random(&seed) % 8;
	plan.after = suite_random(&seed) % 8;
	plan.count = (_i & 4) != 0 ? suite_random(&seed) % 12 : KTR_VIEW_ALL;
	mark_wanted(wanted, &plan);
	open_reading(&reading, paths, &plan);
	check_reading(&reading, wanted, plan.newest_first);

	plan.newest_first = false;
	open_reading(&reading, paths, &plan);
	ck_assert_int_eq(output_open(&reading.output, cut[0]), COMMAND_OK);
	cut_export(&reading);
	ck_assert_int_eq(reading.result, 0);
	ck_assert_int_eq(output_close(&reading.output), COMMAND_OK);
	reading_release(&reading);
	open_reading(&reading, cut, NULL);
	check_reading(&reading, wanted, false);
	ktr_filter_free(filter);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_loop_test(
		tests, context_and_its_cut_have_just_the_neighbours_of_matches,
		0, 16);
}
