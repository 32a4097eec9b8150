/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file is the slow path of a tracing call. It gives each thread its state
 * and its writer slots at its first event, and takes them back at its exit. On
 * Linux it makes no system call but futex and clock_gettime, unless verbose
 * mode is on.
 *
 * A thread has several levels, each with a writer slot of its own. A call from
 * a signal handler that interrupts another call finds that level busy and uses
 * the next, so no ring ever has two writers.
 */
#include "kernel/core/scope.h"
#include "kernel/core/tunable.h"
#include "kernel/user/backtrace.h"
#include "kernel/user/convert.h"
#include "kernel/user/gate.h"
#include "kernel/user/objects.h"
#include "kernel/user/os.h"
#include "kernel/user/process_state.h"
#include "kernel/user/signal_stack.h"
#include "kernel/user/stack_os.h"
#include "kernel/user/tunables.h"
#include "kernel/user/verbose.h"
#include "kernel/user/writer.h"
#include "kernel/user/writer_slot.h"

#define LEVELS 4
/* After a failure to get a writer slot, events are only counted for so long. */
#define RETRY_MS 10

struct level {
	struct ktr_writer_slot *slot, *alq_slot;
	struct ktr_settings settings;
	uint32_t generation; /* of the settings, if there is a writer slot */
	int64_t retry_ms;
	uintptr_t frame; /* above level 0: the stack of the call in it, or 0 */
};

enum thread_use {
	THREAD_FREE,
	THREAD_TAKEN,
	THREAD_ABANDONED /* for ever, to a call that a fork interrupted */
};

struct thread {
	/* First, so that ktr_writer leads to the rest. */
	_Alignas(128) struct ktr_writer_state writer;
	uint32_t use;	   /* enum thread_use */
	bool in_slow_path; /* the call at level 0 is */
	struct level levels[LEVELS];
};

/* Nothing fits in this ring, so it sends the fast path to the slow one. */
static struct ktr_ring empty_ring;
/* The states of a thread that has had no event, and of one within fork. */
static struct ktr_writer_state no_writer = { .key = KTR_KEY_SLOW },
			       forking_writer = { .key = KTR_KEY_SLOW };

KTR_THREAD_LOCAL struct ktr_writer_state *ktr_writer = &no_writer;

static struct thread *threads; /* KTR_RINGS_MAX of them */
static uint32_t threads_used;
static pthread_key_t exit_key;
static uint32_t exit_key_made;

/* True if a signal handler has forked, and the call's event is the parent's. */
static bool is_abandoned(const struct ktr_ringfile *file)
{
	ktr_compiler_barrier();
	return file != NULL && ktr_atomic_load(&file->abandoned) != 0;
}

/* False if no slot could be had. */
static bool slot_take_or_resize(struct ktr_ringfile *file,
				struct ktr_writer_slot **slot,
				struct ktr_writer_slot_size size)
{
	struct ktr_writer_slot *held = *slot;
	sigset_t before;

	if (held != NULL) {
		ktr_writer_slot_resize(file, held, size);
		return true;
	}
	/* A child that a handler forked here would take its parent's slot. */
	ktr_os_defer_signals(&before);
	held = ktr_writer_slot_take(file, size);
	*slot = held;
	ktr_os_resume_signals(&before);
	return held != NULL;
}

/* Gives the level writer slots of the sizes that its settings ask for. */
static void level_get_slots(struct ktr_ringfile *file, struct level *level)
{
	const struct ktr_settings *settings = &level->settings;
	struct ktr_writer_slot *slot;
	struct ktr_writer_stream *stream;

	if (!slot_take_or_resize(file, &level->slot, settings->size))
		level->retry_ms = ktr_os_now_ms() + RETRY_MS;
	/* In the child of a handler's fork, the slot has gone again. */
	slot = level->slot;
	stream = ktr_atomic_load_acquire(&file->stream);
	if (slot == NULL || stream == NULL)
		return;
	ktr_atomic_store(&stream->image->entries, settings->size.entries);
	ktr_atomic_store(
		&stream->image->entries_writes,
		ktr_atomic_load(
			&ktr_ring_dir.control->writes[KTR_TUNE_ENTRIES]));
	if (ktr_atomic_load(&slot->ring.state->clears) < settings->clears)
		ktr_ring_mark_cleared(&slot->ring, settings->clears);
	if (settings->alq_depth != 0)
		(void)slot_take_or_resize(
			file, &level->alq_slot,
			(struct ktr_writer_slot_size){
				.entries = settings->alq_depth, .alq = true });
}

