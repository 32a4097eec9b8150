/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Programs apply the rules and their deadlines themselves, so a change is only
 * an edit of the control file.
 */
#include "proto/ring/directory_rules.h"

#include <signal.h>
#include <unistd.h>

#include "kernel/core/rule.h"
#include "kernel/user/os.h"
#include "proto/ring/selection.h"
#include "proto/ring/source_internal.h"

int ktr_directory_rules(struct ktr_source *source, struct ktr_rules *rules,
			struct ktr_error *error)
{
	struct ktr_selection selection;
	struct ktr_edit edit;
	const int fd = ktr_control_load(source, &edit.control);

	if (fd < 0 && fd != -ENOENT)
		return ktr_directory_fail(source, fd, error);
	/* A rule that has ended keeps the gate open until somebody notices. */
	if (ktr_selection_read(fd, &selection) &&
	    ktr_edit_begin(&edit, source, 1) == 0) {
		(void)ktr_selection_read(edit.fd, &selection);
		ktr_edit_selection(&edit, &selection);
		(void)ktr_edit_end(&edit);
	}
	if (fd >= 0)
		(void)close(fd);
	*rules = selection.rules;
	return 0;
}

/*
 * A pid of a container seems to be gone too, so this is done only to make room,
 * and only to the oldest such rule.
 */
static bool remove_rule_of_dead_process(struct ktr_rules *rules)
{
	for (uint32_t i = 0; i < rules->count; i++) {
		const uint32_t pid = rules->rules[i].pid;

		if (pid != 0 && pid <= INT32_MAX && kill((pid_t)pid, 0) != 0 &&
		    errno == ESRCH) {
			ktr_rules_remove(rules, i);
			return true;
		}
	}
	return false;
}

static int apply(struct ktr_selection *selection,
		 const struct ktr_control *control, const struct ktr_rule *rule,
		 struct ktr_error *error)
{
	const bool overridden =
		control->mask_overridden == selection->mask_writes + 1;
	char reason[KTR_WHY_BYTES];
	struct ktr_text why;
	int status;

	do {
		why = ktr_text_over(reason, sizeof(reason));
		status = ktr_rules_apply(
			&selection->rules, rule,
			overridden ? NULL : &selection->mask,
			(uint64_t)ktr_os_time_ns(CLOCK_MONOTONIC), &why);
	} while (status == -ENOSPC &&
		 remove_rule_of_dead_process(&selection->rules));
	return status == 0
		       ? 0
		       : ktr_fail(error, status, "%s", ktr_text_string(&why));
}

int ktr_directory_switch(struct ktr_source *source, const struct ktr_rule *rule,
			 struct ktr_error *error)
{
	struct ktr_selection selection;
	struct ktr_edit edit;
	int refusal, status = ktr_edit_begin(&edit, source, KTR_EDIT_TRIES);

	if (status != 0)
		return ktr_directory_fail(source, status, error);
	(void)ktr_selection_read(edit.fd, &selection);
	refusal = apply(&selection, &edit.control, rule, error);
	if (refusal == 0) {
		if (rule->action == KTR_RULE_ON)
			ktr_directory_make_room(source);
		ktr_edit_selection(&edit, &selection);
	}
	status = ktr_edit_end(&edit);
	if (refusal != 0)
		return refusal;
	if (status != 0)
		return ktr_directory_fail(source, status, error);
	ktr_directory_switch_removed(source, &selection.rules);
	return 0;
}
