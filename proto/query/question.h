/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A question, such as `stats` or `spans`, reduces a source's events to a small
 * answer. The same operations run in ktrctl and in ktrd, and scan.h calls them
 * in this order:
 *
 *	open
 *	worker_new		for each worker
 *	scan, then collect	for each batch, with one of the workers
 *	worker_end		for each worker
 *	answer			once, also if the scan was interrupted
 *	close
 *
 * Only `scan` runs at the same time as other calls. Both the terms and the
 * events are untrusted. An operation may leave `error` alone for -ENOMEM.
 */
#ifndef KTR_QUERY_QUESTION_H
#define KTR_QUERY_QUESTION_H

#include <stdatomic.h>

#include <protobuf-c/protobuf-c.h>

#include "proto/format/decoder.h"
#include "proto/util/error.h"

#define KTR_QUESTION_TERMS_MAX 48
#define KTR_QUESTION_VALUE_MAX 1024 /* bytes */
/* The memory that a question may hold, whatever the events, and each worker. */
#define KTR_QUESTION_BYTES_MAX ((size_t)40 * 1024 * 1024)
#define KTR_QUESTION_WORKER_BYTES_MAX ((size_t)2 * 1024 * 1024)
#define KTR_ANSWER_BYTES_MAX ((size_t)16 * 1024 * 1024) /* packed */

struct ktr_filter;

/* One option of a question, named as on ktrctl's command line. */
struct ktr_term {
	const char *key;
	const char *value; /* "" for a flag */
};

/* Fails with -EINVAL if there are too many, or one is too long. */
int ktr_terms_check(const struct ktr_term *terms, size_t count,
		    struct ktr_error *error);

/* True if a question seeks this term's value as a pattern, which is costly. */
bool ktr_term_is_pattern(const char *key);

/*
 * A batch as a question sees it. Its gaps are the runs that have a `loss`; a
 * payload that cannot be decoded has become such gaps. Each ring's batches come
 * in order, and different rings' and hosts' roughly by time. Batches without
 * events come too, if they have a gap or end a stream.
 */
struct ktr_scanned {
	const char *origin;
	const struct ktr_batch *batch;
	/* Has the batch loaded, unless `count` is 0. */
	const struct ktr_decoder *decoder;
	/*
	 * The rising indexes of the `count` events that pass the filter, or
	 * NULL if all do. The others must be ignored, since some sources have
	 * removed them already.
	 */
	const uint16_t *passed;
	uint32_t count;
	/* Once this is true, a slow step should give up with -EINTR. */
	const atomic_bool *stop;
};

static inline uint32_t ktr_scanned_index(const struct ktr_scanned *scanned,
					 uint32_t nth)
{
	return scanned->passed ? scanned->passed[nth] : nth;
}

/* A packed message. A zeroed answer is empty, and its owner frees `data`. */
struct ktr_answer {
	uint8_t *data;
	size_t bytes;
	size_t capacity;
};

/*
 * Appends a message of the question's `answer_type`. Protobuf reads a series of
 * messages as one, with their repeated fields joined, so a long answer can be
 * added a row at a time. Fails with -E2BIG beyond KTR_ANSWER_BYTES_MAX.
 */
int ktr_answer_add(struct ktr_answer *answer, const ProtobufCMessage *message,
		   struct ktr_error *error);
/* The same for a piece of a packed message. */
int ktr_answer_add_bytes(struct ktr_answer *answer, const uint8_t *data,
			 size_t bytes, struct ktr_error *error);

struct ktr_question_ops {
	const char *name; /* the verb, by which a daemon is asked */
	const ProtobufCMessageDescriptor *answer_type;
	/*
	 * Fails with -EINVAL for a bad term, in a line that names it as --KEY.
	 * It must be quick, and copy what it keeps of the terms. The filter,
	 * which may be NULL, lasts until the close; the scan applies it.
	 */
	int (*open)(void **question, const struct ktr_term *terms, size_t count,
		    const struct ktr_filter *filter, struct ktr_error *error);
	/* Makes the state that one thread at a time uses. NULL for -ENOMEM. */
	void *(*worker_new)(void *question);
	/* Runs on any thread, and needs a lock to change the question. */
	int (*scan)(void *question, void *worker,
		    const struct ktr_scanned *scanned, struct ktr_error *error);
	/*
	 * Optional: follows `scan` of the same batch by the same worker, for
	 * one batch at a time and in the source's order. Other workers wait
	 * meanwhile, so all that can be done in `scan` belongs there.
	 */
	int (*collect)(void *question, void *worker,
		       const struct ktr_scanned *scanned,
		       struct ktr_error *error);
	/* Adds what the worker holds to the question, and always frees it. */
	int (*worker_end)(void *question, void *worker);
	/* `partial` says that the scan was interrupted before the end. */
	int (*answer)(void *question, bool partial, struct ktr_answer *answer,
		      struct ktr_error *error);
	void (*close)(void *question);
};

#endif
