/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions give a process its tunables. Each has the ring directory's
 * value, unless the environment gave one and the directory's has not been
 * written since the process started.
 */
#ifndef KTR_USER_TUNABLES_H
#define KTR_USER_TUNABLES_H

#include "kernel/user/ringfile.h"

/* The ring directory that this process records into. */
struct ktr_ring_dir {
	/* The mapped struct ktr_control_file, or a blank one without a
	 * directory. */
	struct ktr_control *control;
	bool writable;
	char path[KTR_DIR_BYTES]; /* empty if there is no usable directory */
};

extern __attribute__((visibility("hidden"))) struct ktr_ring_dir ktr_ring_dir;

struct ktr_settings {
	struct ktr_writer_slot_size size;
	uint32_t verbose;
	uint32_t clears;
	uint32_t alq_depth;		/* 0 while ALQ is off */
	const struct ktr_cpumask *cpus; /* NULL if it has every CPU */
};

/*
 * Opens the directory and reads the environment. Returns the control file's
 * descriptor, or a negative errno, for ktr_gate_start.
 */
int ktr_tunables_load(void);

/* The directory's selection at an epoch, or an empty one if it has none. */
const struct ktr_selection *ktr_tunables_selection(uint64_t epoch);
/* This process's mask under that selection. */
const struct ktr_mask *ktr_tunables_mask(const struct ktr_selection *selection);
/*
 * The mask from KTR_MASK, or NULL. It holds while the directory's mask has been
 * written *writes times.
 */
const struct ktr_mask *ktr_tunables_own_mask(uint32_t *writes);

/* True if the mask or a rule has a class on. */
bool ktr_tunables_enable_any(void);

/*
 * Takes a snapshot of the tunables. Load the control file's generation first,
 * so that a change made meanwhile is noticed at the next event.
 * Async-signal-safe.
 */
void ktr_tunables_read(struct ktr_settings *settings);

#endif
