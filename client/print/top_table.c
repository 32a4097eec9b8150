/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The class, site and format of a row never change, so they are formatted once,
 * as the group's label. Each table adds the numbers in front, and cuts the
 * lines to the width of the screen.
 */
#include "client/print/top_table.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/cli/colour.h"
#include "kernel/core/escape.h"
#include "kernel/core/mask.h"
#include "proto/format/event_access.h"

#define CLASS_COLUMNS 8
#define SITE_COLUMNS 28
#define LABEL_BYTES 256

static void end_cell(struct ktr_text *out, size_t column)
{
	ktr_text_repeat(out, ' ',
			out->length < column ? column - out->length : 1);
}

static void add_site_columns(struct ktr_text *out,
			     const struct ktr_view_item *item)
{
	const struct ktr_site_info *site = item->event->site;
	const char *slash = memrchr(site->file, '/', site->file_bytes);
	const char *name = slash != NULL ? slash + 1 : site->file;

	ktr_classes_print(site->classes, site->own_classes, out);
	end_cell(out, CLASS_COLUMNS);
	ktr_escape(out, name, site->file_bytes - (size_t)(name - site->file));
	if (!ktr_site_is_tracepoint(site)) {
		ktr_text_add_char(out, ':');
		ktr_text_add_unsigned(out, site->line);
	}
	end_cell(out, CLASS_COLUMNS + SITE_COLUMNS);
	ktr_escape(out, site->format, site->format_bytes);
}

static struct ktr_group *find_group(struct ktr_aggregate *aggregate,
				    const struct ktr_view_item *item)
{
	const struct ktr_site_info *site = item->event->site;
	/* Without the kinds, a call built for two word sizes is one site. */
	const struct ktr_map_key key = { { ktr_site_hash(site),
					   site->classes } };
	struct ktr_group *group = ktr_aggregate_find(aggregate, key);
	char bytes[LABEL_BYTES];
	struct ktr_text label = ktr_text_over(bytes, sizeof(bytes));

	if (group != NULL)
		return group;
	add_site_columns(&label, item);
	group = ktr_aggregate_add(aggregate, key, bytes, label.length);
	return group != NULL ? group : &aggregate->other;
}

void top_table_add(struct top_table *table, const struct ktr_view_item *item,
		   bool recent)
{
	const struct ktr_site_info *site;
	struct top_cached_site *cached;

	if (item->gap != NULL) {
		if (ktr_loss_is_exact(item->gap->loss))
			table->lost += item->gap->count;
		else
			table->lost_more = true;
		return;
	}
	site = item->event->site;
	cached = &table->cache[(uintptr_t)site / sizeof(uint64_t) %
			       TOP_CACHED_SITES];
	if (cached->site != site || cached->epoch != item->sites_epoch)
		*cached =
			(struct top_cached_site){ site, item->sites_epoch,
						  find_group(&table->aggregate,
							     item) };
	table->events++;
	table->recent += recent;
	cached->group->events++;
	cached->group->recent += recent;
}

/*
 * Prints a line, cut to shape->columns at a boundary between UTF-8 characters.
 */
static void print_line(struct output *output, const char *line,
		       const struct top_table_shape *shape, const char *colour)
{
	struct ktr_text *out = &output->text;
	const size_t start = out->length, bytes = strlen(line);
	size_t end = 0;

	for (size_t column = 0, step;
	     column < shape->columns &&
	     (step = end < bytes ? ktr_utf8_length(line + end, bytes - end)
				 : 0) > 0;
	     column++)
		end += step;
	ktr_text_add(out, line, end);
	if (colour != NULL)
		colour_paint(out, start, out->length, colour);
	ktr_text_add_char(out, '\n');
	output_line_done(output);
}

static void print_heading(const struct top_table *table, struct output *output,
			  const struct top_table_shape *shape)
{
	char line[160], rate[48] = "";

	if (shape->seconds > 0)
		snprintf(rate, sizeof(rate), "%.0f events a second; ",
			 (double)table->recent / shape->seconds);
	snprintf(line, sizeof(line),
		 "%s%" PRIu64 " events from %zu sites, %" PRIu64 "%s lost",
		 rate, table->events, table->aggregate.count, table->lost,
		 table->lost_more ? " or more" : "");
	print_line(output, line, shape,
		   table->lost > 0 || table->lost_more ? COLOUR_ALARM : NULL);
	snprintf(line, sizeof(line), "%9s %11s %6s  %-*s%-*s%s", "PER SEC",
		 "EVENTS", "SHARE", CLASS_COLUMNS, "CLASS", SITE_COLUMNS,
		 "SITE", "FORMAT");
	print_line(output, line, shape, COLOUR_HEADING);
}

static void print_row(const struct top_table *table,
		      const struct ktr_group *group, struct output *output,
		      const struct top_table_shape *shape)
{
	char line[LABEL_BYTES + 96], rate[32] = "-";

	if (shape->seconds > 0)
		snprintf(rate, sizeof(rate), "%.0f",
			 (double)group->recent / shape->seconds);
	snprintf(line, sizeof(line), "%9s %11" PRIu64 " %5.1f%%  %s", rate,
		 group->events,
		 100.0 * (double)group->events / (double)table->events,
		 group->label != NULL ? group->label : "(all other sites)");
	print_line(output, line, shape, NULL);
}

static int busiest_first(const void *one, const void *other)
{
	const struct ktr_group *a = *(const struct ktr_group *const *)one;
	const struct ktr_group *b = *(const struct ktr_group *const *)other;

	if (a->recent != b->recent)
		return a->recent < b->recent ? 1 : -1;
	if (a->events != b->events)
		return a->events < b->events ? 1 : -1;
	return strcmp(a->label, b->label);
}

void top_table_print(struct top_table *table, struct output *output,
		     const struct top_table_shape *shape)
{
	static struct ktr_group *order[KTR_GROUPS_MAX + 1];
	struct ktr_aggregate *aggregate = &table->aggregate;
	size_t count = 0;

	for (; count < aggregate->count; count++)
		order[count] = &aggregate->groups[count];
	qsort((void *)order, count, sizeof(struct ktr_group *), busiest_first);
	if (aggregate->other.events > 0)
		order[count++] = &aggregate->other;
	print_heading(table, output, shape);
	for (size_t i = 0; i < count; i++) {
		if (i < shape->rows)
			print_row(table, order[i], output, shape);
		order[i]->recent = 0;
	}
	table->recent = 0;
}
