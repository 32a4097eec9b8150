/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes the seeds that hold events: rings, batches, segments and ALQ pages. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "kernel/core/alq.h"
#include "proto/format/compact.h"
#include "proto/format/encoder.h"
#include "proto/net/wire.h"
#include "proto/query/request.h"
#include "proto/ring/scan.h"
#include "proto/store/segment_writer.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/questions.h"
#include "tests/fuzz/seeds.h"

#define SITES_OFFSET 1024
#define BLOCKS 4

static uint64_t image_words[(1 + BLOCKS) * KTR_BLOCK_WORDS];
static struct ktr_scan scan;

/* A stack with a frame of each form. */
static void record_stack(struct ktr_ring *ring, struct ktr_site_table *sites,
			 uint64_t stamp)
{
	const struct ktr_site_key key = { 1, "seed.c",	     "backtrace", 2,
					  1, KTR_TYPE_STACK, { NULL, 0 } };
	struct ktr_stack_frame frames[] = {
		{ 0x1010, ktr_site_intern_region(sites, KTR_ENTRY_FUNCTION,
						 0x1000, "parse", "module") },
		{ 0x2020, ktr_site_intern_region(sites, KTR_ENTRY_OBJECT,
						 0x2000, "seed.so", "5eed") |
				  KTR_FRAME_RETURN },
		{ 0x3030, 0 },
	};
	const struct ktr_stack stack = { frames, 3, true };
	struct ktr_record record = { .args = &(uint64_t){ (uintptr_t)&stack },
				     .stamp = stamp,
				     .nargs = 1 };
	uint32_t words;

	fuzz_require(ktr_site_intern(sites, &key, &record.plan));
	words = ktr_record_measure(&record);
	ktr_record_write(ktr_ring_reserve(ring, words), &record, words);
	ktr_ring_commit(ring, words);
}

/* A ring file, but with its parts close together. */
static void image_make(uint32_t events)
{
	static const uint32_t text[64] = { 't' };
	struct ktr_image *image = memset(image_words, 0, sizeof(image_words));
	uint32_t slots[64] = { 0 };
	struct ktr_site_table sites = { (uint8_t *)image + SITES_OFFSET,
					&image->sites_used,
					KTR_BLOCK_BYTES - SITES_OFFSET,
					slots,
					64,
					KTR_DIALECT_LIBC,
					NULL };
	struct ktr_ring ring;

	*image = (struct ktr_image){ .magic = KTR_IMAGE_MAGIC,
				     .version = KTR_ABI_VERSION,
				     .writer = KTR_WRITER_PROCESS,
				     .word_bytes = 8,
				     .promises = KTR_PROMISE_ALL,
				     .id = { (uint8_t)events },
				     .entries = 100,
				     .rings_offset = sizeof(*image),
				     .sites_offset = SITES_OFFSET,
				     .sites_bytes = sites.capacity,
				     .ring_count = 1,
				     .drops = { { .count = events % 2 } } };
	ktr_ring_init(&ring, (struct ktr_ring_state *)(image + 1),
		      &(struct ktr_ring_storage){ image_words + KTR_BLOCK_WORDS,
						  KTR_BLOCK_BYTES, BLOCKS },
		      0);
	ktr_ring_set_anchor(&ring,
			    &(struct ktr_anchor){ 0, 1000000, 1ULL << 32 });
	for (uint32_t i = 0; i < events; i++) {
		const struct ktr_site_key key = {
			1ULL << i % 3, "seed.c", seed_formats[i % 3],	     1,
			4 + i % 3 % 2, 0,	 { "cache,db-2", i % 3 * 5 }
		};
		uint64_t args[KTR_ARGS_MAX] = { i, 3, 5, 7, 9 };
		struct ktr_record record = { .args = args,
					     .stamp = 10 + 7 * i,
					     .nargs = key.nargs,
					     .cpu = i / 50 };
		uint32_t words;

		fuzz_require(ktr_site_intern(&sites, &key, &record.plan));
		for (uint32_t arg = 0; arg < key.nargs; arg++)
			if ((record.plan.handle & KTR_HANDLE_TEXT(arg)) != 0)
				args[arg] = (uintptr_t)text;
		words = ktr_record_measure(&record);
		ktr_record_write(ktr_ring_reserve(&ring, words), &record,
				 words);
		ktr_ring_commit(&ring, words);
		if (i % 40 == 1)
			record_stack(&ring, &sites, record.stamp);
	}
}

/* Two records, of which the second refers to what the first defines. */
static void seed_compact(const struct ktr_batch *batch)
{
	static uint8_t records[2 * KTR_COMPACT_RECORD_MAX];
	struct ktr_compact *compact = ktr_compact_new();
	size_t bytes = ktr_compact_write(compact, batch, records);

	bytes += ktr_compact_write(compact, batch, records + bytes);
	seed("compact", records, bytes);
	ktr_compact_free(compact);
}

