/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the parts of the cutter share. window_cutter.c buffers and cuts,
 * window_match.c examines batches and adds windows, and window_recall.c reads
 * back what has left the buffer. host_watch.c follows a host's streams, among
 * which match_spans.c and match_ends.c seek their matches.
 */
#ifndef KTR_DAEMON_TRIGGER_WINDOW_CUTTER_INTERNAL_H
#define KTR_DAEMON_TRIGGER_WINDOW_CUTTER_INTERNAL_H

#include "daemon/trigger/host_clock.h"
#include "daemon/trigger/window_cutter.h"
#include "daemon/trigger/window_set.h"
#include "proto/format/decoder.h"
#include "proto/format/origin.h"
#include "proto/query/span_edge.h"
#include "proto/util/containers.h"
#include "proto/util/map.h"

/* A span is known to be slow up to this long after it has become so. */
#define SPAN_LATENESS_MS 4000
/* At most so much of a span is buffered, or kept for the sake of its stop. */
#define SPAN_HELD_NS (60 * KTR_NS_PER_SECOND)
#define SPAN_CACHED_NAMES 256
/* How many rounds back a host's events are taken to be complete. */
#define HOST_ROUNDS 3

struct host;
struct span_watch;

/* A stream that has not ended, or whose unclean end may be told again. */
struct watched_stream {
	struct ktr_stream stream;
	int64_t last_ns;
	int64_t arrived_ns; /* the last time in the batch that came last */
	int64_t heard_ms;   /* when one came that was not just its end */
	int64_t round_ns[HOST_ROUNDS]; /* `arrived_ns` then, newest first */
	int64_t ended_ms;
	uint32_t boot_changes; /* its host's, when it was last heard */
	uint32_t passed; /* a bit for each end trigger whose filter it passes */
	bool detached;
	bool ended;
};

/* What span and end triggers know of a host. */
struct host_watch {
	struct ktr_map streams; /* of struct watched_stream */
	struct span_watch *spans[TRIGGERS_MAX];
	uint8_t boot_id[KTR_ID_BYTES]; /* of its newest events */
	uint32_t boot_changes;
	int64_t newest_ns;
	/* These count polls, so a daemon that stands still blames nobody. */
	int64_t boot_age_ms;
	int64_t silent_ms;
	int64_t unanswered_ms;
	bool answers; /* it is polled, as no relay or cluster stands between */
	/* When it was last found to be caught up, newest first. */
	int64_t round_ms[HOST_ROUNDS];
	/* The boot whose death was matched last, and by which triggers. */
	uint8_t dead_boot_id[KTR_ID_BYTES];
	uint32_t dead_bits;
	int64_t dead_ns;
	int64_t dead_ms;
};

/*
 * A batch that a match may yet want. When memory is short, a gap takes the
 * place of its events.
 */
struct buffered_batch {
	TAILQ_ENTRY(buffered_batch) by_age;
	TAILQ_ENTRY(buffered_batch) of_host;
	struct host *host;
	struct ktr_batch *batch;
	int64_t arrived_ms;
	int64_t cut_ns;	 /* it has been emitted up to this time */
	uint32_t epoch;	 /* of the host's clock */
	bool unexamined; /* it has a gap that may hide a match */
};

TAILQ_HEAD(buffered_batches, buffered_batch);

struct host {
	const char *origin;
	char origin_buffer[KTR_ORIGIN_MAX + 1];
	RB_ENTRY(host) node;
	LIST_ENTRY(host) busy_link;
	struct buffered_batches buffer;
	struct window_set window_set;
	int64_t horizon_ns; /* the end of the windows that are ready */
	int64_t retired_ns; /* the latest time in its `retired` ledger */
	/* By its present clock, the latest event that can get no exact gap. */
	int64_t passed_ns;
	int64_t back_ns; /* added to a time of the previous epoch */
	/* The latest times that have left the buffer, and then `expired`. */
	int64_t left_ns, dropped_ns;
	struct window_set to_recall; /* stretches of windows, up to `left_ns` */
	struct host_watch watch;
	struct host_clock clock;
	struct window latest; /* of the last matches, in their own times */
	bool windows_changed; /* since emit_ready last ran */
	bool busy;	      /* its windows changed, or one is not ready */
	uint32_t warned;      /* a bit for each trigger whose budget is spent */
};

struct window_cutter {
	const char *name;
	const struct triggers *triggers;
	uint32_t span_bits, end_bits; /* the triggers of those kinds */
	int64_t reach_ms; /* how far back a window may reach from its match */
	const char *store;
	/* Without a store: what has left the buffer, while memory is spare. */
	struct ktr_batch_queue expired;
	size_t memory_bytes;
	size_t bytes;
	struct buffered_batches buffer;
	struct buffered_batch *oldest_whole; /* not yet made a gap */
	RB_HEAD(host_tree, host) hosts;
	LIST_HEAD(, host) busy;
	struct ktr_ledger_set kept;    /* what has been emitted */
	struct ktr_ledger_set retired; /* what no window wanted in time */
	struct ktr_decoder *decoder;
	struct window_cutter_step *step;
	/* These serve the batch that is being examined. */
	struct ktr_filter_pass passes[TRIGGERS_MAX];
	struct ktr_span_finder finder;
	/* Which span triggers want a name. */
	struct span_name {
		uint64_t hash;
		uint32_t bits;
		bool known;
	} span_names[SPAN_CACHED_NAMES];
};

