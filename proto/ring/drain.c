/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A drain watches each file of its source: a device, one ring file, or every
 * ring file in a directory. A sweep lists the files, opens the new ones and
 * gives each ring one turn, in which scan.c makes the batches. follow.c chooses
 * when to sweep.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kernel/user/reap.h"
#include "port.h"
#include "proto/ring/control_file.h"
#include "proto/ring/drain_internal.h"
#include "proto/ring/removed.h"

/*
 * With more finished images than this, the oldest are removed although the
 * store has not confirmed them.
 */
#define FINISHED_MAX 4096
/* No ring has more turns than this, whatever a damaged state claims. */
#define TURNS_MAX (KTR_ENTRIES_MAX / 32 / KTR_TURN_BLOCKS + 1)
/* Ring files keep at most this fraction of the descriptors open. */
#define DESCRIPTOR_DIVISOR 4
/* The control file's spare room is corrected when it is so many blocks out. */
#define SPARE_SLACK_BLOCKS 64

/* A stream that ktr_drain_stored has reported, on a lock-free stack. */
struct stored_stream {
	uint8_t id[KTR_ID_BYTES];
	struct stored_stream *next;
};

static int compare_names(const struct watched_file *a,
			 const struct watched_file *b)
{
	return strcmp(a->name, b->name);
}

KTR_RB_GENERATE(watched_tree, watched_file, node, compare_names)

void ktr_drain_warn(const struct ktr_drain *drain,
		    const struct ktr_error *error)
{
	if (drain->sink.warn != NULL)
		drain->sink.warn(drain->sink.context, error->text);
}

static bool drain_owns_directory(const struct ktr_drain *drain)
{
	return drain->tools.owns_files &&
	       ktr_source_kind(drain->source) == KTR_SOURCE_DIRECTORY;
}

const struct ktr_readers *ktr_drain_readers(struct ktr_drain *drain)
{
	if (!drain->readers_counted && drain_owns_directory(drain))
		ktr_readers_count(&drain->readers,
				  ktr_source_fd(drain->source));
	drain->readers_counted = true;
	return &drain->readers;
}

static uint32_t open_files_max(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
			       limit.rlim_cur / DESCRIPTOR_DIVISOR < UINT32_MAX
		       ? (uint32_t)(limit.rlim_cur / DESCRIPTOR_DIVISOR)
		       : UINT32_MAX;
}

/* Tells programs whether a reader frees what their dead children leave. */
static void drain_announce(const struct ktr_drain *drain, uint32_t has_reader)
{
	ktr_control_put(drain->source, offsetof(struct ktr_control, has_reader),
			&has_reader, sizeof(has_reader));
}

int ktr_drain_new(struct ktr_drain **result, struct ktr_source *source,
		  const struct ktr_ledger *resume, unsigned int flags,
		  const struct ktr_drain_sink *sink, struct ktr_error *error)
{
	struct ktr_drain *drain = calloc(1, sizeof(*drain));

	if (drain != NULL) {
		TAILQ_INIT(&drain->files);
		TAILQ_INIT(&drain->finished);
		drain->source = source;
		drain->sink = *sink;
		drain->readers.fd = -1;
		drain->open_files_max = open_files_max();
		ktr_follower_init(&drain->follower, source, &drain->sink);
		drain->tools.owns_files = (flags & KTR_DRAIN_OWNS_FILES) != 0;
		drain->final = (flags & KTR_DRAIN_FINAL) != 0 ||
			       ktr_source_is_final(source);
		drain->relist = true;
		drain->compare =
			ktr_source_kind(source) == KTR_SOURCE_DIRECTORY;
		drain->resume = resume != NULL ? ktr_ledger_clone(resume)
					       : ktr_ledger_new();
		drain->tools.encoder = ktr_encoder_new();
		drain->tools.sink = &drain->sink;
	}
	if (drain == NULL || drain->resume == NULL ||
	    drain->tools.encoder == NULL) {
		ktr_drain_free(drain);
		return ktr_fail(error, -ENOMEM, "cannot read %s: out of memory",
				ktr_source_path(source));
	}
	if (drain_owns_directory(drain) &&
	    !ktr_readers_join(&drain->readers, ktr_source_fd(source))) {
		ktr_drain_free(drain);
		return ktr_fail(
			error, -EBUSY,
			"%d daemons already store the events of %s, "
			"which is the most; read them from one of those",
			KTR_READERS_MAX, ktr_source_path(source));
	}
	/* Programs reap no more from here on, however late the first sweep is.
	 */
	if (drain_owns_directory(drain)) {
		ktr_watch_claim_files(source);
		(void)ktr_watch_renew(source, true);
		drain_announce(drain, 1);
	}
	*result = drain;
	return 0;
}

