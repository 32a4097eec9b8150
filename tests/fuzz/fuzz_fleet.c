/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fuzzes what a collector sends to ktrctl under --host: the list of hosts, the
 * results and the answers in them. A thread plays the collector, and each verb
 * runs against it. Nothing that a verb prints may steer a terminal.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/cli/arguments.h"
#include "client/cmd/commands.h"
#include "proto/net/message.h"
#include "tests/fuzz/harness.h"

struct input {
	const uint8_t *data;
	size_t bytes;
};

static struct sockaddr_un address = { .sun_family = AF_UNIX };
static int listener = -1;
static FILE *printed;

static void remove_socket(void)
{
	(void)unlink(address.sun_path);
}

static void prepare(void)
{
	(void)snprintf(address.sun_path, sizeof(address.sun_path),
		       "/tmp/ktr-fuzz.%d.sock", (int)getpid());
	listener = socket(AF_UNIX, SOCK_STREAM, 0);
	printed = tmpfile();
	fuzz_require(listener >= 0 && printed != NULL &&
		     bind(listener, (struct sockaddr *)&address,
			  sizeof(address)) == 0 &&
		     atexit(remove_socket) == 0 && listen(listener, 1) == 0 &&
		     dup2(fileno(printed), STDOUT_FILENO) >= 0);
	signal(SIGPIPE, SIG_IGN);
}

static void *play_collector(void *context)
{
	const struct input *input = context;
	const int fd = accept(listener, NULL, NULL);
	Ktr__Pb__Welcome welcome = KTR__PB__WELCOME__INIT;
	uint8_t *frame, asked[4096];
	size_t bytes;

	welcome.version = KTR_PROTOCOL_VERSION;
	fuzz_require(fd >= 0 && read(fd, asked, sizeof(asked)) > 0);
	fuzz_require(ktr_frame_pack(&frame, &bytes, KTR_FRAME_WELCOME, 0,
				    &welcome.base) == 0);
	/* Answers that came before the first request would close too early. */
	if (write(fd, frame, bytes) > 0 && read(fd, asked, sizeof(asked)) > 0)
		(void)send(fd, input->data, input->bytes, 0);
	shutdown(fd, SHUT_WR);
	while (read(fd, asked, sizeof(asked)) > 0)
		;
	free(frame);
	close(fd);
	return NULL;
}

/* Also empties the file. */
static void require_plain_output(void)
{
	uint8_t text[4096];
	ssize_t bytes;

	fuzz_require(fflush(stdout) == 0);
	for (off_t at = 0;
	     (bytes = pread(STDOUT_FILENO, text, sizeof(text), at)) > 0;
	     at += bytes)
		for (ssize_t i = 0; i < bytes; i++)
			fuzz_require(text[i] == '\n' ||
				     (text[i] >= ' ' && text[i] != 0x7f));
	fuzz_require(ftruncate(STDOUT_FILENO, 0) == 0 &&
		     lseek(STDOUT_FILENO, 0, SEEK_SET) == 0);
}

static void run_verb(struct input *input, char *verb, char *argument)
{
	static const struct command *const commands[] = {
		&sysctl_command, &enable_command, &sites_command, NULL
	};
	char *words[] = { "ktrctl", "-s", address.sun_path, verb, "--host=*",
			  argument, NULL };
	FILE *const terminal = stderr;
	struct invocation call;
	pthread_t collector;

	fuzz_require(arguments_parse(&call, commands, 6, words) == COMMAND_OK);
	fuzz_require(pthread_create(&collector, NULL, play_collector, input) ==
		     0);
	stderr = stdout;
	(void)call.command->run(&call);
	stderr = terminal;
	pthread_join(collector, NULL);
	arguments_free(&call);
	require_plain_output();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	struct input input = { data, bytes };

	if (listener < 0)
		prepare();
	run_verb(&input, "sysctl", "mask=gen");
	run_verb(&input, "enable", "--site=a.c");
	run_verb(&input, "sites", "--site=a.c");
	run_verb(&input, "sites", "--json");
	return 0;
}
