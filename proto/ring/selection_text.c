/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A rule is usually given to every source that takes it, so only the longest
 * list is described. A source that cannot be read adds nothing.
 */
#include "proto/ring/selection_text.h"

#include "kernel/core/mask.h"

static void describe_rules(struct ktr_source *source, struct ktr_text *text)
{
	Ktr__Pb__Rule **rules = NULL;
	struct ktr_error ignored;
	const char *separator = "";
	size_t count = 0;

	(void)ktr_rules_report(source, &rules, &count, &ignored);
	for (size_t i = 0; i < count; i++) {
		const Ktr__Pb__Selector *selector = rules[i]->selector;

		if (selector->file[0] == '\0' && selector->line == 0 &&
		    selector->pid == 0)
			continue;
		ktr_text_add_string(text, separator);
		ktr_rule_print(rules[i], text);
		separator = "; ";
	}
	ktr_rules_free(rules, count);
}

uint32_t ktr_sources_describe(struct ktr_sources sources,
			      struct ktr_text *mask_text,
			      struct ktr_text *rules_text)
{
	struct ktr_source *longest = NULL;
	struct ktr_mask all = { 0 };
	uint32_t most = 0;

	for (size_t i = 0; i < sources.count; i++) {
		struct ktr_error ignored;
		struct ktr_mask mask;
		uint32_t count;

		if (ktr_source_mask_in_force(sources.list[i], &mask, &count,
					     &ignored) != 0)
			continue;
		(void)ktr_mask_add(&all, &mask);
		if (count > most) {
			longest = sources.list[i];
			most = count;
		}
	}
	ktr_mask_print(&all, mask_text);
	if (longest != NULL)
		describe_rules(longest, rules_text);
	return most;
}
