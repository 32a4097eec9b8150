/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The format wants all the samples of one metric together, while the status
 * keeps all the values of one source or forward together. So each kind of
 * object is gathered into a group, with a table of its metrics, and written
 * metric by metric.
 */
#include "daemon/metrics/exposition.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "daemon/config/config.h"
#include "kernel/core/escape.h"

/* One source, store, forward or trigger. A NULL label gives no label. */
struct subject {
	const char *label;
	const void *message;
	const Ktr__Pb__Tally *tally;
	bool failing;
};

struct metric {
	const char *name; /* a counter's ends in _total */
	size_t offset;	  /* of a uint64_t in the message */
	const char *help;
};

/* The metrics named ktr_NAME_*, and the subjects that each has a sample for. */
struct group {
	const char *name;    /* also that of its label */
	const char *events;  /* the help of its tally's events, or NULL */
	const char *failing; /* the help of that gauge, or NULL */
	const struct metric *metrics; /* ends with a NULL name */
	struct subject subjects[CONFIG_LIST_MAX];
	size_t count;
};

static void add_heading(struct evbuffer *out, const char *group,
			const char *name, const char *help)
{
	evbuffer_add_printf(out, "# HELP ktr_%s_%s %s\n# TYPE ktr_%s_%s %s\n",
			    group, name, help, group, name,
			    strstr(name, "_total") != NULL ? "counter"
							   : "gauge");
}

/*
 * Writes one sample. A label may be any path, but the format takes only UTF-8,
 * so control characters and invalid bytes become "?".
 */
static void add_sample(struct evbuffer *out, const char *group,
		       const char *name, const char *label, uint64_t value)
{
	evbuffer_add_printf(out, "ktr_%s_%s", group, name);
	if (label != NULL) {
		evbuffer_add_printf(out, "{%s=\"", group);
		for (size_t left = strlen(label), step; left > 0;
		     label += step, left -= step) {
			const size_t valid =
				(unsigned char)*label < ' '
					? 0
					: ktr_utf8_length(label, left);

			step = valid > 0 ? valid : 1;
			evbuffer_add(out, "\\",
				     *label == '"' || *label == '\\');
			evbuffer_add(out, valid > 0 ? label : "?", step);
		}
		evbuffer_add(out, "\"}", 2);
	}
	evbuffer_add_printf(out, " %" PRIu64 "\n", value);
}

static void add_metric(struct evbuffer *out, const struct group *group,
		       const struct metric *metric, bool of_tally)
{
	add_heading(out, group->name, metric->name, metric->help);
	for (size_t i = 0; i < group->count; i++) {
		const struct subject *subject = &group->subjects[i];
		const char *message = of_tally ? (const void *)subject->tally
					       : subject->message;
		uint64_t value;

		memcpy(&value, message + metric->offset, sizeof(value));
		add_sample(out, group->name, metric->name, subject->label,
			   value);
	}
}

static void add_group(struct evbuffer *out, const struct group *group)
{
	const struct metric tally[] = {
		{ "events_total", offsetof(Ktr__Pb__Tally, events),
		  group->events },
		{ "filtered_events_total", offsetof(Ktr__Pb__Tally, filtered),
		  "Events that a filter left out, here or earlier." },
		{ "lost_events_total", offsetof(Ktr__Pb__Tally, lost),
		  "Events inside gaps of known size." },
		{ "unknown_gaps_total", offsetof(Ktr__Pb__Tally, unknown_gaps),
		  "Gaps of unknown size." },
	};

	if (group->count == 0)
		return;
	for (size_t i = 0;
	     group->events != NULL && i < sizeof(tally) / sizeof(tally[0]); i++)
		add_metric(out, group, &tally[i], true);
	for (const struct metric *metric = group->metrics; metric->name != NULL;
	     metric++)
		add_metric(out, group, metric, false);
	if (group->failing == NULL)
		return;
	add_heading(out, group->name, "failing", group->failing);
	for (size_t i = 0; i < group->count; i++)
		add_sample(out, group->name, "failing",
			   group->subjects[i].label,
			   group->subjects[i].failing);
}

static void add_sources(struct evbuffer *out, const Ktr__Pb__Status *status)
{
	static const struct metric metrics[] = {
		{ "streams_total", offsetof(Ktr__Pb__SourceStatus, streams),
		  "Boots and processes met." },
		{ 0 },
	};
	struct group group = { .name = "source",
			       .events = "Events read from the source.",
			       .failing = "1 while the source cannot be read.",
			       .metrics = metrics };

	for (; group.count < status->n_sources; group.count++) {
		const Ktr__Pb__SourceStatus *source =
			status->sources[group.count];

		group.subjects[group.count] =
			(struct subject){ source->path, source, source->tally,
					  source->error.len > 0 };
	}
	add_group(out, &group);
}

