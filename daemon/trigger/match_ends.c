/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Matches streams that break off. A process's end comes in a batch. A boot's is
 * told by the next boot, or shown by the host's silence or by a new boot's
 * events; it is one match, however many streams it had.
 */
#include "daemon/trigger/window_cutter_internal.h"

#include <string.h>
#include <sys/param.h>

#include "kernel/user/now.h"
#include "proto/format/stream_end.h"
#include "proto/util/value.h"

static bool names_only_processes(const struct ktr_filter *filter)
{
	for (size_t i = 0; i < ktr_filter_count(filter); i++) {
		const char *key = ktr_filter_key(filter, i);

		if (strcmp(key, "host") != 0 && strcmp(key, "boot") != 0 &&
		    strcmp(key, "pid") != 0 && strcmp(key, "comm") != 0 &&
		    strcmp(key, "ignore-case") != 0)
			return false;
	}
	return true;
}

/*
 * A stream passes if one of its events has. A filter that only names hosts and
 * processes needs no event, so it also knows a process that was idle all along.
 */
static bool stream_passes(struct window_cutter *cutter, const struct host *host,
			  size_t index, const struct watched_stream *watched)
{
	static const struct ktr_site_info no_site = { .file = "",
						      .format = "" };
	const struct ktr_filter *filter = cutter->triggers->list[index].filter;
	struct ktr_thread thread = { .pid = watched->stream.pid };
	const struct ktr_event event = { .site = &no_site,
					 .thread = &thread,
					 .time_ns = watched->last_ns };

	if (filter == NULL || (watched->passed & 1U << index) != 0)
		return true;
	if (!names_only_processes(filter) ||
	    !ktr_filter_stream(filter, host->origin, &watched->stream))
		return false;
	memcpy(thread.comm, watched->stream.comm, KTR_COMM_BYTES);
	ktr_filter_pass_start(&cutter->passes[index], filter, host->origin,
			      &watched->stream);
	return ktr_filter_passes(&cutter->passes[index], &event);
}

/* Keeps the time around the last event, and around the end if that is later. */
static void keep_both(struct window_cutter *cutter, struct host *host,
		      struct match match, bool counted)
{
	if (counted)
		window_cutter_keep(cutter, host, &match);
	else if (!window_cutter_match(cutter, host, &match))
		return;
	match.first_ns = match.last_ns = match.time_ns;
	window_cutter_keep(cutter, host, &match);
}

/* No batch says when a process died, but it was before its end arrived. */
static int64_t time_of_end(const struct window_cutter *cutter,
			   const struct host *host, int64_t last_ns)
{
	const int64_t now_ns =
		host->clock.time_ns +
		(cutter->step->now_ms - host->clock.noted_ms) * KTR_NS_PER_MS;

	return host->clock.noted_ms != 0 ? MAX(last_ns, ktr_time_clamp(now_ns))
					 : last_ns;
}

static void match_stream(struct window_cutter *cutter, struct host *host,
			 const struct watched_stream *watched)
{
	struct ktr_error reason;
	struct match match = {
		.first_ns = watched->last_ns,
		.last_ns = watched->last_ns,
		.time_ns = time_of_end(cutter, host, watched->last_ns),
		.reason = reason.text,
		.of_past_boot = ktr_stream_knows_boot(&watched->stream) &&
				memcmp(watched->stream.boot_id,
				       host->watch.boot_id, KTR_ID_BYTES) != 0
	};

	ktr_fail(&reason, 0, "%s (pid %u) ended uncleanly",
		 watched->stream.comm, watched->stream.pid);
	for (uint32_t rest = cutter->end_bits; rest != 0; rest &= rest - 1) {
		match.trigger = lowest_bit(rest);
		if (stream_passes(cutter, host, match.trigger, watched))
			keep_both(cutter, host, match, false);
	}
}

static bool is_open_in(const struct watched_stream *watched,
		       const uint8_t boot_id[KTR_ID_BYTES])
{
	return !watched->ended &&
	       memcmp(watched->stream.boot_id, boot_id, KTR_ID_BYTES) == 0;
}

/* The same death may be shown by silence, by the next boot and by its cause. */
static bool was_counted(const struct window_cutter *cutter, struct host *host,
			size_t index, const uint8_t boot_id[KTR_ID_BYTES])
{
	struct host_watch *watch = &host->watch;
	bool counted;

	if (memcmp(watch->dead_boot_id, boot_id, KTR_ID_BYTES) != 0) {
		memcpy(watch->dead_boot_id, boot_id, KTR_ID_BYTES);
		watch->dead_bits = 0;
		watch->dead_ns = -1;
	}
	counted = (watch->dead_bits & 1U << index) != 0;
	watch->dead_bits |= 1U << index;
	watch->dead_ms = cutter->step->now_ms;
	return counted;
}

