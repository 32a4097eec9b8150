/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This header adds KTR_SCOPE to the macros of FreeBSD's kernel, in <sys/ktr.h>.
 * It calls only the kernel's own ktr_tracepoint, so it needs no module.
 * <ktr/scope.h> describes the macro.
 */
#ifndef KTR_SCOPE_FREEBSD_H
#define KTR_SCOPE_FREEBSD_H

#include <ktr/gate_freebsd.h>

#ifdef KTR
struct ktr_open_scope {
	const char *name;
	const char *file;
	uint64_t classes;
	int line;
};

#define KTR_SCOPE_FORMAT_(edge) \
	"KTRGRAPH group:\"scope\", id:\"%s\", " edge ":0x%jX, attributes: "

static inline void ktr_scope_end_(struct ktr_open_scope *const *open)
{
	const struct ktr_open_scope *scope = *open;

	if (__predict_false(scope != NULL))
		ktr_tracepoint(scope->classes, scope->file, scope->line,
			       KTR_SCOPE_FORMAT_("stop") "none",
			       (u_long)scope->name, (u_long)scope, 0, 0, 0, 0);
}

/*
 * "none" is the format of a scope that has none, and otherwise a spare
 * argument. A fifth argument is picked in place of the macro, and is an error.
 */
#define KTR_SCOPE(classes, ...)                                                \
	KTR_SCOPE_PICK_(__VA_ARGS__, KTR_SCOPE_NUMBERED_, KTR_SCOPE_NUMBERED_, \
			KTR_SCOPE_NUMBERED_, KTR_SCOPE_NUMBERED_,              \
			KTR_SCOPE_NUMBERED_, KTR_SCOPE_NUMBERED_, )            \
	(__COUNTER__, classes, __VA_ARGS__, "none", 0, 0, 0, 0, 0)
#define KTR_SCOPE_PICK_(name, format, a, b, c, d, macro, ...) macro
#define KTR_SCOPE_NUMBERED_(...) KTR_SCOPE_(__VA_ARGS__)
#define KTR_SCOPE_(id, mask, text, format, a, b, c, d, ...)                    \
	struct ktr_open_scope ktr_scope_##id;                                  \
	const uint64_t ktr_taken_##id =                                        \
		KTR_TAKEN_(mask, KTR_SCOPE_FORMAT_("start") format);           \
	struct ktr_open_scope *const ktr_open_##id __attribute__((             \
		cleanup(ktr_scope_end_), unused)) =                            \
		__predict_true(ktr_taken_##id == 0) ? NULL : ({                \
			ktr_scope_##id = (struct ktr_open_scope){              \
				(text), __FILE__, ktr_taken_##id, __LINE__     \
			};                                                     \
			ktr_tracepoint(ktr_taken_##id, __FILE__, __LINE__,     \
				       KTR_SCOPE_FORMAT_("start") format,      \
				       (u_long)ktr_scope_##id.name,            \
				       (u_long)&ktr_scope_##id, (u_long)(a),   \
				       (u_long)(b), (u_long)(c), (u_long)(d)); \
			&ktr_scope_##id;                                       \
		})
#else
#define KTR_SCOPE(classes, ...) ((void)0)
#endif

#endif
