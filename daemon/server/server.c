/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A session waits in the `greeting` list until its handshake is done and it is
 * admitted, and then moves to the `open` list. The two have separate limits, so
 * that unfinished handshakes cannot keep admitted peers out.
 */
#include "daemon/server/server.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "daemon/control/remote.h"
#include "daemon/control/rights.h"
#include "daemon/server/host_reports.h"
#include "daemon/server/receiver.h"
#include "daemon/server/request.h"
#include "proto/util/value.h"

/* Further peers are only counted, so that the status fits in a frame. */
#define STATUS_PEERS_MAX 2048

TAILQ_HEAD(session_list, session);
RB_HEAD(sender_tree, session);

struct server {
	struct session_shared shared;
	struct session_list greeting; /* oldest first */
	struct session_list open;
	/* The newest session of each sending process, ordered by name. */
	struct sender_tree senders;
	size_t greeting_count;
	size_t network_count;
	size_t local_count;
	uint64_t files; /* the limit on open files */
	uint64_t spare_files;
	struct log_limit clone_warnings;
	struct log_limit expiry_warnings;
	void (*stopped)(void *context);
	void *stopped_context;
	/* server_status builds its messages here. */
	Ktr__Pb__Tally received_message;
	Ktr__Pb__PeerStatus *peer_messages[STATUS_PEERS_MAX];
};

/*
 * The frames that a session accepts in each state. A handler has either
 * `message`, which gets the frame unpacked, or `frame`, which gets it as it is.
 */
static const struct handler {
	uint16_t type;
	enum session_state state;
	void (*message)(struct session *session, const void *message);
	void (*frame)(struct session *session, const struct ktr_frame *frame);
} handlers[] = {
	{ KTR_FRAME_BATCH, SESSION_SENDING, NULL, receiver_batch },
	{ KTR_FRAME_ORIGIN, SESSION_SENDING, receiver_origin, NULL },
	{ KTR_FRAME_PART, SESSION_SENDING, receiver_part, NULL },
	{ KTR_FRAME_PROGRESS, SESSION_SENDING, receiver_progress, NULL },
	{ KTR_FRAME_WATERMARK, SESSION_SENDING, receiver_watermark, NULL },
	{ KTR_FRAME_HOSTS, SESSION_SENDING, host_reports_take, NULL },
	{ KTR_FRAME_HOSTS_REQUEST, SESSION_ASKING, host_reports_answer, NULL },
	{ KTR_FRAME_COMMAND_RESULT, SESSION_SENDING, request_result, NULL },
	{ KTR_FRAME_COMMAND, SESSION_ASKING, request_command, NULL },
	{ KTR_FRAME_CURSOR, SESSION_ASKING, NULL, request_query },
	{ KTR_FRAME_QUERY, SESSION_ASKING, NULL, request_query },
	{ KTR_FRAME_INTERRUPT, SESSION_ASKING, request_interrupt, NULL },
	{ KTR_FRAME_TUNE, SESSION_ASKING, request_tune, NULL },
	{ KTR_FRAME_LOG, SESSION_ASKING, request_log, NULL },
	{ KTR_FRAME_SITES, SESSION_ASKING, request_sites, NULL },
	{ KTR_FRAME_SWITCH, SESSION_ASKING, request_switch, NULL },
	{ KTR_FRAME_STATUS_REQUEST, SESSION_ASKING, request_status, NULL },
};

static bool is_sender(const struct ktr_peer *peer)
{
	return peer->purpose == KTR__PB__HELLO__PURPOSE__SEND;
}

/*
 * A sender's name is proved by its certificate, but its instance is only
 * claimed. Both are in the key, so that no host can displace another.
 */
static int sender_compare(const struct session *one,
			  const struct session *other)
{
	const int order = strcmp(one->peer->name, other->peer->name);

	return order != 0
		       ? order
		       : memcmp(one->peer->claimed.instance_id,
				other->peer->claimed.instance_id, KTR_ID_BYTES);
}

KTR_RB_GENERATE(sender_tree, session, sender_link, sender_compare)

/* Returns the count of open sessions that the peer's limit applies to. */
static size_t *server_counter(struct server *server,
			      const struct ktr_peer *peer)
{
	return peer->local ? &server->local_count : &server->network_count;
}

static void session_free(struct session *session)
{
	struct server *server = session->server;

	if (session->state != SESSION_GREETING) {
		if (RB_FIND(sender_tree, &server->senders, session) == session)
			RB_REMOVE(sender_tree, &server->senders, session);
		TAILQ_REMOVE(&server->open, session, link);
		--*server_counter(server, session->peer);
	} else {
		TAILQ_REMOVE(&server->greeting, session, link);
		server->greeting_count--;
	}
	receiver_free(session);
	subscriber_free(session->subscriber);
	remote_forget(session->shared->env->context->remote,
		      session->connection);
	ktr_connection_free(session->connection);
	free(session);
}

