/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A reader about to sleep sets ktr_wake_wanted, and the first writer to see it
 * clears it. That writer may hold scheduler locks or be in an NMI, so the
 * wake-up goes through irq_work.
 *
 * A writer has no fence between its commit and its test of the flag, so it can
 * miss the flag while the reader misses its event. The reader pays instead: it
 * looks once more, from a timer, when the commit has long been visible.
 */
#include "kernel/linux/wake.h"

#include <linux/irq_work.h>
#include <linux/wait.h>

#include "kernel/linux/image.h"

#define RECHECK_NS NSEC_PER_MSEC

unsigned int ktr_wake_wanted __read_mostly;

static DECLARE_WAIT_QUEUE_HEAD(sleepers);

static void wake_sleepers(struct irq_work *work)
{
	wake_up_interruptible_poll(&sleepers, EPOLLIN | EPOLLRDNORM);
}

static DEFINE_IRQ_WORK(wake_work, wake_sleepers);

void ktr_wake_request(void)
{
	/* Orders the commit before the look that a woken reader takes. */
	if (xchg(&ktr_wake_wanted, 0))
		irq_work_queue(&wake_work);
}

void ktr_wake_stop(void)
{
	irq_work_sync(&wake_work);
}

static bool has_news(const struct ktr_waiter *waiter)
{
	return !READ_ONCE(waiter->armed) ||
	       READ_ONCE(waiter->activity) != ktr_image_activity();
}

static enum hrtimer_restart recheck(struct hrtimer *timer)
{
	if (has_news(container_of(timer, struct ktr_waiter, recheck)))
		wake_sleepers(NULL);
	return HRTIMER_NORESTART;
}

void ktr_waiter_init(struct ktr_waiter *waiter)
{
	hrtimer_init(&waiter->recheck, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	waiter->recheck.function = recheck;
	waiter->armed = false;
}

void ktr_waiter_destroy(struct ktr_waiter *waiter)
{
	hrtimer_cancel(&waiter->recheck);
}

void ktr_waiter_arm(struct ktr_waiter *waiter)
{
	WRITE_ONCE(waiter->activity, ktr_image_activity());
	WRITE_ONCE(waiter->armed, true);
}

bool ktr_waiter_poll(struct ktr_waiter *waiter, struct file *file,
		     poll_table *table)
{
	poll_wait(file, &sleepers, table);
	if (has_news(waiter))
		return true;
	/* Pairs with the exchange in ktr_wake_request. */
	smp_store_mb(ktr_wake_wanted, 1);
	hrtimer_start_range_ns(&waiter->recheck, RECHECK_NS, RECHECK_NS,
			       HRTIMER_MODE_REL);
	return has_news(waiter);
}
