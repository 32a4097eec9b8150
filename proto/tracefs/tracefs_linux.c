/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file joins the parts of the source, gives it tunables, and paces the
 * reader.
 */
#include "proto/tracefs/tracefs.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <unistd.h>

#include "kernel/core/tunable.h"
#include "proto/ring/adapter.h"
#include "proto/ring/pacing.h"
#include "proto/tracefs/reader.h"

/* The longest wait, since a CPU that comes online wakes nobody. */
#define IDLE_WAIT_NS 1000000000LL
/* A pause ends early when a buffer is so full. */
#define FILLING_PERCENT "25"
/* After so many flushes of nothing but background, one a second is made. */
#define BACKGROUND_FLUSHES 2
#define BACKGROUND_WAIT_NS 1000000000LL
/* The end of a pause can itself cause so many events, such as its timer's. */
#define PAUSE_EVENTS 8

struct ktr_tracefs {
	struct ktr_source *source;
	enum ktr_tracefs_use use;
	uint64_t mask;
	bool mask_selects;
	bool finished; /* every event has been passed on */
	int wake;      /* an eventfd */
	atomic_bool stopping;
	_Atomic int64_t latency_ns;
	struct ktr_mount mount;
	struct ktr_instance instance;
	struct ktr_selection selection;
	struct ktr_reader reader;
};

/* What the reader remembers from one sweep to the next. */
struct pace {
	bool paused; /* the last wait was for a time, and not for an event */
	int wakes_at_once; /* as buffer_percent stands, or -1 if unknown */
	bool unflushed;
	unsigned int background_flushes;
	int64_t flushed_ns;
};

int ktr_tracefs_check(struct ktr_error *error)
{
	struct ktr_mount mount;
	char path[PATH_MAX];
	int status = ktr_mount_find(&mount, error);

	(void)snprintf(path, sizeof(path), "%s/instances", mount.path);
	if (status == 0 && access(path, W_OK) != 0)
		status = ktr_fail_errno(
			error, "tracing needs root, and a writable %s", path);
	ktr_mount_clear(&mount);
	return status;
}

int ktr_tracefs_list(const char *pattern,
		     void (*visit)(void *context, const char *event),
		     void *context, struct ktr_error *error)
{
	struct ktr_catalog catalog = { 0 };
	struct ktr_mount mount;
	int status = ktr_mount_find(&mount, error);

	if (status == 0)
		status = ktr_catalog_load(&catalog, &mount, error);
	if (status == 0)
		status = ktr_catalog_match(&catalog, pattern, visit, context,
					   error);
	ktr_catalog_clear(&catalog);
	ktr_mount_clear(&mount);
	return status;
}

/* The reader is woken, since it waits without end while there is no instance.
 */
static int apply_selection(struct ktr_tracefs *tracefs, struct ktr_error *error)
{
	int status;

	tracefs->selection.classes = tracefs->mask_selects ? tracefs->mask : 0;
	status = ktr_selection_apply(&tracefs->selection, error);
	(void)eventfd_write(tracefs->wake, 1);
	return status;
}

static int refuse_tunable(enum ktr_tunable tunable, struct ktr_error *error)
{
	return ktr_fail(error, -EOPNOTSUPP,
			"tracefs has no debug.ktr.%s; that needs the module",
			ktr_tunable_name(tunable));
}

static int tunable_get(void *context, enum ktr_tunable tunable,
		       union ktr_value *value, struct ktr_error *error)
{
	const struct ktr_tracefs *tracefs = context;

	if (tunable == KTR_TUNE_MASK)
		value->mask = (struct ktr_mask){ .bits = tracefs->mask };
	else if (tunable == KTR_TUNE_COMPILE)
		value->number = KTR_ALL;
	else if (tunable == KTR_TUNE_ENTRIES)
		value->number = tracefs->instance.entries;
	else if (tunable == KTR_TUNE_CPUMASK)
		value->cpus = tracefs->instance.cpumask;
	else
		return refuse_tunable(tunable, error);
	return 0;
}

static int tunable_write(struct ktr_tracefs *tracefs, enum ktr_tunable tunable,
			 const union ktr_value *value, struct ktr_error *error)
{
	if (tunable == KTR_TUNE_MASK) {
		tracefs->mask = value->number;
		return apply_selection(tracefs, error);
	}
	if (tunable == KTR_TUNE_CPUMASK)
		tracefs->instance.cpumask = value->cpus;
	else if (tunable == KTR_TUNE_ENTRIES)
		tracefs->instance.entries =
			value->number > 0 ? value->number : 1;
	else
		return refuse_tunable(tunable, error);
	return ktr_instance_apply(&tracefs->instance, error);
}

static int tunable_set(void *context, enum ktr_tunable tunable,
		       const union ktr_value *value, struct ktr_error *error)
{
	struct ktr_tracefs *tracefs = context;
	union ktr_value old;
	int status = tunable_get(tracefs, tunable, &old, error);

	if (status != 0)
		return status;
	status = tunable_write(tracefs, tunable, value, error);
	if (status != 0)
		(void)tunable_write(tracefs, tunable, &old, NULL);
	return status;
}

