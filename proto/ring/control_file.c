/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An edit locks the control file, reads it whole, and writes back only the
 * fields that it changes, since traced programs update other fields at the same
 * time. Raising `generation` at the end makes them read the new values.
 */
#include "proto/ring/control_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "kernel/core/tunable.h"
#include "kernel/user/os.h"
#include "proto/ring/source_internal.h"

#define LOCK_PAUSE_US 1000

int ktr_directory_fail(const struct ktr_source *source, int failure,
		       struct ktr_error *error)
{
	return ktr_fail(error, failure, "ring directory %s: %s", source->path,
			ktr_control_explain(failure));
}

int ktr_control_load(const struct ktr_source *source,
		     struct ktr_control *control)
{
	bool writable;
	const int fd = ktr_control_open(source->fd, false, &writable);

	if (fd < 0 ||
	    pread(fd, control, sizeof(*control), 0) != sizeof(*control))
		memset(control, 0, sizeof(*control));
	return fd;
}

void ktr_control_peek(struct ktr_source *source, struct ktr_control *control)
{
	if (source->control_fd < 0 || source->control_gone ||
	    pread(source->control_fd, control, sizeof(*control), 0) !=
		    sizeof(*control))
		ktr_watch_control(source, control);
}

void ktr_control_put(const struct ktr_source *source, size_t offset,
		     const void *value, size_t bytes)
{
	if (source->control_fd >= 0)
		(void)!pwrite(source->control_fd, value, bytes, (off_t)offset);
}

void ktr_watch_control(struct ktr_source *source, struct ktr_control *control)
{
	int fd = -1;

	if (source->ops == &ktr_directory_ops)
		fd = ktr_control_load(source, control);
	else
		memset(control, 0, sizeof(*control));
	if (fd >= 0)
		(void)close(fd);
}

static int edit_lock(struct ktr_edit *edit, bool writable, int tries)
{
	edit->failure = 0;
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

int ktr_edit_begin(struct ktr_edit *edit, const struct ktr_source *source,
		   int tries)
{
	bool writable;

	edit->fd = ktr_control_open(source->fd, true, &writable);
	return edit->fd < 0 ? edit->fd : edit_lock(edit, writable, tries);
}

int ktr_edit_begin_file(struct ktr_edit *edit, int fd, int tries)
{
	edit->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return edit->fd < 0 ? -errno : edit_lock(edit, true, tries);
}

void ktr_edit_save(struct ktr_edit *edit, const void *field, size_t bytes)
{
	if (edit->failure == 0 &&
	    pwrite(edit->fd, field, bytes,
		   (const char *)field - (const char *)&edit->control) < 0)
		edit->failure = -errno;
}

int ktr_edit_end(struct ktr_edit *edit)
{
	edit->control.generation++;
	KTR_EDIT_SAVE(edit, generation);
	(void)flock(edit->fd, LOCK_UN);
	(void)close(edit->fd);
	return edit->failure;
}

void ktr_control_value(const struct ktr_control *control,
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

static void edit_clear(struct ktr_edit *edit)
{
	struct ktr_clear_time clearing;

	ktr_os_boot_id(clearing.boot_id);
	clearing.stamps[KTR_CLOCK_MONOTONIC] =
		ktr_os_stamp(KTR_CLOCK_MONOTONIC);
	clearing.stamps[KTR_CLOCK_CYCLES] = ktr_os_stamp(KTR_CLOCK_CYCLES);
	clearing.time_ns = ktr_os_time_ns(CLOCK_REALTIME);
	edit->control.last_clear = clearing;
	KTR_EDIT_SAVE(edit, last_clear);
	edit->control.clears++;
	KTR_EDIT_SAVE(edit, clears);
}

void ktr_edit_value(struct ktr_edit *edit, enum ktr_tunable tunable,
		    const union ktr_value *value)
{
	struct ktr_control *control = &edit->control;
	const uint32_t before = control->writes[tunable];
	const uint32_t after = before + 1 != 0 ? before + 1 : 1;

	if (tunable == KTR_TUNE_CPUMASK) {
		control->cpus = value->cpus;
		KTR_EDIT_SAVE(edit, cpus);
	} else if (tunable == KTR_TUNE_ALQ_FILE) {
		memcpy(control->alq_file, value->path,
		       sizeof(control->alq_file));
		KTR_EDIT_SAVE(edit, alq_file);
	} else {
		control->numbers[tunable] = value->number;
		KTR_EDIT_SAVE(edit, numbers[tunable]);
	}
	if (tunable == KTR_TUNE_CLEAR && value->number != 0)
		edit_clear(edit);
	control->writes[tunable] = after;
	KTR_EDIT_SAVE(edit, writes[tunable]);
}
