/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The writer thread runs one loop, which picks the most urgent step each time:
 * finish a sync group, begin one, do maintenance, write appends, or sleep.
 * Maintenance is the work that time brings: rotation and expiry by age, and the
 * retry of what has failed.
 *
 * Small batches wait in memory until the next sync, so that each origin's are
 * written together. An append wakes the writer only if it makes a step due
 * sooner than the writer would wake anyway.
 */
#include "proto/store/store_internal.h"

#include <sys/param.h>
#include <time.h>

#include "kernel/user/now.h"

#define RETRY_NS KTR_NS_PER_SECOND
/* Idle folders are checked for deleted files this often. */
#define CHECK_NS (60 * KTR_NS_PER_SECOND)
/* Checks on behalf of readers take at most one part in so many of the time. */
#define CHECK_SHARE 50
/* Maintenance visits every folder, so it then rests this long for each. */
#define REST_NS 200000

static int64_t earlier(int64_t a_ns, int64_t b_ns)
{
	return a_ns < b_ns ? a_ns : b_ns;
}

static int64_t deadline(int64_t from_ns, int64_t limit_ns)
{
	int64_t time_ns;

	if (limit_ns == 0 ||
	    __builtin_add_overflow(from_ns, limit_ns, &time_ns))
		return KTR_STORE_NEVER;
	return time_ns;
}

/* A segment that stayed open would never grow old enough to expire. */
static int64_t rotation_due(const struct ktr_store *store,
			    const struct ktr_folder *folder)
{
	const struct ktr_store_limits *limits = &store->limits;

	if (folder->open == NULL)
		return KTR_STORE_NEVER;
	return earlier(deadline(folder->open->created_ns, limits->rotate_ns),
		       deadline(folder->open->created_ns, limits->max_ns / 4));
}

static int64_t expiry_due(const struct ktr_store *store,
			  const struct ktr_folder *folder)
{
	if (TAILQ_EMPTY(&folder->segments))
		return KTR_STORE_NEVER;
	if (folder->expiring)
		return 0;
	return deadline(TAILQ_FIRST(&folder->segments)->written_ns,
			store->limits.max_ns);
}

void ktr_store_schedule_maintenance(struct ktr_store *store,
				    const struct ktr_folder *folder)
{
	store->maintenance_ns = earlier(store->maintenance_ns,
					earlier(rotation_due(store, folder),
						expiry_due(store, folder)));
}

void ktr_store_retry_later(struct ktr_store *store)
{
	store->maintenance_ns =
		earlier(store->maintenance_ns,
			ktr_os_time_ns(CLOCK_MONOTONIC) + RETRY_NS);
}

static void maintenance_check(struct ktr_store *store, int code,
			      const struct ktr_error *error)
{
	if (code == 0)
		return;
	ktr_store_report_failure(store, code, error);
	ktr_store_retry_later(store);
}

static void maintain_by_age(struct ktr_store *store, struct ktr_folder *folder,
			    int64_t now_ns)
{
	struct ktr_error error;
	int code = 0;

	if (rotation_due(store, folder) <= now_ns)
		ktr_folder_rotate(store, folder);
	while (code == 0 && expiry_due(store, folder) <= now_ns)
		code = ktr_expired_take_oldest(store, folder, &error);
	folder->expiring = false;
	maintenance_check(store, code, &error);
	if (code == 0)
		ktr_store_schedule_maintenance(store, folder);
}

static void maintain_probe_room(struct ktr_store *store)
{
	if (store->wanted_bytes == 0)
		return;
	if (ktr_store_lacks_room(ktr_store_probe(store, store->wanted_bytes))) {
		ktr_store_retry_later(store);
		return;
	}
	store->wanted_bytes = 0;
	store->work.failing = false;
}

void ktr_store_maintain(struct ktr_store *store)
{
	const int64_t now_ns = ktr_os_time_ns(CLOCK_MONOTONIC);
	struct ktr_folder *folder;
	struct ktr_error error;

	store->maintenance_ns = now_ns + CHECK_NS;
	SLIST_FOREACH(folder, &store->folders, link) {
		ktr_folder_check_files(store, folder);
		maintain_by_age(store, folder, now_ns);
	}
	maintenance_check(store, ktr_cap_make_room(store, NULL, 0, &error),
			  &error);
	maintain_probe_room(store);
	SLIST_FOREACH(folder, &store->folders, link) {
		maintenance_check(store,
				  ktr_expired_retry(store, folder, &error),
				  &error);
		maintenance_check(
			store,
			ktr_folder_write_pending_gaps(store, folder, &error),
			&error);
	}
}

