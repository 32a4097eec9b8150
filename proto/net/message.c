/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One table maps each frame type to its protobuf message, in both directions. A
 * peer's error text is untrusted, so it is shortened and made printable here.
 */
#include "proto/net/message.h"

#include <errno.h>
#include <string.h>

#define REASON_BYTES_MAX 700

static const ProtobufCMessageDescriptor
	*const descriptors[KTR_FRAME_MESSAGES_END] = {
		[KTR_FRAME_HELLO] = &ktr__pb__hello__descriptor,
		[KTR_FRAME_WELCOME] = &ktr__pb__welcome__descriptor,
		[KTR_FRAME_ERROR] = &ktr__pb__error__descriptor,
		[KTR_FRAME_KEEPALIVE] = &ktr__pb__keepalive__descriptor,
		[KTR_FRAME_ORIGIN] = &ktr__pb__origin__descriptor,
		[KTR_FRAME_ACK] = &ktr__pb__ack__descriptor,
		[KTR_FRAME_REFUSAL] = &ktr__pb__refusal__descriptor,
		[KTR_FRAME_CURSOR] = &ktr__pb__cursor__descriptor,
		[KTR_FRAME_QUERY] = &ktr__pb__query__descriptor,
		[KTR_FRAME_WATERMARK] = &ktr__pb__watermark__descriptor,
		[KTR_FRAME_END] = &ktr__pb__end__descriptor,
		[KTR_FRAME_TUNE] = &ktr__pb__tune__descriptor,
		[KTR_FRAME_TUNED] = &ktr__pb__tuned__descriptor,
		[KTR_FRAME_LOG] = &ktr__pb__log__descriptor,
		[KTR_FRAME_LOGGED] = &ktr__pb__logged__descriptor,
		[KTR_FRAME_STATUS_REQUEST] =
			&ktr__pb__status_request__descriptor,
		[KTR_FRAME_STATUS] = &ktr__pb__status__descriptor,
		[KTR_FRAME_PROGRESS] = &ktr__pb__progress__descriptor,
		[KTR_FRAME_COMMAND] = &ktr__pb__command__descriptor,
		[KTR_FRAME_COMMAND_RESULT] =
			&ktr__pb__command_result__descriptor,
		[KTR_FRAME_PART] = &ktr__pb__part__descriptor,
		[KTR_FRAME_ANSWER] = &ktr__pb__answer__descriptor,
		[KTR_FRAME_INTERRUPT] = &ktr__pb__interrupt__descriptor,
		[KTR_FRAME_SWITCH] = &ktr__pb__switch__descriptor,
		[KTR_FRAME_SITES] = &ktr__pb__sites__descriptor,
		[KTR_FRAME_SITE_LIST] = &ktr__pb__site_list__descriptor,
		[KTR_FRAME_HOSTS_REQUEST] = &ktr__pb__hosts_request__descriptor,
		[KTR_FRAME_HOSTS] = &ktr__pb__hosts__descriptor,
	};

uint16_t ktr_message_type(const ProtobufCMessage *message)
{
	for (int type = KTR_FRAME_HELLO; type < KTR_FRAME_MESSAGES_END; type++)
		if (descriptors[type] == message->descriptor)
			return (uint16_t)type;
	return 0;
}

void *ktr_message_read(const struct ktr_frame *frame)
{
	if (frame->type >= KTR_FRAME_MESSAGES_END ||
	    descriptors[frame->type] == NULL)
		return NULL;
	return ktr_message_unpack(descriptors[frame->type], frame);
}

ProtobufCBinaryData ktr_message_text(const char *text)
{
	return (ProtobufCBinaryData){ .len = text != NULL ? strlen(text) : 0,
				      .data = (uint8_t *)text };
}

static int code_as_errno(Ktr__Pb__Error__Code code)
{
	switch (code) {
	case KTR__PB__ERROR__CODE__VERSION:
		return -EPROTONOSUPPORT;
	case KTR__PB__ERROR__CODE__PROTOCOL:
		return -EPROTO;
	case KTR__PB__ERROR__CODE__DENIED:
		return -EACCES;
	case KTR__PB__ERROR__CODE__LOOP:
		return -ELOOP;
	case KTR__PB__ERROR__CODE__LIMIT:
		return -EBUSY;
	case KTR__PB__ERROR__CODE__INVALID:
		return -EINVAL;
	case KTR__PB__ERROR__CODE__FENCED:
		return -ECONNABORTED;
	case KTR__PB__ERROR__CODE__SHUTDOWN:
		return -ESHUTDOWN;
	case KTR__PB__ERROR__CODE__RESTORED:
		return -ESTALE;
	default:
		return -EIO;
	}
}

int ktr_message_failure(Ktr__Pb__Error__Code code, ProtobufCBinaryData reason,
			struct ktr_error *error)
{
	char line[REASON_BYTES_MAX + 1] = "the peer gave no reason";

	for (size_t i = 0; i < reason.len && i < REASON_BYTES_MAX; i++) {
		const uint8_t byte = reason.data[i];

		line[i] = (char)(byte >= ' ' && byte <= '~' ? byte : '?');
		line[i + 1] = '\0';
	}
	return ktr_fail(error, code_as_errno(code), "%s", line);
}

void ktr_message_set_tally(Ktr__Pb__Tally *message,
			   const struct ktr_tally *tally)
{
	ktr__pb__tally__init(message);
	message->events = tally->events;
	message->filtered = tally->filtered;
	message->lost = tally->lost;
	message->gaps = tally->gaps;
	message->unknown_gaps = tally->unknown_gaps;
}
