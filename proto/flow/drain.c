/* SPDX-License-Identifier: BSD-2-Clause */
#include "proto/flow/drain.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/reader/alq.h"
#include "kernel/reader/watch.h"
#include "kernel/user/os.h"
#include "kernel/user/reap.h"
#include "port.h"
#include "proto/flow/scan.h"

#define MILLISECOND_NS 1000000LL
/* While events come, the rings are read this often: it is a batch's age. */
#define PAUSE_US 3000
/* After this long without any, writers are asked to wake the reader. */
#define IDLE_AFTER_NS (40 * MILLISECOND_NS)
/* A writer that is killed wakes nobody. */
#define IDLE_SWEEP_MS 250
/* Sending a kernel's background at once would only make more of it. */
#define BACKGROUND_SWEEP_MS 1000
#define UNARMED_PAUSE_US 8000
#define PULSE_NS (100 * MILLISECOND_NS)
/* Rings take turns of this many blocks, so that none starves another. */
#define TURN_BLOCKS 128
/* Beyond this, files go although their store has not confirmed them. */
#define FINISHED_FILES_MAX 4096
#define UNBORN_NS (60000 * MILLISECOND_NS)
#define TURNS_MAX (KTR_ENTRIES_MAX / 32 / TURN_BLOCKS + 1)

enum watched_state {
	WATCHED_NEW,
	WATCHED_READING,
	WATCHED_FINISHED, /* read to its end */
	WATCHED_IGNORED,
};

struct watched {
	const char *name; /* first, as the key of the tree */
	enum watched_state state;
	bool listed;
	bool ending; /* its writer has begun to exit */
	bool orphan;
	uint64_t bytes; /* of a finished file */
	uint64_t marked;
	int64_t found_ns, pulse_ns;
	struct ktr_scan scan;
	TAILQ_ENTRY(watched) link;
};

struct stored {
	uint8_t id[KTR_ID_BYTES];
	struct stored *next;
};

struct ktr_drain {
	struct ktr_source *source;
	struct ktr_ledger *resume;
	struct ktr_drain_sink sink;
	TAILQ_HEAD(, watched) images;
	void *by_name;
	uint32_t finished_files;
	uint64_t finished_bytes;
	struct ktr_control control;
	uint64_t stray_id, strays[KTR_STRAYS];
	int64_t now_ns, pulse_ns;
	bool active, more, relist;
	int failure;
	/* From other threads. */
	uint32_t stopping;
	struct stored *stored;
	struct ktr_scan_tools tools;
};

