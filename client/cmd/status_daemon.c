/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Turns the daemon's Status message into a report. The message has only
 * counters, so the daemon is asked twice and the rates are worked out from the
 * difference.
 */
#include "client/cmd/status_daemon.h"

#include <poll.h>
#include <string.h>

#include "client/cmd/sites_print.h"
#include "client/cmd/status_fields.h"
#include "client/control/control.h"
#include "proto/net/message.h"
#include "proto/ring/tune.h"
#include "proto/util/value.h"

/* Rates come from two answers this far apart. */
#define SAMPLE_MS 100

static struct ktr_tally tally_of(const Ktr__Pb__Tally *message)
{
	if (message == NULL)
		return (struct ktr_tally){ 0 };
	return (struct ktr_tally){ message->events, message->filtered,
				   message->lost, message->gaps,
				   message->unknown_gaps };
}

static void add_tally(struct report *report, const char *name,
		      const Ktr__Pb__Tally *message)
{
	const struct ktr_tally tally = tally_of(message);

	status_add_tally(report, name, &tally);
}

/*
 * Adds up all that the daemon has read from its sources and received from peers
 * since it started.
 */
static struct ktr_tally input_tally(const Ktr__Pb__Status *status)
{
	struct ktr_tally sum = tally_of(status->received);

	for (size_t i = 0; i < status->n_sources; i++) {
		const struct ktr_tally more =
			tally_of(status->sources[i]->tally);

		ktr_tally_add(&sum, &more);
	}
	return sum;
}

static void add_rate(struct report *report, const char *name, uint64_t before,
		     uint64_t after, uint64_t ns)
{
	const double rate = after > before && ns > 0
				    ? (double)(after - before) *
					      KTR_NS_PER_SECOND / (double)ns
				    : 0;

	report_count(report, name,
		     rate < (double)INT64_MAX ? (uint64_t)rate : INT64_MAX);
}

static void add_totals(struct report *report, const Ktr__Pb__Status *before,
		       const Ktr__Pb__Status *status)
{
	const uint64_t ns = status->uptime_ns - before->uptime_ns;
	const struct ktr_tally earlier = input_tally(before);
	const struct ktr_tally input = input_tally(status);
	struct ktr_tally outcome = input;
	uint64_t backlog = 0;

	if (status->store != NULL)
		outcome = tally_of(status->store->tally);
	else
		outcome.events = 0;
	for (size_t i = 0; i < status->n_forwards; i++)
		backlog += status->forwards[i]->backlog_bytes;
	report_count(report, "recorded",
		     input.events + input.filtered + input.lost);
	status_add_tally(report, "stored", &outcome);
	report_count(report, "received", tally_of(status->received).events);
	add_rate(report, "events_per_second", earlier.events, input.events, ns);
	add_rate(report, "lost_per_second", earlier.lost, input.lost, ns);
	report_size(report, "backlog", backlog);
}

static void add_error(struct report *report, ProtobufCBinaryData text)
{
	if (text.len > 0)
		report_alarm(report, "error", text.data, text.len);
}

static void add_strings(struct report *report, const char *name,
			char *const *strings, size_t count)
{
	report_list(report, name);
	for (size_t i = 0; i < count; i++)
		report_string(report, NULL, strings[i]);
	report_list_end(report);
}

static void add_source(struct report *report,
		       const Ktr__Pb__SourceStatus *source)
{
	const struct ktr_mask mask =
		ktr_mask_of_fields(source->mask, source->named_mask);

	report_object(report, NULL);
	report_string(report, "path", source->path);
	if (source->remote) {
		add_tally(report, "events", source->tally);
		add_error(report, source->error);
		report_object_end(report);
		return;
	}
	status_add_mode(report, source->mode, source->warning);
	report_mask(report, "mask", &mask);
	status_add_cpumask(report, source->cpumask);
	report_count(report, "entries", source->entries);
	sites_report_rules(report, source->rules, source->n_rules);
	report_count(report, "streams", source->streams);
	add_tally(report, "events", source->tally);
	add_error(report, source->error);
	if (source->n_rules == 0)
		status_add_advice(report, ktr_mask_gate(&mask), source->compile,
				  source->cpumask,
				  source->streams == 0 &&
					  tally_of(source->tally).events == 0);
	report_object_end(report);
}

