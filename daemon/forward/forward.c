/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A forward's connection state. The transport's events arrive here, and are
 * passed on to the backlog and its send queue. Nothing is sent from within an
 * event: the forward asks for a turn, and on_wake does the sending from the
 * loop.
 */
#include "daemon/forward/forward.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/forward/ahead.h"
#include "daemon/forward/backlog.h"
#include "daemon/hosts/reporter.h"
#include "proto/net/timing.h"
#include "proto/util/backoff.h"

#define RETRY_MIN_MS 100
#define RETRY_MAX_MS 5000
#define REFUSAL_MS 60000 /* until a refused origin is tried again */
#define REFUSED_LISTED_MAX 16

/*
 * LOADING    -> CONNECTING  the backlog has loaded its checkpoint
 * LOADING    -> WAITING     at the start, if the backlog has nothing to load
 * WAITING    -> CONNECTING  the timer fires, or a reload or a shutdown begins
 * CONNECTING -> OPEN        the transport reports `opened`
 * CONNECTING, OPEN -> WAITING     the transport fails, or the forward closes
 * CONNECTING, OPEN -> CONNECTING  a reload changes the target, or a refused
 *                                 origin is due to be tried again
 */
enum forward_state {
	FORWARD_LOADING,
	FORWARD_WAITING,
	FORWARD_CONNECTING,
	FORWARD_OPEN,
};

struct forward {
	struct forward_task task;
	const struct transport *transport;
	struct transport_target target;
	const struct backlog_ops *ops;
	struct backlog *backlog;
	struct ahead *ahead;
	struct host_reporter reporter;
	enum forward_state state;
	void *link;
	struct transport_memory memory;
	const struct ktr_store *spool; /* the hub's when the forward was made */
	struct event *timer;	/* for the next attempt to load or connect */
	struct event *progress; /* see forward_watch */
	struct ktr_backoff backoff;
	char peer[KTR_NAME_BYTES];
	uint64_t connections;
	bool restored; /* start over once the link has gone */
	/* The storage for forward_status. */
	Ktr__Pb__ForwardStatus status;
	Ktr__Pb__Tally status_tally;
	char *status_refused[REFUSED_LISTED_MAX];
};

static void on_wake(evutil_socket_t fd, short what, void *context)
{
	struct forward *forward = context;

	(void)fd;
	(void)what;
	host_reporter_run(&forward->reporter, forward->backlog->queue.filter);
	send_queue_run(&forward->backlog->queue);
	forward->ops->run(forward->backlog);
	ahead_run(forward->ahead);
	if (forward->progress != NULL)
		event_active(forward->progress, 0, 0);
}

static void drop_link(struct forward *forward)
{
	const bool was_open = forward->state == FORWARD_OPEN;
	struct forward_origin *origin;

	host_reporter_stop(&forward->reporter);
	if (forward->link != NULL)
		forward->transport->close(forward->link);
	forward->link = NULL;
	forward->state = FORWARD_WAITING;
	event_del(forward->timer);
	if (!was_open)
		return;
	ahead_disconnected(forward->ahead);
	forward->ops->disconnected(forward->backlog);
	STAILQ_FOREACH(origin, &forward->backlog->origins.list, link)
		origin->refused = false;
}

/* The delay is random, so that a collector's senders do not return together. */
static unsigned int next_delay_ms(struct forward *forward)
{
	const unsigned int most = ktr_backoff_next(&forward->backoff);
	unsigned int chance;

	evutil_secure_rng_get_bytes(&chance, sizeof(chance));
	return most - chance % (most / 2);
}

static void start_over(struct forward *forward)
{
	struct forward_origin *origin;

	STAILQ_FOREACH(origin, &forward->backlog->origins.list, link)
		forward_receipt_clear(&origin->receipt);
	forward->ops->start_over(forward->backlog);
}

/* A destination with another store has none of what it acknowledged before. */
static void check_store(struct forward *forward,
			const uint8_t store_id[KTR_ID_BYTES])
{
	static const uint8_t none[KTR_ID_BYTES];
	uint8_t *known = forward->backlog->origins.store_id;

	if (memcmp(known, store_id, KTR_ID_BYTES) == 0)
		return;
	if (memcmp(known, none, KTR_ID_BYTES) != 0)
		log_info("forward to %s: it has another store than before, so "
			 "everything is sent again",
			 forward->target.address);
	memcpy(known, store_id, KTR_ID_BYTES);
	start_over(forward);
}

