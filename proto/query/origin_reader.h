/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An origin reader knows where in one origin's files each time is, and passes
 * that origin's batches through a ledger. The ledger drops repeats and turns
 * holes into gaps, which the reader blames on retention or damage when it has
 * met either. An archive has one for each origin, and a second for an origin
 * that has a folder in the side store.
 */
#ifndef KTR_QUERY_ORIGIN_READER_H
#define KTR_QUERY_ORIGIN_READER_H

#include "proto/query/omission.h"
#include "proto/query/request.h"
#include "proto/query/side_overlap.h"
#include "proto/store/layout.h"
#include "proto/store/members.h"

/* The part of a segment that one index entry covers. */
struct ktr_extent {
	struct ktr_index_entry entry;
	uint64_t segment;
	bool growing;	 /* the file was not sealed */
	bool likely_had; /* only its times say that a resuming client has it */
	bool after_skip; /* the extent before this one is not read */
	bool ends_segment;
	/* Its segment has no hole, so a hole there is only what was skipped. */
	bool seamless;
};

/* What indexing one segment left in `held`, and what it left out. */
struct ktr_indexed {
	size_t streams_before;
	struct ktr_omission omitted;
};

struct ktr_origin_reader {
	struct ktr_origin_name origin;
	char *path; /* the folder, or a single file */
	bool single_file;
	struct ktr_member member; /* of a single file; zeros for all of it */
	bool is_side;
	/* NULL, or shared by an origin's two readers. The side's one frees it.
	 */
	struct ktr_side_overlap *overlap;
	uint64_t *segments;
	size_t segment_count;
	size_t segments_indexed;
	struct ktr_indexed *indexed; /* one for each segment */
	size_t segments_restored;
	struct ktr_ledger *set_aside; /* to go back into `held`, in order */
	size_t streams_put_back;
	struct ktr_extent *extents; /* in the order written */
	size_t extent_count;
	struct ktr_store_pos end; /* of the batches that were indexed */
	struct ktr_batch_queue expired;
	/* The remaining fields are the state of reading. */
	size_t extents_counted; /* from the end, in a search for the newest */
	size_t extents_read;
	int64_t watermark_ns;
	struct ktr_ledger_set admitted;
	enum ktr_loss holes;
	bool joining;  /* a ring's first run has no hole before it */
	bool skipping; /* the index has ruled out an extent of this segment */
	bool gap_pending;  /* damage has not shown as a hole yet */
	int64_t damage_ns; /* the time of the last batch before the damage */
};

/* Fills a zeroed reader, which must be closed even if this fails. */
int ktr_origin_reader_open(struct ktr_origin_reader *reader, const char *path,
			   const char *origin, bool single_file,
			   struct ktr_error *error);
void ktr_origin_reader_close(struct ktr_origin_reader *reader);

/* Fails with -ENOENT if retention has removed the segment. */
int ktr_origin_reader_open_segment(const struct ktr_origin_reader *reader,
				   uint64_t number,
				   struct ktr_segment_reader **file,
				   struct ktr_error *error);

/* Where a stream ends in this reader's files, or NULL if they lack it. */
const struct ktr_account *
ktr_origin_reader_cursor(const struct ktr_origin_reader *reader,
			 const struct ktr_ledger_set *held,
			 const uint8_t id[KTR_ID_BYTES]);

/*
 * Appends a batch, as the ledger trims it, after a gap for any hole before it.
 */
int ktr_origin_reader_admit(struct ktr_origin_reader *reader,
			    struct ktr_batch *batch,
			    struct ktr_batch_queue *out);

/*
 * Ends `skipping` with the cursors at the segment's end. It appends a batch
 * without events for each stream that has moved or ended in what was skipped.
 */
int ktr_origin_reader_catch_up(struct ktr_origin_reader *reader,
			       const struct ktr_ledger *cursors,
			       struct ktr_batch_queue *out);

/* Appends a notice of damage, which the next holes are then blamed on. */
int ktr_origin_reader_damaged(struct ktr_origin_reader *reader,
			      const struct ktr_item *item,
			      struct ktr_batch_queue *out);

/*
 * Appends gaps for what damage or retention took, after the last extent.
 * `whole` says that the read went to the end, so that whatever `held` has
 * beyond it was lost.
 */
int ktr_origin_reader_finish(struct ktr_origin_reader *reader,
			     const struct ktr_ledger_set *held, bool whole,
			     struct ktr_batch_queue *out);

#endif
