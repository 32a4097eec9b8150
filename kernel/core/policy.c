/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file asks ktr_rules_decide about every site whenever something changes,
 * so that calls need not. The gate is made from the sites that may record and
 * not from the rules. A rule for a file that the kernel lacks thus costs the
 * kernel nothing.
 */
#include "kernel/core/policy.h"

#include "kernel/core/class_name.h"

/* A kernel tells no module of an exit, so a rule's process is looked for. */
#define PROCESS_CHECK_NS 1000000000ULL

struct ktr_policy_settings *ktr_policy_draft(struct ktr_policy *policy,
					     uint64_t now_ns,
					     ktr_policy_has_process *has)
{
	struct ktr_policy_settings *draft =
		&policy->settings[!policy->in_force];
	const struct ktr_policy_settings *old = ktr_policy_in_force(policy);

	draft->now_ns = now_ns;
	draft->mask = old->mask;
	draft->rules.count = 0;
	for (uint32_t i = 0; i < old->rules.count; i++) {
		const struct ktr_rule *rule = &old->rules.rules[i];

		if (ktr_rule_left_ns(rule, now_ns) != 0 &&
		    (rule->pid == 0 || has(rule->pid, rule->made_ns)))
			draft->rules.rules[draft->rules.count++] = *rule;
	}
	return draft;
}

void ktr_policy_set_mask(struct ktr_policy_settings *draft,
			 const struct ktr_mask *mask)
{
	static const struct ktr_rule removal = {
		.action = KTR_RULE_REMOVE_CLASSES
	};
	char unused[1];
	struct ktr_text why = ktr_text_over(unused, sizeof(unused));

	draft->mask = *mask;
	(void)ktr_rules_apply(&draft->rules, &removal, mask, draft->now_ns,
			      &why);
}

int ktr_policy_apply(struct ktr_policy_settings *draft,
		     const struct ktr_rule *rule, ktr_policy_has_process *has,
		     struct ktr_text *why)
{
	if (rule->action <= KTR_RULE_ON && rule->pid != 0 &&
	    !has(rule->pid, draft->now_ns)) {
		ktr_text_add_string(why, "no process has the pid ");
		ktr_text_add_unsigned(why, rule->pid);
		return -ESRCH;
	}
	return ktr_rules_apply(&draft->rules, rule, &draft->mask, draft->now_ns,
			       why);
}

static struct ktr_rule_subject subject_of(const struct ktr_policy *policy,
					  const struct ktr_site *site,
					  uint64_t classes)
{
	return (struct ktr_rule_subject){
		.classes = classes,
		.own_name = ktr_site_own_name(site),
		.own_classes = &policy->own_classes,
		.file = site->file != NULL ? site->file : "",
		.line = site->line,
	};
}

static bool is_on(const struct ktr_policy_settings *settings,
		  const struct ktr_rule_subject *subject)
{
	return ktr_rules_decide(&settings->rules, &settings->mask, subject,
				settings->now_ns)
		.on;
}

/* Compares a process that no rule names with each that one does. */
static enum ktr_site_state judge(const struct ktr_policy_settings *settings,
				 struct ktr_rule_subject subject)
{
	const bool on = is_on(settings, &subject);

	for (uint32_t i = 0; i < settings->rules.count; i++) {
		subject.pid = settings->rules.rules[i].pid;
		if (subject.pid != 0 && is_on(settings, &subject) != on)
			return on ? KTR_SITE_MOSTLY_ON : KTR_SITE_MOSTLY_OFF;
	}
	return on ? KTR_SITE_ON : KTR_SITE_OFF;
}

uint64_t ktr_policy_open_at(const struct ktr_policy *policy,
			    const struct ktr_policy_settings *settings,
			    uint64_t classes, const char *file, uint32_t line)
{
	const struct ktr_site place = { .file = file, .line = line };
	uint64_t open = 0;

	for (; classes != 0; classes &= classes - 1) {
		const uint64_t bit = classes & -classes;

		if (judge(settings, subject_of(policy, &place, bit)) !=
		    KTR_SITE_OFF)
			open |= bit;
	}
	return open;
}

/*
 * Sets a site's state, and returns the classes that the gate must pass for it.
 * While there is no rule, the gate alone decides on classes chosen at run time.
 */
