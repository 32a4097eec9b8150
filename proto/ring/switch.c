/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A rule is checked before any source gets it. The sites are listed after it
 * has been applied, so that the answer shows what the sources really do.
 */
#include "proto/ring/switch.h"

#include <stdlib.h>
#include <string.h>

#include "kernel/core/mask.h"
#include "proto/format/frame.h"
#include "proto/ring/site_search.h"
#include "proto/util/value.h"

#define TAGGED_MAX_S 60

static int search_source(struct ktr_site_search *search,
			 struct ktr_source *source, bool lists_sites,
			 struct ktr_error *error)
{
	union ktr_value value = { .mask = { 0 } };
	struct ktr_rules rules;
	uint64_t now_ns;
	int status = ktr_source_get(source, KTR_TUNE_MASK, &value, error);

	if (status == 0)
		status = ktr_source_rules(source, &rules, &now_ns, error);
	if (status != 0)
		return status;
	ktr_site_search_enter(search, &value.mask, &rules, now_ns);
	return lists_sites ? ktr_source_sites(source, search, error) : 0;
}

static int answer_with(Ktr__Pb__SiteList *list, int status,
		       Ktr__Pb__SiteList **answer, struct ktr_error *error)
{
	if (status == 0 && list == NULL)
		status = ktr_fail_memory(error);
	*answer = status == 0 ? list : NULL;
	if (status != 0)
		ktr_message_free(list);
	return status;
}

int ktr_sources_sites(struct ktr_sources sources, const Ktr__Pb__Sites *request,
		      size_t page_bytes, Ktr__Pb__SiteList **answer,
		      struct ktr_error *error)
{
	struct ktr_site_search *search;
	struct ktr_rule wanted;
	int status = ktr_rule_of_selector(&wanted, request->selector, error);

	if (status != 0 ||
	    (search = ktr_site_search_new(&wanted, request->after,
					  page_bytes)) == NULL)
		return answer_with(NULL, status, answer, error);
	for (size_t i = 0; status == 0 && i < sources.count; i++)
		status = search_source(
			search, sources.list[i],
			wanted.pid == 0 || ktr_source_kind(sources.list[i]) ==
						   KTR_SOURCE_DIRECTORY,
			error);
	return answer_with(ktr_site_search_end(search, SIZE_MAX), status,
			   answer, error);
}

/*
 * A tagged rule is recorded as a tail's, and its renewals are not recorded. So
 * it may do only what a tail's does.
 */
static int check_tagged(const struct ktr_rule *rule, struct ktr_error *error)
{
	if (rule->action == KTR_RULE_REMOVE ||
	    (rule->action == KTR_RULE_ON && rule->duration_ns != 0 &&
	     rule->duration_ns <= TAGGED_MAX_S * KTR_NS_PER_SECOND))
		return 0;
	return ktr_fail(error, -EINVAL,
			"a rule with a tag can only enable, for at most %d s; "
			"leave the tag out",
			TAGGED_MAX_S);
}

static bool selects_the_same(const struct ktr_rule *a, const struct ktr_rule *b)
{
	return a->line == b->line && a->pid == b->pid &&
	       strncmp(a->file, b->file, sizeof(a->file)) == 0 &&
	       ktr_mask_equal(&a->classes, &b->classes);
}

/* Sets *known if a source has a rule that this one removes or only renews. */
static int find_tag(struct ktr_sources sources, const struct ktr_rule *rule,
		    bool *known, struct ktr_error *error)
{
	struct ktr_rules rules;
	uint64_t now_ns;
	int status = 0;

	for (size_t i = 0; status == 0 && i < sources.count; i++) {
		status = ktr_source_rules(sources.list[i], &rules, &now_ns,
					  error);
		for (uint32_t at = 0; status == 0 && at < rules.count; at++)
			*known |= rules.rules[at].tag == rule->tag &&
				  (rule->action == KTR_RULE_REMOVE ||
				   selects_the_same(&rules.rules[at], rule));
	}
	return status;
}

/* A source that cannot take such a rule is passed over, if another can. */
static int apply(struct ktr_sources sources, const struct ktr_rule *rule,
		 struct ktr_site_search *search, bool *taken,
		 struct ktr_error *error)
{
	const bool lists_sites =
		rule->tag == 0 && rule->action != KTR_RULE_REMOVE_ALL;
	struct ktr_error why;
	int status = 0;

