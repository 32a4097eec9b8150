/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests that compact records and joined batches give back the same events as
 * the batches that they were made from.
 */
#include <errno.h>
#include <stdio.h>

#include "proto/format/compact.h"
#include "proto/format/decoder.h"
#include "proto/format/encoder.h"
#include "proto/format/event_access.h"
#include "proto/format/join.h"
#include "tests/unit/support/suite.h"

#define RINGS 3
#define SITES 40

/* A made-up stream, whose every choice follows from the seed. */
struct source {
	struct ktr_stream stream;
	uint64_t seqs[RINGS];
	uint64_t stamp;
	uint64_t seed;
	bool gaps;
};

static uint8_t record[KTR_COMPACT_RECORD_MAX];

static uint32_t pick(struct source *source, uint32_t choices)
{
	return (uint32_t)(suite_random(&source->seed) % choices);
}

static const struct ktr_site_info *site_number(uint32_t number)
{
	static struct ktr_site_info sites[SITES];
	struct ktr_site_info *site = &sites[number];

	*site = (struct ktr_site_info){
		.classes = 1ULL << number,
		.file = "file.c",
		.format = "a format",
		.file_bytes = 6,
		.format_bytes = number % 9,
		.line = number,
		.nargs = number < 30 ? number % 7 : number - 7,
		.names = "one,,three,four",
		.names_bytes = number % 3 * 7,
		.own_classes = { "cache,db-2", number / 3 % 3 * 5 }
	};
	for (uint32_t i = 0; i < site->nargs; i++)
		site->kinds[i] = (uint8_t)((number + i) % KTR_KINDS);
	return site;
}

static void add_event(struct source *source, struct ktr_encoder *encoder,
		      uint32_t ring)
{
	const struct ktr_thread thread = { .tid = ring + pick(source, 9) / 8,
					   .pid = 7,
					   .comm = "worker" };
	const uint64_t second = (source->stamp += pick(source, 1 << 20)) >> 26;
	const struct ktr_anchor anchor = { second << 26,
					   (int64_t)(second << 26) + 1000,
					   (1ULL << 32) + second % 5 };
	struct ktr_event event = { .site = site_number(pick(source, SITES)),
				   .thread = &thread,
				   .anchor = &anchor,
				   .stamp = source->stamp,
				   .cpu = pick(source, 9) / 8 };
	char text[16];

	source->seqs[ring] += pick(source, 20) / 19;
	event.seq = source->seqs[ring]++;
	snprintf(text, sizeof(text), "%07u", pick(source, 5000));
	for (uint32_t i = 0; i < event.site->nargs; i++)
		event.args[i] =
			ktr_kind_is_text(event.site->kinds[i])
				? (struct ktr_arg){ pick(source, 8) |
							    pick(source, 4)
								    << 14,
						    text }
				: (struct ktr_arg){ suite_random(
							    &source->seed) >>
							    pick(source, 64),
						    NULL };
	ktr_encoder_add_event(encoder, &event);
}

static struct ktr_batch *next_batch(struct source *source, uint32_t most)
{
	static struct ktr_encoder *encoder;
	struct ktr_batch *batch;

	if (encoder == NULL)
		encoder = ktr_encoder_new();
	for (uint32_t ring = pick(source, RINGS); ring < RINGS; ring++) {
		struct ktr_run run = { .first_seq = source->seqs[ring],
				       .end_seq = source->seqs[ring],
				       .ring = ring,
				       .alq = ring == 2 };

		if (source->gaps && pick(source, 10) == 0) {
			struct ktr_run gap = run;

			gap.end_seq = source->seqs[ring] +=
				1 + pick(source, 99);
			gap.loss = KTR_LOSS_OVERWRITTEN;
			gap.loss_ns = (int64_t)source->stamp;
			ktr_encoder_add_run(encoder, &gap);
			run.first_seq = run.end_seq = gap.end_seq;
		}
		ktr_encoder_add_run(encoder, &run);
		for (uint32_t left = pick(source, most); left > 0; left--)
			add_event(source, encoder, ring);
	}
	ck_assert_int_eq(ktr_encoder_finish(encoder, &batch, &source->stream,
					    KTR_END_NONE, 5),
			 0);
	return batch;
}

static struct source source_number(uint8_t number, uint64_t seed)
{
	return (struct source){ .stream = { .id = { number },
					    .comm = "test",
					    .writer = KTR_WRITER_PROCESS,
					    .loss_cause = number % 3 },
				.seed = seed * 1000 + number };
}

