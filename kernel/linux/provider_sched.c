/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* KTR_SCHED: thread states, in the words that FreeBSD's schedgraph reads. */
#include <linux/mm_types.h>
#include <trace/events/sched.h>

#include "kernel/linux/provider.h"
#include "kernel/linux/quiet.h"
#include "kernel/linux/trace.h"

#define THREAD "KTRGRAPH group:\"thread\", id:\"%s tid %d\", "
#define LINKED "linkedto:\"%s tid %d\""

/* The graph's grammar has no way to escape a double quote. */
static const char *unquoted(const char *comm, char spare[TASK_COMM_LEN])
{
	if (likely(!strnchr(comm, TASK_COMM_LEN, '"')))
		return comm;
	memcpy(spare, comm, TASK_COMM_LEN - 1);
	strreplace(spare, '"', '\'');
	return spare;
}

#define NAME(task) unquoted((task)->comm, (char[TASK_COMM_LEN]){ 0 })

/* A site for each state keeps the state's name out of the ring. */
#define STATE(task, name)                                                 \
	CTR3(KTR_SCHED, THREAD "state:\"" name "\", attributes: prio:%d", \
	     NAME(task), (task)->pid, (task)->prio)

static void record_leaving(struct task_struct *task, bool preempted,
			   unsigned int state)
{
	if (is_idle_task(task))
		STATE(task, "idle");
	else if (preempted || state == TASK_RUNNING)
		STATE(task, "runq add");
	else if (state & TASK_DEAD)
		STATE(task, "thread exit");
	else if (state & (__TASK_STOPPED | __TASK_TRACED | TASK_FROZEN))
		STATE(task, "suspended");
	else if ((state & TASK_IDLE) == TASK_UNINTERRUPTIBLE)
		STATE(task, "blocked");
	else
		STATE(task, "sleep");
}

/* To the trace, a CPU that goes from idle to a quiet task and back idles on. */
static bool hidden(struct task_struct *task, struct task_struct *other)
{
	return ktr_is_quiet(is_idle_task(task) ? other : task);
}

static void on_switch(void *unused, bool preempted, struct task_struct *prev,
		      struct task_struct *next, unsigned int prev_state)
{
	if (!hidden(prev, next))
		record_leaving(prev, preempted, prev_state);
	if (!hidden(next, prev)) {
		ktr_trace_as(next);
		STATE(next, "running");
		ktr_trace_as(NULL);
	}
}

static void on_waking(void *unused, struct task_struct *task)
{
	struct task_struct *waker = current;

	if (task == waker || ktr_is_quiet(task))
		return;
	/* An interrupt is not the doing of the task that it lands on. */
	if (!in_task() || ktr_is_quiet(waker)) {
		ktr_trace_as(task);
		STATE(task, "runq add");
		ktr_trace_as(NULL);
		return;
	}
	CTR5(KTR_SCHED,
	     THREAD "state:\"runq add\", attributes: prio:%d, " LINKED,
	     NAME(task), task->pid, task->prio, NAME(waker), waker->pid);
	CTR4(KTR_SCHED, THREAD "point:\"wokeup\", attributes: " LINKED,
	     NAME(waker), waker->pid, NAME(task), task->pid);
}

static struct ktr_probe probes[] = {
	KTR_PROBE(sched_switch, on_switch),
	KTR_PROBE(sched_waking, on_waking),
	KTR_PROBE(sched_wakeup_new, on_waking),
};

const struct ktr_provider ktr_provider_sched = { KTR_SCHED, probes,
						 ARRAY_SIZE(probes) };
