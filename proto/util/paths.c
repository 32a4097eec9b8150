/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Works out the default paths for the calling user. Root has the system's, and
 * anyone else has their own, so that a user can run a daemon without
 * privileges.
 */
#include "proto/util/paths.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/user/control.h"

static const char *home_directory(void)
{
	const char *home = getenv("HOME");
	const struct passwd *user;

	if (home != NULL && home[0] == '/')
		return home;
	user = getpwuid(geteuid());
	return user != NULL ? user->pw_dir : NULL;
}

static int default_path(char *path, size_t capacity, const char *of_root,
			const char *name, struct ktr_error *error)
{
	const char *state = getenv("XDG_STATE_HOME");
	int length;

	if (geteuid() == 0) {
		length = snprintf(path, capacity, "%s", of_root);
	} else if (state != NULL && state[0] == '/') {
		length = snprintf(path, capacity, "%s/%s", state, name);
	} else {
		const char *home = home_directory();

		if (home == NULL)
			return ktr_fail(error, -ENOENT,
					"this user has no home directory; set "
					"HOME, or name the store and socket");
		length = snprintf(path, capacity, "%s/.local/state/%s", home,
				  name);
	}
	if (length < 0 || (size_t)length >= capacity)
		return ktr_fail(error, -ENAMETOOLONG,
				"the default path of %s is too long; set "
				"XDG_STATE_HOME to a shorter one",
				name);
	return 0;
}

int ktr_default_store(char *path, size_t capacity, struct ktr_error *error)
{
	return default_path(path, capacity, ktr_system_store, "ktr", error);
}

int ktr_default_socket(char *path, size_t capacity, struct ktr_error *error)
{
	const char *named = getenv(KTR_SOCKET_VARIABLE);

	if (named != NULL && named[0] != '\0')
		return (size_t)snprintf(path, capacity, "%s", named) < capacity
			       ? 0
			       : ktr_fail(error, -ENAMETOOLONG,
					  "%s is too long; set it to a shorter "
					  "path",
					  KTR_SOCKET_VARIABLE);
	return default_path(path, capacity, KTR_SYSTEM_SOCKET, "ktrd.sock",
			    error);
}

void ktr_local_socket(char *path, size_t capacity)
{
	if (ktr_default_socket(path, capacity, NULL) != 0)
		path[0] = '\0';
	if (access(path, F_OK) != 0 && getenv(KTR_SOCKET_VARIABLE) == NULL)
		snprintf(path, capacity, "%s", KTR_SYSTEM_SOCKET);
}

bool ktr_services_dir_usable(void)
{
	const char *chosen = getenv("KTR_DIR");

	/* Anyone may record there, but the files are its owner's group's. */
	return (chosen == NULL || *chosen == '\0') &&
	       access(KTR_SERVICES_DIR "/" KTR_CONTROL_NAME, W_OK) == 0;
}

void ktr_daemon_link_name(char name[KTR_DAEMON_LINK_BYTES], const char *store)
{
	struct stat status = { 0 };

	(void)stat(store, &status);
	(void)snprintf(name, KTR_DAEMON_LINK_BYTES, ".daemon-%llu",
		       (unsigned long long)status.st_ino);
}

const char *ktr_temporary_directory(void)
{
	const char *chosen = getenv("TMPDIR");

	return chosen != NULL && *chosen != '\0' ? chosen : "/var/tmp";
}

int ktr_temporary_file(void)
{
	char path[PATH_MAX];
	int fd;

	(void)snprintf(path, sizeof(path), "%s/ktr-XXXXXX",
		       ktr_temporary_directory());
	fd = mkstemp(path);
	if (fd < 0)
		return -errno;
	(void)unlink(path);
	return fd;
}
