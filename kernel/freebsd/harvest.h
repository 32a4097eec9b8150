/* SPDX-License-Identifier: BSD-2-Clause */
/* Stock mode: copies the kernel's ring into ours. Callers must take turns. */
#ifndef KTR_FREEBSD_HARVEST_H
#define KTR_FREEBSD_HARVEST_H

#include "port.h"

/* An entry is left alone until it is this old, for its writer to finish it. */
#define KTR_HARVEST_SETTLE_NS 500000

/* Takes what is new and has settled. */
void ktr_harvest(void);
void ktr_harvest_stop(void);

#endif
