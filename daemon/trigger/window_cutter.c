/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each batch is buffered on two lists: its host's, which is searched when a
 * window becomes ready, and one for all hosts by age, from which batches expire
 * or give up their memory. Events are emitted only up to a host's horizon,
 * because a ledger takes them in order and a later match may still reach back.
 * Of a batch that has left the buffer only the cursor stays, from which a gap
 * is made if a window turns out to want it.
 */
#include "daemon/trigger/window_cutter_internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "kernel/user/now.h"
#include "kernel/user/os.h"
#include "proto/format/rewrite.h"
#include "proto/format/stream_end.h"

#define KEPT_LEDGER_BYTES ((size_t)1024 * 1024)
#define RETIRED_LEDGER_BYTES ((size_t)256 * 1024)

static int host_compare(const struct host *one, const struct host *other)
{
	return strcmp(one->origin, other->origin);
}

KTR_RB_GENERATE(host_tree, host, node, host_compare)

struct host *window_cutter_host(struct window_cutter *cutter,
				const char *origin)
{
	struct host key, *host;

	key.origin = origin;
	host = RB_FIND(host_tree, &cutter->hosts, &key);
	if (host != NULL)
		return host;
	host = calloc(1, sizeof(*host));
	if (host == NULL)
		return NULL;
	memcpy(host->origin_buffer, origin, strnlen(origin, KTR_ORIGIN_MAX));
	host->origin = host->origin_buffer;
	TAILQ_INIT(&host->buffer);
	host->horizon_ns = -1;
	host->retired_ns = -1;
	host->passed_ns = -1;
	host->left_ns = host->dropped_ns = -1;
	host->latest.end_ns = -1;
	host->watch.streams.record_bytes = sizeof(struct watched_stream);
	if (strcmp(origin, cutter->name) == 0)
		ktr_os_boot_id(host->watch.boot_id);
	RB_INSERT(host_tree, &cutter->hosts, host);
	return host;
}

static size_t cost_of(const struct ktr_batch *batch)
{
	return sizeof(struct buffered_batch) + sizeof(*batch) +
	       batch->frame_bytes + batch->run_count * sizeof(*batch->runs);
}

static void buffered_free(struct window_cutter *cutter,
			  struct buffered_batch *buffered)
{
	if (cutter->oldest_whole == buffered)
		cutter->oldest_whole = TAILQ_NEXT(buffered, by_age);
	TAILQ_REMOVE(&cutter->buffer, buffered, by_age);
	TAILQ_REMOVE(&buffered->host->buffer, buffered, of_host);
	/* The static analyser cannot see that TAILQ_REMOVE changes the head. */
	if (TAILQ_FIRST(&cutter->buffer) == buffered ||
	    TAILQ_FIRST(&buffered->host->buffer) == buffered)
		__builtin_unreachable();
	cutter->bytes -= cost_of(buffered->batch);
	ktr_batch_unref(buffered->batch);
	free(buffered);
}

void host_note_passed(struct host *host, uint32_t epoch, int64_t time_ns)
{
	if (epoch + 1 == host->clock.epoch)
		time_ns += host->back_ns;
	else if (epoch != host->clock.epoch)
		return;
	if (time_ns > host->passed_ns)
		host->passed_ns = time_ns;
}

bool window_cutter_emit(struct window_cutter *cutter, const struct host *host,
			struct ktr_batch *batch)
{
	struct ktr_ledger *ledger =
		ktr_ledger_set_get(&cutter->kept, host->origin);
	struct ktr_admission admission;
	struct ktr_batch *between;
	int64_t horizon_ns = 0;
	bool skipped;

	if (ledger == NULL ||
	    ktr_ledger_admit(ledger, batch, KTR_LOSS_BACKLOG, &admission) != 0)
		return false;
	skipped = admission.gap != NULL;
	if (admission.gap != NULL &&
	    ktr_batch_as_filtered(&between, admission.gap, false) == 0)
		ktr_batch_queue_add(&cutter->step->out, host->origin, between);
	ktr_batch_unref(admission.gap);
	ktr_batch_queue_add(&cutter->step->out, host->origin, admission.batch);
	ktr_ledger_set_prune(&cutter->kept, host->origin, KEPT_LEDGER_BYTES,
			     &horizon_ns);
	return skipped;
}

