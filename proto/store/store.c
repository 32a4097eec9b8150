/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file is the part of a store that runs in the caller's thread: opening,
 * closing, queueing appends and taking events. An append stays on one list from
 * its queueing until its SETTLED event is taken, and counters say how far each
 * thread has come along that list. A pipe wakes the caller's event loop.
 */
#include "proto/store/store_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <xxhash.h>

#include "kernel/user/now.h"

#define OVERFLOW_FACTOR 4
/* About what an event of a small batch takes, once it is stored. */
#define SMALL_EVENT_BYTES 8

int ktr_store_folder(struct ktr_store *store, const char *origin,
		     struct ktr_folder **result)
{
	const size_t length = strlen(origin);
	const size_t path_bytes = strlen(store->path) + length + 2;
	struct ktr_folders *bucket =
		&store->buckets[XXH3_64bits(origin, length) %
				KTR_STORE_BUCKETS];
	struct ktr_folder *folder;

	SLIST_FOREACH(folder, bucket, bucket_link)
		if (strcmp(folder->name, origin) == 0)
			break;
	*result = folder;
	if (folder != NULL)
		return 0;
	if (!ktr_origin_valid(origin))
		return -EINVAL;
	if (store->origins == KTR_STORE_ORIGINS_MAX)
		return -EMFILE;
	folder = calloc(1, sizeof(*folder) + path_bytes);
	if (folder == NULL)
		return -ENOMEM;
	memcpy(folder->name, origin, length + 1);
	(void)snprintf(folder->path, path_bytes, "%s/%s", store->path, origin);
	TAILQ_INIT(&folder->segments);
	STAILQ_INIT(&folder->waiting);
	SLIST_INSERT_HEAD(bucket, folder, bucket_link);
	*result = folder;
	(void)pthread_mutex_lock(&store->lock);
	store->origins++;
	(void)pthread_mutex_unlock(&store->lock);
	return 0;
}

void ktr_store_wake(struct ktr_store *store)
{
	if (!store->woken)
		store->woken = write(store->wake_fds[1], "", 1) == 1;
}

void ktr_store_report_failure(struct ktr_store *store, int code,
			      const struct ktr_error *error)
{
	store->failures++;
	if (store->work.failing)
		return;
	store->work.failing = true;
	(void)pthread_mutex_lock(&store->lock);
	store->failure = *error;
	store->failure_code = code;
	store->failure_unreported = true;
	ktr_store_publish(store);
	ktr_store_wake(store);
	(void)pthread_mutex_unlock(&store->lock);
}

void ktr_store_report_forgotten(struct ktr_store *store,
				const struct ktr_folder *folder,
				const uint8_t id[KTR_ID_BYTES])
{
	struct ktr_forgotten *forgotten = calloc(1, sizeof(*forgotten));

	if (forgotten == NULL)
		return;
	forgotten->event.kind = KTR_STORE_FORGET;
	forgotten->event.origin = folder->name;
	memcpy(forgotten->event.stream, id, KTR_ID_BYTES);
	(void)pthread_mutex_lock(&store->lock);
	STAILQ_INSERT_TAIL(&store->forgotten, forgotten, link);
	ktr_store_wake(store);
	(void)pthread_mutex_unlock(&store->lock);
}

int ktr_store_check_limits(const struct ktr_store_limits *limits,
			   struct ktr_error *error)
{
	if (limits->max_bytes != 0 && limits->max_bytes < KTR_STORE_SIZE_MIN)
		return ktr_fail(error, -EINVAL,
				"max-size: %" PRIu64 " bytes is too small for "
				"a store; give at least %dK",
				limits->max_bytes, KTR_STORE_SIZE_MIN / 1024);
	if (limits->rotate_ns < 0 || limits->max_ns < 0)
		return ktr_fail(error, -EINVAL,
				"rotate-age and max-age cannot be negative");
	return 0;
}

static struct ktr_store *store_new(const struct ktr_store_options *options)
{
	struct ktr_store *store = calloc(1, sizeof(*store));
	pthread_condattr_t monotonic;

	if (store == NULL)
		return NULL;
	store->io = options->io != NULL ? options->io : &ktr_io_system;
	store->limits = options->limits;
	store->lock_fd = store->wake_fds[0] = store->wake_fds[1] = -1;
	store->wrote_ns = store->wrote_all_ns = store->synced_ns =
		-KTR_STORE_SYNC_INTERVAL_NS;
	TAILQ_INIT(&store->waiting);
	STAILQ_INIT(&store->appends);
	STAILQ_INIT(&store->forgotten);
	(void)pthread_mutex_init(&store->lock, NULL);
	(void)pthread_mutex_init(&store->state_lock, NULL);
	(void)pthread_condattr_init(&monotonic);
	(void)pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	(void)pthread_cond_init(&store->writer_wanted, &monotonic);
	(void)pthread_cond_init(&store->syncer_wanted, NULL);
	(void)pthread_cond_init(&store->settled_more, NULL);
	(void)pthread_condattr_destroy(&monotonic);
	return store;
}

