/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The gate is the test of the run-time mask that every tracing call makes. In
 * the Linux kernel it is a static key, so that a disabled call costs one no-op
 * instruction.
 */
#ifndef KTR_GATE_LINUX_H
#define KTR_GATE_LINUX_H

#include <linux/compiler.h>
#include <linux/jump_label.h>

#include <ktr/site_kernel.h>

#define KTR_API extern

/* sparse lacks this builtin, and can treat every argument as a pointer. */
#ifdef __CHECKER__
#define __builtin_classify_type(x) 5
#endif

/*
 * There is a key for each class, and one that is on while any class is. The
 * sites of all own classes share the key of KTR_MASK_OWN.
 */
#define KTR_GATE_ANY 64

extern struct static_key_false ktr_gate_keys[KTR_GATE_ANY + 1];

#define KTR_GATE_KEY_(classes)                                       \
	__builtin_choose_expr(__builtin_constant_p(classes),         \
			      __builtin_popcountll(classes) == 1     \
				      ? __builtin_ffsll(classes) - 1 \
				      : KTR_GATE_ANY,                \
			      KTR_GATE_ANY)

/*
 * True if some site of these classes may record. For
 * one constant class this is a no-op instruction that enabling it patches.
 */
#define KTR_GATE_OPEN_(classes)                                            \
	(static_branch_unlikely(&ktr_gate_keys[KTR_GATE_KEY_(classes)]) && \
	 (KTR_GATE_KEY_(classes) != KTR_GATE_ANY ||                        \
	  (READ_ONCE(ktr_gate_mask) & (classes)) != 0))

#define KTR_SITE_STATE_NEW_ KTR_SITE_ASK
#define KTR_SITE_OPEN_(site, classes) ktr_site_open_(site, classes)
#define KTR_SITE_OPEN_FOR_(site, classes) ktr_site_open_(site, classes)
#define KTR_CLASSES_OPEN_(classes) KTR_GATE_OPEN_(classes)

#endif
