/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Packs the items that a view has yielded into batches again. The batches hold
 * nothing of any other event, and count those between the items as filtered.
 * Functions return 0 or a negative errno.
 */
#ifndef KTR_CLIENT_VIEW_REPACK_H
#define KTR_CLIENT_VIEW_REPACK_H

#include "client/view/view.h"

struct repack;

/* It holds up to 16 MiB of items, and a cursor for each stream. */
struct repack *repack_new(void);
void repack_free(struct repack *repack); /* `repack` may be NULL */

/*
 * Takes an item, and from time to time appends batches. Fails with -ERANGE if a
 * ring's items go backward.
 */
int repack_add(struct repack *repack, const struct ktr_view_item *item,
	       struct ktr_batch_queue *out);

/*
 * Appends the rest, and then a batch for each stream that says how far it has
 * come in the view and how it ended. Streams without items get one only if
 * `every_stream` is set.
 */
int repack_finish(struct repack *repack, const struct ktr_view *view,
		  bool every_stream, struct ktr_batch_queue *out);

#endif
