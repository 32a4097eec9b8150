/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A module with a call of each kind that rules can switch. Reading
 * debug.ktr_steered makes each once, and gives how many arguments it worked
 * out.
 */
#include <sys/param.h>
#include <sys/systm.h>

#include <sys/sysctl.h>

#include <ktr/backtrace_freebsd.h>
#include <ktr/scope_freebsd.h>
#include <ktr/site_freebsd.h>

KTR_CLASS_DEFINE(CACHE, "cache");
KTR_CLASS_DEFINE(DISK, "disk");

static volatile uint64_t chosen = KTR_SPARE3;

static int say(SYSCTL_HANDLER_ARGS)
{
	int evaluated = 0;

	if (req->oldptr != NULL) {
		KTR_SCOPE(DISK, "saying");

		CTR1(KTR_SPARE3, "first %d", ++evaluated);
		CTR1(KTR_SPARE3, "second %d", ++evaluated);
		CTR0(chosen, "chosen");
		CTR0(CACHE, "cached");
		CTR0(DISK | KTR_SPARE5, "mixed");
		KTR_BACKTRACE(DISK);
		CTR0(0, "compiled out");
	}
	return sysctl_handle_int(oidp, &evaluated, 0, req);
}

SYSCTL_PROC(_debug, OID_AUTO, ktr_steered,
	    CTLTYPE_INT | CTLFLAG_RD | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
	    say, "I", "Make each call");
