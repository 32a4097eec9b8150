/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Validates a whole payload when it is loaded and unpacks it into arrays. The
 * payload is untrusted, and checking it once lets ktr_decoder_event(), which
 * runs for each event, index the arrays without any test.
 */
#include "proto/format/decoder.h"

#include <errno.h>
#include <stdlib.h>

#include <zstd.h>

#include "proto/format/column.h"
#include "proto/format/dictionary.h"
#include "proto/format/event_access.h"
#include "proto/format/payload.h"

/* Memory that is kept from one batch to the next, and only grows. */
struct array {
	void *data;
	size_t bytes;
};

enum decoder_array {
	ARRAY_PAYLOAD,
	ARRAY_STRINGS,
	ARRAY_SITES,
	ARRAY_COLUMNS,
	ARRAY_SPAN_FIELDS,
	ARRAY_SPANS,
	ARRAY_PLACES,
	ARRAY_STAMPS,
	ARRAY_TIMES,
	ARRAY_VALUES,
	ARRAYS,
};

struct ktr_decoder {
	ZSTD_DCtx *zstd;
	struct array arrays[ARRAYS];
	bool out_of_memory;
	uint32_t event_count, string_count, site_count, value_count;
	uint32_t longest_string;
	const char *text;
	uint64_t *string_starts; /* one more than there are strings */
	struct ktr_site_info *sites;
	struct ktr_site_rows *columns;
	struct ktr_stretch *spans;
	struct ktr_event_place *places;
	uint64_t *stamps;
	int64_t *times;
	uint64_t *values;
};

struct ktr_decoder *ktr_decoder_new(void)
{
	return calloc(1, sizeof(struct ktr_decoder));
}

void ktr_decoder_free(struct ktr_decoder *decoder)
{
	if (decoder == NULL)
		return;
	for (size_t i = 0; i < ARRAYS; i++)
		free(decoder->arrays[i].data);
	ZSTD_freeDCtx(decoder->zstd);
	free(decoder);
}

static void *decoder_array(struct ktr_decoder *decoder,
			   enum decoder_array which, size_t count, size_t each)
{
	struct array *array = &decoder->arrays[which];
	const size_t bytes = (count + 1) * each;

	if (bytes > array->bytes) {
		free(array->data);
		array->bytes = bytes + bytes / 8;
		array->data = malloc(array->bytes);
		if (array->data == NULL) {
			array->bytes = 0;
			decoder->out_of_memory = true;
		}
	}
	return array->data;
}

static bool decoder_inflate(struct ktr_decoder *decoder,
			    const struct ktr_batch *batch,
			    struct ktr_input *input)
{
	const size_t bytes = batch->payload_bytes;
	uint8_t *payload = decoder_array(decoder, ARRAY_PAYLOAD,
					 bytes + KTR_COLUMN_SLACK, 1);

	if (payload == NULL)
		return false;
	*input = (struct ktr_input){ .at = payload, .end = payload + bytes };
	memset(payload + bytes, 0, KTR_COLUMN_SLACK);
	if (batch->codec == KTR_CODEC_PLAIN) {
		if (batch->stored_bytes != bytes)
			return false;
		memcpy(payload, batch->payload, bytes);
		return true;
	}
	if (decoder->zstd == NULL)
		decoder->zstd = ZSTD_createDCtx();
	decoder->out_of_memory = decoder->zstd == NULL;
	return decoder->zstd != NULL &&
	       ZSTD_findFrameCompressedSize(batch->payload,
					    batch->stored_bytes) ==
		       batch->stored_bytes &&
	       ZSTD_decompressDCtx(decoder->zstd, payload, bytes,
				   batch->payload,
				   batch->stored_bytes) == bytes;
}

static bool decoder_read_strings(struct ktr_decoder *decoder,
				 struct ktr_input *input)
{
	const uint32_t count =
		(uint32_t)ktr_input_varint(input, KTR_DICTIONARY_MAX);
	uint64_t *starts =
		decoder_array(decoder, ARRAY_STRINGS, count, sizeof(*starts));
	uint64_t longest = 0;

	if (starts == NULL)
		return false;
	starts[0] = 0;
	ktr_column_unpack(input, starts + 1, count);
	if (input->failed)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		longest = starts[i + 1] > longest ? starts[i + 1] : longest;
		starts[i + 1] += starts[i];
	}
	if (longest > KTR_TEXT_MAX)
		return false;
	decoder->longest_string = (uint32_t)longest;
	decoder->string_count = count;
	decoder->string_starts = starts;
	decoder->text =
		(const char *)ktr_input_bytes(input, (size_t)starts[count]);
	return !input->failed;
}

