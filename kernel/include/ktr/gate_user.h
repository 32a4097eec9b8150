/* SPDX-License-Identifier: BSD-2-Clause */
/* The test that a program makes at every tracing call. */
#ifndef KTR_GATE_USER_H
#define KTR_GATE_USER_H

#include <ktr/types.h>

#if defined(__has_attribute) && __has_attribute(noplt)
#define KTR_API __attribute__((visibility("default"), nothrow, noplt))
#else
#define KTR_API __attribute__((visibility("default"), nothrow))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The run-time mask is *shared | own. Usually `shared` points at the ring
 * directory's mask and `own` is 0. While KTR_MASK overrides the directory,
 * `own` holds it, `watching` is all ones, and `shared` points at a word that
 * turns to all ones when the directory's mask is next written.
 */
struct ktr_gate {
	const uint64_t *shared;
	uint64_t own;
	uint64_t watching;
};

extern __attribute__((visibility("default"))) struct ktr_gate ktr_gate;

/* Brings the gate up to date, and tests `classes` against it. */
KTR_API bool ktr_gate_refresh(uint64_t classes);

#ifdef __cplusplus
}
#endif

static inline __attribute__((always_inline)) bool
ktr_gate_open_(uint64_t classes)
{
	const uint64_t shared = __atomic_load_n(
		__atomic_load_n(&ktr_gate.shared, __ATOMIC_ACQUIRE),
		__ATOMIC_RELAXED);
	const uint64_t own = __atomic_load_n(&ktr_gate.own, __ATOMIC_RELAXED);

	if (__builtin_expect(((shared | own) & classes) == 0, 1))
		return false;
	return (shared &
		__atomic_load_n(&ktr_gate.watching, __ATOMIC_RELAXED)) == 0 ||
	       ktr_gate_refresh(classes);
}

/* True if an event of any of these classes would pass the run-time mask. */
#define KTR_GATE_OPEN_(classes) __builtin_expect(ktr_gate_open_(classes), 0)

#endif
