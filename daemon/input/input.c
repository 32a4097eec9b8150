/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file has the operations that are the same for every kind of input. They
 * use only struct input and its operations table.
 */
#include "daemon/input/input.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/input/masks.h"
#include "proto/ring/switch.h"
#include "proto/ring/tune.h"

void input_close(struct input *input)
{
	ktr_rules_free(input->message.rules, input->message.n_rules);
	input->ops->close(input);
}

int input_reload_masks(struct input *input, const struct config *config,
		       const struct config *before, struct ktr_error *error)
{
	return masks_apply(input->source, config, before, error);
}

static struct input_masks read_masks(const struct input *input)
{
	struct input_masks masks = { .saved = false };

	masks.saved = input->source != NULL &&
		      ktr_source_get(input->source, KTR_TUNE_MASK,
				     &masks.classes, NULL) == 0 &&
		      ktr_source_get(input->source, KTR_TUNE_CPUMASK,
				     &masks.cpus, NULL) == 0;
	return masks;
}

void input_save_masks(struct input *input)
{
	input->former = read_masks(input);
	if (input->former.saved)
		(void)ktr_source_rules(input->source, &input->former.rules,
				       &input->former.now_ns, NULL);
}

/* Setting the mask has ended the class rules, so all are made again in order.
 */
static int restore_rules(struct ktr_source *source,
			 const struct input_masks *former,
			 struct ktr_error *error)
{
	struct ktr_rule rule = { .action = KTR_RULE_REMOVE_ALL };
	int status = former->rules.count > 0
			     ? ktr_source_switch(source, &rule, error)
			     : 0;

	for (uint32_t i = 0; status == 0 && i < former->rules.count; i++) {
		rule = former->rules.rules[i];
		if (rule.duration_ns != 0)
			rule.duration_ns =
				ktr_rule_left_ns(&rule, former->now_ns);
		status = ktr_source_switch(source, &rule, error);
	}
	return status;
}

void input_revert_masks(struct input *input)
{
	const struct input_masks former = input->former;
	const struct input_masks now = read_masks(input);
	const bool classes_differ =
		!ktr_mask_equal(&now.classes.mask, &former.classes.mask);
	struct ktr_error error;
	int status = 0;

	input->former.saved = false;
	if (!former.saved)
		return;
	if (classes_differ)
		status = ktr_source_set(input->source, KTR_TUNE_MASK,
					&former.classes, 0, &error);
	if (status == 0 && memcmp(&now.cpus.cpus, &former.cpus.cpus,
				  sizeof(now.cpus.cpus)) != 0)
		status = ktr_source_set(input->source, KTR_TUNE_CPUMASK,
					&former.cpus, 0, &error);
	if (status == 0 && classes_differ)
		status = restore_rules(input->source, &former, &error);
	if (status != 0)
		log_error("cannot put back the masks: %s", error.text);
}

/* Returns the value of a numeric tunable, or 0 if it cannot be read. */
static uint64_t read_number(const struct input *input, enum ktr_tunable tunable)
{
	union ktr_value value;
	struct ktr_error ignored;

	return ktr_source_get(input->source, tunable, &value, &ignored) == 0
		       ? value.number
		       : 0;
}

static void report_tunables(struct input *input, Ktr__Pb__SourceStatus *message)
{
	const struct ktr_source_mode mode = ktr_source_mode(input->source);
	struct ktr_text cpumask =
		ktr_text_over(input->cpumask, sizeof(input->cpumask));
	union ktr_value value;
	struct ktr_error ignored;
	uint32_t others;

	(void)ktr_source_mask_in_force(input->source, &value.mask, &others,
				       &ignored);
	message->mask = value.mask.bits;
	message->named_mask =
		ktr_mask_named_field(&value.mask, input->named_mask);
	(void)ktr_rules_report(input->source, &message->rules,
			       &message->n_rules, &ignored);
	message->compile = read_number(input, KTR_TUNE_COMPILE);
	message->entries = read_number(input, KTR_TUNE_ENTRIES);
	if (ktr_source_get(input->source, KTR_TUNE_CPUMASK, &value, &ignored) ==
	    0)
		ktr_cpumask_print(&value.cpus, &cpumask);
	message->cpumask = (char *)ktr_text_string(&cpumask);
	message->mode = (char *)mode.name;
	message->warning = (char *)mode.warning;
}

Ktr__Pb__SourceStatus *input_report(struct input *input)
{
	Ktr__Pb__SourceStatus *message = &input->message;

	ktr__pb__tally__init(&input->tally_message);
	ktr_message_set_tally(&input->tally_message, &input->tally);
	ktr_rules_free(message->rules, message->n_rules);
	ktr__pb__source_status__init(message);
	message->path = (char *)input->name;
	message->remote = input->ops->remote;
	message->tally = &input->tally_message;
	message->streams = input->streams;
	message->error = ktr_message_text(input->error.text);
	if (input->source != NULL)
		report_tunables(input, message);
	if (input->ops->report != NULL)
		input->ops->report(input, message);
	return message;
}
