/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The parts of the daemon that forwards, queries and triggers work with. They
 * take this struct so that they need not know the daemon, which outlives them.
 */
#ifndef KTR_DAEMON_HUB_CONTEXT_H
#define KTR_DAEMON_HUB_CONTEXT_H

#include <string.h>

#include "daemon/base/worker.h"
#include "daemon/hub/hub.h"
#include "proto/net/peer_name.h"

/*
 * A daemon that has no certificate yet stores its events under another name.
 * They are forwarded under the certificate's, as the collector takes no other.
 */
struct origin_alias {
	char stored[KTR_NAME_BYTES]; /* "" if there is none */
	char sent[KTR_NAME_BYTES];
};

struct hosts;
struct remote;
struct side_store;

struct context {
	struct event_base *base;
	struct workers *workers;
	struct hub *hub;
	struct remote *remote;	 /* the router of commands */
	struct hosts *hosts;	 /* or NULL */
	struct side_store *side; /* of that hub, or NULL */
	const char *name;	 /* the origin of this daemon's own sources */
	const struct origin_alias *alias; /* or NULL */
	bool only_windows; /* the hub has only what triggers keep */
	/* Random at each start, so that peers notice restarts and loops. */
	uint8_t instance[KTR_ID_BYTES];
	/* The live sources, ending with NULL. A reload replaces the list. */
	const char *const *source_paths;
};

/* Returns the name under which an origin's events are forwarded. */
static inline const char *context_sent_name(const struct context *context,
					    const char *origin)
{
	return context->alias != NULL &&
			       strcmp(origin, context->alias->stored) == 0
		       ? context->alias->sent
		       : origin;
}

#endif
