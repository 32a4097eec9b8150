/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A provider turns some of the kernel's tracepoints into events of one class,
 * and is attached only while one of its sites may record. To add one, write
 * provider_NAME.c, name it here and in the table in provider.c, and describe it
 * in client/cmd/cmd_classes.c and docs/reference/providers.md.
 */
#ifndef KTR_LINUX_PROVIDER_H
#define KTR_LINUX_PROVIDER_H

#include <linux/tracepoint.h>

#include <ktr/ktr.h>

#include "kernel/core/text.h"
#include "kernel/linux/compat.h"

struct ktr_probe {
	const char *name;
	void *function;
	struct tracepoint *tracepoint; /* NULL if this kernel lacks it */
	bool attached;
};

/*
 * Names a tracepoint and its probe. tracepoint_probe_register checks no types,
 * so this macro compiles only if the probe has exactly the parameters that the
 * kernel's header gives. If a new kernel fails here, put its form in compat.h.
 */
#define KTR_PROBE(point, probe)                                          \
	{                                                                \
		.name = #point,                                          \
		.function = _Generic(&check_trace_callback_type_##point, \
				     void (*)(typeof(&(probe)))          \
				     : (probe)),                         \
	}

struct ktr_provider {
	uint64_t classes;
	struct ktr_probe *probes;
	size_t count;
};

extern const struct ktr_provider ktr_provider_bio;
extern const struct ktr_provider ktr_provider_callout;
extern const struct ktr_provider ktr_provider_intr;
extern const struct ktr_provider ktr_provider_lock;
extern const struct ktr_provider ktr_provider_malloc;
extern const struct ktr_provider ktr_provider_net;
extern const struct ktr_provider ktr_provider_proc;
extern const struct ktr_provider ktr_provider_sched;
extern const struct ktr_provider ktr_provider_sig;
extern const struct ktr_provider ktr_provider_sysc;
extern const struct ktr_provider ktr_provider_trap;

/* Finds the tracepoints, which the kernel does not export. */
void ktr_providers_init(void);

/*
 * Attaches the providers of the mask's classes. After a failure, some probes
 * may have been attached. Calls must not overlap.
 */
int ktr_providers_attach(uint64_t mask, struct ktr_text *why);
/* Detaches all that are not in the mask. Their probes may still be running. */
void ktr_providers_keep(uint64_t mask);

#endif
