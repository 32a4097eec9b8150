/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A table has its numbers before its keys, so that a long text comes last and
 * cannot push a number out of its column. It is written twice: first to find
 * the width of each column, and then in earnest.
 */
#include "client/print/stats_table.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "client/cli/colour.h"
#include "client/print/histogram.h"
#include "client/print/json.h"
#include "client/print/stats_value.h"
#include "proto/filter/field.h"
#include "proto/query/aggregate.h"
#include "proto/util/value.h"

#define COLUMNS_MAX (5 + KTR_STATS_RANKS + KTR_STATS_BY_MAX)
#define WIDTH_MAX 48 /* a wider cell does not widen its column */
#define BAR_COLUMNS 30

static const char *const rank_names[KTR_STATS_RANKS] = { "min", "p50", "p90",
							 "p99", "max" };

struct table {
	const Ktr__Pb__StatsAnswer *answer;
	struct output *output;
	bool has_numbers, has_nans;
	uint64_t largest_count;
	bool measuring;
	size_t widths[COLUMNS_MAX];
	size_t column, cell_start, blanks_due;
};

static bool is_field(const char *text)
{
	struct ktr_slice rest = { text, strlen(text) };
	struct ktr_field field;

	return ktr_field_take(&rest, &field) && rest.bytes == 0;
}

/* After this check, the names of the fields need no escaping. */
static bool answer_is_valid(const Ktr__Pb__StatsAnswer *answer)
{
	bool valid = answer->n_by <= KTR_STATS_BY_MAX &&
		     (answer->of[0] == '\0' || is_field(answer->of));

	for (size_t i = 0; i < answer->n_by; i++)
		valid &= is_field(answer->by[i]);
	for (size_t i = 0; i < answer->n_rows; i++)
		valid &= answer->rows[i]->n_keys ==
			 (answer->rows[i]->other ? 0 : answer->n_by);
	return valid;
}

/* By time, then the most events first, then by keys. The other groups are last.
 */
static int compare_rows(const void *one, const void *other)
{
	const Ktr__Pb__StatsRow *a = *(const Ktr__Pb__StatsRow *const *)one;
	const Ktr__Pb__StatsRow *b = *(const Ktr__Pb__StatsRow *const *)other;
	int order = 0;

	if (a->other || b->other)
		return !!a->other - !!b->other;
	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	if (a->count != b->count)
		return a->count < b->count ? 1 : -1;
	for (size_t i = 0; i < a->n_keys && order == 0; i++)
		order = stats_value_compare(a->keys[i], b->keys[i]);
	return order;
}

static const Ktr__Pb__StatsNumbers *numbers_of(const Ktr__Pb__StatsRow *row)
{
	static const Ktr__Pb__StatsNumbers none = KTR__PB__STATS_NUMBERS__INIT;

	return row->numbers != NULL ? row->numbers : &none;
}

static void add_rank(struct ktr_text *out, const Ktr__Pb__StatsRow *row,
		     size_t nth, bool json)
{
	const Ktr__Pb__StatsNumbers *numbers = numbers_of(row);
	Ktr__Pb__StatsValue value = KTR__PB__STATS_VALUE__INIT;

	/* The kinds beyond those of numbers would make a pointer of the bits.
	 */
	if (nth >= numbers->n_ranks || nth >= numbers->n_rank_kinds ||
	    numbers->rank_kinds[nth] > KTR__PB__STATS_VALUE__KIND_REAL) {
		stats_value_add(out, NULL, json);
		return;
	}
	value.kind_case =
		(Ktr__Pb__StatsValue__KindCase)numbers->rank_kinds[nth];
	value.natural = numbers->ranks[nth];
	stats_value_add(out, &value, json);
}

/* Starts the next cell, whose text the caller then appends. */
static struct ktr_text *cell_begin(struct table *table)
{
	struct ktr_text *out = &table->output->text;

	if (!table->measuring)
		output_line_done(table->output);
	if (table->column > 0)
		ktr_text_repeat(out, ' ', table->blanks_due + 2);
	table->cell_start = out->length;
	return out;
}

static void cell_end(struct table *table, bool to_the_right)
{
	struct ktr_text *out = &table->output->text;
	char *cell = out->data + table->cell_start;
	const size_t bytes = out->length - table->cell_start;
	size_t *width = &table->widths[table->column++];
	size_t characters = 0, blanks;

	for (size_t i = 0; i < bytes; i++)
		characters += (cell[i] & 0xc0) != 0x80;
	if (table->measuring) {
		if (characters > *width && characters <= WIDTH_MAX)
			*width = characters;
		out->length = 0;
		return;
	}
	blanks = characters < *width ? *width - characters : 0;
	table->blanks_due = to_the_right ? 0 : blanks;
	if (to_the_right) {
		ktr_text_repeat(out, ' ', blanks);
		memmove(cell + blanks, cell, bytes);
		memset(cell, ' ', blanks);
	}
}

