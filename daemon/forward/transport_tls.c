/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The transport to another ktrd, over a connection whose purpose is SEND. The
 * collector acknowledges with a running count of batches, which is checked here
 * and reported as the number that is newly safe. A batch that does not fit in
 * the link's window is sent in parts, as the window opens.
 */
#include "daemon/forward/transport.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/control/remote.h"
#include "daemon/forward/link_window.h"
#include "kernel/user/now.h"

#define PARTS_A_WINDOW 8

struct tls_link {
	const struct transport_events *events;
	void *owner;
	struct ktr_connection *connection;
	struct transport_memory *memory;
	struct remote *remote;
	uint64_t id;
	bool open; /* the owner has been told so */
	uint64_t sent;
	uint64_t acknowledged;
	struct link_window window;
	uint64_t ahead_bytes;
	/* The batch that is being sent in parts, or NULL. */
	struct ktr_batch *parted;
	size_t parted_bytes; /* that have been sent */
	char parted_origin[KTR_NAME_BYTES];
	bool hurry_due; /* after its last part */
};

static void send_progress(struct tls_link *link)
{
	Ktr__Pb__Progress progress = KTR__PB__PROGRESS__INIT;

	link_window_ask(&link->window, &progress,
			ktr_os_time_ns(CLOCK_MONOTONIC));
	(void)ktr_connection_send(link->connection, &progress.base);
}

/* Counts and returns what the output has gained since it held `before`. */
static size_t count_output(struct tls_link *link, size_t before)
{
	const size_t after = ktr_connection_queued_bytes(link->connection);
	const size_t bytes = after - MIN(after, before);

	link->window.sent += bytes;
	if (link_window_must_ask(&link->window))
		send_progress(link);
	return bytes;
}

static bool lacks_room(const struct tls_link *link)
{
	return link_window_room(&link->window) == 0 ||
	       ktr_connection_full(link->connection);
}

static void tls_hurry(void *context)
{
	struct tls_link *link = context;
	Ktr__Pb__Origin message = KTR__PB__ORIGIN__INIT;

	link->hurry_due = link->parted != NULL;
	message.hurry = true;
	if (!link->hurry_due)
		(void)ktr_connection_send(link->connection, &message.base);
}

static void send_parts(struct tls_link *link)
{
	while (link->parted != NULL && !lacks_room(link)) {
		const size_t before =
			ktr_connection_queued_bytes(link->connection);
		const size_t left =
			link->parted->frame_bytes - link->parted_bytes;
		const size_t most = MIN(link->window.limit / PARTS_A_WINDOW,
					KTR_OUTPUT_FULL_BYTES);
		const size_t bytes = MIN(left, most);

		(void)ktr_connection_send_part(
			link->connection, link->parted_origin,
			link->parted->frame + link->parted_bytes, bytes);
		(void)count_output(link, before);
		link->parted_bytes += bytes;
		if (bytes < left)
			continue;
		ktr_batch_unref(link->parted);
		link->parted = NULL;
		link_window_mark(&link->window, link->sent);
		if (link->hurry_due)
			tls_hurry(link);
	}
}

static int tls_check(struct transport_target *target, const char *text,
		     struct ktr_error *error)
{
	struct ktr_address address;
	const int result =
		ktr_address_parse(&address, text, KTR_ADDRESS_CONNECT, error);

	if (result != 0)
		return result;
	memcpy(target->address, address.text, sizeof(address.text));
	if (target->tls == NULL)
		return ktr_fail(error, -EINVAL,
				"forwarding to %s needs certificates; give "
				"--tls DIR",
				address.text);
	return ktr_tls_require(target->tls, KTR_ROLE_SENDER | KTR_ROLE_RELAY,
			       error);
}

static void report_opened(struct tls_link *link)
{
	const struct ktr_peer *peer = ktr_connection_peer(link->connection);

	link->open = true;
	link->memory->connection_id = link->id;
	ktr_connection_expect(link->connection, false);
	/* With nothing before it, this one measures the round trip. */
	send_progress(link);
	link->events->opened(link->owner, peer->name, peer->claimed.store_id);
}

/* If the Hello asked about an earlier connection, the answer comes next. */
static void on_opened(void *context)
{
	struct tls_link *link = context;

	if (link->memory->connection_id == 0)
		report_opened(link);
	else
		ktr_connection_expect(link->connection, true);
}

