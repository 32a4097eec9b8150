/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file seeks the triggers' matches in a batch, and adds their windows to
 * the host's set, from which window_cutter.c cuts. It keeps a window whole
 * across a step of the host's clock, and emits a gap for any part of a window
 * that has already left the buffer.
 */
#include "daemon/trigger/window_cutter_internal.h"

#include <string.h>
#include <sys/param.h>

#include "kernel/user/now.h"
#include "proto/format/forgotten.h"
#include "proto/util/value.h"

/* Each stream follows a step of the clock within this time. */
#define STEP_SPREAD_NS KTR_NS_PER_SECOND

static void notify(struct window_cutter *cutter, const struct host *host,
		   const struct match *match, const char *what)
{
	struct ktr_error line;

	ktr_fail(&line, 0, "trigger %s: %s %s at %s%s%s",
		 cutter->triggers->list[match->trigger].name, host->origin,
		 what, ktr_time_text(match->time_ns).text,
		 match->reason != NULL ? ": " : "",
		 match->reason != NULL ? match->reason : "");
	ktr_batch_queue_notice(&cutter->step->out, line.text);
}

static void mark_changed(struct window_cutter *cutter, struct host *host)
{
	if (!host->busy)
		LIST_INSERT_HEAD(&cutter->busy, host, busy_link);
	host->busy = true;
	host->windows_changed = true;
}

static bool reaches(const struct window *window, int64_t first_ns,
		    int64_t last_ns)
{
	return window->start_ns <= last_ns && window->end_ns >= first_ns;
}

bool window_cutter_emit_retired(struct window_cutter *cutter, struct host *host,
				const struct window *window, int64_t until_ns)
{
	struct ktr_ledger *ledger;
	const struct ktr_account *account, *next;
	bool emitted = false;

	if (window->start_ns > host->retired_ns ||
	    (ledger = ktr_ledger_set_find(&cutter->retired, host->origin)) ==
		    NULL)
		return false;
	host->retired_ns = -1;
	for (account = ktr_ledger_next(ledger, NULL); account != NULL;
	     account = next) {
		struct ktr_batch *gap;

		next = ktr_ledger_next(ledger, account);
		if (reaches(window, account->first_ns, account->last_ns) &&
		    account->last_ns <= until_ns &&
		    ktr_account_as_batch(&gap, account, KTR_LOSS_BACKLOG) ==
			    0) {
			(void)window_cutter_emit(cutter, host, gap);
			ktr_ledger_forget(ledger, gap->stream.id);
			ktr_batch_unref(gap);
			emitted = true;
		} else if (account->last_ns > host->retired_ns) {
			host->retired_ns = account->last_ns;
		}
	}
	return emitted;
}

/* If the latest window reaches `from_ns`, keeps it around `to_ns` as well. */
static void copy_across_step(struct window_cutter *cutter, struct host *host,
			     int64_t from_ns, int64_t to_ns)
{
	struct window copy = host->latest;

	if (from_ns == to_ns || copy.end_ns < copy.start_ns ||
	    !reaches(&copy, from_ns - STEP_SPREAD_NS, from_ns + STEP_SPREAD_NS))
		return;
	copy.start_ns = copy.start_ns - from_ns + to_ns;
	copy.end_ns = copy.end_ns - from_ns + to_ns;
	if (window_set_cover(&host->window_set, copy))
		mark_changed(cutter, host);
	(void)window_cutter_emit_retired(cutter, host, &copy, INT64_MAX);
}

/* The latest window may have its times from either side of the step. */
static void span_step(struct window_cutter *cutter, struct host *host)
{
	copy_across_step(cutter, host, host->clock.from_ns, host->clock.to_ns);
	copy_across_step(cutter, host, host->clock.to_ns, host->clock.from_ns);
}

/* Follows up a window that was added. */
static void on_window(struct window_cutter *cutter, struct host *host,
		      struct window window)
{
	mark_changed(cutter, host);
	if (reaches(&host->latest, window.start_ns, window.end_ns) &&
	    host->latest.end_ns > window.end_ns)
		window.end_ns = host->latest.end_ns;
	host->latest = window;
	span_step(cutter, host);
}

/* The first time in a new window that no other window keeps. */
static int64_t first_unkept(const struct host *host,
			    const struct window *window)
{
	const int64_t kept_ns =
		window_set_end_around(&host->window_set, window->start_ns);

	return kept_ns >= window->start_ns ? kept_ns + 1 : window->start_ns;
}

