/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Converts between struct ktr_batch and its frame. Every batch, whether it was
 * received or made here, passes through the same checks, so the rest of the
 * program can trust a batch's runs, times and tally. The payload is left as it
 * is: only decoder.c looks inside.
 */
#include "proto/format/batch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ktr.pb-c.h"
#include "proto/format/bytes.h"

/* A protobuf field starts with its number above three bits of wire type. */
#define WIRE_TYPES 8
#define PAYLOAD_TAG (1000 * WIRE_TYPES + PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

static const char *const loss_names[] = {
	[KTR_LOSS_NONE] = "none",
	[KTR_LOSS_OVERWRITTEN] = "overwritten",
	[KTR_LOSS_CLEARED] = "cleared",
	[KTR_LOSS_NESTED] = "nested",
	[KTR_LOSS_NO_RING] = "no-ring",
	[KTR_LOSS_NO_SITE] = "no-site",
	[KTR_LOSS_ALQ_FULL] = "alq-full",
	[KTR_LOSS_LAPPED] = "lapped",
	[KTR_LOSS_DAMAGED] = "damaged",
	[KTR_LOSS_EXPIRED] = "expired",
	[KTR_LOSS_BACKLOG] = "backlog",
	[KTR_LOSS_MISSING] = "missing",
	[KTR_LOSS_UNSTORED] = "unstored",
	[KTR_LOSS_REAPED] = "reaped",
	[KTR_LOSS_UNREADABLE] = "unreadable",
	[KTR_LOSS_FROZEN] = "frozen",
	[KTR_LOSS_PENDING] = "pending",
};

const char *ktr_loss_name(enum ktr_loss loss)
{
	return (size_t)loss < sizeof(loss_names) / sizeof(loss_names[0])
		       ? loss_names[loss]
		       : "other";
}

bool ktr_loss_is_exact(enum ktr_loss loss)
{
	return loss != KTR_LOSS_LAPPED && loss != KTR_LOSS_UNREADABLE;
}

enum ktr_loss ktr_loss_on_ring(uint32_t ring, enum ktr_loss loss)
{
	if (ring == KTR_RINGS_MAX + KTR_DROP_LAPPED)
		return KTR_LOSS_LAPPED;
	return ring == KTR_RING_UNREADABLE ? KTR_LOSS_UNREADABLE : loss;
}

void ktr_tally_add(struct ktr_tally *sum, const struct ktr_tally *more)
{
	sum->events += more->events;
	sum->filtered += more->filtered;
	sum->lost += more->lost;
	sum->gaps += more->gaps;
	sum->unknown_gaps += more->unknown_gaps;
}

bool ktr_run_is_valid(const struct ktr_run *run, const struct ktr_run *previous)
{
	if (run->ring >= KTR_RING_IDS || run->first_seq > run->end_seq ||
	    run->end_seq > KTR_SEQ_MAX ||
	    run->events > run->end_seq - run->first_seq ||
	    (run->loss != KTR_LOSS_NONE && run->events != 0))
		return false;
	return previous == NULL || previous->ring < run->ring ||
	       (previous->ring == run->ring &&
		previous->end_seq == run->first_seq);
}

/* Checks every rule of the envelope, and adds up the runs. */
static bool batch_check(struct ktr_batch *batch)
{
	struct ktr_tally *tally = &batch->tally;

	*tally = (struct ktr_tally){ 0 };
	for (uint32_t i = 0; i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i];
		const uint64_t length = run->end_seq - run->first_seq;

		if (!ktr_run_is_valid(run, i > 0 ? run - 1 : NULL))
			return false;
		if (run->loss == KTR_LOSS_NONE) {
			tally->events += run->events;
			tally->filtered += length - run->events;
		} else if (length > 0) {
			tally->gaps++;
			if (ktr_loss_is_exact(run->loss))
				tally->lost += length;
			else
				tally->unknown_gaps++;
		}
	}
	return tally->events <= KTR_BATCH_EVENTS_MAX &&
	       batch->payload_bytes <= KTR_BATCH_PAYLOAD_MAX &&
	       (tally->events == 0) == (batch->stored_bytes == 0) &&
	       batch->end <= KTR_END_DIED && batch->first_ns >= 0 &&
	       batch->first_ns <= batch->last_ns &&
	       batch->last_ns <= KTR_TIME_MAX_NS;
}

