/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file compares two configurations, writes the masks that differ, and
 * names the option in any error.
 */
#include "daemon/input/masks.h"

#include <string.h>

#include "daemon/base/log.h"
#include "kernel/core/mask.h"

static int set_mask(struct ktr_source *source, const struct config *config,
		    enum option_id id, const union ktr_value *value,
		    struct ktr_error *error)
{
	const int status = ktr_source_set(
		source, id == OPTION_MASK ? KTR_TUNE_MASK : KTR_TUNE_CPUMASK,
		value, 0, error);

	return status == 0 ? 0
			   : config_blame(config, id, config->lines[id], status,
					  error);
}

/* Warns of classes in `mask` that the source was compiled without. */
static void warn_of_missing_classes(struct ktr_source *source, uint64_t mask)
{
	struct ktr_error warning;
	union ktr_value compile;

	if (ktr_source_get(source, KTR_TUNE_COMPILE, &compile, NULL) == 0 &&
	    ktr_mask_warn(mask, compile.number, KTR_WHY(&warning)))
		log_warning("%s: %s", ktr_source_path(source), warning.text);
}

/* Any name may be a program's, so a mistyped one can only be pointed out. */
static void note_own_classes(const struct ktr_source *source,
			     const struct ktr_mask *mask)
{
	struct ktr_class_list names = { 0 };

	for (uint32_t i = 0; i < mask->count; i++)
		ktr_class_list_add(&names, mask->names[i]);
	if (names.bytes > 0)
		log_info("%s: note: the mask's '%.*s' is not built in, and "
			 "applies to programs that define such a class",
			 ktr_source_path(source), (int)names.bytes, names.text);
}

bool masks_classes_change(const struct config *config,
			  const struct config *before)
{
	return config_has(config, OPTION_MASK) &&
	       (before == NULL || !config_has(before, OPTION_MASK) ||
		!ktr_mask_equal(&before->mask, &config->mask));
}

static bool cpus_change(const struct config *config,
			const struct config *before)
{
	return config_has(config, OPTION_CPUMASK) &&
	       (before == NULL || !config_has(before, OPTION_CPUMASK) ||
		memcmp(&before->cpumask, &config->cpumask,
		       sizeof(config->cpumask)) != 0);
}

int masks_check(const struct ktr_source *source, const struct config *config,
		const struct config *before, struct ktr_error *error)
{
	const bool cpus = cpus_change(config, before);
	const enum option_id id = cpus ? OPTION_CPUMASK : OPTION_MASK;

	if (ktr_source_is_writable(source) ||
	    !(cpus || masks_classes_change(config, before)))
		return 0;
	ktr_fail(error, -EACCES,
		 "%s: no permission to write; run as its owner, or leave its "
		 "masks alone",
		 ktr_source_path(source));
	return config_blame(config, id, config->lines[id], -EACCES, error);
}

/* The CPU mask is set first, so that nothing is recorded on the wrong CPUs. */
int masks_apply(struct ktr_source *source, const struct config *config,
		const struct config *before, struct ktr_error *error)
{
	union ktr_value value = { .cpus = config->cpumask };
	int status = 0;

	if (cpus_change(config, before))
		status =
			set_mask(source, config, OPTION_CPUMASK, &value, error);
	value = (union ktr_value){ .mask = config->mask };
	if (status == 0 && masks_classes_change(config, before)) {
		note_own_classes(source, &config->mask);
		status = set_mask(source, config, OPTION_MASK, &value, error);
		if (status == 0)
			warn_of_missing_classes(source,
						ktr_mask_gate(&config->mask));
	}
	return status;
}
