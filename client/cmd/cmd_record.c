/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl record" traces one command into one file, with no daemon and no
 * privilege. It gives the command a private ring directory through KTR_DIR,
 * drains that directory while the command runs, and exits as the command did.
 * With root, it can record Linux's tracepoints and kprobes in the same file.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/cmd/commands.h"
#include "client/cmd/child_process.h"
#include "client/cmd/recorder.h"
#include "kernel/core/mask.h"

/* The exit statuses that a shell gives for a command that it cannot run. */
#define NOT_EXECUTABLE 126
#define NOT_FOUND 127
#define TICK_MS 50
/*
 * Processes that outlive the command have this many ticks to record their first
 * event.
 */
#define GRACE_TICKS 20

static bool is_program(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	char start[4] = "";

	if (fd >= 0 && read(fd, start, sizeof(start)) < 0)
		start[0] = '\0';
	if (fd >= 0)
		close(fd);
	return memcmp(start, "\177ELF", 4) == 0 || memcmp(start, "#!", 2) == 0;
}

/*
 * Checks that the trace can be written to `path`, and sets *made if that
 * created the file. An existing file is not truncated yet, since the command
 * may fail to start.
 */
static enum command_status check_output(const char *path, bool *made)
{
	struct stat file;
	int fd;

	*made = stat(path, &file) != 0;
	if (strcmp(path, "-") == 0 || (!*made && !S_ISREG(file.st_mode)))
		return command_fail(
			"%s is not a plain file; name one, such as trace.ktr",
			path);
	if (!*made && is_program(path))
		return command_fail("%s is a program; name a file to write the "
				    "trace to, such as trace.ktr",
				    path);
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		return command_fail("cannot write to %s: %s", path,
				    strerror(errno));
	close(fd);
	return COMMAND_OK;
}

/*
 * Waits for the command, and then for any traced processes that it left, such
 * as a server that put itself in the background.
 */
static void wait_for_command(struct child *child,
			     const struct recorder *recorder)
{
	while (!child->exited)
		child_wait(child, 1000);
	for (uint64_t ticks = 0; child->descendants && !child->interrupted;
	     ticks++) {
		if (ticks >= GRACE_TICKS && recorder->running_count == 0)
			break;
		if (ticks == GRACE_TICKS)
			command_warn(
				"the command has left traced processes "
				"running; recording until they end, or Ctrl-C");
		child_wait(child, TICK_MS);
	}
}

static void print_summary(const struct recorder *recorder, const char *path,
			  const char *program)
{
	const struct ktr_tally *tally = &recorder->tally;

	if (tally->events == 0 && tally->gaps == 0 && recorder->tracefs == NULL)
		command_warn("%s recorded no events; build it with <ktr/ktr.h> "
			     "and libktr, keep KTR_DIR in its environment, and "
			     "check --mask",
			     program);
	else
		command_warn("%" PRIu64 " events in %s, and %" PRIu64 "%s lost",
			     tally->events, path, tally->lost,
			     tally->unknown_gaps > 0 ? " or more" : "");
}

/* Begins to record the events and probes that the options name, if any. */
static int start_tracefs(struct recorder *recorder,
			 const struct invocation *call, struct ktr_error *error)
{
	char key[64];
	int status;

	if (invocation_value(call, "event") == NULL &&
	    invocation_value(call, "probe") == NULL)
		return 0;
	(void)snprintf(key, sizeof(key), "%.63s",
		       strrchr(recorder->directory, '/'));
	status = ktr_tracefs_open(&recorder->tracefs, "ktrctl", key,
				  KTR_TRACEFS_TEMPORARY, error);
	for (size_t i = 0; status == 0 && i < call->option_count; i++) {
		const struct given_option *given = &call->options[i];

		if (strcmp(given->option->name, "event") == 0)
			status = ktr_tracefs_add_events(recorder->tracefs,
							given->value, error);
		else if (strcmp(given->option->name, "probe") == 0)
			status = ktr_tracefs_add_probe(recorder->tracefs,
						       given->value, error);
	}
	if (status == 0)
		status = ktr_tracefs_prepare(recorder->tracefs, 0, error);
	if (status == 0)
		status = ktr_tracefs_commit(recorder->tracefs, error);
	return status != 0 ? status
			   : ktr_tracefs_start(recorder->tracefs, NULL, error);
}

