/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The recorder of "ktrctl record" makes a private ring directory, and drains it
 * into one segment file on a thread of its own. A second thread reads tracefs,
 * if the caller has prepared it. Call recorder_open(), recorder_start(),
 * recorder_finish() and recorder_close() in that order; the last may also
 * follow a failure of any other.
 */
#ifndef KTR_CLIENT_CMD_RECORDER_H
#define KTR_CLIENT_CMD_RECORDER_H

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

#include "proto/format/join.h"
#include "proto/ring/drain.h"
#include "proto/store/segment.h"
#include "proto/tracefs/tracefs.h"

/* A recorder must be zeroed before recorder_open(). */
struct recorder {
	char directory[PATH_MAX];
	struct ktr_source *source;
	struct ktr_drain *drain;
	struct ktr_segment_writer *writer;
	struct ktr_ledger *running; /* the streams with no end yet */
	atomic_size_t running_count;
	pthread_t thread;
	/* Optional: set it before recorder_start(). The recorder closes it. */
	struct ktr_tracefs *tracefs;
	pthread_t tracefs_thread;
	int tracefs_status;
	struct ktr_error tracefs_failure;
	struct ktr_drain_sink sink;
	uint32_t command_pid; /* set this before recorder_start() */
	int command_signal;   /* that killed it; set before recorder_finish() */
	pthread_mutex_t
		lock; /* guards the rest, until recorder_finish() returns */
	struct ktr_tally tally;
	struct ktr_batch *command_end; /* waits to learn the signal */
	struct ktr_batch *gathered[KTR_JOIN_BATCHES_MAX]; /* small ones */
	size_t gathered_count;
	int64_t gathered_ns; /* when the first came, by the monotonic clock */
	int write_status;    /* no more is written after a failure */
	int status;
	struct ktr_error failure;
};

/* Makes the ring directory, and enables the classes of `mask` in it. */
int recorder_open(struct recorder *recorder, const struct ktr_mask *mask,
		  struct ktr_error *error);
/* Creates the file at `path`, and starts the threads. */
int recorder_start(struct recorder *recorder, const char *path,
		   struct ktr_error *error);
/* Takes what is left in the rings, and seals the file. */
int recorder_finish(struct recorder *recorder, struct ktr_error *error);
/*
 * Frees the recorder. The directory is removed unless `keep` is set, as it is
 * when the rings hold events that could not be written.
 */
void recorder_close(struct recorder *recorder, bool keep);

#endif
