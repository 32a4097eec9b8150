/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These macros handle the list of a call's n arguments in C. Include
 * <ktr/ktr.h>, not this file. <ktr/list_cxx.h> has the same for C++.
 *
 * KTR_CHECK_ has the compiler check the format, and evaluates nothing.
 * KTR_COUNT_ and KTR_TYPES_ are the values for ktr_site.nargs and types.
 * KTR_PASS_ calls the recorder.
 */
#ifndef KTR_LIST_C_H
#define KTR_LIST_C_H

#include <ktr/argument.h>

#define KTR_NULL_ NULL
#define KTR_IS_CONSTANT_(x) __builtin_choose_expr(__builtin_constant_p(x), 1, 0)
#define KTR_CHOOSE_(constant, a, b) __builtin_choose_expr(constant, a, b)
/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared */
#define KTR_CONSTANT_(name, value) \
	__extension__ enum {       \
		name = (value)     \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/*
 * These functions are never defined. The macros name them only inside sizeof,
 * where the compiler checks the format against the arguments.
 */
#if KTR_IN_KERNEL && defined(__clang__)
int ktr_check_format_(const char *format, ...)
	__attribute__((format(freebsd_kprintf, 1, 2)));
#else
int ktr_check_format_(const char *format, ...)
	__attribute__((format(printf, 1, 2)));
#endif
int ktr_trust_format_(const char *format, ...);

/* gcc does not know printf(9)'s own conversions, so it is not shown them. */
#if KTR_IN_KERNEL && !defined(__clang__) && !defined(__CHECKER__)
#define KTR_HAS_(text, part) (__builtin_strstr(text, part) != NULL)
#define KTR_HAS_OWN_(text)                               \
	(KTR_HAS_(text, "%b") || KTR_HAS_(text, "%r") || \
	 KTR_HAS_(text, "%y") || KTR_HAS_(text, "%D") || \
	 KTR_HAS_(text, "*D") || KTR_HAS_(text, "0D") || \
	 KTR_HAS_(text, "1D") || KTR_HAS_(text, "2D") || \
	 KTR_HAS_(text, "3D") || KTR_HAS_(text, "4D") || \
	 KTR_HAS_(text, "5D") || KTR_HAS_(text, "6D") || \
	 KTR_HAS_(text, "7D") || KTR_HAS_(text, "8D") || KTR_HAS_(text, "9D"))
#define KTR_CHECK_(n, format, ...)                                      \
	KTR_CONSTANT_(ktr_own_,                                         \
		      KTR_HAS_OWN_(__builtin_choose_expr(               \
			      KTR_IS_CONSTANT_(format), format, "")));  \
	(void)sizeof(__builtin_choose_expr(ktr_own_, ktr_trust_format_, \
					   ktr_check_format_)(          \
		format KTR_EACH_(n, KTR_SAME_, __VA_ARGS__)))
#else
#define KTR_CHECK_(n, format, ...)      \
	(void)sizeof(ktr_check_format_( \
		format KTR_EACH_(n, KTR_SAME_, __VA_ARGS__)))
#endif

#define KTR_COUNT_(n) n

#define KTR_PACK_TYPES_(none, a, b, c, d, e, f, ...)             \
	((a) | (b) << KTR_TYPE_BITS | (c) << 2 * KTR_TYPE_BITS | \
	 (d) << 3 * KTR_TYPE_BITS | (e) << 4 * KTR_TYPE_BITS |   \
	 (f) << 5 * KTR_TYPE_BITS)
#define KTR_EXPAND_TYPES_(...) KTR_PACK_TYPES_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define KTR_TYPES_(n, ...) \
	KTR_EXPAND_TYPES_(0 KTR_EACH_(n, KTR_TYPE_, __VA_ARGS__))

#define KTR_PASS_(n, site, ...) \
	ktr_call##n(site KTR_EACH_(n, KTR_WORD_, __VA_ARGS__))

#endif
