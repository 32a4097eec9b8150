/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes a new batch from part of another. A batch is normally encoded once;
 * these functions serve the exceptions, which are a filter, an overlap after a
 * restart, and a cut to fit a window or a message.
 */
#ifndef KTR_FORMAT_REWRITE_H
#define KTR_FORMAT_REWRITE_H

#include "kernel/core/event.h"
#include "proto/format/batch.h"

/*
 * Each function gives a new reference, to the same batch if nothing changes.
 * Events in a payload that cannot be decoded become a gap. Any thread may call
 * them; each such thread keeps a decoder and an encoder until it exits.
 */

/* Counts the events that `keep` refuses as filtered. Gaps stay. */
int ktr_batch_select(struct ktr_batch **result, struct ktr_batch *batch,
		     bool (*keep)(void *context,
				  const struct ktr_stream *stream,
				  const struct ktr_event *event),
		     void *context);

struct ktr_decoder;

/* Says of each loaded event whether it is kept. True if all are. */
typedef bool ktr_chooser(void *context, const struct ktr_batch *batch,
			 const struct ktr_decoder *decoder, bool *kept);

/* As ktr_batch_select(), for a caller that need not decode each event. */
int ktr_batch_choose(struct ktr_batch **result, struct ktr_batch *batch,
		     ktr_chooser *choose, void *context);

/*
 * Works out a batch's contents from its events, whatever it states. They are
 * unknown if it cannot be decoded.
 */
struct ktr_contents ktr_batch_find_contents(const struct ktr_batch *batch);

/* Leaves out everything below the cursor, which has one number per ring id. */
int ktr_batch_trim(struct ktr_batch **result, struct ktr_batch *batch,
		   uint64_t (*cursor)(const void *context, uint32_t ring),
		   const void *context);

/* Sequence numbers [first_seq, end_seq) of one ring. */
struct ktr_seq_range {
	uint64_t first_seq;
	uint64_t end_seq;
};

/*
 * Leaves out everything outside each ring's range. Unlike a trimmed batch, the
 * result does not end its stream, and is NULL if nothing is left.
 */
int ktr_batch_cut(struct ktr_batch **result, struct ktr_batch *batch,
		  struct ktr_seq_range (*range)(const void *context,
						uint32_t ring),
		  const void *context);

/*
 * Ends each ring before its first event or gap after this time, so that
 * trimming can give the rest. The result is NULL if nothing is left.
 */
int ktr_batch_head(struct ktr_batch **result, struct ktr_batch *batch,
		   int64_t until_ns);

/* Cuts it into two, in order. -EMSGSIZE if it has only one event or run. */
int ktr_batch_halve(struct ktr_batch *halves[2], struct ktr_batch *batch);

#endif