static int open_instance(struct ktr_tracefs *tracefs, const char *program,
			 const char *key, struct ktr_error *error)
{
	const struct ktr_map_key hash =
		ktr_map_key_add((struct ktr_map_key){ 0 }, key, strlen(key));
	int status = ktr_mount_find(&tracefs->mount, error);

	(void)snprintf(tracefs->mount.instance, KTR_INSTANCE_NAME_BYTES,
		       "%s_%08x", program, (unsigned int)hash.words[0]);
	ktr_instance_init(&tracefs->instance, &tracefs->mount);
	if (status == 0 && tracefs->use != KTR_TRACEFS_LASTING)
		status = ktr_mount_start_helper(
			&tracefs->mount, tracefs->use == KTR_TRACEFS_TEMPORARY,
			error);
	return status != 0
		       ? status
		       : ktr_instance_open(&tracefs->instance, false, error);
}

int ktr_tracefs_open(struct ktr_tracefs **result, const char *program,
		     const char *key, enum ktr_tracefs_use use,
		     struct ktr_error *error)
{
	struct ktr_tracefs *tracefs;
	int status = ktr_tracefs_check(error);

	if (status != 0)
		return status;
	tracefs = calloc(1, sizeof(*tracefs));
	if (tracefs == NULL)
		return ktr_fail_memory(error);
	tracefs->use = use;
	tracefs->latency_ns = KTR_LATENCY_DEFAULT_NS;
	status = open_instance(tracefs, program, key, error);
	if (status != 0) {
		ktr_mount_clear(&tracefs->mount);
		free(tracefs);
		return status;
	}
	tracefs->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	status = ktr_selection_init(&tracefs->selection, &tracefs->instance,
				    error);
	tracefs->source = ktr_source_adapt(
		KTR_TRACEFS_NAME, &(const struct ktr_adapted){
					  tunable_get, tunable_set, tracefs });
	if (status == 0 && tracefs->source == NULL)
		status = ktr_fail_memory(error);
	if (status == 0 && tracefs->wake < 0)
		status = ktr_fail(error, -EMFILE, "too many open files");
	if (status == 0)
		status = ktr_reader_init(&tracefs->reader, &tracefs->selection,
					 error);
	if (status != 0)
		ktr_tracefs_close(tracefs);
	else
		*result = tracefs;
	return status;
}

/* Tests whether a source with the same key has made the instance meanwhile. */
static bool has_other_owner(struct ktr_mount *mount)
{
	const int fd = ktr_mount_open(mount, "./", O_RDONLY);
	const bool locked = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0;

	if (fd >= 0)
		(void)close(fd);
	return locked;
}

/* An instance that someone holds open is cleared, to count from zero again. */
static void remove_instance(struct ktr_mount *mount)
{
	int fd;

	if (ktr_mount_remove_instance(mount) == 0)
		return;
	fd = ktr_mount_open(mount, "./trace", O_WRONLY | O_TRUNC);
	if (fd >= 0)
		(void)close(fd);
}

void ktr_tracefs_close(struct ktr_tracefs *tracefs)
{
	bool keep;

	if (tracefs == NULL)
		return;
	if (ktr_instance_is_open(&tracefs->instance))
		keep = tracefs->use != KTR_TRACEFS_TEMPORARY &&
		       !tracefs->finished &&
		       (tracefs->instance.inherited ||
			tracefs->instance.recording);
	else
		keep = has_other_owner(&tracefs->mount);
	ktr_source_close(tracefs->source);
	ktr_reader_clear(&tracefs->reader);
	ktr_selection_clear(&tracefs->selection);
	ktr_instance_close(&tracefs->instance);
	if (!keep)
		remove_instance(&tracefs->mount);
	ktr_mount_clear(&tracefs->mount);
	if (tracefs->wake >= 0)
		(void)close(tracefs->wake);
	free(tracefs);
}

struct ktr_source *ktr_tracefs_source(struct ktr_tracefs *tracefs)
{
	return tracefs->source;
}

int ktr_tracefs_add_events(struct ktr_tracefs *tracefs, const char *patterns,
			   struct ktr_error *error)
{
	return ktr_selection_add_events(&tracefs->selection, patterns, error);
}

int ktr_tracefs_add_probe(struct ktr_tracefs *tracefs, const char *spec,
			  struct ktr_error *error)
{
	return ktr_selection_add_probe(&tracefs->selection, spec, error);
}

int ktr_tracefs_prepare(struct ktr_tracefs *tracefs, uint64_t classes,
			struct ktr_error *error)
{
	tracefs->selection.added_classes = classes;
	return apply_selection(tracefs, error);
}

int ktr_tracefs_commit(struct ktr_tracefs *tracefs, struct ktr_error *error)
{
	ktr_selection_settle(&tracefs->selection, true);
	return apply_selection(tracefs, error);
}

void ktr_tracefs_abandon(struct ktr_tracefs *tracefs)
{
	ktr_selection_settle(&tracefs->selection, false);
	(void)apply_selection(tracefs, NULL);
}

