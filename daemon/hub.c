/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/intake.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/log.h"
#include "daemon/origins.h"
#include "proto/store/layout.h"

/* A store, and the tickets that it has come to. */
struct disk {
	struct hub *hub;
	struct ktr_store *store;
	struct event *event;
	uint64_t appended;
	uint64_t written;
	uint64_t settled;
	struct ktr_error failure;
};

enum {
	DISK_STORE,
	DISK_TWIN,
	DISKS
};

struct hub {
	struct event_base *base;
	struct event *recount;
	struct origins origins;
	struct disk disks[DISKS];
	struct disk *spool;
	struct ktr_store_limits limits;
	const struct ktr_filter *filter;
	uint64_t ticket;
	uint64_t session;
	uint64_t offered_session;
	bool asked_again;
	bool full;
	struct log_limit warnings;
	TAILQ_HEAD(, hub_feed) feeds;
	struct hub_feed *next_feed; /* of the walk under way */
	TAILQ_HEAD(, hub_barrier) barriers;
	/* The one served longest ago is first, and is the first let go. */
	TAILQ_HEAD(, hub_producer) producers;
	STAILQ_HEAD(, hub_receipt) receipts;
	size_t receipt_count;
};

void hub_attach(struct hub *hub, struct hub_feed *feed)
{
	/* At the head, where a walk under way will not meet it. */
	TAILQ_INSERT_HEAD(&hub->feeds, feed, link);
}

void hub_detach(struct hub *hub, struct hub_feed *feed)
{
	if (hub->next_feed == feed)
		hub->next_feed = TAILQ_NEXT(feed, link);
	TAILQ_REMOVE(&hub->feeds, feed, link);
	hub_recount(hub);
}

static void hub_offer(struct hub *hub, const struct origin *origin,
		      struct ktr_batch *batch)
{
	if (batch == NULL)
		return;
	for (struct hub_feed *feed = TAILQ_FIRST(&hub->feeds); feed != NULL;
	     feed = hub->next_feed) {
		hub->next_feed = TAILQ_NEXT(feed, link);
		feed->batch(feed->context, origin->name, batch);
	}
	ktr_batch_unref(batch);
}

static void hub_offer_resent(struct hub *hub, const struct origin *origin,
			     struct ktr_batch *batch)
{
	for (struct hub_feed *feed = TAILQ_FIRST(&hub->feeds); feed != NULL;
	     feed = hub->next_feed) {
		hub->next_feed = TAILQ_NEXT(feed, link);
		if (feed->resent != NULL)
			feed->resent(feed->context, origin->name, batch);
	}
}

static void hub_tell(struct hub *hub, const struct ktr_store_event *event)
{
	for (struct hub_feed *feed = TAILQ_FIRST(&hub->feeds); feed != NULL;
	     feed = hub->next_feed) {
		hub->next_feed = TAILQ_NEXT(feed, link);
		if (feed->spooled != NULL)
			feed->spooled(feed->context, event);
	}
}

static void hub_bound(struct hub *hub, struct origin *origin)
{
	struct ktr_store_event event = { .kind = KTR_STORE_FORGET,
					 .origin = origin->name };

	while (origins_shed(&hub->origins, origin, event.stream))
		if (hub->spool == NULL)
			hub_tell(hub, &event);
}

