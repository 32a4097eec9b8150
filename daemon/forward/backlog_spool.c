/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The backlog of a daemon with a store. A live origin feeds the send queue from
 * the hub. One that is behind, because there was no link or the queue was full,
 * feeds it from the spool, and this file alone chooses which is read next.
 * spool_checkpoint.c keeps track of where each origin resumes.
 *
 * To become live again, an origin holds what the hub offers, waits until all
 * that came before is in the files, reads them to the end, and then queues what
 * it held. Its `seen` ledger removes the overlap.
 *
 * When a relay's spool refuses a sender's batches, the sender sends them again.
 * An origin that missed any of them skips the rest of that session, which would
 * make a gap at the destination, and takes the next session from its start.
 */
#include "daemon/forward/backlog_spool_internal.h"

#include <stdlib.h>
#include <string.h>

#include "proto/net/timing.h"

#define QUEUE_BYTES ((size_t)4 * 1024 * 1024)
/* Reading stops here, so that live origins find room in the queue. */
#define READ_AHEAD_BYTES (QUEUE_BYTES / 4)
#define HELD_BYTES_MAX (QUEUE_BYTES / 2)
#define READ_RETRY_MS 5000

static struct spool_origin *find_origin(struct backlog *backlog,
					const char *name)
{
	return (struct spool_origin *)forward_origins_find(&backlog->origins,
							   name);
}

/* An origin that was already due moves to the end of the list. */
static void set_due(struct spool_origin *origin, bool due)
{
	if (origin->due)
		TAILQ_REMOVE(&origin->backlog->due, origin, due_link);
	origin->due = due;
	if (due)
		TAILQ_INSERT_TAIL(&origin->backlog->due, origin, due_link);
}

static void on_barrier(void *context, int status)
{
	struct spool_origin *origin = context;

	/* A failing disk must not keep the origin from becoming live. */
	origin->write_failed |= status != 0;
	origin->missed_session = origin->failed_session;
	origin->state = ORIGIN_FINISHING;
	set_due(origin, true);
	forward_task_wake(origin->backlog->base.task);
}

struct forward_origin *spool_get_origin(struct backlog *backlog,
					const char *name)
{
	struct spool_origin *origin = find_origin(backlog, name);

	if (origin != NULL)
		return &origin->base;
	origin = calloc(1, sizeof(*origin));
	if (origin == NULL) {
		forward_task_warn(backlog->task, "out of memory");
		return NULL;
	}
	forward_origins_add(&backlog->origins, &origin->base, name,
			    backlog->queue.filter);
	origin->backlog = (struct spool_backlog *)backlog;
	origin->barrier.reached = on_barrier;
	origin->barrier.context = origin;
	TAILQ_INIT(&origin->held);
	origin->settled = hub_spool_end(hub_of(origin), name);
	set_due(origin, true);
	return &origin->base;
}

static void fall_behind(struct spool_origin *origin)
{
	const struct send_entry *entry;

	TAILQ_FOREACH(entry, &origin->held, link) {
		origin->backlog->held_cost -= entry->cost;
		origin->behind_bytes += entry->bytes;
	}
	send_entries_free(&origin->held);
	hub_cancel(hub_of(origin), &origin->barrier);
	origin->state = ORIGIN_BEHIND;
	origin->epoch++;
	if (!origin->due)
		set_due(origin, true);
}

/* Goes back to what the destination has acknowledged. */
static void rewind_origin(struct spool_origin *origin)
{
	fall_behind(origin);
	origin->queued = origin->acknowledged;
	origin->write_failed = false;
	ktr_ledger_free(origin->seen);
	origin->seen = NULL;
}

/*
 * Trims what this link has already had, and returns false if nothing is left.
 * The destination trims too, so it does no harm if the ledger is forgotten or
 * fails.
 */
static bool trim_repeats(struct spool_origin *origin, struct send_entry *entry)
{
	struct ktr_admission admission;

	if (origin->seen != NULL &&
	    ktr_ledger_streams(origin->seen) >= FORWARD_STREAMS_MAX) {
		ktr_ledger_free(origin->seen);
		origin->seen = NULL;
	}
	if (origin->seen == NULL)
		origin->seen = origin->pieces != NULL
				       ? ktr_ledger_clone(origin->pieces)
				       : ktr_ledger_new();
	if (origin->seen == NULL || ktr_ledger_admit(origin->seen, entry->batch,
						     KTR_LOSS_NONE, &admission))
		return true;
	ktr_batch_unref(admission.gap);
	ktr_batch_unref(entry->batch);
	entry->batch = admission.batch;
	return entry->batch != NULL;
}

