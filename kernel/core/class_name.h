/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These functions know the names of the built-in classes, and what a program
 * may call its own. They allocate nothing, and run in any context.
 */
#ifndef KTR_CORE_CLASS_NAME_H
#define KTR_CORE_CLASS_NAME_H

#include <ktr/mask.h>

#include "kernel/core/event.h"
#include "kernel/core/slice.h"

#define KTR_BUILT_IN_CLASSES 34

/* The name of a built-in class's bit, such as "lock", or NULL. */
const char *ktr_class_name(unsigned int bit);

/* Finds a built-in name, "all" or "none", in any letter case. */
bool ktr_class_find(struct ktr_slice name, uint64_t *bits);

/*
 * True for a letter followed by at most 30 letters, digits, underscores and
 * dashes, unless that is a built-in name or starts with KTR_.
 */
bool ktr_class_name_is_own(struct ktr_slice name);
/* Returns 0 for a name that a class may be defined with, or else -EINVAL. */
int ktr_class_name_check(const char *name, struct ktr_text *why);

/* A name in the form in which it is stored and compared. */
struct ktr_class_name {
	char text[KTR_CLASS_NAME_BYTES]; /* lower case, padded with NULs */
};

/* Gives "unnamed" for a name that ktr_class_name_is_own refuses. */
struct ktr_class_name ktr_class_name_of(struct ktr_slice name);

/* A name that ends with a NUL, or else with its KTR_CLASS_NAME_BYTES. */
struct ktr_slice ktr_class_slice(const char *name);

/*
 * The own classes of one site, in lower case and with commas between them. They
 * are sorted, so that the text is the same in every program. It starts with
 * `bytes` at 0.
 */
struct ktr_class_list {
	uint32_t bytes;
	char text[KTR_CLASS_LIST_MAX];
};

/* There is room for KTR_MASK_NAMES_MAX names, and each is kept once. */
void ktr_class_list_add(struct ktr_class_list *list, const char *name);
/* Takes the first name of a list's text. False if there is none. */
bool ktr_class_list_next(struct ktr_slice *rest, struct ktr_slice *name);
/* Checks an untrusted text, which printers then copy without escaping it. */
bool ktr_class_list_is_valid(struct ktr_slice text);

#endif
