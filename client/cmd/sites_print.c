/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A row of the table refers to a rule by its number, and the rules follow the
 * table, so that a long rule does not widen every row.
 */
#include "client/cmd/sites_print.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/print/json.h"
#include "kernel/core/escape.h"
#include "proto/ring/rule_message.h"
#include "proto/util/value.h"

#define TEXT_MAX KTR_FORMAT_MAX /* bytes that are printed of any one text */
#define COLUMNS 4		/* before the format */
#define WIDTH_MAX 48		/* a longer cell pushes the rest of its row */
#define LINE_BYTES ((size_t)COLUMNS * KTR_ESCAPE_GROWTH * TEXT_MAX)

static void add_escaped(struct ktr_text *out, const char *text)
{
	ktr_escape(out, text, strnlen(text, TEXT_MAX));
}

static void add_host(struct ktr_text *out, const char *host)
{
	if (host == NULL)
		return;
	add_escaped(out, host);
	ktr_text_add_string(out, ": ");
}

static struct ktr_value_text time_text(uint64_t ns)
{
	return ktr_duration_text(ns <= INT64_MAX ? (int64_t)ns : INT64_MAX);
}

/* A tail renews its rule, so the time that is left would say nothing. */
static void add_time_left(struct ktr_text *out, const Ktr__Pb__Rule *rule)
{
	if (rule->duration_ns == 0 || rule->tag != 0)
		return;
	ktr_text_add_string(out, ", ");
	ktr_text_add_string(out, time_text(rule->duration_ns).text);
	ktr_text_add_string(out, " left");
}

static const Ktr__Pb__Rule *rule_of(const Ktr__Pb__SiteList *list,
				    const Ktr__Pb__Site *site)
{
	return site->rule > 0 && site->rule <= list->n_rules
		       ? list->rules[site->rule - 1]
		       : NULL;
}

static const char *mask_of(const Ktr__Pb__Site *site)
{
	return site->own_mask ? "KTR_MASK" : "mask";
}

static void add_place(struct ktr_text *out, const Ktr__Pb__Site *site)
{
	add_escaped(out, site->file);
	ktr_text_add_char(out, ':');
	ktr_text_add_unsigned(out, site->line);
}

static void add_format(struct ktr_text *out, const Ktr__Pb__Site *site)
{
	add_escaped(out, site->format[0] != '\0' ? site->format
						 : "(chosen at run time)");
}

/* With `site` NULL, it adds the heading. */
static void add_cell(struct ktr_text *out, int column,
		     const Ktr__Pb__SiteList *list, const Ktr__Pb__Site *site)
{
	static const char *const headings[COLUMNS] = { "SITE", "CLASS", "STATE",
						       "BY" };

	if (site == NULL) {
		ktr_text_add_string(out, headings[column]);
	} else if (column == 0) {
		add_place(out, site);
	} else if (column == 1) {
		add_escaped(out, site->classes);
	} else if (column == 2) {
		ktr_text_add_string(out, site->partly	 ? "partly"
					 : site->enabled ? "on"
							 : "off");
	} else if (rule_of(list, site) == NULL) {
		ktr_text_add_string(out, mask_of(site));
	} else {
		ktr_text_add_string(out, "rule ");
		ktr_text_add_unsigned(out, site->rule);
		add_time_left(out, rule_of(list, site));
	}
}

static void print_table(struct output *output, const Ktr__Pb__SiteList *list,
			const char *host)
{
	struct ktr_text *out = &output->text;
	size_t widths[COLUMNS] = { 0 };

	for (size_t row = 0; row <= list->n_sites; row++)
		for (int column = 0; column < COLUMNS; column++) {
			char buffer[WIDTH_MAX];
			struct ktr_text cell = ktr_text_over(buffer, WIDTH_MAX);

			add_cell(&cell, column, list,
				 row > 0 ? list->sites[row - 1] : NULL);
			if (cell.length > widths[column])
				widths[column] = cell.length;
		}
	for (size_t row = 0; row <= list->n_sites; row++) {
		const Ktr__Pb__Site *site =
			row > 0 ? list->sites[row - 1] : NULL;

		add_host(out, host);
		for (int column = 0; column < COLUMNS; column++) {
			const size_t end = out->length + widths[column];

			add_cell(out, column, list, site);
			ktr_text_repeat(out, ' ',
					2 + (end > out->length
						     ? end - out->length
						     : 0));
		}
		if (site != NULL)
			add_format(out, site);
		ktr_text_add_string(out, site != NULL ? "\n" : "FORMAT\n");
		if (!output_line_done(output))
			return;
	}
}

static void print_rules(struct output *output, const Ktr__Pb__SiteList *list,
			const char *host)
{
	struct ktr_text *out = &output->text;

	for (size_t i = 0; i < list->n_rules; i++) {
		add_host(out, host);
		ktr_text_add_string(out, "rule ");
		ktr_text_add_unsigned(out, i + 1);
		ktr_text_add_string(out, ": ");
		ktr_rule_print(list->rules[i], out);
		add_time_left(out, list->rules[i]);
		ktr_text_add_char(out, '\n');
		if (!output_line_done(output))
			return;
	}
}

static void add_json_text(struct ktr_text *out, const char *name,
			  const char *text)
{
	ktr_text_add_string(out, name);
	json_add_string(out, text, strnlen(text, TEXT_MAX));
}