static void drain_forget(struct ktr_drain *drain, struct watched_file *file)
{
	ktr_watched_file_close(drain, file);
	if (!file->unlinked)
		RB_REMOVE(watched_tree, &drain->by_name, file);
	TAILQ_REMOVE(&drain->files, file, link);
	free(file);
}

/* Forgets a file that has lost its name. */
static void drain_forget_removed(struct ktr_drain *drain,
				 struct watched_file *file)
{
	/* The entry of a file that was never read becomes a gap. */
	if (drain_owns_directory(drain) &&
	    (file->state != FILE_NEW || file->reported))
		ktr_file_entries_forget(drain, file->name);
	drain_forget(drain, file);
}

/*
 * Marks the images whose streams are stored, and then the oldest finished ones
 * while they exceed the caps.
 */
static void drain_mark_stored(struct ktr_drain *drain)
{
	struct stored_stream *stored =
		__atomic_exchange_n(&drain->stored, NULL, __ATOMIC_ACQUIRE);
	uint32_t count = drain->finished_count;
	uint64_t bytes = drain->finished_bytes;
	struct watched_image *image;

	for (struct stored_stream *next; stored != NULL; stored = next) {
		next = stored->next;
		TAILQ_FOREACH(image, &drain->finished, finished_link)
			if (memcmp(image->scan.stream.id, stored->id,
				   KTR_ID_BYTES) == 0)
				ktr_watched_image_store(image, false);
		free(stored);
	}
	TAILQ_FOREACH(image, &drain->finished, finished_link) {
		if (!drain->tools.owns_files || count <= 1 ||
		    (count <= FINISHED_MAX && bytes <= KTR_DEAD_BYTES_MAX))
			break;
		ktr_watched_image_store(image, true);
		count--;
		bytes -= image->bytes;
	}
}

void ktr_drain_free(struct ktr_drain *drain)
{
	struct watched_file *file, *next;

	if (drain == NULL)
		return;
	drain->readers_counted = false;
	drain_mark_stored(drain);
	TAILQ_FOREACH_SAFE(file, &drain->files, link, next) {
		if (file->has_stored)
			ktr_watched_file_release(drain, file);
		drain_forget(drain, file);
	}
	if (drain->readers.fd >= 0 && ktr_drain_readers(drain)->others == 0)
		drain_announce(drain, 0);
	ktr_readers_leave(&drain->readers);
	ktr_encoder_free(drain->tools.encoder);
	ktr_ledger_free(drain->resume);
	free(drain);
}

/*
 * A directory lists its files in no useful order, and a store keeps streams in
 * the order in which they are read. So the files that one sweep finds are put
 * in the order in which they were written.
 */
static void drain_insert(struct ktr_drain *drain, struct watched_file *file)
{
	struct watched_file *before = TAILQ_LAST(&drain->files, watched_files);

	(void)ktr_watch_identify(drain->source, file->name, &file->identity);
	while (before != NULL && before->found_ns == file->found_ns &&
	       (before->identity.mtime_ns != file->identity.mtime_ns
			? before->identity.mtime_ns > file->identity.mtime_ns
			: strcmp(before->name, file->name) > 0))
		before = TAILQ_PREV(before, watched_files, link);
	if (before != NULL)
		TAILQ_INSERT_AFTER(&drain->files, before, file, link);
	else
		TAILQ_INSERT_HEAD(&drain->files, file, link);
}

