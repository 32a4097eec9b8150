/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file makes a ring directory a source. Its tunables live in the control
 * file. The reader sleeps on a word of that file, `wake_count`, which a program
 * advances when it records after the reader has armed it.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernel/core/rule.h"
#include "kernel/core/tunable.h"
#include "kernel/user/arena.h"
#include "kernel/user/os.h"
#include "kernel/user/reap.h"
#include "proto/ring/alq_control.h"
#include "proto/ring/control_file.h"
#include "proto/ring/directory_rules.h"
#include "proto/ring/marker.h"
#include "proto/ring/selection.h"
#include "proto/ring/source_internal.h"

/* The ring size for streaming: 32 MiB a thread, allocated only as it fills. */
#define STREAMING_ENTRIES 262144
static int directory_open(struct ktr_source *source, unsigned int flags,
			  struct ktr_error *error)
{
	const bool create = (flags & KTR_SOURCE_CREATE) != 0;
	int fd;

	source->fd = ktr_directory_open(source->path, create);
	if (source->fd < 0)
		return ktr_directory_fail(source, source->fd, error);
	fd = ktr_control_open(source->fd, create, &source->writable);
	if (fd >= 0)
		(void)close(fd);
	/*
	 * Ring files that someone has copied need no control file to be read.
	 */
	return fd >= 0 || !create || fd == -EACCES || fd == -EROFS
		       ? 0
		       : ktr_directory_fail(source, fd, error);
}

static void directory_close(struct ktr_source *source)
{
	for (uint32_t i = 0; i < source->forerunner_count; i++)
		(void)close(source->forerunners[i]);
	if (source->control_mapping != NULL)
		(void)munmap(source->control_mapping,
			     sizeof(struct ktr_control));
}

static int directory_get(struct ktr_source *source, enum ktr_tunable tunable,
			 union ktr_value *value, struct ktr_error *error)
{
	struct ktr_control control;
	int fd;

	if (tunable == KTR_TUNE_ALQ_CNT || tunable == KTR_TUNE_ALQ_FAILED)
		ktr_alq_catch_up(source);
	fd = ktr_control_load(source, &control);
	if (fd < 0 && fd != -ENOENT)
		return ktr_directory_fail(source, fd, error);
	ktr_setting_read(fd, &control, tunable, value);
	if (fd >= 0)
		(void)close(fd);
	return 0;
}

static void lengthen_file(void *context, const char *name)
{
	const int fd = ktr_is_ring_file_name(name)
			       ? ktr_watch_open(context, name, true)
			       : -1;

	if (fd < 0)
		return;
	ktr_arena_lengthen_file(fd, 0);
	(void)close(fd);
}

