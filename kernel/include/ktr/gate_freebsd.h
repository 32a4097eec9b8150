/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * KTR_TAKEN_ is the test that the macros which ktr adds to FreeBSD's kernel
 * make. It gives the classes to pass to ktr_tracepoint, or 0 if the call is
 * off. <ktr/site_freebsd.h> replaces it with the test of a site.
 */
#ifndef KTR_GATE_FREEBSD_H
#define KTR_GATE_FREEBSD_H

#include <sys/ktr.h>

#define KTR_TAKEN_(classes, format) \
	((KTR_COMPILE & (classes)&ktr_mask) != 0 ? (uint64_t)(classes) : 0)

#endif
