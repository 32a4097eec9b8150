/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Every source comes down to three things: a thread leaves a CPU, a thread gets
 * a CPU, and a thread is woken. tracefs has them in fields. The graph macros
 * are read as text, since a dump has nothing else.
 */
#include "client/print/perfetto_sched.h"

#include <errno.h>
#include <stdio.h>

#include "proto/filter/field.h"

#define FREEBSD_IDLE "idle: cpu"
#define TID " tid "

struct tracepoint {
	const struct ktr_event *event;
	struct ktr_value_names names;
};

/* Sets `thread`, to NULL for the idle task. False if there is no room. */
static bool find_thread(const struct cpu_event *step, struct thread **thread,
			int64_t tid, struct ktr_slice name, int64_t priority)
{
	*thread = NULL;
	if (tid == 0)
		return true;
	/* A second source's word of an exit must not start another thread. */
	if (step->other_stream && step->cpu->previous != NULL &&
	    step->cpu->previous->exited &&
	    step->cpu->previous->tid == (uint64_t)tid) {
		*thread = step->cpu->previous;
		return true;
	}
	*thread = tasks_scheduled(step->cpus->tasks, step->machine,
				  (uint64_t)tid, name);
	if (*thread != NULL && priority != INT64_MIN)
		(*thread)->priority = (int32_t)priority;
	return *thread != NULL;
}

static struct ktr_field_value field(const struct tracepoint *point,
				    const char *prefix, const char *name)
{
	const struct ktr_event *event = point->event;
	char whole[KTR_NAME_MAX];
	const int bytes = snprintf(whole, sizeof(whole), "%s%s", prefix, name);
	const unsigned int i = ktr_value_names_find(
		&point->names, (struct ktr_slice){ whole, (size_t)bytes });

	return i < KTR_VALUES_MAX
		       ? ktr_arg_value(event->site->kinds[i], &event->args[i])
		       : (struct ktr_field_value){ .type = KTR_VALUE_ABSENT };
}

static bool is_integer(struct ktr_field_value value)
{
	return value.type == KTR_VALUE_SIGNED ||
	       value.type == KTR_VALUE_UNSIGNED;
}

/* A tracepoint tells of a thread in three fields that share a prefix. */
static bool has_thread(const struct tracepoint *point, const char *prefix)
{
	return field(point, prefix, "comm").type == KTR_VALUE_TEXT &&
	       is_integer(field(point, prefix, "pid")) &&
	       is_integer(field(point, prefix, "prio"));
}

static bool read_thread(const struct cpu_event *step,
			const struct tracepoint *point, struct thread **thread,
			const char *prefix)
{
	const struct ktr_slice comm = field(point, prefix, "comm").text;
	char buffer[TASK_NAME_BYTES];
	struct ktr_text name = ktr_text_over(buffer, sizeof(buffer));

	ktr_escape(&name, comm.at,
		   comm.bytes < KTR_COMM_BYTES ? comm.bytes : KTR_COMM_BYTES);
	return find_thread(step, thread, field(point, prefix, "pid").integer,
			   (struct ktr_slice){ buffer, name.length },
			   field(point, prefix, "prio").integer);
}

/* Converts prev_state, as Linux has given it since 4.14. */
static enum thread_state state_of_linux(uint64_t state)
{
	if (state == 0x40)
		return STATE_PARKED;
	if (state == 0x80)
		return STATE_IDLE;
	if (state == 0x100)
		return STATE_PREEMPTED;
	return state < 0x40 ? (enum thread_state)state : STATE_UNKNOWN;
}

static bool is_site(const struct ktr_site_info *site, const char *name)
{
	return site->file_bytes == strlen(name) &&
	       memcmp(site->file, name, site->file_bytes) == 0;
}

static int add_tracepoint(struct cpu_event *step)
{
	const struct ktr_event *event = step->item->event;
	const bool is_switch = is_site(event->site, "sched:sched_switch");
	struct tracepoint point = { .event = event };
	struct thread *current = NULL, *thread;
	int result;

	if (!is_switch && !is_site(event->site, "sched:sched_waking") &&
	    !is_site(event->site, "sched:sched_wakeup") &&
	    !is_site(event->site, "sched:sched_wakeup_new"))
		return 0;
	ktr_site_name_values(event->site, KTR_WRITER_TRACEFS, &point.names);
	if (is_switch ? !has_thread(&point, "prev_") ||
				!has_thread(&point, "next_") ||
				!is_integer(field(&point, "prev_", "state"))
		      : !has_thread(&point, ""))
		return 0;
	result = cpus_find(step);
	if (result < 0)
		return result;
	if (event->thread->tid != 0 &&
	    (current = tasks_recorder(step->cpus->tasks, step->machine,
				      step->item)) == NULL)
		return -E2BIG;
	if (!read_thread(step, &point, &thread, is_switch ? "prev_" : ""))
		return -E2BIG;
	if (!is_switch) {
		cpus_confirm(step, current);
		cpus_wake(step, thread, current);
		return 1;
	}
	cpus_leave(step, thread,
		   state_of_linux(field(&point, "prev_", "state").natural));
	if (!read_thread(step, &point, &thread, "next_"))
		return -E2BIG;
	cpus_run(step, thread);
	return 1;
}

