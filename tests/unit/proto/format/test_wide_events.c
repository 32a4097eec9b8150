/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests events that no ring could hold, with up to 32 named values and long
 * text, at the limits of batches, compact records and printed lines.
 */
#include <errno.h>

#include "client/cli/output.h"
#include "client/print/lines.h"
#include "proto/format/compact.h"
#include "proto/format/event_access.h"
#include "proto/format/payload.h"
#include "proto/format/rewrite.h"
#include "proto/format/scratch.h"
#include "tests/unit/support/suite.h"

#define TEXT(field, literal) \
	.field = (literal), .field##_bytes = sizeof(literal) - 1

static const struct ktr_stream stream = { .id = { 1 },
					  .writer = KTR_WRITER_TRACEFS };
static const struct ktr_thread thread = { .tid = 1 };
static const struct ktr_anchor anchor = { .scale = 1ULL << 32 };
static struct ktr_event event = { .thread = &thread, .anchor = &anchor };
static uint8_t record[KTR_COMPACT_RECORD_MAX];
static char text[KTR_TEXT_MAX];

static struct ktr_encoder *begin(void)
{
	struct ktr_encoder *encoder = ktr_scratch_get()->encoder;

	event.seq = 0;
	ktr_encoder_add_run(encoder, &(struct ktr_run){ 0 });
	return encoder;
}

static void add(struct ktr_encoder *encoder, const struct ktr_site_info *site)
{
	event.site = site;
	ktr_encoder_add_event(encoder, &event);
	event.seq++;
}

static struct ktr_batch *finish(struct ktr_encoder *encoder)
{
	struct ktr_batch *batch;

	ck_assert_int_eq(
		ktr_encoder_finish(encoder, &batch, &stream, KTR_END_NONE, 0),
		0);
	return batch;
}

/* Decodes one event, which lasts until the next call. */
static struct ktr_event decode(const struct ktr_batch *batch, uint32_t index)
{
	struct ktr_decoder *decoder = ktr_scratch_get()->decoder;
	struct ktr_event result;

	ck_assert_int_eq(ktr_decoder_load(decoder, batch), 0);
	ktr_decoder_event(decoder, index, &result);
	return result;
}

static uint64_t value_of(uint64_t seq, uint64_t arg)
{
	uint64_t seed = seq * KTR_VALUES_MAX + arg;

	return suite_random(&seed);
}

static bool keep_odd(void *context, const struct ktr_stream *from,
		     const struct ktr_event *candidate)
{
	(void)context;
	(void)from;
	return candidate->seq % 2 != 0;
}

/* Few sites fill a batch with values, and many fill it with columns. */
START_TEST(a_full_batch_keeps_every_value_and_name_through_a_filter)
{
	static struct ktr_site_info sites[KTR_PAYLOAD_SITES_MAX];
	const uint32_t count = _i == 0 ? 5 : KTR_PAYLOAD_SITES_MAX;
	struct ktr_encoder *encoder = begin();
	struct ktr_batch *batch, *half;
	uint32_t wrong = 0;

	for (uint32_t i = 0; i < count; i++)
		sites[i] = (struct ktr_site_info){
			TEXT(file, "a:b"),
			.format = "",
			.line = i,
			.nargs = (KTR_VALUES_MAX + i * 29) %
				 (KTR_VALUES_MAX + 1),
			.names = "one,,three",
			.names_bytes = i % 3 * 5,
			.own_classes = { "cache,db-2", i / 3 % 3 * 5 }
		};
	while (!ktr_encoder_full(encoder)) {
		for (size_t arg = 0; arg < KTR_VALUES_MAX; arg++)
			event.args[arg].value = value_of(event.seq, arg);
		add(encoder, &sites[event.seq % count]);
	}
	batch = finish(encoder);
	ck_assert_int_eq(ktr_batch_select(&half, batch, keep_odd, NULL), 0);
	ck_assert_uint_eq(half->tally.events, event.seq / 2);
	ck_assert_uint_eq(decode(half, 0).seq, 1);
	for (uint32_t i = 0; i < half->tally.events; i++) {
		struct ktr_event got;

		ktr_decoder_event(ktr_scratch_get()->decoder, i, &got);
		wrong += !ktr_site_equal(got.site, &sites[got.seq % count]);
		for (size_t arg = 0; arg < got.site->nargs; arg++)
			wrong += got.args[arg].value != value_of(got.seq, arg);
	}
	ck_assert_uint_eq(wrong, 0);
	ktr_batch_unref(batch);
	ktr_batch_unref(half);
}
END_TEST

