/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * hosts.c keeps the table and its routes, host_row.c sums up what has arrived
 * from a host, and reporter.c passes the changes on.
 */
#ifndef KTR_DAEMON_HOSTS_HOSTS_INTERNAL_H
#define KTR_DAEMON_HOSTS_HOSTS_INTERNAL_H

#include "daemon/hosts/hosts.h"

/* How often a daemon with a collector looks for changes that others made. */
#define HOSTS_REVIEW_MS 2000

/* Says that a link leads to a host. */
struct host_route {
	struct host_entry *host;
	struct host_link *link;
	uint32_t hops;
	bool through_nats;
	LIST_ENTRY(host_route) of_host;
	LIST_ENTRY(host_route) of_link;
};

/* An unclean end that a batch has told of. */
struct host_end {
	int64_t time_ns;
	int64_t noticed_ns; /* 0 if there is none */
	uint32_t pid;
	uint8_t cause;
	char comm[KTR_COMM_BYTES + 1];
};

/* The events of the running period and of the one before it. */
struct host_rate {
	int64_t earlier_ms, start_ms; /* when each began; 0 before any event */
	uint64_t earlier, events;
};

struct host_entry {
	const char *name;
	RB_ENTRY(host_entry) node;
	LIST_HEAD(, host_route) routes; /* newest first */
	/* These describe the best route, or the last that there was. */
	uint32_t hops;
	bool through_nats;
	char via[KTR_NAME_BYTES];
	Ktr__Pb__HostFacts *facts; /* or NULL */
	uint64_t expiry_s;
	uint64_t
		serial; /* of its last change, or 0 if it is not in `changed` */
	TAILQ_ENTRY(host_entry) change;
	int64_t seen_ns;
	uint64_t events, lost, unknown_gaps; /* since the daemon started */
	int64_t lost_ns;
	struct host_rate rate;
	struct host_end end;
	char name_buffer[KTR_NAME_BYTES];
};

struct hosts {
	const struct context *context;
	RB_HEAD(host_tree, host_entry) by_name;
	size_t count;
	TAILQ_HEAD(host_changes, host_entry) changed; /* oldest change first */
	uint64_t serial;
	struct host_link own_link, nats_link;
	/* This daemon, which is reported even if it is no host of the table. */
	struct host_entry self;
	hosts_gather_fn *gather;
	void *gather_context;
	struct hub_consumer consumer;
	LIST_HEAD(, host_reporter) reporters;
	struct event *timer; /* runs while there are reporters */
};

/* In hosts.c. Returns NULL if the host is offline. */
const struct host_route *host_best_route(const struct host_entry *host);

/* In host_row.c. These count what the store held, and a batch that has come. */
void host_note_ledger(struct host_entry *host, const struct ktr_ledger *ledger);
void host_note_batch(struct host_entry *host, const struct ktr_batch *batch);

/* In reporter.c. A report has the part of a row that relays pass on. */
void host_fill_report(const struct host_entry *host, Ktr__Pb__Host *message);
void hosts_wake_reporters(const struct hosts *hosts);

#endif
