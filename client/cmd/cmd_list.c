/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl list" prints a row for each stream, with how the stream ended, so
 * that a user can find the boot or the process that died. It reads only the
 * source's ledgers, and decodes no events.
 */
#include <inttypes.h>
#include <stdio.h>

#include "client/cmd/commands.h"
#include "client/cli/colour.h"
#include "client/print/report.h"
#include "client/view/ends.h"
#include "client/view/reading_verbs.h"
#include "kernel/core/writer_kind.h"
#include "kernel/core/escape.h"
#include "proto/filter/filter.h"
#include "proto/util/value.h"

static void print_json(struct output *output, const struct stream_end *row)
{
	const struct ktr_stream *stream = &row->account->stream;
	struct report report = { .output = output, .json = true };

	report_object(&report, NULL);
	report_string(&report, "host", row->origin);
	report_string(&report, "stream", ktr_id_text(stream->id).text);
	report_string(&report, "boot", ktr_id_text(stream->boot_id).text);
	report_string(&report, "kind", ktr_writer_kind(stream->writer)->name);
	report_string(&report, "comm", stream->comm);
	report_count(&report, "pid", stream->pid);
	report_time(&report, "first", row->account->first_ns);
	report_time(&report, "last", row->account->last_ns);
	report_count(&report, "recorded", ktr_account_events(row->account));
	report_string(&report, "end", end_state_name(row->end.state));
	if (end_cause_name(&row->end) != NULL)
		report_string(&report, "cause", end_cause_name(&row->end));
	if (row->end.cause == KTR_END_CAUSE_SIGNAL)
		report_count(&report, "signal", stream->end_code);
	report_object_end(&report);
}

static void print_columns(struct output *output, int width,
			  const char *const cells[7])
{
	struct ktr_text *out = &output->text;
	char line[512];

	snprintf(line, sizeof(line),
		 "%-*s  %4s  %-24s  %-24s  %-24s  %10s  %s\n", width, cells[0],
		 cells[1], cells[2], cells[3], cells[4], cells[5], cells[6]);
	ktr_text_add_string(out, line);
	if (strncmp(cells[6], "unclean", strlen("unclean")) == 0)
		colour_paint(out, out->length - strlen(cells[6]) - 1,
			     out->length - 1, COLOUR_ALARM);
}

static struct ktr_value_text milliseconds_text(int64_t time_ns)
{
	struct ktr_value_text time = ktr_time_text(time_ns);

	memcpy(time.text + KTR_TIME_TEXT_LENGTH - strlen("000000Z"), "Z",
	       sizeof("Z"));
	return time;
}

static void print_text(struct output *output, int width,
		       const struct stream_end *row)
{
	const struct ktr_stream *stream = &row->account->stream;
	const struct ktr_writer_kind *kind = ktr_writer_kind(stream->writer);
	const struct ktr_value_text first =
		milliseconds_text(row->account->first_ns);
	/* It is rounded up, so that --until with it leaves nothing out. */
	const struct ktr_value_text last =
		milliseconds_text(row->account->last_ns + KTR_NS_PER_MS - 1);
	const char *state = end_state_name(row->end.state);
	const char *cause = end_cause_words(&row->end);
	char name[128], number[32], boot[24] = "-", end[32];
	struct ktr_text text = ktr_text_over(name, sizeof(name));

	snprintf(number, sizeof(number), "[%" PRIu32 "]", stream->pid);
	if (kind->is_kernel)
		ktr_text_add_string(&text, kind->name);
	else
		ktr_escape(&text, stream->comm, strlen(stream->comm));
	ktr_text_add_string(&text, kind->is_kernel ? " kernel" : number);
	snprintf(number, sizeof(number), "%" PRIu64,
		 ktr_account_events(row->account));
	if (row->boot != NULL)
		snprintf(boot, sizeof(boot), "%" PRId64, row->boot->number);
	if (row->end.cause == KTR_END_CAUSE_SIGNAL)
		snprintf(end, sizeof(end), "%s (signal %u)", state,
			 stream->end_code);
	else if (cause != NULL && row->end.cause != KTR_END_CAUSE_EXIT)
		snprintf(end, sizeof(end), "%s (%s)", state, cause);
	else
		snprintf(end, sizeof(end), "%s", state);
	print_columns(output, width,
		      (const char *const[]){ row->origin, boot,
					     ktr_text_string(&text), first.text,
					     last.text, number, end });
}

static void print_table(const struct ends *ends, struct reading *reading)
{
	const bool json = invocation_value(reading->call, "json") != NULL;
	int width = (int)strlen("HOST");
	size_t shown = 0;

	for (size_t i = 0; i < ends->count; i++)
		if ((int)strlen(ends->list[i].origin) > width)
			width = (int)strlen(ends->list[i].origin);
	for (size_t i = 0;
	     i < ends->count && output_line_done(&reading->output); i++) {
		const struct stream_end *row = &ends->list[i];
		const struct ktr_batch time_range = {
			.stream = row->account->stream,
			.first_ns = row->account->first_ns,
			.last_ns = row->account->last_ns
		};

		if (ktr_filter_batch(reading->filter, row->origin,
				     &time_range) == KTR_VERDICT_NONE)
			continue;
		if (shown++ == 0 && !json)
			print_columns(&reading->output, width,
				      (const char *const[]){
					      "HOST", "BOOT", "STREAM",
					      "FIRST (UTC)", "LAST (UTC)",
					      "EVENTS", "END" });
		if (json)
			print_json(&reading->output, row);
		else
			print_text(&reading->output, width, row);
	}
	reading->explained = shown > 0;
}

static enum command_status list_run(const struct invocation *call)
{
	static const char *const event_filters[] = { "class", "cpu",  "tid",
						     "comm",  "site", "grep",
						     "where" };
	struct ends ends;
	struct reading reading;
	enum command_status status;

	if (call->operand_count > 0)
		return command_misuse(
			call, "unexpected '%s' (a source is named with -s)",
			call->operands[0]);
	for (size_t i = 0; i < sizeof(event_filters) / sizeof(event_filters[0]);
	     i++)
		if (invocation_value(call, event_filters[i]) != NULL)
			return command_misuse(
				call,
				"--%s picks events, not streams; "
				"use --host, --boot, --pid or a time",
				event_filters[i]);
	status = reading_open(
		&reading, call,
		&(const struct reading_plan){ .every_stream = true });
	if (status != COMMAND_OK)
		return status;
	if (ends_learn(&ends, reading.view, call->sources, call->tls) != 0)
		reading.result = ktr_fail_memory(&reading.error);
	else if (ends.count > 0)
		print_table(&ends, &reading);
	ends_free(&ends);
	return reading_close(&reading);
}

static const struct command_option list_options[] = {
	{ "json", 0, NULL, "print an object a line" },
	{ 0 },
};

const struct command list_command = {
	.name = "list",
	.usage = "[--json]",
	.summary = "list the streams, and how each ended",
	.details =
		"A stream is one boot or one process. Its end is running, "
		"clean,\n"
		"stopped (with its ktrd) or unclean (killed, or broken off),\n"
		"and the cause follows where it is known. 'ktrctl why' says "
		"more.\n",
	.examples = "ktrctl -s /var/lib/ktr list\n"
		    "ktrctl -s tls://collector --tls me.tls list --host 'lab*' "
		    "--since -1d\n",
	.options = list_options,
	.reads = true,
	.run = list_run,
};
