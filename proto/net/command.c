/* SPDX-License-Identifier: BSD-2-Clause */
/* The bytes are a frame's body, and are unpacked within the same budget. */
#include "proto/net/command.h"

#include <stdlib.h>

int ktr_command_pack(const ProtobufCMessage *message,
		     ProtobufCBinaryData *packed)
{
	/* One byte more, since an empty message has none. */
	packed->data = malloc(protobuf_c_message_get_packed_size(message) + 1);
	if (packed->data == NULL)
		return -ENOMEM;
	packed->len = protobuf_c_message_pack(message, packed->data);
	return 0;
}

void *ktr_command_unpack(uint32_t type, ProtobufCBinaryData packed)
{
	const struct ktr_frame frame = { .type = (uint16_t)type,
					 .body = packed.data,
					 .body_bytes = packed.len };

	return type == frame.type ? ktr_message_read(&frame) : NULL;
}
