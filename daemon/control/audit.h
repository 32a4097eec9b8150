/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each change that a caller makes through the daemon is an event of this host,
 * whatever the mask, so that a trace shows who changed what it records.
 */
#ifndef KTR_DAEMON_CONTROL_AUDIT_H
#define KTR_DAEMON_CONTROL_AUDIT_H

#include "daemon/hub/context.h"
#include "proto/net/connection.h"

#define AUDIT_CALLER_BYTES (2 * KTR_NAME_BYTES + 16)

/* Writes the name that a caller's changes are recorded under. */
void audit_name_caller(char name[AUDIT_CALLER_BYTES],
		       const struct ktr_peer *caller);

/* `change` is the ktrctl command. It is also logged, as is a failure. */
void audit_record(const struct context *context, const struct ktr_peer *caller,
		  const char *change);

#endif