int ktr_drain_new(struct ktr_drain **result, struct ktr_source *source,
		  const struct ktr_ledger *resume, unsigned int flags,
		  const struct ktr_drain_sink *sink, struct ktr_error *error)
{
	struct ktr_drain *drain = calloc(1, sizeof(*drain));

	if (drain != NULL) {
		TAILQ_INIT(&drain->images);
		drain->source = source;
		drain->sink = *sink;
		drain->tools.keeper = (flags & KTR_DRAIN_KEEPER) != 0;
		drain->relist = true;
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
	*result = drain;
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void watched_mark(const struct ktr_drain *drain, struct watched *watched)
{
	const uint64_t total = ktr_scan_total(&watched->scan);

	if (drain->tools.keeper && total != watched->marked)
		ktr_image_mark_stored(&watched->scan.image, total);
	watched->marked = total;
}

static void watched_forget(struct ktr_drain *drain, struct watched *watched)
{
	if (watched->state == WATCHED_READING) {
		watched_mark(drain, watched);
		ktr_scan_stop(&watched->scan);
	} else if (watched->state == WATCHED_FINISHED) {
		drain->finished_files--;
		drain->finished_bytes -= watched->bytes;
	}
	(void)tdelete(watched, &drain->by_name, compare_names);
	TAILQ_REMOVE(&drain->images, watched, link);
	free(watched);
}

static void watched_remove(struct ktr_drain *drain, struct watched *watched)
{
	ktr_watch_remove(drain->source, watched->name);
	/* If it cannot be removed, it must at least not be read again. */
	drain->finished_files--;
	drain->finished_bytes -= watched->bytes;
	watched->state = WATCHED_IGNORED;
}

static void drain_remove_stored(struct ktr_drain *drain)
{
	struct stored *stored =
		__atomic_exchange_n(&drain->stored, NULL, __ATOMIC_ACQUIRE);
	struct watched *watched;

	for (struct stored *next; stored != NULL; stored = next) {
		next = stored->next;
		TAILQ_FOREACH(watched, &drain->images, link)
			if (watched->state == WATCHED_FINISHED &&
			    memcmp(watched->scan.stream.id, stored->id,
				   KTR_ID_BYTES) == 0)
				watched_remove(drain, watched);
		free(stored);
	}
	TAILQ_FOREACH(watched, &drain->images, link) {
		if (!drain->tools.keeper || drain->finished_files <= 1 ||
		    (drain->finished_files <= FINISHED_FILES_MAX &&
		     drain->finished_bytes <= KTR_DEAD_BYTES_MAX))
			break;
		if (watched->state == WATCHED_FINISHED)
			watched_remove(drain, watched);
	}
}

void ktr_drain_free(struct ktr_drain *drain)
{
	if (drain == NULL)
		return;
	drain_remove_stored(drain);
	for (struct watched *watched = TAILQ_FIRST(&drain->images), *next;
	     watched != NULL; watched = next) {
		next = TAILQ_NEXT(watched, link);
		watched_forget(drain, watched);
	}
	ktr_encoder_free(drain->tools.encoder);
	ktr_ledger_free(drain->resume);
	free(drain);
}

static void drain_found(void *context, const char *name)
{
	struct ktr_drain *drain = context;
	struct watched *const *known =
		tfind(&name, &drain->by_name, compare_names);
	const size_t bytes = strlen(name) + 1;
	struct watched *watched;

	if (known != NULL) {
		(*known)->listed = true;
		return;
	}
	watched = calloc(1, sizeof(*watched) + bytes);
	if (watched != NULL)
		watched->name = memcpy(watched + 1, name, bytes);
	if (watched == NULL ||
	    tsearch(watched, &drain->by_name, compare_names) == NULL) {
		free(watched);
		drain->failure = -ENOMEM;
		return;
	}
	watched->listed = true;
	watched->found_ns = drain->now_ns;
	TAILQ_INSERT_TAIL(&drain->images, watched, link);
	drain->active = true;
}

static void drain_list(struct ktr_drain *drain)
{
	const int listed = ktr_watch_list(drain->source, drain->relist,
					  drain_found, drain);

	drain->relist = false;
	if (listed < 0)
		drain->failure = listed;
	if (listed <= 0)
		return;
	for (struct watched *watched = TAILQ_FIRST(&drain->images), *next;
	     watched != NULL; watched = next) {
		next = TAILQ_NEXT(watched, link);
		/* An open file is read to its end, even without a name. */
		if (!watched->listed && watched->state != WATCHED_READING)
			watched_forget(drain, watched);
		else
			watched->listed = false;
	}
}

/* A directory is cleared as a whole, even of processes that are idle or dead.
 */
static uint64_t control_clear_stamp(const struct ktr_control *control,
				    const struct ktr_image *header)
{
	const struct ktr_clearing *clearing = &control->clearing;

	if (header->start_ns > clearing->time_ns || clearing->time_ns == 0)
		return header->clear_stamp;
	return memcmp(clearing->boot_id, header->boot_id, KTR_ID_BYTES) == 0
		       ? clearing->stamps[header->clock]
		       : UINT64_MAX;
}

static void drain_warn(const struct ktr_drain *drain,
		       const struct ktr_error *error)
{
	if (drain->sink.warn != NULL)
		drain->sink.warn(drain->sink.context, error->text);
}

static void watched_open(struct ktr_drain *drain, struct watched *watched)
{
	const bool directory =
		ktr_source_kind(drain->source) == KTR_SOURCE_DIRECTORY;
	struct ktr_image_reader *image = &watched->scan.image;
	int status = ktr_watch_open(drain->source, watched->name,
				    drain->tools.keeper);
	char path[KTR_DIR_BYTES];
	struct ktr_error error;

	(void)snprintf(path, sizeof(path), "%s%s%s",
		       ktr_source_path(drain->source), directory ? "/" : "",
		       directory ? watched->name : "");
	if (status >= 0)
		status = ktr_image_open(image, status, path, &error);
	else
		(void)ktr_fail(&error, status, "cannot read %s: %s", path,
			       strerror(-status));
	if (status == 0) {
		ktr_scan_start(
			&watched->scan,
			ktr_ledger_find(drain->resume, image->header.id));
		watched->scan.clear_stamp =
			control_clear_stamp(&drain->control, &image->header);
		watched->state = WATCHED_READING;
	} else if (status == -EAGAIN) {
		/* Its writer died before it could record anything. */
		if (drain->tools.keeper &&
		    drain->now_ns - watched->found_ns > UNBORN_NS)
			ktr_watch_remove(drain->source, watched->name);
	} else if (status != -ENOENT) {
		if (watched->pulse_ns == 0)
			drain_warn(drain, &error);
		watched->pulse_ns = drain->now_ns;
		if (status == -EBADMSG || status == -ENOTSUP ||
		    status == -EINVAL)
			watched->state = WATCHED_IGNORED;
	}
}

static int watched_finish(struct ktr_drain *drain, struct watched *watched)
{
	struct ktr_scan *scan = &watched->scan;
	bool empty = ktr_scan_total(scan) == 0 && !scan->unreadable;
	struct stat status;
	int result;

	for (uint32_t i = 0; i < scan->image.header.ring_count; i++)
		empty = empty && scan->image.states[i].head == 0;
	result = empty ? 0 : ktr_scan_end(scan, &drain->tools);
	if (result != 0)
		return result;
	watched->bytes = fstat(scan->image.fd, &status) == 0
				 ? (uint64_t)status.st_blocks * 512
				 : 0;
	watched_mark(drain, watched);
	ktr_scan_stop(scan);
	watched->state = WATCHED_FINISHED;
	drain->finished_files++;
	drain->finished_bytes += watched->bytes;
	if (empty && drain->tools.keeper)
		watched_remove(drain, watched);
	return 0;
}

/* The directory's size counts if it was set after the process last looked. */
static uint32_t watched_entries(const struct ktr_drain *drain,
				const struct ktr_image *header)
{
	const uint32_t writes = drain->control.writes[KTR_TUNE_ENTRIES];

	return writes > header->entries_writes
		       ? (uint32_t)drain->control.numbers[KTR_TUNE_ENTRIES]
		       : header->entries;
}

/* A file must not be removed before the ALQ writer has found it. */
static bool watched_awaits_alq(struct ktr_drain *drain,
			       const struct watched *watched)
{
	return drain->tools.keeper && ktr_scan_awaits_alq(&watched->scan) &&
	       ktr_alq_is_at_work(drain->source);
}

static int watched_read(struct ktr_drain *drain, struct watched *watched)
{
	struct ktr_scan *scan = &watched->scan;
	int status;

	/* Death is tested first, so that what is read after it is final. */
	if (watched->ending || drain->now_ns - watched->pulse_ns >= PULSE_NS) {
		watched->orphan =
			watched->orphan || ktr_image_is_orphan(&scan->image);
		watched->pulse_ns = drain->now_ns;
		watched_mark(drain, watched);
	}
	status = ktr_image_refresh(&scan->image);
	if (status == -ENOMEM)
		return status;
	scan->unreadable = status != 0;
	if (scan->image.header.ended != 0 && !watched->ending)
		watched->ending = drain->active = true;
	scan->stream.entries = watched_entries(drain, &scan->image.header);
	status = scan->unreadable
			 ? 0
			 : ktr_scan_read(scan, &drain->tools, TURN_BLOCKS);
	if (status != 0)
		return status;
	if (!scan->unreadable && ktr_scan_has_more(scan))
		drain->more = true;
	else if (watched->orphan && !watched_awaits_alq(drain, watched))
		return watched_finish(drain, watched);
	return 0;
}

/* The directory's strays are a stream of their own, which holds only gaps. */
static int drain_strays(struct ktr_drain *drain)
{
	static const enum ktr_loss losses[KTR_STRAYS] = { KTR_LOSS_REAPED,
							  KTR_LOSS_NO_RING };
	struct ktr_stream stream = { .id = "--------strays",
				     .writer = KTR_WRITER_PROCESS,
				     .promises = KTR_PROMISE_ALL };
	struct ktr_run runs[KTR_STRAYS];
	struct ktr_batch *batch;
	uint32_t count = 0;
	int result;

	memcpy(stream.id, &drain->control.stray_id,
	       sizeof(drain->control.stray_id));
	for (uint32_t i = 0; i < KTR_STRAYS && drain->control.stray_id != 0;
	     i++) {
		const struct ktr_drop *stray = &drain->control.strays[i];

		if (drain->stray_id != drain->control.stray_id)
			drain->strays[i] = ktr_account_seq(
				ktr_ledger_find(drain->resume, stream.id), i);
		if (stray->count <= drain->strays[i] ||
		    stray->count > KTR_SEQ_MAX)
			continue;
		runs[count++] = (struct ktr_run){ .first_seq = drain->strays[i],
						  .end_seq = stray->count,
						  .loss_ns = stray->time_ns,
						  .ring = i,
						  .loss = losses[i] };
		drain->strays[i] = stray->count;
	}
	drain->stray_id = drain->control.stray_id;
	if (count == 0)
		return 0;
	result = ktr_batch_from_runs(&batch, &stream, runs, count, KTR_END_NONE,
				     runs[0].loss_ns);
	return result != 0 ? result : ktr_scan_deliver(&drain->tools, batch);
}

static void drain_renew(struct ktr_drain *drain)
{
	struct ktr_error notice;

	if (!ktr_watch_renew(drain->source, drain->tools.keeper))
		return;
	drain->relist = true;
	(void)ktr_fail(&notice, -ESTALE,
		       "ring directory %s was removed or emptied; reading the "
		       "new one",
		       ktr_source_path(drain->source));
	drain_warn(drain, &notice);
}

/* Gives every ring one turn. */
static int drain_sweep(struct ktr_drain *drain)
{
	const uint64_t batches = drain->tools.batches;
	struct watched *watched;
	int result = 0;

	drain->now_ns = ktr_os_time_ns(CLOCK_MONOTONIC);
	drain->active = drain->more = drain->tools.behind = false;
	if (drain->now_ns - drain->pulse_ns >= PULSE_NS) {
		drain->pulse_ns = drain->now_ns;
		drain_renew(drain);
		if (drain->tools.keeper)
			ktr_watch_keep(drain->source);
		ktr_watch_control(drain->source, &drain->control);
		result = drain_strays(drain);
	}
	drain_remove_stored(drain);
	drain_list(drain);
	TAILQ_FOREACH(watched, &drain->images, link) {
		if (watched->state == WATCHED_NEW)
			watched_open(drain, watched);
		if (watched->state == WATCHED_READING && result == 0)
			result = watched_read(drain, watched);
	}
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

/* The turns that the largest ring needs to be read whole. */
static uint32_t drain_turns(const struct ktr_drain *drain)
{
	const struct watched *watched;
	uint32_t turns = 0;

	TAILQ_FOREACH(watched, &drain->images, link) {
		const struct ktr_image_reader *image = &watched->scan.image;

		for (uint32_t i = 0; watched->state == WATCHED_READING &&
				     i < image->header.ring_count;
		     i++) {
			const struct ktr_ring_state *state = &image->states[i];
			const uint64_t held = KTR_HEAD_NUMBER(state->head) -
					      ktr_ring_oldest(state);

			if (held / TURN_BLOCKS + 2 > turns)
				turns = held / TURN_BLOCKS < TURNS_MAX
						? (uint32_t)(held /
							     TURN_BLOCKS) +
							  2
						: TURNS_MAX;
		}
	}
	return turns;
}

int ktr_drain_once(struct ktr_drain *drain, struct ktr_error *error)
{
	struct watched *watched;
	uint32_t turns;
	int result;

	TAILQ_FOREACH(watched, &drain->images, link)
		if (watched->state == WATCHED_READING)
			watched->pulse_ns = 0;
	drain->pulse_ns = 0;
	drain->relist = true;
	result = drain_sweep(drain);
	for (turns = drain_turns(drain);
	     result == 0 && drain->more && turns > 0; turns--)
		result = drain_sweep(drain);
	return drain_fail(drain, result, error);
}

/* Without this, a store could not tell an orderly stop from a panic. */
static int drain_leave(struct ktr_drain *drain, struct ktr_error *error)
{
	int result = ktr_drain_once(drain, error);
	struct watched *watched;

	TAILQ_FOREACH(watched, &drain->images, link)
		if (result == 0 && drain->tools.keeper &&
		    watched->state == WATCHED_READING)
			result = drain_fail(
				drain,
				ktr_scan_detach(&watched->scan, &drain->tools),
				error);
	return result;
}

int ktr_drain_follow(struct ktr_drain *drain, struct ktr_error *error)
{
	int64_t active_ns = 0, stirred_ns = 0;
	bool afresh = true;

	while (ktr_load_acquire(&drain->stopping) == 0) {
		const bool calm = ktr_watch_arm_lazily(drain->source);
		const bool idle = drain->now_ns - active_ns > IDLE_AFTER_NS;
		const bool armed = idle && ktr_watch_arm(drain->source, afresh);
		int result = drain_sweep(drain);

		if (result == 0 && drain->sink.swept != NULL)
			result = drain->sink.swept(drain->sink.context);
		if (result != 0)
			return drain_fail(drain, result, error);
		afresh = !armed || drain->active || drain->more;
		if (drain->active || drain->more)
			active_ns = drain->now_ns;
		if (!calm)
			stirred_ns = drain->now_ns;
		if (drain->more || (drain->tools.behind && drain->active) ||
		    ktr_load_acquire(&drain->stopping) != 0)
			continue;
		if (drain->active && drain->now_ns - stirred_ns > IDLE_AFTER_NS)
			ktr_watch_wait(drain->source, BACKGROUND_SWEEP_MS);
		else if (!afresh && ktr_load(&drain->stored) == NULL)
			ktr_watch_wait(drain->source, IDLE_SWEEP_MS);
		else
			(void)usleep(idle && !drain->active ? UNARMED_PAUSE_US
							    : PAUSE_US);
	}
	return drain_leave(drain, error);
}

void ktr_drain_stop(struct ktr_drain *drain)
{
	struct ktr_source *source = drain->source;

	ktr_store_release(&drain->stopping, 1);
	ktr_watch_wake(source);
}

void ktr_drain_stored(struct ktr_drain *drain, const uint8_t id[KTR_ID_BYTES])
{
	struct stored *stored = malloc(sizeof(*stored));

	/* Without the memory, the file stays until the cap takes it. */
	if (stored == NULL)
		return;
	memcpy(stored->id, id, KTR_ID_BYTES);
	do
		stored->next = ktr_load(&drain->stored);
	while (!ktr_cas(&drain->stored, stored->next, stored));
}
