/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An origin is the host that events came from. Its name becomes the name of a
 * folder in a store and part of a NATS subject, so only a few characters are
 * allowed.
 */
#ifndef KTR_FORMAT_ORIGIN_H
#define KTR_FORMAT_ORIGIN_H

#include <stdbool.h>

#define KTR_ORIGIN_MAX 64
#define KTR_ORIGIN_CHARACTERS \
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"
#define KTR_ORIGIN_RULE                                                       \
	"1 to 64 letters, digits, '.', '_' or '-', not starting with '.' or " \
	"'-'"

bool ktr_origin_valid(const char *name);

/* Makes a host name into a valid origin. */
void ktr_origin_mend(char name[KTR_ORIGIN_MAX + 1]);

/* This machine's host name, made into a valid origin. */
void ktr_origin_local(char name[KTR_ORIGIN_MAX + 1]);

#endif
