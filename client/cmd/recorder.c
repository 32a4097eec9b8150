/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The thread runs the same drain as ktrd, with a sink that appends the batches
 * to the segment, small ones about once a second. The sink also counts the
 * streams that have not ended, from which cmd_record.c learns whether traced
 * processes are still running.
 */
#include "client/cmd/recorder.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/cli/command.h"
#include "client/control/control.h"
#include "kernel/user/now.h"
#include "kernel/user/os.h"
#include "proto/format/origin.h"

#define GATHER_NS (1000 * KTR_NS_PER_MS)

static int write_gathered(struct recorder *recorder)
{
	if (recorder->write_status == 0)
		recorder->write_status = ktr_segment_append_joined(
			recorder->writer, recorder->gathered,
			recorder->gathered_count, &recorder->failure);
	while (recorder->gathered_count > 0)
		ktr_batch_unref(recorder->gathered[--recorder->gathered_count]);
	return recorder->write_status;
}

/* The next batch, or recorder_finish(), reports a failure. */
static void write_if_due(void *context)
{
	struct recorder *recorder = context;

	pthread_mutex_lock(&recorder->lock);
	if (recorder->gathered_count > 0 &&
	    ktr_os_time_ns(CLOCK_MONOTONIC) - recorder->gathered_ns >=
		    GATHER_NS)
		(void)write_gathered(recorder);
	pthread_mutex_unlock(&recorder->lock);
}

/* An end does not wait, since its stream's ring file is about to be removed. */
static int gather_batch(struct recorder *recorder, struct ktr_batch *batch)
{
	if (recorder->gathered_count == 0)
		recorder->gathered_ns = ktr_os_time_ns(CLOCK_MONOTONIC);
	recorder->gathered[recorder->gathered_count++] = ktr_batch_ref(batch);
	return batch->end != KTR_END_NONE || !ktr_batch_is_small(batch) ||
			       recorder->gathered_count == KTR_JOIN_BATCHES_MAX
		       ? write_gathered(recorder)
		       : recorder->write_status;
}

/* Writes the end of the command's stream, with the signal that killed it. */
static int write_command_end(struct recorder *recorder, int signal)
{
	struct ktr_batch *held = recorder->command_end, *batch = NULL;
	struct ktr_stream stream;
	int status;

	if (held == NULL)
		return 0;
	stream = held->stream;
	if (signal != 0) {
		stream.end_cause = KTR_END_CAUSE_SIGNAL;
		stream.end_code = (uint8_t)signal;
	}
	status = ktr_batch_from_runs(&batch, &stream, held->runs,
				     held->run_count, held->end, held->last_ns);
	status = status != 0 ? ktr_fail_memory(&recorder->failure)
			     : ktr_segment_append(recorder->writer, batch,
						  &recorder->failure);
	if (batch != NULL)
		ktr_batch_unref(batch);
	ktr_batch_unref(held);
	recorder->command_end = NULL;
	return status;
}

static int write_batch(struct recorder *recorder, struct ktr_batch *batch)
{
	int status;

	if (batch->end != KTR_END_DIED ||
	    batch->stream.pid != recorder->command_pid)
		return gather_batch(recorder, batch);
	status = write_gathered(recorder);
	if (status == 0)
		status = write_command_end(recorder, 0);
	if (status != 0)
		return status;
	recorder->command_end = ktr_batch_ref(batch);
	return 0;
}

static int note_batch(struct recorder *recorder, struct ktr_batch *batch)
{
	int status = write_batch(recorder, batch);

	if (status != 0)
		return status;
	ktr_tally_add(&recorder->tally, &batch->tally);
	if (batch->end != KTR_END_NONE) {
		ktr_ledger_forget(recorder->running, batch->stream.id);
		if (batch->stream.writer != KTR_WRITER_TRACEFS)
			ktr_drain_stored(recorder->drain, batch->stream.id);
	} else if (batch->stream.pid != 0) {
		status = ktr_ledger_note(recorder->running, batch);
	}
	recorder->running_count = ktr_ledger_streams(recorder->running);
	return status;
}

static int take_batch(void *context, struct ktr_batch *batch)
{
	struct recorder *recorder = context;
	int status;

	pthread_mutex_lock(&recorder->lock);
	status = note_batch(recorder, batch);
	pthread_mutex_unlock(&recorder->lock);
	return status;
}

static void take_warning(void *context, const char *line)
{
	(void)context;
	command_warn("%s", line);
}

int recorder_open(struct recorder *recorder, const struct ktr_mask *mask,
		  struct ktr_error *error)
{
	int status;

