/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file is the event loop's half of the NATS input; nats_thread.c does all
 * that waits for the network. It admits each message's batches, holds the
 * message until the hub commits the last of them, and then passes it back to be
 * acknowledged.
 */
#include "daemon/input/input_nats.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/hosts/hosts.h"
#include "daemon/hub/hub.h"
#include "daemon/input/nats_thread.h"
#include "proto/format/fork.h"
#include "proto/net/timing.h"
#include "proto/util/value.h"

/* The most that is admitted before the sockets get a turn. */
#define TURN_BYTES ((size_t)512 * 1024)

struct nats_input {
	struct input input;
	const struct context *context;
	char address[KTR_NATS_ADDRESS_BYTES];
	struct ktr_filter *hosts;
	struct ktr_tls *tls;
	struct nats_thread *thread;
	struct event *wake;
	struct ktr_recent *recent;
	struct hub_producer producer;
	struct deliveries uncommitted; /* admitted; their data is freed */
	uint64_t admitted;	       /* batches so far, which numbers them */
	struct log_limit warnings;
	int failure; /* of the store, since the last rewind */
	bool full;   /* the store's queue has no room */
};

/*
 * Acknowledges each message whose last batch is committed. After a failure
 * nothing more is acknowledged, and on_wake rejoins the hub, which a callback
 * of the hub may not do.
 */
static void on_settled(void *context, const struct hub_commit *commit)
{
	struct nats_input *nats = context;
	struct delivery *delivery;

	if (commit->code != 0 && nats->failure == 0) {
		nats->failure = commit->code;
		event_active(nats->wake, 0, 0);
	}
	while (nats->failure == 0 &&
	       (delivery = STAILQ_FIRST(&nats->uncommitted)) != NULL &&
	       delivery->number <= commit->number) {
		STAILQ_REMOVE_HEAD(&nats->uncommitted, link);
		nats_thread_acknowledge(nats->thread, delivery);
	}
}

static void on_pressure(void *context, bool full)
{
	struct nats_input *nats = context;

	nats->full = full;
	event_active(nats->wake, 0, 0);
}

static int admit_batch(struct nats_input *nats, const char *origin,
		       struct ktr_batch *batch)
{
	struct hub *hub = nats->context->hub;
	struct ktr_sorted sorted;
	int status = ktr_fork_sort(&sorted, nats->recent,
				   hub_ledger(hub, origin), origin, batch);

	if (sorted.forked)
		log_limited(&nats->warnings,
			    "%s has sent new events of pid %u under numbers "
			    "that are "
			    "already stored, so it was cloned or reverted to a "
			    "snapshot; they are stored as another stream",
			    origin, batch->stream.pid);
	for (size_t i = 0; status == 0 && i < KTR_SORTED_BATCHES; i++)
		if (sorted.batches[i] != NULL)
			status = hub_admit(hub, &nats->producer, origin,
					   sorted.batches[i], ++nats->admitted);
	ktr_sorted_clear(&sorted);
	hosts_note_nats(nats->context->hosts, origin, batch);
	return status;
}

/* Takes the delivery, whose frames the thread has checked. */
static void admit(struct nats_input *nats, struct delivery *delivery)
{
	struct ktr_nats_message *message = &delivery->message;
	struct delivery *shrunk;
	struct ktr_batch *batch;
	int status;

	while ((status = ktr_nats_message_next(message, &batch)) > 0) {
		status = admit_batch(nats, message->origin, batch);
		ktr_tally_add(&nats->input.tally, &batch->tally);
		ktr_batch_unref(batch);
		if (status != 0)
			break;
	}
	if (status == -EMFILE)
		log_limited(&nats->warnings,
			    "%s: cannot store %s, as there are too many hosts; "
			    "choose some under [source]",
			    nats->address, message->origin);
	if (status != 0)
		nats->failure = status;
	delivery->number = nats->admitted;
	/* Only the acknowledgement is still needed, so release the data. */
	shrunk = realloc(delivery, sizeof(*delivery));
	delivery = shrunk != NULL ? shrunk : delivery;
	STAILQ_INSERT_TAIL(&nats->uncommitted, delivery, link);
}

/*
 * After a failure the store refuses this producer's later batches too, so that
 * no hole appears. Join the hub afresh, and read again from the last message
 * that was acknowledged.
 */
static void rejoin(struct nats_input *nats)
{
	log_limited(&nats->warnings,
		    "%s: cannot store now, so the cluster keeps the events: %s",
		    nats->address, strerror(-nats->failure));
	nats_thread_rewind(nats->thread);
	deliveries_free(&nats->uncommitted);
	hub_leave(nats->context->hub, &nats->producer);
	nats->failure = 0;
	nats->full = false;
	hub_join(nats->context->hub, &nats->producer);
}

/* Copies the thread's error into the status, and logs each change. */
static void update_error(struct nats_input *nats)
{
	struct ktr_error error;

	nats_thread_error(nats->thread, &error);
	if (strcmp(error.text, nats->input.error.text) == 0)
		return;
	nats->input.error = error;
	if (error.text[0] != '\0')
		log_limited(&nats->warnings, "%s: %s", nats->address,
			    error.text);
	else
		log_info("reading %s", nats->address);
}

