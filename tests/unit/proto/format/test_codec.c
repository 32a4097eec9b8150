/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests that batches give back what was put in them, that damage is refused,
 * and that a ledger passes each sequence number once.
 */
#include <errno.h>
#include <stdlib.h>

#include "proto/format/column.h"
#include "proto/format/decoder.h"
#include "proto/format/encoder.h"
#include "proto/format/ledger.h"
#include "proto/format/rewrite.h"
#include "tests/unit/support/suite.h"

#define SITES 12

static const struct ktr_stream stream = {
	.id = "stream", .comm = "test", .pid = 7, .writer = KTR_WRITER_PROCESS
};
static const char letters[] =
	"the quick brown fox jumps over the lazy dog\0\xff";

/* An event that follows from its ring and sequence number alone. */
struct sample {
	struct ktr_event event;
	struct ktr_thread thread;
	struct ktr_anchor anchor;
};

static const struct ktr_site_info *sample_site(uint64_t number)
{
	static struct ktr_site_info sites[SITES];
	struct ktr_site_info *site = &sites[number % SITES];

	number %= SITES;
	*site = (struct ktr_site_info){ 1ULL << (5 * number),
					"file.c",
					letters,
					6,
					(uint32_t)number,
					(uint32_t)number,
					KTR_ENTRY_SITE,
					(uint8_t)(number % 7),
					{ 0 },
					NULL,
					0,
					{ NULL, 0 } };
	for (uint32_t i = 0; i < site->nargs; i++)
		site->kinds[i] = (uint8_t)((number + i) % KTR_KINDS);
	return site;
}

static void sample_make(struct sample *sample, uint32_t ring, uint64_t seq)
{
	uint64_t seed = seq * 8 + ring;
	struct ktr_event *event = &sample->event;

	sample->thread =
		(struct ktr_thread){ .tid = UINT64_MAX - seq / 9, .pid = ring };
	memcpy(sample->thread.comm, letters, seq / 9 % (KTR_COMM_BYTES + 1));
	sample->anchor =
		(struct ktr_anchor){ seq / 100, 1000000 + (int64_t)(seq / 100),
				     1ULL << 31 };
	*event = (struct ktr_event){ .site = sample_site(suite_random(&seed)),
				     .thread = &sample->thread,
				     .anchor = &sample->anchor,
				     .seq = seq,
				     .stamp = seq * 50,
				     .ring = ring,
				     .cpu = (uint32_t)(seq / 20 % 3) };
	for (uint32_t i = 0; i < event->site->nargs; i++) {
		const uint8_t kind = event->site->kinds[i];
		uint64_t value = suite_random(&seed);

		if (kind == KTR_KIND_U32)
			value = (uint32_t)value;
		else if (kind == KTR_KIND_I32)
			value = (uint64_t)(int32_t)value;
		else if (ktr_kind_is_text(kind))
			value = value % sizeof(letters) |
				(value & (KTR_STRING_CUT | KTR_STRING_NULL));
		event->args[i] = (struct ktr_arg){ value, ktr_kind_is_text(kind)
								  ? letters
								  : NULL };
	}
}

static bool sample_equals(const struct ktr_event *got)
{
	struct sample sample;
	const struct ktr_event *want = &sample.event;
	bool same;

	sample_make(&sample, got->ring, got->seq);
	same = got->stamp == want->stamp && got->cpu == want->cpu &&
	       got->time_ns == ktr_anchor_time(want->anchor, want->stamp) &&
	       memcmp(got->thread, want->thread, sizeof(*got->thread)) == 0 &&
	       got->site->classes == want->site->classes &&
	       got->site->line == want->site->line &&
	       got->site->format_bytes == want->site->format_bytes &&
	       memcmp(got->site->format, letters, got->site->format_bytes) ==
		       0 &&
	       got->site->nargs == want->site->nargs;
	for (uint32_t i = 0; same && i < want->site->nargs; i++)
		same = got->args[i].value == want->args[i].value &&
		       (want->args[i].text == NULL ||
			memcmp(got->args[i].text, letters,
			       want->args[i].value & KTR_STRING_LENGTH) == 0);
	return same;
}

/* The same range of rings 0 and 1. */
static struct ktr_batch *batch_of(uint64_t first, uint64_t end)
{
	struct ktr_encoder *encoder = ktr_encoder_new();
	struct ktr_batch *batch;
	struct sample sample;

	for (uint32_t ring = 0; ring < 2; ring++) {
		ktr_encoder_add_run(encoder,
				    &(struct ktr_run){ .first_seq = first,
						       .end_seq = first,
						       .ring = ring });
		for (uint64_t seq = first; seq < end; seq++) {
			sample_make(&sample, ring, seq);
			ktr_encoder_add_event(encoder, &sample.event);
		}
	}
	ck_assert_int_eq(
		ktr_encoder_finish(encoder, &batch, &stream, KTR_END_NONE, 0),
		0);
	ktr_encoder_free(encoder);
	return batch;
}

