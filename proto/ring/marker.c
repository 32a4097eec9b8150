/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A marker is a stream of one event. This file creates a ring file as a traced
 * program would, records the event, and marks the stream as ended.
 */
#include "proto/ring/marker.h"

#include <sys/mman.h>
#include <unistd.h>

#include "kernel/core/class_name.h"
#include "kernel/core/tunable.h"
#include "kernel/user/os.h"
#include "kernel/user/reap.h"
#include "kernel/user/writer_slot.h"

static bool marker_write(struct ktr_ringfile *file,
			 const struct ktr_control *control,
			 const struct ktr_mask *classes, const char *text)
{
	const bool alq = control->numbers[KTR_TUNE_ALQ_ENABLE] != 0;
	struct ktr_class_list own = { 0 };
	struct ktr_site_key key = { .classes = classes->bits,
				    .file = KTR_MARKER_FILE,
				    .format = "%s",
				    .nargs = 1 };
	const uint64_t argument = (uintptr_t)text;
	struct ktr_record record = { .args = &argument,
				     .nargs = 1,
				     .cpu = (uint16_t)ktr_os_cpu() };
	struct ktr_writer_slot *slot = ktr_writer_slot_take(
		file,
		(struct ktr_writer_slot_size){ .entries = 1, .alq = alq });
	union ktr_value entries;

	for (uint32_t i = 0; i < ktr_marker_own_count(classes); i++)
		ktr_class_list_add(&own, classes->names[i]);
	key.own_classes = (struct ktr_slice){ own.text, own.bytes };
	errno = ENOSPC;
	if (slot == NULL || !ktr_site_intern(&file->sites, &key, &record.plan))
		return false;
	ktr_tunable_default(KTR_TUNE_ENTRIES, &entries);
	slot->stream->image->entries = (uint32_t)entries.number;
	ktr_ring_mark_cleared(&slot->ring, control->clears);
	ktr_writer_slot_record(file, slot, &record);
	slot->stream->image->end_cause = KTR_END_CAUSE_EXIT;
	ktr_atomic_store_release(&slot->stream->image->ended, 1);
	return true;
}

/*
 * Does what a traced program does after it creates a ring file: enters it, if
 * it is not NULL, removes dead files beyond the cap, and wakes the readers.
 */
static void marker_announce(const char *path, const struct ktr_arena *arena)
{
	const int directory = ktr_directory_open(path, false);
	bool writable = false;
	const int fd = directory >= 0
			       ? ktr_control_open(directory, false, &writable)
			       : -1;
	struct ktr_control *control = MAP_FAILED;

	if (fd >= 0) {
		control = mmap(NULL, sizeof(struct ktr_control_file),
			       PROT_READ | (writable ? PROT_WRITE : 0),
			       MAP_SHARED, fd, 0);
		(void)close(fd);
	}
	if (directory >= 0)
		(void)close(directory);
	if (control == MAP_FAILED)
		return;
	if (writable && arena != NULL)
		ktr_control_enter_file(control, arena->path, arena->first);
	if (writable) {
		ktr_reap(path, control, true);
		(void)ktr_atomic_fetch_add(&control->wakings, 1);
	}
	ktr_control_wake_readers(control, writable);
	(void)munmap(control, sizeof(struct ktr_control_file));
}

int ktr_marker_record(const char *directory, const struct ktr_control *control,
		      const struct ktr_mask *classes, const char *text,
		      struct ktr_error *error)
{
	struct ktr_ringfile *file = ktr_ringfile_create(directory, NULL, 0);
	int result = 0;

	if (file == NULL || !marker_write(file, control, classes, text))
		result = ktr_fail_errno(error, "cannot record a marker in %s",
					directory);
	if (file != NULL && result != 0)
		(void)unlink(file->arena.path);
	/* The file is still locked, so no reader removes it before its entry.
	 */
	marker_announce(directory,
			file != NULL && result == 0 ? &file->arena : NULL);
	if (file != NULL)
		ktr_ringfile_close(file);
	return result;
}
