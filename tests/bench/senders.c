/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Many senders in one process, each with its own certificate, origin and
 * stream. Each runs ktrd's own hub, table of hosts and forward, without
 * a store, so it speaks, reconnects and resends as ktrd does. They send
 * what emit records, as one thread each, after a random number that makes
 * a full batch about 70 KB.
 *
 *	senders CA_DIRECTORY PORT COUNT
 *
 * It issues those certificates that the current directory lacks, and prints
 * "connected" once all senders are, on loopback. Each line of its input,
 * "BATCHES EVENTS PAUSE_MS", then has every sender send that many batches of
 * that many events. The senders' turns are spread evenly over the pause. The
 * answer is "acknowledged TOTAL_EVENTS".
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "client/pki/pki.h"
#include "daemon/control/remote.h"
#include "daemon/forward/forward.h"
#include "daemon/hosts/hosts.h"
#include "kernel/user/now.h"
#include "proto/format/encoder.h"
#include "tests/tools/checkable.h"

#define SENDERS_MAX 20000
#define EVENTS_MAX 16384
/* The first connections are made so many at a time. */
#define HANDSHAKES_MAX 32
/*
 * One process stands for many hosts, and could not finish more handshakes than
 * this in time. It is twice what a collector's kernel queues.
 */
#define RETURNING_MAX 512
#define LIFE_SECONDS 900

struct sender {
	struct context context; /* first, so that one leads to the other */
	char name[KTR_NAME_BYTES];
	bool greeting;
	struct hub_producer producer;
	struct forward *forward;
	struct ktr_stream stream;
	uint64_t expiry_s; /* of its certificate */
	uint64_t events;
	int64_t sent_ns; /* the time of its last event */
};

static struct sender senders[SENDERS_MAX];
static struct event_base *base;
static struct ktr_encoder *encoder;
static uint64_t owed; /* batches that are not acknowledged */

static struct transport transport;
static const struct transport_events *forward_events;
static unsigned int greetings;

static void set_greeting(const struct context *context, bool greeting)
{
	struct sender *sender = (struct sender *)context;

	greetings = greetings - sender->greeting + greeting;
	sender->greeting = greeting;
}

static void on_opened(void *forward, const char *peer,
		      const uint8_t store_id[KTR_ID_BYTES])
{
	set_greeting(forward_context(forward), false);
	forward_events->opened(forward, peer, store_id);
}

static void on_failed(void *forward, const char *why)
{
	set_greeting(forward_context(forward), false);
	forward_events->failed(forward, why);
}

/* Beyond RETURNING_MAX it fails, and the forward tries again later. */
static int open_link(void **link, const struct transport_options *given,
		     struct ktr_error *error)
{
	static struct transport_events events;
	struct transport_options options = *given;
	int code;

	if (greetings == RETURNING_MAX)
		return ktr_fail(error, -EAGAIN, "waiting for its turn");
	forward_events = given->events;
	events = *given->events;
	events.opened = on_opened;
	events.failed = on_failed;
	options.events = &events;
	code = transport_tls.open(link, &options, error);
	set_greeting(given->context, code == 0);
	return code;
}

static void on_settled(void *context, const struct hub_commit *commit)
{
	const struct sender *sender = context;

	if (commit->code != 0)
		errx(1, "%s: %s", sender->name, strerror(-commit->code));
	owed--;
}

static void on_pressure(void *context, bool full)
{
	const struct sender *sender = context;

	if (full)
		errx(1, "%s: too many batches wait", sender->name);
}

static void gather_facts(void *context, Ktr__Pb__Host *self)
{
	static Ktr__Pb__HostFacts facts = KTR__PB__HOST_FACTS__INIT;
	const struct sender *sender = context;

	facts.release = KTR_RELEASE;
	facts.mask = "gen";
	self->facts = &facts;
	self->expiry_s = sender->expiry_s;
}

