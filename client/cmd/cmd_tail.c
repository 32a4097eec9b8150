/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl tail" prints the last events and then follows new ones. With
 * --enable, more classes are recorded while it runs.
 */
#include <string.h>
#include <strings.h>

#include "client/cmd/commands.h"
#include "client/cmd/fleet_verbs.h"
#include "client/cli/show_modifiers.h"
#include "client/control/temp_enable.h"
#include "client/print/lines_export.h"
#include "client/view/known_classes.h"
#include "client/view/reading_verbs.h"
#include "client/view/stop.h"
#include "kernel/core/mask.h"

#define DEFAULT_COUNT 10

/* Sets *print to the printer of export's lines, or to NULL for show's. */
static enum command_status parse_format(const struct invocation *call,
					void (**print)(struct reading *reading))
{
	const char *format = invocation_value(call, "format");
	const bool json = invocation_value(call, "json") != NULL;

	if (format == NULL)
		*print = json ? lines_export_json : NULL;
	else if (strcasecmp(format, "json") == 0)
		*print = lines_export_json;
	else if (strcasecmp(format, "text") != 0)
		return command_misuse(
			call,
			"--format: '%s' cannot be followed; use text or json",
			format);
	else if (json)
		return command_misuse(
			call, "--json and --format text disagree; give one");
	else
		*print = lines_export_text;
	return COMMAND_OK;
}

static void follow(struct reading *reading, enum ktr_show_form form)
{
	const struct ktr_view_item *item;

	while ((item = reading_next(reading)) != NULL) {
		lines_export_show(reading, item, form);
		if (!output_line_done(&reading->output))
			break;
	}
}

static enum command_status prepare_enable(struct temp_enable *enabled,
					  const struct invocation *call)
{
	const char *classes = invocation_value(call, "enable");
	struct ktr_mask mask = { 0 };
	enum command_status status;
	bool remote;

	if (invocation_mask(call, "enable", &mask) != COMMAND_OK)
		return COMMAND_USAGE;
	if (ktr_mask_gate(&mask) == 0)
		return COMMAND_OK;
	if (call->source_count > 1)
		return command_misuse(
			call, "--enable changes one source; give one -s");
	status = fleet_check_source(call, &remote);
	if (status != COMMAND_OK)
		return status;
	return temp_enable_prepare(enabled, classes,
				   remote ? fleet_send_tail_rule
					  : temp_enable_send_to_source,
				   (void *)call);
}

static enum command_status tail_run(const struct invocation *call)
{
	struct reading_plan plan = {
		.count = DEFAULT_COUNT,
		.follow = true,
		.in_order = invocation_value(call, "in-order") != NULL,
	};
	struct modifiers modifiers;
	struct reading reading;
	struct temp_enable enabled = { 0 };
	void (*print)(struct reading * reading) = NULL;
	enum command_status status = modifiers_parse(&modifiers, call), closing;

	stop_prepare();
	if (status == COMMAND_OK)
		status = reading_parse_count(call, &plan.count);
	if (status == COMMAND_OK)
		status = parse_format(call, &print);
	if (status == COMMAND_OK)
		status = prepare_enable(&enabled, call);
	if (status == COMMAND_OK)
		status = reading_open(&reading, call, &plan);
	if (status != COMMAND_OK) {
		temp_enable_end(&enabled);
		return status;
	}
	/*
	 * Enable the classes after the view is open, so that their first events
	 * count as new and are not cut off with the history.
	 */
	status = temp_enable_start(&enabled);
	if (status == COMMAND_OK) {
		known_classes_note(call, invocation_value(call, "enable"),
				   true);
		stop_watch(reading.view);
		if (print != NULL)
			print(&reading);
		else
			follow(&reading, modifiers.form);
		stop_unwatch();
	}
	if (enabled.partly)
		status = COMMAND_FAILED;
	temp_enable_end(&enabled);
	closing = reading_close(&reading);
	return status != COMMAND_OK ? status : closing;
}

static const struct command_option tail_options[] = {
	{ "lines", 'n', "N|all", "start with the last N events (10)" },
	{ "format", 0, "FORMAT", "text or json: print lines as export does" },
	{ "json", 0, NULL, "the same as --format json" },
	{ "enable", 0, "MASK", "record these classes too, while it runs" },
	{ "in-order", 0, NULL,
	  "wait for a sender's backlog, and skip nothing" },
	{ "follow", 'f', NULL, "accepted out of habit: tail always follows" },
	CONTEXT_OPTIONS,
	{ 0 },
};

const struct command tail_command = {
	.name = "tail",
	.usage = "[-n N|all] [/v|/V] [--format text|json] [--enable MASK]",
	.summary = "print the last events, then follow",
	.details =
		"Prints the last events, oldest first, and then new ones\n"
		"until it is interrupted. Lines, /v and /V are as in show.\n",
	.examples =
		"ktrctl tail /v\n"
		"ktrctl tail --format text --grep refused --before 5\n"
		"ktrctl tail -n 0 --enable sched --class sched --cpu 1\n"
		"ktrctl -s tls://collector --tls ~/reader.tls tail --json\n",
	.options = tail_options,
	.reads = true,
	.run = tail_run,
};
