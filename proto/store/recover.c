/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Recovery reads an origin's folder at start-up, and repairs what a crash left.
 *
 * A power cut may keep a late write and lose an earlier one. If the late one
 * were kept, the ledger would pass over the hole and refuse the very events
 * that their sender, having no acknowledgement, sends again. So beyond the
 * last mark or seal, a batch that would open a hole is cut off with all that
 * follows it. Before that point a hole is damage, and costs only itself.
 */
#include "proto/store/store_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "kernel/user/now.h"
#include "proto/format/batch_queue.h"

/* A longer pause between two files' times is a wrong clock, unless max-age is
 * longer. */
#define PAUSE_MAX_S (INT64_C(30) * 24 * 3600)

struct recovery {
	struct ktr_store *store;
	struct ktr_folder *folder;
	/* All before it is known to be synced. */
	struct ktr_store_pos confirmed;
	uint64_t batches_end; /* of the segment in hand, without its seal */
	bool cut;
	bool synced; /* with the whole file system, before any change */
};

static int segment_open(struct ktr_segment_reader **reader, char path[PATH_MAX],
			const struct ktr_folder *folder, uint64_t number,
			struct ktr_error *error)
{
	(void)ktr_layout_segment_path(path, folder->path, number);
	return ktr_segment_open(reader, path, error);
}

/* Sets `confirmed` if this segment has a seal or a mark. */
static int recovery_find_confirmed(struct recovery *recovery, uint64_t number,
				   struct ktr_error *error)
{
	struct ktr_segment_reader *reader;
	struct ktr_item item;
	char path[PATH_MAX];
	uint64_t offset = UINT64_MAX;
	int code = segment_open(&reader, path, recovery->folder, number, error);

	if (code != 0)
		return code;
	if (!ktr_segment_sealed(reader)) {
		while ((code = ktr_segment_next(reader, &item, error)) == 1)
			ktr_batch_unref(item.batch);
		offset = ktr_segment_marked(reader);
	}
	if (offset != 0)
		recovery->confirmed = (struct ktr_store_pos){ number, offset };
	ktr_segment_close(reader);
	return code;
}

/*
 * Sets `cut` if a frame's batches would open a hole. A stream can have several
 * of them, so they are tried on a copy of its account.
 */
static int recovery_test_frame(struct recovery *recovery,
			       const struct ktr_batch_queue *frame)
{
	struct ktr_ledger *trial = ktr_ledger_new();
	int code = trial != NULL ? 0 : -ENOMEM;

	for (const struct ktr_queued_batch *queued = frame->first;
	     queued != NULL && code == 0 && !recovery->cut;
	     queued = queued->next) {
		const uint8_t *id = queued->batch->stream.id;
		bool overlap;

		code = ktr_ledger_copy_account(
			&trial, ktr_ledger_find(recovery->folder->ledger, id));
		if (code != 0)
			break;
		ktr_folder_compare(trial, queued->batch, &recovery->cut,
				   &overlap);
		code = ktr_ledger_note(trial, queued->batch);
	}
	ktr_ledger_free(trial);
	return code;
}

/* Keeps all the batches of one frame, or none. */
static int recovery_take_frame(struct recovery *recovery,
			       struct ktr_segment_writer *writer,
			       const struct ktr_batch_queue *frame,
			       struct ktr_store_pos at, uint64_t end)
{
	int code = ktr_store_pos_compare(at, recovery->confirmed) >= 0
			   ? recovery_test_frame(recovery, frame)
			   : 0;

	for (const struct ktr_queued_batch *queued = frame->first;
	     queued != NULL && code == 0 && !recovery->cut;
	     queued = queued->next) {
		code = ktr_ledger_note(recovery->folder->ledger, queued->batch);
		if (code == 0)
			code = ktr_index_add(&writer->index, at.offset, end,
					     queued->batch);
		writer->bytes = end;
	}
	return code;
}

