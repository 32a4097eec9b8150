/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The server owns the connections of senders and readers. It admits them within
 * their rights and limits, and hands each frame to its handler. Only the event
 * loop calls these functions.
 */
#ifndef KTR_DAEMON_SERVER_SERVER_H
#define KTR_DAEMON_SERVER_SERVER_H

#include "daemon/base/warnings.h"
#include "daemon/server/server_env.h"

/* Beyond this the oldest unfinished greeting is dropped for a new one. */
#define SERVER_GREETINGS_MAX 1024
/*
 * Network peers leave a quarter of the limit on open files, up to this many,
 * so that the store can always write. Greetings may take half of those.
 */
#define SERVER_SPARE_FILES_MAX (UINT64_C(2) * SERVER_GREETINGS_MAX)
/*
 * Local connections have their own limit, so that ktrctl still reaches a
 * collector that is at its --max-connections.
 */
#define SERVER_LOCAL_MAX 256

struct server;

/* Borrows `env`, and returns NULL without memory. server_free accepts NULL. */
struct server *server_new(const struct server_env *env);
void server_free(struct server *server);

/* Takes a connection from a listener. `context` is the server. */
void server_accept(void *context, int fd, bool local);

/* Drops the peers that a reload has left untrusted or without their rights. */
void server_recheck(struct server *server);

/*
 * Fills in the peers, apart from `asker`, which may be NULL, and the count of
 * what was received. They stay valid until the loop runs again. A status that
 * is `limited` gets only the senders whose hosts the asker may see.
 */
void server_status(struct server *server, const struct ktr_peer *asker,
		   Ktr__Pb__Status *status);

/*
 * Adds the senders that share a name or will expire soon: those that `limited`
 * may see, or all if it is NULL.
 */
void server_warn(struct server *server, const struct ktr_peer *limited,
		 struct warnings *warnings);

/* Begins a shutdown: stops reading from senders, but still acknowledges. */
void server_hold(struct server *server);
/* Ends every session, and calls back when all have closed, perhaps at once. */
void server_stop(struct server *server, void (*stopped)(void *context),
		 void *context);

#endif
