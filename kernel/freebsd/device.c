/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file has the operations of /dev/ktr. A read is routed by its offset to
 * the image's front or to a ring. The module's negative errnos become FreeBSD's
 * positive ones here.
 */
#include "kernel/freebsd/device.h"

#include "port.h"

#include <sys/conf.h>
#include <sys/fcntl.h>
#include <sys/filio.h>
#include <sys/poll.h>
#include <sys/proc.h>
#include <sys/ucred.h>

#include "kernel/freebsd/control.h"
#include "kernel/freebsd/image.h"
#include "kernel/freebsd/rings.h"
#include "kernel/freebsd/steering.h"
#include "kernel/freebsd/wake.h"
#include "kernel/freebsd/worker.h"

struct reader {
	struct ktr_waiter waiter;
	struct ucred *opener;
	pid_t *quiet;
};

static struct cdev *device;

static void reader_free(void *data)
{
	struct reader *reader = data;

	ktr_quiet_release(reader->quiet);
	crfree(reader->opener);
	ktr_waiter_destroy(&reader->waiter);
	free(reader, M_KTRDEV);
}

/* NULL once the descriptor has been revoked. */
static struct reader *current_reader(void)
{
	void *reader;

	return devfs_get_cdevpriv(&reader) == 0 ? reader : NULL;
}

static int device_open(struct cdev *cdev __unused, int flags __unused,
		       int type __unused, struct thread *td)
{
	struct reader *reader =
		malloc(sizeof(*reader), M_KTRDEV, M_WAITOK | M_ZERO);
	int error = -ktr_waiter_init(&reader->waiter);

	if (error != 0) {
		free(reader, M_KTRDEV);
		return error;
	}
	reader->opener = crhold(td->td_ucred);
	error = devfs_set_cdevpriv(reader, reader_free);
	if (error != 0)
		reader_free(reader);
	else
		ktr_worker_catch_up();
	return error;
}

static int device_read(struct cdev *cdev __unused, struct uio *uio,
		       int flags __unused)
{
	int error = uio->uio_offset < 0 ? EINVAL : 0;

	for (ssize_t before = 0;
	     error == 0 && uio->uio_resid != 0 && uio->uio_resid != before;) {
		before = uio->uio_resid;
		/*
		 * Keeps the copies in order, as a reader's steps in core/ring.c
		 * require. Pairs with the barriers in ktr_ring_commit and
		 * ktr_ring_advance.
		 */
		ktr_atomic_load_fence();
		error = uio->uio_offset >> KTR_WINDOW_SHIFT != 0
				? ktr_rings_read(uio)
				: ktr_image_read(uio);
	}
	return error;
}

static int device_poll(struct cdev *cdev __unused, int events,
		       struct thread *td)
{
	struct reader *reader = current_reader();
	const int wanted = events & (POLLIN | POLLRDNORM);

	if (reader == NULL)
		return POLLHUP;
	return wanted != 0 && ktr_waiter_poll(&reader->waiter, td) ? wanted : 0;
}

static int device_kqfilter(struct cdev *cdev __unused, struct knote *note)
{
	struct reader *reader = current_reader();

	if (reader == NULL || note->kn_filter != EVFILT_READ)
		return EINVAL;
	ktr_waiter_attach(&reader->waiter, note);
	return 0;
}

static int log_marker(struct ktr_log_request *request)
{
	request->text[sizeof(request->text) - 1] = '\0';
	request->recorded = ktr_control_log(request->classes, request->text);
	return 0;
}

static int device_ioctl(struct cdev *cdev __unused, u_long request,
			caddr_t data, int flags, struct thread *td)
{
	const bool writable = (flags & FWRITE) != 0;
	struct ktr_tune_request *tune = (void *)data;
	struct reader *reader = current_reader();

	if (reader == NULL)
		return ENXIO;
	switch (request) {
	case KTR_IOC_GET:
		return -ktr_control_get(tune->tunable, &tune->value);
	case KTR_IOC_SET:
		return writable ? -ktr_control_set(tune, reader->opener)
				: EBADF;
	case KTR_IOC_LOG:
		return writable ? log_marker((void *)data) : EBADF;
	case KTR_IOC_SWITCH:
		if (writable)
			ktr_control_switch((void *)data, reader->opener);
		return writable ? 0 : EBADF;
	case KTR_IOC_RULES:
		return -ktr_steering_list_rules((void *)data);
	case KTR_IOC_SITES:
		return -ktr_steering_list_sites((void *)data);
	case KTR_IOC_ARM:
		ktr_waiter_arm(&reader->waiter);
		return 0;
	case KTR_IOC_ARM_LAZILY:
		td->td_retval[0] = ktr_waiter_arm_lazily(&reader->waiter);
		return 0;
	case KTR_IOC_QUIET:
		return writable ? -ktr_quiet_claim(&reader->quiet) : EBADF;
	case FIONBIO: /* fcntl(2) sends it; reading never waits anyway */
		return 0;
	default:
		return ENOTTY;
	}
}

static struct cdevsw operations = {
	.d_version = D_VERSION,
	.d_name = "ktr",
	.d_open = device_open,
	.d_read = device_read,
	.d_poll = device_poll,
	.d_kqfilter = device_kqfilter,
	.d_ioctl = device_ioctl,
};

int ktr_device_register(void)
{
	return -make_dev_p(MAKEDEV_CHECKNAME | MAKEDEV_WAITOK, &device,
			   &operations, NULL, UID_ROOT, GID_WHEEL, 0600, "ktr");
}

int ktr_device_unregister(void)
{
	const int error = ktr_wake_stop();

	if (error == 0)
		destroy_dev(device);
	return error;
}