/* Returns a sender next to this one in the tree that has its name, or NULL. */
static struct session *namesake(struct session *session)
{
	struct session *const sides[] = { RB_NEXT(sender_tree, NULL, session),
					  RB_PREV(sender_tree, NULL, session) };

	for (size_t i = 0; i < 2; i++)
		if (sides[i] != NULL &&
		    strcmp(sides[i]->peer->name, session->peer->name) == 0)
			return sides[i];
	return NULL;
}

/* These two return false if there is nothing to warn of. */
static bool describe_clone(struct session *session, struct ktr_error *text)
{
	const struct session *other =
		session->cloned && session->state == SESSION_SENDING
			? namesake(session)
			: NULL;

	if (other != NULL)
		ktr_fail(text, 0,
			 "two machines send as %s, from %s and %s, so their "
			 "events are mixed under one host; issue each its own "
			 "certificate",
			 session->peer->name, session->peer->address,
			 other->peer->address);
	return other != NULL;
}

static bool describe_expiry(const struct ktr_peer *peer, struct ktr_error *text)
{
	if (!is_sender(peer) || peer->expiry_s > time(NULL) + KTR_TLS_NOTICE_S)
		return false;
	ktr_fail(text, 0,
		 "the certificate of %s, or one of its CAs, expires at %s; "
		 "replace it before then",
		 peer->name,
		 ktr_time_text(peer->expiry_s * KTR_NS_PER_SECOND).text);
	return true;
}

/*
 * A machine that has crashed and come back also has two sessions for a while.
 * So the older is only marked here, and counts as a clone once it is heard.
 */
static void mark_namesakes(struct session *session)
{
	const char *name = session->peer->name;
	struct session *each = session;

	while ((each = RB_PREV(sender_tree, NULL, each)) != NULL &&
	       strcmp(each->peer->name, name) == 0)
		each->followed = true;
	each = session;
	while ((each = RB_NEXT(sender_tree, NULL, each)) != NULL &&
	       strcmp(each->peer->name, name) == 0)
		each->followed = true;
}

static void note_clone(struct session *session)
{
	struct ktr_error text;

	session->cloned = true;
	session->cloned = describe_clone(session, &text);
	session->followed = false;
	if (session->cloned)
		log_limited(&session->server->clone_warnings, "%s", text.text);
}

/* True if the peer is a sender whose older connection it will displace. */
static bool replaces_sender(struct server *server, const struct ktr_peer *peer)
{
	struct session key = { .peer = peer };
	const struct session *older =
		RB_FIND(sender_tree, &server->senders, &key);

	return is_sender(peer) && older != NULL &&
	       older->state == SESSION_SENDING;
}

/*
 * Decides on a peer that has said hello. A sender that reconnects is let in
 * even at the limit, since its own dead connection may be what fills it.
 */
static int session_admit_cb(void *context, const struct ktr_peer *peer,
			    struct ktr_error *why)
{
	struct session *session = context;
	const struct config *config = session->shared->env->config;
	const uint64_t files = session->server->files;
	const uint64_t room = files - session->server->spare_files;
	const uint64_t limit = peer->local ? SERVER_LOCAL_MAX
					   : MIN(config->max_connections, room);
	const int status = rights_check_purpose(config, peer, why);

	if (status != 0 || *server_counter(session->server, peer) < limit ||
	    replaces_sender(session->server, peer))
		return status;
	if (!peer->local && limit < config->max_connections)
		return ktr_fail(why, -EBUSY,
				"the daemon has its limit of %" PRIu64
				" connections, since it may open only %" PRIu64
				" files; raise its hard limit on open files",
				limit, files);
	return ktr_fail(why, -EBUSY,
			"the daemon has its limit of %" PRIu64 " connections%s",
			limit,
			peer->local ? "" : "; raise its max-connections");
}

/*
 * Opens an admitted session. A sender's older connection is closed first, so
 * that two connections never deliver the same batches at once.
 */
