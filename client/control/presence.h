/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tells whether a stream that has no end is still being written, or has broken
 * off, as after a crash. Its events cannot say which, so this asks whether the
 * writer's host is still running or connected.
 */
#ifndef KTR_CLIENT_CONTROL_PRESENCE_H
#define KTR_CLIENT_CONTROL_PRESENCE_H

#include "client/control/host_list.h"
#include "proto/format/ledger.h"

struct presence {
	bool live_rings;
	bool cluster;	/* NATS does not say who is connected */
	bool answered;	/* the daemon of the source, or of the store, has */
	bool of_folder; /* the source is only one host's part of that store */
	struct host_list hosts; /* that daemon's */
};

/* `source` may be NULL. A daemon that does not answer is taken to be gone. */
void presence_learn(struct presence *presence, const char *source,
		    const char *tls);
void presence_free(struct presence *presence);

/*
 * True if the stream may still be written. `newest` is the account of the
 * origin's stream that started last, and `lead_ns` is the origin's lead.
 */
bool presence_covers(const struct presence *presence, const char *origin,
		     const struct ktr_account *account,
		     const struct ktr_account *newest, int64_t lead_ns);

#endif
