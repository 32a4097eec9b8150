/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The processes of an arena share its index without a lock. An object's list is
 * written once, and is found again by its hash, so neither forking nor loading
 * a plugin again takes more memory. Nothing that is read back is trusted.
 */
#include "kernel/user/publish.h"

#include "kernel/core/site_list.h"
#include "kernel/user/os.h"
#include "kernel/user/process_state.h"
#include "kernel/user/site_index.h"
#include "kernel/user/stack_os.h"
#include "kernel/user/tunables.h"

/* An object's word is 0, this, or this plus 1 plus its place in the index. */
#define WORD_UNLISTED 1U

/* This process's entry in the index, as an offset in the file; or 0. */
static uint32_t own_offset;
static bool started;
/* How many of the loaded objects have each list. */
static uint32_t users[KTR_LISTED_OBJECTS];

/* Returns NULL if there is no index. The arena can move, or be cut short. */
static void *arena_at(uint32_t offset)
{
	struct ktr_ringfile *file = started ? ktr_process_file() : NULL;

	return file != NULL && offset != 0 ? (char *)file->arena.first + offset
					   : NULL;
}

static void note_unlisted(struct ktr_site_index *index, enum ktr_unlisted why)
{
	(void)__atomic_fetch_or(&index->unlisted, why, __ATOMIC_RELAXED);
}

static void show_objects(void)
{
	struct ktr_listed_process *own = arena_at(own_offset);
	uint64_t objects[KTR_LISTED_OBJECTS / 64] = { 0 };

	for (uint32_t i = 0; i < KTR_LISTED_OBJECTS; i++)
		objects[i / 64] |= (uint64_t)(ktr_atomic_load(&users[i]) > 0)
				   << i % 64;
	for (uint32_t i = 0; own != NULL && i < KTR_LISTED_OBJECTS / 64; i++)
		ktr_atomic_store(&own->objects[i], objects[i]);
}

static void show_process(uint32_t offset)
{
	struct ktr_listed_process *own = arena_at(offset);

	own_offset = offset;
	if (own == NULL)
		return;
	show_objects();
	own->born_ns = ktr_process_state.born_ns;
	own->ended = 0;
	ktr_atomic_store_release(&own->pid, ktr_process_state.pid);
}

void ktr_publish_start(void)
{
	const uint32_t lists = KTR_INDEX_OFFSET + sizeof(struct ktr_site_index);
	const struct ktr_mask *own_mask;
	struct ktr_site_index *index;

	started = true;
	index = arena_at(KTR_INDEX_OFFSET);
	started = index != NULL && ktr_os_back(index, sizeof(*index));
	if (!started)
		return;
	index->room = (uint64_t)(KTR_CHILDREN_OFFSET - lists) << 32 | lists;
	own_mask = ktr_tunables_own_mask(&index->mask_writes);
	if (own_mask != NULL)
		index->own_mask = *own_mask;
	index->has_own_mask = own_mask != NULL;
	show_process(KTR_INDEX_OFFSET + offsetof(struct ktr_site_index, first));
}

/*
 * Until the first process forks, the file's flock(2) shows whether it lives. If
 * only its other threads fork, it counts as alive for as long as its children.
 */
void ktr_publish_before_fork(void)
{
	struct ktr_listed_process *own = arena_at(own_offset);

	if (own != NULL && own_offset < KTR_CHILDREN_OFFSET)
		ktr_listed_take_first(own);
}

static uint32_t child_offset(uint32_t number)
{
	return KTR_CHILDREN_OFFSET +
	       number * (uint32_t)sizeof(struct ktr_listed_process);
}

