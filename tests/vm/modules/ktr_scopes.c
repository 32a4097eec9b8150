/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Loading this module leaves scopes by a return, a break and a goto. */
#include <linux/module.h>

#include <ktr/ktr.h>

static unsigned long long chosen = KTR_DEV;
module_param(chosen, ullong, 0);

static int inner(int depth)
{
	KTR_SCOPE(KTR_GEN, "inner", "depth=%d by=%s", depth, "return");
	KTR_SCOPE(chosen, "chosen");
	KTR_SCOPE(KTR_BIO, "off");
	const int result = depth + 1;

	return result;
}

static int __init load(void)
{
	for (;;) {
		KTR_SCOPE(KTR_GEN, "break");

		if (inner(1) == 2)
			break;
	}
	{
		KTR_SCOPE(KTR_GEN, "goto");

		goto out;
	}
out:
	return 0;
}

static void __exit unload(void)
{
}

module_init(load);
module_exit(unload);

MODULE_DESCRIPTION("Uses KTR_SCOPE");
MODULE_LICENSE("Dual BSD/GPL");
