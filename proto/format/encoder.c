/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Collects a batch one event at a time, and compresses and frames it at the
 * end. encoder_records.c is the faster way in that the drain uses, and
 * encoder_pack.c writes the columns.
 */
#include "proto/format/encoder.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "proto/format/encoder_internal.h"

#define NORMAL_LEVEL 1
/* This zstd level looks only for long repeats, in a tenth of the time. */
#define FAST_LEVEL (-40)
#define FAST_MIN_BYTES 8192
#define FAST_BATCHES 63

static void encoder_clear(struct ktr_encoder *encoder)
{
	for (uint32_t i = 0; i < encoder->site_count; i++) {
		encoder->site_slots[encoder->sites[i].slot] = 0;
		encoder_free_ring_site(encoder, encoder->sites[i].ring_site);
	}
	ktr_dictionary_clear(&encoder->strings);
	if (++encoder->batch == 0) {
		memset(encoder->short_strings, 0,
		       sizeof(encoder->short_strings));
		encoder->batch = 1;
	}
	encoder->run_count = 0;
	encoder->event_count = 0;
	encoder->site_count = 0;
	encoder->span_count = 0;
	encoder->recent_count = 0;
	encoder->group_count = 0;
	encoder->column_count = 0;
	encoder->start_count = 0;
	encoder->order.last = encoder->stamps.last = 0;
	encoder->order.bytes = encoder->stamps.bytes = 0;
	encoder->cost = 0;
	encoder->contents = (struct ktr_contents){ 0 };
	encoder->overflowed = false;
	encoder->in_span = false;
	encoder->first_ns = INT64_MAX;
	encoder->last_ns = INT64_MIN;
}

/*
 * Most of an encoder is never touched, and only a mapping is sure to cost
 * nothing for that. But a sanitizer does not look into mappings.
 */
#ifdef KTR_SANITIZED
#define ENCODER_MAPPED false
#else
#define ENCODER_MAPPED true
#endif

