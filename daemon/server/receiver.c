/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A receiver numbers the batches of its connection from 1, and an
 * acknowledgement is a count of them. Batches of an origin that the sender may
 * not use are counted and dropped, so that one forbidden host does not hold up
 * the others behind a relay. Batches that are sent ahead are not counted.
 */
#include "daemon/server/receiver.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <xxhash.h>

#include "daemon/control/rights.h"
#include "daemon/hub/origins.h"
#include "daemon/server/host_reports.h"
#include "daemon/server/receiver_internal.h"
#include "proto/format/origin.h"
#include "proto/net/timing.h"

/* How often a full disk is checked for room. */
#define ROOM_POLL_MS 500
/* Refusing one origin more than this ends the connection. */
#define REFUSALS_MAX 256
/* A relay may also present receipts for hosts that we have removed. */
#define NAMED_ORIGINS_MAX ((size_t)2 * ORIGINS_MAX)
/* The senders' compact contexts share this much memory. */
#define CONTEXTS_BYTES ((size_t)64 * 1024 * 1024)
#define CONTEXT_BYTES_MIN ((size_t)8 * 1024)
#define CONTEXT_BYTES_DEFAULT ((size_t)256 * 1024)
#define OUTCOMES 16384

/*
 * How many batches a connection got committed. The sender asks on its next one,
 * so it advances even if no Ack ever reaches it. A connection may overwrite
 * another's slot, which only makes that sender repeat some batches.
 */
static struct outcome {
	uint64_t key;
	uint64_t batches;
	int64_t last_ns;
} outcomes[OUTCOMES];
static size_t receiver_count;

static uint64_t outcome_key(const struct ktr_peer *peer, uint64_t connection_id)
{
	return XXH3_64bits_withSeed(peer->name, strlen(peer->name),
				    connection_id);
}

static void send_outcome(const struct session *session)
{
	const uint64_t key =
		outcome_key(session->peer, session->peer->claimed.previous_id);
	const struct outcome *outcome = &outcomes[key % OUTCOMES];
	Ktr__Pb__Ack ack = KTR__PB__ACK__INIT;

	ack.previous = true;
	if (outcome->key == key) {
		ack.batches = outcome->batches;
		ack.last_ns = outcome->last_ns;
	}
	(void)ktr_connection_send(session->connection, &ack.base);
}

static void send_receipt(const struct receiver *receiver,
			 struct receiver_origin *origin)
{
	const struct ktr_store_pos end =
		hub_spool_settled(receiver->context->hub, origin->name);
	Ktr__Pb__Origin message = KTR__PB__ORIGIN__INIT;
	Ktr__Pb__Receipt receipt = KTR__PB__RECEIPT__INIT;

	origin->receipt_due = origin->last_number > receiver->committed;
	receipt.segment = end.segment;
	receipt.offset = end.offset;
	message.name = origin->name;
	message.receipt = &receipt;
	if (end.segment != 0)
		(void)ktr_connection_send(receiver->session->connection,
					  &message.base);
}

static void receiver_send_ack(struct receiver *receiver)
{
	struct ktr_connection *connection = receiver->session->connection;
	const size_t share = CONTEXTS_BYTES / receiver_count;
	struct receiver_origin *origin = NULL;
	Ktr__Pb__Ack ack = KTR__PB__ACK__INIT;

	if (ktr_connection_full(connection))
		return;
	while ((origin = ktr_map_next(&receiver->origins, origin)) != NULL)
		if (origin->receipt_due && !origin->refused)
			send_receipt(receiver, origin);
	ack.batches = receiver->acknowledged = receiver->committed;
	if (share < CONTEXT_BYTES_DEFAULT)
		ack.context_bytes = (uint32_t)MAX(share, CONTEXT_BYTES_MIN);
	(void)ktr_connection_send(connection, &ack.base);
}

static void receiver_send_progress(struct receiver *receiver)
{
	struct ktr_connection *connection = receiver->session->connection;

	if (!receiver->progress_due || ktr_connection_full(connection))
		return;
	receiver->progress_due = false;
	(void)ktr_connection_send(connection, &receiver->progress.base);
}

void receiver_progress(struct session *session, const void *message)
{
	struct receiver *receiver = session->receiver;

	receiver->progress = *(const Ktr__Pb__Progress *)message;
	receiver->progress.base.n_unknown_fields = 0;
	receiver->progress.base.unknown_fields = NULL;
	receiver->progress_due = true;
	receiver_send_progress(receiver);
}

void receiver_acknowledge(struct session *session)
{
	if (session->state != SESSION_SENDING)
		return;
	receiver_send_progress(session->receiver);
	if (session->receiver->committed != session->receiver->acknowledged)
		receiver_send_ack(session->receiver);
}

