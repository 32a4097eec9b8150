/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A receiver is the part of a session that takes a sender's batches. It
 * acknowledges a batch only once the hub has committed it, so the sender keeps
 * whatever a crash would lose here.
 */
#ifndef KTR_DAEMON_SERVER_RECEIVER_H
#define KTR_DAEMON_SERVER_RECEIVER_H

#include "daemon/server/session.h"

/* Gives the session a receiver, which joins the hub. Returns 0 or -ENOMEM. */
int receiver_start(struct session *session);
/* Frees the session's receiver, if it has one. */
void receiver_free(struct session *session);

/* These handle an Origin, which names the host of what follows, and a batch. */
void receiver_origin(struct session *session, const void *message);
void receiver_batch(struct session *session, const struct ktr_frame *frame);
void receiver_part(struct session *session, const void *message);
void receiver_progress(struct session *session, const void *message);
/* Handles the answer to a poll. */
void receiver_watermark(struct session *session, const void *message);

/* Sends an acknowledgement if the session is a sender's and one is due. */
void receiver_acknowledge(struct session *session);

/* Disconnects a sender whose origins a reload may have allowed or refused. */
void receiver_recheck(struct session *session);

#endif
