/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl log" records a marker in a ring directory through this function,
 * because a directory has no ring that another process could write to.
 */
#ifndef KTR_RING_MARKER_H
#define KTR_RING_MARKER_H

#include "kernel/user/control.h"
#include "proto/util/error.h"

#define KTR_MARKER_FILE "marker" /* of a marker's site */

/* The names in a mask that has every other own class are those that it lacks.
 */
static inline uint32_t ktr_marker_own_count(const struct ktr_mask *classes)
{
	return (classes->bits & KTR_MASK_OWN) != 0 ? 0 : classes->count;
}

/* Records a marker in a ring file of its own. */
int ktr_marker_record(const char *directory, const struct ktr_control *control,
		      const struct ktr_mask *classes, const char *text,
		      struct ktr_error *error);

#endif
