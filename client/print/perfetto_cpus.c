/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Perfetto needs each switch to begin with the thread that the last one ended
 * with, which gaps and filters break. So the switches are not copied from the
 * trace, but made from what is known of each CPU.
 */
#include "client/print/perfetto_cpus.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* So that CPU 3 of the third machine is number 203. */
#define CPUS_BETWEEN_MACHINES 100

void cpus_start(struct cpus *cpus, struct tasks *tasks)
{
	*cpus = (struct cpus){ .tasks = tasks,
			       .all.record_bytes = sizeof(struct cpu) };
}

static void write_event(struct cpus *cpus, const struct cpu *cpu,
			int64_t time_ns, const struct thread *current,
			Ktr__Perfetto__KernelEvent *event)
{
	Ktr__Perfetto__Packet packet = KTR__PERFETTO__PACKET__INIT;
	Ktr__Perfetto__KernelEvents events = KTR__PERFETTO__KERNEL_EVENTS__INIT;

	event->has_timestamp = event->has_pid = events.has_cpu = true;
	event->timestamp = (uint64_t)time_ns;
	event->pid = current != NULL ? (uint32_t)current->id : 0;
	events.cpu = cpu->number;
	events.event = &event;
	events.n_event = 1;
	packet.ftrace_events = &events;
	tracks_write_packet(cpus->tasks->tracks, &packet);
}

/* Switches from the thread that is leaving, if one is, to the one running. */
static void write_switch(struct cpus *cpus, struct cpu *cpu)
{
	Ktr__Perfetto__KernelEvent event = KTR__PERFETTO__KERNEL_EVENT__INIT;
	Ktr__Perfetto__Switch change = KTR__PERFETTO__SWITCH__INIT;

	change.prev_comm = change.next_comm = (char *)"swapper";
	if (cpu->leaving != NULL) {
		change.prev_comm = cpu->leaving->name;
		change.prev_pid = cpu->leaving->id;
		change.prev_prio = cpu->leaving->priority;
		change.prev_state = cpu->leaving_state;
	}
	if (cpu->running != NULL) {
		change.next_comm = cpu->running->name;
		change.next_pid = cpu->running->id;
		change.next_prio = cpu->running->priority;
	}
	event.sched_switch = &change;
	write_event(cpus, cpu, cpu->switch_ns, cpu->leaving, &event);
	cpu->leaving = NULL;
}

/*
 * Takes the running thread off its CPU. No two states of a thread get the same
 * time, since Perfetto would not keep their order.
 */
static void take_off(struct cpu *cpu, enum thread_state state, int64_t time_ns)
{
	struct thread *thread = cpu->running;

	if (thread == NULL)
		return;
	cpu->switch_ns = advance(&thread->state_ns, time_ns);
	cpu->previous = cpu->leaving = thread;
	cpu->leaving_state = state;
	cpu->overtaken = false;
	cpu->running = NULL;
	thread->cpu = NULL;
	thread->runnable = state == STATE_RUNNABLE || state == STATE_PREEMPTED;
	thread->exited = state == STATE_DEAD || state == STATE_ZOMBIE;
}

/* The running thread has left unseen, some time after the last event. */
static void lose_track(struct cpu *cpu)
{
	take_off(cpu, STATE_UNKNOWN, cpu->seen_ns);
}

void cpus_run(const struct cpu_event *step, struct thread *thread)
{
	struct cpu *cpu = step->cpu;
	struct cpu *other = thread != NULL ? thread->cpu : NULL;
	int64_t time_ns;

	if (thread == cpu->running)
		return;
	lose_track(cpu);
	if (thread == NULL)
		return;
	if (other != NULL) {
		lose_track(other);
		other->overtaken = true;
	}
	time_ns = advance(&thread->state_ns,
			  later_of(step->time_ns, cpu->switch_ns));
	if (cpu->leaving != NULL && time_ns > cpu->switch_ns)
		write_switch(step->cpus, cpu);
	cpu->switch_ns = time_ns;
	cpu->running = thread;
	thread->cpu = cpu;
	write_switch(step->cpus, cpu);
}

/*
 * Only a running thread can leave, so one whose arrival was not seen runs for a
 * nanosecond. But it may have left already: two sources can tell of one switch,
 * and another CPU's clock can be ahead.
 */
void cpus_leave(const struct cpu_event *step, struct thread *thread,
		enum thread_state state)
{
	if (thread != NULL && thread != step->cpu->running &&
	    thread == step->cpu->previous &&
	    (step->other_stream || step->cpu->overtaken)) {
		step->cpu->overtaken = false;
		return;
	}
	cpus_run(step, thread);
	take_off(step->cpu, state, step->time_ns);
}

void cpus_wake(const struct cpu_event *step, struct thread *thread,
	       const struct thread *waker)
{
	Ktr__Perfetto__KernelEvent event = KTR__PERFETTO__KERNEL_EVENT__INIT;
	Ktr__Perfetto__Waking waking = KTR__PERFETTO__WAKING__INIT;

	if (thread == NULL || thread->cpu != NULL || thread->runnable)
		return;
	thread->runnable = true;
	waking.comm = thread->name;
	waking.pid = thread->id;
	waking.prio = thread->priority;
	event.sched_waking = &waking;
	write_event(step->cpus, step->cpu,
		    advance(&thread->state_ns, step->time_ns), waker, &event);
}

