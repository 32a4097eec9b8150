/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Indexing opens each segment in turn and keeps its index entries as extents.
 * The daemon may be writing and deleting files meanwhile, so a file that has
 * gone is no error, and the "expired" file, which accounts for deleted ones, is
 * read last.
 */
#include "proto/query/origin_index.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proto/filter/filter.h"
#include "proto/query/coverage.h"

/* How much of a file a client that resumes has had. */
struct resumed {
	bool some;	 /* it has a cursor that covers one of the streams */
	bool all;	 /* it has such a cursor for each */
	bool likely_all; /* or else the stream is old enough to have been pruned
			  */
};

static struct resumed request_has(const struct ktr_request *request,
				  const struct ktr_ledger_set *cursors)
{
	const bool resumes = request->resume != NULL;
	struct resumed has = { .all = resumes, .likely_all = resumes };
	struct ktr_ledger_set_walk walk = { 0 };

	while (resumes && ktr_ledger_set_next(cursors, &walk)) {
		const struct ktr_account *have = ktr_ledger_set_account(
			request->resume, walk.origin, walk.account->stream.id);
		const bool covers = ktr_account_reaches(have, walk.account);

		has.some |= have && covers;
		has.all &= covers;
		has.likely_all &=
			covers ||
			(!have &&
			 ktr_account_before(walk.account, request->resume_ns));
	}
	return has;
}

/* A client that has had some of a later file has had these too. */
static void reader_drop_likely_had(struct ktr_origin_reader *reader)
{
	while (reader->extent_count &&
	       reader->extents[reader->extent_count - 1].likely_had)
		reader->extent_count--;
}

static int reader_add_extents(struct ktr_origin_reader *reader, uint64_t number,
			      struct ktr_segment_reader *file,
			      const struct ktr_index_entry *entries,
			      size_t count, bool likely_had, bool seamless)
{
	struct ktr_extent *extents;

	if (!count)
		return 0;
	extents = reallocarray(reader->extents, reader->extent_count + count,
			       sizeof(*extents));
	if (!extents)
		return -ENOMEM;
	reader->extents = extents;
	for (size_t i = 0; i < count; i++) {
		struct ktr_extent *extent = &extents[reader->extent_count++];

		*extent = (struct ktr_extent){
			.entry = entries[i],
			.segment = number,
			.likely_had = likely_had,
			.growing = !ktr_segment_sealed(file),
			.ends_segment = i + 1 == count,
			.seamless = seamless,
		};
		/* Read from the start, so that earlier damage is found. */
		if (i == 0)
			extent->entry.offset = 0;
	}
	return 0;
}

/*
 * Notes where a file's streams end. An unsealed file was scanned for its index
 * already, and is not read again.
 */
static int reader_note_cursors(const struct ktr_origin_reader *reader,
			       struct ktr_segment_reader *file,
			       struct ktr_ledger_set *cursors,
			       struct ktr_error *error)
{
	struct ktr_ledger *ledger;

	if (!ktr_segment_sealed(file))
		return ktr_ledger_set_note_ledger(
			cursors, reader->origin.text,
			ktr_segment_index_cursors(file));
	ledger = ktr_ledger_set_get(cursors, reader->origin.text);
	return ledger ? ktr_segment_cursors(file, ledger, error) : -ENOMEM;
}

/* Returns the time up to which a client that resumes has had this origin. */
static int64_t reader_resumes_at(const struct ktr_origin_reader *reader,
				 const struct ktr_request *request)
{
	struct ktr_ledger_set_walk walk = { 0 };
	int64_t time_ns = request->resume_ns;

	while (ktr_ledger_set_next(request->resume, &walk))
		if (walk.account->last_ns > time_ns &&
		    (reader->single_file ||
		     !strcmp(walk.origin, reader->origin.text)))
			time_ns = walk.account->last_ns;
	return time_ns;
}

/*
 * Adds a gap for the streams that the store has stopped listing. A client that
 * resumes has had some of them or, if they are old enough, all.
 */
static int reader_add_forgotten(struct ktr_origin_reader *reader,
				const struct ktr_segment_reader *file,
				const struct ktr_request *request,
				struct ktr_ledger_set *held)
{
	const struct ktr_segment_header *header = ktr_segment_header(file);
	struct ktr_batch *gap;
	int status;