/* Short-lived children are the newest, so the search starts from there. */
static uint32_t child_take(struct ktr_site_index *index)
{
	char *const file = (char *)index - (size_t)KTR_INDEX_OFFSET;
	uint32_t count = ktr_atomic_load(&index->child_count);
	struct ktr_listed_process *child;

	for (uint32_t i = count <= KTR_LISTED_CHILDREN ? count : 0; i-- > 0;) {
		child = (void *)(file + child_offset(i));
		if (ktr_listed_is_over(child) && ktr_listed_take(child, false))
			return child_offset(i);
	}
	for (; count < KTR_LISTED_CHILDREN;
	     count = ktr_atomic_load(&index->child_count)) {
		child = (void *)(file + child_offset(count));
		if (!ktr_os_back(child, sizeof(*child)))
			break;
		if (ktr_atomic_cas(&index->child_count, count, count + 1) &&
		    ktr_listed_take(child, true))
			return child_offset(count);
	}
	note_unlisted(index, count < KTR_LISTED_CHILDREN
				     ? KTR_UNLISTED_NO_ROOM
				     : KTR_UNLISTED_CHILDREN);
	return 0;
}

void ktr_publish_after_fork(void)
{
	struct ktr_site_index *index = arena_at(KTR_INDEX_OFFSET);

	show_process(index != NULL ? child_take(index) : 0);
}

void ktr_publish_end(bool ended)
{
	struct ktr_listed_process *own = arena_at(own_offset);

	if (own != NULL)
		ktr_atomic_store(&own->ended, (uint32_t)ended);
}

/* The addresses to search for an object's sites. */
struct span {
	uintptr_t from, end;
};

/*
 * Packs the sites in a span, and widens `found` to hold them. The gate's page
 * shows the control file, in which another user could forge a site.
 */
static void pack_span(struct ktr_site_packer *packer, struct span span,
		      struct span *found)
{
	const struct ktr_site *site;

	while ((site = ktr_site_next((void *)span.from, (void *)span.end))) {
		span.from = (uintptr_t)site + sizeof(site->marker);
		if ((uintptr_t)site - (uintptr_t)ktr_gate_page <
		    sizeof(ktr_gate_page))
			continue;
		ktr_site_pack(packer, site);
		span.from = (uintptr_t)(site + 1);
		found->from = found->end == 0 ? (uintptr_t)site : found->from;
		found->end = span.from;
	}
}

/*
 * Sites lie in initialised data that stays writable after relocation. Returns
 * the part of `within` that has them, so that a second pass is short.
 */
static struct span pack_object(struct ktr_site_packer *packer,
			       const struct ktr_object *object,
			       struct span within)
{
	struct span found = { 0 };
	uintptr_t relro_end = 0;

	for (size_t i = 0; i < object->segment_count; i++)
		if (object->segments[i].p_type == PT_GNU_RELRO)
			relro_end = object->bias + object->segments[i].p_vaddr +
				    object->segments[i].p_memsz;
	for (size_t i = 0; i < object->segment_count; i++) {
		const ElfW(Phdr) *segment = &object->segments[i];
		struct span span = { .from = object->bias + segment->p_vaddr };

		if (segment->p_type != PT_LOAD ||
		    (segment->p_flags & PF_W) == 0)
			continue;
		span.end = span.from + segment->p_filesz;
		if (relro_end - span.from <= segment->p_memsz)
			span.from = relro_end;
		span.from = span.from > within.from ? span.from : within.from;
		span.end = span.end < within.end ? span.end : within.end;
		pack_span(packer, span, &found);
	}
	return found;
}

/* Events matter more than the list, so it takes no room that is short. */
static bool room_is_spare(struct ktr_ringfile *file, uint32_t bytes)
{
	const int64_t blocks = bytes / KTR_BLOCK_BYTES;

	if (file->control == NULL || blocks == 0)
		return true;
	if (ktr_atomic_load(&file->control->spare_blocks) < blocks)
		return false;
	(void)ktr_atomic_fetch_add(&file->control->spare_blocks, -blocks);
	return true;
}

