/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A process or thread is described twice: without a name before its first
 * event, and with one at the end. Names change at an exec, and Perfetto keeps
 * the first that a process is given.
 */
#include "client/print/perfetto_tasks.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel/core/writer_kind.h"

/* Synthetic ids start above every real pid. */
#define FIRST_SYNTHETIC_ID 5000000
#define LABEL_BYTES 512

void tasks_start(struct tasks *tasks, struct tracks *tracks)
{
	*tasks = (struct tasks){
		.tracks = tracks,
		.machines.record_bytes = sizeof(struct machine),
		.processes.record_bytes = sizeof(struct process),
		.threads.record_bytes = sizeof(struct thread),
		.thread_keys.record_bytes = sizeof(struct thread *),
		.ids.record_bytes = sizeof(int32_t),
		.next_synthetic_id = FIRST_SYNTHETIC_ID,
	};
}

/* A scope is the uuid of a machine, a process or a thread. */
static struct ktr_map_key key_in(uint64_t scope, uint64_t id)
{
	return (struct ktr_map_key){ { scope, id } };
}

/*
 * Returns the file's id for a pid or tid, which is the same number if no other
 * scope has taken it. A process and its main thread get the same.
 */
static int32_t file_id(struct tasks *tasks, uint64_t scope, uint64_t id)
{
	int32_t *known = ktr_map_get(&tasks->ids, key_in(scope, id));

	if (known == NULL)
		return tasks->next_synthetic_id++;
	if (*known != 0)
		return *known;
	*known = id > 0 && id < FIRST_SYNTHETIC_ID &&
				 ktr_map_find(&tasks->ids, key_in(0, id)) ==
					 NULL &&
				 ktr_map_get(&tasks->ids, key_in(0, id)) != NULL
			 ? (int32_t)id
			 : tasks->next_synthetic_id++;
	return *known;
}

static void set_name(char name[TASK_NAME_BYTES], const char *comm)
{
	struct ktr_text text = ktr_text_over(name, TASK_NAME_BYTES);

	ktr_escape(&text, comm, strnlen(comm, KTR_COMM_BYTES));
	ktr_text_string(&text);
}

struct machine *tasks_machine(struct tasks *tasks,
			      const struct ktr_view_item *item)
{
	const struct ktr_map_key key = ktr_map_key_add(
		(struct ktr_map_key){ 0 }, item->origin, strlen(item->origin));
	struct machine *machine = ktr_map_get(
		&tasks->machines,
		ktr_map_key_add(key, item->stream->boot_id, KTR_ID_BYTES));
	const struct track *track;

	if (machine == NULL || machine->uuid != 0)
		return machine;
	track = tracks_child(tasks->tracks, 0, item->origin,
			     tasks->machines.count);
	if (track == NULL || (machine->origin = strdup(item->origin)) == NULL)
		return NULL;
	machine->uuid = track->uuid;
	return machine;
}

static void describe_process(struct tasks *tasks, const struct process *process,
			     const char *name)
{
	Ktr__Perfetto__Track descriptor = KTR__PERFETTO__TRACK__INIT;
	Ktr__Perfetto__Process message = KTR__PERFETTO__PROCESS__INIT;

	message.has_pid = true;
	message.pid = process->id;
	message.process_name = (char *)name;
	descriptor.process = &message;
	tracks_describe(tasks->tracks, process->uuid, &descriptor);
}

static void describe_thread(struct tasks *tasks, const struct thread *thread,
			    const char *name)
{
	Ktr__Perfetto__Track descriptor = KTR__PERFETTO__TRACK__INIT;
	Ktr__Perfetto__Thread message = KTR__PERFETTO__THREAD__INIT;

	message.has_pid = message.has_tid = true;
	message.pid = thread->process->id;
	message.tid = thread->id;
	message.thread_name = (char *)name;
	descriptor.thread = &message;
	tracks_describe(tasks->tracks, thread->track.uuid, &descriptor);
}

static struct process *get_process(struct tasks *tasks,
				   const struct machine *machine,
				   struct ktr_map_key key, uint32_t pid,
				   bool is_first)
{
	struct process *process = ktr_map_get(&tasks->processes, key);

	if (process == NULL || process->uuid != 0)
		return process;
	process->machine = machine;
	process->uuid = ++tasks->tracks->last_uuid;
	process->pid = pid;
	process->id =
		file_id(tasks, is_first ? machine->uuid : process->uuid, pid);
	if (pid == 0)
		set_name(process->name, "kernel");
	describe_process(tasks, process, NULL);
	return process;
}