/* Returns false if the count runs backward, or beyond what was sent. */
static bool handle_ack(struct tls_link *link, const Ktr__Pb__Ack *ack)
{
	const uint64_t count = ack->batches - link->acknowledged;

	if (ack->previous && !link->open) {
		link->events->resumed(link->owner, ack->batches, ack->last_ns);
		report_opened(link);
		return true;
	}
	if (ack->previous || !link->open || ack->batches < link->acknowledged ||
	    ack->batches > link->sent)
		return false;
	ktr_connection_limit_context(link->connection, ack->context_bytes);
	link->acknowledged = ack->batches;
	link_window_acknowledge(&link->window, ack->batches);
	send_parts(link);
	ktr_connection_expect(link->connection, ack->batches < link->sent);
	link->events->acknowledged(link->owner, count);
	return true;
}

static void on_writable(void *context)
{
	struct tls_link *link = context;

	send_parts(link);
	link->events->writable(link->owner);
}

/* Returns false if it is not one that was sent. */
static bool handle_progress(struct tls_link *link,
			    const Ktr__Pb__Progress *progress)
{
	if (!link->open || !link_window_answer(&link->window, progress,
					       ktr_os_time_ns(CLOCK_MONOTONIC)))
		return false;
	if (link_window_must_ask(&link->window))
		send_progress(link);
	on_writable(link);
	return true;
}

static void handle_refusal(struct tls_link *link,
			   const Ktr__Pb__Refusal *refusal)
{
	struct ktr_error why;

	ktr_message_failure(refusal->code, refusal->reason, &why);
	link->events->refused(link->owner, refusal->origin, why.text);
}

static void handle_origin(struct tls_link *link, const Ktr__Pb__Origin *origin)
{
	const Ktr__Pb__Receipt *given = origin->receipt;
	struct forward_receipt receipt;

	if (given == NULL)
		return;
	receipt = (struct forward_receipt){ { given->segment, given->offset },
					    given->forks.data,
					    given->forks.len };
	link->events->receipt(link->owner, origin->name, &receipt);
}

static void answer_poll(struct tls_link *link)
{
	Ktr__Pb__Watermark answer = KTR__PB__WATERMARK__INIT;

	if (link->open && link->parted == NULL &&
	    link->events->caught_up(link->owner))
		answer.time_ns = ktr_os_time_ns(CLOCK_REALTIME);
	(void)ktr_connection_send(link->connection, &answer.base);
}

static void handle_command(const struct tls_link *link,
			   const Ktr__Pb__Command *command)
{
	remote_from_collector(
		link->remote, link->connection, command,
		link->events->forwards(link->owner, command->host));
}

/* A sender asks nothing, so any Error is about what it has sent. */
static void handle_error(struct tls_link *link, const Ktr__Pb__Error *error)
{
	struct ktr_error why;

	ktr_message_failure(error->code, error->reason, &why);
	link->events->failed(link->owner, why.text);
}

static void on_frame(void *context, const struct ktr_frame *frame)
{
	struct tls_link *link = context;
	void *message = ktr_message_read(frame);

	if (message != NULL && frame->type == KTR_FRAME_REFUSAL)
		handle_refusal(link, message);
	else if (message != NULL && frame->type == KTR_FRAME_ORIGIN)
		handle_origin(link, message);
	else if (message != NULL && frame->type == KTR_FRAME_WATERMARK)
		answer_poll(link);
	else if (message != NULL && frame->type == KTR_FRAME_COMMAND)
		handle_command(link, message);
	else if (message != NULL && frame->type == KTR_FRAME_ERROR)
		handle_error(link, message);
	else if (message == NULL || !((frame->type == KTR_FRAME_ACK &&
				       handle_ack(link, message)) ||
				      (frame->type == KTR_FRAME_PROGRESS &&
				       handle_progress(link, message))))
		ktr_connection_refuse(link->connection,
				      KTR__PB__ERROR__CODE__PROTOCOL,
				      "the collector sent a frame of type %u "
				      "that makes no sense here",
				      frame->type);
	ktr_message_free(message);
}

static void on_closed(void *context, int code, const char *why)
{
	const struct tls_link *link = context;
	struct transport_memory *memory = link->memory;

	/*
	 * We make no newer connection while this one is open, so one that takes
	 * over is a clone's. Under another id, both can stay connected.
	 */
	if (code == -ECONNABORTED && link->open)
		memory->displaced |=
			getentropy(memory->instance, KTR_ID_BYTES) == 0;
	if (code == -ESTALE && link->open)
		link->events->restored(link->owner);
	link->events->failed(link->owner, why);
}

static const struct ktr_connection_handlers handlers = {
	.opened = on_opened,
	.frame = on_frame,
	.writable = on_writable,
	.closed = on_closed,
};

