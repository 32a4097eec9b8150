/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes a cut: what a reading yields, as one .ktr file that is a source in its
 * turn. docs/internals/file-format.md describes a cut of several hosts.
 */
#ifndef KTR_CLIENT_PRINT_CUT_H
#define KTR_CLIENT_PRINT_CUT_H

#include "client/view/reading_verbs.h"

/* Reads to the end, and only then writes. A failure is left in the reading. */
void cut_export(struct reading *reading);

#endif
