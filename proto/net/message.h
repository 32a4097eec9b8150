/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These are the frame types of a connection, with helpers for their messages.
 * session.proto describes the bodies.
 */
#ifndef KTR_NET_MESSAGE_H
#define KTR_NET_MESSAGE_H

#include "proto/format/batch.h"
#include "proto/util/error.h"
#include "session.pb-c.h"

#define KTR_PROTOCOL_VERSION 2

/* Each type is named after the message that it carries. */
enum ktr_message_type {
	KTR_FRAME_HELLO = 32,
	KTR_FRAME_WELCOME = 33,
	KTR_FRAME_ERROR = 34,
	KTR_FRAME_KEEPALIVE = 35,
	KTR_FRAME_ORIGIN = 36,
	KTR_FRAME_ACK = 37,
	KTR_FRAME_REFUSAL = 38,
	KTR_FRAME_CURSOR = 39,
	KTR_FRAME_QUERY = 40,
	KTR_FRAME_WATERMARK = 41,
	KTR_FRAME_END = 42,
	KTR_FRAME_TUNE = 43,
	KTR_FRAME_TUNED = 44,
	KTR_FRAME_LOG = 45,
	KTR_FRAME_LOGGED = 46,
	KTR_FRAME_STATUS_REQUEST = 47,
	KTR_FRAME_STATUS = 48,
	KTR_FRAME_PROGRESS = 49,
	KTR_FRAME_PART = 50,
	KTR_FRAME_ANSWER = 51,
	KTR_FRAME_INTERRUPT = 52,
	KTR_FRAME_SWITCH = 53,
	KTR_FRAME_SITES = 54,
	KTR_FRAME_SITE_LIST = 55,
	KTR_FRAME_COMMAND = 56,
	KTR_FRAME_COMMAND_RESULT = 57,
	KTR_FRAME_HOSTS_REQUEST = 58,
	KTR_FRAME_HOSTS = 59,
	KTR_FRAME_MESSAGES_END
};

/* The frame type that carries a message, or 0 if it is only part of others. */
uint16_t ktr_message_type(const ProtobufCMessage *message);

/*
 * Unpacks the message that the frame's type names, to be freed with
 * ktr_message_free. NULL if it is malformed, a batch or of an unknown type.
 */
void *ktr_message_read(const struct ktr_frame *frame);

/* A `bytes` field that borrows a string. */
ProtobufCBinaryData ktr_message_text(const char *text);

/*
 * Turns a peer's code and reason into a printable line and a negative errno:
 * -EACCES for DENIED, -EINVAL for INVALID, -ELOOP, -EPROTONOSUPPORT for
 * VERSION, -EPROTO, -EBUSY for LIMIT, -ECONNABORTED for FENCED, -ESHUTDOWN,
 * -ESTALE for RESTORED, and otherwise -EIO.
 */
int ktr_message_failure(Ktr__Pb__Error__Code code, ProtobufCBinaryData reason,
			struct ktr_error *error);

void ktr_message_set_tally(Ktr__Pb__Tally *message,
			   const struct ktr_tally *tally);

#endif
