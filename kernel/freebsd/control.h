/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions carry out the requests of /dev/ktr. FreeBSD's kernel already
 * has debug.ktr.*, so the only tunable that the module keeps is the mask.
 */
#ifndef KTR_FREEBSD_CONTROL_H
#define KTR_FREEBSD_CONTROL_H

#include "port.h"

#include <sys/ioccom.h>

#include <ktr/device.h>

/*
 * ktr_control_get and ktr_control_set return 0 or a negative errno, which is
 * -EOPNOTSUPP for a tunable that this kernel lacks. A refusal is explained on
 * the console. Setting has the rights of `opener`, so it still works after a
 * daemon drops root.
 */
int ktr_control_get(uint32_t tunable, union ktr_value *value);
int ktr_control_set(struct ktr_tune_request *request, struct ucred *opener);

void ktr_control_switch(struct ktr_switch_request *request,
			struct ucred *opener);

/* Records a marker. False if the masks left it out. */
bool ktr_control_log(uint64_t classes, const char *text);

#endif