/* The directory is opened anew, since the drain may be listing it. */
void ktr_directory_make_room(struct ktr_source *source)
{
	const int fd =
		openat(source->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return;
	ktr_os_list(fd, lengthen_file, source);
	(void)close(fd);
}

static int end_class_rules(struct ktr_source *source, struct ktr_error *error)
{
	const struct ktr_rule ending = { .action = KTR_RULE_REMOVE_CLASSES };
	struct ktr_rules rules;
	const int status = ktr_directory_rules(source, &rules, error);

	return status != 0 || rules.count == 0
		       ? status
		       : ktr_directory_switch(source, &ending, error);
}

static int directory_set(struct ktr_source *source, enum ktr_tunable tunable,
			 const union ktr_value *value, unsigned int flags,
			 struct ktr_error *error)
{
	struct ktr_edit edit;
	int status;

	if (tunable == KTR_TUNE_ALQ_ENABLE)
		return value->number != 0 ? ktr_alq_enable(source, error)
					  : ktr_alq_disable(source, error);
	/*
	 * The new limit applies to later events, so have the earlier ones
	 * counted first.
	 */
	if (tunable == KTR_TUNE_ALQ_MAX)
		ktr_alq_catch_up(source);
	status = ktr_edit_begin(&edit, source, KTR_EDIT_TRIES);
	if (status != 0)
		return ktr_directory_fail(source, status, error);
	if (tunable == KTR_TUNE_MASK ? ktr_mask_gate(&value->mask) != 0
				     : tunable == KTR_TUNE_ENTRIES &&
					       (flags & KTR_TUNE_SUGGEST) == 0)
		ktr_directory_make_room(source);
	if ((flags & KTR_TUNE_SUGGEST) == 0) {
		ktr_edit_setting(&edit, tunable, value);
	} else if (tunable == KTR_TUNE_ENTRIES) {
		edit.control.suggested_entries = (uint32_t)value->number;
		KTR_EDIT_SAVE(&edit, suggested_entries);
	}
	status = ktr_edit_end(&edit);
	if (status == 0 && (flags & KTR_TUNE_SUGGEST) == 0)
		ktr_directory_set_removed(source, tunable, value);
	if (status != 0)
		return ktr_directory_fail(source, status, error);
	return tunable == KTR_TUNE_MASK ? end_class_rules(source, error) : 0;
}

/*
 * Advances `wake_count` without the lock. That may undo another process's
 * increment, which is harmless, because that one woke every sleeper too.
 */
static void directory_wake(struct ktr_source *source)
{
	const struct ktr_control *mapping =
		__atomic_load_n(&source->control_mapping, __ATOMIC_ACQUIRE);
	struct ktr_edit edit = { 0 };

	edit.fd = ktr_control_load(source, &edit.control);
	if (edit.fd >= 0) {
		edit.control.wake_count++;
		KTR_EDIT_SAVE(&edit, wake_count);
		(void)close(edit.fd);
	}
	if (mapping != NULL)
		ktr_os_wake(&mapping->wake_count);
}

/* A selection has only rules that are in force, so any time will do. */
static bool marker_is_on(const struct ktr_selection *selection,
			 const struct ktr_mask *classes)
{
	struct ktr_rule_subject marker = { .classes = classes->bits,
					   .file = KTR_MARKER_FILE };
	bool on = classes->bits != 0 &&
		  ktr_rules_decide(&selection->rules, &selection->mask, &marker,
				   0)
			  .on;

	marker.classes = KTR_MASK_OWN;
	for (uint32_t i = 0; !on && i < ktr_marker_own_count(classes); i++) {
		marker.own_name = classes->names[i];
		on = ktr_rules_decide(&selection->rules, &selection->mask,
				      &marker, 0)
			     .on;
	}
	return on;
}

static int directory_log(struct ktr_source *source,
			 const struct ktr_mask *classes, const char *text,
			 bool *recorded, struct ktr_error *error)
{
	struct ktr_selection selection;
	struct ktr_control control;
	union ktr_value cpus;
	const int fd = ktr_control_load(source, &control);

	(void)ktr_selection_read(fd, &selection);
	if (fd >= 0)
		(void)close(fd);
	ktr_control_value(&control, KTR_TUNE_CPUMASK, &cpus);
	*recorded = marker_is_on(&selection, classes) &&
		    ktr_cpumask_has(&cpus.cpus, ktr_os_cpu());
	return *recorded ? ktr_marker_record(source->path, &control, classes,
					     text, error)
			 : 0;
}

static bool directory_map(struct ktr_source *source)
{
	bool writable;
	const int fd = ktr_control_open(source->fd, false, &writable);
	void *mapping;

	if (fd < 0)
		return false;
	mapping = mmap(NULL, sizeof(struct ktr_control), PROT_READ, MAP_SHARED,
		       fd, 0);
	(void)close(fd);
	if (mapping == MAP_FAILED)
		return false;
	__atomic_store_n(&source->control_mapping, mapping, __ATOMIC_RELEASE);
	return true;
}

static bool directory_arm(struct ktr_source *source, bool after_events)
{
	struct ktr_edit edit;

	if (source->control_mapping == NULL && !directory_map(source))
		return false;
	ktr_control_peek(source, &edit.control);
	source->wake_count = edit.control.wake_count;
	if (!after_events)
		return true;
	return (source->control_fd >= 0 && !source->control_gone
			? ktr_edit_begin_file(&edit, source->control_fd, 1)
			: ktr_edit_begin(&edit, source, 1)) == 0 &&
	       ktr_edit_end(&edit) == 0;
}

static void directory_wait(struct ktr_source *source, uint32_t timeout_ms)
{
	ktr_os_wait(&source->control_mapping->wake_count, source->wake_count,
		    timeout_ms * 1000);
}

static int directory_rules(struct ktr_source *source, struct ktr_rules *rules,
			   uint64_t *now_ns, struct ktr_error *error)
{
	const int status = ktr_directory_rules(source, rules, error);

	*now_ns = (uint64_t)ktr_os_time_ns(CLOCK_MONOTONIC);
	return status;
}

const struct ktr_source_ops ktr_directory_ops = {
	.kind = KTR_SOURCE_DIRECTORY,
	.open = directory_open,
	.close = directory_close,
	.get = directory_get,
	.set = directory_set,
	.log = directory_log,
	.rules = directory_rules,
	.apply = ktr_directory_switch,
	.sites = ktr_directory_sites,
	.arm = directory_arm,
	.wait = directory_wait,
	.wake = directory_wake,
	.streaming_entries = STREAMING_ENTRIES,
};
