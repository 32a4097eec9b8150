/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each host's events end at a time of its own, since its clock may be wrong.
 * The hosts that end close to one another, which is most of a fleet, are read
 * in one pass, and every other host in a pass of its own.
 */
#include "daemon/trigger/window_replay.h"

#include <stdlib.h>

#include "kernel/user/now.h"
#include "proto/query/archive.h"
#include "proto/util/value.h"

#define CLOSE_NS (10 * KTR_NS_PER_SECOND)

struct replay {
	struct window_cutter *cutter;
	struct window_cutter_step *step;
	const char *store;
	struct ktr_error *error;
};

/* Times beyond what the host's clock shows now are from before it went back. */
static int64_t end_of(const struct ktr_ledger *ledger, int64_t now_ns)
{
	const int64_t shown_ns = now_ns + ktr_ledger_lead(ledger);
	int64_t end_ns = 0;

	for (const struct ktr_account *account = NULL;
	     (account = ktr_ledger_next(ledger, account)) != NULL;)
		if (account->last_ns > end_ns)
			end_ns = account->last_ns;
	return end_ns < shown_ns ? end_ns : shown_ns;
}

/* How long before its end a host's events may belong to an open window. */
static int64_t reach_of(const struct triggers *triggers)
{
	int64_t reach_ns = 0;

	for (size_t i = 0; i < triggers->count; i++)
		if (triggers->list[i].before_ns + triggers->list[i].after_ns >
		    reach_ns)
			reach_ns = triggers->list[i].before_ns +
				   triggers->list[i].after_ns;
	return reach_ns + WINDOW_CUTTER_LATENESS_MS * KTR_NS_PER_MS;
}

/* Reads the events from `since_ns` on that pass a filter of one more pair. */
static int replay_pass(const struct replay *replay, int64_t since_ns,
		       const char *key, const char *value)
{
	struct ktr_request request = { .count = KTR_VIEW_ALL };
	struct ktr_batch_queue *in = &replay->step->in;
	struct ktr_error *error = replay->error;
	struct ktr_archive *archive = NULL;
	struct ktr_filter *filter = NULL;
	struct ktr_ledger_set held = { 0 };
	int status = ktr_filter_add(
		&filter, "since", ktr_time_text(ktr_time_clamp(since_ns)).text,
		error);

	if (status == 0)
		status = ktr_filter_add(&filter, key, value, error);
	request.filter = filter;
	if (status == 0)
		status = ktr_archive_open(&archive, replay->store, &request,
					  &held, error);
	while (status >= 0 &&
	       (status = ktr_archive_prepare(archive, in, error)) > 0)
		continue;
	for (status = status < 0 ? status : 1; status > 0;
	     window_cutter_step(replay->cutter, replay->step))
		status = ktr_archive_read(archive, in, error);
	ktr_archive_close(archive);
	ktr_ledger_set_clear(&held);
	ktr_filter_free(filter);
	return ktr_request_failure(status, error);
}

int window_replay(struct window_cutter *cutter, struct window_cutter_step *step,
		  struct hub *hub, const struct triggers *triggers,
		  struct ktr_error *error)
{
	const struct replay replay = { cutter, step,
				       ktr_store_path(hub_spool(hub)), error };
	const int64_t now_ns = ktr_time_now(), reach_ns = reach_of(triggers);
	int64_t common_ns = 0;
	const char *origin;
	int status = 0;

	hub_flush(hub);
	for (size_t i = 0; (origin = hub_origin(hub, i)) != NULL; i++) {
		const int64_t end_ns = end_of(hub_ledger(hub, origin), now_ns);

		if (end_ns > common_ns && end_ns <= now_ns)
			common_ns = end_ns;
	}
	step->replaying = true;
	step->now_ms = ktr_os_now_ms();
	for (size_t i = 0; status == 0 && (origin = hub_origin(hub, i)) != NULL;
	     i++) {
		const int64_t end_ns = end_of(hub_ledger(hub, origin), now_ns);

		if (end_ns == now_ns || llabs(end_ns - common_ns) > CLOSE_NS)
			status = replay_pass(&replay, end_ns - reach_ns, "host",
					     origin);
	}
	if (status == 0)
		status = replay_pass(&replay, common_ns - CLOSE_NS - reach_ns,
				     "until",
				     ktr_time_text(common_ns + CLOSE_NS).text);
	/* Spans that stopped before the restart must not be counted again. */
	step->polled = true;
	window_cutter_step(cutter, step);
	step->polled = step->replaying = false;
	return status;
}
