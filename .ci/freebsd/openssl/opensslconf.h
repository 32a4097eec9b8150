/* SPDX-License-Identifier: BSD-2-Clause */
/* What OpenSSL's headers ask about the system, answered for FreeBSD/amd64. */
#ifndef KTR_CROSS_OPENSSLCONF_H
#define KTR_CROSS_OPENSSLCONF_H

#define OPENSSL_CONFIGURED_API 30000
#define OPENSSL_THREADS
#define SIXTY_FOUR_BIT_LONG

#include <openssl/macros.h>

#endif
