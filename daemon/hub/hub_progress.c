/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file follows each store's progress by the serials of the hub's
 * admissions: appended, then written, then settled (synced or refused). A
 * barrier waits for its serial to be written, and a commit for its serial to be
 * settled, so both are plain queues in order of serial.
 */
#include "daemon/hub/hub_internal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The ring files of ended streams take memory until the stores have synced. */
#define ENDED_FILES_HURRY 256

void hub_update_pressure(struct hub *hub)
{
	bool full = hub->commit_count >= HUB_COMMITS_MAX(hub->origins.count) ||
		    store_filter_bytes(hub->filter) >= STORE_FILTER_FULL_BYTES;
	struct hub_producer *producer;

	for (int i = 0; i < DISKS && !full; i++)
		full = hub->disks[i].store != NULL &&
		       ktr_store_full(hub->disks[i].store);
	if (full == hub->full)
		return;
	hub->full = full;
	TAILQ_FOREACH(producer, &hub->producers, link)
		producer->pressure(producer->context, full);
}

uint64_t hub_safe_serial(const struct hub *hub)
{
	uint64_t safe = hub->serial;
	const struct hub_consumer *consumer;

	for (int i = 0; i < DISKS; i++) {
		const struct disk *disk = &hub->disks[i];

		if (disk->settled < disk->appended && disk->settled < safe)
			safe = disk->settled;
	}
	if (store_filter_oldest(hub->filter) <= safe)
		safe = store_filter_oldest(hub->filter) - 1;
	if (hub->spool != NULL)
		return safe;
	TAILQ_FOREACH(consumer, &hub->consumers, link) {
		const uint64_t owed =
			consumer->owed != NULL
				? consumer->owed(consumer->context)
				: UINT64_MAX;

		if (owed <= safe)
			safe = owed - 1;
	}
	return safe;
}

static void hub_report_commits(struct hub *hub)
{
	const uint64_t safe = hub_safe_serial(hub);
	struct hub_commit *commit;

	while ((commit = STAILQ_FIRST(&hub->commits)) != NULL &&
	       commit->serial <= safe) {
		struct hub_producer *producer = commit->producer;

		STAILQ_REMOVE_HEAD(&hub->commits, link);
		hub->commit_count--;
		if (producer != NULL) {
			STAILQ_REMOVE_HEAD(&producer->unreported,
					   producer_link);
			producer->commits--;
			producer->settled(producer->context, commit);
		}
		free(commit);
	}
}

static bool hub_has_written(const struct hub *hub, uint64_t serial)
{
	for (int i = 0; i < DISKS; i++) {
		const struct disk *disk = &hub->disks[i];

		if (disk->written < disk->appended && disk->written < serial)
			return false;
	}
	return true;
}

static struct hub_barrier *hub_reached_barrier(const struct hub *hub)
{
	struct hub_barrier *barrier = TAILQ_FIRST(&hub->barriers);

	while (barrier != NULL && barrier->filtered &&
	       barrier->serial >= store_filter_oldest(hub->filter))
		barrier = TAILQ_NEXT(barrier, link);
	return barrier != NULL && hub_has_written(hub, barrier->serial)
		       ? barrier
		       : NULL;
}

static void hub_release_barriers(struct hub *hub)
{
	struct hub_barrier *barrier;

	while ((barrier = hub_reached_barrier(hub)) != NULL) {
		hub_cancel(hub, barrier);
		barrier->reached(barrier->context,
				 hub_store_error(hub)[0] != '\0' ? -EIO : 0);
	}
}

/* Tells the producer of `serial` that its batch was not stored. */
static void hub_fail_commit(struct hub *hub, uint64_t serial, int code)
{
	struct hub_commit *commit = STAILQ_FIRST(&hub->commits);

	while (commit != NULL && commit->serial < serial)
		commit = STAILQ_NEXT(commit, link);
	if (commit != NULL && commit->serial == serial)
		commit->code = code;
	hub_report_commits(hub);
}

