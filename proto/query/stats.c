/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Workers sort each batch into cells and reduce them. The cells then join their
 * groups in the source's order, so which groups are kept does not depend on the
 * threads. A group's label is the start of its row, packed: the time and keys.
 */
#include "proto/query/stats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/query/aggregate.h"
#include "proto/util/value.h"

/* A row's texts are its event's values, a message, and a few short ones. */
#define LABEL_BYTES (KTR_STATS_BY_MAX * (KTR_MESSAGE_BYTES + 32))

struct stats {
	struct ktr_stats_plan plan;
	struct ktr_aggregate aggregate;
	uint64_t left_out;
};

struct reduced_cell {
	struct ktr_map_key key;
	struct ktr_integers integers;
};

struct worker {
	struct ktr_cells cells;
	struct reduced_cell reduced[KTR_BATCH_EVENTS_MAX];
	uint32_t buckets[KTR_BATCH_EVENTS_MAX]; /* of the cells' values */
	char texts[KTR_STATS_BY_MAX][KTR_MESSAGE_BYTES];
	uint8_t label[LABEL_BYTES];
};

static int parse_field(struct ktr_field *field, const char *key,
		       struct ktr_slice text, struct ktr_error *error)
{
	struct ktr_error why;

	if (ktr_field_parse(field, text, &why) != 0)
		return ktr_fail(error, -EINVAL, "--%s: %s", key, why.text);
	return 0;
}

static int parse_by(struct ktr_stats_plan *plan, const char *list,
		    struct ktr_error *error)
{
	for (size_t bytes;; list += bytes + 1) {
		struct ktr_field *field = &plan->by[plan->by_count];

		bytes = strcspn(list, ",");
		if (plan->by_count == KTR_STATS_BY_MAX)
			return ktr_fail(error, -EINVAL,
					"--by: give at most %d fields",
					KTR_STATS_BY_MAX);
		if (parse_field(field, "by", (struct ktr_slice){ list, bytes },
				error) != 0)
			return -EINVAL;
		for (size_t i = 0; i < plan->by_count; i++)
			if (strcmp(plan->by[i].text, field->text) == 0)
				return ktr_fail(error, -EINVAL,
						"--by: give %s only once",
						field->text);
		plan->by_count++;
		if (list[bytes] == '\0')
			return 0;
	}
}

static int parse_of(struct ktr_field *of, const char *text,
		    struct ktr_error *error)
{
	if (of->source != KTR_FIELD_ABSENT || strchr(text, ',') != NULL)
		return ktr_fail(error, -EINVAL, "--of: give only one field");
	if (parse_field(of, "of", (struct ktr_slice){ text, strlen(text) },
			error) != 0)
		return -EINVAL;
	switch (of->source) {
	case KTR_FIELD_NAMED:
	case KTR_FIELD_ARG:
	case KTR_FIELD_PID:
	case KTR_FIELD_TID:
	case KTR_FIELD_CPU:
		return 0;
	default:
		return ktr_fail(error, -EINVAL,
				"--of: %s is not a number; to count its "
				"values, use --by %s",
				of->text, of->text);
	}
}

static int parse_term(struct ktr_stats_plan *plan, const struct ktr_term *term,
		      struct ktr_error *error)
{
	struct ktr_error why;

	if (strcmp(term->key, "by") == 0)
		return parse_by(plan, term->value, error);
	if (strcmp(term->key, "of") == 0)
		return parse_of(&plan->of, term->value, error);
	if (strcmp(term->key, "hist") == 0) {
		plan->hist = true;
		return 0;
	}
	if (strcmp(term->key, "every") != 0)
		return ktr_fail(error, -EINVAL, "stats has no option --%.40s",
				term->key);
	if (ktr_duration_parse_upto(term->value, 366 * 24 * KTR_NS_PER_HOUR,
				    &plan->every_ns, &why) != 0)
		return ktr_fail(error, -EINVAL, "--every: %s", why.text);
	if (plan->every_ns == 0)
		return ktr_fail(error, -EINVAL,
				"--every: give a duration above 0, such as 1m");
	return 0;
}