static bool is_in_window(void *context, const struct ktr_stream *stream,
			 const struct ktr_event *event)
{
	const struct buffered_batch *buffered = context;

	(void)stream;
	if (window_set_overlaps(&buffered->host->window_set, event->time_ns,
				event->time_ns))
		return true;
	host_note_passed(buffered->host, buffered->epoch,
			 ktr_time_clamp(event->time_ns));
	return false;
}

void window_cutter_emit_until(struct window_cutter *cutter,
			      struct buffered_batch *buffered, int64_t until_ns)
{
	struct ktr_batch *head = NULL, *chosen = NULL;

	buffered->cut_ns = until_ns;
	if (ktr_batch_head(&head, buffered->batch, until_ns) == 0 &&
	    head != NULL &&
	    ktr_batch_select(&chosen, head, is_in_window, buffered) == 0 &&
	    window_cutter_emit(cutter, buffered->host, chosen))
		host_note_passed(buffered->host, buffered->epoch,
				 head->first_ns);
	ktr_batch_unref(chosen);
	ktr_batch_unref(head);
}

/* A stream whose end is not noted as retired would never be pruned. */
static void forget_retired(struct window_cutter *cutter,
			   const struct host *host,
			   const uint8_t id[KTR_ID_BYTES])
{
	struct ktr_ledger *ledger =
		ktr_ledger_set_find(&cutter->retired, host->origin);

	if (ledger != NULL)
		ktr_ledger_forget(ledger, id);
}

static bool is_wanted(const struct buffered_batch *buffered)
{
	const struct ktr_batch *batch = buffered->batch;

	return buffered->unexamined ||
	       ((ktr_batch_shows(batch) ||
		 ktr_end_is_unclean(batch->end, &batch->stream)) &&
		window_set_overlaps(&buffered->host->window_set,
				    batch->first_ns, batch->last_ns));
}

/*
 * Emits the part of a batch that lies in ready windows. What lies beyond them
 * stays, since another match may yet want it. The horizon alone will not do, as
 * it lies in the future once the clock has gone back.
 */
static void offer(struct window_cutter *cutter, struct buffered_batch *buffered)
{
	const struct host *host = buffered->host;
	const int64_t end_ns = window_set_end_around(&host->window_set,
						     buffered->batch->last_ns);
	const int64_t horizon_ns =
		end_ns < host->horizon_ns && !buffered->unexamined
			? end_ns
			: host->horizon_ns;

	if (buffered->batch->first_ns > horizon_ns ||
	    buffered->cut_ns >= horizon_ns || !is_wanted(buffered))
		return;
	window_cutter_emit_until(cutter, buffered, horizon_ns);
	if (buffered->batch->last_ns > horizon_ns)
		return;
	if (buffered->batch->end != KTR_END_NONE)
		forget_retired(cutter, host, buffered->batch->stream.id);
	buffered_free(cutter, buffered);
}

static void emit_ready(struct window_cutter *cutter, struct host *host,
		       int64_t now_ms)
{
	const int64_t horizon_ns =
		window_set_horizon(&host->window_set, now_ms);
	const int64_t next_ms = window_set_next_ms(&host->window_set, now_ms);
	const bool changed =
		host->windows_changed || horizon_ns != host->horizon_ns;
	struct buffered_batch *buffered, *next;

	host->horizon_ns = horizon_ns;
	host->windows_changed = false;
	if (changed)
		TAILQ_FOREACH_SAFE(buffered, &host->buffer, of_host, next)
			offer(cutter, buffered);
	if (next_ms < cutter->step->next_ms)
		cutter->step->next_ms = next_ms;
	host->busy = next_ms != INT64_MAX;
	if (!host->busy)
		LIST_REMOVE(host, busy_link);
}

