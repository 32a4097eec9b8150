/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file finds the running processes of a ring directory in their files'
 * site indexes (kernel/user/site_index.h), and gives their lists to a search.
 * As with an image, nothing in a file is trusted.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/user/os.h"
#include "kernel/user/reap.h"
#include "kernel/user/site_index.h"
#include "proto/ring/site_search.h"
#include "proto/ring/source_internal.h"

struct listing {
	struct ktr_source *source;
	struct ktr_site_search *search;
	uint32_t mask_writes;
	uint8_t boot_id[KTR_ID_BYTES];

	/* The file that is being read. */
	int fd;
	struct stat file;
	struct ktr_image header;
	struct ktr_site_index index;
	struct ktr_listed_process children[KTR_LISTED_CHILDREN];
};

/* With the owner in it, no user's list can pass for another's. */
static void add_object(const struct listing *listing, uint32_t place,
		       bool loaded)
{
	const struct ktr_listed_object *object = &listing->index.objects[place];
	const uint64_t identity[] = { object->hash, object->bytes,
				      listing->file.st_uid };

	if (object->bytes > 0 && object->bytes <= KTR_OBJECT_LIST_MAX &&
	    (off_t)object->offset + object->bytes <= listing->file.st_size)
		ktr_site_search_add_object(
			listing->search,
			ktr_map_key_add((struct ktr_map_key){ 0 }, identity,
					sizeof(identity)),
			loaded, listing->fd, object->offset, object->bytes);
}

/*
 * Returns true if the search wants the process. The site table is the whole
 * family's, so only the first such process adds what is in that alone.
 */
static bool add_process(const struct listing *listing,
			const struct ktr_listed_process *entry, bool with_fired)
{
	const struct ktr_site_index *index = &listing->index;
	const bool own_mask = index->has_own_mask != 0 &&
			      (listing->mask_writes == 0 ||
			       listing->mask_writes == index->mask_writes);
	const struct ktr_searched_process process = {
		entry->pid, entry->born_ns, own_mask ? &index->own_mask : NULL
	};

	if (!ktr_site_search_process(listing->search, &process))
		return false;
	with_fired &= listing->header.sites_used > 0;
	for (uint32_t i = 0; i < KTR_LISTED_OBJECTS; i++) {
		const bool loaded = (entry->objects[i / 64] >> i % 64 & 1) != 0;

		if (loaded || with_fired)
			add_object(listing, i, loaded);
	}
	if (with_fired)
		ktr_site_search_add_fired(listing->search, listing->fd);
	return true;
}

static void note_unlisted(const struct listing *listing)
{
	const uint32_t unlisted = listing->index.first.pid != 0
					  ? listing->index.unlisted
					  : KTR_UNLISTED_NO_ROOM;

	if ((unlisted & KTR_UNLISTED_NO_ROOM) != 0)
		ktr_site_search_note(
			listing->search,
			"a program had no room in its ring directory to list "
			"all its sites; they can still be switched");
	if ((unlisted & KTR_UNLISTED_OBJECTS) != 0)
		ktr_site_search_note(
			listing->search,
			"a program has loaded more than 128 libraries with "
			"sites, and the later ones are not listed; they can "
			"still be switched");
	if ((unlisted & KTR_UNLISTED_CHILDREN) != 0)
		ktr_site_search_note(
			listing->search,
			"a program has had more than 1,024 children at once, "
			"and the later ones are not listed; they can still be "
			"switched");
}

static bool is_running(const struct ktr_listed_process *entry)
{
	return entry->pid != 0 && entry->ended == 0 &&
	       !ktr_listed_is_over(entry);
}

static size_t read_children(struct listing *listing)
{
	const uint32_t count = listing->index.child_count < KTR_LISTED_CHILDREN
				       ? listing->index.child_count
				       : KTR_LISTED_CHILDREN;
	const ssize_t bytes =
		pread(listing->fd, listing->children,
		      count * sizeof(*listing->children), KTR_CHILDREN_OFFSET);

	return bytes > 0 ? (size_t)bytes / sizeof(*listing->children) : 0;
}

/*
 * If the file is `locked` and no entry is running, some process has none: its
 * first thread has exited, or the table was full. It gets every object.
 */
static void add_family(struct listing *listing, bool locked)
{
	struct ktr_listed_process unknown = listing->index.first;
	const size_t count = read_children(listing);
	bool running = is_running(&listing->index.first) &&
		       !ktr_os_writer_is_gone(&listing->header, locked);
	bool added = running && add_process(listing, &unknown, true);

	for (size_t i = 0; i < count; i++) {
		const struct ktr_listed_process *child = &listing->children[i];

		for (size_t word = 0; word < KTR_LISTED_OBJECTS / 64; word++)
			unknown.objects[word] |= child->objects[word];
		if (!is_running(child))
			continue;
		running = true;
		added |= add_process(listing, child, !added);
	}
	if (locked && !running)
		added = add_process(listing, &unknown, true);
	if (added)
		note_unlisted(listing);
}

/* The header comes first, since its writer locks a file before writing that. */
static void read_file(struct listing *listing)
{
	const struct ktr_image *header = &listing->header;
	bool locked;

	if (fstat(listing->fd, &listing->file) != 0 ||
	    pread(listing->fd, &listing->header, sizeof(*header), 0) !=
		    sizeof(*header) ||
	    memcmp(header->magic, KTR_IMAGE_MAGIC, sizeof(header->magic)) != 0)
		return;
	locked = flock(listing->fd, LOCK_SH | LOCK_NB) != 0;
	if (locked && header->version == KTR_ABI_VERSION)
		ktr_site_search_note(
			listing->search,
			"a program has an older libktr, which "
			"lists no sites and follows only the mask; "
			"rebuild it");
	if (header->version == KTR_ABI_VERSION_ARENA &&
	    (locked ||
	     (!ktr_os_mapping_keeps_lock &&
	      memcmp(header->boot_id, listing->boot_id, KTR_ID_BYTES) == 0)) &&
	    pread(listing->fd, &listing->index, sizeof(listing->index),
		  KTR_INDEX_OFFSET) == sizeof(listing->index))
		add_family(listing, locked);
}

static void visit_file(void *context, const char *name)
{
	struct listing *listing = context;

	if (!ktr_is_ring_file_name(name))
		return;
	listing->fd = ktr_watch_open(listing->source, name, false);
	if (listing->fd == -EACCES)
		ktr_site_search_note(listing->search,
				     "some ring files are other users', and "
				     "their sites are not listed; ask ktrd, or "
				     "run as root");
	if (listing->fd < 0)
		return;
	read_file(listing);
	(void)close(listing->fd);
}

/* The directory is opened anew, since the drain may be listing it. */
int ktr_directory_sites(struct ktr_source *source,
			struct ktr_site_search *search, struct ktr_error *error)
{
	struct listing *listing = calloc(1, sizeof(*listing));
	const int fd =
		openat(source->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct ktr_control control;
	int status = 0;

	if (fd < 0) {
		status = ktr_fail_errno(error, "cannot list %s", source->path);
	} else if (listing == NULL) {
		status = ktr_fail_memory(error);
	} else {
		ktr_watch_control(source, &control);
		listing->source = source;
		listing->search = search;
		listing->mask_writes = control.writes[KTR_TUNE_MASK];
		ktr_os_boot_id(listing->boot_id);
		ktr_os_list(fd, visit_file, listing);
	}
	if (fd >= 0)
		(void)close(fd);
	free(listing);
	return status;
}