static int stats_open(void **question, const struct ktr_term *terms,
		      size_t count, const struct ktr_filter *filter,
		      struct ktr_error *error)
{
	struct ktr_stats_plan plan = { 0 };
	struct stats *stats;

	(void)filter;
	for (size_t i = 0; i < count; i++)
		if (parse_term(&plan, &terms[i], error) != 0)
			return -EINVAL;
	*question = stats = calloc(1, sizeof(*stats));
	if (stats == NULL)
		return ktr_fail_memory(error);
	stats->plan = plan;
	return 0;
}

static void stats_close(void *question)
{
	struct stats *stats = question;

	ktr_aggregate_free(&stats->aggregate);
	free(stats);
}

static void *stats_worker_new(void *question)
{
	(void)question;
	return calloc(1, sizeof(struct worker));
}

static int stats_worker_end(void *question, void *worker)
{
	(void)question;
	free(worker);
	return 0;
}

/* Equal numbers get one form, so that they are one key whatever their types. */
static Ktr__Pb__StatsValue value_message(struct ktr_field_value value)
{
	Ktr__Pb__StatsValue message = KTR__PB__STATS_VALUE__INIT;

	if (value.type == KTR_VALUE_DOUBLE && fabs(value.real) <= 0x1p53 &&
	    value.real == trunc(value.real))
		value = (struct ktr_field_value){ .type = KTR_VALUE_SIGNED,
						  .integer =
							  (int64_t)value.real };
	if (value.is_null)
		return message;
	if (value.type == KTR_VALUE_TEXT) {
		message.kind_case = value.is_bytes
					    ? KTR__PB__STATS_VALUE__KIND_BINARY
					    : KTR__PB__STATS_VALUE__KIND_TEXT;
		message.text.data = (uint8_t *)(uintptr_t)value.text.at;
		message.text.len = value.text.bytes;
		message.cut = value.is_cut;
	} else if (value.type == KTR_VALUE_DOUBLE) {
		message.kind_case = KTR__PB__STATS_VALUE__KIND_REAL;
		message.real = isnan(value.real) ? NAN : value.real;
	} else if (value.type == KTR_VALUE_SIGNED && value.integer < 0) {
		message.kind_case = KTR__PB__STATS_VALUE__KIND_NEGATIVE;
		message.negative = value.integer;
	} else {
		message.kind_case =
			value.is_address ? KTR__PB__STATS_VALUE__KIND_ADDRESS
					 : KTR__PB__STATS_VALUE__KIND_NATURAL;
		message.natural = value.natural;
	}
	return message;
}

static const struct ktr_stats_site *cell_site(const struct worker *worker,
					      const struct ktr_scanned *scanned,
					      uint32_t cell)
{
	const struct ktr_columns columns =
		ktr_decoder_columns(scanned->decoder);

	return &worker->cells.sites[columns.places[worker->cells.example[cell]]
					    .site];
}

/* Writes the label of a cell's group into the worker, and returns its length.
 */
static size_t make_label(const struct ktr_stats_plan *plan,
			 struct worker *worker,
			 const struct ktr_scanned *scanned, uint32_t cell)
{
	const struct ktr_stats_site *site = cell_site(worker, scanned, cell);
	Ktr__Pb__StatsValue values[KTR_STATS_BY_MAX], *keys[KTR_STATS_BY_MAX];
	Ktr__Pb__StatsRow row = KTR__PB__STATS_ROW__INIT;
	struct ktr_event event;

	ktr_decoder_event(scanned->decoder, worker->cells.example[cell],
			  &event);
	if (plan->every_ns > 0)
		row.time_ns = ktr_stats_interval(event.time_ns, plan->every_ns);
	for (size_t i = 0; i < plan->by_count; i++) {
		struct ktr_field_value value = ktr_field_read(
			site->by[i], scanned->origin, &scanned->batch->stream,
			&event, worker->texts[i]);

		/* A tid is a number on every system, as in an event's JSON. */
		value.is_address &= site->by[i].source != KTR_FIELD_TID;
		values[i] = value_message(value);
		keys[i] = &values[i];
	}
	row.keys = keys;
	row.n_keys = plan->by_count;
	return ktr__pb__stats_row__pack(&row, worker->label);
}

