/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file routes commands and their results; remote_request.c carries them
 * out. A result names no host. It is matched by the connection and the id, so a
 * sender can answer only what it was asked. No reason names a relay or another
 * host, since the caller may have no right to know of them.
 */
#include "daemon/control/remote.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/control/audit.h"
#include "daemon/control/remote_request.h"
#include "daemon/control/rights.h"
#include "daemon/hosts/hosts.h"
#include "kernel/user/now.h"
#include "proto/format/origin.h"
#include "proto/net/command.h"
#include "proto/net/timing.h"
#include "proto/util/map.h"

/*
 * Beyond this much waiting output, a connection gets no command and no large
 * answer. They would otherwise close it, and hold up the batches on it.
 */
#define CONGESTED_BYTES (KTR_OUTPUT_MAX_BYTES / 2)
#define SMALL_ANSWER_BYTES 4096

/* Where a command came from, and so where its result goes. */
struct asker {
	struct remote *remote;
	struct ktr_connection *connection;
	uint64_t id; /* 0 if it wants no result */
	bool is_collector;
};

/* A command that has been passed on. */
struct pending {
	struct asker asker;
	const struct ktr_connection *route;
	int64_t deadline_ms;
	TAILQ_ENTRY(pending) link;
	char host[KTR_NAME_BYTES];
};

struct remote {
	const struct context *context;
	struct control *control;
	struct ktr_map by_id;		   /* of struct pending */
	TAILQ_HEAD(, pending) by_deadline; /* earliest first */
	uint64_t last_id;
	struct event *timer;
	struct log_limit refusals;
};

static struct ktr_map_key id_key(uint64_t id)
{
	return (struct ktr_map_key){ { id } };
}

