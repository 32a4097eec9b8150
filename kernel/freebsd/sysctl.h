/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * While the module is loaded, it stands in for the kernel's two sysctls that
 * write ktr_mask, because rules write it too.
 */
#ifndef KTR_FREEBSD_SYSCTL_H
#define KTR_FREEBSD_SYSCTL_H

void ktr_sysctl_replace(void);
/* Returns once no thread is in a handler of the module's. */
void ktr_sysctl_restore(void);

#endif
