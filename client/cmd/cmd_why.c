/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl why" says on one screen how a boot or a process ended. This file runs
 * the parts in why.h, and prints what they found as text or as JSON.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "client/cli/colour.h"
#include "client/cmd/commands.h"
#include "client/cmd/why.h"
#include "client/print/report.h"
#include "kernel/core/escape.h"
#include "proto/filter/filter.h"
#include "proto/util/value.h"

#define TRACKS_SHOWN 8
#define EVENTS_SHOWN 12 /* in all, unless that leaves a track none */
#define WRAP_COLUMNS 100
#define TIME_OF_DAY_AT (sizeof("2026-12-25T") - 1)
#define TIME_OF_DAY_BYTES (sizeof("14:03:07.250000") - 1)

/* Takes the next line, without its newline. */
static bool next_line(struct ktr_slice *rest, struct ktr_slice *line)
{
	const char *newline;

	if (rest->bytes == 0)
		return false;
	newline = memchr(rest->at, '\n', rest->bytes);
	*line = (struct ktr_slice){ rest->at,
				    newline != NULL
					    ? (size_t)(newline - rest->at)
					    : rest->bytes };
	ktr_slice_skip(rest, line->bytes + (newline != NULL));
	return true;
}

/* Appends lines of prose, which are broken at blanks to fit the screen. */
static void add_prose(struct ktr_text *out, struct ktr_slice rest,
		      const char *bullet)
{
	const size_t width = WRAP_COLUMNS - strlen(bullet);
	struct ktr_slice line;

	while (next_line(&rest, &line)) {
		const char *blank;

		ktr_text_add_string(out, bullet);
		while (line.bytes > width &&
		       (blank = memrchr(line.at, ' ', width)) != NULL) {
			ktr_text_add(out, line.at, (size_t)(blank - line.at));
			ktr_text_add_char(out, '\n');
			ktr_text_repeat(out, ' ', strlen(bullet));
			ktr_slice_skip(&line, (size_t)(blank - line.at) + 1);
		}
		ktr_text_add(out, line.at, line.bytes);
		ktr_text_add_char(out, '\n');
	}
}

static void add_heading(struct ktr_text *out, const char *heading)
{
	ktr_text_add_char(out, '\n');
	ktr_text_add_string(out, heading);
	colour_paint(out, out->length - strlen(heading), out->length,
		     COLOUR_HEADING);
	ktr_text_add_char(out, '\n');
}

static void print_words(const struct why *why, struct ktr_text *out)
{
	const struct why_words *words = &why->words;
	struct ktr_slice rest = { words->text, words->bytes }, line;

	if (words->bytes == 0)
		return;
	add_heading(out, !why->has_report
				 ? "The last lines of the kernel's log:"
			 : words->from_log ? "The kernel said:"
					   : "The crash:");
	while (next_line(&rest, &line)) {
		ktr_text_add_string(out, "  ");
		ktr_text_add(out, line.at, line.bytes);
		ktr_text_add_char(out, '\n');
	}
	if (words->folded == 0)
		return;
	ktr_text_add_string(out, "  This command adds the ");
	ktr_text_add_unsigned(out, words->folded);
	ktr_text_add_string(out, words->folded == 1 ? " line that is"
						    : " lines that are");
	ktr_text_add_string(out, " left out:\n  ");
	why_text_command(why, out);
	ktr_text_add_char(out, '\n');
}

static struct why_line comm_of(const struct why_track *track)
{
	return why_line_of(track->thread.comm,
			   strnlen(track->thread.comm, KTR_COMM_BYTES));
}

static struct why_line name_of(const struct why_track *track)
{
	struct why_line name;

	if (track->is_cpu)
		snprintf(name.text, sizeof(name.text), "cpu%" PRIu32,
			 track->cpu);
	else
		snprintf(name.text, sizeof(name.text),
			 "%.64s[%" PRIu32 "/%" PRIu64 "]", comm_of(track).text,
			 track->thread.pid, track->thread.tid);
	return name;
}

static void print_track(const struct why_track *track, size_t events,
			size_t width, struct ktr_text *out)
{
	const struct why_line name = name_of(track);
	const char *label = name.text;

	for (size_t i = MIN(events, track->count); i-- > 0; label = "") {
		const struct why_event *event = &track->events[i];

		ktr_text_add_string(out, "  ");
		ktr_text_add_string(out, label);
		ktr_text_repeat(out, ' ', width + 2 - strlen(label));
		ktr_text_add(out,
			     ktr_time_text(event->time_ns).text +
				     TIME_OF_DAY_AT,
			     TIME_OF_DAY_BYTES);
		ktr_text_add_char(out, ' ');
		ktr_text_add_string(out, event->classes.text);
		ktr_text_add_string(out, ": ");
		ktr_text_add_string(out, event->message.text);
		ktr_text_add_char(out, '\n');
	}
}

