/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl export" writes everything that a source holds, in one of the formats
 * in the `exporters` table. A new format is a printer in client/print and a row
 * in that table.
 */
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cmd/commands.h"
#include "client/print/cut.h"
#include "client/print/lines_export.h"
#include "client/print/perfetto.h"
#include "client/print/schedgraph.h"
#include "client/view/reading_verbs.h"
#include "kernel/core/spelling.h"

struct exporter {
	const char *name;
	const char *extensions[4]; /* of the files that choose it */
	/* Reads to the end, or until a write fails. */
	void (*run)(struct reading *reading);
	bool newest_first;
	bool binary;
};

/* The first exporter is the default. */
static const struct exporter exporters[] = {
	{ .name = "text",
	  .extensions = { "txt", "text", "log" },
	  .run = lines_export_text },
	{ .name = "json",
	  .extensions = { "json", "jsonl", "ndjson" },
	  .run = lines_export_json },
	{ .name = "perfetto",
	  .extensions = { "pftrace", "perfetto-trace", "perfetto" },
	  .run = perfetto_export,
	  .binary = true },
	{ .name = "schedgraph",
	  .extensions = { "schedgraph" },
	  .run = schedgraph_export,
	  .newest_first = true },
	{ .name = "ktr",
	  .extensions = { "ktr" },
	  .run = cut_export,
	  .binary = true },
};

/*
 * Returns the exporter of a format, or reports the unknown name and returns
 * NULL.
 */
static const struct exporter *find_exporter(const struct invocation *call,
					    const char *format)
{
	struct ktr_guess guess = ktr_guess_at(format, strlen(format));

	for (size_t i = 0; i < sizeof(exporters) / sizeof(exporters[0]); i++) {
		if (strcasecmp(exporters[i].name, format) == 0)
			return &exporters[i];
		ktr_guess_try(&guess, exporters[i].name);
	}
	command_misuse(call,
		       "unknown format '%s'%s: use text, json, perfetto, "
		       "schedgraph or ktr",
		       format, ktr_guess_hint(&guess, "").text);
	return NULL;
}

/* Returns what follows the last dot of a file's name, or NULL. */
static const char *extension_of(const char *path)
{
	const char *dot = path != NULL ? strrchr(path, '.') : NULL;

	return dot != NULL && dot != path && dot[-1] != '/' &&
			       strchr(dot, '/') == NULL
		       ? dot + 1
		       : NULL;
}

static const struct exporter *exporter_of_extension(const char *extension)
{
	for (size_t i = 0; i < sizeof(exporters) / sizeof(exporters[0]); i++)
		for (const char *const *known = exporters[i].extensions;
		     *known != NULL; known++)
			if (strcasecmp(*known, extension) == 0)
				return &exporters[i];
	return NULL;
}

/*
 * Chooses by --format, or else by the output's extension. Reports wrong usage
 * and returns NULL if the file's name would mislead.
 */
static const struct exporter *choose_exporter(const struct invocation *call)
{
	const char *format = invocation_value(call, "format");
	const char *path = invocation_value(call, "output");
	const char *extension = extension_of(path);
	const struct exporter *exporter;

	if (format != NULL)
		return find_exporter(call, format);
	if (extension == NULL)
		return exporters;
	exporter = exporter_of_extension(extension);
	if (exporter == NULL)
		command_misuse(
			call,
			"%s: no format has this extension; name a .txt, .json, "
			".pftrace, .schedgraph or .ktr file, or give --format",
			path);
	return exporter;
}

static bool is_terminal(const char *path)
{
	struct stat file;
	bool terminal;
	int fd;

	if (path == NULL || strcmp(path, "-") == 0)
		return isatty(STDOUT_FILENO);
	if (stat(path, &file) != 0 || !S_ISCHR(file.st_mode))
		return false;
	fd = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	terminal = isatty(fd);
	if (fd >= 0)
		(void)close(fd);
	return terminal;
}

static enum command_status export_run(const struct invocation *call)
{
	const struct exporter *exporter = choose_exporter(call);
	struct reading_plan plan = {
		.count = KTR_VIEW_ALL,
		.doing = "exporting",
		.output_path = invocation_value(call, "output"),
	};
	enum command_status status;
	struct reading reading;

	if (exporter == NULL)
		return COMMAND_USAGE;
	if (call->operand_count > 0)
		return command_misuse(call,
				      "unexpected '%s' (a source is named with "
				      "-s, and the output with -o)",
				      call->operands[0]);
	if (exporter->binary && is_terminal(plan.output_path))
		return command_misuse(
			call, "a %s trace is not text; name a file with -o",
			exporter->name);
	plan.newest_first = exporter->newest_first;
	status = reading_open(&reading, call, &plan);
	if (status != COMMAND_OK)
		return status;
	exporter->run(&reading);
	return reading_close(&reading);
}

static const struct command_option export_options[] = {
	{ "format", 0, "FORMAT",
	  "text, json, perfetto, schedgraph or ktr (by -o's name)" },
	{ "output", 'o', "FILE", "write there, and not to standard output" },
	CONTEXT_OPTIONS,
	{ 0 },
};

const struct command export_command = {
	.name = "export",
	.usage = "[--format text|json|perfetto|schedgraph|ktr] [-o FILE]",
	.summary = "write all that the source holds, as text or for a viewer",
	.details =
		"Prints all that the source holds, oldest first, as a line\n"
		"of text or a JSON object for each event and each gap. Or it\n"
		"writes a file for ui.perfetto.dev or FreeBSD's schedgraph,\n"
		"or a .ktr file that holds only what the filters keep.\n",
	.examples =
		"ktrctl export --since -5m\n"
		"ktrctl -s /var/db/ktr export --format json -o trace.json\n"
		"ktrctl export --strict --where 'arg2>50000'\n"
		"ktrctl export --grep timeout -C 20 --same-thread -o bug.ktr\n"
		"ktrctl -s trace.ktr export --format perfetto -o "
		"trace.pftrace\n"
		"ktrctl -s ktrdump.txt --clock-rate 2.4GHz export --grep "
		"sleep\n",
	.options = export_options,
	.reads = true,
	.run = export_run,
};
