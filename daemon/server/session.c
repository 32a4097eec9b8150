/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file ends sessions and describes them for the status. A peer can provoke
 * refusals at will, so all sessions share one limit on how many are logged.
 */
#include "daemon/server/session.h"

#include <string.h>

#include "daemon/control/rights.h"
#include "kernel/user/now.h"

/*
 * True if this host was lately refused for the same reason. A health check that
 * speaks HTTP or TLS would otherwise use up the log's limit, and hide the rest.
 */
static bool stranger_repeats(struct session_shared *shared, const char *address,
			     const char *why)
{
	const char *port = strrchr(address, ':');
	const int64_t now_ms = ktr_os_now_ms();
	struct logged_stranger entry = { .until_ms =
						 now_ms + SESSION_STRANGER_MS };

	ktr_fail(&entry.host_and_reason, 0, "%.*s %s",
		 port != NULL ? (int)(port - address) : 0, address, why);
	for (size_t i = 0; i < SESSION_STRANGERS; i++)
		if (shared->strangers[i].until_ms > now_ms &&
		    strcmp(shared->strangers[i].host_and_reason.text,
			   entry.host_and_reason.text) == 0)
			return true;
	shared->strangers[shared->next_stranger++ % SESSION_STRANGERS] = entry;
	return false;
}

void session_log_refusal(struct session *session, const char *why)
{
	const struct ktr_peer *peer = session->peer;

	if (!peer->local && peer->name[0] == '\0' &&
	    stranger_repeats(session->shared, peer->address, why))
		return;
	log_limited(&session->shared->refusals, "refused %s%s%s: %s",
		    peer->name, peer->name[0] != '\0' ? " at " : "",
		    peer->address, why);
}

void session_end(struct session *session, Ktr__Pb__Error__Code code,
		 const char *why)
{
	if (session->state == SESSION_CLOSING)
		return;
	if (session->flush != NULL)
		session->flush(session);
	session->state = SESSION_CLOSING;
	ktr_connection_refuse(session->connection, code, "%s", why);
}

void session_refuse(struct session *session, Ktr__Pb__Error__Code code,
		    const char *why)
{
	if (session->state != SESSION_CLOSING)
		session_log_refusal(session, why);
	session_end(session, code, why);
}

Ktr__Pb__PeerStatus *session_report(struct session *session, bool limited)
{
	Ktr__Pb__PeerStatus *message = &session->message;
	const struct ktr_peer *peer = session->peer;
	const struct ktr_tally *tally = &session->received;
	const unsigned int roles =
		rights_roles(session->shared->env->config, peer);

	ktr__pb__peer_status__init(message);
	message->name = (char *)(peer->local ? peer->claimed.name : peer->name);
	message->address = (char *)peer->address;
	message->roles = (char *)ktr_roles_print(roles, session->roles);
	message->purpose = peer->purpose;
	message->since_ns = peer->since_ns;
	message->expiry_s = (uint64_t)peer->expiry_s;
	message->clock_offset_ns = peer->clock_offset_ns;
	if (session->subscriber != NULL) {
		tally = subscriber_sent(session->subscriber);
		message->backlog_bytes =
			subscriber_backlog_bytes(session->subscriber);
	}
	ktr__pb__tally__init(&session->tally_message);
	ktr_message_set_tally(&session->tally_message, tally);
	if (!limited || !(roles & KTR_ROLE_RELAY))
		message->tally = &session->tally_message;
	return message;
}
