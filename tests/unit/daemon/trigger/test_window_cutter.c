/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A host records an event every 100 ms, and a trigger keeps a second on each
 * side of a match. These tests count what is kept when the clock steps, when a
 * match comes late, and when events are not examined.
 */
#include "daemon/trigger/window_cutter.h"
#include "kernel/user/now.h"
#include "proto/util/value.h"
#include "tests/unit/support/sample_batches.h"
#include "tests/unit/support/suite.h"

#define WINDOW_EVENTS 21
#define YEAR_NS (365 * 24 * KTR_NS_PER_HOUR)

static struct triggers triggers;
static struct window_cutter *cutter;
static struct window_cutter_step step;
static uint64_t seqs[3];
static int64_t offset_ns; /* of the wall clock */

static void begin(void)
{
	struct ktr_error error;

	triggers = (struct triggers){ .count = 1,
				      .list[0] = {
					      .before_ns = KTR_NS_PER_SECOND,
					      .after_ns = KTR_NS_PER_SECOND,
					      .budget_ns = KTR_NS_PER_HOUR } };
	ck_assert_int_eq(ktr_filter_add(&triggers.list[0].filter, "where",
					"arg0==1", &error),
			 0);
	cutter = window_cutter_new("here");
	window_cutter_configure(cutter, &triggers, 1 << 20, NULL);
	step = (struct window_cutter_step){ .now_ms = 100000 };
	seqs[1] = seqs[2] = 0;
	offset_ns = script_time(0);
}

static void finish(void)
{
	window_cutter_free(cutter);
	ktr_filter_free(triggers.list[0].filter);
}

static struct ktr_batch *record(uint8_t stream, int64_t at_ms, bool matches)
{
	static const struct ktr_site_info site = { .classes = 1,
						   .file = "a.c",
						   .file_bytes = 3,
						   .format = "%lu",
						   .format_bytes = 3,
						   .nargs = 1 };
	static const struct ktr_thread thread = { .tid = 7 };
	const int64_t at_ns = at_ms * KTR_NS_PER_MS;
	const struct ktr_anchor anchor = { (uint64_t)at_ns, at_ns + offset_ns,
					   1ULL << 32 };
	const uint64_t seq = seqs[stream]++;
	/* Under a sanitizer, making an encoder for each batch is slow. */
	static struct ktr_encoder *encoder;
	struct ktr_batch *batch;

	if (encoder == NULL)
		encoder = ktr_encoder_new();
	ktr_encoder_add_run(encoder, &(struct ktr_run){ .first_seq = seq,
							.end_seq = seq + 1 });
	ktr_encoder_add_event(encoder,
			      &(struct ktr_event){ .site = &site,
						   .thread = &thread,
						   .anchor = &anchor,
						   .seq = seq,
						   .stamp = anchor.stamp,
						   .time_ns = anchor.time_ns,
						   .args[0].value = matches });
	batch = script_finish(encoder, stream);
	return batch;
}

static void give(struct ktr_batch *batch)
{
	ck_assert_int_eq(ktr_batch_queue_add(&step.in, "host", batch), 0);
	window_cutter_step(cutter, &step);
}

static void run(int events, bool match)
{
	for (int i = 0; i < events; i++) {
		step.now_ms += 100;
		give(record(1, step.now_ms, match));
	}
}

static void expect_gaps(uint64_t events, uint64_t lost, uint64_t unknown)
{
	struct ktr_queued_batch *queued;
	struct ktr_tally kept = { 0 };

	run(100, false);
	while ((queued = ktr_batch_queue_pop(&step.out)) != NULL) {
		if (queued->batch != NULL)
			ktr_tally_add(&kept, &queued->batch->tally);
		ktr_queued_batch_free(queued);
	}
	ck_assert_uint_eq(kept.events, events);
	ck_assert_uint_eq(kept.lost, lost);
	ck_assert_uint_eq(kept.unknown_gaps, unknown);
}

static void expect(uint64_t events, uint64_t lost)
{
	expect_gaps(events, lost, 0);
}

START_TEST(a_window_is_whole_across_a_step_on_either_side_of_its_match)
{
	static const int64_t steps_ns[] = { 0, YEAR_NS, -2 * YEAR_NS, YEAR_NS };

	for (size_t i = 0; i < sizeof(steps_ns) / sizeof(*steps_ns); i++) {
		run(100, false);
		offset_ns += steps_ns[i];
		run(4, false);
		run(1, true);
		expect(WINDOW_EVENTS, 0);
		run(1, true);
		run(4, false);
		offset_ns -= steps_ns[i] / 2;
		expect(WINDOW_EVENTS, 0);
	}
}
END_TEST

START_TEST(a_budget_refills_after_the_clock_has_gone_back)
{
	triggers.list[0].budget_ns = 2 * KTR_NS_PER_SECOND;
	run(100, false);
	run(1, true);
	expect(WINDOW_EVENTS, 0);
	offset_ns -= YEAR_NS;
	step.now_ms += KTR_NS_PER_HOUR / KTR_NS_PER_MS;
	run(100, false);
	run(1, true);
	expect(WINDOW_EVENTS, 0);
}
END_TEST

START_TEST(a_match_that_comes_too_late_gets_a_gap_for_the_other_streams)
{
	run(20, false);
	step.now_ms += 10000;
	window_cutter_step(cutter, &step);
	give(record(2, step.now_ms - 10000, true));
	expect(1, 20);
}
END_TEST

START_TEST(a_late_match_gets_a_gap_for_what_was_written_as_filtered)
{
	int64_t match_ms;

	run(100, false);
	run(1, true);
	match_ms = step.now_ms;
	run(12, false);
	give(record(2, match_ms - 3000, true));
	expect_gaps(WINDOW_EVENTS + 1, 0, 1);
}
END_TEST

START_TEST(a_late_match_gets_a_gap_for_what_left_before_the_clock_went_back)
{
	run(20, false);
	step.now_ms += 10000;
	window_cutter_step(cutter, &step);
	offset_ns -= YEAR_NS;
	run(1, false);
	give(record(2, step.now_ms - 10000, true));
	expect_gaps(1, 0, 1);
}
END_TEST

START_TEST(events_that_were_not_examined_are_a_gap_outside_any_window)
{
	struct ktr_batch *batch, *gap;

	run(20, false);
	batch = record(1, step.now_ms, true);
	ck_assert_int_eq(ktr_batch_as_lost(&gap, batch, KTR_LOSS_BACKLOG), 0);
	ktr_batch_unref(batch);
	give(gap);
	expect(0, 1);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_checked_fixture(tests, begin, finish);
	tcase_add_test(
		tests,
		a_window_is_whole_across_a_step_on_either_side_of_its_match);
	tcase_add_test(
		tests,
		a_late_match_gets_a_gap_for_what_was_written_as_filtered);
	tcase_add_test(
		tests,
		a_late_match_gets_a_gap_for_what_left_before_the_clock_went_back);
	tcase_add_test(tests, a_budget_refills_after_the_clock_has_gone_back);
	tcase_add_test(
		tests,
		a_match_that_comes_too_late_gets_a_gap_for_the_other_streams);
	tcase_add_test(
		tests,
		events_that_were_not_examined_are_a_gap_outside_any_window);
}
