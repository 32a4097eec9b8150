/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions apply the mask and the rules to the kernel's own calls, and
 * to the sites of modules that include <ktr/site_freebsd.h>. They return 0 or a
 * negative errno, and change nothing if they fail.
 */
#ifndef KTR_FREEBSD_STEERING_H
#define KTR_FREEBSD_STEERING_H

#include "port.h"

#include <sys/ioccom.h>

#include <ktr/device.h>

#include "kernel/core/policy.h"

extern struct ktr_policy ktr_steering_policy;

void ktr_steering_start(bool is_hooked);
/* Ends all rules, and gives the kernel its own mask back. */
void ktr_steering_stop(void);

/* The mask as it was set, which rules do not change. */
void ktr_steering_get_mask(struct ktr_mask *mask);
void ktr_steering_set_mask(const struct ktr_mask *mask);
int ktr_steering_switch(const struct ktr_rule *rule, struct ktr_text *why);

/* Keeps the kernel's mask from being changed, or ends that. */
void ktr_steering_hold(void);
void ktr_steering_release(void);

/* KTR_IOC_RULES and KTR_IOC_SITES. */
int ktr_steering_list_rules(struct ktr_list_request *request);
int ktr_steering_list_sites(struct ktr_list_request *request);

/* Tests whether a call that has passed the kernel's mask records. */
bool ktr_steering_takes(uint64_t classes, const char *file, int line);

#endif
