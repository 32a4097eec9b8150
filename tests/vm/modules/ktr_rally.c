/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Times two threads that hand one CPU back and forth. They are real-time, so
 * every step is exactly one switch, whatever a tracer adds to it. This is apart
 * from ktr_cost because a module with a trace_printk puts probes on switches.
 */
#include <linux/completion.h>
#include <linux/kthread.h>
#include <linux/sched/task.h>

#include "tests/vm/modules/cost.h"

static char *name = "";
module_param(name, charp, 0);
static bool wake;
module_param(wake, bool, 0);
MODULE_PARM_DESC(wake, "Wake the other and sleep, instead of yielding");

static struct task_struct *server, *receiver;
static bool over;
static DECLARE_COMPLETION(played);

static void pass_to(struct task_struct *other)
{
	if (!wake) {
		yield();
		return;
	}
	set_current_state(TASK_INTERRUPTIBLE);
	wake_up_process(other);
	schedule();
}

static int serve(void *unused)
{
	wake_up_process(receiver);
	yield();
	for (unsigned int round = 0; round < rounds; round++) {
		const uint64_t start_ns = ktime_get_ns();

		for (unsigned int i = 0; i < steps; i += 2)
			pass_to(receiver);
		cost_report(name, start_ns);
	}
	WRITE_ONCE(over, true);
	complete(&played);
	return 0;
}

static int receive(void *unused)
{
	while (!READ_ONCE(over))
		pass_to(server);
	return 0;
}

static struct task_struct *player(int (*play)(void *), const char *comm)
{
	struct task_struct *task = kthread_create(play, NULL, "%s", comm);

	if (IS_ERR(task))
		return task;
	kthread_bind(task, 0);
	sched_set_fifo(task);
	return get_task_struct(task);
}

static void dismiss(struct task_struct *task)
{
	kthread_stop(task);
	put_task_struct(task);
}

static int __init rally(void)
{
	server = player(serve, "rally_server");
	if (IS_ERR(server))
		return (int)PTR_ERR(server);
	receiver = player(receive, "rally_receiver");
	if (IS_ERR(receiver)) {
		dismiss(server);
		return (int)PTR_ERR(receiver);
	}
	wake_up_process(server);
	wait_for_completion(&played);
	dismiss(receiver);
	dismiss(server);
	return 0;
}

static void __exit unload(void)
{
}

module_init(rally);
module_exit(unload);

MODULE_DESCRIPTION("Times context switches");
MODULE_LICENSE("Dual BSD/GPL");
