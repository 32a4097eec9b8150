/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A ring directory as a source. The control file is opened for each use, so
 * that flock(2) excludes this process's other threads too, and is never touched
 * through a mapping, which another user could turn into SIGBUS.
 */
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernel/core/tunable.h"
#include "kernel/reader/backend.h"
#include "kernel/user/os.h"

/* 32 MiB a thread, taken only as the thread fills it. */
#define STREAMING_ENTRIES 262144
#define LOCK_TRIES 2000
#define LOCK_PAUSE_US 1000

/* The control file, locked, with a copy to change and write back by field. */
struct edit {
	int fd;
	int failure;
	struct ktr_control control;
};

#define EDIT_SAVE(edit, field) \
	edit_save(edit, &(edit)->control.field, sizeof((edit)->control.field))

static int directory_fail(const struct ktr_source *source, int failure,
			  struct ktr_error *error)
{
	return ktr_fail(error, failure, "ring directory %s: %s", source->path,
			ktr_control_explain(failure));
}

/* Returns a descriptor, or a negative errno with *control all zeros. */
static int control_load(const struct ktr_source *source,
			struct ktr_control *control)
{
	bool writable;
	const int fd = ktr_control_open(source->fd, false, &writable);

	if (fd < 0 ||
	    pread(fd, control, sizeof(*control), 0) != sizeof(*control))
		memset(control, 0, sizeof(*control));
	return fd;
}

void ktr_watch_control(struct ktr_source *source, struct ktr_control *control)
{
	int fd = -1;

	if (source->backend == &ktr_directory_backend)
		fd = control_load(source, control);
	else
		memset(control, 0, sizeof(*control));
	if (fd >= 0)
		(void)close(fd);
}

static int edit_begin(struct edit *edit, const struct ktr_source *source,
		      int tries)
{
	bool writable;

	edit->failure = 0;
	edit->fd = ktr_control_open(source->fd, true, &writable);
	if (edit->fd < 0)
		return edit->fd;
	while (writable && flock(edit->fd, LOCK_EX | LOCK_NB) != 0 &&
	       edit->failure == 0)
		edit->failure =
			--tries > 0 && usleep(LOCK_PAUSE_US) <= 0 ? 0 : -EBUSY;
	if (!writable)
		edit->failure = -EACCES;
	else if (pread(edit->fd, &edit->control, sizeof(edit->control), 0) !=
		 sizeof(edit->control))
		edit->failure = -EIO;
	if (edit->failure != 0)
		(void)close(edit->fd);
	return edit->failure;
}

static void edit_save(struct edit *edit, const void *field, size_t bytes)
{
	if (edit->failure == 0 &&
	    pwrite(edit->fd, field, bytes,
		   (const char *)field - (const char *)&edit->control) < 0)
		edit->failure = -errno;
}

/* Makes every thread look at the file again at its next event. */
static int edit_end(struct edit *edit)
{
	edit->control.generation++;
	EDIT_SAVE(edit, generation);
	(void)flock(edit->fd, LOCK_UN);
	(void)close(edit->fd);
	return edit->failure;
}

static int directory_open(struct ktr_source *source, unsigned int flags,
			  struct ktr_error *error)
{
	const bool create = (flags & KTR_SOURCE_CREATE) != 0;
	int fd;

	source->fd = ktr_directory_open(source->path, create);
	if (source->fd < 0)
		return directory_fail(source, source->fd, error);
	fd = ktr_control_open(source->fd, create, &source->writable);
	if (fd >= 0)
		(void)close(fd);
	/* Ring files that someone has copied need no control file to be read.
	 */
	return fd >= 0 || !create || fd == -EACCES || fd == -EROFS
		       ? 0
		       : directory_fail(source, fd, error);
}

static void directory_close(struct ktr_source *source)
{
	if (source->control_mapping != NULL)
		(void)munmap(source->control_mapping,
			     sizeof(struct ktr_control));
}

static void control_value(const struct ktr_control *control,
			  enum ktr_tunable tunable, union ktr_value *value)
{
	ktr_tunable_default(tunable, value);
	if (control->writes[tunable] == 0 || tunable == KTR_TUNE_CLEAR) {
		if (tunable == KTR_TUNE_ENTRIES &&
		    control->suggested_entries > value->number)
			value->number = control->suggested_entries;
	} else if (tunable == KTR_TUNE_CPUMASK) {
		value->cpus = control->cpus;
	} else if (tunable == KTR_TUNE_ALQ_FILE) {
		memcpy(value->path, control->alq_file, sizeof(value->path));
		value->path[sizeof(value->path) - 1] = '\0';
	} else {
		value->number = control->numbers[tunable];
	}
}

static int directory_get(struct ktr_source *source, enum ktr_tunable tunable,
			 union ktr_value *value, struct ktr_error *error)
{
	struct ktr_control control;
	const int fd = control_load(source, &control);

	if (fd < 0 && fd != -ENOENT)
		return directory_fail(source, fd, error);
	if (fd >= 0)
		(void)close(fd);
	control_value(&control, tunable, value);
	return 0;
}

