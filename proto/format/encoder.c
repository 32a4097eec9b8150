/* SPDX-License-Identifier: BSD-2-Clause */
#include "proto/format/encoder.h"

#include <errno.h>
#include <stdlib.h>

#include <zstd.h>

#include "proto/format/column.h"
#include "proto/format/dictionary.h"
#include "proto/format/payload.h"

/*
 * The encoder adds up what its content could take at worst, and is full early
 * enough that any part of a batch can be encoded again as one batch.
 */
#define COST_FULL (680 * 1024)
#define COST_MAX (2 * KTR_BATCH_PAYLOAD_MAX)
#define COST_PER_VALUE 8
#define COST_PER_EVENT 24 /* stamp, site and a span of its own */
#define COST_PER_SITE (40 + KTR_ARGS_MAX * KTR_GROUP_HEADER_MAX)
#define COST_PER_STRING 2
#define EVENTS_FULL 16384
#define SITES_FULL (KTR_PAYLOAD_SITES_MAX / 2)
#define STRINGS_FULL (KTR_DICTIONARY_MAX / 2)
#define SITE_SLOTS (2 * KTR_PAYLOAD_SITES_MAX)
#define COMPRESSION_LEVEL 1
#define COMPRESS_MIN_BYTES 256

struct encoder_site {
	const struct ktr_site_info *info;
	uint32_t file, format; /* in the dictionary */
	uint32_t events;
	uint32_t slot;
};

/* It is large, but memory is only touched as far as batches fill it. */
struct ktr_encoder {
	ZSTD_CCtx *zstd;
	uint32_t run_count, event_count, site_count, span_count, value_count;
	size_t cost;
	bool overflowed;
	int64_t first_ns, last_ns;
	/* The open span. There is none at the start of a run. */
	bool in_span;
	uint32_t cpu;
	uint64_t next_seq;
	struct ktr_thread thread;
	struct ktr_anchor anchor;

	uint16_t site_slots[SITE_SLOTS]; /* 1 + an index into sites */
	struct encoder_site sites[KTR_PAYLOAD_SITES_MAX];
	struct ktr_run runs[KTR_BATCH_RUNS_MAX];
	uint16_t event_sites[KTR_BATCH_EVENTS_MAX];
	uint32_t rows[KTR_BATCH_EVENTS_MAX]; /* by site: where its values are */
	uint64_t stamps[KTR_BATCH_EVENTS_MAX];
	uint64_t values[KTR_BATCH_EVENTS_MAX * KTR_ARGS_MAX];
	uint64_t spans[KTR_SPAN_FIELDS][KTR_BATCH_EVENTS_MAX];
	struct ktr_dictionary strings;
	uint8_t payload[2 * COST_MAX];
	uint8_t compressed[KTR_BATCH_PAYLOAD_MAX];
};

static void encoder_clear(struct ktr_encoder *encoder)
{
	for (uint32_t i = 0; i < encoder->site_count; i++)
		encoder->site_slots[encoder->sites[i].slot] = 0;
	ktr_dictionary_clear(&encoder->strings);
	encoder->run_count = 0;
	encoder->event_count = 0;
	encoder->site_count = 0;
	encoder->span_count = 0;
	encoder->value_count = 0;
	encoder->cost = 0;
	encoder->overflowed = false;
	encoder->in_span = false;
	encoder->first_ns = INT64_MAX;
	encoder->last_ns = INT64_MIN;
}

struct ktr_encoder *ktr_encoder_new(void)
{
	struct ktr_encoder *encoder = calloc(1, sizeof(*encoder));

	if (encoder == NULL)
		return NULL;
	encoder->zstd = ZSTD_createCCtx();
	if (encoder->zstd == NULL) {
		free(encoder);
		return NULL;
	}
	encoder_clear(encoder);
	return encoder;
}

void ktr_encoder_free(struct ktr_encoder *encoder)
{
	if (encoder == NULL)
		return;
	ZSTD_freeCCtx(encoder->zstd);
	free(encoder);
}

