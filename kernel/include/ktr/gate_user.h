/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The gate is the test that every tracing call makes before its arguments. In a
 * program it reads the ring directory's mapped control file, so that a disabled
 * call costs one load and a change takes effect at once.
 */
#ifndef KTR_GATE_USER_H
#define KTR_GATE_USER_H

#include <ktr/site.h>

#if defined(__has_attribute) && __has_attribute(noplt)
#define KTR_API __attribute__((visibility("default"), nothrow, noplt))
#else
#define KTR_API __attribute__((visibility("default"), nothrow))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The epoch changes whenever the mask or the rules do. A site's state is the
 * epoch if the site records, and differs from it by KTR_SITE_OFF if not. Any
 * other state leaves the answer to libktr.
 */
struct ktr_gate {
	const uint64_t *epoch;
	uint64_t seen; /* `open` holds while this is the epoch */
	uint64_t open; /* the classes with which some site may record */
};

#define KTR_SITE_OFF 1U
#define KTR_SITE_STATE_NEW_ KTR_ALL

extern __attribute__((visibility("default"))) struct ktr_gate ktr_gate;

/*
 * A call's first test, and the only one of a class that is off: this word has
 * every class that the mask or a rule has on. Where it can, libktr maps the
 * directory's control file over the page, and otherwise the word is all ones.
 */
#define KTR_GATE_PAGE_WORDS 512
#define KTR_GATE_WORD 48

extern __attribute__((visibility("default")))
uint64_t ktr_gate_page[KTR_GATE_PAGE_WORDS];

/* Brings ktr_gate.open up to date, and tests `classes` against it. */
KTR_API bool ktr_gate_refresh(uint64_t classes);

/* Brings a site's state up to date, and says whether the site records. */
KTR_API bool ktr_gate_decide(struct ktr_site *site, uint64_t classes);

/* Gives a class its bit. KTR_CLASS_DEFINE has it called at load. */
KTR_API void ktr_class_register(struct ktr_class *own);

/*
 * Gives memory now to a pool of rings, for this process and its threads and
 * children to come. Returns 0, or -1 with errno set. See ktr(3).
 */
KTR_API int ktr_prepare(void);

/*
 * Has fatal signals recorded from now on, with their stacks. Returns 0, or -1
 * with errno set. See ktr(3).
 */
KTR_API int ktr_catch_crashes(void);

#ifdef __cplusplus
}
#endif

#define KTR_GATE_LOAD_(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define KTR_GATE_INLINE_ static inline __attribute__((always_inline))

#define KTR_GATE_OPEN_(classes)                                          \
	__builtin_expect((KTR_GATE_LOAD_(ktr_gate_page[KTR_GATE_WORD]) & \
			  (classes)) != 0,                               \
			 0)

/* The acquire pairs with the release in ktr_gate_start. */
KTR_GATE_INLINE_ uint64_t ktr_gate_epoch_(void)
{
	return KTR_GATE_LOAD_(
		*__atomic_load_n(&ktr_gate.epoch, __ATOMIC_ACQUIRE));
}

KTR_GATE_INLINE_ bool ktr_site_open_(struct ktr_site *site, uint64_t classes,
				     uint64_t salt)
{
	const uint64_t epoch = ktr_gate_epoch_();
	const uint64_t state = KTR_GATE_LOAD_(site->state) ^ salt;

	if (__builtin_expect(state == epoch, 1))
		return true;
	return __builtin_expect((state ^ epoch) != KTR_SITE_OFF, 0) &&
	       ktr_gate_decide(site, classes);
}

/* Classes that are chosen at run time are part of what a state is valid for. */
KTR_GATE_INLINE_ uint64_t ktr_site_salt_(uint64_t classes)
{
	const uint64_t mixed = classes * 0x9e3779b97f4a7c15ULL;

	return mixed ^ mixed >> 32;
}

/* The acquire pairs with the release of `seen` in libktr's gate.c. */
KTR_GATE_INLINE_ bool ktr_gate_is_current_(void)
{
	return __builtin_expect(
		__atomic_load_n(&ktr_gate.seen, __ATOMIC_ACQUIRE) ==
			ktr_gate_epoch_(),
		1);
}

KTR_GATE_INLINE_ bool ktr_site_open_for_(struct ktr_site *site,
					 uint64_t classes)
{
	if (ktr_gate_is_current_() &&
	    (KTR_GATE_LOAD_(ktr_gate.open) & classes) == 0)
		return false;
	return ktr_site_open_(site, classes, ktr_site_salt_(classes));
}

KTR_GATE_INLINE_ bool ktr_classes_open_(uint64_t classes)
{
	if (!KTR_GATE_OPEN_(classes))
		return false;
	return ktr_gate_is_current_()
		       ? (KTR_GATE_LOAD_(ktr_gate.open) & classes) != 0
		       : ktr_gate_refresh(classes);
}

#define KTR_SITE_OPEN_(site, classes) ktr_site_open_(site, classes, 0)
#define KTR_SITE_OPEN_FOR_(site, classes) ktr_site_open_for_(site, classes)
#define KTR_CLASSES_OPEN_(classes) \
	__builtin_expect(ktr_classes_open_(classes), 0)

#endif