/* The batch twice, so that the second record refers to the first. */
static void seed_wire(const struct ktr_batch *batch)
{
	static uint8_t record[KTR_COMPACT_RECORD_MAX];
	static uint8_t frames[2 * (KTR_WIRE_HEADER_MAX + sizeof(record))];
	struct ktr_compact *context = ktr_compact_new();
	uint8_t *end = frames;

	for (int i = 0; i < 2 && context != NULL; i++) {
		const size_t bytes = ktr_compact_write(context, batch, record);

		end += ktr_wire_header(end, KTR_WIRE_RECORD, bytes);
		end = mempcpy(end, record, bytes);
	}
	seed("frame", frames, (size_t)(end - frames));
	ktr_compact_free(context);
}

/* The batch in two Parts, and a Progress between them. */
static void seed_parts(const struct ktr_batch *batch)
{
	const size_t half = batch->frame_bytes / 2;
	Ktr__Pb__Part front = KTR__PB__PART__INIT, back = KTR__PB__PART__INIT;
	Ktr__Pb__Progress progress = KTR__PB__PROGRESS__INIT;
	const ProtobufCMessage *const messages[] = { &front.base,
						     &progress.base,
						     &back.base };
	uint8_t *frames = malloc(batch->frame_bytes + 128), *end = frames;

	front.data = (ProtobufCBinaryData){ half, (uint8_t *)batch->frame };
	back.data = (ProtobufCBinaryData){ batch->frame_bytes - half,
					   front.data.data + half };
	progress.bytes = progress.unconfirmed = half;
	progress.sent_ns = 1;
	for (size_t i = 0; i < 3 && frames != NULL; i++) {
		end += ktr_wire_header(
			end, ktr_message_type(messages[i]),
			protobuf_c_message_get_packed_size(messages[i]));
		end += protobuf_c_message_pack(messages[i], end);
	}
	if (frames != NULL)
		seed("frame", frames, (size_t)(end - frames));
	free(frames);
}

/* A message in a frame, after a batch unless that is NULL. */
static void seed_message(const struct ktr_batch *batch,
			 const ProtobufCMessage *message)
{
	const size_t before = batch != NULL ? batch->frame_bytes : 0;
	const size_t bytes = protobuf_c_message_get_packed_size(message);
	uint8_t *frames = malloc(before + KTR_WIRE_HEADER_MAX + bytes), *end;

	if (frames == NULL)
		abort();
	end = batch != NULL ? mempcpy(frames, batch->frame, before) : frames;
	end += ktr_wire_header(end, ktr_message_type(message), bytes);
	end += protobuf_c_message_pack(message, end);
	seed("frame", frames, (size_t)(end - frames));
	free(frames);
}

/* The words are a name, then keys and values, and then a NULL. */
static void seed_question(struct ktr_batch *batch, const char *const *words)
{
	Ktr__Pb__Query query = KTR__PB__QUERY__INIT;
	Ktr__Pb__Question question = KTR__PB__QUESTION__INIT;
	Ktr__Pb__Answer piece = KTR__PB__ANSWER__INIT;
	struct ktr_term_list terms = { .count = 0 };
	struct ktr_batch_queue batches = { 0 };
	struct ktr_answer answer = { 0 };

	question.name = (char *)*words++;
	for (; *words != NULL; words += 2)
		ktr_term_list_add(&terms, words[0], words[1]);
	question.terms = terms.list;
	question.n_terms = terms.count;
	query.question = &question;
	seed_message(batch, &query.base);
	(void)ktr_batch_queue_add(&batches, "host", ktr_batch_ref(batch));
	fuzz_ask(&query, &batches, &answer);
	fuzz_require(answer.bytes > 0);
	piece.data = (ProtobufCBinaryData){ answer.bytes, answer.data };
	piece.last = true;
	seed_message(NULL, &piece.base);
	free(answer.data);
}

static int seed_batch(void *segment, struct ktr_batch *batch)
{
	seed_compact(batch);
	seed_wire(batch);
	seed_parts(batch);
	if (batch->tally.events <= 40) {
		seed_question(batch,
			      (const char *const[]){ "stats", "by", "site,arg1",
						     "of", "arg0", "every",
						     "1s", "hist", "", NULL });
		seed_question(batch,
			      (const char *const[]){ "spans", "from", "%", "to",
						     "none", "slowest", "3",
						     "hist", "", NULL });
	}
	seed("frame", batch->frame, batch->frame_bytes);
	seed("batch", batch->frame + KTR_FRAME_HEADER_BYTES,
	     batch->frame_bytes - KTR_FRAME_HEADER_BYTES);
	/* A frame of several records. Readers drop the second as a repeat. */
	return ktr_segment_write(segment,
				 (struct ktr_batch *[]){ batch, batch },
				 &(size_t){ 2 }, NULL);
}

