/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A span that a gap touches may be two halves of different spans. So it is
 * counted apart and stays out of the durations, but can be listed, with its
 * flag.
 */
#include "proto/query/spans_table.h"

#include <stdlib.h>

#include "proto/query/histogram.h"

_Static_assert(SPANS_ROW_SLOTS >= 2 * SPANS_NAMES_MAX, "probes stay short");

struct spans_row {
	Ktr__Pb__SpanRow message;
	struct ktr_histogram histogram;
	uint16_t name_hash;
	uint8_t text[];
};

/* A span with copies of all that it points to. */
struct span_copy {
	struct ktr_span span;
	struct ktr_span_end stop;
	struct ktr_stream stream;
	char text[];
};

struct spans_listed {
	int64_t rank; /* the highest is listed first */
	struct span_copy *copy;
};

static struct spans_row *row_new(struct ktr_slice group, struct ktr_slice name)
{
	struct spans_row *row =
		calloc(1, sizeof(*row) + group.bytes + name.bytes);

	if (row == NULL)
		return NULL;
	ktr__pb__span_row__init(&row->message);
	memcpy(row->text, group.at, group.bytes);
	memcpy(row->text + group.bytes, name.at, name.bytes);
	row->message.group = (ProtobufCBinaryData){ group.bytes, row->text };
	row->message.name =
		(ProtobufCBinaryData){ name.bytes, row->text + group.bytes };
	return row;
}

static inline bool row_is_for(const struct spans_row *row,
			      const struct ktr_span *span)
{
	return row->name_hash == span->name_hash &&
	       row->message.group.len == span->group.bytes &&
	       row->message.name.len == span->name.bytes &&
	       memcmp(row->text, span->group.at,
		      span->group.bytes + span->name.bytes) == 0;
}

static inline struct spans_row *row_get(struct spans_table *table,
					const struct ktr_span *span)
{
	const struct ktr_slice nothing = { "", 0 };
	uint32_t slot = span->name_hash % SPANS_ROW_SLOTS;
	struct spans_row *row;

	for (; (row = table->slots[slot]) != NULL;
	     slot = (slot + 1) % SPANS_ROW_SLOTS)
		if (row_is_for(row, span))
			return row;
	if (table->row_count == SPANS_NAMES_MAX) {
		if (table->rest == NULL)
			table->rest = row_new(nothing, nothing);
		return table->rest;
	}
	row = table->slots[slot] = row_new(span->group, span->name);
	if (row != NULL) {
		row->name_hash = span->name_hash;
		table->row_count++;
	}
	return row;
}

static void move_text(struct ktr_slice *slice, char **to)
{
	slice->at = memcpy(*to, slice->at, slice->bytes);
	*to += slice->bytes;
}

static struct span_copy *copy_span(const struct ktr_span *span)
{
	struct ktr_slice origin = { span->origin, strlen(span->origin) + 1 };
	struct span_copy *copy =
		malloc(sizeof(*copy) + origin.bytes + span->group.bytes +
		       span->name.bytes + span->start.note.bytes +
		       (span->stop != NULL ? span->stop->note.bytes : 0));
	char *to;

	if (copy == NULL)
		return NULL;
	to = copy->text;
	copy->span = *span;
	copy->stream = *span->stream;
	copy->span.stream = &copy->stream;
	move_text(&origin, &to);
	copy->span.origin = origin.at;
	move_text(&copy->span.group, &to);
	move_text(&copy->span.name, &to);
	move_text(&copy->span.start.note, &to);
	if (span->stop != NULL) {
		copy->stop = *span->stop;
		copy->span.stop = &copy->stop;
		move_text(&copy->stop.note, &to);
	}
	return copy;
}

static void list_insert(struct spans_table *table, struct spans_listed entry)
{
	struct spans_listed *heap = table->list;
	uint32_t at = 0, child;

	if (table->list_count < table->list_max) {
		for (at = table->list_count++;
		     at > 0 && heap[(at - 1) / 2].rank > entry.rank;
		     at = (at - 1) / 2)
			heap[at] = heap[(at - 1) / 2];
		heap[at] = entry;
		return;
	}
	free(heap[0].copy);
	for (; (child = 2 * at + 1) < table->list_count; at = child) {
		if (child + 1 < table->list_count &&
		    heap[child + 1].rank < heap[child].rank)
			child++;
		if (heap[child].rank >= entry.rank)
			break;
		heap[at] = heap[child];
	}
	heap[at] = entry;
}

static inline void list_offer(struct spans_table *table,
			      const struct ktr_span *span)
{
	struct spans_listed entry = { .rank = span->stop != NULL
						      ? span->duration_ns
						      : -span->start.time_ns };

	/* Most windows end inside a span, which then seems to be very slow. */
	if (table->in_windows && span->stop != NULL && span->crosses_gap)
		entry.rank -= KTR_TIME_MAX_NS;
	table->totals.listable++;
	if (table->list_count == table->list_max &&
	    entry.rank <= table->list[0].rank)
		return;
	if (table->list == NULL)
		table->list = calloc(table->list_max, sizeof(*table->list));
	entry.copy = table->list != NULL ? copy_span(span) : NULL;
	if (entry.copy != NULL)
		list_insert(table, entry);
	else
		table->out_of_memory = true;
}

static inline bool is_chosen(const struct ktr_span *span)
{
	const uint64_t stop = span->stop != NULL ? span->stop->mark : 0;
	const uint64_t start =
		span->outcome != KTR_SPAN_NO_START ? span->start.mark : stop;

	return (start & SPANS_MARK_WANTED) != 0 &&
	       ((start | stop) & SPANS_MARK_PASSES) != 0;
}

