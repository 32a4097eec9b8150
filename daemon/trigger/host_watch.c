/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Follows a host's open streams, its boot and its answers to polls. A span that
 * never stops and a machine that hangs send nothing, so both are judged by what
 * has not come. That is safe only in a *round*: a moment at which the host has
 * said that it has nothing waiting to be sent.
 */
#include "daemon/trigger/window_cutter_internal.h"

#include <string.h>
#include <sys/param.h>

#include "kernel/user/now.h"
#include "proto/format/stream_end.h"

#define STREAMS_MAX 8192
/* The cause of an end may be learnt, and the end told again, for so long. */
#define END_KEPT_MS 120000
/* A host that sends for so long without answering has moved behind a relay. */
#define UNANSWERED_MAX_MS 60000
/* Edges are paired after so long even if their host never catches up. */
#define EDGE_WAIT_MAX_MS 60000

static struct ktr_map_key key_of(const uint8_t id[KTR_ID_BYTES])
{
	return ktr_map_key_add((struct ktr_map_key){ 0 }, id, KTR_ID_BYTES);
}

struct watched_stream *host_watch_find(const struct host *host,
				       const uint8_t id[KTR_ID_BYTES])
{
	return ktr_map_find(&host->watch.streams, key_of(id));
}

static struct watched_stream *stream_add(struct host *host,
					 const uint8_t id[KTR_ID_BYTES])
{
	return host->watch.streams.count < STREAMS_MAX
		       ? ktr_map_get(&host->watch.streams, key_of(id))
		       : NULL;
}

void host_watch_forget(struct host *host, struct watched_stream *watched)
{
	match_spans_forget(host, watched->stream.id);
	ktr_map_remove(&host->watch.streams, watched);
}

static bool is_of_other_boot(const struct host *host,
			     const struct ktr_stream *stream)
{
	return ktr_stream_knows_boot(stream) &&
	       memcmp(stream->boot_id, host->watch.boot_id, KTR_ID_BYTES) != 0;
}

bool host_watch_is_superseded(const struct host *host,
			      const struct watched_stream *watched)
{
	return watched->boot_changes != host->watch.boot_changes &&
	       is_of_other_boot(host, &watched->stream);
}

/* What is recovered of an earlier boot arrives late, but has earlier times. */
static void note_boot(const struct window_cutter *cutter, struct host *host,
		      const struct ktr_stream *stream, int64_t last_ns)
{
	struct host_watch *watch = &host->watch;

	if (last_ns < watch->newest_ns)
		return;
	watch->newest_ns = last_ns;
	if (!is_of_other_boot(host, stream) ||
	    strcmp(host->origin, cutter->name) == 0)
		return;
	memcpy(watch->boot_id, stream->boot_id, KTR_ID_BYTES);
	watch->boot_changes++;
	watch->boot_age_ms = 0;
}

struct watched_stream *host_watch_batch(struct window_cutter *cutter,
					struct host *host,
					const struct ktr_batch *batch)
{
	struct watched_stream *watched;

	if ((cutter->span_bits | cutter->end_bits) == 0)
		return NULL;
	host->watch.silent_ms = 0;
	if (host->watch.unanswered_ms > UNANSWERED_MAX_MS)
		host->watch.answers = false;
	note_boot(cutter, host, &batch->stream, batch->last_ns);
	watched = host_watch_find(host, batch->stream.id);
	if (watched == NULL && (batch->tally.events > 0 ||
				ktr_end_is_unclean(batch->end, &batch->stream)))
		watched = stream_add(host, batch->stream.id);
	if (watched == NULL)
		return NULL;
	watched->stream = batch->stream;
	watched->last_ns = MAX(watched->last_ns, batch->last_ns);
	watched->arrived_ns = batch->last_ns;
	if (batch->end == KTR_END_NONE || batch->tally.events > 0)
		watched->heard_ms = cutter->step->now_ms;
	watched->boot_changes = host->watch.boot_changes;
	if (batch->detached || ktr_batch_shows(batch) ||
	    batch->tally.filtered > 0)
		watched->detached = batch->detached;
	return watched;
}

static void push(int64_t newest_first[HOST_ROUNDS], int64_t value)
{
	memmove(newest_first + 1, newest_first,
		(HOST_ROUNDS - 1) * sizeof(*newest_first));
	newest_first[0] = value;
}

static void take_round(const struct window_cutter *cutter, struct host *host)
{
	struct host_watch *watch = &host->watch;
	struct watched_stream *watched = NULL;

	/* Answers that come together show no passing of time. */
	if (cutter->step->now_ms - watch->round_ms[0] <
	    WINDOW_CUTTER_POLL_MS / 2)
		return;
	push(watch->round_ms, cutter->step->now_ms);
	if (cutter->span_bits == 0)
		return;
	while ((watched = ktr_map_next(&watch->streams, watched)) != NULL)
		push(watched->round_ns, watched->arrived_ns);
	match_spans_settle(host, watch->round_ms[1]);
	match_spans_open(host);
}

void host_watch_answer(struct window_cutter *cutter, struct host *host,
		       bool caught_up)
{
	struct host_watch *watch = &host->watch;

	if (!watch->answers)
		memset(watch->round_ms, 0, sizeof(watch->round_ms));
	watch->answers = true;
	watch->silent_ms = watch->unanswered_ms = 0;
	if (caught_up)
		take_round(cutter, host);
}