static void note_retired(struct window_cutter *cutter, struct host *host,
			 const struct ktr_batch *batch)
{
	int64_t horizon_ns = 0;

	if (ktr_ledger_set_note(&cutter->retired, host->origin, batch) == 0 &&
	    batch->last_ns > host->retired_ns)
		host->retired_ns = batch->last_ns;
	if (batch->end != KTR_END_NONE)
		ktr_ledger_set_prune(&cutter->retired, host->origin,
				     RETIRED_LEDGER_BYTES, &horizon_ns);
}

/* Notes that a batch's events leave the buffer, and may have to be recalled. */
static void note_left(const struct buffered_batch *buffered)
{
	struct host *host = buffered->host;

	if (buffered->epoch == host->clock.epoch)
		host->left_ns = MAX(host->left_ns, buffered->batch->last_ns);
}

/* Without a store, spare memory holds what late matches may want. */
static void keep_expired(struct window_cutter *cutter,
			 const struct buffered_batch *buffered)
{
	struct host *host = buffered->host;

	if (cutter->store != NULL)
		return;
	if ((cutter->span_bits | cutter->end_bits) == 0 ||
	    ktr_batch_queue_add(&cutter->expired, host->origin,
				ktr_batch_ref(buffered->batch)) != 0)
		host->dropped_ns = host->left_ns;
}

static void drop_expired(struct window_cutter *cutter, size_t limit_bytes)
{
	while (cutter->expired.first != NULL &&
	       cutter->bytes + cutter->expired.bytes > limit_bytes) {
		struct ktr_queued_batch *queued =
			ktr_batch_queue_pop(&cutter->expired);
		struct host *host = window_cutter_host(cutter, queued->text);

		if (host != NULL)
			host->dropped_ns =
				MAX(host->dropped_ns, queued->batch->last_ns);
		ktr_queued_batch_free(queued);
	}
}

/*
 * Frees a batch, after emitting whatever a window wants of it. A stream that
 * has been in a window gets its end too.
 */
static void retire(struct window_cutter *cutter,
		   struct buffered_batch *buffered)
{
	const struct ktr_batch *batch = buffered->batch;
	const bool wanted = is_wanted(buffered);

	if (wanted ||
	    ((batch->end != KTR_END_NONE || batch->detached) &&
	     ktr_ledger_set_account(&cutter->kept, buffered->host->origin,
				    batch->stream.id) != NULL))
		window_cutter_emit_until(cutter, buffered, INT64_MAX);
	if (!wanted && buffered->epoch != buffered->host->clock.epoch)
		host_note_passed(buffered->host, buffered->epoch,
				 batch->last_ns);
	if (!wanted && buffered->epoch == buffered->host->clock.epoch)
		note_retired(cutter, buffered->host, batch);
	else if (batch->end != KTR_END_NONE)
		forget_retired(cutter, buffered->host, batch->stream.id);
	note_left(buffered);
	keep_expired(cutter, buffered);
	buffered_free(cutter, buffered);
}

static void replace_with_gap(struct window_cutter *cutter,
			     struct buffered_batch *buffered)
{
	struct ktr_batch *gap;

	cutter->oldest_whole = TAILQ_NEXT(buffered, by_age);
	if (buffered->batch->tally.events == 0 ||
	    ktr_batch_as_lost(&gap, buffered->batch, KTR_LOSS_BACKLOG) != 0)
		return;
	if (cutter->store != NULL)
		note_left(buffered);
	cutter->bytes += cost_of(gap) - cost_of(buffered->batch);
	ktr_batch_unref(buffered->batch);
	buffered->batch = gap;
}

/*
 * Turns the oldest batches into gaps and, if that is not enough, drops the
 * gaps.
 */
