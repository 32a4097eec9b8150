/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file admits each batch through its origin's ledger, gives it a serial,
 * and passes it to the stores and the consumers. hub_progress.c follows it from
 * there until it is safe.
 */
#include "daemon/hub/hub_internal.h"

#include <errno.h>
#include <stdlib.h>

#include "proto/net/timing.h"
#include "proto/util/value.h"

void hub_attach(struct hub *hub, struct hub_consumer *consumer)
{
	/* At the head, so that it is not offered a batch already on offer. */
	TAILQ_INSERT_HEAD(&hub->consumers, consumer, link);
}

void hub_detach(struct hub *hub, struct hub_consumer *consumer)
{
	if (hub->next_consumer == consumer)
		hub->next_consumer = TAILQ_NEXT(consumer, link);
	TAILQ_REMOVE(&hub->consumers, consumer, link);
	hub_recount(hub);
}

/* Offers a batch, if any, to every consumer, and drops the reference. */
static void hub_offer(struct hub *hub, const struct origin *origin,
		      struct ktr_batch *batch)
{
	if (batch == NULL)
		return;
	for (struct hub_consumer *consumer = TAILQ_FIRST(&hub->consumers);
	     consumer != NULL; consumer = hub->next_consumer) {
		hub->next_consumer = TAILQ_NEXT(consumer, link);
		consumer->batch(consumer->context, origin->name, batch);
	}
	ktr_batch_unref(batch);
}

static void hub_offer_resent(struct hub *hub, const struct origin *origin,
			     struct ktr_batch *batch)
{
	for (struct hub_consumer *consumer = TAILQ_FIRST(&hub->consumers);
	     consumer != NULL; consumer = hub->next_consumer) {
		hub->next_consumer = TAILQ_NEXT(consumer, link);
		if (consumer->resent != NULL)
			consumer->resent(consumer->context, origin->name,
					 batch);
	}
}

void hub_announce(struct hub *hub, const struct ktr_store_event *event)
{
	for (struct hub_consumer *consumer = TAILQ_FIRST(&hub->consumers);
	     consumer != NULL; consumer = hub->next_consumer) {
		hub->next_consumer = TAILQ_NEXT(consumer, link);
		if (consumer->spooled != NULL)
			consumer->spooled(consumer->context, event);
	}
}

/* Without a spool, no store reports forgotten streams, so the hub does. */
void hub_limit_ledger(struct hub *hub, struct origin *origin)
{
	struct ktr_store_event event = { .kind = KTR_STORE_FORGET,
					 .origin = origin->name };

	while (origins_evict_stream(&hub->origins, origin, event.stream))
		if (hub->spool == NULL)
			hub_announce(hub, &event);
}

int hub_admit(struct hub *hub, struct hub_producer *producer,
	      const char *origin, struct ktr_batch *batch, uint64_t number)
{
	struct ktr_admission admission;
	struct hub_append append;
	struct origin *entry;
	int status = origins_get(&hub->origins, origin, &entry);

	if (status == 0)
		status = ktr_ledger_admit(entry->ledger, batch,
					  KTR_LOSS_MISSING, &admission);
	if (status != 0)
		return status;
	hub->serial++;
	if (admission.batch != NULL && batch->tally.events > 0)
		ktr_ledger_note_lead(entry->ledger, batch->last_ns,
				     ktr_time_now());
	append = (struct hub_append){ entry->name, batch, producer->session,
				      hub->serial };
	/* Stores get the batch untrimmed: only they know what they lack. */
	for (int i = 0; i < DISKS; i++) {
		const int code =
			i == DISK_STORE && store_filter_is_needed(hub->filter)
				? store_filter_add(hub->filter, &append)
				: hub_disk_append(&hub->disks[i], &append);

		if (code != 0)
			status = code;
	}
	hub->offered_session = producer->session;
	hub->asked_again = false;
	if (producer->resends && admission.batch != batch)
		hub_offer_resent(hub, entry, batch);
	hub_offer(hub, entry, admission.gap);
	hub_offer(hub, entry, admission.batch);
	hub_limit_ledger(hub, entry);
	if (hub->asked_again)
		status = -EAGAIN;
	if (status == 0)
		status = hub_add_commit(hub, producer, batch, number);
	if (hub_filter_overflows(hub))
		hub_recount(hub);
	TAILQ_REMOVE(&hub->producers, producer, link);
	TAILQ_INSERT_TAIL(&hub->producers, producer, link);
	hub_update_pressure(hub);
	return status;
}