int hub_disk_append(struct disk *disk, const struct hub_append *append)
{
	int status;

	if (disk->store == NULL)
		return 0;
	status = ktr_store_append(disk->store, append->origin, append->batch,
				  append->session, append->serial);
	if (status == 0)
		disk->appended = append->serial;
	else if (disk == &disk->hub->disks[DISK_STORE])
		origins_note_unstored(&disk->hub->origins, append->origin,
				      append->batch->stream.id);
	return status;
}

/* Local sources do not heed the pressure for long, so the queue can grow. */
bool hub_filter_overflows(const struct hub *hub)
{
	return store_filter_bytes(hub->filter) > 2 * STORE_FILTER_FULL_BYTES;
}

/*
 * Once a sender's batch is refused, its later ones would leave a hole in the
 * files. Refusing those of older sessions too only has them sent again.
 */
static void hub_append_filtered(struct hub *hub,
				const struct hub_append *append)
{
	const int code =
		append->session != 0 && append->session <= hub->refused_session
			? -EAGAIN
			: hub_disk_append(&hub->disks[DISK_STORE], append);

	if (code == 0)
		return;
	if (append->session > hub->refused_session)
		hub->refused_session = append->session;
	hub_fail_commit(hub, append->serial, code);
}

/* Appends what has been filtered or, with `force`, all that there is room for.
 */
static void hub_store_filtered(struct hub *hub, bool force)
{
	const uint64_t oldest = store_filter_oldest(hub->filter);
	struct hub_append append;

	if (oldest == UINT64_MAX)
		return;
	while ((hub_filter_overflows(hub) || !ktr_store_full(hub_store(hub))) &&
	       store_filter_take(hub->filter,
				 force || hub_filter_overflows(hub), &append)) {
		hub_append_filtered(hub, &append);
		ktr_batch_unref(append.batch);
	}
	if (oldest <= hub->hurried)
		ktr_store_hurry(hub_store(hub), KTR_STORE_SETTLED);
	else if (!TAILQ_EMPTY(&hub->barriers))
		ktr_store_hurry(hub_store(hub), KTR_STORE_WRITTEN);
}

static void hub_review(struct hub *hub)
{
	hub_store_filtered(hub, false);
	hub_report_commits(hub);
	hub_release_barriers(hub);
	hub_update_pressure(hub);
}

void hub_recount_cb(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	hub_review(context);
}

void hub_recount(struct hub *hub)
{
	event_active(hub->recount, 0, 0);
}

static void hub_hurry_stores(struct hub *hub, enum ktr_store_event_kind stage)
{
	store_filter_hurry(hub->filter);
	for (int i = 0; i < DISKS; i++)
		if (hub->disks[i].store != NULL)
			ktr_store_hurry(hub->disks[i].store, stage);
}

void hub_hurry(struct hub *hub)
{
	hub->hurried = hub->serial;
	hub_hurry_stores(hub, KTR_STORE_SETTLED);
	if (hub->spool != NULL)
		return;
	for (struct hub_consumer *consumer = TAILQ_FIRST(&hub->consumers);
	     consumer != NULL; consumer = hub->next_consumer) {
		hub->next_consumer = TAILQ_NEXT(consumer, link);
		if (consumer->hurry != NULL)
			consumer->hurry(consumer->context);
	}
}

void hub_await(struct hub *hub, struct hub_barrier *barrier)
{
	hub_hurry_stores(hub, KTR_STORE_WRITTEN);
	hub_cancel(hub, barrier);
	barrier->serial = hub->serial;
	barrier->waiting = true;
	TAILQ_INSERT_TAIL(&hub->barriers, barrier, link);
	hub_recount(hub);
}

void hub_cancel(struct hub *hub, struct hub_barrier *barrier)
{
	if (barrier->waiting)
		TAILQ_REMOVE(&hub->barriers, barrier, link);
	barrier->waiting = false;
}