static void sender_forward(struct sender *sender, const char *address)
{
	struct transport_target target = { 0 };
	struct ktr_filter *filter;
	struct ktr_error error;

	if (ktr_tls_load(&target.tls, sender->name, &error) != 0 ||
	    transport_tls.check(&target, address, &error) != 0 ||
	    ktr_filter_copy(&filter, NULL, &error) != 0)
		errx(1, "%s", error.text);
	sender->expiry_s = (uint64_t)ktr_tls_expiry_s(target.tls, KTR_TLS_CERT);
	sender->context.hosts =
		hosts_new(&sender->context, gather_facts, sender);
	sender->forward = forward_new(&sender->context, &transport, &target);
	if (sender->context.hosts == NULL || sender->forward == NULL)
		errx(1, "out of memory");
	forward_update(sender->forward, &target, filter);
	ktr_tls_unref(target.tls);
}

static void sender_init(struct sender *sender, const char *ca)
{
	static const char *const sources[] = { "rings", NULL };
	const uint32_t number = (uint32_t)(sender - senders);
	const struct pki_request request = {
		.name = sender->name,
		.roles = KTR_ROLE_SENDER,
		.days = 365,
		.out = sender->name,
	};
	struct ktr_error error;

	(void)snprintf(sender->name, sizeof(sender->name), "host%" PRIu32,
		       number);
	if (access(sender->name, F_OK) != 0 &&
	    pki_issue(ca, &request, &error) != 0)
		errx(1, "%s", error.text);
	sender->context = (struct context){ .base = base,
					    .hub = hub_new(base),
					    .name = sender->name,
					    .source_paths = sources };
	/* Nobody sends it a command, so it has nothing to control. */
	sender->context.remote = remote_new(&sender->context, NULL);
	if (sender->context.hub == NULL || sender->context.remote == NULL)
		errx(1, "out of memory");
	evutil_secure_rng_get_bytes(sender->context.instance, KTR_ID_BYTES);
	sender->producer = (struct hub_producer){ .settled = on_settled,
						  .pressure = on_pressure,
						  .context = sender,
						  .resends = true };
	hub_join(sender->context.hub, &sender->producer);
	sender->stream = (struct ktr_stream){
		.comm = "senders",
		.start_ns = ktr_os_time_ns(CLOCK_REALTIME),
		.pid = number + 1,
		.entries = EVENTS_MAX,
		.writer = KTR_WRITER_PROCESS,
		.word_bytes = 8,
		.promises = KTR_PROMISE_ALL,
	};
	memcpy(sender->stream.id, sender->context.instance, KTR_ID_BYTES);
}

/* The events lie at random in the last `pause_ns`, under a new anchor. */
static void sender_send(struct sender *sender, uint64_t events,
			int64_t pause_ns)
{
	static const char format[] = "%x: event %u %lu %u";
	static const struct ktr_site_info site = {
		.classes = 1,
		.file = "senders.c",
		.file_bytes = sizeof("senders.c") - 1,
		.format = format,
		.format_bytes = sizeof(format) - 1,
		.nargs = 4,
	};
	static const struct ktr_thread thread = { .tid = 1, .comm = "senders" };
	const uint32_t number = (uint32_t)(sender - senders);
	const int64_t now_ns = ktr_os_time_ns(CLOCK_REALTIME);
	const int64_t from_ns = MAX(now_ns - pause_ns, sender->sent_ns);
	const uint64_t step_ns = (uint64_t)(now_ns - from_ns) / events + 1;
	const struct ktr_anchor anchor = { (uint64_t)from_ns, from_ns,
					   1ULL << 32 };
	const struct ktr_run run = { .first_seq = sender->events,
				     .end_seq = sender->events + 1 };
	struct ktr_event event = { .site = &site,
				   .thread = &thread,
				   .anchor = &anchor,
				   .args[1].value = number };
	struct ktr_batch *batch;

	ktr_encoder_add_run(encoder, &run);
	for (uint64_t i = 0; i < events; i++) {
		event.stamp = anchor.stamp + i * step_ns +
			      (uint64_t)random() % step_ns;
		event.time_ns = (int64_t)event.stamp;
		event.args[0].value = (uint64_t)random();
		event.args[2].value = event.seq = sender->events++;
		event.args[3].value = checkable_number(number, event.seq);
		ktr_encoder_add_event(encoder, &event);
	}
	sender->sent_ns = event.time_ns;
	if (ktr_encoder_finish(encoder, &batch, &sender->stream, KTR_END_NONE,
			       now_ns) != 0 ||
	    hub_admit(sender->context.hub, &sender->producer, sender->name,
		      batch, 0) != 0)
		errx(1, "%s: cannot send", sender->name);
	ktr_batch_unref(batch);
	owed++;
}