static void add_store(struct evbuffer *out, const char *name,
		      const Ktr__Pb__StoreStatus *store)
{
	static const struct metric metrics[] = {
		{ "size_bytes", offsetof(Ktr__Pb__StoreStatus, bytes),
		  "The size of the files." },
		{ "max_size_bytes", offsetof(Ktr__Pb__StoreStatus, max_bytes),
		  "Their cap." },
		{ "segments", offsetof(Ktr__Pb__StoreStatus, segments),
		  "Their number." },
		{ "hosts", offsetof(Ktr__Pb__StoreStatus, origins),
		  "The hosts that have some." },
		{ 0 },
	};

	if (store != NULL)
		add_group(out,
			  &(const struct group){ name,
						 "Events written to the files.",
						 "1 while writing fails.",
						 metrics,
						 { { NULL, store, store->tally,
						     store->error.len > 0 } },
						 1 });
}

static void add_forwards(struct evbuffer *out, const Ktr__Pb__Status *status)
{
	static const struct metric metrics[] = {
		{ "backlog_bytes",
		  offsetof(Ktr__Pb__ForwardStatus, backlog_bytes),
		  "What is not acknowledged yet." },
		{ "sent_bytes_total",
		  offsetof(Ktr__Pb__ForwardStatus, sent_bytes),
		  "Batches sent, repeats included." },
		{ "connections_total",
		  offsetof(Ktr__Pb__ForwardStatus, connections),
		  "Connections that were made." },
		{ 0 },
	};
	struct group group = {
		.name = "forward",
		.events = "Events that the destination acknowledged.",
		.failing = "1 while it is not connected, or refuses some host.",
		.metrics = metrics
	};

	for (; group.count < status->n_forwards; group.count++) {
		const Ktr__Pb__ForwardStatus *forward =
			status->forwards[group.count];

		group.subjects[group.count] = (struct subject){
			forward->address, forward, forward->acknowledged,
			forward->state <
					KTR__PB__FORWARD_STATUS__STATE__CATCHING_UP ||
				forward->n_refused_origins > 0
		};
	}
	add_group(out, &group);
}

static void add_triggers(struct evbuffer *out, const Ktr__Pb__Status *status)
{
	static const struct metric metrics[] = {
		{ "matches_total", offsetof(Ktr__Pb__TriggerStatus, matches),
		  "Events, spans and ends that matched." },
		{ "windows_total", offsetof(Ktr__Pb__TriggerStatus, windows),
		  "Windows opened." },
		{ "suppressed_total",
		  offsetof(Ktr__Pb__TriggerStatus, suppressed),
		  "Matches beyond the budget." },
		{ 0 },
	};
	struct group group = { .name = "trigger", .metrics = metrics };

	for (; group.count < status->n_triggers; group.count++)
		group.subjects[group.count] = (struct subject){
			.label = status->triggers[group.count]->name,
			.message = status->triggers[group.count]
		};
	add_group(out, &group);
}

static void add_certificates(struct evbuffer *out,
			     const Ktr__Pb__Status *status)
{
	static const char name[] = "expiry_timestamp_seconds";

	if (status->n_expiries > 0)
		add_heading(out, "certificate", name,
			    "When the first item in the file expires, in Unix "
			    "time.");
	for (size_t i = 0; i < status->n_expiries; i++)
		add_sample(out, "certificate", name, status->expiries[i]->file,
			   status->expiries[i]->unix_s);
}

void exposition_write(struct evbuffer *out, const Ktr__Pb__Status *status)
{
	static const struct metric metrics[] = {
		{ "peers", offsetof(Ktr__Pb__Status, peer_count),
		  "Senders and readers that are connected." },
		{ "unexamined_events_total",
		  offsetof(Ktr__Pb__Status, unexamined),
		  "Events that the triggers had no time for." },
		{ 0 },
	};

	add_heading(out, "daemon", "uptime_seconds",
		    "The time since ktrd started.");
	add_sample(out, "daemon", "uptime_seconds", NULL,
		   status->uptime_ns / 1000000000);
	add_group(out,
		  &(const struct group){ .name = "daemon",
					 .metrics = metrics,
					 .subjects = { { .message = status } },
					 .count = 1 });
	add_group(out, &(const struct group){
			       .name = "received",
			       .events = "Events received from senders.",
			       .metrics = (const struct metric[]){ { 0 } },
			       .subjects = { { .tally = status->received } },
			       .count = 1 });
	add_heading(out, "daemon", "warnings",
		    "The warnings that ktrctl status shows.");
	add_sample(out, "daemon", "warnings", NULL, status->n_warnings);
	add_certificates(out, status);
	add_sources(out, status);
	add_store(out, "store", status->store);
	add_store(out, "windows", status->windows);
	add_forwards(out, status);
	add_triggers(out, status);
}