/* NULL if there is no such string, or it is longer than `most`. */
static const char *decoder_string(const struct ktr_decoder *decoder,
				  uint64_t index, uint32_t most,
				  uint32_t *bytes)
{
	if (index >= decoder->string_count)
		return NULL;
	*bytes = (uint32_t)(decoder->string_starts[index + 1] -
			    decoder->string_starts[index]);
	return *bytes <= most ? decoder->text + decoder->string_starts[index]
			      : NULL;
}

static bool decoder_read_sites(struct ktr_decoder *decoder,
			       struct ktr_input *input)
{
	const uint32_t count =
		(uint32_t)ktr_input_varint(input, KTR_PAYLOAD_SITES_MAX);

	decoder->sites = decoder_array(decoder, ARRAY_SITES, count,
				       sizeof(*decoder->sites));
	if (decoder->sites == NULL)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		struct ktr_site_info *site = &decoder->sites[i];

		*site = (struct ktr_site_info){ .classes = ktr_input_varint(
							input, UINT64_MAX) };
		site->file = decoder_string(decoder,
					    ktr_input_varint(input, UINT64_MAX),
					    KTR_FILE_MAX, &site->file_bytes);
		site->line = (uint32_t)ktr_input_varint(input, UINT32_MAX);
		site->format = decoder_string(
			decoder, ktr_input_varint(input, UINT64_MAX),
			KTR_FORMAT_MAX, &site->format_bytes);
		site->nargs = (uint8_t)ktr_input_varint(input, KTR_VALUES_MAX);
		for (uint32_t arg = 0; arg < site->nargs; arg++)
			site->kinds[arg] =
				(uint8_t)ktr_input_varint(input, KTR_KINDS - 1);
		if (site->file == NULL || site->format == NULL)
			return false;
	}
	decoder->site_count = count;
	return !input->failed;
}

static bool decoder_fill_span(const struct ktr_decoder *decoder,
			      struct ktr_stretch *span,
			      const uint64_t field[KTR_SPAN_FIELDS])
{
	uint32_t thread_bytes = 0, anchor_bytes = 0;
	const char *thread =
		decoder_string(decoder, field[KTR_SPAN_THREAD],
			       KTR_THREAD_PACKED_MAX, &thread_bytes);
	const char *anchor = decoder_string(decoder, field[KTR_SPAN_ANCHOR],
					    KTR_ANCHOR_BYTES, &anchor_bytes);

	if (thread == NULL || anchor == NULL ||
	    anchor_bytes != KTR_ANCHOR_BYTES ||
	    field[KTR_SPAN_CPU] > UINT16_MAX)
		return false;
	*span = (struct ktr_stretch){
		.anchor = { .stamp = ktr_get64(anchor),
			    .time_ns = (int64_t)ktr_get64(anchor + 8),
			    .scale = ktr_get64(anchor + 16) },
		.cpu = (uint32_t)field[KTR_SPAN_CPU],
	};
	return ktr_thread_unpack(&span->thread, (const uint8_t *)thread,
				 thread_bytes);
}

/* Assigns the spans to the runs, whose events they must cover exactly. */
static bool decoder_place_spans(struct ktr_decoder *decoder,
				const struct ktr_batch *batch,
				const uint64_t *fields, uint32_t count)
{
	uint32_t span = 0, event = 0;

	for (const struct ktr_run *run = batch->runs;
	     run < batch->runs + batch->run_count; run++) {
		const uint32_t end = event + run->events;

		for (uint64_t seq = run->first_seq; event < end; span++) {
			uint64_t field[KTR_SPAN_FIELDS], events, skipped;

			if (span == count)
				return false;
			for (size_t i = 0; i < KTR_SPAN_FIELDS; i++)
				field[i] = fields[i * count + span];
			events = field[KTR_SPAN_EVENTS];
			skipped = field[KTR_SPAN_SKIPPED];
			if (events == 0 || events > end - event ||
			    skipped > run->end_seq - seq ||
			    events > run->end_seq - seq - skipped ||
			    !decoder_fill_span(decoder, &decoder->spans[span],
					       field))
				return false;
			decoder->spans[span].ring = run->ring;
			decoder->spans[span].seq_offset = seq + skipped - event;
			seq += skipped + events;
			while (events-- > 0)
				decoder->places[event++].stretch =
					(uint16_t)span;
			decoder->spans[span].end = event;
		}
	}
	return span == count;
}

static bool decoder_read_spans(struct ktr_decoder *decoder,
			       const struct ktr_batch *batch,
			       struct ktr_input *input)
{
	const uint32_t count =
		(uint32_t)ktr_input_varint(input, decoder->event_count);
	uint64_t *fields =
		decoder_array(decoder, ARRAY_SPAN_FIELDS,
			      (size_t)count * KTR_SPAN_FIELDS, sizeof(*fields));