static void add_store(struct report *report, const char *name,
		      const Ktr__Pb__StoreStatus *store)
{
	if (store == NULL)
		return;
	report_object(report, name);
	report_string(report, "path", store->path);
	report_size(report, "size", store->bytes);
	report_size(report, "max_size", store->max_bytes);
	report_count(report, "segments", store->segments);
	report_count(report, "hosts", store->origins);
	add_tally(report, "events", store->tally);
	add_error(report, store->error);
	report_object_end(report);
}

static const char *state_name(Ktr__Pb__ForwardStatus__State state)
{
	switch (state) {
	case KTR__PB__FORWARD_STATUS__STATE__CONNECTING:
		return "connecting";
	case KTR__PB__FORWARD_STATUS__STATE__WAITING:
		return "waiting";
	case KTR__PB__FORWARD_STATUS__STATE__CATCHING_UP:
		return "catching up";
	case KTR__PB__FORWARD_STATUS__STATE__LIVE:
		return "live";
	default:
		return "unknown";
	}
}

static void add_forward(struct report *report,
			const Ktr__Pb__ForwardStatus *forward)
{
	report_object(report, NULL);
	report_string(report, "address", forward->address);
	report_string(report, "state", state_name(forward->state));
	report_size(report, "backlog", forward->backlog_bytes);
	add_tally(report, "acknowledged", forward->acknowledged);
	report_size(report, "sent", forward->sent_bytes);
	report_count(report, "connections", forward->connections);
	report_string(report, "sends", forward->windows ? "windows" : "all");
	if (*forward->peer != '\0') {
		report_string(report, "peer", forward->peer);
		report_duration(report, "clock_offset",
				forward->clock_offset_ns);
	}
	add_error(report, forward->last_error);
	if (forward->last_error.len > 0)
		report_time(report, "error_time", forward->last_error_ns);
	add_strings(report, "refused_hosts", forward->refused_origins,
		    forward->n_refused_origins);
	report_object_end(report);
}

/* The year 9999, which stands for never, is beyond what nanoseconds reach. */
static void add_expiry(struct report *report, uint64_t unix_s)
{
	if (unix_s < INT64_MAX / KTR_NS_PER_SECOND)
		report_time(report, "expires",
			    (int64_t)unix_s * KTR_NS_PER_SECOND);
}

static void add_certificates(struct report *report,
			     const Ktr__Pb__Status *status)
{
	report_list(report, "certificates");
	for (size_t i = 0; i < status->n_expiries; i++) {
		report_object(report, NULL);
		report_string(report, "file", status->expiries[i]->file);
		add_expiry(report, status->expiries[i]->unix_s);
		report_object_end(report);
	}
	report_list_end(report);
}

static void add_warnings(struct report *report, const Ktr__Pb__Status *status)
{
	report_list(report, "warnings");
	for (size_t i = 0; i < status->n_warnings; i++) {
		report_object(report, NULL);
		report_alarm(report, "warning", status->warnings[i].data,
			     status->warnings[i].len);
		report_object_end(report);
	}
	report_list_end(report);
}

static void add_peer(struct report *report, const Ktr__Pb__PeerStatus *peer)
{
	report_object(report, NULL);
	report_string(report, "name", peer->name);
	report_string(report, "address", peer->address);
	report_string(report, "roles", peer->roles);
	report_string(report, "purpose",
		      peer->purpose == KTR__PB__HELLO__PURPOSE__SEND
			      ? "send"
			      : "request");
	report_time(report, "since", peer->since_ns);
	if (peer->expiry_s != 0)
		add_expiry(report, peer->expiry_s);
	report_duration(report, "clock_offset", peer->clock_offset_ns);
	if (peer->tally != NULL)
		add_tally(report, "events", peer->tally);
	report_size(report, "backlog", peer->backlog_bytes);
	report_object_end(report);
}