static void present_receipts(const struct forward *forward)
{
	const struct forward_origin *origin;

	STAILQ_FOREACH(origin, &forward->backlog->origins.list, link)
		if (!origin->excluded)
			forward->transport->present(
				forward->link,
				context_sent_name(forward->task.context,
						  origin->name),
				&origin->receipt);
}

static void on_opened(void *owner, const char *peer,
		      const uint8_t store_id[KTR_ID_BYTES])
{
	struct forward *forward = owner;

	forward->state = FORWARD_OPEN;
	forward->connections++;
	forward->task.logged.text[0] = '\0';
	(void)snprintf(forward->peer, sizeof(forward->peer), "%s", peer);
	log_info("forward to %s: connected to %s", forward->target.address,
		 peer);
	check_store(forward, store_id);
	if (forward->transport->present != NULL)
		present_receipts(forward);
	send_queue_connect(&forward->backlog->queue, forward->transport,
			   forward->link);
	ahead_connected(forward->ahead);
	if (forward->ops->connected != NULL)
		forward->ops->connected(forward->backlog);
	if (forward->transport->connection != NULL)
		host_reporter_start(
			&forward->reporter, forward->task.context->hosts,
			forward->transport->connection(forward->link),
			forward->task.wake);
	forward_task_wake(&forward->task);
}

static void on_acknowledged(void *owner, uint64_t count)
{
	struct forward *forward = owner;

	if (send_queue_acknowledge(&forward->backlog->queue, count))
		ktr_backoff_reset(&forward->backoff);
	forward_task_wake(&forward->task);
}

static void on_resumed(void *owner, uint64_t count, int64_t last_ns)
{
	struct forward *forward = owner;

	if (send_queue_resume(&forward->backlog->queue, count, last_ns))
		ktr_backoff_reset(&forward->backoff);
}

static void keep_receipt(struct forward *forward, const char *name,
			 const struct forward_receipt *receipt)
{
	struct forward_origin *origin =
		forward_origins_find(&forward->backlog->origins, name);

	if (origin == NULL)
		return;
	if (receipt->pos.segment != 0)
		origin->receipt.pos = receipt->pos;
	if (!forward_receipt_add_forks(&origin->receipt, receipt->forks,
				       receipt->fork_bytes))
		forward_task_warn(&forward->task, "out of memory");
}

static void on_receipt(void *owner, const char *name,
		       const struct forward_receipt *receipt)
{
	struct forward *forward = owner;
	const struct origin_alias *alias = forward->task.context->alias;

	keep_receipt(forward, name, receipt);
	if (alias != NULL && strcmp(alias->sent, name) == 0 &&
	    strcmp(alias->stored, name) != 0)
		keep_receipt(forward, alias->stored, receipt);
}

static void on_restored(void *owner)
{
	struct forward *forward = owner;

	/* The next link must not confirm positions from before this. */
	forward->memory.connection_id = 0;
	forward->restored = true;
}

static void on_refused(void *owner, const char *name, const char *why)
{
	struct forward *forward = owner;
	struct forward_origin *origin =
		forward_origins_find(&forward->backlog->origins, name);

	if (origin == NULL || origin->refused)
		return;
	origin->refused = true;
	if (forward->ops->refused != NULL)
		forward->ops->refused(origin);
	forward_task_warn(&forward->task, "it refused the events of %s: %s",
			  name, why);
	/* Only a new link can take that origin again. */
	if (!evtimer_pending(forward->timer, NULL))
		ktr_timer_start(forward->timer, REFUSAL_MS);
	forward_task_wake(&forward->task);
}

static void on_writable(void *owner)
{
	forward_task_wake(&((struct forward *)owner)->task);
}

/* A forward of windows leaves events out, so it cannot vouch for a silence. */
static bool is_caught_up(void *owner)
{
	const struct forward *forward = owner;
	const struct context *context = forward->task.context;
	const struct send_queue *queue = &forward->backlog->queue;
	const struct forward_origin *own =
		forward_origins_find(&forward->backlog->origins, context->name);

	return !context->only_windows && !hub_is_full(context->hub) &&
	       TAILQ_EMPTY(&queue->waiting) && TAILQ_EMPTY(&queue->ready) &&
	       queue->filtering.filter == NULL &&
	       (own == NULL || (!own->excluded && !own->refused &&
				forward->ops->pending_bytes(own) == 0));
}

static bool forwards_origin(void *owner, const char *origin)
{
	const struct forward *forward = owner;

	return ktr_filter_origin(forward->backlog->queue.filter, origin);
}

