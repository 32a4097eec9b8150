/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A reporter is only a place in the table's list of changes. So a slow
 * collector costs no memory, and gets just the newest state of each host.
 */
#include "daemon/hosts/reporter.h"

#include "daemon/hosts/hosts_internal.h"
#include "proto/net/timing.h"

#define REPORT_HOSTS_MAX 64

void hosts_wake_reporters(const struct hosts *hosts)
{
	const struct host_reporter *reporter;

	LIST_FOREACH(reporter, &hosts->reporters, link)
		event_active(reporter->wake, 0, 0);
}

void host_reporter_start(struct host_reporter *reporter, struct hosts *hosts,
			 struct ktr_connection *connection, struct event *wake)
{
	if (hosts == NULL)
		return;
	hosts_review(hosts);
	*reporter = (struct host_reporter){ .hosts = hosts,
					    .connection = connection,
					    .wake = wake,
					    .start_serial = hosts->serial };
	LIST_INSERT_HEAD(&hosts->reporters, reporter, link);
	(void)ktr_timer_start(hosts->timer, HOSTS_REVIEW_MS);
}

void host_reporter_stop(struct host_reporter *reporter)
{
	if (reporter->hosts != NULL)
		LIST_REMOVE(reporter, link);
	reporter->hosts = NULL;
}

void host_reporter_restart(struct host_reporter *reporter)
{
	if (reporter->hosts == NULL)
		return;
	reporter->serial = 0;
	reporter->start_serial = reporter->hosts->serial;
	reporter->restart = true;
}

void host_fill_report(const struct host_entry *host, Ktr__Pb__Host *message)
{
	ktr__pb__host__init(message);
	message->name = (char *)host->name;
	message->connected = !LIST_EMPTY(&host->routes);
	message->through_nats = host->through_nats;
	message->hops = host->hops;
	message->expiry_s = host->expiry_s;
	message->facts = host->facts;
}

static const struct host_entry *
first_unreported(const struct host_reporter *reporter)
{
	const struct host_entry *host, *first = NULL;

	TAILQ_FOREACH_REVERSE(host, &reporter->hosts->changed, host_changes,
			      change)
	{
		if (host->serial <= reporter->serial)
			break;
		first = host;
	}
	return first;
}

static bool is_news(const struct host_reporter *reporter,
		    const struct host_entry *host,
		    const struct ktr_filter *filter)
{
	/* A collector would take a quiet host of NATS for an offline one. */
	return ktr_filter_origin(filter, host->name) &&
	       (host->through_nats ||
		(host->hops > 0 && (!LIST_EMPTY(&host->routes) ||
				    host->serial > reporter->start_serial)));
}

/* Sends one report from this host on, and returns the first that is left. */
static const struct host_entry *report_from(struct host_reporter *reporter,
					    const struct host_entry *host,
					    const struct ktr_filter *filter)
{
	const struct host_entry *self = &reporter->hosts->self;
	Ktr__Pb__Host messages[REPORT_HOSTS_MAX], *list[REPORT_HOSTS_MAX];
	Ktr__Pb__Hosts report = KTR__PB__HOSTS__INIT;

	report.restart = reporter->restart;
	reporter->restart = false;
	if (reporter->own_serial != self->serial)
		report.own = self->facts;
	reporter->own_serial = self->serial;
	report.hosts = list;
	for (; host != NULL && report.n_hosts < REPORT_HOSTS_MAX;
	     host = TAILQ_NEXT(host, change)) {
		reporter->serial = host->serial;
		if (!is_news(reporter, host, filter))
			continue;
		list[report.n_hosts] = &messages[report.n_hosts];
		host_fill_report(host, list[report.n_hosts++]);
	}
	if (report.n_hosts > 0 || report.own != NULL || report.restart)
		(void)ktr_connection_send(reporter->connection, &report.base);
	return host;
}

void host_reporter_run(struct host_reporter *reporter,
		       const struct ktr_filter *filter)
{
	const struct host_entry *host;

	if (reporter->hosts == NULL ||
	    ktr_connection_full(reporter->connection))
		return;
	host = first_unreported(reporter);
	if (host == NULL && !reporter->restart &&
	    reporter->own_serial == reporter->hosts->self.serial)
		return;
	do
		host = report_from(reporter, host, filter);
	while (host != NULL && !ktr_connection_full(reporter->connection));
}
