/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each part fills in its own piece of the status. The pieces are stored in the
 * parts, so nothing is allocated. One who may see only some hosts gets nothing
 * of stores, forwards and triggers, whose counts are sums over all hosts and
 * whose errors may name any.
 */
#include "daemon/daemon_internal.h"

#include <unistd.h>

#include "daemon/control/rights.h"
#include "proto/util/value.h"

/* Adds what tells only of the daemon's own host. */
static void daemon_describe_host(struct daemon *daemon, Ktr__Pb__Status *status)
{
	struct warnings *warnings = &daemon->warnings;

	status->pid = (uint32_t)getpid();
	status->uptime_ns = (uint64_t)(ktr_os_time_ns(CLOCK_MONOTONIC) -
				       daemon->started_ns);
	inputs_status(daemon->inputs, status);
	windows_report_freeze(daemon->windows, status);
	listener_list_status(&daemon->listeners, status);
	tls_watch_status(daemon->tls_watch, status);
	tls_watch_warn(&daemon->setup, warnings);
	for (size_t i = 0; i < daemon->listeners.count; i++)
		if (listener_fault(daemon->listeners.items[i]) != NULL)
			warnings_add(
				warnings, "%s",
				listener_fault(daemon->listeners.items[i]));
	if (metrics_fault(daemon->metrics) != NULL)
		warnings_add(warnings, "%s", metrics_fault(daemon->metrics));
	inputs_warn(daemon->inputs, warnings);
}

/* A NATS cluster is a source of other hosts' events. */
static void status_drop_clusters(Ktr__Pb__Status *status)
{
	size_t kept = 0;

	for (size_t i = 0; i < status->n_sources; i++)
		if (!status->sources[i]->remote)
			status->sources[kept++] = status->sources[i];
	status->n_sources = kept;
}

const Ktr__Pb__Status *daemon_status_cb(void *context,
					const struct ktr_peer *asker)
{
	struct daemon *daemon = context;
	const struct config *config = daemon->setup.config;
	Ktr__Pb__Status *status = &daemon->status;

	ktr__pb__status__init(status);
	daemon->warnings.count = 0;
	status->release = KTR_RELEASE;
	status->name = (char *)daemon->context.name;
	status->wall_ns = ktr_time_now();
	status->limited = asker != NULL && !rights_see_all(config, asker);
	if (!status->limited || rights_cover_host(config, asker, RIGHTS_TO_READ,
						  daemon->context.name))
		daemon_describe_host(daemon, status);
	if (status->limited) {
		status_drop_clusters(status);
	} else {
		status->store = hub_report(daemon->context.hub);
		windows_report(daemon->windows, status);
		forwards_status(daemon->forwards, status);
	}
	server_status(daemon->server, asker, status);
	server_warn(daemon->server, status->limited ? asker : NULL,
		    &daemon->warnings);
	status->warnings = daemon->warnings.messages;
	status->n_warnings = daemon->warnings.count;
	return status;
}
