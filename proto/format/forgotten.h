/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Whoever has no more room for the cursors of streams that it has lost adds
 * them up here. The sum is itself a stream, of gaps only, so that ledgers pass
 * on just what is new in it.
 */
#ifndef KTR_FORMAT_FORGOTTEN_H
#define KTR_FORMAT_FORGOTTEN_H

#include "proto/format/batch.h"

/* Starts as zeros. */
struct ktr_forgotten_sum {
	uint64_t id; /* random, from the first addition on */
	uint64_t events;
	uint64_t doubts; /* losses of unknown size */
	int64_t last_ns; /* of the newest of those streams */
};

void ktr_forgotten_add(struct ktr_forgotten_sum *sum, uint64_t events,
		       uint64_t doubts, int64_t last_ns);

/* The gaps from the start of a sum that is not empty. */
int ktr_forgotten_as_batch(struct ktr_batch **batch,
			   const struct ktr_forgotten_sum *sum,
			   enum ktr_loss loss);

bool ktr_stream_is_forgotten(const struct ktr_stream *stream);

#endif
