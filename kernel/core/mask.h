/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These functions compare class masks, and convert them to and from text. The
 * ports and the tools share them, so a mask is spelled the same way everywhere.
 * They allocate nothing, and are safe on a mask that holds garbage. Those that
 * change a mask keep a copy of it on the stack.
 */
#ifndef KTR_CORE_MASK_H
#define KTR_CORE_MASK_H

#include <ktr/class.h>

#include "kernel/core/class_name.h"

/* Each of these holds the longest text of its kind, and a NUL. */
#define KTR_BITS_TEXT_BYTES 256
#define KTR_CLASSES_TEXT_BYTES (KTR_BITS_TEXT_BYTES + KTR_CLASS_LIST_MAX)
#define KTR_MASK_TEXT_BYTES 1400
#define KTR_WHY_BYTES 448 /* a reason for refusing a value */

/* Marks a name as a program's own, however much it looks like a built-in. */
#define KTR_OWN_PREFIX "own:"

/* The number of names, and one of them. */
uint32_t ktr_mask_count(const struct ktr_mask *mask);
struct ktr_class_name ktr_mask_name(const struct ktr_mask *mask,
				    uint32_t index);

/* True if the own class with this name, in any letter case, is on. */
bool ktr_mask_has_name(const struct ktr_mask *mask, const char *name);
/* True if any of a stored site's classes, or of its own classes, is on. */
bool ktr_mask_takes(const struct ktr_mask *mask, uint64_t classes,
		    struct ktr_slice own);
/* The bits, with KTR_MASK_OWN if any own class is on. 0 for an empty mask. */
uint64_t ktr_mask_gate(const struct ktr_mask *mask);

bool ktr_mask_is_all(const struct ktr_mask *mask);
/* True if `mask` has every class of `part`. */
bool ktr_mask_covers(const struct ktr_mask *mask, const struct ktr_mask *part);
bool ktr_mask_equal(const struct ktr_mask *a, const struct ktr_mask *b);
bool ktr_mask_overlaps(const struct ktr_mask *a, const struct ktr_mask *b);

/* These return false, and change nothing, if there would be too many names. */
bool ktr_mask_add(struct ktr_mask *mask, const struct ktr_mask *more);
bool ktr_mask_remove(struct ktr_mask *mask, const struct ktr_mask *less);

/* Returns 0 for a mask that the parser could have made, or else -EINVAL. */
int ktr_mask_check(const struct ktr_mask *mask, struct ktr_text *why);

/*
 * Takes numbers and names, in any case, joined by commas, bars or blanks:
 * "0x1208", "(KTR_LOCK|KTR_INTR)", "none", "all,-sched", "net,cache". A name
 * that is not built in is an own class, but one that looks like a misspelt
 * built-in needs KTR_OWN_PREFIX. Returns 0, or -EINVAL with cause and remedy in
 * *why and *mask unchanged.
 */
int ktr_mask_parse(const char *text, size_t bytes, struct ktr_mask *mask,
		   struct ktr_text *why);

/* Says whether some program has a class with this lower-case name. */
struct ktr_known_classes {
	bool (*has)(void *context, const char *name);
	void *context;
};

/* The same, but asks `known` before it calls a name a misspelling. */
int ktr_mask_parse_known(const char *text, size_t bytes,
			 const struct ktr_known_classes *known,
			 struct ktr_mask *mask, struct ktr_text *why);

/* Appends a text that ktr_mask_parse takes back, such as "all,-cache". */
void ktr_mask_print(const struct ktr_mask *mask, struct ktr_text *out);
/* Appends "none", "all" or a list such as "lock,intr,0x400000000". */
void ktr_bits_print(uint64_t bits, struct ktr_text *out);
/* Appends a stored site's classes and own classes, such as "net,cache". */
void ktr_classes_print(uint64_t classes, struct ktr_slice own,
		       struct ktr_text *out);

/*
 * True, with a warning in *why, if a mask's gate asks by name for classes that
 * are not in `compile`. A mask made from "all" asks only for whatever there is.
 */
bool ktr_mask_warn(uint64_t gate, uint64_t compile, struct ktr_text *why);

#endif
