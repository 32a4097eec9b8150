/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each value is written as soon as it is given, and no tree is built. In text,
 * a list's heading is held back until its first item, which is how an empty
 * list disappears.
 */
#include "client/print/report.h"

#include "client/cli/colour.h"
#include "client/print/json.h"
#include "kernel/core/escape.h"
#include "kernel/core/mask.h"
#include "proto/util/value.h"

#define INDENT 2

static void add_json_name(struct report *report, const char *name,
			  const char *unit)
{
	struct ktr_text *out = &report->output->text;

	if (!report->first && report->depth > 0)
		ktr_text_add_char(out, ',');
	report->first = false;
	if (name == NULL)
		return;
	ktr_text_add_char(out, '"');
	ktr_text_add_string(out, name);
	ktr_text_add_string(out, unit);
	ktr_text_add_string(out, "\":");
}

static void add_heading(struct report *report, const char *name,
			unsigned int depth, const char *ending)
{
	struct ktr_text *out = &report->output->text;

	ktr_text_repeat(out, ' ', INDENT * (depth - 1 - report->bulleted));
	ktr_text_add_string(out, report->bulleted ? "- " : "");
	report->bulleted = false;
	for (; *name != '\0'; name++)
		ktr_text_add_char(out, *name == '_' ? ' ' : *name);
	ktr_text_add_string(out, ending);
}

static void start_item(struct report *report)
{
	if (report->list != NULL)
		add_heading(report, report->list, report->depth - 1, ":\n");
	report->list = NULL;
}

/*
 * Writes a value's name, and returns the text to which the caller appends the
 * value.
 */
static struct ktr_text *start_value(struct report *report, const char *name,
				    const char *unit)
{
	if (report->json) {
		add_json_name(report, name, unit);
	} else if (name != NULL) {
		add_heading(report, name, report->depth, ": ");
	} else {
		start_item(report);
		add_heading(report, "", report->depth, "- ");
	}
	return &report->output->text;
}

static void end_value(struct report *report)
{
	if (!report->json)
		ktr_text_add_char(&report->output->text, '\n');
	output_line_done(report->output);
}

static void enter(struct report *report, const char *name, char bracket)
{
	if (report->json)
		ktr_text_add_char(start_value(report, name, ""), bracket);
	report->first = true;
	report->depth++;
}

static void leave(struct report *report, char bracket)
{
	if (report->json)
		ktr_text_add_char(&report->output->text, bracket);
	report->first = false;
	report->depth--;
}

void report_object(struct report *report, const char *name)
{
	if (!report->json && name != NULL) {
		add_heading(report, name, report->depth, ":\n");
	} else if (!report->json && report->depth > 0) {
		start_item(report);
		report->bulleted = true;
	}
	enter(report, name, '{');
}

void report_object_end(struct report *report)
{
	leave(report, '}');
	if (report->json && report->depth == 0)
		ktr_text_add_char(&report->output->text, '\n');
}

void report_list(struct report *report, const char *name)
{
	report->list = name;
	enter(report, name, '[');
}

void report_list_end(struct report *report)
{
	report->list = NULL;
	leave(report, ']');
}

static void add_text(struct report *report, const char *name, const void *bytes,
		     size_t count, bool alarming)
{
	struct ktr_text *out = start_value(report, name, "");
	const size_t start = out->length;

	if (count > REPORT_TEXT_BYTES)
		count = REPORT_TEXT_BYTES;
	if (report->json)
		json_add_string(out, bytes, count);
	else
		ktr_escape(out, bytes, count);
	if (alarming && !report->json)
		colour_paint(out, start, out->length, COLOUR_ALARM);
	end_value(report);
}

void report_text(struct report *report, const char *name, const void *bytes,
		 size_t count)
{
	add_text(report, name, bytes, count, false);
}

void report_alarm(struct report *report, const char *name, const void *bytes,
		  size_t count)
{
	add_text(report, name, bytes, count, true);
}

void report_string(struct report *report, const char *name, const char *string)
{
	report_text(report, name, string, strlen(string));
}

void report_bool(struct report *report, const char *name, bool value)
{
	ktr_text_add_string(start_value(report, name, ""),
			    value ? "true" : "false");
	end_value(report);
}

void report_count(struct report *report, const char *name, uint64_t count)
{
	ktr_text_add_unsigned(start_value(report, name, ""), count);
	end_value(report);
}

void report_mask(struct report *report, const char *name,
		 const struct ktr_mask *mask)
{
	char buffer[KTR_MASK_TEXT_BYTES];
	struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));

	ktr_mask_print(mask, &text);
	report_text(report, name, text.data, text.length);
}

void report_time(struct report *report, const char *name, int64_t time_ns)
{
	report_string(report, name, ktr_time_text(time_ns).text);
}

void report_size(struct report *report, const char *name, uint64_t bytes)
{
	struct ktr_text *out = start_value(report, name, "_bytes");

	if (report->json)
		ktr_text_add_unsigned(out, bytes);
	else
		ktr_text_add_string(out, ktr_size_text(bytes).text);
	end_value(report);
}

void report_duration(struct report *report, const char *name, int64_t ns)
{
	struct ktr_text *out = start_value(report, name, "_ns");

	if (report->json)
		ktr_text_add_signed(out, ns);
	else
		ktr_text_add_string(out, ktr_duration_text(ns).text);
	end_value(report);
}
