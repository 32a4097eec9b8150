/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An adapter is a kind of source whose operations call those of its owner. The
 * owner has only a mask, so the adapter keeps the class rules, and gives it the
 * mask that results.
 */
#include "proto/ring/adapter.h"

#include <stdlib.h>
#include <string.h>

#include "kernel/core/rule.h"
#include "kernel/user/os.h"
#include "proto/ring/rule_message.h"
#include "proto/ring/source_internal.h"

struct adapter {
	struct ktr_source source;
	struct ktr_adapted owner;
	struct ktr_mask mask; /* as it was set */
	struct ktr_rules rules;
};

/* Keeps the mask and the rules, if the owner takes what they amount to. */
static int adapter_use(struct adapter *adapter, const struct ktr_mask *mask,
		       const struct ktr_rules *rules, struct ktr_error *error)
{
	union ktr_value value = { .mask = *mask };
	int status;

	(void)ktr_mask_apply_rules(&value.mask, rules);
	status = adapter->owner.set(adapter->owner.context, KTR_TUNE_MASK,
				    &value, error);
	if (status == 0) {
		memmove(&adapter->mask, mask, sizeof(*mask));
		adapter->rules = *rules;
	}
	return status;
}

static int adapter_change(struct adapter *adapter, const struct ktr_mask *mask,
			  const struct ktr_rule *rule, struct ktr_error *error)
{
	struct ktr_rules rules = adapter->rules;
	struct ktr_error why;
	const int status = ktr_rules_apply(&rules, rule, mask,
					   ktr_os_stamp(KTR_CLOCK_MONOTONIC),
					   KTR_WHY(&why));

	return status != 0 ? ktr_fail(error, status, "%s: %s",
				      adapter->source.path, why.text)
			   : adapter_use(adapter, mask, &rules, error);
}

static int adapter_get(struct ktr_source *source, enum ktr_tunable tunable,
		       union ktr_value *value, struct ktr_error *error)
{
	const struct adapter *adapter = (struct adapter *)source;

	if (tunable != KTR_TUNE_MASK)
		return adapter->owner.get(adapter->owner.context, tunable,
					  value, error);
	value->mask = adapter->mask;
	return 0;
}

static int adapter_set(struct ktr_source *source, enum ktr_tunable tunable,
		       const union ktr_value *value, unsigned int flags,
		       struct ktr_error *error)
{
	const struct ktr_rule ending = { .action = KTR_RULE_REMOVE_CLASSES };
	struct adapter *adapter = (struct adapter *)source;

	(void)flags;
	return tunable == KTR_TUNE_MASK
		       ? adapter_change(adapter, &value->mask, &ending, error)
		       : adapter->owner.set(adapter->owner.context, tunable,
					    value, error);
}

static int adapter_rules(struct ktr_source *source, struct ktr_rules *rules,
			 uint64_t *now_ns, struct ktr_error *error)
{
	struct adapter *adapter = (struct adapter *)source;

	*now_ns = ktr_os_stamp(KTR_CLOCK_MONOTONIC);
	*rules = adapter->rules;
	ktr_rules_expire(rules, *now_ns);
	return rules->count != adapter->rules.count
		       ? adapter_use(adapter, &adapter->mask, rules, error)
		       : 0;
}

static int adapter_apply(struct ktr_source *source, const struct ktr_rule *rule,
			 struct ktr_error *error)
{
	struct adapter *adapter = (struct adapter *)source;

	if (!ktr_rule_is_for_classes(rule))
		return ktr_fail(error, -EOPNOTSUPP,
				"%s switches only whole classes, for every "
				"process; give only --class",
				source->path);
	return adapter_change(adapter, &adapter->mask, rule, error);
}

static int adapter_log(struct ktr_source *source,
		       const struct ktr_mask *classes, const char *text,
		       bool *recorded, struct ktr_error *error)
{
	(void)classes;
	(void)text;
	*recorded = false;
	return ktr_fail(error, -EOPNOTSUPP,
			"%s takes no markers; give ktrd a ring directory as a "
			"source too",
			source->path);
}

static const struct ktr_source_ops adapter_ops = {
	.kind = KTR_SOURCE_NONE,
	.get = adapter_get,
	.set = adapter_set,
	.log = adapter_log,
	.rules = adapter_rules,
	.apply = adapter_apply,
};

struct ktr_source *ktr_source_adapt(const char *name,
				    const struct ktr_adapted *owner)
{
	struct adapter *adapter = malloc(sizeof(*adapter));

	if (adapter == NULL)
		return NULL;
	*adapter = (struct adapter){ .source = { .ops = &adapter_ops,
						 .path = strdup(name),
						 .fd = -1,
						 .control_fd = -1,
						 .writable = true },
				     .owner = *owner };
	if (adapter->source.path != NULL)
		return &adapter->source;
	free(adapter);
	return NULL;
}