static void print_json(struct ktr_text *out, const Ktr__Pb__SiteList *list,
		       const Ktr__Pb__Site *site, const char *host)
{
	const Ktr__Pb__Rule *rule = rule_of(list, site);
	char buffer[KTR_RULE_TEXT_BYTES];
	struct ktr_text by = ktr_text_over(buffer, sizeof(buffer));

	if (host != NULL)
		add_json_text(out, "{\"host\":", host);
	add_json_text(out,
		      host != NULL ? ",\"file\":" : "{\"file\":", site->file);
	ktr_text_add_string(out, ",\"line\":");
	ktr_text_add_unsigned(out, site->line);
	add_json_text(out, ",\"class\":", site->classes);
	add_json_text(out, ",\"format\":", site->format);
	ktr_text_add_string(out, site->enabled ? ",\"enabled\":true"
					       : ",\"enabled\":false");
	ktr_text_add_string(out, site->partly ? ",\"partly\":true"
					      : ",\"partly\":false");
	if (rule != NULL)
		ktr_rule_print(rule, &by);
	add_json_text(out, ",\"by\":",
		      rule != NULL ? ktr_text_string(&by) : mask_of(site));
	if (rule != NULL && rule->duration_ns != 0) {
		ktr_text_add_string(out, ",\"left_ns\":");
		ktr_text_add_unsigned(out, rule->duration_ns);
	}
	ktr_text_add_string(out, "}\n");
}

static void warn(const char *host, const char *text)
{
	command_warn("%s%s%s", host != NULL ? host : "",
		     host != NULL ? ": " : "", text);
}

static void print_notes(const Ktr__Pb__SiteList *list, const char *host)
{
	for (size_t i = 0; i < list->n_notes; i++)
		warn(host, list->notes[i]);
}

void sites_print(struct output *output, const Ktr__Pb__SiteList *list,
		 const char *host, bool json)
{
	for (size_t i = 0; json && i < list->n_sites; i++) {
		print_json(&output->text, list, list->sites[i], host);
		if (!output_line_done(output))
			break;
	}
	if (!json && list->n_sites > 0)
		print_table(output, list, host);
	if (!json)
		print_rules(output, list, host);
	output_flush(output);
	if (list->n_sites == 0)
		warn(host, "no running program or module has a call to list");
	print_notes(list, host);
}

static void print_line(struct ktr_text *line)
{
	printf("%s\n", ktr_text_string(line));
	line->length = 0;
}

static void add_count(struct ktr_text *out, uint64_t count, const char *one,
		      const char *several)
{
	ktr_text_add_unsigned(out, count);
	ktr_text_add_string(out, count == 1 ? one : several);
}

/* In a fleet, a line for each host is enough. */
void sites_print_switched(const Ktr__Pb__Rule *asked,
			  const Ktr__Pb__SiteList *list, const char *host)
{
	const bool resets = asked->action == KTR__PB__RULE__ACTION__RESET;
	char buffer[LINE_BYTES];
	struct ktr_text line = ktr_text_over(buffer, sizeof(buffer));

	add_host(&line, host);
	if (resets) {
		ktr_text_add_string(&line, "no rule is left; the mask decides");
	} else {
		ktr_text_add_string(
			&line, asked->action == KTR__PB__RULE__ACTION__ENABLE
				       ? "enabled "
				       : "disabled ");
		add_count(&line, list->count, " site", " sites");
	}
	if (list->processes > 0) {
		ktr_text_add_string(&line, " in ");
		add_count(&line, list->processes, " process", " processes");
	}
	if (asked->duration_ns != 0) {
		ktr_text_add_string(&line, " for ");
		ktr_text_add_string(&line, time_text(asked->duration_ns).text);
	}
	print_line(&line);
	for (size_t i = 0; host == NULL && i < list->n_sites; i++) {
		ktr_text_add_string(&line, "  ");
		add_place(&line, list->sites[i]);
		ktr_text_add_string(&line, "  ");
		add_escaped(&line, list->sites[i]->classes);
		ktr_text_add_string(&line, "  ");
		add_format(&line, list->sites[i]);
		print_line(&line);
	}
	if (host == NULL && list->count > list->n_sites)
		printf("  and %" PRIu64 " more, which 'ktrctl sites' lists\n",
		       list->count - list->n_sites);
	if (!resets && list->count == 0)
		warn(host,
		     asked->selector != NULL && asked->selector->pid != 0
			     ? "that process is not running, or has no "
			       "such call yet; see 'ktrctl sites'"
			     : "no call of a running program or module "
			       "matches yet; the rule also holds for those "
			       "that start later");
	print_notes(list, host);
}

static void report_rule_fields(struct report *report, const Ktr__Pb__Rule *rule)
{
	const Ktr__Pb__Selector *selector = rule->selector;

	report_string(report, "action",
		      rule->action == KTR__PB__RULE__ACTION__ENABLE
			      ? "enable"
			      : "disable");
	if (selector != NULL && selector->file[0] != '\0')
		report_string(report, "file", selector->file);
	if (selector != NULL && selector->line != 0)
		report_count(report, "line", selector->line);
	if (selector != NULL && selector->classes[0] != '\0')
		report_string(report, "class", selector->classes);
	if (selector != NULL && selector->pid != 0)
		report_count(report, "pid", selector->pid);
	if (rule->duration_ns != 0)
		report_count(report, "left_ns", rule->duration_ns);
}

void sites_report_rules(struct report *report, Ktr__Pb__Rule *const *rules,
			size_t count)
{
	report_list(report, "rules");
	for (size_t i = 0; i < count; i++) {
		char buffer[KTR_RULE_TEXT_BYTES];
		struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));

		if (report->json) {
			report_object(report, NULL);
			report_rule_fields(report, rules[i]);
			report_object_end(report);
		} else {
			ktr_rule_print(rules[i], &text);
			add_time_left(&text, rules[i]);
			report_text(report, NULL, text.data, text.length);
		}
	}
	report_list_end(report);
}
