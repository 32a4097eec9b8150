/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The cells are made twice, first to measure the columns and then to print
 * them. To fit the screen the masks are cut short, and a long name takes a line
 * of its own.
 */
#include "client/cmd/hosts.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "client/cli/colour.h"
#include "client/print/report.h"
#include "kernel/core/escape.h"
#include "proto/format/stream_end.h"

#define CELL_BYTES 72
#define MASK_COLUMNS_MIN 10
#define MASK_COLUMNS_MAX 40
#define VERSION_COLUMNS_MAX 8

enum column {
	COLUMN_HOST,
	COLUMN_STATE,
	COLUMN_MASK,
	COLUMN_RATE,
	COLUMN_LOST,
	COLUMN_BACKLOG,
	COLUMN_VERSION,
	COLUMN_CERTIFICATE,
	COLUMN_UNCLEAN,
	COLUMNS,
};

struct cells {
	char text[COLUMNS][CELL_BYTES];
};

static const struct cells headings = { { "HOST", "STATE", "MASK", "RATE",
					 "LOST", "BACKLOG", "VERSION", "CERT",
					 "UNCLEAN" } };

struct row {
	const Ktr__Pb__Host *host;
	enum concern worst; /* CONCERNS if there is none */
};

struct table {
	struct output *output;
	const struct hosts_format *format;
	int64_t now_ns;
	size_t widths[COLUMNS];
	size_t gap;
};

/* Files cannot say who is connected, so there it is no concern. */
static enum concern first_concern(const struct table *table)
{
	return table->format->live ? CONCERN_OFFLINE : CONCERN_SILENT;
}

static int compare_rows(const void *one, const void *other)
{
	const struct row *a = one, *b = other;

	return a->worst != b->worst ? (int)a->worst - (int)b->worst
				    : strcmp(a->host->name, b->host->name);
}

static const char *cause_name(const Ktr__Pb__HostEnd *end, const char *unknown)
{
	const char *name = ktr_end_cause_name(end->cause, end->lost);

	return name != NULL ? name : unknown;
}

static void json_facts(struct report *report, const Ktr__Pb__HostFacts *facts)
{
	if (facts->mask[0] != '\0') {
		report_string(report, "mask", facts->mask);
		report_count(report, "rules", facts->rules);
	}
	if (facts->rules_text[0] != '\0')
		report_string(report, "rules_text", facts->rules_text);
	if (facts->release[0] == '\0')
		return;
	report_size(report, "backlog", facts->backlog_bytes);
	report_string(report, "version", facts->release);
	report_bool(report, "remote_control", facts->takes_commands);
}

static void json_end(struct report *report, const Ktr__Pb__HostEnd *end)
{
	report_object(report, "last_unclean_end");
	report_time(report, "time", ktr_time_clamp(end->noticed_ns));
	report_time(report, "last_event", ktr_time_clamp(end->time_ns));
	report_string(report, "cause", cause_name(end, "unknown"));
	if (end->pid != 0) {
		report_string(report, "comm", end->comm);
		report_count(report, "pid", end->pid);
	}
	report_object_end(report);
}

static void print_json(const struct table *table, const Ktr__Pb__Host *host)
{
	struct report report = { .output = table->output, .json = true };
	struct ktr_error line;

	report_object(&report, NULL);
	report_string(&report, "host", host->name);
	report_bool(&report, "connected", host->connected);
	report_time(&report, "last_seen", ktr_time_clamp(host->seen_ns));
	if (host->via[0] != '\0')
		report_string(&report, "via", host->via);
	report_bool(&report, "through_nats", host->through_nats);
	if (host->facts != NULL)
		json_facts(&report, host->facts);
	report_count(&report, "events", host->events);
	if (table->format->live)
		report_count(&report, "events_per_second",
			     host->events_per_second);
	report_count(&report, "lost", host->lost);
	report_count(&report, "unknown_gaps", host->unknown_gaps);
	if (hosts_expiry_ns(host) != 0)
		report_time(&report, "expires", hosts_expiry_ns(host));
	if (host->end != NULL)
		json_end(&report, host->end);
	report_list(&report, "attention");
	for (enum concern i = first_concern(table); i < CONCERNS; i++)
		if (hosts_concern(host, table->now_ns, i, &line))
			report_string(&report, NULL, line.text);
	report_list_end(&report);
	report_object_end(&report);
}