static void line_end(struct table *table)
{
	table->column = table->blanks_due = 0;
	if (!table->measuring)
		ktr_text_add_char(&table->output->text, '\n');
}

static void put_heading(struct table *table, const char *name,
			bool to_the_right)
{
	struct ktr_text *out = cell_begin(table);

	for (; *name != '\0'; name++)
		ktr_text_add_char(out, (char)toupper((unsigned char)*name));
	cell_end(table, to_the_right);
}

static void put_value(struct table *table, const Ktr__Pb__StatsValue *value,
		      bool to_the_right)
{
	stats_value_add(cell_begin(table), value, false);
	cell_end(table, to_the_right);
}

static void put_count(struct table *table, uint64_t count)
{
	ktr_text_add_unsigned(cell_begin(table), count);
	cell_end(table, true);
}

/* Leaves out the digits of a second that are zero in every interval. */
static void put_time(struct table *table, int64_t time_ns)
{
	struct ktr_text *out = cell_begin(table);
	size_t digits = 9;

	for (int64_t every = table->answer->every_ns;
	     digits > 0 && every % 1000 == 0; every /= 1000)
		digits -= 3;
	ktr_text_add(out, ktr_time_text(time_ns).text,
		     KTR_TIME_TEXT_LENGTH - 10 + digits - (digits == 0));
	ktr_text_add_char(out, 'Z');
	cell_end(table, false);
}

static void put_headings(struct table *table)
{
	const Ktr__Pb__StatsAnswer *answer = table->answer;

	if (answer->every_ns > 0)
		put_heading(table, "time", false);
	put_heading(table, "count", true);
	if (table->has_numbers) {
		put_heading(table, "sum", true);
		for (size_t i = 0; i < KTR_STATS_RANKS; i++)
			put_heading(table, rank_names[i], true);
	} else if (answer->hist) {
		put_heading(table, "share", false);
	}
	if (table->has_nans)
		put_heading(table, "nan", true);
	for (size_t i = 0; i < answer->n_by; i++)
		put_heading(table, answer->by[i], false);
	line_end(table);
}

static void put_row(struct table *table, const Ktr__Pb__StatsRow *row)
{
	if (table->answer->every_ns > 0 && row->other)
		put_value(table, NULL, false);
	else if (table->answer->every_ns > 0)
		put_time(table, row->time_ns);
	put_count(table, row->count);
	if (table->has_numbers) {
		put_value(table, numbers_of(row)->sum, true);
		for (size_t i = 0; i < KTR_STATS_RANKS; i++) {
			add_rank(cell_begin(table), row, i, false);
			cell_end(table, true);
		}
	} else if (table->answer->hist) {
		ktr_text_repeat(cell_begin(table), '#',
				(size_t)ceil((double)row->count /
					     (double)table->largest_count *
					     BAR_COLUMNS));
		cell_end(table, false);
	}
	if (table->has_nans)
		put_count(table, numbers_of(row)->nans);
	for (size_t i = 0; i < row->n_keys; i++)
		put_value(table, row->keys[i], false);
	if (row->other && !table->measuring)
		ktr_text_add_string(cell_begin(table), "(all other groups)");
	line_end(table);
	if (!table->measuring)
		histogram_print(table->output, numbers_of(row)->histogram,
				HISTOGRAM_NUMBERS);
}

static void print_table(struct table *table,
			const Ktr__Pb__StatsRow *const *rows)
{
	const size_t count = table->answer->n_rows;

	for (size_t i = 0; i < count; i++) {
		table->has_nans |= numbers_of(rows[i])->nans > 0;
		if (rows[i]->count > table->largest_count)
			table->largest_count = rows[i]->count;
	}
	output_flush(table->output);
	for (int pass = 0; pass < 2 && count > 0; pass++) {
		table->measuring = pass == 0;
		put_headings(table);
		for (size_t i = 0; i < count; i++)
			put_row(table, rows[i]);
	}
}

static void print_totals(const struct ask_result *result, struct ktr_text *out)
{
	const struct ktr_tally *tally = &result->tally;
	const size_t start = out->length;

	ktr_text_add_string(out, result->partial ? "partial: " : "");
	ktr_text_add_unsigned(out, tally->events);
	ktr_text_add_string(out, tally->events == 1 ? " event, " : " events, ");
	ktr_text_add_unsigned(out, tally->lost);
	ktr_text_add_string(out, tally->unknown_gaps > 0 ? " or more lost"
							 : " lost");
	if (result->partial || tally->lost > 0 || tally->unknown_gaps > 0)
		colour_paint(out, start, out->length, COLOUR_ALARM);
	ktr_text_add_char(out, '\n');
}

/* Starts a member of an object, after a comma unless it is the first. */
static struct ktr_text *put_member(struct table *table, const char *prefix,
				   const char *name)
{
	struct ktr_text *out = &table->output->text;

	output_line_done(table->output);
	ktr_text_add_string(out, table->column++ == 0 ? "{\"" : ",\"");
	ktr_text_add_string(out, prefix);
	ktr_text_add_string(out, name);
	ktr_text_add_string(out, "\":");
	return out;
}

