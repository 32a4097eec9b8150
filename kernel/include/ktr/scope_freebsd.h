/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This header adds KTR_SCOPE to the macros of FreeBSD's kernel, in <sys/ktr.h>.
 * It calls only the kernel's own ktr_tracepoint, so it needs no module.
 * <ktr/scope.h> describes the macro.
 */
#ifndef KTR_SCOPE_FREEBSD_H
#define KTR_SCOPE_FREEBSD_H

#include <sys/ktr.h>

#ifdef KTR
struct ktr_scope {
	const char *name;
	const char *file;
	uint64_t classes;
	int line;
};

#define KTR_SCOPE_FORMAT_(edge) \
	"KTRGRAPH group:\"scope\", id:\"%s\", " edge ":0x%jX, attributes: "

static inline void ktr_scope_end_(struct ktr_scope *const *open)
{
	const struct ktr_scope *scope = *open;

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
#define KTR_SCOPE_(id, classes, text, format, a, b, c, d, ...)               \
	struct ktr_scope ktr_scope_##id;                                     \
	struct ktr_scope *const ktr_open_##id __attribute__((                \
		cleanup(ktr_scope_end_), unused)) =                          \
		__predict_true((KTR_COMPILE & (classes)&ktr_mask) == 0)      \
			? NULL                                               \
			: ({                                                 \
				  ktr_scope_##id = (struct ktr_scope){       \
					  (text), __FILE__, (classes),       \
					  __LINE__                           \
				  };                                         \
				  CTR6((classes),                            \
				       KTR_SCOPE_FORMAT_("start") format,    \
				       ktr_scope_##id.name, &ktr_scope_##id, \
				       a, b, c, d);                          \
				  &ktr_scope_##id;                           \
			  })
#else
#define KTR_SCOPE(classes, ...) ((void)0)
#endif

#endif
