/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A ring directory may be removed while it is read, by a user who tidies up or
 * by a session manager at logout. New processes then record in another
 * directory of the same name. This file notices the removal and moves the
 * source to the new directory. Programs that were running still map the old
 * control file, so later settings are passed on to that one too.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/ring/control_file.h"
#include "proto/ring/removed.h"
#include "proto/ring/selection.h"
#include "proto/ring/source_internal.h"

/* ALQ's are missing, because its writer serves only the new directory. */
static const enum ktr_tunable passed_on[] = { KTR_TUNE_ENTRIES,
					      KTR_TUNE_CPUMASK, KTR_TUNE_MASK,
					      KTR_TUNE_VERBOSE };

/* A tunable's value, or else the rules. */
struct setting {
	enum ktr_tunable tunable;
	const union ktr_value *value;
	const struct ktr_rules *rules;
	bool found;
};

static bool forerunner_set(int fd, const struct setting *setting, int tries)
{
	struct ktr_edit edit;

	if (ktr_edit_begin_file(&edit, fd, tries) != 0)
		return false;
	if (setting->value != NULL)
		ktr_edit_setting(&edit, setting->tunable, setting->value);
	else
		ktr_edit_rules(&edit, setting->rules);
	return ktr_edit_end(&edit) == 0;
}

static void removed_file_set(void *context, const struct ktr_removed_file *file)
{
	struct setting *setting = context;

	if (strcmp(file->name, KTR_CONTROL_NAME) != 0)
		return;
	setting->found = true;
	if (file->fd >= 0)
		(void)forerunner_set(file->fd, setting, KTR_EDIT_TRIES);
}

/*
 * No process can come to map an earlier control file, so once a search has
 * found none, the present file says so and spares all later searches.
 */
static void removed_files_set(struct ktr_source *source,
			      struct setting *setting)
{
	struct ktr_edit edit = { 0 };

	if (__atomic_load_n(&source->skips_forerunners, __ATOMIC_RELAXED))
		return;
	edit.fd = ktr_control_load(source, &edit.control);
	if (edit.fd < 0)
		return;
	if (edit.control.has_no_forerunner == 0) {
		ktr_find_removed_files(source->fd, removed_file_set, setting);
		edit.control.has_no_forerunner = !setting->found;
		KTR_EDIT_SAVE(&edit, has_no_forerunner);
	}
	(void)close(edit.fd);
}

void ktr_watch_skip_forerunners(struct ktr_source *source, bool skip)
{
	__atomic_store_n(&source->skips_forerunners, skip, __ATOMIC_RELAXED);
}

void ktr_directory_set_removed(struct ktr_source *source,
			       enum ktr_tunable tunable,
			       const union ktr_value *value)
{
	bool wanted = tunable == KTR_TUNE_CLEAR;

	for (size_t i = 0; i < sizeof(passed_on) / sizeof(passed_on[0]); i++)
		wanted = wanted || tunable == passed_on[i];
	if (wanted)
		removed_files_set(source, &(struct setting){ .tunable = tunable,
							     .value = value });
}

void ktr_directory_switch_removed(struct ktr_source *source,
				  const struct ktr_rules *rules)
{
	removed_files_set(source, &(struct setting){ .rules = rules });
}

static bool forerunners_set(const struct ktr_source *source,
			    const struct setting *setting)
{
	bool done = true;

	for (uint32_t i = 0; i < source->forerunner_count; i++)
		done &= forerunner_set(source->forerunners[i], setting, 1);
	return done;
}

/* Passes new settings on to the control files that this source had before. */
static void renew_forerunners(struct ktr_source *source)
{
	struct ktr_selection selection;
	struct ktr_control now;
	union ktr_value value;
	const int fd = ktr_control_load(source, &now);

	if (fd < 0)
		return;
	for (size_t i = 0; i < sizeof(passed_on) / sizeof(passed_on[0]); i++) {
		const struct setting setting = { .tunable = passed_on[i],
						 .value = &value };
		const uint32_t writes = now.writes[setting.tunable];

		if (writes == 0 ||
		    writes == source->passed_writes[setting.tunable])
			continue;
		ktr_setting_read(fd, &now, setting.tunable, &value);
		if (forerunners_set(source, &setting))
			source->passed_writes[setting.tunable] = writes;
	}
	if (now.epochs[0] != 0 && now.epochs[0] != source->passed_epoch) {
		(void)ktr_selection_read(fd, &selection);
		if (forerunners_set(
			    source,
			    &(struct setting){ .rules = &selection.rules }))
			source->passed_epoch = now.epochs[0];
	}
	(void)close(fd);
}