static int store_recover(struct ktr_store *store, struct ktr_error *error)
{
	struct ktr_origin_name *origins;
	size_t count;
	int code = ktr_layout_origins(store->path, &origins, &count, error);
	const bool synced =
		code == 0 && count >= KTR_STORE_SYNC_ALL_FROM &&
		store->io->sync_all(store->io->context, store->path) == 0;

	ktr_removed_load(store);
	for (size_t i = 0; code == 0 && i < count; i++) {
		struct ktr_folder *folder;

		code = ktr_store_folder(store, origins[i].text, &folder);
		if (code == 0)
			code = ktr_folder_recover(store, folder, synced, error);
		else
			(void)ktr_fail(error, code,
				       "%s: cannot take origin %s: %s",
				       store->path, origins[i].text,
				       code == -EMFILE ? "there are too many"
						       : strerror(-code));
	}
	free(origins);
	if (code == 0) {
		ktr_inventory_check(store);
		ktr_store_maintain(store);
		ktr_inventory_prune(store);
	}
	ktr_store_publish(store);
	return code;
}

/* A removed origin has an end too, against which checkpoints are tested. */
static int store_report_removed(struct ktr_store *store,
				const struct ktr_store_options *options)
{
	struct ktr_ledger *empty = ktr_ledger_new();
	struct ktr_removed_list list;
	int code = ktr_removed_list(&list, store->path);

	if (empty == NULL)
		code = -ENOMEM;
	for (size_t i = 0; code == 0 && i < list.count; i++) {
		const struct ktr_segment_header *removed = &list.origins[i];
		struct ktr_folder *folder;

		if (ktr_store_folder(store, removed->origin, &folder) != 0 ||
		    folder->listed)
			continue;
		folder->end = (struct ktr_store_pos){ removed->expired_through,
						      UINT64_MAX };
		code = options->recovered(options->context, folder->name, empty,
					  folder->end);
	}
	ktr_ledger_free(empty);
	free(list.origins);
	return code;
}

static int store_report_recovered(struct ktr_store *store,
				  const struct ktr_store_options *options,
				  struct ktr_error *error)
{
	struct ktr_folder *folder;
	int code = 0;

	SLIST_FOREACH(folder, &store->folders, link) {
		if (code == 0)
			code = ktr_folder_load_ledger(folder, NULL);
		if (code == 0 && options->recovered != NULL)
			code = options->recovered(options->context,
						  folder->name, folder->ledger,
						  folder->end);
	}
	if (code == 0 && options->recovered != NULL)
		code = store_report_removed(store, options);
	return ktr_file_fail(error, code, store->path, "resume");
}

static int store_start(struct ktr_store *store, struct ktr_error *error)
{
	int code =
		pthread_create(&store->syncer, NULL, ktr_store_syncer, store);

	if (code == 0) {
		store->threads++;
		code = pthread_create(&store->writer, NULL, ktr_store_writer,
				      store);
	}
	if (code == 0)
		store->threads++;
	return ktr_file_fail(error, -code, store->path, "start a thread");
}

int ktr_store_open(struct ktr_store **result,
		   const struct ktr_store_options *options,
		   struct ktr_error *error)
{
	struct ktr_store *store;
	int code = ktr_store_check_limits(&options->limits, error);

	*result = NULL;
	if (code != 0)
		return code;
	store = store_new(options);
	if (store == NULL)
		return ktr_file_fail(error, -ENOMEM, options->path, "open");
	if (pipe2(store->wake_fds, O_CLOEXEC | O_NONBLOCK) != 0)
		code = ktr_fail_errno(error, "%s: cannot open", options->path);
	if (code == 0)
		code = ktr_store_lock_directory(store, options->path, error);
	if (code == 0)
		code = store_recover(store, error);
	if (code == 0)
		code = store_report_recovered(store, options, error);
	if (code == 0)
		code = store_start(store, error);
	if (code != 0)
		ktr_store_close(store);
	else
		*result = store;
	return code;
}

void ktr_store_flush(struct ktr_store *store)
{
	(void)pthread_mutex_lock(&store->lock);
	store->write_through = store->sync_through = store->appended;
	ktr_store_nudge(store);
	while (store->settled < store->appended)
		(void)pthread_cond_wait(&store->settled_more, &store->lock);
	(void)pthread_mutex_unlock(&store->lock);
}