static struct watched_file *drain_add(struct ktr_drain *drain, const char *name)
{
	const size_t bytes = strlen(name) + 1;
	struct watched_file *file = calloc(1, sizeof(*file) + bytes);

	if (file == NULL) {
		drain->failure = -ENOMEM;
		return NULL;
	}
	file->name = memcpy(file + 1, name, bytes);
	file->key = ktr_ring_file_key(name);
	file->fd = -1;
	file->found_ns = drain->now_ns;
	TAILQ_INIT(&file->reading);
	TAILQ_INIT(&file->read);
	drain_insert(drain, file);
	return file;
}

static void drain_found(void *context, const char *name)
{
	struct ktr_drain *drain = context;
	struct watched_file key, *file;

	key.name = name;
	file = RB_FIND(watched_tree, &drain->by_name, &key);
	if (file == NULL) {
		file = drain_add(drain, name);
		if (file == NULL)
			return;
		RB_INSERT(watched_tree, &drain->by_name, file);
	}
	file->listed = true;
}

static void drain_warn_of_removal(const struct ktr_drain *drain,
				  const char *name, const char *outcome)
{
	struct ktr_error notice;

	(void)ktr_fail(&notice, -ESTALE,
		       "%s/%s was removed while its program runs; %s",
		       ktr_source_path(drain->source), name, outcome);
	ktr_drain_warn(drain, &notice);
}

/* Takes up a file that was removed before this reader came, or reports it. */
static void drain_found_removed(void *context,
				const struct ktr_removed_file *removed)
{
	struct ktr_drain *drain = context;
	struct watched_file *file = ktr_is_ring_file_name(removed->name)
					    ? drain_add(drain, removed->name)
					    : NULL;

	drain->found_control |= strcmp(removed->name, KTR_CONTROL_NAME) == 0;
	if (file == NULL)
		return;
	file->unlinked = true;
	file->identity = (struct ktr_watch_file){ .inode = removed->inode,
						  .mtime_ns = ktr_time_now() };
	if (removed->fd >= 0)
		file->fd = fcntl(removed->fd, F_DUPFD_CLOEXEC, 0);
	if (file->fd >= 0) {
		drain->open_files++;
		return;
	}
	drain_warn_of_removal(drain, file->name,
			      "its events are lost until it is restarted");
	if (drain->failure == 0)
		drain->failure = ktr_watched_file_report(
			drain, file, KTR_LOSS_CAUSE_REMOVED);
	drain_forget_removed(drain, file);
}

/* Handles a file whose name has gone. An open one is still read to its end. */
static void drain_unlink(struct ktr_drain *drain, struct watched_file *file)
{
	if (file->unlinked)
		return;
	if (file->state != FILE_READING) {
		drain_forget_removed(drain, file);
		return;
	}
	RB_REMOVE(watched_tree, &drain->by_name, file);
	file->unlinked = true;
	file->checked_ns = 0;
}

/*
 * Finds the names that now mean other files, so that the next listing adds them
 * anew.
 */
static void drain_verify(struct ktr_drain *drain)
{
	struct watched_file *file, *next;

	drain->changed = false;
	TAILQ_FOREACH_SAFE(file, &drain->files, link, next) {
		if (ktr_watched_file_is_replaced(drain, file)) {
			drain_unlink(drain, file);
			drain->relist = true;
		}
	}
}

static void drain_list(struct ktr_drain *drain)
{
	const int listed = ktr_watch_list(drain->source, drain->relist,
					  drain_found, drain);
	struct watched_file *file, *next;

	drain->relist = false;
	if (listed < 0)
		drain->failure = listed;
	if (listed <= 0)
		return;
	drain->changed = true;
	/* Other readers cannot free the entries of the files that they finish.
	 */
	drain->compare |= drain_owns_directory(drain);
	TAILQ_FOREACH_SAFE(file, &drain->files, link, next) {
		if (!file->listed)
			drain_unlink(drain, file);
		else
			file->listed = false;
	}
}