/* Gives the writer the index and the size of what is to be kept. */
static int recovery_scan(struct recovery *recovery,
			 struct ktr_segment_reader *reader,
			 struct ktr_segment_writer *writer,
			 struct ktr_error *error)
{
	struct ktr_batch_queue frame = { 0 };
	struct ktr_store_pos at = { 0 };
	struct ktr_item item;
	int code = 0;

	while (code == 0 && !recovery->cut &&
	       (code = ktr_segment_next(reader, &item, error)) == 1) {
		if (frame.first == NULL)
			at = item.at;
		code = ktr_batch_queue_add(&frame, "", item.batch);
		if (code == 0 && !ktr_segment_within_frame(reader)) {
			code = recovery_take_frame(recovery, writer, &frame, at,
						   item.next.offset);
			ktr_batch_queue_clear(&frame);
		}
		(void)ktr_file_fail(error, code, writer->path, "read");
	}
	ktr_batch_queue_clear(&frame);
	writer->index.lead_ns = ktr_segment_lead(reader);
	/*
	 * Damage in the synced part is kept, so that "ktrctl verify" can show
	 * it.
	 */
	if (writer->bytes < ktr_segment_marked(reader))
		writer->bytes = ktr_segment_marked(reader);
	return code;
}

/* Cuts, syncs and seals a segment. *bytes is its size, before and after. */
static int recovery_repair(struct recovery *recovery,
			   struct ktr_segment_reader *reader, const char *path,
			   uint64_t *bytes, struct ktr_error *error)
{
	const struct ktr_io *io = recovery->store->io;
	struct ktr_segment_writer *writer = ktr_segment_writer_new(path, io);
	int code;

	if (writer == NULL)
		return ktr_file_fail(error, -ENOMEM, path, "recover");
	code = recovery_scan(recovery, reader, writer, error);
	recovery->batches_end = writer->bytes;
	if (code == 0 && writer->bytes > 0) {
		if (writer->bytes < *bytes)
			code = io->truncate(io->context, path, writer->bytes);
		if (code == 0 && (writer->bytes < *bytes || !recovery->synced))
			code = io->sync(io->context, path);
		/*
		 * If there is no room for the seal, the next start reads the
		 * segment again.
		 */
		if (ktr_file_fail(error, code, path, "recover") == 0)
			(void)ktr_segment_seal(writer, NULL);
	}
	*bytes = writer->bytes;
	ktr_segment_writer_free(writer);
	return code;
}

static int recovery_keep(struct recovery *recovery, uint64_t number,
			 uint64_t bytes, const struct timespec *modified,
			 struct ktr_error *error)
{
	struct ktr_folder *folder = recovery->folder;
	struct ktr_stored_segment *segment =
		ktr_folder_add_segment(recovery->store, folder, number);

	if (segment == NULL)
		return ktr_file_fail(error, -ENOMEM, folder->path, "recover");
	ktr_folder_resize_segment(recovery->store, folder, segment, bytes);
	segment->batches_end = segment->synced_end = recovery->batches_end;
	segment->modified_s = modified->tv_sec;
	ktr_inventory_add(recovery->store, folder, number);
	ktr_folder_drop_ended(folder, folder->ledger);
	folder->end = (struct ktr_store_pos){ number, recovery->batches_end };
	return 0;
}

static int recovery_take(struct recovery *recovery, uint64_t number,
			 struct ktr_error *error)
{
	struct ktr_folder *folder = recovery->folder;
	struct ktr_segment_reader *reader;
	char path[PATH_MAX];
	struct stat status;
	uint64_t bytes;
	int code = segment_open(&reader, path, folder, number, error);

	if (code != 0)
		return code;
	if (stat(path, &status) != 0) {
		code = ktr_fail_errno(error, "%s: cannot read", path);
		ktr_segment_close(reader);
		return code;
	}
	bytes = (uint64_t)status.st_size;
	recovery->batches_end = reader->seal_offset;
	if (recovery->cut || number <= folder->expired.expired_through)
		bytes = 0;
	else if (ktr_segment_sealed(reader))
		code = ktr_segment_cursors(reader, folder->ledger, error);
	else
		code = recovery_repair(recovery, reader, path, &bytes, error);
	ktr_segment_close(reader);
	if (code != 0)
		return code;
	if (bytes == 0)
		return ktr_folder_unlink(recovery->store, folder, number,
					 error);
	return recovery_keep(recovery, number, bytes, &status.st_mtim, error);
}