static void hub_gauge(struct hub *hub)
{
	bool full = hub->receipt_count >= HUB_RECEIPTS_MAX;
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

/* The last ticket up to which everything is safe. */
static uint64_t hub_safe_ticket(const struct hub *hub)
{
	uint64_t safe = hub->ticket;
	const struct hub_feed *feed;

	for (int i = 0; i < DISKS; i++) {
		const struct disk *disk = &hub->disks[i];

		if (disk->settled < disk->appended && disk->settled < safe)
			safe = disk->settled;
	}
	if (hub->spool != NULL)
		return safe;
	TAILQ_FOREACH(feed, &hub->feeds, link) {
		const uint64_t owed = feed->owed != NULL
					      ? feed->owed(feed->context)
					      : UINT64_MAX;

		if (owed <= safe)
			safe = owed - 1;
	}
	return safe;
}

static void hub_give_receipts(struct hub *hub)
{
	const uint64_t safe = hub_safe_ticket(hub);
	struct hub_receipt *receipt;

	while ((receipt = STAILQ_FIRST(&hub->receipts)) != NULL &&
	       receipt->ticket <= safe) {
		struct hub_producer *producer = receipt->producer;

		STAILQ_REMOVE_HEAD(&hub->receipts, link);
		hub->receipt_count--;
		if (producer != NULL) {
			producer->receipts--;
			producer->settled(producer->context, receipt);
		}
		free(receipt);
	}
}

static bool hub_has_written(const struct hub *hub, uint64_t ticket)
{
	for (int i = 0; i < DISKS; i++) {
		const struct disk *disk = &hub->disks[i];

		if (disk->written < disk->appended && disk->written < ticket)
			return false;
	}
	return true;
}

static void hub_lift_barriers(struct hub *hub)
{
	struct hub_barrier *barrier;

	while ((barrier = TAILQ_FIRST(&hub->barriers)) != NULL &&
	       hub_has_written(hub, barrier->ticket)) {
		hub_cancel(hub, barrier);
		barrier->reached(barrier->context,
				 hub_store_error(hub)[0] != '\0' ? -EIO : 0);
	}
}

static void hub_recount_cb(evutil_socket_t fd, short what, void *context)
{
	struct hub *hub = context;

	(void)fd;
	(void)what;
	hub_give_receipts(hub);
	hub_lift_barriers(hub);
	hub_gauge(hub);
}

void hub_recount(struct hub *hub)
{
	event_active(hub->recount, 0, 0);
}

void hub_await(struct hub *hub, struct hub_barrier *barrier)
{
	hub_cancel(hub, barrier);
	barrier->ticket = hub->ticket;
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

static void hub_spoil_receipt(struct hub *hub, uint64_t ticket, int code)
{
	struct hub_receipt *receipt = STAILQ_FIRST(&hub->receipts);

	while (receipt != NULL && receipt->ticket < ticket)
		receipt = STAILQ_NEXT(receipt, link);
	if (receipt != NULL && receipt->ticket == ticket)
		receipt->code = code;
}

static void hub_take_spool_event(struct hub *hub,
				 const struct ktr_store_event *event)
{
	struct origin *origin = origins_find(&hub->origins, event->origin);
	const struct ktr_account *account;

	if (origin != NULL && event->kind == KTR_STORE_WRITTEN)
		origin->spool_end = event->next;
	if (origin != NULL && event->kind == KTR_STORE_FORGET) {
		/* One that is only idle would seem to come back with a hole. */
		account = ktr_ledger_find(origin->ledger, event->stream);
		if (account != NULL && account->end != KTR_END_NONE)
			ktr_ledger_forget(origin->ledger, event->stream);
		hub_bound(hub, origin);
	}
	hub_tell(hub, event);
}

static void disk_take_event(struct disk *disk,
			    const struct ktr_store_event *event)
{
	struct hub *hub = disk->hub;

	switch (event->kind) {
	case KTR_STORE_WRITTEN:
		disk->written = event->tag;
		break;
	case KTR_STORE_SETTLED:
		disk->settled = event->tag;
		if (event->code != 0) {
			hub_spoil_receipt(hub, event->tag, event->code);
			hub_give_receipts(hub);
		}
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

static void disk_cb(evutil_socket_t fd, short what, void *context)
{
	struct disk *disk = context;
	struct ktr_store_event event;

	while (ktr_store_next_event(disk->store, &event))
		disk_take_event(disk, &event);
	hub_recount_cb(fd, what, disk->hub);
}

static int disk_append(struct disk *disk, const struct hub_producer *producer,
		       const char *origin, struct ktr_batch *batch)
{
	struct hub *hub = disk->hub;
	struct ktr_batch *kept = NULL;
	struct ktr_error error;
	int status;

	if (disk->store == NULL)
		return 0;
	if (disk == &hub->disks[DISK_STORE] && hub->filter != NULL &&
	    ktr_filter_apply(hub->filter, origin, batch, &kept, &error) != 0) {
		log_limited(&hub->warnings, "storing %s unfiltered: %s", origin,
			    error.text);
		kept = NULL;
	}
	status = ktr_store_append(disk->store, origin,
				  kept != NULL ? kept : batch,
				  producer->session, hub->ticket);
	if (status == 0)
		disk->appended = hub->ticket;
	ktr_batch_unref(kept);
	return status;
}

static int hub_add_receipt(struct hub *hub, struct hub_producer *producer,
			   const struct ktr_batch *batch, uint64_t number)
{
	struct hub_receipt *receipt;

	/* A source that hears nothing only leaves a ring file for later. */
	if (!producer->resends && (batch->end == KTR_END_NONE ||
				   producer->receipts >= HUB_RECEIPTS_MAX / 2))
		return 0;
	receipt = malloc(sizeof(*receipt));
	if (receipt == NULL)
		return -ENOMEM;
	*receipt = (struct hub_receipt){ .producer = producer,
					 .ticket = hub->ticket,
					 .number = number };
	memcpy(receipt->stream, batch->stream.id, KTR_ID_BYTES);
	STAILQ_INSERT_TAIL(&hub->receipts, receipt, link);
	hub->receipt_count++;
	producer->receipts++;
	if (hub->spool == NULL)
		hub_recount(hub);
	return 0;
}

int hub_admit(struct hub *hub, struct hub_producer *producer,
	      const char *origin, struct ktr_batch *batch, uint64_t number)
{
	struct ktr_admission admission;
	struct origin *entry;
	int status = origins_get(&hub->origins, origin, &entry);

	if (status == 0)
		status = ktr_ledger_admit(entry->ledger, batch,
					  KTR_LOSS_MISSING, &admission);
	if (status != 0)
		return status;
	hub->ticket++;
	/* As received: a store knows better than the hub what its files lack.
	 */
	for (int i = 0; i < DISKS; i++) {
		const int code =
			disk_append(&hub->disks[i], producer, origin, batch);

		if (code != 0)
			status = code;
	}
	hub->offered_session = producer->session;
	hub->asked_again = false;
	if (producer->resends && admission.batch != batch)
		hub_offer_resent(hub, entry, batch);
	hub_offer(hub, entry, admission.gap);
	hub_offer(hub, entry, admission.batch);
	hub_bound(hub, entry);
	if (hub->asked_again)
		status = -EAGAIN;
	if (status == 0)
		status = hub_add_receipt(hub, producer, batch, number);
	TAILQ_REMOVE(&hub->producers, producer, link);
	TAILQ_INSERT_TAIL(&hub->producers, producer, link);
	hub_gauge(hub);
	return status;
}

void hub_join(struct hub *hub, struct hub_producer *producer)
{
	producer->session = producer->resends ? ++hub->session : 0;
	TAILQ_INSERT_TAIL(&hub->producers, producer, link);
	if (hub->full)
		producer->pressure(producer->context, true);
}

void hub_leave(struct hub *hub, struct hub_producer *producer)
{
	for (struct hub_receipt *receipt = STAILQ_FIRST(&hub->receipts);
	     producer->receipts > 0; receipt = STAILQ_NEXT(receipt, link))
		if (receipt->producer == producer) {
			receipt->producer = NULL;
			producer->receipts--;
		}
	TAILQ_REMOVE(&hub->producers, producer, link);
}

void hub_flush(struct hub *hub)
{
	for (int i = 0; i < DISKS; i++)
		if (hub->disks[i].store != NULL) {
			ktr_store_flush(hub->disks[i].store);
			disk_cb(-1, 0, &hub->disks[i]);
		}
	hub_give_receipts(hub);
}

static int hub_recovered_cb(void *context, const char *name,
			    const struct ktr_ledger *ledger,
			    struct ktr_place end)
{
	struct hub *hub = context;
	struct origin *origin;
	struct ktr_ledger *copy;
	uint8_t id[KTR_ID_BYTES];
	const int status = origins_get(&hub->origins, name, &origin);

	if (status != 0)
		return status;
	origin->recovered_end = end;
	if (ktr_ledger_streams(origin->ledger) > 0)
		return 0;
	copy = ktr_ledger_clone(ledger);
	if (copy == NULL)
		return -ENOMEM;
	ktr_ledger_free(origin->ledger);
	origin->ledger = copy;
	while (origins_shed(&hub->origins, origin, id))
		continue;
	return 0;
}

static struct ktr_store_limits hub_share(const struct hub *hub, bool halved)
{
	struct ktr_store_limits limits = hub->limits;

	if (halved)
		limits.max_bytes /= 2;
	if (limits.max_bytes < KTR_STORE_SIZE_MIN)
		limits.max_bytes = KTR_STORE_SIZE_MIN;
	return limits;
}

static void disk_close(struct disk *disk)
{
	if (disk->event != NULL)
		event_free(disk->event);
	ktr_store_close(disk->store);
	*disk = (struct disk){ .hub = disk->hub };
}

static void hub_adopt_spool(struct hub *hub, struct disk *disk)
{
	hub->spool = disk;
	for (size_t i = 0; i < hub->origins.count; i++) {
		struct origin *origin = hub->origins.by_age[i];

		origin->spool_end = origin->recovered_end;
		origin->recovered_end = (struct ktr_place){ 0 };
	}
}

static int disk_open(struct disk *disk, const char *path, bool halved,
		     bool spools, struct ktr_error *error)
{
	struct hub *hub = disk->hub;
	const struct ktr_store_options options = {
		.path = path,
		.limits = hub_share(hub, halved),
		.recovered = spools ? hub_recovered_cb : NULL,
		.context = hub,
	};
	const int status = ktr_store_open(&disk->store, &options, error);

	if (status != 0) {
		disk->store = NULL;
		return status;
	}
	disk->event = event_new(hub->base, ktr_store_fd(disk->store),
				EV_READ | EV_PERSIST, disk_cb, disk);
	if (disk->event == NULL || event_add(disk->event, NULL) != 0) {
		disk_close(disk);
		return ktr_fail(error, -ENOMEM, "out of memory");
	}
	if (spools)
		hub_adopt_spool(hub, disk);
	return 0;
}

int hub_open_spool(struct hub *hub, struct ktr_error *error)
{
	char path[PATH_MAX];

	if (ktr_layout_join(path, ktr_store_path(hub_store(hub)),
			    KTR_LAYOUT_SPOOL) != 0)
		return ktr_fail(error, -ENAMETOOLONG, "the path is too long");
	return disk_open(&hub->disks[DISK_TWIN], path, true, true, error);
}

int hub_open_store(struct hub *hub, const char *path,
		   const struct ktr_store_limits *limits, bool with_spool,
		   struct ktr_error *error)
{
	int status;

	hub->limits = *limits;
	status = disk_open(&hub->disks[DISK_STORE], path, with_spool,
			   !with_spool, error);
	return status == 0 && with_spool ? hub_open_spool(hub, error) : status;
}

void hub_configure(struct hub *hub, const struct ktr_store_limits *limits,
		   const struct ktr_filter *filter)
{
	struct ktr_store_limits share;

	hub->filter = filter;
	hub->limits = *limits;
	share = hub_share(hub, hub->disks[DISK_TWIN].store != NULL);
	for (int i = 0; i < DISKS; i++)
		if (hub->disks[i].store != NULL)
			ktr_store_set_limits(hub->disks[i].store, &share);
}

struct hub *hub_new(struct event_base *base)
{
	struct hub *hub = calloc(1, sizeof(*hub));

	if (hub == NULL)
		return NULL;
	hub->base = base;
	TAILQ_INIT(&hub->feeds);
	TAILQ_INIT(&hub->barriers);
	TAILQ_INIT(&hub->producers);
	STAILQ_INIT(&hub->receipts);
	for (int i = 0; i < DISKS; i++)
		hub->disks[i].hub = hub;
	hub->recount = event_new(base, -1, 0, hub_recount_cb, hub);
	if (hub->recount == NULL) {
		free(hub);
		return NULL;
	}
	return hub;
}

void hub_free(struct hub *hub)
{
	struct hub_receipt *receipt;

	if (hub == NULL)
		return;
	disk_close(&hub->disks[DISK_TWIN]);
	disk_close(&hub->disks[DISK_STORE]);
	while ((receipt = STAILQ_FIRST(&hub->receipts)) != NULL) {
		STAILQ_REMOVE_HEAD(&hub->receipts, link);
		free(receipt);
	}
	origins_clear(&hub->origins);
	event_free(hub->recount);
	free(hub);
}

uint64_t hub_ticket(const struct hub *hub)
{
	return hub->ticket;
}

uint64_t hub_offered_session(const struct hub *hub)
{
	return hub->offered_session;
}

void hub_ask_again(struct hub *hub)
{
	hub->asked_again = true;
}

struct ktr_store *hub_store(const struct hub *hub)
{
	return hub->disks[DISK_STORE].store;
}

struct ktr_store *hub_spool(const struct hub *hub)
{
	return hub->spool != NULL ? hub->spool->store : NULL;
}

const char *hub_store_error(const struct hub *hub)
{
	const char *text = hub->disks[DISK_STORE].failure.text;

	return text[0] != '\0' ? text : hub->disks[DISK_TWIN].failure.text;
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

/* Twins may have stopped at different places, and each drops what it has. */
const struct ktr_ledger *hub_resume(const struct hub *hub, const char *origin)
{
	return hub->disks[DISK_TWIN].store != NULL ? NULL
						   : hub_ledger(hub, origin);
}

struct ktr_place hub_spool_end(const struct hub *hub, const char *origin)
{
	const struct origin *entry = origins_find(&hub->origins, origin);

	return entry != NULL ? entry->spool_end : (struct ktr_place){ 0 };
}
