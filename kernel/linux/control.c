/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file keeps the tunables' values under one mutex, and a table gives the
 * function that makes each take effect. Module parameters arrive before the
 * rings exist, so they are only stored, and ktr_control_start applies them in a
 * safe order.
 */
#include "kernel/linux/control.h"

#include <linux/moduleparam.h>
#include <linux/mutex.h>
#include <linux/reboot.h>
#include <linux/tracepoint.h>

#include "kernel/core/mask.h"
#include "kernel/core/tunable.h"
#include "kernel/linux/alq_writer.h"
#include "kernel/linux/crash.h"
#include "kernel/linux/gate.h"
#include "kernel/linux/rings.h"
#include "kernel/linux/steering.h"
#include "kernel/linux/verbose.h"

struct setting {
	/* Makes a checked value take effect, or changes nothing. */
	int (*apply)(const union ktr_value *value, struct ktr_text *why);
	/* Optional: lowers a default or suggestion to what `apply` accepts. */
	void (*fit)(union ktr_value *value);
	const uint64_t *counter; /* if set, reading gives this */
};

static DEFINE_MUTEX(control_lock);
static union ktr_value values[KTR_TUNABLES];
static bool chosen[KTR_TUNABLES]; /* by a user, so suggestions are ignored */
static bool started, early;

