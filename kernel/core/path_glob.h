/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This function says whether a glob names a source file. Filters and rules
 * share it, so that --site means the same in both.
 */
#ifndef KTR_CORE_PATH_GLOB_H
#define KTR_CORE_PATH_GLOB_H

#include "port.h"

/*
 * True if the glob matches the whole path, or all that follows one of its
 * slashes. The syntax is that of fnmatch(3) with FNM_PATHNAME, in the C locale.
 */
bool ktr_path_matches(const char *glob, size_t glob_bytes, const char *path,
		      size_t path_bytes);

#endif
