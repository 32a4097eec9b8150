/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Waking the readers of /dev/ktr that wait in poll(2). */
#ifndef KTR_LINUX_WAKE_H
#define KTR_LINUX_WAKE_H

#include <linux/hrtimer.h>
#include <linux/poll.h>

/* One descriptor's part. */
struct ktr_waiter {
	struct hrtimer recheck;
	uint64_t activity; /* the image's, when it was armed */
	bool armed;
};

void ktr_waiter_init(struct ktr_waiter *waiter);
void ktr_waiter_destroy(struct ktr_waiter *waiter);
void ktr_waiter_arm(struct ktr_waiter *waiter);

/* True unless the waiter is armed and nothing has been recorded since. */
bool ktr_waiter_poll(struct ktr_waiter *waiter, struct file *file,
		     poll_table *table);

extern unsigned int ktr_wake_wanted;
void ktr_wake_request(void);

/* For a writer, after an event or a drop. Any context. */
static __always_inline void ktr_wake_readers(void)
{
	if (unlikely(READ_ONCE(ktr_wake_wanted)))
		ktr_wake_request();
}

/* Waits out a wake-up in flight. No writer may be left. */
void ktr_wake_stop(void);

#endif
