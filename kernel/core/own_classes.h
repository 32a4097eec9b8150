/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A call whose class is chosen at run time has only bits, so a process or a
 * kernel gives each of its own classes one. This table turns them back into
 * names, which are all that leaves the recorder. It keeps its own copies, so
 * code that is loaded again gets the same bits. Its functions take no lock.
 */
#ifndef KTR_CORE_OWN_CLASSES_H
#define KTR_CORE_OWN_CLASSES_H

#include "kernel/core/class_name.h"
#include "kernel/core/mask.h"
#include "kernel/core/site.h"

/* Bits 62 down to 34. The later classes share KTR_MASK_OWN. */
#define KTR_OWN_CLASSES_MAX 29

struct ktr_own_classes {
	uint64_t held; /* the bits that have been given out */
	uint32_t claimed;
	char names[KTR_OWN_CLASSES_MAX][KTR_CLASS_NAME_BYTES];
};

/* The name of a site's class, if that is exactly one own class; or NULL. */
static inline const char *ktr_site_own_name(const struct ktr_site *site)
{
	const struct ktr_class *own =
		(const struct ktr_class *)(uintptr_t)site->own_class;

	return own != NULL ? own->name : NULL;
}

/* Returns a name's bit, or KTR_MASK_OWN if the table is full. */
uint64_t ktr_own_classes_add(struct ktr_own_classes *table, const char *name);

/*
 * Returns those of `classes` that a mask has. The classes that share a bit have
 * no name to look up, so `in_doubt` answers for them if the mask has names.
 * The table may be NULL.
 */
uint64_t ktr_own_classes_in(const struct ktr_own_classes *table,
			    uint64_t classes, const struct ktr_mask *mask,
			    bool in_doubt);

/* Replaces the own bits of a site's key with names, which are kept in *list. */
void ktr_own_classes_name(const struct ktr_own_classes *table,
			  const struct ktr_site *site, struct ktr_site_key *key,
			  struct ktr_class_list *list);

#endif