/* Forgets the streams about which no trigger has anything left to decide. */
static void prune(const struct window_cutter *cutter, struct host *host)
{
	struct ktr_map *streams = &host->watch.streams;
	struct watched_stream *watched, *next;
	int64_t silence_ns = 0;

	for (size_t i = 0; i < cutter->triggers->count; i++)
		silence_ns =
			MAX(silence_ns, cutter->triggers->list[i].silence_ns);
	for (watched = ktr_map_next(streams, NULL); watched != NULL;
	     watched = next) {
		next = ktr_map_next(streams, watched);
		if (watched->ended ? cutter->step->now_ms - watched->ended_ms >
					     END_KEPT_MS
				   : host_watch_is_superseded(host, watched) &&
					     host->watch.boot_age_ms >=
						     silence_ns / KTR_NS_PER_MS)
			host_watch_forget(host, watched);
	}
}

void host_watch_poll(struct window_cutter *cutter, struct host *host)
{
	struct host_watch *watch = &host->watch;

	/* If a whole fleet is cut off, its windows must not all come at once.
	 */
	if (cutter->step->out.bytes > cutter->memory_bytes / 2)
		return;
	watch->boot_age_ms += WINDOW_CUTTER_POLL_MS;
	watch->silent_ms += WINDOW_CUTTER_POLL_MS;
	watch->unanswered_ms += WINDOW_CUTTER_POLL_MS;
	if (watch->answers)
		match_spans_settle(host,
				   cutter->step->now_ms - EDGE_WAIT_MAX_MS);
	else
		take_round(cutter, host);
	match_ends_poll(cutter, host);
	prune(cutter, host);
}

static uint32_t moved_bits(uint32_t bits, const size_t moves[TRIGGERS_MAX])
{
	uint32_t moved = 0;

	for (; bits != 0; bits &= bits - 1)
		if (moves[lowest_bit(bits)] < TRIGGERS_MAX)
			moved |= 1U << moves[lowest_bit(bits)];
	return moved;
}

void host_watch_configure(struct window_cutter *cutter, struct host *host,
			  const size_t moves[TRIGGERS_MAX])
{
	struct host_watch *watch = &host->watch;
	struct span_watch *spans[TRIGGERS_MAX + 1] = { 0 };
	struct watched_stream *watched = NULL;

	for (size_t i = 0; i < TRIGGERS_MAX; i++)
		spans[moves[i]] = match_spans_move(watch->spans[i], moves[i]);
	memcpy(watch->spans, spans, sizeof(watch->spans));
	watch->dead_bits = moved_bits(watch->dead_bits, moves);
	while ((watched = ktr_map_next(&watch->streams, watched)) != NULL)
		watched->passed = moved_bits(watched->passed, moves);
	if ((cutter->span_bits | cutter->end_bits) == 0) {
		ktr_map_clear(&watch->streams);
		watch->answers = false;
	}
}

void host_watch_clear(struct host *host)
{
	for (size_t i = 0; i < TRIGGERS_MAX; i++)
		(void)match_spans_move(host->watch.spans[i], TRIGGERS_MAX);
	ktr_map_clear(&host->watch.streams);
}

/* A replay that lacks the last of a stream's events may lack a span's stop. */
static bool replay_was_whole(const struct window_cutter *cutter,
			     const struct watched_stream *watched,
			     const struct ktr_account *account)
{
	return cutter->store != NULL &&
	       watched->arrived_ns >=
		       account->last_ns -
			       WINDOW_CUTTER_LATENESS_MS * KTR_NS_PER_MS;
}

static void learn_stream(struct host *host, const struct ktr_account *account,
			 int64_t now_ms)
{
	struct watched_stream *watched = stream_add(host, account->stream.id);

	if (watched == NULL)
		return;
	watched->stream = account->stream;
	watched->last_ns = watched->arrived_ns = account->last_ns;
	watched->heard_ms = now_ms;
	watched->boot_changes = host->watch.boot_changes - 1;
	watched->detached = account->detached;
}

/* Only the newest boot counts, or each start would match the older again. */
void window_cutter_learn_streams(struct window_cutter *cutter,
				 const char *origin,
				 const struct ktr_ledger *ledger,
				 int64_t now_ms, bool replayed)
{
	const struct ktr_account *account = NULL, *newest = NULL;
	struct host *host;

	if ((cutter->span_bits | cutter->end_bits) == 0 ||
	    (host = window_cutter_host(cutter, origin)) == NULL)
		return;
	while ((account = ktr_ledger_next(ledger, account)) != NULL)
		if (newest == NULL || ktr_stream_knows_boot(&account->stream))
			newest = account;
	if (newest == NULL)
		return;
	note_boot(cutter, host, &newest->stream, newest->last_ns);
	while ((account = ktr_ledger_next(ledger, account)) != NULL) {
		struct watched_stream *watched =
			host_watch_find(host, account->stream.id);
		const bool open =
			account->end == KTR_END_NONE &&
			account->tally.events > 0 &&
			memcmp(account->stream.boot_id, newest->stream.boot_id,
			       KTR_ID_BYTES) == 0;

		if (watched != NULL && !replayed)
			continue;
		host->left_ns = MAX(host->left_ns, account->last_ns);
		if (watched != NULL && !open)
			host_watch_forget(host, watched);
		else if (watched != NULL &&
			 !replay_was_whole(cutter, watched, account))
			match_spans_forget(host, account->stream.id);
		if (open)
			learn_stream(host, account, now_ms);
	}
}
