/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A listing prints single spans, and otherwise there is a row for each name.
 * Remarks follow the text, and go to standard error beside JSON.
 */
#include "client/print/spans_print.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "client/cli/colour.h"
#include "client/print/histogram.h"
#include "client/print/json.h"
#include "client/print/shell_command.h"
#include "kernel/core/escape.h"
#include "kernel/core/writer_kind.h"
#include "proto/query/spans.h"
#include "proto/util/value.h"

#define TEXT_MAX 1024 /* bytes that are printed of any one text */
#define COMMAND_BYTES 32768
#define REST "(other names)"

_Static_assert((COMMAND_BYTES + 8 * TEXT_MAX) * JSON_GROWTH < OUTPUT_LINE_BYTES,
	       "each part of a span fits");

struct printer {
	const struct invocation *call;
	const struct ask_result *result;
	struct output *output;
	struct ktr_text *out;
	bool json;
	bool histograms;
};

static const char *const state_names[] = {
	[KTR__PB__SPAN__STATE__FINISHED] = "finished",
	[KTR__PB__SPAN__STATE__OPEN] = "open",
	[KTR__PB__SPAN__STATE__ENDED] = "ended",
	[KTR__PB__SPAN__STATE__DROPPED] = "dropped",
};

static const char *const state_words[] = {
	[KTR__PB__SPAN__STATE__FINISHED] = "",
	[KTR__PB__SPAN__STATE__OPEN] = "  (unfinished)",
	[KTR__PB__SPAN__STATE__ENDED] = "  (unfinished when its writer ended)",
	[KTR__PB__SPAN__STATE__DROPPED] = "  (given up: too many were open)",
};

static void add(const struct printer *printer, const char *words)
{
	ktr_text_add_string(printer->out, words);
}