static int stats_scan(void *question, void *state,
		      const struct ktr_scanned *scanned,
		      struct ktr_error *error)
{
	const struct ktr_stats_plan *plan = &((struct stats *)question)->plan;
	struct worker *worker = state;
	const struct ktr_cells *cells = &worker->cells;

	(void)error;
	ktr_cells_make(&worker->cells, plan, scanned);
	for (uint32_t cell = 0; cell < cells->count; cell++) {
		const uint32_t start = cells->starts[cell];
		const uint32_t count = cells->starts[cell + 1] - start;
		enum ktr_kind kind;

		if (count == 0)
			continue;
		worker->reduced[cell].key = ktr_map_key_add(
			(struct ktr_map_key){ 0 }, worker->label,
			make_label(plan, worker, scanned, cell));
		kind = cell_site(worker, scanned, cell)->of.kind;
		if (plan->of.source != KTR_FIELD_ABSENT &&
		    kind != KTR_KIND_DOUBLE)
			worker->reduced[cell].integers = ktr_integers_reduce(
				kind, cells->values + start,
				worker->buckets + start, count);
	}
	return 0;
}

static int collect_cell(struct stats *stats, struct worker *worker,
			const struct ktr_scanned *scanned, uint32_t cell)
{
	const struct reduced_cell *reduced = &worker->reduced[cell];
	const uint32_t start = worker->cells.starts[cell];
	const uint32_t count = worker->cells.starts[cell + 1] - start;
	const enum ktr_kind kind = cell_site(worker, scanned, cell)->of.kind;
	struct ktr_group *group =
		ktr_aggregate_find(&stats->aggregate, reduced->key);
	size_t bytes;
	int code, grown;

	if (group == NULL)
		group = ktr_aggregate_add(
			&stats->aggregate, reduced->key, worker->label,
			make_label(&stats->plan, worker, scanned, cell));
	if (group == NULL)
		return -ENOMEM;
	group->events += count;
	if (stats->plan.of.source == KTR_FIELD_ABSENT)
		return 0;
	bytes = ktr_summary_bytes(&group->numbers);
	code = kind == KTR_KIND_DOUBLE
		       ? ktr_summary_add_reals(&group->numbers,
					       worker->cells.values + start,
					       count)
		       : ktr_summary_add_integers(
				 &group->numbers, kind, &reduced->integers,
				 worker->buckets + start, count);
	grown = ktr_aggregate_grew(&stats->aggregate, group, bytes);
	return code != 0 ? code : grown;
}

static int stats_collect(void *question, void *state,
			 const struct ktr_scanned *scanned,
			 struct ktr_error *error)
{
	struct stats *stats = question;
	struct worker *worker = state;
	const struct ktr_cells *cells = &worker->cells;

	stats->left_out += cells->left_out;
	for (uint32_t cell = 0; cell < cells->count; cell++)
		if (cells->starts[cell + 1] > cells->starts[cell] &&
		    collect_cell(stats, worker, scanned, cell) != 0)
			return ktr_fail_memory(error);
	return 0;
}

static Ktr__Pb__StatsValue sum_message(const struct ktr_sum *sum)
{
	Ktr__Pb__StatsValue message = KTR__PB__STATS_VALUE__INIT;

	if (sum->reals != NULL)
		return value_message((struct ktr_field_value){
			.type = KTR_VALUE_DOUBLE, .real = ktr_sum_real(sum) });
	message.kind_case = KTR__PB__STATS_VALUE__KIND_NATURAL;
	message.natural = sum->integers.low;
	message.high = (int64_t)sum->integers.high;
	return message;
}