/* Lists the files, and reports those that have gone unread. */
static int drain_list_and_compare(struct ktr_drain *drain)
{
	struct file_entries before;

	ktr_file_entries_load(drain, &before);
	drain->relist = true;
	drain_list(drain);
	drain->compare = false;
	return drain->failure != 0 ? drain->failure
				   : ktr_file_entries_compare(drain, &before);
}

static void drain_renew(struct ktr_drain *drain)
{
	struct ktr_error notice;

	if (!ktr_watch_renew(drain->source, drain->tools.owns_files))
		return;
	ktr_watch_skip_forerunners(drain->source, false);
	drain->relist = true;
	memset(drain->unfiled.entries, 0, sizeof(drain->unfiled.entries));
	if (drain->tools.owns_files)
		(void)ktr_readers_join(&drain->readers,
				       ktr_source_fd(drain->source));
	(void)ktr_fail(&notice, -ESTALE,
		       "ring directory %s was removed or emptied; reading the "
		       "new one",
		       ktr_source_path(drain->source));
	ktr_drain_warn(drain, &notice);
}

/* Asks the system what the programs cannot, and tells them. */
static void drain_serve_programs(struct ktr_drain *drain)
{
	const int64_t spare =
		ktr_directory_spare_blocks(ktr_source_fd(drain->source));

	if (drain->control.has_reader == 0)
		drain_announce(drain, 1);
	if (drain->control.spare_blocks < spare - SPARE_SLACK_BLOCKS ||
	    drain->control.spare_blocks > spare + SPARE_SLACK_BLOCKS)
		ktr_control_put(drain->source,
				offsetof(struct ktr_control, spare_blocks),
				&spare, sizeof(spare));
	if (drain->searched)
		return;
	ktr_find_removed_files(ktr_source_fd(drain->source),
			       drain_found_removed, drain);
	ktr_watch_skip_forerunners(drain->source, !drain->found_control);
	drain->searched = true;
}

/* Does what need not be done in every sweep. */
static int drain_check(struct ktr_drain *drain)
{
	drain->checked_ns = drain->now_ns;
	drain_renew(drain);
	if (drain->changed || drain->relist)
		drain_verify(drain);
	if (drain->tools.owns_files)
		ktr_watch_claim_files(drain->source);
	ktr_control_peek(drain->source, &drain->control);
	if (drain_owns_directory(drain))
		drain_serve_programs(drain);
	return ktr_unfiled_report(drain);
}

/*
 * Programs that have had no event are not read in every sweep. The first event
 * of one advances a count in the control file, unless it cannot write that.
 */
static bool drain_is_woken(struct ktr_drain *drain)
{
	const uint32_t before = drain->wakings;

	return drain->idle_files > 0 &&
	       (pread(ktr_source_control_fd(drain->source), &drain->wakings,
		      sizeof(drain->wakings),
		      offsetof(struct ktr_control, wakings)) <= 0 ||
		drain->wakings != before);
}

/* Gives every ring one turn. */
static int drain_sweep(struct ktr_drain *drain)
{
	const uint64_t batches = drain->tools.batches;
	struct watched_file *file, *next;
	int result = 0;

	drain->now_ns = ktr_os_time_ns(CLOCK_MONOTONIC);
	drain->active = drain->more = drain->tools.behind = false;
	drain->readers_counted = false;
	if (drain->thorough ||
	    drain->now_ns - drain->checked_ns >= KTR_CHECK_INTERVAL_NS)
		result = drain_check(drain);
	drain->woken = drain_is_woken(drain);
	drain_mark_stored(drain);
	if (result == 0 && drain->compare && drain->checked_ns == drain->now_ns)
		result = drain_list_and_compare(drain);
	else
		drain_list(drain);
	TAILQ_FOREACH_SAFE(file, &drain->files, link, next) {
		/* NOLINTNEXTLINE(*.Malloc): it cannot follow TAILQ_REMOVE */
		result = result != 0 ? result
				     : ktr_watched_file_sweep(drain, file);
		if (file->unlinked && file->state != FILE_READING) {
			drain_forget_removed(drain, file);
		} else if (file->unlinked && file->locked && !file->warned &&
			   drain->tools.owns_files) {
			drain_warn_of_removal(drain, file->name,
					      "restart the program, or its "
					      "events may be lost once this "
					      "reader stops");
			file->warned = true;
		}
	}
	drain->thorough = false;
	drain->active = drain->active || drain->tools.batches != batches;
	return result != 0 ? result : drain->failure;
}

