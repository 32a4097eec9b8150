/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A Command carries its request as bytes, and a CommandResult its answer, so
 * that the daemons on the way need not read either. These functions convert
 * between those bytes and the messages.
 */
#ifndef KTR_NET_COMMAND_H
#define KTR_NET_COMMAND_H

#include "proto/net/message.h"

#define KTR_OUTCOME(name) KTR__PB__COMMAND_RESULT__OUTCOME__##name

/* The caller frees packed->data. Fails with -ENOMEM. */
int ktr_command_pack(const ProtobufCMessage *message,
		     ProtobufCBinaryData *packed);

/* As ktr_message_read, for the body of a frame of this type. */
void *ktr_command_unpack(uint32_t type, ProtobufCBinaryData packed);

#endif
