/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Colour and context have a loop of their own, so that a plain export pays
 * nothing for them.
 */
#include "client/print/lines_export.h"

#include "client/cli/colour.h"
#include "client/print/lines.h"

static struct prefix_cache cache;

void lines_export_show(struct reading *reading,
		       const struct ktr_view_item *item,
		       enum ktr_show_form form)
{
	struct ktr_text *out = &reading->output.text;
	size_t start;

	reading_separate(reading);
	start = out->length;
	lines_add_show(out, item, form, reading_has_hosts(reading));
	colour_line(out, start, item->gap != NULL);
}

/* It is inline so that the loop of each format calls `add` directly. */
static inline void export_lines(struct reading *reading,
				void (*add)(struct reading *reading,
					    const struct ktr_view_item *item))
{
	const struct ktr_view_item *item;

	while ((item = reading_next(reading)) != NULL) {
		add(reading, item);
		if (!output_line_done(&reading->output))
			break;
	}
}

static void add_text(struct reading *reading, const struct ktr_view_item *item)
{
	lines_add_text(&cache, &reading->output.text, item);
}

static void add_marked_text(struct reading *reading,
			    const struct ktr_view_item *item)
{
	struct ktr_text *out = &reading->output.text;
	size_t start;

	reading_separate(reading);
	start = out->length;
	add_text(reading, item);
	colour_line(out, start, item->gap != NULL);
}

static void add_json(struct reading *reading, const struct ktr_view_item *item)
{
	lines_add_json(&cache, &reading->output.text, item);
}

static void add_marked_json(struct reading *reading,
			    const struct ktr_view_item *item)
{
	struct ktr_text *out = &reading->output.text;

	add_json(reading, item);
	if (!context_is_neighbour(reading->context))
		return;
	out->length -= strlen("}\n");
	ktr_text_add_string(out, ",\"context\":true}\n");
}

void lines_export_text(struct reading *reading)
{
	if (colour_wanted() || reading->context != NULL)
		export_lines(reading, add_marked_text);
	else
		export_lines(reading, add_text);
}

void lines_export_json(struct reading *reading)
{
	if (reading->context != NULL)
		export_lines(reading, add_marked_json);
	else
		export_lines(reading, add_json);
}