/* Events that no ring holds: with many values, names and long text. */
static void seed_tracepoint(uint32_t events, struct ktr_segment_writer *segment)
{
	static const char format[] = "b: %32$d %7$s %1$x",
			  names[] = "a,,c_1,d,e,f,g";
	static const char text[300] = "text";
	static const struct ktr_thread thread = { .tid = 1 };
	static const struct ktr_anchor anchor = { .scale = 1ULL << 32 };
	const struct ktr_stream stream = { .id = { (uint8_t)events, 1 },
					   .writer = KTR_WRITER_TRACEFS };
	const struct ktr_site_info site = {
		.file = "a:b",
		.file_bytes = 3,
		.format = format,
		.format_bytes = sizeof(format) - 1,
		.names = names,
		.names_bytes = sizeof(names) - 1,
		.own_classes = { "cache,db-2", 10 },
		.nargs = KTR_VALUES_MAX,
		.kinds = { [2] = KTR_KIND_BYTES, [6] = KTR_KIND_STRING },
	};
	struct ktr_event event = {
		.site = &site,
		.thread = &thread,
		.anchor = &anchor,
		.args = { [2] = { 4, text }, [6] = { sizeof(text), text } },
	};
	struct ktr_encoder *encoder = ktr_encoder_new();
	struct ktr_batch *batch;

	ktr_encoder_add_run(encoder, &(struct ktr_run){ 0 });
	for (; event.seq < events; event.seq++) {
		event.args[KTR_VALUES_MAX - 1].value = event.stamp =
			7 * event.seq;
		ktr_encoder_add_event(encoder, &event);
	}
	fuzz_require(ktr_encoder_finish(encoder, &batch, &stream, KTR_END_NONE,
					0) == 0 &&
		     seed_batch(segment, batch) == 0);
	ktr_batch_unref(batch);
	ktr_encoder_free(encoder);
}

static bool seed_page(struct ktr_alq *alq, const void *page, size_t bytes)
{
	(void)alq;
	seed("alq", page, bytes);
	return true;
}

static const struct ktr_site_info *page_site(struct ktr_alq *alq, uint32_t id)
{
	(void)alq;
	return ktr_image_site(&scan.image, id);
}

static void seed_image(uint32_t events, struct ktr_segment_writer *segment)
{
	static struct ktr_alq alq = { .append = seed_page, .site = page_site };
	static struct ktr_scan_tools tools;
	const struct ktr_drain_sink sink = { .batch = seed_batch,
					     .context = segment };

	image_make(events);
	seed("ring", image_words,
	     events < 50 ? 2 * KTR_BLOCK_BYTES : sizeof(image_words));
	scan = (struct ktr_scan){ 0 };
	tools = (struct ktr_scan_tools){ .encoder = ktr_encoder_new(),
					 .sink = &sink };
	fuzz_require(ktr_image_open(&scan.image,
				    open(fuzz_file((const uint8_t *)image_words,
						   sizeof(image_words)),
					 O_RDONLY),
				    "seed", NULL) == 0);
	ktr_scan_start(&scan, NULL);
	fuzz_require(ktr_image_refresh(&scan.image) == 0 &&
		     ktr_scan_read(&scan, &tools, BLOCKS) == 0 &&
		     ktr_scan_end(&scan, &tools) == 0);
	ktr_alq_select(&alq, &scan.image.header, "seed");
	(void)ktr_alq_write_block(&alq, 0, image_words + KTR_BLOCK_WORDS,
				  scan.image.states[0].head, 0);
	(void)ktr_alq_write_refusals(&alq, &scan.image.header.drops[0], 0);
	ktr_scan_stop(&scan);
	ktr_encoder_free(tools.encoder);
	tools.sink = NULL;
}

void seed_events(void)
{
	static const uint32_t sizes[] = { 1, 3, 40, 400 };

	(void)mkdir("segment", 0777);
	for (size_t i = 0; i < 4; i++) {
		struct ktr_segment_writer *segment;
		char path[32];

		(void)snprintf(path, sizeof(path), "segment/seed-%zu", i);
		(void)remove(path);
		fuzz_require(ktr_segment_create(&segment, path, "seed", NULL,
						NULL) == 0);
		seed_tracepoint(1 + 30 * (uint32_t)i, segment);
		for (size_t j = 0; j <= i; j++) {
			seed_image(sizes[j], segment);
			fuzz_require(ktr_segment_mark(segment, segment->bytes,
						      NULL) == 0);
			ktr_segment_note_lead(segment,
					      j == 1 ? KTR_TIME_MAX_NS : 0);
			segment->summary_due = 0;
		}
		fuzz_require(i == 1 || ktr_segment_finish(segment, NULL) == 0);
		ktr_segment_writer_free(segment);
	}
}
