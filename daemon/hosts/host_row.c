/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Counts what arrives from a host, and makes its row. Nothing here needs a
 * timer or reads a file: the rate is worked out when it is asked for, and a
 * boot that broke off shows in the hub's ledger.
 */
#include "daemon/hosts/hosts_internal.h"

#include <string.h>
#include <sys/param.h>

#include "proto/format/forgotten.h"
#include "proto/format/stream_end.h"
#include "proto/util/value.h"

/* The rate is that of the last one to two periods. */
#define RATE_PERIOD_MS 5000
#define RATE_MIN_MS 1000

static void rate_advance(struct host_rate *rate, int64_t now_ms)
{
	const int64_t periods = (now_ms - rate->start_ms) / RATE_PERIOD_MS;

	if (periods == 0)
		return;
	rate->earlier = periods == 1 ? rate->events : 0;
	rate->events = 0;
	rate->start_ms += periods * RATE_PERIOD_MS;
	rate->earlier_ms = rate->start_ms - RATE_PERIOD_MS;
}

/* It is at least 1 if there were any events. */
static uint64_t rate_per_second(struct host_rate rate, int64_t now_ms)
{
	uint64_t events, ms;

	rate_advance(&rate, now_ms);
	events = rate.earlier + rate.events;
	ms = (uint64_t)MAX(now_ms - rate.earlier_ms, RATE_MIN_MS);
	return MAX((events * 1000 + ms / 2) / ms, (uint64_t)(events > 0));
}

static void host_note_end(struct host_entry *host,
			  const struct ktr_stream *stream, int64_t time_ns,
			  int64_t noticed_ns)
{
	const bool kernel = ktr_writer_kind(stream->writer)->is_kernel;

	host->end = (struct host_end){ .time_ns = time_ns,
				       .noticed_ns = noticed_ns,
				       .pid = kernel ? 0 : stream->pid,
				       .cause = stream->end_cause };
	if (!kernel)
		memcpy(host->end.comm, stream->comm, KTR_COMM_BYTES);
}

void host_note_ledger(struct host_entry *host, const struct ktr_ledger *ledger)
{
	const int64_t now_ns = ktr_time_now();
	const struct ktr_account *account = NULL;

	while ((account = ktr_ledger_next(ledger, account)) != NULL) {
		const int64_t time_ns = MIN(account->last_ns, now_ns);

		host->seen_ns = MAX(host->seen_ns, time_ns);
		if (ktr_end_is_unclean(account->end, &account->stream) &&
		    time_ns >= host->end.noticed_ns)
			host_note_end(host, &account->stream, account->last_ns,
				      time_ns);
	}
}

void host_note_batch(struct host_entry *host, const struct ktr_batch *batch)
{
	const int64_t now_ns = ktr_time_now(), now_ms = ktr_os_now_ms();

	/* A relay or a cluster may deliver a host's events after it has gone.
	 */
	host->seen_ns = MAX(host->seen_ns, MIN(batch->last_ns, now_ns));
	host->events += batch->tally.events;
	host->lost += batch->tally.lost;
	host->unknown_gaps += batch->tally.unknown_gaps;
	if (batch->tally.lost > 0 || batch->tally.unknown_gaps > 0)
		host->lost_ns = now_ns;
	if (host->rate.start_ms == 0)
		host->rate.start_ms = host->rate.earlier_ms = now_ms;
	rate_advance(&host->rate, now_ms);
	host->rate.events += batch->tally.events;
	if (ktr_end_is_unclean(batch->end, &batch->stream))
		host_note_end(host, &batch->stream, batch->last_ns, now_ns);
}

static bool share_boot(const struct ktr_account *one,
		       const struct ktr_account *other)
{
	return other != NULL &&
	       memcmp(one->stream.boot_id, other->stream.boot_id,
		      KTR_ID_BYTES) == 0;
}

