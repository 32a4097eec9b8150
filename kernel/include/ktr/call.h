/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This header defines what a tracing macro expands to. Include <ktr/ktr.h>, not
 * this file: names that end in an underscore may change. The functions are
 * compiled into callers, so they change only with the soname.
 */
#ifndef KTR_CALL_H
#define KTR_CALL_H

#include <ktr/argument.h>
#include <ktr/class.h>
#include <ktr/own_class.h>
#include <ktr/site.h>
#include <ktr/types.h>

/*
 * The gate supplies KTR_API, the first value of a site's state in
 * KTR_SITE_STATE_NEW_, and these tests:
 *
 * - KTR_GATE_OPEN_(classes) comes first, and may be true too often.
 * - KTR_SITE_OPEN_(site, classes) then says whether the site records.
 * - KTR_SITE_OPEN_FOR_(site, classes) does so for classes chosen at run time.
 * - KTR_CLASSES_OPEN_(classes) says by itself whether some site may record.
 */
#if defined(__KERNEL__)
#include <ktr/gate_linux.h>
#else
#include <ktr/gate_user.h>
#endif

/* True if the compiler can tell that none of these classes is compiled in. */
#define KTR_LEFT_OUT_(classes)                                   \
	(__builtin_constant_p(KTR_COMPILE) &&                    \
	 (KTR_IS_ID_(classes) ? ((KTR_COMPILE)&KTR_OWN) == 0     \
			      : __builtin_constant_p(classes) && \
					((classes) & (KTR_COMPILE)) == 0))

/* True if some site of these classes may record. */
#ifdef KTR
#define KTR_ENABLED(classes)        \
	(!KTR_LEFT_OUT_(classes) && \
	 KTR_CLASSES_OPEN_((classes) & (KTR_COMPILE)))
#else
#define KTR_ENABLED(classes) (sizeof((classes) + 0ULL) == 0)
#endif

#ifdef __cplusplus
extern "C" {
#endif

KTR_API void ktr_call0(struct ktr_site *site);
KTR_API void ktr_call1(struct ktr_site *site, uint64_t a);
KTR_API void ktr_call2(struct ktr_site *site, uint64_t a, uint64_t b);
KTR_API void ktr_call3(struct ktr_site *site, uint64_t a, uint64_t b,
		       uint64_t c);
KTR_API void ktr_call4(struct ktr_site *site, uint64_t a, uint64_t b,
		       uint64_t c, uint64_t d);
KTR_API void ktr_call5(struct ktr_site *site, uint64_t a, uint64_t b,
		       uint64_t c, uint64_t d, uint64_t e);
KTR_API void ktr_call6(struct ktr_site *site, uint64_t a, uint64_t b,
		       uint64_t c, uint64_t d, uint64_t e, uint64_t f);
/* Its site has one argument: the stack, from the caller outwards. */
KTR_API void ktr_call_stack(struct ktr_site *site);
KTR_API void ktr_call_stop(const struct ktr_scope *scope);

#ifdef __cplusplus
}
#endif

/*
 * A site on the stack, for a class or format known only at run time. It has no
 * state, because the gate has tested the static one.
 */
static inline struct ktr_site *ktr_site_vary_(struct ktr_site *site,
					      const struct ktr_site *fixed,
					      uint64_t classes,
					      const char *format)
{
	/* The static site must stay in the program, where it can be found. */
	__asm__("" : "+r"(fixed));
	site->marker = fixed->marker;
	site->handle = 0;
	site->limits = 0;
	site->classes = classes;
	site->file = fixed->file;
	site->format = format;
	site->own_class = fixed->own_class;
	site->line = fixed->line;
	site->types = fixed->types;
	site->nargs = fixed->nargs;
	return site;
}

#ifdef __cplusplus
#include <ktr/list_cxx.h>
#else
#include <ktr/list_c.h>
#endif

/* Applies a macro to each of n arguments, with a comma before each result. */
#define KTR_EACH_(n, macro, ...) KTR_EACH##n##_(macro, __VA_ARGS__)
#define KTR_EACH0_(macro, none)
#define KTR_EACH1_(macro, a) , macro(a)
#define KTR_EACH2_(macro, a, ...) , macro(a) KTR_EACH1_(macro, __VA_ARGS__)
#define KTR_EACH3_(macro, a, ...) , macro(a) KTR_EACH2_(macro, __VA_ARGS__)
#define KTR_EACH4_(macro, a, ...) , macro(a) KTR_EACH3_(macro, __VA_ARGS__)
#define KTR_EACH5_(macro, a, ...) , macro(a) KTR_EACH4_(macro, __VA_ARGS__)
#define KTR_EACH6_(macro, a, ...) , macro(a) KTR_EACH5_(macro, __VA_ARGS__)
#define KTR_SAME_(x) x

