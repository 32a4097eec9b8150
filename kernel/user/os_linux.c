/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file implements os.h for Linux. It lists directories and reads files
 * with plain system calls, because opendir and stdio allocate. The CPU number
 * comes from the thread's rseq area, where the fast path can read it with one
 * load.
 */
#include "kernel/user/os.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/user/robust_lock_linux.h"
#include "port.h"

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102 /* for files, since Linux 6.15 */
#endif
/* A thread's CPU clock is numbered ~tid * 8 + 6. */
#define CPU_CLOCK_SHIFT 3
#define CPU_CLOCK_OF_THREAD 6U
#define THREAD_NAMES 1024
/* In /proc/self/stat, the start time comes so many fields after the name. */
#define START_TIME_FIELD 20

const bool ktr_os_mapping_keeps_lock = true;

/* The names that threads have been given, by tid. A later one may evict one. */
static struct thread_name {
	uint32_t tid;
	uint64_t comm[KTR_COMM_BYTES / sizeof(uint64_t)];
} thread_names[THREAD_NAMES];

const char *ktr_os_memory_dir(void)
{
	return access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
}

const char *ktr_os_getenv(const char *name)
{
	return secure_getenv(name);
}

bool ktr_os_own_program(char *path, size_t capacity)
{
	static const char self[] = "/proc/self/exe";

	if (capacity < sizeof(self))
		return false;
	memcpy(path, self, sizeof(self));
	return true;
}

/* Reads a file's first line as a string, which is empty on failure. */
static void read_line(const char *path, char *line, size_t capacity)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	const ssize_t bytes = fd >= 0 ? read(fd, line, capacity - 1) : 0;

	line[bytes > 0 ? bytes : 0] = '\0';
	line[strcspn(line, "\n")] = '\0';
	if (fd >= 0)
		(void)close(fd);
}

/* libc knows the tid without asking, but tells it only as a clock's number. */
static uint32_t thread_tid(pthread_t thread)
{
	clockid_t clock = -1;

	(void)pthread_getcpuclockid(thread, &clock);
	return ~(uint32_t)clock >> CPU_CLOCK_SHIFT;
}

uint32_t ktr_os_tid(void)
{
	return thread_tid(pthread_self());
}

uint32_t ktr_os_pid(void)
{
	return ktr_os_tid();
}

/* Only the threads of a process may read the CPU clock of its first thread. */
bool ktr_os_is_process(uint32_t pid)
{
	struct timespec used;

	return clock_gettime((clockid_t)(~pid << CPU_CLOCK_SHIFT |
					 CPU_CLOCK_OF_THREAD),
			     &used) == 0;
}

