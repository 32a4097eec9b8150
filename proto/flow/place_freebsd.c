/* SPDX-License-Identifier: BSD-2-Clause */
#include "proto/flow/place.h"

const char ktr_system_store[] = "/var/db/ktr";
