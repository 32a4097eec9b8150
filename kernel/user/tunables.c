/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file maps the control file and reads the environment. An override
 * remembers how often the directory's value had been written, and lapses when
 * that count changes. So a running process can be retuned without a thread or a
 * signal.
 */
#include "kernel/user/tunables.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernel/core/tunable.h"
#include "kernel/user/class_search.h"
#include "kernel/user/os.h"

/* A value that holds until the directory's is next written. */
struct override {
	const char *variable;
	enum ktr_tunable tunable;
	bool present, from_environment;
	uint32_t writes;
	uint64_t number;
};

enum {
	MASK,
	CPUMASK,
	ENTRIES,
	VERBOSE,
	OVERRIDES
};

static struct override overrides[OVERRIDES] = {
	[MASK] = { .variable = "KTR_MASK", .tunable = KTR_TUNE_MASK },
	[CPUMASK] = { .variable = "KTR_CPUMASK", .tunable = KTR_TUNE_CPUMASK },
	[ENTRIES] = { .variable = "KTR_ENTRIES", .tunable = KTR_TUNE_ENTRIES },
	[VERBOSE] = { .variable = "KTR_VERBOSE", .tunable = KTR_TUNE_VERBOSE },
};
static struct ktr_cpumask override_cpus;
static struct ktr_mask override_mask;
static uint32_t first_mask_writes; /* of the selection, at start-up */
static struct ktr_control no_control;
static struct ktr_selection no_selection;

struct ktr_ring_dir ktr_ring_dir = { .control = &no_control };

/* Returns the control file's descriptor, or a negative errno. */
static int ring_dir_open(void)
{
	int result = ktr_directory_default(ktr_ring_dir.path);
	int directory, fd;
	bool writable;
	void *mapping;

	directory = result == 0 ? ktr_directory_open(ktr_ring_dir.path, true)
				: result;
	if (directory < 0)
		return directory;
	fd = ktr_control_open(directory, true, &writable);
	(void)close(directory);
	if (fd < 0)
		return fd;
	mapping = mmap(NULL, KTR_CONTROL_FILE_BYTES,
		       PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd,
		       0);
	if (mapping == MAP_FAILED) {
		result = -errno;
		(void)close(fd);
		return result;
	}
	/* Only now, since no_control has no room for a table of losses. */
	ktr_ring_dir.writable = writable;
	ktr_ring_dir.control = mapping;
	return fd;
}

/*
 * Reads one variable of the environment. A wrong value is reported on standard
 * error, because there is no caller to return it to.
 */
