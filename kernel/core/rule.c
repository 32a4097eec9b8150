/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A program decides by a list that another process may be rewriting. Every
 * count and length is therefore bounded where it is read.
 */
#include "kernel/core/rule.h"

#include "kernel/core/path_glob.h"

/* A clock's reading can be added to this without overflow. */
#define DURATION_MAX_NS (~0ULL >> 1)

static uint32_t count_of(const struct ktr_rules *rules)
{
	const uint32_t count = ktr_atomic_load(&rules->count);

	return count < KTR_RULES_MAX ? count : KTR_RULES_MAX;
}

static size_t file_bytes(const struct ktr_rule *rule)
{
	return strnlen(rule->file, sizeof(rule->file));
}

static bool is_on(const struct ktr_rule *rule)
{
	return rule->action == KTR_RULE_ON;
}

static bool has_place(const struct ktr_rule *rule)
{
	return rule->file[0] != '\0' || rule->line != 0;
}

static int refuse(int code, const char *reason, struct ktr_text *why)
{
	ktr_text_add_string(why, reason);
	return code;
}

int ktr_rule_check(const struct ktr_rule *rule, struct ktr_text *why)
{
	if (rule->action > KTR_RULE_REMOVE_CLASSES)
		return refuse(-EINVAL,
			      "the rule has an unknown action; upgrade ktr",
			      why);
	if (rule->action == KTR_RULE_REMOVE && rule->tag == 0)
		return refuse(-EINVAL, "removing a rule needs its tag", why);
	if (rule->action > KTR_RULE_ON)
		return 0;
	if (file_bytes(rule) == sizeof(rule->file))
		return refuse(-EINVAL,
			      "a rule's file is at most 255 bytes; give only "
			      "the end of the path",
			      why);
	if (rule->duration_ns > DURATION_MAX_NS)
		return refuse(-EINVAL,
			      "the duration is too long; give none for a rule "
			      "without an end",
			      why);
	return ktr_mask_check(&rule->classes, why);
}

void ktr_rules_remove(struct ktr_rules *rules, uint32_t index)
{
	for (rules->count--; index < rules->count; index++)
		memcpy(&rules->rules[index], &rules->rules[index + 1],
		       sizeof(rules->rules[0]));
}

void ktr_rules_expire(struct ktr_rules *rules, uint64_t now_ns)
{
	struct ktr_text nowhere = ktr_text_over(NULL, 0);

	rules->count = count_of(rules);
	for (uint32_t i = rules->count; i-- > 0;) {
		const struct ktr_rule *rule = &rules->rules[i];

		if (ktr_rule_left_ns(rule, now_ns) == 0 ||
		    rule->action > KTR_RULE_ON ||
		    ktr_rule_check(rule, &nowhere) != 0)
			ktr_rules_remove(rules, i);
	}
}

/* True if `old` leaves the list when `rule` is applied. */
static bool removes(const struct ktr_rule *rule, const struct ktr_rule *old,
		    uint64_t now_ns)
{
	switch (rule->action) {
	case KTR_RULE_REMOVE:
		return old->tag == rule->tag;
	case KTR_RULE_REMOVE_ALL:
		return true;
	case KTR_RULE_REMOVE_CLASSES:
		return old->tag == 0 && old->pid == 0 && !has_place(old);
	default:
		/* Tagged rules come and go at their owners' will. */
		return rule->tag == 0 && old->tag == 0 &&
		       (rule->duration_ns == 0 ||
			rule->duration_ns >= ktr_rule_left_ns(old, now_ns)) &&
		       (rule->pid == 0 || rule->pid == old->pid) &&
		       (rule->line == 0 || rule->line == old->line) &&
		       (rule->file[0] == '\0' ||
			memcmp(rule->file, old->file, file_bytes(rule) + 1) ==
				0) &&
		       ktr_mask_covers(&rule->classes, &old->classes);
	}
}

