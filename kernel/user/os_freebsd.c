/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file implements os.h for FreeBSD. The kernel publishes no CPU number in
 * a thread's memory there, so every event takes the slow path and calls
 * sched_getcpu.
 */
#include "kernel/user/os.h"

#include <sys/param.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <pthread_np.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysctl.h>
#include <sys/umtx.h>
#include <sys/user.h>
#include <unistd.h>

#define INIT_PID 1
/* A child that has not arrived by then was killed, or its fork failed. */
#define CHILD_WAIT_NS 10000000000ULL

/* The words of an image's life_lock. */
enum life_word {
	LIFE_CHILDREN_EXPECTED,
	LIFE_LAST_FORK_NS
};

const bool ktr_os_mapping_keeps_lock = false;

static bool started_without_setugid;

/*
 * Asks issetugid at start-up, because later it is also true in a daemon that
 * has merely given up root.
 */
__attribute__((constructor)) static void note_start(void)
{
	started_without_setugid = issetugid() == 0;
}

const char *ktr_os_memory_dir(void)
{
	return "/tmp";
}

const char *ktr_os_getenv(const char *name)
{
	return started_without_setugid || issetugid() == 0 ? getenv(name)
							   : NULL;
}

bool ktr_os_own_program(char *path, size_t capacity)
{
	const int name[] = { CTL_KERN, KERN_PROC, KERN_PROC_PATHNAME, -1 };

	return sysctl(name, nitems(name), path, &capacity, NULL, 0) == 0 &&
	       capacity > 1;
}

uint32_t ktr_os_tid(void)
{
	return (uint32_t)pthread_getthreadid_np();
}

uint32_t ktr_os_pid(void)
{
	return (uint32_t)getpid();
}

bool ktr_os_is_process(uint32_t pid)
{
	return ktr_os_pid() == pid;
}

uint64_t ktr_os_age_ns(void)
{
	const int name[] = { CTL_KERN, KERN_PROC, KERN_PROC_PID, getpid() };
	struct kinfo_proc self;
	size_t bytes = sizeof(self);
	int64_t age_ns;

	if (sysctl(name, nitems(name), &self, &bytes, NULL, 0) != 0)
		return 0;
	age_ns = ktr_time_now() - self.ki_start.tv_sec * KTR_NS_PER_SECOND -
		 self.ki_start.tv_usec * 1000;
	return age_ns > 0 ? (uint64_t)age_ns : 0;
}

/*
 * Reading the thread's name takes a lock. That is safe in a signal handler,
 * because libthr defers signals while it holds one.
 */
bool ktr_os_thread_name(char comm[KTR_COMM_BYTES])
{
	memset(comm, 0, KTR_COMM_BYTES);
	pthread_get_name_np(pthread_self(), comm, KTR_COMM_BYTES);
	return comm[0] != '\0';
}

void ktr_os_note_thread_name(pthread_t thread, const char *name)
{
	(void)thread;
	(void)name;
}

void ktr_os_inherit_thread_name(uint32_t parent_tid)
{
	(void)parent_tid;
}

void ktr_os_process_name(char comm[KTR_COMM_BYTES])
{
	const char *name = getprogname();

	memset(comm, 0, KTR_COMM_BYTES);
	if (name != NULL)
		strlcpy(comm, name, KTR_COMM_BYTES);
}

void ktr_os_boot_id(uint8_t id[KTR_ID_BYTES])
{
	size_t bytes = KTR_ID_BYTES;

	if (sysctlbyname("kern.boot_id", id, &bytes, NULL, 0) != 0)
		memset(id, 0, KTR_ID_BYTES);
}

/* arc4random takes a lock, which the code that a signal stopped may hold. */
void ktr_os_random(void *data, size_t bytes)
{
	if (getentropy(data, bytes) != 0)
		ktr_os_random_fallback(data, bytes,
				       (uint64_t)pthread_getthreadid_np());
}

