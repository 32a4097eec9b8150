/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Uses /dev/ktr without the reader library: poll(2), kevent(2) and the requests
 * that ktrctl would not send. It expects the class spare4 alone to be enabled.
 */
#include <sys/types.h>

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/event.h>
#include <sys/ioctl.h>
#include <sys/sysctl.h>

#include <ktr/device.h>

#define PATIENCE_S 30

#define CHECK(condition) \
	((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

static bool polls_ready(int device, int seconds)
{
	struct pollfd watched = { .fd = device, .events = POLLIN };

	return poll(&watched, 1, seconds * 1000) == 1;
}

static bool queue_ready(int queue, int seconds)
{
	const struct timespec limit = { .tv_sec = seconds };
	struct kevent event;

	return kevent(queue, NULL, 0, &event, 1, &limit) == 1;
}

static void record_an_event(void)
{
	const int one = 1;

	CHECK(sysctlbyname("debug.ktr_tracer.emit", NULL, NULL, &one,
			   sizeof(one)) == 0);
}

static void check_waiting(int device)
{
	const int queue = kqueue();
	struct kevent change;

	EV_SET(&change, device, EVFILT_READ, EV_ADD, 0, 0, NULL);
	CHECK(kevent(queue, &change, 1, NULL, 0, NULL) == 0);
	CHECK(polls_ready(device, 0) && queue_ready(queue, 0));
	CHECK(ioctl(device, KTR_IOC_ARM) == 0);
	CHECK(!polls_ready(device, 0) && !queue_ready(queue, 0));
	record_an_event();
	CHECK(queue_ready(queue, PATIENCE_S));

	CHECK(ioctl(device, KTR_IOC_ARM_LAZILY) == 1);
	CHECK(ioctl(device, KTR_IOC_ARM_LAZILY) == 0);
	CHECK(!polls_ready(device, 0));
	record_an_event();
	CHECK(polls_ready(device, PATIENCE_S));
}

static void check_refusals(int reading, int writing)
{
	struct ktr_tune_request request = { .tunable = KTR_TUNE_ENTRIES };

	CHECK(ioctl(reading, KTR_IOC_SET, &request) == -1 && errno == EBADF);
	CHECK(ioctl(writing, KTR_IOC_SET, &request) == -1 && errno == ERANGE);
	request.tunable = KTR_TUNABLES;
	CHECK(ioctl(reading, KTR_IOC_GET, &request) == -1 &&
	      errno == EOPNOTSUPP);
}

int main(void)
{
	const int reading = open(KTR_DEVICE_PATH, O_RDONLY);
	const int writing = open(KTR_DEVICE_PATH, O_RDWR);

	CHECK(reading >= 0 && writing >= 0);
	check_waiting(reading);
	check_refusals(reading, writing);
	return 0;
}