static size_t encoder_cost(const struct ktr_encoder *encoder)
{
	return encoder->cost + encoder->strings.bytes +
	       (size_t)encoder->strings.count * COST_PER_STRING;
}

bool ktr_encoder_full(const struct ktr_encoder *encoder)
{
	return encoder->event_count >= EVENTS_FULL ||
	       encoder_cost(encoder) >= COST_FULL ||
	       encoder->site_count >= SITES_FULL ||
	       encoder->run_count >= KTR_RINGS_MAX ||
	       encoder->strings.count >= STRINGS_FULL;
}

bool ktr_encoder_empty(const struct ktr_encoder *encoder)
{
	return encoder->run_count == 0;
}

static void encoder_note_time(struct ktr_encoder *encoder, int64_t time_ns)
{
	if (time_ns < encoder->first_ns)
		encoder->first_ns = time_ns;
	if (time_ns > encoder->last_ns)
		encoder->last_ns = time_ns;
}

void ktr_encoder_add_run(struct ktr_encoder *encoder, const struct ktr_run *run)
{
	struct ktr_run *last =
		&encoder->runs[encoder->run_count - (encoder->run_count > 0)];

	if (run->loss != KTR_LOSS_NONE)
		encoder_note_time(encoder, run->loss_ns);
	if (encoder->run_count > 0 && last->ring == run->ring &&
	    last->end_seq == run->first_seq && last->loss == run->loss) {
		last->end_seq = run->end_seq;
		return;
	}
	if (encoder->run_count == KTR_BATCH_RUNS_MAX) {
		encoder->overflowed = true;
		return;
	}
	encoder->runs[encoder->run_count] = *run;
	encoder->runs[encoder->run_count++].events = 0;
	encoder->in_span = false;
	encoder->next_seq = run->first_seq;
}

static struct encoder_site *encoder_site(struct ktr_encoder *encoder,
					 const struct ktr_site_info *info)
{
	uint32_t slot =
		(uint32_t)((uintptr_t)info * 0x9e3779b97f4a7c15ULL >> 40) %
		SITE_SLOTS;
	struct encoder_site *site;

	for (; encoder->site_slots[slot] != 0; slot = (slot + 1) % SITE_SLOTS) {
		site = &encoder->sites[encoder->site_slots[slot] - 1];
		if (site->info == info)
			return site;
	}
	if (encoder->site_count == KTR_PAYLOAD_SITES_MAX)
		return NULL;
	site = &encoder->sites[encoder->site_count++];
	encoder->site_slots[slot] = (uint16_t)encoder->site_count;
	*site = (struct encoder_site){ .info = info, .slot = slot };
	site->file = ktr_dictionary_add(&encoder->strings, info->file,
					info->file_bytes);
	site->format = ktr_dictionary_add(&encoder->strings, info->format,
					  info->format_bytes);
	encoder->cost += COST_PER_SITE;
	return site;
}

static uint32_t encoder_thread(struct ktr_encoder *encoder,
			       const struct ktr_thread *thread)
{
	const size_t name_bytes = strnlen(thread->comm, sizeof(thread->comm));
	uint8_t bytes[KTR_THREAD_FIXED_BYTES + KTR_COMM_BYTES];

	ktr_put64(bytes, thread->tid);
	ktr_put64(bytes + 8, thread->pid);
	memcpy(bytes + KTR_THREAD_FIXED_BYTES, thread->comm, name_bytes);
	return ktr_dictionary_add(&encoder->strings, bytes,
				  KTR_THREAD_FIXED_BYTES + name_bytes);
}

static uint32_t encoder_anchor(struct ktr_encoder *encoder,
			       const struct ktr_anchor *anchor)
{
	uint8_t bytes[KTR_ANCHOR_BYTES];

	ktr_put64(bytes, anchor->stamp);
	ktr_put64(bytes + 8, (uint64_t)anchor->time_ns);
	ktr_put64(bytes + 16, anchor->scale);
	return ktr_dictionary_add(&encoder->strings, bytes, sizeof(bytes));
}

