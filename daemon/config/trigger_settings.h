/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These structs hold the [trigger NAME] sections of the configuration. A
 * trigger keeps the events from `before_ns` before each match to `after_ns`
 * after it; daemon/trigger does that work.
 */
#ifndef KTR_DAEMON_CONFIG_TRIGGER_SETTINGS_H
#define KTR_DAEMON_CONFIG_TRIGGER_SETTINGS_H

#include "proto/filter/filter.h"

#define TRIGGERS_MAX 32
#define TRIGGER_NAME_BYTES 65
#define TRIGGER_GLOB_BYTES 256

/* What a trigger matches. */
enum trigger_kind {
	TRIGGER_EVENT, /* an event that passes the filter */
	TRIGGER_SPAN,  /* a slow span whose start passes it */
	TRIGGER_END,   /* the unclean end of a stream that passes it */
};

struct trigger {
	char name[TRIGGER_NAME_BYTES];
	enum trigger_kind kind;
	struct ktr_filter *filter;
	char span[TRIGGER_GLOB_BYTES];
	int64_t longer_ns;  /* 0 unless it matches spans */
	int64_t silence_ns; /* after so long, a host counts as dead */
	int64_t before_ns;
	int64_t after_ns;
	int64_t budget_ns; /* of time kept, for one host in an hour */
	bool freeze;	   /* a match sets the class mask to 0 */
	int line;
};

/* The triggers in the order of the file. The struct starts as zeros. */
struct triggers {
	struct trigger list[TRIGGERS_MAX];
	size_t count;
};

/* Adds a trigger for a [trigger NAME] heading. */
int triggers_add(struct triggers *triggers, const char *name, int line,
		 struct ktr_error *error);
/*
 * Sets one key. Returns -ENOENT, with no error text, if it is not one of
 * trigger_keys, so that the caller can try it as a filter.
 */
int trigger_set(struct trigger *trigger, const char *key, const char *value,
		struct ktr_error *error);
/* The keys of a trigger other than a filter's, ending with NULL. */
extern const char *const trigger_keys[];

/* Fills in the defaults, and checks that the keys agree. */
int trigger_complete(struct trigger *trigger, struct ktr_error *error);

/* True if the two have one name, and choose the same spans or streams. */
bool trigger_watches_same(const struct trigger *one,
			  const struct trigger *other);
/* Returns a bit for each trigger of a kind. */
uint32_t triggers_of_kind(const struct triggers *triggers,
			  enum trigger_kind kind);

/* Makes a deep copy. The caller must clear the copy even if this fails. */
int triggers_copy(struct triggers *copy, const struct triggers *triggers,
		  struct ktr_error *error);
void triggers_clear(struct triggers *triggers);

#endif
