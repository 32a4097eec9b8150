/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Syncs are grouped, since one for each batch would be far too slow. The writer
 * lists the dirty files as a sync group, and goes on writing while the syncer
 * works through it. Then the writer settles the appends that the group covered,
 * and marks or seals their segments.
 */
#include "proto/store/store_internal.h"

#include <errno.h>
#include <stdlib.h>

static void group_add(struct ktr_sync_group *group, struct ktr_sync_job job)
{
	if (group->count == group->capacity) {
		const size_t capacity = 2 * group->capacity + 8;
		struct ktr_sync_job *jobs =
			realloc(group->jobs, capacity * sizeof(*jobs));

		if (jobs == NULL) {
			group->code = -ENOMEM;
			return;
		}
		group->jobs = jobs;
		group->capacity = capacity;
	}
	group->jobs[group->count++] = job;
	group->needed += job.needed;
}

/*
 * Returns the oldest unsealed segment. Unsealed ones are always at the list's
 * end.
 */
static struct ktr_stored_segment *first_unsealed(struct ktr_folder *folder)
{
	struct ktr_stored_segment *segment, *first = NULL;

	for (segment = TAILQ_LAST(&folder->segments, ktr_stored_segments);
	     segment != NULL && segment->writer != NULL;
	     segment = TAILQ_PREV(segment, ktr_stored_segments, link))
		first = segment;
	return first;
}

/*
 * Adds a job for each unsynced segment, and then one for the folder. That one
 * is added even if it needs no sync, since it is what seals the segments.
 */
static void group_add_folder(struct ktr_sync_group *group,
			     struct ktr_folder *folder)
{
	const size_t before = group->needed;

	for (struct ktr_stored_segment *segment = first_unsealed(folder);
	     segment != NULL; segment = TAILQ_NEXT(segment, link)) {
		ktr_segment_close_fd(segment->writer);
		if (segment->synced_end < segment->batches_end)
			group_add(group, (struct ktr_sync_job){
						 .folder = folder,
						 .number = segment->number,
						 .end = segment->batches_end,
						 .needed = true });
	}
	group->folders += group->needed > before;
	group_add(group,
		  (struct ktr_sync_job){ .folder = folder,
					 .needed = folder->entries_unsynced });
	group->root |= folder->name_unsynced;
	folder->name_unsynced = folder->entries_unsynced = false;
}

void ktr_sync_group_begin(struct ktr_store *store, uint64_t appends, bool busy)
{
	struct ktr_sync_group *group = &store->group;

	*group = (struct ktr_sync_group){
		.jobs = group->jobs,
		.capacity = group->capacity,
		.busy = busy,
		.appends = appends,
		.failures = store->failures,
	};
	while (!SLIST_EMPTY(&store->dirty)) {
		struct ktr_folder *folder = SLIST_FIRST(&store->dirty);

		SLIST_REMOVE_HEAD(&store->dirty, dirty_link);
		folder->dirty = false;
		group_add_folder(group, folder);
	}
	store->open_files = 0;
}

static void job_path(const struct ktr_sync_job *job, char path[PATH_MAX])
{
	if (job->number != 0)
		(void)ktr_layout_segment_path(path, job->folder->path,
					      job->number);
	else
		(void)ktr_layout_join(path, job->folder->path, ".");
}

/*
 * One sync of the whole file system is tried first if several origins have
 * written. It also waits for other programs' files, so a busy store, whose
 * senders wait for it, uses it only for many files.
 */
static void group_run(const struct ktr_store *store,
		      struct ktr_sync_group *group)
{
	const struct ktr_io *io = store->io;

	if (group->code != 0)
		return;
	if (group->needed >= KTR_STORE_SYNC_ALL_FROM ||
	    (group->folders > 1 && !group->busy)) {
		group->code = io->sync_all(io->context, store->path);
		if (group->code != -ENOTSUP)
			return;
	}
	for (size_t i = 0; i < group->count; i++) {
		char path[PATH_MAX];

		job_path(&group->jobs[i], path);
		if (group->jobs[i].needed)
			group->jobs[i].code = io->sync(io->context, path);
	}
	group->code = group->root ? io->sync(io->context, store->path) : 0;
}

void *ktr_store_syncer(void *argument)
{
	struct ktr_store *store = argument;

	(void)pthread_mutex_lock(&store->lock);
	while (!store->stopped) {
		if (store->sync_state != KTR_SYNC_RUNNING) {
			(void)pthread_cond_wait(&store->syncer_wanted,
						&store->lock);
			continue;
		}
		(void)pthread_mutex_unlock(&store->lock);
		group_run(store, &store->group);
		(void)pthread_mutex_lock(&store->lock);
		store->sync_state = KTR_SYNC_DONE;
		(void)pthread_cond_signal(&store->writer_wanted);
	}
	(void)pthread_mutex_unlock(&store->lock);
	return NULL;
}

/*
 * Returns a job's segment, or NULL if retention has removed it meanwhile or the
 * job is a folder's.
 */
static struct ktr_stored_segment *job_segment(const struct ktr_sync_job *job)
{
	struct ktr_stored_segment *segment = first_unsealed(job->folder);

	while (segment != NULL && segment->number != job->number)
		segment = TAILQ_NEXT(segment, link);
	return segment;
}

