/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libktr reads KTR_MASK before any class has registered. It then uses this
 * search to tell a program's class "io" from a misspelt "bio".
 */
#ifndef KTR_USER_CLASS_SEARCH_H
#define KTR_USER_CLASS_SEARCH_H

#include "kernel/core/mask.h"

/* Knows the classes that the loaded objects define. It takes the loader's lock.
 */
extern const struct ktr_known_classes ktr_loaded_classes;

#endif
