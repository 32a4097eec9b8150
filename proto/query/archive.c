/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An archive passes through these phases in order:
 *
 *   index   ktr_archive_prepare reads one file's index in each call.
 *   search  Only if the request has a count. Extents are counted, last
 *           written first, until they hold enough events; older are dropped.
 *   restore Only if indexing has omitted cursors. This and the search are then
 *           part of ktr_archive_prepare, since they complete `held`.
 *   start   Each reader takes the resume point and emits what has expired.
 *   read    Each call reads one extent, from the reader that is furthest
 *           behind in time, until none is left. It skips an extent whose
 *           contents the filter rules out.
 */
#include "proto/query/archive_internal.h"

#include <errno.h>
#include <string.h>

#include "proto/filter/filter.h"
#include "proto/query/merge.h"
#include "proto/query/origin_index.h"

static void archive_narrow(struct ktr_archive *archive)
{
	for (size_t i = 0; i < archive->reader_count; i++)
		ktr_origin_reader_narrow(&archive->readers[i],
					 archive->since_ns, archive->until_ns);
	archive->narrowed = true;
	archive->events_wanted =
		ktr_request_count(archive->request, archive->held);
	archive->searching = archive->events_wanted != KTR_VIEW_ALL;
	archive->restoring = ktr_archive_omitted(archive).horizon_ns != 0;
}

static int archive_seek(struct ktr_archive *archive,
			const struct ktr_origin_reader *reader,
			const struct ktr_extent *extent,
			struct ktr_error *error)
{
	if (!archive->file || archive->file_owner != reader ||
	    archive->file_segment != extent->segment) {
		struct ktr_segment_reader *file;
		int status;

		archive_close_file(archive);
		status = ktr_origin_reader_open_segment(reader, extent->segment,
							&file, error);
		if (status)
			return status;
		archive->file = file;
		archive->file_owner = reader;
		archive->file_segment = extent->segment;
	}
	ktr_segment_seek(archive->file, extent->entry.offset);
	return 0;
}

/* True for a batch that was written after the cursors were read. */
static bool archive_postdates(const struct ktr_archive *archive,
			      const struct ktr_origin_reader *reader,
			      const struct ktr_batch *batch)
{
	const struct ktr_account *account = ktr_origin_reader_cursor(
		reader, archive->held, batch->stream.id);

	for (uint32_t i = 0; i < batch->run_count; i++)
		if (batch->runs[i].end_seq >
		    ktr_account_seq(account, batch->runs[i].ring))
			return true;
	return false;
}

/*
 * Appends one item of a file. While the search counts events, batches bypass
 * the ledger, because they will be read again.
 */
static int archive_take(struct ktr_archive *archive,
			struct ktr_origin_reader *reader,
			const struct ktr_extent *extent,
			const struct ktr_item *item,
			struct ktr_batch_queue *out)
{
	struct ktr_batch *batch = NULL;
	int status = 0;

	if (!item->batch)
		return archive->searching
			       ? 0
			       : ktr_origin_reader_damaged(reader, item, out);
	if (extent->growing && archive_postdates(archive, reader, item->batch))
		return 0;
	if (reader->is_side)
		status = ktr_side_overlap_trim(reader->overlap, item->batch,
					       &batch);
	else
		batch = ktr_batch_ref(item->batch);
	if (status || !batch)
		return status;
	if (archive->searching)
		return ktr_batch_queue_add(out, reader->origin.text, batch);
	status = ktr_origin_reader_admit(reader, batch, out);
	ktr_batch_unref(batch);
	return status;
}

/* Forgives a file that retention has removed since its index was read. */
static int archive_note_expiry(struct ktr_origin_reader *reader, int status,
			       struct ktr_error *error)
{
	if (status != -ENOENT || reader->single_file)
		return status;
	error->text[0] = '\0';
	reader->holes = reader->is_side ? KTR_LOSS_PENDING : KTR_LOSS_EXPIRED;
	reader->skipping = false;
	return 0;
}

/* Appends an extent's batches: admitted, unless they are only to be counted. */
static int archive_load(struct ktr_archive *archive,
			struct ktr_origin_reader *reader,
			const struct ktr_extent *extent,
			struct ktr_batch_queue *out, struct ktr_error *error)
{
	const uint64_t end = extent->entry.end_offset;
	struct ktr_item item = { 0 };
	int status = archive_seek(archive, reader, extent, error);

