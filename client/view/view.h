/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A view reads any source as one sequence of events and gaps. Order is exact
 * within a ring, and follows the timeline between rings. No event appears
 * twice, and what is missing between two that do appears as a gap. One thread
 * uses a view.
 */
#ifndef KTR_CLIENT_VIEW_VIEW_H
#define KTR_CLIENT_VIEW_VIEW_H

#include "client/view/boot_order.h"
#include "kernel/core/event.h"
#include "proto/format/ledger.h"
#include "proto/query/item.h"
#include "proto/query/request.h"
#include "proto/util/error.h"

struct ktr_filter;
struct ktr_view;

/* All hooks are optional, and are called from within the view's functions. */
struct ktr_view_hooks {
	/* Called before a wait. A negative errno fails ktr_view_next. */
	int (*idle)(void *context);
	/* One line: a file is unreadable, or the daemon is lost or regained. */
	void (*notice)(void *context, const char *line);
	/* Some more of the history has been read, up to about this time. */
	void (*advanced)(void *context, int64_t time_ns);
	/*
	 * With `every_stream` and a count, a batch of the history ends this
	 * stream. A store gives them in the order of their arrival.
	 */
	void (*ended)(void *context, const struct ktr_stream *stream);
	void *context;
};

/* What the options point to must outlive the view. */
struct ktr_view_options {
	/*
	 * A path, tls:// or nats://. NULL is the local sources together: the
	 * device if readable, the default ring directory and the local daemon.
	 */
	const char *source;
	const char *const *more_sources; /* NULL, or a list that ends in NULL */
	const char *tls;		 /* the TLS directory, or NULL */
	const struct ktr_filter *filter; /* or NULL; gaps always pass */
	uint64_t count;	   /* the newest so many events, or KTR_VIEW_* */
	bool newest_first; /* holds `count` events in memory, compressed */
	bool follow;	   /* then what comes; not with newest_first */
	/*
	 * Live rings, and the local sources, are read as ddb reads the ring:
	 * without ALQ's events, or stored ones from before debug.ktr.clear.
	 */
	bool as_ring;
	bool every_stream; /* hold even the ended ones that are not read */
	bool in_order; /* without what senders have sent ahead of a backlog */
	bool for_scan; /* it is read with ktr_view_batches, and lists no streams
			*/
	bool windows; /* only what triggers have kept, in a store or a daemon */
	uint64_t clock_hz; /* of the stamps in ktrdump's text; 0 if unknown */
	struct ktr_view_hooks hooks;
};

struct ktr_view_status {
	unsigned int kinds;	/* the enum ktr_view_kind bits being read */
	const char *name;	/* the sources, in words for a message */
	uint64_t origins;	/* hosts in the source, whatever the filter */
	uint64_t streams;	/* of the hosts that the filter passes */
	uint64_t recorded;	/* events in those streams: held or lost */
	int64_t first_ns;	/* when those streams start, if there are any */
	int64_t last_ns;	/* when they end */
	struct ktr_tally shown; /* the events and gaps yielded so far */
	/* The parts of ktr_view_tally's `lost` that have these reasons. */
	uint64_t overwritten, cleared;
	bool alq_hidden; /* `as_ring` has left some events out */
};

/* Fails at once if the source cannot be read, even when following. */
int ktr_view_open(struct ktr_view **result,
		  const struct ktr_view_options *options,
		  struct ktr_error *error);
void ktr_view_close(struct ktr_view *view); /* `view` may be NULL */

/* Returns 1 with an item, 0 at the end or once stopped, or a negative errno. */
int ktr_view_next(struct ktr_view *view, const struct ktr_view_item **item,
		  struct ktr_error *error);

/* Ends a view, even one that is waiting. Safe in a signal handler. */
void ktr_view_stop(struct ktr_view *view);

/*
 * The status is valid from the opening on. `origins` can grow while following.
 */
const struct ktr_view_status *ktr_view_status(const struct ktr_view *view);

/*
 * Instead of yielding a history opened with KTR_VIEW_ALL, adds up its batches,
 * without decoding them. A daemon leaves out those that are wholly filtered.
 */
int ktr_view_tally(struct ktr_view *view, struct ktr_tally *tally,
		   struct ktr_error *error);

/*
 * Instead of yielding a history opened with KTR_VIEW_ALL and `for_scan`,
 * appends some of its batches. They may hold events that the filter refuses.
 * Returns 1, or 0 after the last.
 */
int ktr_view_batches(struct ktr_view *view, struct ktr_batch_queue *out,
		     struct ktr_error *error);

/* The boots of the streams held at the opening. */
const struct boots *ktr_view_boots(const struct ktr_view *view);

/* The hosts held at the opening, whatever the filter; NULL after the last. */
const char *ktr_view_origin(const struct ktr_view *view, size_t index);

/*
 * Visits the streams held at the opening: see `every_stream`. Their tallies are
 * whole only for live rings. A non-zero result ends the walk.
 */
int ktr_view_streams(const struct ktr_view *view,
		     int (*visit)(void *context, const char *origin,
				  const struct ktr_account *account),
		     void *context);
/* How far a host's clock was from the store's, as in ktr_ledger_lead(). */
int64_t ktr_view_lead(const struct ktr_view *view, const char *origin);

#endif
