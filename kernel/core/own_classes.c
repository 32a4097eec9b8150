/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A name is written before its bit appears in `held`. Two callers that race to
 * add one name get two bits, which does no harm, since both lead to that name.
 */
#include "kernel/core/own_classes.h"

#define UNNAMED "unnamed"

/* Bits are given from the top, because programs use low ones as numbers. */
static uint64_t bit_of(uint32_t index)
{
	return KTR_MASK_OWN >> (index + 1);
}

static uint64_t hold(struct ktr_own_classes *table, uint64_t bit)
{
	uint64_t held;

	do
		held = ktr_atomic_load(&table->held);
	while (!ktr_atomic_cas(&table->held, held, held | bit));
	return bit;
}

uint64_t ktr_own_classes_add(struct ktr_own_classes *table, const char *name)
{
	/* Pairs with the compare-and-swap in hold, as do the loads below. */
	const uint64_t held = ktr_atomic_load_acquire(&table->held);
	const struct ktr_class_name kept =
		ktr_class_name_of(ktr_class_slice(name));
	uint32_t index;

	for (index = 0; index < KTR_OWN_CLASSES_MAX; index++)
		if ((held & bit_of(index)) != 0 &&
		    memcmp(table->names[index], kept.text, sizeof(kept.text)) ==
			    0)
			return bit_of(index);
	do {
		index = ktr_atomic_load(&table->claimed);
		if (index == KTR_OWN_CLASSES_MAX)
			return hold(table, KTR_MASK_OWN);
	} while (!ktr_atomic_cas(&table->claimed, index, index + 1));
	memcpy(table->names[index], kept.text, sizeof(kept.text));
	return hold(table, bit_of(index));
}

uint64_t ktr_own_classes_in(const struct ktr_own_classes *table,
			    uint64_t classes, const struct ktr_mask *mask,
			    bool in_doubt)
{
	const uint64_t own =
		table != NULL ? classes & ktr_atomic_load_acquire(&table->held)
			      : 0;
	uint64_t found = classes & ~own & mask->bits;

	for (uint32_t i = 0; own != 0 && i < KTR_OWN_CLASSES_MAX; i++)
		if ((own & bit_of(i)) != 0 &&
		    ktr_mask_has_name(mask, table->names[i]))
			found |= bit_of(i);
	if (mask->count != 0 ? in_doubt : (mask->bits & KTR_MASK_OWN) != 0)
		found |= own & KTR_MASK_OWN;
	return found;
}

void ktr_own_classes_name(const struct ktr_own_classes *table,
			  const struct ktr_site *site, struct ktr_site_key *key,
			  struct ktr_class_list *list)
{
	const uint64_t own =
		site->own_class != NULL
			? 0
			: key->classes & ktr_atomic_load_acquire(&table->held);

	list->bytes = 0;
	if (site->own_class != NULL)
		ktr_class_list_add(list, ktr_site_own_name(site));
	for (uint32_t i = 0; i < KTR_OWN_CLASSES_MAX; i++)
		if ((own & bit_of(i)) != 0)
			ktr_class_list_add(list, table->names[i]);
	if ((own & KTR_MASK_OWN) != 0)
		ktr_class_list_add(list, UNNAMED);
	key->classes &= ~own;
	key->own_classes = (struct ktr_slice){ list->text, list->bytes };
}
