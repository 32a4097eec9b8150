/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each host has a segment writer. Their writes are interleaved in one temporary
 * file, and are copied from there host by host, so the output can be a pipe.
 */
#include "client/print/cut.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/view/repack.h"
#include "proto/store/members.h"
#include "proto/store/segment_writer.h"
#include "proto/util/map.h"
#include "proto/util/paths.h"

#define SCRATCH_NAME "the cut's temporary file"
/* What one host's writer may remember for its compact records. */
#define WRITER_CONTEXT_BYTES ((size_t)64 * 1024)

/* Some of a host's segment, in the temporary file. */
struct piece {
	STAILQ_ENTRY(piece) link;
	uint64_t offset, bytes;
};

struct host {
	struct cut *cut;
	char origin[KTR_SEGMENT_ORIGIN_BYTES];
	struct ktr_io io;
	struct ktr_segment_writer *writer;
	STAILQ_HEAD(, piece) pieces;
	struct piece *last;
};

struct cut {
	struct reading *reading;
	int fd;
	uint64_t bytes;
	struct ktr_map hosts;
};

static int host_open(void *context, const char *path, int flags)
{
	const struct host *host = context;
	const int fd = fcntl(host->cut->fd, F_DUPFD_CLOEXEC, 0);

	(void)path;
	(void)flags;
	return fd >= 0 ? fd : -errno;
}

/* A writer only appends, so the offset is not needed. */
static int host_write(void *context, int fd, const void *data, size_t bytes,
		      uint64_t offset)
{
	struct host *host = context;
	struct cut *cut = host->cut;
	const int status =
		ktr_io_system.write(NULL, fd, data, bytes, cut->bytes);

	(void)offset;
	if (status != 0)
		return status;
	if (host->last == NULL ||
	    host->last->offset + host->last->bytes != cut->bytes) {
		struct piece *piece = calloc(1, sizeof(*piece));

		if (piece == NULL)
			return -ENOMEM;
		piece->offset = cut->bytes;
		STAILQ_INSERT_TAIL(&host->pieces, piece, link);
		host->last = piece;
	}
	host->last->bytes += bytes;
	cut->bytes += bytes;
	return 0;
}

/* A failed write has made no piece, so there is nothing to take back. */
static int host_remove(void *context, const char *path)
{
	(void)context;
	(void)path;
	return 0;
}

static int host_truncate(void *context, const char *path, uint64_t bytes)
{
	(void)bytes;
	return host_remove(context, path);
}

static struct ktr_map_key host_key(const char *origin)
{
	return ktr_map_key_add((struct ktr_map_key){ 0 }, origin,
			       strlen(origin));
}

/* Finds a host, or begins its segment. */
static int cut_host(struct cut *cut, const char *origin, struct host **result)
{
	struct ktr_error *error = &cut->reading->error;
	struct host *host = ktr_map_get(&cut->hosts, host_key(origin));
	int status;

	*result = host;
	if (host == NULL || host->writer != NULL)
		return host != NULL ? 0 : -ENOMEM;
	host->cut = cut;
	host->io = (struct ktr_io){ .open = host_open,
				    .write = host_write,
				    .truncate = host_truncate,
				    .remove = host_remove,
				    .context = host };
	STAILQ_INIT(&host->pieces);
	snprintf(host->origin, sizeof(host->origin), "%s", origin);
	if (cut->hosts.count > KTR_MEMBERS_MAX)
		return ktr_fail(
			error, -E2BIG,
			"a cut holds at most %d hosts; choose some with "
			"--host",
			KTR_MEMBERS_MAX);
	status = ktr_segment_create(&host->writer, SCRATCH_NAME, origin,
				    &host->io, error);
	if (status == 0)
		ktr_segment_note_lead(
			host->writer,
			ktr_view_lead(cut->reading->view, origin));
	return status;
}

/* Empties the queue into the hosts' segments. */
static int cut_store(struct cut *cut, struct ktr_batch_queue *batches)
{
	int status = 0;

	for (const struct ktr_queued_batch *queued = batches->first;
	     queued != NULL && status == 0; queued = queued->next) {
		struct host *host;

		status = cut_host(cut, queued->text, &host);
		if (status != 0)
			break;
		status = ktr_segment_append(host->writer, queued->batch,
					    &cut->reading->error);
		ktr_segment_limit_context(host->writer, WRITER_CONTEXT_BYTES);
		ktr_segment_close_fd(host->writer);
	}
	ktr_batch_queue_clear(batches);
	return status;
}