static void session_opened_cb(void *context)
{
	struct session *session = context;
	struct server *server = session->server;
	const struct ktr_peer *peer = session->peer;
	struct session *older;
	struct ktr_error text;

	TAILQ_REMOVE(&server->greeting, session, link);
	server->greeting_count--;
	TAILQ_INSERT_TAIL(&server->open, session, link);
	++*server_counter(server, peer);
	session->state = is_sender(peer) ? SESSION_SENDING : SESSION_ASKING;
	if (!is_sender(peer))
		return;
	older = RB_FIND(sender_tree, &server->senders, session);
	if (older != NULL) {
		RB_REMOVE(sender_tree, &server->senders, older);
		session_refuse(older, KTR__PB__ERROR__CODE__FENCED,
			       "a newer connection has taken over");
	}
	RB_INSERT(sender_tree, &server->senders, session);
	mark_namesakes(session);
	if (describe_expiry(peer, &text))
		log_limited(&server->expiry_warnings, "%s", text.text);
	if (receiver_start(session) != 0)
		session_refuse(session, KTR__PB__ERROR__CODE__FAILED,
			       "out of memory");
	else
		log_info("sender %s connected from %s", peer->name,
			 peer->address);
}

static void session_handle(struct session *session,
			   const struct handler *handler,
			   const struct ktr_frame *frame)
{
	void *message;

	if (handler->frame != NULL) {
		handler->frame(session, frame);
		return;
	}
	message = ktr_message_read(frame);
	if (message == NULL) {
		session_refuse(session, KTR__PB__ERROR__CODE__PROTOCOL,
			       "a malformed message");
		return;
	}
	handler->message(session, message);
	ktr_message_free(message);
	/* Stop reading requests from a peer that does not read the answers. */
	if (session->state == SESSION_ASKING &&
	    ktr_connection_full(session->connection))
		ktr_connection_pause(session->connection, true);
}

static void session_frame_cb(void *context, const struct ktr_frame *frame)
{
	struct session *session = context;

	if (session->followed)
		note_clone(session);
	for (size_t i = 0; i < sizeof(handlers) / sizeof(handlers[0]); i++)
		if (handlers[i].type == frame->type &&
		    handlers[i].state == session->state) {
			session_handle(session, &handlers[i], frame);
			return;
		}
	session_refuse(session, KTR__PB__ERROR__CODE__PROTOCOL,
		       "a message that does not suit the connection's purpose");
}

static void session_writable_cb(void *context)
{
	struct session *session = context;

	receiver_acknowledge(session);
	if (session->state != SESSION_ASKING)
		return;
	ktr_connection_pause(session->connection, false);
	if (session->subscriber != NULL)
		subscriber_writable(session->subscriber);
}

static void server_check_stopped(struct server *server)
{
	void (*stopped)(void *context) = server->stopped;

	if (stopped != NULL && TAILQ_EMPTY(&server->open)) {
		server->stopped = NULL;
		stopped(server->stopped_context);
	}
}

static void session_closed_cb(void *context, int code, const char *why)
{
	struct session *session = context;
	struct server *server = session->server;
	const struct ktr_peer *peer = session->peer;
	/* A balancer's health check connects, and leaves without a word. */
	const bool probe = peer->name[0] == '\0' && code == -ECONNRESET;

	if (session->state == SESSION_SENDING)
		log_info("sender %s at %s left%s%s", peer->name, peer->address,
			 code != 0 ? ": " : "", code != 0 ? why : "");
	else if ((session->state == SESSION_GREETING && !probe) ||
		 (session->state == SESSION_ASKING &&
		  (code == -EACCES || code == -EPROTO)))
		session_log_refusal(session, why);
	session_free(session);
	server_check_stopped(server);
}

void server_accept(void *context, int fd, bool local)
{
	static const struct ktr_connection_handlers callbacks = {
		.admit = session_admit_cb,
		.opened = session_opened_cb,
		.frame = session_frame_cb,
		.writable = session_writable_cb,
		.closed = session_closed_cb,
	};
	struct server *server = context;
	const struct server_env *env = server->shared.env;
	struct session *session = calloc(1, sizeof(*session));
	const struct ktr_connection_options options = {
		.base = env->context->base,
		.tls = local ? NULL : env->tls,
		.identity = env->identity,
		.handlers = &callbacks,
		.context = session,
	};
	struct ktr_error error;

	if (session == NULL) {
		close(fd);
		return;
	}
	if (ktr_connection_accept(&session->connection, fd, &options, &error) !=
	    0) {
		log_limited(&server->shared.refusals, "%s", error.text);
		free(session);
		return;
	}
	if (server->greeting_count > 0 &&
	    server->greeting_count >= server->spare_files / 2) {
		session_log_refusal(TAILQ_FIRST(&server->greeting),
				    "too many handshakes are under way");
		session_free(TAILQ_FIRST(&server->greeting));
	}
	session->server = server;
	session->shared = &server->shared;
	session->peer = ktr_connection_peer(session->connection);
	TAILQ_INSERT_TAIL(&server->greeting, session, link);
	server->greeting_count++;
}

