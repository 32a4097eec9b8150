/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gives the tunables of something that has no rings the form of a source, so
 * that masks, triggers and "ktrctl sysctl" treat it like the others.
 */
#ifndef KTR_RING_ADAPTER_H
#define KTR_RING_ADAPTER_H

#include "proto/ring/source.h"

/* Both fail with -EOPNOTSUPP for a tunable that the owner lacks. */
struct ktr_adapted {
	int (*get)(void *context, enum ktr_tunable tunable,
		   union ktr_value *value, struct ktr_error *error);
	int (*set)(void *context, enum ktr_tunable tunable,
		   const union ktr_value *value, struct ktr_error *error);
	void *context;
};

/*
 * Returns NULL without memory. The source can be closed, but not drained. Its
 * mask starts as 0. A timed rule ends only when ktr_source_rules is next
 * called.
 */
struct ktr_source *ktr_source_adapt(const char *name,
				    const struct ktr_adapted *owner);

#endif