/* True if `a` is a plain path, which `b` does not match. */
static bool names_other_file(const struct ktr_rule *a, const struct ktr_rule *b)
{
	const size_t bytes = file_bytes(a);

	for (size_t i = 0; i < bytes; i++)
		if (a->file[i] == '*' || a->file[i] == '?' ||
		    a->file[i] == '[' || a->file[i] == '\\')
			return false;
	return bytes > 0 &&
	       !ktr_path_matches(b->file, file_bytes(b), a->file, bytes);
}

static bool may_share_a_site(const struct ktr_rule *a, const struct ktr_rule *b)
{
	return (a->pid == 0 || b->pid == 0 || a->pid == b->pid) &&
	       (a->line == 0 || b->line == 0 || a->line == b->line) &&
	       !(names_other_file(a, b) && names_other_file(b, a)) &&
	       ktr_mask_overlaps(&a->classes, &b->classes);
}

/* True if the rule's sites already do what it asks. */
static bool changes_nothing(const struct ktr_rules *rules,
			    const struct ktr_rule *rule,
			    const struct ktr_mask *mask)
{
	for (uint32_t i = 0; i < rules->count; i++)
		if (rules->rules[i].action != rule->action &&
		    may_share_a_site(&rules->rules[i], rule))
			return false;
	return mask != NULL &&
	       (is_on(rule) ? ktr_mask_covers(mask, &rule->classes)
			    : !ktr_mask_overlaps(mask, &rule->classes));
}

/* A renewed rule keeps its place in the list, and the process that it had. */
static bool renew(struct ktr_rules *rules, const struct ktr_rule *rule,
		  uint64_t now_ns)
{
	for (uint32_t i = 0; rule->tag != 0 && i < rules->count; i++) {
		struct ktr_rule *old = &rules->rules[i];
		const uint64_t made_ns = old->made_ns;

		if (old->tag != rule->tag)
			continue;
		memcpy(old, rule, sizeof(*old));
		old->made_ns = made_ns;
		if (old->duration_ns != 0)
			old->duration_ns += now_ns - made_ns;
		return true;
	}
	return false;
}

int ktr_rules_apply(struct ktr_rules *rules, const struct ktr_rule *rule,
		    const struct ktr_mask *mask, uint64_t now_ns,
		    struct ktr_text *why)
{
	const int status = ktr_rule_check(rule, why);
	bool undoes = false;

	if (status != 0)
		return status;
	ktr_rules_expire(rules, now_ns);
	if (rule->action <= KTR_RULE_ON && renew(rules, rule, now_ns))
		return 0;
	for (uint32_t i = rules->count; i-- > 0;) {
		if (!removes(rule, &rules->rules[i], now_ns))
			continue;
		undoes |= rules->rules[i].action != rule->action;
		ktr_rules_remove(rules, i);
	}
	/* A rule that undoes nothing is meant for a later mask or process. */
	if (rule->action > KTR_RULE_ON ||
	    (undoes && changes_nothing(rules, rule, mask)))
		return 0;
	if (rules->count == KTR_RULES_MAX)
		return refuse(-ENOSPC,
			      "32 rules are in force, which is the limit; "
			      "remove them with 'ktrctl enable --reset'",
			      why);
	memcpy(&rules->rules[rules->count], rule, sizeof(*rule));
	rules->rules[rules->count++].made_ns = now_ns;
	return 0;
}

uint64_t ktr_rules_next_end(const struct ktr_rules *rules, uint64_t now_ns)
{
	uint64_t next_ns = KTR_RULE_FOR_EVER;

	for (uint32_t i = count_of(rules); i-- > 0;) {
		const uint64_t end_ns = ktr_rule_end_ns(&rules->rules[i]);

		if (end_ns > now_ns && end_ns < next_ns)
			next_ns = end_ns;
	}
	return next_ns;
}

static bool holds_in_process(const struct ktr_rule *rule,
			     const struct ktr_rule_subject *subject,
			     uint64_t now_ns)
{
	return ktr_rule_left_ns(rule, now_ns) != 0 &&
	       (rule->pid == 0 || (rule->pid == subject->pid &&
				   subject->born_ns <= rule->made_ns));
}

