/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A listener accepts peers on a network address or on the local socket, and
 * hands each connection to its owner. It belongs to the event loop.
 */
#ifndef KTR_DAEMON_BASE_LISTENER_H
#define KTR_DAEMON_BASE_LISTENER_H

#include <event2/event.h>

#include "proto/net/address.h"

/* A host name may stand for several addresses. */
#define LISTENER_SOCKETS_MAX 4
/*
 * A handshake takes milliseconds of CPU, and a collector's senders all return
 * together. So one turn of the loop accepts only this many, and the handshakes
 * that have begun can finish.
 */
#define LISTENER_ACCEPTS_A_TURN 16

struct listener;

struct listener_owner {
	struct event_base *base;
	/* Is called for each new connection, and must close `fd`. */
	void (*accepted)(void *context, int fd, bool local);
	void *context;
	/*
	 * If the machine lacks the address, or the name does not resolve, the
	 * listener opens all the same, and binds once it can.
	 */
	bool waits;
};

/* Listens on every address of the host name, all with the same port. */
int listener_open_network(struct listener **result,
			  const struct listener_owner *owner,
			  const struct ktr_address *address,
			  struct ktr_error *error);
/*
 * Listens on a Unix socket. A socket file that nobody serves is replaced; if
 * somebody serves it, the result is -EADDRINUSE.
 */
int listener_open_local(struct listener **result,
			const struct listener_owner *owner, const char *path,
			struct ktr_error *error);
/* Closes the sockets and removes a socket file. It accepts NULL. */
void listener_close(struct listener *listener);

struct evhttp;
/*
 * Hands the sockets to `http`, which then accepts the peers and closes the
 * sockets when it is freed. Returns false without memory.
 */
bool listener_give_to_http(struct listener *listener, struct evhttp *http);

/*
 * These two say whether opening could work. They ignore an address that is in
 * use, so that --check passes beside a running daemon.
 */
int listener_check_network(const struct ktr_address *address,
			   struct ktr_error *error);
int listener_check_local(const char *path, struct ktr_error *error);

/* Returns why a network listener is still waiting, or NULL. */
const char *listener_fault(const struct listener *listener);
/* Logs a network listener's addresses, or why it is waiting. */
void listener_announce(const struct listener *listener);

/* Returns the address or the path that was asked for. */
const char *listener_name(const struct listener *listener);
/* Returns the address that each socket is bound to, and NULL after the last. */
const char *listener_bound(const struct listener *listener, size_t index);

#endif
