/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * In a kernel, each change of the mask or the rules is worked out for every
 * site and left in its `state`, so that a call only compares that. Both
 * kernels' macros use this header; do not include it yourself.
 */
#ifndef KTR_SITE_KERNEL_H
#define KTR_SITE_KERNEL_H

#include <ktr/site.h>

/* From KTR_SITE_ASK on, ktr_site_ask has the answer. */
enum ktr_site_state {
	KTR_SITE_ON,
	KTR_SITE_OFF,
	KTR_SITE_ASK,
	/* These hold in every process that no rule names. */
	KTR_SITE_MOSTLY_ON,
	KTR_SITE_MOSTLY_OFF,
};

/* The classes with which some site may record. */
extern uint64_t ktr_gate_mask;

/* Tests whether a call records in the current process. Any context. */
bool ktr_site_ask(const struct ktr_site *site, uint64_t classes);

#ifdef _KERNEL
/*
 * A FreeBSD module's call passes this bit to ktr_tracepoint once its site has
 * said yes. It is in the kernel's mask while any site may record.
 */
#define KTR_DECIDED KTR_MASK_OWN

/* Each file of a module gives these the same sets, which may hold NULLs. */
void ktr_module_add(struct ktr_site *const *sites,
		    struct ktr_site *const *sites_end,
		    struct ktr_class *const *classes,
		    struct ktr_class *const *classes_end);
void ktr_module_remove(struct ktr_site *const *sites);
#endif

static inline __attribute__((always_inline)) bool
ktr_site_open_(const struct ktr_site *site, uint64_t classes)
{
	const uint64_t state = *(const volatile uint64_t *)&site->state;

	return __builtin_expect(state == KTR_SITE_ON, 1) ||
	       (__builtin_expect(state != KTR_SITE_OFF, 0) &&
		ktr_site_ask(site, classes));
}

#endif