static int cut_read(struct cut *cut)
{
	struct reading *reading = cut->reading;
	struct ktr_batch_queue batches = { 0 };
	struct repack *repack = repack_new();
	const struct ktr_view_item *item;
	int status = repack != NULL ? 0 : -ENOMEM;

	while (status == 0 && (item = reading_next(reading)) != NULL) {
		reading->error.text[0] = '\0';
		status = repack_add(repack, item, &batches);
		if (status == 0)
			status = cut_store(cut, &batches);
	}
	if (status == 0 && reading->result < 0)
		status = reading->result;
	if (status == 0)
		status = repack_finish(repack, reading->view,
				       reading->filter == NULL, &batches);
	if (status == 0)
		status = cut_store(cut, &batches);
	ktr_batch_queue_clear(&batches);
	repack_free(repack);
	return status;
}

static int cut_seal(struct cut *cut)
{
	struct host *host = NULL;
	/* Even a cut that holds nothing is a valid file. */
	int status =
		cut->hosts.count == 0 ? cut_host(cut, "unknown", &host) : 0;

	for (host = NULL;
	     status == 0 && (host = ktr_map_next(&cut->hosts, host)) != NULL;) {
		status = ktr_segment_seal(host->writer, &cut->reading->error);
		ktr_segment_close_fd(host->writer);
	}
	return status;
}

/* The output reports its own failures, when the reading is closed. */
static void cut_put(struct cut *cut, const void *data, size_t bytes)
{
	struct output *output = &cut->reading->output;

	for (size_t done = 0, step; done < bytes; done += step) {
		step = bytes - done < BUFSIZ ? bytes - done : BUFSIZ;
		ktr_text_add(&output->text, (const char *)data + done, step);
		if (!output_line_done(output))
			return;
	}
}

static int cut_put_members(struct cut *cut, const struct ktr_member *members)
{
	struct ktr_write_buffer buffer = { 0 };

	ktr_members_write(&buffer, members, cut->hosts.count);
	if (buffer.code == 0)
		cut_put(cut, buffer.data, buffer.bytes);
	free(buffer.data);
	return buffer.code;
}

static int cut_put_piece(struct cut *cut, const struct piece *piece)
{
	char chunk[64 * 1024];

	for (uint64_t done = 0;
	     done < piece->bytes && cut->reading->output.failure == 0;) {
		const uint64_t left = piece->bytes - done;
		const ssize_t got =
			pread(cut->fd, chunk,
			      left < sizeof(chunk) ? left : sizeof(chunk),
			      (off_t)(piece->offset + done));

		if (got <= 0)
			return got < 0 ? -errno : -EIO;
		cut_put(cut, chunk, (size_t)got);
		done += (uint64_t)got;
	}
	return 0;
}

static int compare_members(const void *one, const void *other)
{
	const struct ktr_member *a = one, *b = other;

	return strcmp(a->origin, b->origin);
}

static int cut_write(struct cut *cut)
{
	struct ktr_member *members = calloc(cut->hosts.count, sizeof(*members));
	struct host *host = NULL;
	size_t count = 0;
	int status;

	if (members == NULL)
		return -ENOMEM;
	for (; (host = ktr_map_next(&cut->hosts, host)) != NULL; count++) {
		memcpy(members[count].origin, host->origin,
		       sizeof(host->origin));
		members[count].bytes = host->writer->bytes;
	}
	qsort(members, count, sizeof(*members), compare_members);
	status = count > 1 ? cut_put_members(cut, members) : 0;
	for (size_t i = 0; status == 0 && i < count; i++) {
		host = ktr_map_find(&cut->hosts, host_key(members[i].origin));
		for (const struct piece *piece = STAILQ_FIRST(&host->pieces);
		     piece != NULL && status == 0;
		     piece = STAILQ_NEXT(piece, link))
			status = cut_put_piece(cut, piece);
	}
	free(members);
	return status;
}

static void cut_clear(struct cut *cut)
{
	for (struct host *host = NULL;
	     (host = ktr_map_next(&cut->hosts, host)) != NULL;) {
		struct piece *piece, *next;

		ktr_segment_writer_free(host->writer);
		for (piece = STAILQ_FIRST(&host->pieces); piece != NULL;
		     piece = next) {
			next = STAILQ_NEXT(piece, link);
			free(piece);
		}
	}
	ktr_map_clear(&cut->hosts);
	(void)close(cut->fd);
}

void cut_export(struct reading *reading)
{
	struct cut cut = { .reading = reading,
			   .fd = ktr_temporary_file(),
			   .hosts.record_bytes = sizeof(struct host) };
	int status;

	if (cut.fd < 0) {
		reading->result = ktr_fail(&reading->error, cut.fd,
					   "cannot make %s: %s; set TMPDIR to "
					   "a directory with room",
					   SCRATCH_NAME, strerror(-cut.fd));
		return;
	}
	reading->error.text[0] = '\0';
	status = cut_read(&cut);
	if (status == 0)
		status = cut_seal(&cut);
	if (status == 0)
		status = cut_write(&cut);
	reading->result = ktr_request_failure(status, &reading->error);
	cut_clear(&cut);
}
