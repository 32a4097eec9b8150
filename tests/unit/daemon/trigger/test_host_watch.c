/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Span and end triggers on a simulated clock. A remote host is polled once a
 * second, and its batches may arrive long after their events.
 */
#include <string.h>

#include <ktr/ktr.h>

#include "daemon/trigger/window_cutter.h"
#include "kernel/user/now.h"
#include "tests/unit/support/sample_batches.h"
#include "tests/unit/support/suite.h"

enum {
	SLOW,
	DEATH
};
enum edge {
	START,
	STOP,
	PLAIN
};
enum answer {
	SILENT,
	BEHIND,
	CAUGHT_UP
};

static struct triggers triggers;
static struct window_cutter *cutter;
static struct window_cutter_step step;
static struct ktr_encoder *encoder;
static struct {
	struct ktr_stream stream;
	uint64_t seq;
	int64_t last_ns;
} writers[4];
static int64_t offset_ns; /* of the host's wall clock */

static void add_trigger(struct triggers *set, const char *name,
			const char *const *pairs)
{
	struct trigger *trigger = &set->list[set->count];
	struct ktr_error error;

	ck_assert_int_eq(triggers_add(set, name, 1, &error), 0);
	for (; *pairs != NULL; pairs += 2)
		ck_assert_int_eq(
			trigger_set(trigger, pairs[0], pairs[1], &error), 0);
	ck_assert_int_eq(trigger_complete(trigger, &error), 0);
}

static void begin(void)
{
	triggers.count = 0;
	add_trigger(&triggers, "slow",
		    (const char *const[]){ "span", "r*", "longer-than", "5s",
					   NULL });
	add_trigger(&triggers, "death",
		    (const char *const[]){ "end", "unclean", NULL });
	cutter = window_cutter_new("here");
	window_cutter_configure(cutter, &triggers, 1 << 20, NULL);
	step = (struct window_cutter_step){ .now_ms = 100000 };
	encoder = ktr_encoder_new();
	for (uint8_t i = 0; i < 4; i++) {
		writers[i].stream = script_stream(i + 1);
		writers[i].stream.boot_id[0] = 1;
		writers[i].seq = 0;
	}
	offset_ns = script_time(0);
}

static void finish(void)
{
	ktr_batch_queue_clear(&step.out);
	window_cutter_free(cutter);
	ktr_encoder_free(encoder);
}

static void give(struct ktr_batch *batch)
{
	ck_assert_int_eq(ktr_batch_queue_add(&step.in, "host", batch), 0);
	window_cutter_step(cutter, &step);
}

static void record_at(size_t stream, enum edge edge, uint64_t key,
		      int64_t at_ms)
{
	static const char *const formats[] = {
		KTR_GRAPH_("g", "start:0x%jX") "none",
		KTR_GRAPH_("g", "stop:0x%jX") "none", "%s %jx"
	};
	static const struct ktr_thread thread = { .tid = 7 };
	const struct ktr_site_info site = { .classes = 1,
					    .file = "a.c",
					    .file_bytes = 3,
					    .format = formats[edge],
					    .format_bytes = (uint32_t)strlen(
						    formats[edge]),
					    .nargs = 2,
					    .kinds = { KTR_KIND_STRING } };
	const int64_t at_ns = at_ms * KTR_NS_PER_MS;
	const struct ktr_anchor anchor = { (uint64_t)at_ns, at_ns + offset_ns,
					   1ULL << 32 };
	const uint64_t seq = writers[stream].seq++;
	struct ktr_batch *batch;

	writers[stream].last_ns = anchor.time_ns;
	ktr_encoder_add_run(encoder, &(struct ktr_run){ .first_seq = seq,
							.end_seq = seq + 1 });
	ktr_encoder_add_event(
		encoder,
		&(struct ktr_event){ .site = &site,
				     .thread = &thread,
				     .anchor = &anchor,
				     .seq = seq,
				     .stamp = anchor.stamp,
				     .time_ns = anchor.time_ns,
				     .args = { { 1, "r" }, { key, NULL } } });
	ck_assert_int_eq(ktr_encoder_finish(encoder, &batch,
					    &writers[stream].stream,
					    KTR_END_NONE, 0),
			 0);
	give(batch);
}

static void record(size_t stream, enum edge edge, uint64_t key)
{
	record_at(stream, edge, key, step.now_ms);
}

/* Gives a batch without events: a gap of `lost` events, or an end, or both. */
static void give_runs(size_t stream, uint64_t lost, enum ktr_end end,
		      bool detached)
{
	const int64_t time_ns = writers[stream].last_ns;
	const struct ktr_run run = { .first_seq = writers[stream].seq,
				     .end_seq = writers[stream].seq + lost,
				     .loss_ns = lost > 0 ? time_ns : 0,
				     .loss = lost > 0 ? KTR_LOSS_OVERWRITTEN
						      : KTR_LOSS_NONE };
	const struct ktr_batch draft = { .stream = writers[stream].stream,
					 .runs = &run,
					 .run_count = 1,
					 .end = end,
					 .detached = detached,
					 .first_ns = time_ns,
					 .last_ns = time_ns };
	struct ktr_batch *batch;

	writers[stream].seq += lost;
	ck_assert_int_eq(ktr_batch_from_draft(&batch, &draft), 0);
	give(batch);
}

