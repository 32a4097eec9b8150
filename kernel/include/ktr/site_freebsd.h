/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The macros of FreeBSD's <sys/ktr.h> leave nothing in a module by which a call
 * could be found. After this header, each call has a site, which ktrdev.ko
 * lists and switches, and KTR_CLASS_DEFINE works. A module that includes it
 * needs MODULE_DEPEND(NAME, ktrdev, 1, 1, 1).
 */
#ifndef KTR_SITE_FREEBSD_H
#define KTR_SITE_FREEBSD_H

#include <sys/kernel.h>
#include <sys/linker_set.h>

#include <ktr/gate_freebsd.h>

/* Unlike a program, a module traces only if its kernel's options say so. */
#ifndef KTR
#define KTR 0
#endif

#include <ktr/own_class.h>
#include <ktr/site_kernel.h>

#ifdef KTR
SET_DECLARE(ktr_sites, struct ktr_site);
SET_DECLARE(ktr_classes, struct ktr_class);

#define KTR_SET_ENTRY_(set, type, name, object) \
	static type *const name __section("set_" #set) __used = (object)

#undef KTR_CLASS_REGISTER_
#define KTR_CLASS_REGISTER_(object)                                   \
	KTR_SET_ENTRY_(ktr_classes, struct ktr_class, object##_entry, \
		       &(object));

/* These make sure that the module has both sets. */
KTR_SET_ENTRY_(ktr_sites, struct ktr_site, ktr_no_site_, NULL);
KTR_SET_ENTRY_(ktr_classes, struct ktr_class, ktr_no_class_, NULL);

static void ktr_module_comes_(void *unused __unused)
{
	ktr_module_add(SET_BEGIN(ktr_sites), SET_LIMIT(ktr_sites),
		       SET_BEGIN(ktr_classes), SET_LIMIT(ktr_classes));
}

static void ktr_module_goes_(void *unused __unused)
{
	ktr_module_remove(SET_BEGIN(ktr_sites));
}

SYSINIT(ktr_module, SI_SUB_KLD, SI_ORDER_ANY, ktr_module_comes_, NULL);
SYSUNINIT(ktr_module, SI_SUB_KLD, SI_ORDER_ANY, ktr_module_goes_, NULL);

#define KTR_ENABLED(classes) \
	(((KTR_COMPILE) & (classes)&atomic_load_64(&ktr_gate_mask)) != 0)

#define KTR_IF_CONSTANT_(x, otherwise) \
	__builtin_choose_expr(__builtin_constant_p(x), (x), otherwise)
/* A site's classes, or 0 if they are chosen at run time. */
#define KTR_FIXED_(mask)                                      \
	__builtin_choose_expr(KTR_IS_ID_(mask), KTR_MASK_OWN, \
			      (uint64_t)KTR_IF_CONSTANT_(mask, 0))
/* False if the call is compiled out. */
#define KTR_KEPT_(mask)                                                     \
	(__builtin_choose_expr(KTR_IS_ID_(mask), KTR_OWN,                   \
			       (uint64_t)KTR_IF_CONSTANT_(mask, KTR_ALL)) & \
	 (KTR_COMPILE))

#undef KTR_TAKEN_
#define KTR_TAKEN_(mask, text)                                                 \
	__builtin_choose_expr(                                                 \
		KTR_KEPT_(mask) == 0, 0ULL, ({                                 \
			static struct ktr_site ktr_site_ = {                   \
				.marker = KTR_SITE_MARKER,                     \
				.classes = KTR_FIXED_(mask),                   \
				.file = __FILE__,                              \
				.format = KTR_IF_CONSTANT_(text, NULL),        \
				.own_class = __builtin_choose_expr(            \
					KTR_IS_ID_(mask),                      \
					KTR_ID_ADDRESS_(mask), NULL),          \
				.line = __LINE__,                              \
				.state = KTR_SITE_ASK,                         \
			};                                                     \
			KTR_SET_ENTRY_(ktr_sites, struct ktr_site, ktr_entry_, \
				       &ktr_site_);                            \
			const uint64_t ktr_classes_ = (mask);                  \
                                                                               \
			(KTR_FIXED_(mask) != 0 ||                              \
			 KTR_ENABLED(ktr_classes_)) &&                         \
					ktr_site_open_(&ktr_site_,             \
						       ktr_classes_)           \
				? ktr_classes_ | KTR_DECIDED                   \
				: 0;                                           \
		}))

/* The kernel's other macros all expand to this one. */
#undef CTR6
#define CTR6(mask, format, a, b, c, d, e, f)                                   \
	do {                                                                   \
		const uint64_t ktr_taken_ = KTR_TAKEN_(mask, format);          \
                                                                               \
		if (__predict_false(ktr_taken_ != 0))                          \
			ktr_tracepoint(ktr_taken_, __FILE__, __LINE__, format, \
				       (u_long)(a), (u_long)(b), (u_long)(c),  \
				       (u_long)(d), (u_long)(e), (u_long)(f)); \
	} while (0)
#else
#define KTR_ENABLED(classes) 0
#endif

#endif
