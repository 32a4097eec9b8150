/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records an event as the machine halts, too late for any process to act. */
#include <linux/module.h>
#include <linux/reboot.h>

#include <ktr/ktr.h>

static int on_halt(struct notifier_block *block, unsigned long action,
		   void *command)
{
	TR("the machine is halting");
	return NOTIFY_DONE;
}

static struct notifier_block block = { .notifier_call = on_halt };

static int __init start(void)
{
	return register_reboot_notifier(&block);
}
module_init(start);

MODULE_DESCRIPTION("Records during a shutdown");
MODULE_LICENSE("Dual BSD/GPL");
