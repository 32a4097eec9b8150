/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each metric is gathered in a buffer of its own, so the table is walked once.
 * With thousands of hosts a scrape is megabytes, so a gauge that says nothing
 * of a healthy host is left out for it, and no sample goes through printf.
 */
#include "daemon/metrics/host_metrics.h"

#include "kernel/core/text.h"
#include "proto/format/stream_end.h"
#include "proto/net/host_facts.h"
#include "proto/util/value.h"

enum host_metric {
	METRIC_CONNECTED,
	METRIC_LAST_SEEN,
	METRIC_SILENT,
	METRIC_INFO,
	METRIC_RULES,
	METRIC_FAILING,
	METRIC_BACKLOG,
	METRIC_EVENTS,
	METRIC_LOST,
	METRIC_UNKNOWN_GAPS,
	METRIC_EXPIRY,
	METRIC_UNCLEAN,
	METRICS,
};

static const struct {
	const char *name;
	const char *help;
} metrics[METRICS] = {
	[METRIC_CONNECTED] = { "ktr_host_connected",
			       "1 while the host is connected." },
	[METRIC_LAST_SEEN] = { "ktr_host_last_seen_timestamp_seconds",
			       "When a host that is offline was last seen." },
	[METRIC_SILENT] = { "ktr_host_silent_seconds",
			    "How long it has not answered a trigger's poll." },
	[METRIC_INFO] = { "ktr_host_info", "Its version and its mask." },
	[METRIC_RULES] = { "ktr_host_rules", "The rules that are in force." },
	[METRIC_FAILING] = { "ktr_host_failing", "1 while a source, its store "
						 "or a forward fails." },
	[METRIC_BACKLOG] = { "ktr_host_backlog_bytes",
			     "What it has still to send." },
	[METRIC_EVENTS] = { "ktr_host_events_total",
			    "Its events that have arrived." },
	[METRIC_LOST] = { "ktr_host_lost_events_total",
			  "Its events inside gaps of known size." },
	[METRIC_UNKNOWN_GAPS] = { "ktr_host_unknown_gaps_total",
				  "Its gaps of unknown size." },
	[METRIC_EXPIRY] = { "ktr_host_certificate_expiry_timestamp_seconds",
			    "When its certificate, or a CA's, expires." },
	[METRIC_UNCLEAN] = { "ktr_host_unclean_end_timestamp_seconds",
			     "When its last unclean end was noticed." },
};

struct samples {
	struct evbuffer *buffers[METRICS];
	const char *host;
	bool failed;
};

/* The value is printable ASCII. */
static void add_label(struct ktr_text *line, const char *name,
		      const char *value)
{
	ktr_text_add_string(line, name);
	ktr_text_add_string(line, "=\"");
	for (; *value != '\0'; value++) {
		if (*value == '"' || *value == '\\')
			ktr_text_add_char(line, '\\');
		ktr_text_add_char(line, *value);
	}
	ktr_text_add_char(line, '"');
}

/* `labels` has names and values in turn, and ends with NULL. */
static void add_labelled(struct samples *samples, enum host_metric metric,
			 const char *const *labels, uint64_t value)
{
	char buffer[4 * KTR_HOST_TEXT_BYTES];
	struct ktr_text line = ktr_text_over(buffer, sizeof(buffer));

	ktr_text_add_string(&line, metrics[metric].name);
	add_label(&line, "{host", samples->host);
	for (; *labels != NULL; labels += 2) {
		ktr_text_add_char(&line, ',');
		add_label(&line, labels[0], labels[1]);
	}
	ktr_text_add_string(&line, "} ");
	ktr_text_add_unsigned(&line, value);
	ktr_text_add_char(&line, '\n');
	samples->failed |= evbuffer_add(samples->buffers[metric], line.data,
					line.length) != 0;
}

static void add(struct samples *samples, enum host_metric metric,
		uint64_t value)
{
	add_labelled(samples, metric, (const char *const[]){ NULL }, value);
}

static void add_unless_0(struct samples *samples, enum host_metric metric,
			 uint64_t value)
{
	if (value != 0)
		add(samples, metric, value);
}

static void add_facts(struct samples *samples, const Ktr__Pb__HostFacts *facts)
{
	add_labelled(samples, METRIC_INFO,
		     (const char *const[]){ "version", facts->release, "mask",
					    facts->mask, NULL },
		     1);
	add_unless_0(samples, METRIC_RULES, facts->rules);
	add_unless_0(samples, METRIC_FAILING, facts->trouble[0] != '\0');
	add_unless_0(samples, METRIC_BACKLOG, facts->backlog_bytes);
}

static void add_end(struct samples *samples, const Ktr__Pb__HostEnd *end)
{
	const char *cause = ktr_end_cause_name(end->cause, end->lost);

	add_labelled(samples, METRIC_UNCLEAN,
		     (const char *const[]){
			     "cause", cause != NULL ? cause : "unknown", NULL },
		     (uint64_t)end->noticed_ns / KTR_NS_PER_SECOND);
}

static void add_host(struct samples *samples, const Ktr__Pb__Host *host)
{
	samples->host = host->name;
	add_labelled(
		samples, METRIC_CONNECTED,
		(const char *const[]){ host->through_nats ? "through" : NULL,
				       "nats", NULL },
		host->connected);
	if (!host->connected)
		add(samples, METRIC_LAST_SEEN,
		    (uint64_t)host->seen_ns / KTR_NS_PER_SECOND);
	else if (host->facts != NULL)
		add_facts(samples, host->facts);
	add_unless_0(samples, METRIC_SILENT, host->silent_ms / 1000);
	add(samples, METRIC_EVENTS, host->events);
	add(samples, METRIC_LOST, host->lost);
	add(samples, METRIC_UNKNOWN_GAPS, host->unknown_gaps);
	add_unless_0(samples, METRIC_EXPIRY, host->expiry_s);
	if (host->end != NULL)
		add_end(samples, host->end);
}

bool host_metrics_write(struct evbuffer *out, struct hosts *hosts)
{
	struct samples samples = { 0 };
	struct host_row row;

	for (enum host_metric i = 0; i < METRICS; i++)
		samples.failed |= (samples.buffers[i] = evbuffer_new()) == NULL;
	hosts_tidy(hosts);
	for (const struct host_entry *host = hosts_first_after(hosts, "");
	     host != NULL && !samples.failed; host = hosts_next(host)) {
		hosts_fill_row(hosts, host, &row);
		add_host(&samples, &row.message);
	}
	for (enum host_metric i = 0; i < METRICS; i++) {
		const char *name = metrics[i].name;

		if (samples.buffers[i] == NULL)
			continue;
		evbuffer_add_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name,
				    metrics[i].help, name,
				    strstr(name, "_total") != NULL ? "counter"
								   : "gauge");
		evbuffer_add_buffer(out, samples.buffers[i]);
		evbuffer_free(samples.buffers[i]);
	}
	return !samples.failed;
}
