/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Messages are built from malloc, field by field, so that ktr_message_free
 * frees them as it does those that came from a peer.
 */
#include "proto/ring/rule_message.h"

#include <stdlib.h>
#include <string.h>

#include "kernel/core/escape.h"
#include "kernel/core/mask.h"
#include "proto/format/frame.h"

/* One command reaches all the sources of a host within this time. */
#define SAME_END_NS 1000000000U

int ktr_rule_of_selector(struct ktr_rule *rule,
			 const Ktr__Pb__Selector *selector,
			 struct ktr_error *error)
{
	struct ktr_error why;

	*rule = (struct ktr_rule){ .action = KTR_RULE_ON,
				   .classes.bits = KTR_ALL };
	if (selector == NULL)
		return 0;
	if (strlen(selector->file) >= sizeof(rule->file))
		return ktr_fail(error, -EINVAL,
				"a site's file may have at most %zu bytes; "
				"give only the end of its path",
				sizeof(rule->file) - 1);
	memcpy(rule->file, selector->file, strlen(selector->file));
	rule->line = selector->line;
	rule->pid = selector->pid;
	if (selector->classes[0] != '\0' &&
	    ktr_mask_parse(selector->classes, strlen(selector->classes),
			   &rule->classes, KTR_WHY(&why)) != 0)
		return ktr_fail(error, -EINVAL, "%s", why.text);
	return 0;
}

int ktr_rule_of_message(struct ktr_rule *rule, const Ktr__Pb__Rule *message,
			struct ktr_error *error)
{
	static const enum ktr_rule_action actions[] = {
		[KTR__PB__RULE__ACTION__DISABLE] = KTR_RULE_OFF,
		[KTR__PB__RULE__ACTION__ENABLE] = KTR_RULE_ON,
		[KTR__PB__RULE__ACTION__REMOVE] = KTR_RULE_REMOVE,
		[KTR__PB__RULE__ACTION__RESET] = KTR_RULE_REMOVE_ALL,
	};
	struct ktr_error why;

	if (message == NULL ||
	    (uint32_t)message->action >= sizeof(actions) / sizeof(actions[0]))
		return ktr_fail(error, -EINVAL,
				"this ktr does not know that kind of rule; "
				"upgrade it");
	if (ktr_rule_of_selector(rule, message->selector, error) != 0)
		return -EINVAL;
	rule->action = actions[message->action];
	rule->duration_ns = message->duration_ns;
	rule->tag = message->tag;
	return ktr_rule_check(rule, KTR_WHY(&why)) == 0
		       ? 0
		       : ktr_fail(error, -EINVAL, "%s", why.text);
}

static Ktr__Pb__Rule *rule_message(const struct ktr_rule *rule, uint64_t now_ns)
{
	char buffer[KTR_MASK_TEXT_BYTES];
	struct ktr_text classes = ktr_text_over(buffer, sizeof(buffer));
	Ktr__Pb__Selector selector = KTR__PB__SELECTOR__INIT;
	Ktr__Pb__Rule message = KTR__PB__RULE__INIT;
	char file[sizeof(rule->file)] = "";

	if (!ktr_mask_is_all(&rule->classes))
		ktr_mask_print(&rule->classes, &classes);
	memcpy(file, rule->file, sizeof(file) - 1);
	selector.file = file;
	selector.line = rule->line;
	selector.classes = (char *)ktr_text_string(&classes);
	selector.pid = rule->pid;
	message.selector = &selector;
	message.action = rule->action == KTR_RULE_ON
				 ? KTR__PB__RULE__ACTION__ENABLE
				 : KTR__PB__RULE__ACTION__DISABLE;
	message.duration_ns =
		rule->duration_ns != 0 ? ktr_rule_left_ns(rule, now_ns) : 0;
	message.tag = rule->tag;
	return ktr_message_copy(&message.base);
}

