/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A collector polls a sender with an empty Watermark, and the sender answers
 * with one that has a time if it is caught up. Triggers can thus tell a host
 * that is idle from one that is behind or has hung.
 */
#include "daemon/server/receiver.h"
#include "daemon/server/receiver_internal.h"
#include "kernel/user/now.h"
#include "proto/format/origin.h"

/* A sender's own events go by the name that it claims, if it may use that. */
const char *receiver_own_host(const struct session *session)
{
	const char *const names[] = { session->peer->claimed.name,
				      session->peer->name };
	struct ktr_error why;

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (ktr_origin_valid(names[i]) &&
		    receiver_check_origin(session, names[i], &why) == 0)
			return names[i];
	return NULL;
}

void receiver_note_heard(const struct receiver *receiver, bool caught_up)
{
	const char *name = receiver_own_host(receiver->session);

	if (name != NULL)
		hub_answer(receiver->context->hub, name, caught_up);
}

void receiver_poll_cb(void *context)
{
	struct receiver *receiver = context;
	Ktr__Pb__Watermark poll = KTR__PB__WATERMARK__INIT;
	struct host_link *link;

	if (!receiver_is_open(receiver))
		return;
	link = &receiver->session->host_link;
	/* A sender that we do not read is not to blame for its silence. */
	if (receiver->hub_full || receiver_queue_full(receiver)) {
		receiver_note_heard(receiver, false);
		if (link->polled_ms != 0)
			link->polled_ms = ktr_os_now_ms();
	}
	if (link->polled_ms == 0 && !ktr_connection_full(link->connection) &&
	    ktr_connection_send(link->connection, &poll.base) == 0)
		link->polled_ms = ktr_os_now_ms();
}

void receiver_watermark(struct session *session, const void *message)
{
	const Ktr__Pb__Watermark *answer = message;
	struct receiver *receiver = session->receiver;

	if (session->host_link.polled_ms == 0) {
		session_refuse(session, KTR__PB__ERROR__CODE__PROTOCOL,
			       "a watermark that was not asked for");
		return;
	}
	session->host_link.polled_ms = 0;
	receiver_note_heard(receiver, answer->time_ns != 0 &&
					      STAILQ_EMPTY(&receiver->queue));
}
