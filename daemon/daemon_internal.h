/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Three files share the daemon's parts. daemon.c starts, reloads and stops
 * them, and daemon_status.c and daemon_hosts.c ask them how they are.
 */
#ifndef KTR_DAEMON_DAEMON_INTERNAL_H
#define KTR_DAEMON_DAEMON_INTERNAL_H

#include "daemon/control/control.h"
#include "daemon/forward/forwards.h"
#include "daemon/hosts/hosts.h"
#include "daemon/input/inputs.h"
#include "daemon/listener_list.h"
#include "daemon/metrics/metrics.h"
#include "daemon/query/subscriber.h"
#include "daemon/server/server.h"
#include "daemon/tls_watch.h"
#include "daemon/trigger/windows.h"
#include "proto/net/host_facts.h"

/* The texts have a byte to spare, so that mending marks those that are cut. */
struct own_facts {
	Ktr__Pb__HostFacts message;
	char mask[KTR_HOST_TEXT_BYTES + 1];
	char rules[KTR_HOST_TEXT_BYTES + 1];
	char trouble[KTR_HOST_TEXT_BYTES + 1];
};

struct daemon {
	struct context context;
	struct ktr_identity identity;
	struct setup setup;
	char *const *arguments;
	int64_t started_ns; /* on the monotonic clock */
	struct inputs *inputs;
	struct forwards *forwards;
	struct subscribers *subscribers;
	struct control control;
	struct server_env server_env;
	struct server *server;
	struct windows *windows; /* or NULL */
	struct metrics *metrics; /* or NULL */
	struct listener_list listeners;
	struct listener *local_listener;
	struct ktr_error socket_error; /* why there is no local listener */
	Ktr__Pb__Status status;	       /* what daemon_status_cb returns */
	struct warnings warnings;      /* of that status */
	struct own_facts facts;
	struct tls_watch *tls_watch;
	struct origin_alias alias;
	struct event *signals[4];
	bool started;
	bool stopping;
	unsigned int parts_running; /* while stopping */
};

/*
 * Returns the status of the daemon `context`, valid until the loop runs again.
 * `asker`, which may be NULL, is left out of the peers.
 */
const Ktr__Pb__Status *daemon_status_cb(void *context,
					const struct ktr_peer *asker);

/* The hosts_gather_fn of the daemon `context`. */
void daemon_gather_host_cb(void *context, Ktr__Pb__Host *self);

#endif