static void on_failed(void *owner, const char *why)
{
	struct forward *forward = owner;

	/* With nothing outstanding, the link did all that was asked of it. */
	if (forward->state == FORWARD_OPEN &&
	    forward->backlog->queue.flight_count == 0)
		ktr_backoff_reset(&forward->backoff);
	forward_task_warn(&forward->task, "%s", why);
	drop_link(forward);
	if (forward->restored)
		start_over(forward);
	forward->restored = false;
	ktr_timer_start(forward->timer, next_delay_ms(forward));
	forward_task_wake(&forward->task);
}

static const struct transport_events transport_events = {
	.opened = on_opened,
	.acknowledged = on_acknowledged,
	.refused = on_refused,
	.writable = on_writable,
	.resumed = on_resumed,
	.receipt = on_receipt,
	.caught_up = is_caught_up,
	.forwards = forwards_origin,
	.restored = on_restored,
	.failed = on_failed,
};

static void reconnect(void *context)
{
	struct forward *forward = context;
	const struct transport_options options = {
		.context = forward->task.context,
		.target = &forward->target,
		.events = &transport_events,
		.memory = &forward->memory,
		.mark = &forward->backlog->origins.mark,
		.owner = forward,
	};
	struct ktr_error error;

	drop_link(forward);
	forward->state = FORWARD_CONNECTING;
	if (forward->transport->open(&forward->link, &options, &error) != 0)
		on_failed(forward, error.text);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct forward *forward = context;

	(void)fd;
	(void)what;
	if (forward->state != FORWARD_LOADING)
		reconnect(forward);
	else if (!forward->ops->load(forward->backlog, reconnect, forward))
		ktr_timer_start(forward->timer, RETRY_MAX_MS);
}

static void set_filter(struct forward *forward, struct ktr_filter *filter)
{
	struct forward_origin *origin;

	if (!ktr_filter_equal(forward->backlog->queue.filter, filter))
		host_reporter_restart(&forward->reporter);
	ahead_set_filter(forward->ahead, filter);
	send_queue_set_filter(&forward->backlog->queue, filter);
	STAILQ_FOREACH(origin, &forward->backlog->origins.list, link) {
		const bool excluded = !ktr_filter_origin(filter, origin->name);

		if (excluded == origin->excluded)
			continue;
		origin->excluded = excluded;
		if (forward->ops->exclusion_changed != NULL)
			forward->ops->exclusion_changed(origin);
	}
}

void forward_update(struct forward *forward,
		    const struct transport_target *target,
		    struct ktr_filter *filter)
{
	const bool same = ktr_tls_equal(forward->target.tls, target->tls) &&
			  memcmp(&forward->target.layout, &target->layout,
				 sizeof(target->layout)) == 0;

	ktr_tls_ref(target->tls);
	ktr_tls_unref(forward->target.tls);
	forward->target.tls = target->tls;
	forward->target.layout = target->layout;
	set_filter(forward, filter);
	if (forward->state != FORWARD_LOADING &&
	    (!same || evtimer_pending(forward->timer, NULL))) {
		ktr_backoff_reset(&forward->backoff);
		reconnect(forward);
	}
	forward_task_wake(&forward->task);
}

static void destroy(void *owner)
{
	struct forward *forward = owner;

	ktr_loop_event_free(forward->timer);
	ktr_loop_event_free(forward->task.wake);
	ahead_free(forward->ahead);
	if (forward->backlog != NULL) {
		free(forward->backlog->origins.mark);
		forward->ops->destroy(forward->backlog);
	}
	ktr_tls_unref(forward->target.tls);
	free(forward);
}

/* Adds the origins that the hub has. Returns false without memory. */
static bool add_origins(struct forward *forward)
{
	const struct hub *hub = forward->task.context->hub;
	const char *name;

	for (size_t i = 0; (name = hub_origin(hub, i)) != NULL; i++)
		if (forward->ops->get_origin(forward->backlog, name) == NULL)
			return false;
	return true;
}

