/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These structs hold ktrd's settings once they are parsed. Each value remembers
 * where it was given, so that a later error can point at the flag or the line.
 * config.h loads them.
 */
#ifndef KTR_DAEMON_CONFIG_SETTINGS_H
#define KTR_DAEMON_CONFIG_SETTINGS_H

#include <sys/types.h>

#include <ktr/device.h>

#include "daemon/config/trigger_settings.h"
#include "proto/filter/filter.h"
#include "proto/nats/address.h"
#include "proto/net/address.h"

#define CONFIG_LIST_MAX 64     /* items of an option that repeats */
#define CONFIG_GRANTS_MAX 4096 /* [peer] and [user] sections */

enum option_id {
	OPTION_CONFIG,
	OPTION_CHECK,
	OPTION_DAEMON,
	OPTION_PIDFILE,
	OPTION_USER,
	OPTION_SOURCE,
	OPTION_EVENT,
	OPTION_PROBE,
	OPTION_DUMP,
	OPTION_MASK,
	OPTION_CPUMASK,
	OPTION_LATENCY,
	OPTION_NAME,
	OPTION_STORE,
	OPTION_ROTATE_SIZE,
	OPTION_ROTATE_AGE,
	OPTION_MAX_SIZE,
	OPTION_MAX_AGE,
	OPTION_SOCKET,
	OPTION_TLS,
	OPTION_LISTEN,
	OPTION_FORWARD,
	OPTION_REMOTE_CONTROL,
	OPTION_MAX_CONNECTIONS,
	OPTION_METRICS,
	OPTION_WINDOWS_SIZE,
	OPTION_WINDOWS_AGE,
	OPTION_WINDOWS_MEMORY,
	OPTION_HELP,
	OPTION_VERSION,
	OPTION_COUNT,
};

/* Where a value came from: a line of the file, counted from 1, or else: */
#define CONFIG_DEFAULT 0
#define CONFIG_FLAG (-1)

/* One source, event pattern, probe, listener or forward. */
struct config_item {
	char *text; /* the path, or the address in full */
	struct ktr_filter *filter;
	struct ktr_nats_layout layout; /* of a forward to a cluster */
	int line;
	struct ktr_address address;
	bool windows; /* a forward sends only what the triggers keep */
	bool nats;    /* the text is a NATS cluster's address */
};

struct config_list {
	struct config_item *items;
	size_t count;
};

/* Rights for certificates with a matching name, or for a local user. */
struct config_grant {
	char *name;    /* a glob; NULL for a user */
	char *origins; /* a relay's: globs joined by commas or blanks */
	char *hosts; /* a reader's or an admin's, likewise; NULL if not given */
	uid_t uid;
	unsigned int roles;
	int line;
};

/* A path that is not given, or is "none", is NULL. */
struct config {
	int lines[OPTION_COUNT]; /* where each option was given */
	char *file;
	bool check;
	bool daemon;
	bool help;
	bool version;
	bool remote_control; /* it takes commands from its collectors */
	char *pidfile;
	char *dump;
	char *user;
	char *name;
	char *store;
	char *socket;
	char *tls;
	struct ktr_mask mask;
	struct ktr_cpumask cpumask;
	int64_t latency_ns; /* how long an event may wait in its ring */
	uint64_t rotate_bytes;
	uint64_t max_bytes;
	int64_t rotate_ns;
	int64_t max_ns;
	uint64_t max_connections;
	char *metrics; /* the address in full */
	uint64_t windows_bytes;
	uint64_t windows_memory_bytes;
	int64_t windows_ns;
	struct triggers triggers;
	struct ktr_filter *store_filter;
	struct config_list sources;
	struct config_list events;
	struct config_list probes;
	struct config_list listeners;
	struct config_list forwards;
	struct config_grant *grants;
	size_t grant_count;
	bool relative; /* some path depends on the working directory */
};

/* Accepts NULL. */
void config_free(struct config *config);

/* True if the user gave the option, in the file or as a flag. */
static inline bool config_has(const struct config *config, enum option_id id)
{
	return config->lines[id] != CONFIG_DEFAULT;
}

/* True if the user chose any event or probe of tracefs. */
static inline bool config_names_events(const struct config *config)
{
	return config->events.count > 0 || config->probes.count > 0;
}

bool config_is_tracefs(const struct config_item *source);
bool config_is_kmsg(const struct config_item *source);
/* True for the device or a ring directory. */
bool config_is_path(const struct config_item *source);

/* Returns the item with this path or full address, or NULL. */
struct config_item *config_find(const struct config_list *list,
				const char *text);
/* Frees what an item holds, but not the item. */
void config_item_clear(struct config_item *item);

#endif