/*
 * While the disk is full the connection stays open, because tails and forwards
 * still want its batches, and the last acknowledgement is repeated so that the
 * sender does not time out. Once there is room the sender is disconnected,
 * which makes it resend what was not stored.
 */
static void receiver_await_room(struct receiver *receiver)
{
	if (!receiver_is_open(receiver))
		return;
	if (hub_store_error(receiver->context->hub)[0] == '\0') {
		session_refuse(receiver->session, KTR__PB__ERROR__CODE__FAILED,
			       "the collector's disk was full, and has room "
			       "now; send again");
		return;
	}
	receiver_send_ack(receiver);
	(void)ktr_timer_start(receiver->ack, ROOM_POLL_MS);
}

/* Frees a receiver that has no session, once nothing is left to wait for. */
static void receiver_release(struct receiver *receiver)
{
	if (!receiver_queue_clear(receiver) ||
	    (receiver->producer.commits > 0 && !receiver->failed &&
	     !receiver->disk_full))
		return;
	hub_leave(receiver->context->hub, &receiver->producer);
	event_free(receiver->ack);
	ktr_map_clear(&receiver->origins);
	ktr_map_clear(&receiver->forks);
	ktr_parts_clear(&receiver->parts);
	free(receiver);
}

static void receiver_ack_cb(evutil_socket_t fd, short what, void *context)
{
	struct receiver *receiver = context;

	(void)fd;
	(void)what;
	if (receiver->session == NULL)
		receiver_release(receiver);
	else if (receiver->disk_full)
		receiver_await_room(receiver);
	else
		receiver_acknowledge(receiver->session);
}

/*
 * Refused batches are never stored but must be acknowledged. Once no stored
 * batch awaits its commit, acknowledge everything received.
 */
static void receiver_advance(struct receiver *receiver, uint64_t committed)
{
	if (receiver->disk_full || receiver->failed)
		return;
	receiver->committed = receiver->producer.commits == 0
				      ? receiver->received
				      : committed;
	/* The count is of no use to a sender that missed a Refusal or a fork.
	 */
	if (receiver->committed == receiver->received &&
	    receiver->refused_count == 0 && !receiver->has_forked)
		outcomes[receiver->key % OUTCOMES] =
			(struct outcome){ receiver->key, receiver->committed,
					  receiver->last_ns };
	event_active(receiver->ack, 0, 0);
}

void receiver_fail(struct receiver *receiver, int code)
{
	struct ktr_error why;

	receiver->failed = true;
	if (receiver->session == NULL) {
		event_active(receiver->ack, 0, 0);
		return;
	}
	ktr_fail(&why, code, "cannot store now, so send again later: %s",
		 code == -ENOBUFS ? "the disk is too slow" : strerror(-code));
	session_refuse(receiver->session, KTR__PB__ERROR__CODE__FAILED,
		       why.text);
}

static void receiver_settled_cb(void *context, const struct hub_commit *commit)
{
	struct receiver *receiver = context;

	if (receiver->disk_full || receiver->failed)
		return;
	if (ktr_store_lacks_room(commit->code)) {
		receiver->disk_full = true;
		event_active(receiver->ack, 0, 0);
	} else if (commit->code != 0) {
		receiver_fail(receiver, commit->code);
	} else {
		receiver_advance(receiver, commit->number);
	}
}

/* Stops reading while a queue is full, which slows the sender. */
static void receiver_pause(const struct receiver *receiver)
{
	if (receiver_is_open(receiver))
		ktr_connection_pause(receiver->session->connection,
				     receiver->hub_full ||
					     receiver_queue_full(receiver) ||
					     receiver->session->shared->held);
}

static void receiver_pressure_cb(void *context, bool full)
{
	struct receiver *receiver = context;

	receiver->hub_full = full;
	receiver_pause(receiver);
}

void receiver_review(struct receiver *receiver)
{
	if (receiver->session == NULL) {
		receiver_release(receiver);
		return;
	}
	receiver_pause(receiver);
	if (receiver->hurried && STAILQ_EMPTY(&receiver->queue)) {
		receiver->hurried = false;
		if (receiver->producer.commits > 0)
			hub_hurry(receiver->context->hub);
	}
}

