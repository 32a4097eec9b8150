/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions carry out the requests Sites and Switch on the sources of one
 * host. ktrctl and ktrd both use them, so that they accept and answer the same.
 * Free an answer with ktr_message_free.
 */
#ifndef KTR_RING_SWITCH_H
#define KTR_RING_SWITCH_H

#include "proto/ring/rule_message.h"
#include "proto/ring/source.h"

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
int ktr_sources_switch(struct ktr_sources sources, const Ktr__Pb__Rule *message,
		       bool *changed, Ktr__Pb__SiteList **answer,
		       struct ktr_error *error);

/*
 * Takes the next page of an answer, and makes *all, which starts as NULL, the
 * whole so far. The rules are the last page's. Fails for a peer's pages that
 * would never end.
 */
int ktr_site_list_append(Ktr__Pb__SiteList **all, Ktr__Pb__SiteList *page,
			 struct ktr_error *error);

/* Does ktr_rule_report for each rule that a source has in force. */
int ktr_rules_report(struct ktr_source *source, Ktr__Pb__Rule ***rules,
		     size_t *count, struct ktr_error *error);

/* Reads a source's mask as users see it: see ktr_mask_apply_rules. */
int ktr_source_mask_in_force(struct ktr_source *source, struct ktr_mask *mask,
			     uint32_t *other_rules, struct ktr_error *error);

#endif
