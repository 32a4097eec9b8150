/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These macros record events, from C and C++, in programs and kernel modules.
 *
 *	CTR2(KTR_NET, "read %d bytes from %s", n, peer);
 *	TR("cache miss for %s", key);
 *
 * A call takes up to six arguments. It never waits, keeps errno, and is safe
 * in signal handlers and interrupts. Its arguments are evaluated only if it
 * is enabled. Strings are copied; the text is made when it is read.
 */
#ifndef KTR_KTR_H
#define KTR_KTR_H

#include <ktr/call.h>
#include <ktr/class.h>
#include <ktr/graph.h>
#include <ktr/scope.h>
#if !KTR_IN_KERNEL
#include <ktr/log.h>
#endif
#if defined(KTR) && !KTR_IN_KERNEL
#include <ktr/object.h>
#endif

#define CTR0(classes, format) KTR_CALL_(0, classes, format, )
#define CTR1(classes, format, a) KTR_CALL_(1, classes, format, a)
#define CTR2(classes, format, a, b) KTR_CALL_(2, classes, format, a, b)
#define CTR3(classes, format, a, b, c) KTR_CALL_(3, classes, format, a, b, c)
#define CTR4(classes, format, a, b, c, d) \
	KTR_CALL_(4, classes, format, a, b, c, d)
#define CTR5(classes, format, a, b, c, d, e) \
	KTR_CALL_(5, classes, format, a, b, c, d, e)
#define CTR6(classes, format, a, b, c, d, e, f) \
	KTR_CALL_(6, classes, format, a, b, c, d, e, f)

#define TR0(format) CTR0(KTR_GEN, format)
#define TR1(format, a) CTR1(KTR_GEN, format, a)
#define TR2(format, a, b) CTR2(KTR_GEN, format, a, b)
#define TR3(format, a, b, c) CTR3(KTR_GEN, format, a, b, c)
#define TR4(format, a, b, c, d) CTR4(KTR_GEN, format, a, b, c, d)
#define TR5(format, a, b, c, d, e) CTR5(KTR_GEN, format, a, b, c, d, e)
#define TR6(format, a, b, c, d, e, f) CTR6(KTR_GEN, format, a, b, c, d, e, f)

#define ITR0(format) CTR0(KTR_INIT, format)
#define ITR1(format, a) CTR1(KTR_INIT, format, a)
#define ITR2(format, a, b) CTR2(KTR_INIT, format, a, b)
#define ITR3(format, a, b, c) CTR3(KTR_INIT, format, a, b, c)
#define ITR4(format, a, b, c, d) CTR4(KTR_INIT, format, a, b, c, d)
#define ITR5(format, a, b, c, d, e) CTR5(KTR_INIT, format, a, b, c, d, e)
#define ITR6(format, a, b, c, d, e, f) CTR6(KTR_INIT, format, a, b, c, d, e, f)

/* Records the caller's stack. */
#define KTR_BACKTRACE(classes) KTR_CALL_STACK_(classes)

/* CTR and TR count their arguments. */
#define KTR_PICK_(format, a, b, c, d, e, f, g, h, i, macro, ...) macro
#define CTR(classes, ...)                                                   \
	KTR_PICK_(__VA_ARGS__, KTR_TOO_MANY_, KTR_TOO_MANY_, KTR_TOO_MANY_, \
		  CTR6, CTR5, CTR4, CTR3, CTR2, CTR1, CTR0, )               \
	(classes, __VA_ARGS__)
#define TR(...) CTR(KTR_GEN, __VA_ARGS__)
#define KTR_TOO_MANY_(...) ktr_takes_at_most_six_arguments

#endif