/* The system call is direct, since libktr wraps libc's function. */
void ktr_os_defer_signals(sigset_t *before)
{
	sigset_t blocked;

	(void)sigfillset(&blocked);
	(void)sigdelset(&blocked, SIGBUS);
	(void)syscall(SYS_sigprocmask, SIG_BLOCK, &blocked, before);
}

void ktr_os_resume_signals(const sigset_t *before)
{
	(void)syscall(SYS_sigprocmask, SIG_SETMASK, before, NULL);
}

const uint32_t *ktr_os_cpu_word(void)
{
	return NULL;
}

uint32_t ktr_os_cpu(void)
{
	const int saved = errno;
	const int cpu = sched_getcpu();

	errno = saved;
	return cpu > 0 ? (uint32_t)cpu : 0;
}

static int read_number(const char *name)
{
	int number = 0;
	size_t bytes = sizeof(number);

	return sysctlbyname(name, &number, &bytes, NULL, 0) == 0 ? number : 0;
}

/* The kernel gives a counter that it distrusts a negative quality. */
bool ktr_os_cycles_usable(void)
{
#if defined(__x86_64__)
	const bool x86_64 = true;
#else
	const bool x86_64 = false;
#endif

	return x86_64 && read_number("kern.timecounter.invariant_tsc") != 0 &&
	       (read_number("kern.timecounter.tc.TSC.quality") > 0 ||
		read_number("kern.timecounter.tc.TSC-low.quality") > 0);
}

/* Without MAP_NOSYNC the syncer writes the rings to disk twice a minute. */
void *ktr_os_map(int fd, size_t bytes)
{
	void *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			     fd >= 0 ? MAP_SHARED | MAP_NOSYNC | MAP_NOCORE
				     : MAP_PRIVATE | MAP_ANONYMOUS,
			     fd, 0);

	return address != MAP_FAILED ? address : NULL;
}

bool ktr_os_stop_population(void *page)
{
	(void)page;
	return false;
}

int ktr_os_lock_all(int flags)
{
	return syscall(SYS_mlockall, flags);
}

bool ktr_os_lock_others(int flags, const void *const *spared, size_t count,
			uint64_t limit)
{
	(void)flags;
	(void)spared;
	(void)count;
	(void)limit;
	return false;
}

void *ktr_os_map_again(void *address, size_t bytes)
{
	(void)address;
	(void)bytes;
	return NULL;
}

bool ktr_os_remap(void *address, size_t bytes, size_t new_bytes)
{
	(void)address;
	(void)bytes;
	(void)new_bytes;
	return false;
}

/*
 * A wait that ends at once has the kernel read each page, and so take the
 * fault. It reports a page that cannot be had as EFAULT.
 */
bool ktr_os_back(void *address, size_t bytes)
{
	const uintptr_t end = (uintptr_t)address + bytes;

	for (uintptr_t page = (uintptr_t)address & ~(KTR_BLOCK_BYTES - 1UL);
	     page < end; page += KTR_BLOCK_BYTES) {
		struct timespec no_time = { 0 };

		if (_umtx_op((void *)page, UMTX_OP_WAIT_UINT_PRIVATE,
			     UINT32_MAX, NULL, &no_time) != 0 &&
		    errno == EFAULT)
			return false;
	}
	return true;
}

void ktr_os_punch(int fd, uint64_t offset, uint64_t bytes)
{
	const struct spacectl_range range = { .r_offset = (off_t)offset,
					      .r_len = (off_t)bytes };

	(void)fspacectl(fd, SPACECTL_DEALLOC, &range, 0, NULL);
}

/* Jails share one space of pids, so the pid itself serves as the lock. */
void ktr_os_life_lock(struct ktr_image *image)
{
	(void)__sync_bool_compare_and_swap(&image->life_holder, 0, image->pid);
}

void ktr_os_life_unlock(struct ktr_image *image)
{
	(void)image;
}

void ktr_os_child_expected(struct ktr_image *parent)
{
	__atomic_store_n(&parent->life_lock[LIFE_LAST_FORK_NS],
			 ktr_os_stamp(KTR_CLOCK_MONOTONIC), __ATOMIC_SEQ_CST);
	(void)__atomic_fetch_add(&parent->life_lock[LIFE_CHILDREN_EXPECTED], 1,
				 __ATOMIC_SEQ_CST);
}