static void folder_fail(struct ktr_store *store, struct ktr_folder *folder,
			const char *path, int code)
{
	struct ktr_error error;

	if (folder->sync_code != 0)
		return;
	folder->sync_code = ktr_file_fail(&error, code, path, "sync");
	ktr_store_report_failure(store, code, &error);
	ktr_folder_roll_back(store, folder, code);
}

/* Rolls back the folders that failed, and returns true if there were any. */
static bool group_roll_back_failures(struct ktr_store *store,
				     const struct ktr_sync_group *group)
{
	bool failed = group->code != 0;
	struct ktr_folder *folder;

	/*
	 * Memory ran out while the jobs were listed, so any folder may be
	 * unsynced.
	 */
	if (group->code == -ENOMEM)
		SLIST_FOREACH(folder, &store->folders, link)
			folder_fail(store, folder, store->path, group->code);
	for (size_t i = 0; i < group->count; i++) {
		const struct ktr_sync_job *job = &group->jobs[i];
		char path[PATH_MAX];

		if (job->code == -ENOENT)
			ktr_folder_check_files(store, job->folder);
		if (group->code != 0) {
			folder_fail(store, job->folder, store->path,
				    group->code);
		} else if (job->code != 0 &&
			   (job->code != -ENOENT || job_segment(job) != NULL)) {
			job_path(job, path);
			folder_fail(store, job->folder, path, job->code);
			failed = true;
		}
	}
	return failed;
}

static bool segment_ready(const struct ktr_folder *folder,
			  const struct ktr_stored_segment *segment)
{
	return segment != NULL && segment != folder->open &&
	       segment->synced_end == segment->batches_end;
}

/*
 * Seals the rotated segments that are wholly synced. One whose seal fails can
 * still be read, and is sealed at the next start.
 */
static void folder_seal(struct ktr_store *store, struct ktr_folder *folder)
{
	struct ktr_stored_segment *segment;

	while (segment_ready(folder, segment = first_unsealed(folder))) {
		const uint64_t number = segment->number;
		const uint64_t bytes = ktr_index_bytes(&segment->writer->index);
		const uint64_t growth = ktr_cap_charge(segment->bytes + bytes) -
					ktr_cap_charge(segment->bytes);
		struct ktr_error error;
		int code = ktr_cap_make_room(store, folder, growth, &error);

		segment = first_unsealed(folder);
		if (segment == NULL || segment->number != number)
			continue;
		if (code == 0)
			code = ktr_segment_seal(segment->writer, &error);
		if (code != 0)
			ktr_store_report_failure(store, code, &error);
		ktr_folder_resize_segment(store, folder, segment,
					  segment->writer->bytes);
		ktr_folder_drop_ended(folder, segment->writer->index.cursors);
		ktr_segment_writer_free(segment->writer);
		segment->writer = NULL;
	}
}

static void job_confirm(struct ktr_store *store, const struct ktr_sync_job *job)
{
	struct ktr_stored_segment *segment = job_segment(job);
	struct ktr_segment_writer *writer;
	bool was_closed;

	if (job->number == 0)
		folder_seal(store, job->folder);
	if (segment == NULL || job->number == 0)
		return;
	if (segment->synced_end == 0)
		ktr_inventory_add(store, job->folder, job->number);
	segment->synced_end = job->end;
	writer = segment->writer;
	was_closed = writer->fd < 0;
	/*
	 * A mark only helps recovery to tell damage from a torn write, so it
	 * may fail.
	 */
	(void)ktr_segment_mark(writer, job->end, NULL);
	if (was_closed)
		ktr_segment_close_fd(writer);
	ktr_folder_resize_segment(store, job->folder, segment, writer->bytes);
}

/*
 * Fails the unsettled appends of the folders that were rolled back, including
 * those written since the group began.
 */
static void group_fail_appends(struct ktr_store *store)
{
	for (struct ktr_append *append = store->to_settle;
	     append != store->to_take; append = STAILQ_NEXT(append, link)) {
		if (append->batch != NULL || append->settled_code != 0 ||
		    append->folder->sync_code == 0)
			continue;
		append->settled_code = append->folder->sync_code;
		store->work.failed_appends++;
		if (append->event.generation == 0)
			store->work.unstored_events += append->events;
	}
}

void ktr_sync_group_finish(struct ktr_store *store)
{
	const struct ktr_sync_group *group = &store->group;
	const bool failed = group_roll_back_failures(store, group);
	struct ktr_folder *folder;

	for (size_t i = 0; i < group->count; i++)
		if (group->jobs[i].folder->sync_code == 0)
			job_confirm(store, &group->jobs[i]);
	if (group->needed > 0) {
		store->work.syncs++;
		if (group->failures == store->failures &&
		    store->wanted_bytes == 0)
			store->work.failing = false;
	}
	(void)pthread_mutex_lock(&store->lock);
	if (failed)
		group_fail_appends(store);
	for (; store->settled < group->appends; store->settled++)
		store->to_settle = STAILQ_NEXT(store->to_settle, link);
	store->sync_state = KTR_SYNC_IDLE;
	ktr_store_publish(store);
	ktr_store_wake(store);
	(void)pthread_cond_broadcast(&store->settled_more);
	(void)pthread_mutex_unlock(&store->lock);
	if (failed)
		SLIST_FOREACH(folder, &store->folders, link)
			folder->sync_code = 0;
}
