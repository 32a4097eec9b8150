/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * terminal ROWSxCOLUMNS [STEP...] -- COMMAND...
 *
 * Runs a command on a pseudo-terminal and copies what it shows to standard
 * output. A STEP is "size=ROWSxCOLUMNS", "signal=NUMBER" or keys to type. Each
 * --more-- prompt takes steps up to the next signal or keys. After the step
 * "once=TEXT", that text serves as the next prompt. A last line says how the
 * command ended, and whether it restored the terminal.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define PATIENCE_SECONDS 60
#define POLL_MS 10

struct session {
	int master;
	int slave;
	pid_t child;
	char **steps;
	char recent[64]; /* the last bytes shown */
};

static void resize(int master, const char *text)
{
	char *end;
	struct winsize size = { .ws_row = strtoul(text, &end, 10) };

	if (*end != 'x')
		errx(2, "'%s' is not ROWSxCOLUMNS", text);
	size.ws_col = strtoul(end + 1, NULL, 10);
	if (ioctl(master, TIOCSWINSZ, &size) != 0)
		err(1, "resize");
}

static const char *value_of(const char *step, const char *name)
{
	return strncmp(step, name, strlen(name)) == 0 ? step + strlen(name)
						      : NULL;
}

static void answer(struct session *session)
{
	const char *step, *value;

	while ((value = value_of(*session->steps, "size=")) != NULL) {
		resize(session->master, value);
		session->steps++;
	}
	step = *session->steps++;
	value = value_of(step, "signal=");
	if (strcmp(step, "--") == 0) {
		kill(session->child, SIGKILL);
		errx(1, "a prompt came after the last step");
	}
	if (value != NULL)
		killpg(tcgetpgrp(session->master),
		       (int)strtol(value, NULL, 10));
	else if (write(session->master, step, strlen(step)) < 0)
		err(1, "type");
}

/* False if nothing was shown within a moment. */
static bool copy(struct session *session)
{
	struct pollfd shown = { .fd = session->master, .events = POLLIN };
	const size_t last = sizeof(session->recent) - 1;
	const char *once = value_of(*session->steps, "once=");
	const char *prompt = once != NULL ? once : "--more--";
	const size_t bytes = strnlen(prompt, sizeof(session->recent));
	char byte;

	if (poll(&shown, 1, POLL_MS) < 1 || read(session->master, &byte, 1) < 1)
		return false;
	putchar(byte);
	memmove(session->recent, session->recent + 1, last);
	session->recent[last] = byte;
	if (memcmp(session->recent + last + 1 - bytes, prompt, bytes) == 0) {
		session->steps += once != NULL;
		answer(session);
	}
	return true;
}

static void open_terminal(struct session *session)
{
	session->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (session->master < 0 || grantpt(session->master) != 0 ||
	    unlockpt(session->master) != 0)
		err(1, "pseudo-terminal");
	session->slave = open(ptsname(session->master), O_RDWR | O_NOCTTY);
	if (session->slave < 0)
		err(1, "pseudo-terminal");
}

static void start(struct session *session, char **command)
{
	session->child = fork();
	if (session->child < 0)
		err(1, "fork");
	if (session->child > 0)
		return;
	if (setsid() < 0 || ioctl(session->slave, TIOCSCTTY, 0) != 0)
		err(1, "controlling terminal");
	signal(SIGINT, SIG_DFL);
	signal(SIGTSTP, SIG_DFL);
	dup2(session->slave, STDIN_FILENO);
	dup2(session->slave, STDOUT_FILENO);
	execvp(command[0], command);
	err(127, "%s", command[0]);
}

int main(int argc, char **argv)
{
	struct session session = { .steps = argv + 2 };
	struct termios before, after;
	int separator = 2, status;

	while (separator < argc && strcmp(argv[separator], "--") != 0)
		separator++;
	if (separator + 1 >= argc)
		errx(2, "usage: terminal ROWSxCOLUMNS [STEP...] -- COMMAND...");
	open_terminal(&session);
	resize(session.master, argv[1]);
	tcgetattr(session.slave, &before);
	start(&session, argv + separator + 1);
	alarm(PATIENCE_SECONDS);
	while (copy(&session) || waitpid(session.child, &status, WNOHANG) == 0)
		;
	while (copy(&session))
		;
	if (strcmp(*session.steps, "--") != 0)
		errx(1, "the command ended before the last step");
	if (tcgetattr(session.master, &after) != 0)
		err(1, "terminal modes");
	printf("%s %d, %s\n", WIFEXITED(status) ? "exit" : "signal",
	       WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
	       before.c_lflag == after.c_lflag &&
			       before.c_iflag == after.c_iflag &&
			       !memcmp(before.c_cc, after.c_cc, NCCS)
		       ? "restored"
		       : "changed");
	return 0;
}
