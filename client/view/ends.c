/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A stream that has a recorded end speaks for itself. One without is running if
 * its host is still there, and otherwise shares the end of its boot, whose
 * cause the next boot stamps on the kernel's streams.
 */
#include "client/view/ends.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "client/control/presence.h"
#include "kernel/core/writer_kind.h"
#include "proto/format/forgotten.h"
#include "proto/format/stream_end.h"
#include "proto/query/source_name.h"

const char *end_state_name(enum end_state state)
{
	static const char *const names[] = {
		[END_RUNNING] = "running",     [END_CLEAN] = "clean",
		[END_STOPPED] = "stopped",     [END_UNCLEAN] = "unclean",
		[END_FORGOTTEN] = "forgotten",
	};

	return names[state];
}

const char *end_cause_name(const struct end *end)
{
	return ktr_end_cause_name(end->cause, end->lost);
}

const char *end_cause_words(const struct end *end)
{
	if (end->lost)
		return "lost connection";
	return end->cause == KTR_END_CAUSE_OOM_KILL ? "OOM kill"
						    : end_cause_name(end);
}

static int count_stream(void *count, const char *origin,
			const struct ktr_account *account)
{
	(void)origin;
	(void)account;
	++*(size_t *)count;
	return 0;
}

static int add_stream(void *context, const char *origin,
		      const struct ktr_account *account)
{
	struct ends *ends = context;

	ends->list[ends->count] = (struct stream_end){
		.origin = origin,
		.account = account,
		.arrival = ends->count,
		.rank = ends->by_arrival ? (int64_t)ends->count
					 : account->stream.start_ns,
		.end.state = ktr_stream_is_forgotten(&account->stream)
				     ? END_FORGOTTEN
				     : END_UNCLEAN,
	};
	ends->count++;
	return 0;
}