static inline int row_add_duration(struct spans_row *row, uint64_t ns)
{
	if (row->message.count++ == 0 || ns < row->message.min_ns)
		row->message.min_ns = ns;
	if (ns > row->message.max_ns)
		row->message.max_ns = ns;
	return ktr_histogram_add(&row->histogram, (double)(int64_t)ns);
}

void ktr_spans_table_add(void *context, struct ktr_span *span)
{
	struct spans_table *table = context;
	const bool finished = span->outcome == KTR_SPAN_FINISHED;
	struct spans_row *row;

	if (!is_chosen(span))
		return;
	if (span->outcome == KTR_SPAN_NO_START) {
		table->totals.no_start++;
		return;
	}
	if (span->outcome == KTR_SPAN_NO_STOP && !span->touched) {
		table->totals.no_stop++;
		return;
	}
	row = row_get(table, span);
	if (row == NULL) {
		table->out_of_memory = true;
		return;
	}
	if (span->touched)
		row->message.touched++;
	else if (!finished)
		row->message.unfinished++;
	else if (row_add_duration(row, (uint64_t)span->duration_ns) != 0)
		table->out_of_memory = true;
	table->totals.unstopped += !finished;
	table->totals.dropped += span->outcome == KTR_SPAN_DROPPED;
	if (table->list_max > 0 && finished != table->lists_unfinished &&
	    span->outcome != KTR_SPAN_NO_STOP)
		list_offer(table, span);
}

static uint64_t row_percentile(const struct spans_row *row,
			       unsigned int percent)
{
	const double ns = ktr_histogram_percentile(&row->histogram, percent);

	if (ns >= (double)row->message.max_ns)
		return row->message.max_ns;
	return ns > (double)row->message.min_ns ? (uint64_t)ns
						: row->message.min_ns;
}

static int compare_text(ProtobufCBinaryData a, ProtobufCBinaryData b)
{
	const int order = memcmp(a.data, b.data, a.len < b.len ? a.len : b.len);

	return order != 0 ? order : (a.len > b.len) - (a.len < b.len);
}

/* The worst p99 comes first. */
static int compare_rows(const void *left, const void *right)
{
	const Ktr__Pb__SpanRow *a =
		&(*(struct spans_row *const *)left)->message;
	const Ktr__Pb__SpanRow *b =
		&(*(struct spans_row *const *)right)->message;
	const int order = compare_text(a->name, b->name);

	if (a->p99_ns != b->p99_ns)
		return a->p99_ns < b->p99_ns ? 1 : -1;
	return order != 0 ? order : compare_text(a->group, b->group);
}

static int compare_listed(const void *left, const void *right)
{
	const struct spans_listed *a = left, *b = right;
	const int64_t a_ns = a->copy->span.start.time_ns;
	const int64_t b_ns = b->copy->span.start.time_ns;

	if (a->rank != b->rank)
		return a->rank < b->rank ? 1 : -1;
	return (a_ns > b_ns) - (a_ns < b_ns);
}

static int row_answer(const struct spans_table *table,
		      const struct spans_row *row, struct ktr_answer *answer,
		      struct ktr_error *error)
{
	Ktr__Pb__SpansAnswer whole = KTR__PB__SPANS_ANSWER__INIT;
	Ktr__Pb__SpanRow message = row->message, *one = &message;
	Ktr__Pb__Histogram histogram;
	int status = ktr_histogram_message(&row->histogram, &histogram);

	message.is_rest = row == table->rest;
	message.histogram = table->has_histograms ? &histogram : NULL;
	whole.rows = &one;
	whole.n_rows = 1;
	if (status == 0)
		status = ktr_answer_add(answer, &whole.base, error);
	ktr_histogram_message_free(&histogram);
	return status;
}

static int rows_answer(const struct spans_table *table,
		       struct ktr_answer *answer, struct ktr_error *error)
{
	struct spans_row *rows[SPANS_NAMES_MAX + 1];
	size_t count = 0;
	int status = 0;

	for (size_t i = 0; i < SPANS_ROW_SLOTS; i++)
		if (table->slots[i] != NULL)
			rows[count++] = table->slots[i];
	if (table->rest != NULL)
		rows[count++] = table->rest;
	for (size_t i = 0; i < count; i++) {
		rows[i]->message.p50_ns = row_percentile(rows[i], 50);
		rows[i]->message.p99_ns = row_percentile(rows[i], 99);
	}
	qsort(rows, table->row_count, sizeof(struct spans_row *), compare_rows);
	for (size_t i = 0; status == 0 && i < count; i++)
		status = row_answer(table, rows[i], answer, error);
	return status;
}

int ktr_spans_table_answer(struct spans_table *table,
			   const struct spans_sites *sites,
			   struct ktr_answer *answer, struct ktr_error *error)
{
	Ktr__Pb__SpansAnswer whole = KTR__PB__SPANS_ANSWER__INIT;
	int status = table->out_of_memory ? ktr_fail_memory(error)
					  : rows_answer(table, answer, error);

	if (table->list_count > 0)
		qsort(table->list, table->list_count, sizeof(*table->list),
		      compare_listed);
	for (uint32_t i = 0; status == 0 && i < table->list_count; i++)
		status = ktr_spans_describe(sites, &table->list[i].copy->span,
					    answer, error);
	whole.totals = &table->totals;
	return status != 0 ? status
			   : ktr_answer_add(answer, &whole.base, error);
}

static void row_free(struct spans_row *row)
{
	if (row != NULL)
		ktr_histogram_free(&row->histogram);
	free(row);
}

void ktr_spans_table_clear(struct spans_table *table)
{
	for (size_t i = 0; i < SPANS_ROW_SLOTS; i++)
		row_free(table->slots[i]);
	row_free(table->rest);
	for (uint32_t i = 0; i < table->list_count; i++)
		free(table->list[i].copy);
	free(table->list);
}
