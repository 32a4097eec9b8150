/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions find a source's images, and sleep until the images have
 * something new. The drain and the ALQ writer are built on them.
 */
#ifndef KTR_RING_WATCH_H
#define KTR_RING_WATCH_H

#include "kernel/user/control.h"
#include "proto/ring/source.h"

/*
 * Calls `visit` with each image's name and returns 1, or returns 0 at once if
 * the names are as at the last call and `force` is false.
 */
int ktr_watch_list(struct ktr_source *source, bool force,
		   void (*visit)(void *context, const char *name),
		   void *context);

/* A descriptor for ktr_image_open, or a negative errno. */
int ktr_watch_open(struct ktr_source *source, const char *name, bool writing);

/* What a name in a ring directory stands for. */
struct ktr_watch_file {
	uint64_t inode;
	int64_t mtime_ns;
	uint64_t bytes; /* of memory or disk that it takes */
};

/* Fails with -ENOTSUP for any other source. */
int ktr_watch_identify(const struct ktr_source *source, const char *name,
		       struct ktr_watch_file *file);

/* Removes this file. Another that has taken its name stays, maybe renamed. */
void ktr_watch_remove(struct ktr_source *source, const char *name,
		      const struct ktr_watch_file *file);

/*
 * Tells traced programs that this reader removes the files of dead ones, so
 * that they need not.
 */
void ktr_watch_claim_files(struct ktr_source *source);

/*
 * Call this now and then. Once the directory or its control file has been
 * removed, it moves the source to the new one and returns true. With
 * `owns_files` it creates them itself, with the old masks and size.
 */
bool ktr_watch_renew(struct ktr_source *source, bool owns_files);

/*
 * Says that this process has just searched for removed control files in vain,
 * so that a change of the mask or the rules need not read every process's
 * mappings.
 */
void ktr_watch_skip_forerunners(struct ktr_source *source, bool skip);

/* Copies a directory's control file. For any other source it gives zeros. */
void ktr_watch_control(struct ktr_source *source, struct ktr_control *control);

/*
 * To sleep: arm, read the images, and if they held nothing new, wait.
 * `after_events` says that events have come since it was last armed. If arming
 * fails, the reader must poll. Any thread may wake it.
 */
bool ktr_watch_arm(struct ktr_source *source, bool after_events);
void ktr_watch_wait(struct ktr_source *source, uint32_t timeout_ms);
void ktr_watch_wake(struct ktr_source *source);

/*
 * Arms a kernel so that background events, which reading the kernel itself
 * causes, do not end a wait. Returns true if nothing else has been recorded
 * since the last call, and always false for other sources. A later
 * ktr_watch_arm replaces it.
 */
bool ktr_watch_arm_lazily(struct ktr_source *source);

#endif