static int compare_streams(const void *one, const void *other)
{
	const struct stream_end *a = one, *b = other;
	const int64_t boot_a = a->boot != NULL ? a->boot->ordinal : 0,
		      boot_b = b->boot != NULL ? b->boot->ordinal : 0;
	int order = strcmp(a->origin, b->origin);

	if (order == 0)
		order = (boot_a > boot_b) - (boot_a < boot_b);
	return order != 0 ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

/*
 * Marks the streams that one source says may still be written. They are visited
 * backwards, so that each host's newest is known first.
 */
static void mark_running(struct ends *ends, const struct ktr_view *view,
			 const char *source, const char *tls)
{
	const struct stream_end *newest = NULL;
	struct presence presence;

	presence_learn(&presence, source, tls);
	for (size_t i = ends->count; i-- > 0;) {
		struct stream_end *row = &ends->list[i];

		if (row->end.state == END_FORGOTTEN)
			continue;
		if (newest == NULL || strcmp(newest->origin, row->origin) != 0)
			newest = row;
		if (row->account->end == KTR_END_NONE &&
		    presence_covers(&presence, row->origin, row->account,
				    newest->account,
				    ktr_view_lead(view, row->origin)))
			row->end.state = END_RUNNING;
	}
	presence_free(&presence);
}

static void assume_running(struct ends *ends)
{
	for (size_t i = 0; i < ends->count; i++)
		if (ends->list[i].account->end == KTR_END_NONE)
			ends->list[i].end.state = END_RUNNING;
}

/*
 * `rows` are the streams of one boot. A ktrd that is stopped for a shutdown
 * gives that cause without an end, since the kernel may yet panic.
 */
static struct end boot_end_of(const struct stream_end *rows, size_t count)
{
	struct end end = { .state = END_STOPPED, .of_boot = true };
	struct ktr_boot_times times = KTR_BOOT_TIMES_NONE;
	bool running = false;

	for (size_t i = 0; i < count; i++) {
		const struct ktr_account *account = rows[i].account;

		if (rows[i].end.state == END_RUNNING) {
			running = true;
			continue;
		}
		if (account->end == KTR_END_NONE)
			ktr_boot_times_note(&times, account->detached,
					    account->last_ns);
		if (ktr_end_is_of_boot(&account->stream) &&
		    (account->end != KTR_END_NONE || account->detached) &&
		    ktr_end_cause_weight(account->stream.end_cause) >
			    ktr_end_cause_weight(end.cause))
			end.cause = account->stream.end_cause;
	}
	if (end.cause == KTR_END_CAUSE_SHUTDOWN) {
		end.state = END_CLEAN;
	} else if (end.cause != KTR_END_CAUSE_UNKNOWN) {
		end.state = END_UNCLEAN;
	} else if (running) {
		end.state = END_RUNNING;
	} else if (ktr_boot_broke_off(&times)) {
		end.state = END_UNCLEAN;
		end.lost = true;
	}
	return end;
}

/* `boot` is NULL if the stream's boot is unknown. */
static struct end stream_end_of(const struct stream_end *row,
				const struct end *boot)
{
	const struct ktr_account *account = row->account;
	const enum ktr_end_cause own = account->stream.end_cause;
	const bool kernel = ktr_writer_kind(account->stream.writer)->is_kernel;
	const enum ktr_end_cause shared =
		boot != NULL ? boot->cause : KTR_END_CAUSE_UNKNOWN;

	if (kernel && account->end == KTR_END_DIED && boot != NULL &&
	    boot->state == END_UNCLEAN && !boot->lost)
		return *boot;
	if (account->end != KTR_END_NONE)
		return (struct end){ .state = ktr_end_is_unclean(
						      account->end,
						      &account->stream)
						      ? END_UNCLEAN
						      : END_CLEAN,
				     .cause = own };
	if (shared == KTR_END_CAUSE_SHUTDOWN)
		return (struct end){ END_STOPPED, shared, .of_boot = true };
	/* A process that nobody read any more may have ended before its boot.
	 */
	if (shared != KTR_END_CAUSE_UNKNOWN && (kernel || !account->detached))
		return *boot;
	if (row->end.state == END_RUNNING || row->end.state == END_FORGOTTEN)
		return row->end;
	if (account->detached)
		return (struct end){ .state = END_STOPPED };
	return (struct end){ .state = END_UNCLEAN,
			     .lost = true,
			     .of_boot = boot != NULL && boot->lost };
}

static void decide(struct ends *ends)
{
	for (size_t first = 0, after = 0; first < ends->count; first = after) {
		const struct boot *boot = ends->list[first].boot;
		struct end boot_end;

		while (after < ends->count && ends->list[after].boot == boot)
			after++;
		boot_end = boot_end_of(&ends->list[first], after - first);
		if (boot_end.lost && ends->unsent)
			boot_end = (struct end){ END_STOPPED, .of_boot = true };
		for (size_t i = first; i < after; i++) {
			struct stream_end *row = &ends->list[i];

			row->end = stream_end_of(row, boot != NULL ? &boot_end
								   : NULL);
			row->boot_end = boot_end;
			row->end.lost &= !ends->unsent;
		}
	}
}

static bool is_unsent(const char *source)
{
	const enum ktr_name_kind kind = ktr_name_probe(source);

	return kind == KTR_NAME_IS_DEVICE || kind == KTR_NAME_IS_DIRECTORY ||
	       kind == KTR_NAME_IS_RING_FILE || kind == KTR_NAME_IS_ALQ_FILE ||
	       kind == KTR_NAME_IS_DUMP;
}

int ends_learn(struct ends *ends, const struct ktr_view *view,
	       const char *const *sources, const char *tls)
{
	const bool one =
		sources != NULL && sources[0] != NULL && sources[1] == NULL;
	size_t count = 0;

	ktr_view_streams(view, count_stream, &count);
	*ends = (struct ends){
		.list = calloc(count + 1, sizeof(*ends->list)),
		.unsent = one && is_unsent(sources[0]),
		.by_arrival = one && !(ktr_view_status(view)->kinds &
				       (KTR_VIEW_DEVICE | KTR_VIEW_RINGS)),
	};
	if (ends->list == NULL)
		return -ENOMEM;
	if (count == 0)
		return 0;
	ktr_view_streams(view, add_stream, ends);
	for (size_t i = 0; i < count; i++)
		ends->list[i].boot =
			boots_find(ktr_view_boots(view), ends->list[i].origin,
				   &ends->list[i].account->stream);
	qsort(ends->list, count, sizeof(*ends->list), compare_streams);
	if (sources == NULL)
		assume_running(ends);
	else if (sources[0] == NULL)
		mark_running(ends, view, NULL, tls);
	for (size_t i = 0; sources != NULL && sources[i] != NULL; i++)
		mark_running(ends, view, sources[i], tls);
	decide(ends);
	return 0;
}

void ends_free(struct ends *ends)
{
	free(ends->list);
}
