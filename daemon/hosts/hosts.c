/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A route is listed both by its host and by its link, so a connection that
 * opens or closes touches only its own hosts. Each change that a collector
 * should hear of moves the host to the end of one list, which all reporters
 * follow.
 */
#include "daemon/hosts/hosts_internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/hub/origins.h"
#include "proto/format/origin.h"
#include "proto/net/host_facts.h"
#include "proto/net/timing.h"
#include "proto/util/value.h"

/* Relays' reports may fill only half of the table. */
#define HOSTS_MAX ((size_t)2 * ORIGINS_MAX)
/* An offline host of which no stream is known is listed for this long. */
#define REMEMBER_NS (INT64_C(24) * 3600 * KTR_NS_PER_SECOND)

static int host_compare(const struct host_entry *one,
			const struct host_entry *other)
{
	return strcmp(one->name, other->name);
}

KTR_RB_GENERATE(host_tree, host_entry, node, host_compare)

/* Returns the first host whose name is not before this one, or NULL. */
static struct host_entry *hosts_seek(const struct hosts *hosts,
				     const char *name)
{
	struct host_tree tree = hosts->by_name; /* RB_NFIND takes no const */
	struct host_entry key;

	key.name = name;
	return RB_NFIND(host_tree, &tree, &key);
}

static struct host_entry *hosts_find(const struct hosts *hosts,
				     const char *name)
{
	struct host_entry *host = hosts_seek(hosts, name);

	return host != NULL && strcmp(host->name, name) == 0 ? host : NULL;
}

/* Finds a host, or adds it if the table has fewer than `limit`. */
static struct host_entry *hosts_get(struct hosts *hosts, const char *name,
				    size_t limit)
{
	struct host_entry *host = hosts_find(hosts, name);

	if (host != NULL || hosts->count >= limit ||
	    (host = calloc(1, sizeof(*host))) == NULL)
		return host;
	(void)snprintf(host->name_buffer, sizeof(host->name_buffer), "%s",
		       name);
	host->name = host->name_buffer;
	RB_INSERT(host_tree, &hosts->by_name, host);
	hosts->count++;
	return host;
}

static void hosts_remove(struct hosts *hosts, struct host_entry *host)
{
	if (host->serial != 0)
		TAILQ_REMOVE(&hosts->changed, host, change);
	RB_REMOVE(host_tree, &hosts->by_name, host);
	hosts->count--;
	ktr_message_free(host->facts);
	free(host);
}

static void hosts_note_change(struct hosts *hosts, struct host_entry *host)
{
	if (host->serial != 0)
		TAILQ_REMOVE(&hosts->changed, host, change);
	host->serial = ++hosts->serial;
	TAILQ_INSERT_TAIL(&hosts->changed, host, change);
	hosts_wake_reporters(hosts);
}

static uint32_t route_cost(const struct host_route *route)
{
	return route->hops + (route->through_nats ? HOSTS_HOPS_MAX : 0);
}

const struct host_route *host_best_route(const struct host_entry *host)
{
	const struct host_route *best = NULL, *route;

	LIST_FOREACH(route, &host->routes, of_host)
		if (best == NULL || route_cost(route) < route_cost(best))
			best = route;
	return best;
}

static void hosts_reroute(struct hosts *hosts, struct host_entry *host,
			  bool was_connected)
{
	const struct host_route *best = host_best_route(host);

	if (best == NULL || !was_connected || best->hops != host->hops ||
	    best->through_nats != host->through_nats)
		hosts_note_change(hosts, host);
	if (best == NULL)
		return;
	host->hops = best->hops;
	host->through_nats = best->through_nats;
	(void)snprintf(host->via, sizeof(host->via), "%s",
		       best->hops > 1 ? best->link->name : "");
}

static struct host_route *host_route_by(const struct host_entry *host,
					const struct host_link *link)
{
	struct host_route *route = NULL;

	if (host != NULL)
		LIST_FOREACH(route, &host->routes, of_host)
			if (route->link == link)
				break;
	return route;
}