static void make_room(struct window_cutter *cutter)
{
	while (cutter->bytes > cutter->memory_bytes) {
		struct buffered_batch *buffered = cutter->oldest_whole;

		/*
		 * Memory is full and this batch is in a window. Emit it now,
		 * with the host's older batches, rather than replace it with a
		 * gap.
		 */
		if (buffered != NULL && is_wanted(buffered)) {
			struct buffered_batch *older, *next;

			TAILQ_FOREACH_SAFE(older, &buffered->host->buffer,
					   of_host, next) {
				if (older == buffered)
					break;
				retire(cutter, older);
			}
			retire(cutter, buffered);
		} else if (buffered != NULL) {
			replace_with_gap(cutter, buffered);
		} else {
			retire(cutter, TAILQ_FIRST(&cutter->buffer));
		}
	}
	drop_expired(cutter, cutter->memory_bytes);
}

static void add_batch(struct window_cutter *cutter,
		      const struct ktr_queued_batch *queued)
{
	struct host *host = window_cutter_host(cutter, queued->text);
	struct buffered_batch *buffered =
		host != NULL ? malloc(sizeof(*buffered)) : NULL;

	if (buffered == NULL) {
		ktr_batch_queue_notice(
			&cutter->step->out,
			"out of memory, so the triggers have missed a batch");
		return;
	}
	*buffered = (struct buffered_batch){
		.host = host,
		.batch = ktr_batch_ref(queued->batch),
		.arrived_ms = cutter->step->now_ms,
		.cut_ns = -1,
		.epoch = host->clock.epoch,
		.unexamined =
			ktr_batch_has_loss(queued->batch, KTR_LOSS_BACKLOG)
	};
	TAILQ_INSERT_TAIL(&cutter->buffer, buffered, by_age);
	TAILQ_INSERT_TAIL(&host->buffer, buffered, of_host);
	cutter->bytes += cost_of(buffered->batch);
	if (cutter->oldest_whole == NULL)
		cutter->oldest_whole = buffered;
	window_cutter_examine(cutter, host, buffered->batch);
	window_cutter_recall(cutter, host);
	/* If the windows changed, emit_ready must emit older batches first. */
	if (!host->windows_changed)
		offer(cutter, buffered);
	make_room(cutter);
}

static void take_answers(struct window_cutter *cutter,
			 struct ktr_batch_queue *answers, bool caught_up)
{
	struct ktr_queued_batch *queued;

	while ((queued = ktr_batch_queue_pop(answers)) != NULL) {
		struct host *host = window_cutter_host(cutter, queued->text);

		if (host != NULL) {
			host_watch_answer(cutter, host, caught_up);
			window_cutter_recall(cutter, host);
		}
		ktr_queued_batch_free(queued);
	}
}

/* After a replay or the last step, no edge of a span is still on its way. */
static void poll_hosts(struct window_cutter *cutter)
{
	struct host *host;

	RB_FOREACH(host, host_tree, &cutter->hosts) {
		if (cutter->step->last || cutter->step->replaying)
			match_spans_settle(host, cutter->step->now_ms);
		else
			host_watch_poll(cutter, host);
		window_cutter_recall(cutter, host);
	}
}

void window_cutter_step(struct window_cutter *cutter,
			struct window_cutter_step *step)
{
	const int64_t now_ms = step->last ? INT64_MAX : step->now_ms;
	const int64_t stay_ms = cutter->reach_ms + WINDOW_CUTTER_LATENESS_MS;
	struct ktr_queued_batch *queued;
	struct buffered_batch *buffered;
	struct host *host, *next;

	cutter->step = step;
	step->next_ms = INT64_MAX;
	while ((queued = ktr_batch_queue_pop(&step->in)) != NULL) {
		if (queued->batch != NULL)
			add_batch(cutter, queued);
		ktr_queued_batch_free(queued);
	}
	take_answers(cutter, &step->behind, false);
	take_answers(cutter, &step->caught_up, true);
	if (step->polled || step->last)
		poll_hosts(cutter);
	LIST_FOREACH_SAFE(host, &cutter->busy, busy_link, next)
		emit_ready(cutter, host, now_ms);
	while ((buffered = TAILQ_FIRST(&cutter->buffer)) != NULL &&
	       buffered->arrived_ms + stay_ms <= now_ms)
		retire(cutter, buffered);
	if (buffered != NULL && buffered->arrived_ms + stay_ms < step->next_ms)
		step->next_ms = buffered->arrived_ms + stay_ms;
}

