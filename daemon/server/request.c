/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file only connects a session to the parts that do the work:
 * daemon/control for tunables, rules and markers, a subscriber for queries, and
 * the daemon's callback for the status.
 */
#include "daemon/server/request.h"

#include <errno.h>

#include "daemon/control/remote.h"
#include <stdlib.h>

#include "daemon/control/rights.h"

static void request_fail(struct session *session, int status,
			 const struct ktr_error *error)
{
	Ktr__Pb__Error__Code code = KTR__PB__ERROR__CODE__FAILED;

	if (status == -EACCES) {
		code = KTR__PB__ERROR__CODE__DENIED;
		session_log_refusal(session, error->text);
	} else if (status == -EINVAL) {
		code = KTR__PB__ERROR__CODE__INVALID;
	}
	(void)ktr_connection_send_error(session->connection, code, error->text);
}

static void request_reply_cb(void *context, int status,
			     const ProtobufCMessage *answer,
			     const struct ktr_error *error)
{
	struct session *session = context;

	if (status != 0)
		request_fail(session, status, error);
	else
		(void)ktr_connection_send(session->connection, answer);
}

void request_tune(struct session *session, const void *message)
{
	const struct control_reply reply = { request_reply_cb, session };

	control_tune(session->shared->env->control, session->peer, message,
		     &reply);
}

void request_log(struct session *session, const void *message)
{
	const struct control_reply reply = { request_reply_cb, session };

	control_log(session->shared->env->control, session->peer, message,
		    &reply);
}

void request_command(struct session *session, const void *message)
{
	remote_from_peer(session->shared->env->context->remote,
			 session->connection, message);
}

void request_result(struct session *session, const void *message)
{
	remote_take_result(session->shared->env->context->remote,
			   session->connection, message);
}

void request_sites(struct session *session, const void *message)
{
	const struct control_reply reply = { request_reply_cb, session };

	control_sites(session->shared->env->control, session->peer, message,
		      &reply);
}

void request_switch(struct session *session, const void *message)
{
	const struct control_reply reply = { request_reply_cb, session };

	control_switch(session->shared->env->control, session->peer, message,
		       &reply);
}

void request_status(struct session *session, const void *message)
{
	const struct server_env *env = session->shared->env;
	const Ktr__Pb__Status *status =
		env->gather_status(env->argument, session->peer);

	(void)message;
	if (ktr_connection_send(session->connection, &status->base) ==
	    -EMSGSIZE)
		(void)ktr_connection_send_error(
			session->connection, KTR__PB__ERROR__CODE__LIMIT,
			"the status is too large to send");
}

void request_interrupt(struct session *session, const void *message)
{
	(void)message;
	subscriber_interrupt(session->subscriber);
}

void request_query(struct session *session, const struct ktr_frame *frame)
{
	const struct server_env *env = session->shared->env;
	struct subscribers *subscribers = env->subscribers;
	struct ktr_error error;
	char *hosts = NULL;
	int status = 0;

	if (frame->type == KTR_FRAME_QUERY) {
		Ktr__Pb__Query *query = ktr_message_read(frame);

		if (query == NULL) {
			session_refuse(session, KTR__PB__ERROR__CODE__PROTOCOL,
				       "a malformed query");
			return;
		}
		if (query->windows)
			subscribers = env->window_subscribers;
		if (subscribers == NULL)
			status = ktr_fail(&error, -EINVAL,
					  "%s has no [trigger], and so no "
					  "windows; what senders have cut is "
					  "read without --windows",
					  env->context->name);
		ktr_message_free(query);
	}
	if (status == 0 && session->subscriber == NULL)
		session->subscriber =
			subscriber_new(subscribers, session->connection);
	if (status == 0 &&
	    (session->subscriber == NULL ||
	     (hosts = rights_seen_hosts(env->config, session->peer)) == NULL))
		status = ktr_fail_memory(&error);
	if (status != 0) {
		request_fail(session, status, &error);
		return;
	}
	subscriber_turn_to(session->subscriber, subscribers);
	subscriber_frame(session->subscriber, frame, hosts);
	free(hosts);
}

void request_recheck(struct session *session)
{
	char *hosts;

	if (session->subscriber == NULL)
		return;
	hosts = rights_seen_hosts(session->shared->env->config, session->peer);
	subscriber_limit(session->subscriber, hosts != NULL ? hosts : "");
	free(hosts);
}
