/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * KTR_SCOPE records a span from here to the end of the block. Include
 * <ktr/ktr.h>, not this file.
 *
 *	KTR_SCOPE(KTR_NET, "accept");
 *	KTR_SCOPE(KTR_NET, "request", "fd=%d path=%s", fd, path);
 *
 * Its messages are those of KTR_START and KTR_STOP, in the group "scope". The
 * name must last until the block ends. The format is a literal, and takes up to
 * four arguments.
 *
 * A scope is two variables: a struct ktr_scope, whose address is the key, and a
 * pointer to it that stays NULL if the class is off. That pointer can live in a
 * register, and it alone decides whether the block's end records a stop.
 */
#ifndef KTR_SCOPE_H
#define KTR_SCOPE_H

#include <ktr/call.h>
#include <ktr/graph.h>

#define KTR_SCOPE(classes, ...)                                          \
	KTR_PICK_(__VA_ARGS__, KTR_SCOPE_TOO_MANY_, KTR_SCOPE_TOO_MANY_, \
		  KTR_SCOPE_TOO_MANY_, KTR_SCOPE_TOO_MANY_, KTR_SCOPE4_, \
		  KTR_SCOPE3_, KTR_SCOPE2_, KTR_SCOPE1_, KTR_SCOPE0_,    \
		  KTR_SCOPE_BARE_, )                                     \
	(KTR_JOIN_(ktr_scope_, __COUNTER__), classes, __VA_ARGS__)

#define KTR_JOIN_(a, b) KTR_PASTE_(a, b)
#define KTR_PASTE_(a, b) a##b
#define KTR_SCOPE_TOO_MANY_(...) ktr_scope_takes_at_most_four_arguments

/* NOLINTBEGIN(bugprone-macro-parentheses): names, literals and packs */
#define KTR_SCOPE_BARE_(id, classes, name) \
	KTR_SCOPE0_(id, classes, name, "none")
#define KTR_SCOPE0_(id, classes, name, format) \
	KTR_SCOPE_(id, 2, classes, name, format, KTR_SCOPE_HEAD_)
#define KTR_SCOPE1_(id, classes, name, format, ...) \
	KTR_SCOPE_(id, 3, classes, name, format, KTR_SCOPE_HEAD_, __VA_ARGS__)
#define KTR_SCOPE2_(id, classes, name, format, ...) \
	KTR_SCOPE_(id, 4, classes, name, format, KTR_SCOPE_HEAD_, __VA_ARGS__)
#define KTR_SCOPE3_(id, classes, name, format, ...) \
	KTR_SCOPE_(id, 5, classes, name, format, KTR_SCOPE_HEAD_, __VA_ARGS__)
#define KTR_SCOPE4_(id, classes, name, format, ...) \
	KTR_SCOPE_(id, 6, classes, name, format, KTR_SCOPE_HEAD_, __VA_ARGS__)

/* The first two arguments of both messages. */
#define KTR_SCOPE_HEAD_ ktr_open_->name, KTR_KEY_(ktr_open_)
#define KTR_SCOPE_FORMAT_(edge) KTR_GRAPH_("scope", edge ":0x%jX")
#define KTR_SCOPE_TYPES_(types, edge) \
	(((types) & ~0xff) | KTR_TYPE_CHARS | (edge) << KTR_TYPE_BITS)

#ifndef KTR
/* The arguments still count as used, and the format is still checked. */
#define KTR_SCOPE_CHECK_(n, classes, text, format, ...)                  \
	do {                                                             \
		struct ktr_scope *const ktr_open_ = KTR_NULL_;           \
		(void)sizeof(1 ? (text) : ktr_open_->name);              \
		KTR_CALL_(n, classes, KTR_SCOPE_FORMAT_("start") format, \
			  __VA_ARGS__);                                  \
	} while (0)
#ifdef __cplusplus
#define KTR_SCOPE_(id, ...) KTR_SCOPE_CHECK_(__VA_ARGS__)
#else
#define KTR_SCOPE_(id, ...)                                    \
	__attribute__((unused)) const int id = __extension__({ \
		KTR_SCOPE_CHECK_(__VA_ARGS__);                 \
		0;                                             \
	})