static bool site_intern(struct ktr_ringfile *file, const struct ktr_site *site,
			const struct ktr_site_key *key,
			struct ktr_site_plan *plan)
{
	return site->marker == KTR_SITE_RATIONED
		       ? ktr_site_intern_rationed(&file->sites, key, plan)
		       : ktr_site_intern(&file->sites, key, plan);
}

/* Not inlined, so that only own classes need stack for their names. */
static __attribute__((noinline)) bool
site_intern_with_names(struct ktr_ringfile *file, const struct ktr_site *site,
		       struct ktr_site_key *key, struct ktr_site_plan *plan)
{
	struct ktr_class_list list;

	ktr_own_classes_name(&ktr_process_classes, site, key, &list);
	return site_intern(file, site, key, plan);
}

/*
 * Finds or adds a call's site, and caches the plan in it. Every site passes
 * through here before the fast path can record it. One that finds no room gets
 * KTR_SITE_UNNAMED, so that its calls stay cheap and are counted in the ring,
 * and tries again now and then. Without a file the plan has no id, but it
 * describes the arguments even so, for verbose mode.
 */
static void site_resolve(struct ktr_ringfile *file, struct ktr_site *site,
			 struct ktr_site_plan *plan)
{
	static int64_t retry_ms;
	const bool rationed = site->marker == KTR_SITE_RATIONED;
	struct ktr_site_key key = ktr_site_key_of(site);
	bool named;

	/* Pairs with the release below, in the thread that came here first. */
	plan->handle = ktr_atomic_load_acquire(&site->handle);
	plan->limits = ktr_atomic_load(&site->limits);
	if (plan->handle != 0 && ((uint32_t)plan->handle != KTR_SITE_UNNAMED ||
				  ktr_os_now_ms() < ktr_atomic_load(&retry_ms)))
		return;
	if (file == NULL) {
		ktr_site_plan(plan, &key, KTR_DIALECT_LIBC);
		return;
	}
	named = (key.classes & KTR_OWN) != 0
			? site_intern_with_names(file, site, &key, plan)
			: site_intern(file, site, &key, plan);
	/* The id may be from a table that is not the file's. */
	if (is_abandoned(file))
		return;
	if (!named && rationed) {
		plan->handle = KTR_SITE_REFUSED;
	} else if (!named) {
		plan->handle |= KTR_SITE_UNNAMED;
		ktr_atomic_store(&retry_ms, ktr_os_now_ms() + RETRY_MS);
	}
	ktr_atomic_store(&site->limits, plan->limits);
	ktr_atomic_store_release(&site->handle, plan->handle);
}

/*
 * Records into the ALQ ring, or returns false if ALQ has just been turned off.
 *
 * The ALQ writer clears alq_enable and then waits for `writing` to clear. This
 * call sets `writing` and then loads alq_enable, with full ordering, so no
 * event can slip into a ring that has been drained for the last time. The
 * release of `writing` pairs with that wait.
 */
static bool alq_record(struct ktr_ringfile *file, struct ktr_writer_slot *slot,
		       struct ktr_record *record)
{
	bool enabled;

	if (slot == NULL) {
		if (!is_abandoned(file))
			ktr_process_drop(KTR_DROP_ALQ_FULL);
		return true;
	}
	(void)__atomic_exchange_n(&slot->ring.state->writing, 1,
				  __ATOMIC_SEQ_CST);
	enabled = __atomic_load_n(
			  &ktr_ring_dir.control->numbers[KTR_TUNE_ALQ_ENABLE],
			  __ATOMIC_SEQ_CST) != 0;
	if (enabled)
		ktr_writer_slot_record(file, slot, record);
	ktr_atomic_store_release(&slot->ring.state->writing, 0);
	return enabled;
}

/*
 * Completes the stack that is a record's last argument. A nested call may have
 * interrupted the unwinder, so if that locks, it keeps only its first frame.
 */
static void stack_complete(struct ktr_ringfile *file,
			   const struct ktr_record *record, bool nested)
{
	struct ktr_backtrace *backtrace =
		(struct ktr_backtrace *)(uintptr_t)
			record->args[record->nargs - 1];

	if (!backtrace->walked && !(nested && ktr_os_unwinder_locks()))
		ktr_backtrace_walk(backtrace,
				   (uintptr_t)backtrace->frames[0].address);
	if (file != NULL)
		ktr_objects_enter(file, &backtrace->stack);
}

