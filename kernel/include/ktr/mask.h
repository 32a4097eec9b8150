/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A mask is a choice of classes. It holds a program's own classes by name,
 * because a bit means something only within one process or kernel.
 */
#ifndef KTR_MASK_H
#define KTR_MASK_H

#include <ktr/types.h>

#define KTR_CLASS_NAME_BYTES 32
#define KTR_MASK_NAMES_MAX 30
/* In a mask, every own class. In a stored site, the mark of having some. */
#define KTR_MASK_OWN (1ULL << 63)

/*
 * The names are the own classes that differ from the bit KTR_MASK_OWN. So
 * "cache" is 0 and that name, and "all,-cache" is every bit and that name.
 */
struct ktr_mask {
	uint64_t bits;
	uint32_t count;
	uint32_t padding;
	char names[KTR_MASK_NAMES_MAX][KTR_CLASS_NAME_BYTES]; /* lower case */
};

#endif