struct forward *forward_new(const struct context *context,
			    const struct transport *transport,
			    const struct transport_target *target)
{
	struct forward *forward = calloc(1, sizeof(*forward));

	if (forward == NULL)
		return NULL;
	forward->task = (struct forward_task){
		.context = context,
		.address = forward->target.address,
		.wake = evtimer_new(context->base, on_wake, forward),
		.references = 1,
		.destroy = destroy,
		.owner = forward,
	};
	forward->transport = transport;
	forward->target = *target;
	ktr_tls_ref(target->tls);
	forward->backoff.min_ms = RETRY_MIN_MS;
	forward->backoff.max_ms = RETRY_MAX_MS;
	forward->timer = evtimer_new(context->base, on_timer, forward);
	forward->spool = hub_spool(context->hub);
	forward->ops =
		forward->spool != NULL ? &backlog_spool : &backlog_memory;
	forward->backlog = forward->ops->create(&forward->task);
	if (forward->backlog != NULL)
		forward->ahead = ahead_new(forward->backlog, forward->ops);
	if (forward->timer != NULL && forward->task.wake != NULL &&
	    forward->ahead != NULL && add_origins(forward))
		return forward;
	destroy(forward);
	return NULL;
}

void forward_start(struct forward *forward)
{
	hub_attach(forward->task.context->hub, &forward->backlog->consumer);
	if (forward->ops->load == NULL)
		forward->state = FORWARD_WAITING;
	/* Connect from the loop, when our own listeners will be open. */
	ktr_timer_start(forward->timer, 0);
}

void forward_discard(struct forward *forward)
{
	destroy(forward);
}

void forward_close(struct forward *forward)
{
	hub_detach(forward->task.context->hub, &forward->backlog->consumer);
	drop_link(forward);
	forward->task.closed = true;
	event_del(forward->task.wake);
	forward->ops->close(forward->backlog);
	forward_task_release(&forward->task);
}

bool forward_has_spool(const struct forward *forward,
		       const struct ktr_store *spool)
{
	return forward->spool == spool;
}

const struct context *forward_context(const struct forward *forward)
{
	return forward->task.context;
}

const char *forward_address(const struct forward *forward)
{
	return forward->target.address;
}

static uint64_t pending_bytes(const struct forward *forward,
			      const struct forward_origin *origin)
{
	return origin->excluded ? 0 : forward->ops->pending_bytes(origin);
}

static void report_origins(struct forward *forward)
{
	Ktr__Pb__ForwardStatus *message = &forward->status;
	struct forward_origin *origin;

	message->refused_origins = forward->status_refused;
	STAILQ_FOREACH(origin, &forward->backlog->origins.list, link) {
		message->backlog_bytes += pending_bytes(forward, origin);
		if (origin->refused &&
		    message->n_refused_origins < REFUSED_LISTED_MAX)
			message->refused_origins[message->n_refused_origins++] =
				origin->name_buffer;
		if (forward->state == FORWARD_OPEN && !origin->refused &&
		    !origin->excluded && forward->ops->catching_up != NULL &&
		    forward->ops->catching_up(origin))
			message->state =
				KTR__PB__FORWARD_STATUS__STATE__CATCHING_UP;
	}
}

Ktr__Pb__ForwardStatus *forward_status(struct forward *forward)
{
	const struct send_queue *queue = &forward->backlog->queue;
	Ktr__Pb__ForwardStatus *message = &forward->status;

	ktr__pb__forward_status__init(message);
	message->address = forward->target.address;
	message->peer = forward->peer;
	message->last_error = ktr_message_text(forward->task.last_error.text);
	message->last_error_ns = forward->task.last_error_ns;
	message->backlog_bytes = queue->queued_bytes;
	message->sent_bytes = queue->sent_bytes;
	message->connections = forward->connections;
	ktr_message_set_tally(&forward->status_tally, &queue->acknowledged);
	message->acknowledged = &forward->status_tally;
	if (forward->state == FORWARD_WAITING)
		message->state = KTR__PB__FORWARD_STATUS__STATE__WAITING;
	if (forward->state == FORWARD_OPEN) {
		message->state = KTR__PB__FORWARD_STATUS__STATE__LIVE;
		message->clock_offset_ns =
			forward->transport->clock_offset_ns(forward->link);
	}
	report_origins(forward);
	return message;
}

static bool has_work(const struct forward *forward)
{
	const struct forward_origin *origin;

	STAILQ_FOREACH(origin, &forward->backlog->origins.list, link)
		if (!origin->refused && pending_bytes(forward, origin) > 0)
			return true;
	return forward->backlog->queue.queued_bytes > 0;
}

void forward_watch(struct forward *forward, struct event *progress)
{
	forward->progress = progress;
}

void forward_flush(struct forward *forward)
{
	send_queue_hurry(&forward->backlog->queue, true);
	if (forward->state == FORWARD_WAITING && has_work(forward))
		reconnect(forward);
}

bool forward_flushing(const struct forward *forward)
{
	return forward->state != FORWARD_WAITING && has_work(forward);
}