static int drain_fail(const struct ktr_drain *drain, int result,
		      struct ktr_error *error)
{
	if (result >= 0)
		return result;
	return ktr_fail(error, result, "cannot read %s: %s",
			ktr_source_path(drain->source), strerror(-result));
}

/* The turns that an image's largest ring needs to be read whole. */
static uint32_t image_turns(const struct ktr_image_reader *image)
{
	uint64_t turns = 0;

	for (uint32_t i = 0; i < image->header.ring_count; i++) {
		const struct ktr_ring_state *state = &image->states[i];
		const uint64_t held =
			KTR_HEAD_NUMBER(state->head) - ktr_ring_oldest(state);

		if (held / KTR_TURN_BLOCKS + 2 > turns)
			turns = held / KTR_TURN_BLOCKS + 2;
	}
	return turns < TURNS_MAX ? (uint32_t)turns : TURNS_MAX;
}

static uint32_t drain_turns(const struct ktr_drain *drain)
{
	const struct watched_image *image;
	const struct watched_file *file;
	uint32_t most = 0;

	TAILQ_FOREACH(file, &drain->files, link) {
		TAILQ_FOREACH(image, &file->reading, link) {
			const uint32_t turns = image_turns(&image->scan.image);

			most = turns > most ? turns : most;
		}
	}
	return most;
}

int ktr_drain_once(struct ktr_drain *drain, struct ktr_error *error)
{
	uint32_t turns;
	int result;

	drain->thorough = drain->relist = true;
	result = drain_sweep(drain);
	for (turns = drain_turns(drain);
	     result == 0 && drain->more && turns > 0; turns--)
		result = drain_sweep(drain);
	return drain_fail(drain, result, error);
}

/*
 * Reads once more, and marks each live stream as detached. Without that mark, a
 * reader of the store could not tell an orderly stop from a panic.
 */
static int drain_detach(struct ktr_drain *drain, struct ktr_error *error)
{
	int result = ktr_drain_once(drain, error);
	struct watched_file *file;

	TAILQ_FOREACH(file, &drain->files, link)
		if (result == 0 && drain->tools.owns_files)
			result = drain_fail(
				drain, ktr_watched_file_detach(drain, file),
				error);
	return result;
}

static int drain_sweep_and_report(void *context, struct ktr_sweep *sweep)
{
	struct ktr_drain *drain = context;
	const uint64_t events = drain->tools.events;
	const int result = drain_sweep(drain);

	sweep->now_ns = drain->now_ns;
	sweep->events = drain->tools.events - events;
	sweep->active = drain->active;
	sweep->more = drain->more;
	sweep->behind = drain->tools.behind;
	sweep->files_to_remove = ktr_atomic_load(&drain->stored) != NULL;
	return result;
}

int ktr_drain_follow(struct ktr_drain *drain, struct ktr_error *error)
{
	const int result = ktr_follower_run(&drain->follower,
					    drain_sweep_and_report, drain);

	return result != 0 ? drain_fail(drain, result, error)
			   : drain_detach(drain, error);
}

struct ktr_follower *ktr_drain_follower(struct ktr_drain *drain)
{
	return &drain->follower;
}

void ktr_drain_stop(struct ktr_drain *drain)
{
	ktr_follower_stop(&drain->follower);
}

void ktr_drain_stored(struct ktr_drain *drain, const uint8_t id[KTR_ID_BYTES])
{
	struct stored_stream *stored = malloc(sizeof(*stored));

	/* If memory is short, the file stays until the caps remove it. */
	if (stored == NULL)
		return;
	memcpy(stored->id, id, KTR_ID_BYTES);
	do
		stored->next = ktr_atomic_load(&drain->stored);
	while (!ktr_atomic_cas(&drain->stored, stored->next, stored));
}