int receiver_start(struct session *session)
{
	const struct context *context = session->shared->env->context;
	const struct ktr_identity *claimed = &session->peer->claimed;
	struct receiver *receiver = calloc(1, sizeof(*receiver));

	if (receiver == NULL)
		return -ENOMEM;
	receiver->ack =
		event_new(context->base, -1, 0, receiver_ack_cb, receiver);
	if (receiver->ack == NULL) {
		free(receiver);
		return -ENOMEM;
	}
	session->receiver = receiver;
	session->flush = receiver_acknowledge;
	receiver->session = session;
	receiver->context = context;
	receiver->key = outcome_key(session->peer, claimed->connection_id);
	receiver->origins.record_bytes = sizeof(struct receiver_origin);
	receiver->forks.record_bytes = KTR_ID_BYTES;
	STAILQ_INIT(&receiver->queue);
	receiver->producer = (struct hub_producer){
		.settled = receiver_settled_cb,
		.pressure = receiver_pressure_cb,
		.poll = receiver_poll_cb,
		.context = receiver,
		.resends = true,
	};
	receiver_count++;
	hub_join(context->hub, &receiver->producer);
	host_reports_open(session);
	receiver_note_heard(receiver, false);
	if (claimed->previous_id != 0)
		send_outcome(session);
	return 0;
}

void receiver_free(struct session *session)
{
	struct receiver *receiver = session->receiver;

	if (receiver == NULL)
		return;
	receiver_count--;
	hosts_close_link(receiver->context->hosts, &session->host_link);
	receiver->session = NULL;
	/* Without a store, a commit waits for a forward, which has no limit. */
	if (session->shared->held || hub_spool(receiver->context->hub) == NULL)
		receiver->failed = true;
	else if (receiver->producer.commits > 0)
		hub_hurry(receiver->context->hub);
	receiver_release(receiver);
}

/* Refuses an origin and keeps the connection, unless there are too many. */
static void receiver_refuse_origin(struct receiver *receiver,
				   struct receiver_origin *origin,
				   Ktr__Pb__Error__Code code, const char *why)
{
	struct session *session = receiver->session;
	Ktr__Pb__Refusal refusal = KTR__PB__REFUSAL__INIT;

	origin->refused = true;
	if (receiver->refused_count++ == REFUSALS_MAX) {
		session_refuse(session, code, why);
		return;
	}
	session_log_refusal(session, why);
	refusal.origin = origin->name;
	refusal.code = code;
	refusal.reason = ktr_message_text(why);
	(void)ktr_connection_send(session->connection, &refusal.base);
}

int receiver_check_origin(const struct session *session, const char *origin,
			  struct ktr_error *why)
{
	const struct server_env *env = session->shared->env;

	if (env->context->source_paths[0] != NULL &&
	    strcmp(origin, env->context->name) == 0)
		return ktr_fail(why, -ELOOP,
				"%s is the collector's own name: the forwards "
				"make a loop, or two hosts share a name",
				origin);
	return rights_check_origin(env->config, session->peer, origin, why);
}

/* Finds or adds an origin. On failure it closes the connection. */
static struct receiver_origin *get_origin(struct receiver *receiver,
					  const char *name)
{
	struct receiver_origin *origin = ktr_map_get(
		&receiver->origins,
		ktr_map_key_add((struct ktr_map_key){ 0 }, name, strlen(name)));

	if (origin == NULL || receiver->origins.count > NAMED_ORIGINS_MAX) {
		session_refuse(receiver->session, KTR__PB__ERROR__CODE__LIMIT,
			       "no room for more hosts on this connection");
		return NULL;
	}
	memcpy(origin->name, name, strlen(name) + 1);
	return origin;
}

static void take_receipt(struct receiver *receiver,
			 struct receiver_origin *origin,
			 const Ktr__Pb__Receipt *receipt)
{
	const struct ktr_store_pos pos = { receipt->segment, receipt->offset };
	const size_t pair_bytes = (size_t)2 * KTR_ID_BYTES;
	int result = 0;

	if (ktr_store_pos_compare(pos, hub_spool_end(receiver->context->hub,
						     origin->name)) > 0) {
		struct ktr_error why;

		ktr_fail(&why, 0,
			 "the collector's store lacks events of %s that it had "
			 "acknowledged, as after a restore from a backup; they "
			 "are sent again",
			 origin->name);
		session_refuse(receiver->session,
			       KTR__PB__ERROR__CODE__RESTORED, why.text);
		return;
	}
	/* What the sender may repeat was stored after its last receipt. */
	origin->search_from = pos;
	origin->receipt_due = true;
	for (size_t at = 0;
	     result == 0 && at + pair_bytes <= receipt->forks.len;
	     at += pair_bytes)
		result = receiver_add_fork(receiver, origin,
					   receipt->forks.data + at);
	if (result != 0)
		receiver_fail(receiver, result);
}