static void end_with(size_t stream, enum ktr_end_cause cause)
{
	writers[stream].stream.end_cause = (uint8_t)cause;
	give_runs(stream, 0, KTR_END_DIED, false);
}

static void pass(int seconds, enum answer answer)
{
	for (int i = 0; i < seconds; i++) {
		step.now_ms += WINDOW_CUTTER_POLL_MS;
		if (answer != SILENT)
			ktr_batch_queue_notice(answer == CAUGHT_UP
						       ? &step.caught_up
						       : &step.behind,
					       "host");
		step.polled = true;
		window_cutter_step(cutter, &step);
		step.polled = false;
	}
}

static void expect_kept(uint64_t events, uint64_t lost)
{
	struct ktr_tally kept = { 0 };

	for (const struct ktr_queued_batch *queued = step.out.first;
	     queued != NULL; queued = queued->next)
		if (queued->batch != NULL)
			ktr_tally_add(&kept, &queued->batch->tally);
	ck_assert_uint_eq(kept.events, events);
	ck_assert_uint_eq(kept.lost, lost);
	ck_assert_uint_eq(kept.unknown_gaps, 0);
}

#define EXPECT(trigger, count) \
	ck_assert_uint_eq(step.counts[trigger].matches, count)

START_TEST(a_span_that_never_stops_matches_once_and_not_too_early)
{
	pass(1, CAUGHT_UP);
	record(0, START, 1);
	pass(5, CAUGHT_UP);
	EXPECT(SLOW, 0);
	pass(4, CAUGHT_UP);
	EXPECT(SLOW, 1);
	pass(10, CAUGHT_UP);
	record(1, PLAIN, 0);
	pass(20, CAUGHT_UP);
	record(0, STOP, 1);
	pass(20, CAUGHT_UP);
	EXPECT(SLOW, 1);
	expect_kept(3, 0);
}
END_TEST

START_TEST(a_span_that_its_process_died_in_matches_if_it_was_slow_by_then)
{
	pass(1, CAUGHT_UP);
	record(0, START, 1);
	record(1, START, 1);
	pass(5, CAUGHT_UP);
	end_with(0, KTR_END_CAUSE_SIGNAL);
	pass(2, CAUGHT_UP);
	EXPECT(SLOW, 0);
	end_with(1, KTR_END_CAUSE_SIGNAL);
	EXPECT(SLOW, 1);
}
END_TEST

START_TEST(a_late_or_slow_backlog_is_judged_by_its_own_times)
{
	const int64_t at_ms = step.now_ms;

	pass(100, BEHIND);
	record_at(0, START, 1, at_ms);
	record_at(0, START, 2, at_ms);
	pass(100, BEHIND);
	record_at(0, STOP, 1, at_ms + 5000);
	pass(30, SILENT);
	record_at(0, STOP, 2, at_ms + 5001);
	pass(20, CAUGHT_UP);
	EXPECT(SLOW, 1);
}
END_TEST

START_TEST(a_stop_that_waits_in_its_ring_during_an_answer_is_awaited)
{
	int64_t at_ms;

	pass(3, CAUGHT_UP);
	at_ms = step.now_ms;
	record(0, START, 1);
	pass(6, CAUGHT_UP);
	pass(30, SILENT);
	pass(1, CAUGHT_UP);
	record_at(0, STOP, 1, at_ms + 5000);
	pass(20, CAUGHT_UP);
	EXPECT(SLOW, 0);
}
END_TEST

START_TEST(a_gap_a_step_of_the_clock_or_a_stopped_ktrd_makes_no_slow_span)
{
	pass(1, CAUGHT_UP);
	record(0, START, 1);
	record(1, START, 1);
	record(2, START, 1);
	give_runs(0, 1, KTR_END_NONE, false);
	give_runs(2, 0, KTR_END_NONE, true);
	offset_ns += 3600 * KTR_NS_PER_SECOND;
	for (int i = 0; i < 4; i++) {
		pass(1, CAUGHT_UP);
		record(1, PLAIN, 0);
	}
	record(1, STOP, 1);
	pass(20, CAUGHT_UP);
	EXPECT(SLOW, 0);
}
END_TEST

START_TEST(behind_a_relay_only_later_events_show_that_time_has_passed)
{
	record(0, START, 1);
	pass(100, SILENT);
	EXPECT(SLOW, 0);
	EXPECT(DEATH, 0);
	record(0, PLAIN, 0);
	pass(4, SILENT);
	EXPECT(SLOW, 1);
}
END_TEST

START_TEST(a_reload_keeps_the_spans_of_a_trigger_that_watches_the_same)
{
	static struct triggers next;

	next.count = 0;
	add_trigger(&next, "new",
		    (const char *const[]){ "span", "r*", "longer-than", "1s",
					   NULL });
	add_trigger(&next, "slow",
		    (const char *const[]){ "span", _i == 0 ? "r*" : "*",
					   "longer-than", "8s", NULL });
	pass(1, CAUGHT_UP);
	record(0, START, 1);
	window_cutter_configure(cutter, &next, 1 << 20, NULL);
	pass(20, CAUGHT_UP);
	EXPECT(0, 0);
	EXPECT(1, _i == 0);
}
END_TEST