/* One allocation holds the batch, its runs and its frame. */
static struct ktr_batch *batch_new(size_t run_count, size_t frame_bytes,
				   struct ktr_run **runs, uint8_t **frame)
{
	struct ktr_batch *batch = malloc(
		sizeof(*batch) + run_count * sizeof(**runs) + frame_bytes);

	if (batch == NULL)
		return NULL;
	*runs = (struct ktr_run *)(batch + 1);
	*frame = (uint8_t *)(*runs + run_count);
	*batch = (struct ktr_batch){ .runs = *runs,
				     .run_count = (uint32_t)run_count,
				     .frame = *frame,
				     .frame_bytes = frame_bytes,
				     .references = 1 };
	return batch;
}

static void batch_set_contents(struct ktr_batch *batch,
			       struct ktr_contents stated)
{
	/* Asking such a stream for a class is an error, and no empty answer. */
	if ((batch->stream.promises & KTR_PROMISE_CLASSES) == 0)
		stated.classes = 0;
	if (batch->tally.events > 0)
		batch->contents = ktr_contents_from_stored(stated);
}

static int batch_finish(struct ktr_batch **result, struct ktr_batch *batch,
			bool valid, struct ktr_contents contents)
{
	if (!valid || !batch_check(batch)) {
		free(batch);
		return -EBADMSG;
	}
	batch_set_contents(batch, contents);
	/* The payload is the message's last field. */
	batch->payload =
		batch->frame + batch->frame_bytes - batch->stored_bytes;
	*result = batch;
	return 0;
}

static bool stream_from_message(struct ktr_stream *stream,
				const Ktr__Pb__Stream *message)
{
	if (message == NULL || message->id.len != KTR_ID_BYTES ||
	    message->comm.len > KTR_COMM_BYTES ||
	    message->word_bytes > UINT8_MAX)
		return false;
	memcpy(stream->id, message->id.data, KTR_ID_BYTES);
	if (message->boot_id.len == KTR_ID_BYTES)
		memcpy(stream->boot_id, message->boot_id.data, KTR_ID_BYTES);
	if (message->comm.len > 0)
		memcpy(stream->comm, message->comm.data, message->comm.len);
	stream->start_ns = ktr_time_clamp(message->start_ns);
	stream->pid = message->pid;
	stream->entries = message->entries;
	stream->writer = (enum ktr_writer)message->writer;
	stream->word_bytes = (uint8_t)message->word_bytes;
	stream->promises = (uint8_t)message->promises;
	stream->loss_cause = (uint8_t)message->loss_cause;
	stream->end_cause = (uint8_t)message->end_cause;
	stream->end_code = (uint8_t)message->end_code;
	return true;
}

static bool batch_from_message(struct ktr_batch *batch, struct ktr_run *runs,
			       const Ktr__Pb__Batch *message,
			       size_t stored_bytes)
{
	batch->end = (enum ktr_end)message->end;
	batch->detached = message->detached != 0;
	batch->first_ns = message->first_ns;
	batch->last_ns =
		(int64_t)((uint64_t)message->first_ns + message->span_ns);
	batch->codec = message->codec;
	batch->payload_bytes = message->payload_bytes;
	batch->stored_bytes = stored_bytes;
	for (size_t i = 0; i < message->n_runs; i++) {
		const Ktr__Pb__Run *run = message->runs[i];

		if (run->loss_ns < 0 ||
		    (uint64_t)run->loss_ns > message->span_ns)
			return false;
		runs[i] = (struct ktr_run){
			.first_seq = run->first_seq,
			.end_seq = run->first_seq + run->length,
			.loss_ns = (int64_t)((uint64_t)message->first_ns +
					     (uint64_t)run->loss_ns),
			.ring = run->ring,
			.events = run->events,
			.loss = (enum ktr_loss)run->loss,
			.alq = run->alq != 0,
		};
	}
	return stream_from_message(&batch->stream, message->stream);
}

