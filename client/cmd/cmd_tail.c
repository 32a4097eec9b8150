/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl tail" prints the last events and then follows new ones. With
 * --enable, more classes are recorded while it runs. A daemon does that itself
 * for the length of the request; for any other source, this process changes the
 * mask and restores it.
 */
#include <string.h>
#include <strings.h>

#include "client/cmd/commands.h"
#include "client/cli/show_modifiers.h"
#include "client/control/control.h"
#include "client/control/temp_enable.h"
#include "client/print/lines_export.h"
#include "client/view/reading_verbs.h"
#include "client/view/stop.h"
#include "proto/query/source_name.h"
#include "proto/tracefs/tracefs.h"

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

/* Only the local daemon can enable classes in its tracefs instance. */
static bool local_daemon_has_tracefs(void)
{
	struct settings masks = { 0 };
	struct ktr_error ignored;
	struct control control;
	bool found = false;

	if (control_open(&control, NULL, NULL, CONTROL_READ, &ignored) != 0)
		return false;
	(void)control_tune(&control, KTR_TUNE_MASK, NULL, &masks, &ignored);
	for (size_t i = 0; i < masks.count; i++)
		found |= strcmp(masks.items[i].source, KTR_TRACEFS_NAME) == 0;
	settings_free(&masks);
	control_close(&control);
	return found;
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
	const bool of_daemon =
		call->source != NULL &&
		ktr_name_probe(call->source) == KTR_NAME_IS_DAEMON;
	void (*print)(struct reading * reading) = NULL;
	uint64_t classes = 0;
	enum command_status status = modifiers_parse(&modifiers, call), closing;

	stop_prepare();
	if (status == COMMAND_OK)
		status = reading_parse_count(call, &plan.count);
	if (status == COMMAND_OK)
		status = parse_format(call, &print);
	if (status == COMMAND_OK)
		status = invocation_mask(call, "enable", &classes);
	if (status == COMMAND_OK && classes != 0 && call->source_count > 1)
		return command_misuse(
			call, "--enable changes one source; give one -s");
	if (of_daemon || (classes != 0 && call->source == NULL &&
			  local_daemon_has_tracefs()))
		plan.enable = classes;
	if (status == COMMAND_OK)
		status = reading_open(&reading, call, &plan);
	if (status != COMMAND_OK)
		return status;
	/*
	 * Enable the classes after the view is open, so that their first events
	 * count as new and are not cut off with the history.
	 */
	if (classes != 0 && !of_daemon)
		status = temp_enable_start(&enabled, call->source, classes);
	if (status == COMMAND_OK) {
		stop_watch(reading.view);
		if (print != NULL)
			print(&reading);
		else
			follow(&reading, modifiers.form);
		stop_unwatch();
	}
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
