/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fuzzes the commands and results that a daemon gets. A real daemon, "own",
 * takes each command from an admin and from a collector, and carries it out or
 * passes it on to the sender "web". Each command must get one result, and none
 * may touch the ALQ file.
 */
#include <ftw.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/control/remote.h"
#include "daemon/daemon.h"
#include "daemon/daemon_internal.h"
#include "daemon/hosts/hosts.h"
#include "proto/net/wire.h"
#include "proto/ring/tune.h"
#include "tests/fuzz/harness.h"

/* With more, the results could fill a connection and so close it. */
#define FRAMES_MAX 64

/* The daemon's connection to a peer, and the peer's socket. */
struct end {
	struct ktr_connection *connection;
	int fd;
	bool open;
	size_t results_owed;
};

static struct daemon *own;
static char directory[] = "/tmp/ktr-fuzz.XXXXXX";

static int remove_file(const char *path, const struct stat *status, int kind,
		       struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	return remove(path);
}

static void stop_daemon(void)
{
	daemon_free(own);
	(void)nftw(directory, remove_file, 8, FTW_DEPTH | FTW_PHYS);
}

static void start_daemon(void)
{
	static char source[64], store[64];
	static char *const arguments[] = { "--name=own",
					   "--socket=none",
					   "--remote-control=yes",
					   "--max-size=4M",
					   source,
					   store,
					   NULL };
	struct setup setup = { 0 };
	struct config *config;
	struct ktr_error error;

	fuzz_require(mkdtemp(directory) != NULL &&
		     setenv("KTR_LAST_BOOT", "none", 1) == 0);
	(void)snprintf(source, sizeof(source), "--source=%s/rings", directory);
	(void)snprintf(store, sizeof(store), "--store=%s/store", directory);
	fuzz_require(config_load(&config, arguments, &error) == 0 &&
		     setup_make(&setup, config, NULL, &error) == 0 &&
		     daemon_start(&own, &setup, arguments, &error) == 0 &&
		     atexit(stop_daemon) == 0);
}

static void on_opened(void *end)
{
	((struct end *)end)->open = true;
}

static void on_closed(void *end, int code, const char *why)
{
	(void)end;
	(void)code;
	fuzz_check(false, why);
}

static void open_end(struct end *end)
{
	static const struct ktr_connection_handlers handlers = {
		.opened = on_opened,
		.closed = on_closed,
	};
	static uint8_t instance[KTR_ID_BYTES] = "fuzz";
	const struct ktr_connection_options options = {
		.base = own->context.base,
		.identity = &own->identity,
		.handlers = &handlers,
		.context = end,
	};
	Ktr__Pb__Hello hello = KTR__PB__HELLO__INIT;
	uint8_t *frame;
	size_t bytes;
	int fds[2];

	hello.version = KTR_PROTOCOL_VERSION;
	hello.instance_id = (ProtobufCBinaryData){ KTR_ID_BYTES, instance };
	fuzz_require(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
	*end = (struct end){ .fd = fds[1] };
	fuzz_require(ktr_frame_pack(&frame, &bytes, KTR_FRAME_HELLO, 0,
				    &hello.base) == 0);
	fuzz_require(write(end->fd, frame, bytes) == (ssize_t)bytes &&
		     ktr_connection_accept(&end->connection, fds[0], &options,
					   NULL) == 0);
	free(frame);
	while (!end->open)
		event_base_loop(own->context.base, EVLOOP_NONBLOCK);
}

/* Reads all that the daemon has sent, and counts the results in it. */
static void close_end(struct end *end)
{
	static uint8_t sent[KTR_OUTPUT_MAX_BYTES];
	size_t bytes = 0, results = 0;
	struct ktr_frame frame;
	ssize_t got;

	do {
		event_base_loop(own->context.base, EVLOOP_NONBLOCK);
		got = recv(end->fd, sent + bytes, sizeof(sent) - bytes,
			   MSG_DONTWAIT);
		bytes += got > 0 ? (size_t)got : 0;
	} while (got > 0 || ktr_connection_queued_bytes(end->connection) > 0);
	for (size_t at = 0; at < bytes; at += frame.bytes) {
		fuzz_require(ktr_wire_parse(&frame, sent + at, bytes - at) ==
			     0);
		results += frame.type == KTR_FRAME_COMMAND_RESULT;
	}
	fuzz_require(results == end->results_owed);
	ktr_connection_free(end->connection);
	close(end->fd);
}

static void require_default(enum ktr_tunable tunable)
{
	struct ktr_tuned has, initial;

	fuzz_require(ktr_source_tune(inputs_source(own->inputs, 0), tunable,
				     NULL, &has, NULL) == 0 &&
		     ktr_source_tune(NULL, tunable, NULL, &initial, NULL) ==
			     0 &&
		     strcmp(has.value, initial.value) == 0);
}

static void take_frame(struct remote *remote, const struct ktr_frame *frame,
		       struct end *admin, struct end *collector,
		       const struct end *sender)
{
	void *message = ktr_message_read(frame);
	const Ktr__Pb__Command *command = message;

	if (message != NULL && frame->type == KTR_FRAME_COMMAND) {
		admin->results_owed += command->id != 0;
		collector->results_owed += command->id != 0;
		remote_from_peer(remote, admin->connection, command);
		remote_from_collector(remote, collector->connection, command,
				      true);
	} else if (message != NULL && frame->type == KTR_FRAME_COMMAND_RESULT) {
		remote_take_result(remote, sender->connection, message);
	}
	ktr_message_free(message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	struct end admin, collector, sender;
	struct host_link link = { 0 };
	struct ktr_frame frame;
	struct remote *remote;

	if (own == NULL)
		start_daemon();
	remote = remote_new(&own->context, &own->control);
	open_end(&admin);
	open_end(&collector);
	open_end(&sender);
	hosts_open_link(own->context.hosts, &link, sender.connection, "web");
	for (size_t at = 0, count = 0;
	     count < FRAMES_MAX && at < bytes &&
	     ktr_wire_parse(&frame, data + at, bytes - at) == 0;
	     at += frame.bytes, count++)
		take_frame(remote, &frame, &admin, &collector, &sender);
	hosts_close_link(own->context.hosts, &link);
	remote_forget(remote, sender.connection);
	remote_free(remote);
	close_end(&sender);
	close_end(&collector);
	close_end(&admin);
	require_default(KTR_TUNE_ALQ_FILE);
	require_default(KTR_TUNE_ALQ_ENABLE);
	return 0;
}
