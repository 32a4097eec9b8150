/* SPDX-License-Identifier: BSD-2-Clause */
/* /dev/ktr; <ktr/device.h> has its contract. */
#ifndef KTR_FREEBSD_DEVICE_H
#define KTR_FREEBSD_DEVICE_H

/* Returns 0 or a negative errno. */
int ktr_device_register(void);
/* Fails with -EBUSY while the device is open. */
int ktr_device_unregister(void);

#endif