static void on_wake(evutil_socket_t fd, short what, void *context)
{
	struct nats_input *nats = context;
	struct delivery *delivery;
	size_t bytes = 0;

	(void)fd;
	(void)what;
	nats_thread_release(nats->thread);
	update_error(nats);
	while (nats->input.state == INPUT_RUNNING && !nats->full &&
	       nats->failure == 0 && bytes < TURN_BYTES &&
	       (delivery = nats_thread_take(nats->thread)) != NULL) {
		bytes += sizeof(*delivery) + delivery->message.bytes;
		admit(nats, delivery);
	}
	if (nats->failure != 0)
		rejoin(nats);
	else if (bytes >= TURN_BYTES)
		ktr_timer_start(nats->wake, 0);
}

/* Runs in the NATS thread. */
static void wake_loop(void *context)
{
	event_active(((struct nats_input *)context)->wake, 0, 0);
}

/*
 * Names the durable consumer after the store's id. A new store has none of the
 * events, so it must get a new consumer, which starts from the oldest message.
 */
static struct ktr_nats_name durable_name(const struct context *context)
{
	const struct ktr_store *store = hub_store(context->hub);
	struct ktr_nats_name name;

	snprintf(name.text, sizeof(name.text), "%.64s-%.8s",
		 ktr_nats_token(context->name).text,
		 store != NULL ? ktr_id_text(ktr_store_id(store)).text
			       : "relay");
	return name;
}

static void nats_input_close(struct input *input)
{
	struct nats_input *nats = (struct nats_input *)input;

	if (input->state != INPUT_OPEN) {
		nats_thread_close(nats->thread);
		hub_leave(nats->context->hub, &nats->producer);
	}
	ktr_loop_event_free(nats->wake);
	deliveries_free(&nats->uncommitted);
	ktr_recent_free(nats->recent);
	ktr_filter_free(nats->hosts);
	ktr_tls_unref(nats->tls);
	free(nats);
}

static int nats_input_open(struct input **result,
			   const struct input_owner *owner,
			   const struct config_item *item, struct ktr_tls *tls,
			   struct ktr_error *error)
{
	struct nats_input *nats = calloc(1, sizeof(*nats));
	int status;

	if (nats == NULL)
		return ktr_fail_memory(error);
	snprintf(nats->address, sizeof(nats->address), "%s", item->text);
	nats->input =
		(struct input){ .ops = &input_nats_ops, .name = nats->address };
	nats->context = owner->context;
	nats->tls = ktr_tls_ref(tls);
	nats->wake = evtimer_new(owner->context->base, on_wake, nats);
	nats->producer = (struct hub_producer){ .settled = on_settled,
						.pressure = on_pressure,
						.context = nats,
						.resends = true };
	STAILQ_INIT(&nats->uncommitted);
	nats->recent = ktr_recent_new();
	status = nats->wake != NULL && nats->recent != NULL
			 ? ktr_filter_copy(&nats->hosts, item->filter, error)
			 : ktr_fail_memory(error);
	if (status != 0)
		nats_input_close(&nats->input);
	else
		*result = &nats->input;
	return status;
}

static int nats_input_start(struct input *input, const struct config *config,
			    struct ktr_error *error)
{
	struct nats_input *nats = (struct nats_input *)input;
	const struct ktr_nats_name durable = durable_name(nats->context);
	const struct nats_thread_options options = {
		.address = nats->address,
		.hosts = nats->hosts,
		.tls = nats->tls,
		.durable = durable.text,
		.wake = wake_loop,
		.context = nats,
	};
	const int status = nats_thread_open(&nats->thread, &options, error);

	(void)config;
	if (status != 0)
		return status;
	input->state = INPUT_RUNNING;
	input->error = (struct ktr_error){ NATS_THREAD_CONNECTING };
	hub_join(nats->context->hub, &nats->producer);
	event_active(nats->wake, 0, 0);
	return 0;
}

/*
 * Admission ends at once, since the cluster keeps what is unread. The input
 * stays in the hub, so the last commits are still acknowledged.
 */
static void nats_input_stop(struct input *input)
{
	input->state = INPUT_FINISHED;
}

static bool nats_input_accepts(const struct config_item *item)
{
	return item->nats;
}

static bool nats_input_unchanged(const struct input *input,
				 const struct config_item *item,
				 const struct ktr_tls *tls)
{
	const struct nats_input *nats = (const struct nats_input *)input;

	return ktr_filter_equal(nats->hosts, item->filter) &&
	       ktr_tls_equal(nats->tls, tls);
}

const struct input_ops input_nats_ops = {
	.remote = true,
	.accepts = nats_input_accepts,
	.open = nats_input_open,
	.unchanged = nats_input_unchanged,
	.start = nats_input_start,
	.stop = nats_input_stop,
	.close = nats_input_close,
};
