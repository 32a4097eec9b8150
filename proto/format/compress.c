/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Only the payload changes, so the copy is framed from a draft with the batch's
 * own stream and runs.
 */
#include "proto/format/compress.h"

#include <zstd.h>

struct ktr_batch *ktr_batch_compress(struct ktr_batch *batch)
{
	uint8_t payload[KTR_BATCH_SMALL_BYTES];
	struct ktr_batch draft = ktr_batch_draft(batch);
	struct ktr_batch *result;

	if (batch->codec != KTR_CODEC_PLAIN || batch->stored_bytes == 0 ||
	    batch->stored_bytes > sizeof(payload))
		return ktr_batch_ref(batch);
	draft.payload = payload;
	draft.codec = KTR_CODEC_ZSTD;
	/* With less room than the input, it fails unless it gains something. */
	draft.stored_bytes =
		ZSTD_compress(payload, batch->stored_bytes - 1, batch->payload,
			      batch->stored_bytes, 1);
	if (ZSTD_isError(draft.stored_bytes) ||
	    ktr_batch_from_draft(&result, &draft) != 0)
		return ktr_batch_ref(batch);
	if (result->frame_bytes < batch->frame_bytes)
		return result;
	ktr_batch_unref(result);
	return ktr_batch_ref(batch);
}
