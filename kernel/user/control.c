/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file opens the ring directory and its control file, and makes them if
 * need be. Many processes may do so at once, and the directory may be in a
 * place that all users can write. So every step can be repeated, and ownership
 * is checked before anything is mapped.
 */
#include "kernel/user/control.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "kernel/user/os.h"
#include "port.h"

/* Rings leave a quarter of the file system, or this much, to others. */
#define LEFT_BYTES_MAX (INT64_C(1) << 30)

static void directory_private(char path[KTR_DIR_BYTES])
{
	(void)snprintf(path, KTR_DIR_BYTES, "%s/ktr-%lu", ktr_os_memory_dir(),
		       (unsigned long)geteuid());
}

int ktr_directory_default(char path[KTR_DIR_BYTES])
{
	const char *chosen = ktr_os_getenv("KTR_DIR");
	size_t length = 0;

	path[0] = '\0';
	if (chosen == NULL || chosen[0] == '\0') {
		directory_private(path);
		return 0;
	}
	if (chosen[0] != '/' && getcwd(path, KTR_DIR_BYTES - 1) != NULL) {
		length = strlen(path);
		path[length++] = '/';
	}
	return (size_t)snprintf(path + length, KTR_DIR_BYTES - length, "%s",
				chosen) < KTR_DIR_BYTES - length
		       ? 0
		       : -ENAMETOOLONG;
}

static int directory_make(const char *path)
{
	char parent[KTR_DIR_BYTES];
	size_t length = strlen(path);

	if (length >= sizeof(parent))
		return -ENAMETOOLONG;
	while (length > 1 && path[length - 1] == '/')
		length--;
	for (size_t i = 1; i < length; i++) {
		if (path[i] != '/')
			continue;
		memcpy(parent, path, i);
		parent[i] = '\0';
		(void)mkdir(parent, 0777);
	}
	return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : -errno;
}

int ktr_directory_open(const char *path, bool create)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
	char private[KTR_DIR_BYTES];
	struct stat status;
	int fd = open(path, flags);

	if (fd < 0 && errno == ENOENT && create) {
		const int made = directory_make(path);

		if (made != 0)
			return made;
		fd = open(path, flags);
	}
	if (fd < 0)
		return -errno;
	/*
	 * Another user could have made the private directory first, in order to
	 * read this user's events.
	 */
	directory_private(private);
	if (strcmp(path, private) == 0 &&
	    (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) ||
	     fstat(fd, &status) != 0 || status.st_uid != geteuid())) {
		(void)close(fd);
		return -EPERM;
	}
	return fd;
}

mode_t ktr_directory_file_mode(int directory)
{
	struct stat status;

	return fstat(directory, &status) == 0 && (status.st_mode & S_ISGID) != 0
		       ? 0660
		       : 0600;
}

uint64_t ktr_file_bytes_max(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? (uint64_t)limit.rlim_cur
						    : UINT64_MAX;
}

int64_t ktr_directory_spare_blocks(int directory)
{
	struct statvfs space;
	int64_t left;

	/* A tmpfs without a limit says that it has no blocks at all. */
	if (fstatvfs(directory, &space) != 0 || space.f_blocks == 0)
		return INT64_MAX / 2;
	left = (int64_t)((uint64_t)space.f_blocks / 4 * space.f_frsize);
	return ((int64_t)((uint64_t)space.f_bavail * space.f_frsize) -
		(left < LEFT_BYTES_MAX ? left : LEFT_BYTES_MAX)) /
	       KTR_BLOCK_BYTES;
}

/*
 * Validates the control file, and initialises a new one. Several processes may
 * do that at once, so each step can be repeated.
 */
static int control_check(int directory, int fd, bool writable)
{
	static const char blank[sizeof(((struct ktr_control *)NULL)->magic)];
	const uint64_t allowed = ktr_file_bytes_max();
	/* Under a low RLIMIT_FSIZE, it does without the later parts. */
	const size_t bytes = allowed >= KTR_CONTROL_FILE_BYTES
				     ? KTR_CONTROL_FILE_BYTES
			     : allowed >= sizeof(struct ktr_control_file)
				     ? sizeof(struct ktr_control_file)
				     : offsetof(struct ktr_control_file, files);
	struct stat file, folder;
	char magic[sizeof(blank)] = "";
	int failure;

	if (fstat(fd, &file) != 0 || fstat(directory, &folder) != 0)
		return -errno;
	if (!S_ISREG(file.st_mode) || pread(fd, magic, sizeof(magic), 0) < 0)
		return -EPROTO;
	/* The file's owner decides what every process that maps it records. */
	if ((folder.st_mode & S_IWOTH) != 0 && file.st_uid != 0 &&
	    file.st_uid != geteuid() && file.st_uid != folder.st_uid)
		return -EPERM;
	if (memcmp(magic, KTR_CONTROL_MAGIC, sizeof(magic)) == 0 &&
	    file.st_size >=
		    (off_t)(writable ? bytes : sizeof(struct ktr_control)))
		return 0;
	if (!writable || (memcmp(magic, blank, sizeof(magic)) != 0 &&
			  memcmp(magic, KTR_CONTROL_MAGIC, sizeof(magic)) != 0))
		return -EPROTO;
	if (allowed < bytes)
		return -EFBIG;
	failure = posix_fallocate(fd, 0, sizeof(struct ktr_control));
	if (failure == ENOSPC)
		return -ENOSPC;
	/* On a file system that is nearly full, the entries stay sparse. */
	if (posix_fallocate(fd, 0, (off_t)bytes) != 0 &&
	    ftruncate(fd, (off_t)bytes) != 0)
		return -errno;
	(void)fchmod(fd, ktr_directory_file_mode(directory) | 0044);
	return pwrite(fd, KTR_CONTROL_MAGIC, sizeof(magic), 0) < 0 ? -errno : 0;
}

