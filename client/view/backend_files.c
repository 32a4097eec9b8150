/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The backend for a store, an origin's folder or a segment. An archive reads
 * the history. To follow, the backend goes on from where that ended, and polls
 * for new batches and new origins, in the side store too.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/view/follow.h"
#include "proto/filter/filter.h"
#include "proto/query/archive.h"
#include "proto/query/origin_reader.h"
#include "proto/store/spool.h"
#include "proto/util/containers.h"

#define POLL_MIN_MS 5
#define POLL_MAX_MS 100
/* The batches read from one origin before the others get a turn. */
#define TURN_BATCHES 64

/* One origin that is being followed. */
struct followed {
	SLIST_ENTRY(followed) link;
	struct ktr_origin_reader reader;
	struct ktr_spool *spool; /* for a folder; else `segment` is set */
	struct ktr_segment_reader *segment;
	char *side_path;	/* NULL unless the side store is followed */
	struct ktr_spool *side; /* open while that folder exists */
	struct ktr_store_pos side_pos;
};

struct files {
	struct ktr_backend backend;
	struct ktr_archive *archive;
	SLIST_HEAD(, followed) followed_list;
	struct ktr_ledger_set followed_names; /* used as a set */
	bool is_finished; /* a cut of several hosts, which never grows */
	char path[];
};

static int note_starts(struct ktr_ledger_set *starts, const char *origin,
		       const struct ktr_batch *batch)
{
	int status = 0;

	for (uint32_t i = 0; !status && i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i];

		if (!ktr_account_seq(ktr_ledger_set_account(starts, origin,
							    batch->stream.id),
				     run->ring))
			status = ktr_ledger_set_note_ring(
				starts, origin, &batch->stream, run->ring,
				run->first_seq + 1);
	}
	return status;
}

/* The index says only where a segment's rings end, so this reads the file. */
static int member_find_starts(struct files *files,
			      const struct ktr_member *member,
			      struct ktr_error *error)
{
	struct ktr_segment_reader *segment;
	struct ktr_item item;
	int status = ktr_member_open(&segment, files->path, member, error);

	while (!status &&
	       (status = ktr_segment_next(segment, &item, error)) > 0) {
		status = item.batch ? note_starts(&files->backend.starts,
						  member->origin, item.batch)
				    : 0;
		ktr_batch_unref(item.batch);
	}
	ktr_segment_close(segment);
	return status;
}

/* Finds the starts of a file if need be, and notes whether it can grow. */
static int files_read_members(struct files *files, struct ktr_error *error)
{
	const struct ktr_backend_options *options = files->backend.options;
	struct ktr_origin_name origin;
	struct ktr_member *members;
	size_t count;
	int status;

	if (ktr_layout_probe(files->path, &origin) != KTR_LAYOUT_SEGMENT)
		return 0;
	status = ktr_members_read(&members, &count, files->path, origin.text);
	files->is_finished = !status && members->bytes != 0;
	if (options->several && options->request.count)
		for (size_t i = 0; !status && i < count; i++)
			status = member_find_starts(files, &members[i], error);
	free(members);
	return status;
}

static int files_start(struct ktr_backend *backend, struct ktr_batch_queue *out,
		       struct ktr_error *error)
{
	struct files *files = (struct files *)backend;
	int status = ktr_archive_open(&files->archive, files->path,
				      &backend->options->request,
				      &backend->held, error);

	if (!status)
		status = files_read_members(files, error);
	if (status)
		return status;
	do
		status = ktr_archive_prepare(files->archive, out, error);
	while (status > 0);
	backend->omitted = ktr_archive_omitted(files->archive);
	return status;
}

static int files_read(struct ktr_backend *backend, struct ktr_batch_queue *out,
		      struct ktr_error *error)
{
	struct ktr_archive *archive = ((struct files *)backend)->archive;
	const int status = ktr_archive_read(archive, out, error);

	backend->watermark_ns = ktr_archive_watermark(archive);
	return status;
}

static int files_add_side(const struct files *files, struct followed *followed)
{
	const struct ktr_origin_reader *reader = &followed->reader;
	char path[PATH_MAX];

	if (reader->single_file || files->backend.options->request.in_order ||
	    ktr_layout_side_folder(path, reader->path, reader->origin.text))
		return 0;
	followed->side_pos =
		ktr_archive_end(files->archive, reader->origin.text, true);
	followed->side_path = strdup(path);
	return followed->side_path ? 0 : -ENOMEM;
}

/* Starts to follow an origin, unless it is followed already or filtered out. */
static int files_add_origin(struct files *files, const char *path,
			    const char *origin, bool single_file,
			    struct ktr_error *error)
{
	struct ktr_store_pos from;
	struct followed *followed;
	int status;

	if (ktr_ledger_set_find(&files->followed_names, origin) ||
	    !ktr_filter_origin(files->backend.options->request.filter, origin))
		return 0;
	if (!ktr_ledger_set_get(&files->followed_names, origin))
		return -ENOMEM;
	followed = calloc(1, sizeof(*followed));
	if (!followed)
		return -ENOMEM;
	SLIST_INSERT_HEAD(&files->followed_list, followed, link);
	status = ktr_origin_reader_open(&followed->reader, path, origin,
					single_file, error);
	if (!status)
		status = ktr_ledger_set_note_ledger(
			&followed->reader.admitted, origin,
			ktr_ledger_set_find(&files->backend.held, origin));
	if (!status)
		status = files_add_side(files, followed);
	if (status)
		return status;
	from = ktr_archive_end(files->archive, origin, false);
	if (!single_file)
		return ktr_spool_open(&followed->spool, path, from, error);
	status = ktr_segment_open(&followed->segment, path, error);
	if (!status)
		ktr_segment_seek(followed->segment, from.offset);
	return status;
}