uint64_t ktr_os_age_ns(void)
{
	char line[1024];
	const char *at;
	int64_t age_ns;

	read_line("/proc/self/stat", line, sizeof(line));
	at = strrchr(line, ')');
	for (int i = 0; at != NULL && i < START_TIME_FIELD; i++)
		at = strchr(at + 1, ' ');
	if (at == NULL)
		return 0;
	age_ns = ktr_os_time_ns(CLOCK_BOOTTIME) -
		 strtoll(at, NULL, 10) *
			 (KTR_NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	return age_ns > 0 ? (uint64_t)age_ns : 0;
}

static bool thread_name_get(uint32_t tid, char comm[KTR_COMM_BYTES])
{
	const struct thread_name *name = &thread_names[tid % THREAD_NAMES];
	uint64_t words[2];

	/* Pairs with the release in thread_name_set. */
	if (ktr_atomic_load_acquire(&name->tid) != tid)
		return false;
	words[0] = ktr_atomic_load(&name->comm[0]);
	words[1] = ktr_atomic_load(&name->comm[1]);
	memcpy(comm, words, KTR_COMM_BYTES);
	return true;
}

static void thread_name_set(uint32_t tid, const char *text)
{
	struct thread_name *name = &thread_names[tid % THREAD_NAMES];
	uint64_t words[2] = { 0 };

	memcpy(words, text, strnlen(text, KTR_COMM_BYTES - 1));
	ktr_atomic_store(&name->comm[0], words[0]);
	ktr_atomic_store(&name->comm[1], words[1]);
	ktr_atomic_store_release(&name->tid, tid);
}

bool ktr_os_thread_name(char comm[KTR_COMM_BYTES])
{
	return thread_name_get(ktr_os_tid(), comm);
}

void ktr_os_note_thread_name(pthread_t thread, const char *name)
{
	thread_name_set(thread_tid(thread), name);
}

void ktr_os_inherit_thread_name(uint32_t parent_tid)
{
	char comm[KTR_COMM_BYTES];

	if (thread_name_get(parent_tid, comm))
		thread_name_set(ktr_os_tid(), comm);
}

void ktr_os_process_name(char comm[KTR_COMM_BYTES])
{
	memset(comm, 0, KTR_COMM_BYTES);
	memcpy(comm, program_invocation_short_name,
	       strnlen(program_invocation_short_name, KTR_COMM_BYTES - 1));
}

void ktr_os_boot_id(uint8_t id[KTR_ID_BYTES])
{
	static const char digits[] = "0123456789abcdef";
	size_t nibbles = 0;
	char line[64];

	memset(id, 0, KTR_ID_BYTES);
	read_line("/proc/sys/kernel/random/boot_id", line, sizeof(line));
	for (const char *c = line; *c != '\0' && nibbles / 2 < KTR_ID_BYTES;
	     c++) {
		const char *digit = strchr(digits, *c);

		if (digit == NULL)
			continue;
		id[nibbles / 2] =
			(uint8_t)(id[nibbles / 2] << 4 | (digit - digits));
		nibbles++;
	}
}

void ktr_os_random(void *data, size_t bytes)
{
	if (getrandom(data, bytes, GRND_NONBLOCK) != (ssize_t)bytes)
		ktr_os_random_fallback(data, bytes, ktr_os_tid());
}

void ktr_os_defer_signals(sigset_t *before)
{
	*before = (sigset_t){ 0 };
}

void ktr_os_resume_signals(const sigset_t *before)
{
	(void)before;
}

const uint32_t *ktr_os_cpu_word(void)
{
	const struct rseq *area =
		(const struct rseq *)((char *)__builtin_thread_pointer() +
				      __rseq_offset);

	/* glibc has no area for a program that registers its own. */
	if (__rseq_size > 0 && (int32_t)area->cpu_id >= 0)
		return &area->cpu_id;
	return NULL;
}

uint32_t ktr_os_cpu(void)
{
	const int saved = errno;
	const int cpu = sched_getcpu();

	errno = saved;
	return cpu > 0 ? (uint32_t)cpu : 0;
}

/*
 * Looks for the TSC among the available clock sources. The kernel takes it off
 * that list once it has seen it misbehave.
 */
bool ktr_os_cycles_usable(void)
{
#if defined(__x86_64__)
	char line[256];

	read_line("/sys/devices/system/clocksource/clocksource0/"
		  "available_clocksource",
		  line, sizeof(line));
	return strstr(line, "tsc ") == line || strstr(line, " tsc ") != NULL;
#else
	return false;
#endif
}

/*
 * After mlockall(MCL_FUTURE) a new mapping is filled at once, unless it is
 * inaccessible. So it is made so, and unlocked before it is opened.
 */
void *ktr_os_map(int fd, size_t bytes)
{
	void *address =
		mmap(NULL, bytes, PROT_NONE,
		     fd >= 0 ? MAP_SHARED
			     : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		     fd, 0);

	if (address == MAP_FAILED)
		return NULL;
	(void)munlock(address, bytes);
	if (mprotect(address, bytes, PROT_READ | PROT_WRITE) != 0) {
		(void)munmap(address, bytes);
		return NULL;
	}
	if (fd >= 0)
		(void)madvise(address, bytes, MADV_DONTDUMP);
	return address;
}

/* mlockall gives up on a mapping at the first page that it cannot fill. */
bool ktr_os_stop_population(void *page)
{
	return madvise(page, (size_t)getpagesize(), MADV_GUARD_INSTALL) == 0;
}

int ktr_os_lock_all(int flags)
{
	return (int)syscall(SYS_mlockall, flags);
}

/* Returns the bytes of the mappings that are not spared, and may lock them. */
static uint64_t lock_mappings(FILE *maps, const void *const *spared,
			      size_t count, bool lock, int flags)
{
	char line[PATH_MAX + 256];
	uint64_t total = 0;

	rewind(maps);
	while (fgets(line, sizeof(line), maps) != NULL) {
		char *rest;
		const uintptr_t start = strtoul(line, &rest, 16);
		const size_t bytes = strtoul(rest + 1, NULL, 16) - start;
		bool is_spared = *rest != '-';

		for (size_t i = 0; i < count; i++)
			is_spared |= (uintptr_t)spared[i] - start < bytes;
		total += is_spared ? 0 : bytes;
		/* mlockall too ignores the pages that cannot be filled. */
		if (lock && !is_spared)
			(void)mlock2((void *)start, bytes,
				     (flags & MCL_ONFAULT) != 0 ? MLOCK_ONFAULT
								: 0);
	}
	return total;
}

bool ktr_os_lock_others(int flags, const void *const *spared, size_t count,
			uint64_t limit)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	const bool fits =
		maps != NULL &&
		lock_mappings(maps, spared, count, false, flags) <= limit &&
		((flags & MCL_FUTURE) == 0 ||
		 ktr_os_lock_all(flags & ~MCL_CURRENT) == 0);

	if (fits)
		(void)lock_mappings(maps, spared, count, true, flags);
	if (maps != NULL)
		(void)fclose(maps);
	return fits;
}

