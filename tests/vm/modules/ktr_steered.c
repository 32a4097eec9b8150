/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Has a call of each kind that rules can switch. Writing to its parameter `say`
 * makes each once, and `evaluated` counts the arguments that were worked out.
 * With `fail`, it does not load.
 */
#include <linux/module.h>

#include <ktr/ktr.h>

KTR_CLASS_DEFINE(CACHE, "cache");
KTR_CLASS_DEFINE(IO, "io");

static unsigned long long chosen = KTR_DEV;
static unsigned int evaluated;
module_param(evaluated, uint, 0644);
static bool fail;
module_param(fail, bool, 0);

static int say(const char *text, const struct kernel_param *parameter)
{
	KTR_SCOPE(KTR_VFS, "saying");

	CTR1(KTR_DEV, "first %u", ++evaluated);
	CTR1(KTR_DEV, "second %u", ++evaluated);
	CTR0(READ_ONCE(chosen), "chosen");
	CTR0(CACHE, "cached");
	CTR0(IO | KTR_NET, "mixed");
	if (KTR_ENABLED(IO))
		CTR0(IO, "guarded");
	return 0;
}

static const struct kernel_param_ops say_ops = { .set = say };
module_param_cb(say, &say_ops, NULL, 0200);

static int __init load(void)
{
	CTR0(CACHE, "loading");
	return fail ? -ENODEV : 0;
}

static void __exit unload(void)
{
	CTR0(CACHE, "unloading");
}

module_init(load);
module_exit(unload);

MODULE_DESCRIPTION("Has calls to switch");
MODULE_LICENSE("Dual BSD/GPL");
