/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An arena's site index, at KTR_UNIT_LIST, says which calls its processes have.
 * It has a packed list (kernel/core/site_list.h) for each ELF object that one
 * of them has loaded, and for each process the objects that it has now. Zeros
 * are an empty index, and a small program touches only its first page.
 */
#ifndef KTR_USER_SITE_INDEX_H
#define KTR_USER_SITE_INDEX_H

#include <ktr/mask.h>

#include "kernel/user/arena.h"

#define KTR_LISTED_OBJECTS 128U
#define KTR_LISTED_CHILDREN 1024U
#define KTR_OBJECT_LIST_MAX (16U << 20) /* bytes */

/* Why an index lacks something. */
enum ktr_unlisted {
	KTR_UNLISTED_NO_ROOM = 1,
	KTR_UNLISTED_OBJECTS = 2,
	KTR_UNLISTED_CHILDREN = 4,
};

struct ktr_listed_object {
	uint64_t hash;	 /* of its list */
	uint32_t offset; /* of its list, in the file */
	uint32_t bytes;	 /* written last */
};

struct ktr_listed_process {
	uint64_t lock[6]; /* see ktr_listed_take */
	uint64_t objects[KTR_LISTED_OBJECTS / 64];
	uint64_t born_ns; /* as in struct ktr_rule_subject */
	uint32_t pid;
	uint32_t ended;
};

struct ktr_site_index {
	uint32_t object_count;
	uint32_t child_count;
	uint32_t unlisted; /* enum ktr_unlisted */
	uint32_t has_own_mask;
	uint32_t mask_writes; /* the own mask holds while the count is this */
	uint32_t padding;
	/* The offset of the next list, and above it the room that is there. */
	uint64_t room;
	struct ktr_listed_process first;
	struct ktr_listed_object objects[KTR_LISTED_OBJECTS];
	struct ktr_mask own_mask; /* from KTR_MASK */
};

/* The index is followed by the first lists, and its units end with children. */
#define KTR_INDEX_OFFSET ((uint32_t)KTR_UNIT_LIST * KTR_UNIT_BYTES)
#define KTR_CHILDREN_OFFSET                          \
	((uint32_t)KTR_UNIT_FIRST * KTR_UNIT_BYTES - \
	 KTR_LISTED_CHILDREN * (uint32_t)sizeof(struct ktr_listed_process))

/*
 * The calling process, which must be in its first thread, takes an entry that
 * is `unused` or whose process is over. False if another was quicker. On Linux
 * it then holds a robust mutex, which the kernel marks at its death or exec.
 */
bool ktr_listed_take(struct ktr_listed_process *process, bool unused);
/* The first process takes its own entry so, if the calling thread can. */
void ktr_listed_take_first(struct ktr_listed_process *process);
/* True if the entry's process is known to be gone. It may be given a copy. */
bool ktr_listed_is_over(const struct ktr_listed_process *process);

#endif
