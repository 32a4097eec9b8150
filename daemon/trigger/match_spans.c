/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Matches spans that take too long. Each trigger has a pairer for each host,
 * which gets the edges of the names that the trigger wants. A span matches when
 * it stops, or in the first round that shows it to be still open too late.
 */
#include "daemon/trigger/window_cutter_internal.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "kernel/user/now.h"
#include "proto/query/span_pairs.h"
#include "proto/util/value.h"

#define OPEN_SPANS_MAX 8192
#define QUEUE_BYTES ((size_t)1024 * 1024)
/* A ring is read within this time, whatever the latency. */
#define SWEEP_MS 1000

/* The mark of a start. */
enum span_state {
	SPAN_IGNORED, /* by the filter, or suppressed by the budget */
	SPAN_WATCHED,
	SPAN_MATCHED,
};

struct span_watch {
	struct ktr_span_pairs *pairs;
	struct window_cutter *cutter;
	struct host *host;
	size_t trigger;
	bool muted; /* while spans are forgotten, which may be between steps */
};

static int64_t limit_of(const struct span_watch *spans)
{
	return spans->cutter->triggers->list[spans->trigger].longer_ns;
}

static void match_span(const struct span_watch *spans, struct ktr_span *span)
{
	const int64_t start_ns = ktr_time_clamp(span->start.time_ns);
	const int64_t slow_ns = ktr_time_clamp(start_ns + limit_of(spans));
	struct ktr_error reason;
	const struct match match = { .trigger = spans->trigger,
				     .first_ns = start_ns,
				     .last_ns = slow_ns,
				     .time_ns = slow_ns,
				     .reason = reason.text };

	ktr_fail(&reason, 0, "the span %.*s of pid %u took %s%s",
		 (int)span->name.bytes, span->name.at, span->start.thread.pid,
		 span->stop != NULL ? "" : "over ",
		 ktr_duration_text(span->stop != NULL ? span->duration_ns
						      : limit_of(spans))
			 .text);
	span->start.mark =
		window_cutter_match(spans->cutter, spans->host, &match)
			? SPAN_MATCHED
			: SPAN_IGNORED;
}

static void keep_stop(const struct span_watch *spans,
		      const struct ktr_span *span)
{
	const int64_t stop_ns = ktr_time_clamp(span->stop->time_ns);
	const struct match match = {
		.trigger = spans->trigger,
		.first_ns = stop_ns - MIN(span->duration_ns, SPAN_HELD_NS),
		.last_ns = stop_ns,
		.time_ns = stop_ns
	};

	window_cutter_keep(spans->cutter, spans->host, &match);
}

static bool may_match(const struct ktr_span *span)
{
	return span->start.mark == SPAN_WATCHED && !span->touched;
}

static bool is_being_read(const struct host *host,
			  const struct watched_stream *watched)
{
	return host->watch.answers && !watched->detached &&
	       !host_watch_is_superseded(host, watched);
}

/*
 * Returns how long a stream that has just ended outlived its last event, at
 * least. Its end had not been read by the last round.
 */
static int64_t lived_beyond_last(const struct host *host,
				 const struct ktr_stream *stream)
{
	const struct watched_stream *watched =
		host_watch_find(host, stream->id);

	if (watched == NULL || !is_being_read(host, watched))
		return 0;
	return MAX(host->watch.round_ms[0] - SWEEP_MS - watched->heard_ms, 0) *
	       KTR_NS_PER_MS;
}

static void on_closed(void *context, struct ktr_span *span)
{
	const struct span_watch *spans = context;
	int64_t unseen_ns = 0;

	if (spans->muted || (span->outcome != KTR_SPAN_FINISHED &&
			     span->outcome != KTR_SPAN_ENDED))
		return;
	if (span->stop == NULL)
		unseen_ns = lived_beyond_last(spans->host, span->stream);
	if (may_match(span) && span->duration_ns + unseen_ns > limit_of(spans))
		match_span(spans, span);
	if (span->start.mark == SPAN_MATCHED && span->stop != NULL)
		keep_stop(spans, span);
}

/*
 * Returns the time up to which every event of a stream has arrived and been
 * paired, less the time of its last event. A stream that has been quiet for
 * some rounds is complete beyond that event. Only our own clock measures by how
 * much, so neither a backlog nor a wrong clock can add to it.
 */
static int64_t complete_beyond_last(const struct host *host,
				    const struct watched_stream *watched)
{
	const int64_t quiet_ms =
		host->watch.round_ms[HOST_ROUNDS - 1] - watched->heard_ms;
	int64_t oldest_ns = watched->arrived_ns;

	if (quiet_ms >= 0 && is_being_read(host, watched))
		return (quiet_ms - SWEEP_MS / 2) * KTR_NS_PER_MS;
	for (size_t i = 0; i < HOST_ROUNDS; i++)
		oldest_ns = MIN(oldest_ns, watched->round_ns[i]);
	return oldest_ns - watched->last_ns - SWEEP_MS * KTR_NS_PER_MS;
}

static void on_open(void *context, struct ktr_span *span)
{
	const struct span_watch *spans = context;
	const struct watched_stream *watched =
		may_match(span) ? host_watch_find(spans->host, span->stream->id)
				: NULL;

	if (watched != NULL &&
	    span->duration_ns + complete_beyond_last(spans->host, watched) >
		    limit_of(spans))
		match_span(spans, span);
}