void ktr_store_publish(struct ktr_store *store)
{
	store->work.bytes = ktr_cap_used(store);
	store->stats = store->work;
}

/* Each step function is entered and left with the lock held. */

/* Puts the new appends on their folders' lists. */
static void step_take(struct ktr_store *store)
{
	for (struct ktr_append *append = store->to_take; append != NULL;
	     append = STAILQ_NEXT(append, link)) {
		struct ktr_folder *folder = append->folder;

		if (STAILQ_EMPTY(&folder->waiting))
			TAILQ_INSERT_TAIL(&store->waiting, folder,
					  waiting_link);
		STAILQ_INSERT_TAIL(&folder->waiting, append, waiting_link);
		folder->waits_large |= !ktr_batch_is_small(append->batch);
	}
	store->to_take = NULL;
	store->large_bytes = 0;
}

/* Writes for all origins, or only for those that have large batches. */
static void step_write(struct ktr_store *store, int64_t now_ns, bool all)
{
	const uint64_t written = store->written;
	struct ktr_folder *folder, *next;
	uint64_t bytes = 0;

	step_take(store);
	store->wrote_ns = now_ns;
	if (all)
		store->wrote_all_ns = now_ns;
	(void)pthread_mutex_unlock(&store->lock);
	TAILQ_FOREACH_SAFE(folder, &store->waiting, waiting_link, next) {
		if (!all && !folder->waits_large)
			continue;
		TAILQ_REMOVE(&store->waiting, folder, waiting_link);
		folder->waits_large = false;
		bytes += ktr_folder_write_waiting(store, folder);
	}
	(void)pthread_mutex_lock(&store->lock);
	store->queued_bytes -= bytes;
	for (; store->to_write != NULL && store->to_write->batch == NULL;
	     store->written++)
		store->to_write = STAILQ_NEXT(store->to_write, link);
	ktr_store_publish(store);
	if (store->written > written || store->room_wanted)
		ktr_store_wake(store);
}

/* Lets a reader that is about to start see gaps for files that were deleted. */
static void step_check(struct ktr_store *store, int64_t now_ns)
{
	struct ktr_folder *folder;

	store->check_wanted = false;
	if (now_ns < store->next_check_ns)
		return;
	(void)pthread_mutex_unlock(&store->lock);
	SLIST_FOREACH(folder, &store->folders, link)
		ktr_folder_check_files(store, folder);
	store->next_check_ns =
		now_ns +
		CHECK_SHARE * (ktr_os_time_ns(CLOCK_MONOTONIC) - now_ns);
	(void)pthread_mutex_lock(&store->lock);
	ktr_store_publish(store);
}

static void step_maintain(struct ktr_store *store, bool last)
{
	struct ktr_folder *folder;

	if (store->limits_changed)
		store->limits = store->new_limits;
	store->limits_changed = store->expiry_wanted = false;
	SLIST_FOREACH(folder, &store->folders, link) {
		folder->expiring = folder->expiry_wanted;
		folder->expiry_wanted = false;
	}
	(void)pthread_mutex_unlock(&store->lock);
	ktr_store_maintain(store);
	if (last)
		SLIST_FOREACH(folder, &store->folders, link)
			ktr_folder_rotate(store, folder);
	(void)pthread_mutex_lock(&store->lock);
	if (store->stats.failing && !store->work.failing)
		ktr_store_wake(store);
	ktr_store_publish(store);
}

static void step_begin_sync(struct ktr_store *store, int64_t now_ns)
{
	const bool busy = store->busy;
	uint64_t written;

	store->synced_ns = now_ns;
	store->busy = false;
	store->groups++;
	step_write(store, now_ns, true);
	written = store->written;
	(void)pthread_mutex_unlock(&store->lock);
	ktr_sync_group_begin(store, written, busy);
	(void)pthread_mutex_lock(&store->lock);
	store->synced_origins = store->group.folders;
	store->sync_state = KTR_SYNC_RUNNING;
	(void)pthread_cond_signal(&store->syncer_wanted);
}

static void step_finish_sync(struct ktr_store *store)
{
	(void)pthread_mutex_unlock(&store->lock);
	ktr_sync_group_finish(store);
	(void)pthread_mutex_lock(&store->lock);
}

