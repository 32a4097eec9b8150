/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl dump" takes the options of FreeBSD's ktrdump(8) and prints its table.
 * Crash dumps and a kernel's own ALQ files can be read only by the real
 * ktrdump, so those are handed to it.
 */
#include <stdio.h>

#include "client/cmd/commands.h"
#include "client/cmd/ktrdump_exec.h"
#include "client/print/ktrdump_columns.h"
#include "client/view/reading_verbs.h"
#include "client/view/stop.h"
#include "proto/format/origin.h"

/*
 * Records whether more than one host has been seen, in which case the table
 * needs a host column.
 */
struct hosts {
	char first[KTR_ORIGIN_MAX + 1];
	bool several;
};

static bool given(const struct invocation *call, const char *option)
{
	return invocation_value(call, option) != NULL;
}

static int note_host(void *context, const char *origin,
		     const struct ktr_account *account)
{
	struct hosts *hosts = context;

	(void)account;
	if (hosts->first[0] == '\0')
		snprintf(hosts->first, sizeof(hosts->first), "%s", origin);
	else if (strcmp(hosts->first, origin) != 0)
		hosts->several = true;
	return hosts->several;
}

static void print_table(struct reading *reading)
{
	const struct invocation *call = reading->call;
	struct ktr_text *out = &reading->output.text;
	const struct ktr_view_item *item;
	struct hosts hosts = { 0 };
	struct columns columns = {
		.host = ktr_view_streams(reading->view, note_host, &hosts) != 0,
		.cpu = given(call, "cpu-column"),
		.stamp = given(call, "timestamp"),
		.file_line = given(call, "file"),
		.thread = given(call, "thread"),
		.relative = given(call, "relative"),
		.newest_first = reading->options.newest_first,
		.numbered = given(call, "input"),
	};

	if (!given(call, "quiet"))
		columns_add_header(&columns, out);
	while ((item = reading_next(reading)) != NULL) {
		if (reading->options.follow && !columns.host &&
		    note_host(&hosts, item->origin, NULL)) {
			columns.host = true;
			if (!given(call, "quiet"))
				columns_add_header(&columns, out);
		}
		reading_separate(reading);
		columns_add_row(&columns, out, item);
		if (!output_line_done(&reading->output))
			break;
	}
}

static enum command_status dump_run(const struct invocation *call)
{
	const char *input = invocation_value(call, "input");
	const bool follow = input == NULL && given(call, "live");
	const struct reading_plan plan = {
		.count = input != NULL ? KTR_VIEW_ALL : KTR_VIEW_ENTRIES,
		.newest_first = input == NULL && !follow,
		.follow = follow,
		.as_ring = input == NULL,
		.output_path = invocation_value(call, "output"),
	};
	const char *inputs[] = { input, NULL };
	struct invocation sourced = *call;
	enum command_status status;
	struct reading reading;

	if (call->operand_count > 0)
		return command_misuse(call,
				      "unexpected '%s' (a file is read with "
				      "-i, and written with -o)",
				      call->operands[0]);
	if (input != NULL && given(call, "source"))
		return command_misuse(call, "-i and -s both name the source; "
					    "give one of them");
	if (input != NULL && *input == '\0')
		return command_misuse(call, "-i: the file's name is empty");
	for (size_t i = 0; i < call->option_count; i++)
		if (call->options[i].option->letter == 'i' &&
		    call->options[i].value != input)
			return command_misuse(
				call,
				"-i takes one file; name several with -s");
	if (ktrdump_is_needed(call))
		return ktrdump_run(call);
	if (input != NULL) {
		sourced.source = input;
		sourced.sources = inputs;
		sourced.source_count = 1;
	}
	if (follow)
		stop_prepare();
	status = reading_open(&reading, &sourced, &plan);
	if (status != COMMAND_OK)
		return status;
	if (follow)
		stop_watch(reading.view);
	print_table(&reading);
	stop_unwatch();
	return reading_close(&reading);
}

static const struct command_option dump_options[] = {
	{ "cpu-column", 'c', NULL, "add the CPU" },
	{ "file", 'f', NULL, "add the file and line" },
	{ "live", 'l', NULL, "print oldest first, and then follow" },
	{ "quiet", 'q', NULL, "leave out the header" },
	{ "relative", 'r', NULL, "with -t, the time from the row before" },
	{ "timestamp", 't', NULL, "add the time stamp" },
	{ "thread", 'H', NULL, "add the thread" },
	{ "input", 'i', "FILE", "print all of this file, oldest first" },
	{ "core", 'M', "CORE", "on FreeBSD, read this crash dump" },
	{ "kernel", 'N', "KERNEL", "the kernel that made it, if not this one" },
	{ "output", 'o', "FILE", "write there, and not to standard output" },
	CONTEXT_OPTIONS,
	{ 0 },
};

const struct command dump_command = {
	.name = "dump",
	.usage = "[-cflqrtH] [-i FILE] [-M CORE] [-N KERNEL] [-o FILE]",
	.summary = "print the newest events as ktrdump(8) does",
	.details = "Prints the newest debug.ktr.entries events, newest first,\n"
		   "in the columns of FreeBSD's ktrdump(8).\n",
	.examples = "ktrctl dump -cftH\n"
		    "ktrctl dump -ct --class sched -o sched.txt\n"
		    "ktrctl dump -tr -i /tmp/ktr.out\n"
		    "ktrctl dump -ct -M /var/crash/vmcore.0\n",
	.options = dump_options,
	.reads = true,
	.run = dump_run,
};