int ktr_control_open(int directory, bool create, bool *writable)
{
	const int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
	int fd = openat(directory, KTR_CONTROL_NAME, flags | O_RDWR);
	int result;

	if (fd < 0 && errno == ENOENT && create) {
		fd = openat(directory, KTR_CONTROL_NAME,
			    flags | O_RDWR | O_CREAT, 0644);
		if (fd < 0)
			return -errno;
	}
	*writable = fd >= 0;
	if (fd < 0)
		fd = openat(directory, KTR_CONTROL_NAME, flags | O_RDONLY);
	if (fd < 0)
		return -errno;
	result = control_check(directory, fd, *writable);
	if (result == 0)
		return fd;
	(void)close(fd);
	return result;
}

bool ktr_selection_is_of_boot(const struct ktr_selection *selection,
			      const uint8_t boot_id[KTR_ID_BYTES])
{
	static const uint8_t unknown[KTR_ID_BYTES];

	return memcmp(selection->boot_id, boot_id, KTR_ID_BYTES) == 0 ||
	       memcmp(selection->boot_id, unknown, KTR_ID_BYTES) == 0 ||
	       memcmp(boot_id, unknown, KTR_ID_BYTES) == 0;
}

void ktr_control_count_unfiled(struct ktr_control *control,
			       enum ktr_unfiled_kind kind, uint64_t events)
{
	const int64_t now_ns = ktr_time_now();

	(void)ktr_atomic_cas(&control->unfiled_id, 0, (uint64_t)now_ns | 1);
	ktr_atomic_store(&control->unfiled_drops[kind].time_ns, now_ns);
	(void)ktr_atomic_fetch_add(&control->unfiled_drops[kind].count, events);
}

uint64_t ktr_ring_file_key(const char *name)
{
	uint64_t key = UINT64_MAX;
	const size_t length = strlen(name),
		     tail = sizeof(key) + strlen(KTR_RING_FILE_SUFFIX);

	if (length >= tail)
		memcpy(&key, name + length - tail, sizeof(key));
	return key;
}

/* Returns the first entry with this key, or NULL. */
static struct ktr_file_entry *file_entry_find(struct ktr_control *control,
					      uint64_t key)
{
	struct ktr_file_entry *files =
		((struct ktr_control_file *)control)->files;
	const uint32_t used = ktr_atomic_load(&control->file_entries_used);

	for (uint32_t i = 0; i < used && i < KTR_FILE_ENTRIES; i++)
		if (ktr_atomic_load(&files[i].key) == key)
			return &files[i];
	return NULL;
}

void ktr_control_enter_file(struct ktr_control *control, const char *path,
			    const struct ktr_image *image)
{
	struct ktr_file_entry *files =
		((struct ktr_control_file *)control)->files;
	uint32_t *const used = &control->file_entries_used;
	const uint64_t key = ktr_ring_file_key(path);

	if (file_entry_find(control, key) != NULL)
		return;
	for (uint32_t i = 0; i < KTR_FILE_ENTRIES; i++) {
		struct ktr_file_entry *entry = &files[i];

		if (i >= ktr_atomic_load(used)) {
			if (!ktr_os_back(entry, sizeof(*entry)))
				return;
			(void)ktr_atomic_cas(used, i, i + 1);
		}
		if (ktr_atomic_load(&entry->key) != KTR_FILE_KEY_FREE ||
		    !ktr_atomic_cas(&entry->key, KTR_FILE_KEY_FREE,
				    KTR_FILE_KEY_BUSY))
			continue;
		entry->time_ns = ktr_time_now();
		entry->pid = image->pid;
		memcpy(entry->comm, image->comm, KTR_COMM_BYTES);
		ktr_atomic_store_release(&entry->key, key);
		return;
	}
}

/* Relatives that race may each have entered the file. */
void ktr_control_forget_file(struct ktr_control *control, const char *name)
{
	const uint64_t key = ktr_ring_file_key(name);
	struct ktr_file_entry *entry;

	while ((entry = file_entry_find(control, key)) != NULL)
		(void)ktr_atomic_cas(&entry->key, key, KTR_FILE_KEY_FREE);
}

void ktr_control_wake_readers(struct ktr_control *control, bool writable)
{
	if (writable)
		(void)ktr_atomic_fetch_add(&control->wake_count, 1);
	ktr_os_wake(&control->wake_count);
}

void ktr_control_wake_filling(struct ktr_control *control, bool writable)
{
	if (ktr_atomic_load(&control->fill_wanted) == 0)
		return;
	if (writable)
		ktr_atomic_store(&control->fill_wanted, 0);
	ktr_os_wake(&control->fill_wanted);
}

void ktr_control_count_reaped(struct ktr_control *control, uint64_t unstored,
			      uint64_t unwritten)
{
	if (unstored > 0)
		ktr_control_count_unfiled(control, KTR_UNFILED_REAPED,
					  unstored);
	if (unwritten > 0) {
		ktr_atomic_store(&control->alq_reaped.time_ns, ktr_time_now());
		(void)ktr_atomic_fetch_add(&control->alq_reaped.count,
					   unwritten);
	}
}

const char *ktr_control_explain(int failure)
{
	if (failure == -EPERM)
		return "it or its control file belongs to another user; remove "
		       "it, or choose another directory";
	if (failure == -EPROTO)
		return "its file \"" KTR_CONTROL_NAME
		       "\" is not from this version of ktr; remove it, or "
		       "choose another directory";
	return strerror(-failure);
}