static int recovery_begin(struct recovery *recovery, struct ktr_error *error)
{
	const struct ktr_io *io = recovery->store->io;
	struct ktr_folder *folder = recovery->folder;
	char temporary[PATH_MAX];
	struct stat status;
	int code = ktr_expired_load(folder, &folder->ledger, &folder->expired,
				    error);

	if (code != 0)
		return code;
	(void)ktr_layout_join(temporary, folder->path,
			      KTR_LAYOUT_EXPIRED KTR_IO_TEMP_SUFFIX);
	if (stat(temporary, &status) == 0)
		(void)io->remove(io->context, temporary);
	if (recovery->synced)
		return 0;
	/* A process that was killed may have left names that are not synced. */
	return ktr_file_fail(error, io->sync(io->context, folder->path),
			     folder->path, "sync");
}

/*
 * Gives the segments their ages, from the pauses between their files' times, so
 * that a clock that was or is wrong by years expires nothing early. A time that
 * is not believed is replaced, so that the file ages from here on.
 */
static void recovery_date(const struct recovery *recovery)
{
	const int64_t max_s =
		recovery->store->limits.max_ns / KTR_NS_PER_SECOND;
	const int64_t pause_max_s =
		max_s > PAUSE_MAX_S ? 2 * max_s : PAUSE_MAX_S;
	const int64_t now_s = ktr_time_now() / KTR_NS_PER_SECOND;
	int64_t later_s = now_s, age_s = 0;
	struct ktr_stored_segment *segment;

	TAILQ_FOREACH_REVERSE(segment, &recovery->folder->segments,
			      ktr_stored_segments, link)
	{
		struct timespec times[2] = { { .tv_nsec = UTIME_OMIT } };
		char path[PATH_MAX];

		if (segment->modified_s < later_s &&
		    segment->modified_s > later_s - pause_max_s &&
		    age_s + (later_s - segment->modified_s) <
			    KTR_TIME_MAX_NS / KTR_NS_PER_SECOND)
			age_s += later_s - segment->modified_s;
		later_s = segment->modified_s;
		segment->written_ns -= age_s * KTR_NS_PER_SECOND;
		times[1].tv_sec = now_s - age_s;
		if (times[1].tv_sec != segment->modified_s &&
		    ktr_layout_segment_path(path, recovery->folder->path,
					    segment->number) == 0)
			(void)utimensat(AT_FDCWD, path, times, 0);
	}
}

int ktr_folder_recover(struct ktr_store *store, struct ktr_folder *folder,
		       bool synced, struct ktr_error *error)
{
	struct recovery recovery = { .store = store,
				     .folder = folder,
				     .synced = synced };
	uint64_t *numbers = NULL;
	size_t count = 0;
	int code = recovery_begin(&recovery, error);

	ktr_folder_register(store, folder);
	if (code == 0)
		code = ktr_layout_segments(folder->path, &numbers, &count,
					   error);
	if (folder->expired.expired_through != 0)
		folder->end =
			(struct ktr_store_pos){ folder->expired.expired_through,
						UINT64_MAX };
	if (store->last_number < folder->end.segment)
		store->last_number = folder->end.segment;
	if (count > 0 && store->last_number < numbers[count - 1])
		store->last_number = numbers[count - 1];
	for (size_t i = count;
	     code == 0 && i > 0 && recovery.confirmed.segment == 0; i--)
		code = recovery_find_confirmed(&recovery, numbers[i - 1],
					       error);
	for (size_t i = 0; code == 0 && i < count; i++)
		code = recovery_take(&recovery, numbers[i], error);
	free(numbers);
	recovery_date(&recovery);
	ktr_cap_measure_folder(store, folder);
	return code;
}