static int tls_open(void **result, const struct transport_options *given,
		    struct ktr_error *error)
{
	const struct context *context = given->context;
	const struct transport_target *target = given->target;
	struct tls_link *link = calloc(1, sizeof(*link));
	struct ktr_identity identity;
	const struct ktr_connection_options options = {
		.base = context->base,
		.tls = target->tls,
		.identity = &identity,
		.handlers = &handlers,
		.context = link,
		.purpose = KTR__PB__HELLO__PURPOSE__SEND,
	};
	struct ktr_address address;
	int code;

	if (link == NULL)
		return ktr_fail_memory(error);
	link_window_init(&link->window);
	link->events = given->events;
	link->owner = given->owner;
	link->remote = context->remote;
	ktr_identity_init(&identity, context->name);
	link->memory = given->memory;
	memcpy(identity.instance_id,
	       link->memory->displaced ? link->memory->instance
				       : context->instance,
	       KTR_ID_BYTES);
	evutil_secure_rng_get_bytes(&link->id, sizeof(link->id));
	identity.connection_id = link->id;
	identity.previous_id = link->memory->connection_id;
	code = ktr_address_parse(&address, target->address, KTR_ADDRESS_CONNECT,
				 error);
	if (code == 0)
		code = ktr_connection_dial(&link->connection, &address,
					   &options, error);
	if (code == 0)
		*result = link;
	else
		free(link);
	return code;
}

static void tls_send(void *context, const char *origin, struct ktr_batch *batch)
{
	struct tls_link *link = context;
	const size_t before = ktr_connection_queued_bytes(link->connection);

	link->sent++;
	ktr_connection_expect(link->connection, true);
	if (ktr_batch_is_small(batch) ||
	    batch->frame_bytes <= link_window_room(&link->window) ||
	    batch->frame_bytes <= link->window.limit / PARTS_A_WINDOW) {
		(void)ktr_connection_send_batch(link->connection, origin,
						batch);
		(void)count_output(link, before);
		link_window_mark(&link->window, link->sent);
		return;
	}
	link->parted = ktr_batch_ref(batch);
	link->parted_bytes = 0;
	(void)snprintf(link->parted_origin, sizeof(link->parted_origin), "%s",
		       origin);
	send_parts(link);
}

static size_t tls_send_ahead(void *context, const char *origin,
			     struct ktr_batch *batch)
{
	struct tls_link *link = context;
	const size_t before = ktr_connection_queued_bytes(link->connection);
	size_t bytes;

	if (before >= KTR_OUTPUT_MAX_BYTES / 2)
		return 0;
	(void)ktr_connection_send_ahead(link->connection, origin, batch);
	bytes = count_output(link, before);
	link->ahead_bytes += bytes;
	return bytes;
}

static struct transport_pace tls_pace(void *context)
{
	const struct tls_link *link = context;

	return (struct transport_pace){
		.window = link->window.limit,
		.in_order = link->window.sent - link->ahead_bytes,
		.unsent = link->parted != NULL ? link->parted->frame_bytes -
							 link->parted_bytes
					       : 0,
	};
}

static void tls_present(void *context, const char *origin,
			const struct forward_receipt *kept)
{
	const struct tls_link *link = context;
	Ktr__Pb__Origin message = KTR__PB__ORIGIN__INIT;
	Ktr__Pb__Receipt receipt = KTR__PB__RECEIPT__INIT;

	receipt.segment = kept->pos.segment;
	receipt.offset = kept->pos.offset;
	receipt.forks = (ProtobufCBinaryData){ kept->fork_bytes, kept->forks };
	message.name = (char *)origin;
	message.receipt = &receipt;
	(void)ktr_connection_send(link->connection, &message.base);
}

static struct ktr_connection *tls_connection(void *context)
{
	return ((struct tls_link *)context)->connection;
}

static bool tls_full(void *context)
{
	const struct tls_link *link = context;

	return link->parted != NULL || lacks_room(link);
}

static int64_t tls_clock_offset_ns(void *context)
{
	const struct tls_link *link = context;

	return ktr_connection_peer(link->connection)->clock_offset_ns;
}

static void tls_close(void *context)
{
	struct tls_link *link = context;

	remote_forget(link->remote, link->connection);
	ktr_connection_free(link->connection);
	ktr_batch_unref(link->parted);
	free(link);
}

const struct transport transport_tls = {
	.scheme = "tls://",
	.check = tls_check,
	.open = tls_open,
	.send = tls_send,
	.send_ahead = tls_send_ahead,
	.pace = tls_pace,
	.present = tls_present,
	.connection = tls_connection,
	.hurry = tls_hurry,
	.full = tls_full,
	.clock_offset_ns = tls_clock_offset_ns,
	.close = tls_close,
};
