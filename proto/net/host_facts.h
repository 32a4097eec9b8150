/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a host reports of itself is untrusted text, to the collector that keeps
 * it and to the reader that prints it.
 */
#ifndef KTR_NET_HOST_FACTS_H
#define KTR_NET_HOST_FACTS_H

#include "session.pb-c.h"

/* Both count the NUL. */
#define KTR_HOST_RELEASE_BYTES 32
#define KTR_HOST_TEXT_BYTES 256
/* No mended facts are larger than this when they are packed. */
#define KTR_HOST_FACTS_BYTES 1024
/* NATS does not say who is connected, so this long a silence means gone. */
#define KTR_HOST_SILENCE_NS INT64_C(60000000000)

/* Shortens the texts in place, and leaves only printable ASCII in them. */
void ktr_host_facts_mend(const Ktr__Pb__HostFacts *facts);

#endif