/* Declares what is known of a call when compiling, for the macros below. */
#define KTR_CONSTANTS_(classes, format)                                    \
	KTR_CONSTANT_(ktr_named_, KTR_IS_ID_(classes));                    \
	KTR_CONSTANT_(ktr_known_,                                          \
		      ktr_named_ != 0 || KTR_IS_CONSTANT_(classes));       \
	KTR_CONSTANT_(ktr_kept_,                                           \
		      ktr_known_ == 0 || !KTR_IS_CONSTANT_(KTR_COMPILE) || \
			      (KTR_BITS_(classes) & (KTR_COMPILE)) != 0);  \
	KTR_CONSTANT_(ktr_literal_, ktr_kept_ != 0 && KTR_IS_CONSTANT_(format))

/* A site's classes. An ID is not read, so its site stays a constant. */
#define KTR_BITS_(classes) \
	KTR_CHOOSE_(ktr_named_, KTR_MASK_OWN, ((classes) + 0ULL))

/* Those that are compiled in. A KTR_COMPILE that has an ID is no constant. */
#define KTR_COMPILED_(classes)                                          \
	(KTR_CHOOSE_(KTR_IS_CONSTANT_(KTR_COMPILE), KTR_BITS_(classes), \
		     ((classes) + 0ULL)) &                              \
	 (KTR_COMPILE))

/* The two tests that come before the arguments. The second needs the site. */
#define KTR_MAY_RECORD_(classes) \
	(ktr_kept_ != 0 && KTR_GATE_OPEN_(KTR_COMPILED_(classes)))
/* NOLINTBEGIN(bugprone-branch-clone): a kernel has one test for both */
#define KTR_RECORDS_(classes)                                         \
	(ktr_known_ != 0                                              \
		 ? KTR_SITE_OPEN_(&ktr_site_, KTR_COMPILED_(classes)) \
		 : KTR_SITE_OPEN_FOR_(&ktr_site_, KTR_COMPILED_(classes)))
/* NOLINTEND(bugprone-branch-clone) */

/*
 * A static site names its strings only if the class is compiled in, because an
 * unoptimised build emits static objects even in dead code.
 */
#define KTR_DEFINE_SITE_(name, classes, format, types, count)              \
	__extension__ static struct ktr_site name __attribute__((aligned(  \
		8))) = { ktr_kept_ != 0 ? KTR_SITE_MARKER : 0ULL,          \
			 KTR_SITE_STATE_NEW_,                              \
			 0,                                                \
			 0,                                                \
			 ktr_known_ != 0 ? KTR_BITS_(classes) : 0ULL,      \
			 ktr_kept_ != 0 ? __FILE__ : KTR_NULL_,            \
			 ktr_literal_ != 0 ? (format) : KTR_NULL_,         \
			 KTR_CHOOSE_(ktr_named_ != 0 && ktr_kept_ != 0,    \
				     KTR_ID_ADDRESS_(classes), KTR_NULL_), \
			 __LINE__,                                         \
			 types,                                            \
			 count,                                            \
			 0 }

/* The site to record with: the static one, or a copy in ktr_varied_. */
#define KTR_SITE_(classes, format)                          \
	(ktr_known_ != 0 && ktr_literal_ != 0               \
		 ? &ktr_site_                               \
		 : ktr_site_vary_(&ktr_varied_, &ktr_site_, \
				  KTR_BITS_(classes), (format)))

#ifndef KTR
/* The arguments still count as used, and the format is still checked. */
#define KTR_CALL_(n, classes, format, ...)          \
	do {                                        \
		KTR_CHECK_(n, format, __VA_ARGS__); \
		(void)KTR_ENABLED(classes);         \
	} while (0)
#define KTR_CALL_STACK_(classes) KTR_CALL_(0, classes, "backtrace", )
#else
#define KTR_CALL_(n, classes, format, ...)                                     \
	do {                                                                   \
		KTR_CONSTANTS_(classes, format);                               \
		KTR_CHECK_(n, format, __VA_ARGS__);                            \
		if (KTR_MAY_RECORD_(classes)) {                                \
			KTR_CONSTANT_(ktr_types_, KTR_TYPES_(n, __VA_ARGS__)); \
			KTR_DEFINE_SITE_(ktr_site_, classes, format,           \
					 ktr_types_, KTR_COUNT_(n));           \
			if (KTR_RECORDS_(classes)) {                           \
				struct ktr_site ktr_varied_;                   \
				KTR_PASS_(n, KTR_SITE_(classes, format),       \
					  __VA_ARGS__);                        \
			}                                                      \
		}                                                              \
	} while (0)

/* A tail call would leave the caller out of its own stack. */
#define KTR_CALL_STACK_(classes)                                          \
	do {                                                              \
		KTR_CONSTANTS_(classes, "backtrace");                     \
		if (KTR_MAY_RECORD_(classes)) {                           \
			KTR_DEFINE_SITE_(ktr_site_, classes, "backtrace", \
					 KTR_TYPE_STACK, 1);              \
			if (KTR_RECORDS_(classes)) {                      \
				struct ktr_site ktr_varied_;              \
				ktr_call_stack(                           \
					KTR_SITE_(classes, "backtrace")); \
			}                                                 \
			__asm__ __volatile__("");                         \
		}                                                         \
	} while (0)
#endif

#endif
