/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A process cannot ask whether a system call would kill it, and after chroot or
 * setuid it can open nothing. So the ring file is made when the library loads,
 * whether or not a class is on, and nothing later asks the system for more.
 */
#include "kernel/user/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <ktr/gate_user.h>

#include "kernel/user/core_view.h"
#include "kernel/user/gate.h"
#include "kernel/user/objects.h"
#include "kernel/user/os.h"
#include "kernel/user/publish.h"
#include "kernel/user/reap.h"
#include "kernel/user/signals.h"
#include "kernel/user/syscall_guard.h"
#include "kernel/user/truncation.h"
#include "kernel/user/tunables.h"
#include "kernel/user/writer.h"

#define POOL_UNITS 256U /* 16 MiB */
/* The part of RLIMIT_MEMLOCK that rings keep, if mlockall needs the rest. */
#define LOCKED_DIVISOR 8U

/*
 * The progress of ktr_process_start.
 *
 * - NEW -> STARTING: the first caller claims the work. Other callers fail
 *   meanwhile, since a signal handler cannot wait.
 * - STARTING -> READY: that caller has finished, with or without a file.
 */
enum phase {
	PHASE_NEW,
	PHASE_STARTING,
	PHASE_READY
};

static uint32_t phase;
static const void *writers; /* the threads' states */
static uint32_t forking_tid;
static uint64_t forking_ns;

void ktr_process_end(enum ktr_end_cause cause)
{
	struct ktr_image *image = ktr_process_image();
	const int error = errno;

	if (image != NULL && ktr_process_owns_state()) {
		ktr_os_life_lock(image);
		ktr_publish_end(cause != KTR_END_CAUSE_UNKNOWN);
		ktr_atomic_store(&image->end_code, 0);
		ktr_atomic_store(&image->end_cause, (uint8_t)cause);
		ktr_atomic_store_release(&image->ended,
					 cause != KTR_END_CAUSE_UNKNOWN);
		ktr_control_wake_readers(ktr_ring_dir.control,
					 ktr_ring_dir.writable);
	}
	errno = error;
}

/* The first image is its maker's even before that has had an event. */
static struct ktr_image *own_image(void)
{
	struct ktr_ringfile *file = ktr_process_file();

	return file != NULL && !file->forked ? file->arena.first
					     : ktr_process_image();
}

void ktr_process_before_fork(void)
{
	struct ktr_image *image = own_image();

	if (image != NULL)
		ktr_os_child_expected(image);
	ktr_publish_before_fork();
	ktr_atomic_store(&forking_tid, ktr_os_tid());
	/* A rule may name the child before that has run at all. */
	ktr_atomic_store(&forking_ns,
			 (uint64_t)ktr_os_time_ns(CLOCK_MONOTONIC));
}

void ktr_process_after_fork(void)
{
	struct ktr_ringfile *file = ktr_process_file();
	struct ktr_image *parent = own_image();
	const int error = errno;
	struct ktr_settings settings;

	ktr_process_state.pid = ktr_os_pid();
	ktr_process_state.born_ns = forking_ns;
	ktr_process_state.loss_claim = 0;
	ktr_gate_fork();
	ktr_os_inherit_thread_name(forking_tid);
	ktr_writers_fork();
	if (!ktr_os_mapping_keeps_lock && file != NULL) {
		ktr_tunables_read(&settings);
		if (ktr_ringfile_stream(file, settings.size.entries) != NULL)
			ktr_os_life_lock(ktr_process_image());
	}
	ktr_publish_after_fork();
	if (parent != NULL)
		ktr_os_child_arrived(parent);
	errno = error;
}

static void exit_quickly(void)
{
	ktr_process_end(KTR_END_CAUSE_EXIT);
}

static bool environment_says(const char *name)
{
	const char *text = ktr_os_getenv(name);

	if (text == NULL || text[0] == '\0' || strcmp(text, "0") == 0)
		return false;
	if (strcmp(text, "1") != 0)
		(void)dprintf(STDERR_FILENO,
			      "libktr: %s should be 0 or 1; taking it as 1\n",
			      name);
	return true;
}

static void file_start(bool prepare)
{
	struct ktr_control *control =
		ktr_ring_dir.writable ? ktr_ring_dir.control : NULL;
	const bool tracing = prepare || ktr_tunables_enable_any();
	struct ktr_ringfile *file = NULL;
	struct ktr_settings settings;

	ktr_tunables_read(&settings);
	if (control != NULL)
		ktr_reap(ktr_ring_dir.path, control, tracing);
	writers = ktr_writers_start();
	if (writers != NULL)
		file = ktr_ringfile_create(ktr_ring_dir.path, control,
					   tracing ? settings.size.entries : 0);
	ktr_process_state.start_failure = file == NULL ? errno : 0;
	/* Without a writable control file, no gap can say this. */
	if (file == NULL && control == NULL && tracing)
		(void)dprintf(STDERR_FILENO,
			      "libktr: not recording: ring directory %s "
			      "(KTR_DIR): %s\n",
			      ktr_ring_dir.path,
			      strerror(ktr_process_state.start_failure));
	ktr_truncation_guard(file != NULL ? &file->arena : NULL,
			     ktr_ring_dir.control);
	ktr_signals_start();
	ktr_objects_start();
	if (file != NULL && !ktr_os_mapping_keeps_lock)
		ktr_os_life_lock(file->arena.first);
	if (file != NULL)
		ktr_core_view_open(&file->arena, tracing);
	if (file != NULL && prepare)
		(void)ktr_ringfile_pool(file, POOL_UNITS);
	ktr_atomic_store_release(&ktr_process_state.file, file);
	ktr_publish_start();
}