struct ktr_encoder *ktr_encoder_new(void)
{
	struct ktr_encoder *encoder =
		ENCODER_MAPPED
			? mmap(NULL, sizeof(*encoder), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
			: calloc(1, sizeof(*encoder));

	if (encoder == MAP_FAILED || encoder == NULL)
		return NULL;
	encoder->zstd = ZSTD_createCCtx();
	if (encoder->zstd == NULL) {
		ktr_encoder_free(encoder);
		return NULL;
	}
	encoder_free_ring_site(encoder, 0);
	encoder_clear(encoder);
	return encoder;
}

void ktr_encoder_free(struct ktr_encoder *encoder)
{
	if (encoder == NULL)
		return;
	ZSTD_freeCCtx(encoder->zstd);
	if (ENCODER_MAPPED)
		(void)munmap(encoder, sizeof(*encoder));
	else
		free(encoder);
}

bool ktr_encoder_full(const struct ktr_encoder *encoder)
{
	return encoder->event_count >= EVENTS_FULL ||
	       encoder_cost(encoder) >= COST_FULL ||
	       encoder->column_count >= STAGE_COLUMNS_FULL ||
	       encoder->run_count >= KTR_RINGS_MAX ||
	       encoder->strings.count >= STRINGS_FULL;
}

bool ktr_encoder_empty(const struct ktr_encoder *encoder)
{
	return encoder->run_count == 0;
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
	const uint32_t columns =
		info->nargs > KTR_ARGS_MAX ? info->nargs : KTR_ARGS_MAX;
	struct encoder_site *site;

	for (; encoder->site_slots[slot] != 0; slot = (slot + 1) % SITE_SLOTS) {
		site = &encoder->sites[encoder->site_slots[slot] - 1];
		if (site->info == info)
			return site;
	}
	if (encoder->column_count + columns > STAGE_COLUMNS_MAX)
		return NULL;
	site = &encoder->sites[encoder->site_count];
	*site = (struct encoder_site){ .info = info,
				       .column =
					       (uint16_t)encoder->column_count,
				       .slot = (uint16_t)slot };
	encoder->rows[encoder->site_count] =
		encoder_stage(encoder, encoder->site_count);
	encoder->site_slots[slot] = (uint16_t)++encoder->site_count;
	memset(&encoder->lasts[site->column], 0, columns * sizeof(uint64_t));
	encoder->column_count += columns;
	site->file = ktr_dictionary_add(&encoder->strings, info->file,
					info->file_bytes);
	site->format = ktr_dictionary_add(&encoder->strings, info->format,
					  info->format_bytes);
	for (unsigned int type = 1; type <= KTR_NOTE_LAST; type++) {
		const struct ktr_slice note = ktr_site_note(info, type);

		if (note.bytes > 0)
			site->notes[type - 1] = ktr_dictionary_add(
				&encoder->strings, note.at, note.bytes);
	}
	ktr_contents_add_site(&encoder->contents, info);
	encoder->cost += COST_PER_SITE + columns * COST_PER_STAGE_COLUMN;
	return site;
}

static uint32_t encoder_thread(struct ktr_encoder *encoder,
			       const struct ktr_thread *thread)
{
	uint8_t bytes[KTR_THREAD_PACKED_MAX];

	return ktr_dictionary_add(&encoder->strings, bytes,
				  ktr_thread_pack(thread, bytes));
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
	uint64_t *const anchors = encoder->spans[KTR_SPAN_ANCHOR];

	encoder->spans[KTR_SPAN_EVENTS][span] = 0;
	encoder->spans[KTR_SPAN_SKIPPED][span] = event->seq - encoder->next_seq;
	encoder->spans[KTR_SPAN_CPU][span] = event->cpu;
	encoder->spans[KTR_SPAN_THREAD][span] =
		encoder_thread(encoder, event->thread);
	/* Threads change far more often than anchors. */
	anchors[span] = span > 0 && memcmp(event->anchor, &encoder->anchor,
					   sizeof(encoder->anchor)) == 0
				? anchors[span - 1]
				: encoder_anchor(encoder, event->anchor);
	if (span == 0 || event->thread->pid != encoder->thread.pid)
		encoder->contents.pids |=
			ktr_contents_number_bits(event->thread->pid);
	encoder->in_span = true;
	encoder->cpu = event->cpu;
	encoder->thread = *event->thread;
	encoder->anchor = *event->anchor;
}

/* *room is how much more text the event may have. */
static uint64_t encoder_text(struct ktr_encoder *encoder,
			     const struct ktr_arg *arg, size_t *room)
{
	const size_t whole = arg->value & KTR_STRING_LENGTH;
	const size_t bytes = whole < *room ? whole : *room;

	*room -= bytes;
	return ktr_text_value(
		ktr_dictionary_add(&encoder->strings,
				   bytes > 0 ? arg->text : "", bytes),
		arg->value | (bytes < whole ? KTR_STRING_CUT : 0));
}

static void encoder_stage_event(struct ktr_encoder *encoder, uint32_t site,
				const struct ktr_event *event)
{
	const struct ktr_site_info *info = event->site;
	uint64_t *row = encoder->rows[site];
	size_t room = KTR_EVENT_TEXT_MAX;

	if (encoder->recent_count >= RECENT_FULL)
		ktr_encoder_pack_recent(encoder);
	encoder->order.recent[encoder->recent_count] = site;
	encoder->stamps.recent[encoder->recent_count++] = event->stamp;
	encoder->event_count++;
	for (size_t i = 0; i < info->nargs; i++)
		row[i * KTR_GROUP_VALUES] =
			ktr_kind_is_text(info->kinds[i])
				? encoder_text(encoder, &event->args[i], &room)
				: event->args[i].value;
	if (encoder_keep_row(encoder, site, row))
		ktr_encoder_pack_stage(encoder, site);
}

void ktr_encoder_add_event(struct ktr_encoder *encoder,
			   const struct ktr_event *event)
{
	const struct ktr_site_info *info = event->site;
	struct encoder_site *site = encoder_site(encoder, info);
	const size_t cost =
		COST_PER_EVENT + (size_t)info->nargs * COST_PER_VALUE;
	struct ktr_run *run;

	if (site == NULL || encoder->run_count == 0 ||
	    encoder->cost + cost > COST_MAX ||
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

	encoder_stage_event(encoder, (uint32_t)(site - encoder->sites), event);
	encoder->cost += cost;
	encoder_note_time(encoder,
			  ktr_anchor_time(event->anchor, event->stamp));
}

/*
 * Returns the compressed size, or 0 for no gain. Columns of numbers are often
 * so dense that zstd's usual level is the drain's greatest cost and saves
 * little. A large batch that shows this makes the next FAST_BATCHES use
 * FAST_LEVEL.
 */
static size_t encoder_compress(struct ktr_encoder *encoder, size_t bytes)
{
	const bool large = bytes >= FAST_MIN_BYTES;
	const bool fast = large && encoder->fast_batches > 0;
	size_t size;

	/* With less room than the input, it fails unless it gains something. */
	size = ZSTD_compressCCtx(encoder->zstd, encoder->compressed, bytes - 1,
				 encoder->payload, bytes,
				 fast ? FAST_LEVEL : NORMAL_LEVEL);
	if (fast)
		encoder->fast_batches--;
	else if (large && (ZSTD_isError(size) || size > bytes - bytes / 4))
		encoder->fast_batches = FAST_BATCHES;
	return ZSTD_isError(size) ? 0 : size;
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
	bytes = ktr_encoder_pack(encoder);
	if (bytes > KTR_BATCH_PAYLOAD_MAX)
		return -EMSGSIZE;
	draft->payload = encoder->payload;
	draft->payload_bytes = (uint32_t)bytes;
	draft->stored_bytes = bytes;
	/* A small batch leaves as a compact record, or is joined to others. */
	if (encoder->event_count <= KTR_BATCH_SMALL_EVENTS &&
	    bytes <= KTR_BATCH_SMALL_BYTES)
		return 0;
	compressed = encoder_compress(encoder, bytes);
	if (compressed > 0) {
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
		.contents = encoder->contents,
	};
	int result = encoder_make_payload(encoder, &draft);

	if (result == 0)
		result = ktr_batch_from_draft(batch, &draft);
	encoder_clear(encoder);
	return result;
}