void ktr_store_hurry(struct ktr_store *store, enum ktr_store_event_kind until)
{
	(void)pthread_mutex_lock(&store->lock);
	store->write_through = store->appended;
	if (until == KTR_STORE_SETTLED)
		store->sync_through = store->appended;
	else
		store->check_wanted = true;
	ktr_store_nudge(store);
	(void)pthread_mutex_unlock(&store->lock);
}

static void store_stop(struct ktr_store *store)
{
	(void)pthread_mutex_lock(&store->lock);
	store->stopping = true;
	store->stopped = store->threads < 2;
	(void)pthread_cond_signal(&store->writer_wanted);
	(void)pthread_cond_signal(&store->syncer_wanted);
	(void)pthread_mutex_unlock(&store->lock);
	if (store->threads > 1)
		(void)pthread_join(store->writer, NULL);
	if (store->threads > 0)
		(void)pthread_join(store->syncer, NULL);
}

void ktr_store_close(struct ktr_store *store)
{
	struct ktr_folder *folder, *next;
	struct ktr_store_event unwanted;

	if (store == NULL)
		return;
	store_stop(store);
	while (ktr_store_next_event(store, &unwanted))
		continue;
	for (size_t i = 0; i < KTR_STORE_BUCKETS; i++)
		SLIST_FOREACH_SAFE(folder, &store->buckets[i], bucket_link,
				   next)
			ktr_folder_free(folder);
	if (store->lock_fd >= 0)
		(void)close(store->lock_fd);
	for (int i = 0; i < 2; i++)
		if (store->wake_fds[i] >= 0)
			(void)close(store->wake_fds[i]);
	(void)pthread_cond_destroy(&store->settled_more);
	(void)pthread_cond_destroy(&store->syncer_wanted);
	(void)pthread_cond_destroy(&store->writer_wanted);
	(void)pthread_mutex_destroy(&store->state_lock);
	(void)pthread_mutex_destroy(&store->lock);
	free(store->group.jobs);
	free(store->path);
	free(store);
}

const char *ktr_store_path(const struct ktr_store *store)
{
	return store->path;
}

const uint8_t *ktr_store_id(const struct ktr_store *store)
{
	return store->id;
}

int ktr_store_fd(const struct ktr_store *store)
{
	return store->wake_fds[0];
}

void ktr_store_set_limits(struct ktr_store *store,
			  const struct ktr_store_limits *limits)
{
	(void)pthread_mutex_lock(&store->lock);
	store->new_limits = *limits;
	store->limits_changed = true;
	(void)pthread_cond_signal(&store->writer_wanted);
	(void)pthread_mutex_unlock(&store->lock);
}

void ktr_store_expire(struct ktr_store *store, const char *origin)
{
	struct ktr_folder *folder;

	if (ktr_store_folder(store, origin, &folder) != 0)
		return;
	(void)pthread_mutex_lock(&store->lock);
	folder->expiry_wanted = store->expiry_wanted = true;
	(void)pthread_cond_signal(&store->writer_wanted);
	(void)pthread_mutex_unlock(&store->lock);
}

void ktr_store_stats(struct ktr_store *store, struct ktr_store_stats *stats)
{
	(void)pthread_mutex_lock(&store->lock);
	*stats = store->stats;
	stats->queued_bytes = store->queued_bytes;
	(void)pthread_mutex_unlock(&store->lock);
	stats->origins = store->origins;
}

/* The queue's load in halves: it is full at 2. The lock must be held. */
static uint64_t queue_halves(const struct ktr_store *store)
{
	const uint64_t bytes = 2 * store->queued_bytes / KTR_STORE_QUEUE_BYTES;
	const uint64_t appends = 2 * (store->appended - store->delivered) /
				 KTR_STORE_QUEUE_APPENDS(store->origins);

	return bytes > appends ? bytes : appends;
}

bool ktr_store_full(struct ktr_store *store)
{
	bool full;

	(void)pthread_mutex_lock(&store->lock);
	full = queue_halves(store) >= 2;
	store->room_wanted |= full;
	(void)pthread_mutex_unlock(&store->lock);
	return full;
}

/*
 * Sets *queued to a new reference to the batch or, if the queue has overflowed,
 * to a gap in its place.
 */
static int queue_admit(struct ktr_store *store, struct ktr_batch **queued,
		       struct ktr_batch *batch, uint64_t generation)
{
	uint64_t halves;

	(void)pthread_mutex_lock(&store->lock);
	halves = queue_halves(store);
	(void)pthread_mutex_unlock(&store->lock);
	if (halves < 2 * OVERFLOW_FACTOR) {
		*queued = ktr_batch_ref(batch);
		return 0;
	}
	if (generation != 0 || halves > 2 * OVERFLOW_FACTOR)
		return -ENOBUFS;
	return ktr_batch_as_lost(queued, batch, KTR_LOSS_BACKLOG);
}