	if (!header->forgotten.events ||
	    (request->resume &&
	     header->forgotten.last_ns <= reader_resumes_at(reader, request)))
		return 0;
	status = ktr_segment_forgotten(&gap, header, !request->resume);
	if (status)
		return status;
	status =
		ktr_batch_queue_add(&reader->expired, reader->origin.text, gap);
	return status ? status
		      : ktr_ledger_set_note(held, reader->origin.text, gap);
}

/* Omits none for a request that is sure to read every segment. */
static int reader_hold_cursors(struct ktr_origin_reader *reader,
			       const struct ktr_segment_reader *file,
			       const struct ktr_request *request,
			       const struct ktr_ledger_set *cursors,
			       struct ktr_ledger_set *held)
{
	const char *origin = reader->origin.text;
	const struct ktr_ledger *ledger = ktr_ledger_set_get(held, origin);
	struct ktr_indexed *indexed;

	if (request->every_stream || reader->single_file || reader->is_side ||
	    !ktr_segment_sealed(file) ||
	    (request->count == KTR_VIEW_ALL && !request->resume &&
	     ktr_filter_since(request->filter) == INT64_MIN &&
	     ktr_filter_until(request->filter) == INT64_MAX))
		return ktr_ledger_set_note_all(held, cursors);
	if (!reader->indexed)
		reader->indexed =
			calloc(reader->segment_count, sizeof(*reader->indexed));
	if (!reader->indexed || !ledger)
		return -ENOMEM;
	indexed = &reader->indexed[reader->segments_indexed - 1];
	indexed->streams_before = ktr_ledger_streams(ledger);
	return ktr_omission_note(held, origin,
				 ktr_ledger_set_find(cursors, origin),
				 request->needed, &indexed->omitted);
}

/*
 * True if a file's rings begin where `held` has them, and have no holes after
 * that. Only `held` can say later where an unsealed file ended, so it must be
 * the last.
 */
static bool reader_is_seamless(const struct ktr_origin_reader *reader,
			       const struct ktr_segment_reader *file,
			       const struct ktr_ledger_set *cursors,
			       const struct ktr_ledger_set *held)
{
	struct ktr_ledger_set_walk walk = { 0 };
	uint64_t starts;

	if (reader->overlap || !ktr_segment_unbroken(file, &starts) ||
	    (!ktr_segment_sealed(file) &&
	     reader->segments_indexed < reader->segment_count))
		return false;
	while (ktr_ledger_set_next(cursors, &walk)) {
		const struct ktr_account *before = ktr_ledger_set_account(
			held, walk.origin, walk.account->stream.id);

		for (uint32_t i = 0; i < walk.account->ring_count; i++)
			starts -= ktr_account_seq(
				before,
				ktr_account_position(walk.account, i).ring);
	}
	return starts == 0 || reader->single_file;
}

/* The members of a cut are all sealed, so this one has lost its end. */
static int reader_note_cut_short(struct ktr_origin_reader *reader,
				 struct ktr_batch_queue *out)
{
	struct ktr_error line;

	reader->holes = KTR_LOSS_DAMAGED;
	reader->gap_pending = true;
	ktr_fail(&line, -EBADMSG,
		 "%s: the part of host %s is cut short or damaged",
		 reader->path, reader->origin.text);
	return ktr_batch_queue_notice(out, line.text);
}

static int reader_index_segment(struct ktr_origin_reader *reader,
				uint64_t number,
				const struct ktr_request *request,
				struct ktr_ledger_set *held,
				struct ktr_batch_queue *out,
				struct ktr_error *error)
{
	struct ktr_ledger_set cursors = { 0 };
	struct ktr_segment_reader *file;
	const struct ktr_index_entry *entries;
	struct resumed has;
	bool seamless;
	size_t count;
	int status =
		ktr_origin_reader_open_segment(reader, number, &file, error);