/* The first track is shown whole, and the others share the remaining lines. */
static void print_tracks(const struct why *why, struct ktr_text *out)
{
	const size_t shown = MIN(why->track_count, TRACKS_SHOWN);
	size_t width = 0, left = EVENTS_SHOWN;

	add_heading(out, "The last events, oldest first (UTC):");
	if (shown == 0 || (shown == 1 && why->tracks[0].count == 0))
		ktr_text_add_string(out,
				    why_filters_events(why)
					    ? "  None passes the filters.\n"
					    : "  There are none.\n");
	for (size_t i = 0; i < shown; i++)
		width = MAX(width, strlen(name_of(&why->tracks[i]).text));
	for (size_t i = 0; i < shown; i++) {
		const size_t share =
			i == 0 ? WHY_EVENTS_KEPT : left / (shown - i);

		print_track(&why->tracks[i], share, width, out);
		left -= MIN(share, why->tracks[i].count);
	}
	if (shown == why->track_count)
		return;
	ktr_text_add_string(out, "  --json adds ");
	ktr_text_add_unsigned(out, why->track_count - shown);
	ktr_text_add_string(out, " more CPUs or threads.\n");
}

static void print_text(const struct why *why, struct ktr_slice summary,
		       struct ktr_slice missing)
{
	struct ktr_text *out = &why->reading->output.text;
	struct ktr_slice first = { 0 };

	next_line(&summary, &first);
	ktr_text_add(out, first.at, first.bytes);
	colour_paint(out, out->length - first.bytes, out->length,
		     why->subject.end.state == END_UNCLEAN ? COLOUR_ALARM
							   : COLOUR_HEADING);
	ktr_text_add_char(out, '\n');
	add_prose(out, summary, "");
	print_words(why, out);
	print_tracks(why, out);
	if (missing.bytes > 0)
		add_heading(out, "What may be missing:");
	add_prose(out, missing, "  - ");
	if (why->subject.others == 0)
		return;
	ktr_text_add_string(out, "\nOther unclean ends: ");
	ktr_text_add_unsigned(out, why->subject.others);
	ktr_text_add_string(out, ". 'ktrctl list' shows them.\n");
}

static void report_lines(struct report *report, const char *name,
			 struct ktr_slice rest)
{
	struct ktr_slice line;

	report_list(report, name);
	while (next_line(&rest, &line))
		report_text(report, NULL, line.at, line.bytes);
	report_list_end(report);
}

static void report_track(struct report *report, const struct why_track *track)
{
	for (size_t i = track->count; i-- > 0;) {
		report_object(report, NULL);
		report_time(report, "time", track->events[i].time_ns);
		if (track->is_cpu) {
			report_count(report, "cpu", track->cpu);
		} else {
			report_string(report, "comm", comm_of(track).text);
			report_count(report, "pid", track->thread.pid);
			report_count(report, "tid", track->thread.tid);
		}
		report_string(report, "class", track->events[i].classes.text);
		report_string(report, "message", track->events[i].message.text);
		report_object_end(report);
	}
}

static void report_subject(struct report *report, const struct why *why)
{
	const struct why_subject *subject = &why->subject;
	const struct ktr_stream *stream = &subject->row->account->stream;
	const char *cause = end_cause_name(&subject->end);

	report_string(report, "host", subject->row->origin);
	report_string(report, "boot", ktr_id_text(stream->boot_id).text);
	if (!subject->is_boot) {
		report_string(report, "stream", ktr_id_text(stream->id).text);
		report_string(report, "comm", stream->comm);
		report_count(report, "pid", stream->pid);
	}
	report_time(report, "time", subject->last_ns);
	report_string(report, "end", end_state_name(subject->end.state));
	report_string(report, "cause", cause != NULL ? cause : "unknown");
	if (why->inferred != KTR_END_CAUSE_UNKNOWN)
		report_string(report, "inferred",
			      end_cause_name(
				      &(struct end){ .cause = why->inferred }));
	if (why->signal != 0)
		report_count(report, "signal", why->signal);
}

