/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fuzzes the bytes of a connection: frames of both forms, the compact records
 * that share its context, and every message that they can carry, with the
 * batches that Parts make up. A question is asked of the batches before it, and
 * every answer is printed.
 */
#include <errno.h>

#include "proto/net/message.h"
#include "proto/net/parts.h"
#include "proto/net/wire.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/questions.h"

/* What the frames so far have left. */
struct received {
	struct ktr_compact *context;
	struct ktr_parts parts;
	struct ktr_batch_queue batches;
	struct ktr_answer answer;
};

static void read_part(const Ktr__Pb__Part *part, struct ktr_parts *parts)
{
	struct ktr_batch *batch;

	if (ktr_parts_add(parts, part->data.data, part->data.len, &batch) == 0)
		ktr_batch_unref(batch);
	fuzz_require(parts->bytes <
		     KTR_FRAME_HEADER_BYTES + KTR_FRAME_BODY_MAX);
}

static void read_query(const Ktr__Pb__Query *query, struct received *received)
{
	struct ktr_answer answer = { 0 };

	if (query->question != NULL)
		fuzz_ask(query, &received->batches, &answer);
	fuzz_print_answer(&answer, false);
	free(answer.data);
}

static void read_answer(const Ktr__Pb__Answer *piece, struct ktr_answer *answer)
{
	(void)ktr_answer_add_bytes(answer, piece->data.data, piece->data.len,
				   NULL);
	if (!piece->last)
		return;
	fuzz_print_answer(answer, piece->partial);
	answer->bytes = 0;
}

static void read_frame(struct ktr_frame *frame, struct received *received)
{
	void *message;
	struct ktr_batch *batch = NULL;

	if (ktr_wire_expand(frame, &received->context) != 0)
		return;
	/* A record's batch is stored, so its frame must pass every check. */
	if (frame->batch != NULL) {
		struct ktr_frame stored;

		fuzz_require(ktr_frame_parse(&stored, frame->start,
					     frame->bytes) == 0);
		fuzz_require(ktr_batch_from_frame(&batch, &stored) == 0);
		ktr_batch_unref(batch);
	}
	message = ktr_message_read(frame);
	if (message != NULL && frame->type == KTR_FRAME_PART)
		read_part(message, &received->parts);
	if (message != NULL && frame->type == KTR_FRAME_QUERY)
		read_query(message, received);
	if (message != NULL && frame->type == KTR_FRAME_ANSWER)
		read_answer(message, &received->answer);
	ktr_message_free(message);
	if (ktr_batch_from_frame(&batch, frame) == 0)
		(void)ktr_batch_queue_add(&received->batches, "host", batch);
	ktr_batch_unref(frame->batch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	uint8_t *copy = fuzz_copy(data, bytes);
	struct received received = { 0 };

	if (bytes % 8 != 0)
		fuzz_reseal(copy, bytes);
	for (size_t at = 0; at < bytes;) {
		struct ktr_frame frame, part;

		if (ktr_wire_parse(&frame, copy + at, bytes - at) != 0) {
			at += 1 + ktr_frame_find(copy + at + 1, bytes - at - 1);
			continue;
		}
		fuzz_require(frame.bytes <= bytes - at);
		fuzz_require(ktr_wire_parse(&part, copy + at,
					    frame.bytes - 1) == -EAGAIN);
		at += frame.bytes;
		read_frame(&frame, &received);
	}
	ktr_compact_free(received.context);
	ktr_parts_clear(&received.parts);
	ktr_batch_queue_clear(&received.batches);
	free(received.answer.data);
	free(copy);
	return 0;
}