static void override_load(struct override *override)
{
	const char *text = ktr_os_getenv(override->variable);
	char line[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(line, sizeof(line));
	union ktr_value value = { 0 };

	override->writes = ktr_atomic_load_acquire(
		&ktr_ring_dir.control->writes[override->tunable]);
	if (text != NULL && text[0] != '\0') {
		override->from_environment =
			(override->tunable == KTR_TUNE_MASK
				 ? ktr_mask_parse_known(text, strlen(text),
							&ktr_loaded_classes,
							&value.mask, &why)
				 : ktr_tunable_parse(override->tunable, text,
						     strlen(text), &value,
						     &why)) == 0;
		if (!override->from_environment)
			(void)dprintf(
				STDERR_FILENO, "libktr: ignoring %s: %s\n",
				override->variable, ktr_text_string(&why));
	}
	if (!override->from_environment)
		ktr_tunable_default(override->tunable, &value);
	override->present = override->from_environment || override->writes == 0;
	override->number = value.number;
	if (override->tunable == KTR_TUNE_CPUMASK)
		override_cpus = value.cpus;
	if (override->tunable == KTR_TUNE_MASK)
		override_mask = value.mask;
}

static void warn_of_mask(const struct override *mask)
{
	char line[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(line, sizeof(line));

	if (mask->from_environment &&
	    ktr_mask_warn(ktr_mask_gate(&override_mask), KTR_COMPILE, &why))
		(void)dprintf(STDERR_FILENO, "libktr: %s: %s\n", mask->variable,
			      ktr_text_string(&why));
}

const struct ktr_selection *ktr_tunables_selection(uint64_t epoch)
{
	return epoch != 0 ? (const void *)((const char *)ktr_ring_dir.control +
					   ktr_selection_offset(epoch))
			  : &no_selection;
}

static const struct ktr_selection *selection_in_force(void)
{
	return ktr_tunables_selection(
		ktr_atomic_load_acquire(&ktr_ring_dir.control->epochs[0]));
}

/*
 * A mask that 0.1.0 has set is in no selection, so the process takes it as an
 * override. The next writer copies it into one, with its count.
 */
static void mask_reconcile(struct override *mask)
{
	struct ktr_control *control = ktr_ring_dir.control;

	first_mask_writes = ktr_atomic_load(&selection_in_force()->mask_writes);
	if ((int32_t)(mask->writes - first_mask_writes) <= 0) {
		mask->writes = first_mask_writes;
		mask->present = mask->from_environment || mask->writes == 0;
	} else if (!mask->from_environment) {
		override_mask.bits =
			ktr_atomic_load(&control->numbers[KTR_TUNE_MASK]);
		mask->present = true;
	}
	if (mask->from_environment && ktr_ring_dir.writable)
		ktr_atomic_store(&control->mask_overridden, mask->writes + 1);
}

int ktr_tunables_load(void)
{
	const int fd = ring_dir_open();

	for (size_t i = 0; i < OVERRIDES; i++)
		override_load(&overrides[i]);
	mask_reconcile(&overrides[MASK]);
	warn_of_mask(&overrides[MASK]);
	if (fd < 0) {
		/* Only someone who asked for a trace needs to hear of it. */
		if (ktr_mask_gate(&override_mask) != 0 ||
		    ktr_os_getenv("KTR_DIR") != NULL)
			(void)dprintf(STDERR_FILENO,
				      "libktr: not recording: ring directory "
				      "%s (KTR_DIR): %s\n",
				      ktr_ring_dir.path,
				      ktr_control_explain(fd));
		ktr_ring_dir.path[0] = '\0';
	}
	return fd;
}

const struct ktr_mask *ktr_tunables_mask(const struct ktr_selection *selection)
{
	const struct override *mask = &overrides[MASK];
	const uint32_t writes = ktr_atomic_load(&selection->mask_writes);

	return writes == 0 || (mask->present && (writes == mask->writes ||
						 writes == first_mask_writes))
		       ? &override_mask
		       : &selection->mask;
}

const struct ktr_mask *ktr_tunables_own_mask(uint32_t *writes)
{
	*writes = overrides[MASK].writes;
	return overrides[MASK].from_environment ? &override_mask : NULL;
}

/*
 * Tests that the directory's value has not been written since start-up. The
 * acquire pairs with the setter's order in control.h: value first, then count.
 */
static bool override_holds(const struct override *override)
{
	const uint32_t writes = ktr_atomic_load_acquire(
		&ktr_ring_dir.control->writes[override->tunable]);

	/* The count returns to 0 if someone empties the control file. */
	return writes == 0 || (override->present && writes == override->writes);
}

static uint64_t tunable_number(const struct override *override)
{
	return override_holds(override)
		       ? override->number
		       : ktr_atomic_load(&ktr_ring_dir.control
						  ->numbers[override->tunable]);
}

bool ktr_tunables_enable_any(void)
{
	return ktr_mask_gate(ktr_tunables_mask(selection_in_force())) != 0 ||
	       ktr_atomic_load(&ktr_ring_dir.control->gate) != 0;
}

void ktr_tunables_read(struct ktr_settings *settings)
{
	const struct ktr_cpumask *cpus = override_holds(&overrides[CPUMASK])
						 ? &override_cpus
						 : &ktr_ring_dir.control->cpus;
	const uint32_t suggested =
		ktr_atomic_load(&ktr_ring_dir.control->suggested_entries);
	uint64_t entries = tunable_number(&overrides[ENTRIES]);

	settings->size.elastic = override_holds(&overrides[ENTRIES]) &&
				 !overrides[ENTRIES].from_environment &&
				 suggested > entries;
	if (settings->size.elastic)
		entries = suggested;
	settings->size.entries = entries >= 1 && entries <= KTR_ENTRIES_MAX
					 ? (uint32_t)entries
					 : 1;
	settings->verbose = (uint32_t)tunable_number(&overrides[VERBOSE]);
	settings->alq_depth =
		ktr_atomic_load_acquire(
			&ktr_ring_dir.control->numbers[KTR_TUNE_ALQ_ENABLE]) !=
				0
			? ktr_atomic_load(&ktr_ring_dir.control->alq_depth)
			: 0;
	if (settings->alq_depth > KTR_ENTRIES_MAX)
		settings->alq_depth = KTR_ENTRIES_MAX;
	settings->clears = ktr_atomic_load(&ktr_ring_dir.control->clears);
	settings->cpus = NULL;
	for (size_t i = 0; i < KTR_CPUS_MAX / 64; i++)
		if (ktr_atomic_load(&cpus->words[i]) != UINT64_MAX)
			settings->cpus = cpus;
}
