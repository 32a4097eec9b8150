/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decides what needs a person. A row's numbers are untrusted, so its times are
 * clamped before any arithmetic.
 */
#include "client/cmd/hosts.h"

#include <inttypes.h>
#include <stdio.h>

#include "client/view/ends.h"
#include "proto/net/tls.h"

#define MINUTE_NS (60 * (int64_t)KTR_NS_PER_SECOND)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)
/* A poll is answered within a round trip. */
#define SILENT_MS 5000
/* An unclean end and a loss need attention for this long. */
#define UNCLEAN_NS DAY_NS
#define LOSS_NS HOUR_NS

struct ktr_value_text hosts_span_text(int64_t ns)
{
	static const struct unit {
		int64_t ns, from_ns;
		char letter;
	} units[] = {
		{ 365 * DAY_NS, 1000 * DAY_NS, 'y' },
		{ DAY_NS, 2 * DAY_NS, 'd' },
		{ HOUR_NS, 2 * HOUR_NS, 'h' },
		{ MINUTE_NS, 2 * MINUTE_NS, 'm' },
		{ KTR_NS_PER_SECOND, 0, 's' },
	};
	const int64_t span_ns = ktr_time_clamp(ns);
	const struct unit *unit = units;
	struct ktr_value_text span;

	while (span_ns < unit->from_ns)
		unit++;
	snprintf(span.text, sizeof(span.text), "%" PRId64 "%c",
		 span_ns / unit->ns, unit->letter);
	return span;
}

int64_t hosts_expiry_ns(const Ktr__Pb__Host *host)
{
	return host->expiry_s < KTR_TIME_MAX_NS / KTR_NS_PER_SECOND
		       ? (int64_t)host->expiry_s * KTR_NS_PER_SECOND
		       : 0;
}

static void say_offline(const Ktr__Pb__Host *host, int64_t now_ns,
			struct ktr_error *line)
{
	const struct ktr_value_text span =
		hosts_span_text(now_ns - ktr_time_clamp(host->seen_ns));

	if (host->connected)
		return;
	if (host->through_nats)
		ktr_fail(
			line, 0,
			"no event has come through NATS for %s, so it is idle, "
			"stopped or down",
			span.text);
	else
		ktr_fail(line, 0, "offline for %s%s%s%s", span.text,
			 host->via[0] != '\0' ? ", last seen through " : "",
			 host->via,
			 host->end != NULL && host->end->lost &&
					 host->end->noticed_ns == host->seen_ns
				 ? ", and its streams broke off"
				 : "");
}

static void say_silent(const Ktr__Pb__Host *host, struct ktr_error *line)
{
	if (host->silent_ms >= SILENT_MS)
		ktr_fail(line, 0,
			 "%s has not answered the collector for %" PRIu64 "s",
			 host->via[0] != '\0' ? host->via : "it",
			 host->silent_ms / 1000);
}

static void say_unclean(const Ktr__Pb__Host *host, int64_t now_ns,
			struct ktr_error *line)
{
	const Ktr__Pb__HostEnd *end = host->end;
	const int64_t age_ns =
		end != NULL ? now_ns - ktr_time_clamp(end->noticed_ns) : 0;
	char subject[64] = "a boot", pid[24] = "";
	const char *cause;

	if (end == NULL || age_ns > UNCLEAN_NS ||
	    (end->lost && !host->connected && end->noticed_ns == host->seen_ns))
		return;
	cause = end_cause_words(
		&(const struct end){ .cause = end->cause, .lost = end->lost });
	if (end->pid != 0) {
		snprintf(subject, sizeof(subject), "%.*s[%" PRIu32 "]",
			 KTR_COMM_BYTES, end->comm, end->pid);
		snprintf(pid, sizeof(pid), " --pid %" PRIu32, end->pid);
	}
	ktr_fail(line, 0,
		 "%s ended uncleanly %s ago (%s); see 'ktrctl why --host %s%s'",
		 subject, hosts_span_text(age_ns).text,
		 cause != NULL ? cause : "cause unknown", host->name, pid);
}

static void say_loss(const Ktr__Pb__Host *host, int64_t now_ns,
		     struct ktr_error *line)
{
	const int64_t age_ns = now_ns - ktr_time_clamp(host->lost_ns);

	if (age_ns > LOSS_NS)
		return;
	if (host->lost > 0)
		ktr_fail(line, 0,
			 "it lost %" PRIu64 "%s events, the last %s ago",
			 host->lost, host->unknown_gaps > 0 ? " or more" : "",
			 hosts_span_text(age_ns).text);
	else if (host->unknown_gaps > 0)
		ktr_fail(line, 0, "it lost an unknown number of events %s ago",
			 hosts_span_text(age_ns).text);
}

static void say_expiry(const Ktr__Pb__Host *host, int64_t now_ns,
		       struct ktr_error *line)
{
	const int64_t left_ns = hosts_expiry_ns(host) - now_ns;

	if (hosts_expiry_ns(host) == 0 ||
	    left_ns > KTR_TLS_NOTICE_S * KTR_NS_PER_SECOND)
		return;
	if (left_ns > 0)
		ktr_fail(line, 0, "its certificate expires in %s",
			 hosts_span_text(left_ns).text);
	else
		ktr_fail(line, 0, "its certificate expired %s ago",
			 hosts_span_text(-left_ns).text);
}

/* An offline host's facts are those of its last report, and may be old. */
static void say_reported(const Ktr__Pb__Host *host, enum concern concern,
			 struct ktr_error *line)
{
	const Ktr__Pb__HostFacts *facts = host->facts;

	if (facts == NULL || !host->connected)
		return;
	if (concern == CONCERN_TROUBLE)
		ktr_fail(line, 0, "%s", facts->trouble);
	else if (concern == CONCERN_BACKLOG && facts->behind)
		ktr_fail(line, 0, "it is behind, with %s still to send",
			 ktr_size_text(facts->backlog_bytes).text);
	else if (concern == CONCERN_NO_MASK && facts->rules == 0 &&
		 host->events == 0 && strcmp(facts->mask, "none") == 0)
		ktr_fail(line, 0, "its mask is empty, and it has sent nothing");
}

bool hosts_concern(const Ktr__Pb__Host *host, int64_t now_ns,
		   enum concern concern, struct ktr_error *line)
{
	line->text[0] = '\0';
	if (concern == CONCERN_OFFLINE)
		say_offline(host, now_ns, line);
	else if (concern == CONCERN_SILENT)
		say_silent(host, line);
	else if (concern == CONCERN_UNCLEAN)
		say_unclean(host, now_ns, line);
	else if (concern == CONCERN_LOSS)
		say_loss(host, now_ns, line);
	else if (concern == CONCERN_EXPIRY)
		say_expiry(host, now_ns, line);
	else
		say_reported(host, concern, line);
	return line->text[0] != '\0';
}
