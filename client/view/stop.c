/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A signal handler stops the view, and sets an alarm in case the command is
 * stuck in a write. A thread polls standard output, since an idle command would
 * otherwise not notice that its pipe has closed.
 */
#include "client/view/stop.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/command.h"
#include "kernel/user/now.h"

static struct ktr_view *_Atomic watched;
static atomic_bool opened;
static atomic_int handlers_running;
static atomic_bool interrupted;
static pthread_t watcher;
static int quit_pipe[2] = { -1, -1 };

static void exit_at_once(int number)
{
	(void)number;
	_exit(0);
}

static void stop_watched(void)
{
	struct ktr_view *view;

	handlers_running++;
	view = watched;
	if (view != NULL)
		ktr_view_stop(view);
	handlers_running--;
}

static void on_signal(int number)
{
	const int saved_errno = errno;

	if (!opened)
		exit_at_once(number);
	stop_watched();
	alarm(STOP_GRACE_SECONDS);
	errno = saved_errno;
}

static void *watch_pipe(void *view)
{
	struct pollfd ends[] = { { .fd = STDOUT_FILENO },
				 { .fd = quit_pipe[0], .events = POLLIN } };

	while (poll(ends, 2, -1) < 0 && errno == EINTR)
		;
	if (ends[0].revents != 0)
		ktr_view_stop(view);
	return NULL;
}

void stop_prepare(void)
{
	struct sigaction action = { .sa_handler = exit_at_once };

	sigaction(SIGALRM, &action, NULL);
	action.sa_handler = on_signal;
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static void close_quit_pipe(void)
{
	close(quit_pipe[0]);
	quit_pipe[0] = -1;
}

void stop_watch(struct ktr_view *view)
{
	struct stat output;

	watched = view;
	opened = true;
	/* Without the thread, the next write finds the pipe closed. */
	if (fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode) &&
	    pipe(quit_pipe) == 0 &&
	    pthread_create(&watcher, NULL, watch_pipe, view) != 0) {
		close(quit_pipe[1]);
		close_quit_pipe();
	}
}

void stop_unwatch(void)
{
	watched = NULL;
	/* A handler in another thread may still hold the view. */
	while (handlers_running > 0)
		;
	if (quit_pipe[0] < 0)
		return;
	close(quit_pipe[1]);
	pthread_join(watcher, NULL);
	close_quit_pipe();
}

/* timeout(1) sends its signal twice, so a quick repeat is not a second wish. */
static void on_interrupt(int number)
{
	static _Atomic int64_t first_ms;
	int64_t earlier_ms = 0;
	const int64_t now_ms = ktr_os_now_ms();

	(void)number;
	if (!atomic_compare_exchange_strong(&first_ms, &earlier_ms, now_ms) &&
	    now_ms - earlier_ms > STOP_GRACE_SECONDS * INT64_C(1000))
		_exit(COMMAND_INTERRUPTED);
	interrupted = true;
	stop_watched();
}

void stop_catch_interrupt(struct ktr_view *view)
{
	const struct sigaction action = { .sa_handler = on_interrupt,
					  .sa_flags = SA_RESTART };

	watched = view;
	sigaction(SIGINT, &action, NULL);
}

void stop_release_interrupt(void)
{
	if (!interrupted)
		signal(SIGINT, SIG_DFL);
	stop_unwatch();
}

const atomic_bool *stop_interrupted(void)
{
	return &interrupted;
}
