/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This is the HTTP endpoint from which Prometheus reads /metrics. It has no TLS
 * and no access control, so it gives no events. It belongs to the event loop.
 */
#ifndef KTR_DAEMON_METRICS_METRICS_H
#define KTR_DAEMON_METRICS_METRICS_H

#include <stdbool.h>

#include <event2/event.h>

#include "daemon/hosts/hosts.h"
#include "proto/util/error.h"
#include "session.pb-c.h"

/* A connection beyond this many closes the oldest. */
#define METRICS_CONNECTIONS_MAX 32
/* So does a request, while the answers to others hold this much memory. */
#define METRICS_UNSENT_BYTES_MAX ((size_t)16 * 1024 * 1024)

struct metrics;

struct metrics_owner {
	const struct context *daemon;
	/* Returns the daemon's status, valid until the loop runs again. */
	const Ktr__Pb__Status *(*gather_status)(void *context);
	void *context;
	bool waits; /* for its address, as a listener does */
};

/* Says, for --check, whether `address` (HOST:PORT) could be opened. */
int metrics_check(const char *address, struct ktr_error *error);
int metrics_open(struct metrics **result, const struct metrics_owner *owner,
		 const char *address, struct ktr_error *error);

/* These three accept NULL. The first two are as for a listener. */
const char *metrics_fault(const struct metrics *metrics);
void metrics_announce(const struct metrics *metrics);
void metrics_close(struct metrics *metrics);

#endif