#endif
#else
/* Records the start if its site is on, and then points `open` at `scope`. */
#define KTR_SCOPE_START_(scope, open, n, mask, text, format, ...)              \
	do {                                                                   \
		KTR_CONSTANTS_(mask, format);                                  \
		if (KTR_MAY_RECORD_(mask)) {                                   \
			struct ktr_scope *const ktr_open_ = &scope;            \
			KTR_CHECK_(n, format, __VA_ARGS__);                    \
			{                                                      \
				KTR_CONSTANT_(ktr_types_,                      \
					      KTR_TYPES_(n, __VA_ARGS__));     \
				KTR_DEFINE_SITE_(                              \
					ktr_site_, mask, format,               \
					KTR_SCOPE_TYPES_(                      \
						ktr_types_,                    \
						KTR_TYPE_SCOPE_START),         \
					KTR_COUNT_(n));                        \
				KTR_DEFINE_SITE_(                              \
					ktr_stop_, mask,                       \
					KTR_SCOPE_FORMAT_("stop") "none",      \
					KTR_SCOPE_TYPES_(0,                    \
							 KTR_TYPE_SCOPE_STOP), \
					2);                                    \
				if (!KTR_RECORDS_(mask))                       \
					break;                                 \
				scope.stop = &ktr_stop_;                       \
				scope.name = (text);                           \
				scope.classes = KTR_BITS_(mask);               \
				{                                              \
					struct ktr_site ktr_varied_;           \
					KTR_PASS_(n,                           \
						  KTR_SITE_(scope.classes,     \
							    format),           \
						  __VA_ARGS__);                \
				}                                              \
				open = ktr_open_;                              \
			}                                                      \
		}                                                              \
	} while (0)

#ifdef __cplusplus
struct ktr_scope_guard_ {
	ktr_scope *open = nullptr;

	ktr_scope_guard_() = default;
	ktr_scope_guard_(const ktr_scope_guard_ &) = delete;
	ktr_scope_guard_ &operator=(const ktr_scope_guard_ &) = delete;
	KTR_INLINE_ ~ktr_scope_guard_()
	{
		if (__builtin_expect(open != nullptr, 0))
			ktr_call_stop(open);
	}
};

#define KTR_SCOPE_(id, n, classes, name, format, ...)           \
	ktr_scope id;                                           \
	ktr_scope_guard_ id##_guard;                            \
	KTR_SCOPE_START_(id, id##_guard.open, n, classes, name, \
			 KTR_SCOPE_FORMAT_("start") format, __VA_ARGS__)
#else
static inline __attribute__((always_inline)) void
ktr_scope_end_(struct ktr_scope *const *open)
{
	if (__builtin_expect(*open != NULL, 0))
		ktr_call_stop(*open);
}

/*
 * gcc lets a goto skip a variable's initialiser, and still runs its cleanup. No
 * compiler lets one skip a type of variable size, though this has no object.
 */
#if defined(__clang__) || defined(__CHECKER__)
#define KTR_FORBID_JUMP_(name)
#else
/* clang-format off */
#define KTR_FORBID_JUMP_(name)                                                 \
	_Pragma("GCC diagnostic push")                                         \
	_Pragma("GCC diagnostic ignored \"-Wvla\"")                            \
	__attribute__((unused)) typedef char (*name)[(int){ 1 }];              \
	_Pragma("GCC diagnostic pop")
/* clang-format on */
#endif

/* It is all declarations, so that more of them may follow. */
#define KTR_SCOPE_(id, n, classes, name, format, ...)                \
	struct ktr_scope id;                                         \
	KTR_FORBID_JUMP_(id##_may_not_be_jumped_over)                \
	struct ktr_scope *const id##_open __attribute__((            \
		cleanup(ktr_scope_end_), unused)) = __extension__({  \
		struct ktr_scope *ktr_started_ = NULL;               \
		KTR_SCOPE_START_(id, ktr_started_, n, classes, name, \
				 KTR_SCOPE_FORMAT_("start") format,  \
				 __VA_ARGS__);                       \
		ktr_started_;                                        \
	})
#endif
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