/* What a boot recovers of the one before may arrive after its own streams. */
static const struct ktr_account *newest_stream(const struct ktr_ledger *ledger)
{
	const struct ktr_account *account = NULL, *newest = NULL;

	while ((account = ktr_ledger_next(ledger, account)) != NULL)
		if (!ktr_stream_is_forgotten(&account->stream) &&
		    (account->end == KTR_END_NONE ||
		     !ktr_end_is_of_boot(&account->stream)))
			newest = account;
	return newest;
}

/*
 * Returns the last open stream of a boot that broke off and has told no cause,
 * or NULL. The boot of `running`, which may be NULL, has not ended.
 */
static const struct ktr_account *
broken_stream(const struct ktr_ledger *ledger,
	      const struct ktr_account *running)
{
	struct ktr_boot_times times = KTR_BOOT_TIMES_NONE;
	const struct ktr_account *account = NULL, *last = NULL;

	while ((account = ktr_ledger_next(ledger, account)) != NULL)
		if (account->end == KTR_END_NONE && !account->detached &&
		    !share_boot(account, running) &&
		    !ktr_stream_is_forgotten(&account->stream) &&
		    (last == NULL || account->last_ns > last->last_ns))
			last = account;
	while (last != NULL &&
	       (account = ktr_ledger_next(ledger, account)) != NULL) {
		if (!share_boot(account, last))
			continue;
		if (ktr_end_is_of_boot(&account->stream) &&
		    (account->end != KTR_END_NONE || account->detached))
			return NULL;
		if (account->end == KTR_END_NONE)
			ktr_boot_times_note(&times, account->detached,
					    account->last_ns);
	}
	return ktr_boot_broke_off(&times) ? last : NULL;
}

/* Through NATS, an idle host cannot be told from one that has gone. */
static void row_add_end(struct host_row *row, const struct host_entry *host,
			const struct ktr_ledger *ledger)
{
	const struct ktr_account *newest = NULL, *broken = NULL;
	struct host_end end = host->end;

	ktr__pb__host_end__init(&row->end);
	if (ledger != NULL) {
		newest = newest_stream(ledger);
		broken = broken_stream(
			ledger, row->message.connected || host->through_nats
					? newest
					: NULL);
	}
	if (broken != NULL) {
		const int64_t noticed_ns = share_boot(broken, newest)
						   ? host->seen_ns
						   : broken->last_ns;

		row->end.lost = noticed_ns > end.noticed_ns;
		if (row->end.lost)
			end = (struct host_end){ .time_ns = broken->last_ns,
						 .noticed_ns = noticed_ns };
	}
	if (end.noticed_ns == 0)
		return;
	row->end.time_ns = end.time_ns;
	row->end.noticed_ns = end.noticed_ns;
	row->end.cause = end.cause;
	row->end.pid = end.pid;
	if (!row->end.lost)
		row->end.comm = (char *)host->end.comm;
	row->message.end = &row->end;
}

void hosts_fill_row(const struct hosts *hosts, const struct host_entry *host,
		    struct host_row *row)
{
	const struct host_route *best = host_best_route(host);
	const int64_t now_ms = ktr_os_now_ms();
	Ktr__Pb__Host *message = &row->message;

	host_fill_report(host, message);
	if (host->facts != NULL) {
		row->facts = *host->facts;
		message->facts = &row->facts;
	}
	message->via = (char *)host->via;
	message->seen_ns = best != NULL && !best->through_nats ? ktr_time_now()
							       : host->seen_ns;
	if (best != NULL && best->link->polled_ms != 0)
		message->silent_ms = (uint64_t)(now_ms - best->link->polled_ms);
	message->events = host->events;
	message->events_per_second = rate_per_second(host->rate, now_ms);
	message->lost = host->lost;
	message->unknown_gaps = host->unknown_gaps;
	message->lost_ns = host->lost_ns;
	row_add_end(row, host, hub_ledger(hosts->context->hub, host->name));
}
