/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl enable" and "ktrctl disable" give a source a rule, and return. The
 * recorder applies the rule and ends it, so nothing has to keep running.
 */
#include "client/cmd/commands.h"
#include "client/cmd/fleet_verbs.h"
#include "client/cmd/selector.h"
#include "client/cmd/sites_print.h"
#include "client/control/control.h"
#include "client/view/known_classes.h"
#include "proto/format/frame.h"
#include "proto/util/value.h"

static enum command_status parse_rule(Ktr__Pb__Rule *rule,
				      struct selector *selector,
				      const struct invocation *call)
{
	const Ktr__Pb__Selector *chosen = &selector->message;
	const char *duration = invocation_value(call, "for");
	struct ktr_error error;
	int64_t ns = 0;
	bool selects;

	if (selector_parse(selector, call) != COMMAND_OK)
		return COMMAND_USAGE;
	selects = chosen->file[0] != '\0' || chosen->classes[0] != '\0' ||
		  chosen->pid != 0;
	if (invocation_value(call, "reset") != NULL) {
		rule->action = KTR__PB__RULE__ACTION__RESET;
		return selects || duration != NULL
			       ? command_misuse(
					 call,
					 "--reset removes every rule, and "
					 "takes no --site, --class, --pid "
					 "or --for")
			       : COMMAND_OK;
	}
	if (!selects)
		return command_misuse(call,
				      "give --site, --class or --pid, as in "
				      "--class all; or --reset to remove the "
				      "rules");
	if (duration != NULL && ktr_duration_parse(duration, &ns, &error) != 0)
		return command_misuse(call, "--for: %s", error.text);
	if (duration != NULL && ns <= 0)
		return command_misuse(call, "--for: the time must be above 0; "
					    "leave it out for no end");
	rule->selector = &selector->message;
	rule->duration_ns = (uint64_t)ns;
	return COMMAND_OK;
}

static enum command_status switch_source(const struct invocation *call,
					 const Ktr__Pb__Rule *rule)
{
	Ktr__Pb__SiteList *list = NULL;
	struct control control;
	struct ktr_error error;
	int result = control_open(&control, call->source, call->tls,
				  CONTROL_WRITE, &error);

	if (result == 0)
		result = control_switch(&control, rule, &list, &error);
	control_close(&control);
	if (result == 0)
		sites_print_switched(rule, list, NULL);
	ktr_message_free(list);
	return result == 0 ? COMMAND_OK : command_fail("%s", error.text);
}

static enum command_status switch_run(const struct invocation *call)
{
	Ktr__Pb__Rule rule = KTR__PB__RULE__INIT;
	struct selector selector;
	enum command_status status;

	rule.action = call->command == &enable_command
			      ? KTR__PB__RULE__ACTION__ENABLE
			      : KTR__PB__RULE__ACTION__DISABLE;
	if (parse_rule(&rule, &selector, call) != COMMAND_OK)
		return COMMAND_USAGE;
	if (fleet_wanted(call))
		return fleet_switch(call, &rule);
	status = switch_source(call, &rule);
	if (status == COMMAND_OK)
		known_classes_note(call, invocation_value(call, "class"),
				   false);
	return status;
}

static const struct command_option switch_options[] = {
	SELECTOR_OPTIONS,
	FLEET_HOST_OPTION,
	{ "for", 0, "DURATION", "end by itself after this time" },
	{ "reset", 0, NULL, "remove every rule, so that the mask decides" },
	{ 0 },
};

#define USAGE                                              \
	"[--site FILE[:LINE]] [--class MASK] [--pid PID] " \
	"[--host GLOB] [--for DURATION]\n--reset"

const struct command enable_command = {
	.name = "enable",
	.usage = USAGE,
	.summary = "switch sites or classes on, for a while if you like",
	.details =
		"Records the calls that all the options match, whatever the\n"
		"mask, also in programs that start later. The newest rule\n"
		"that matches a call decides. 'ktrctl status' shows them.\n",
	.examples = "ktrctl enable --site cache.c:120 --for 10m\n"
		    "ktrctl enable --class net,lock --pid 4182\n"
		    "ktrctl -s tls://collector enable --site cache.c --host "
		    "'web*'\n",
	.options = switch_options,
	.run = switch_run,
};

const struct command disable_command = {
	.name = "disable",
	.usage = USAGE,
	.summary = "switch sites or classes off",
	.details = "Leaves out the calls that all the options match, whatever "
		   "the\n"
		   "mask, also in programs that start later. The newest rule\n"
		   "that matches a call decides. 'ktrctl status' shows them.\n",
	.examples = "ktrctl disable --site poll.c --for 1h\n"
		    "ktrctl disable --reset\n",
	.options = switch_options,
	.run = switch_run,
};
