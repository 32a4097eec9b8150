/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The helper waits for a byte from its parent, makes the rule, and answers with
 * a struct outcome. The end of the socket then tells it to remove the rule.
 */
#include "client/control/temp_enable.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/control/control.h"
#include "kernel/user/os.h"
#include "proto/format/frame.h"

#define PARENT_FD 3

struct outcome {
	int status;
	struct ktr_error error;
};

/* A connection is kept, and made again after a failure, such as a restart. */
int temp_enable_send_to_source(void *context, const Ktr__Pb__Switch *request,
			       bool first, struct ktr_error *error)
{
	static struct control control;
	const struct invocation *call = context;
	int status = 0;

	(void)first;
	for (bool kept = control.client != NULL;; kept = false) {
		Ktr__Pb__SiteList *answer = NULL;

		status = kept ? 0
			      : control_open(&control, call->source, call->tls,
					     CONTROL_WRITE, error);
		if (status == 0)
			status = control_switch(&control, request->rule,
						&answer, error);
		ktr_message_free(answer);
		if (status != 0 || control.client == NULL)
			control_close(&control);
		if (status == 0 || !kept)
			return status;
	}
}

static bool is_readable(int fd, int timeout_ms)
{
	struct pollfd waited = { .fd = fd, .events = POLLIN };
	int ready;

	do
		ready = poll(&waited, 1, timeout_ms);
	while (ready < 0 && errno == EINTR);
	return ready != 0;
}

static _Noreturn void run_helper(int parent_fd, const char *classes,
				 temp_enable_send_fn *send_request,
				 void *context)
{
	static const int ignored[] = { SIGHUP, SIGINT, SIGTERM, SIGPIPE };
	Ktr__Pb__Selector selector = KTR__PB__SELECTOR__INIT;
	Ktr__Pb__Rule rule = KTR__PB__RULE__INIT;
	Ktr__Pb__Switch request = KTR__PB__SWITCH__INIT;
	struct outcome first = { 0 };
	struct ktr_error error;
	char go;

	setsid();
	for (size_t i = 0; i < sizeof(ignored) / sizeof(ignored[0]); i++)
		signal(ignored[i], SIG_IGN);
	dup2(parent_fd, PARENT_FD);
	closefrom(PARENT_FD + 1);
	/* A reader of the tail's output must see its end when the tail dies. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	if (read(PARENT_FD, &go, 1) != 1)
		_exit(0);
	selector.classes = (char *)classes;
	rule.action = KTR__PB__RULE__ACTION__ENABLE;
	rule.selector = &selector;
	rule.duration_ns = TEMP_ENABLE_LEASE_MS * (uint64_t)KTR_NS_PER_MS;
	ktr_os_random(&rule.tag, sizeof(rule.tag));
	rule.tag |= 1;
	request.rule = &rule;
	first.status = send_request(context, &request, true, &first.error);
	if (write(PARENT_FD, &first, sizeof(first)) > 0 && first.status >= 0)
		while (!is_readable(PARENT_FD, TEMP_ENABLE_RENEW_MS))
			(void)send_request(context, &request, false, &error);
	rule.action = KTR__PB__RULE__ACTION__REMOVE;
	(void)send_request(context, &request, false, &error);
	_exit(0);
}

enum command_status temp_enable_prepare(struct temp_enable *enable,
					const char *classes,
					temp_enable_send_fn *send_request,
					void *context)
{
	int ends[2];
	pid_t helper;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return command_fail("--enable: %s", strerror(errno));
	helper = fork();
	if (helper == 0) {
		close(ends[0]);
		run_helper(ends[1], classes, send_request, context);
	}
	if (helper < 0) {
		command_warn("--enable: cannot start a process: %s",
			     strerror(errno));
		close(ends[0]);
	} else {
		*enable = (struct temp_enable){ helper, ends[0], false };
	}
	close(ends[1]);
	return helper > 0 ? COMMAND_OK : COMMAND_FAILED;
}

enum command_status temp_enable_start(struct temp_enable *enable)
{
	struct outcome first = { -EIO, { "its helper process died" } };

	if (enable->helper_pid == 0)
		return COMMAND_OK;
	if (send(enable->helper_fd, "", 1, MSG_NOSIGNAL) == 1)
		while (recv(enable->helper_fd, &first, sizeof(first),
			    MSG_WAITALL) < 0 &&
		       errno == EINTR)
			;
	enable->partly = first.status == TEMP_ENABLE_PARTLY;
	if (first.status < 0 && first.error.text[0] != '\0')
		command_warn("--enable: %s", first.error.text);
	return first.status < 0 ? COMMAND_FAILED : COMMAND_OK;
}

/* A helper that a silent daemon holds up has nothing to do after the lease. */
void temp_enable_end(struct temp_enable *enable)
{
	if (enable->helper_pid == 0)
		return;
	shutdown(enable->helper_fd, SHUT_WR);
	if (!is_readable(enable->helper_fd, TEMP_ENABLE_LEASE_MS))
		kill(enable->helper_pid, SIGKILL);
	while (waitpid(enable->helper_pid, NULL, 0) < 0 && errno == EINTR)
		;
	close(enable->helper_fd);
	*enable = (struct temp_enable){ 0 };
}
