/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file publishes kernel/core/policy.h's settings when a user changes them,
 * a rule ends, or a module comes or goes. A module's data is searched for sites
 * once, before any of its code has run: later that data could hold anything,
 * even a forged marker.
 */
#include "kernel/linux/steering.h"

#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/uaccess.h>
#include <linux/workqueue.h>

#include "kernel/core/mask.h"
#include "kernel/linux/compat.h"
#include "kernel/linux/gate.h"
#include "kernel/linux/provider.h"

/* A timer cannot hold every duration, so a long one is waited for in parts. */
#define WAIT_MAX_NS (3600 * NSEC_PER_SEC)

struct traced_module {
	struct ktr_policy_module listed;
	struct ktr_site *sites[];
};

/* The lock guards the policy, the gate, the providers and `running`. */
static DEFINE_MUTEX(steering_lock);
struct ktr_policy ktr_steering_policy;
static struct ktr_policy *const policy = &ktr_steering_policy;
static struct hrtimer end_timer;
static bool running;

/* When a task's process began. The caller is in a read section of RCU. */
static uint64_t born_ns(const struct task_struct *task)
{
	/* A thread that has been reaped may have outlived its leader. */
	return pid_alive(task) ? task->group_leader->start_time
			       : task->start_time;
}

static bool has_process(uint32_t pid, uint64_t by_ns)
{
	const struct task_struct *task;
	bool found;

	rcu_read_lock();
	task = pid_task(find_pid_ns((int)pid, &init_pid_ns), PIDTYPE_TGID);
	found = task && born_ns(task) <= by_ns;
	rcu_read_unlock();
	return found;
}

static noinline bool decide(const struct task_struct *task,
			    const struct ktr_site *site, uint64_t classes)
{
	unsigned long flags;
	bool on;

	raw_local_irq_save(flags);
	on = ktr_policy_takes(policy, site, classes, task->tgid, born_ns(task));
	raw_local_irq_restore(flags);
	return on;
}

static __always_inline bool ask(const struct task_struct *task,
				const struct ktr_site *site, uint64_t classes)
{
	const enum ktr_site_state state =
		ktr_policy_state(policy, site, task->tgid);

	return state == KTR_SITE_ASK ? decide(task, site, classes)
				     : state == KTR_SITE_ON;
}

bool ktr_site_ask(const struct ktr_site *site, uint64_t classes)
{
	return ask(current, site, classes);
}
EXPORT_SYMBOL_GPL(ktr_site_ask);

bool ktr_steering_takes(const struct task_struct *task,
			const struct ktr_site *site)
{
	return ask(task, site, site->classes);
}

static struct ktr_policy_settings *take_draft(void)
{
	return ktr_policy_draft(policy, ktime_get_ns(), has_process);
}

/* The classes of this module's own sites that may record. */
static uint64_t provided(const struct ktr_policy_settings *draft)
{
	const struct ktr_policy_module *own =
		*ktr_policy_link(policy, THIS_MODULE);
	uint64_t classes = 0;

	for (size_t i = 0; own && i < own->count; i++)
		classes |= ktr_policy_open_at(
			policy, draft, own->sites[i]->classes,
			own->sites[i]->file, own->sites[i]->line);
	return classes;
}

static void set_timer(void)
{
	const uint64_t wait_ns = ktr_policy_wait_ns(policy, ktime_get_ns());

	if (running && wait_ns != KTR_RULE_FOR_EVER)
		hrtimer_start(&end_timer, min_t(u64, wait_ns, WAIT_MAX_NS),
			      HRTIMER_MODE_REL);
}

static void publish(const struct ktr_policy_settings *draft)
{
	ktr_gate_set_mask(ktr_policy_publish(policy, draft));
	/* decide keeps interrupts off, so it ends before this IPI is taken. */
	kick_all_cpus_sync();
	set_timer();
}

/* Publishes a draft, unless the providers that it needs cannot be attached. */
static int try_to_publish(const struct ktr_policy_settings *draft,
			  struct ktr_text *why)
{
	const int error = ktr_providers_attach(provided(draft), why);

	if (!error)
		publish(draft);
	ktr_providers_keep(provided(ktr_policy_in_force(policy)));
	return error;
}