/* Completes a row that has its time and keys, and adds it to the answer. */
static int add_row(const struct ktr_stats_plan *plan, Ktr__Pb__StatsRow row,
		   const struct ktr_group *group, struct ktr_answer *answer,
		   struct ktr_error *error)
{
	static const unsigned int percents[KTR_STATS_RANKS] = { 0, 50, 90, 99,
								100 };
	const struct ktr_summary *summary = &group->numbers;
	Ktr__Pb__StatsValue sum = sum_message(&summary->sum);
	uint64_t ranks[KTR_STATS_RANKS];
	uint32_t kinds[KTR_STATS_RANKS];
	Ktr__Pb__StatsNumbers numbers = KTR__PB__STATS_NUMBERS__INIT;
	Ktr__Pb__Histogram histogram = KTR__PB__HISTOGRAM__INIT;
	Ktr__Pb__StatsAnswer message = KTR__PB__STATS_ANSWER__INIT;
	Ktr__Pb__StatsRow *rows[] = { &row };
	int code = 0;

	row.count = group->events;
	row.numbers = plan->of.source != KTR_FIELD_ABSENT ? &numbers : NULL;
	numbers.nans = summary->nans;
	if (summary->histogram.count > 0) {
		for (size_t i = 0; i < KTR_STATS_RANKS; i++) {
			const Ktr__Pb__StatsValue value = value_message(
				ktr_summary_percentile(summary, percents[i]));

			ranks[i] = value.natural;
			kinds[i] = value.kind_case;
		}
		numbers.sum = &sum;
		numbers.ranks = ranks;
		numbers.rank_kinds = kinds;
		numbers.n_ranks = numbers.n_rank_kinds = KTR_STATS_RANKS;
		if (plan->hist) {
			code = ktr_histogram_message(&summary->histogram,
						     &histogram);
			numbers.histogram = &histogram;
		}
	}
	message.rows = rows;
	message.n_rows = 1;
	if (code == 0)
		code = ktr_answer_add(answer, &message.base, error);
	ktr_histogram_message_free(&histogram);
	return code;
}

static int add_heading(struct stats *stats, struct ktr_answer *answer,
		       struct ktr_error *error)
{
	Ktr__Pb__StatsAnswer message = KTR__PB__STATS_ANSWER__INIT;
	char *by[KTR_STATS_BY_MAX];

	for (size_t i = 0; i < stats->plan.by_count; i++)
		by[i] = stats->plan.by[i].text;
	message.by = by;
	message.n_by = stats->plan.by_count;
	message.of = stats->plan.of.text;
	message.every_ns = stats->plan.every_ns;
	message.hist = stats->plan.hist;
	message.left_out = stats->left_out;
	return ktr_answer_add(answer, &message.base, error);
}

static int stats_answer(void *question, bool partial, struct ktr_answer *answer,
			struct ktr_error *error)
{
	struct stats *stats = question;
	const struct ktr_aggregate *aggregate = &stats->aggregate;
	Ktr__Pb__StatsRow other = KTR__PB__STATS_ROW__INIT;
	int code = add_heading(stats, answer, error);

	(void)partial;
	for (size_t i = 0; code == 0 && i < aggregate->count; i++) {
		const struct ktr_group *group = &aggregate->groups[i];
		Ktr__Pb__StatsRow *row = ktr__pb__stats_row__unpack(
			NULL, group->label_bytes, (uint8_t *)group->label);

		if (row == NULL)
			return ktr_fail_memory(error);
		code = add_row(&stats->plan, *row, group, answer, error);
		ktr__pb__stats_row__free_unpacked(row, NULL);
	}
	other.other = aggregate->other.events > 0;
	/* Without keys there is always one row, even if its count is 0. */
	if (code == 0 && (other.other ||
			  (aggregate->count == 0 && stats->plan.by_count == 0 &&
			   stats->plan.every_ns == 0)))
		code = add_row(&stats->plan, other, &aggregate->other, answer,
			       error);
	return code;
}

const struct ktr_question_ops ktr_stats_question = {
	.name = "stats",
	.answer_type = &ktr__pb__stats_answer__descriptor,
	.open = stats_open,
	.worker_new = stats_worker_new,
	.scan = stats_scan,
	.collect = stats_collect,
	.worker_end = stats_worker_end,
	.answer = stats_answer,
	.close = stats_close,
};