	pthread_mutex_init(&recorder->lock, NULL);
	recorder->sink = (struct ktr_drain_sink){ .batch = take_batch,
						  .warn = take_warning,
						  .flush = write_if_due,
						  .context = recorder };
	snprintf(recorder->directory, sizeof(recorder->directory),
		 "%s/ktr-record-XXXXXX", ktr_os_memory_dir());
	if (mkdtemp(recorder->directory) == NULL) {
		recorder->directory[0] = '\0';
		return ktr_fail_errno(error,
				      "cannot make a ring directory in %s",
				      ktr_os_memory_dir());
	}
	recorder->running = ktr_ledger_new();
	if (recorder->running == NULL)
		return ktr_fail_memory(error);
	status = ktr_source_open(&recorder->source, recorder->directory,
				 KTR_SOURCE_CREATE, error);
	if (status == 0)
		status = ktr_source_fit_streaming(recorder->source, error);
	if (status == 0)
		status = control_set_mask(recorder->source, mask, error);
	return status != 0 ? status
			   : ktr_drain_new(&recorder->drain, recorder->source,
					   NULL, KTR_DRAIN_OWNS_FILES,
					   &recorder->sink, error);
}

static void *drain(void *context)
{
	struct recorder *recorder = context;
	struct ktr_error error;

	recorder->status = ktr_drain_follow(recorder->drain, &error);
	pthread_mutex_lock(&recorder->lock);
	if (recorder->status != 0 && recorder->failure.text[0] == '\0')
		recorder->failure = error;
	pthread_mutex_unlock(&recorder->lock);
	return NULL;
}

static void *drain_tracefs(void *context)
{
	struct recorder *recorder = context;

	recorder->tracefs_status = ktr_tracefs_follow(
		recorder->tracefs, &recorder->sink, &recorder->tracefs_failure);
	return NULL;
}

static void stop_tracefs(struct recorder *recorder)
{
	if (recorder->tracefs == NULL)
		return;
	ktr_tracefs_stop(recorder->tracefs);
	pthread_join(recorder->tracefs_thread, NULL);
}

int recorder_start(struct recorder *recorder, const char *path,
		   struct ktr_error *error)
{
	char origin[KTR_ORIGIN_MAX + 1];
	int status;

	ktr_origin_local(origin);
	status = ktr_segment_create(&recorder->writer, path, origin, NULL,
				    error);
	if (status != 0)
		return status;
	if (recorder->tracefs != NULL)
		status = pthread_create(&recorder->tracefs_thread, NULL,
					drain_tracefs, recorder);
	if (status == 0) {
		status = pthread_create(&recorder->thread, NULL, drain,
					recorder);
		if (status != 0)
			stop_tracefs(recorder);
	}
	return status == 0
		       ? 0
		       : ktr_fail(error, -status, "cannot start a thread: %s",
				  strerror(status));
}

int recorder_finish(struct recorder *recorder, struct ktr_error *error)
{
	stop_tracefs(recorder);
	ktr_drain_stop(recorder->drain);
	pthread_join(recorder->thread, NULL);
	if (recorder->tracefs_status != 0 &&
	    recorder->failure.text[0] == '\0') {
		recorder->status = recorder->tracefs_status;
		recorder->failure = recorder->tracefs_failure;
	}
	if (write_gathered(recorder) != 0)
		recorder->status = recorder->write_status;
	if (recorder->status == 0)
		recorder->status =
			write_command_end(recorder, recorder->command_signal);
	if (recorder->status == 0)
		return ktr_segment_finish(recorder->writer, error);
	*error = recorder->failure;
	return recorder->status;
}

static void remove_directory(const char *path)
{
	DIR *directory = opendir(path);
	const struct dirent *entry;

	if (directory == NULL)
		return;
	while ((entry = readdir(directory)) != NULL)
		unlinkat(dirfd(directory), entry->d_name, 0);
	closedir(directory);
	rmdir(path);
}

void recorder_close(struct recorder *recorder, bool keep)
{
	ktr_tracefs_close(recorder->tracefs);
	ktr_drain_free(recorder->drain);
	if (recorder->command_end != NULL)
		ktr_batch_unref(recorder->command_end);
	if (recorder->writer != NULL)
		ktr_segment_writer_free(recorder->writer);
	if (recorder->source != NULL)
		ktr_source_close(recorder->source);
	ktr_ledger_free(recorder->running);
	if (!keep)
		remove_directory(recorder->directory);
}
