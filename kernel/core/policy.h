/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A policy is a kernel's mask and rules, with the sites that they apply to. To
 * change it, take a draft, edit that and publish it. The port keeps those calls
 * from overlapping. After publishing, it waits until no CPU is still in
 * ktr_policy_takes, since the next draft reuses the old settings.
 */
#ifndef KTR_CORE_POLICY_H
#define KTR_CORE_POLICY_H

#include <ktr/site_kernel.h>

#include "kernel/core/own_classes.h"
#include "kernel/core/rule.h"
#include "kernel/core/site_list.h"

struct ktr_policy_settings {
	uint64_t now_ns; /* when they were drafted */
	struct ktr_mask mask;
	struct ktr_rules rules;
};

/* The sites of one loaded module. */
struct ktr_policy_module {
	struct ktr_policy_module *next;
	const void *owner; /* by which the port knows the module */
	struct ktr_site *const *sites;
	size_t count;
};

/* It starts as zeros. */
struct ktr_policy {
	uint64_t pids;	   /* bit N: a rule names a pid that is N modulo 64 */
	uint32_t in_force; /* the index of those settings */
	struct ktr_policy_module *modules;
	struct ktr_own_classes own_classes;
	struct ktr_policy_settings settings[2];
};

/* The port's test for a process that has this pid, and began by that time. */
typedef bool ktr_policy_has_process(uint32_t pid, uint64_t by_ns);

static inline const struct ktr_policy_settings *
ktr_policy_in_force(const struct ktr_policy *policy)
{
	/* Pairs with the release in ktr_policy_publish. */
	return &policy->settings[ktr_atomic_load_acquire(&policy->in_force)];
}

/* Copies the settings, less the rules whose time or process has ended. */
struct ktr_policy_settings *ktr_policy_draft(struct ktr_policy *policy,
					     uint64_t now_ns,
					     ktr_policy_has_process *has);

/* Also ends the rules that the mask replaces. */
void ktr_policy_set_mask(struct ktr_policy_settings *draft,
			 const struct ktr_mask *mask);
/* As ktr_rules_apply, but -ESRCH for a pid that no process has. */
int ktr_policy_apply(struct ktr_policy_settings *draft,
		     const struct ktr_rule *rule, ktr_policy_has_process *has,
		     struct ktr_text *why);

/* Those of the classes with which a call at this place may record. */
uint64_t ktr_policy_open_at(const struct ktr_policy *policy,
			    const struct ktr_policy_settings *settings,
			    uint64_t classes, const char *file, uint32_t line);

/* Sets every site's state. Returns the classes with which any may record. */
uint64_t ktr_policy_publish(struct ktr_policy *policy,
			    const struct ktr_policy_settings *draft);

/* How long until a draft may have lost a rule, or KTR_RULE_FOR_EVER. */
uint64_t ktr_policy_wait_ns(const struct ktr_policy *policy, uint64_t now_ns);

/* Gives a module's class its bit. False if there is something to say. */
bool ktr_policy_add_class(struct ktr_policy *policy, struct ktr_class *added,
			  struct ktr_text *why);
/* Tests whether a class with this name has been given a bit. */
bool ktr_policy_has_class(const struct ktr_policy *policy, const char *name);
/* Returns where a module is linked. That holds NULL if it is not. */
struct ktr_policy_module **ktr_policy_link(struct ktr_policy *policy,
					   const void *owner);
void ktr_policy_pack(const struct ktr_policy *policy,
		     struct ktr_site_packer *packer);

/* Returns a site's state, as KTR_SITE_ON or OFF if the pid settles that. */
static inline enum ktr_site_state
ktr_policy_state(const struct ktr_policy *policy, const struct ktr_site *site,
		 uint32_t pid)
{
	const uint64_t state = ktr_atomic_load(&site->state);

	if (state <= KTR_SITE_ASK)
		return (enum ktr_site_state)state;
	if ((ktr_atomic_load(&policy->pids) >> pid % 64 & 1) != 0)
		return KTR_SITE_ASK;
	return state == KTR_SITE_MOSTLY_ON ? KTR_SITE_ON : KTR_SITE_OFF;
}

/* Decides on one call. Any context, with interrupts off. */
bool ktr_policy_takes(const struct ktr_policy *policy,
		      const struct ktr_site *site, uint64_t classes,
		      uint32_t pid, uint64_t born_ns);

#endif