static uint64_t update_site(const struct ktr_policy *policy,
			    const struct ktr_policy_settings *settings,
			    struct ktr_site *site)
{
	const volatile struct ktr_class *own = site->own_class;
	const bool ruled = settings->rules.count != 0;
	enum ktr_site_state state = ruled ? KTR_SITE_ASK : KTR_SITE_ON;

	if (site->classes != 0)
		state = judge(settings,
			      subject_of(policy, site, site->classes));
	ktr_atomic_store(&site->state, state);
	if (state == KTR_SITE_OFF)
		return 0;
	if (own != NULL)
		return KTR_MASK_OWN | own->bit;
	if (!ruled)
		return 0;
	return ktr_policy_open_at(policy, settings,
				  site->classes != 0 ? site->classes : KTR_ALL,
				  site->file, site->line);
}

uint64_t ktr_policy_publish(struct ktr_policy *policy,
			    const struct ktr_policy_settings *draft)
{
	uint64_t open = ktr_policy_open_at(policy, draft, KTR_ALL, NULL, 0);
	uint64_t pids = 0;

	for (uint32_t i = 0; i < draft->rules.count; i++)
		if (draft->rules.rules[i].pid != 0)
			pids |= 1ULL << draft->rules.rules[i].pid % 64;
	ktr_atomic_store_release(&policy->in_force,
				 (uint32_t)(draft - policy->settings));
	ktr_atomic_store(&policy->pids, pids);
	for (const struct ktr_policy_module *module = policy->modules;
	     module != NULL; module = module->next)
		for (size_t i = 0; i < module->count; i++)
			open |= update_site(policy, draft, module->sites[i]);
	return open;
}

uint64_t ktr_policy_wait_ns(const struct ktr_policy *policy, uint64_t now_ns)
{
	const struct ktr_rules *rules = &ktr_policy_in_force(policy)->rules;
	uint64_t wait_ns =
		policy->pids != 0 ? PROCESS_CHECK_NS : KTR_RULE_FOR_EVER;

	for (uint32_t i = 0; i < rules->count; i++) {
		const uint64_t left_ns =
			ktr_rule_left_ns(&rules->rules[i], now_ns);

		if (left_ns < wait_ns)
			wait_ns = left_ns;
	}
	return wait_ns;
}

bool ktr_policy_add_class(struct ktr_policy *policy, struct ktr_class *added,
			  struct ktr_text *why)
{
	added->bit = ktr_own_classes_add(&policy->own_classes, added->name);
	if (ktr_class_name_check(added->name, why) != 0)
		return false;
	if (added->bit != KTR_MASK_OWN)
		return true;
	ktr_text_add_string(why, "the class ");
	ktr_text_add_string(why, added->name);
	ktr_text_add_string(why, " is beyond the limit of 29 own classes, so "
				 "its events may be shown as \"unnamed\"");
	return false;
}

bool ktr_policy_has_class(const struct ktr_policy *policy, const char *name)
{
	for (uint32_t i = 0; i < KTR_OWN_CLASSES_MAX; i++)
		if (ktr_slice_is(ktr_class_slice(name),
				 policy->own_classes.names[i]))
			return true;
	return false;
}

struct ktr_policy_module **ktr_policy_link(struct ktr_policy *policy,
					   const void *owner)
{
	struct ktr_policy_module **link = &policy->modules;

	while (*link != NULL && (*link)->owner != owner)
		link = &(*link)->next;
	return link;
}

void ktr_policy_pack(const struct ktr_policy *policy,
		     struct ktr_site_packer *packer)
{
	for (const struct ktr_policy_module *module = policy->modules;
	     module != NULL; module = module->next)
		for (size_t i = 0; i < module->count; i++)
			ktr_site_pack(packer, module->sites[i]);
}

bool ktr_policy_takes(const struct ktr_policy *policy,
		      const struct ktr_site *site, uint64_t classes,
		      uint32_t pid, uint64_t born_ns)
{
	struct ktr_rule_subject subject = subject_of(policy, site, classes);

	subject.pid = pid;
	subject.born_ns = born_ns;
	return is_on(ktr_policy_in_force(policy), &subject);
}
