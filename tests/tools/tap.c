/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * tap SOCKET ADDRESS TLS_DIRECTORY: passes each connection to the local socket
 * on to a ktrd, over TLS, and writes all that the daemon answers to standard
 * output. Messages are written as they are, and batches as the text of their
 * events. A test so sees what ktrctl was sent, and not only what it chose to
 * print.
 */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

#include <event2/listener.h>

#include "kernel/core/show.h"
#include "proto/format/decoder.h"
#include "proto/net/connection.h"

struct pair {
	int fd; /* the client's, until `client` has it */
	struct ktr_connection *client, *daemon;
	char origin[KTR_NAME_BYTES];
};

static struct event_base *base;
static struct ktr_address address;
static struct ktr_tls *tls;
static struct ktr_identity identity;

static void print_batch(const struct ktr_batch *batch)
{
	static char line[KTR_SHOW_LINE_BYTES];
	struct ktr_decoder *decoder = ktr_decoder_new();

	if (decoder == NULL || ktr_decoder_load(decoder, batch) != 0)
		errx(1, "cannot decode a batch");
	for (uint32_t i = 0; i < batch->tally.events; i++) {
		struct ktr_text text = ktr_text_over(line, sizeof(line));
		struct ktr_event event;

		ktr_decoder_event(decoder, i, &event);
		ktr_show_line(&text, batch->stream.writer, &event,
			      KTR_SHOW_SOURCE, i);
		fputs(ktr_text_string(&text), stdout);
	}
	ktr_decoder_free(decoder);
}

static void *read_message(const struct ktr_frame *frame)
{
	void *message = ktr_message_read(frame);

	if (message == NULL)
		errx(1, "a malformed frame of type %u", frame->type);
	return message;
}

static void pass_message(struct ktr_connection *to,
			 const struct ktr_frame *frame)
{
	void *message = read_message(frame);

	if (to != NULL)
		(void)ktr_connection_send(to, message);
	ktr_message_free(message);
}

static void client_frame(void *context, const struct ktr_frame *frame)
{
	pass_message(((struct pair *)context)->daemon, frame);
}

static void daemon_frame(void *context, const struct ktr_frame *frame)
{
	struct pair *pair = context;
	struct ktr_batch *batch;

	if (frame->type == KTR_FRAME_BATCH) {
		if (ktr_batch_from_frame(&batch, frame) != 0)
			errx(1, "a malformed batch");
		print_batch(batch);
		if (pair->client != NULL)
			(void)ktr_connection_send_batch(pair->client,
							pair->origin, batch);
		ktr_batch_unref(batch);
		return;
	}
	(void)fwrite(frame->start, 1, frame->bytes, stdout);
	putchar('\n');
	if (frame->type == KTR_FRAME_ORIGIN) {
		Ktr__Pb__Origin *origin = read_message(frame);

		(void)snprintf(pair->origin, sizeof(pair->origin), "%s",
			       origin->name);
		ktr_message_free(origin);
	} else {
		pass_message(pair->client, frame);
	}
}

static void client_closed(void *context, int code, const char *why)
{
	struct pair *pair = context;

	(void)code;
	(void)why;
	ktr_connection_free(pair->client);
	ktr_connection_free(pair->daemon);
	free(pair);
}

static void daemon_closed(void *context, int code, const char *why)
{
	struct pair *pair = context;

	if (pair->client == NULL)
		errx(1, "cannot connect: %s", why);
	puts(why);
	ktr_connection_refuse(pair->client,
			      code == -EACCES ? KTR__PB__ERROR__CODE__DENIED
					      : KTR__PB__ERROR__CODE__FAILED,
			      "%s", why);
}

/* The client is greeted only now, so that its requests have somewhere to go. */
static void daemon_opened(void *context)
{
	static const struct ktr_connection_handlers handlers = {
		.frame = client_frame, .closed = client_closed
	};
	struct pair *pair = context;
	const struct ktr_connection_options options = {
		.base = base,
		.identity = &ktr_connection_peer(pair->daemon)->claimed,
		.handlers = &handlers,
		.context = pair,
	};
	struct ktr_error error;

	if (ktr_connection_accept(&pair->client, pair->fd, &options, &error) !=
	    0)
		errx(1, "%s", error.text);
}

static void accepted(struct evconnlistener *listener, evutil_socket_t fd,
		     struct sockaddr *from, int length, void *context)
{
	static const struct ktr_connection_handlers handlers = {
		.opened = daemon_opened,
		.frame = daemon_frame,
		.closed = daemon_closed
	};
	struct pair *pair = calloc(1, sizeof(*pair));
	const struct ktr_connection_options options = {
		.base = base,
		.tls = tls,
		.identity = &identity,
		.handlers = &handlers,
		.context = pair,
	};
	struct ktr_error error;

	(void)listener;
	(void)from;
	(void)length;
	(void)context;
	if (pair == NULL)
		err(1, "calloc");
	pair->fd = fd;
	if (ktr_connection_dial(&pair->daemon, &address, &options, &error) != 0)
		errx(1, "%s", error.text);
}

int main(int argc, char **argv)
{
	struct sockaddr_un local = { .sun_family = AF_UNIX };
	struct ktr_error error;

	if (argc != 4)
		errx(2, "usage: tap SOCKET ADDRESS TLS_DIRECTORY");
	(void)signal(SIGPIPE, SIG_IGN);
	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	ktr_identity_init(&identity, "tap");
	if (ktr_address_parse(&address, argv[2], KTR_ADDRESS_CONNECT, &error) !=
		    0 ||
	    ktr_tls_load(&tls, argv[3], &error) != 0)
		errx(1, "%s", error.text);
	(void)snprintf(local.sun_path, sizeof(local.sun_path), "%s", argv[1]);
	base = event_base_new();
	if (base == NULL ||
	    evconnlistener_new_bind(base, accepted, NULL, LEV_OPT_CLOSE_ON_FREE,
				    -1, (struct sockaddr *)&local,
				    sizeof(local)) == NULL)
		err(1, "%s", argv[1]);
	warnx("ready");
	return event_base_dispatch(base) != 0;
}