START_TEST(an_encoder_refuses_more_values_than_it_has_room_for)
{
	static const struct ktr_site_info site = { .file = "",
						   .format = "",
						   .nargs = KTR_VALUES_MAX };
	struct ktr_encoder *encoder = begin();
	struct ktr_batch *batch;

	while (event.seq < KTR_BATCH_EVENTS_MAX) {
		for (size_t arg = 0; arg < KTR_VALUES_MAX; arg++)
			event.args[arg].value = value_of(event.seq, arg);
		add(encoder, &site);
	}
	ck_assert_int_eq(
		ktr_encoder_finish(encoder, &batch, &stream, KTR_END_NONE, 0),
		-EMSGSIZE);
}
END_TEST

START_TEST(text_beyond_the_limit_is_cut_and_the_longest_line_is_whole)
{
	static const struct ktr_site_info site = {
		.file = "",
		TEXT(format, "%1$s%1$s"),
		TEXT(names, "a,b,c"),
		.nargs = 3,
		.kinds = { KTR_KIND_STRING, KTR_KIND_STRING, KTR_KIND_STRING }
	};
	static char line[OUTPUT_LINE_BYTES];
	static struct prefix_cache cache;
	struct ktr_text out = ktr_text_over(line, sizeof(line));
	struct ktr_encoder *encoder = begin();
	struct ktr_batch *batch;
	struct ktr_event got;

	memset(text, 1, sizeof(text));
	for (size_t i = 0; i < site.nargs; i++)
		event.args[i] = (struct ktr_arg){ KTR_TEXT_MAX - 1, text };
	add(encoder, &site);
	batch = finish(encoder);
	got = decode(batch, 0);
	ck_assert_uint_eq(got.args[0].value, KTR_TEXT_MAX - 1);
	ck_assert_uint_eq(got.args[1].value, 1 | KTR_STRING_CUT);
	ck_assert_uint_eq(got.args[2].value, KTR_STRING_CUT);
	lines_add_json(&cache, &out,
		       &(struct ktr_view_item){ .origin = "host",
						.stream = &stream,
						.event = &got,
						.sites_epoch = 1 });
	ck_assert(!out.truncated);
	ck_assert_str_eq(strstr(ktr_text_string(&out), "\",\"b\":"),
			 "\",\"b\":\"\\u0001...\",\"c\":\"...\"}}\n");
	ktr_batch_unref(batch);
}
END_TEST

/* No encoder writes such an event, so numbers are turned into strings. */
START_TEST(an_event_with_too_much_text_is_refused)
{
	struct ktr_site_info site = { .file = "",
				      .format = text,
				      .nargs = 8,
				      .format_bytes =
					      KTR_FORMAT_MAX - (uint32_t)_i };
	struct ktr_encoder *encoder = begin();
	struct ktr_batch *batch, *changed, draft;
	uint8_t *kinds;

	memset(site.kinds, KTR_KIND_POINTER, site.nargs);
	for (size_t i = 0; i < site.nargs; i++) /* String 1 is the format. */
		event.args[i].value = ktr_text_value(1, 0);
	add(encoder, &site);
	batch = finish(encoder);
	draft = *batch;
	draft.payload = memcpy(record, batch->payload, batch->payload_bytes);
	kinds = memmem(record, batch->payload_bytes, site.kinds, site.nargs);
	ck_assert_ptr_nonnull(kinds);
	memset(kinds, KTR_KIND_STRING, site.nargs);
	ck_assert_int_eq(ktr_batch_from_draft(&changed, &draft), 0);
	ck_assert_int_eq(ktr_decoder_load(ktr_scratch_get()->decoder, changed),
			 _i == 0 ? -EBADMSG : 0);
	ktr_batch_unref(batch);
	ktr_batch_unref(changed);
}
END_TEST

/* Loads a batch whose payload ends with these bytes instead of its note. */
static int load_with_notes(const char *notes, size_t bytes)
{
	static const struct ktr_site_info site = { TEXT(file, "a b"),
						   TEXT(format, "f"),
						   TEXT(names, "n"),
						   .nargs = 1 };
	struct ktr_encoder *encoder = begin();
	struct ktr_batch *batch, *changed, draft;
	int status;

	add(encoder, &site);
	batch = finish(encoder);
	draft = *batch;
	draft.payload = memcpy(record, batch->payload, batch->payload_bytes);
	ck_assert_mem_eq(record + batch->payload_bytes - 4, "\1\0\1\2", 4);
	memcpy(record + batch->payload_bytes - 4, notes, bytes);
	draft.stored_bytes = draft.payload_bytes += bytes - 4;
	ck_assert_int_eq(ktr_batch_from_draft(&changed, &draft), 0);
	status = ktr_decoder_load(ktr_scratch_get()->decoder, changed);
	ktr_batch_unref(batch);
	ktr_batch_unref(changed);
	return status;
}

