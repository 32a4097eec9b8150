/* SPDX-License-Identifier: BSD-2-Clause */
/* Answers a StatusRequest. */
#include "daemon/session.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/door.h"
#include "daemon/rights.h"
#include "daemon/sources.h"
#include "daemon/subscriber.h"
#include "kernel/core/cpumask.h"
#include "proto/flow/value.h"

/* The rest are only counted, so that the answer fits in a frame. */
#define STATUS_PEERS_MAX 2048

struct source_report {
	Ktr__Pb__SourceStatus message;
	Ktr__Pb__Tally tally;
	char cpumask[KTR_CPUMASK_TEXT_BYTES];
};

struct peer_report {
	Ktr__Pb__PeerStatus message;
	Ktr__Pb__Tally tally;
	char roles[KTR_ROLES_TEXT_BYTES];
};

/* Too large for the stack, though few of its pages are ever touched. */
struct report {
	Ktr__Pb__Status message;
	Ktr__Pb__Tally received;
	Ktr__Pb__StoreStatus store;
	Ktr__Pb__Tally stored;
	char *listeners[CONFIG_LIST_MAX * DOOR_SOCKETS_MAX];
	Ktr__Pb__SourceStatus *source_list[CONFIG_LIST_MAX];
	struct source_report sources[CONFIG_LIST_MAX];
	Ktr__Pb__PeerStatus *peer_list[STATUS_PEERS_MAX];
	struct peer_report peers[STATUS_PEERS_MAX];
};

static Ktr__Pb__Tally *tally_message(Ktr__Pb__Tally *message,
				     const struct ktr_tally *tally)
{
	ktr__pb__tally__init(message);
	ktr_message_set_tally(message, tally);
	return message;
}

static uint64_t source_number(struct ktr_source *source,
			      enum ktr_tunable tunable)
{
	union ktr_value value;
	struct ktr_error ignored;

	return ktr_source_get(source, tunable, &value, &ignored) == 0
		       ? value.number
		       : 0;
}

static void report_source(struct source_report *report,
			  const struct source_facts *facts)
{
	const struct ktr_source_mode mode = ktr_source_mode(facts->handle);
	Ktr__Pb__SourceStatus *message = &report->message;
	struct ktr_text cpumask =
		ktr_text_over(report->cpumask, sizeof(report->cpumask));
	union ktr_value value;
	struct ktr_error ignored;

	ktr__pb__source_status__init(message);
	message->path = (char *)facts->path;
	message->mask = source_number(facts->handle, KTR_TUNE_MASK);
	message->compile = source_number(facts->handle, KTR_TUNE_COMPILE);
	message->entries = source_number(facts->handle, KTR_TUNE_ENTRIES);
	if (ktr_source_get(facts->handle, KTR_TUNE_CPUMASK, &value, &ignored) ==
	    0)
		ktr_cpumask_print(&value.cpus, &cpumask);
	message->cpumask = (char *)ktr_text_string(&cpumask);
	message->tally = tally_message(&report->tally, &facts->tally);
	message->streams = facts->streams;
	message->mode = (char *)mode.name;
	message->warning = (char *)mode.warning;
	message->error = ktr_message_text(facts->failure.text);
}

static void report_sources(struct report *report, const struct daemon *daemon)
{
	const struct source *source;
	size_t count = 0;

	for (; (source = sources_at(daemon->sources, count)) != NULL; count++) {
		report_source(&report->sources[count], source_facts(source));
		report->source_list[count] = &report->sources[count].message;
	}
	report->message.sources = report->source_list;
	report->message.n_sources = count;
}

static void report_store(struct report *report, const struct daemon *daemon)
{
	const struct hub *hub = daemon->context.hub;
	Ktr__Pb__StoreStatus *message = &report->store;
	struct ktr_store_stats stats;

	if (hub_store(hub) == NULL)
		return;
	ktr_store_stats(hub_store(hub), &stats);
	ktr__pb__store_status__init(message);
	message->path = (char *)ktr_store_path(hub_store(hub));
	message->bytes = stats.bytes;
	message->max_bytes = daemon->setup.limits.max_bytes;
	message->segments = stats.segments;
	message->origins = stats.origins;
	message->tally = tally_message(&report->stored, &stats.written);
	message->error = ktr_message_text(hub_store_error(hub));
	if (hub_spool(hub) != hub_store(hub)) {
		ktr_store_stats(hub_spool(hub), &stats);
		message->bytes += stats.bytes;
	}
	report->message.store = message;
}

static void report_peer(struct peer_report *report,
			const struct session *session)
{
	Ktr__Pb__PeerStatus *message = &report->message;
	const struct ktr_peer *peer = session->peer;
	const struct ktr_tally *tally = &session->inflow.tally;

	ktr__pb__peer_status__init(message);
	message->name = (char *)(peer->local ? peer->claimed.name : peer->name);
	message->address = (char *)peer->address;
	message->roles = (char *)ktr_roles_print(
		rights_roles(session->daemon->setup.config, peer),
		report->roles);
	message->purpose = peer->purpose;
	message->since_ns = peer->since_ns;
	message->clock_offset_ns = peer->clock_offset_ns;
	if (session->subscriber != NULL) {
		tally = subscriber_sent(session->subscriber);
		message->backlog_bytes =
			subscriber_backlog_bytes(session->subscriber);
	}
	message->tally = tally_message(&report->tally, tally);
}

static void report_peers(struct report *report, const struct session *asker)
{
	Ktr__Pb__Status *message = &report->message;
	const struct session *session;

	message->peers = report->peer_list;
	TAILQ_FOREACH(session, &asker->server->open, link) {
		const size_t index = message->n_peers;

		if (session == asker || session->state == SESSION_CLOSING)
			continue;
		message->peer_count++;
		if (index == STATUS_PEERS_MAX)
			continue;
		report_peer(&report->peers[index], session);
		report->peer_list[index] = &report->peers[index].message;
		message->n_peers++;
	}
}

static void report_listeners(struct report *report, const struct daemon *daemon)
{
	Ktr__Pb__Status *message = &report->message;
	const char *bound;

	message->listeners = report->listeners;
	for (size_t i = 0; i < daemon->doors.count; i++)
		for (size_t each = 0;
		     (bound = door_bound(daemon->doors.items[i], each)); each++)
			report->listeners[message->n_listeners++] =
				(char *)bound;
}

void request_status(struct session *session, const void *message)
{
	const struct daemon *daemon = session->daemon;
	struct report *report = malloc(sizeof(*report));
	Ktr__Pb__Status *status;

	(void)message;
	if (report == NULL) {
		(void)ktr_connection_send_error(session->connection,
						KTR__PB__ERROR__CODE__FAILED,
						"out of memory");
		return;
	}
	status = &report->message;
	ktr__pb__status__init(status);
	status->release = KTR_RELEASE;
	status->name = (char *)daemon->context.name;
	status->pid = (uint32_t)getpid();
	status->uptime_ns = (uint64_t)daemon_uptime_ns(daemon);
	status->wall_ns = ktr_time_now();
	status->received =
		tally_message(&report->received, &session->server->received);
	report_sources(report, daemon);
	report_store(report, daemon);
	report_peers(report, session);
	report_listeners(report, daemon);
	forwards_status(daemon->forwards, status);
	if (ktr_connection_send(session->connection, &status->base) ==
	    -EMSGSIZE)
		(void)ktr_connection_send_error(
			session->connection, KTR__PB__ERROR__CODE__LIMIT,
			"the status is too large to send");
	free(report);
}