void ktr_tracefs_use_mask(struct ktr_tracefs *tracefs, bool on)
{
	tracefs->mask_selects = on;
}

int ktr_tracefs_start(struct ktr_tracefs *tracefs,
		      const struct ktr_ledger *stored, struct ktr_error *error)
{
	const int status = tracefs->instance.inherited
				   ? ktr_reader_resume(&tracefs->reader, stored)
				   : 0;

	if (status != 0)
		return ktr_fail(error, status, "cannot read tracefs: %s",
				strerror(-status));
	tracefs->instance.recording = true;
	return ktr_instance_apply(&tracefs->instance, error);
}

/*
 * Sending a batch causes interrupts, and storing it wakes kernel threads. Such
 * background is held back, or each flush would give the cause for the next.
 * Returns how long it may still be held.
 */
static int64_t flush_if_due(const struct ktr_reader *reader, struct pace *pace)
{
	const int64_t left_ns =
		pace->flushed_ns + BACKGROUND_WAIT_NS - reader->now_ns;

	pace->unflushed |= reader->events > 0;
	if (reader->foreground)
		pace->background_flushes = 0;
	if (pace->background_flushes >= BACKGROUND_FLUSHES && left_ns > 0)
		return left_ns;
	reader->sink->flush(reader->sink->context);
	if (pace->unflushed) {
		pace->flushed_ns = reader->now_ns;
		pace->background_flushes +=
			!reader->foreground &&
			pace->background_flushes < BACKGROUND_FLUSHES;
	}
	pace->unflushed = false;
	return IDLE_WAIT_NS;
}

/* Waits for the next event if `at_once`, and else until a buffer fills. */
static void wait_for_buffers(struct ktr_tracefs *tracefs, struct pace *pace,
			     bool at_once, int64_t timeout_ns)
{
	const struct ktr_instance *instance = &tracefs->instance;
	const uint32_t cpu_count = instance->cpu_count;
	const char *percent = at_once ? "0" : FILLING_PERCENT;
	const struct timespec timeout = { timeout_ns / 1000000000,
					  timeout_ns % 1000000000 };
	struct pollfd files[1 + KTR_CPUS_MAX];
	nfds_t count = 0;
	eventfd_t wakes;

	if (cpu_count > 0 && pace->wakes_at_once != at_once &&
	    pwrite(instance->wake_percent, percent, strlen(percent), 0) > 0)
		pace->wakes_at_once = at_once;
	files[count++] = (struct pollfd){ tracefs->wake, POLLIN, 0 };
	for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
		if (!tracefs->reader.cpus[cpu].absent)
			files[count++] =
				(struct pollfd){ instance->cpus[cpu].pages,
						 POLLIN, 0 };
	if (ppoll(files, count, cpu_count > 0 ? &timeout : NULL, NULL) > 0 &&
	    files[0].revents != 0)
		(void)eventfd_read(tracefs->wake, &wakes);
}

static void wait_after_sweep(struct ktr_tracefs *tracefs, struct pace *pace)
{
	const struct ktr_reader *reader = &tracefs->reader;
	const int64_t held_ns = flush_if_due(reader, pace);
	struct ktr_pacing pacing = { 0 };
	int64_t pause_ns;

	ktr_pacing_set_latency(&pacing, tracefs->latency_ns);
	pause_ns = pacing.gather_us * 1000LL;
	pace->paused = reader->foreground ||
		       reader->events > (pace->paused ? PAUSE_EVENTS : 0);
	wait_for_buffers(tracefs, pace, !pace->paused,
			 pace->paused && pause_ns < held_ns ? pause_ns
							    : held_ns);
}

int ktr_tracefs_follow(struct ktr_tracefs *tracefs,
		       const struct ktr_drain_sink *sink,
		       struct ktr_error *error)
{
	struct pace pace = { .wakes_at_once = -1 };
	int status = 0;

	tracefs->reader.sink = sink;
	while (status == 0 && !tracefs->stopping) {
		status = ktr_reader_sweep(&tracefs->reader);
		if (status == 0)
			wait_after_sweep(tracefs, &pace);
	}
	if (status == 0 && ktr_instance_is_open(&tracefs->instance))
		status = ktr_mount_write(&tracefs->mount, "./tracing_on", "0");
	if (status == 0)
		status = ktr_reader_finish(&tracefs->reader);
	tracefs->finished = status == 0;
	/* After a failure, a new source may take over before this one closes.
	 */
	if (status != 0 && ktr_instance_is_open(&tracefs->instance))
		(void)flock(tracefs->instance.directory, LOCK_UN);
	return status == 0 ? 0
			   : ktr_fail(error, status, "cannot read tracefs: %s",
				      strerror(-status));
}

void ktr_tracefs_set_latency(struct ktr_tracefs *tracefs, int64_t latency_ns)
{
	tracefs->latency_ns = latency_ns;
}

void ktr_tracefs_stop(struct ktr_tracefs *tracefs)
{
	tracefs->stopping = true;
	(void)eventfd_write(tracefs->wake, 1);
}
