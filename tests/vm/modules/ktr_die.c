/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A driver that records three steps and then kills the machine, in the way that
 * is written to its parameter `death`.
 */
#include <linux/io.h>
#include <linux/module.h>
#include <linux/stop_machine.h>

#include <ktr/ktr.h>

#define FIRST_SERIAL_PORT 0x3f8

KTR_CLASS_DEFINE(QUEUE, "queue");

enum death {
	DEATH_PANIC,
	DEATH_OOPS,
	DEATH_LOCKUP,
	DEATH_HANG,
};

static const char *const deaths[] = { "panic", "oops", "lockup", "hang" };
static int *queue; /* stays NULL */
static bool released;

static void take_steps(enum death death)
{
	CTR1(KTR_DEV, "step 1: stopping the queue before the %s",
	     deaths[death]);
	CTR1(KTR_DEV | QUEUE, "step 2: freeing %d descriptors", 256);
	CTR1(KTR_DEV, "step 3: restarting queue %p", READ_ONCE(queue));
}

/*
 * Newer kernels leave the console to a thread, which will never run again. So
 * the host is also told through the first serial port itself.
 */
static void say_hanging(void)
{
	static const char line[] = "ktr_die: hanging\n";

	pr_emerg("%s", line);
	if (IS_ENABLED(CONFIG_X86))
		outsb(FIRST_SERIAL_PORT, line, sizeof(line) - 1);
}

/* Not static, so that the compiler keeps its name and makes no copies. */
int ktr_die_now(void *death);

noinline int ktr_die_now(void *death)
{
	const enum death how = *(enum death *)death;

	take_steps(how);
	if (how == DEATH_PANIC)
		panic("the device is gone");
	if (how == DEATH_OOPS)
		return READ_ONCE(*READ_ONCE(queue));
	if (how == DEATH_HANG)
		say_hanging();
	while (!READ_ONCE(released))
		cpu_relax();
	return 0;
}

static int set_death(const char *text, const struct kernel_param *parameter)
{
	const int index = sysfs_match_string(deaths, text);
	enum death death = index;

	if (index < 0)
		return index;
	/* Every CPU then spins with its interrupts off, so nothing is sent. */
	if (death == DEATH_HANG)
		return stop_machine(ktr_die_now, &death, NULL);
	if (death == DEATH_LOCKUP)
		preempt_disable();
	return ktr_die_now(&death);
}

static const struct kernel_param_ops death_ops = { .set = set_death };
module_param_cb(death, &death_ops, NULL, 0200);

MODULE_DESCRIPTION("Records three steps and kills the machine");
MODULE_LICENSE("Dual BSD/GPL");
