/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Validates origin names, and makes one from a host name that may break the
 * rule.
 */
#include "proto/format/origin.h"

#include <string.h>
#include <unistd.h>

bool ktr_origin_valid(const char *name)
{
	const size_t length = strspn(name, KTR_ORIGIN_CHARACTERS);

	return length >= 1 && length <= KTR_ORIGIN_MAX &&
	       name[length] == '\0' && name[0] != '.' && name[0] != '-';
}

void ktr_origin_mend(char name[KTR_ORIGIN_MAX + 1])
{
	for (char *c = name; *(c += strspn(c, KTR_ORIGIN_CHARACTERS)) != '\0';)
		*c = '_';
	if (!ktr_origin_valid(name))
		memcpy(name, "localhost", sizeof("localhost"));
}

void ktr_origin_local(char name[KTR_ORIGIN_MAX + 1])
{
	char host[256] = "";

	(void)gethostname(host, sizeof(host) - 1);
	host[KTR_ORIGIN_MAX] = '\0';
	memcpy(name, host, KTR_ORIGIN_MAX + 1);
	ktr_origin_mend(name);
}
