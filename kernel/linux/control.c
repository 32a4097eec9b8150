/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/linux/control.h"

#include <linux/moduleparam.h>
#include <linux/mutex.h>

#include "kernel/core/mask.h"
#include "kernel/core/tunable.h"
#include "kernel/linux/gate.h"
#include "kernel/linux/provider.h"
#include "kernel/linux/rings.h"

struct setting {
	bool present;
	/* Makes a checked value take effect, or changes nothing. */
	int (*apply)(const union ktr_value *value, struct ktr_text *why);
	/* Optional: brings a default or suggestion within what `apply` accepts.
	 */
	void (*fit)(union ktr_value *value);
};

static DEFINE_MUTEX(control_lock);
static union ktr_value values[KTR_TUNABLES];
static bool chosen[KTR_TUNABLES]; /* by a user, so suggestions are ignored */
static bool started;

static void warn_of_mask(uint64_t mask)
{
	char line[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(line, sizeof(line));

	if (ktr_mask_warn(mask, KTR_COMPILE, &why))
		pr_warn("debug.ktr.mask: %s\n", ktr_text_string(&why));
}

static int apply_mask(const union ktr_value *value, struct ktr_text *why)
{
	const int error = ktr_providers_attach(value->number, why);

	if (!error) {
		ktr_gate_set_mask(value->number);
		warn_of_mask(value->number);
	}
	ktr_providers_keep(ktr_gate_mask);
	return error;
}

static int apply_cpumask(const union ktr_value *value, struct ktr_text *why)
{
	ktr_gate_set_cpumask(&value->cpus);
	return 0;
}

static int apply_entries(const union ktr_value *value, struct ktr_text *why)
{
	return ktr_rings_resize(value->number, why);
}

static void fit_entries(union ktr_value *value)
{
	const uint64_t most = max(ktr_rings_entries_max(), 1U);

	value->number = min(value->number, most);
}

static const struct setting settings[KTR_TUNABLES] = {
	[KTR_TUNE_VERSION] = { true },
	[KTR_TUNE_COMPILE] = { true },
	[KTR_TUNE_MASK] = { true, apply_mask },
	[KTR_TUNE_CPUMASK] = { true, apply_cpumask },
	[KTR_TUNE_ENTRIES] = { true, apply_entries, fit_entries },
};

static int report(enum ktr_tunable tunable, int error, struct ktr_text *why)
{
	if (error)
		pr_err("debug.ktr.%s: %s\n", ktr_tunable_name(tunable),
		       ktr_text_string(why));
	return error;
}

static int change(enum ktr_tunable tunable, union ktr_value *value,
		  bool suggested, struct ktr_text *why)
{
	const struct setting *setting = &settings[tunable];
	int error = ktr_tunable_check(tunable, value, why);

	if (error || (suggested && chosen[tunable]))
		return error;
	if (suggested && setting->fit)
		setting->fit(value);
	if (started)
		error = setting->apply(value, why);
	if (error)
		return error;
	values[tunable] = *value;
	chosen[tunable] = !suggested;
	return 0;
}

bool ktr_control_has(uint32_t tunable)
{
	return ktr_tunable_exists(tunable) && settings[tunable].present;
}

int ktr_control_get(uint32_t tunable, union ktr_value *value)
{
	if (!ktr_control_has(tunable))
		return -EOPNOTSUPP;
	mutex_lock(&control_lock);
	*value = values[tunable];
	mutex_unlock(&control_lock);
	return 0;
}

int ktr_control_set(uint32_t tunable, union ktr_value *value, uint32_t flags)
{
	char reason[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(reason, sizeof(reason));
	int error;

	if (!ktr_control_has(tunable))
		return -EOPNOTSUPP;
	if (!settings[tunable].apply)
		return -EPERM;
	if (flags & ~KTR_TUNE_SUGGEST)
		return -EINVAL;
	mutex_lock(&control_lock);
	error = change(tunable, value, flags & KTR_TUNE_SUGGEST, &why);
	mutex_unlock(&control_lock);
	return report(tunable, error, &why);
}

int ktr_control_set_text(enum ktr_tunable tunable, const char *text,
			 size_t bytes)
{
	char reason[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(reason, sizeof(reason));
	union ktr_value value = { .path = "" };
	const int error = ktr_tunable_parse(tunable, text, bytes, &value, &why);

	if (error)
		return report(tunable, error, &why);
	return ktr_control_set(tunable, &value, 0);
}

/* Parameters have no file in sysfs, so this runs only before the start. */
static int set_parameter(const char *text, const struct kernel_param *parameter)
{
	return ktr_control_set_text((uintptr_t)parameter->arg, text,
				    strlen(text));
}

static const struct kernel_param_ops parameter_ops = { .set = set_parameter };

#define PARAMETER(name, tunable)                                     \
	module_param_cb(name, &parameter_ops, (void *)(tunable), 0); \
	MODULE_PARM_DESC(name, "the starting value of debug.ktr." #name)

PARAMETER(mask, KTR_TUNE_MASK);
PARAMETER(cpumask, KTR_TUNE_CPUMASK);
PARAMETER(entries, KTR_TUNE_ENTRIES);

static int start_one(enum ktr_tunable tunable)
{
	char reason[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(reason, sizeof(reason));

	if (!chosen[tunable]) {
		ktr_tunable_default(tunable, &values[tunable]);
		if (settings[tunable].fit)
			settings[tunable].fit(&values[tunable]);
	}
	if (!settings[tunable].apply)
		return 0;
	return report(tunable, settings[tunable].apply(&values[tunable], &why),
		      &why);
}

int ktr_control_start(void)
{
	int error = 0;

	/* Backwards, so that the rings exist before the masks let events in. */
	for (int tunable = KTR_TUNABLES - 1; tunable >= 0 && !error; tunable--)
		error = start_one(tunable);
	started = true;
	return error;
}

void ktr_control_stop(void)
{
	ktr_gate_set_mask(0);
	ktr_providers_keep(0);
	tracepoint_synchronize_unregister();
	ktr_rings_destroy();
}
