/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps the machines, processes and threads of a Perfetto trace. Perfetto
 * assumes one machine, on which ids are unique and 0 is the idle task, but a
 * trace can hold several hosts, boots and containers. So an id that is taken
 * is replaced.
 */
#ifndef KTR_CLIENT_PRINT_PERFETTO_TASKS_H
#define KTR_CLIENT_PRINT_PERFETTO_TASKS_H

#include "client/print/perfetto_tracks.h"
#include "kernel/core/escape.h"
#include "kernel/core/slice.h"
#include "proto/query/item.h"

#define TASK_NAME_BYTES (KTR_ESCAPE_GROWTH * KTR_COMM_BYTES + 1)

/* One boot of one host. */
struct machine {
	char *origin;
	uint64_t uuid; /* of its track */
	/* These belong to perfetto_cpus.c. */
	LIST_HEAD(, cpu) cpus;
	uint32_t first_cpu;   /* what its CPU 0 is numbered, if that is free */
	int64_t scheduled_ns; /* its scheduler's last event */
};

struct process {
	const struct machine *machine;
	uint64_t uuid;
	uint32_t pid;
	int32_t id;		      /* in the file */
	bool shares_pid;	      /* with a later program */
	bool has_program;	      /* a program's stream uses it */
	uint8_t stream[KTR_ID_BYTES]; /* the id of that stream */
	char name[TASK_NAME_BYTES];
};

struct thread {
	struct track track;
	struct process *process; /* NULL while only the scheduler knows it */
	uint64_t tid;
	int32_t id;	      /* in the file */
	bool is_address;      /* `tid` is FreeBSD's address of the thread */
	bool pid_is_guess;    /* tracefs may not have found its process */
	bool named_by_kernel; /* whose name for it is the more recent */
	bool exited;
	char name[TASK_NAME_BYTES];
	/* These belong to perfetto_cpus.c. */
	struct cpu *cpu; /* that it runs on, or NULL */
	bool runnable;
	int32_t priority;
	int64_t state_ns;
	/* These belong to perfetto_spans.c. */
	LIST_HEAD(, open_span) spans; /* that can nest, innermost first */
	uint32_t depth;
};

struct tasks {
	struct tracks *tracks;
	struct ktr_map machines, processes, threads;
	struct ktr_map thread_keys; /* each leads to one of `threads` */
	struct ktr_map ids;	    /* each scope's ids in the file */
	int32_t next_synthetic_id;
};

void tasks_start(struct tasks *tasks, struct tracks *tracks);
/* Writes the last name that each process and thread had, and frees them. */
void tasks_finish(struct tasks *tasks);

/*
 * The functions below find a record, and create it if it is missing. They
 * return NULL if there is no room.
 */
struct machine *tasks_machine(struct tasks *tasks,
			      const struct ktr_view_item *item);
struct process *tasks_process(struct tasks *tasks,
			      const struct machine *machine,
			      const struct ktr_stream *stream, uint32_t pid);
/* The thread that recorded an event. Its tid must not be 0. */
struct thread *tasks_recorder(struct tasks *tasks,
			      const struct machine *machine,
			      const struct ktr_view_item *item);
/* A thread that a scheduler's event names. The name must be escaped. */
struct thread *tasks_scheduled(struct tasks *tasks,
			       const struct machine *machine, uint64_t tid,
			       struct ktr_slice name);

/* These two return false if there is no room. */

/*
 * Notes which thread id an address stands for. FreeBSD's events carry the
 * address, and its scheduler's messages the id.
 */
bool tasks_identify(struct tasks *tasks, const struct machine *machine,
		    uint64_t address, uint64_t tid);
/* Gives a thread a track, under the kernel if its process is not known. */
bool tasks_need_track(struct tasks *tasks, const struct machine *machine,
		      struct thread *thread);

#endif
