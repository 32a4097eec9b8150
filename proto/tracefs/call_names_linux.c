/* SPDX-License-Identifier: BSD-2-Clause */
/* The build takes the names from <sys/syscall.h>. */
#include "proto/tracefs/call_names.h"

#include <sys/syscall.h>

#define NAME(text)                     \
	{                              \
		sizeof(text) - 1, text \
	}

/* Some processors have two names for one call. */
#pragma GCC diagnostic ignored "-Woverride-init"
static const struct ktr_arg names[] = {
#include "call_names.inc"
};

struct ktr_arg ktr_call_name(uint64_t number)
{
	if (number < sizeof(names) / sizeof(*names) &&
	    names[number].text != NULL)
		return names[number];
	return (struct ktr_arg)NAME("");
}