/* The same events give the same frame, so whole frames can be compared. */
static void expect_round_trip(struct ktr_compact *writer,
			      struct ktr_compact *reader,
			      const struct ktr_batch *batch)
{
	const size_t bytes = ktr_compact_write(writer, batch, record);
	struct ktr_input input = { .at = record, .end = record + bytes };
	struct ktr_batch *copy;

	ck_assert_uint_gt(bytes, 0);
	ck_assert_int_eq(ktr_compact_read(reader, &input, &copy), 0);
	ck_assert(input.at == input.end &&
		  copy->frame_bytes == batch->frame_bytes &&
		  memcmp(copy->frame, batch->frame, copy->frame_bytes) == 0);
	ktr_batch_unref(copy);
}

/* With so many streams and strings, both kinds of restart happen. */
START_TEST(a_record_gives_its_batch_back)
{
	struct ktr_compact *writer = ktr_compact_new();
	struct ktr_compact *reader = ktr_compact_new();
	struct source sources[255];
	uint64_t seed = (uint64_t)_i;
	unsigned int restarts = 0;

	for (uint8_t i = 0; i < 255; i++) {
		sources[i] = source_number(i, seed);
		sources[i].gaps = true;
	}
	for (int i = 0; i < 3000; i++) {
		struct ktr_batch *batch = next_batch(
			&sources[suite_random(&seed) % (i % 2 == 0 ? 2 : 255)],
			i % 5 == 0 ? 40 : 3);

		expect_round_trip(writer, reader, batch);
		restarts += ktr_compact_restarts(record[0]);
		ktr_batch_unref(batch);
	}
	ck_assert_uint_gt(restarts, 1);
	ktr_compact_free(writer);
	ktr_compact_free(reader);
}
END_TEST

START_TEST(an_end_keeps_its_cause)
{
	struct ktr_compact *writer = ktr_compact_new();
	struct ktr_compact *reader = ktr_compact_new();
	const struct ktr_run run = { .first_seq = 9, .end_seq = 9 };
	const struct ktr_batch draft = {
		.stream = { .end_cause = KTR_END_CAUSE_SIGNAL, .end_code = 11 },
		.runs = &run,
		.run_count = 1,
		.end = _i == 0 ? KTR_END_DIED : KTR_END_NONE,
		.detached = _i == 1,
		.first_ns = 100,
		.last_ns = 200,
	};
	struct ktr_batch *batch;

	ck_assert_int_eq(ktr_batch_from_draft(&batch, &draft), 0);
	ck_assert_uint_eq(batch->stream.end_code, 11);
	expect_round_trip(writer, reader, batch);
	ktr_batch_unref(batch);
	ktr_compact_free(writer);
	ktr_compact_free(reader);
}
END_TEST

START_TEST(a_reader_that_missed_the_start_refuses_records_until_a_restart)
{
	struct ktr_compact *writer = ktr_compact_new();
	struct ktr_compact *reader = ktr_compact_new();
	struct source source = source_number(1, 1);
	struct ktr_batch *batch = next_batch(&source, 3), *copy;
	struct ktr_input input = { .at = record };

	ck_assert_uint_gt(ktr_compact_write(writer, batch, record), 0);
	input.end = record + ktr_compact_write(writer, batch, record);
	ck_assert_int_eq(ktr_compact_read(reader, &input, &copy), -EBADMSG);
	ktr_compact_restart(writer);
	expect_round_trip(writer, reader, batch);
	ktr_batch_unref(batch);
	ktr_compact_free(writer);
	ktr_compact_free(reader);
}
END_TEST

START_TEST(a_large_batch_is_left_as_a_frame)
{
	struct ktr_compact *writer = ktr_compact_new();
	struct source source = source_number(1, 1);
	struct ktr_batch *batch = next_batch(&source, 5000);

	ck_assert_uint_gt(batch->tally.events, KTR_BATCH_SMALL_EVENTS);
	ck_assert_uint_eq(ktr_compact_write(writer, batch, record), 0);
	ktr_batch_unref(batch);
	ktr_compact_free(writer);
}
END_TEST

