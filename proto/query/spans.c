/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Workers turn batches into lists of edges, and mark each edge with what the
 * filter makes of it. One pairer takes the lists in order, and tells the table
 * of each span.
 */
#include "proto/query/spans.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include <xxhash.h>

#include "kernel/core/show.h"
#include "proto/filter/field.h"
#include "proto/filter/filter.h"
#include "proto/filter/pattern.h"
#include "proto/format/payload.h"
#include "proto/query/spans_table.h"
#include "proto/util/value.h"

#define LISTED_MAX 10000
#define OPEN_SPANS_MAX 65536
#define QUEUE_BYTES ((size_t)16 * 1024 * 1024)
#define CACHED_NAMES 256

struct spans {
	char *from, *to, *name_glob;
	bool ignore_case;
	bool has_key;
	struct ktr_field key;
	/* The name of the spans of `from` and `to`. */
	char name[KTR_SPAN_NAME_MAX + 1];
	struct ktr_filter *filter; /* without the times */
	struct ktr_filter *times;
	const struct ktr_filter *source_filter; /* the scan's */
	int64_t since_ns, until_ns;
	struct ktr_span_pairs *pairs;
	struct spans_sites sites;
	struct spans_table table;
};

/* What a worker knows of one of its batch's sites. */
struct worker_site {
	bool has_edges;
	bool may_start, may_stop; /* by `from` and `to` */
	bool is_kept;
	uint16_t number; /* among the question's sites, once it is kept */
	struct ktr_field_place key;
};

/* Patterns have locks, so each worker has its own, and its own filter. */
struct worker {
	struct spans *spans;
	struct ktr_pattern *from, *to;
	struct ktr_filter *filter;
	struct ktr_filter_pass pass;
	struct ktr_span_finder finder;
	struct ktr_span_list *list;
	uint64_t keyless;
	struct {
		uint64_t hash;
		bool matches;
	} names[CACHED_NAMES];
	struct worker_site sites[KTR_PAYLOAD_SITES_MAX];
	char note[KTR_SPAN_NOTE_MAX];
	char text[KTR_MESSAGE_BYTES];
};

static int set_text(char **text, const char *value, struct ktr_error *error)
{
	free(*text);
	*text = strdup(value);
	return *text != NULL ? 0 : ktr_fail_memory(error);
}

static int set_term(struct spans *spans, const char *key, const char *value,
		    struct ktr_error *error)
{
	if (strcmp(key, "slowest") == 0)
		return ktr_count_parse(value, LISTED_MAX,
				       &spans->table.list_max, error);
	if (strcmp(key, "from") == 0)
		return set_text(&spans->from, value, error);
	if (strcmp(key, "to") == 0)
		return set_text(&spans->to, value, error);
	if (strcmp(key, "name") == 0)
		return set_text(&spans->name_glob, value, error);
	if (strcmp(key, "key") == 0) {
		spans->has_key = true;
		return ktr_field_parse(
			&spans->key, (struct ktr_slice){ value, strlen(value) },
			error);
	}
	if (strcmp(key, "since") == 0 || strcmp(key, "until") == 0 ||
	    strcmp(key, "around") == 0)
		return ktr_filter_add(&spans->times, key, value, error);
	if (strcmp(key, "unfinished") == 0)
		spans->table.lists_unfinished = true;
	else if (strcmp(key, "windows") == 0)
		spans->table.in_windows = true;
	else if (strcmp(key, "hist") == 0)
		spans->table.has_histograms = true;
	else if (ktr_filter_add(&spans->filter, key, value, error) != 0)
		return -EINVAL;
	spans->ignore_case |= strcmp(key, "ignore-case") == 0;
	return 0;
}

static int check_pattern(const struct spans *spans, const char *key,
			 const char *source, struct ktr_error *error)
{
	struct ktr_pattern *pattern = NULL;
	struct ktr_error why;

	if (ktr_pattern_new(&pattern, source, spans->ignore_case, &why) != 0)
		return ktr_fail(error, -EINVAL, "--%s: %.900s", key, why.text);
	ktr_pattern_free(pattern);
	return 0;
}

