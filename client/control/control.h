/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Every request that ktrctl makes of a live source goes through here: tunables,
 * sites, rules, markers and a daemon's status. A command need not know whether
 * it has a device, a ring directory or a daemon. Functions return 0 or a
 * negative errno, and `error` may be NULL.
 */
#ifndef KTR_CLIENT_CONTROL_CONTROL_H
#define KTR_CLIENT_CONTROL_CONTROL_H

#include "proto/query/source_name.h"
#include "proto/ring/source.h"
#include "session.pb-c.h"

enum control_mode {
	CONTROL_READ,
	CONTROL_WRITE, /* makes a missing ring directory */
};

#define CONTROL_SOURCES_MAX 3

/*
 * A control has a daemon or local sources. With neither, reading a tunable
 * gives its default.
 */
struct control {
	const char *name;
	struct ktr_client *client;
	struct ktr_source *sources[CONTROL_SOURCES_MAX];
	size_t source_count;
	struct ktr_local_sources local; /* if no source was named */
};

/* One tunable of one source, as text that is safe to print. */
struct setting {
	enum ktr_tunable tunable;
	char *source;
	char *value;
	char *old_value; /* "" unless it was set */
	uint32_t rules;	 /* of a mask: those in force that it does not show */
};

/* A list of settings starts as zeros. */
struct settings {
	struct setting *items;
	size_t count;
};

/* A NULL `source` opens the device, if allowed, and the ring directories. */
int control_open(struct control *control, const char *source, const char *tls,
		 enum control_mode mode, struct ktr_error *error);
/* Connects to a ktrd, and takes `source` for nothing else if it is missing. */
int control_open_daemon(struct control *control, const char *source,
			const char *tls, struct ktr_error *error);
void control_close(struct control *control);

/*
 * Sets a tunable or, if `value` is NULL, reads it. KTR_TUNABLES reads all that
 * a source has. Appends a setting for each source that answered, even when a
 * later one fails.
 */
int control_tune(struct control *control, enum ktr_tunable tunable,
		 const char *value, struct settings *settings,
		 struct ktr_error *error);
/* Appends the settings in a daemon's answer. */
int settings_add_tuned(struct settings *settings, const Ktr__Pb__Tuned *tuned,
		       struct ktr_error *error);
void settings_free(struct settings *settings);

/* Both answer with a list to free with ktr_message_free, even after a failure.
 */
int control_sites(struct control *control, const Ktr__Pb__Selector *selector,
		  Ktr__Pb__SiteList **list, struct ktr_error *error);
int control_switch(struct control *control, const Ktr__Pb__Rule *rule,
		   Ktr__Pb__SiteList **list, struct ktr_error *error);

/* Sets the class mask of a source that the caller has opened for itself. */
int control_set_mask(struct ktr_source *source, const struct ktr_mask *mask,
		     struct ktr_error *error);

/* Records a marker in the first source whose masks let it in. */
int control_log(struct control *control, const struct ktr_mask *classes,
		const char *text, bool *recorded, struct ktr_error *error);

/*
 * Asks a daemon for its status, which the caller frees with ktr_message_free.
 * *status is NULL after a failure.
 */
int control_status(struct control *control, Ktr__Pb__Status **status,
		   struct ktr_error *error);

#endif
