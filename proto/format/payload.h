/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The constants of a payload's layout, on which the encoder and the decoder
 * must agree. docs/internals/file-format.md describes the bytes.
 */
#ifndef KTR_FORMAT_PAYLOAD_H
#define KTR_FORMAT_PAYLOAD_H

#include <ktr/abi.h>

#include "proto/format/bytes.h"

#define KTR_PAYLOAD_SITES_MAX 2048
/* Of all events together. It bounds the memory that a decoder takes. */
#define KTR_PAYLOAD_VALUES_MAX (192 * 1024)

/* What a note says about a site. Readers skip any other type. */
enum ktr_note_type {
	KTR_NOTE_NAMES = 1,
	KTR_NOTE_CLASSES = 2,
	KTR_NOTE_LAST = KTR_NOTE_CLASSES,
};

/*
 * A span is a series of events of one run with consecutive sequence numbers
 * and the same thread, CPU and anchor. Its fields are columns, in this order.
 */
enum ktr_span_field {
	KTR_SPAN_EVENTS,
	KTR_SPAN_SKIPPED, /* sequence numbers filtered out before it */
	KTR_SPAN_CPU,
	KTR_SPAN_THREAD, /* a string: tid, pid, then the name */
	KTR_SPAN_ANCHOR, /* a string: stamp, time and scale */
	KTR_SPAN_FIELDS,
};

#define KTR_THREAD_FIXED_BYTES 12
#define KTR_THREAD_PACKED_MAX (KTR_THREAD_FIXED_BYTES + KTR_COMM_BYTES)
#define KTR_ANCHOR_BYTES 24

/* A string argument is its number in the dictionary, above these two bits. */
#define KTR_TEXT_FLAG_BITS 2
#define KTR_TEXT_FLAG_SHIFT 14

_Static_assert((KTR_STRING_CUT | KTR_STRING_NULL) >> KTR_TEXT_FLAG_SHIFT ==
		       (1 << KTR_TEXT_FLAG_BITS) - 1,
	       "string flags");

/* The value that stands for string number `string` with these ktr_string_bits.
 */
static inline uint64_t ktr_text_value(uint32_t string, uint64_t bits)
{
	return (uint64_t)string << KTR_TEXT_FLAG_BITS |
	       (uint16_t)bits >> KTR_TEXT_FLAG_SHIFT;
}

/* Writes a thread as its tid, its pid and its name, and returns the length. */
static inline size_t ktr_thread_pack(const struct ktr_thread *thread,
				     uint8_t bytes[KTR_THREAD_PACKED_MAX])
{
	const size_t name_bytes = strnlen(thread->comm, sizeof(thread->comm));

	ktr_put64(bytes, thread->tid);
	ktr_put64(bytes + 8, thread->pid);
	memcpy(bytes + KTR_THREAD_FIXED_BYTES, thread->comm, name_bytes);
	return KTR_THREAD_FIXED_BYTES + name_bytes;
}

static inline bool ktr_thread_unpack(struct ktr_thread *thread,
				     const uint8_t *bytes, size_t count)
{
	if (count < KTR_THREAD_FIXED_BYTES || count > KTR_THREAD_PACKED_MAX)
		return false;
	*thread = (struct ktr_thread){ .tid = ktr_get64(bytes),
				       .pid = (uint32_t)(ktr_get64(bytes + 4) >>
							 32) };
	memcpy(thread->comm, bytes + KTR_THREAD_FIXED_BYTES,
	       count - KTR_THREAD_FIXED_BYTES);
	return true;
}

#endif
