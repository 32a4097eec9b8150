/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A sealed segment never changes, so a new spool store shares it through a hard
 * link. The other files are copied, and opening the copy mends it as after a
 * crash. It is built under another name, so that it appears whole or not at
 * all.
 */
#include "daemon/store_directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/base/process.h"
#include "daemon/base/tree.h"
#include "proto/format/origin.h"
#include "proto/store/layout.h"
#include "proto/util/paths.h"

#define NAME_LINK ".name"
#define UNFINISHED_SPOOL KTR_LAYOUT_SPOOL "~"

int store_make_for_user(const struct config *config, struct ktr_error *error)
{
	int status;

	if (config->store == NULL || access(config->store, F_OK) == 0)
		return 0;
	status = process_make_parents(config->store, error);
	if (status == 0 && mkdir(config->store, 0700) != 0)
		status = ktr_fail_errno(error, "cannot make %s", config->store);
	return status != 0 ? status
			   : process_chown(config->user, config->store, error);
}

/* Replaces a symbolic link in the store, or with no `target` removes it. */
static void set_link(const char *store, const char *name, const char *target)
{
	char path[PATH_MAX];

	if (store == NULL || ktr_layout_join(path, store, name) != 0)
		return;
	(void)unlink(path);
	if (target != NULL && symlink(target, path) != 0)
		log_warning("cannot make %s: %s", path, strerror(errno));
}

void store_link_socket(const struct config *config)
{
	char name[KTR_DAEMON_LINK_BYTES], socket[PATH_MAX];

	if (config->store == NULL)
		return;
	ktr_daemon_link_name(name, config->store);
	set_link(config->store, name,
		 config->socket != NULL ? realpath(config->socket, socket)
					: NULL);
}

void store_keep_name(const char *store, const char *name)
{
	set_link(store, NAME_LINK, name);
}

bool store_recall_name(const char *store, char name[KTR_NAME_BYTES])
{
	char path[PATH_MAX];
	ssize_t bytes = -1;

	if (store != NULL && ktr_layout_join(path, store, NAME_LINK) == 0)
		bytes = readlink(path, name, KTR_NAME_BYTES - 1);
	name[bytes > 0 ? bytes : 0] = '\0';
	return ktr_origin_valid(name);
}

/* Syncs and closes a file that may have failed to open. Returns 0 or -errno. */
static int sync_and_close(int fd)
{
	const int status = fd >= 0 && fsync(fd) == 0 ? 0 : -errno;

	if (fd >= 0)
		close(fd);
	return status;
}

static int sync_directory(const char *path)
{
	return sync_and_close(open(path, O_RDONLY | O_CLOEXEC));
}

static int copy_file(const char *from, const char *to)
{
	const int in = open(from, O_RDONLY | O_CLOEXEC);
	ssize_t bytes = 1;
	int status, synced, out;

	if (in < 0)
		return -errno;
	out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	while (out >= 0 && bytes > 0)
		bytes = copy_file_range(in, NULL, out, NULL, INT_MAX, 0);
	status = bytes == 0 ? 0 : -errno;
	synced = sync_and_close(out);
	close(in);
	return status != 0 ? status : synced;
}

static int is_child(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 &&
	       strcmp(entry->d_name, "..") != 0;
}

/*
 * Copies a directory's entries with `copy`, which is told the number of the
 * newest segment. Retention may delete a segment meanwhile; "expired" then
 * accounts for it, since it sorts after the segments.
 */
static int copy_directory(const char *from, const char *to,
			  int (*copy)(const char *from, const char *to,
				      uint64_t newest))
{
	struct dirent **entries = NULL;
	const int count = scandir(from, &entries, is_child, alphasort);
	int status = count >= 0 && mkdir(to, 0700) == 0 ? 0 : -errno;
	uint64_t newest = 0;

	for (int i = 0; i < count; i++)
		if (ktr_file_segment_number(entries[i]->d_name) > newest)
			newest = ktr_file_segment_number(entries[i]->d_name);
	for (int i = 0; i < count; i++) {
		char source[PATH_MAX], target[PATH_MAX];

		if (status == 0)
			status = ktr_layout_join(source, from,
						 entries[i]->d_name);
		if (status == 0)
			status =
				ktr_layout_join(target, to, entries[i]->d_name);
		if (status == 0 &&
		    (status = copy(source, target, newest)) == -ENOENT)
			status = 0;
		free(entries[i]);
	}
	free(entries);
	return status != 0 ? status : sync_directory(to);
}

static int copy_if_plain(const char *from, const char *to, uint64_t newest)
{
	const uint64_t number = ktr_file_segment_number(from);
	struct stat file;

	if (lstat(from, &file) != 0 || !S_ISREG(file.st_mode) ||
	    (number != 0 && number < newest && link(from, to) == 0))
		return 0;
	return copy_file(from, to);
}

/* Copies a folder or a file of the store, but not what others keep there. */
static int copy_store_entry(const char *from, const char *to, uint64_t newest)
{
	struct stat file;

	if (stat(from, &file) != 0 || !S_ISDIR(file.st_mode))
		return copy_if_plain(from, to, newest);
	if (strcmp(strrchr(from, '/') + 1, KTR_LAYOUT_STATE) != 0 &&
	    !ktr_origin_valid(strrchr(from, '/') + 1))
		return 0;
	return copy_directory(from, to, copy_if_plain);
}

static int copy_to_spool(const char *store, struct ktr_error *error)
{
	char unfinished[PATH_MAX], spool[PATH_MAX];
	int status;

	if (ktr_layout_join(unfinished, store, UNFINISHED_SPOOL) != 0 ||
	    ktr_layout_join(spool, store, KTR_LAYOUT_SPOOL) != 0)
		return ktr_fail(error, -ENAMETOOLONG, "the path is too long");
	remove_tree(unfinished);
	status = copy_directory(store, unfinished, copy_store_entry);
	if (status == 0)
		status = rename(unfinished, spool) == 0 ? sync_directory(store)
							: -errno;
	remove_tree(unfinished);
	return ktr_file_fail(error, status, spool, "make it");
}

static bool store_has(const char *store, const char *name)
{
	char path[PATH_MAX];

	return ktr_layout_join(path, store, name) == 0 &&
	       access(path, F_OK) == 0;
}

bool store_has_spool(const char *store)
{
	return store_has(store, KTR_LAYOUT_SPOOL);
}

bool store_has_windows(const char *store)
{
	return store_has(store, KTR_LAYOUT_WINDOWS);
}

void store_remove_windows(const char *store)
{
	char path[PATH_MAX];

	if (ktr_layout_join(path, store, KTR_LAYOUT_WINDOWS) == 0)
		remove_tree(path);
}

int store_open_spool(struct hub *hub, struct ktr_error *error)
{
	const char *store = ktr_store_path(hub_store(hub));
	int status;

	if (store_has_spool(store))
		return hub_open_spool(hub, error);
	hub_flush(hub);
	status = copy_to_spool(store, error);
	if (status == 0)
		status = hub_open_spool(hub, error);
	if (status != 0)
		store_remove_spool(store);
	return status;
}

void store_remove_spool(const char *store)
{
	char unfinished[PATH_MAX], spool[PATH_MAX];

	if (ktr_layout_join(unfinished, store, UNFINISHED_SPOOL) == 0 &&
	    ktr_layout_join(spool, store, KTR_LAYOUT_SPOOL) == 0 &&
	    rename(spool, unfinished) == 0)
		remove_tree(unfinished);
}
