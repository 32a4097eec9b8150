/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl sites" lists the calls of the running programs and modules, whether
 * or not they have fired, and says which of them record.
 */
#include "client/cmd/commands.h"
#include "client/cmd/fleet_verbs.h"
#include "client/cmd/selector.h"
#include "client/cmd/sites_print.h"
#include "client/control/control.h"
#include "proto/format/frame.h"

static enum command_status list_source(const struct invocation *call,
				       const Ktr__Pb__Selector *selector,
				       struct output *output)
{
	Ktr__Pb__SiteList *list = NULL;
	struct control control;
	struct ktr_error error;
	int result = control_open(&control, call->source, call->tls,
				  CONTROL_READ, &error);

	if (result == 0)
		result = control_sites(&control, selector, &list, &error);
	control_close(&control);
	if (result == 0)
		sites_print(output, list, NULL,
			    invocation_value(call, "json") != NULL);
	ktr_message_free(list);
	return result == 0 ? COMMAND_OK : command_fail("%s", error.text);
}

static enum command_status sites_run(const struct invocation *call)
{
	struct selector selector;
	struct output output;
	enum command_status status = selector_parse(&selector, call);

	if (status == COMMAND_OK)
		status = output_open(&output, NULL);
	if (status != COMMAND_OK)
		return status;
	status = fleet_wanted(call)
			 ? fleet_list_sites(call, &selector.message, &output)
			 : list_source(call, &selector.message, &output);
	return output_close(&output) == COMMAND_OK ? status : COMMAND_FAILED;
}

static const struct command_option sites_options[] = {
	SELECTOR_OPTIONS,
	FLEET_HOST_OPTION,
	{ "json", 0, NULL, "print an object a line" },
	{ 0 },
};

const struct command sites_command = {
	.name = "sites",
	.usage = "[--site FILE[:LINE]] [--class MASK] [--pid PID] [--host "
		 "GLOB] [--json]",
	.summary = "list the calls of running programs and modules",
	.details =
		"Lists each call once, whether or not it has fired, and says\n"
		"whether it records, and by the mask or by which rule.\n",
	.examples = "ktrctl sites\n"
		    "ktrctl sites --site 'net/*.c' --pid 4182\n"
		    "ktrctl sites --json | jq 'select(.enabled)'\n",
	.options = sites_options,
	.run = sites_run,
};
