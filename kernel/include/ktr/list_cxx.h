/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This header has the macros of <ktr/list_c.h> for C++, where an argument may
 * be a string object, or a parameter pack that stands for several arguments.
 * Include <ktr/ktr.h>, not this file.
 *
 * A pack's `args...` cannot go in parentheses, so no function can be applied to
 * each argument. An operator can: `helper <<= args...` expands once for each
 * element, and no operator within an argument binds more loosely.
 */
#ifndef KTR_LIST_CXX_H
#define KTR_LIST_CXX_H

#include <ktr/argument.h>

#define KTR_NULL_ nullptr
#define KTR_IS_CONSTANT_(x) __builtin_constant_p(x)
#define KTR_CHOOSE_(constant, a, b) ((constant) ? (a) : (b))
#define KTR_CONSTANT_(name, value) constexpr int name = (value)
#define KTR_INLINE_ inline __attribute__((always_inline))

extern "C++" {
template <bool, typename T> struct ktr_if_ {
};
template <typename T> struct ktr_if_<true, T> {
	using type = T;
};

/* What is declared here without a body is only named in sizeof or decltype. */
template <typename T> const T &ktr_any_();

/* A string is whatever has data() and length(), so no header is needed. */
template <typename T>
auto ktr_chars_of_(int) -> decltype(static_cast<void>(ktr_any_<T>().length()),
				    ktr_type_(ktr_any_<T>().data()));
template <typename T> ktr_type_of_<int> ktr_chars_of_(long);

template <typename T> struct ktr_traits_ {
	static constexpr bool string =
		sizeof(ktr_chars_of_<T>(0)) == KTR_TYPE_CHARS;
	static constexpr uint32_t type = string ? sizeof(char[KTR_TYPE_STRING])
						: sizeof(ktr_type_of_<T>);
};

/* It converts to nothing, in case a comma in braces has split an argument. */
struct ktr_boxed_ {
	uint64_t word;
};

/* Its operator gives an argument's word. It lives until the call returns. */
struct ktr_passed_ {
	ktr_string string;

	/* By value, since a reference would need a constant's definition. */
	template <typename T>
	KTR_INLINE_ typename ktr_if_<!ktr_traits_<T>::string, ktr_boxed_>::type
	operator<<=(T value) const
	{
		return { ktr_word_(value) };
	}
	template <typename T>
	KTR_INLINE_ typename ktr_if_<ktr_traits_<T>::string, ktr_boxed_>::type
	operator<<=(const T &value)
	{
		string.data = value.data();
		string.length = value.length();
		return { ktr_word_(&string) };
	}
};

/* Its operator has the type that the format check is to see. */
struct ktr_shown_ {
	template <typename T>
	typename ktr_if_<!ktr_traits_<T>::string, T>::type operator<<=(T value);
	template <typename T>
	typename ktr_if_<ktr_traits_<T>::string, const char *>::type
	operator<<=(T value);
};

template <typename... T> struct ktr_list_ {
	static constexpr uint32_t count = 0, types = 0;
	static constexpr bool strings = false;
};
template <typename T, typename... Rest> struct ktr_list_<T, Rest...> {
	static constexpr uint32_t count = 1 + sizeof...(Rest);
	static constexpr uint32_t types =
		ktr_traits_<T>::type | ktr_list_<Rest...>::types
					       << KTR_TYPE_BITS;
	static constexpr bool strings =
		ktr_traits_<T>::string || ktr_list_<Rest...>::strings;
	static_assert(count <= 6, "ktr takes at most six arguments");
};
template <typename... T> ktr_list_<T...> ktr_list_of_(int, T... values);

template <bool Checks> struct ktr_format_ {
	template <typename... T> static int check(T... values);
};
template <> struct ktr_format_<true> {
	static int check(const char *format, ...)
		__attribute__((format(printf, 1, 2)));
};

/* A format in a variable, as a template gets it, has nothing to check. */
template <typename T> struct ktr_is_variable_ {
	static constexpr bool value = false;
};
template <typename T> struct ktr_is_variable_<T *&> {
	static constexpr bool value = true;
};
template <typename T> struct ktr_is_variable_<T *const &> {
	static constexpr bool value = true;
};

/* The number of words chooses the recorder's function. */
#define KTR_OVERLOAD_(n)                                              \
	template <typename... T>                                      \
	KTR_INLINE_ typename ktr_if_<sizeof...(T) == (n), void>::type \
	ktr_pass_(ktr_site *site, T... words)                         \
	{                                                             \
		ktr_call##n(site, words.word...);                     \
	}
KTR_OVERLOAD_(0)
KTR_OVERLOAD_(1)
KTR_OVERLOAD_(2)
KTR_OVERLOAD_(3)
KTR_OVERLOAD_(4)
KTR_OVERLOAD_(5)
KTR_OVERLOAD_(6)
}

/* NOLINTBEGIN(bugprone-macro-parentheses): x may be a pack */
#define KTR_PASSED_(x) ktr_passed_() <<= x
#define KTR_SHOWN_(x) ktr_shown_() <<= x
/* NOLINTEND(bugprone-macro-parentheses) */

/*
 * The compiler sees the arguments themselves unless one is a string, because it
 * knows more of a constant or a bit field than its type says. This also
 * declares the list that the other macros use.
 */
#define KTR_CHECK_(n, format, ...)                                             \
	using ktr_arguments_ = decltype(ktr_list_of_(                          \
		0 KTR_EACH_(n, KTR_SAME_, __VA_ARGS__)));                      \
	constexpr bool ktr_checked_ =                                          \
		KTR_IS_CONSTANT_(format) ||                                    \
		!ktr_is_variable_<decltype((format))>::value;                  \
	static_cast<void>(sizeof(                                              \
		ktr_format_<(ktr_checked_ && !ktr_arguments_::strings)>::      \
			check(format KTR_EACH_(n, KTR_SAME_, __VA_ARGS__))));  \
	static_cast<void>(sizeof(                                              \
		ktr_format_<(ktr_checked_ && ktr_arguments_::strings)>::check( \
			format KTR_EACH_(n, KTR_SHOWN_, __VA_ARGS__))))

#define KTR_COUNT_(n) ktr_arguments_::count
#define KTR_TYPES_(n, ...) ktr_arguments_::types
#define KTR_PASS_(n, site, ...) \
	ktr_pass_(site KTR_EACH_(n, KTR_PASSED_, __VA_ARGS__))

#endif