static void warn_of_mask(uint64_t mask)
{
	char line[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(line, sizeof(line));

	if (ktr_mask_warn(mask, KTR_COMPILE, &why))
		pr_warn("debug.ktr.mask: %s\n", ktr_text_string(&why));
}

static int apply_mask(const union ktr_value *value, struct ktr_text *why)
{
	const int error = ktr_steering_set_mask(&value->mask, why);

	if (!error) {
		warn_of_mask(ktr_mask_gate(&value->mask));
		ktr_crash_thaw();
	}
	return error;
}

static int apply_cpumask(const union ktr_value *value, struct ktr_text *why)
{
	ktr_gate_set_cpumask(&value->cpus);
	return 0;
}

static int apply_entries(const union ktr_value *value, struct ktr_text *why)
{
	return ktr_rings_resize(KTR_SET_TRACE, value->number, why);
}

static int apply_clear(const union ktr_value *value, struct ktr_text *why)
{
	if (value->number != 0)
		ktr_rings_clear();
	return 0;
}

static int apply_verbose(const union ktr_value *value, struct ktr_text *why)
{
	return ktr_verbose_set(value->number, why);
}

static int apply_alq_enable(const union ktr_value *value, struct ktr_text *why)
{
	if (value->number != 0)
		return ktr_alq_start(values[KTR_TUNE_ALQ_FILE].path,
				     values[KTR_TUNE_ALQ_DEPTH].number, why);
	ktr_alq_stop();
	return 0;
}

static int apply_alq_max(const union ktr_value *value, struct ktr_text *why)
{
	ktr_atomic_store(&ktr_alq_writer.max, value->number);
	return 0;
}

/* The next enable makes the rings, but a size that cannot be is refused now. */
static int apply_alq_depth(const union ktr_value *value, struct ktr_text *why)
{
	return ktr_rings_check(KTR_SET_ALQ, value->number, why);
}

static void fit_set(enum ktr_set set, union ktr_value *value)
{
	const uint64_t most = max(ktr_rings_entries_max(set), 1U);

	value->number = min(value->number, most);
}

static void fit_entries(union ktr_value *value)
{
	fit_set(KTR_SET_TRACE, value);
}

static void fit_alq_depth(union ktr_value *value)
{
	fit_set(KTR_SET_ALQ, value);
}

static const struct setting settings[KTR_TUNABLES] = {
	[KTR_TUNE_MASK] = { apply_mask },
	[KTR_TUNE_CPUMASK] = { apply_cpumask },
	[KTR_TUNE_ENTRIES] = { apply_entries, fit_entries },
	[KTR_TUNE_CLEAR] = { apply_clear },
	[KTR_TUNE_VERBOSE] = { apply_verbose },
	[KTR_TUNE_ALQ_ENABLE] = { apply_alq_enable },
	[KTR_TUNE_ALQ_MAX] = { apply_alq_max },
	[KTR_TUNE_ALQ_DEPTH] = { apply_alq_depth, fit_alq_depth },
	[KTR_TUNE_ALQ_FAILED] = { .counter = &ktr_alq_writer.failed },
	[KTR_TUNE_ALQ_CNT] = { .counter = &ktr_alq_writer.count },
};

static int report(enum ktr_tunable tunable, int error, struct ktr_text *why)
{
	if (error)
		pr_err("debug.ktr.%s: %s\n", ktr_tunable_name(tunable),
		       ktr_text_string(why));
	return error;
}

/* Checks, applies and stores a value. The caller holds control_lock. */
static int change(enum ktr_tunable tunable, union ktr_value *value,
		  bool suggested, struct ktr_text *why)
{
	const struct setting *setting = &settings[tunable];
	int error = ktr_tunable_check(tunable, value, why);

	if (error || (suggested && chosen[tunable]))
		return error;
	if (suggested && setting->fit)
		setting->fit(value);
	if (tunable == KTR_TUNE_ALQ_ENABLE)
		value->number = value->number != 0;
	if (started && setting->apply)
		error = setting->apply(value, why);
	/* Clearing is an action, and always reads as 0. */
	if (error || tunable == KTR_TUNE_CLEAR)
		return error;
	values[tunable] = *value;
	chosen[tunable] = !suggested;
	return 0;
}

bool ktr_control_has(uint32_t tunable)
{
	return ktr_tunable_exists(tunable);
}

int ktr_control_get(uint32_t tunable, union ktr_value *value)
{
	if (!ktr_control_has(tunable))
		return -EOPNOTSUPP;
	mutex_lock(&control_lock);
	*value = values[tunable];
	if (settings[tunable].counter)
		value->number = ktr_atomic_load(settings[tunable].counter);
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
	if (!ktr_tunable_writable(tunable))
		return -EPERM;
	if (flags & ~KTR_TUNE_SUGGEST)
		return -EINVAL;
	mutex_lock(&control_lock);
	error = change(tunable, value, flags & KTR_TUNE_SUGGEST, &why);
	mutex_unlock(&control_lock);
	return report(tunable, error, &why);
}

/* A loaded class may be named though it is spelt much like a built-in one. */
static bool has_class(void *unused, const char *name)
{
	return ktr_policy_has_class(&ktr_steering_policy, name);
}

static int parse(enum ktr_tunable tunable, const char *text, size_t bytes,
		 union ktr_value *value, struct ktr_text *why)
{
	static const struct ktr_known_classes known = { .has = has_class };

	if (tunable != KTR_TUNE_MASK)
		return ktr_tunable_parse(tunable, text, bytes, value, why);
	return ktr_mask_parse_known(text, bytes, &known, &value->mask, why);
}

int ktr_control_set_text(enum ktr_tunable tunable, const char *text,
			 size_t bytes)
{
	char reason[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(reason, sizeof(reason));
	union ktr_value value = { .path = "" };
	const int error = parse(tunable, text, bytes, &value, &why);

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
PARAMETER(verbose, KTR_TUNE_VERBOSE);
PARAMETER(alq_file, KTR_TUNE_ALQ_FILE);
PARAMETER(alq_enable, KTR_TUNE_ALQ_ENABLE);
PARAMETER(alq_max, KTR_TUNE_ALQ_MAX);
PARAMETER(alq_depth, KTR_TUNE_ALQ_DEPTH);

static int set_early(const char *text, const struct kernel_param *parameter)
{
	early = true;
	return ktr_control_set_text(KTR_TUNE_MASK, text, strlen(text));
}

static const struct kernel_param_ops early_ops = { .set = set_early };
module_param_cb(early, &early_ops, NULL, 0);
MODULE_PARM_DESC(early, "classes to record from now on, in the largest rings");

/*
 * Makes room for a boot's events. The size counts as chosen, because ktrd
 * suggests a smaller one before it has read them.
 */
static void take_most_entries(void)
{
	values[KTR_TUNE_ENTRIES].number = KTR_ENTRIES_MAX;
	fit_entries(&values[KTR_TUNE_ENTRIES]);
	chosen[KTR_TUNE_ENTRIES] = true;
}

static int on_shutdown(struct notifier_block *block, unsigned long action,
		       void *command)
{
	mutex_lock(&control_lock);
	ktr_alq_stop();
	values[KTR_TUNE_ALQ_ENABLE].number = 0;
	mutex_unlock(&control_lock);
	return NOTIFY_DONE;
}

/*
 * The low priority closes the ALQ file after the usual reboot notifiers, which
 * may trace. Devices stop only after all notifiers, so the disk still works.
 */
static struct notifier_block shutdown_block = { .notifier_call = on_shutdown,
						.priority = -1 };

static void take_default(enum ktr_tunable tunable)
{
	ktr_tunable_default(tunable, &values[tunable]);
	if (settings[tunable].fit)
		settings[tunable].fit(&values[tunable]);
}

static int start_one(enum ktr_tunable tunable)
{
	char reason[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(reason, sizeof(reason));

	return report(tunable, settings[tunable].apply(&values[tunable], &why),
		      &why);
}

int ktr_control_start(void)
{
	/* Everything is ready before the mask lets events in. */
	static const enum ktr_tunable order[] = {
		KTR_TUNE_ENTRIES,    KTR_TUNE_ALQ_DEPTH, KTR_TUNE_ALQ_MAX,
		KTR_TUNE_ALQ_ENABLE, KTR_TUNE_VERBOSE,	 KTR_TUNE_CPUMASK,
		KTR_TUNE_MASK,
	};
	int error = ktr_steering_start();

	if (early && !chosen[KTR_TUNE_ENTRIES])
		take_most_entries();
	for (int tunable = 0; tunable < KTR_TUNABLES; tunable++)
		if (!chosen[tunable])
			take_default(tunable);
	for (size_t i = 0; i < ARRAY_SIZE(order) && !error; i++)
		error = start_one(order[i]);
	started = true;
	register_reboot_notifier(&shutdown_block);
	return error;
}

void ktr_control_stop(void)
{
	unregister_reboot_notifier(&shutdown_block);
	ktr_steering_stop();
	tracepoint_synchronize_unregister();
	ktr_alq_stop();
	ktr_verbose_set(0, NULL);
	ktr_rings_destroy();
}