static bool rules_are_same(const Ktr__Pb__Rule *one, const Ktr__Pb__Rule *other)
{
	const Ktr__Pb__Selector *a = one->selector, *b = other->selector;

	return one->action == other->action && one->tag == other->tag &&
	       (one->duration_ns == 0) == (other->duration_ns == 0) &&
	       one->duration_ns - other->duration_ns + SAME_END_NS <
		       2 * (uint64_t)SAME_END_NS &&
	       a->line == b->line && a->pid == b->pid &&
	       strcmp(a->file, b->file) == 0 &&
	       strcmp(a->classes, b->classes) == 0;
}

uint32_t ktr_rule_report(const struct ktr_rule *rule, uint64_t now_ns,
			 Ktr__Pb__Rule ***rules, size_t *count)
{
	Ktr__Pb__Rule *message = rule_message(rule, now_ns), **longer;

	if (message == NULL)
		return 0;
	for (size_t i = 0; i < *count; i++)
		if (rules_are_same((*rules)[i], message)) {
			ktr_message_free(message);
			return (uint32_t)i + 1;
		}
	longer = reallocarray(*rules, *count + 1, sizeof(Ktr__Pb__Rule *));
	if (longer == NULL) {
		ktr_message_free(message);
		return 0;
	}
	*rules = longer;
	longer[(*count)++] = message;
	return (uint32_t)*count;
}

void ktr_rules_free(Ktr__Pb__Rule **rules, size_t count)
{
	for (size_t i = 0; i < count; i++)
		ktr_message_free(rules[i]);
	free(rules);
}

uint32_t ktr_mask_apply_rules(struct ktr_mask *mask,
			      const struct ktr_rules *rules)
{
	uint32_t others = 0;

	for (uint32_t i = 0; i < rules->count; i++) {
		const struct ktr_rule *rule = &rules->rules[i];

		others += !ktr_rule_is_for_classes(rule) ||
			  !(rule->action == KTR_RULE_ON
				    ? ktr_mask_add(mask, &rule->classes)
				    : ktr_mask_remove(mask, &rule->classes));
	}
	return others;
}

static void print_option(struct ktr_text *out, const char *option,
			 const char *value, size_t most)
{
	ktr_text_add_string(out, option);
	ktr_escape(out, value, strnlen(value, most));
}

void ktr_rule_print(const Ktr__Pb__Rule *rule, struct ktr_text *out)
{
	static const Ktr__Pb__Selector any = KTR__PB__SELECTOR__INIT;
	const Ktr__Pb__Selector *selector =
		rule->selector != NULL ? rule->selector : &any;

	if (rule->action == KTR__PB__RULE__ACTION__RESET) {
		ktr_text_add_string(out, "disable --reset");
		return;
	}
	if (rule->tag != 0) {
		print_option(out, "tail --enable ",
			     selector->classes[0] != '\0' ? selector->classes
							  : "all",
			     KTR_MASK_TEXT_BYTES);
	} else {
		ktr_text_add_string(
			out, rule->action == KTR__PB__RULE__ACTION__ENABLE
				     ? "enable"
				     : "disable");
	}
	if (selector->file[0] != '\0' || selector->line != 0)
		print_option(out, " --site ",
			     selector->file[0] != '\0' ? selector->file : "*",
			     KTR_RULE_FILE_BYTES);
	if (selector->line != 0) {
		ktr_text_add_char(out, ':');
		ktr_text_add_unsigned(out, selector->line);
	}
	if (rule->tag == 0 && selector->classes[0] != '\0')
		print_option(out, " --class ", selector->classes,
			     KTR_MASK_TEXT_BYTES);
	else if (rule->tag == 0 && selector->file[0] == '\0' &&
		 selector->pid == 0)
		ktr_text_add_string(out, " --class all");
	if (selector->pid != 0) {
		ktr_text_add_string(out, " --pid ");
		ktr_text_add_unsigned(out, selector->pid);
	}
}