	if (status)
		return archive_note_expiry(reader, status, error);
	while (!status && item.next.offset < end) {
		status = ktr_segment_next(archive->file, &item, error);
		if (status <= 0)
			break;
		status = item.at.offset < end ? archive_take(archive, reader,
							     extent, &item, out)
					      : 0;
		ktr_batch_unref(item.batch);
	}
	return status;
}

/* Takes an extent's matching events off the number that is still wanted. */
static int archive_count(struct ktr_archive *archive,
			 struct ktr_origin_reader *reader,
			 const struct ktr_extent *extent,
			 struct ktr_error *error)
{
	struct ktr_batch_queue stored = { 0 }, passed = { 0 };
	int status = archive_load(archive, reader, extent, &stored, error);

	if (!status)
		status = ktr_request_filter(archive->request, &stored, &passed,
					    error);
	for (const struct ktr_queued_batch *queued = passed.first; queued;
	     queued = queued->next) {
		const uint64_t events = queued->batch->tally.events;

		archive->events_wanted -= events < archive->events_wanted
						  ? events
						  : archive->events_wanted;
	}
	ktr_batch_queue_clear(&stored);
	ktr_batch_queue_clear(&passed);
	return status;
}

/* Turns a time of an origin into one that compares with other origins'. */
static int64_t archive_time(const struct ktr_archive *archive,
			    const char *origin, int64_t time_ns)
{
	return ktr_time_clamp(time_ns) -
	       ktr_ledger_lead(ktr_ledger_set_find(archive->held, origin));
}

/* Returns the last extent of a reader that has not been counted, or NULL. */
static const struct ktr_extent *
reader_uncounted(const struct ktr_origin_reader *reader)
{
	const size_t left = reader->extent_count - reader->extents_counted;

	return left ? &reader->extents[left - 1] : NULL;
}

/* Returns the reader whose last uncounted extent ends latest, or NULL. */
static struct ktr_origin_reader *
archive_newest(const struct ktr_archive *archive)
{
	struct ktr_origin_reader *newest = NULL;
	int64_t newest_ns = 0;

	for (size_t i = 0; i < archive->reader_count; i++) {
		struct ktr_origin_reader *reader = &archive->readers[i];
		const struct ktr_extent *extent = reader_uncounted(reader);
		int64_t last_ns;

		if (!extent)
			continue;
		last_ns = archive_time(archive, reader->origin.text,
				       extent->entry.last_ns);
		if (!newest || last_ns > newest_ns) {
			newest = reader;
			newest_ns = last_ns;
		}
	}
	return newest;
}

/*
 * Counts one more extent. An origin's are counted from the last one written,
 * whatever their times, since its clock may have been stepped back.
 */
static int archive_search(struct ktr_archive *archive, struct ktr_error *error)
{
	struct ktr_origin_reader *reader = archive_newest(archive);

	if (archive->events_wanted && reader) {
		const struct ktr_extent *extent = reader_uncounted(reader);
		const int64_t first_ns = archive_time(
			archive, reader->origin.text, extent->entry.first_ns);

		reader->extents_counted++;
		if (first_ns < archive->counted_ns)
			archive->counted_ns = first_ns;
		if (!ktr_filter_contents(archive->request->filter,
					 &extent->entry.contents))
			return 0;
		return archive_count(archive, reader, extent, error);
	}
	archive->searching = false;
	if (archive->events_wanted)
		return 0;
	archive->newest_ns = archive->counted_ns;
	for (size_t i = 0; i < archive->reader_count; i++) {
		reader = &archive->readers[i];
		ktr_origin_reader_keep_newest(
			reader, KTR_ARCHIVE_LOOKAHEAD_EXTENTS,
			ktr_place_add(
				archive->newest_ns,
				ktr_ledger_lead(ktr_ledger_set_find(
					archive->held, reader->origin.text))));
	}
	return 0;
}

struct ktr_omission ktr_archive_omitted(const struct ktr_archive *archive)
{
	struct ktr_omission sum = { 0 };

	for (size_t i = 0; i < archive->reader_count; i++)
		ktr_origin_reader_omitted(&archive->readers[i], &sum);
	return sum;
}

int ktr_archive_prepare(struct ktr_archive *archive,
			struct ktr_batch_queue *out, struct ktr_error *error)
{
	int status;