	decoder->spans = decoder_array(decoder, ARRAY_SPANS, count,
				       sizeof(*decoder->spans));
	decoder->places =
		decoder_array(decoder, ARRAY_PLACES, decoder->event_count,
			      sizeof(*decoder->places));
	if (fields == NULL || decoder->spans == NULL || decoder->places == NULL)
		return false;
	for (size_t i = 0; i < KTR_SPAN_FIELDS; i++)
		ktr_column_unpack(input, fields + i * count, count);
	return !input->failed &&
	       decoder_place_spans(decoder, batch, fields, count);
}

/* Reads each event's site, and then its stamp into the same array. */
static bool decoder_read_events(struct ktr_decoder *decoder,
				struct ktr_input *input)
{
	uint64_t *numbers = decoder_array(
		decoder, ARRAY_STAMPS, decoder->event_count, sizeof(*numbers));
	struct ktr_site_rows *columns = decoder_array(
		decoder, ARRAY_COLUMNS, decoder->site_count, sizeof(*columns));

	if (numbers == NULL || columns == NULL)
		return false;
	memset(columns, 0, decoder->site_count * sizeof(*columns));
	ktr_column_unpack(input, numbers, decoder->event_count);
	if (input->failed)
		return false;
	for (uint32_t i = 0; i < decoder->event_count; i++) {
		if (numbers[i] >= decoder->site_count)
			return false;
		decoder->places[i].site = (uint16_t)numbers[i];
		decoder->places[i].row = (uint16_t)columns[numbers[i]].events++;
	}
	ktr_column_unpack(input, numbers, decoder->event_count);
	decoder->columns = columns;
	decoder->stamps = numbers;
	return !input->failed;
}

/* Readers rely on the envelope's times, so no event may leave them. */
static bool decoder_find_times(struct ktr_decoder *decoder,
			       const struct ktr_batch *batch)
{
	const int64_t first_ns = batch->first_ns, last_ns = batch->last_ns;
	const uint64_t *stamps = decoder->stamps;
	int64_t *times = decoder->times = decoder_array(
		decoder, ARRAY_TIMES, decoder->event_count, sizeof(*times));
	size_t i = 0;

	if (times == NULL)
		return false;
	for (const struct ktr_stretch *span = decoder->spans;
	     i < decoder->event_count; span++) {
		const struct ktr_anchor anchor = span->anchor;

		for (; i < span->end; i++) {
			int64_t time_ns = ktr_anchor_time(&anchor, stamps[i]);

			time_ns = time_ns > last_ns ? last_ns : time_ns;
			times[i] = time_ns < first_ns ? first_ns : time_ns;
		}
	}
	return true;
}

static bool decoder_has_strings(const struct ktr_decoder *decoder,
				const uint64_t *values, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (values[i] >> KTR_TEXT_FLAG_BITS >= decoder->string_count)
			return false;
	return true;
}

/* Printers rely on the limit on an event's text to know that a line fits. */
static bool decoder_texts_fit(const struct ktr_decoder *decoder,
			      const struct ktr_site_rows *columns)
{
	const uint64_t *values = decoder->values + columns->start;

	if ((uint32_t)__builtin_popcount(columns->texts) *
		    decoder->longest_string <=
	    KTR_EVENT_TEXT_MAX)
		return true;
	for (uint32_t i = 0; i < columns->events; i++) {
		uint64_t bytes = 0;

		for (uint32_t left = columns->texts; left != 0;
		     left &= left - 1) {
			const size_t arg = (size_t)__builtin_ctz(left);
			const uint64_t *start =
				&decoder->string_starts
					 [values[arg * columns->events + i] >>
					  KTR_TEXT_FLAG_BITS];

			bytes += start[1] - start[0];
		}
		if (bytes > KTR_EVENT_TEXT_MAX)
			return false;
	}
	return true;
}

static bool decoder_read_arguments(struct ktr_decoder *decoder,
				   struct ktr_input *input)
{
	uint32_t total = 0;
	uint64_t *values;

	for (uint32_t i = 0; i < decoder->site_count; i++) {
		decoder->columns[i].start = total;
		total += decoder->columns[i].events * decoder->sites[i].nargs;
	}
	if (total > KTR_PAYLOAD_VALUES_MAX)
		return false;
	decoder->value_count = total;
	values = decoder->values =
		decoder_array(decoder, ARRAY_VALUES, total, sizeof(*values));
	if (values == NULL)
		return false;
	for (uint32_t i = 0; i < decoder->site_count; i++) {
		const uint32_t events = decoder->columns[i].events;

		for (uint32_t arg = 0; arg < decoder->sites[i].nargs;
		     arg++, values += events) {
			const bool text =
				ktr_kind_is_text(decoder->sites[i].kinds[arg]);

			ktr_column_unpack(input, values, events);
			if (input->failed ||
			    (text &&
			     !decoder_has_strings(decoder, values, events)))
				return false;
			decoder->columns[i].texts |= (uint32_t)text << arg;
		}
		if (!decoder_texts_fit(decoder, &decoder->columns[i]))
			return false;
	}
	return true;
}