/*
 * Takes a final payload off the body and returns its length, since protobuf-c
 * would copy it. Whatever is wrong with the rest is left for that to find.
 */
static size_t frame_cut_payload(struct ktr_frame *frame)
{
	struct ktr_input input = { .at = frame->body,
				   .end = frame->body + frame->body_bytes };

	while (input.at != input.end) {
		const uint8_t *field = input.at;
		const uint64_t tag = ktr_input_varint(&input, UINT32_MAX);
		size_t bytes = 0;

		if (tag % WIRE_TYPES == PROTOBUF_C_WIRE_TYPE_VARINT)
			(void)ktr_input_varint(&input, UINT64_MAX);
		else if (tag % WIRE_TYPES ==
			 PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
			bytes = (size_t)ktr_input_varint(&input,
							 KTR_FRAME_BODY_MAX);
		else
			bytes = tag % WIRE_TYPES == PROTOBUF_C_WIRE_TYPE_64BIT
					? 8
					: 4;
		(void)ktr_input_bytes(&input, bytes);
		if (tag == PAYLOAD_TAG && input.at == input.end &&
		    !input.failed) {
			frame->body_bytes = (size_t)(field - frame->body);
			return bytes;
		}
	}
	return 0;
}

static int batch_unpack(struct ktr_batch **batch, const struct ktr_frame *frame)
{
	struct ktr_frame envelope = *frame;
	const size_t stored_bytes = frame_cut_payload(&envelope);
	Ktr__Pb__Batch *message = NULL;
	struct ktr_batch *made;
	struct ktr_run *runs;
	uint8_t *copy;
	int result = -EBADMSG;

	if (frame->type == KTR_FRAME_BATCH)
		message = ktr_message_unpack(&ktr__pb__batch__descriptor,
					     &envelope);
	if (message == NULL || message->payload.len > 0 ||
	    message->n_runs > KTR_BATCH_RUNS_MAX)
		goto out;
	made = batch_new(message->n_runs, frame->bytes, &runs, &copy);
	result = -ENOMEM;
	if (made == NULL)
		goto out;
	memcpy(copy, frame->start, frame->bytes);
	result = batch_finish(
		batch, made,
		batch_from_message(made, runs, message, stored_bytes),
		(struct ktr_contents){ .classes = message->classes,
				       .files = message->files,
				       .lines = message->lines,
				       .pids = message->pids });
out:
	ktr_message_free(message);
	return result;
}

int ktr_batch_from_frame(struct ktr_batch **batch,
			 const struct ktr_frame *frame)
{
	if (frame->batch == NULL)
		return batch_unpack(batch, frame);
	*batch = ktr_batch_ref(frame->batch);
	return 0;
}

static Ktr__Pb__Stream stream_message(const struct ktr_stream *stream)
{
	Ktr__Pb__Stream message = KTR__PB__STREAM__INIT;

	message.id =
		(ProtobufCBinaryData){ KTR_ID_BYTES, (uint8_t *)stream->id };
	message.boot_id = (ProtobufCBinaryData){ KTR_ID_BYTES,
						 (uint8_t *)stream->boot_id };
	message.comm =
		(ProtobufCBinaryData){ strnlen(stream->comm, KTR_COMM_BYTES),
				       (uint8_t *)stream->comm };
	message.pid = stream->pid;
	message.start_ns = stream->start_ns;
	message.writer = stream->writer;
	message.word_bytes = stream->word_bytes;
	message.promises = stream->promises;
	message.entries = stream->entries;
	message.loss_cause = stream->loss_cause;
	message.end_cause = stream->end_cause;
	message.end_code = stream->end_code;
	return message;
}

size_t ktr_stream_pack(const struct ktr_stream *stream,
		       uint8_t bytes[KTR_STREAM_PACKED_MAX])
{
	const Ktr__Pb__Stream message = stream_message(stream);

	return ktr__pb__stream__pack(&message, bytes);
}

bool ktr_stream_unpack(struct ktr_stream *stream, const uint8_t *bytes,
		       size_t count)
{
	const struct ktr_frame frame = { .body = bytes, .body_bytes = count };
	Ktr__Pb__Stream *message =
		ktr_message_unpack(&ktr__pb__stream__descriptor, &frame);
	bool valid;

	*stream = (struct ktr_stream){ 0 };
	valid = stream_from_message(stream, message);
	ktr_message_free(message);
	return valid;
}

static void run_message(Ktr__Pb__Run *message, const struct ktr_run *run,
			int64_t first_ns)
{
	ktr__pb__run__init(message);
	message->ring = run->ring;
	message->first_seq = run->first_seq;
	message->length = run->end_seq - run->first_seq;
	message->events = run->events;
	message->loss = run->loss;
	if (run->loss != KTR_LOSS_NONE)
		message->loss_ns = ktr_time_clamp(run->loss_ns) - first_ns;
	message->alq = run->alq;
}

/* Frames the message, and fills the batch as unpacking that frame would. */
static int batch_pack(struct ktr_batch **batch, const Ktr__Pb__Batch *message,
		      struct ktr_contents contents)
{
	const size_t body_bytes = ktr__pb__batch__get_packed_size(message);
	struct ktr_batch *made;
	struct ktr_run *runs;
	uint8_t *frame;

	if (body_bytes > KTR_FRAME_BODY_MAX)
		return -EBADMSG;
	made = batch_new(message->n_runs, KTR_FRAME_HEADER_BYTES + body_bytes,
			 &runs, &frame);
	if (made == NULL)
		return -ENOMEM;
	ktr__pb__batch__pack(message, frame + KTR_FRAME_HEADER_BYTES);
	ktr_frame_seal(frame, KTR_FRAME_BATCH, KTR_FRAME_MUST_UNDERSTAND,
		       body_bytes);
	return batch_finish(
		batch, made,
		batch_from_message(made, runs, message, message->payload.len),
		contents);
}

/* The draft's times, widened to hold its gaps. */
static void draft_times(const struct ktr_batch *draft, Ktr__Pb__Batch *message)
{
	int64_t first = ktr_time_clamp(draft->first_ns);
	int64_t last = ktr_time_clamp(draft->last_ns);

	for (uint32_t i = 0; i < draft->run_count; i++) {
		const int64_t time = ktr_time_clamp(draft->runs[i].loss_ns);

		if (draft->runs[i].loss == KTR_LOSS_NONE)
			continue;
		first = time < first ? time : first;
		last = time > last ? time : last;
	}
	message->first_ns = first;
	message->span_ns = (uint64_t)(last - first);
}

/*
 * The contents take 36 bytes, which is too much for a few events. A small batch
 * has them only in memory, from its encoder.
 */
static void draft_contents(const struct ktr_batch *draft,
			   Ktr__Pb__Batch *message)
{
	uint64_t events = 0;

	for (uint32_t i = 0; i < draft->run_count; i++)
		events += draft->runs[i].events;
	if (events <= KTR_BATCH_SMALL_EVENTS &&
	    draft->payload_bytes <= KTR_BATCH_SMALL_BYTES)
		return;
	message->classes = draft->contents.classes;
	message->files = draft->contents.files;
	message->lines = draft->contents.lines;
	message->pids = draft->contents.pids;
}

struct ktr_batch ktr_batch_draft(const struct ktr_batch *batch)
{
	return (struct ktr_batch){ .stream = batch->stream,
				   .runs = batch->runs,
				   .run_count = batch->run_count,
				   .end = batch->end,
				   .detached = batch->detached,
				   .first_ns = batch->first_ns,
				   .last_ns = batch->last_ns,
				   .tally = batch->tally,
				   .contents = batch->contents,
				   .payload = batch->payload,
				   .stored_bytes = batch->stored_bytes,
				   .payload_bytes = batch->payload_bytes,
				   .codec = batch->codec };
}

int ktr_batch_from_draft(struct ktr_batch **batch,
			 const struct ktr_batch *draft)
{
	const size_t count = draft->run_count;
	Ktr__Pb__Stream stream = stream_message(&draft->stream);
	Ktr__Pb__Batch message = KTR__PB__BATCH__INIT;
	Ktr__Pb__Run *runs;
	int result;

	if (count > KTR_BATCH_RUNS_MAX)
		return -EBADMSG;
	runs = malloc((count + 1) * (sizeof(*runs) + sizeof(void *)));
	if (runs == NULL)
		return -ENOMEM;
	draft_times(draft, &message);
	draft_contents(draft, &message);
	message.stream = &stream;
	message.runs = (Ktr__Pb__Run **)(runs + count);
	message.n_runs = count;
	for (size_t i = 0; i < count; i++) {
		run_message(&runs[i], &draft->runs[i], message.first_ns);
		message.runs[i] = &runs[i];
	}
	message.end = draft->end;
	message.detached = draft->detached;
	message.codec = draft->codec;
	message.payload_bytes = draft->payload_bytes;
	message.payload = (ProtobufCBinaryData){ draft->stored_bytes,
						 (uint8_t *)draft->payload };
	result = batch_pack(batch, &message, draft->contents);
	free(runs);
	return result;
}

int ktr_batch_from_runs(struct ktr_batch **batch,
			const struct ktr_stream *stream,
			const struct ktr_run *runs, uint32_t run_count,
			enum ktr_end end, int64_t time_ns)
{
	const struct ktr_batch draft = { .stream = *stream,
					 .runs = runs,
					 .run_count = run_count,
					 .end = end,
					 .first_ns = time_ns,
					 .last_ns = time_ns };

	return ktr_batch_from_draft(batch, &draft);
}

int ktr_batch_as_filtered(struct ktr_batch **result,
			  const struct ktr_batch *batch, bool keep_gaps)
{
	struct ktr_run *const runs =
		calloc(batch->run_count + 1, sizeof(*runs));
	int status;

	if (runs == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < batch->run_count; i++) {
		runs[i] = batch->runs[i];
		runs[i].events = 0;
		if (!keep_gaps)
			runs[i].loss = KTR_LOSS_NONE;
	}
	status = ktr_batch_from_runs(result, &batch->stream, runs,
				     batch->run_count, batch->end,
				     batch->last_ns);
	free(runs);
	return status;
}

int ktr_batch_as_lost(struct ktr_batch **lost, const struct ktr_batch *batch,
		      enum ktr_loss loss)
{
	struct ktr_run *runs = calloc(batch->run_count + 1, sizeof(*runs));
	int result;

	if (runs == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < batch->run_count; i++) {
		runs[i] = batch->runs[i];
		if (runs[i].events == 0)
			continue;
		runs[i].events = 0;
		runs[i].loss = loss;
		runs[i].loss_ns = batch->first_ns;
	}
	result = ktr_batch_from_runs(lost, &batch->stream, runs,
				     batch->run_count, batch->end,
				     batch->last_ns);
	free(runs);
	return result;
}

struct ktr_batch *ktr_batch_ref(struct ktr_batch *batch)
{
	__atomic_fetch_add(&batch->references, 1, __ATOMIC_RELAXED);
	return batch;
}

void ktr_batch_unref(struct ktr_batch *batch)
{
	if (batch != NULL &&
	    __atomic_sub_fetch(&batch->references, 1, __ATOMIC_ACQ_REL) == 0)
		free(batch);
}