void hub_join(struct hub *hub, struct hub_producer *producer)
{
	producer->session = producer->resends ? ++hub->session : 0;
	STAILQ_INIT(&producer->unreported);
	TAILQ_INSERT_TAIL(&hub->producers, producer, link);
	if (hub->full)
		producer->pressure(producer->context, true);
}

void hub_leave(struct hub *hub, struct hub_producer *producer)
{
	struct hub_commit *commit;

	STAILQ_FOREACH(commit, &producer->unreported, producer_link)
		commit->producer = NULL;
	producer->commits = 0;
	TAILQ_REMOVE(&hub->producers, producer, link);
}

void hub_poll(struct hub *hub)
{
	struct hub_producer *producer;

	TAILQ_FOREACH(producer, &hub->producers, link)
		if (producer->poll != NULL)
			producer->poll(producer->context);
}

void hub_answer(struct hub *hub, const char *origin, bool caught_up)
{
	struct hub_consumer *consumer;

	TAILQ_FOREACH(consumer, &hub->consumers, link)
		if (consumer->answer != NULL)
			consumer->answer(consumer->context, origin, caught_up);
}

bool hub_is_full(const struct hub *hub)
{
	return hub->full;
}

struct hub *hub_new(struct event_base *base)
{
	struct hub *hub = calloc(1, sizeof(*hub));

	if (hub == NULL)
		return NULL;
	hub->base = base;
	TAILQ_INIT(&hub->consumers);
	TAILQ_INIT(&hub->barriers);
	TAILQ_INIT(&hub->producers);
	STAILQ_INIT(&hub->commits);
	for (int i = 0; i < DISKS; i++)
		hub->disks[i].hub = hub;
	hub->recount = event_new(base, -1, 0, hub_recount_cb, hub);
	if (hub->recount != NULL)
		hub->filter = store_filter_new(hub->recount);
	if (hub->filter == NULL) {
		ktr_loop_event_free(hub->recount);
		free(hub);
		return NULL;
	}
	return hub;
}

void hub_free(struct hub *hub)
{
	struct hub_commit *commit;

	if (hub == NULL)
		return;
	store_filter_free(hub->filter);
	hub_disk_close(&hub->disks[DISK_SPOOL_STORE]);
	hub_disk_close(&hub->disks[DISK_STORE]);
	while ((commit = STAILQ_FIRST(&hub->commits)) != NULL) {
		STAILQ_REMOVE_HEAD(&hub->commits, link);
		free(commit);
	}
	origins_clear(&hub->origins);
	event_free(hub->recount);
	free(hub);
}

uint64_t hub_serial(const struct hub *hub)
{
	return hub->serial;
}

uint64_t hub_offered_session(const struct hub *hub)
{
	return hub->offered_session;
}

void hub_ask_again(struct hub *hub)
{
	hub->asked_again = true;
}

int hub_list_unfiltered(const struct hub *hub, struct ktr_batch_queue *out)
{
	return store_filter_list(hub->filter, out);
}

const struct ktr_ledger *hub_unstored(const struct hub *hub, const char *origin)
{
	const struct origin *entry = origins_find(&hub->origins, origin);

	return entry != NULL ? entry->unstored : NULL;
}

const char *hub_origin(const struct hub *hub, size_t index)
{
	return index < hub->origins.count ? hub->origins.by_age[index]->name
					  : NULL;
}

const struct ktr_ledger *hub_ledger(const struct hub *hub, const char *origin)
{
	const struct origin *entry = origins_find(&hub->origins, origin);

	return entry != NULL ? entry->ledger : NULL;
}

/*
 * The store and the spool store may end at different events after a crash. With
 * both, there is no resume point: the rings are read from the start, and each
 * store drops its own duplicates.
 */
const struct ktr_ledger *hub_resume(const struct hub *hub, const char *origin)
{
	return hub->disks[DISK_SPOOL_STORE].store != NULL
		       ? NULL
		       : hub_ledger(hub, origin);
}

struct ktr_store_pos hub_spool_end(const struct hub *hub, const char *origin)
{
	const struct origin *entry = origins_find(&hub->origins, origin);

	return entry != NULL ? entry->spool_end : (struct ktr_store_pos){ 0 };
}

struct ktr_store_pos hub_spool_settled(const struct hub *hub,
				       const char *origin)
{
	const struct origin *entry = origins_find(&hub->origins, origin);

	return entry != NULL ? entry->spool_settled
			     : (struct ktr_store_pos){ 0 };
}