/* Records an event in a slot, or counts it if there is none. */
static void level_record(const struct level *level, struct ktr_ringfile *file,
			 struct ktr_site *site, struct ktr_record *record)
{
	struct ktr_writer_slot *slot = file != NULL ? level->slot : NULL;

	if (is_abandoned(file))
		return;
	if (slot != NULL || level->settings.verbose != 0)
		site_resolve(slot != NULL ? file : NULL, site, &record->plan);
	if (record->plan.handle == KTR_SITE_REFUSED)
		return;
	if ((record->plan.handle & KTR_HANDLE_ANY_FRAMES) != 0)
		stack_complete(slot != NULL ? file : NULL, record,
			       level->frame != 0);
	/*
	 * The buffer is allocated only for %ls and %m, because a signal stack
	 * may be small.
	 */
	if ((record->plan.handle & KTR_HANDLE_CONVERTED) != 0)
		ktr_convert(record,
			    __builtin_alloca(sizeof(struct ktr_converted)));
	if (slot == NULL)
		ktr_process_drop(level->settings.alq_depth != 0
					 ? KTR_DROP_ALQ_FULL
					 : KTR_DROP_NO_RING);
	else if (level->settings.alq_depth == 0 ||
		 !alq_record(file, level->alq_slot, record))
		ktr_writer_slot_record(file, slot, record);
	if (level->settings.verbose != 0)
		ktr_verbose_print(slot != NULL ? &file->sites : NULL, site,
				  record, level->settings.verbose);
}

/*
 * Records one event at a level that the caller has marked busy. Without a file
 * it only counts the event. The acquire of the generation pairs with its
 * advance by whoever sets a tunable (control.h).
 */
static void level_trace(struct level *level, struct ktr_ringfile *file,
			const uint32_t *cpu, struct ktr_site *site,
			const uint64_t *args)
{
	const uint32_t generation =
		ktr_atomic_load_acquire(&ktr_ring_dir.control->generation);
	const bool stale =
		level->generation != generation ||
		(level->slot == NULL && ktr_os_now_ms() >= level->retry_ms);
	struct ktr_record record = { .args = args, .nargs = site->nargs };
	const int error = errno;
	struct ktr_image *image;

	if (stale)
		ktr_tunables_read(&level->settings);
	record.cpu =
		(uint16_t)(cpu != NULL ? ktr_atomic_load(cpu) : ktr_os_cpu());
	/* The site of a fatal signal has no marker, and no mask applies to it.
	 */
	if (level->settings.cpus != NULL && site->marker != 0 &&
	    !ktr_cpumask_has(level->settings.cpus, record.cpu) &&
	    !ktr_scope_passes_cpumask(site, args))
		return;
	if (stale) {
		if (file != NULL)
			level_get_slots(file, level);
		else
			level->retry_ms = ktr_os_now_ms() + RETRY_MS;
		level->generation = generation;
	}
	image = file != NULL ? ktr_process_image() : NULL;
	if (image != NULL && ktr_atomic_load(&exit_key_made) != 0)
		ktr_os_life_lock(image);
	/* The text of %m is that of the caller's errno. */
	errno = error;
	level_record(level, file, site, &record);
	/*
	 * A reader advances the generation before it sleeps, so that each
	 * thread's next event comes here and wakes it.
	 */
	if (stale)
		ktr_control_wake_readers(ktr_ring_dir.control,
					 ktr_ring_dir.writable);
	errno = error;
}

/*
 * A call that a handler left by longjmp never frees its level. If the stack has
 * been unwound past that call, the level is taken back, without its writer
 * slot. An alternate signal stack can look like that too. It does no harm,
 * since a call that is still under way keeps the slot that it has.
 */
static struct level *level_reclaim(struct level *level, uintptr_t frame)
{
	if (level->frame > frame)
		return NULL;
	level->frame = frame;
	ktr_compiler_barrier();
	level->slot = level->alq_slot = NULL;
	level->retry_ms = 0;
	return level;
}

/*
 * Records a call that interrupted another. The compiler barriers pair with the
 * search for a free level by a further signal handler.
 */
static __attribute__((noinline)) void
trace_nested(struct thread *thread, struct ktr_site *site, const uint64_t *args)
{
	const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
	struct level *level = &thread->levels[1];

	while (level < thread->levels + LEVELS && level->frame != 0)
		level++;
	if (level == thread->levels + LEVELS)
		level = level_reclaim(level - 1, frame);
	if (level == NULL) {
		ktr_process_drop(KTR_DROP_NESTED);
		return;
	}
	level->frame = frame;
	ktr_compiler_barrier();
	level_trace(level, ktr_process_file(), thread->writer.cpu, site, args);
	ktr_compiler_barrier();
	level->frame = 0;
}

