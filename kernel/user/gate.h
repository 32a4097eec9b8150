/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions are libktr's side of <ktr/gate_user.h>. They apply the mask
 * and the rules to this process. The tests and ktr_gate_fork are
 * async-signal-safe, keep errno, and need ktr_gate_start to have been called.
 */
#ifndef KTR_USER_GATE_H
#define KTR_USER_GATE_H

#include "kernel/core/own_classes.h"

extern __attribute__((
	visibility("hidden"))) struct ktr_own_classes ktr_process_classes;

/* Lets tracing calls in. Takes over what ktr_tunables_load has returned. */
void ktr_gate_start(int control_fd);
/* In the child of a fork: forgets what was decided for the parent's pid. */
void ktr_gate_fork(void);

/* These do the work of ktr_gate_refresh and ktr_gate_decide. */
bool ktr_gate_test_classes(uint64_t classes);
bool ktr_gate_test_site(struct ktr_site *site, uint64_t classes);
/* The same for a call that has no site. */
bool ktr_gate_test_call(uint64_t classes, const char *file, uint32_t line);

/* This does the work of ktr_class_register, and may come before the start. */
void ktr_gate_add_class(struct ktr_class *own);

#endif