static void step_sleep(struct ktr_store *store, int64_t until_ns)
{
	const struct timespec until = { until_ns / KTR_NS_PER_SECOND,
					until_ns % KTR_NS_PER_SECOND };

	store->wake_ns = until_ns;
	if (until_ns == KTR_STORE_NEVER)
		(void)pthread_cond_wait(&store->writer_wanted, &store->lock);
	else
		(void)pthread_cond_timedwait(&store->writer_wanted,
					     &store->lock, &until);
	store->wake_ns = 0;
}

/* The times at which steps are due depend only on what the lock guards. */

static int64_t sync_interval(const struct ktr_store *store)
{
	return store->busy ? KTR_STORE_BUSY_INTERVAL_NS
			   : KTR_STORE_SYNC_INTERVAL_NS;
}

static int64_t sync_due(const struct ktr_store *store, bool dirty)
{
	const uint64_t waiting = store->appended - store->settled;
	const int64_t origins_ns =
		(int64_t)store->synced_origins * KTR_STORE_ORIGIN_INTERVAL_NS;

	if (store->sync_state != KTR_SYNC_IDLE || (waiting == 0 && !dirty))
		return KTR_STORE_NEVER;
	if (store->stopping || store->settled < store->sync_through ||
	    waiting >= KTR_STORE_QUEUE_APPENDS(store->origins) / 2)
		return 0;
	return store->synced_ns + MAX(sync_interval(store), origins_ns);
}

/* A sync writes everything first, but one that stalls must hold up no write. */
static int64_t write_all_due(const struct ktr_store *store)
{
	if (store->to_write == NULL)
		return KTR_STORE_NEVER;
	if (store->stopping || store->written < store->write_through ||
	    store->queued_bytes >= KTR_STORE_QUEUE_BYTES / 2)
		return 0;
	return store->wrote_all_ns + sync_interval(store);
}

static int64_t write_large_due(const struct ktr_store *store)
{
	if (store->large_bytes == 0)
		return KTR_STORE_NEVER;
	return store->large_bytes >= KTR_STORE_GATHER_BYTES
		       ? 0
		       : store->wrote_ns + KTR_STORE_GATHER_NS;
}

static int64_t step_due(const struct ktr_store *store, bool dirty)
{
	return earlier(sync_due(store, dirty),
		       earlier(write_all_due(store), write_large_due(store)));
}

void ktr_store_nudge(struct ktr_store *store)
{
	if (store->wake_ns == 0 ||
	    (!store->check_wanted && step_due(store, false) >= store->wake_ns))
		return;
	store->wake_ns = 0;
	(void)pthread_cond_signal(&store->writer_wanted);
}

void *ktr_store_writer(void *argument)
{
	struct ktr_store *store = argument;
	int64_t rested_ns = 0;
	bool closing = false;

	(void)pthread_mutex_lock(&store->lock);
	while (!store->stopped) {
		const int64_t now_ns = ktr_os_time_ns(CLOCK_MONOTONIC);
		const int64_t maintenance_ns =
			closing ? KTR_STORE_NEVER
				: MAX(store->maintenance_ns, rested_ns);
		const bool dirty = !SLIST_EMPTY(&store->dirty);

		if (store->sync_state == KTR_SYNC_DONE) {
			step_finish_sync(store);
		} else if (store->check_wanted) {
			step_check(store, now_ns);
		} else if (store->stopping && !closing &&
			   store->to_write == NULL) {
			closing = true;
			step_maintain(store, true);
		} else if (sync_due(store, dirty) <= now_ns) {
			step_begin_sync(store, now_ns);
		} else if (store->limits_changed || store->expiry_wanted ||
			   maintenance_ns <= now_ns) {
			step_maintain(store, false);
			rested_ns =
				now_ns + (int64_t)store->folder_count * REST_NS;
		} else if (step_due(store, dirty) <= now_ns) {
			step_write(store, now_ns,
				   write_all_due(store) <= now_ns);
		} else if (closing && store->sync_state == KTR_SYNC_IDLE) {
			store->stopped = true;
		} else {
			step_sleep(store, earlier(maintenance_ns,
						  step_due(store, dirty)));
		}
	}
	(void)pthread_cond_signal(&store->syncer_wanted);
	(void)pthread_mutex_unlock(&store->lock);
	return NULL;
}
