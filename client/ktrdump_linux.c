/* SPDX-License-Identifier: BSD-2-Clause */
#include "client/ktrdump.h"

const char *const ktrdump_path = NULL;
