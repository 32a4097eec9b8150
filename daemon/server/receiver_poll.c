/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A collector polls a sender with an empty Watermark, and the sender answers
 * with one that has a time if it is caught up. Triggers can thus tell a host
 * that is idle from one that is behind or has hung.
 */
#include "daemon/server/receiver.h"
#include "daemon/server/receiver_internal.h"
#include "proto/format/origin.h"

/* A sender's own events go by the name that it claims, if it may use that. */
void receiver_note_heard(const struct receiver *receiver, bool caught_up)
{
	const struct session *session = receiver->session;
	const char *const names[] = { session->peer->claimed.name,
				      session->peer->name };
	struct ktr_error why;

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (ktr_origin_valid(names[i]) &&
		    receiver_check_origin(session, names[i], &why) == 0) {
			hub_answer(receiver->context->hub, names[i], caught_up);
			return;
		}
}

void receiver_poll_cb(void *context)
{
	struct receiver *receiver = context;
	Ktr__Pb__Watermark poll = KTR__PB__WATERMARK__INIT;

	if (!receiver_is_open(receiver))
		return;
	/* A sender that we do not read is not to blame for its silence. */
	if (receiver->hub_full || receiver_queue_full(receiver))
		receiver_note_heard(receiver, false);
	if (!receiver->polled &&
	    !ktr_connection_full(receiver->session->connection))
		receiver->polled =
			ktr_connection_send(receiver->session->connection,
					    &poll.base) == 0;
}

void receiver_watermark(struct session *session, const void *message)
{
	const Ktr__Pb__Watermark *answer = message;
	struct receiver *receiver = session->receiver;

	if (!receiver->polled) {
		session_refuse(session, KTR__PB__ERROR__CODE__PROTOCOL,
			       "a watermark that was not asked for");
		return;
	}
	receiver->polled = false;
	receiver_note_heard(receiver, answer->time_ns != 0 &&
					      STAILQ_EMPTY(&receiver->queue));
}