	if (archive->readers_indexed < archive->reader_count) {
		status = ktr_origin_reader_index(
			&archive->readers[archive->readers_indexed],
			archive->request, archive->held, out, error);
		if (status < 0)
			return status;
		error->text[0] = '\0';
		archive->readers_indexed += status == 0;
		return 1;
	}
	if (!archive->narrowed)
		archive_narrow(archive);
	if (!archive->restoring ||
	    archive->readers_restored == archive->reader_count)
		return 0;
	if (archive->searching) {
		status = archive_search(archive, error);
	} else {
		status = ktr_origin_reader_restore(
			&archive->readers[archive->readers_restored],
			archive->held, error);
		archive->readers_restored += status == 0;
	}
	return status < 0 ? status : 1;
}

/*
 * Sets a reader's watermark from the extents ahead of it, and finishes the
 * reader after its last extent.
 */
static int archive_advance(struct ktr_archive *archive,
			   struct ktr_origin_reader *reader,
			   struct ktr_batch_queue *out)
{
	const size_t left = reader->extent_count - reader->extents_read;

	reader->watermark_ns = INT64_MAX;
	for (size_t i = 0; i < left && i < KTR_ARCHIVE_LOOKAHEAD_EXTENTS; i++) {
		const int64_t first_ns =
			reader->extents[reader->extents_read + i]
				.entry.first_ns;

		if (first_ns < reader->watermark_ns)
			reader->watermark_ns = first_ns;
	}
	if (left)
		return 0;
	return ktr_origin_reader_finish(
		reader, archive->held,
		reader->extent_count && archive->until_ns == INT64_MAX, out);
}

/*
 * Starts a reader's ledger from what the client already has, so that those
 * events are dropped as repeats.
 */
static int archive_resume(const struct ktr_archive *archive,
			  struct ktr_origin_reader *reader)
{
	const struct ktr_request *request = archive->request;
	char *origin = reader->origin.text;
	struct ktr_origin_ledger ledger = {
		origin, ktr_ledger_set_find(archive->held, origin)
	};
	const struct ktr_ledger_set held = { &ledger, 1 };
	const int status = ktr_ledger_set_note_ledger(
		&reader->admitted, origin,
		ktr_ledger_set_find(request->resume, origin));

	return status ? status
		      : ktr_ledger_set_unprune(&reader->admitted, &held,
					       request->resume_ns);
}

static int archive_start(struct ktr_archive *archive,
			 struct ktr_origin_reader *reader,
			 struct ktr_batch_queue *out)
{
	struct ktr_queued_batch *queued;
	int status =
		archive->request->resume ? archive_resume(archive, reader) : 0;

	if (!status && reader->is_side)
		status = ktr_ledger_set_note_all(&reader->admitted,
						 &reader->overlap->in_order);
	while (!status && (queued = ktr_batch_queue_pop(&reader->expired))) {
		status = ktr_origin_reader_admit(reader, queued->batch, out);
		ktr_queued_batch_free(queued);
	}
	return status ? status : archive_advance(archive, reader, out);
}

/*
 * Each ring must come in order, so the side store waits until the store has
 * given all that it has of the same streams. Damage can show at its very end.
 */
static bool side_must_wait(const struct ktr_origin_reader *side)
{
	const struct ktr_origin_reader *reader = side + 1;

	return reader->extents_read < reader->extent_count &&
	       (reader->holes != KTR_LOSS_MISSING ||
		reader->extents[reader->extents_read].segment <=
			side->overlap->last_segment);
}

/* Returns the reader whose unread extents reach furthest back, or NULL. */
static struct ktr_origin_reader *
archive_oldest(const struct ktr_archive *archive)
{
	struct ktr_origin_reader *oldest = NULL;

	for (size_t i = 0; i < archive->reader_count; i++) {
		struct ktr_origin_reader *reader = &archive->readers[i];

		if (reader->extents_read < reader->extent_count &&
		    (!oldest || reader->watermark_ns < oldest->watermark_ns))
			oldest = reader;
	}
	return oldest;
}

/*
 * True if nothing in an extent matters to the request. After damage or expiry,
 * the next batches are needed to measure the loss.
 */
static bool archive_may_skip(const struct ktr_archive *archive,
			     const struct ktr_origin_reader *reader,
			     const struct ktr_extent *extent)
{
	const struct ktr_request *request = archive->request;

	return extent->seamless && reader->holes == KTR_LOSS_MISSING &&
	       !request->every_batch && !request->every_stream &&
	       !ktr_filter_contents(request->filter, &extent->entry.contents);
}