/* Those events' numbers are used up or forgotten, so the gap has no count. */
void window_cutter_emit_passed(struct window_cutter *cutter,
			       const struct host *host, int64_t time_ns)
{
	struct ktr_batch *gap;

	if (ktr_named_gap(&gap, "late match", (uint64_t)time_ns, time_ns) == 0)
		ktr_batch_queue_add(&cutter->step->out, host->origin, gap);
}

/*
 * Adds the window of a match. The end of a stream or a span may be learnt at
 * any time, so such a window recalls what has left the buffer. Any other gets
 * gaps for it, and then `*cut_short` is set.
 */
static enum window_result add_window(struct window_cutter *cutter,
				     struct host *host,
				     const struct match *match, bool *cut_short)
{
	const struct trigger *trigger = &cutter->triggers->list[match->trigger];
	const struct window window = {
		match->first_ns - trigger->before_ns,
		match->last_ns + trigger->after_ns,
		cutter->step->now_ms + WINDOW_CUTTER_SETTLE_MS +
			cutter->reach_ms -
			(trigger->before_ns +
			 MIN(trigger->longer_ns, SPAN_HELD_NS)) /
				KTR_NS_PER_MS
	};
	const struct window to_recall = { first_unkept(host, &window),
					  MIN(window.end_ns, host->left_ns),
					  0 };
	const bool recalls = trigger->kind != TRIGGER_EVENT;
	const int64_t buffered_ns =
		recalls ? MAX(to_recall.start_ns, host->left_ns + 1)
			: to_recall.start_ns;
	const enum window_result result = window_set_add(
		&host->window_set, cutter->triggers, match->trigger,
		match->first_ns, match->last_ns, window.ready_ms);

	*cut_short = false;
	if (result == WINDOW_REFUSED)
		return result;
	if (!recalls || (to_recall.start_ns <= to_recall.end_ns &&
			 !window_set_cover(&host->to_recall, to_recall)))
		*cut_short = window_cutter_emit_retired(cutter, host, &window,
							INT64_MAX);
	on_window(cutter, host, window);
	if (!cutter->step->replaying && host->passed_ns > 0 &&
	    buffered_ns <= MIN(window.end_ns, host->passed_ns)) {
		window_cutter_emit_passed(cutter, host, match->time_ns);
		*cut_short = true;
	}
	return result;
}

void window_cutter_keep(struct window_cutter *cutter, struct host *host,
			const struct match *match)
{
	bool cut_short;

	(void)add_window(cutter, host, match, &cut_short);
}

static void log_match(struct window_cutter *cutter, struct host *host,
		      const struct match *match, enum window_result result,
		      bool cut_short)
{
	const uint32_t bit = 1U << match->trigger;

	if (result == WINDOW_OPENED)
		host->warned &= ~bit;
	/* Each death is worth a line, even inside another's window. */
	if (result == WINDOW_OPENED ||
	    (result == WINDOW_MERGED && (cutter->end_bits & bit) != 0)) {
		notify(cutter, host, match,
		       cut_short ? "matched, but windows-memory was too small "
				   "for the start of the window, or the match "
				   "came late,"
				 : "matched");
	} else if (result == WINDOW_REFUSED && (host->warned & bit) == 0) {
		host->warned |= bit;
		notify(cutter, host, match,
		       "has spent its budget, so matches are only counted,");
	}
}

bool window_cutter_match(struct window_cutter *cutter, struct host *host,
			 const struct match *match)
{
	const struct trigger *trigger = &cutter->triggers->list[match->trigger];
	struct window_cutter_step *step = cutter->step;
	struct trigger_counts *counts = &step->counts[match->trigger];
	bool cut_short;
	const enum window_result result =
		add_window(cutter, host, match, &cut_short);

	if (step->replaying)
		return result != WINDOW_REFUSED;
	counts->matches++;
	counts->windows += result == WINDOW_OPENED;
	counts->suppressed += result == WINDOW_REFUSED;
	counts->last_ns = match->time_ns;
	log_match(cutter, host, match, result, cut_short);
	if (trigger->freeze && !match->of_past_boot && step->freezer == NULL &&
	    strcmp(host->origin, cutter->name) == 0) {
		step->freezer = trigger;
		step->freezer_ns = match->time_ns;
	}
	return result != WINDOW_REFUSED;
}

