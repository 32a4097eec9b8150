/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file chooses the kind of a source from its path, and passes each call on
 * to that kind's operations. A lone ring file is the third kind, and can only
 * be read.
 */
#include "proto/ring/source.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/core/rule.h"
#include "kernel/core/tunable.h"
#include "kernel/user/os.h"
#include "kernel/user/reap.h"
#include "proto/ring/source_internal.h"

static int file_open(struct ktr_source *source, unsigned int flags,
		     struct ktr_error *error)
{
	(void)flags;
	source->fd = open(source->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return source->fd >= 0
		       ? 0
		       : ktr_fail_errno(error, "cannot open %s", source->path);
}

static const struct ktr_source_ops file_ops = { .kind = KTR_SOURCE_FILE,
						.open = file_open };

int ktr_source_default_dir(char *path, size_t capacity, struct ktr_error *error)
{
	char found[KTR_DIR_BYTES];

	if (ktr_directory_default(found) != 0 ||
	    (size_t)snprintf(path, capacity, "%s", found) >= capacity)
		return ktr_fail(error, -ENAMETOOLONG,
				"KTR_DIR is too long; keep it under %d bytes",
				KTR_DIR_BYTES);
	return 0;
}

static void note_ring_name(void *found, const char *name)
{
	if (ktr_is_ring_file_name(name))
		*(bool *)found = true;
}

enum ktr_source_kind ktr_source_probe(const char *path)
{
	char magic[sizeof(KTR_IMAGE_MAGIC) - 1];
	struct stat status;
	bool found = false;
	bool directory;
	int fd;

	if (stat(path, &status) != 0)
		return KTR_SOURCE_NONE;
	if (S_ISCHR(status.st_mode))
		return KTR_SOURCE_DEVICE;
	directory = S_ISDIR(status.st_mode);
	fd = directory || S_ISREG(status.st_mode)
		     ? open(path, O_RDONLY | O_CLOEXEC)
		     : -1;
	if (fd < 0)
		return KTR_SOURCE_NONE;
	if (!directory)
		found = pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
			memcmp(magic, KTR_IMAGE_MAGIC, sizeof(magic)) == 0;
	else if (fstatat(fd, KTR_CONTROL_NAME, &status, 0) == 0 &&
		 S_ISREG(status.st_mode))
		found = true;
	else
		ktr_os_list(fd, note_ring_name, &found);
	(void)close(fd);
	if (!found)
		return KTR_SOURCE_NONE;
	return directory ? KTR_SOURCE_DIRECTORY : KTR_SOURCE_FILE;
}

static const struct ktr_source_ops *source_choose_ops(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return strcmp(path, KTR_DEVICE_PATH) == 0 ? &ktr_device_ops
							  : &ktr_directory_ops;
	if (S_ISCHR(status.st_mode))
		return &ktr_device_ops;
	return ktr_source_probe(path) == KTR_SOURCE_FILE ? &file_ops
							 : &ktr_directory_ops;
}

/* Copies the descriptor if there is one, and otherwise opens the path. */
static int source_open(struct ktr_source **result, const char *path, int fd,
		       unsigned int flags, struct ktr_error *error)
{
	struct ktr_source *source = calloc(1, sizeof(*source));
	int status = 0;

	if (source == NULL)
		return ktr_fail_errno(error, "cannot open %s", path);
	*source = (struct ktr_source){
		.ops = fd >= 0 ? &file_ops : source_choose_ops(path),
		.fd = fd >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1,
		.path = strdup(path),
		.control_fd = -1,
		.wake_pipe = { -1, -1 },
	};
	if (source->path == NULL || (fd >= 0 && source->fd < 0))
		status = ktr_fail_errno(error, "cannot open %s", path);
	else if (fd < 0)
		status = source->ops->open(source, flags, error);
	if (status != 0) {
		ktr_source_close(source);
		return status;
	}
	*result = source;
	return 0;
}

int ktr_source_open(struct ktr_source **result, const char *path,
		    unsigned int flags, struct ktr_error *error)
{
	return source_open(result, path, -1, flags, error);
}

int ktr_source_open_fd(struct ktr_source **result, int fd, const char *name,
		       struct ktr_error *error)
{
	return source_open(result, name, fd, 0, error);
}

void ktr_source_close(struct ktr_source *source)
{
	if (source == NULL)
		return;
	if (source->ops->close != NULL)
		source->ops->close(source);
	if (source->fd >= 0)
		(void)close(source->fd);
	if (source->control_fd >= 0)
		(void)close(source->control_fd);
	free(source->path);
	free(source);
}

enum ktr_source_kind ktr_source_kind(const struct ktr_source *source)
{
	return source->ops->kind;
}

bool ktr_source_is_writable(const struct ktr_source *source)
{
	return source->writable;
}

int ktr_source_fd(const struct ktr_source *source)
{
	return source->fd;
}

int ktr_source_control_fd(const struct ktr_source *source)
{
	return source->control_fd;
}

bool ktr_source_is_final(const struct ktr_source *source)
{
	return source->final;
}

const char *ktr_source_path(const struct ktr_source *source)
{
	return source->path;
}

static int source_refuse(const struct ktr_source *source,
			 struct ktr_error *error)
{
	return ktr_fail(error, -ENOTSUP,
			"%s is one ring file, which can only be read; name its "
			"directory",
			source->path);
}

int ktr_source_get(struct ktr_source *source, enum ktr_tunable tunable,
		   union ktr_value *value, struct ktr_error *error)
{
	if (source->ops->get == NULL)
		return source_refuse(source, error);
	if (!ktr_tunable_exists(tunable))
		return ktr_fail(error, -EOPNOTSUPP,
				"debug.ktr.%s needs a build with KTR_ALQ",
				ktr_tunable_name(tunable));
	return source->ops->get(source, tunable, value, error);
}

int ktr_source_set(struct ktr_source *source, enum ktr_tunable tunable,
		   const union ktr_value *value, unsigned int flags,
		   struct ktr_error *error)
{
	char line[256];
	struct ktr_text why = ktr_text_over(line, sizeof(line));
	const int status = ktr_tunable_check(tunable, value, &why);