static void print_json(const struct why *why, struct ktr_slice summary,
		       struct ktr_slice missing)
{
	struct report report = { .output = &why->reading->output,
				 .json = true };
	const struct why_words *words = &why->words;
	char buffer[REPORT_TEXT_BYTES];
	struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));

	report_object(&report, NULL);
	report_subject(&report, why);
	ktr_text_add(&text, summary.at, summary.bytes);
	ktr_text_add_char(&text, '\n');
	ktr_text_add(&text, words->text, words->bytes);
	report_text(&report, "text", text.data, text.length - 1);
	report_lines(&report, "words",
		     (struct ktr_slice){ words->text, words->bytes });
	if (words->bytes > 0) {
		text = ktr_text_over(buffer, sizeof(buffer));
		why_text_command(why, &text);
		report_text(&report, "command", text.data, text.length);
	}
	report_list(&report, "events");
	for (size_t i = 0; i < why->track_count; i++)
		report_track(&report, &why->tracks[i]);
	report_list_end(&report);
	report_lines(&report, "missing", missing);
	report_count(&report, "other_unclean_ends", why->subject.others);
	report_object_end(&report);
}

static void print(const struct why *why)
{
	char summary_buffer[REPORT_TEXT_BYTES - WHY_WORDS_BYTES - 1];
	char missing_buffer[REPORT_TEXT_BYTES];
	struct ktr_text summary =
		ktr_text_over(summary_buffer, sizeof(summary_buffer));
	struct ktr_text missing =
		ktr_text_over(missing_buffer, sizeof(missing_buffer));
	const bool json = invocation_value(why->reading->call, "json") != NULL;

	why_text_summary(why, &summary);
	why_text_missing(why, &missing);
	(json ? print_json : print_text)(
		why, (struct ktr_slice){ summary.data, summary.length },
		(struct ktr_slice){ missing.data, missing.length });
}

/* An empty source, or one without the host, is left to the reading to explain.
 */
static void print_none(const struct why *why)
{
	struct reading *reading = why->reading;
	const char *name = ktr_view_status(reading->view)->name;
	const char *pid = invocation_value(reading->call, "pid");
	struct ktr_error line;

	for (size_t i = 0; i < why->ends.count; i++)
		reading->explained |= ktr_filter_origin(
			reading->filter, why->ends.list[i].origin);
	if (pid != NULL || invocation_value(reading->call, "boot") != NULL) {
		reading->result = ktr_fail(
			&reading->error, -ESRCH,
			"%s holds no such %s; 'ktrctl list' shows what it has",
			name, pid != NULL ? "process" : "boot");
		return;
	}
	ktr_fail(&line, 0, "no unclean end in %s%s", name,
		 reading->filter != NULL ? " passes the filters" : "");
	if (invocation_value(reading->call, "json") != NULL) {
		command_warn("%s", line.text);
		return;
	}
	ktr_escape(&reading->output.text, line.text, strlen(line.text));
	ktr_text_add_char(&reading->output.text, '\n');
}

static void check_strict(const struct why *why)
{
	struct reading *reading = why->reading;

	for (size_t i = 0; i < WHY_LOSS_KINDS; i++)
		if (why->losses[i].gaps > 0 &&
		    invocation_value(reading->call, "strict") != NULL)
			reading->result =
				ktr_fail(&reading->error, -ENOENT,
					 "--strict: the last events have gaps");
}

static enum command_status why_run(const struct invocation *call)
{
	struct reading reading;
	struct why why = { .reading = &reading };
	enum command_status status;
	int found;

	if (call->operand_count > 0)
		return command_misuse(
			call,
			"unexpected '%s' (use -s, --host, --boot or --pid)",
			call->operands[0]);
	status = reading_open(
		&reading, call,
		&(const struct reading_plan){ .every_stream = true });
	if (status != COMMAND_OK)
		return status;
	found = ends_learn(&why.ends, reading.view, call->sources, call->tls) ==
				0
			? why_choose(&why)
			: ktr_fail_memory(&reading.error);
	reading.result = found > 0 ? why_gather(&why) : found;
	if (found == 0) {
		print_none(&why);
	} else if (reading.result == 0) {
		print(&why);
		check_strict(&why);
		reading.explained = true;
	}
	free(why.tracks);
	ends_free(&why.ends);
	return reading_close(&reading);
}

static const struct command_option why_options[] = {
	{ "json", 0, NULL, "print one JSON object" },
	{ 0 },
};

const struct command why_command = {
	.name = "why",
	.usage = "[--host GLOB] [--boot N] [--pid PID] [--json]",
	.summary = "say how a boot or a process ended",
	.details =
		"Gives the cause, the kernel's or the crash's own words, the\n"
		"last events of each CPU or thread, and what may be missing.\n"
		"It takes the newest unclean end among those that --host,\n"
		"--boot, --pid and the times pass. The other filters choose\n"
		"the last events.\n",
	.examples = "ktrctl -s /srv/ktr why\n"
		    "ktrctl -s /srv/ktr why --host lab --boot -1 --class dev\n"
		    "ktrctl why --pid 4711 --json | jq -r .cause\n",
	.options = why_options,
	.reads = true,
	.run = why_run,
};