/* String 0 is the file, which is no name, and string 2 is the names. */
START_TEST(an_unknown_note_is_skipped_and_a_malformed_one_refused)
{
	struct ktr_event got;

	ck_assert_int_eq(load_with_notes("\2\0\77\0\0\1\2", 7), 0);
	ktr_decoder_event(ktr_scratch_get()->decoder, 0, &got);
	ck_assert(got.site->names_bytes == 1 && got.site->names[0] == 'n');
	ck_assert_int_eq(load_with_notes("\1\0\2\2", 4), 0);
	ck_assert_int_eq(load_with_notes("\1\0\2\0", 4), -EBADMSG);
	ck_assert_int_eq(load_with_notes("\1\0\1\0", 4), -EBADMSG);
	ck_assert_int_eq(load_with_notes("\1\1\1\2", 4), -EBADMSG);
	ck_assert_int_eq(load_with_notes("\1\0\1\77", 4), -EBADMSG);
	ck_assert_int_eq(load_with_notes("\2\0\1\2", 4), -EBADMSG);
	ck_assert_int_eq(load_with_notes("\1\0\1\2\0", 5), -EBADMSG);
}
END_TEST

/* The length of the batch's record, which a reader must turn back into it. */
static size_t round_trip(struct ktr_compact *writer, struct ktr_compact *reader,
			 struct ktr_batch *batch)
{
	const size_t bytes = ktr_compact_write(writer, batch, record);
	struct ktr_input input = { .at = record, .end = record + bytes };
	struct ktr_batch *copy;

	ck_assert(ktr_batch_is_small(batch));
	if (bytes > 0) {
		ck_assert_int_eq(ktr_compact_read(reader, &input, &copy), 0);
		ck_assert_uint_eq(copy->frame_bytes, batch->frame_bytes);
		ck_assert_mem_eq(copy->frame, batch->frame, copy->frame_bytes);
		ktr_batch_unref(copy);
	}
	ktr_batch_unref(batch);
	return bytes;
}

START_TEST(a_record_holds_long_text_and_at_most_3072_values)
{
	static const struct ktr_site_info site = { .file = "",
						   .format = "",
						   TEXT(names, "line"),
						   .nargs = KTR_VALUES_MAX,
						   .kinds = {
							   KTR_KIND_STRING } };
	struct ktr_compact *writer = ktr_compact_new();
	struct ktr_compact *reader = ktr_compact_new();
	struct ktr_encoder *encoder = begin();

	memset(event.args, 0, sizeof(event.args));
	event.args[0] = (struct ktr_arg){ 7000, text };
	while (event.seq < 3072 / KTR_VALUES_MAX + (uint64_t)_i)
		add(encoder, &site);
	ck_assert_int_eq(round_trip(writer, reader, finish(encoder)) > 0,
			 _i == 0);
	ktr_compact_free(writer);
	ktr_compact_free(reader);
}
END_TEST

/* Makes `events` events of six strings each, all different. */
static struct ktr_batch *batch_of_new_strings(uint32_t events)
{
	static struct ktr_site_info site = { .file = "",
					     .format = "",
					     .nargs = 6 };
	struct ktr_encoder *encoder = begin();
	uint16_t strings[6];

	memset(site.kinds, KTR_KIND_STRING, site.nargs);
	while (event.seq < events) {
		for (size_t i = 0; i < site.nargs; i++) {
			strings[i] = (uint16_t)(event.seq * site.nargs + i);
			event.args[i] =
				(struct ktr_arg){ 2,
						  (const char *)&strings[i] };
		}
		add(encoder, &site);
	}
	return finish(encoder);
}

START_TEST(no_record_takes_a_nearly_full_context_beyond_the_readers_limit)
{
	struct ktr_compact *writer = ktr_compact_new();
	struct ktr_compact *reader = ktr_compact_new();
	struct ktr_site_info site = { .file = "", .format = "" };

	for (; ktr_compact_cost(writer) < (size_t)255 * 1024; site.line++) {
		struct ktr_encoder *encoder = begin();

		add(encoder, &site);
		ck_assert_uint_gt(round_trip(writer, reader, finish(encoder)),
				  0);
	}
	ck_assert_uint_eq(round_trip(writer, reader, batch_of_new_strings(512)),
			  0);
	ck_assert_uint_gt(round_trip(writer, reader, batch_of_new_strings(380)),
			  0);
	ck_assert_uint_eq(ktr_compact_cost(reader), ktr_compact_cost(writer));
	ktr_compact_free(writer);
	ktr_compact_free(reader);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_loop_test(tests, an_event_with_too_much_text_is_refused, 0,
			    2);
	tcase_add_loop_test(
		tests, a_full_batch_keeps_every_value_and_name_through_a_filter,
		0, 2);
	tcase_add_test(tests,
		       an_encoder_refuses_more_values_than_it_has_room_for);
	tcase_add_test(
		tests,
		text_beyond_the_limit_is_cut_and_the_longest_line_is_whole);
	tcase_add_test(tests,
		       an_unknown_note_is_skipped_and_a_malformed_one_refused);
	tcase_add_loop_test(
		tests, a_record_holds_long_text_and_at_most_3072_values, 0, 2);
	tcase_add_test(
		tests,
		no_record_takes_a_nearly_full_context_beyond_the_readers_limit);
}
