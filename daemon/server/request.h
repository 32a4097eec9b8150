/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions handle the frames of a reader's session, and send the answer
 * or the error on its connection. A request that fails leaves the connection
 * open.
 */
#ifndef KTR_DAEMON_SERVER_REQUEST_H
#define KTR_DAEMON_SERVER_REQUEST_H

#include "daemon/server/session.h"

/* `message` is a Tune, a Log and a StatusRequest respectively. */
void request_tune(struct session *session, const void *message);
void request_log(struct session *session, const void *message);
void request_interrupt(struct session *session, const void *message);
void request_sites(struct session *session, const void *message);
void request_switch(struct session *session, const void *message);
void request_status(struct session *session, const void *message);

/* These take a reader's Command, and a sender's CommandResult. */
void request_command(struct session *session, const void *message);
void request_result(struct session *session, const void *message);

/* Handles a Query, or one of the Cursors that come before it. */
void request_query(struct session *session, const struct ktr_frame *frame);

/* After a reload: ends a query that sees more hosts than its reader may. */
void request_recheck(struct session *session);

#endif