static void encoder_open_span(struct ktr_encoder *encoder,
			      const struct ktr_event *event)
{
	const uint32_t span = encoder->span_count++;

	encoder->spans[KTR_SPAN_EVENTS][span] = 0;
	encoder->spans[KTR_SPAN_SKIPPED][span] = event->seq - encoder->next_seq;
	encoder->spans[KTR_SPAN_CPU][span] = event->cpu;
	encoder->spans[KTR_SPAN_THREAD][span] =
		encoder_thread(encoder, event->thread);
	encoder->spans[KTR_SPAN_ANCHOR][span] =
		encoder_anchor(encoder, event->anchor);
	encoder->in_span = true;
	encoder->cpu = event->cpu;
	encoder->thread = *event->thread;
	encoder->anchor = *event->anchor;
}

static uint64_t encoder_value(struct ktr_encoder *encoder, uint8_t kind,
			      const struct ktr_arg *arg)
{
	const size_t bytes = arg->value & KTR_STRING_LENGTH;

	if (kind == KTR_KIND_U32)
		return (uint32_t)arg->value;
	if (kind == KTR_KIND_I32)
		return (uint64_t)(int64_t)(int32_t)arg->value;
	if (!ktr_kind_is_text(kind))
		return arg->value;
	return (uint64_t)ktr_dictionary_add(&encoder->strings,
					    bytes > 0 ? arg->text : "", bytes)
		       << KTR_TEXT_FLAG_BITS |
	       (uint16_t)arg->value >> KTR_TEXT_FLAG_SHIFT;
}

void ktr_encoder_add_event(struct ktr_encoder *encoder,
			   const struct ktr_event *event)
{
	const struct ktr_site_info *info = event->site;
	struct encoder_site *site = encoder_site(encoder, info);
	uint64_t *values = &encoder->values[encoder->value_count];
	struct ktr_run *run;

	if (site == NULL || encoder->run_count == 0 ||
	    encoder->event_count == KTR_BATCH_EVENTS_MAX) {
		encoder->overflowed = true;
		return;
	}
	if (!encoder->in_span || event->seq != encoder->next_seq ||
	    event->cpu != encoder->cpu ||
	    memcmp(event->thread, &encoder->thread, sizeof(encoder->thread)) !=
		    0 ||
	    memcmp(event->anchor, &encoder->anchor, sizeof(encoder->anchor)) !=
		    0)
		encoder_open_span(encoder, event);
	encoder->spans[KTR_SPAN_EVENTS][encoder->span_count - 1]++;
	encoder->next_seq = event->seq + 1;
	run = &encoder->runs[encoder->run_count - 1];
	run->events++;
	if (run->end_seq < encoder->next_seq)
		run->end_seq = encoder->next_seq;

	site->events++;
	encoder->event_sites[encoder->event_count] =
		(uint16_t)(site - encoder->sites);
	encoder->stamps[encoder->event_count++] = event->stamp;
	for (uint32_t i = 0; i < info->nargs; i++)
		values[i] =
			encoder_value(encoder, info->kinds[i], &event->args[i]);
	encoder->value_count += info->nargs;
	encoder->cost += COST_PER_EVENT + (size_t)info->nargs * COST_PER_VALUE;
	encoder_note_time(encoder,
			  ktr_anchor_time(event->anchor, event->stamp));
}

static uint8_t *encoder_pack_sites(const struct ktr_encoder *encoder,
				   uint8_t *to)
{
	to = ktr_put_varint(to, encoder->site_count);
	for (uint32_t i = 0; i < encoder->site_count; i++) {
		const struct encoder_site *site = &encoder->sites[i];

		to = ktr_put_varint(to, site->info->classes);
		to = ktr_put_varint(to, site->file);
		to = ktr_put_varint(to, site->info->line);
		to = ktr_put_varint(to, site->format);
		to = ktr_put_varint(to, site->info->nargs);
		for (uint32_t arg = 0; arg < site->info->nargs; arg++)
			to = ktr_put_varint(to, site->info->kinds[arg]);
	}
	return to;
}