static __attribute__((format(printf, 2, 3))) void
add_format(const struct printer *printer, const char *format, ...)
{
	char line[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	add(printer, line);
}

static void add_text(const struct printer *printer, const char *before,
		     ProtobufCBinaryData text)
{
	const char *bytes = text.len > 0 ? (const char *)text.data : "";
	const size_t count = text.len < TEXT_MAX ? text.len : TEXT_MAX;

	add(printer, before);
	if (printer->json)
		json_add_string(printer->out, bytes, count);
	else
		ktr_escape(printer->out, bytes, count);
}

static void end_line(const struct printer *printer)
{
	if (printer->json)
		add(printer,
		    printer->result->partial ? ",\"partial\":true}" : "}");
	add(printer, "\n");
	output_line_done(printer->output);
}

static int64_t signed_ns(uint64_t ns)
{
	return ns < KTR_TIME_MAX_NS ? (int64_t)ns : KTR_TIME_MAX_NS;
}

static struct ktr_value_text row_duration(const Ktr__Pb__SpanRow *row,
					  uint64_t ns)
{
	return row->count > 0 ? ktr_duration_text(signed_ns(ns))
			      : (struct ktr_value_text){ "-" };
}

static void add_name(const struct printer *printer, ProtobufCBinaryData group,
		     ProtobufCBinaryData name)
{
	add_text(printer, "", name);
	if (group.len > 0) {
		add_text(printer, " (", group);
		add(printer, ")");
	}
}

static void print_heading(const struct printer *printer)
{
	const size_t start = printer->out->length;

	add_format(printer, "%11s %9s %9s %9s %10s %8s  NAME (GROUP)", "COUNT",
		   "P50", "P99", "MAX", "UNFINISHED", "IN GAPS");
	colour_paint(printer->out, start, printer->out->length, COLOUR_HEADING);
	end_line(printer);
}

static void print_row(const struct printer *printer,
		      const Ktr__Pb__SpanRow *row)
{
	add_format(printer,
		   "%11" PRIu64 " %9s %9s %9s %10" PRIu64 " %8" PRIu64 "  ",
		   row->count, row_duration(row, row->p50_ns).text,
		   row_duration(row, row->p99_ns).text,
		   row_duration(row, row->max_ns).text, row->unfinished,
		   row->touched);
	if (row->is_rest)
		add(printer, REST);
	else
		add_name(printer, row->group, row->name);
	end_line(printer);
	if (printer->histograms)
		histogram_print(printer->output, row->histogram,
				HISTOGRAM_NANOSECONDS);
}

static void print_row_json(const struct printer *printer,
			   const Ktr__Pb__SpanRow *row)
{
	if (row->is_rest) {
		add(printer, "{\"name\":\"" REST "\",\"other\":true");
	} else {
		add_text(printer, "{\"name\":", row->name);
		add_text(printer, ",\"group\":", row->group);
	}
	add_format(printer, ",\"count\":%" PRIu64, row->count);
	if (row->count > 0)
		add_format(printer,
			   ",\"min_ns\":%" PRIu64 ",\"p50_ns\":%" PRIu64
			   ",\"p99_ns\":%" PRIu64 ",\"max_ns\":%" PRIu64,
			   row->min_ns, row->p50_ns, row->p99_ns, row->max_ns);
	add_format(printer, ",\"unfinished\":%" PRIu64 ",\"in_gaps\":%" PRIu64,
		   row->unfinished, row->touched);
	if (printer->histograms) {
		add(printer, ",\"hist\":");
		histogram_print_json(printer->output, row->histogram);
	}
	end_line(printer);
}

static void add_tid(struct ktr_text *out, const Ktr__Pb__Span *span,
		    uint64_t tid)
{
	if (ktr_writer_kind((enum ktr_writer)span->writer)->thread_form ==
	    KTR_THREAD_POINTER) {
		ktr_text_add_string(out, "0x");
		ktr_text_add_hex(out, tid);
	} else {
		ktr_text_add_unsigned(out, tid);
	}
}

/* If the wall clock was stepped, the range covers both of its readings. */
static void add_range(struct ktr_text *out, const Ktr__Pb__Span *span)
{
	const int64_t duration_ns = signed_ns(span->duration_ns);
	int64_t since_ns = ktr_time_clamp(span->start->time_ns);
	int64_t until_ns = ktr_time_clamp(since_ns + duration_ns);

	if (span->stop != NULL) {
		const int64_t stop_ns = ktr_time_clamp(span->stop->time_ns);

		if (stop_ns - duration_ns < since_ns)
			since_ns = ktr_time_clamp(stop_ns - duration_ns);
		if (stop_ns > until_ns)
			until_ns = stop_ns;
	}
	shell_command_option(out, "since", ktr_time_text(since_ns).text);
	if (span->state == KTR__PB__SPAN__STATE__FINISHED ||
	    span->state == KTR__PB__SPAN__STATE__ENDED)
		shell_command_option(out, "until",
				     ktr_time_text(until_ns).text);
}

static void add_command(const struct printer *printer, const char *before,
			const Ktr__Pb__Span *span, bool only_thread)
{
	char buffer[COMMAND_BYTES], host_buffer[TEXT_MAX];
	struct ktr_text command = ktr_text_over(buffer, sizeof(buffer));
	struct ktr_text host = ktr_text_over(host_buffer, sizeof(host_buffer));

	shell_command_export(&command, printer->call);
	ktr_text_add(&host, (const char *)span->host.data, span->host.len);
	if (printer->result->has_hosts)
		shell_command_option(&command, "host", ktr_text_string(&host));
	add_range(&command, span);
	if (only_thread) {
		ktr_text_add_string(&command, " --tid ");
		add_tid(&command, span, span->start->tid);
		if (span->stop != NULL && span->stop->tid != span->start->tid) {
			ktr_text_add_char(&command, ',');
			add_tid(&command, span, span->stop->tid);
		}
	}
	add(printer, before);
	if (printer->json)
		json_add_string(printer->out, command.data, command.length);
	else
		ktr_text_add(printer->out, command.data, command.length);
	output_line_done(printer->output);
}

static void print_end(const struct printer *printer, const char *label,
		      const Ktr__Pb__Span *span, const Ktr__Pb__SpanEnd *end)
{
	add_text(printer, label, end->comm);
	add_format(printer, "[%" PRIu32 "/", end->pid);
	add_tid(printer->out, span, end->tid);
	add(printer, "]");
	if (end->file.len > 0)
		add_text(printer, " ", end->file);
	if (end->line > 0)
		add_format(printer, ":%" PRIu32, end->line);
	if (end->message.len > 0)
		add_text(printer, "  ", end->message);
	end_line(printer);
}

static void print_span(const struct printer *printer, const Ktr__Pb__Span *span)
{
	const size_t start = printer->out->length;

	add_format(printer, "%s%s  ", span->stop != NULL ? "" : ">=",
		   ktr_duration_text(signed_ns(span->duration_ns)).text);
	add_name(printer, span->group, span->name);
	colour_paint(printer->out, start, printer->out->length, COLOUR_HEADING);
	if (span->key.len > 0)
		add_text(printer, "  key ", span->key);
	add_format(printer, "  %s",
		   ktr_time_text(ktr_time_clamp(span->start->time_ns)).text);
	add_text(printer, " ", span->host);
	add(printer, state_words[span->state]);
	if (span->touched)
		add(printer, span->stop != NULL
				     ? "  (in a gap: may be mismatched)"
				     : "  (in a gap: its stop may be lost)");
	end_line(printer);
	print_end(printer, "    start:   ", span, span->start);
	if (span->stop != NULL)
		print_end(printer, "    stop:    ", span, span->stop);
	add_command(printer, "    thread:  ", span, true);
	add_command(printer, "\n    machine: ", span, false);
	end_line(printer);
}

static void add_field(const struct printer *printer,
		      const Ktr__Pb__SpanField *field)
{
	switch (field->value_case) {
	case KTR__PB__SPAN_FIELD__VALUE_INTEGER:
		add_format(printer, ":%" PRId64, field->integer);
		break;
	case KTR__PB__SPAN_FIELD__VALUE_NATURAL:
		add_format(printer, ":%" PRIu64, field->natural);
		break;
	case KTR__PB__SPAN_FIELD__VALUE_REAL:
		add(printer, ":");
		json_add_double(printer->out, field->real);
		break;
	case KTR__PB__SPAN_FIELD__VALUE_TEXT:
		add_text(printer, ":", field->text);
		break;
	default:
		add(printer, ":null");
	}
}

static void add_end_json(const struct printer *printer,
			 const Ktr__Pb__SpanEnd *end)
{
	add_format(printer,
		   "\"time\":\"%s\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu64,
		   ktr_time_text(ktr_time_clamp(end->time_ns)).text, end->pid,
		   end->tid);
	add_text(printer, ",\"comm\":", end->comm);
	add_text(printer, ",\"file\":", end->file);
	add_format(printer, ",\"line\":%" PRIu32, end->line);
	add_text(printer, ",\"message\":", end->message);
	add(printer, ",\"fields\":{");
	for (size_t i = 0; i < end->n_fields; i++) {
		add_text(printer, i > 0 ? "," : "", end->fields[i]->name);
		add_field(printer, end->fields[i]);
		output_line_done(printer->output);
	}
	add(printer, "}");
	output_line_done(printer->output);
}

static void print_span_json(const struct printer *printer,
			    const Ktr__Pb__Span *span)
{
	add_text(printer, "{\"name\":", span->name);
	add_text(printer, ",\"group\":", span->group);
	if (span->key.len > 0)
		add_text(printer, ",\"key\":", span->key);
	add_format(printer,
		   ",\"duration_ns\":%" PRIu64
		   ",\"state\":\"%s\",\"in_gap\":%s",
		   span->duration_ns, state_names[span->state],
		   span->touched ? "true" : "false");
	add_text(printer, ",\"host\":", span->host);
	add(printer, ",");
	add_end_json(printer, span->start);
	if (span->stop != NULL) {
		add(printer, ",\"stop\":{");
		add_end_json(printer, span->stop);
		add(printer, "}");
	}
	add_command(printer, ",\"thread_command\":", span, true);
	add_command(printer, ",\"machine_command\":", span, false);
	end_line(printer);
}

static void say(const struct printer *printer, const char *line)
{
	if (printer->json) {
		output_flush(printer->output);
		command_warn("%s", line);
	} else {
		add_format(printer, "%s\n", line);
	}
}

static void remark(const struct printer *printer, const char *what,
		   uint64_t count, const char *more)
{
	char line[256];

	if (count == 0)
		return;
	snprintf(line, sizeof(line), "%s: %" PRIu64 "%s", what, count, more);
	say(printer, line);
}

static void print_remarks(const struct printer *printer,
			  const Ktr__Pb__SpansAnswer *answer)
{
	const struct ktr_tally *tally = &printer->result->tally;
	const Ktr__Pb__SpanTotals *totals = answer->totals;

	remark(printer, "events lost", tally->lost,
	       tally->unknown_gaps > 0 ? " or more" : "");
	if (tally->lost == 0)
		remark(printer, "gaps of unknown size", tally->unknown_gaps,
		       "");
	if (totals == NULL)
		return;
	remark(printer, "stops without a start", totals->no_start, "");
	remark(printer, "system calls that recorded no stop", totals->no_stop,
	       "");
	remark(printer, "matching events without the --key field",
	       totals->keyless, "");
	remark(printer, "spans given up as unfinished", totals->dropped,
	       " (too many were open at once; narrow with --host, --pid or "
	       "--class)");
	remark(printer, "starts and stops too late to be put in order",
	       totals->late,
	       " (spans near them that change thread or CPU may be mismatched; "
	       "narrow with --since and --until, or --class)");
	if (totals->filtered)
		say(printer,
		    "the source lacks events that a filter or a trigger's "
		    "window left out; a span that lost an end that way "
		    "is mismatched or unfinished");
	if (invocation_value(printer->call, "unfinished") != NULL &&
	    totals->listable > answer->n_spans)
		remark(printer, "unfinished spans not listed",
		       totals->listable - answer->n_spans, "");
}

static bool span_is_valid(const Ktr__Pb__Span *span)
{
	return span->start != NULL &&
	       (size_t)span->state < sizeof(state_names) / sizeof(*state_names);
}

void spans_print(const struct invocation *call, const struct ask_result *result,
		 struct output *output)
{
	const Ktr__Pb__SpansAnswer *answer = result->answer;
	const struct printer printer = {
		.call = call,
		.result = result,
		.output = output,
		.out = &output->text,
		.json = invocation_value(call, "json") != NULL,
		.histograms = invocation_value(call, "hist") != NULL,
	};
	const bool lists = invocation_value(call, "slowest") != NULL ||
			   invocation_value(call, "unfinished") != NULL;
	const size_t rows = !lists || printer.histograms ? answer->n_rows : 0;

	if (rows > 0 && !printer.json)
		print_heading(&printer);
	for (size_t i = 0; i < rows; i++)
		(printer.json ? print_row_json : print_row)(&printer,
							    answer->rows[i]);
	for (size_t i = 0; i < answer->n_spans; i++)
		if (span_is_valid(answer->spans[i]))
			(printer.json ? print_span_json
				      : print_span)(&printer, answer->spans[i]);
	if (result->partial && !printer.json)
		add(&printer, "partial: interrupted, so unfinished spans may "
			      "have stops that were not read\n");
	else if (result->partial && rows + answer->n_spans == 0)
		add(&printer, "{\"partial\":true}\n");
	print_remarks(&printer, answer);
}