/* Adds or changes the link's route to a host, which may be NULL. */
static struct host_route *hosts_connect(struct hosts *hosts,
					struct host_entry *host,
					struct host_link *link, uint32_t hops,
					bool through_nats)
{
	struct host_route *route = host_route_by(host, link);
	const bool was_connected = host != NULL && !LIST_EMPTY(&host->routes);

	if (route == NULL) {
		if (host == NULL || (route = calloc(1, sizeof(*route))) == NULL)
			return NULL;
		route->host = host;
		route->link = link;
		LIST_INSERT_HEAD(&host->routes, route, of_host);
		LIST_INSERT_HEAD(&link->routes, route, of_link);
	}
	route->hops = hops;
	route->through_nats = through_nats;
	hosts_reroute(hosts, host, was_connected);
	return route;
}

/* `route` may be NULL. Through NATS, a host is seen only by its events. */
static void hosts_disconnect(struct hosts *hosts, struct host_route *route)
{
	if (route == NULL)
		return;
	if (!route->through_nats)
		route->host->seen_ns = ktr_time_now();
	LIST_REMOVE(route, of_host);
	LIST_REMOVE(route, of_link);
	hosts_reroute(hosts, route->host, true);
	free(route);
}

static void hosts_disconnect_from(struct hosts *hosts, struct host_link *link,
				  uint32_t hops)
{
	struct host_route *route, *next;

	LIST_FOREACH_SAFE(route, &link->routes, of_link, next) {
		if (route->hops >= hops)
			hosts_disconnect(hosts, route);
	}
}

/* Packs mended facts, without any fields that this release does not know. */
static size_t facts_pack(const Ktr__Pb__HostFacts *facts,
			 uint8_t packed[KTR_HOST_FACTS_BYTES])
{
	Ktr__Pb__HostFacts known = *facts;

	known.base.n_unknown_fields = 0;
	return ktr__pb__host_facts__pack(&known, packed);
}

/* Copies the facts, which may be NULL. Returns true if anything is new. */
static bool host_learn(struct host_entry *host, const Ktr__Pb__HostFacts *facts,
		       uint64_t expiry_s)
{
	uint8_t said[KTR_HOST_FACTS_BYTES], had[KTR_HOST_FACTS_BYTES];
	const bool renewed = host->expiry_s != expiry_s;
	size_t bytes;

	host->expiry_s = expiry_s;
	if (facts == NULL)
		return renewed;
	ktr_host_facts_mend(facts);
	bytes = facts_pack(facts, said);
	if (host->facts != NULL && facts_pack(host->facts, had) == bytes &&
	    memcmp(said, had, bytes) == 0)
		return renewed;
	ktr_message_free(host->facts);
	host->facts = ktr__pb__host_facts__unpack(NULL, bytes, said);
	return true;
}

/* What comes a longer way is older, or is the echo of our own report. */
static void hosts_learn(struct hosts *hosts, const struct host_route *route,
			const Ktr__Pb__HostFacts *facts, uint64_t expiry_s)
{
	if (route != NULL &&
	    route_cost(route) == route_cost(host_best_route(route->host)) &&
	    host_learn(route->host, facts, expiry_s))
		hosts_note_change(hosts, route->host);
}

static void hosts_learn_of_sender(struct hosts *hosts, struct host_link *link,
				  const Ktr__Pb__HostFacts *facts)
{
	struct host_entry *host =
		link->name[0] != '\0' ? hosts_get(hosts, link->name, HOSTS_MAX)
				      : NULL;

	hosts_learn(hosts, hosts_connect(hosts, host, link, 1, false), facts,
		    link->expiry_s);
}

void hosts_open_link(struct hosts *hosts, struct host_link *link,
		     struct ktr_connection *connection, const char *name)
{
	const int64_t expiry_s = ktr_connection_peer(connection)->expiry_s;