/* Checks every event, by way of the frame, and returns their sum of numbers. */
static uint64_t batch_verify(const struct ktr_batch *batch)
{
	struct ktr_decoder *decoder = ktr_decoder_new();
	struct ktr_batch *copy;
	struct ktr_frame frame;
	struct ktr_event event;
	uint64_t sum = 0, wrong = 0;

	ck_assert_int_eq(
		ktr_frame_parse(&frame, batch->frame, batch->frame_bytes), 0);
	ck_assert_int_eq(ktr_batch_from_frame(&copy, &frame), 0);
	ck_assert_int_eq(ktr_decoder_load(decoder, copy), 0);
	for (uint32_t i = 0; i < copy->tally.events; i++) {
		ktr_decoder_event(decoder, i, &event);
		wrong += !sample_equals(&event);
		sum += event.seq;
	}
	ck_assert_uint_eq(wrong, 0);
	ktr_batch_unref(copy);
	ktr_decoder_free(decoder);
	return sum;
}

START_TEST(columns_keep_every_value)
{
	uint64_t seed = 1, values[200], back[200], wrong = 0;
	uint8_t bytes[sizeof(values) + 4 * KTR_GROUP_HEADER_MAX +
		      KTR_COLUMN_SLACK] = { 0 };

	for (int round = 0; round < 20000; round++) {
		const uint32_t count =
			1 + (uint32_t)(suite_random(&seed) % 200);
		const uint64_t mask =
			UINT64_MAX >> suite_random(&seed) % 64
					      << suite_random(&seed) % 20;
		const uint64_t step =
			round % 2 == 0 ? 0 : suite_random(&seed) >> round % 64;
		uint64_t base = suite_random(&seed);
		struct ktr_input input = { .at = bytes };

		for (uint32_t i = 0; i < count; i++)
			values[i] =
				(base += step) +
				(round % 7 == 0 ? 0
						: suite_random(&seed) & mask);
		input.end = ktr_column_pack(bytes, values, count);
		ktr_column_unpack(&input, back, count);
		wrong += input.failed || input.at != input.end ||
			 memcmp(values, back, count * sizeof(*back)) != 0;
	}
	ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(a_batch_keeps_every_field)
{
	static const uint64_t sizes[] = { 1, 2, 63, 64, 65, 3000 };
	const uint64_t count = sizes[_i];
	struct ktr_batch *batch = batch_of(0, count);

	ck_assert_uint_eq(batch->tally.events, 2 * count);
	ck_assert_uint_eq(batch_verify(batch), count * (count - 1));
	ktr_batch_unref(batch);
}
END_TEST

static bool keep_thirds(void *context, const struct ktr_stream *from,
			const struct ktr_event *event)
{
	(void)context;
	(void)from;
	return event->seq % 3 == 0;
}

/* As a ring holds it, with junk wherever that is allowed. Returns the end. */
static uint64_t *sample_record(uint64_t *record, uint64_t seq)
{
	uint64_t *to = record + 2;
	struct sample sample;
	const struct ktr_event *event = &sample.event;

	sample_make(&sample, 0, seq);
	for (uint32_t i = 0; i < event->site->nargs; i++) {
		const uint8_t kind = event->site->kinds[i];
		const uint16_t bits = (uint16_t)event->args[i].value;
		const size_t bytes = bits & KTR_STRING_LENGTH;

		*to = event->args[i].value;
		if (kind == KTR_KIND_U32 || kind == KTR_KIND_I32)
			*to ^= seq << 32;
		if (ktr_kind_is_text(kind)) {
			memcpy(to, &bits, sizeof(bits));
			memcpy((char *)to + sizeof(bits), letters, bytes);
			to += (bytes + 1) / 8;
		}
		to++;
	}
	/* Some of these ids share a slot in the encoder's cache. */
	record[0] = KTR_RECORD(KTR_SITE_FIRST + 512 * event->site->line,
			       event->cpu, to - record);
	record[1] = event->stamp;
	return to;
}

/* Adds events from `seq` on, as the drain does, and returns how many. */
static uint32_t samples_add(struct ktr_encoder *encoder, uint64_t seq,
			    uint64_t *seed)
{
	static uint64_t block[KTR_BLOCK_WORDS];
	uint64_t *const first = block + 16, *starts[10];
	struct sample sample;
	struct ktr_walk walk;
	uint32_t count = 1, sound, added;

	starts[1] = sample_record(first, seq);
	/* As far as the thread and the anchor stay the same. */
	for (; (seq + count) % 9 != 0 && (seq + count) % 100 != 0; count++)
		starts[count + 1] = sample_record(starts[count], seq + count);
	sound = 1 + (uint32_t)(suite_random(seed) % 32);
	if (sound < count)
		*starts[sound] ^= 1ULL << (32 + suite_random(seed) % 32);
	sample_make(&sample, 0, seq);
	ktr_encoder_add_event(encoder, &sample.event);
	walk = (struct ktr_walk){ .at = starts[1], .end = starts[count] };
	added = 1 + ktr_encoder_add_records(encoder, &walk, first, count - 1);
	ck_assert(added <= sound && walk.at == starts[added]);
	return added;
}

START_TEST(records_are_added_straight_up_to_a_damaged_one)
{
	struct ktr_encoder *encoder = ktr_encoder_new();
	uint64_t seed = 1, seq = 0, calls = 0;

	for (int round = 0; round < 3; round++) {
		const uint64_t first = seq;
		struct ktr_batch *batch;

		ktr_encoder_add_run(
			encoder,
			&(struct ktr_run){ .first_seq = seq, .end_seq = seq });
		for (; seq < first + 3000; calls++)
			seq += samples_add(encoder, seq, &seed);
		ck_assert_int_eq(ktr_encoder_finish(encoder, &batch, &stream,
						    KTR_END_NONE, 0),
				 0);
		ck_assert_uint_eq(batch_verify(batch),
				  (first + seq - 1) * (seq - first) / 2);
		ktr_batch_unref(batch);
	}
	ck_assert_uint_lt(calls, seq / 2);
	ktr_encoder_free(encoder);
}
END_TEST

START_TEST(a_filter_counts_what_it_leaves_out)
{
	struct ktr_batch *batch = batch_of(0, 300), *some, *same;

	ck_assert_int_eq(ktr_batch_select(&some, batch, keep_thirds, NULL), 0);
	ck_assert_uint_eq(some->tally.events, 200);
	ck_assert_uint_eq(some->tally.filtered, 400);
	ck_assert_uint_eq(batch_verify(some), 3 * 100 * 99);
	ck_assert_int_eq(ktr_batch_select(&same, some, keep_thirds, NULL), 0);
	ck_assert_ptr_eq(same, some);
	ktr_batch_unref(same);
	ktr_batch_unref(some);
	ktr_batch_unref(batch);
}
END_TEST

static void admit(struct ktr_ledger *ledger, struct ktr_batch *batch,
		  uint64_t events, uint64_t lost)
{
	struct ktr_admission admission;
	struct ktr_tally tally = { 0 };

	ck_assert_int_eq(
		ktr_ledger_admit(ledger, batch, KTR_LOSS_MISSING, &admission),
		0);
	if (admission.gap != NULL)
		ktr_tally_add(&tally, &admission.gap->tally);
	if (admission.batch != NULL) {
		ktr_tally_add(&tally, &admission.batch->tally);
		(void)batch_verify(admission.batch);
	}
	ck_assert_uint_eq(tally.events, events);
	ck_assert_uint_eq(tally.lost, lost);
	ktr_batch_unref(admission.gap);
	ktr_batch_unref(admission.batch);
	ktr_batch_unref(batch);
}

START_TEST(a_ledger_drops_repeats_trims_overlaps_and_counts_holes)
{
	struct ktr_ledger *ledger = ktr_ledger_new(), *other = ktr_ledger_new(),
			  *clone;
	struct ktr_batch *summary;

	admit(ledger, batch_of(0, 100), 200, 0);
	admit(ledger, batch_of(20, 100), 0, 0);
	admit(ledger, batch_of(50, 130), 60, 0);
	admit(ledger, batch_of(150, 160), 20, 40);
	clone = ktr_ledger_clone(ledger);
	ktr_ledger_forget(ledger, stream.id);
	ck_assert_uint_eq(ktr_ledger_streams(ledger), 0);

	admit(other, batch_of(0, 10), 20, 0);
	ck_assert_int_eq(ktr_account_as_batch(&summary,
					      ktr_ledger_find(clone, stream.id),
					      KTR_LOSS_EXPIRED),
			 0);
	admit(other, summary, 0, 300);
	ktr_ledger_free(clone);
	ktr_ledger_free(other);
	ktr_ledger_free(ledger);
}
END_TEST

/* The pieces, in order, must be the whole: no hole and no overlap. */
static void admit_pieces(struct ktr_ledger *ledger, struct ktr_batch *batch,
			 uint64_t *events)
{
	struct ktr_batch *waiting[32] = { batch };

	for (size_t count = 1; count > 0;) {
		struct ktr_batch *piece = waiting[--count], *halves[2];

		if (ktr_batch_halve(halves, piece) == 0) {
			waiting[count++] = halves[1];
			waiting[count++] = halves[0];
			ktr_batch_unref(piece);
			continue;
		}
		ck_assert_uint_le(piece->tally.events, 1);
		*events += piece->tally.events;
		admit(ledger, piece, piece->tally.events, 0);
	}
}

START_TEST(halving_keeps_each_event_once)
{
	struct ktr_ledger *ledger = ktr_ledger_new();
	const uint64_t count = 1 + 37 * (uint64_t)_i;
	uint64_t events = 0;

	admit_pieces(ledger, batch_of(0, count), &events);
	ck_assert_uint_eq(events, 2 * count);
	ktr_ledger_free(ledger);
}
END_TEST

START_TEST(a_head_ends_at_its_time_and_the_rest_follows_it)
{
	struct ktr_ledger *ledger = ktr_ledger_new();
	struct ktr_batch *batch = batch_of(0, 90), *head;
	uint64_t seed = (uint64_t)_i;
	const uint64_t last = suite_random(&seed) % 89;
	struct sample sample;

	sample_make(&sample, 0, last);
	ck_assert_int_eq(ktr_batch_head(&head, batch, batch->first_ns - 1), 0);
	ck_assert_ptr_null(head);
	ck_assert_int_eq(ktr_batch_head(&head, batch,
					ktr_anchor_time(&sample.anchor,
							sample.event.stamp)),
			 0);
	admit(ledger, head, 2 * (last + 1), 0);
	admit(ledger, batch, 2 * (89 - last), 0);
	ktr_ledger_free(ledger);
}
END_TEST

START_TEST(a_frame_refuses_any_changed_byte)
{
	struct ktr_batch *batch = batch_of(0, 5);
	uint8_t *bytes = malloc(batch->frame_bytes);
	struct ktr_frame frame;
	size_t accepted = 0;

	for (size_t i = 0; i < batch->frame_bytes; i++) {
		memcpy(bytes, batch->frame, batch->frame_bytes);
		bytes[i] ^= 0x10;
		accepted +=
			ktr_frame_parse(&frame, bytes, batch->frame_bytes) == 0;
		accepted += ktr_frame_parse(&frame, batch->frame, i) != -EAGAIN;
	}
	ck_assert_uint_eq(accepted, 0);
	free(bytes);
	ktr_batch_unref(batch);
}
END_TEST

START_TEST(a_payload_that_cannot_be_read_becomes_a_gap)
{
	struct ktr_batch *batch = batch_of(0, 300), *cut, *result;
	struct ktr_batch draft = *batch;

	draft.stored_bytes /= 2;
	ck_assert_int_eq(ktr_batch_from_draft(&cut, &draft), 0);
	ck_assert_int_eq(ktr_batch_select(&result, cut, keep_thirds, NULL), 0);
	ck_assert_uint_eq(result->tally.lost, 600);
	ck_assert_int_eq(result->runs[0].loss, KTR_LOSS_DAMAGED);
	ktr_batch_unref(result);
	ktr_batch_unref(cut);
	ktr_batch_unref(batch);
}
END_TEST

START_TEST(a_payload_of_a_newer_codec_is_refused_and_is_no_gap)
{
	struct ktr_batch *batch = batch_of(0, 300), *newer, *result = NULL;
	struct ktr_batch draft = *batch;

	draft.codec = 99;
	ck_assert_int_eq(ktr_batch_from_draft(&newer, &draft), 0);
	ck_assert_int_eq(ktr_batch_select(&result, newer, keep_thirds, NULL),
			 -ENOTSUP);
	ck_assert_ptr_null(result);
	ktr_batch_unref(newer);
	ktr_batch_unref(batch);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_test(tests, columns_keep_every_value);
	tcase_add_loop_test(tests, a_batch_keeps_every_field, 0, 6);
	tcase_add_test(tests, records_are_added_straight_up_to_a_damaged_one);
	tcase_add_test(tests, a_filter_counts_what_it_leaves_out);
	tcase_add_test(tests,
		       a_ledger_drops_repeats_trims_overlaps_and_counts_holes);
	tcase_add_loop_test(tests, halving_keeps_each_event_once, 0, 4);
	tcase_add_loop_test(
		tests, a_head_ends_at_its_time_and_the_rest_follows_it, 0, 8);
	tcase_add_test(tests, a_frame_refuses_any_changed_byte);
	tcase_add_test(tests,
		       a_payload_of_a_newer_codec_is_refused_and_is_no_gap);
	tcase_add_test(tests, a_payload_that_cannot_be_read_becomes_a_gap);
}