/* Returns a free thread's state, or NULL. */
static struct thread *thread_claim(void)
{
	for (uint32_t i = 0; threads != NULL && i < KTR_RINGS_MAX; i++) {
		uint32_t used;

		if (ktr_atomic_load(&threads[i].use) != THREAD_FREE ||
		    !ktr_atomic_cas(&threads[i].use, THREAD_FREE, THREAD_TAKEN))
			continue;
		do
			used = ktr_atomic_load(&threads_used);
		while (used <= i &&
		       !ktr_atomic_cas(&threads_used, used, i + 1));
		return &threads[i];
	}
	return NULL;
}

/* The release pairs with the compare-and-swap in thread_claim. */
static void thread_free(struct thread *thread)
{
	memset(thread->levels, 0, sizeof(thread->levels));
	ktr_atomic_store_release(&thread->use, THREAD_FREE);
}

/* Gives this thread a state, unless a signal handler has meanwhile. */
static void thread_start(void)
{
	struct thread *thread = thread_claim();
	const int error = errno;

	if (thread == NULL)
		return;
	thread->writer = (struct ktr_writer_state){ .key = KTR_KEY_SLOW,
						    .ring = &empty_ring,
						    .cpu = ktr_os_cpu_word() };
	/* A handler's fork frees the state, and its events may then claim it.
	 */
	if (ktr_atomic_cas(&ktr_writer, &no_writer, &thread->writer)) {
		(void)ktr_atomic_cas(&thread->use, THREAD_FREE, THREAD_TAKEN);
		/* The acquire pairs with the release in ktr_writers_start. */
		if (ktr_atomic_load_acquire(&exit_key_made))
			(void)pthread_setspecific(exit_key, thread);
	} else if (ktr_writer != &thread->writer) {
		thread_free(thread);
	}
	errno = error;
}

static bool thread_is_fast(const struct thread *thread,
			   const struct ktr_ringfile *file)
{
	const struct level *level = &thread->levels[0];

	return file != NULL && file->clock_kind == KTR_CLOCK_CYCLES &&
	       thread->writer.cpu != NULL && level->settings.cpus == NULL &&
	       level->settings.verbose == 0 && level->settings.alq_depth == 0 &&
	       level->generation ==
		       ktr_atomic_load(&ktr_ring_dir.control->generation);
}

void ktr_trace_slow(struct ktr_site *site, const uint64_t *args)
{
	struct ktr_writer_state *writer;
	struct ktr_writer_slot *slot;
	struct thread *thread;
	uint64_t key = KTR_KEY_SLOW;

	if (ktr_writer == &no_writer)
		thread_start();
	writer = ktr_writer;
	if (writer == &no_writer || writer == &forking_writer) {
		level_trace(&(struct level){ 0 }, NULL, NULL, site, args);
		return;
	}
	thread = (struct thread *)writer;
	if (writer->key == KTR_KEY_BUSY) {
		trace_nested(thread, site, args);
		return;
	}
	/*
	 * The two compiler barriers pair with the test above, made by a signal
	 * handler on this thread.
	 */
	writer->key = KTR_KEY_BUSY;
	thread->in_slow_path = true;
	ktr_compiler_barrier();
	level_trace(&thread->levels[0], ktr_process_file(), writer->cpu, site,
		    args);
	slot = thread->levels[0].slot;
	if (slot != NULL && thread_is_fast(thread, ktr_process_file())) {
		struct ktr_ring *ring = &slot->ring;

		writer->ring = ring;
		writer->first_stamp = ring->anchor.stamp;
		writer->stamps = ring->anchor_expiry - ring->anchor.stamp;
		key = thread->levels[0].generation;
	}
	ktr_compiler_barrier();
	thread->in_slow_path = false;
	writer->key = key;
	ktr_compiler_barrier();
	/* A signal handler may have forked since the slot was read. */
	if (thread->levels[0].slot != slot)
		writer->key = KTR_KEY_SLOW;
}

/* Not inlined, so that its return address is in the function that traces. */
__attribute__((noinline)) void ktr_call_stack(struct ktr_site *site)
{
	struct ktr_backtrace backtrace;

	ktr_backtrace_start(&backtrace, (uintptr_t)__builtin_return_address(0),
			    KTR_FRAME_RETURN);
	ktr_trace_slow(site, (const uint64_t[]){ (uintptr_t)&backtrace });
}

