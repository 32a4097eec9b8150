/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps which thread each CPU runs, and writes the changes as Linux's
 * sched_switch and sched_waking. Perfetto makes its CPU and thread-state tracks
 * from those. A NULL thread is the idle task.
 */
#ifndef KTR_CLIENT_PRINT_PERFETTO_CPUS_H
#define KTR_CLIENT_PRINT_PERFETTO_CPUS_H

#include "client/print/perfetto_tasks.h"

#define CPUS_MAX 1024 /* Perfetto refuses a file with a higher number */

/* A file that names no kernel has the states of Linux 4.4. */
enum thread_state {
	STATE_RUNNABLE = 0,
	STATE_SLEEPING = 1,
	STATE_BLOCKED = 2,
	STATE_STOPPED = 4,
	STATE_DEAD = 0x10,
	STATE_ZOMBIE = 0x20,
	STATE_PARKED = 0x200,
	/* Perfetto has no unknown state. No kernel gives "No Load" alone. */
	STATE_UNKNOWN = 0x400,
	STATE_IDLE = 0x402,
	STATE_PREEMPTED = 0x800,
};

struct cpu {
	LIST_ENTRY(cpu) link;
	const struct machine *machine;
	uint32_t number; /* in the file */
	struct thread *running;
	struct thread *previous; /* the last to have left */
	bool overtaken; /* `previous` was seen on another CPU before it left */
	/* Its switch waits to see whether another thread comes at once. */
	struct thread *leaving;
	enum thread_state leaving_state;
	int64_t switch_ns; /* of the last switch, written or waiting */
	int64_t seen_ns;   /* when `running` was last known to be there */
	uint8_t stream[KTR_ID_BYTES]; /* with `ring`, where its switches are */
	uint32_t ring;
};

struct cpus {
	struct tasks *tasks;
	struct ktr_map all;
	uint32_t machines; /* that have CPUs */
	bool taken[CPUS_MAX];
};

/* One event of a scheduler. cpus_find() sets the last two members. */
struct cpu_event {
	struct cpus *cpus;
	struct machine *machine;
	const struct ktr_view_item *item;
	int64_t time_ns;
	struct cpu *cpu;
	bool other_stream; /* than the CPU's last event of a scheduler */
};

void cpus_start(struct cpus *cpus, struct tasks *tasks);
/* Takes each thread off its CPU, and frees the CPUs. */
void cpus_finish(struct cpus *cpus);

/* Fails with -ERANGE beyond CPUS_MAX, and with -E2BIG if there is no room. */
int cpus_find(struct cpu_event *step);
void cpus_run(const struct cpu_event *step, struct thread *thread);
void cpus_leave(const struct cpu_event *step, struct thread *thread,
		enum thread_state state);
void cpus_wake(const struct cpu_event *step, struct thread *thread,
	       const struct thread *waker);
/* Notes that this thread has recorded the event. */
void cpus_confirm(const struct cpu_event *step, struct thread *thread);

/* Takes any other event of a kernel, with the thread that recorded it. */
void cpus_see(struct cpus *cpus, const struct machine *machine,
	      const struct ktr_view_item *item, struct thread *thread);
/* Takes the threads off the CPUs whose switches a gap may hold. */
void cpus_add_gap(const struct machine *machine,
		  const struct ktr_view_item *item);

/* The thread that is known to be on a CPU, or NULL. */
struct thread *cpus_running(const struct cpus *cpus,
			    const struct machine *machine, uint32_t cpu);

#endif
