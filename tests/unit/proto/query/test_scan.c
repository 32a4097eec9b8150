/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Runs a question that adds up the events' numbers, and that checks the order
 * in which it is given the batches.
 */
#include <stdlib.h>

#include "proto/filter/filter.h"
#include "proto/query/scan.h"
#include "proto/util/value.h"
#include "tests/unit/support/sample_batches.h"
#include "tests/unit/support/suite.h"

/* Batch N has a gap over [100 N, 100 N + 10), and events up to 100 N + 100. */
#define BATCHES UINT64_C(60)
#define NEVER UINT64_MAX

static struct trial {
	struct ktr_filter *filter;
	uint64_t stop_at, fail_at, damage_at; /* numbers of batches */
	atomic_bool stop;
	uint64_t read, collected, sum;
	bool in_order, told_partial;
	unsigned int workers;
	struct ktr_scan_status status;
	struct ktr_error error;
} trial;

static void trial_reset(void)
{
	trial = (struct trial){ .stop_at = NEVER,
				.fail_at = NEVER,
				.damage_at = NEVER,
				.in_order = true };
}

static uint64_t number_of(const struct ktr_scanned *scanned)
{
	return scanned->batch->runs[0].first_seq / 100;
}

static int sum_open(void **question, const struct ktr_term *terms, size_t count,
		    const struct ktr_filter *filter, struct ktr_error *error)
{
	(void)terms;
	(void)count;
	(void)filter;
	(void)error;
	*question = &trial;
	return 0;
}

static void *sum_worker_new(void *question)
{
	(void)question;
	trial.workers++;
	return calloc(1, sizeof(uint64_t));
}

static int sum_scan(void *question, void *worker,
		    const struct ktr_scanned *scanned, struct ktr_error *error)
{
	struct ktr_event event;

	(void)question;
	if (number_of(scanned) == trial.fail_at)
		return ktr_fail(error, -EIO, "planted");
	if (number_of(scanned) == trial.stop_at) {
		trial.stop = true;
		return -EINTR;
	}
	for (uint32_t i = 0; i < scanned->count; i++) {
		ktr_decoder_event(scanned->decoder,
				  ktr_scanned_index(scanned, i), &event);
		*(uint64_t *)worker += event.args[0].value;
	}
	return 0;
}

static int sum_collect(void *question, void *worker,
		       const struct ktr_scanned *scanned,
		       struct ktr_error *error)
{
	(void)question;
	(void)worker;
	(void)error;
	trial.in_order &= number_of(scanned) == trial.collected++;
	return 0;
}

static int sum_worker_end(void *question, void *worker)
{
	(void)question;
	trial.sum += *(uint64_t *)worker;
	trial.workers--;
	free(worker);
	return 0;
}

static int sum_answer(void *question, bool partial, struct ktr_answer *answer,
		      struct ktr_error *error)
{
	(void)question;
	(void)answer;
	(void)error;
	trial.told_partial = partial;
	return 0;
}

static void sum_close(void *question)
{
	(void)question;
}

static const struct ktr_question_ops sum_question = {
	.open = sum_open,
	.worker_new = sum_worker_new,
	.scan = sum_scan,
	.collect = sum_collect,
	.worker_end = sum_worker_end,
	.answer = sum_answer,
	.close = sum_close,
};

static struct ktr_batch *with_half_a_payload(struct ktr_batch *batch)
{
	struct ktr_batch draft = *batch, *damaged = NULL;

	draft.stored_bytes /= 2;
	draft.codec = KTR_CODEC_ZSTD;
	(void)ktr_batch_from_draft(&damaged, &draft);
	ktr_batch_unref(batch);
	return damaged;
}

static int read_one(void *context, struct ktr_batch_queue *out,
		    struct ktr_error *error)
{
	const uint64_t first = 100 * trial.read;
	struct ktr_batch *batch = script_range(first, first + 10, first + 100);

	(void)context;
	(void)error;
	if (trial.read == trial.damage_at)
		batch = with_half_a_payload(batch);
	return ktr_batch_queue_add(out, "host", batch) ? -ENOMEM
						       : ++trial.read < BATCHES;
}