/* The name may be a peer's claim, so it is cut short and made printable. */
static void copy_name(char name[KTR_NAME_BYTES], const char *text)
{
	(void)snprintf(name, KTR_NAME_BYTES, "%s", text);
	for (char *c = name; *c != '\0'; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
}

static bool is_congested(const struct ktr_connection *connection)
{
	return ktr_connection_queued_bytes(connection) >= CONGESTED_BYTES;
}

static void send_failure(const struct asker *asker,
			 Ktr__Pb__CommandResult__Outcome outcome,
			 const char *reason)
{
	Ktr__Pb__CommandResult result = KTR__PB__COMMAND_RESULT__INIT;

	result.id = asker->id;
	result.outcome = outcome;
	result.reason = ktr_message_text(reason);
	if (asker->id != 0)
		(void)ktr_connection_send(asker->connection, &result.base);
}

static void send_answer(const struct asker *asker, ProtobufCBinaryData answer)
{
	Ktr__Pb__CommandResult result = KTR__PB__COMMAND_RESULT__INIT;

	result.id = asker->id;
	result.outcome = KTR_OUTCOME(DONE);
	result.answer = answer;
	if ((answer.len > SMALL_ANSWER_BYTES &&
	     is_congested(asker->connection)) ||
	    ktr_connection_send(asker->connection, &result.base) == -EMSGSIZE)
		send_failure(asker, KTR_OUTCOME(FAILED),
			     "it answered, but a link on the way had no room "
			     "for the answer; try again");
}

/* Fails a command for lack of a right or of consent, which is also logged. */
static void refuse(const struct asker *asker,
		   Ktr__Pb__CommandResult__Outcome outcome, const char *reason)
{
	const struct ktr_peer *peer = ktr_connection_peer(asker->connection);

	if (asker->id != 0)
		log_limited(&asker->remote->refusals,
			    "refused a command from %s: %s",
			    peer->local ? "a local user" : peer->name, reason);
	send_failure(asker, outcome, reason);
}

/* Refuses unless the asker is a collector, or an admin for the host. */
static bool admit(const struct asker *asker, const char *host)
{
	struct ktr_error why;

	if (asker->is_collector ||
	    rights_require_host(asker->remote->control->config,
				ktr_connection_peer(asker->connection),
				KTR_ROLE_ADMIN, host, "run commands",
				&why) == 0)
		return true;
	refuse(asker, KTR_OUTCOME(DENIED), why.text);
	return false;
}

static void own_reply_cb(void *context, int status,
			 const ProtobufCMessage *answer,
			 const struct ktr_error *error)
{
	const struct asker *asker = context;
	ProtobufCBinaryData packed;

	hosts_review(asker->remote->context->hosts);
	if (asker->id == 0)
		return;
	if (status == -EACCES) {
		refuse(asker, KTR_OUTCOME(DENIED), error->text);
	} else if (status != 0) {
		send_failure(asker, KTR_OUTCOME(FAILED), error->text);
	} else if (ktr_command_pack(answer, &packed) != 0) {
		send_failure(asker, KTR_OUTCOME(FAILED), "out of memory");
	} else {
		send_answer(asker, packed);
		free(packed.data);
	}
}

/*
 * Our own peer is judged as in any request. For a collector's command we have
 * only that collector's word for the caller, so the record names both.
 */
static void carry_out(struct asker *asker, const Ktr__Pb__Command *command)
{
	const struct ktr_peer *peer = ktr_connection_peer(asker->connection);
	const struct control_reply reply = { own_reply_cb, asker };
	struct control *control = asker->remote->control;
	struct ktr_peer caller = { .roles = KTR_ROLE_ADMIN };

	if (!asker->is_collector) {
		remote_request_run(control, peer, command, &reply);
	} else if (!control->config->remote_control) {
		refuse(asker, KTR_OUTCOME(UNWILLING),
		       "this host takes no commands; set remote-control = yes "
		       "in its ktrd.conf, and reload ktrd");
	} else {
		copy_name(caller.name, command->caller);
		caller.via = peer->name;
		remote_request_run(control, &caller, command, &reply);
	}
}

static void pending_free(struct remote *remote, struct pending *pending)
{
	TAILQ_REMOVE(&remote->by_deadline, pending, link);
	ktr_map_remove(&remote->by_id, pending);
}

/* Returns the id to pass the command on under, or 0 if there is no room. */
static uint64_t pending_add(const struct asker *asker, const char *host,
			    const struct ktr_connection *route)
{
	struct remote *remote = asker->remote;
	struct pending *pending =
		remote->by_id.count < REMOTE_PENDING_MAX
			? ktr_map_get(&remote->by_id, id_key(++remote->last_id))
			: NULL;

	if (pending == NULL)
		return 0;
	pending->asker = *asker;
	pending->route = route;
	pending->deadline_ms = ktr_os_now_ms() + REMOTE_ANSWER_MS;
	copy_name(pending->host, host);
	if (TAILQ_EMPTY(&remote->by_deadline))
		(void)ktr_timer_start(remote->timer, REMOTE_ANSWER_MS);
	TAILQ_INSERT_TAIL(&remote->by_deadline, pending, link);
	return remote->last_id;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct remote *remote = context;
	const int64_t now_ms = ktr_os_now_ms();
	struct pending *pending, *next;
	struct ktr_error why;

	(void)fd;
	(void)what;
	ktr_fail(&why, 0,
		 "no answer within %d s; it may still carry the command out",
		 REMOTE_ANSWER_MS / 1000);
	TAILQ_FOREACH_SAFE(pending, &remote->by_deadline, link, next) {
		if (pending->deadline_ms > now_ms) {
			(void)ktr_timer_start(
				remote->timer,
				(unsigned int)(pending->deadline_ms - now_ms));
			return;
		}
		send_failure(&pending->asker, KTR_OUTCOME(SILENT), why.text);
		pending_free(remote, pending);
	}
}

static void pass_on(const struct asker *asker, const Ktr__Pb__Command *command,
		    struct ktr_connection *route)
{
	struct remote *remote = asker->remote;
	Ktr__Pb__Command passed = KTR__PB__COMMAND__INIT;
	char caller[AUDIT_CALLER_BYTES];

	if (asker->is_collector)
		copy_name(caller, command->caller);
	else
		audit_name_caller(caller,
				  ktr_connection_peer(asker->connection));
	if (command->hops >= REMOTE_HOPS_MAX) {
		send_failure(asker, KTR_OUTCOME(UNREACHABLE),
			     "the way to it has too many relays, or a loop");
		return;
	}
	if (is_congested(route) ||
	    (asker->id != 0 &&
	     (passed.id = pending_add(asker, command->host, route)) == 0)) {
		send_failure(asker, KTR_OUTCOME(UNREACHABLE),
			     "too many commands are waiting on the way to it; "
			     "try again");
		return;
	}
	passed.host = command->host;
	passed.caller = caller;
	passed.hops = command->hops + 1;
	passed.type = command->type;
	passed.request = command->request;
	if (ktr_connection_send(route, &passed.base) == 0)
		return;
	send_failure(asker, KTR_OUTCOME(UNREACHABLE),
		     "the command could not be sent to it; try again");
	if (passed.id != 0)
		pending_free(remote,
			     ktr_map_find(&remote->by_id, id_key(passed.id)));
}

static void route_command(struct asker *asker, const Ktr__Pb__Command *command)
{
	const struct context *context = asker->remote->context;
	struct ktr_connection *route = NULL;
	const enum host_reach reach =
		hosts_route(context->hosts, command->host, &route);

	if (reach == HOST_CONNECTED && route != NULL)
		pass_on(asker, command, route);
	else if (reach == HOST_CONNECTED ||
		 strcmp(command->host,
			context_sent_name(context, context->name)) == 0)
		carry_out(asker, command);
	else if (reach == HOST_THROUGH_NATS)
		send_failure(asker, KTR_OUTCOME(UNREACHABLE),
			     "its events come through NATS, which carries no "
			     "commands; give it a forward to a collector too");
	/* A collector lists a sender by the name in its certificate. */
	else if (reach == HOST_UNKNOWN && asker->is_collector)
		send_failure(asker, KTR_OUTCOME(UNREACHABLE),
			     "its ktrd runs under another name than its "
			     "certificate's; leave --name out there");
	else
		send_failure(asker, KTR_OUTCOME(OFFLINE),
			     "it is not connected, and no command is kept for "
			     "later");
}

void remote_from_peer(struct remote *remote, struct ktr_connection *connection,
		      const Ktr__Pb__Command *command)
{
	struct asker asker = { remote, connection, command->id, false };

	if (!ktr_origin_valid(command->host))
		send_failure(&asker, KTR_OUTCOME(FAILED),
			     "that is not a host name");
	else if (admit(&asker, command->host))
		route_command(&asker, command);
}

void remote_from_collector(struct remote *remote,
			   struct ktr_connection *connection,
			   const Ktr__Pb__Command *command, bool forwarded)
{
	struct asker asker = { remote, connection, command->id, true };

	if (!ktr_origin_valid(command->host) || command->caller[0] == '\0')
		send_failure(&asker, KTR_OUTCOME(FAILED),
			     "a command needs a host and a caller");
	else if (!forwarded)
		refuse(&asker, KTR_OUTCOME(DENIED),
		       "the host filter of a [forward] on the way leaves this "
		       "host out");
	else
		route_command(&asker, command);
}

void remote_take_result(struct remote *remote,
			const struct ktr_connection *connection,
			const Ktr__Pb__CommandResult *result)
{
	struct pending *pending =
		ktr_map_find(&remote->by_id, id_key(result->id));
	struct ktr_error why;

	if (pending == NULL || pending->route != connection)
		return;
	/* A reload may have taken the right away since the command came. */
	if (admit(&pending->asker, pending->host)) {
		ktr_message_failure(KTR__PB__ERROR__CODE__FAILED,
				    result->reason, &why);
		if (result->outcome == KTR_OUTCOME(DONE))
			send_answer(&pending->asker, result->answer);
		else
			send_failure(&pending->asker, result->outcome,
				     why.text);
	}
	pending_free(remote, pending);
}

void remote_forget(struct remote *remote,
		   const struct ktr_connection *connection)
{
	struct pending *pending, *next;

	TAILQ_FOREACH_SAFE(pending, &remote->by_deadline, link, next) {
		if (pending->route == connection)
			send_failure(&pending->asker, KTR_OUTCOME(SILENT),
				     "the connection broke before it answered; "
				     "it may have carried the command out");
		if (pending->route == connection ||
		    pending->asker.connection == connection)
			pending_free(remote, pending);
	}
}

struct remote *remote_new(const struct context *context,
			  struct control *control)
{
	struct remote *remote = calloc(1, sizeof(*remote));

	if (remote == NULL)
		return NULL;
	remote->context = context;
	remote->control = control;
	remote->by_id.record_bytes = sizeof(struct pending);
	TAILQ_INIT(&remote->by_deadline);
	remote->timer = evtimer_new(context->base, on_timer, remote);
	if (remote->timer != NULL)
		return remote;
	free(remote);
	return NULL;
}

void remote_free(struct remote *remote)
{
	if (remote == NULL)
		return;
	ktr_map_clear(&remote->by_id);
	event_free(remote->timer);
	free(remote);
}