	if (status)
		return status;
	status = ktr_segment_index(file, &entries, &count, error);
	reader->end = (struct ktr_store_pos){
		number, !status && count ? entries[count - 1].end_offset : 0
	};
	if (!status)
		status = reader_note_cursors(reader, file, &cursors, error);
	seamless = !status && reader_is_seamless(reader, file, &cursors, held);
	if (!status)
		status = reader_hold_cursors(reader, file, request, &cursors,
					     held);
	if (!status && reader->overlap && !reader->is_side)
		status = ktr_side_overlap_note(
			reader->overlap, number,
			ktr_ledger_set_find(&cursors, reader->origin.text));
	if (!status && count)
		ktr_ledger_put_lead(
			ktr_ledger_set_find(held, reader->origin.text),
			ktr_segment_lead(file));
	if (!status)
		status = reader_add_forgotten(reader, file, request, held);
	if (!status && reader->member.bytes && !ktr_segment_sealed(file))
		status = reader_note_cut_short(reader, out);
	has = request_has(request, &cursors);
	if (has.some)
		reader_drop_likely_had(reader);
	if (!status && !has.all)
		status = reader_add_extents(reader, number, file, entries,
					    count, has.likely_all, seamless);
	ktr_ledger_set_clear(&cursors);
	ktr_segment_close(file);
	return status;
}

static void reader_drop_through(struct ktr_origin_reader *reader,
				uint64_t number)
{
	size_t kept = 0;

	for (size_t i = 0; i < reader->extent_count; i++)
		if (reader->extents[i].segment > number)
			reader->extents[kept++] = reader->extents[i];
	reader->extent_count = kept;
}

/*
 * Reads the "expired" file. It comes last, so that it covers whatever retention
 * removed while the other files were read.
 */
static int reader_index_expired(struct ktr_origin_reader *reader,
				const struct ktr_request *request,
				struct ktr_ledger_set *held,
				struct ktr_error *error)
{
	const char *origin = reader->origin.text;
	struct ktr_segment_reader *file;
	struct ktr_item item;
	int status = ktr_origin_reader_open_segment(reader, 0, &file, error);

	if (status)
		return status;
	reader_drop_through(reader, ktr_segment_header(file)->expired_through);
	status = reader_add_forgotten(reader, file, request, held);
	while (!status && (status = ktr_segment_next(file, &item, error)) > 0) {
		status = ktr_batch_queue_add(&reader->expired, origin,
					     item.batch);
		if (!status && item.batch)
			status = ktr_ledger_set_note(held, origin, item.batch);
	}
	ktr_segment_close(file);
	return status;
}

/*
 * Lists the expired streams before the others, since the order of the accounts
 * numbers the boots. Any failure is met again when the file is read last.
 */
static void reader_list_expired(const struct ktr_origin_reader *reader,
				struct ktr_ledger_set *held)
{
	struct ktr_segment_reader *file;
	struct ktr_error ignored;
	struct ktr_item item;
	int status = 0;

	if (ktr_origin_reader_open_segment(reader, 0, &file, &ignored))
		return;
	while (!status && ktr_segment_next(file, &item, &ignored) > 0) {
		if (item.batch)
			status = ktr_ledger_set_note(held, reader->origin.text,
						     item.batch);
		ktr_batch_unref(item.batch);
	}
	ktr_segment_close(file);
}

int ktr_origin_reader_index(struct ktr_origin_reader *reader,
			    const struct ktr_request *request,
			    struct ktr_ledger_set *held,
			    struct ktr_batch_queue *out,
			    struct ktr_error *error)
{
	const bool more = reader->segments_indexed < reader->segment_count;
	/* What a side store has let expire is no loss: it comes in order. */
	const bool expires = !reader->single_file && !reader->is_side;
	int status = 0;

	if (reader->is_side)
		held = &reader->overlap->ahead;
	if (more && !reader->segments_indexed && expires)
		reader_list_expired(reader, held);
	if (more)
		status = reader_index_segment(
			reader, reader->segments[reader->segments_indexed++],
			request, held, out, error);
	else if (expires)
		status = reader_index_expired(reader, request, held, error);
	if (!reader->single_file && status == -ENOENT)
		status = 0;
	if (!reader->single_file && (status == -EILSEQ || status == -EIO)) {
		reader->holes = KTR_LOSS_DAMAGED;
		reader->gap_pending = true;
		status = ktr_batch_queue_notice(out, error->text);
	}
	if (!status && !more && reader->overlap && !reader->is_side)
		status = ktr_side_overlap_settle(reader->overlap, held);
	return status ? status : more;
}

/* Keeps those from `always` on, and those from `first` on that meet the times.
 */