static bool level_is_busy(const struct thread *thread, size_t index)
{
	return index == 0 ? thread->writer.key == KTR_KEY_BUSY
			  : thread->levels[index].frame != 0;
}

/*
 * Releases an exiting thread's writer slots, except those of a call that never
 * finished. If a later destructor records an event, that takes a state anew and
 * has this function called again.
 */
static void thread_exit(void *unused)
{
	struct ktr_writer_state *writer =
		__atomic_exchange_n(&ktr_writer, &no_writer, __ATOMIC_SEQ_CST);
	struct thread *thread = (struct thread *)writer;
	struct ktr_image *image = ktr_process_image();

	(void)unused;
	if (writer == &no_writer)
		return;
	if (image != NULL)
		ktr_os_life_unlock(image);
	for (size_t i = 0; i < LEVELS; i++) {
		struct level *level = &thread->levels[i];

		if (level->slot != NULL && !level_is_busy(thread, i))
			ktr_writer_slot_release(level->slot);
		if (level->alq_slot != NULL && !level_is_busy(thread, i))
			ktr_writer_slot_release(level->alq_slot);
	}
	thread_free(thread);
}

/* Makes the forking thread give up its parent's slots. True if one is in use.
 */
static bool thread_fork(struct thread *thread)
{
	const bool in_use = level_is_busy(thread, 0);

	for (size_t i = 0; i < LEVELS; i++) {
		struct level *level = &thread->levels[i];

		if (level->slot != NULL && level_is_busy(thread, i))
			ktr_writer_slot_disown(level->slot,
					       i > 0 || thread->in_slow_path);
		if (level->alq_slot != NULL && level_is_busy(thread, i))
			ktr_writer_slot_disown(level->alq_slot, true);
		level->slot = level->alq_slot = NULL;
		level->retry_ms = 0;
	}
	if (!in_use)
		thread->writer.key = KTR_KEY_SLOW;
	thread->writer.ring = &empty_ring;
	return in_use;
}

/*
 * Leaves a call that the fork has interrupted with the thread's state and a
 * view of the file that reach nothing shared. It takes system calls, which a
 * sandbox may forbid. False if it has not been done.
 */
static bool thread_abandon(struct thread *thread, struct ktr_ringfile *old)
{
	struct ktr_ringfile *file = NULL;

	if (old != NULL && level_is_busy(thread, 0) && !ktr_sandbox_entered())
		file = ktr_ringfile_move(old);
	if (file == NULL)
		return false;
	ktr_atomic_store_release(&ktr_process_state.file, file);
	/* A call that has yet to ask for the file must not bring these to it.
	 */
	for (size_t i = 0; i < LEVELS; i++)
		thread->levels[i].slot = thread->levels[i].alq_slot = NULL;
	thread->use = THREAD_ABANDONED;
	return true;
}

/* Blocking signals is a system call, so their events are only counted here. */
void ktr_writers_fork(void)
{
	struct ktr_writer_state *writer = __atomic_exchange_n(
		&ktr_writer, &forking_writer, __ATOMIC_SEQ_CST);
	struct ktr_ringfile *file;
	bool in_use;

	if (writer != &no_writer &&
	    thread_abandon((struct thread *)writer, ktr_process_file()))
		writer = &no_writer;
	file = ktr_process_file();
	in_use = writer != &no_writer && thread_fork((struct thread *)writer);
	for (uint32_t i = 0; i < threads_used; i++)
		if (&threads[i].writer != writer &&
		    threads[i].use == THREAD_TAKEN)
			thread_free(&threads[i]);
	if (file != NULL)
		ktr_ringfile_fork(file, in_use);
	__atomic_store_n(&ktr_writer, writer, __ATOMIC_SEQ_CST);
}

size_t ktr_writers_bytes(void)
{
	return KTR_RINGS_MAX * sizeof(*threads);
}

const void *ktr_writers_start(void)
{
	threads = ktr_private_map(ktr_writers_bytes());
	ktr_atomic_store_release(&exit_key_made,
				 pthread_key_create(&exit_key, thread_exit) ==
					 0);
	return threads;
}

void ktr_writers_stop(void)
{
	if (__atomic_exchange_n(&exit_key_made, 0, __ATOMIC_ACQ_REL))
		(void)pthread_key_delete(exit_key);
}