void receiver_origin(struct session *session, const void *message)
{
	const Ktr__Pb__Origin *said = message;
	struct receiver *receiver = session->receiver;
	struct receiver_origin *origin;
	struct ktr_error why;
	int status;

	if (said->hurry) {
		receiver->hurried = true;
		receiver_review(receiver);
		return;
	}
	if (!ktr_origin_valid(said->name)) {
		session_refuse(session, KTR__PB__ERROR__CODE__PROTOCOL,
			       "an origin that is not a host name");
		return;
	}
	status = receiver_check_origin(session, said->name, &why);
	/* A forbidden origin is refused only once it has batches to send. */
	if (said->receipt != NULL && status != 0)
		return;
	origin = get_origin(receiver, said->name);
	if (origin == NULL)
		return;
	if (said->receipt != NULL) {
		take_receipt(receiver, origin, said->receipt);
		return;
	}
	receiver->origin = origin;
	receiver->ahead = said->ahead;
	if (status != 0 && !origin->refused)
		receiver_refuse_origin(receiver, origin,
				       status == -ELOOP
					       ? KTR__PB__ERROR__CODE__LOOP
					       : KTR__PB__ERROR__CODE__DENIED,
				       why.text);
}

void receiver_admit(struct receiver *receiver, struct receiver_origin *origin,
		    struct ktr_batch *batch)
{
	struct session *session = receiver->session;
	struct ktr_error why;
	int status;

	receiver->received++;
	if (batch == NULL || origin->refused) {
		receiver_advance(receiver, receiver->committed);
		return;
	}
	receiver->last_ns = batch->last_ns;
	origin->last_number = receiver->received;
	origin->receipt_due = true;
	status = hub_admit(receiver->context->hub, &receiver->producer,
			   origin->name, batch, receiver->received);
	if (status == 0) {
		ktr_tally_add(&session->received, &batch->tally);
		ktr_tally_add(&session->shared->received, &batch->tally);
	} else if (status == -EMFILE) {
		ktr_fail(&why, status,
			 "no room for %s: a collector takes at most %d hosts",
			 origin->name, ORIGINS_MAX);
		receiver_refuse_origin(receiver, origin,
				       KTR__PB__ERROR__CODE__LIMIT, why.text);
		receiver_advance(receiver, receiver->committed);
	} else {
		receiver_fail(receiver, status);
	}
}

/* Takes the reference to a batch, which was read with this result. */
static void receiver_take(struct session *session, int status,
			  struct ktr_batch *batch)
{
	struct receiver *receiver = session->receiver;

	if (status == -ENOMEM) {
		receiver_fail(receiver, status);
	} else if (status != 0 || receiver->origin == NULL) {
		ktr_batch_unref(batch);
		session_refuse(session, KTR__PB__ERROR__CODE__PROTOCOL,
			       receiver->origin == NULL
				       ? "a batch before any origin"
				       : "a malformed batch");
	} else if (receiver->ahead) {
		receiver_take_ahead(receiver, batch);
	} else {
		receiver_queue_add(receiver, batch);
	}
}

void receiver_batch(struct session *session, const struct ktr_frame *frame)
{
	const struct receiver_origin *origin = session->receiver->origin;
	struct ktr_batch *batch = NULL;
	const int status = origin == NULL || origin->refused
				   ? 0
				   : ktr_batch_from_frame(&batch, frame);

	receiver_take(session, status, status == 0 ? batch : NULL);
}

void receiver_part(struct session *session, const void *message)
{
	const Ktr__Pb__Part *part = message;
	struct receiver *receiver = session->receiver;
	struct ktr_batch *batch;
	const int status = ktr_parts_add(&receiver->parts, part->data.data,
					 part->data.len, &batch);

	if (status != 0) {
		receiver_take(session, status, NULL);
	} else if (batch != NULL && receiver->origin != NULL &&
		   receiver->origin->refused) {
		/* Queued, it could start a fork or a rescue of that origin. */
		ktr_batch_unref(batch);
		receiver_take(session, 0, NULL);
	} else if (batch != NULL) {
		receiver_take(session, 0, batch);
	}
}

/*
 * A refusal of an origin lasts as long as its connection, so a sender must
 * reconnect for any change of its rights to apply.
 */
void receiver_recheck(struct session *session)
{
	const struct receiver *receiver = session->receiver;
	struct ktr_error why;

	if (receiver->refused_count > 0 || host_reports_are_stale(session) ||
	    (receiver->origin != NULL &&
	     receiver_check_origin(session, receiver->origin->name, &why) != 0))
		session_refuse(session, KTR__PB__ERROR__CODE__SHUTDOWN,
			       "the collector has reloaded its rights; connect "
			       "again");
}
