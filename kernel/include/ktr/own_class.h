/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These macros give a program, a library or a module classes of its own.
 * Include <ktr/ktr.h>, not this file.
 *
 *	KTR_CLASS_DECLARE(CACHE);		in a header
 *	KTR_CLASS_DEFINE(CACHE, "cache");	in one source file
 *
 * The ID is a read-only variable that holds a bit, so it can stand wherever a
 * class can. A macro whose class is exactly an ID recognises it by its type,
 * and keeps its address in the site, which then goes by the name alone.
 */
#ifndef KTR_OWN_CLASS_H
#define KTR_OWN_CLASS_H

#include <ktr/site.h>

/*
 * KTR_IS_ID_(x) is a constant, and true if x is an ID itself. A copy of one has
 * lost its qualifiers. KTR_ID_ADDRESS_(x) is a constant if KTR_IS_ID_(x) is
 * true, and compiles whatever x is.
 */
#ifdef __cplusplus
enum ktr_id_ : uint64_t {
};

extern "C++" {
template <typename T> struct ktr_if_id_ {
};
template <> struct ktr_if_id_<const volatile ktr_id_> {
	using type = bool;
};

template <typename T, typename ktr_if_id_<T>::type = true>
constexpr bool ktr_is_id_(T &, int)
{
	return true;
}
constexpr bool ktr_is_id_(unsigned long long, long)
{
	return false;
}

template <typename T, typename ktr_if_id_<T>::type = true>
constexpr const volatile void *ktr_id_address_(T &id, int)
{
	return &id;
}
constexpr const volatile void *ktr_id_address_(unsigned long long, long)
{
	return nullptr;
}
}

#define KTR_IS_ID_(x) \
	(__builtin_constant_p(ktr_is_id_(x, 0)) ? ktr_is_id_(x, 0) : false)
#define KTR_ID_ADDRESS_(x) ktr_id_address_(x, 0)
#define KTR_ASSERT_ static_assert
#else
/* An integer type is compatible with both of these, and an ID with only one. */
__extension__ enum ktr_id_ {
	KTR_ID_WIDTH_ = KTR_ALL
};
__extension__ enum ktr_no_id_ {
	KTR_NO_ID_WIDTH_ = KTR_ALL
};

/* It is never defined. It stands in for what has no address or type to take. */
extern const char ktr_nothing_;

/* clang-format off */
#define KTR_HAS_ID_TYPE_(x)                                                    \
	(__extension__ _Generic((x),                                           \
		enum ktr_id_: _Generic((x), enum ktr_no_id_: 0, default: 1),   \
		default: 0))
/* clang-format on */
#define KTR_IS_ID_(x)                                                      \
	__builtin_types_compatible_p(                                      \
		__typeof__(__builtin_choose_expr(KTR_HAS_ID_TYPE_(x), (x), \
						 ktr_nothing_)) *,         \
		const volatile enum ktr_id_ *)
#define KTR_ID_ADDRESS_(x) \
	(&__builtin_choose_expr(KTR_IS_ID_(x), (x), ktr_nothing_))
#define KTR_ASSERT_ __extension__ _Static_assert
#endif

#if KTR_IN_KERNEL || !defined(KTR)
/* A kernel finds a module's classes by their markers. */
#define KTR_CLASS_REGISTER_(object)
#else
/* It runs before any constructor that the program may give a priority. */
#define KTR_CLASS_REGISTER_(object)                                   \
	static void object##_register(void)                           \
	{                                                             \
		ktr_class_register(&(object));                        \
	}                                                             \
	static void (*object##_entry)(void)                           \
		__attribute__((used, section(".init_array.00099"))) = \
			object##_register;
#endif

#ifdef KTR
#define KTR_CLASS_CONTENT_(name)                     \
	{                                            \
		KTR_MASK_OWN, KTR_CLASS_MARKER, name \
	}
#else
#define KTR_CLASS_CONTENT_(name) \
	{                        \
		0, 0, ""         \
	}
#endif

#if KTR_IN_KERNEL
#define KTR_ID_LINKAGE_ visibility("default")
#else
/*
 * A shared library must keep its own ID, though another exports the same.
 * Static libraries that define the same ID share the first.
 */
#define KTR_ID_LINKAGE_ visibility("protected"), weak
#endif

#if KTR_IN_KERNEL || !defined(KTR)
#define KTR_ID_CHECK_(symbol, name)
#else
/*
 * Sharing is right only if the names agree. The linker keeps one section group
 * for each name, so another name defines the symbol twice and fails to link.
 */
/* clang-format off */
#define KTR_ID_CHECK_(symbol, name)                                            \
	__asm__(".ifndef \".L" symbol "." name "\"\n"                          \
		".pushsection .rodata.ktr_id, \"aG\", %progbits, "             \
			"\"" symbol "." name "\", comdat\n"                    \
		".globl " symbol "\n"                                          \
		".hidden " symbol "\n"                                         \
		"\".L" symbol "." name "\":\n"                                 \
		symbol ":\n"                                                   \
		".popsection\n"                                                \
		".endif");
/* clang-format on */
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): `id` is being declared */
#define KTR_CLASS_DECLARE(id) \
	extern const volatile enum ktr_id_ id __asm__("KTR_CLASS_" #id)

/* Without a section, gcc's sanitizer would poison what follows the alias. */
/* clang-format off */
#define KTR_CLASS_DEFINE(id, name)                                             \
	static struct ktr_class ktr_class_of_##id                              \
		__asm__("KTR_OBJECT_" #id)                                     \
		__attribute__((used, aligned(8), section(".data.classes"))) =  \
		KTR_CLASS_CONTENT_(name);                                      \
	_Pragma("GCC diagnostic push")                                         \
	_Pragma("GCC diagnostic ignored \"-Wredundant-decls\"")                \
	KTR_CLASS_DECLARE(id) __attribute__((alias("KTR_OBJECT_" #id),         \
		KTR_ID_LINKAGE_));                                             \
	_Pragma("GCC diagnostic pop")                                          \
	KTR_ID_CHECK_("KTR_CLASS_" #id "_has_two_names", name)                 \
	KTR_CLASS_REGISTER_(ktr_class_of_##id)                                 \
	KTR_ASSERT_(sizeof("" name) > 1 &&                                     \
		    sizeof(name) <= KTR_CLASS_NAME_BYTES,                      \
		    "the name of a class has 1 to 31 characters")
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
