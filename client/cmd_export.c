/* SPDX-License-Identifier: BSD-2-Clause */
#include <strings.h>

#include "client/lines.h"
#include "client/reading.h"

struct exporter {
	const char *name;
	/* Reads to the end, or until a write fails. */
	void (*run)(struct reading *reading);
};

static inline void export_lines(struct reading *reading,
				void (*add)(struct labels *labels,
					    struct ktr_text *out,
					    const struct ktr_view_item *item))
{
	static struct labels labels;
	const struct ktr_view_item *item;

	while ((item = reading_next(reading)) != NULL) {
		add(&labels, &reading->output.text, item);
		if (!output_line_done(&reading->output))
			break;
	}
}

static void export_text(struct reading *reading)
{
	export_lines(reading, lines_add_text);
}

static void export_json(struct reading *reading)
{
	export_lines(reading, lines_add_json);
}

/* The first is the default. */
static const struct exporter exporters[] = {
	{ "text", export_text },
	{ "json", export_json },
	{ NULL, NULL },
};

static enum command_status export_run(const struct invocation *call)
{
	const char *format = invocation_value(call, "format");
	const struct reading_plan plan = {
		.count = KTR_VIEW_ALL,
		.output_path = invocation_value(call, "output"),
	};
	const struct exporter *exporter = exporters;
	enum command_status status;
	struct reading reading;

	if (call->operand_count > 0)
		return command_misuse(call,
				      "unexpected '%s' (a source is named with "
				      "-s, and the output with -o)",
				      call->operands[0]);
	while (format != NULL && strcasecmp(exporter->name, format) != 0)
		if ((++exporter)->name == NULL)
			return command_misuse(
				call, "unknown format '%s': use text or json",
				format);
	status = reading_open(&reading, call, &plan);
	if (status != COMMAND_OK)
		return status;
	exporter->run(&reading);
	return reading_close(&reading);
}

static const struct command_option export_options[] = {
	{ "format", 0, "FORMAT", "text (the default) or json" },
	{ "output", 'o', "FILE", "write there, and not to standard output" },
	{ 0 },
};

const struct command export_command = {
	.name = "export",
	.usage = "[--format text|json] [-o FILE]",
	.summary = "print all that the source holds, oldest first",
	.details = "Prints all that the source holds, oldest first, as a line\n"
		   "of text or a JSON object for each event and each gap.\n",
	.examples = "ktrctl export --since -5m\n"
		    "ktrctl -s /var/db/ktr export --format json -o trace.json\n"
		    "ktrctl export --strict --where 'arg2>50000'\n",
	.options = export_options,
	.reads = true,
	.run = export_run,
};
