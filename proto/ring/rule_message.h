/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A rule is a message on its way to a source and in every report, and a struct
 * ktr_rule in the source. These functions turn one into the other, sort out the
 * class rules, and print it.
 */
#ifndef KTR_RING_RULE_MESSAGE_H
#define KTR_RING_RULE_MESSAGE_H

#include "kernel/core/rule.h"
#include "proto/util/error.h"
#include "session.pb-c.h"

#define KTR_RULE_TEXT_BYTES 4096 /* what ktr_rule_print may need */

/* Both check an untrusted message, which may be NULL for "any site". */
int ktr_rule_of_selector(struct ktr_rule *rule,
			 const Ktr__Pb__Selector *selector,
			 struct ktr_error *error);
int ktr_rule_of_message(struct ktr_rule *rule, const Ktr__Pb__Rule *message,
			struct ktr_error *error);

/*
 * Adds a rule to a malloc'ed list, unless the list has it from another source.
 * Returns its place, counted from 1, or 0 without memory.
 */
uint32_t ktr_rule_report(const struct ktr_rule *rule, uint64_t now_ns,
			 Ktr__Pb__Rule ***rules, size_t *count);
void ktr_rules_free(Ktr__Pb__Rule **rules, size_t count);

/*
 * A class rule has no site and no pid, and so amounts to a change of the mask.
 * Setting the mask ends the class rules, but for those of running tails.
 */
static inline bool ktr_rule_is_for_classes(const struct ktr_rule *rule)
{
	return rule->file[0] == '\0' && rule->line == 0 && rule->pid == 0;
}

/* Applies the class rules to a mask, and returns how many others there are. */
uint32_t ktr_mask_apply_rules(struct ktr_mask *mask,
			      const struct ktr_rules *rules);

/*
 * Appends the command that makes the rule, without its duration, as in "enable
 * --site net.c:12". The text is escaped.
 */
void ktr_rule_print(const Ktr__Pb__Rule *rule, struct ktr_text *out);

#endif