/*
 * A kernel's events share a process with the first program that has their pid.
 * Another program with that pid, in a container or after an exec, gets its own.
 */
struct process *tasks_process(struct tasks *tasks,
			      const struct machine *machine,
			      const struct ktr_stream *stream, uint32_t pid)
{
	const struct ktr_map_key key = key_in(machine->uuid, pid);
	struct process *process = get_process(tasks, machine, key, pid, true);

	if (process == NULL || ktr_writer_kind(stream->writer)->is_kernel)
		return process;
	if (process->has_program &&
	    memcmp(process->stream, stream->id, KTR_ID_BYTES) != 0) {
		process->shares_pid = true;
		process = get_process(
			tasks, machine,
			ktr_map_key_add(key, stream->id, KTR_ID_BYTES), pid,
			false);
	}
	if (process != NULL && !process->has_program) {
		process->has_program = true;
		memcpy(process->stream, stream->id, KTR_ID_BYTES);
		set_name(process->name, stream->comm);
	}
	return process;
}

/* Makes a thread, whose id is the scope's, or with 0 one of its own. */
static struct thread *new_thread(struct tasks *tasks, uint64_t scope,
				 uint64_t tid)
{
	const uint64_t uuid = ++tasks->tracks->last_uuid;
	struct thread *thread = ktr_map_get(&tasks->threads, key_in(uuid, 0));

	if (thread == NULL)
		return NULL;
	thread->track.uuid = uuid;
	thread->tid = tid;
	thread->id = file_id(tasks, scope != 0 ? scope : uuid, tid);
	return thread;
}

/* Returns where a scope keeps its thread with this tid, which then exists. */
static struct thread **place_of(struct tasks *tasks, uint64_t scope,
				uint64_t tid)
{
	struct thread **place =
		ktr_map_get(&tasks->thread_keys, key_in(scope, tid));

	if (place != NULL && *place == NULL)
		*place = new_thread(tasks, scope, tid);
	return place != NULL && *place != NULL ? place : NULL;
}

static void join(struct tasks *tasks, struct thread *thread,
		 struct process *process)
{
	thread->process = process;
	describe_thread(tasks, thread, NULL);
}

/* Tests whether a kernel's event with this pid can be of this thread. */
static bool can_have_pid(const struct thread *thread, uint32_t pid,
			 bool is_guess)
{
	return thread->process == NULL || thread->process->pid == pid ||
	       thread->cpu != NULL || is_guess || thread->pid_is_guess ||
	       (!thread->is_address && (pid == 0 || thread->process->pid == 0));
}

static struct thread *kernel_thread(struct tasks *tasks,
				    const struct machine *machine,
				    const struct ktr_view_item *item)
{
	const struct ktr_thread *real = item->event->thread;
	const enum ktr_writer writer = item->stream->writer;
	const bool is_guess =
		writer == KTR_WRITER_TRACEFS && real->pid == real->tid;
	struct thread **place = place_of(tasks, machine->uuid, real->tid);
	struct thread *thread;

	if (place == NULL)
		return NULL;
	if (!can_have_pid(*place, real->pid, is_guess))
		*place = new_thread(tasks, 0, real->tid);
	thread = *place;
	if (thread == NULL)
		return NULL;
	if (thread->process == NULL) {
		struct process *process =
			tasks_process(tasks, machine, item->stream, real->pid);

		if (process == NULL)
			return NULL;
		join(tasks, thread, process);
		thread->pid_is_guess = is_guess;
		thread->is_address = thread->tid == real->tid &&
				     ktr_writer_kind(writer)->thread_form ==
					     KTR_THREAD_POINTER;
	}
	/* tracefs looks its names up later, so the scheduler's are better. */
	if (*real->comm != '\0' &&
	    (writer != KTR_WRITER_TRACEFS || *thread->name == '\0')) {
		set_name(thread->name, real->comm);
		thread->named_by_kernel = true;
	}
	return thread;
}

/* A program shares the kernel's thread, unless another process has that. */
static struct thread *program_thread(struct tasks *tasks,
				     const struct machine *machine,
				     const struct ktr_view_item *item)
{
	const struct ktr_thread *real = item->event->thread;
	struct process *process =
		tasks_process(tasks, machine, item->stream, real->pid);
	struct thread **place = place_of(tasks, machine->uuid, real->tid);
	const struct process *owner;

	if (process == NULL || place == NULL)
		return NULL;
	owner = (*place)->process;
	if (owner != NULL && owner != process &&
	    (!(*place)->pid_is_guess || owner->has_program))
		place = place_of(tasks, process->uuid, real->tid);
	if (place == NULL)
		return NULL;
	if ((*place)->process == NULL)
		join(tasks, *place, process);
	if (!(*place)->named_by_kernel)
		set_name((*place)->name, real->comm);
	return *place;
}