static int files_add_store(struct files *files, struct ktr_error *error)
{
	struct ktr_origin_name *origins;
	size_t count;
	int status =
		ktr_layout_all_origins(files->path, &origins, &count, error);

	if (status)
		return status;
	while (!status && count--) {
		char folder[PATH_MAX];
		const char *origin = origins[count].text;

		status = ktr_layout_join(folder, files->path, origin);
		if (!status)
			status = files_add_origin(files, folder, origin, false,
						  error);
	}
	free(origins);
	return status;
}

/*
 * Appends what is new in the side store. What has expired or is damaged there
 * is passed over, since it will come in order. Returns 1 if it read anything.
 */
static int followed_read_side(struct followed *followed,
			      struct ktr_batch_queue *out,
			      struct ktr_error *error)
{
	struct ktr_origin_reader *reader = &followed->reader;
	int status = 0, turn = 0;

	if (!followed->side_path || access(followed->side_path, F_OK) != 0) {
		ktr_spool_close(followed->side);
		followed->side = NULL;
		return 0;
	}
	if (!followed->side)
		status = ktr_spool_open(&followed->side, followed->side_path,
					followed->side_pos, error);
	for (; !status && turn < TURN_BATCHES; turn++) {
		struct ktr_item item;

		status = ktr_spool_next(followed->side, &item, error);
		if (status <= 0)
			break;
		followed->side_pos = item.next;
		status = item.batch && item.batch->tally.events
				 ? ktr_ledger_set_admit(&reader->admitted,
							reader->origin.text,
							item.batch,
							KTR_LOSS_PENDING, out)
				 : 0;
		ktr_batch_unref(item.batch);
	}
	return status ? status : turn > 0;
}

/* Appends what is new of one origin. Returns 1 if it read anything. */
static int followed_read(struct followed *followed, struct ktr_batch_queue *out,
			 struct ktr_error *error)
{
	struct ktr_origin_reader *reader = &followed->reader;

	for (int turn = 0; turn < TURN_BATCHES; turn++) {
		struct ktr_item item;
		int status =
			followed->spool
				? ktr_spool_next(followed->spool, &item, error)
				: ktr_segment_next(followed->segment, &item,
						   error);

		/* The side store must not overtake what the store has. */
		if (status == 0) {
			status = followed_read_side(followed, out, error);
			return status ? status : turn > 0;
		}
		if (status < 0)
			return status;
		status = item.batch ? ktr_origin_reader_admit(reader,
							      item.batch, out)
				    : ktr_origin_reader_damaged(reader, &item,
								out);
		ktr_batch_unref(item.batch);
		if (status)
			return status;
	}
	return 1;
}

static int files_poll(struct files *files, struct ktr_follow *follow,
		      bool *found, struct ktr_error *error)
{
	int status = 0;

	*found = false;
	for (struct followed *followed = SLIST_FIRST(&files->followed_list);
	     followed && !status; followed = SLIST_NEXT(followed, link)) {
		struct ktr_batch_queue read = { 0 }, passed = { 0 };

		status = followed_read(followed, &read, error);
		*found |= status > 0;
		if (status >= 0)
			status = ktr_request_filter(
				&files->backend.options->request, &read,
				&passed, error);
		if (!status)
			status = ktr_follow_put(follow, &passed);
		ktr_batch_queue_clear(&read);
		ktr_batch_queue_clear(&passed);
	}
	return status;
}

static int files_follow(struct ktr_backend *backend, struct ktr_follow *follow,
			struct ktr_error *error)
{
	struct files *files = (struct files *)backend;
	struct ktr_origin_name origin;
	const enum ktr_layout_kind kind =
		ktr_layout_probe(files->path, &origin);
	const bool single_file = kind == KTR_LAYOUT_SEGMENT;
	int pause_ms = 0;
	int status = 0;

	while (!status && files->is_finished)
		status = ktr_follow_pause(backend->options->stop_fd,
					  POLL_MAX_MS);
	while (!status) {
		bool found = false;

		status = single_file || kind == KTR_LAYOUT_FOLDER
				 ? files_add_origin(files, files->path,
						    origin.text, single_file,
						    error)
				 : files_add_store(files, error);
		if (!status)
			status = files_poll(files, follow, &found, error);
		if (found)
			pause_ms = 0;
		else if (pause_ms < POLL_MAX_MS)
			pause_ms += POLL_MIN_MS;
		if (!status)
			status = ktr_follow_pause(backend->options->stop_fd,
						  pause_ms);
	}
	return status;
}

static void files_close(struct ktr_backend *backend)
{
	struct files *files = (struct files *)backend;
	struct followed *followed, *next;

	SLIST_FOREACH_SAFE(followed, &files->followed_list, link, next) {
		if (followed->spool)
			ktr_spool_close(followed->spool);
		if (followed->segment)
			ktr_segment_close(followed->segment);
		ktr_spool_close(followed->side);
		free(followed->side_path);
		ktr_origin_reader_close(&followed->reader);
		free(followed);
	}
	ktr_ledger_set_clear(&files->followed_names);
	ktr_archive_close(files->archive);
	free(files);
}

static const struct ktr_backend_ops files_ops = {
	.start = files_start,
	.read = files_read,
	.follow = files_follow,
	.close = files_close,
};

int ktr_backend_files(struct ktr_backend **backend, const char *path)
{
	const size_t bytes = strlen(path) + 1;
	struct files *files = calloc(1, sizeof(*files) + bytes);

	if (!files)
		return -ENOMEM;
	memcpy(files->path, path, bytes);
	files->backend.ops = &files_ops;
	files->backend.kind = KTR_VIEW_FILES;
	*backend = &files->backend;
	return 0;
}
