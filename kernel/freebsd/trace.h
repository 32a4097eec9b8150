/* SPDX-License-Identifier: BSD-2-Clause */
/* Hooked mode: ktr_hook.patch hands us each event as it happens. */
#ifndef KTR_FREEBSD_TRACE_H
#define KTR_FREEBSD_TRACE_H

#include "port.h"

/* True if the kernel has the patch. The rest need that. */
bool ktr_trace_probe(void);

void ktr_trace_start(void);
/* Returns once no CPU is in the hook. */
void ktr_trace_stop(void);

/* Brings the image's header up to date with a clear or a resize. */
void ktr_trace_follow(void);

#endif
