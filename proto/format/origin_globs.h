/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A list of origins as a configuration or a request gives it: globs that ignore
 * letter case, separated by commas or blanks.
 */
#ifndef KTR_FORMAT_ORIGIN_GLOBS_H
#define KTR_FORMAT_ORIGIN_GLOBS_H

#include <stdbool.h>
#include <stddef.h>

#include "proto/util/error.h"

size_t ktr_origin_globs_count(const char *globs);
bool ktr_origin_globs_match(const char *globs, const char *origin);

/*
 * True if `globs` has "*", or has each glob of `others` as it is written, and
 * so surely matches all that they match.
 */
bool ktr_origin_globs_include(const char *globs, const char *others);

/*
 * Refuses a list that is empty or that may not mean what its author thought,
 * such as "web *" or "*, !db1", both of which would match every origin.
 */
int ktr_origin_globs_check(const char *globs, struct ktr_error *error);

#endif