START_TEST(a_death_counts_once_and_keeps_events_from_long_before)
{
	for (size_t i = 0; i < 3; i++)
		record(i, PLAIN, 0);
	pass(100, CAUGHT_UP);
	end_with(1, KTR_END_CAUSE_EXIT);
	end_with(2, KTR_END_CAUSE_EXEC);
	EXPECT(DEATH, 0);
	end_with(0, KTR_END_CAUSE_UNKNOWN);
	pass(30, CAUGHT_UP);
	end_with(0, KTR_END_CAUSE_OOM_KILL);
	EXPECT(DEATH, 1);
	expect_kept(3, 0);
}
END_TEST

START_TEST(last_events_that_memory_could_not_hold_are_a_gap)
{
	window_cutter_configure(cutter, &triggers, 4096, NULL);
	record(0, PLAIN, 0);
	for (int i = 0; i < 40; i++) {
		pass(5, CAUGHT_UP);
		record(1, PLAIN, 0);
	}
	pass(20, CAUGHT_UP);
	end_with(0, KTR_END_CAUSE_SIGNAL);
	pass(20, CAUGHT_UP);
	expect_kept(0, 1);
}
END_TEST

START_TEST(each_silence_matches_once_unless_ktrd_was_stopped)
{
	record(0, PLAIN, 0);
	pass(1, CAUGHT_UP);
	pass(59, SILENT);
	pass(1, BEHIND);
	EXPECT(DEATH, 0);
	pass(60, SILENT);
	EXPECT(DEATH, 1);
	pass(200, SILENT);
	pass(5, CAUGHT_UP);
	pass(60, SILENT);
	EXPECT(DEATH, 2);
	pass(5, CAUGHT_UP);
	give_runs(0, 0, KTR_END_NONE, true);
	pass(200, SILENT);
	EXPECT(DEATH, 2);
	expect_kept(1, 0);
}
END_TEST

/* In one case the silence shows the death first, and in the other its cause. */
START_TEST(a_dead_boot_is_one_match_and_its_recovered_events_are_kept)
{
	const int64_t at_ms = step.now_ms;

	writers[0].stream.writer = KTR_WRITER_LINUX;
	writers[1].stream.writer = KTR_WRITER_TRACEFS;
	writers[3].stream.boot_id[0] = 2;
	for (size_t i = 0; i < 3; i++)
		record(i, PLAIN, 0);
	pass(1, CAUGHT_UP);
	pass(_i == 0 ? 100 : 30, SILENT);
	pass(1, BEHIND);
	record(3, PLAIN, 0);
	record_at(0, PLAIN, 0, at_ms + 10000);
	end_with(0, KTR_END_CAUSE_PANIC);
	end_with(1, KTR_END_CAUSE_PANIC);
	pass(200, CAUGHT_UP);
	EXPECT(DEATH, 1);
	expect_kept(_i == 0 ? 4 : 1, 0);
}
END_TEST

START_TEST(a_new_boot_shows_that_the_last_one_broke_off)
{
	writers[1].stream.boot_id[0] = 2;
	record(0, PLAIN, 0);
	if (_i == 1)
		give_runs(0, 0, KTR_END_NONE, true);
	pass(20, SILENT);
	record(1, PLAIN, 0);
	pass(200, CAUGHT_UP);
	EXPECT(DEATH, _i == 0);
	expect_kept(_i == 0, 0);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_checked_fixture(tests, begin, finish);
	tcase_add_test(
		tests,
		a_span_that_its_process_died_in_matches_if_it_was_slow_by_then);
	tcase_add_test(tests,
		       a_span_that_never_stops_matches_once_and_not_too_early);
	tcase_add_test(tests,
		       a_late_or_slow_backlog_is_judged_by_its_own_times);
	tcase_add_test(
		tests,
		a_stop_that_waits_in_its_ring_during_an_answer_is_awaited);
	tcase_add_test(
		tests,
		a_gap_a_step_of_the_clock_or_a_stopped_ktrd_makes_no_slow_span);
	tcase_add_test(
		tests,
		behind_a_relay_only_later_events_show_that_time_has_passed);
	tcase_add_loop_test(
		tests,
		a_reload_keeps_the_spans_of_a_trigger_that_watches_the_same, 0,
		2);
	tcase_add_test(tests,
		       a_death_counts_once_and_keeps_events_from_long_before);
	tcase_add_test(tests, last_events_that_memory_could_not_hold_are_a_gap);
	tcase_add_test(tests,
		       each_silence_matches_once_unless_ktrd_was_stopped);
	tcase_add_loop_test(
		tests,
		a_dead_boot_is_one_match_and_its_recovered_events_are_kept, 0,
		2);
	tcase_add_loop_test(tests, a_new_boot_shows_that_the_last_one_broke_off,
			    0, 2);
}
