/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Checks, finds and seals frames, and unpacks their protobuf bodies within a
 * memory budget. It knows nothing of files or sockets, so both use it.
 */
#include "proto/format/frame.h"

#include <errno.h>
#include <stdlib.h>

#include <xxhash.h>

#include "proto/format/bytes.h"

/*
 * protobuf-c allocates for each submessage and unknown field, so a small body
 * could take a great deal of memory.
 */
#define BUDGET_BASE_BYTES (64 * 1024)
#define BUDGET_PER_BYTE 64
#define BUDGET_MAX_BYTES (8 * 1024 * 1024)
#define ALLOCATION_OVERHEAD_BYTES 16

static const uint8_t marker[4] = { 0xf7, 'K', 'T', 'R' };

static uint64_t frame_checksum(const uint8_t *start, size_t body_bytes)
{
	return XXH3_64bits_withSeed(start + KTR_FRAME_HEADER_BYTES, body_bytes,
				    ktr_get64(start + 4));
}

static bool frame_may_start(const uint8_t *data, size_t bytes)
{
	return bytes == 0 ||
	       memcmp(data, marker,
		      bytes < sizeof(marker) ? bytes : sizeof(marker)) == 0;
}

int ktr_frame_parse(struct ktr_frame *frame, const uint8_t *data, size_t bytes)
{
	uint64_t fields;

	*frame = (struct ktr_frame){ .start = data,
				     .bytes = KTR_FRAME_HEADER_BYTES };
	if (!frame_may_start(data, bytes))
		return -EBADMSG;
	if (bytes < KTR_FRAME_HEADER_BYTES)
		return -EAGAIN;
	fields = ktr_get64(data + 4);
	frame->type = (uint16_t)fields;
	frame->flags = (uint16_t)(fields >> 16);
	frame->body = data + KTR_FRAME_HEADER_BYTES;
	frame->body_bytes = (size_t)(fields >> 32);
	if (frame->body_bytes > KTR_FRAME_BODY_MAX)
		return -EMSGSIZE;
	frame->bytes += frame->body_bytes;
	if (bytes < frame->bytes)
		return -EAGAIN;
	return ktr_get64(data + 12) == frame_checksum(data, frame->body_bytes)
		       ? 0
		       : -EBADMSG;
}

size_t ktr_frame_find(const uint8_t *data, size_t bytes)
{
	for (size_t at = 0; at < bytes; at++) {
		const uint8_t *found = memchr(data + at, marker[0], bytes - at);

		if (found == NULL)
			break;
		at = (size_t)(found - data);
		if (frame_may_start(found, bytes - at))
			return at;
	}
	return bytes;
}

void ktr_frame_seal(uint8_t *start, uint16_t type, uint16_t flags,
		    size_t body_bytes)
{
	memcpy(start, marker, sizeof(marker));
	ktr_put64(start + 4,
		  type | (uint64_t)flags << 16 | (uint64_t)body_bytes << 32);
	ktr_put64(start + 12, frame_checksum(start, body_bytes));
}

int ktr_frame_pack(uint8_t **start, size_t *bytes, uint16_t type,
		   uint16_t flags, const ProtobufCMessage *message)
{
	const size_t body_bytes = protobuf_c_message_get_packed_size(message);

	if (body_bytes > KTR_FRAME_BODY_MAX)
		return -EMSGSIZE;
	*bytes = KTR_FRAME_HEADER_BYTES + body_bytes;
	*start = malloc(*bytes);
	if (*start == NULL)
		return -ENOMEM;
	protobuf_c_message_pack(message, *start + KTR_FRAME_HEADER_BYTES);
	ktr_frame_seal(*start, type, flags, body_bytes);
	return 0;
}

static void *budget_allocate(void *context, size_t bytes)
{
	size_t *left = context;

	if (bytes > *left || *left - bytes < ALLOCATION_OVERHEAD_BYTES)
		return NULL;
	*left -= bytes + ALLOCATION_OVERHEAD_BYTES;
	return malloc(bytes);
}

static void budget_free(void *context, void *memory)
{
	(void)context;
	free(memory);
}

void *ktr_message_unpack_within(const ProtobufCMessageDescriptor *descriptor,
				const uint8_t *data, size_t bytes,
				size_t budget_bytes)
{
	ProtobufCAllocator budget = { budget_allocate, budget_free,
				      &budget_bytes };

	return protobuf_c_message_unpack(descriptor, &budget, bytes, data);
}

void *ktr_message_unpack(const ProtobufCMessageDescriptor *descriptor,
			 const struct ktr_frame *frame)
{
	const size_t budget_bytes =
		BUDGET_BASE_BYTES + BUDGET_PER_BYTE * frame->body_bytes;

	return ktr_message_unpack_within(
		descriptor, frame->body, frame->body_bytes,
		budget_bytes < BUDGET_MAX_BYTES ? budget_bytes
						: BUDGET_MAX_BYTES);
}

void *ktr_message_copy(const ProtobufCMessage *message)
{
	const size_t bytes = protobuf_c_message_get_packed_size(message);
	uint8_t *packed = malloc(bytes + 1);
	void *copy = NULL;

	if (packed != NULL)
		copy = protobuf_c_message_unpack(
			message->descriptor, NULL,
			protobuf_c_message_pack(message, packed), packed);
	free(packed);
	return copy;
}

void ktr_message_free(void *message)
{
	if (message != NULL)
		protobuf_c_message_free_unpacked(message, NULL);
}
