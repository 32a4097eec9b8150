/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Records numbered events from a thread on each CPU, as tests/tools/emit does,
 * while its parameter `running` is set. Unloading logs how many there were.
 */
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>

#include <ktr/ktr.h>

#include "tests/tools/checkable.h"

#define BURST 50

static bool running;
module_param(running, bool, 0644);

static DEFINE_PER_CPU(struct task_struct *, threads);
static atomic64_t total;

static int emit(void *cpu)
{
	const unsigned int thread = (uintptr_t)cpu;
	uint64_t next = 0;

	while (!kthread_should_stop()) {
		for (int i = 0; i < BURST && READ_ONCE(running); i++, next++)
			TR3("event %u %llu %u", thread, next,
			    checkable_number(thread, next));
		usleep_range(2000, 4000);
	}
	atomic64_add((int64_t)next, &total);
	return 0;
}

static void stop(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		if (per_cpu(threads, cpu))
			kthread_stop(per_cpu(threads, cpu));
	pr_info("emitted %lld\n", atomic64_read(&total));
}

static int __init start(void)
{
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		struct task_struct *thread = kthread_run_on_cpu(
			emit, (void *)(uintptr_t)cpu, cpu, "emit/%u");

		if (IS_ERR(thread)) {
			stop();
			return (int)PTR_ERR(thread);
		}
		per_cpu(threads, cpu) = thread;
	}
	return 0;
}

module_init(start);
module_exit(stop);

MODULE_DESCRIPTION("Keeps every CPU recording");
MODULE_LICENSE("Dual BSD/GPL");
