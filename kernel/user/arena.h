/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An arena is the ring file of a process and of all that it forks. It is made
 * and mapped when the library loads, and is sparse. Afterwards its writers need
 * no descriptor, no path and no privilege: they claim parts of it by
 * compare-and-swap. Whatever needs a system call is left to readers.
 *
 * The file is an array of units:
 *
 *	0	the first process's image and ring states, then the site index
 *	GUARD	never used; it stops mlockall from filling the rest
 *	OWNERS	a 32-bit word for each unit, which says whose it is
 *	SITES	the site table, which all the images share
 *	LIST	the index of every call of its processes (site_index.h)
 *	FIRST	rings, longer lists of calls, and the images of descendants
 *
 * A descendant's image owns itself: its owner word is its own unit's number.
 */
#ifndef KTR_USER_ARENA_H
#define KTR_USER_ARENA_H

#include "kernel/user/control.h"

/* A unit is a multiple of any page size. */
#define KTR_UNIT_BYTES 65536U
#define KTR_UNIT_BLOCKS (KTR_UNIT_BYTES / KTR_BLOCK_BYTES)
#define KTR_UNITS_MAX 65536U
#define KTR_SITE_TABLE_BYTES (4U << 20)
#define KTR_SITE_SLOTS 8192U
#define KTR_IMAGE_UNITS 9U /* for a header and KTR_RINGS_MAX states */

enum ktr_arena_place {
	KTR_UNIT_GUARD = KTR_IMAGE_UNITS,
	KTR_UNIT_OWNERS,
	KTR_UNIT_SITES = KTR_UNIT_OWNERS +
			 KTR_UNITS_MAX * sizeof(uint32_t) / KTR_UNIT_BYTES,
	KTR_UNIT_LIST = KTR_UNIT_SITES + KTR_SITE_TABLE_BYTES / KTR_UNIT_BYTES,
	KTR_UNIT_FIRST = KTR_UNIT_LIST + 2,
};

enum ktr_arena_owner {
	KTR_OWNER_NONE = 0,
	KTR_OWNER_FIRST_IMAGE = 1,
	KTR_OWNER_READER = 2, /* which frees the memory, and then the unit */
	KTR_OWNER_LIST = 3,   /* lists of calls, which stay */
};

/*
 * Where mlockall would fill the whole file, it has only this many units once a
 * class is on, and a reader adds more when they run out.
 */
#define KTR_UNITS_UNGUARDED 1024U

static inline uint64_t ktr_unit_offset(uint32_t unit)
{
	return (uint64_t)unit * KTR_UNIT_BYTES;
}

/* One process's mapping of an arena. Nothing in the file is trusted. */
struct ktr_arena {
	struct ktr_image *first; /* the start of the mapping, or NULL */
	uint32_t *owners;
	uint32_t units; /* that are mapped */
	int lock_fd;	/* where a mapping does not keep the lock; else -1 */
	char path[KTR_DIR_BYTES + 64];
};

static inline void *ktr_arena_unit(const struct ktr_arena *arena, uint32_t unit)
{
	return (char *)arena->first + (size_t)ktr_unit_offset(unit);
}

/*
 * Makes and maps a file, whose first header is still blank. `ring_blocks` is
 * the size of the rings that are expected at once, or 0. Returns 0 or a
 * negative errno.
 */
int ktr_arena_create(struct ktr_arena *arena, const char *directory,
		     uint32_t ring_blocks);
void ktr_arena_close(struct ktr_arena *arena);

/* Lengthens a file that started small, if its path still leads to it. */
void ktr_arena_lengthen(struct ktr_arena *arena, uint32_t units);
/* The same for whoever has it open. 0 asks for the size fit for tracing. */
void ktr_arena_lengthen_file(int fd, uint32_t units);

/* The units that a process may map under this RLIMIT_AS. */
uint32_t ktr_arena_units_allowed(uint64_t address_bytes);
/* Unmaps the unused units from `units` on. Returns how many were mapped. */
uint32_t ktr_arena_shrink(struct ktr_arena *arena, uint32_t units);
void ktr_arena_regrow(struct ktr_arena *arena, uint32_t units);

/*
 * Maps the file anew for `to`, and leaves `from` with zeroed private memory in
 * place of the units that have been used. False if nothing has changed.
 */
bool ktr_arena_move(struct ktr_arena *from, struct ktr_arena *to);

/* The rest is async-signal-safe and lock-free, and may change errno. */

/* The units that this process can use. */
uint32_t ktr_arena_units(const struct ktr_arena *arena);

/*
 * Claims consecutive units below `limit`, and returns the first, or 0. With
 * KTR_OWNER_NONE they own themselves. They may hold anything, and may have no
 * memory.
 */
uint32_t ktr_arena_claim(struct ktr_arena *arena, uint32_t owner,
			 uint32_t count, uint32_t limit);
/* Gives units to KTR_OWNER_NONE or KTR_OWNER_READER. */
void ktr_arena_give(struct ktr_arena *arena, uint32_t first, uint32_t count,
		    enum ktr_arena_owner owner);

/*
 * Frees the images of dead descendants that have had `kept` younger ones, and
 * counts their unstored events in a writable control file.
 */
void ktr_arena_reap(struct ktr_arena *arena, uint32_t kept,
		    struct ktr_control *control);

#endif
