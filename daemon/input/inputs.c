/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file keeps three lists of inputs: those in use, those that a change
 * being prepared will use, and those that a reload has dropped but that are
 * still handing over their last batches.
 */
#include "daemon/input/inputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/input/input_kmsg.h"
#include "daemon/input/input_last_boot.h"
#include "daemon/input/input_nats.h"
#include "daemon/input/input_rings.h"
#include "daemon/input/input_tracefs.h"
#include "daemon/input/masks.h"
#include "kernel/core/mask.h"
#include "proto/kmsg/kmsg.h"
#include "proto/query/source_name.h"
#include "proto/tracefs/event_classes.h"
#include "proto/tracefs/tracefs.h"

/* Programs use these of the kernel's classes as often as kernels do. */
#define SHARED_CLASSES (KTR_NET | KTR_LOCK | KTR_MALLOC | KTR_SIG | KTR_PROC)

/*
 * The kinds of input. Exactly one accepts each source. Inputs are opened and
 * listed in this order, and within a kind in the order of the configuration.
 */
static const struct input_ops *const kinds[] = {
	&input_rings_ops,
	&input_tracefs_ops,
	&input_kmsg_ops,
	&input_nats_ops,
};

struct input_list {
	struct input *items[CONFIG_LIST_MAX];
	size_t count;
};

struct inputs {
	struct input_owner owner;
	struct input_list current;
	struct input_list next; /* may share inputs with `current` */
	struct input_list retiring;
	struct input *last_boot;     /* in none of the lists; or NULL */
	const struct config *config; /* of the last commit, or NULL */
	struct ktr_error no_tracefs; /* why it is no default source */
	const char *local_paths[CONFIG_LIST_MAX + 1];
	Ktr__Pb__SourceStatus *messages[CONFIG_LIST_MAX];
	void (*stopped)(void *context);
	void *stopped_context;
};

/* An input that has failed is not found, so that a reload replaces it. */
static struct input *list_find(const struct input_list *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i]->state != INPUT_FINISHED &&
		    strcmp(list->items[i]->name, name) == 0)
			return list->items[i];
	return NULL;
}

/* Closes the retired inputs that have finished, and completes inputs_stop. */
static void inputs_finished_cb(void *context)
{
	struct inputs *inputs = context;
	struct input_list *retiring = &inputs->retiring;
	void (*stopped)(void *context) = inputs->stopped;

	for (size_t i = retiring->count; i-- > 0;)
		if (retiring->items[i]->state != INPUT_RUNNING) {
			input_close(retiring->items[i]);
			retiring->items[i] = retiring->items[--retiring->count];
		}
	if (stopped == NULL || retiring->count > 0 ||
	    (inputs->last_boot != NULL &&
	     inputs->last_boot->state == INPUT_RUNNING))
		return;
	for (size_t i = 0; i < inputs->current.count; i++)
		if (inputs->current.items[i]->state == INPUT_RUNNING)
			return;
	inputs->stopped = NULL;
	stopped(inputs->stopped_context);
}

/* Puts an input for `item` in `next`, reusing the running one if it can. */
static int inputs_want(struct inputs *inputs, const struct input_ops *ops,
		       const struct config_item *item, struct ktr_tls *tls,
		       struct ktr_error *error)
{
	struct input *input = list_find(&inputs->current, item->text);
	int status = 0;

	if (list_find(&inputs->next, item->text) != NULL)
		return 0;
	if (input == NULL ||
	    (ops->unchanged != NULL && !ops->unchanged(input, item, tls)))
		status = ops->open(&input, &inputs->owner, item, tls, error);
	if (status == 0)
		inputs->next.items[inputs->next.count++] = input;
	return status;
}

/*
 * With no source configured, the daemon reads the device, tracefs and the
 * kernel's log if it can, and its user's ring directory. What is open stays,
 * although the user that the daemon has become could not open it.
 */
static int inputs_want_defaults(struct inputs *inputs, bool root_only,
				struct ktr_error *error)
{
	struct ktr_local_sources local;
	const struct config_item device = { .text = KTR_DEVICE_PATH };
	const struct config_item tracefs = { .text = KTR_TRACEFS_NAME };
	const struct config_item kmsg = { .text = KTR_KMSG_NAME };
	const struct config_item directory = { .text = local.directory };
	const int found = ktr_local_sources_find(&local, R_OK, error);
	int status = 0;

	if (local.device != NULL ||
	    list_find(&inputs->current, device.text) != NULL)
		status = inputs_want(inputs, &input_rings_ops, &device, NULL,
				     error);
	if (status == 0 && (config_names_events(inputs->owner.next) ||
			    list_find(&inputs->current, tracefs.text) != NULL ||
			    (inputs->no_tracefs.text[0] == '\0' &&
			     ktr_tracefs_check(&inputs->no_tracefs) == 0)))
		status = inputs_want(inputs, &input_tracefs_ops, &tracefs, NULL,
				     error);
	if (status == 0 && (!root_only || input_kmsg_ops.needs_root(&kmsg)))
		(void)inputs_want(inputs, &input_kmsg_ops, &kmsg, NULL,
				  &(struct ktr_error){ "" });
	if (status != 0 || root_only)
		return status;
	return found != 0 ? found
			  : inputs_want(inputs, &input_rings_ops, &directory,
					NULL, error);
}

