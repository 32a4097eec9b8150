/* SPDX-License-Identifier: BSD-2-Clause */
#include "client/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum command_status output_check_apart(const char *path, const char *source)
{
	struct stat a, b;

	if (path != NULL && source != NULL && stat(path, &a) == 0 &&
	    stat(source, &b) == 0 && a.st_dev == b.st_dev &&
	    a.st_ino == b.st_ino)
		return command_fail("%s is the source; write to another file",
				    path);
	return COMMAND_OK;
}

enum command_status output_open(struct output *output, const char *path)
{
	const size_t capacity = OUTPUT_FLUSH_BYTES + OUTPUT_LINE_BYTES;

	*output = (struct output){ .fd = STDOUT_FILENO };
	if (path != NULL && strcmp(path, "-") != 0) {
		output->path = path;
		/* Traces hold addresses and names, as private as a store's. */
		output->fd = open(
			path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
		if (output->fd < 0)
			return command_fail("cannot write to %s: %s", path,
					    strerror(errno));
	}
	output->text = ktr_text_over(malloc(capacity), capacity);
	if (output->text.data != NULL)
		return COMMAND_OK;
	output->failure = ENOMEM;
	return output_close(output);
}

bool output_flush(struct output *output)
{
	struct pollfd room = { .fd = output->fd, .events = POLLOUT };
	size_t done = 0;

	while (output->failure == 0 && done < output->text.length) {
		const ssize_t written =
			write(output->fd, output->text.data + done,
			      output->text.length - done);

		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			poll(&room, 1, -1);
		else if (errno != EINTR)
			output->failure = errno;
	}
	output->text.length = 0;
	output->text.truncated = false;
	return output->failure == 0;
}

enum command_status output_close(struct output *output)
{
	output_flush(output);
	free(output->text.data);
	if (output->path != NULL && close(output->fd) != 0 &&
	    output->failure == 0)
		output->failure = errno;
	if (output->failure == 0 || output->failure == EPIPE)
		return COMMAND_OK;
	return command_fail("cannot write to %s: %s",
			    output->path ? output->path : "standard output",
			    strerror(output->failure));
}
