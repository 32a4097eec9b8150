/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This header has the recorder's side of KTR_SCOPE. A start without its stop
 * would look like a hang, so the masks are tested only at the start, and the
 * stop follows it.
 */
#ifndef KTR_CORE_SCOPE_H
#define KTR_CORE_SCOPE_H

#include <ktr/call.h>

/*
 * Decides on a call that is made on a CPU outside the CPU mask. A stop is
 * recorded even so. A start is not, and its stop is cancelled.
 */
static inline bool ktr_scope_passes_cpumask(const struct ktr_site *site,
					    const uint64_t *args)
{
	const uint32_t key_type =
		(site->types >> KTR_TYPE_BITS) % (1U << KTR_TYPE_BITS);

	if (key_type == KTR_TYPE_SCOPE_START) {
		/* NOLINTNEXTLINE(clang-analyzer-core.*): a start has a key */
		((struct ktr_scope *)(uintptr_t)args[1])->stop = NULL;
	}
	return key_type == KTR_TYPE_SCOPE_STOP;
}

/* The body of ktr_call_stop. */
static inline void ktr_scope_record_stop(const struct ktr_scope *scope)
{
	struct ktr_site *site = scope->stop, varied;

	if (site == NULL)
		return;
	if (site->classes == 0)
		site = ktr_site_vary_(&varied, site, scope->classes,
				      site->format);
	ktr_call2(site, (uintptr_t)scope->name, (uintptr_t)scope);
}

#endif