/* A count in at most four characters, such as 950, 1.2k or 34M. */
static void put_count(char cell[CELL_BYTES], uint64_t count, const char *suffix)
{
	const char *unit = "kMGTPE";
	uint64_t tenths = count / 100;

	for (; tenths >= 10000; tenths /= 1000)
		unit++;
	if (count < 1000)
		snprintf(cell, CELL_BYTES, "%" PRIu64 "%s", count, suffix);
	else if (tenths < 100)
		snprintf(cell, CELL_BYTES, "%" PRIu64 ".%" PRIu64 "%c%s",
			 tenths / 10, tenths % 10, *unit, suffix);
	else
		snprintf(cell, CELL_BYTES, "%" PRIu64 "%c%s", tenths / 10,
			 *unit, suffix);
}

/* Cuts the text, but not the suffix, to fit the width. */
static void put_cut(char cell[CELL_BYTES], size_t width, const char *text,
		    const char *suffix)
{
	const size_t room = width - strlen(suffix);
	const bool cut = strlen(text) > room;

	snprintf(cell, CELL_BYTES, "%.*s%s%s", (int)(cut ? room - 3 : room),
		 text, cut ? "..." : "", suffix);
}

static void put_facts(struct cells *cells, const Ktr__Pb__HostFacts *facts,
		      size_t mask_width)
{
	const uint32_t rules = MIN(facts->rules, 999);
	char suffix[16] = "";

	if (rules > 0)
		snprintf(suffix, sizeof(suffix), " +%" PRIu32 " rule%s", rules,
			 rules > 1 ? "s" : "");
	if (rules > 0 && strlen(facts->mask) + strlen(suffix) > mask_width)
		snprintf(suffix, sizeof(suffix), " +%" PRIu32, rules);
	if (facts->mask[0] != '\0')
		put_cut(cells->text[COLUMN_MASK], mask_width, facts->mask,
			suffix);
	if (facts->release[0] == '\0')
		return;
	put_count(cells->text[COLUMN_BACKLOG], facts->backlog_bytes,
		  facts->backlog_bytes > 0 ? "B" : "");
	put_cut(cells->text[COLUMN_VERSION], VERSION_COLUMNS_MAX,
		facts->release, "");
}

static void put_age(char cell[CELL_BYTES], const char *word, int64_t now_ns,
		    int64_t time_ns)
{
	snprintf(cell, CELL_BYTES, "%.16s %s", word,
		 hosts_span_text(now_ns - ktr_time_clamp(time_ns)).text);
}

static void make_cells(struct cells *cells, const struct table *table,
		       const Ktr__Pb__Host *host, size_t mask_width)
{
	const int64_t now_ns = table->now_ns, expiry_ns = hosts_expiry_ns(host);
	const char *absent = host->through_nats ? "quiet" : "offline";

	for (enum column i = 0; i < COLUMNS; i++)
		memcpy(cells->text[i], "-", sizeof("-"));
	snprintf(cells->text[COLUMN_HOST], CELL_BYTES, "%s", host->name);
	if (host->connected)
		snprintf(cells->text[COLUMN_STATE], CELL_BYTES, "connected");
	else
		put_age(cells->text[COLUMN_STATE],
			table->format->live ? absent : "seen", now_ns,
			host->seen_ns);
	if (host->connected)
		put_count(cells->text[COLUMN_RATE], host->events_per_second,
			  "");
	put_count(cells->text[COLUMN_LOST], host->lost,
		  host->unknown_gaps > 0 ? "+" : "");
	if (host->facts != NULL)
		put_facts(cells, host->facts, mask_width);
	if (expiry_ns != 0)
		snprintf(cells->text[COLUMN_CERTIFICATE], CELL_BYTES, "%s",
			 expiry_ns > now_ns
				 ? hosts_span_text(expiry_ns - now_ns).text
				 : "expired");
	if (host->end != NULL)
		put_age(cells->text[COLUMN_UNCLEAN],
			host->end->lost ? "lost"
					: cause_name(host->end, "died"),
			now_ns, host->end->noticed_ns);
}

static void widen(struct table *table, const struct cells *cells)
{
	for (enum column i = 0; i < COLUMNS; i++)
		table->widths[i] =
			MAX(table->widths[i], strlen(cells->text[i]));
}

static size_t excess(const struct table *table)
{
	size_t width = table->gap * (COLUMNS - 1);

	for (enum column i = 0; i < COLUMNS; i++)
		width += table->widths[i];
	return width - MIN(width, table->format->columns);
}

static void narrow(struct table *table, enum column column, size_t least)
{
	size_t *width = &table->widths[column];

	if (*width > least)
		*width -= MIN(*width - least, excess(table));
}

