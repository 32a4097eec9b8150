/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl show" prints the newest events, newest first, as "show ktr" does in
 * FreeBSD's ddb(4). It takes the same modifiers, and pages in the same way.
 */
#include "client/cmd/commands.h"
#include "client/cli/show_modifiers.h"
#include "client/cli/pager.h"
#include "client/print/lines_export.h"
#include "client/view/reading_verbs.h"

static void page_through(struct reading *reading,
			 const struct modifiers *modifiers)
{
	struct ktr_text *out = &reading->output.text;
	const struct ktr_view_item *item;
	struct pager pager;

	pager_start(&pager, &reading->output, !modifiers->all);
	while ((item = reading_next(reading)) != NULL) {
		lines_export_show(reading, item, modifiers->form);
		if (!pager_line_done(&pager))
			break;
	}
	if (reading->result == 0) {
		ktr_show_end(out);
		pager_line_done(&pager);
	}
	pager_end(&pager);
}

static enum command_status show_run(const struct invocation *call)
{
	struct reading_plan plan = { .count = KTR_VIEW_ENTRIES,
				     .newest_first = true,
				     .as_ring = true };
	struct modifiers modifiers;
	struct reading reading;
	enum command_status status = modifiers_parse(&modifiers, call);

	if (status == COMMAND_OK)
		status = reading_parse_count(call, &plan.count);
	if (status == COMMAND_OK)
		status = reading_open(&reading, call, &plan);
	if (status != COMMAND_OK)
		return status;
	page_through(&reading, &modifiers);
	return reading_close(&reading);
}

static const struct command_option show_options[] = {
	{ "lines", 'n', "N|all",
	  "print the newest N events (debug.ktr.entries)" },
	CONTEXT_OPTIONS,
	{ 0 },
};

const struct command show_command = {
	.name = "show",
	.usage = "[ktr] [/v|/V] [/a] [-n N|all]",
	.summary = "print the newest events, newest first",
	.details =
		"Prints the newest debug.ktr.entries events, newest first.\n"
		"/V adds the time stamp, /v also the file and line, and /a\n"
		"turns paging off. At --more--, Enter shows one more entry,\n"
		"Space one more page, and any other key quits.\n",
	.examples = "ktrctl show\n"
		    "ktrctl show ktr /av --class lock\n"
		    "ktrctl show -n 1 --grep timeout --context 10\n"
		    "ktrctl -s /var/db/ktr show /v --host lab --boot -1\n",
	.options = show_options,
	.reads = true,
	.run = show_run,
};