/* Returns ktrctl's exit status, or -1 if the child's status is to be used. */
static int record(struct recorder *recorder, struct child *child,
		  const char *path, char *const *words)
{
	struct ktr_error error;
	bool made;
	int result;

	if (check_output(path, &made) != COMMAND_OK)
		return COMMAND_FAILED;
	setenv("KTR_DIR", recorder->directory, 1);
	setenv("KTR_CRASH", "1", 0);
	unsetenv("KTR_MASK");
	result = child_start(child, words);
	if (result != 0) {
		if (made)
			unlink(path);
		command_warn("cannot run %s: %s", words[0], strerror(result));
		return result == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
	}
	recorder->command_pid = (uint32_t)child->pid;
	result = recorder_start(recorder, path, &error);
	wait_for_command(child, recorder);
	recorder->command_signal =
		WIFSIGNALED(child->status) ? WTERMSIG(child->status) : 0;
	if (WIFSIGNALED(child->status))
		command_warn("%s was killed by signal %d (%s)", words[0],
			     WTERMSIG(child->status),
			     strsignal(WTERMSIG(child->status)));
	if (result == 0)
		result = recorder_finish(recorder, &error);
	if (result != 0)
		return command_fail(
			"%s; the rest is in %s, which 'ktrctl -s' reads",
			error.text, recorder->directory);
	print_summary(recorder, path, words[0]);
	return -1;
}

static enum command_status record_run(const struct invocation *call)
{
	const char *path = invocation_value(call, "output");
	static struct recorder recorder;
	struct child child = { 0 };
	struct ktr_mask mask = { .bits = KTR_ALL };
	struct ktr_error error;
	int status;

	if (call->operand_count == 0)
		return command_misuse(call, "name a command to run, after --");
	if (path == NULL)
		return command_misuse(call, "name the file to write with -o");
	if (invocation_value(call, "source") != NULL)
		return command_misuse(call,
				      "record takes no source; put -- before "
				      "the command and its options");
	if (invocation_mask(call, "mask", &mask) != COMMAND_OK)
		return COMMAND_USAGE;
	status = recorder_open(&recorder, &mask, &error) == 0 &&
				 start_tracefs(&recorder, call, &error) == 0
			 ? record(&recorder, &child, path,
				  (char *const *)call->operands)
			 : (int)command_fail("%s", error.text);
	recorder_close(&recorder, child.exited && status >= 0);
	return (enum command_status)(status < 0 ? child_exit_status(&child)
						: status);
}

static const struct command_option record_options[] = {
	{ "mask", 'm', "MASK", "record these classes (all)" },
	{ "event", 'e', "GLOB", "also record these tracepoints of Linux" },
	{ "probe", 0, "SPEC", "also record this kprobe" },
	{ "output", 'o', "FILE", "write the trace there" },
	{ 0 },
};

const struct command record_command = {
	.name = "record",
	.usage = "[--mask MASK] [--event GLOB]... -o FILE -- COMMAND...",
	.summary = "trace a command and its children into one file",
	.details = "Runs the command with a ring directory of its own, and\n"
		   "exits as the command did. It needs no daemon, and root "
		   "only for\n"
		   "--event and --probe, which record the whole machine "
		   "meanwhile.\n",
	.examples = "ktrctl record -o trace.ktr -- ./server --port 8080\n"
		    "ktrctl record --mask net,lock -o trace.ktr -- make check\n"
		    "ktrctl record --event 'block:*' -o trace.ktr -- sync\n"
		    "ktrctl -s trace.ktr export\n",
	.options = record_options,
	.run = record_run,
};