/* The time that a trigger is to keep, without its `before` and `after`. */
struct match {
	size_t trigger;
	int64_t first_ns;
	int64_t last_ns;
	int64_t time_ns;    /* for the log, the status and a freeze */
	const char *reason; /* for the log, or NULL */
	bool of_past_boot;  /* so it must not freeze the rings of this one */
};

static inline size_t lowest_bit(uint32_t bits)
{
	return (size_t)__builtin_ctz(bits);
}

/* Finds or adds a host. Returns NULL without memory. */
struct host *window_cutter_host(struct window_cutter *cutter,
				const char *origin);

/* Notes an event that is written as filtered, or whose cursor is dropped. */
void host_note_passed(struct host *host, uint32_t epoch, int64_t time_ns);

/*
 * Outputs a batch, after one that marks the events since the last window as
 * filtered, and returns true if there were any. A failure leaves a hole, which
 * the next ledger makes a gap of.
 */
bool window_cutter_emit(struct window_cutter *cutter, const struct host *host,
			struct ktr_batch *batch);

/* Emits a batch up to this time. Events in no window count as filtered. */
void window_cutter_emit_until(struct window_cutter *cutter,
			      struct buffered_batch *buffered,
			      int64_t until_ns);

/*
 * Emits a gap for each stream that has left the buffer with events that may be
 * in the window, and none after `until_ns`. Returns true if there was one.
 */
bool window_cutter_emit_retired(struct window_cutter *cutter, struct host *host,
				const struct window *window, int64_t until_ns);
/* Emits a gap of unknown size, for events that were written as filtered. */
void window_cutter_emit_passed(struct window_cutter *cutter,
			       const struct host *host, int64_t time_ns);
/* Emits what `to_recall` lists. It uses the decoder, and may read the store. */
void window_cutter_recall(struct window_cutter *cutter, struct host *host);

/*
 * Adds the window of a match and, unless it is a replay, counts and logs it.
 * Returns false if the budget is spent.
 */
bool window_cutter_match(struct window_cutter *cutter, struct host *host,
			 const struct match *match);
/* Adds a further window for a match that has been counted. */
void window_cutter_keep(struct window_cutter *cutter, struct host *host,
			const struct match *match);

/*
 * Seeks matches, and steps of the clock. A batch is decoded only if its header
 * leaves one of them possible.
 */
void window_cutter_examine(struct window_cutter *cutter, struct host *host,
			   const struct ktr_batch *batch);

/* In host_watch.c. Returns the stream's record, or NULL if it gets none. */
struct watched_stream *host_watch_batch(struct window_cutter *cutter,
					struct host *host,
					const struct ktr_batch *batch);
struct watched_stream *host_watch_find(const struct host *host,
				       const uint8_t id[KTR_ID_BYTES]);
void host_watch_forget(struct host *host, struct watched_stream *watched);
/* True if another boot of the host has been heard since the stream was. */
bool host_watch_is_superseded(const struct host *host,
			      const struct watched_stream *watched);
void host_watch_answer(struct window_cutter *cutter, struct host *host,
		       bool caught_up);
void host_watch_poll(struct window_cutter *cutter, struct host *host);
/* `moves` has the new index of each trigger, or TRIGGERS_MAX if it has gone. */
void host_watch_configure(struct window_cutter *cutter, struct host *host,
			  const size_t moves[TRIGGERS_MAX]);
void host_watch_clear(struct host *host);

/* In match_spans.c. The decoder holds the batch, or is NULL. */
void match_spans_batch(struct window_cutter *cutter, struct host *host,
		       const struct ktr_batch *batch,
		       const struct ktr_decoder *decoder, uint32_t bits);
/* Pairs the edges that had arrived by then. */
void match_spans_settle(struct host *host, int64_t arrived_ms);
/* Matches the open spans that are known to be slow. */
void match_spans_open(struct host *host);
void match_spans_forget(struct host *host, const uint8_t id[KTR_ID_BYTES]);
/* Gives the spans to the trigger at that index, or frees them. */
struct span_watch *match_spans_move(struct span_watch *spans, size_t index);

/* In match_ends.c. `watched` may be NULL. */
void match_ends_batch(struct window_cutter *cutter, struct host *host,
		      const struct ktr_batch *batch,
		      struct watched_stream *watched);
/* Matches a host that has gone silent, or a boot that another has replaced. */
void match_ends_poll(struct window_cutter *cutter, struct host *host);

#endif