static int check_messages(struct spans *spans, struct ktr_error *error)
{
	struct ktr_text name = ktr_text_over(spans->name, sizeof(spans->name));
	int status;

	if (spans->from == NULL && spans->to == NULL && !spans->has_key)
		return 0;
	if (spans->from == NULL || spans->to == NULL)
		return ktr_fail(error, -EINVAL,
				"give both --from and --to, as in --from "
				"'^accepted' --to '^closed' --key fd");
	if (spans->name_glob != NULL)
		return ktr_fail(error, -EINVAL,
				"the spans of --from and --to have no names; "
				"leave out --name, or choose them with --grep");
	ktr_text_add_string(&name, spans->from);
	ktr_text_add_string(&name, " -> ");
	ktr_text_add_string(&name, spans->to);
	ktr_text_string(&name);
	status = check_pattern(spans, "from", spans->from, error);
	return status != 0 ? status
			   : check_pattern(spans, "to", spans->to, error);
}

static void spans_close(void *question)
{
	struct spans *spans = question;

	ktr_span_pairs_free(spans->pairs);
	ktr_spans_table_clear(&spans->table);
	ktr_spans_sites_clear(&spans->sites);
	ktr_filter_free(spans->filter);
	ktr_filter_free(spans->times);
	free(spans->from);
	free(spans->to);
	free(spans->name_glob);
	free(spans);
}

static int spans_start(struct spans *spans, const struct ktr_term *terms,
		       size_t count, struct ktr_error *error)
{
	struct ktr_error why;

	for (size_t i = 0; i < count; i++)
		if (set_term(spans, terms[i].key, terms[i].value, &why) != 0)
			return ktr_fail(error, -EINVAL, "--%.40s: %.900s",
					terms[i].key, why.text);
	if (check_messages(spans, error) != 0)
		return -EINVAL;
	if (spans->table.lists_unfinished && spans->table.list_max == 0)
		spans->table.list_max = LISTED_MAX;
	spans->since_ns = ktr_filter_since(spans->times);
	spans->until_ns = ktr_filter_until(spans->times);
	spans->pairs = ktr_span_pairs_new(
		&(struct ktr_span_options){ .open_max = OPEN_SPANS_MAX,
					    .queue_bytes = QUEUE_BYTES,
					    .report = ktr_spans_table_add,
					    .context = &spans->table });
	return spans->pairs != NULL ? 0 : ktr_fail_memory(error);
}

static int spans_open(void **question, const struct ktr_term *terms,
		      size_t count, const struct ktr_filter *filter,
		      struct ktr_error *error)
{
	struct spans *spans = calloc(1, sizeof(*spans));
	int status;

	if (spans == NULL)
		return ktr_fail_memory(error);
	spans->source_filter = filter;
	ktr_spans_sites_init(&spans->sites);
	ktr__pb__span_totals__init(&spans->table.totals);
	status = spans_start(spans, terms, count, error);
	if (status == 0)
		*question = spans;
	else
		spans_close(spans);
	return status;
}

static int worker_end(void *question, void *state)
{
	struct spans *spans = question;
	struct worker *worker = state;

	spans->table.totals.keyless += worker->keyless;
	ktr_span_list_free(worker->list);
	ktr_pattern_free(worker->from);
	ktr_pattern_free(worker->to);
	ktr_filter_free(worker->filter);
	free(worker);
	return 0;
}

static void *worker_new(void *question)
{
	struct spans *spans = question;
	struct worker *worker = calloc(1, sizeof(*worker));
	struct ktr_error error;

	if (worker == NULL)
		return NULL;
	worker->spans = spans;
	if (ktr_filter_copy(&worker->filter, spans->filter, &error) == 0 &&
	    (spans->from == NULL ||
	     (ktr_pattern_new(&worker->from, spans->from, spans->ignore_case,
			      &error) == 0 &&
	      ktr_pattern_new(&worker->to, spans->to, spans->ignore_case,
			      &error) == 0)))
		return worker;
	worker_end(spans, worker);
	return NULL;
}

static bool name_matches(struct worker *worker,
			 const struct ktr_span_edge *edge)
{
	const size_t slot = edge->name_hash % CACHED_NAMES;
	char buffer[KTR_SPAN_NAME_MAX + 1];
	struct ktr_text name = ktr_text_over(buffer, sizeof(buffer));

	if (worker->names[slot].hash != edge->name_hash) {
		ktr_text_add(&name, edge->name.at, edge->name.bytes);
		worker->names[slot].hash = edge->name_hash;
		worker->names[slot].matches =
			fnmatch(worker->spans->name_glob,
				ktr_text_string(&name),
				worker->spans->ignore_case ? FNM_CASEFOLD
							   : 0) == 0;
	}
	return worker->names[slot].matches;
}