struct span_watch *match_spans_move(struct span_watch *spans, size_t index)
{
	if (spans != NULL && index < TRIGGERS_MAX) {
		spans->trigger = index;
		return spans;
	}
	if (spans != NULL)
		ktr_span_pairs_free(spans->pairs);
	free(spans);
	return NULL;
}

static struct span_watch *spans_new(struct window_cutter *cutter,
				    struct host *host, size_t index)
{
	struct span_watch *spans = malloc(sizeof(*spans));
	const struct ktr_span_options options = { .open_max = OPEN_SPANS_MAX,
						  .queue_bytes = QUEUE_BYTES,
						  .report = on_closed,
						  .context = spans };

	if (spans == NULL)
		return NULL;
	*spans = (struct span_watch){ .pairs = ktr_span_pairs_new(&options),
				      .cutter = cutter,
				      .host = host,
				      .trigger = index };
	return spans->pairs != NULL ? spans
				    : match_spans_move(spans, TRIGGERS_MAX);
}

/* Returns the triggers whose glob the edge's name fits. */
static uint32_t triggers_of_name(struct window_cutter *cutter,
				 const struct ktr_span_edge *edge)
{
	struct span_name *cached =
		&cutter->span_names[edge->name_hash % SPAN_CACHED_NAMES];
	char name[KTR_SPAN_NAME_MAX + 1] = "";

	if (cached->known && cached->hash == edge->name_hash)
		return cached->bits;
	*cached = (struct span_name){ .hash = edge->name_hash, .known = true };
	if (edge->name.bytes > 0)
		memcpy(name, edge->name.at,
		       MIN(edge->name.bytes, KTR_SPAN_NAME_MAX));
	for (uint32_t rest = cutter->span_bits; rest != 0; rest &= rest - 1)
		if (fnmatch(cutter->triggers->list[lowest_bit(rest)].span, name,
			    0) == 0)
			cached->bits |= 1U << lowest_bit(rest);
	return cached->bits;
}

/*
 * Adds the edges that a trigger wants, and returns their number or -ENOMEM. A
 * start that the filter refuses is added too, since its stop must not close
 * another.
 */
static int list_edges(struct window_cutter *cutter,
		      const struct ktr_batch *batch, size_t index,
		      struct ktr_span_list *list)
{
	struct ktr_span_edge edge;
	struct ktr_event event;
	int count = 0;

	for (uint32_t n = 0; n < batch->tally.events; n++) {
		bool watched;

		ktr_decoder_event(cutter->decoder, n, &event);
		if (!ktr_span_edge_find(&cutter->finder, batch->stream.writer,
					&event, &edge) ||
		    (triggers_of_name(cutter, &edge) & 1U << index) == 0)
			continue;
		watched = !edge.is_stop &&
			  ktr_filter_passes(&cutter->passes[index], &event);
		if (ktr_span_list_add(list, &event, &edge,
				      watched ? SPAN_WATCHED : SPAN_IGNORED,
				      (struct ktr_slice){ 0 }) != 0)
			return -ENOMEM;
		count++;
	}
	return count;
}

void match_spans_batch(struct window_cutter *cutter, struct host *host,
		       const struct ktr_batch *batch,
		       const struct ktr_decoder *decoder, uint32_t bits)
{
	ktr_span_finder_reset(&cutter->finder);
	for (uint32_t rest = cutter->span_bits; rest != 0; rest &= rest - 1) {
		const size_t i = lowest_bit(rest);
		struct span_watch **spans = &host->watch.spans[i];
		struct ktr_span_list *list = ktr_span_list_new(
			batch, decoder, KTR_SPAN_FILTERED_IGNORED);
		int status = list != NULL ? 0 : -ENOMEM;

		if (status == 0 && (bits & 1U << i) != 0)
			status = list_edges(cutter, batch, i, list);
		if (status > 0 && *spans == NULL)
			*spans = spans_new(cutter, host, i);
		if (status >= 0 && *spans != NULL)
			status = ktr_span_pairs_add_list(
				(*spans)->pairs, host->origin, list,
				cutter->step->now_ms * KTR_NS_PER_MS);
		else
			ktr_span_list_free(list);
		/* A span whose stop was missed must not stay open. */
		if (status < 0)
			*spans = match_spans_move(*spans, TRIGGERS_MAX);
	}
}

void match_spans_settle(struct host *host, int64_t arrived_ms)
{
	for (size_t i = 0; i < TRIGGERS_MAX; i++)
		if (host->watch.spans[i] != NULL)
			ktr_span_pairs_settle(host->watch.spans[i]->pairs,
					      arrived_ms * KTR_NS_PER_MS);
}

void match_spans_open(struct host *host)
{
	for (size_t i = 0; i < TRIGGERS_MAX; i++)
		if (host->watch.spans[i] != NULL)
			ktr_span_pairs_each_open(host->watch.spans[i]->pairs,
						 on_open, host->watch.spans[i]);
}

void match_spans_forget(struct host *host, const uint8_t id[KTR_ID_BYTES])
{
	for (size_t i = 0; i < TRIGGERS_MAX; i++) {
		struct span_watch *spans = host->watch.spans[i];

		if (spans == NULL)
			continue;
		spans->muted = true;
		ktr_span_pairs_forget(spans->pairs, host->origin, id);
		spans->muted = false;
	}
}
