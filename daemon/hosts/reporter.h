/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A reporter tells one collector of this host's facts and of the hosts that are
 * connected here. After the first report it sends only changes, so a quiet
 * sender sends nothing.
 */
#ifndef KTR_DAEMON_HOSTS_REPORTER_H
#define KTR_DAEMON_HOSTS_REPORTER_H

#include "daemon/hosts/hosts.h"

/* A zeroed reporter is stopped. */
struct host_reporter {
	struct hosts *hosts; /* NULL while it is stopped */
	struct ktr_connection *connection;
	struct event *wake;
	uint64_t own_serial; /* of the last of our own changes that was sent */
	uint64_t serial;     /* likewise, of the other hosts' */
	uint64_t start_serial; /* who left before this was never reported */
	bool restart;
	LIST_ENTRY(host_reporter) link;
};

/* Has `wake` activated when there is news. Without `hosts` it stays stopped. */
void host_reporter_start(struct host_reporter *reporter, struct hosts *hosts,
			 struct ktr_connection *connection, struct event *wake);
void host_reporter_stop(struct host_reporter *reporter);
/* Withdraws what has been reported, and begins again, as for a new filter. */
void host_reporter_restart(struct host_reporter *reporter);

/*
 * Sends the news of the hosts that the filter passes. Call it again once a full
 * connection is writable.
 */
void host_reporter_run(struct host_reporter *reporter,
		       const struct ktr_filter *filter);

#endif
