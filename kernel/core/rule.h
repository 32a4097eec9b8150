/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These functions keep a list of rules, and decide by it whether a site
 * records. libktr, the modules and the tools share them. They allocate nothing,
 * need little stack, and trust nothing in a list. Times are those of the
 * source's monotonic clock.
 */
#ifndef KTR_CORE_RULE_H
#define KTR_CORE_RULE_H

#include <ktr/rule.h>

#include "kernel/core/own_classes.h"

#define KTR_RULE_FOR_EVER (~0ULL)

/* A call in one process, as rules see it. */
struct ktr_rule_subject {
	uint64_t classes;
	const char *own_name; /* if it is not NULL, this is the only class */
	const struct ktr_own_classes *own_classes; /* or NULL */
	const char *file;
	uint32_t line;
	uint32_t pid;
	/* A pid's rule holds only for a process that began before it. */
	uint64_t born_ns;
};

struct ktr_site_verdict {
	bool on;
	const struct ktr_rule *rule;  /* that decided, or NULL for the mask */
	const struct ktr_rule *until; /* whose end changes `on`, or NULL */
};

/* Returns 0, or -EINVAL with cause and remedy in *why. */
int ktr_rule_check(const struct ktr_rule *rule, struct ktr_text *why);

static inline uint64_t ktr_rule_end_ns(const struct ktr_rule *rule)
{
	return rule->duration_ns != 0 ? rule->made_ns + rule->duration_ns
				      : KTR_RULE_FOR_EVER;
}

/* KTR_RULE_FOR_EVER if the rule has no end, and 0 if it has ended. */
static inline uint64_t ktr_rule_left_ns(const struct ktr_rule *rule,
					uint64_t now_ns)
{
	const uint64_t end_ns = ktr_rule_end_ns(rule);

	if (rule->duration_ns == 0)
		return KTR_RULE_FOR_EVER;
	return end_ns > now_ns ? end_ns - now_ns : 0;
}

/* Removes the rules that have ended, and any that are malformed. */
void ktr_rules_expire(struct ktr_rules *rules, uint64_t now_ns);

void ktr_rules_remove(struct ktr_rules *rules, uint32_t index);

/*
 * Does to the list what the rule's action says. A tagged rule renews the one
 * with its tag. Any other replaces those that it overrides for all their time,
 * and is not kept itself if it only undoes them. Telling that takes the mask,
 * which is NULL if processes may differ in it. Returns 0, or -EINVAL or -ENOSPC
 * with cause and remedy in *why.
 */
int ktr_rules_apply(struct ktr_rules *rules, const struct ktr_rule *rule,
		    const struct ktr_mask *mask, uint64_t now_ns,
		    struct ktr_text *why);

/* When the next rule ends, or KTR_RULE_FOR_EVER. */
uint64_t ktr_rules_next_end(const struct ktr_rules *rules, uint64_t now_ns);

/* The newest rule that matches a call decides. Without one, the mask does. */
struct ktr_site_verdict ktr_rules_decide(const struct ktr_rules *rules,
					 const struct ktr_mask *mask,
					 const struct ktr_rule_subject *subject,
					 uint64_t now_ns);

/*
 * Returns those of the subject's class bits with which some site of its process
 * may record now. Its name, file and line do not count.
 */
uint64_t ktr_rules_open(const struct ktr_rules *rules,
			const struct ktr_mask *mask,
			const struct ktr_rule_subject *subject,
			uint64_t now_ns);

/*
 * Returns the bits with which any site of any process may record, now or after
 * a rule has ended. If any own class may, it has all of KTR_OWN.
 */
uint64_t ktr_rules_gate(const struct ktr_rules *rules,
			const struct ktr_mask *mask, uint64_t now_ns);

#endif