void ktr_os_child_arrived(struct ktr_image *parent)
{
	(void)__atomic_fetch_sub(&parent->life_lock[LIFE_CHILDREN_EXPECTED], 1,
				 __ATOMIC_SEQ_CST);
}

static bool expects_child(const struct ktr_image *image)
{
	const uint64_t fork_ns = image->life_lock[LIFE_LAST_FORK_NS];

	return image->life_lock[LIFE_CHILDREN_EXPECTED] != 0 &&
	       ktr_os_stamp(KTR_CLOCK_MONOTONIC) - fork_ns < CHILD_WAIT_NS;
}

/* Capability mode allows getsid, and refuses kill even with no signal. */
static bool process_is_missing(uint32_t pid)
{
	return pid <= INT32_MAX && getsid((pid_t)pid) < 0 && errno == ESRCH;
}

/*
 * A process that is hidden from this one also seems to be missing. A jail hides
 * init, which shows even in capability mode, where the sysctls cannot be read.
 */
static bool sees_all_processes(void)
{
	return !process_is_missing(INIT_PID) &&
	       (geteuid() == 0 ||
		(read_number("security.bsd.see_other_uids") != 0 &&
		 read_number("security.bsd.see_other_gids") != 0 &&
		 read_number("security.bsd.see_jail_proc") != 0));
}

bool ktr_os_life_is_over(const struct ktr_image *image)
{
	return process_is_missing(image->pid) && !expects_child(image) &&
	       (image->ended != 0 || sees_all_processes());
}

/*
 * A free lock may only mean that the program has closed its descriptors. A note
 * of an exit proves nothing either, because daemon(3) forks after it.
 */
bool ktr_os_writer_is_gone(const struct ktr_image *image, bool locked)
{
	uint8_t boot_id[KTR_ID_BYTES];

	if (locked)
		return image->life_holder != 0 && ktr_os_life_is_over(image);
	ktr_os_boot_id(boot_id);
	if (image->version != KTR_ABI_VERSION_ARENA ||
	    memcmp(boot_id, image->boot_id, KTR_ID_BYTES) != 0)
		return true;
	return !expects_child(image) &&
	       (image->end_cause == KTR_END_CAUSE_EXEC ||
		process_is_missing(image->pid));
}

void ktr_os_list(int directory, void (*visit)(void *context, const char *name),
		 void *context)
{
	_Alignas(struct dirent) char buffer[1024];
	ssize_t bytes;

	(void)lseek(directory, 0, SEEK_SET);
	while ((bytes = getdents(directory, buffer, sizeof(buffer))) > 0) {
		for (ssize_t at = 0; at < bytes;) {
			const struct dirent *entry = (void *)(buffer + at);

			if (entry->d_fileno != 0)
				visit(context, entry->d_name);
			at += entry->d_reclen;
		}
	}
}

void ktr_os_wait(const uint32_t *word, uint32_t value, uint32_t timeout_us)
{
	struct _umtx_time timeout = {
		._timeout = { .tv_sec = timeout_us / 1000000,
			      .tv_nsec = (long)(timeout_us % 1000000) * 1000 },
		._clockid = CLOCK_MONOTONIC,
	};

	/* The word may be mapped read-only, or in a truncated file. */
	if (_umtx_op((void *)word, UMTX_OP_WAIT_UINT, value,
		     (void *)sizeof(timeout), &timeout) != 0 &&
	    errno == EFAULT)
		(void)nanosleep(&timeout._timeout, NULL);
}

void ktr_os_wake(const uint32_t *word)
{
	(void)_umtx_op((void *)word, UMTX_OP_WAKE, INT_MAX, NULL, NULL);
}

const char *ktr_os_error_text(int number)
{
	return number >= 0 && number < sys_nerr ? sys_errlist[number] : NULL;
}