/* Notes whether one origin brings enough to be synced sooner. */
static void queue_weigh(struct ktr_store *store, struct ktr_folder *folder,
			const struct ktr_batch *batch)
{
	if (folder->recent_group != store->groups)
		folder->recent_bytes = 0;
	folder->recent_group = store->groups;
	if (ktr_batch_is_small(batch)) {
		folder->recent_bytes += SMALL_EVENT_BYTES * batch->tally.events;
	} else {
		folder->recent_bytes += batch->frame_bytes;
		store->large_bytes += batch->frame_bytes;
	}
	store->busy |= folder->recent_bytes >= KTR_STORE_BUSY_BYTES;
}

static void queue_add(struct ktr_store *store, struct ktr_append *append)
{
	(void)pthread_mutex_lock(&store->lock);
	STAILQ_INSERT_TAIL(&store->appends, append, link);
	if (store->to_take == NULL)
		store->to_take = append;
	if (store->to_write == NULL)
		store->to_write = append;
	if (store->to_announce == NULL)
		store->to_announce = append;
	if (store->to_settle == NULL)
		store->to_settle = append;
	store->appended++;
	append->folder->expiry_wanted = false;
	store->queued_bytes += append->batch->frame_bytes;
	queue_weigh(store, append->folder, append->batch);
	ktr_store_nudge(store);
	(void)pthread_mutex_unlock(&store->lock);
}

int ktr_store_append(struct ktr_store *store, const char *origin,
		     struct ktr_batch *batch, uint64_t generation, uint64_t tag)
{
	struct ktr_append *append = calloc(1, sizeof(*append));
	int code = append != NULL ? 0 : -ENOMEM;

	if (code == 0)
		code = ktr_store_folder(store, origin, &append->folder);
	if (code == 0)
		code = queue_admit(store, &append->batch, batch, generation);
	if (code != 0) {
		free(append);
		return code;
	}
	append->arrival_ns = ktr_time_now();
	append->events = append->batch->tally.events;
	append->event.origin = append->folder->name;
	append->event.generation = generation;
	append->event.tag = tag;
	append->event.end = batch->end;
	memcpy(append->event.stream, batch->stream.id, KTR_ID_BYTES);
	queue_add(store, append);
	return 0;
}

/* The three event_of functions are called with the lock held. */

static bool event_of_append(struct ktr_store *store,
			    struct ktr_store_event *event)
{
	struct ktr_append *append;

	if (store->announced < store->written) {
		*event = store->to_announce->event;
		event->kind = KTR_STORE_WRITTEN;
		store->to_announce = STAILQ_NEXT(store->to_announce, link);
		store->announced++;
		return true;
	}
	if (store->delivered == store->settled)
		return false;
	append = STAILQ_FIRST(&store->appends);
	STAILQ_REMOVE_HEAD(&store->appends, link);
	store->delivered++;
	*event = append->event;
	event->kind = KTR_STORE_SETTLED;
	event->code = append->settled_code;
	free(append);
	return true;
}

static bool event_of_health(struct ktr_store *store,
			    struct ktr_store_event *event)
{
	if (store->failure_unreported) {
		store->failure_unreported = false;
		store->reported_failing = true;
		store->reported_failure = store->failure;
		event->kind = KTR_STORE_FAILING;
		event->code = store->failure_code;
		event->text = store->reported_failure.text;
		return true;
	}
	if (!store->reported_failing || store->stats.failing)
		return false;
	store->reported_failing = false;
	event->kind = KTR_STORE_RESUMED;
	return true;
}

static bool event_of_space(struct ktr_store *store,
			   struct ktr_store_event *event)
{
	struct ktr_forgotten *forgotten = STAILQ_FIRST(&store->forgotten);

	if (forgotten != NULL) {
		STAILQ_REMOVE_HEAD(&store->forgotten, link);
		*event = forgotten->event;
		free(forgotten);
		return true;
	}
	if (!store->room_wanted || queue_halves(store) > 0)
		return false;
	store->room_wanted = false;
	event->kind = KTR_STORE_ROOM;
	return true;
}

bool ktr_store_next_event(struct ktr_store *store,
			  struct ktr_store_event *event)
{
	bool found;
	char byte;

	*event = (struct ktr_store_event){ 0 };
	(void)pthread_mutex_lock(&store->lock);
	found = event_of_health(store, event) ||
		event_of_append(store, event) || event_of_space(store, event);
	if (!found && store->woken)
		store->woken = read(store->wake_fds[0], &byte, 1) != 1;
	(void)pthread_mutex_unlock(&store->lock);
	return found;
}