static void measure(struct table *table, const struct host_list *list)
{
	struct cells cells;

	widen(table, &headings);
	for (size_t i = 0; i < list->count; i++) {
		make_cells(&cells, table, list->rows[i], MASK_COLUMNS_MAX);
		widen(table, &cells);
	}
	table->gap = 2;
	if (excess(table) > 0)
		table->gap = 1;
	narrow(table, COLUMN_MASK, MASK_COLUMNS_MIN);
	narrow(table, COLUMN_HOST, strlen(headings.text[COLUMN_HOST]));
}

static void print_cells(const struct table *table, const struct cells *cells)
{
	struct ktr_text *out = &table->output->text;

	for (enum column i = 0; i < COLUMNS; i++) {
		const size_t length = strlen(cells->text[i]);
		const size_t width = table->widths[i];
		const bool number = i >= COLUMN_RATE && i <= COLUMN_BACKLOG;
		const size_t blanks = length > width ? width : width - length;

		ktr_text_repeat(out, ' ', number ? blanks : 0);
		ktr_text_add_string(out, cells->text[i]);
		if (length > width || i == COLUMNS - 1)
			ktr_text_add_char(out, '\n');
		if (i < COLUMNS - 1)
			ktr_text_repeat(out, ' ',
					(number ? 0 : blanks) + table->gap);
	}
}

/* Breaks the line at blanks, or at the screen's edge if it has none. */
static void print_concern(const struct table *table, const char *line)
{
	const size_t width = table->format->columns - strlen("  ! ");
	struct ktr_text *out = &table->output->text;
	char buffer[sizeof(struct ktr_error) * KTR_ESCAPE_GROWTH];
	struct ktr_text escaped = ktr_text_over(buffer, sizeof(buffer));
	const char *lead = "  ! ";

	ktr_escape(&escaped, line, strlen(line));
	for (const char *rest = ktr_text_string(&escaped); *rest != '\0';
	     lead = "    ") {
		const size_t left = strlen(rest), start = out->length;
		const char *blank =
			left > width ? memrchr(rest, ' ', width + 1) : NULL;
		const size_t bytes = blank != NULL ? (size_t)(blank - rest)
						   : MIN(left, width);

		ktr_text_add_string(out, lead);
		ktr_text_add(out, rest, bytes);
		colour_paint(out, start, out->length, COLOUR_ALARM);
		ktr_text_add_char(out, '\n');
		rest += bytes + (blank != NULL);
	}
}

static void print_text(const struct table *table, const struct row *row)
{
	struct ktr_error line;
	struct cells cells;

	make_cells(&cells, table, row->host, table->widths[COLUMN_MASK]);
	print_cells(table, &cells);
	for (enum concern i = row->worst; i < CONCERNS; i++)
		if (hosts_concern(row->host, table->now_ns, i, &line))
			print_concern(table, line.text);
}

static void print_summary(const struct table *table, const struct row *rows,
			  size_t count)
{
	size_t connected = 0, troubled = 0;
	char line[HOSTS_COLUMNS_MIN];

	for (size_t i = 0; i < count; i++) {
		connected += rows[i].host->connected;
		troubled += rows[i].worst != CONCERNS;
	}
	snprintf(line, sizeof(line),
		 "%zu hosts, %zu connected, %zu needing attention\n", count,
		 connected, troubled);
	ktr_text_add_string(&table->output->text, line);
}

int hosts_print(struct output *output, const struct host_list *list,
		const struct hosts_format *format)
{
	struct table table = { .output = output,
			       .format = format,
			       .now_ns = list->now_ns };
	struct row *rows = calloc(list->count + 1, sizeof(*rows));
	struct ktr_error line;

	if (rows == NULL)
		return -ENOMEM;
	for (size_t i = 0; i < list->count; i++) {
		rows[i] = (struct row){ list->rows[i], first_concern(&table) };
		while (rows[i].worst < CONCERNS &&
		       !hosts_concern(rows[i].host, table.now_ns, rows[i].worst,
				      &line))
			rows[i].worst++;
	}
	qsort(rows, list->count, sizeof(*rows), compare_rows);
	if (!format->json) {
		measure(&table, list);
		print_cells(&table, &headings);
	}
	for (size_t i = 0; i < list->count && output_line_done(output); i++)
		if (format->json)
			print_json(&table, rows[i].host);
		else
			print_text(&table, &rows[i]);
	if (!format->json && format->live && list->count > 1)
		print_summary(&table, rows, list->count);
	free(rows);
	return 0;
}