static inline int add_edge(struct worker *worker, struct worker_site *site,
			   const struct ktr_event *event,
			   const struct ktr_span_edge *edge, uint64_t mark)
{
	struct spans *spans = worker->spans;
	struct ktr_slice note = { 0 };

	if (worker->filter == NULL || ktr_filter_passes(&worker->pass, event))
		mark |= SPANS_MARK_PASSES;
	if (event->time_ns >= spans->since_ns &&
	    event->time_ns <= spans->until_ns &&
	    (spans->name_glob == NULL || name_matches(worker, edge)))
		mark |= SPANS_MARK_WANTED;
	if (spans->table.list_max > 0) {
		if (!site->is_kept)
			site->number = (uint16_t)ktr_spans_sites_add(
				&spans->sites, event->site);
		site->is_kept = true;
		mark |= (uint64_t)site->number * SPANS_MARK_SITE |
			(edge->is_call ? SPANS_MARK_CALL : 0) |
			(edge->has_key_argument ? SPANS_MARK_GRAPH : 0);
		note = ktr_spans_note(event, edge->is_stop, mark, worker->note);
	}
	return ktr_span_list_add(worker->list, event, edge, mark, note);
}

/* False if the event lacks the key's field. */
static bool find_key(struct worker *worker, const struct ktr_scanned *scanned,
		     const struct worker_site *site,
		     const struct ktr_event *event, uint64_t *key)
{
	struct ktr_field_value value;

	if (!worker->spans->has_key) {
		/* Each of Linux's CPUs has an idle task with the id 0. */
		*key = event->thread->tid != 0 ? event->thread->tid
					       : ~(uint64_t)event->cpu;
		return true;
	}
	value = ktr_field_read(site->key, scanned->origin,
			       &scanned->batch->stream, event, worker->text);
	*key = value.type == KTR_VALUE_TEXT
		       ? XXH3_64bits(value.text.at, value.text.bytes)
		       : value.natural;
	return value.type != KTR_VALUE_ABSENT;
}

/* A message that matches both patterns stops one span and starts the next. */
static int add_message(struct worker *worker, const struct ktr_scanned *scanned,
		       struct worker_site *site, const struct ktr_event *event)
{
	struct ktr_text text =
		ktr_text_over(worker->text, sizeof(worker->text));
	struct ktr_span_edge edge;
	bool starts, stops;
	uint64_t key;
	int status = 0;

	ktr_show_message(&text, scanned->batch->stream.writer, event);
	ktr_text_string(&text);
	starts = site->may_start &&
		 ktr_pattern_found(worker->from, text.data, text.length);
	stops = site->may_stop &&
		ktr_pattern_found(worker->to, text.data, text.length);
	if (!starts && !stops)
		return 0;
	if (!find_key(worker, scanned, site, event, &key)) {
		worker->keyless++;
		return 0;
	}
	edge = (struct ktr_span_edge){
		.identity = ktr_span_identity(1, key),
		.name_hash = 1,
		.key = key,
		.group = { "", 0 },
		.name = { worker->spans->name, strlen(worker->spans->name) },
		.is_stop = true,
	};
	if (stops)
		status = add_edge(worker, site, event, &edge,
				  SPANS_MARK_MESSAGE);
	edge.is_stop = false;
	if (starts && status == 0)
		status = add_edge(worker, site, event, &edge,
				  SPANS_MARK_MESSAGE);
	return status;
}

/*
 * False if the pattern starts with ^ and plain text with which the site's
 * messages cannot start. Searching a message costs ten times more than the
 * rest.
 */
static bool may_match(const char *pattern, const struct ktr_site_info *site)
{
	const char *plain = pattern + 1;
	size_t bytes;

	if (*pattern != '^' || strchr(pattern, '|') != NULL)
		return true;
	bytes = strcspn(plain, "\\.[()*+?{^$");
	/* The last character may be optional. */
	if (bytes > 0 && plain[bytes] != '\0')
		bytes--;
	for (size_t i = 0; i < bytes && i < site->format_bytes; i++) {
		const unsigned char own = (unsigned char)site->format[i];

		if (own == '%' || own < ' ' || own > '~')
			break;
		if (strncasecmp(plain + i, site->format + i, 1) != 0)
			return false;
	}
	return true;
}

/* False if none of the sites has edges. */
static bool learn_sites(struct worker *worker, enum ktr_writer writer,
			const struct ktr_columns *columns)
{
	const struct spans *spans = worker->spans;
	bool any = false;

	ktr_span_finder_reset(&worker->finder);
	for (uint32_t i = 0; i < columns->site_count; i++) {
		const struct ktr_site_info *site = &columns->sites[i];
		struct worker_site *known = &worker->sites[i];

		*known = (struct worker_site){ 0 };
		if (spans->from != NULL) {
			known->may_start = may_match(spans->from, site);
			known->may_stop = may_match(spans->to, site);
			known->has_edges = known->may_start || known->may_stop;
		} else {
			known->has_edges = ktr_span_site_has_edges(
				&worker->finder, writer, site);
		}
		if (spans->has_key && known->has_edges)
			known->key = ktr_field_find(&spans->key, writer, site);
		any |= known->has_edges;
	}
	return any;
}