	if (source->ops->set == NULL)
		return source_refuse(source, error);
	if (status != 0)
		return ktr_fail(error, status, "debug.ktr.%s: %s",
				ktr_tunable_name(tunable),
				ktr_text_string(&why));
	return source->ops->set(source, tunable, value, flags, error);
}

int ktr_source_rules(struct ktr_source *source, struct ktr_rules *rules,
		     uint64_t *now_ns, struct ktr_error *error)
{
	int status = 0;

	rules->count = 0;
	*now_ns = 0;
	if (source->ops->rules != NULL)
		status = source->ops->rules(source, rules, now_ns, error);
	if (status != 0 || rules->count > KTR_RULES_MAX)
		rules->count = 0;
	ktr_rules_expire(rules, *now_ns);
	return status;
}

int ktr_source_switch(struct ktr_source *source, const struct ktr_rule *rule,
		      struct ktr_error *error)
{
	if (source->ops->apply == NULL)
		return source_refuse(source, error);
	return source->ops->apply(source, rule, error);
}

int ktr_source_sites(struct ktr_source *source, struct ktr_site_search *search,
		     struct ktr_error *error)
{
	const int status = source->ops->sites != NULL
				   ? source->ops->sites(source, search, error)
				   : 0;

	return status != -EOPNOTSUPP ? status : 0;
}

int ktr_source_fit_streaming(struct ktr_source *source, struct ktr_error *error)
{
	const union ktr_value value = {
		.number = source->ops->streaming_entries
	};

	if (value.number == 0 || !source->writable)
		return 0;
	return ktr_source_set(source, KTR_TUNE_ENTRIES, &value,
			      KTR_TUNE_SUGGEST, error);
}

int ktr_source_quiet(struct ktr_source *source, struct ktr_error *error)
{
	if (source->ops->kind != KTR_SOURCE_DEVICE || !source->writable ||
	    ioctl(source->fd, KTR_IOC_QUIET) == 0)
		return 0;
	return ktr_fail_errno(error, "%s: cannot leave this process untraced",
			      source->path);
}

int ktr_source_log(struct ktr_source *source, const struct ktr_mask *classes,
		   const char *text, bool *recorded, struct ktr_error *error)
{
	if (source->ops->log == NULL)
		return source_refuse(source, error);
	return source->ops->log(source, classes, text, recorded, error);
}