/* True for a session that the origin skips, since its sender will resend. */
static bool will_come_again(const struct spool_origin *origin, uint64_t session)
{
	return session != 0 && session <= origin->missed_session;
}

static void enqueue(struct spool_origin *origin, struct send_entry *entry)
{
	origin->queued = later(origin->queued, entry->pos);
	entry->pos = origin->queued;
	if (!will_come_again(origin, entry->session) &&
	    trim_repeats(origin, entry))
		send_queue_add(&origin->backlog->base.queue, entry);
	else
		send_entry_free(entry);
}

static void enqueue_all(struct spool_origin *origin,
			struct send_entries *entries)
{
	struct send_entry *entry, *next;

	TAILQ_FOREACH_SAFE(entry, entries, link, next)
		enqueue(origin, entry);
	TAILQ_INIT(entries);
}

static bool has_room(const struct spool_origin *origin)
{
	const struct spool_backlog *backlog = origin->backlog;

	if (origin->state == ORIGIN_BEHIND || backlog->base.queue.link == NULL)
		return false;
	return origin->state == ORIGIN_LIVE
		       ? backlog->base.queue.cost < QUEUE_BYTES
		       : backlog->held_cost < HELD_BYTES_MAX;
}

/* Queues or holds a batch from the hub, or leaves it to be read later. */
static void take_batch(struct spool_origin *origin, struct ktr_batch *batch)
{
	const uint64_t session = hub_offered_session(hub_of(origin));
	struct send_entry *entry = NULL;

	if (will_come_again(origin, session)) {
		if (origin->state == ORIGIN_LIVE && has_room(origin))
			hub_ask_again(hub_of(origin));
		return;
	}
	spool_checkpoint_advance(origin);
	if (has_room(origin))
		entry = send_entry_new(&origin->base, ktr_batch_ref(batch),
				       origin->queued);
	if (entry == NULL) {
		if (origin->state != ORIGIN_BEHIND)
			fall_behind(origin);
		origin->behind_bytes += batch->frame_bytes;
	} else if (origin->state == ORIGIN_LIVE) {
		enqueue(origin, entry);
	} else {
		entry->session = session;
		origin->backlog->held_cost += entry->cost;
		TAILQ_INSERT_TAIL(&origin->held, entry, link);
	}
}

static void on_batch(void *context, const char *name, struct ktr_batch *batch)
{
	struct backlog *backlog = context;
	struct forward_origin *origin = spool_get_origin(backlog, name);

	if (origin == NULL || origin->excluded)
		return;
	forward_task_wake(backlog->task);
	take_batch((struct spool_origin *)origin, batch);
}

/* A repeat matters only if the spool may have refused it the first time. */
static void on_resent(void *context, const char *name, struct ktr_batch *batch)
{
	const struct spool_origin *origin = find_origin(context, name);

	if (origin != NULL && origin->failed_session != 0)
		on_batch(context, name, batch);
}

static void on_spooled(void *context, const struct ktr_store_event *event)
{
	struct spool_origin *origin;

	if (event->kind != KTR_STORE_WRITTEN &&
	    event->kind != KTR_STORE_SETTLED)
		return;
	origin = find_origin(context, event->origin);
	if (origin == NULL)
		return;
	if (event->code != 0) {
		origin->write_failed |= origin->state != ORIGIN_LIVE;
		if (event->generation > origin->failed_session)
			origin->failed_session = event->generation;
	} else if (event->kind == KTR_STORE_SETTLED) {
		origin->settled = later(origin->settled, event->next);
		spool_checkpoint_advance(origin);
	} else if (origin->write_failed) {
		/* The files have a gap for what they refused, so read it. */
		origin->write_failed = false;
		fall_behind(origin);
		forward_task_wake(origin->backlog->base.task);
	}
}

static void read_run(void *context)
{
	spool_reader_step(&((struct spool_backlog *)context)->reader);
}