static int run(unsigned int threads, int milliseconds)
{
	const struct ktr_scan_options options = { .question = &sum_question,
						  .filter = trial.filter,
						  .read = read_one,
						  .stop = &trial.stop };
	struct ktr_answer answer = { 0 };
	struct ktr_scan *scan;
	int status = ktr_scan_new(&scan, &options, &trial.error);

	ck_assert_int_eq(status, 0);
	do
		status =
			ktr_scan_run(scan, threads, milliseconds, &trial.error);
	while (status > 0);
	if (status == 0)
		status = ktr_scan_answer(scan, &answer, &trial.error);
	trial.status = *ktr_scan_status(scan);
	ktr_scan_free(scan);
	ktr_filter_free(trial.filter);
	ck_assert_uint_eq(trial.workers, 0);
	ck_assert(trial.in_order);
	return status;
}

static uint64_t sum_of(uint64_t first, uint64_t end)
{
	uint64_t sum = 0;

	for (uint64_t number = first; number < end; number++)
		sum += number % 100 >= 10 ? number : 0;
	return sum;
}

static void add_filter(const char *key, const char *value)
{
	ck_assert_int_eq(ktr_filter_add(&trial.filter, key, value, NULL), 0);
}

START_TEST(any_number_of_threads_and_runs_gives_one_answer)
{
	static const unsigned int threads[] = { 1, 3, 100 };

	trial_reset();
	ck_assert_int_eq(run(threads[_i / 2], _i % 2 ? 0 : 60000), 0);
	ck_assert_uint_eq(trial.sum, sum_of(0, 100 * BATCHES));
	ck_assert_uint_eq(trial.collected, BATCHES);
	ck_assert_uint_eq(trial.status.tally.events, 90 * BATCHES);
	ck_assert_uint_eq(trial.status.tally.lost, 10 * BATCHES);
	ck_assert(!trial.status.partial && !trial.told_partial);
}
END_TEST

/* The range cuts two batches, and holds the gaps of batches 6 to 20. */
START_TEST(only_the_events_and_gaps_in_the_range_count)
{
	trial_reset();
	add_filter("since", ktr_time_text(script_time(550)).text);
	add_filter("until", ktr_time_text(script_time(2049)).text);
	if (_i == 1)
		add_filter("grep", "[0-9]");
	ck_assert_int_eq(run(3, 60000), 0);
	ck_assert_uint_eq(trial.sum, sum_of(550, 2050));
	ck_assert_uint_eq(trial.status.tally.events, 1350);
	ck_assert_uint_eq(trial.status.tally.gaps, 15);
	ck_assert_uint_eq(trial.status.tally.lost, 150);
}
END_TEST

START_TEST(a_damaged_payload_counts_as_lost)
{
	trial_reset();
	trial.damage_at = 7;
	ck_assert_int_eq(run(3, 60000), 0);
	ck_assert_uint_eq(trial.sum,
			  sum_of(0, 700) + sum_of(800, 100 * BATCHES));
	ck_assert_uint_eq(trial.status.tally.events, 90 * (BATCHES - 1));
	ck_assert_uint_eq(trial.status.tally.lost, 10 * BATCHES + 90);
}
END_TEST

START_TEST(nothing_is_collected_after_an_interrupted_batch)
{
	trial_reset();
	trial.stop_at = _i == 0 ? 20 : BATCHES - 1;
	ck_assert_int_eq(run(4, 60000), 0);
	ck_assert_uint_eq(trial.collected, trial.stop_at);
	ck_assert(trial.status.partial && trial.told_partial);
}
END_TEST

START_TEST(a_failure_on_any_thread_ends_the_scan)
{
	trial_reset();
	trial.fail_at = 20;
	ck_assert_int_eq(run(4, 60000), -EIO);
	ck_assert_str_eq(trial.error.text, "planted");
	ck_assert_uint_eq(trial.collected, 20);
}
END_TEST

START_TEST(an_answer_has_a_limit)
{
	uint8_t *bytes = calloc(1, KTR_ANSWER_BYTES_MAX);
	struct ktr_answer answer = { 0 };

	ck_assert_int_eq(ktr_answer_add_bytes(&answer, bytes,
					      KTR_ANSWER_BYTES_MAX, NULL),
			 0);
	ck_assert_int_eq(ktr_answer_add_bytes(&answer, bytes, 1, NULL), -E2BIG);
	free(answer.data);
	free(bytes);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_loop_test(
		tests, any_number_of_threads_and_runs_gives_one_answer, 0, 6);
	tcase_add_loop_test(tests, only_the_events_and_gaps_in_the_range_count,
			    0, 2);
	tcase_add_test(tests, a_damaged_payload_counts_as_lost);
	tcase_add_loop_test(
		tests, nothing_is_collected_after_an_interrupted_batch, 0, 2);
	tcase_add_test(tests, a_failure_on_any_thread_ends_the_scan);
	tcase_add_test(tests, an_answer_has_a_limit);
}