void *ktr_os_map_again(void *address, size_t bytes)
{
	void *again = mremap(address, 0, bytes, MREMAP_MAYMOVE);

	return again != MAP_FAILED ? again : NULL;
}

bool ktr_os_remap(void *address, size_t bytes, size_t new_bytes)
{
	return mremap(address, bytes, new_bytes, 0) != MAP_FAILED;
}

/*
 * FUTEX_WAKE_OP ors 0 into a word of each page. That changes nothing, but the
 * kernel takes the fault, and reports a full file system as EFAULT.
 */
bool ktr_os_back(void *address, size_t bytes)
{
	static uint32_t nobody_waits;
	const uintptr_t end = (uintptr_t)address + bytes;

	for (uintptr_t page = (uintptr_t)address & ~(KTR_BLOCK_BYTES - 1UL);
	     page < end; page += KTR_BLOCK_BYTES)
		if (syscall(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0,
			    NULL, page,
			    FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 1)) < 0 &&
		    errno == EFAULT)
			return false;
	return true;
}

void ktr_os_punch(int fd, uint64_t offset, uint64_t bytes)
{
	(void)fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			(off_t)offset, (off_t)bytes);
}

_Static_assert(sizeof(pthread_mutex_t) <=
		       sizeof(((struct ktr_image *)NULL)->life_lock),
	       "the life lock is a mutex");

/* The word of the mutex that the kernel knows. glibc has it first. */
static uint32_t life_word(const struct ktr_image *image)
{
	return ktr_atomic_load_acquire((const uint32_t *)image->life_lock);
}

void ktr_os_life_lock(struct ktr_image *image)
{
	bool taken;

	if (ktr_atomic_load(&image->life_holder) != 0 ||
	    !ktr_atomic_cas(&image->life_holder, 0, UINT32_MAX))
		return;
	/*
	 * A truncation has zeroed the image. Its mutex may still be on a
	 * thread's list of robust mutexes, which a second lock would make a
	 * loop.
	 */
	if (ktr_atomic_load(&image->pid) == 0)
		return;
	taken = ktr_robust_lock_take((pthread_mutex_t *)image->life_lock,
				     life_word(image) == 0);
	ktr_atomic_store_release(&image->life_holder, taken ? ktr_os_tid() : 0);
}

void ktr_os_life_unlock(struct ktr_image *image)
{
	(void)ktr_atomic_cas(&image->life_holder, ktr_os_tid(), 0);
}

static bool life_holder_died(const struct ktr_image *image)
{
	const uint32_t word = life_word(image);
	const uint32_t holder = ktr_atomic_load(&image->life_holder);

	return (word & FUTEX_OWNER_DIED) != 0 && holder != 0 &&
	       holder != UINT32_MAX;
}

/* A seccomp filter can kill one thread, and leave the process running. */
void ktr_os_child_expected(struct ktr_image *parent)
{
	(void)parent;
}

void ktr_os_child_arrived(struct ktr_image *parent)
{
	(void)parent;
}

bool ktr_os_life_is_over(const struct ktr_image *image)
{
	return life_holder_died(image) &&
	       (ktr_atomic_load(&image->ended) != 0 ||
		ktr_atomic_load(&image->life_holder) == image->pid);
}

bool ktr_os_writer_is_gone(const struct ktr_image *image, bool locked)
{
	return !locked || ktr_os_life_is_over(image) ||
	       (life_holder_died(image) && image->pid <= INT32_MAX &&
		kill((pid_t)image->pid, 0) != 0 && errno == ESRCH);
}

void ktr_os_list(int directory, void (*visit)(void *context, const char *name),
		 void *context)
{
	_Alignas(struct dirent64) char buffer[1024];
	ssize_t bytes;

	(void)lseek(directory, 0, SEEK_SET);
	while ((bytes = getdents64(directory, buffer, sizeof(buffer))) > 0) {
		for (ssize_t at = 0; at < bytes;) {
			uint16_t length;

			memcpy(&length,
			       buffer + at +
				       offsetof(struct dirent64, d_reclen),
			       sizeof(length));
			visit(context,
			      buffer + at + offsetof(struct dirent64, d_name));
			at += length;
		}
	}
}

void ktr_os_wait(const uint32_t *word, uint32_t value, uint32_t timeout_us)
{
	const struct timespec timeout = {
		.tv_sec = timeout_us / 1000000,
		.tv_nsec = (long)(timeout_us % 1000000) * 1000
	};

	/* The word may be in a file that someone has truncated. */
	if (syscall(SYS_futex, word, FUTEX_WAIT, value, &timeout) != 0 &&
	    errno == EFAULT)
		(void)nanosleep(&timeout, NULL);
}

void ktr_os_wake(const uint32_t *word)
{
	(void)syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

const char *ktr_os_error_text(int number)
{
	return strerrordesc_np(number);
}