static void edit_clear(struct edit *edit)
{
	struct ktr_clearing *clearing = &edit->control.clearing;

	ktr_os_boot_id(clearing->boot_id);
	clearing->stamps[KTR_CLOCK_MONOTONIC] =
		ktr_os_stamp(KTR_CLOCK_MONOTONIC);
	clearing->stamps[KTR_CLOCK_CYCLES] = ktr_os_stamp(KTR_CLOCK_CYCLES);
	clearing->time_ns = ktr_os_time_ns(CLOCK_REALTIME);
	EDIT_SAVE(edit, clearing);
}

static void edit_value(struct edit *edit, enum ktr_tunable tunable,
		       const union ktr_value *value)
{
	struct ktr_control *control = &edit->control;
	const uint32_t before = control->writes[tunable];
	const uint32_t after = before + 1 != 0 ? before + 1 : 1;

	if (tunable == KTR_TUNE_CPUMASK) {
		control->cpus = value->cpus;
		EDIT_SAVE(edit, cpus);
	} else if (tunable == KTR_TUNE_ALQ_FILE) {
		memcpy(control->alq_file, value->path,
		       sizeof(control->alq_file));
		EDIT_SAVE(edit, alq_file);
	} else {
		control->numbers[tunable] = value->number;
		EDIT_SAVE(edit, numbers[tunable]);
	}
	if (tunable == KTR_TUNE_CLEAR && value->number != 0)
		edit_clear(edit);
	if (tunable == KTR_TUNE_MASK) {
		control->mask_watches[after % KTR_MASK_WATCHES] = 0;
		EDIT_SAVE(edit, mask_watches[after % KTR_MASK_WATCHES]);
		control->mask_watches[before % KTR_MASK_WATCHES] = UINT64_MAX;
		EDIT_SAVE(edit, mask_watches[before % KTR_MASK_WATCHES]);
	}
	control->writes[tunable] = after;
	EDIT_SAVE(edit, writes[tunable]);
}

static int directory_set(struct ktr_source *source, enum ktr_tunable tunable,
			 const union ktr_value *value, unsigned int flags,
			 struct ktr_error *error)
{
	struct edit edit;
	int status = edit_begin(&edit, source, LOCK_TRIES);

	if (status != 0)
		return directory_fail(source, status, error);
	if ((flags & KTR_TUNE_SUGGEST) == 0) {
		edit_value(&edit, tunable, value);
	} else if (tunable == KTR_TUNE_ENTRIES) {
		edit.control.suggested_entries = (uint32_t)value->number;
		EDIT_SAVE(&edit, suggested_entries);
	}
	status = edit_end(&edit);
	return status == 0 ? 0 : directory_fail(source, status, error);
}

/* Advances the bell without the lock: a ring that it undoes woke everyone too.
 */
static void directory_wake(struct ktr_source *source)
{
	const struct ktr_control *mapping =
		__atomic_load_n(&source->control_mapping, __ATOMIC_ACQUIRE);
	struct edit edit = { 0 };

	edit.fd = control_load(source, &edit.control);
	if (edit.fd >= 0) {
		edit.control.bell++;
		EDIT_SAVE(&edit, bell);
		(void)close(edit.fd);
	}
	if (mapping != NULL)
		ktr_os_wake(&mapping->bell);
}

static int directory_log(struct ktr_source *source, uint64_t classes,
			 const char *text, bool *recorded,
			 struct ktr_error *error)
{
	struct ktr_control control;
	union ktr_value mask, cpus;

	ktr_watch_control(source, &control);
	control_value(&control, KTR_TUNE_MASK, &mask);
	control_value(&control, KTR_TUNE_CPUMASK, &cpus);
	*recorded = (mask.number & classes) != 0 &&
		    ktr_cpumask_has(&cpus.cpus, ktr_os_cpu());
	return *recorded ? ktr_marker_record(source->path, classes, text, error)
			 : 0;
}

static bool directory_arm(struct ktr_source *source, bool afresh)
{
	struct edit edit;
	int fd = control_load(source, &edit.control);

	if (fd < 0)
		return false;
	source->bell = edit.control.bell;
	if (source->control_mapping == NULL) {
		void *mapping = mmap(NULL, sizeof(edit.control), PROT_READ,
				     MAP_SHARED, fd, 0);

		if (mapping != MAP_FAILED)
			__atomic_store_n(&source->control_mapping, mapping,
					 __ATOMIC_RELEASE);
	}
	(void)close(fd);
	return source->control_mapping != NULL &&
	       (!afresh ||
		(edit_begin(&edit, source, 1) == 0 && edit_end(&edit) == 0));
}

static void directory_wait(struct ktr_source *source, uint32_t timeout_ms)
{
	ktr_os_wait(&source->control_mapping->bell, source->bell,
		    timeout_ms * 1000);
}

const struct ktr_backend ktr_directory_backend = {
	.kind = KTR_SOURCE_DIRECTORY,
	.open = directory_open,
	.close = directory_close,
	.get = directory_get,
	.set = directory_set,
	.log = directory_log,
	.arm = directory_arm,
	.wait = directory_wait,
	.wake = directory_wake,
	.streaming_entries = STREAMING_ENTRIES,
};