static const char *attribute(const struct graph *graph, const char *name)
{
	for (size_t i = 0; i < graph->attribute_count; i++)
		if (strcmp(graph->attributes[i].name, name) == 0)
			return graph->attributes[i].value;
	return NULL;
}

/* Splits "NAME tid TID". */
static bool split_id(const char *id, struct ktr_slice *name, int64_t *tid)
{
	const char *last = NULL;

	for (const char *at = id; (at = strstr(at, TID)) != NULL; at++)
		last = at;
	if (last == NULL || !graph_number(last + strlen(TID), tid) || *tid < 0)
		return false;
	*name = (struct ktr_slice){ id, (size_t)(last - id) };
	return true;
}

/* Sets `state` for the words of a thread that leaves its CPU. */
static bool state_of_graph(const char *word, enum thread_state *state)
{
	static const struct {
		const char *word;
		enum thread_state state;
	} states[] = {
		{ "runq add", STATE_RUNNABLE }, { "yielding", STATE_RUNNABLE },
		{ "idle", STATE_RUNNABLE },	{ "sleep", STATE_SLEEPING },
		{ "blocked", STATE_BLOCKED },	{ "suspended", STATE_STOPPED },
		{ "iwait", STATE_IDLE },	{ "thread exit", STATE_DEAD },
		{ "exit", STATE_DEAD },
	};

	for (size_t i = 0; i < sizeof(states) / sizeof(*states); i++) {
		*state = states[i].state;
		if (strcmp(word, states[i].word) == 0)
			return true;
	}
	return false;
}

/*
 * Finds the thread of a graph macro's id. If that thread is the one that
 * recorded the event, the event also tells its process.
 */
static bool find_named(const struct cpu_event *step, struct thread **thread,
		       const char *id, int64_t priority, bool is_recorder)
{
	struct tasks *tasks = step->cpus->tasks;
	const uint64_t recorder = step->item->event->thread->tid;
	const bool freebsd = step->item->stream->writer == KTR_WRITER_FREEBSD;
	struct ktr_slice name;
	int64_t tid;

	*thread = NULL;
	if (!split_id(id, &name, &tid))
		return true;
	if (is_recorder && freebsd && recorder != 0 && tid != 0 &&
	    !tasks_identify(tasks, step->machine, recorder, (uint64_t)tid))
		return false;
	if (!find_thread(step, thread, tid, name, priority))
		return false;
	if (freebsd && strncmp(id, FREEBSD_IDLE, strlen(FREEBSD_IDLE)) == 0)
		*thread = NULL;
	if (!is_recorder || *thread == NULL)
		return true;
	return recorder != 0 ? tasks_recorder(tasks, step->machine,
					      step->item) != NULL
			     : tasks_need_track(tasks, step->machine, *thread);
}

static int add_state(struct cpu_event *step, const struct graph *graph)
{
	const char *linked = attribute(graph, "linkedto");
	const char *prio = attribute(graph, "prio");
	const bool arrives = strcmp(graph->datum, "running") == 0;
	const bool queued = strcmp(graph->datum, "runq add") == 0;
	enum thread_state state = STATE_UNKNOWN;
	struct thread *thread, *waker = NULL;
	int64_t priority;
	int result;

	if (!arrives && !state_of_graph(graph->datum, &state))
		return 0;
	if (prio == NULL || !graph_number(prio, &priority))
		priority = INT64_MIN;
	result = cpus_find(step);
	if (result < 0)
		return result;
	if (!find_named(step, &thread, graph->id, priority,
			linked == NULL &&
				(!queued || step->item->stream->writer ==
						    KTR_WRITER_LINUX)) ||
	    (queued && linked != NULL &&
	     !find_named(step, &waker, linked, INT64_MIN, true)))
		return -E2BIG;
	cpus_confirm(step, waker);
	/* This ends a spin, which is a mark too. */
	if (arrives && thread != NULL && thread == step->cpu->running &&
	    prio == NULL)
		return 0;
	/* ktr.ko has one word for a thread that is woken or preempted. */
	if (queued && (linked != NULL || thread != step->cpu->running))
		cpus_wake(step, thread, waker);
	else if (arrives)
		cpus_run(step, thread);
	else
		cpus_leave(step, thread, state);
	return 1;
}

bool sched_names_thread(const struct graph *graph)
{
	struct ktr_slice name;
	int64_t tid;

	return graph->kind != GRAPH_NONE &&
	       strcmp(graph->group, "thread") == 0 &&
	       split_id(graph->id, &name, &tid);
}

int sched_add_event(struct cpus *cpus, struct machine *machine,
		    const struct ktr_view_item *item, const struct graph *graph)
{
	struct cpu_event step = { .cpus = cpus,
				  .machine = machine,
				  .item = item,
				  .time_ns = item->event->time_ns };

	if (item->stream->writer == KTR_WRITER_TRACEFS)
		return add_tracepoint(&step);
	if (!sched_names_thread(graph))
		return 0;
	if (graph->kind == GRAPH_STATE)
		return add_state(&step, graph);
	/* The woken thread's state has told of this. */
	return graph->kind == GRAPH_POINT &&
	       strcmp(graph->datum, "wokeup") == 0;
}
