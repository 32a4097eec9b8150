/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file has the operations of /dev/ktr. A read is routed by its offset to
 * the image's front or to a ring. Reading consumes nothing, so a descriptor's
 * only state is for poll(2) and KTR_IOC_QUIET.
 */
#include "kernel/linux/device.h"

#include <linux/compat.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "kernel/linux/control.h"
#include "kernel/linux/crash.h"
#include "kernel/linux/image.h"
#include "kernel/linux/persist.h"
#include "kernel/linux/quiet.h"
#include "kernel/linux/rings.h"
#include "kernel/linux/steering.h"
#include "kernel/linux/trace.h"
#include "kernel/linux/wake.h"

struct reader {
	struct ktr_waiter waiter;
	struct pid **quiet;
	unsigned int follows; /* it has sent KTR_IOC_QUIET */
};

static int device_open(struct inode *inode, struct file *file)
{
	struct reader *reader = kzalloc(sizeof(*reader), GFP_KERNEL);

	if (!reader)
		return -ENOMEM;
	ktr_waiter_init(&reader->waiter);
	file->private_data = reader;
	return 0;
}

static int device_release(struct inode *inode, struct file *file)
{
	struct reader *reader = file->private_data;

	if (reader->follows)
		ktr_crash_count_followers(-1);
	ktr_quiet_release(reader->quiet);
	ktr_waiter_destroy(&reader->waiter);
	kfree(reader);
	return 0;
}

static ssize_t device_read(struct file *file, char __user *to, size_t bytes,
			   loff_t *position)
{
	ssize_t piece = 0;
	size_t done = 0;

	while (done < bytes && !fatal_signal_pending(current)) {
		const uint64_t at = *position + done;

		/*
		 * Keeps the copies in order, as a reader's steps in core/ring.c
		 * require. Pairs with the barriers in ktr_ring_commit and
		 * ktr_ring_advance.
		 */
		ktr_atomic_load_fence();
		piece = at >> KTR_WINDOW_SHIFT
				? ktr_rings_read(to + done, bytes - done, at)
				: ktr_image_read(to + done, bytes - done, at);
		if (piece <= 0)
			break;
		done += piece;
		cond_resched();
	}
	*position += (loff_t)done;
	return done ? (ssize_t)done : piece;
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct reader *reader = file->private_data;

	return ktr_waiter_poll(&reader->waiter, file, table)
		       ? EPOLLIN | EPOLLRDNORM
		       : 0;
}

static int get_tunable(struct ktr_tune_request __user *user)
{
	union ktr_value value;
	uint32_t tunable;
	int error;

	if (get_user(tunable, &user->tunable))
		return -EFAULT;
	error = ktr_control_get(tunable, &value);
	if (error)
		return error;
	return copy_to_user(&user->value, &value, sizeof(value)) ? -EFAULT : 0;
}

static int set_tunable(const void __user *user)
{
	struct ktr_tune_request request;

	if (copy_from_user(&request, user, sizeof(request)))
		return -EFAULT;
	return ktr_control_set(request.tunable, &request.value, request.flags);
}

static int log_marker(struct ktr_log_request __user *user)
{
	struct ktr_log_request request;

	if (copy_from_user(&request, user, sizeof(request)))
		return -EFAULT;
	request.text[sizeof(request.text) - 1] = '\0';
	request.recorded = ktr_trace_marker(request.classes, request.text);
	return put_user(request.recorded, &user->recorded);
}

static int switch_sites(struct ktr_switch_request __user *user)
{
	struct ktr_switch_request *request =
		memdup_user(user, sizeof(*request));
	struct ktr_text why;
	int error;

	if (IS_ERR(request))
		return (int)PTR_ERR(request);
	why = ktr_text_over(request->why, sizeof(request->why));
	request->error = ktr_steering_switch(&request->rule, &why);
	(void)ktr_text_string(&why);
	error = copy_to_user(user, request, sizeof(*request)) ? -EFAULT : 0;
	kfree(request);
	return error;
}

static int give_list(void __user *user,
		     int (*list)(struct ktr_list_request *request))
{
	struct ktr_list_request request;
	int error;

	if (copy_from_user(&request, user, sizeof(request)))
		return -EFAULT;
	error = list(&request);
	if (error)
		return error;
	return copy_to_user(user, &request, sizeof(request)) ? -EFAULT : 0;
}

static int make_quiet(struct reader *reader)
{
	if (!xchg(&reader->follows, 1))
		ktr_crash_count_followers(1);
	return ktr_quiet_claim(&reader->quiet);
}

static int device_state(void)
{
	return (ktr_crash_is_frozen() ? KTR_STATE_FROZEN : 0) |
	       (ktr_persist_half ? KTR_STATE_PERSISTENT : 0) |
	       (ktr_persist_failed ? KTR_STATE_RESERVED_BADLY : 0);
}

static long device_ioctl(struct file *file, unsigned int request,
			 unsigned long argument)
{
	const bool writable = (file->f_mode & FMODE_WRITE) != 0;
	struct reader *reader = file->private_data;
	void __user *user = (void __user *)argument;

	switch (request) {
	case KTR_IOC_GET:
		return get_tunable(user);
	case KTR_IOC_SET:
		return writable ? set_tunable(user) : -EBADF;
	case KTR_IOC_LOG:
		return writable ? log_marker(user) : -EBADF;
	case KTR_IOC_SWITCH:
		return writable ? switch_sites(user) : -EBADF;
	case KTR_IOC_RULES:
		return give_list(user, ktr_steering_list_rules);
	case KTR_IOC_SITES:
		return give_list(user, ktr_steering_list_sites);
	case KTR_IOC_ARM:
		ktr_waiter_arm(&reader->waiter);
		return 0;
	case KTR_IOC_ARM_LAZILY:
		return ktr_waiter_arm_lazily(&reader->waiter);
	case KTR_IOC_QUIET:
		return writable ? make_quiet(reader) : -EBADF;
	case KTR_IOC_STATE:
		return device_state();
	default:
		return -ENOTTY;
	}
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.llseek = no_seek_end_llseek,
	.read = device_read,
	.poll = device_poll,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "ktr",
	.fops = &operations,
	.mode = 0600,
};

int ktr_device_register(void)
{
	return misc_register(&device);
}

void ktr_device_unregister(void)
{
	misc_deregister(&device);
}
