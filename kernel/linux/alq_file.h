/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* ALQ's file, and the rules for which files may be one. */
#ifndef KTR_LINUX_ALQ_FILE_H
#define KTR_LINUX_ALQ_FILE_H

#include <linux/fs.h>

#include "kernel/core/text.h"

/* As the calling process. A refusal is an ERR_PTR, explained in *why. */
struct file *ktr_alq_file_open(const char *path, struct ktr_text *why);

/* Appends all of it, or nothing. Returns 0 or a negative errno. */
int ktr_alq_file_append(struct file *file, const void *data, size_t bytes);

/* Waits for the disk first. */
void ktr_alq_file_close(struct file *file);

#endif