static int inputs_want_kind(struct inputs *inputs, const struct input_ops *ops,
			    const struct config *config, struct ktr_tls *tls,
			    bool root_only, struct ktr_error *error)
{
	for (size_t i = 0; i < config->sources.count; i++) {
		const struct config_item *item = &config->sources.items[i];
		int status;

		if (!ops->accepts(item) ||
		    (root_only &&
		     (ops->needs_root == NULL || !ops->needs_root(item))))
			continue;
		status = inputs_want(inputs, ops, item, tls, error);
		if (status != 0)
			return config_blame(config, OPTION_SOURCE, item->line,
					    status, error);
	}
	return 0;
}

static bool list_has_device(const struct input_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i]->source != NULL &&
		    ktr_source_kind(list->items[i]->source) ==
			    KTR_SOURCE_DEVICE)
			return true;
	return false;
}

/* Call it when the inputs that need root are open, which are all the kernel's.
 */
static bool inputs_read_kernel(const struct inputs *inputs,
			       const struct config *config)
{
	return inputs->next.count > 0 || config->dump != NULL ||
	       (config_has(config, OPTION_SOURCE)
			? config_find(&config->sources, KTR_KMSG_NAME) != NULL
			: geteuid() == 0);
}

int inputs_prepare(struct inputs *inputs, const struct config *config,
		   struct ktr_tls *tls, bool root_only, struct ktr_error *error)
{
	int status = 0;

	inputs->owner.next = config;
	/* Without root the reason would be the lack of it, so the first stays.
	 */
	if (geteuid() == 0)
		inputs->no_tracefs.text[0] = '\0';
	if (!config_has(config, OPTION_SOURCE))
		status = inputs_want_defaults(inputs, root_only, error);
	if (status != 0)
		return config_blame(config, OPTION_SOURCE, CONFIG_DEFAULT,
				    status, error);
	for (size_t i = 0; status == 0 && i < sizeof(kinds) / sizeof(kinds[0]);
	     i++)
		status = inputs_want_kind(inputs, kinds[i], config, tls,
					  root_only, error);
	if (status == 0 && root_only && inputs_read_kernel(inputs, config))
		status = input_last_boot_open(&inputs->last_boot,
					      &inputs->owner, error);
	inputs->owner.reads_device = list_has_device(&inputs->next);
	for (size_t i = 0; status == 0 && i < inputs->next.count; i++) {
		struct input *input = inputs->next.items[i];
		const struct config *before =
			input->state == INPUT_RUNNING ? inputs->config : NULL;

		if (input->source != NULL)
			status = masks_check(input->source, config, before,
					     error);
		if (status == 0 && !root_only && input->ops->prepare != NULL)
			status = input->ops->prepare(input, config, before,
						     error);
	}
	return status;
}

void inputs_abandon(struct inputs *inputs)
{
	for (size_t i = 0; i < inputs->next.count; i++) {
		struct input *input = inputs->next.items[i];

		input_revert_masks(input);
		if (input->ops->abandon != NULL)
			input->ops->abandon(input);
		if (list_find(&inputs->current, input->name) != input)
			input_close(input);
	}
	inputs->next.count = 0;
	inputs->owner.next = NULL;
}

/* Stops an input, and closes it now or when it reports that it has finished. */
static void inputs_retire(struct inputs *inputs, struct input *input)
{
	struct input_list *retiring = &inputs->retiring;

	if (input->state == INPUT_RUNNING)
		input->ops->stop(input);
	if (input->state != INPUT_RUNNING ||
	    retiring->count == CONFIG_LIST_MAX) {
		input_close(input);
		return;
	}
	log_info("no longer reading %s", input->name);
	retiring->items[retiring->count++] = input;
}

int inputs_apply(struct inputs *inputs, struct ktr_error *error)
{
	const struct config *config = inputs->owner.next;
	int status = 0;

	for (size_t i = 0; i < inputs->next.count; i++)
		input_save_masks(inputs->next.items[i]);
	/* New inputs go first, so that their failure touches no running one. */
	for (size_t i = 0; status == 0 && i < inputs->next.count; i++) {
		struct input *input = inputs->next.items[i];

		if (input->state == INPUT_OPEN)
			status = input->ops->start(input, config, error);
	}
	for (size_t i = 0; status == 0 && i < inputs->next.count; i++) {
		struct input *input = inputs->next.items[i];

		if (input->ops->reload != NULL &&
		    list_find(&inputs->current, input->name) == input)
			status = input->ops->reload(input, config,
						    inputs->config, error);
	}
	return status;
}

