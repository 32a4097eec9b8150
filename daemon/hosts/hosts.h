/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The table of the hosts that this daemon knows: what each has reported, what
 * has arrived from it, and the links that lead to it. A host is connected while
 * some link does. Only the event loop calls these functions, and a pointer to a
 * host lasts only until the loop runs again.
 */
#ifndef KTR_DAEMON_HOSTS_HOSTS_H
#define KTR_DAEMON_HOSTS_HOSTS_H

#include "daemon/hub/context.h"
#include "proto/net/connection.h"

/* A host that is further away counts as offline, which ends a ring's echoes. */
#define HOSTS_HOPS_MAX 8

struct host_entry;
struct host_route;

/* One way to hosts: a sender's connection, NATS, or this daemon's sources. */
struct host_link {
	struct ktr_connection *connection; /* NULL unless it is a sender's */
	char name[KTR_NAME_BYTES];	   /* of the sender's own host, or "" */
	uint64_t expiry_s;		   /* of its certificates, or 0 */
	int64_t polled_ms; /* when it got a poll that it still owes, or 0 */
	LIST_HEAD(, host_route) routes;
};

/* Fills in the facts and the expiry, which last until the next call. */
typedef void hosts_gather_fn(void *context, Ktr__Pb__Host *self);

/*
 * Starts with the hosts in the hub's store, and attaches to the hub. Returns
 * NULL without memory. hosts_free accepts NULL, and every link has closed.
 */
struct hosts *hosts_new(const struct context *context, hosts_gather_fn *gather,
			void *gather_context);
void hosts_free(struct hosts *hosts);

/* Gathers this host's facts again, and has any change reported at once. */
void hosts_review(struct hosts *hosts);
/* Also drops what has aged, which walks the table. Call it before a listing. */
void hosts_tidy(struct hosts *hosts);

/* Takes a zeroed link. `name` is the sender's own host, or "". */
void hosts_open_link(struct hosts *hosts, struct host_link *link,
		     struct ktr_connection *connection, const char *name);
void hosts_close_link(struct hosts *hosts, struct host_link *link);
/*
 * Takes a sender's report, whose texts it mends. Hosts that `allows` refuses
 * are left out, and so are those beyond the table's limit.
 */
void hosts_take_report(struct hosts *hosts, struct host_link *link,
		       const Ktr__Pb__Hosts *report,
		       bool (*allows)(void *context, const char *name),
		       void *context);
/* True if `allows` takes every host behind the link's own. */
bool hosts_link_is_allowed(const struct host_link *link,
			   bool (*allows)(void *context, const char *name),
			   void *context);
/* Notes that a batch has come through NATS. */
void hosts_note_nats(struct hosts *hosts, const char *name,
		     const struct ktr_batch *batch);

enum host_reach {
	HOST_UNKNOWN,
	HOST_OFFLINE,
	HOST_CONNECTED,
	HOST_THROUGH_NATS, /* whether or not it has been heard lately */
};

/*
 * With HOST_CONNECTED, *next is the sender's connection that reaches the host
 * in the fewest hops, or NULL for this daemon's own host.
 */
enum host_reach hosts_route(const struct hosts *hosts, const char *name,
			    struct ktr_connection **next);

/* A host as readers see it. The message points into the row and the table. */
struct host_row {
	Ktr__Pb__Host message;
	Ktr__Pb__HostFacts facts;
	Ktr__Pb__HostEnd end;
};

/* These walk the hosts by name, and give NULL after the last. */
const struct host_entry *hosts_first_after(const struct hosts *hosts,
					   const char *name);
const struct host_entry *hosts_next(const struct host_entry *host);
const char *hosts_name(const struct host_entry *host);
void hosts_fill_row(const struct hosts *hosts, const struct host_entry *host,
		    struct host_row *row);

#endif