static void turn(void)
{
	if (event_base_loop(base, EVLOOP_ONCE) != 0)
		errx(1, "the event loop failed");
}

static void await_connection(struct sender *sender)
{
	while (forward_status(sender->forward)->connections == 0)
		turn();
}

static void await_time(int64_t time_ns)
{
	const int64_t left_us =
		(time_ns - ktr_os_time_ns(CLOCK_MONOTONIC)) / 1000;
	const struct timeval left = { left_us / 1000000, left_us % 1000000 };

	if (left_us > 0 && (event_base_loopexit(base, &left) != 0 ||
			    event_base_dispatch(base) != 0))
		errx(1, "the event loop failed");
}

/* Returns how many events it sent. */
static uint64_t obey(char *line, size_t count)
{
	const uint64_t batches = strtoull(line, &line, 10);
	const uint64_t events = strtoull(line, &line, 10);
	const int64_t pause_ns = strtoll(line, NULL, 10) * 1000000;
	const int64_t start_ns = ktr_os_time_ns(CLOCK_MONOTONIC);

	if (events == 0 || events > EVENTS_MAX)
		errx(2, "a batch holds 1 to %d events", EVENTS_MAX);
	for (uint64_t i = 0; i < batches * count; i++) {
		await_time(start_ns + (int64_t)i * pause_ns / (int64_t)count);
		sender_send(&senders[i % count], events, pause_ns);
		/* If it is late, it still gives each sender its turn. */
		if (i % HANDSHAKES_MAX == 0)
			(void)event_base_loop(base,
					      EVLOOP_NONBLOCK | EVLOOP_ONCE);
	}
	while (owed > 0)
		turn();
	return batches * events * count;
}

int main(int argc, char **argv)
{
	const size_t count = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;
	struct event_config *config = event_config_new();
	uint64_t total = 0;
	char line[128];

	if (count == 0 || count > SENDERS_MAX)
		errx(2, "usage: senders CA_DIRECTORY PORT COUNT");
	(void)alarm(LIFE_SECONDS);
	(void)signal(SIGPIPE, SIG_IGN);
	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	(void)snprintf(line, sizeof(line), "127.0.0.1:%s", argv[2]);
	/* Batches that left in bursts would spare the collector wake-ups. */
	if (config != NULL &&
	    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER) == 0)
		base = event_base_new_with_config(config);
	encoder = ktr_encoder_new();
	if (base == NULL || encoder == NULL)
		errx(1, "out of memory");
	event_config_free(config);
	transport = transport_tls;
	transport.open = open_link;
	for (size_t i = 0; i < count; i++) {
		sender_init(&senders[i], argv[1]);
		sender_forward(&senders[i], line);
	}
	for (size_t i = 0; i < count + HANDSHAKES_MAX; i++) {
		if (i >= HANDSHAKES_MAX)
			await_connection(&senders[i - HANDSHAKES_MAX]);
		if (i < count)
			forward_start(senders[i].forward);
	}
	(void)puts("connected");
	while (fgets(line, sizeof(line), stdin) != NULL) {
		total += obey(line, count);
		(void)printf("acknowledged %" PRIu64 "\n", total);
	}
	ktr_encoder_free(encoder);
	return 0;
}