static void rejoin(struct spool_origin *origin)
{
	const struct send_entry *entry;

	TAILQ_FOREACH(entry, &origin->held, link)
		origin->backlog->held_cost -= entry->cost;
	enqueue_all(origin, &origin->held);
	origin->state = ORIGIN_LIVE;
	origin->behind_bytes = 0;
}

/* Queues what a step has read, and decides the origin's next state. */
static void take_read(struct spool_origin *origin, struct spool_reader *reader)
{
	struct spool_backlog *backlog = origin->backlog;
	const struct send_entry *entry;

	TAILQ_FOREACH(entry, &reader->entries, link)
		origin->behind_bytes -= entry->bytes < origin->behind_bytes
						? entry->bytes
						: origin->behind_bytes;
	enqueue_all(origin, &reader->entries);
	origin->queued = later(origin->queued, reader->pos);
	if (reader->result < 0) {
		forward_task_warn(backlog->base.task,
				  "cannot read the spool: %s",
				  reader->error.text);
		if (!evtimer_pending(backlog->read_retry, NULL))
			ktr_timer_start(backlog->read_retry, READ_RETRY_MS);
	} else if (reader->result > 0) {
		set_due(origin, true);
	} else if (origin->state == ORIGIN_FINISHING) {
		rejoin(origin);
	} else {
		origin->state = ORIGIN_JOINING;
		hub_await(hub_of(origin), &origin->barrier);
	}
	spool_checkpoint_advance(origin);
}

static void read_done(void *context)
{
	struct spool_backlog *backlog = context;
	struct spool_reader *reader = &backlog->reader;
	struct spool_origin *origin = (struct spool_origin *)reader->origin;

	reader->origin = NULL;
	if (backlog->base.queue.link != NULL &&
	    origin->epoch == backlog->read_epoch)
		take_read(origin, reader);
	send_entries_free(&reader->entries);
	forward_task_wake(backlog->base.task);
	forward_task_release(backlog->base.task);
}

static bool needs_reading(const struct spool_origin *origin)
{
	return !origin->base.excluded && !origin->base.refused &&
	       (origin->state == ORIGIN_BEHIND ||
		origin->state == ORIGIN_FINISHING);
}

/* Chooses what is read next: origins take turns, each from its oldest batch. */
static void spool_run(struct backlog *base)
{
	struct spool_backlog *backlog = (struct spool_backlog *)base;
	struct spool_origin *origin;

	if (base->queue.link == NULL || backlog->reader.origin != NULL ||
	    base->queue.cost >= READ_AHEAD_BYTES)
		return;
	do {
		origin = TAILQ_FIRST(&backlog->due);
		if (origin == NULL)
			return;
		set_due(origin, false);
	} while (!needs_reading(origin));
	backlog->reader.origin = &origin->base;
	backlog->reader.pos = origin->queued;
	backlog->read_epoch = origin->epoch;
	forward_task_submit(base->task, &backlog->read_job);
}

static void on_read_retry(evutil_socket_t fd, short what, void *context)
{
	struct backlog *backlog = context;
	struct forward_origin *origin;

	(void)fd;
	(void)what;
	STAILQ_FOREACH(origin, &backlog->origins.list, link)
		if (needs_reading((struct spool_origin *)origin))
			set_due((struct spool_origin *)origin, true);
	forward_task_wake(backlog->task);
}

static void on_abandoned(void *owner, const struct send_entry *entry)
{
	(void)owner;
	((struct spool_origin *)entry->origin)->behind_bytes += entry->bytes;
}

static const struct send_queue_handlers queue_handlers = {
	.abandoned = on_abandoned,
	.delivered = spool_checkpoint_delivered,
	.acknowledged = spool_checkpoint_acknowledged,
};

static void spool_connected(struct backlog *base)
{
	((struct spool_backlog *)base)->ever_connected = true;
}

static void spool_start_over(struct backlog *base)
{
	struct forward_origin *each;

	STAILQ_FOREACH(each, &base->origins.list, link) {
		struct spool_origin *origin = (struct spool_origin *)each;

		origin->acknowledged = (struct ktr_store_pos){ 0 };
		spool_checkpoint_forget_pieces(origin);
		rewind_origin(origin);
		spool_checkpoint_update(origin);
	}
}