bool ktr_process_start(void)
{
	struct ktr_guard guard;
	int fd;

	/* Pairs with the release of PHASE_READY below. */
	if (ktr_atomic_load_acquire(&phase) == PHASE_READY)
		return true;
	if (!ktr_atomic_cas(&phase, PHASE_NEW, PHASE_STARTING))
		return false;
	guard = ktr_guard_enter();
	ktr_process_state.pid = (uint32_t)getpid();
	fd = ktr_tunables_load();
	if (fd >= 0) {
		file_start(environment_says("KTR_PREPARE"));
		if (environment_says("KTR_CRASH"))
			(void)ktr_signals_catch();
		(void)pthread_atfork(ktr_process_before_fork, NULL,
				     ktr_process_after_fork);
		(void)at_quick_exit(exit_quickly);
	} else {
		ktr_process_state.start_failure = -fd;
	}
	ktr_gate_start(fd);
	ktr_atomic_store_release(&phase, PHASE_READY);
	ktr_guard_leave(guard);
	return true;
}

bool ktr_gate_refresh(uint64_t classes)
{
	return ktr_process_start() && ktr_gate_test_classes(classes);
}

bool ktr_gate_decide(struct ktr_site *site, uint64_t classes)
{
	return ktr_process_start() && ktr_gate_test_site(site, classes);
}

/* It is here so that a program with only a class gets all of libktr.a. */
void ktr_class_register(struct ktr_class *own)
{
	ktr_gate_add_class(own);
}

int ktr_prepare(void)
{
	struct ktr_ringfile *file;

	(void)ktr_process_start();
	file = ktr_process_file();
	if (file != NULL)
		ktr_arena_lengthen(&file->arena, KTR_UNITS_UNGUARDED);
	if (file != NULL && ktr_ringfile_pool(file, POOL_UNITS))
		return 0;
	errno = ktr_process_state.start_failure != 0
			? ktr_process_state.start_failure
			: ENOSPC;
	return -1;
}

int ktr_catch_crashes(void)
{
	(void)ktr_process_start();
	if (ktr_signals_catch())
		return 0;
	errno = ktr_process_state.start_failure != 0
			? ktr_process_state.start_failure
			: ENOTSUP;
	return -1;
}

/*
 * A privileged process may lock more than its limit. If libktr's memory stayed
 * locked, every mapping would fail once the process gave up the privilege.
 */
static void unlock_beyond(struct ktr_ringfile *file, uint64_t limit)
{
	const uint64_t bytes =
		ktr_unit_offset(ktr_atomic_load(&file->arena.units));

	if (bytes <= limit)
		return;
	(void)munlock(file->arena.first, (size_t)bytes);
	(void)munlock(file, sizeof(*file));
	(void)munlock(writers, ktr_writers_bytes());
}

/*
 * mlockall fails if all that is mapped exceeds RLIMIT_MEMLOCK, and on FreeBSD
 * if a mapping is longer than its file. So it is tried without libktr's memory,
 * and where that cannot be done, with less of the ring file mapped.
 */
static int lock_memory(int flags)
{
	struct ktr_ringfile *file =
		ktr_atomic_load_acquire(&ktr_process_state.file);
	const int result = ktr_os_lock_all(flags), error = errno;
	struct rlimit limit;
	uint64_t kept;
	uint32_t mapped;

	if (file == NULL || (flags & MCL_CURRENT) == 0 ||
	    (result != 0 && (error == EINVAL || error == EPERM)) ||
	    getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
		return result;
	if (result == 0) {
		unlock_beyond(file, (uint64_t)limit.rlim_cur);
		return 0;
	}
	if (ktr_os_lock_others(flags,
			       (const void *[]){ file, file->arena.first,
						 writers,
						 ktr_core_view_start() },
			       4, (uint64_t)limit.rlim_cur))
		return 0;
	kept = KTR_UNIT_FIRST +
	       (uint64_t)limit.rlim_cur / LOCKED_DIVISOR / KTR_UNIT_BYTES;
	if (kept > ktr_arena_units(&file->arena))
		kept = ktr_arena_units(&file->arena);
	ktr_core_view_close();
	mapped = ktr_arena_shrink(&file->arena, (uint32_t)kept);
	if (ktr_os_lock_all(flags) == 0)
		return 0;
	ktr_arena_regrow(&file->arena, mapped);
	errno = error;
	return -1;
}

int ktr_process_lock_memory(int flags)
{
	int result, error;

	ktr_core_view_hide();
	result = lock_memory(flags);
	error = errno;
	ktr_core_view_show();
	errno = error;
	return result;
}

void ktr_process_limit_addresses(uint64_t bytes)
{
	struct ktr_ringfile *file =
		ktr_atomic_load_acquire(&ktr_process_state.file);

	if (file == NULL || !ktr_process_owns_state())
		return;
	ktr_core_view_fit(ktr_arena_units_allowed(bytes));
	(void)ktr_arena_shrink(&file->arena, ktr_arena_units_allowed(bytes));
}

static __attribute__((constructor(101))) void library_load(void)
{
	/* This starts FreeBSD's libthr, which a static program has yet to do.
	 */
	const volatile pthread_t self = pthread_self();

	(void)self;
	(void)ktr_process_start();
}

/*
 * Marks the stream as ended, at exit or when a plugin with its own copy of the
 * library is unloaded. Other threads may still be recording, so everything
 * stays mapped.
 */
static __attribute__((destructor(101))) void library_unload(void)
{
	ktr_writers_stop();
	ktr_process_end(KTR_END_CAUSE_EXIT);
}