/* For the changes that cannot be refused. */
static void publish_anyway(const struct ktr_policy_settings *draft)
{
	char reason[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(reason, sizeof(reason));

	if (try_to_publish(draft, &why) == 0)
		return;
	pr_err("%s, so its events will be missing\n", ktr_text_string(&why));
	publish(draft);
}

int ktr_steering_set_mask(const struct ktr_mask *mask, struct ktr_text *why)
{
	struct ktr_policy_settings *draft;
	int error;

	mutex_lock(&steering_lock);
	draft = take_draft();
	ktr_policy_set_mask(draft, mask);
	error = try_to_publish(draft, why);
	mutex_unlock(&steering_lock);
	return error;
}

int ktr_steering_switch(const struct ktr_rule *rule, struct ktr_text *why)
{
	struct ktr_policy_settings *draft;
	int error;

	mutex_lock(&steering_lock);
	draft = take_draft();
	error = ktr_policy_apply(draft, rule, has_process, why);
	if (!error)
		error = try_to_publish(draft, why);
	mutex_unlock(&steering_lock);
	return error;
}

static void end_rules(struct work_struct *work)
{
	const struct ktr_policy_settings *draft;

	mutex_lock(&steering_lock);
	draft = take_draft();
	if (draft->rules.count != ktr_policy_in_force(policy)->rules.count)
		publish_anyway(draft);
	else
		set_timer();
	mutex_unlock(&steering_lock);
}

static DECLARE_WORK(end_work, end_rules);

/* A delayed work would do without this, but may be an eighth late. */
static enum hrtimer_restart on_end_timer(struct hrtimer *timer)
{
	schedule_work(&end_work);
	return HRTIMER_NORESTART;
}

/*
 * Hands a list to the caller if it fits, and frees it. The lock is not held,
 * since the copy may wait for a page.
 */
static int hand_over(struct ktr_list_request *request, void *list, size_t bytes)
{
	const bool failed =
		bytes <= request->capacity &&
		copy_to_user(u64_to_user_ptr(request->address), list, bytes);

	request->bytes = bytes;
	kvfree(list);
	return failed ? -EFAULT : 0;
}

int ktr_steering_list_rules(struct ktr_list_request *request)
{
	struct ktr_rules *rules = kvmalloc(sizeof(*rules), GFP_KERNEL);

	if (!rules)
		return -ENOMEM;
	mutex_lock(&steering_lock);
	*rules = ktr_policy_in_force(policy)->rules;
	mutex_unlock(&steering_lock);
	request->now_ns = ktime_get_ns();
	return hand_over(request, rules, sizeof(*rules));
}

int ktr_steering_list_sites(struct ktr_list_request *request)
{
	struct ktr_site_packer measure = { 0 }, packer = { 0 };

	mutex_lock(&steering_lock);
	ktr_policy_pack(policy, &measure);
	packer.capacity = measure.bytes;
	packer.to = kvzalloc(measure.bytes, GFP_KERNEL);
	if (packer.to)
		ktr_policy_pack(policy, &packer);
	mutex_unlock(&steering_lock);
	return packer.to ? hand_over(request, packer.to, measure.bytes)
			 : -ENOMEM;
}

/* Counts a module's sites, and stores them if there is a place. */
static size_t find_sites(const struct module *module, struct ktr_site **sites)
{
	const struct ktr_module_data data = ktr_module_data(module);
	size_t count = 0;

	for (struct ktr_site *site = ktr_site_next(data.start, data.end); site;
	     site = ktr_site_next(site + 1, data.end), count++)
		if (sites)
			sites[count] = site;
	return count;
}

/* Returns whether the module defines any class. */
static bool add_classes(const struct module *module)
{
	const struct ktr_module_data data = ktr_module_data(module);
	bool any = false;

	for (void *at = data.start; at + sizeof(struct ktr_class) <= data.end;
	     at += sizeof(uint64_t)) {
		struct ktr_class *found = at;
		char reason[KTR_WHY_BYTES];
		struct ktr_text why;

		if (READ_ONCE_NOCHECK(found->marker) != KTR_CLASS_MARKER)
			continue;
		any = true;
		why = ktr_text_over(reason, sizeof(reason));
		if (!ktr_policy_add_class(policy, found, &why))
			pr_warn("%s: %s\n", module->name,
				ktr_text_string(&why));
	}
	return any;
}

static int add_module(const struct module *module)
{
	const size_t count = find_sites(module, NULL);
	struct traced_module *added;

	if (!add_classes(module) && count == 0)
		return 0;
	added = kvzalloc(struct_size(added, sites, count), GFP_KERNEL);
	if (!added)
		return -ENOMEM;
	added->listed = (struct ktr_policy_module){
		.next = policy->modules,
		.owner = module,
		.sites = added->sites,
		.count = find_sites(module, added->sites),
	};
	policy->modules = &added->listed;
	publish_anyway(take_draft());
	return 0;
}

static void remove_module(const void *module)
{
	struct ktr_policy_module **link = ktr_policy_link(policy, module);
	struct ktr_policy_module *removed = *link;

	if (!removed)
		return;
	*link = removed->next;
	kvfree(container_of(removed, struct traced_module, listed));
	publish_anyway(take_draft());
}

/* A module comes before its init function, and goes after its exit function. */
static int on_module(struct notifier_block *block, unsigned long state,
		     void *module)
{
	int error = 0;

	mutex_lock(&steering_lock);
	if (state == MODULE_STATE_COMING)
		error = add_module(module);
	else if (state == MODULE_STATE_GOING)
		remove_module(module);
	mutex_unlock(&steering_lock);
	return notifier_from_errno(error);
}

static struct notifier_block module_block = { .notifier_call = on_module };

int ktr_steering_start(void)
{
	int error;

	ktr_hrtimer_setup(&end_timer, on_end_timer);
	running = true;
	error = add_module(THIS_MODULE);
	return error ?: register_module_notifier(&module_block);
}

void ktr_steering_stop(void)
{
	unregister_module_notifier(&module_block);
	mutex_lock(&steering_lock);
	running = false;
	mutex_unlock(&steering_lock);
	hrtimer_cancel(&end_timer);
	cancel_work_sync(&end_work);
	/* One that only defines a class does not keep this module loaded. */
	while (policy->modules) {
		struct ktr_policy_module *removed = policy->modules;

		policy->modules = removed->next;
		kvfree(container_of(removed, struct traced_module, listed));
	}
	ktr_gate_set_mask(0);
	ktr_providers_keep(0);
}