/* Keeps the control file that has just been replaced. */
static void renew_keep_forerunner(struct ktr_source *source)
{
	if (source->forerunner_count == KTR_FORERUNNERS_MAX)
		(void)close(source->forerunners[--source->forerunner_count]);
	source->forerunners[source->forerunner_count++] = source->control_fd;
}

/* Copies the old directory's rules, unless the new one has some. */
static void renew_rules(struct ktr_source *source)
{
	struct ktr_selection old, now;
	struct ktr_edit edit;

	(void)ktr_selection_read(source->control_fd, &old);
	if (old.rules.count == 0 ||
	    ktr_edit_begin(&edit, source, KTR_EDIT_TRIES) != 0)
		return;
	(void)ktr_selection_read(edit.fd, &now);
	if (now.rules.count == 0)
		ktr_edit_rules(&edit, &old.rules);
	(void)ktr_edit_end(&edit);
}

/*
 * Copies the old directory's settings, except those already set in the new one.
 */
static void renew_tunables(struct ktr_source *source)
{
	static const enum ktr_tunable kept[] = { KTR_TUNE_ENTRIES,
						 KTR_TUNE_CPUMASK,
						 KTR_TUNE_MASK };
	struct ktr_control old, now;
	struct ktr_error ignored;
	struct ktr_edit edit;
	union ktr_value value;

	if (pread(source->control_fd, &old, sizeof(old), 0) != sizeof(old))
		return;
	ktr_watch_control(source, &now);
	value.number = old.suggested_entries;
	if (value.number != 0)
		(void)ktr_source_set(source, KTR_TUNE_ENTRIES, &value,
				     KTR_TUNE_SUGGEST, &ignored);
	renew_rules(source);
	for (size_t i = 0; i < sizeof(kept) / sizeof(kept[0]); i++) {
		if (old.writes[kept[i]] == 0 || now.writes[kept[i]] != 0)
			continue;
		ktr_setting_read(source->control_fd, &old, kept[i], &value);
		if (ktr_edit_begin(&edit, source, KTR_EDIT_TRIES) != 0)
			continue;
		ktr_edit_setting(&edit, kept[i], &value);
		if (ktr_edit_end(&edit) == 0)
			source->passed_writes[kept[i]] =
				edit.control.writes[kept[i]];
	}
}

/*
 * Returns the new control file, or -1. The directory's descriptor and the
 * wake_count's address stay the same, since other threads use them.
 */
static int renew_directory(struct ktr_source *source, bool owns_files)
{
	struct stat old;
	bool made, writable;
	int directory, control;

	/*
	 * Missing parents are not created: whoever removed them meant more than
	 * the rings.
	 */
	made = owns_files && mkdir(source->path, 0700) == 0;
	directory = ktr_directory_open(source->path, false);
	if (directory < 0)
		return -1;
	if (made && fstat(source->fd, &old) == 0) {
		(void)!fchown(directory, old.st_uid, old.st_gid);
		(void)fchmod(directory, old.st_mode & 07777);
	}
	control = ktr_control_open(directory, owns_files, &writable);
	if (control >= 0 && dup3(directory, source->fd, O_CLOEXEC) < 0) {
		(void)close(control);
		control = -1;
	}
	(void)close(directory);
	if (control >= 0 && source->control_mapping != NULL)
		(void)mmap(source->control_mapping, sizeof(struct ktr_control),
			   PROT_READ, MAP_SHARED | MAP_FIXED, control, 0);
	return control;
}

bool ktr_watch_renew(struct ktr_source *source, bool owns_files)
{
	const bool was_gone = source->control_gone;
	struct stat status;
	bool writable;
	int control;

	if (source->ops->kind != KTR_SOURCE_DIRECTORY)
		return false;
	if (source->control_fd < 0)
		source->control_fd =
			ktr_control_open(source->fd, false, &writable);
	if (source->forerunner_count > 0)
		renew_forerunners(source);
	source->control_gone =
		fstat(source->control_fd >= 0 ? source->control_fd : source->fd,
		      &status) == 0 &&
		status.st_nlink == 0;
	/*
	 * Act only at the second check, or we would create files while the
	 * remover is still deleting.
	 */
	if (!was_gone || !source->control_gone)
		return false;
	control = renew_directory(source, owns_files);
	if (control < 0)
		return false;
	memset(source->passed_writes, 0, sizeof(source->passed_writes));
	if (owns_files)
		renew_tunables(source);
	if (source->control_fd >= 0 && owns_files)
		renew_keep_forerunner(source);
	else if (source->control_fd >= 0)
		(void)close(source->control_fd);
	source->control_fd = control;
	source->control_gone = false;
	return true;
}