void inputs_commit(struct inputs *inputs)
{
	struct input_list *current = &inputs->current;
	size_t local_count = 0;

	for (size_t i = 0; i < current->count; i++)
		if (list_find(&inputs->next, current->items[i]->name) !=
		    current->items[i])
			inputs_retire(inputs, current->items[i]);
	if (inputs->config == NULL && inputs->last_boot != NULL)
		input_last_boot_start(inputs->last_boot);
	*current = inputs->next;
	inputs->config = inputs->owner.next;
	for (size_t i = 0; i < current->count; i++) {
		struct input *input = current->items[i];

		input->former.saved = false;
		if (input->ops->commit != NULL)
			input->ops->commit(input, inputs->config);
		if (!input->ops->remote)
			inputs->local_paths[local_count++] = input->name;
	}
	inputs->local_paths[local_count] = NULL;
	inputs->next.count = 0;
	inputs->owner.next = NULL;
	inputs_log_warnings(inputs);
}

/* A mask that was made from "all" asks only for whatever there is. */
static uint64_t named_classes(const struct inputs *inputs)
{
	struct ktr_source *source;
	struct ktr_error ignored;
	union ktr_value mask;
	uint64_t classes = 0;

	for (size_t i = 0; (source = inputs_source(inputs, i)) != NULL; i++)
		if (ktr_source_get(source, KTR_TUNE_MASK, &mask, NULL) == 0 &&
		    ktr_mask_warn(mask.number, 0, KTR_WHY(&ignored)))
			classes |= mask.number;
	return classes;
}

void inputs_warn(const struct inputs *inputs, struct warnings *warnings)
{
	const bool chosen = config_has(inputs->config, OPTION_SOURCE);
	const uint64_t classes = named_classes(inputs) & ktr_kernel_classes() &
				 ~(chosen ? SHARED_CLASSES : 0);
	char buffer[KTR_BITS_TEXT_BYTES];
	struct ktr_text names = ktr_text_over(buffer, sizeof(buffer));

	if (classes == 0 || list_has_device(&inputs->current) ||
	    list_find(&inputs->current, KTR_TRACEFS_NAME) != NULL)
		return;
	ktr_bits_print(classes, &names);
	if (chosen)
		warnings_add(warnings,
			     "the mask has %s, but no source reads the kernel; "
			     "add the source " KTR_DEVICE_PATH
			     " or, on Linux, tracefs",
			     ktr_text_string(&names));
	else
		warnings_add(warnings,
			     "the mask has %s, but no source reads the kernel; "
			     "load the module or make tracefs "
			     "usable, and restart ktrd: %s",
			     ktr_text_string(&names), inputs->no_tracefs.text);
}

void inputs_log_warnings(const struct inputs *inputs)
{
	struct warnings warnings = { 0 };

	inputs_warn(inputs, &warnings);
	warnings_log(&warnings);
}

struct input *inputs_at(const struct inputs *inputs, size_t index)
{
	return index < inputs->current.count ? inputs->current.items[index]
					     : NULL;
}

struct ktr_source *inputs_source(const struct inputs *inputs, size_t index)
{
	for (size_t i = 0; i < inputs->current.count; i++)
		if (inputs->current.items[i]->source != NULL && index-- == 0)
			return inputs->current.items[i]->source;
	return NULL;
}

void inputs_status(struct inputs *inputs, Ktr__Pb__Status *status)
{
	for (size_t i = 0; i < inputs->current.count; i++)
		inputs->messages[i] = input_report(inputs->current.items[i]);
	status->sources = inputs->messages;
	status->n_sources = inputs->current.count;
}

void inputs_note_shutdown(struct inputs *inputs)
{
	inputs->owner.shutting_down = true;
}

void inputs_stop(struct inputs *inputs, void (*stopped)(void *context),
		 void *context)
{
	inputs->stopped = stopped;
	inputs->stopped_context = context;
	for (size_t i = 0; i < inputs->current.count; i++) {
		struct input *input = inputs->current.items[i];

		if (input->state == INPUT_RUNNING)
			input->ops->stop(input);
	}
	if (inputs->last_boot != NULL)
		input_last_boot_stop(inputs->last_boot);
	inputs_finished_cb(inputs);
}

struct inputs *inputs_new(struct context *context)
{
	struct inputs *inputs = calloc(1, sizeof(*inputs));

	if (inputs != NULL) {
		inputs->owner =
			(struct input_owner){ .context = context,
					      .finished = inputs_finished_cb,
					      .argument = inputs };
		context->source_paths = inputs->local_paths;
	}
	return inputs;
}

void inputs_free(struct inputs *inputs)
{
	if (inputs == NULL)
		return;
	inputs_abandon(inputs);
	input_last_boot_close(inputs->last_boot);
	for (size_t i = 0; i < inputs->current.count; i++)
		input_close(inputs->current.items[i]);
	for (size_t i = 0; i < inputs->retiring.count; i++)
		input_close(inputs->retiring.items[i]);
	free(inputs);
}