static void note_clock(struct window_cutter *cutter, struct host *host,
		       const struct ktr_stream *stream,
		       const struct ktr_event *event)
{
	const uint32_t epoch = host->clock.epoch;
	const bool stepped = host_clock_note(&host->clock, stream, event,
					     cutter->step->now_ms);
	struct ktr_ledger *ledger;

	if (stepped && host->passed_ns >= 0)
		host->passed_ns =
			ktr_time_clamp(host->passed_ns + host->clock.to_ns -
				       host->clock.from_ns);
	if (host->clock.epoch != epoch) {
		host->back_ns =
			stepped ? host->clock.to_ns - host->clock.from_ns
				: -KTR_TIME_MAX_NS;
		if (!stepped)
			host->passed_ns = -1;
		host_note_passed(host, epoch, host->retired_ns);
		host->retired_ns = -1;
		host->left_ns = MIN(host->left_ns, host->clock.time_ns);
		host->dropped_ns = MIN(host->dropped_ns, host->left_ns);
	}
	/* Times from before the clock went back would lie in every window. */
	if (host->clock.epoch != epoch &&
	    (ledger = ktr_ledger_set_find(&cutter->retired, host->origin)) !=
		    NULL) {
		const struct ktr_account *account;

		while ((account = ktr_ledger_next(ledger, NULL)) != NULL) {
			const struct ktr_stream retired = account->stream;

			ktr_ledger_forget(ledger, retired.id);
		}
	}
	if (stepped)
		span_step(cutter, host);
}

/* Of some triggers, returns those that must test the batch's events. */
static uint32_t candidates_among(struct window_cutter *cutter,
				 const struct host *host,
				 const struct ktr_batch *batch, uint32_t bits)
{
	uint32_t candidates = 0;

	for (; bits != 0; bits &= bits - 1) {
		const size_t i = lowest_bit(bits);
		const struct trigger *trigger = &cutter->triggers->list[i];

		/* A span's stop counts even where the filter refuses it. */
		if (trigger->kind == TRIGGER_SPAN
			    ? !ktr_filter_stream(trigger->filter, host->origin,
						 &batch->stream)
			    : ktr_filter_batch(trigger->filter, host->origin,
					       batch) == KTR_VERDICT_NONE)
			continue;
		ktr_filter_pass_start(&cutter->passes[i], trigger->filter,
				      host->origin, &batch->stream);
		candidates |= 1U << i;
	}
	return candidates;
}

/* Returns the end triggers among `bits` whose filters an event has passed. */
static uint32_t examine_events(struct window_cutter *cutter, struct host *host,
			       const struct ktr_batch *batch, uint32_t bits)
{
	uint32_t passed = 0;
	struct ktr_event event;

	for (uint32_t n = 0; n < batch->tally.events; n++) {
		ktr_decoder_event(cutter->decoder, n, &event);
		if (n + 1 == batch->tally.events ||
		    event.anchor->time_ns != host->clock.anchor.time_ns)
			note_clock(cutter, host, &batch->stream, &event);
		for (uint32_t rest = bits & ~passed; rest != 0;
		     rest &= rest - 1) {
			const size_t i = lowest_bit(rest);

			if (!ktr_filter_passes(&cutter->passes[i], &event))
				continue;
			if ((cutter->end_bits & 1U << i) != 0)
				passed |= 1U << i;
			else
				(void)window_cutter_match(
					cutter, host,
					&(const struct match){
						.trigger = i,
						.first_ns = event.time_ns,
						.last_ns = event.time_ns,
						.time_ns = event.time_ns });
		}
	}
	return passed;
}

void window_cutter_examine(struct window_cutter *cutter, struct host *host,
			   const struct ktr_batch *batch)
{
	struct watched_stream *watched = host_watch_batch(cutter, host, batch);
	const uint32_t bits =
		triggers_of_kind(cutter->triggers, TRIGGER_EVENT) |
		cutter->span_bits |
		(watched != NULL ? cutter->end_bits & ~watched->passed : 0);
	const uint32_t candidates =
		batch->tally.events > 0
			? candidates_among(cutter, host, batch, bits)
			: 0;
	const bool decoded =
		batch->tally.events > 0 &&
		(candidates != 0 ||
		 host_clock_needs(&host->clock, batch, cutter->step->now_ms)) &&
		ktr_decoder_load(cutter->decoder, batch) == 0;
	const uint32_t passed =
		decoded ? examine_events(cutter, host, batch,
					 candidates & ~cutter->span_bits)
			: 0;

	if (watched != NULL)
		watched->passed |= passed;
	/* A payload that cannot be decoded may hold any span's stop. */
	if (!decoded && (candidates & cutter->span_bits) != 0)
		match_spans_forget(host, batch->stream.id);
	else if (cutter->span_bits != 0)
		match_spans_batch(cutter, host, batch,
				  decoded ? cutter->decoder : NULL,
				  candidates & cutter->span_bits);
	if (batch->end != KTR_END_NONE)
		match_ends_batch(cutter, host, batch, watched);
}