static void object_end(struct table *table, bool partial)
{
	if (partial)
		ktr_text_add_string(put_member(table, "", "partial"), "true");
	ktr_text_add_char(&table->output->text, '}');
	line_end(table);
}

/* A field with the name of one of our own members gets its longer spelling. */
static const char *prefix_of(const char *field)
{
	static const char *const members[] = {
		"time", "count", "sum",	 "min",	  "p50",  "p90",     "p99",
		"max",	"nan",	 "hist", "other", "lost", "partial",
	};

	for (size_t i = 0; i < sizeof(members) / sizeof(*members); i++)
		if (strcmp(field, members[i]) == 0)
			return KTR_FIELD_OWN_PREFIX;
	return "";
}

static void put_object(struct table *table, const Ktr__Pb__StatsRow *row)
{
	const Ktr__Pb__StatsAnswer *answer = table->answer;
	const Ktr__Pb__StatsNumbers *numbers = numbers_of(row);

	if (answer->every_ns > 0 && row->other)
		stats_value_add(put_member(table, "", "time"), NULL, true);
	else if (answer->every_ns > 0)
		json_add_string(put_member(table, "", "time"),
				ktr_time_text(row->time_ns).text,
				KTR_TIME_TEXT_LENGTH);
	for (size_t i = 0; i < answer->n_by; i++)
		stats_value_add(put_member(table, prefix_of(answer->by[i]),
					   answer->by[i]),
				row->other ? NULL : row->keys[i], true);
	if (row->other)
		ktr_text_add_string(put_member(table, "", "other"), "true");
	ktr_text_add_unsigned(put_member(table, "", "count"), row->count);
	if (!table->has_numbers)
		return;
	stats_value_add(put_member(table, "", "sum"), numbers->sum, true);
	for (size_t i = 0; i < KTR_STATS_RANKS; i++)
		add_rank(put_member(table, "", rank_names[i]), row, i, true);
	if (numbers->nans > 0)
		ktr_text_add_unsigned(put_member(table, "", "nan"),
				      numbers->nans);
	if (answer->hist) {
		put_member(table, "", "hist");
		histogram_print_json(table->output, numbers->histogram);
	}
}

static void print_objects(struct table *table,
			  const Ktr__Pb__StatsRow *const *rows,
			  const struct ask_result *result)
{
	const struct ktr_tally *tally = &result->tally;

	for (size_t i = 0; i < table->answer->n_rows; i++) {
		put_object(table, rows[i]);
		object_end(table, result->partial);
	}
	if (tally->lost == 0 && tally->unknown_gaps == 0 && !result->partial)
		return;
	ktr_text_add_unsigned(put_member(table, "", "lost"), tally->lost);
	ktr_text_add_unsigned(put_member(table, "", "unknown_gaps"),
			      tally->unknown_gaps);
	object_end(table, result->partial);
}

/* Says which events are not in a row of their own. */
static void print_notices(const Ktr__Pb__StatsAnswer *answer, bool has_other)
{
	const bool has_of = answer->of[0] != '\0';

	if (answer->left_out > 0)
		command_warn("left out %" PRIu64 " %s no %s%s%s%s",
			     answer->left_out,
			     answer->left_out == 1 ? "event that has"
						   : "events that have",
			     answer->n_by > 0 ? "value for a --by field" : "",
			     answer->n_by > 0 && has_of ? ", or no " : "",
			     has_of ? "number for " : "", answer->of);
	if (has_other)
		command_warn(
			"only the first %zu groups have rows of their own, "
			"as the limits are %d groups and %zu MiB; narrow "
			"the filter, or ask for fewer groups",
			answer->n_rows - 1, KTR_GROUPS_MAX,
			KTR_GROUPS_BYTES_MAX >> 20);
}

enum command_status stats_print(const struct ask_result *result, bool json,
				struct output *output)
{
	const Ktr__Pb__StatsAnswer *answer = result->answer;
	struct table table = { .answer = answer,
			       .output = output,
			       .has_numbers = answer->of[0] != '\0',
			       .largest_count = 1 };
	const size_t count = answer->n_rows;
	const Ktr__Pb__StatsRow **rows;

	if (!answer_is_valid(answer))
		return command_fail("the daemon's answer is malformed");
	rows = (const Ktr__Pb__StatsRow **)calloc(
		count + 1, sizeof(const Ktr__Pb__StatsRow *));
	if (rows == NULL)
		return command_fail("out of memory");
	for (size_t i = 0; i < count; i++)
		rows[i] = answer->rows[i];
	qsort((void *)rows, count, sizeof(const Ktr__Pb__StatsRow *),
	      compare_rows);
	if (json) {
		print_objects(&table, rows, result);
	} else {
		print_table(&table, rows);
		print_totals(result, &output->text);
	}
	output_flush(output);
	print_notices(answer, count > 0 && rows[count - 1]->other);
	free((void *)rows);
	return COMMAND_OK;
}
