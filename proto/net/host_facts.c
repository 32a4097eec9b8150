/* SPDX-License-Identifier: BSD-2-Clause */
/* A text that needs no mending is not written to, so it may be a constant. */
#include "proto/net/host_facts.h"

#include <string.h>

static void mend(char *text, size_t most_bytes)
{
	if (strnlen(text, most_bytes) == most_bytes)
		memcpy(text + most_bytes - sizeof("..."), "...", sizeof("..."));
	for (; *text != '\0'; text++)
		if ((unsigned char)*text < ' ' || (unsigned char)*text > '~')
			*text = '?';
}

void ktr_host_facts_mend(const Ktr__Pb__HostFacts *facts)
{
	mend(facts->release, KTR_HOST_RELEASE_BYTES);
	mend(facts->mask, KTR_HOST_TEXT_BYTES);
	mend(facts->rules_text, KTR_HOST_TEXT_BYTES);
	mend(facts->trouble, KTR_HOST_TEXT_BYTES);
}
