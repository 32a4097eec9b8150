/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A rule is a message on its way to a source and in every report, and a struct
 * ktr_rule in the source. These functions turn one into the other, and print
 * it.
 */
#ifndef KTR_RING_RULE_MESSAGE_H
#define KTR_RING_RULE_MESSAGE_H

#include "kernel/core/rule.h"
#include "proto/ring/source.h"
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
/* The same for each rule that a source has in force. */
int ktr_rules_report(struct ktr_source *source, Ktr__Pb__Rule ***rules,
		     size_t *count, struct ktr_error *error);
void ktr_rules_free(Ktr__Pb__Rule **rules, size_t count);

/*
 * Appends the command that makes the rule, without its duration, as in "enable
 * --site net.c:12". The text is escaped.
 */
void ktr_rule_print(const Ktr__Pb__Rule *rule, struct ktr_text *out);

#endif