static int add_events(struct worker *worker, const struct ktr_scanned *scanned)
{
	const struct ktr_columns columns =
		ktr_decoder_columns(scanned->decoder);
	const struct ktr_stream *stream = &scanned->batch->stream;
	int status = 0;

	if (!learn_sites(worker, stream->writer, &columns))
		return 0;
	if (worker->filter != NULL)
		ktr_filter_pass_start(&worker->pass, worker->filter,
				      scanned->origin, stream);
	for (uint32_t i = 0; status == 0 && i < scanned->count; i++) {
		const uint32_t index = ktr_scanned_index(scanned, i);
		struct worker_site *site =
			&worker->sites[columns.places[index].site];
		struct ktr_span_edge edge;
		struct ktr_event event;

		if (!site->has_edges)
			continue;
		if (atomic_load_explicit(scanned->stop, memory_order_relaxed))
			return -EINTR;
		ktr_decoder_event(scanned->decoder, index, &event);
		if (worker->from != NULL)
			status = add_message(worker, scanned, site, &event);
		else if (ktr_span_edge_find(&worker->finder, stream->writer,
					    &event, &edge))
			status = add_edge(worker, site, &event, &edge, 0);
	}
	return status;
}

/*
 * Windows cut through spans. Elsewhere nothing says which filter left events
 * out, and most filters keep both ends of a span or neither. The scan's own
 * filter is one of those.
 */
static enum ktr_span_filtered judge_filtered(const struct spans *spans,
					     const struct ktr_scanned *scanned)
{
	const struct ktr_batch *batch = scanned->batch;

	if (spans->table.in_windows)
		return KTR_SPAN_FILTERED_LOST;
	return batch->first_ns >= spans->since_ns &&
			       batch->last_ns <= spans->until_ns &&
			       ktr_filter_batch(spans->source_filter,
						scanned->origin,
						batch) == KTR_VERDICT_ALL
		       ? KTR_SPAN_FILTERED_NOTED
		       : KTR_SPAN_FILTERED_IGNORED;
}

static int spans_scan(void *question, void *state,
		      const struct ktr_scanned *scanned,
		      struct ktr_error *error)
{
	struct worker *worker = state;

	(void)error;
	ktr_span_list_free(worker->list);
	worker->list = ktr_span_list_new(
		scanned->batch, scanned->count > 0 ? scanned->decoder : NULL,
		judge_filtered(question, scanned));
	if (worker->list == NULL)
		return -ENOMEM;
	return scanned->count > 0 ? add_events(worker, scanned) : 0;
}

static int spans_collect(void *question, void *state,
			 const struct ktr_scanned *scanned,
			 struct ktr_error *error)
{
	struct spans *spans = question;
	struct worker *worker = state;
	struct ktr_span_list *list = worker->list;
	int status;

	(void)error;
	worker->list = NULL;
	status =
		ktr_span_pairs_add_list(spans->pairs, scanned->origin, list, 0);
	return spans->table.out_of_memory ? -ENOMEM : status;
}

static int spans_answer(void *question, bool partial, struct ktr_answer *answer,
			struct ktr_error *error)
{
	struct spans *spans = question;

	(void)partial;
	ktr_span_pairs_settle(spans->pairs, INT64_MAX);
	ktr_span_pairs_each_open(spans->pairs, ktr_spans_table_add,
				 &spans->table);
	spans->table.totals.late = ktr_span_pairs_late(spans->pairs);
	spans->table.totals.filtered =
		ktr_span_pairs_may_lack_edges(spans->pairs);
	ktr_span_pairs_free(spans->pairs);
	spans->pairs = NULL;
	return ktr_spans_table_answer(&spans->table, &spans->sites, answer,
				      error);
}

const struct ktr_question_ops ktr_spans_question = {
	.name = "spans",
	.answer_type = &ktr__pb__spans_answer__descriptor,
	.open = spans_open,
	.worker_new = worker_new,
	.scan = spans_scan,
	.collect = spans_collect,
	.worker_end = worker_end,
	.answer = spans_answer,
	.close = spans_close,
};
