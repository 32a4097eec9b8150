/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These macros take an argument of a tracing call apart. Include <ktr/ktr.h>,
 * not this file.
 *
 * KTR_WORD_(x) is an integer, a pointer or the bits of a double, as 64 bits.
 * KTR_TYPE_(x) is its enum ktr_type, as a constant; x is not evaluated.
 * KTR_WIDEN_(x) is an integer as a long long, signed or not.
 *
 * <ktr/list_c.h> and <ktr/list_cxx.h> apply them to all of a call's arguments.
 */
#ifndef KTR_ARGUMENT_H
#define KTR_ARGUMENT_H

#include <ktr/site.h>
#include <ktr/types.h>

#if !KTR_IN_KERNEL
static inline uint64_t ktr_real_bits_(double value)
{
	uint64_t bits;

	__builtin_memcpy(&bits, &value, sizeof(bits));
	return bits;
}
#endif

#ifdef __cplusplus
extern "C++" {
template <typename T> inline uint64_t ktr_word_(T value)
{
	return static_cast<uint64_t>(value);
}
template <typename T> inline uint64_t ktr_word_(T *value)
{
	return reinterpret_cast<uintptr_t>(value);
}
static inline uint64_t ktr_word_(decltype(nullptr))
{
	return 0;
}
static inline uint64_t ktr_word_(double value)
{
	return ktr_real_bits_(value);
}
static inline uint64_t ktr_word_(float value)
{
	return ktr_real_bits_(static_cast<double>(value));
}
static inline uint64_t ktr_word_(long double value)
{
	return ktr_real_bits_(static_cast<double>(value));
}

template <typename T> struct ktr_type_of_ {
	char size[KTR_TYPE_INTEGER];
};
template <typename T> struct ktr_type_of_<T *> {
	char size[KTR_TYPE_POINTER];
};
/* NOLINTBEGIN(bugprone-macro-parentheses): they are types */
#define KTR_TYPE_IS_(type, code)                \
	template <> struct ktr_type_of_<type> { \
		char size[code];                \
	}
#define KTR_TEXT_IS_(type, code)             \
	KTR_TYPE_IS_(type *, code);          \
	KTR_TYPE_IS_(const type *, code);    \
	KTR_TYPE_IS_(volatile type *, code); \
	KTR_TYPE_IS_(const volatile type *, code)
/* NOLINTEND(bugprone-macro-parentheses) */
KTR_TYPE_IS_(unsigned long, KTR_TYPE_UINT64);
KTR_TYPE_IS_(unsigned long long, KTR_TYPE_UINT64);
KTR_TYPE_IS_(float, KTR_TYPE_REAL);
KTR_TYPE_IS_(double, KTR_TYPE_REAL);
KTR_TYPE_IS_(long double, KTR_TYPE_REAL);
KTR_TYPE_IS_(decltype(nullptr), KTR_TYPE_POINTER);
KTR_TEXT_IS_(char, KTR_TYPE_CHARS);
KTR_TEXT_IS_(signed char, KTR_TYPE_CHARS);
KTR_TEXT_IS_(unsigned char, KTR_TYPE_CHARS);
#ifdef __cpp_char8_t
KTR_TEXT_IS_(char8_t, KTR_TYPE_CHARS);
#endif
KTR_TEXT_IS_(wchar_t, KTR_TYPE_WIDE_CHARS);

/* It is never defined. Passing by value makes arrays decay to pointers. */
template <typename T> ktr_type_of_<T> ktr_type_(T value);

template <typename T>
inline auto ktr_widen_(T value, int) -> decltype(value + 0LL)
{
	return value + 0LL;
}
/* A scoped enumeration has no addition. */
template <typename T> inline long long ktr_widen_(T value, long)
{
	return static_cast<long long>(value);
}
}
#define KTR_WORD_(x) ktr_word_(x)
#define KTR_TYPE_(x) sizeof(ktr_type_(x).size)
#define KTR_WIDEN_(x) ktr_widen_(x, 0)
#else
#define KTR_IS_POINTER_(x) (__builtin_classify_type(x) == 5)
#define KTR_IS_REAL_(x) (__builtin_classify_type(x) == 8)
#define KTR_INTEGER_(x)                                                       \
	((uint64_t) __builtin_choose_expr(KTR_IS_POINTER_(x), (uintptr_t)(x), \
					  (x)))
#if KTR_IN_KERNEL
#define KTR_WORD_(x) KTR_INTEGER_(x)
#else
#define KTR_WORD_(x)                                                        \
	__builtin_choose_expr(KTR_IS_REAL_(x),                              \
			      ktr_real_bits_((double)__builtin_choose_expr( \
				      KTR_IS_REAL_(x), (x), 0.0)),          \
			      KTR_INTEGER_(x))
#endif

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): they are types */
#define KTR_TEXT_IS_(type, code)                                               \
	type *: code, const type *: code,                                      \
	volatile type *: code, const volatile type *: code
/* NOLINTEND(bugprone-macro-parentheses) */
#define KTR_TYPE_(x)                                                           \
	(__extension__ _Generic((x),                                           \
		KTR_TEXT_IS_(char, KTR_TYPE_CHARS),                            \
		KTR_TEXT_IS_(signed char, KTR_TYPE_CHARS),                     \
		KTR_TEXT_IS_(unsigned char, KTR_TYPE_CHARS),                   \
		KTR_TEXT_IS_(__WCHAR_TYPE__, KTR_TYPE_WIDE_CHARS),             \
		unsigned long: KTR_TYPE_UINT64,                                \
		unsigned long long: KTR_TYPE_UINT64,                           \
		default: KTR_IS_POINTER_(x) ? KTR_TYPE_POINTER :               \
			 KTR_IS_REAL_(x) ? KTR_TYPE_REAL : KTR_TYPE_INTEGER))
/* clang-format on */
#define KTR_WIDEN_(x) ((x) + 0LL)
#endif

#endif