static void add_triggers(struct report *report, const Ktr__Pb__Status *status)
{
	report_list(report, "triggers");
	for (size_t i = 0; i < status->n_triggers; i++) {
		const Ktr__Pb__TriggerStatus *trigger = status->triggers[i];

		report_object(report, NULL);
		report_string(report, "name", trigger->name);
		report_count(report, "matches", trigger->matches);
		report_count(report, "windows", trigger->windows);
		report_count(report, "suppressed", trigger->suppressed);
		if (trigger->matches > 0)
			report_time(report, "last", trigger->last_ns);
		report_object_end(report);
	}
	report_list_end(report);
	if (status->n_triggers > 0)
		report_count(report, "unexamined", status->unexamined);
	if (status->frozen.len > 0)
		report_alarm(report, "frozen", status->frozen.data,
			     status->frozen.len);
}

static void add_parts(struct report *report, const Ktr__Pb__Status *status)
{
	report_list(report, "sources");
	for (size_t i = 0; i < status->n_sources; i++)
		add_source(report, status->sources[i]);
	report_list_end(report);
	add_store(report, "store", status->store);
	add_triggers(report, status);
	add_store(report, "windows", status->windows);
	add_strings(report, "listeners", status->listeners,
		    status->n_listeners);
	add_certificates(report, status);
	report_list(report, "forwards");
	for (size_t i = 0; i < status->n_forwards; i++)
		add_forward(report, status->forwards[i]);
	report_list_end(report);
	report_count(report, "peer_count", status->peer_count);
	report_list(report, "peers");
	for (size_t i = 0; i < status->n_peers; i++)
		add_peer(report, status->peers[i]);
	report_list_end(report);
}

/*
 * Adds advice on the daemon as a whole. add_source() gives the advice for each
 * source.
 */
static void add_advice(struct report *report, const Ktr__Pb__Status *status)
{
	const struct ktr_tally stored =
		tally_of(status->store != NULL ? status->store->tally : NULL);
	const char *advice = NULL;

	if (status->n_sources == 0 && status->n_listeners == 0)
		advice = "it has no source and does not listen; give ktrd "
			 "--source or --listen";
	else if (status->n_sources == 0 && status->peer_count == 0 &&
		 input_tally(status).events == 0)
		advice = "no sender is connected; see 'ktrctl status' on each, "
			 "which needs --forward and --mask";
	else if (stored.events == 0 && stored.filtered > 0)
		advice = "every event has been filtered; widen the filter "
			 "under [store], or the senders' under [forward]";
	if (advice != NULL)
		report_alarm(report, "advice", advice, strlen(advice));
}

static void add_status(struct report *report, const char *source,
		       const Ktr__Pb__Status *before,
		       const Ktr__Pb__Status *status)
{
	status_begin(report, source, KTR_NAME_IS_DAEMON);
	report_string(report, "name", status->name);
	report_string(report, "release", status->release);
	if (status->pid != 0) {
		report_count(report, "pid", status->pid);
		report_duration(report, "uptime", (int64_t)status->uptime_ns);
	}
	if (status->limited) {
		report_string(report, "limited",
			      "you may see only some hosts, so totals, stores, "
			      "forwards and triggers are left out");
	} else {
		add_totals(report, before, status);
		add_advice(report, status);
	}
	add_warnings(report, status);
	add_parts(report, status);
	report_object_end(report);
}

int status_of_daemon(struct report *report, const char *source, const char *tls,
		     struct ktr_error *error)
{
	Ktr__Pb__Status *before, *after;
	struct control control;
	int result = control_open_daemon(&control, source, tls, error);

	if (result != 0)
		return result;
	result = control_status(&control, &before, error);
	if (result != 0)
		goto disconnect;
	poll(NULL, 0, SAMPLE_MS);
	result = control_status(&control, &after, error);
	if (result == 0) {
		add_status(report, source, before, after);
		ktr_message_free(after);
	}
	ktr_message_free(before);
disconnect:
	control_close(&control);
	return result;
}
