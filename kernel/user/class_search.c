/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file looks for the marker of KTR_CLASS_DEFINE in the initialised data of
 * each loaded object. A class's marker and name need no relocation, so they are
 * there before that object's constructors have run.
 */
#include "kernel/user/class_search.h"

#include <link.h>

#include <ktr/site.h>

/* The search crosses other variables, and the padding between them. */
static __attribute__((no_sanitize_address, no_sanitize_thread)) bool
data_has_class(uintptr_t at, uintptr_t end, const char *name)
{
	typedef uint64_t __attribute__((may_alias)) any_word;

	for (at = (at + 7) & ~(uintptr_t)7;
	     at + sizeof(struct ktr_class) <= end; at += 8) {
		const volatile char *text =
			(const char *)(at + offsetof(struct ktr_class, name));
		char found[KTR_CLASS_NAME_BYTES];

		if (*(const any_word *)(at +
					offsetof(struct ktr_class, marker)) !=
		    KTR_CLASS_MARKER)
			continue;
		for (size_t i = 0; i < sizeof(found); i++)
			found[i] = text[i];
		if (ktr_slice_is(ktr_class_slice(found), name))
			return true;
	}
	return false;
}

static int search_object(struct dl_phdr_info *object, size_t bytes, void *name)
{
	(void)bytes;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const uintptr_t start =
			object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;

		if (object->dlpi_phdr[i].p_type == PT_LOAD &&
		    (object->dlpi_phdr[i].p_flags & PF_W) != 0 &&
		    data_has_class(start, start + object->dlpi_phdr[i].p_filesz,
				   name))
			return 1;
	}
	return 0;
}

static bool is_loaded(void *context, const char *name)
{
	(void)context;
	return dl_iterate_phdr(search_object, (void *)name) != 0;
}

const struct ktr_known_classes ktr_loaded_classes = { is_loaded, NULL };
