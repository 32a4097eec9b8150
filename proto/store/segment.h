/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One segment file: the batches of one origin, in the order written.
 * docs/internals/file-format.md gives the bytes. One thread uses a reader or a
 * writer at a time. A file may be read while it is written, and after it is
 * deleted.
 */
#ifndef KTR_STORE_SEGMENT_H
#define KTR_STORE_SEGMENT_H

#include "proto/format/forgotten.h"
#include "proto/format/ledger.h"
#include "proto/format/origin.h"
#include "proto/store/io.h"
#include "proto/util/error.h"

#define KTR_SEGMENT_VERSION 2
#define KTR_SEGMENT_SUFFIX ".ktr"
#define KTR_SEGMENT_ORIGIN_BYTES (KTR_ORIGIN_MAX + 1)

/*
 * A position among an origin's files. Positions only rise as batches are
 * stored, and stay valid across restarts and retention. { 0, 0 } is before
 * everything.
 */
struct ktr_store_pos {
	uint64_t segment; /* the number in the file's name; 0 for a lone file */
	uint64_t offset;
};

/* Returns less than, equal to or more than zero, as strcmp does. */
int ktr_store_pos_compare(struct ktr_store_pos a, struct ktr_store_pos b);

/* What a reader found next. */
struct ktr_item {
	/* A new reference; or NULL, when `at` to `next` is damaged. */
	struct ktr_batch *batch;
	struct ktr_store_pos at;
	struct ktr_store_pos next; /* where to resume after it */
};

struct ktr_segment_header {
	char origin[KTR_SEGMENT_ORIGIN_BYTES]; /* empty if the header is lost */
	/* The rest is only in an origin's "expired" file. */
	uint64_t expired_through; /* the last segment deleted */
	uint64_t expired_offset;  /* where its batches ended, or 0 if unknown */
	uint64_t forgotten_streams;
	struct ktr_forgotten_sum forgotten;
	/* Where the forgotten streams end. */
	struct ktr_store_pos forgotten_end;
};

/*
 * Makes the gap for the streams that a header has forgotten, or sets *gap to
 * NULL if there are none. Pass `exact` only for a reader that has had none of
 * their events.
 */
int ktr_segment_forgotten(struct ktr_batch **gap,
			  const struct ktr_segment_header *header, bool exact);

/* The batches that start in [offset, end_offset) lie within these times. */
struct ktr_index_entry {
	uint64_t offset;
	uint64_t end_offset;
	int64_t first_ns;
	int64_t last_ns;
	/* Unknown if one has a gap or ALQ's events, which every reader needs.
	 */
	struct ktr_contents contents;
};

struct ktr_segment_reader;

/*
 * Fails with -ENOTSUP for a newer version, -EILSEQ for another kind of file
 * and -ENOENT for one that has gone. A file cut short in its header is empty.
 */
int ktr_segment_open(struct ktr_segment_reader **result, const char *path,
		     struct ktr_error *error);
void ktr_segment_close(struct ktr_segment_reader *reader);

const struct ktr_segment_header *
ktr_segment_header(const struct ktr_segment_reader *reader);
/* True if the segment had a sound seal when it was opened. */
bool ktr_segment_sealed(const struct ktr_segment_reader *reader);

/*
 * Returns 1 with a batch or a damaged stretch, or 0 at the end of what is
 * written so far, after which it may be called again. A frame of a newer kind
 * that must be understood fails with -ENOTSUP.
 */
int ktr_segment_next(struct ktr_segment_reader *reader, struct ktr_item *item,
		     struct ktr_error *error);

/* Where the next frame will be looked for. */
uint64_t ktr_segment_offset(const struct ktr_segment_reader *reader);
/*
 * Once ktr_segment_next has returned 0: the bytes left over from a write that
 * is torn or still under way.
 */
uint64_t ktr_segment_torn_bytes(const struct ktr_segment_reader *reader);

/*
 * Moves to 0, or to the offset of an index entry or of an item's `at` or
 * `next`.
 */
void ktr_segment_seek(struct ktr_segment_reader *reader, uint64_t offset);

/*
 * The index, in file order: about one entry for each 256 KiB. Without a seal it
 * is made from the last summary and what follows that. It lasts until the next
 * call or the close.
 */
int ktr_segment_index(struct ktr_segment_reader *reader,
		      const struct ktr_index_entry **entries, size_t *count,
		      struct ktr_error *error);

/*
 * The cursors at the end of those entries, of a file without a seal.
 * NULL for a sealed file, or one without batches. They last as the
 * entries do.
 */
const struct ktr_ledger *
ktr_segment_index_cursors(const struct ktr_segment_reader *reader);

/*
 * Once the index has been read: true if no ring has a hole or a repeat within
 * the segment. *starts is then the sum of the numbers at which the rings begin.
 */
bool ktr_segment_unbroken(const struct ktr_segment_reader *reader,
			  uint64_t *starts);

/* The origin's last lead, as ledger.h has it, once the index has been read. */
int64_t ktr_segment_lead(const struct ktr_segment_reader *reader);

/* Advances a ledger's cursors to the segment's end. Tallies are not kept. */
int ktr_segment_cursors(struct ktr_segment_reader *reader,
			struct ktr_ledger *ledger, struct ktr_error *error);

struct ktr_segment_writer;

/* Creates or empties a lone file. `io` may be NULL. These calls block. */
int ktr_segment_create(struct ktr_segment_writer **writer, const char *path,
		       const char *origin, const struct ktr_io *io,
		       struct ktr_error *error);
/* A failure leaves the file as it was before the call. */
int ktr_segment_append(struct ktr_segment_writer *writer,
		       const struct ktr_batch *batch, struct ktr_error *error);
/*
 * Appends at most KTR_JOIN_BATCHES_MAX batches, with those of each stream
 * joined. A failure may leave some of them in the file.
 */
int ktr_segment_append_joined(struct ktr_segment_writer *writer,
			      struct ktr_batch *const *batches, size_t count,
			      struct ktr_error *error);
/* Seals the file and syncs it with its name. Only freeing may follow. */
int ktr_segment_finish(struct ktr_segment_writer *writer,
		       struct ktr_error *error);
void ktr_segment_writer_free(struct ktr_segment_writer *writer);

#endif
