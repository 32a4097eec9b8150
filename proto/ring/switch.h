/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions carry out the requests Sites and Switch on the sources of one
 * host. ktrctl and ktrd both use them, so that they accept and answer the same.
 * Free an answer with ktr_message_free.
 */
#ifndef KTR_RING_SWITCH_H
#define KTR_RING_SWITCH_H

#include "proto/ring/rule_message.h"

#define KTR_SITES_PAGE_BYTES ((size_t)256 * 1024)
#define KTR_SWITCH_SITES_SHOWN 10

struct ktr_sources {
	struct ktr_source *const *list;
	size_t count;
};

/* The answer has at most about `page_bytes` of sites. */
int ktr_sources_sites(struct ktr_sources sources, const Ktr__Pb__Sites *request,
		      size_t page_bytes, Ktr__Pb__SiteList **answer,
		      struct ktr_error *error);

/*
 * Gives each source the rule. Sets *changed if one took it, even after a
 * failure, unless that only renewed a tail's rule or found none to remove.
 */
int ktr_sources_switch(struct ktr_sources sources, const Ktr__Pb__Rule *rule,
		       bool *changed, Ktr__Pb__SiteList **answer,
		       struct ktr_error *error);

/*
 * Takes the next page of an answer, and makes *all, which starts as NULL, the
 * whole so far. The rules are the last page's. Fails for a peer's pages that
 * would never end.
 */
int ktr_site_list_append(Ktr__Pb__SiteList **all, Ktr__Pb__SiteList *page,
			 struct ktr_error *error);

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
/* Likewise reads a source's mask, as users see it. */
int ktr_source_mask_in_force(struct ktr_source *source, struct ktr_mask *mask,
			     uint32_t *other_rules, struct ktr_error *error);

#endif
