/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These functions wake the readers of /dev/ktr that wait in poll(2), so that an
 * idle machine needs no polling. While no reader waits, a tracing call pays one
 * load.
 */
#ifndef KTR_LINUX_WAKE_H
#define KTR_LINUX_WAKE_H

#include <linux/hrtimer.h>
#include <linux/poll.h>

/*
 * The waiting state of one descriptor. It starts unarmed, and is then always
 * readable.
 *
 * - Any state -> armed: KTR_IOC_ARM. It is readable after any event.
 * - Any state -> lazy: KTR_IOC_ARM_LAZILY. It is readable after a foreground
 *   event.
 */
struct ktr_waiter {
	struct hrtimer recheck;
	uint64_t activity;	 /* the image's, when it was armed */
	unsigned int foreground; /* as last seen by ktr_waiter_arm_lazily */
	bool armed;
	bool lazy;
};

void ktr_waiter_init(struct ktr_waiter *waiter);
void ktr_waiter_destroy(struct ktr_waiter *waiter);
void ktr_waiter_arm(struct ktr_waiter *waiter);
/* KTR_IOC_ARM_LAZILY. True if there was more than background since the last. */
bool ktr_waiter_arm_lazily(struct ktr_waiter *waiter);

/* True unless the waiter is armed and nothing has been recorded since. */
bool ktr_waiter_poll(struct ktr_waiter *waiter, struct file *file,
		     poll_table *table);

struct ktr_site;

extern atomic_t ktr_wake_wanted;
void ktr_wake_request(const struct ktr_site *site,
		      const struct task_struct *task);

/*
 * For a writer, after an event of `task` or a drop. Any context. As a function,
 * it would have gcc load `current` before the test.
 */
#define ktr_wake_readers(site, task)                         \
	do {                                                 \
		if (unlikely(atomic_read(&ktr_wake_wanted))) \
			ktr_wake_request(site, task);        \
	} while (0)

/* Waits out a wake-up in flight. No writer may be left. */
void ktr_wake_stop(void);

#endif
