/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A module that traces, in the class spare4. Writing N to
 * debug.ktr_tracer.emit records N numbered events under a spin lock. Writing to
 * debug.ktr_tracer.odd records strings that cannot be read, or soon change.
 * Writing N to debug.ktr_tracer.scopes records a scope with N more in it.
 * Writing N to debug.ktr_tracer.say logs N numbered lines of over 100 bytes.
 */
#include <sys/param.h>
#include <sys/systm.h>

#include <sys/kernel.h>
#include <sys/ktr.h>
#include <sys/lock.h>
#include <sys/module.h>
#include <sys/mutex.h>
#include <sys/sysctl.h>
#include <sys/syslog.h>

#include <ktr/scope_freebsd.h>

#define UNMAPPED 0xffffc00000000000UL
#define NOT_CANONICAL 0xdeadc0dedeadc0deUL
#define IN_USER_SPACE 0x200000UL

static struct mtx spin_lock;
MTX_SYSINIT(ktr_tracer, &spin_lock, "ktr_tracer", MTX_SPIN | MTX_NOWITNESS);

static int emit(SYSCTL_HANDLER_ARGS)
{
	int count = 0;
	const int error = sysctl_handle_int(oidp, &count, 0, req);

	for (int i = 0; error == 0 && i < count; i++) {
		mtx_lock_spin(&spin_lock);
		CTR3(KTR_SPARE4, "tracer %s %d of %d", __func__, i + 1, count);
		mtx_unlock_spin(&spin_lock);
	}
	return error;
}

static int odd(SYSCTL_HANDLER_ARGS)
{
	static char changing[8];
	int wanted = 0;
	const int error = sysctl_handle_int(oidp, &wanted, 0, req);

	if (error != 0 || wanted == 0)
		return error;
	CTR3(KTR_SPARE4, "wild %s %s %s", UNMAPPED, NOT_CANONICAL,
	     IN_USER_SPACE);
	strlcpy(changing, "before", sizeof(changing));
	CTR1(KTR_SPARE4, "changing %s", changing);
	strlcpy(changing, "after", sizeof(changing));
	return 0;
}

static int scopes(SYSCTL_HANDLER_ARGS)
{
	int count = 0;
	const int error = sysctl_handle_int(oidp, &count, 0, req);

	if (error != 0 || count == 0)
		return error;
	KTR_SCOPE(KTR_SPARE4, "outer");
	KTR_SCOPE(KTR_SPARE3, "off");
	for (int i = 1;; i++) {
		KTR_SCOPE(KTR_SPARE4, "inner", "i=%d by=%s", i, "return");

		if (i >= count)
			return 0;
	}
}

static int said;

static int say(SYSCTL_HANDLER_ARGS)
{
	int count = 0;
	const int error = sysctl_handle_int(oidp, &count, 0, req);

	for (int i = 0; error == 0 && i < count; i++)
		log(LOG_DEBUG, "tracer says %d %84s\n", said++, "end");
	return error;
}

/* Under the spin lock, no harvest on this CPU comes before the panic. */
static int give_up(SYSCTL_HANDLER_ARGS)
{
	int wanted = 0;
	const int error = sysctl_handle_int(oidp, &wanted, 0, req);

	if (error != 0 || wanted == 0)
		return error;
	mtx_lock_spin(&spin_lock);
	for (int step = 1; step <= 3; step++)
		CTR2(KTR_SPARE4, "tracer step %d in %s", step, __func__);
	panic("the tracer gave up");
}

static SYSCTL_NODE(_debug, OID_AUTO, ktr_tracer, CTLFLAG_RD | CTLFLAG_MPSAFE,
		   NULL, "Events for ktr's tests");
SYSCTL_PROC(_debug_ktr_tracer, OID_AUTO, emit,
	    CTLTYPE_INT | CTLFLAG_RW | CTLFLAG_MPSAFE, NULL, 0, emit, "I",
	    "Record so many events");
SYSCTL_PROC(_debug_ktr_tracer, OID_AUTO, odd,
	    CTLTYPE_INT | CTLFLAG_RW | CTLFLAG_MPSAFE, NULL, 0, odd, "I",
	    "Record awkward strings");
SYSCTL_PROC(_debug_ktr_tracer, OID_AUTO, scopes,
	    CTLTYPE_INT | CTLFLAG_RW | CTLFLAG_MPSAFE, NULL, 0, scopes, "I",
	    "Record so many scopes in another");
SYSCTL_PROC(_debug_ktr_tracer, OID_AUTO, say,
	    CTLTYPE_INT | CTLFLAG_RW | CTLFLAG_MPSAFE, NULL, 0, say, "I",
	    "Log so many lines");
SYSCTL_INT(_debug_ktr_tracer, OID_AUTO, said, CTLFLAG_RD, &said, 0,
	   "The lines logged so far");
SYSCTL_PROC(_debug_ktr_tracer, OID_AUTO, panic,
	    CTLTYPE_INT | CTLFLAG_RW | CTLFLAG_MPSAFE, NULL, 0, give_up, "I",
	    "Record three steps, and panic");

/* A module without a handler cannot be unloaded. */
static int handle_event(module_t module, int event, void *argument)
{
	return event == MOD_LOAD || event == MOD_UNLOAD ? 0 : EOPNOTSUPP;
}

static moduledata_t description = { "ktr_tracer", handle_event, NULL };
DECLARE_MODULE(ktr_tracer, description, SI_SUB_DRIVERS, SI_ORDER_ANY);