static void spool_disconnected(struct backlog *backlog)
{
	struct forward_origin *each;

	STAILQ_FOREACH(each, &backlog->origins.list, link) {
		struct spool_origin *origin = (struct spool_origin *)each;

		/* An idle origin stays live, as it has nothing to read. */
		if (each->entries > 0 || origin->write_failed ||
		    origin->state != ORIGIN_LIVE)
			rewind_origin(origin);
	}
	send_queue_abandon_all(&backlog->queue);
}

static void spool_refused(struct forward_origin *origin)
{
	rewind_origin((struct spool_origin *)origin);
}

static void spool_exclusion_changed(struct forward_origin *origin)
{
	fall_behind((struct spool_origin *)origin);
}

static bool spool_catching_up(const struct forward_origin *origin)
{
	return ((const struct spool_origin *)origin)->state != ORIGIN_LIVE;
}

static bool spool_reading(const struct backlog *base)
{
	const struct spool_backlog *backlog =
		(const struct spool_backlog *)base;

	return backlog->reader.origin != NULL || !TAILQ_EMPTY(&backlog->due);
}

static uint64_t spool_pending_bytes(const struct forward_origin *base)
{
	const struct spool_origin *origin = (const struct spool_origin *)base;

	if (origin->behind_bytes > 0)
		return origin->behind_bytes;
	/*
	 * The estimate is exact between the load and the first link. At other
	 * times, only reading the files to their end shows that none is left.
	 */
	return spool_catching_up(base) &&
	       (!origin->backlog->loaded || origin->backlog->ever_connected);
}

static void spool_close(struct backlog *base)
{
	struct spool_backlog *backlog = (struct spool_backlog *)base;
	struct forward_origin *origin;

	STAILQ_FOREACH(origin, &base->origins.list, link)
		hub_cancel(base->task->context->hub,
			   &((struct spool_origin *)origin)->barrier);
	event_del(backlog->read_retry);
	/* No position moves before the load, so this cannot overwrite one. */
	checkpoint_flush(&backlog->checkpoint);
}

static void spool_destroy(struct backlog *base)
{
	struct spool_backlog *backlog = (struct spool_backlog *)base;
	struct forward_origin *each, *next;

	send_queue_clear(&base->queue);
	STAILQ_FOREACH_SAFE(each, &base->origins.list, link, next) {
		struct spool_origin *origin = (struct spool_origin *)each;

		send_entries_free(&origin->held);
		ktr_ledger_free(origin->seen);
		spool_checkpoint_forget_pieces(origin);
		forward_receipt_clear(&each->receipt);
		free(origin);
	}
	spool_reader_close(&backlog->reader);
	ktr_loop_event_free(backlog->read_retry);
	checkpoint_clear(&backlog->checkpoint);
	free(backlog);
}

static struct backlog *spool_create(struct forward_task *task)
{
	struct spool_backlog *backlog = calloc(1, sizeof(*backlog));
	struct ktr_store *spool = hub_spool(task->context->hub);

	if (backlog == NULL)
		return NULL;
	backlog->base.task = task;
	backlog->base.consumer = (struct hub_consumer){ .batch = on_batch,
							.resent = on_resent,
							.spooled = on_spooled,
							.context = backlog };
	forward_origins_init(&backlog->base.origins);
	send_queue_init(&backlog->base.queue, task, &queue_handlers, backlog);
	TAILQ_INIT(&backlog->due);
	backlog->reader.store = ktr_store_path(spool);
	TAILQ_INIT(&backlog->reader.entries);
	backlog->read_job = (struct job){ .run = read_run,
					  .done = read_done,
					  .context = backlog };
	backlog->read_retry =
		evtimer_new(task->context->base, on_read_retry, backlog);
	if (backlog->read_retry != NULL && spool_checkpoint_init(backlog))
		return &backlog->base;
	spool_destroy(&backlog->base);
	return NULL;
}

const struct backlog_ops backlog_spool = {
	.create = spool_create,
	.get_origin = spool_get_origin,
	.load = spool_checkpoint_load,
	.connected = spool_connected,
	.start_over = spool_start_over,
	.disconnected = spool_disconnected,
	.refused = spool_refused,
	.exclusion_changed = spool_exclusion_changed,
	.run = spool_run,
	.pending_bytes = spool_pending_bytes,
	.catching_up = spool_catching_up,
	.reading = spool_reading,
	.close = spool_close,
	.destroy = spool_destroy,
};
