/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These functions know the names, types and ranges of debug.ktr.*. Every port
 * and tool uses them, so a value is accepted or refused in the same words
 * everywhere.
 */
#ifndef KTR_CORE_TUNABLE_H
#define KTR_CORE_TUNABLE_H

#include <ktr/device.h>

#include "kernel/core/cpumask.h"
#include "kernel/core/mask.h"
#include "kernel/core/text.h"

#define KTR_TUNABLE_PREFIX "debug.ktr."

/* The name without "debug.ktr.". */
const char *ktr_tunable_name(enum ktr_tunable tunable);
/* A build without KTR_ALQ lacks the alq_* tunables, which come last. */
bool ktr_tunable_exists(enum ktr_tunable tunable);
/*
 * Looks up a name, with or without its prefix. Returns the enum ktr_tunable, or
 * -ENOENT.
 */
int ktr_tunable_find(const char *name, size_t bytes);
bool ktr_tunable_writable(enum ktr_tunable tunable);

/* The starting value, from the build options. */
void ktr_tunable_default(enum ktr_tunable tunable, union ktr_value *value);

/*
 * ktr_tunable_parse and ktr_tunable_check are for a value about to be set, so
 * they refuse a read-only tunable. They return 0, or a negative errno with
 * cause and remedy in *why; naming the tunable is left to the caller. A refusal
 * leaves *value unchanged.
 */
int ktr_tunable_parse(enum ktr_tunable tunable, const char *text, size_t bytes,
		      union ktr_value *value, struct ktr_text *why);
int ktr_tunable_check(enum ktr_tunable tunable, const union ktr_value *value,
		      struct ktr_text *why);

/*
 * Appends the value in a form that ktr_tunable_parse takes back. A mask is a
 * decimal number, as on FreeBSD, unless it names own classes.
 */
void ktr_tunable_print(enum ktr_tunable tunable, const union ktr_value *value,
		       struct ktr_text *out);

#endif