/* A class without a name is recorded too often rather than too seldom. */
static bool has_class(const struct ktr_mask *mask, bool on,
		      const struct ktr_rule_subject *subject)
{
	return subject->own_name != NULL
		       ? ktr_mask_has_name(mask, subject->own_name)
		       : ktr_own_classes_in(subject->own_classes,
					    subject->classes, mask, on) != 0;
}

static bool matches(const struct ktr_rule *rule,
		    const struct ktr_rule_subject *subject)
{
	struct ktr_slice path;

	if ((rule->line != 0 && rule->line != subject->line) ||
	    !has_class(&rule->classes, is_on(rule), subject))
		return false;
	if (rule->file[0] == '\0')
		return true;
	path = ktr_site_path(subject->file);
	return ktr_path_matches(rule->file, file_bytes(rule), path.at,
				path.bytes);
}

struct ktr_site_verdict ktr_rules_decide(const struct ktr_rules *rules,
					 const struct ktr_mask *mask,
					 const struct ktr_rule_subject *subject,
					 uint64_t now_ns)
{
	struct ktr_site_verdict verdict = { false, NULL, NULL };
	bool by_mask;

	/* After the newest match, only those that outlast it can decide. */
	for (uint32_t i = count_of(rules); i-- > 0;) {
		const struct ktr_rule *rule = &rules->rules[i];

		if (!holds_in_process(rule, subject, now_ns) ||
		    (verdict.until != NULL &&
		     ktr_rule_end_ns(rule) <= ktr_rule_end_ns(verdict.until)) ||
		    !matches(rule, subject))
			continue;
		if (verdict.rule == NULL) {
			verdict.rule = rule;
			verdict.on = is_on(rule);
		} else if (is_on(rule) != verdict.on) {
			return verdict;
		}
		verdict.until = rule->duration_ns != 0 ? rule : NULL;
		if (verdict.until == NULL)
			return verdict;
	}
	by_mask = has_class(mask, true, subject);
	if (verdict.rule == NULL || by_mask == verdict.on) {
		verdict.on = by_mask;
		verdict.until = NULL;
	}
	return verdict;
}

uint64_t ktr_rules_open(const struct ktr_rules *rules,
			const struct ktr_mask *mask,
			const struct ktr_rule_subject *subject, uint64_t now_ns)
{
	const uint32_t count = count_of(rules);
	uint64_t open = ktr_own_classes_in(subject->own_classes,
					   subject->classes, mask, true);

	for (uint32_t i = 0; i < count; i++) {
		const struct ktr_rule *rule = &rules->rules[i];
		uint64_t classes;

		if (!holds_in_process(rule, subject, now_ns))
			continue;
		classes = ktr_own_classes_in(subject->own_classes,
					     subject->classes, &rule->classes,
					     is_on(rule));
		if (is_on(rule))
			open |= classes;
		else if (!has_place(rule))
			open &= ~classes;
	}
	return open;
}

uint64_t ktr_rules_gate(const struct ktr_rules *rules,
			const struct ktr_mask *mask, uint64_t now_ns)
{
	const uint32_t count = count_of(rules);
	uint64_t open = ktr_mask_gate(mask);

	for (uint32_t i = 0; i < count; i++) {
		const struct ktr_rule *rule = &rules->rules[i];
		const struct ktr_mask *classes = &rule->classes;

		if (ktr_rule_left_ns(rule, now_ns) == 0)
			continue;
		if (is_on(rule))
			open |= ktr_mask_gate(classes);
		else if (rule->duration_ns == 0 && rule->pid == 0 &&
			 !has_place(rule))
			open &= ~classes->bits |
				(classes->count != 0 ? KTR_MASK_OWN : 0);
	}
	return (open & KTR_MASK_OWN) != 0 ? open | KTR_OWN : open;
}
