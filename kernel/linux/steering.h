/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These functions apply the mask and the rules to the sites of this module and
 * of every other that traces. They return 0 or a negative errno, and change
 * nothing if they fail.
 */
#ifndef KTR_LINUX_STEERING_H
#define KTR_LINUX_STEERING_H

#include <linux/sched.h>

#include <ktr/device.h>

#include "kernel/core/policy.h"

extern struct ktr_policy ktr_steering_policy;

int ktr_steering_start(void);
/* Closes the gate and detaches the providers, also after a failed start. */
void ktr_steering_stop(void);

int ktr_steering_set_mask(const struct ktr_mask *mask, struct ktr_text *why);
int ktr_steering_switch(const struct ktr_rule *rule, struct ktr_text *why);

/* KTR_IOC_RULES and KTR_IOC_SITES. */
int ktr_steering_list_rules(struct ktr_list_request *request);
int ktr_steering_list_sites(struct ktr_list_request *request);

/* Tests whether a site records an event that is credited to `task`. */
bool ktr_steering_takes(const struct task_struct *task,
			const struct ktr_site *site);

#endif