static bool decoder_read_notes(struct ktr_decoder *decoder,
			       struct ktr_input *input)
{
	uint64_t left = input->at != input->end
				? ktr_input_varint(input, UINT32_MAX)
				: 0;

	for (; left > 0; left--) {
		const uint64_t site =
			ktr_input_varint(input, decoder->site_count - 1);
		const uint64_t type = ktr_input_varint(input, UINT64_MAX);
		uint32_t bytes = 0;
		const char *text = decoder_string(
			decoder, ktr_input_varint(input, UINT64_MAX),
			KTR_TEXT_MAX, &bytes);

		if (input->failed || text == NULL ||
		    !ktr_site_take_note(&decoder->sites[site], type, text,
					bytes))
			return false;
	}
	return !input->failed && input->at == input->end;
}

int ktr_decoder_load(struct ktr_decoder *decoder, const struct ktr_batch *batch)
{
	struct ktr_input input;

	decoder->out_of_memory = false;
	decoder->site_count = decoder->string_count = decoder->value_count = 0;
	decoder->event_count = (uint32_t)batch->tally.events;
	if (decoder->event_count == 0)
		return 0;
	if (batch->codec != KTR_CODEC_PLAIN && batch->codec != KTR_CODEC_ZSTD)
		return -ENOTSUP;
	if (decoder_inflate(decoder, batch, &input) &&
	    decoder_read_strings(decoder, &input) &&
	    decoder_read_sites(decoder, &input) &&
	    decoder_read_spans(decoder, batch, &input) &&
	    decoder_read_events(decoder, &input) &&
	    decoder_find_times(decoder, batch) &&
	    decoder_read_arguments(decoder, &input) &&
	    decoder_read_notes(decoder, &input))
		return 0;
	decoder->site_count = 0;
	return decoder->out_of_memory ? -ENOMEM : -EBADMSG;
}

struct ktr_decoder_counts ktr_decoder_count(const struct ktr_decoder *decoder)
{
	struct ktr_decoder_counts counts = { .sites = decoder->site_count,
					     .strings = decoder->string_count,
					     .values = decoder->value_count };

	for (uint32_t i = 0; i < decoder->site_count; i++) {
		const struct ktr_site_info *site = &decoder->sites[i];

		counts.site_bytes += ktr_site_text_bytes(site) + site->nargs;
	}
	return counts;
}

struct ktr_columns ktr_decoder_columns(const struct ktr_decoder *decoder)
{
	return (struct ktr_columns){ .event_count = decoder->event_count,
				     .site_count = decoder->site_count,
				     .sites = decoder->sites,
				     .rows = decoder->columns,
				     .places = decoder->places,
				     .times = decoder->times,
				     .stretches = decoder->spans,
				     .values = decoder->values,
				     .text = decoder->text,
				     .string_starts = decoder->string_starts };
}

const int64_t *ktr_decoder_times(const struct ktr_decoder *decoder)
{
	return decoder->times;
}

void ktr_decoder_event(const struct ktr_decoder *decoder, uint32_t index,
		       struct ktr_event *event)
{
	const struct ktr_event_place place = decoder->places[index];
	const struct ktr_site_info *site = &decoder->sites[place.site];
	const struct ktr_site_rows columns = decoder->columns[place.site];
	const struct ktr_stretch *span = &decoder->spans[place.stretch];
	const uint64_t *values = decoder->values;
	const size_t at = columns.start + place.row, nargs = site->nargs;

	event->site = site;
	event->thread = &span->thread;
	event->anchor = &span->anchor;
	event->seq = span->seq_offset + index;
	event->stamp = decoder->stamps[index];
	event->time_ns = decoder->times[index];
	event->ring = span->ring;
	event->cpu = span->cpu;
#pragma GCC unroll 6
	for (size_t i = 0; i < KTR_ARGS_MAX; i++) {
		if (i == nargs) /* gcc unrolls only a fixed count */
			break;
		event->args[i].value = values[at + i * columns.events];
		event->args[i].text = NULL;
	}
	for (size_t i = KTR_ARGS_MAX; __builtin_expect(i < nargs, 0); i++)
		event->args[i] =
			(struct ktr_arg){ values[at + i * columns.events],
					  NULL };
	/* The load has checked that these strings exist. */
	for (uint32_t left = columns.texts; left != 0; left &= left - 1) {
		struct ktr_arg *arg = &event->args[__builtin_ctz(left)];
		const uint64_t *start =
			&decoder->string_starts[arg->value >>
						KTR_TEXT_FLAG_BITS];

		arg->text = decoder->text + start[0];
		arg->value = (start[1] - start[0]) |
			     (uint16_t)(arg->value << KTR_TEXT_FLAG_SHIFT);
	}
}