static int64_t reach_ms_of(const struct trigger *trigger)
{
	return (trigger->before_ns + MIN(trigger->longer_ns, SPAN_HELD_NS)) /
		       KTR_NS_PER_MS +
	       (trigger->kind == TRIGGER_SPAN ? SPAN_LATENESS_MS : 0);
}

/* Finds where each of the old triggers stands among the new. */
static void find_moves(const struct triggers *old, const struct triggers *next,
		       size_t moves[TRIGGERS_MAX])
{
	for (size_t i = 0; i < TRIGGERS_MAX; i++) {
		moves[i] = TRIGGERS_MAX;
		for (size_t j = 0;
		     old != NULL && i < old->count && j < next->count; j++)
			if (trigger_watches_same(&old->list[i], &next->list[j]))
				moves[i] = j;
	}
}

void window_cutter_configure(struct window_cutter *cutter,
			     const struct triggers *triggers,
			     size_t memory_bytes, const char *store)
{
	const bool loses_store = cutter->store != NULL && store == NULL;
	size_t moves[TRIGGERS_MAX];
	struct host *host;

	find_moves(cutter->triggers, triggers, moves);
	cutter->triggers = triggers;
	cutter->span_bits = triggers_of_kind(triggers, TRIGGER_SPAN);
	cutter->end_bits = triggers_of_kind(triggers, TRIGGER_END);
	memset(cutter->span_names, 0, sizeof(cutter->span_names));
	cutter->memory_bytes = memory_bytes;
	cutter->store = store;
	cutter->reach_ms = 0;
	for (size_t i = 0; i < triggers->count; i++)
		cutter->reach_ms =
			MAX(cutter->reach_ms, reach_ms_of(&triggers->list[i]));
	if (store != NULL || (cutter->span_bits | cutter->end_bits) == 0)
		drop_expired(cutter, 0);
	RB_FOREACH(host, host_tree, &cutter->hosts) {
		memset(host->window_set.budget_uses, 0,
		       sizeof(host->window_set.budget_uses));
		host->warned = 0;
		if (loses_store)
			host->dropped_ns = host->left_ns;
		host_watch_configure(cutter, host, moves);
	}
}

int window_cutter_resume(struct window_cutter *cutter, const char *origin,
			 const struct ktr_ledger *ledger)
{
	return ktr_ledger_set_note_ledger(&cutter->kept, origin, ledger);
}

struct window_cutter *window_cutter_new(const char *name)
{
	struct window_cutter *cutter = calloc(1, sizeof(*cutter));

	if (cutter == NULL)
		return NULL;
	cutter->name = name;
	TAILQ_INIT(&cutter->buffer);
	cutter->decoder = ktr_decoder_new();
	if (cutter->decoder != NULL)
		return cutter;
	free(cutter);
	return NULL;
}

void window_cutter_free(struct window_cutter *cutter)
{
	struct buffered_batch *buffered, *next;
	struct host *host, *next_host;

	if (cutter == NULL)
		return;
	TAILQ_FOREACH_SAFE(buffered, &cutter->buffer, by_age, next)
		buffered_free(cutter, buffered);
	RB_FOREACH_SAFE(host, host_tree, &cutter->hosts, next_host) {
		RB_REMOVE(host_tree, &cutter->hosts, host);
		window_set_clear(&host->window_set);
		window_set_clear(&host->to_recall);
		host_watch_clear(host);
		free(host);
	}
	ktr_batch_queue_clear(&cutter->expired);
	ktr_ledger_set_clear(&cutter->kept);
	ktr_ledger_set_clear(&cutter->retired);
	ktr_decoder_free(cutter->decoder);
	free(cutter);
}