/* Returns the offset of so many bytes in the file, or 0. */
static uint32_t room_take(struct ktr_site_index *index, struct ktr_arena *arena,
			  uint32_t bytes)
{
	const uint32_t units = (bytes + KTR_UNIT_BYTES - 1) / KTR_UNIT_BYTES;
	const uint32_t limit = ktr_arena_units(arena);
	uint64_t room;
	uint32_t offset;

	while ((room = ktr_atomic_load(&index->room)) >> 32 >= bytes &&
	       (uint64_t)(uint32_t)room + bytes <= ktr_unit_offset(limit))
		if (ktr_atomic_cas(&index->room, room,
				   room + bytes - ((uint64_t)bytes << 32)))
			return (uint32_t)room;
	offset = KTR_UNIT_BYTES *
		 ktr_arena_claim(arena, KTR_OWNER_LIST, units, limit);
	if (offset != 0)
		ktr_atomic_store(&index->room,
				 (uint64_t)(units * KTR_UNIT_BYTES - bytes)
						 << 32 |
					 (offset + bytes));
	return offset;
}

/* Returns the place of an equal list, or KTR_LISTED_OBJECTS. */
static uint32_t object_find(const struct ktr_site_index *index,
			    const struct ktr_site_packer *measured)
{
	uint32_t place = 0;

	/* Pairs with the release in object_add. */
	while (place < KTR_LISTED_OBJECTS &&
	       (ktr_atomic_load_acquire(&index->objects[place].bytes) !=
			measured->bytes ||
		index->objects[place].hash != measured->hash))
		place++;
	return place;
}

/* Likewise returns its place, or KTR_LISTED_OBJECTS. */
static uint32_t object_add(struct ktr_site_index *index,
			   const struct ktr_object *object, struct span found,
			   size_t bytes)
{
	struct ktr_ringfile *file = ktr_process_file();
	struct ktr_site_packer packer = { .capacity = bytes };
	uint32_t offset = 0, place;

	if (ktr_atomic_load(&index->object_count) >= KTR_LISTED_OBJECTS) {
		note_unlisted(index, KTR_UNLISTED_OBJECTS);
		return KTR_LISTED_OBJECTS;
	}
	if (file != NULL && bytes <= KTR_OBJECT_LIST_MAX &&
	    room_is_spare(file, (uint32_t)bytes))
		offset = room_take(index, &file->arena, (uint32_t)bytes);
	packer.to = arena_at(offset);
	if (packer.to == NULL || !ktr_os_back(packer.to, bytes) ||
	    (place = ktr_atomic_fetch_add(&index->object_count, 1)) >=
		    KTR_LISTED_OBJECTS) {
		note_unlisted(index, KTR_UNLISTED_NO_ROOM);
		return KTR_LISTED_OBJECTS;
	}
	(void)pack_object(&packer, object, found);
	index->objects[place].hash = packer.hash;
	index->objects[place].offset = offset;
	ktr_atomic_store_release(&index->objects[place].bytes, (uint32_t)bytes);
	return place;
}

void ktr_object_loaded(uint32_t *word)
{
	struct ktr_site_index *index = arena_at(KTR_INDEX_OFFSET);
	struct ktr_site_packer measured = { 0 };
	const int error = errno;
	struct ktr_object object;
	struct span found = { .end = UINTPTR_MAX };
	uint32_t place;

	if (*word != 0 || index == NULL)
		return;
	*word = WORD_UNLISTED;
	if (ktr_os_find_object((uintptr_t)word, &object))
		found = pack_object(&measured, &object, found);
	if (measured.bytes == 0)
		return;
	place = object_find(index, &measured);
	if (place == KTR_LISTED_OBJECTS)
		place = object_add(index, &object, found, measured.bytes);
	if (place < KTR_LISTED_OBJECTS) {
		*word = WORD_UNLISTED + 1 + place;
		(void)ktr_atomic_fetch_add(&users[place], 1);
		show_objects();
	}
	errno = error;
}

void ktr_object_unloaded(uint32_t *word)
{
	const uint32_t place = *word - WORD_UNLISTED - 1;

	*word = 0;
	if (place >= KTR_LISTED_OBJECTS)
		return;
	(void)ktr_atomic_fetch_add(&users[place], UINT32_MAX);
	show_objects();
}
