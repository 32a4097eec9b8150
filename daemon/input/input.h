/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An input brings batches from one configured source into the hub. Each kind of
 * input supplies a struct input_ops and is listed in the table in inputs.c, so
 * the rest of the daemon never tests which kind it has. Only the event loop
 * calls these functions.
 */
#ifndef KTR_DAEMON_INPUT_INPUT_H
#define KTR_DAEMON_INPUT_INPUT_H

#include "daemon/config/config.h"
#include "daemon/hub/context.h"
#include "kernel/core/cpumask.h"
#include "kernel/core/mask.h"
#include "proto/net/message.h"
#include "proto/net/tls.h"
#include "proto/ring/source.h"

/*
 * OPEN    -> RUNNING   start() succeeds
 * RUNNING -> FINISHED  stop() has taken effect, or the input fails for good
 *
 * An input can be closed in any state. A reload replaces a FINISHED input.
 */
enum input_state {
	INPUT_OPEN,
	INPUT_RUNNING,
	INPUT_FINISHED,
};

/* What all inputs get from their set. It outlives them. */
struct input_owner {
	const struct context *context;
	/* The configuration that is being prepared, or else NULL. */
	const struct config *next;
	bool reads_device;  /* as of that, or of the last one */
	bool shutting_down; /* the machine, and not only the daemon */
	/* Reports that an input has finished by itself, and may close it. */
	void (*finished)(void *argument);
	void *argument;
};

/* The masks as they were before a change that may yet be abandoned. */
struct input_masks {
	bool saved;
	union ktr_value classes, cpus;
	struct ktr_rules rules;
	uint64_t now_ns; /* by the clock of the rules */
};

/* The first member of each kind's own struct. */
struct input {
	const struct input_ops *ops;
	const char *name; /* the path or the address */
	enum input_state state;
	struct ktr_source *source; /* for tunables and markers, or NULL */
	struct input_masks former;
	struct ktr_tally tally;
	uint64_t streams;	/* how many were new to the hub */
	struct ktr_error error; /* why nothing is being read, or "" */
	/* input_report builds its message here. */
	Ktr__Pb__SourceStatus message;
	Ktr__Pb__Tally tally_message;
	char cpumask[KTR_CPUMASK_TEXT_BYTES];
	char named_mask[KTR_MASK_TEXT_BYTES];
};

struct input_ops {
	/* True if the events are other hosts', and not this host's own. */
	bool remote;
	/* Says whether a configured source is of this kind. */
	bool (*accepts)(const struct config_item *item);
	/* Optional: true if it must be opened before root is given up. */
	bool (*needs_root)(const struct config_item *item);
	/*
	 * Acquires what the input needs, and copies what it keeps of `item`. It
	 * must not use the hub, whose store may not be open yet.
	 */
	int (*open)(struct input **result, const struct input_owner *owner,
		    const struct config_item *item, struct ktr_tls *tls,
		    struct ktr_error *error);
	/* Optional: false if an input that keeps its name must be reopened. */
	bool (*unchanged)(const struct input *input,
			  const struct config_item *item,
			  const struct ktr_tls *tls);
	/*
	 * Optional: the first step of a change, which checks it. `before` is
	 * NULL for a new input.
	 */
	int (*prepare)(struct input *input, const struct config *config,
		       const struct config *before, struct ktr_error *error);
	/*
	 * Joins the hub. It reads nothing until the loop runs again, because
	 * the change may yet be abandoned.
	 */
	int (*start)(struct input *input, const struct config *config,
		     struct ktr_error *error);
	/* Optional: applies what can fail of a reload, to a running input. */
	int (*reload)(struct input *input, const struct config *config,
		      const struct config *before, struct ktr_error *error);
	/* Optional: applies the rest, once the whole change has succeeded. */
	void (*commit)(struct input *input, const struct config *config);
	/*
	 * Optional: undoes the steps before `commit`, also after one has
	 * failed. The set itself puts back the masks, and closes a new input.
	 */
	void (*abandon)(struct input *input);
	/*
	 * Asks a running input to finish. It either does so before returning,
	 * or calls its owner's `finished` later.
	 */
	void (*stop)(struct input *input);
	/* Frees the input, and drops what it has not handed to the hub. */
	void (*close)(struct input *input);
	/* Optional: adds the kind's own fields to the status. */
	void (*report)(struct input *input, Ktr__Pb__SourceStatus *message);
};

void input_close(struct input *input);

/* Applies the masks that a reload has changed, to an input with tunables. */
int input_reload_masks(struct input *input, const struct config *config,
		       const struct config *before, struct ktr_error *error);

/* Notes the masks, so that input_revert_masks can put back any that changed. */
void input_save_masks(struct input *input);
void input_revert_masks(struct input *input);

/* Returns the input's status, which is valid until the loop runs again. */
Ktr__Pb__SourceStatus *input_report(struct input *input);

#endif