struct thread *tasks_recorder(struct tasks *tasks,
			      const struct machine *machine,
			      const struct ktr_view_item *item)
{
	return ktr_writer_kind(item->stream->writer)->is_kernel
		       ? kernel_thread(tasks, machine, item)
		       : program_thread(tasks, machine, item);
}

struct thread *tasks_scheduled(struct tasks *tasks,
			       const struct machine *machine, uint64_t tid,
			       struct ktr_slice name)
{
	struct thread **place = place_of(tasks, machine->uuid, tid);

	if (place != NULL && (*place)->exited)
		*place = new_thread(tasks, 0, tid);
	if (place == NULL || *place == NULL)
		return NULL;
	if (name.bytes >= TASK_NAME_BYTES)
		for (name.bytes = TASK_NAME_BYTES - 1;
		     name.bytes > 0 && (name.at[name.bytes] & 0xc0) == 0x80;)
			name.bytes--;
	memcpy((*place)->name, name.at, name.bytes);
	(*place)->name[name.bytes] = '\0';
	(*place)->named_by_kernel = true;
	return *place;
}

bool tasks_identify(struct tasks *tasks, const struct machine *machine,
		    uint64_t address, uint64_t tid)
{
	struct thread **by_address = ktr_map_get(
		&tasks->thread_keys, key_in(machine->uuid, address));
	struct thread **by_tid =
		ktr_map_get(&tasks->thread_keys, key_in(machine->uuid, tid));

	if (by_address == NULL || by_tid == NULL)
		return false;
	if (*by_tid == NULL && *by_address != NULL &&
	    (*by_address)->is_address) {
		*by_tid = *by_address;
		(*by_tid)->tid = tid;
		(*by_tid)->is_address = false;
	}
	if (place_of(tasks, machine->uuid, tid) == NULL)
		return false;
	*by_address = *by_tid;
	return true;
}

bool tasks_need_track(struct tasks *tasks, const struct machine *machine,
		      struct thread *thread)
{
	struct process *kernel;

	if (thread->process != NULL)
		return true;
	kernel = get_process(tasks, machine, key_in(machine->uuid, 0), 0, true);
	if (kernel != NULL)
		join(tasks, thread, kernel);
	return kernel != NULL;
}

/* A name also has the real id if the file has another. */
static void name_thread(struct tasks *tasks, const struct thread *thread)
{
	struct process *process = thread->process;
	const char *name = *thread->name != '\0' ? thread->name : "thread";
	char label[LABEL_BYTES];

	if (thread->is_address)
		snprintf(label, sizeof(label), "%s tid %#" PRIx64, name,
			 thread->tid);
	else
		snprintf(label, sizeof(label), "%s tid %" PRIu64, name,
			 thread->tid);
	describe_thread(tasks, thread,
			(uint64_t)thread->id == thread->tid ? name : label);
	if (!process->has_program &&
	    (*process->name == '\0' || thread->tid == process->pid))
		memcpy(process->name, thread->name, TASK_NAME_BYTES);
}

/* A process's name has its host and pid wherever the pid alone is not clear. */
static void name_process(struct tasks *tasks, const struct process *process)
{
	const char *name = *process->name != '\0' ? process->name : "-";
	const bool plain =
		tasks->machines.count == 1 && !process->shares_pid &&
		(process->pid == 0 || (uint32_t)process->id == process->pid);
	char label[LABEL_BYTES];

	snprintf(label, sizeof(label), "%s %s[%" PRIu32 "]",
		 process->machine->origin, name, process->pid);
	describe_process(tasks, process, plain ? name : label);
}

void tasks_finish(struct tasks *tasks)
{
	for (struct thread *thread = NULL;
	     (thread = ktr_map_next(&tasks->threads, thread)) != NULL;)
		if (thread->process != NULL)
			name_thread(tasks, thread);
	for (struct process *process = NULL;
	     (process = ktr_map_next(&tasks->processes, process)) != NULL;)
		name_process(tasks, process);
	for (struct machine *machine = NULL;
	     (machine = ktr_map_next(&tasks->machines, machine)) != NULL;)
		free(machine->origin);
	ktr_map_clear(&tasks->machines);
	ktr_map_clear(&tasks->processes);
	ktr_map_clear(&tasks->threads);
	ktr_map_clear(&tasks->thread_keys);
	ktr_map_clear(&tasks->ids);
}
