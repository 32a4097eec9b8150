/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A choice of events, built from the (key, value) pairs of a command line, a
 * configuration file or a request.
 *
 *	class	a class mask
 *	cpu	a list: 0-3,8
 *	host	globs, joined by commas
 *	pid	numbers, joined by commas
 *	tid	likewise
 *	comm	globs for a thread's name, joined by commas
 *	site	FILE[:LINE]; FILE is a glob for the path or its last components
 *	grep	an extended regular expression, sought in the message as shown
 *	where	FIELD OP VALUE, maybe several with &&, ||, ! and parentheses
 *	ignore-case	yes or no, for comm, grep and the texts of where
 *	since	a time, inclusive
 *	until	likewise
 *	around	TIME[,DURATION]: that long on each side, by default 5s
 *	boot	[HOST/]ID, joined by commas; the start of an id will do
 *
 * An event must satisfy every key. Repeating a key adds an alternative, except
 * that every `where` and every time must hold. Gaps pass every filter.
 *
 * NULL is the filter that passes everything. Once its pairs have been added, a
 * filter may be used from several threads at once.
 */
#ifndef KTR_FILTER_FILTER_H
#define KTR_FILTER_FILTER_H

#include "kernel/core/event.h"
#include "proto/filter/condition.h"
#include "proto/format/batch.h"
#include "proto/util/error.h"

#define KTR_FILTER_PAIRS_MAX 32
#define KTR_FILTER_VALUE_MAX 1024 /* bytes */
#define KTR_FILTER_HOSTS_MAX 256  /* globs */
#define KTR_FILTER_BOOT_DIGITS_MIN 8
#define KTR_FILTER_CACHED_SITES 128

/*
 * This key, whose value is ignored, leaves about one event of each site in each
 * batch. With it ktrctl learns a source's fields without fetching its events.
 */
#define KTR_FILTER_EACH_SITE "each-site"

struct ktr_decoder;
struct ktr_filter;

enum ktr_verdict {
	KTR_VERDICT_NONE, /* no event passes; the gaps still do */
	KTR_VERDICT_SOME, /* each event must be tested */
	KTR_VERDICT_ALL,
};

bool ktr_filter_is_key(const char *key);

/*
 * Adds a pair, and makes the filter if *filter is NULL. A refusal changes
 * nothing; its line quotes the value, and leaves naming the key to the caller.
 */
int ktr_filter_add(struct ktr_filter **filter, const char *key,
		   const char *value, struct ktr_error *error);
int ktr_filter_copy(struct ktr_filter **copy, const struct ktr_filter *filter,
		    struct ktr_error *error);
void ktr_filter_free(struct ktr_filter *filter);

/* The pairs, with times made absolute. The strings belong to the filter. */
size_t ktr_filter_count(const struct ktr_filter *filter);
const char *ktr_filter_key(const struct ktr_filter *filter, size_t index);
const char *ktr_filter_value(const struct ktr_filter *filter, size_t index);
bool ktr_filter_equal(const struct ktr_filter *a, const struct ktr_filter *b);

/* The fields that the conditions name, each once; NULL after the last. */
const struct ktr_field *ktr_filter_field(const struct ktr_filter *filter,
					 size_t index);

/* The times that can pass, inclusive: INT64_MIN and INT64_MAX where open. */
int64_t ktr_filter_since(const struct ktr_filter *filter);
int64_t ktr_filter_until(const struct ktr_filter *filter);

/*
 * Counts the patterns that the filter seeks in each event: every `grep` and
 * comparison of the message, or else 1 for sites and comms. Each may take a
 * millisecond for an event, and a few megabytes.
 */
size_t ktr_filter_patterns(const struct ktr_filter *filter);
/*
 * Makes the filter pass no more events, so that a worker whose results are no
 * longer wanted ends soon. Any thread may call it.
 */
void ktr_filter_abandon(struct ktr_filter *filter);

bool ktr_filter_origin(const struct ktr_filter *filter, const char *origin);
/* Tests `host` and `boot`, the keys that leave a stream's gaps out too. */
bool ktr_filter_stream(const struct ktr_filter *filter, const char *origin,
		       const struct ktr_stream *stream);

/* Fails with -ENOTSUP if it asks for classes and the stream records none. */
int ktr_filter_check(const struct ktr_filter *filter,
		     const struct ktr_stream *stream, struct ktr_error *error);

/* False if no event of a batch or a span with these contents can pass. */
bool ktr_filter_contents(const struct ktr_filter *filter,
			 const struct ktr_contents *contents);

/* Looks only at the origin and the envelope. */
enum ktr_verdict ktr_filter_batch(const struct ktr_filter *filter,
				  const char *origin,
				  const struct ktr_batch *batch);

/*
 * A pass tests the events of one decoded batch, on one thread. It remembers
 * what the filter makes of each site and thread, by their addresses.
 */
struct ktr_filter_pass {
	const struct ktr_filter *filter;
	const char *origin;
	const struct ktr_stream *stream;
	const struct ktr_thread *thread;
	bool thread_passes;
	const struct ktr_site_info *addresses[KTR_FILTER_CACHED_SITES];
	struct ktr_filter_site {
		bool passes;
		struct ktr_condition_places places;
	} sites[KTR_FILTER_CACHED_SITES];
};

void ktr_filter_pass_start(struct ktr_filter_pass *pass,
			   const struct ktr_filter *filter, const char *origin,
			   const struct ktr_stream *stream);
/* Tests every key but `host` and `boot`. */
bool ktr_filter_passes(struct ktr_filter_pass *pass,
		       const struct ktr_event *event);

/*
 * Makes a pass over a loaded batch with so many events. Writes the rising
 * indexes of those that pass, and returns their number.
 */
uint32_t ktr_filter_select(const struct ktr_filter *filter, const char *origin,
			   const struct ktr_stream *stream,
			   const struct ktr_decoder *decoder, uint32_t events,
			   uint16_t *passed);

/*
 * Gives a new reference to a batch with the same ranges and gaps, in which the
 * refused events count as filtered. Fails as ktr_filter_check, or with -ENOMEM.
 */
int ktr_filter_apply(const struct ktr_filter *filter, const char *origin,
		     struct ktr_batch *batch, struct ktr_batch **result,
		     struct ktr_error *error);

#endif
