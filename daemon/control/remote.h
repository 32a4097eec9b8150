/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Commands travel from an admin through collectors to one host, against the
 * flow of batches. A daemon carries out a command for its own host, and passes
 * any other down the connection that leads to that host. Each command with an
 * id gets exactly one result. Only the event loop calls these functions.
 */
#ifndef KTR_DAEMON_CONTROL_REMOTE_H
#define KTR_DAEMON_CONTROL_REMOTE_H

#include "daemon/control/control.h"
#include "daemon/hub/context.h"

/* How long a host has to answer. */
#define REMOTE_ANSWER_MS 10000
/* Commands that have been passed on and await their results. */
#define REMOTE_PENDING_MAX 16384
/* A command passes through at most this many daemons, which ends any loop. */
#define REMOTE_HOPS_MAX 8

struct remote;

/* Borrows both, and returns NULL without memory. remote_free accepts NULL. */
struct remote *remote_new(const struct context *context,
			  struct control *control);
void remote_free(struct remote *remote);

/* Takes a command from a peer that has come to make requests. */
void remote_from_peer(struct remote *remote, struct ktr_connection *connection,
		      const Ktr__Pb__Command *command);
/*
 * Takes a command from the collector of a forward. `forwarded` says whether
 * that forward's filter sends the command's host.
 */
void remote_from_collector(struct remote *remote,
			   struct ktr_connection *connection,
			   const Ktr__Pb__Command *command, bool forwarded);
/* Ignores a result unless its command was sent on this connection. */
void remote_take_result(struct remote *remote,
			const struct ktr_connection *connection,
			const Ktr__Pb__CommandResult *result);
/* Call this before a connection is freed. */
void remote_forget(struct remote *remote,
		   const struct ktr_connection *connection);

#endif