	link->connection = connection;
	link->expiry_s = expiry_s != KTR_TLS_NEVER ? (uint64_t)expiry_s : 0;
	(void)snprintf(link->name, sizeof(link->name), "%s", name);
	hosts_learn_of_sender(hosts, link, NULL);
}

void hosts_close_link(struct hosts *hosts, struct host_link *link)
{
	hosts_disconnect_from(hosts, link, 0);
}

/* A host of NATS that has no route is only quiet. `host` may be NULL. */
static void hosts_mark_nats(struct hosts *hosts, struct host_entry *host)
{
	if (host == NULL || host->through_nats || !LIST_EMPTY(&host->routes))
		return;
	host->through_nats = true;
	hosts_note_change(hosts, host);
}

static void hosts_take_relayed(struct hosts *hosts, struct host_link *link,
			       const Ktr__Pb__Host *said)
{
	const bool connected = said->connected && said->hops >= 1 &&
			       said->hops < HOSTS_HOPS_MAX;
	struct host_entry *host =
		connected || said->through_nats
			? hosts_get(hosts, said->name, HOSTS_MAX / 2)
			: hosts_find(hosts, said->name);

	if (connected)
		hosts_learn(hosts,
			    hosts_connect(hosts, host, link, said->hops + 1,
					  said->through_nats),
			    said->facts, said->expiry_s);
	else
		hosts_disconnect(hosts, host_route_by(host, link));
	if (said->through_nats)
		hosts_mark_nats(hosts, host);
}

void hosts_take_report(struct hosts *hosts, struct host_link *link,
		       const Ktr__Pb__Hosts *report,
		       bool (*allows)(void *context, const char *name),
		       void *context)
{
	if (report->restart)
		hosts_disconnect_from(hosts, link, 2);
	if (report->own != NULL)
		hosts_learn_of_sender(hosts, link, report->own);
	for (size_t i = 0; i < report->n_hosts; i++) {
		const Ktr__Pb__Host *said = report->hosts[i];

		if (ktr_origin_valid(said->name) &&
		    strcmp(said->name, link->name) != 0 &&
		    allows(context, said->name))
			hosts_take_relayed(hosts, link, said);
	}
}

bool hosts_link_is_allowed(const struct host_link *link,
			   bool (*allows)(void *context, const char *name),
			   void *context)
{
	const struct host_route *route;

	LIST_FOREACH(route, &link->routes, of_link)
		if (route->hops > 1 && !allows(context, route->host->name))
			return false;
	return true;
}

void hosts_note_nats(struct hosts *hosts, const char *name,
		     const struct ktr_batch *batch)
{
	struct host_entry *host = hosts_find(hosts, name);
	struct host_route *route = host_route_by(host, &hosts->nats_link);

	hosts_mark_nats(hosts, host);
	if (batch->detached)
		hosts_disconnect(hosts, route);
	else if (route == NULL && batch->tally.events > 0 &&
		 batch->last_ns > ktr_time_now() - KTR_HOST_SILENCE_NS)
		(void)hosts_connect(hosts, host, &hosts->nats_link, 1, true);
}

void hosts_review(struct hosts *hosts)
{
	Ktr__Pb__Host self = KTR__PB__HOST__INIT;

	hosts->gather(hosts->gather_context, &self);
	if (host_learn(&hosts->self, self.facts, 0)) {
		hosts->self.serial++;
		hosts_wake_reporters(hosts);
	}
	if (self.facts->only_relays)
		hosts_close_link(hosts, &hosts->own_link);
	else
		hosts_learn(hosts,
			    hosts_connect(hosts,
					  hosts_get(hosts, hosts->context->name,
						    HOSTS_MAX),
					  &hosts->own_link, 0, false),
			    self.facts, self.expiry_s);
}

static bool hosts_has_streams(const struct hosts *hosts, const char *name)
{
	const struct ktr_ledger *ledger = hub_ledger(hosts->context->hub, name);

	return ledger != NULL && ktr_ledger_streams(ledger) > 0;
}

