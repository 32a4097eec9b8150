/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The sum, extremes and histogram of a group's numbers. Integers come in two
 * steps, so that most of the work needs no access to the summary. Functions
 * that return an int fail only with -ENOMEM.
 */
#ifndef KTR_QUERY_SUMMARY_H
#define KTR_QUERY_SUMMARY_H

#include "proto/filter/field.h"
#include "proto/query/histogram.h"
#include "proto/query/sum.h"

/* A zeroed summary is empty. */
struct ktr_summary {
	struct ktr_sum sum;
	struct ktr_histogram histogram; /* which counts all but the NaNs */
	uint64_t nans;
	uint64_t least, most;	       /* their bits */
	uint8_t least_type, most_type; /* enum ktr_value_type */
};

/* What ktr_integers_reduce() makes of some integers of one kind. */
struct ktr_integers {
	struct ktr_wide sum;
	uint64_t least, most;
};

/* Reduces one or more values of arguments, and gives the bucket of each. */
struct ktr_integers ktr_integers_reduce(enum ktr_kind kind,
					const uint64_t *values,
					uint32_t *buckets, size_t count);
int ktr_summary_add_integers(struct ktr_summary *summary, enum ktr_kind kind,
			     const struct ktr_integers *integers,
			     const uint32_t *buckets, size_t count);
/* Adds the values of arguments that are doubles. */
int ktr_summary_add_reals(struct ktr_summary *summary, const uint64_t *values,
			  size_t count);
int ktr_summary_merge(struct ktr_summary *into, const struct ktr_summary *from);

/*
 * 0 gives the exact minimum, 100 the exact maximum, and others an estimate
 * between them. The summary must hold a number other than NaN.
 */
struct ktr_field_value ktr_summary_percentile(const struct ktr_summary *summary,
					      unsigned int percent);

/* The memory that it holds beyond its own structure. */
size_t ktr_summary_bytes(const struct ktr_summary *summary);
void ktr_summary_free(struct ktr_summary *summary);

#endif
