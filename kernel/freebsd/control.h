/* SPDX-License-Identifier: BSD-2-Clause */
/* The requests of /dev/ktr, carried out on the kernel's own debug.ktr.*. */
#ifndef KTR_FREEBSD_CONTROL_H
#define KTR_FREEBSD_CONTROL_H

#include "port.h"

#include <sys/ioccom.h>

#include <ktr/device.h>

/*
 * These two return 0 or a negative errno, which is -EOPNOTSUPP for a tunable
 * that this kernel lacks. A refusal is explained on the console. Setting has
 * the rights of `opener`, so it outlasts a daemon's dropping of root.
 */
int ktr_control_get(uint32_t tunable, union ktr_value *value);
int ktr_control_set(struct ktr_tune_request *request, struct ucred *opener);

/* Records a marker. False if the masks left it out. */
bool ktr_control_log(uint64_t classes, const char *text);

#endif