/* Passes an event of the spool on to the ledgers and the consumers. */
static void hub_take_spool_event(struct hub *hub,
				 const struct ktr_store_event *event)
{
	struct origin *origin = origins_find(&hub->origins, event->origin);
	const struct ktr_account *account;

	if (origin != NULL && event->kind == KTR_STORE_WRITTEN)
		origin->spool_end = event->next;
	if (origin != NULL && event->kind == KTR_STORE_SETTLED &&
	    event->code == 0)
		origin->spool_settled = event->next;
	if (origin != NULL && event->kind == KTR_STORE_FORGET) {
		/* An idle stream stays, or it would return with a hole. */
		account = ktr_ledger_find(origin->ledger, event->stream);
		if (account != NULL && account->end != KTR_END_NONE)
			origin_forget(origin, event->stream);
		hub_limit_ledger(hub, origin);
	}
	hub_announce(hub, event);
}

static void disk_take_event(struct disk *disk,
			    const struct ktr_store_event *event)
{
	struct hub *hub = disk->hub;

	if (event->code != 0 && disk == &hub->disks[DISK_STORE] &&
	    (event->kind == KTR_STORE_WRITTEN ||
	     event->kind == KTR_STORE_SETTLED))
		origins_note_unstored(&hub->origins, event->origin,
				      event->stream);
	switch (event->kind) {
	case KTR_STORE_WRITTEN:
		disk->written = event->tag;
		break;
	case KTR_STORE_SETTLED:
		disk->settled = event->tag;
		if (event->code != 0)
			hub_fail_commit(hub, event->tag, event->code);
		break;
	case KTR_STORE_FORGET:
		break;
	case KTR_STORE_FAILING:
		ktr_fail(&disk->failure, -EIO, "%s", event->text);
		log_limited(&hub->warnings, "%s", event->text);
		return;
	case KTR_STORE_RESUMED:
		disk->failure.text[0] = '\0';
		log_info("storing in %s again", ktr_store_path(disk->store));
		return;
	default:
		return;
	}
	if (disk == hub->spool)
		hub_take_spool_event(hub, event);
}

void hub_disk_cb(evutil_socket_t fd, short what, void *context)
{
	struct disk *disk = context;
	struct ktr_store_event event;

	(void)fd;
	(void)what;
	while (ktr_store_next_event(disk->store, &event))
		disk_take_event(disk, &event);
	hub_review(disk->hub);
}

void hub_flush(struct hub *hub)
{
	store_filter_wait(hub->filter);
	while (store_filter_bytes(hub->filter) > 0) {
		hub_store_filtered(hub, true);
		ktr_store_flush(hub_store(hub));
		hub_disk_cb(-1, 0, &hub->disks[DISK_STORE]);
	}
	for (int i = 0; i < DISKS; i++)
		if (hub->disks[i].store != NULL) {
			ktr_store_flush(hub->disks[i].store);
			hub_disk_cb(-1, 0, &hub->disks[i]);
		}
	hub_report_commits(hub);
}

int hub_add_commit(struct hub *hub, struct hub_producer *producer,
		   const struct ktr_batch *batch, uint64_t number)
{
	const uint64_t half = HUB_COMMITS_MAX(hub->origins.count) / 2;
	struct hub_commit *commit;

	/*
	 * A ring input needs a commit only to delete an ended ring file. If it
	 * gets none, the file merely stays until the next start.
	 */
	if (!producer->resends &&
	    (batch->end == KTR_END_NONE || producer->commits >= half))
		return 0;
	commit = malloc(sizeof(*commit));
	if (commit == NULL)
		return -ENOMEM;
	*commit = (struct hub_commit){ .producer = producer,
				       .serial = hub->serial,
				       .number = number };
	/* NOLINTNEXTLINE(*.NonNullParamChecker): only an admission's may be */
	memcpy(commit->stream, batch->stream.id, KTR_ID_BYTES);
	STAILQ_INSERT_TAIL(&hub->commits, commit, link);
	STAILQ_INSERT_TAIL(&producer->unreported, commit, producer_link);
	hub->commit_count++;
	producer->commits++;
	if (hub->commit_count % half == 0 ||
	    (!producer->resends && producer->commits % ENDED_FILES_HURRY == 0))
		hub_hurry(hub);
	if (hub->spool == NULL)
		hub_recount(hub);
	return 0;
}
