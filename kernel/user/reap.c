/* SPDX-License-Identifier: BSD-2-Clause */
#include "kernel/user/reap.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/user/os.h"

/* Removing several at a time spares the next processes the search. */
#define VICTIMS_MAX 16
#define NAME_BYTES 32
/* A file this young may be one whose maker is about to lock it. */
#define UNBORN_SECONDS 60

struct victim {
	int64_t start_ns;
	uint64_t bytes;
	char name[NAME_BYTES];
};

struct census {
	int directory;
	uint32_t files;
	uint64_t bytes;
	uint32_t victim_count;
	struct victim victims[VICTIMS_MAX]; /* oldest first */
};

bool ktr_is_ring_file_name(const char *name)
{
	const size_t length = strlen(name),
		     suffix = strlen(KTR_RING_FILE_SUFFIX);

	return length > suffix &&
	       strcmp(name + length - suffix, KTR_RING_FILE_SUFFIX) == 0;
}

static bool census_count(struct census *census, const char *name,
			 struct stat *status)
{
	if (!ktr_is_ring_file_name(name) || strlen(name) >= NAME_BYTES ||
	    fstatat(census->directory, name, status, AT_SYMLINK_NOFOLLOW) !=
		    0 ||
	    !S_ISREG(status->st_mode))
		return false;
	census->files++;
	census->bytes += (uint64_t)status->st_blocks * 512;
	return true;
}

static void count_any(void *census, const char *name)
{
	struct stat status;

	(void)census_count(census, name, &status);
}

/* Opens the file if its writer is dead. Without a header, *image is zeros. */
static int open_dead(int directory, const char *name, struct ktr_image *image)
{
	const int fd = openat(directory, name,
			      O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;

	if (fd < 0)
		return -1;
	if (pread(fd, image, sizeof(*image), 0) != sizeof(*image) ||
	    image->magic[0] == '\0')
		memset(image, 0, sizeof(*image));
	if (image->magic[0] == '\0'
		    ? fstat(fd, &status) == 0 &&
			      status.st_mtime + UNBORN_SECONDS < time(NULL)
		    : memcmp(image->magic, KTR_IMAGE_MAGIC,
			     sizeof(image->magic)) == 0 &&
			      image->version == KTR_ABI_VERSION)
		if (flock(fd, LOCK_SH | LOCK_NB) == 0)
			return fd;
	(void)close(fd);
	return -1;
}

static void count_dead(void *context, const char *name)
{
	struct census *census = context;
	struct ktr_image image;
	struct stat status;
	const int fd = ktr_is_ring_file_name(name)
			       ? open_dead(census->directory, name, &image)
			       : -1;
	uint32_t place = census->victim_count;

	if (fd < 0)
		return;
	(void)close(fd);
	if (!census_count(census, name, &status))
		return;
	for (;
	     place > 0 && census->victims[place - 1].start_ns > image.start_ns;
	     place--)
		if (place < VICTIMS_MAX)
			census->victims[place] = census->victims[place - 1];
	if (place == VICTIMS_MAX)
		return;
	census->victim_count += census->victim_count < VICTIMS_MAX;
	census->victims[place].start_ns = image.start_ns;
	census->victims[place].bytes = (uint64_t)status.st_blocks * 512;
	memcpy(census->victims[place].name, name, strlen(name) + 1);
}

static uint64_t ring_recorded(int fd, uint64_t state_offset)
{
	struct ktr_ring_state state;
	struct ktr_block block;
	uint64_t number;
	bool opening;

	if (pread(fd, &state, sizeof(state), (off_t)state_offset) !=
		    sizeof(state) ||
	    state.head == 0 || state.blocks == 0)
		return 0;
	opening = KTR_HEAD_WORDS(state.head) == 0;
	number = KTR_HEAD_NUMBER(state.head) - opening;
	if (pread(fd, &block, sizeof(block),
		  (off_t)(state.offset + (number - state.base) % state.blocks *
						 KTR_BLOCK_BYTES)) !=
		    sizeof(block) ||
	    block.number != number)
		return 0;
	return block.first_seq +
	       KTR_HEAD_EVENTS(opening ? block.closed : state.head);
}

static void reap_file(int directory, const char *name,
		      struct ktr_control *control)
{
	struct ktr_image image;
	const int fd = open_dead(directory, name, &image);
	uint64_t recorded = 0;

	if (fd < 0)
		return;
	for (uint32_t i = 0; i < image.ring_count && i < KTR_RINGS_MAX; i++)
		recorded += ring_recorded(
			fd,
			image.rings_offset + i * sizeof(struct ktr_ring_state));
	for (size_t i = 0; i < KTR_DROP_KINDS; i++)
		recorded += image.drops[i].count;
	if (unlinkat(directory, name, 0) == 0 && recorded > image.stored)
		ktr_control_stray(control, KTR_STRAY_REAPED,
				  recorded - image.stored);
	(void)close(fd);
}

static bool census_is_over(const struct census *census)
{
	return census->files > KTR_DEAD_FILES_MAX ||
	       census->bytes > KTR_DEAD_BYTES_MAX;
}

static void reap_oldest(struct census *census, struct ktr_control *control)
{
	const bool crowded = census->files > KTR_DEAD_FILES_MAX;

	/* The newest stays whatever its size: it is the latest post-mortem. */
	for (uint32_t i = 0; i < census->victim_count && census->files > 1 &&
			     (crowded || census_is_over(census));
	     i++) {
		reap_file(census->directory, census->victims[i].name, control);
		census->files--;
		census->bytes -= census->victims[i].bytes;
	}
}

void ktr_reap(const char *directory, struct ktr_control *control)
{
	struct census census = {
		.directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
	};

	if (census.directory < 0)
		return;
	if (flock(census.directory, LOCK_EX | LOCK_NB) == 0) {
		ktr_os_list(census.directory, count_any, &census);
		if (census_is_over(&census)) {
			census.files = 0;
			census.bytes = 0;
			ktr_os_list(census.directory, count_dead, &census);
			reap_oldest(&census, control);
		}
		/* A child forked meanwhile shares the lock, and would keep it.
		 */
		(void)flock(census.directory, LOCK_UN);
	}
	(void)close(census.directory);
}