/* Packs the events' sites, and sorts their rows of values by site. */
static uint8_t *encoder_pack_order(struct ktr_encoder *encoder, uint8_t *to)
{
	uint32_t next[KTR_PAYLOAD_SITES_MAX], row = 0;
	uint64_t group[KTR_GROUP_VALUES], last = 0;

	for (uint32_t i = 0, start = 0; i < encoder->site_count; i++) {
		next[i] = start;
		start += encoder->sites[i].events;
	}
	for (uint32_t done = 0; done < encoder->event_count;) {
		uint32_t count = 0;

		for (; count < KTR_GROUP_VALUES && done < encoder->event_count;
		     done++) {
			const uint16_t site = encoder->event_sites[done];

			group[count++] = site;
			encoder->rows[next[site]++] = row;
			row += encoder->sites[site].info->nargs;
		}
		to = ktr_group_pack(to, group, count, &last);
	}
	return to;
}

static uint8_t *encoder_pack_argument(uint8_t *to, const uint64_t *values,
				      const uint32_t *rows, uint32_t events)
{
	uint64_t group[KTR_GROUP_VALUES], last = 0;

	for (uint32_t done = 0; done < events;) {
		uint32_t count = 0;

		while (count < KTR_GROUP_VALUES && done < events)
			group[count++] = values[rows[done++]];
		to = ktr_group_pack(to, group, count, &last);
	}
	return to;
}

static size_t encoder_pack(struct ktr_encoder *encoder)
{
	uint8_t *to = ktr_dictionary_pack(encoder->payload, &encoder->strings);
	const uint32_t *rows = encoder->rows;

	to = encoder_pack_sites(encoder, to);
	to = ktr_put_varint(to, encoder->span_count);
	for (size_t field = 0; field < KTR_SPAN_FIELDS; field++)
		to = ktr_column_pack(to, encoder->spans[field],
				     encoder->span_count);
	to = encoder_pack_order(encoder, to);
	to = ktr_column_pack(to, encoder->stamps, encoder->event_count);
	for (uint32_t i = 0; i < encoder->site_count; i++) {
		const struct encoder_site *site = &encoder->sites[i];

		for (uint32_t arg = 0; arg < site->info->nargs; arg++)
			to = encoder_pack_argument(to, encoder->values + arg,
						   rows, site->events);
		rows += site->events;
	}
	return (size_t)(to - encoder->payload);
}

static int encoder_make_payload(struct ktr_encoder *encoder,
				struct ktr_batch *draft)
{
	size_t bytes, compressed;

	if (encoder->overflowed || encoder->strings.overflowed ||
	    encoder_cost(encoder) > COST_MAX)
		return -EMSGSIZE;
	if (encoder->event_count == 0)
		return 0;
	bytes = encoder_pack(encoder);
	if (bytes > KTR_BATCH_PAYLOAD_MAX)
		return -EMSGSIZE;
	draft->payload = encoder->payload;
	draft->payload_bytes = (uint32_t)bytes;
	draft->stored_bytes = bytes;
	if (bytes < COMPRESS_MIN_BYTES)
		return 0;
	/* With less room than the input, it fails unless it gains something. */
	compressed =
		ZSTD_compressCCtx(encoder->zstd, encoder->compressed, bytes - 1,
				  encoder->payload, bytes, COMPRESSION_LEVEL);
	if (!ZSTD_isError(compressed)) {
		draft->codec = KTR_CODEC_ZSTD;
		draft->payload = encoder->compressed;
		draft->stored_bytes = compressed;
	}
	return 0;
}

int ktr_encoder_finish(struct ktr_encoder *encoder, struct ktr_batch **batch,
		       const struct ktr_stream *stream, enum ktr_end end,
		       int64_t time_ns)
{
	const bool dated = encoder->first_ns <= encoder->last_ns;
	struct ktr_batch draft = {
		.stream = *stream,
		.runs = encoder->runs,
		.run_count = encoder->run_count,
		.end = end,
		.first_ns = dated ? encoder->first_ns : time_ns,
		.last_ns = dated ? encoder->last_ns : time_ns,
	};
	int result = encoder_make_payload(encoder, &draft);

	if (result == 0)
		result = ktr_batch_from_draft(batch, &draft);
	encoder_clear(encoder);
	return result;
}
