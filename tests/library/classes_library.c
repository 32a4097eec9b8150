/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A library with two classes of its own, for classes.c.
 */
#include <ktr/ktr.h>

KTR_CLASS_DEFINE(EARLY, FIRST_NAME);
KTR_CLASS_DEFINE(LATE, SECOND_NAME);

void ENTRY(void);

void ENTRY(void)
{
	CTR(EARLY, "early");
	CTR(LATE | KTR_DEV, "late");
}