/* `told` is a kernel's stream that has ended with the boot's cause, or NULL. */
static void match_boot(struct window_cutter *cutter, struct host *host,
		       size_t index, const uint8_t boot_id[KTR_ID_BYTES],
		       const struct watched_stream *told, const char *reason)
{
	struct ktr_boot_times times = KTR_BOOT_TIMES_NONE;
	struct watched_stream *each = NULL;
	struct match match = { .trigger = index,
			       .first_ns = -1,
			       .reason = reason,
			       .of_past_boot = true };
	bool counted;

	while ((each = ktr_map_next(&host->watch.streams, each)) != NULL) {
		if (!is_open_in(each, boot_id))
			continue;
		ktr_boot_times_note(&times, each->detached, each->last_ns);
		if (each->last_ns > match.first_ns &&
		    stream_passes(cutter, host, index, each))
			match.first_ns = each->last_ns;
	}
	if (told != NULL && stream_passes(cutter, host, index, told))
		match.first_ns = MAX(match.first_ns, told->last_ns);
	if (match.first_ns < 0 || (told == NULL && !ktr_boot_broke_off(&times)))
		return;
	match.last_ns = match.first_ns;
	match.time_ns = MAX(match.first_ns, times.open_ns);
	counted = was_counted(cutter, host, index, boot_id);
	if (!counted || match.time_ns >= host->watch.dead_ns)
		keep_both(cutter, host, match, counted);
	host->watch.dead_ns = MAX(host->watch.dead_ns, match.time_ns);
}

static void end_boot(struct window_cutter *cutter, struct host *host,
		     const struct watched_stream *told, bool unclean)
{
	const uint8_t *boot_id = told->stream.boot_id;
	struct watched_stream *each, *next;

	for (uint32_t rest = cutter->end_bits; unclean && rest != 0;
	     rest &= rest - 1)
		match_boot(cutter, host, lowest_bit(rest), boot_id, told,
			   "a boot ended uncleanly");
	for (each = ktr_map_next(&host->watch.streams, NULL); each != NULL;
	     each = next) {
		next = ktr_map_next(&host->watch.streams, each);
		if (is_open_in(each, boot_id))
			host_watch_forget(host, each);
	}
}

void match_ends_batch(struct window_cutter *cutter, struct host *host,
		      const struct ktr_batch *batch,
		      struct watched_stream *watched)
{
	const bool unclean = ktr_end_is_unclean(batch->end, &batch->stream);
	const bool of_boot = ktr_end_is_of_boot(&batch->stream) &&
			     ktr_stream_knows_boot(&batch->stream);
	const struct watched_stream ending =
		watched != NULL
			? *watched
			: (struct watched_stream){ .stream = batch->stream,
						   .last_ns = batch->last_ns };

	/* A boot's end is told again with more events; a process's has none. */
	if (ending.ended && !of_boot)
		return;
	if (watched != NULL && unclean) {
		watched->ended = true;
		watched->ended_ms = cutter->step->now_ms;
	} else if (watched != NULL) {
		host_watch_forget(host, watched);
	}
	if (of_boot)
		end_boot(cutter, host, &ending, unclean);
	else if (unclean)
		match_stream(cutter, host, &ending);
}

/* True at the one poll at which a count of polls has reached a time. */
static bool has_just_reached(int64_t counted_ms, int64_t time_ns)
{
	return counted_ms * KTR_NS_PER_MS >= time_ns &&
	       (counted_ms - WINDOW_CUTTER_POLL_MS) * KTR_NS_PER_MS < time_ns;
}

/* Returns the newest stream of a boot that another has replaced, or NULL. */
static const struct watched_stream *newest_superseded(const struct host *host)
{
	struct watched_stream *each = NULL;

	while ((each = ktr_map_next(&host->watch.streams, each)) != NULL)
		if (!each->ended && host_watch_is_superseded(host, each))
			break;
	return each;
}

void match_ends_poll(struct window_cutter *cutter, struct host *host)
{
	struct host_watch *watch = &host->watch;

	/* A host that is back in the same boot had only been cut off. */
	if (watch->round_ms[HOST_ROUNDS - 1] > watch->dead_ms &&
	    memcmp(watch->dead_boot_id, watch->boot_id, KTR_ID_BYTES) == 0)
		watch->dead_bits = 0;
	for (uint32_t rest = cutter->end_bits; rest != 0; rest &= rest - 1) {
		const size_t i = lowest_bit(rest);
		const int64_t silence_ns = cutter->triggers->list[i].silence_ns;
		const struct watched_stream *old;

		/* The poll that follows an answer is the first to be counted.
		 */
		if (watch->answers &&
		    has_just_reached(watch->silent_ms - WINDOW_CUTTER_POLL_MS,
				     silence_ns))
			match_boot(cutter, host, i, watch->boot_id, NULL,
				   "it went silent with its streams open");
		if (has_just_reached(watch->boot_age_ms, silence_ns) &&
		    (old = newest_superseded(host)) != NULL)
			match_boot(cutter, host, i, old->stream.boot_id, NULL,
				   "its last boot broke off");
	}
}
