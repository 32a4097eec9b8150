/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A session is one connection to the server. server.c creates and frees
 * sessions, and hands their frames to receiver.c for a sender or to request.c
 * for a reader. All three refuse a peer through the functions here.
 */
#ifndef KTR_DAEMON_SERVER_SESSION_H
#define KTR_DAEMON_SERVER_SESSION_H

#include "daemon/base/log.h"
#include "daemon/hosts/hosts.h"
#include "daemon/server/server_env.h"
#include "proto/format/recent.h"
#include "proto/util/containers.h"

/*
 * GREETING -> SENDING  the peer is admitted, and has come to send batches
 * GREETING -> ASKING   the peer is admitted, and has come to make requests
 * SENDING, ASKING -> CLOSING  session_end has told the peer why it must go
 *
 * A session is freed, in any state, when its connection closes.
 */
enum session_state {
	SESSION_GREETING,
	SESSION_SENDING,
	SESSION_ASKING,
	SESSION_CLOSING,
};

/* A nameless peer's refusal is not logged again for this long. */
#define SESSION_STRANGER_MS 600000
#define SESSION_STRANGERS 64

/* What the sessions of one server have in common. */
struct session_shared {
	const struct server_env *env;
	struct ktr_tally received; /* from all senders */
	bool held; /* the daemon is stopping, and takes no more batches */
	struct ktr_recent *recent; /* stays empty if there is a store */
	struct log_limit refusals;
	/* The last refusals that were logged of peers that gave no name. */
	struct logged_stranger {
		struct ktr_error host_and_reason;
		int64_t until_ms;
	} strangers[SESSION_STRANGERS];
	size_t next_stranger;
};

struct session {
	struct server *server;
	struct session_shared *shared;
	struct ktr_connection *connection;
	const struct ktr_peer *peer;
	enum session_state state;
	/* Optional: sends what the peer is owed, before the last error. */
	void (*flush)(struct session *session);
	struct receiver *receiver; /* a sender's, or NULL */
	struct subscriber
		*subscriber; /* a reader's that has queried, or NULL */
	bool followed;	     /* a sender of the same name has connected since */
	bool cloned;	     /* and this one was heard from afterwards */
	struct host_link host_link; /* a sender's */
	bool hosts_refused; /* it has reported a host that it may not send for
			     */
	struct ktr_tally received;
	TAILQ_ENTRY(session) link;
	RB_ENTRY(session) sender_link;
	/* session_report builds its message here. */
	Ktr__Pb__PeerStatus message;
	Ktr__Pb__Tally tally_message;
	char roles[KTR_ROLES_TEXT_BYTES];
};

/* Tells the peer why, and closes the connection. The session is freed later. */
void session_end(struct session *session, Ktr__Pb__Error__Code code,
		 const char *why);
/* Does the same, and logs the reason. */
void session_refuse(struct session *session, Ktr__Pb__Error__Code code,
		    const char *why);
/* Logs something that the peer was denied, and leaves the connection open. */
void session_log_refusal(struct session *session, const char *why);

/*
 * Returns the peer's status, which is valid until the loop runs again. If it is
 * `limited`, a relay has no tally, since that is a sum over hosts.
 */
Ktr__Pb__PeerStatus *session_report(struct session *session, bool limited);

#endif
