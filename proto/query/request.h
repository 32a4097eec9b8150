/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A request says what a reader wants of a source's history: which events, how
 * many, and from where to resume. ktrctl's backends and ktrd's answers apply it
 * with the same functions, so that a local read and a remote one agree.
 */
#ifndef KTR_QUERY_REQUEST_H
#define KTR_QUERY_REQUEST_H

#include "proto/format/ledger_set.h"
#include "proto/util/error.h"

#define KTR_VIEW_ALL UINT64_MAX
/* As a count: the largest `entries` among the streams that the source holds. */
#define KTR_VIEW_ENTRIES (UINT64_MAX - 1)

struct ktr_filter;

struct ktr_request {
	const struct ktr_filter *filter;
	/* NULL, or globs. It is as if the source had no other hosts. */
	const char *hosts;
	uint64_t count; /* at least the newest so many, or KTR_VIEW_* */
	/* NULL, or what the reader has, pruned up to resume_ns. */
	const struct ktr_ledger_set *resume;
	int64_t resume_ns;
	/* NULL, or streams whose cursors must not be omitted. */
	const struct ktr_ledger_set *needed;
	/* Omit no cursor (see omission.h), nor a batch that only ends a stream.
	 */
	bool every_stream;
	bool every_batch; /* even those that have nothing to show */
	bool in_order;	  /* leave out what was sent ahead of a backlog */
	/* A scan tests the events, so only other hosts and boots are dropped.
	 */
	bool for_scan;
	bool without_alq; /* ALQ's events count as filtered */
};

/*
 * True if the request's `hosts` hide the origin. A host that only the filter
 * leaves out is still named in the answer, but a hidden one is not.
 */
bool ktr_request_hides(const struct ktr_request *request, const char *origin);
/* True if the origin is not hidden, and passes the filter. */
bool ktr_request_wants(const struct ktr_request *request, const char *origin);

/* A request's pairs as messages, which borrow the strings. */
#define KTR_TERM_LIST_MAX 48
struct ktr_term_list {
	Ktr__Pb__Term terms[KTR_TERM_LIST_MAX];
	Ktr__Pb__Term *list[KTR_TERM_LIST_MAX];
	size_t count;
};

void ktr_term_list_add(struct ktr_term_list *terms, const char *key,
		       const char *value);
void ktr_term_list_of_filter(struct ktr_term_list *terms,
			     const struct ktr_filter *filter);

/* What the streams of a source add up to. */
struct ktr_held_size {
	uint64_t streams;
	uint64_t events;  /* held or lost */
	int64_t first_ns; /* when they start, if there are any */
	int64_t last_ns;
};

struct ktr_held_size ktr_held_size(const struct ktr_ledger_set *held);

/* The largest `entries` of the streams of the hosts that a filter passes. */
uint64_t ktr_request_entries(const struct ktr_ledger_set *ledgers,
			     const struct ktr_filter *filter);

/* The count as a number of events, or KTR_VIEW_ALL, given the streams held. */
uint64_t ktr_request_count(const struct ktr_request *request,
			   const struct ktr_ledger_set *held);

/*
 * Empties `from` into `to` through the filter. The batches of other hosts and
 * boots are dropped, with their gaps. Notices are kept.
 */
int ktr_request_filter(const struct ktr_request *request,
		       struct ktr_batch_queue *from, struct ktr_batch_queue *to,
		       struct ktr_error *error);

/*
 * Fills `error` if a failure such as -ENOMEM left it empty. Returns `status`.
 */
int ktr_request_failure(int status, struct ktr_error *error);

#endif