/* Moves a reader's ledger over what was skipped of this extent's segment. */
static int archive_catch_up(struct ktr_archive *archive,
			    struct ktr_origin_reader *reader,
			    const struct ktr_extent *extent,
			    struct ktr_batch_queue *out,
			    struct ktr_error *error)
{
	struct ktr_ledger *cursors;
	int status;

	if (extent->growing)
		return ktr_origin_reader_catch_up(
			reader,
			ktr_ledger_set_find(archive->held, reader->origin.text),
			out);
	status = archive_seek(archive, reader, extent, error);
	if (status)
		return archive_note_expiry(reader, status, error);
	cursors = ktr_ledger_new();
	status = cursors ? ktr_segment_cursors(archive->file, cursors, error)
			 : -ENOMEM;
	if (!status)
		status = ktr_origin_reader_catch_up(reader, cursors, out);
	ktr_ledger_free(cursors);
	return status;
}

static int archive_step(struct ktr_archive *archive,
			struct ktr_batch_queue *out, struct ktr_error *error)
{
	const struct ktr_extent *extent;
	struct ktr_origin_reader *reader;
	int status = 0;

	if (archive->readers_started < archive->reader_count)
		return archive_start(
			archive, &archive->readers[archive->readers_started++],
			out);
	reader = archive_oldest(archive);
	if (!reader)
		return 0;
	if (reader->is_side && side_must_wait(reader))
		reader++;
	extent = &reader->extents[reader->extents_read++];
	/* What was skipped on purpose must not show as a hole. */
	if (extent->after_skip) {
		ktr_ledger_set_clear(&reader->admitted);
		reader->joining = true;
		reader->skipping = false;
	}
	if (archive_may_skip(archive, reader, extent))
		reader->skipping = true;
	else
		status = archive_load(archive, reader, extent, out, error);
	if (!status && reader->skipping && extent->ends_segment)
		status = archive_catch_up(archive, reader, extent, out, error);
	return status ? status : archive_advance(archive, reader, out);
}

static bool archive_wants(const struct ktr_archive *archive, const char *origin,
			  const struct ktr_batch *batch)
{
	return (ktr_batch_shows(batch) || ((archive->request->every_stream ||
					    archive->request->for_scan) &&
					   batch->end)) &&
	       batch->last_ns >= archive->since_ns &&
	       (archive->newest_ns == INT64_MIN ||
		archive_time(archive, origin, batch->last_ns) >=
			archive->newest_ns);
}

/* Filters the batches, and passes on those that have something to show. */
static int archive_pass(const struct ktr_archive *archive,
			struct ktr_batch_queue *read,
			struct ktr_batch_queue *out, struct ktr_error *error)
{
	struct ktr_batch_queue passed = { 0 };
	struct ktr_queued_batch *queued;
	const int status =
		ktr_request_filter(archive->request, read, &passed, error);

	while ((queued = ktr_batch_queue_pop(&passed))) {
		const struct ktr_batch *batch = queued->batch;

		/* A view's indexes need to know which rings are ALQ's. */
		if (!batch || archive->request->every_batch ||
		    (archive->request->without_alq &&
		     ktr_batch_has_alq(batch)) ||
		    archive_wants(archive, queued->text, batch))
			ktr_batch_queue_push(out, queued);
		else
			ktr_queued_batch_free(queued);
	}
	return status;
}

int ktr_archive_read(struct ktr_archive *archive, struct ktr_batch_queue *out,
		     struct ktr_error *error)
{
	struct ktr_batch_queue read = { 0 };
	const struct ktr_origin_reader *oldest;
	int status;

	if (archive->searching) {
		status = archive_search(archive, error);
		return status ? status : 1;
	}
	status = archive_step(archive, &read, error);
	if (!status)
		status = archive_pass(archive, &read, out, error);
	ktr_batch_queue_clear(&read);
	if (status || archive->readers_started < archive->reader_count)
		return status ? status : 1;
	oldest = archive_oldest(archive);
	archive->watermark_ns = oldest ? oldest->watermark_ns : INT64_MAX;
	if (!oldest)
		archive_close_file(archive);
	return oldest != NULL;
}

int64_t ktr_archive_watermark(const struct ktr_archive *archive)
{
	return archive->watermark_ns;
}

struct ktr_store_pos ktr_archive_end(const struct ktr_archive *archive,
				     const char *origin, bool side)
{
	for (size_t i = 0; i < archive->reader_count; i++)
		if (archive->readers[i].is_side == side &&
		    !strcmp(archive->readers[i].origin.text, origin))
			return archive->readers[i].end;
	return (struct ktr_store_pos){ 0 };
}