static bool is_of_stream(const struct cpu *cpu,
			 const struct ktr_view_item *item)
{
	return memcmp(cpu->stream, item->stream->id, KTR_ID_BYTES) == 0;
}

/*
 * An event shows that its thread has the CPU, though a gap or a filter hid its
 * arrival. A thread that has just left can still record a little, and on
 * FreeBSD so can one that is about to arrive.
 */
void cpus_confirm(const struct cpu_event *step, struct thread *thread)
{
	struct cpu *cpu = step->cpu;

	if (step->item->stream->writer != KTR_WRITER_FREEBSD &&
	    thread != NULL && !thread->exited && thread->cpu == NULL &&
	    (thread != cpu->previous || thread->state_ns > cpu->switch_ns))
		cpus_run(step, thread);
	if (thread == cpu->running)
		cpu->seen_ns = step->time_ns;
}

static struct ktr_map_key cpu_key(const struct machine *machine, uint32_t cpu)
{
	return (struct ktr_map_key){ { machine->uuid, cpu } };
}

/* Leaves a mark on the host's track for a CPU that has another number. */
static int explain_number(const struct cpu_event *step)
{
	Ktr__Perfetto__Event mark = KTR__PERFETTO__EVENT__INIT;
	struct tracks *tracks = step->cpus->tasks->tracks;
	char name[64];
	struct track *track;

	snprintf(name, sizeof(name), "CPU %" PRIu32 " is Cpu %" PRIu32,
		 step->item->event->cpu, step->cpu->number);
	track = tracks_child(tracks, step->machine->uuid, "CPU numbers", 0);
	if (track == NULL)
		return -E2BIG;
	mark.name = name;
	tracks_add(tracks, track, step->time_ns, EVENT_MARK, &mark);
	return 0;
}

static int number_cpu(struct cpu_event *step)
{
	struct cpus *cpus = step->cpus;
	struct machine *machine = step->machine;
	const uint32_t real = step->item->event->cpu;
	uint64_t number;

	if (LIST_EMPTY(&machine->cpus))
		machine->first_cpu = CPUS_BETWEEN_MACHINES * cpus->machines++;
	if (cpus->all.count > CPUS_MAX)
		return -ERANGE;
	number = (uint64_t)machine->first_cpu + real;
	if (number >= CPUS_MAX || cpus->taken[number])
		for (number = CPUS_MAX - 1; cpus->taken[number];)
			number--;
	cpus->taken[number] = true;
	step->cpu->number = (uint32_t)number;
	step->cpu->machine = machine;
	LIST_INSERT_HEAD(&machine->cpus, step->cpu, link);
	return number != real ? explain_number(step) : 0;
}

int cpus_find(struct cpu_event *step)
{
	const struct ktr_event *event = step->item->event;

	step->cpu = ktr_map_get(&step->cpus->all,
				cpu_key(step->machine, event->cpu));
	if (step->cpu == NULL)
		return -E2BIG;
	step->other_stream = !is_of_stream(step->cpu, step->item);
	memcpy(step->cpu->stream, step->item->stream->id, KTR_ID_BYTES);
	step->cpu->ring = event->ring;
	step->machine->scheduled_ns = step->time_ns;
	return step->cpu->machine == NULL ? number_cpu(step) : 0;
}

void cpus_see(struct cpus *cpus, const struct machine *machine,
	      const struct ktr_view_item *item, struct thread *thread)
{
	const struct cpu_event step = {
		.cpus = cpus,
		.item = item,
		.cpu = ktr_map_find(&cpus->all,
				    cpu_key(machine, item->event->cpu)),
		.time_ns = item->event->time_ns,
	};

	if (step.cpu != NULL && is_of_stream(step.cpu, item))
		cpus_confirm(&step, thread);
}

void cpus_add_gap(const struct machine *machine,
		  const struct ktr_view_item *item)
{
	struct cpu *cpu;

	/* The rings beyond the real ones count the losses of any CPU. */
	LIST_FOREACH(cpu, &machine->cpus, link) {
		if (!is_of_stream(cpu, item) ||
		    (item->gap->ring != cpu->ring &&
		     item->gap->ring < KTR_RINGS_MAX))
			continue;
		lose_track(cpu);
		cpu->previous = NULL;
	}
}

struct thread *cpus_running(const struct cpus *cpus,
			    const struct machine *machine, uint32_t cpu)
{
	const struct cpu *known =
		ktr_map_find(&cpus->all, cpu_key(machine, cpu));

	return known != NULL ? known->running : NULL;
}

void cpus_finish(struct cpus *cpus)
{
	for (struct cpu *cpu = NULL;
	     (cpu = ktr_map_next(&cpus->all, cpu)) != NULL;) {
		if (cpu->running != NULL)
			take_off(cpu, STATE_UNKNOWN,
				 later_of(cpu->seen_ns,
					  cpu->machine->scheduled_ns));
		if (cpu->leaving != NULL)
			write_switch(cpus, cpu);
	}
	ktr_map_clear(&cpus->all);
}
