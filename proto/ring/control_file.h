/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions read and change a ring directory's control file. The file is
 * opened for each use, so that flock(2) excludes this process's other threads
 * too. It is never accessed through a mapping, because another user could
 * truncate it and cause SIGBUS.
 */
#ifndef KTR_RING_CONTROL_FILE_H
#define KTR_RING_CONTROL_FILE_H

#include "proto/ring/watch.h"

/* The usual number of tries for the lock, which are a millisecond apart. */
#define KTR_EDIT_TRIES 2000

/* The control file, locked, with a copy to change and write back by field. */
struct ktr_edit {
	int fd;
	int failure;
	struct ktr_control control;
};

#define KTR_EDIT_SAVE(edit, field)                  \
	ktr_edit_save(edit, &(edit)->control.field, \
		      sizeof((edit)->control.field))

/*
 * Reads the control file. Returns its descriptor, or a negative errno with
 * *control all zeros.
 */
int ktr_control_load(const struct ktr_source *source,
		     struct ktr_control *control);
/* As ktr_watch_control, but cheaper. Only the draining thread may call it. */
void ktr_control_peek(struct ktr_source *source, struct ktr_control *control);
/*
 * Writes a field that is no tunable, without the lock. Only the draining thread
 * may call it.
 */
void ktr_control_put(const struct ktr_source *source, size_t offset,
		     const void *value, size_t bytes);
/*
 * A tunable's value in this directory: its default, unless it has been set.
 * This and ktr_edit_value are not for the mask, which selection.h handles.
 */
void ktr_control_value(const struct ktr_control *control,
		       enum ktr_tunable tunable, union ktr_value *value);

/* Locks and reads the control file. Call ktr_edit_end unless this fails. */
int ktr_edit_begin(struct ktr_edit *edit, const struct ktr_source *source,
		   int tries);
/* The same for a control file that is open, but may have lost its name. */
int ktr_edit_begin_file(struct ktr_edit *edit, int fd, int tries);
void ktr_edit_save(struct ktr_edit *edit, const void *field, size_t bytes);
void ktr_edit_value(struct ktr_edit *edit, enum ktr_tunable tunable,
		    const union ktr_value *value);
/*
 * Unlocks the file, and makes every traced thread read it again at its next
 * event. Returns the edit's first failure.
 */
int ktr_edit_end(struct ktr_edit *edit);

/* Explains a failure of the functions above, naming the directory. */
int ktr_directory_fail(const struct ktr_source *source, int failure,
		       struct ktr_error *error);

#endif
