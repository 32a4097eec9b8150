/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Loading this module records once in each of 32 own classes, c00 to c37. */
#include <linux/module.h>

#include <ktr/ktr.h>

/* clang-format off */
#define EIGHT(each, n) \
	each(n##0) each(n##1) each(n##2) each(n##3) \
	each(n##4) each(n##5) each(n##6) each(n##7)
#define ALL(each) EIGHT(each, c0) EIGHT(each, c1) EIGHT(each, c2) EIGHT(each, c3)
#define DEFINE(id) KTR_CLASS_DEFINE(id, #id);
#define CALL(id) CTR0(id, "in " #id);

ALL(DEFINE)

static int __init load(void)
{
	ALL(CALL)
	return 0;
}
/* clang-format on */

static void __exit unload(void)
{
}

module_init(load);
module_exit(unload);

MODULE_DESCRIPTION("Has more classes than there are bits");
MODULE_LICENSE("Dual BSD/GPL");