	for (size_t i = 0; i < sources.count; i++) {
		struct ktr_source *source = sources.list[i];

		status = ktr_source_switch(source, rule, &why);
		*taken |= status == 0;
		if (status == 0)
			status = search_source(search, source, lists_sites,
					       &why);
		else if (status == -EOPNOTSUPP &&
			 ktr_source_kind(source) == KTR_SOURCE_DEVICE)
			ktr_site_search_note(search, why.text);
		if (status != 0 && status != -EOPNOTSUPP)
			break;
	}
	return status == 0 || (status == -EOPNOTSUPP && *taken)
		       ? 0
		       : ktr_fail(error, status, "%s", why.text);
}

int ktr_sources_switch(struct ktr_sources sources, const Ktr__Pb__Rule *message,
		       bool *changed, Ktr__Pb__SiteList **answer,
		       struct ktr_error *error)
{
	struct ktr_site_search *search;
	struct ktr_rule rule;
	bool known = false, taken = false;
	int status = ktr_rule_of_message(&rule, message, error);

	*changed = false;
	if (status == 0 && rule.tag != 0)
		status = check_tagged(&rule, error);
	if (status == 0 && rule.tag != 0)
		status = find_tag(sources, &rule, &known, error);
	if (status != 0 ||
	    (search = ktr_site_search_new(&rule, NULL, SIZE_MAX)) == NULL)
		return answer_with(NULL, status, answer, error);
	status = apply(sources, &rule, search, &taken, error);
	*changed = taken && known == (rule.action == KTR_RULE_REMOVE);
	return answer_with(ktr_site_search_end(search, KTR_SWITCH_SITES_SHOWN),
			   status, answer, error);
}

int ktr_site_list_append(Ktr__Pb__SiteList **all, Ktr__Pb__SiteList *page,
			 struct ktr_error *error)
{
	Ktr__Pb__SiteList *before = *all;
	const size_t had = before != NULL ? before->n_sites : 0;
	Ktr__Pb__Site **sites = NULL;
	int status = 0;

	if ((page->more && page->n_sites == 0) ||
	    had + page->n_sites > KTR_SEARCH_SITES_MAX)
		status = ktr_fail(error, -EPROTO,
				  "the list of sites is too long; give --site "
				  "or --class");
	else if (had > 0 &&
		 (sites = reallocarray(before->sites, had + page->n_sites,
				       sizeof(Ktr__Pb__Site *))) == NULL)
		status = ktr_fail_memory(error);
	if (status != 0) {
		ktr_message_free(page);
		return status;
	}
	if (sites != NULL) {
		for (size_t i = 0; i < page->n_sites; i++)
			sites[had + i] = page->sites[i];
		free(page->sites);
		page->sites = sites;
		page->n_sites += had;
		before->sites = NULL;
		before->n_sites = 0;
	}
	ktr_message_free(before);
	*all = page;
	return 0;
}

int ktr_rules_report(struct ktr_source *source, Ktr__Pb__Rule ***rules,
		     size_t *count, struct ktr_error *error)
{
	struct ktr_rules live;
	uint64_t now_ns;
	int status = ktr_source_rules(source, &live, &now_ns, error);

	for (uint32_t i = 0; status == 0 && i < live.count; i++)
		if (ktr_rule_report(&live.rules[i], now_ns, rules, count) == 0)
			status = ktr_fail_memory(error);
	return status;
}

int ktr_source_mask_in_force(struct ktr_source *source, struct ktr_mask *mask,
			     uint32_t *other_rules, struct ktr_error *error)
{
	union ktr_value value = { .mask = { 0 } };
	struct ktr_rules rules;
	uint64_t now_ns;
	int status = ktr_source_get(source, KTR_TUNE_MASK, &value, error);

	if (status == 0)
		status = ktr_source_rules(source, &rules, &now_ns, error);
	*other_rules =
		status == 0 ? ktr_mask_apply_rules(&value.mask, &rules) : 0;
	*mask = value.mask;
	return status;
}