void hosts_tidy(struct hosts *hosts)
{
	const int64_t now_ns = ktr_time_now();
	struct host_entry *host, *next;

	hosts_review(hosts);
	RB_FOREACH_SAFE(host, host_tree, &hosts->by_name, next) {
		if (host->seen_ns < now_ns - KTR_HOST_SILENCE_NS)
			hosts_disconnect(
				hosts, host_route_by(host, &hosts->nats_link));
		if (LIST_EMPTY(&host->routes) &&
		    host->seen_ns < now_ns - REMEMBER_NS &&
		    !hosts_has_streams(hosts, host->name))
			hosts_remove(hosts, host);
	}
}

enum host_reach hosts_route(const struct hosts *hosts, const char *name,
			    struct ktr_connection **next)
{
	const struct host_entry *host = hosts_find(hosts, name);
	const struct host_route *best;

	*next = NULL;
	if (host == NULL)
		return HOST_UNKNOWN;
	if (host->through_nats)
		return HOST_THROUGH_NATS;
	best = host_best_route(host);
	if (best == NULL)
		return HOST_OFFLINE;
	*next = best->link->connection;
	return HOST_CONNECTED;
}

const struct host_entry *hosts_first_after(const struct hosts *hosts,
					   const char *name)
{
	const struct host_entry *host = hosts_seek(hosts, name);

	return host != NULL && strcmp(host->name, name) == 0 ? hosts_next(host)
							     : host;
}

const struct host_entry *hosts_next(const struct host_entry *host)
{
	return RB_NEXT(host_tree, NULL, (struct host_entry *)host);
}

const char *hosts_name(const struct host_entry *host)
{
	return host->name;
}

static void hosts_batch_cb(void *context, const char *origin,
			   struct ktr_batch *batch)
{
	struct host_entry *host = hosts_get(context, origin, HOSTS_MAX);

	if (host != NULL)
		host_note_batch(host, batch);
}

static void hosts_timer_cb(evutil_socket_t fd, short what, void *context)
{
	struct hosts *hosts = context;

	(void)fd;
	(void)what;
	if (LIST_EMPTY(&hosts->reporters))
		return;
	hosts_tidy(hosts);
	(void)ktr_timer_start(hosts->timer, HOSTS_REVIEW_MS);
}

struct hosts *hosts_new(const struct context *context, hosts_gather_fn *gather,
			void *gather_context)
{
	struct hosts *hosts = calloc(1, sizeof(*hosts));
	const char *name;

	if (hosts == NULL)
		return NULL;
	hosts->context = context;
	hosts->gather = gather;
	hosts->gather_context = gather_context;
	hosts->consumer = (struct hub_consumer){ .batch = hosts_batch_cb,
						 .context = hosts };
	TAILQ_INIT(&hosts->changed);
	hosts->timer = evtimer_new(context->base, hosts_timer_cb, hosts);
	if (hosts->timer == NULL) {
		free(hosts);
		return NULL;
	}
	for (size_t i = 0; (name = hub_origin(context->hub, i)) != NULL; i++) {
		struct host_entry *host = hosts_get(hosts, name, HOSTS_MAX);

		if (host != NULL)
			host_note_ledger(host, hub_ledger(context->hub, name));
	}
	hub_attach(context->hub, &hosts->consumer);
	return hosts;
}

void hosts_free(struct hosts *hosts)
{
	struct host_entry *host, *next;

	if (hosts == NULL)
		return;
	hub_detach(hosts->context->hub, &hosts->consumer);
	hosts_close_link(hosts, &hosts->own_link);
	hosts_close_link(hosts, &hosts->nats_link);
	RB_FOREACH_SAFE(host, host_tree, &hosts->by_name, next) {
		hosts_remove(hosts, host);
	}
	ktr_message_free(hosts->self.facts);
	event_free(hosts->timer);
	free(hosts);
}
