/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names the system calls of raw_syscalls, whose records have only numbers.
 * Those differ between processors, so the machine that records must name them.
 */
#ifndef KTR_TRACEFS_CALL_NAMES_H
#define KTR_TRACEFS_CALL_NAMES_H

#include "kernel/core/event.h"

/* Gives the name as a string argument, which is empty if it is not known. */
struct ktr_arg ktr_call_name(uint64_t number);

#endif
