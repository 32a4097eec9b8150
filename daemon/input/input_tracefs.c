/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This input feeds the hub from proto/tracefs. While the daemon also reads the
 * module, the mask is left to the module's providers, so that nothing is
 * recorded twice.
 */
#include "daemon/input/input_tracefs.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/input/feed.h"
#include "daemon/input/masks.h"
#include "proto/tracefs/tracefs.h"

struct tracefs_input {
	struct feed feed;
	struct ktr_tracefs *tracefs;
	bool uses_mask; /* as of the last commit */
};

static struct ktr_tracefs *tracefs_of(const void *input)
{
	return ((const struct tracefs_input *)input)->tracefs;
}

static int tracefs_follow(struct feed *feed, struct ktr_error *error)
{
	return ktr_tracefs_follow(tracefs_of(feed), &feed->sink, error);
}

static void tracefs_interrupt(struct feed *feed)
{
	ktr_tracefs_stop(tracefs_of(feed));
}

static const struct feed_ops tracefs_feed_ops = {
	.follow = tracefs_follow,
	.interrupt = tracefs_interrupt,
	.stop_ms = 2000,
};

static void tracefs_close(struct input *input)
{
	feed_clear((struct feed *)input);
	ktr_tracefs_close(tracefs_of(input));
	free(input);
}

/*
 * Says what tells this daemon's instance from another's, and is the same after
 * a restart: its store, or else its socket or its name. The store may not exist
 * yet, so its path is not resolved.
 */
static void make_key(char *key, size_t capacity,
		     const struct input_owner *owner)
{
	const struct config *config = owner->next;
	const char *path =
		config->store != NULL ? config->store : config->socket;
	char directory[PATH_MAX] = "";

	if (path != NULL && path[0] != '/' &&
	    getcwd(directory, sizeof(directory)) == NULL)
		directory[0] = '\0';
	(void)snprintf(key, capacity, "%s%s%s", directory,
		       directory[0] != '\0' ? "/" : "",
		       path != NULL ? path : owner->context->name);
}

static int tracefs_open(struct input **result, const struct input_owner *owner,
			const struct config_item *item, struct ktr_tls *tls,
			struct ktr_error *error)
{
	struct tracefs_input *own = calloc(1, sizeof(*own));
	struct input *input = (struct input *)own;
	char key[2 * PATH_MAX];
	int status;

	(void)item;
	(void)tls;
	if (own == NULL)
		return ktr_fail_memory(error);
	make_key(key, sizeof(key), owner);
	status = feed_init(&own->feed, &tracefs_feed_ops, owner, error);
	if (status == 0)
		status = ktr_tracefs_open(
			&own->tracefs, "ktrd", key,
			owner->next->user != NULL
				? KTR_TRACEFS_LASTING_UNPRIVILEGED
				: KTR_TRACEFS_LASTING,
			error);
	if (status != 0) {
		tracefs_close(input);
		return status;
	}
	input->ops = &input_tracefs_ops;
	input->name = KTR_TRACEFS_NAME;
	input->source = ktr_tracefs_source(own->tracefs);
	*result = input;
	return 0;
}

static int add_list(struct ktr_tracefs *tracefs, const struct config *config,
		    enum option_id id, struct ktr_error *error)
{
	const struct config_list *list =
		id == OPTION_EVENT ? &config->events : &config->probes;

	for (size_t i = 0; i < list->count; i++) {
		const char *text = list->items[i].text;
		const int status =
			id == OPTION_EVENT
				? ktr_tracefs_add_events(tracefs, text, error)
				: ktr_tracefs_add_probe(tracefs, text, error);

		if (status != 0)
			return config_blame(config, id, list->items[i].line,
					    status, error);
	}
	return 0;
}

static int add_choice(struct ktr_tracefs *tracefs, const struct config *config,
		      struct ktr_error *error)
{
	const int status = add_list(tracefs, config, OPTION_EVENT, error);

	return status != 0 ? status
			   : add_list(tracefs, config, OPTION_PROBE, error);
}

int input_tracefs_check(const struct config *config, struct ktr_error *error)
{
	struct ktr_tracefs *tracefs = NULL;
	char key[32];
	int status;

	(void)snprintf(key, sizeof(key), "check %ld", (long)getpid());
	status = ktr_tracefs_open(&tracefs, "ktrd", key, KTR_TRACEFS_LASTING,
				  error);
	if (status == 0)
		status = add_choice(tracefs, config, error);
	ktr_tracefs_close(tracefs);
	return status;
}

static int tracefs_prepare(struct input *input, const struct config *config,
			   const struct config *before, struct ktr_error *error)
{
	const bool selects = !((struct feed *)input)->owner->reads_device &&
			     masks_classes_change(config, before);
	const int status = add_choice(tracefs_of(input), config, error);

	return status != 0
		       ? status
		       : ktr_tracefs_prepare(tracefs_of(input),
					     selects ? config->mask.bits : 0,
					     error);
}

static void tracefs_abandon(struct input *input)
{
	ktr_tracefs_use_mask(tracefs_of(input),
			     ((struct tracefs_input *)input)->uses_mask);
	ktr_tracefs_abandon(tracefs_of(input));
}

/* The mask is set before the commit, so that no event is off for a moment. */
static int tracefs_reload(struct input *input, const struct config *config,
			  const struct config *before, struct ktr_error *error)
{
	ktr_tracefs_use_mask(tracefs_of(input),
			     !((struct feed *)input)->owner->reads_device);
	return input_reload_masks(input, config, before, error);
}

/* The new events are on already, so this only turns off the old ones. */
static void tracefs_commit(struct input *input, const struct config *config)
{
	struct tracefs_input *own = (struct tracefs_input *)input;
	struct ktr_error error;

	own->uses_mask = !own->feed.owner->reads_device;
	ktr_tracefs_set_latency(own->tracefs, config->latency_ns);
	if (ktr_tracefs_commit(own->tracefs, &error) != 0)
		log_error("%s", error.text);
}

static int tracefs_start(struct input *input, const struct config *config,
			 struct ktr_error *error)
{
	struct feed *feed = (struct feed *)input;
	const struct context *context = feed->owner->context;
	int status = tracefs_reload(input, config, NULL, error);

	if (status == 0)
		status = ktr_tracefs_start(
			tracefs_of(input),
			hub_resume(context->hub, context->name), error);
	return status != 0 ? status : feed_start(feed, error);
}

const struct input_ops input_tracefs_ops = {
	.accepts = config_is_tracefs,
	.needs_root = config_is_tracefs,
	.open = tracefs_open,
	.prepare = tracefs_prepare,
	.abandon = tracefs_abandon,
	.start = tracefs_start,
	.reload = tracefs_reload,
	.commit = tracefs_commit,
	.stop = feed_stop,
	.close = tracefs_close,
};
