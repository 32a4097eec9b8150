/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each form of the macros, from code and strings that the kernel then frees. */
#include <linux/module.h>

#include <ktr/ktr.h>

static unsigned long long chosen = KTR_DEV;
module_param(chosen, ullong, 0);

static int evaluated;
module_param(evaluated, int, 0444);

static int __init load(void)
{
	char name[] = "on the stack";

	TR0("none");
	TR1("one %d", -1);
	TR2("two %u %s", 2U, name);
	TR3("three %#x %c %.2s", 3, 'c', name);
	TR4("four %d %d %d %lld", 1, 2, 3, -4LL);
	TR5("five %d %d %d %d %p", 1, 2, 3, 4, (void *)0xabc);
	for (int round = 0; round < 2; round++)
		TR("six %d %d %d %d %d %d", round, 2, 3, 4, 5, 6);
	CTR0(KTR_NET | KTR_VFS, "either class");
	CTR1(chosen, "class %#llx", chosen);
	CTR1(KTR_BIO, "evaluated %d", ++evaluated);
	memset(name, 0, sizeof(name));
	return 0;
}

static void __exit unload(void)
{
	TR("leaving %s", __func__);
}

module_init(load);
module_exit(unload);

MODULE_DESCRIPTION("Uses ktr's macros");
MODULE_LICENSE("Dual BSD/GPL");
