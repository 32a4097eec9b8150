/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This header declares what libktr needs of the system beyond POSIX; os_linux.c
 * and os_freebsd.c define it. Those that a tracing call uses are
 * async-signal-safe, and on Linux make no system call but futex and
 * clock_gettime, since a seccomp filter may kill the program for any other.
 */
#ifndef KTR_USER_OS_H
#define KTR_USER_OS_H

#include <pthread.h>
#include <signal.h>

#include <ktr/abi.h>

#include "kernel/user/now.h"

/* Where users' default ring directories go. */
const char *ktr_os_memory_dir(void);

/* As strerror, but async-signal-safe. NULL for an unknown number. */
const char *ktr_os_error_text(int number);
/* Works as getenv, but returns NULL in a set-user-ID program. */
const char *ktr_os_getenv(const char *name);

/* A path by which this program can be run again. */
bool ktr_os_own_program(char *path, size_t capacity);

/* The calling thread's id. In a child just forked, ktr_os_pid is its pid. */
uint32_t ktr_os_tid(void);
uint32_t ktr_os_pid(void);
/* False in a child of vfork, which shares the memory of the process `pid`. */
bool ktr_os_is_process(uint32_t pid);
/* How long ago this process began, or 0 if that cannot be learnt. */
uint64_t ktr_os_age_ns(void);
/* The calling thread's name. False if it has none that can be known. */
bool ktr_os_thread_name(char comm[KTR_COMM_BYTES]);
/* Remembers a name that a thread has been given, where nothing can be asked. */
void ktr_os_note_thread_name(pthread_t thread, const char *name);
/* In a child just forked: takes the name that the forking thread had. */
void ktr_os_inherit_thread_name(uint32_t parent_tid);
void ktr_os_process_name(char comm[KTR_COMM_BYTES]);
void ktr_os_boot_id(uint8_t id[KTR_ID_BYTES]);
void ktr_os_random(void *data, size_t bytes);

/*
 * Holds this thread's signals back, except SIGBUS, and lets them in again.
 * On Linux they do nothing, since that takes a system call.
 */
void ktr_os_defer_signals(sigset_t *before);
void ktr_os_resume_signals(const sigset_t *before);

/* Where the kernel keeps this thread's CPU number up to date, or NULL. */
const uint32_t *ktr_os_cpu_word(void);
uint32_t ktr_os_cpu(void);

/* True if the kernel trusts the cycle counter across CPUs. */
bool ktr_os_cycles_usable(void);

/*
 * Maps an arena, so that it stays out of core dumps. With fd -1 it maps private
 * memory. Returns NULL on failure.
 */
void *ktr_os_map(int fd, size_t bytes);
/* Keeps mlockall from filling a mapping beyond this page. False if it cannot.
 */
bool ktr_os_stop_population(void *page);
/* The system call of mlockall. */
int ktr_os_lock_all(int flags);
/*
 * Does what mlockall does, but leaves out the mappings that hold the `spared`
 * addresses. False if the rest exceed `limit` bytes, or cannot be listed.
 */
bool ktr_os_lock_others(int flags, const void *const *spared, size_t count,
			uint64_t limit);
/* Grows a mapping back to what it was before its end was unmapped. */
bool ktr_os_remap(void *address, size_t bytes, size_t new_bytes);
/* Maps a mapped file again, at another address. NULL where it cannot. */
void *ktr_os_map_again(void *address, size_t bytes);

/* Gives part of a mapped file memory, so that a store cannot raise SIGBUS. */
bool ktr_os_back(void *address, size_t bytes);
/* Frees the memory of part of a file, which then reads as zeros. */
void ktr_os_punch(int fd, uint64_t offset, uint64_t bytes);

/*
 * The processes of an arena share one flock(2), so each also has a lock of its
 * own in its image. One of its threads holds that, and the kernel marks it when
 * the thread dies. ktr_os_life_lock takes it unless a thread has it, and a
 * thread that exits calls ktr_os_life_unlock.
 */
void ktr_os_life_lock(struct ktr_image *image);
void ktr_os_life_unlock(struct ktr_image *image);
/*
 * A parent notes in its image that it is about to fork, and the child takes
 * that back once it has its own. Meanwhile the parent counts as alive, so that
 * nobody removes the file. Only FreeBSD needs this.
 */
void ktr_os_child_expected(struct ktr_image *parent);
void ktr_os_child_arrived(struct ktr_image *parent);
/* For a writer: true if another image's process is certainly dead. */
bool ktr_os_life_is_over(const struct ktr_image *image);
/* For a reader: the same, knowing whether the file's flock(2) is still held. */
bool ktr_os_writer_is_gone(const struct ktr_image *image, bool locked);

/*
 * On FreeBSD a mapping does not keep a flock(2), and a program may close the
 * descriptor. So there every child gets its image at once, to show that it
 * lives.
 */
extern const bool ktr_os_mapping_keeps_lock;

/* Calls `visit` with each name in a directory, without allocating. */
void ktr_os_list(int directory, void (*visit)(void *context, const char *name),
		 void *context);

/* Sleeps while a word of a shared mapping holds `value`; and wakes sleepers. */
void ktr_os_wait(const uint32_t *word, uint32_t value, uint32_t timeout_us);
void ktr_os_wake(const uint32_t *word);

static inline uint64_t ktr_os_stamp(enum ktr_clock_kind kind)
{
#if defined(__x86_64__)
	if (kind == KTR_CLOCK_CYCLES)
		return __builtin_ia32_rdtsc();
#else
	(void)kind;
#endif
	return (uint64_t)ktr_os_time_ns(CLOCK_MONOTONIC);
}

/*
 * Makes bytes from the clocks, for when the kernel has no random ones. That
 * will do because ids must differ, but need not be secret.
 */
static inline void ktr_os_random_fallback(void *data, size_t bytes,
					  uint64_t tid)
{
	uint64_t state = (uint64_t)ktr_os_time_ns(CLOCK_REALTIME) ^ tid << 40 ^
			 (uintptr_t)data;

	for (size_t i = 0; i < bytes; i++) {
		state = state * 6364136223846793005ULL +
			ktr_os_stamp(KTR_CLOCK_CYCLES);
		((uint8_t *)data)[i] = (uint8_t)(state >> 56);
	}
}

#endif
