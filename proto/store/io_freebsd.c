/* SPDX-License-Identifier: BSD-2-Clause */
#include "proto/store/io.h"

#include <errno.h>

/* sync(2) neither waits nor reports errors. */
int ktr_io_sync_all(void *context, const char *path)
{
	(void)context;
	(void)path;
	return -ENOTSUP;
}