static void sessions_free(struct session_list *list, bool keep_local)
{
	struct session *session, *next;

	TAILQ_FOREACH_SAFE(session, list, link, next) {
		if (!keep_local || !session->peer->local)
			session_free(session);
	}
}

void server_recheck(struct server *server)
{
	const struct server_env *env = server->shared.env;
	struct session *session;
	struct ktr_error why;

	/*
	 * A TLS handshake under way would be judged by the old certificates.
	 * Drop it; the peer will connect again.
	 */
	sessions_free(&server->greeting, true);
	TAILQ_FOREACH(session, &server->open, link) {
		const bool remote = !session->peer->local;

		if (session->state == SESSION_CLOSING)
			continue;
		if (remote && env->config->listeners.count == 0)
			session_end(session, KTR__PB__ERROR__CODE__SHUTDOWN,
				    "the daemon has stopped listening");
		else if (rights_check_purpose(env->config, session->peer,
					      &why) != 0)
			session_refuse(session, KTR__PB__ERROR__CODE__DENIED,
				       why.text);
		else if (remote)
			ktr_connection_recheck(session->connection, env->tls);
		if (session->state == SESSION_SENDING)
			receiver_recheck(session);
		if (session->state == SESSION_ASKING)
			request_recheck(session);
	}
}

/*
 * One who may see only some hosts is told of the senders of those names, and of
 * no readers.
 */
static bool session_shows_to(const struct session *session,
			     const struct ktr_peer *limited)
{
	return limited == NULL ||
	       (is_sender(session->peer) &&
		rights_cover_host(session->shared->env->config, limited,
				  RIGHTS_TO_READ, session->peer->name));
}

void server_status(struct server *server, const struct ktr_peer *asker,
		   Ktr__Pb__Status *status)
{
	struct session *session;

	ktr__pb__tally__init(&server->received_message);
	ktr_message_set_tally(&server->received_message,
			      &server->shared.received);
	if (!status->limited)
		status->received = &server->received_message;
	status->peers = server->peer_messages;
	TAILQ_FOREACH(session, &server->open, link) {
		if (session->peer == asker ||
		    session->state == SESSION_CLOSING ||
		    !session_shows_to(session, status->limited ? asker : NULL))
			continue;
		status->peer_count++;
		if (status->n_peers < STATUS_PEERS_MAX)
			status->peers[status->n_peers++] =
				session_report(session, status->limited);
	}
}

void server_warn(struct server *server, const struct ktr_peer *limited,
		 struct warnings *warnings)
{
	struct session *session;
	struct ktr_error text;

	RB_FOREACH(session, sender_tree, &server->senders) {
		if (!session_shows_to(session, limited))
			continue;
		if (describe_clone(session, &text))
			warnings_add(warnings, "%s", text.text);
		if (describe_expiry(session->peer, &text))
			warnings_add(warnings, "%s", text.text);
	}
}

void server_hold(struct server *server)
{
	struct session *session;

	server->shared.held = true;
	sessions_free(&server->greeting, false);
	TAILQ_FOREACH(session, &server->open, link)
		if (session->state == SESSION_SENDING)
			ktr_connection_pause(session->connection, true);
}

void server_stop(struct server *server, void (*stopped)(void *context),
		 void *context)
{
	struct session *session;

	server->stopped = stopped;
	server->stopped_context = context;
	TAILQ_FOREACH(session, &server->open, link)
		session_end(session, KTR__PB__ERROR__CODE__SHUTDOWN,
			    "the daemon is stopping");
	server_check_stopped(server);
}

struct server *server_new(const struct server_env *env)
{
	struct server *server = calloc(1, sizeof(*server));
	struct rlimit files = { .rlim_cur = RLIM_INFINITY };

	if (server == NULL)
		return NULL;
	(void)getrlimit(RLIMIT_NOFILE, &files);
	server->files = (uint64_t)files.rlim_cur;
	server->spare_files = MIN(server->files / 4, SERVER_SPARE_FILES_MAX);
	server->shared.env = env;
	server->shared.recent = ktr_recent_new();
	if (server->shared.recent == NULL) {
		free(server);
		return NULL;
	}
	RB_INIT(&server->senders);
	TAILQ_INIT(&server->greeting);
	TAILQ_INIT(&server->open);
	return server;
}

void server_free(struct server *server)
{
	if (server == NULL)
		return;
	sessions_free(&server->greeting, false);
	sessions_free(&server->open, false);
	ktr_recent_free(server->shared.recent);
	free(server);
}