/* A sum over the events that depends on all they hold, but not their order. */
static uint64_t digest(const struct ktr_batch *batch)
{
	struct ktr_decoder *decoder = ktr_decoder_new();
	uint64_t sum = batch->tally.filtered;

	ck_assert_int_eq(ktr_decoder_load(decoder, batch), 0);
	for (uint32_t i = 0; i < batch->tally.events; i++) {
		struct ktr_event event;
		uint64_t mix;

		ktr_decoder_event(decoder, i, &event);
		mix = ktr_site_hash(event.site) + event.site->names_bytes +
		      event.seq * 3 + event.ring * 1000003 + event.stamp * 5 +
		      event.cpu * 7 + event.thread->tid * 11 +
		      (uint64_t)event.time_ns * 13;
		for (uint32_t arg = 0; arg < event.site->nargs; arg++) {
			const struct ktr_arg *value = &event.args[arg];

			mix = suite_random(&mix) + value->value;
			for (size_t at = 0;
			     value->text != NULL &&
			     at < (value->value & KTR_STRING_LENGTH);
			     at++)
				mix = mix * 31 + (uint8_t)value->text[at];
		}
		sum += suite_random(&mix);
	}
	ktr_decoder_free(decoder);
	return sum;
}

START_TEST(joined_batches_keep_every_event_and_stop_at_a_hole)
{
	struct source source = source_number(1, (uint64_t)_i);
	struct ktr_batch *batches[60], *joined;
	uint64_t sum = 0;

	for (size_t i = 0; i < 60; i++) {
		if (i == 50)
			source.seqs[RINGS - 1]++;
		batches[i] = next_batch(&source, 12);
		sum += i < 50 ? digest(batches[i]) : 0;
	}
	ck_assert_uint_eq(ktr_batch_join(&joined, batches, 60), 50);
	ck_assert_uint_eq(digest(joined), sum);
	ck_assert_uint_eq(joined->run_count, RINGS);
	ktr_batch_unref(joined);
	ck_assert_uint_eq(ktr_batch_join(&joined, batches + 49, 11), 1);
	ck_assert_ptr_eq(joined, batches[49]);
	ktr_batch_unref(joined);
	for (size_t i = 0; i < 60; i++)
		ktr_batch_unref(batches[i]);
}
END_TEST

START_TEST(joining_stops_short_of_more_sites_than_a_batch_can_have)
{
	static const struct ktr_thread thread = { .tid = 1 };
	static const struct ktr_anchor anchor = { .scale = 1ULL << 32 };
	static struct ktr_site_info sites[100];
	struct ktr_encoder *encoder = ktr_encoder_new();
	const struct source source = source_number(1, 1);
	struct ktr_batch *batches[40], *joined;
	uint64_t sum = 0;
	size_t count;

	for (uint32_t i = 0; i < 40; i++) {
		const uint32_t first = i * 100;

		ktr_encoder_add_run(
			encoder, &(struct ktr_run){ .first_seq = first,
						    .end_seq = first + 100 });
		for (uint32_t j = 0; j < 100; j++) {
			sites[j] = *site_number(0);
			sites[j].line = first + j;
			ktr_encoder_add_event(
				encoder,
				&(struct ktr_event){ .site = &sites[j],
						     .thread = &thread,
						     .anchor = &anchor,
						     .seq = first + j });
		}
		ck_assert_int_eq(ktr_encoder_finish(encoder, &batches[i],
						    &source.stream,
						    KTR_END_NONE, 0),
				 0);
	}
	count = ktr_batch_join(&joined, batches, 40);
	ck_assert_uint_gt(count, 1);
	ck_assert_uint_le(count, 20);
	for (size_t i = 0; i < 40; i++) {
		sum += i < count ? digest(batches[i]) : 0;
		ktr_batch_unref(batches[i]);
	}
	ck_assert_uint_eq(digest(joined), sum);
	ktr_batch_unref(joined);
	ktr_encoder_free(encoder);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_test(tests,
		       joining_stops_short_of_more_sites_than_a_batch_can_have);
	tcase_add_loop_test(tests, a_record_gives_its_batch_back, 0, 4);
	tcase_add_loop_test(tests, an_end_keeps_its_cause, 0, 2);
	tcase_add_test(
		tests,
		a_reader_that_missed_the_start_refuses_records_until_a_restart);
	tcase_add_test(tests, a_large_batch_is_left_as_a_frame);
	tcase_add_loop_test(tests,
			    joined_batches_keep_every_event_and_stop_at_a_hole,
			    0, 4);
}