static void reader_select(struct ktr_origin_reader *reader, size_t first,
			  size_t always, int64_t since_ns, int64_t until_ns)
{
	bool skipped = first > 0;
	size_t kept = 0;

	for (size_t i = first; i < reader->extent_count; i++) {
		struct ktr_extent extent = reader->extents[i];

		if (i < always && (extent.entry.last_ns < since_ns ||
				   extent.entry.first_ns > until_ns)) {
			skipped = true;
			continue;
		}
		extent.after_skip |= skipped;
		skipped = false;
		reader->extents[kept++] = extent;
	}
	reader->extent_count = kept;
}

void ktr_origin_reader_narrow(struct ktr_origin_reader *reader,
			      int64_t since_ns, int64_t until_ns)
{
	reader_select(reader, 0, SIZE_MAX, since_ns, until_ns);
}

void ktr_origin_reader_keep_newest(struct ktr_origin_reader *reader,
				   size_t before, int64_t start_ns)
{
	const size_t counted = reader->extent_count - reader->extents_counted;

	reader_select(reader, counted > before ? counted - before : 0, counted,
		      start_ns, INT64_MAX);
}

void ktr_origin_reader_omitted(const struct ktr_origin_reader *reader,
			       struct ktr_omission *sum)
{
	for (size_t i = 0; reader->indexed && i < reader->segment_count; i++)
		ktr_omission_add(sum, reader->indexed[i].omitted);
}

static int extent_compare(const void *number, const void *extent)
{
	const uint64_t a = *(const uint64_t *)number;
	const uint64_t b = ((const struct ktr_extent *)extent)->segment;

	return (a > b) - (a < b);
}

static bool reader_must_restore(const struct ktr_origin_reader *reader,
				size_t index)
{
	return reader->indexed && reader->indexed[index].omitted.horizon_ns &&
	       reader->extent_count &&
	       bsearch(&reader->segments[index], reader->extents,
		       reader->extent_count, sizeof(*reader->extents),
		       extent_compare);
}

/* Empties the origin's ledger, so that it can be filled again in order. */
static int reader_set_aside(struct ktr_origin_reader *reader,
			    struct ktr_ledger *ledger)
{
	const struct ktr_account *account = NULL;

	reader->set_aside = ktr_ledger_clone(ledger);
	if (!reader->set_aside)
		return -ENOMEM;
	while ((account = ktr_ledger_next(reader->set_aside, account)))
		ktr_ledger_forget(ledger, account->stream.id);
	return 0;
}

/* Returns the streams that were set aside to `held`, up to so many in all. */
static int reader_put_back(struct ktr_origin_reader *reader,
			   struct ktr_ledger_set *held, size_t streams)
{
	const struct ktr_account *account;
	int status = 0;

	while (!status && reader->set_aside &&
	       reader->streams_put_back < streams &&
	       (account = ktr_ledger_next(reader->set_aside, NULL))) {
		const struct ktr_stream stream = account->stream;

		status = ktr_ledger_set_note_account(held, reader->origin.text,
						     account);
		ktr_ledger_forget(reader->set_aside, stream.id);
		reader->streams_put_back++;
	}
	return status;
}

int ktr_origin_reader_restore(struct ktr_origin_reader *reader,
			      struct ktr_ledger_set *held,
			      struct ktr_error *error)
{
	struct ktr_ledger *ledger =
		ktr_ledger_set_find(held, reader->origin.text);
	struct ktr_segment_reader *file;
	size_t index = reader->segments_restored;
	int status;

	while (index < reader->segment_count &&
	       !reader_must_restore(reader, index))
		index++;
	if (index == reader->segment_count)
		return reader_put_back(reader, held, SIZE_MAX);
	reader->segments_restored = index + 1;
	status = reader->set_aside ? 0 : reader_set_aside(reader, ledger);
	if (!status)
		status = reader_put_back(reader, held,
					 reader->indexed[index].streams_before);
	if (!status)
		status = ktr_origin_reader_open_segment(
			reader, reader->segments[index], &file, error);
	/* Retention has taken the file, and with it the size of the gap. */
	if (status == -ENOENT) {
		error->text[0] = '\0';
		reader->holes = KTR_LOSS_EXPIRED;
		reader->gap_pending = true;
		return 1;
	}
	if (status)
		return status;
	reader->indexed[index].omitted = (struct ktr_omission){ 0 };
	status = ktr_segment_cursors(file, ledger, error);
	ktr_segment_close(file);
	return status ? status : 1;
}
