/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Frames, the unit of files and connections. All integers are little-endian.
 *
 *	0	4	the sync marker, F7 'K' 'T' 'R'
 *	4	2	type
 *	6	2	flags
 *	8	4	length of the body
 *	12	8	XXH3-64 of the body, seeded with bytes 4 to 11
 *	20		the body, a protobuf message
 */
#ifndef KTR_FORMAT_FRAME_H
#define KTR_FORMAT_FRAME_H

#include <stddef.h>
#include <stdint.h>

#include <protobuf-c/protobuf-c.h>

#define KTR_FRAME_HEADER_BYTES 20
#define KTR_FRAME_BODY_MAX (1024 * 1024 - 4096)

/* Types 16 to 31 belong to files, and 32 to 127 to connections. */
enum ktr_frame_type {
	KTR_FRAME_BATCH = 1,
};

enum ktr_frame_flag {
	/* A reader that does not know the type must stop, not skip it. */
	KTR_FRAME_MUST_UNDERSTAND = 1,
};

struct ktr_batch;

struct ktr_frame {
	uint16_t type;
	uint16_t flags;
	const uint8_t *start; /* the header */
	size_t bytes;	      /* header and body */
	const uint8_t *body;
	size_t body_bytes;
	/* Borrowed: the batch that this is the frame of, if one exists. */
	struct ktr_batch *batch;
};

/*
 * Checks the frame at the start of `data`. Returns 0; -EAGAIN if it is not all
 * there, with frame->bytes the size needed so far; -EMSGSIZE if it claims too
 * much; or -EBADMSG for a wrong marker or checksum.
 */
int ktr_frame_parse(struct ktr_frame *frame, const uint8_t *data, size_t bytes);

/* The offset of the first place where a frame might start, or `bytes`. */
size_t ktr_frame_find(const uint8_t *data, size_t bytes);

/* Writes the header before a body that is already in place after it. */
void ktr_frame_seal(uint8_t *start, uint16_t type, uint16_t flags,
		    size_t body_bytes);

/* Frames a message in memory from malloc. Fails with -EMSGSIZE or -ENOMEM. */
int ktr_frame_pack(uint8_t **start, size_t *bytes, uint16_t type,
		   uint16_t flags, const ProtobufCMessage *message);

/*
 * Unpacks an untrusted body within a memory budget. Returns NULL if it is
 * malformed or over the budget. Free the message with ktr_message_free.
 */
void *ktr_message_unpack(const ProtobufCMessageDescriptor *descriptor,
			 const struct ktr_frame *frame);
/* The same for a message that came in several frames, with its own budget. */
void *ktr_message_unpack_within(const ProtobufCMessageDescriptor *descriptor,
				const uint8_t *data, size_t bytes,
				size_t budget_bytes);
/* A copy that is freed like an unpacked message, or NULL without memory. */
void *ktr_message_copy(const ProtobufCMessage *message);
void ktr_message_free(void *message);

#endif
