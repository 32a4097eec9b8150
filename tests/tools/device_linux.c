/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Uses /dev/ktr without the reader library, for the VM tests.
 *
 *	device_linux poll | requests | suggest ENTRIES | quiet | loud
 *
 * The first two expect the class gen, and only that, to be enabled. The last
 * two sleep and start threads, with and without KTR_IOC_QUIET.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <ktr/class.h>
#include <ktr/device.h>

#define PATIENCE_MS 30000
#define QUIET_MAX 16

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define REFUSED(call, code) EXPECT((call) == -1 && errno == (code))

static void expect(bool holds, const char *condition, int line)
{
	if (holds)
		return;
	fprintf(stderr, "line %d: not %s (errno %d)\n", line, condition, errno);
	exit(1);
}

static int open_device(int access)
{
	const int fd = open(KTR_DEVICE_PATH, access | O_CLOEXEC);

	EXPECT(fd >= 0);
	return fd;
}

static bool readable(int fd, int timeout_ms)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };

	return poll(&wanted, 1, timeout_ms) == 1 && wanted.revents == POLLIN;
}

static bool mark(int fd, uint64_t classes)
{
	struct ktr_log_request request = { .classes = classes, .text = "mark" };

	EXPECT(ioctl(fd, KTR_IOC_LOG, &request) == 0);
	return request.recorded != 0;
}

/* Woken by the device, not by the timeout, after which poll looks again. */
static void *await_event(void *fd)
{
	const time_t start = time(NULL);

	EXPECT(readable(*(int *)fd, 2 * PATIENCE_MS));
	EXPECT(time(NULL) - start < PATIENCE_MS / 1000);
	return NULL;
}

/* The event falls before, during and well after the readers' going to sleep. */
static void race_sleepers(int *fds)
{
	for (useconds_t delay = 0; delay < 20000; delay += 200) {
		pthread_t threads[2];

		for (int i = 0; i < 2; i++) {
			EXPECT(ioctl(fds[i], KTR_IOC_ARM) == 0);
			EXPECT(pthread_create(&threads[i], NULL, await_event,
					      &fds[i]) == 0);
		}
		usleep(delay);
		EXPECT(mark(fds[0], KTR_GEN));
		for (int i = 0; i < 2; i++)
			pthread_join(threads[i], NULL);
	}
}

static void check_poll(void)
{
	int fds[] = { open_device(O_RDWR), open_device(O_RDONLY) };

	EXPECT(readable(fds[0], 0));
	EXPECT(ioctl(fds[0], KTR_IOC_ARM) == 0);
	EXPECT(!readable(fds[0], 0) && readable(fds[1], 0));
	EXPECT(!mark(fds[0], KTR_NET));
	EXPECT(!readable(fds[0], 20));
	EXPECT(mark(fds[0], KTR_GEN));
	EXPECT(ioctl(fds[1], KTR_IOC_ARM) == 0);
	EXPECT(readable(fds[0], 0) && !readable(fds[1], 0));
	race_sleepers(fds);
}

static void check_reads(int fd)
{
	struct ktr_ring_state ring;
	struct ktr_image image;
	uint64_t word = 1;
	char part[5];

	EXPECT(read(fd, &image, sizeof(image)) == sizeof(image));
	EXPECT(memcmp(image.magic, KTR_IMAGE_MAGIC, sizeof(image.magic)) == 0);
	EXPECT(image.writer == KTR_WRITER_LINUX);
	EXPECT(image.boot_id[6] >> 4 == 4); /* a random UUID's version */
	EXPECT(read(fd, &ring, sizeof(ring)) == sizeof(ring));
	EXPECT(pread(fd, part, sizeof(part), 3) == sizeof(part));
	EXPECT(memcmp(part, "IMAGE", sizeof(part)) == 0);
	EXPECT(pread(fd, &word, sizeof(word),
		     ring.offset + (off_t)ring.blocks * KTR_BLOCK_BYTES) ==
	       sizeof(word));
	EXPECT(word == 0);
	EXPECT(pread(fd, part, 1, image.sites_offset + image.sites_bytes) == 0);
	EXPECT(pread(fd, part, 1, INT64_MAX - 1) == 0);
}

static void check_quiet_limit(void)
{
	int fds[QUIET_MAX + 1];

	for (int i = 0; i <= QUIET_MAX; i++)
		fds[i] = open_device(O_RDWR);
	for (int i = 0; i < QUIET_MAX; i++)
		EXPECT(ioctl(fds[i], KTR_IOC_QUIET) == 0);
	EXPECT(ioctl(fds[0], KTR_IOC_QUIET) == 0);
	REFUSED(ioctl(fds[QUIET_MAX], KTR_IOC_QUIET), EUSERS);
	close(fds[0]);
	EXPECT(ioctl(fds[QUIET_MAX], KTR_IOC_QUIET) == 0);
}

static int set(int fd, uint32_t tunable, uint32_t flags, uint64_t number)
{
	struct ktr_tune_request request = { tunable, flags, { number } };

	return ioctl(fd, KTR_IOC_SET, &request);
}

static void check_requests(void)
{
	const int writable = open_device(O_RDWR);
	const int read_only = open_device(O_RDONLY);
	struct ktr_tune_request get = { .tunable = KTR_TUNE_MASK };
	struct ktr_log_request log = { .classes = KTR_GEN };

	check_reads(read_only);
	REFUSED(set(read_only, KTR_TUNE_MASK, 0, 0), EBADF);
	REFUSED(ioctl(read_only, KTR_IOC_LOG, &log), EBADF);
	REFUSED(ioctl(read_only, KTR_IOC_QUIET), EBADF);
	REFUSED(set(writable, KTR_TUNE_VERSION, 0, 9), EPERM);
	REFUSED(set(writable, UINT32_MAX, 0, 0), EOPNOTSUPP);
	REFUSED(set(writable, KTR_TUNE_MASK, 2, 0), EINVAL);
	REFUSED(ioctl(writable, KTR_IOC_SET, NULL), EFAULT);
	REFUSED(ioctl(writable, _IO('k', 0xff)), ENOTTY);
	EXPECT(set(writable, KTR_TUNE_ENTRIES, 0, 0) == -1);
	EXPECT(ioctl(read_only, KTR_IOC_GET, &get) == 0);
	EXPECT(get.value.number == KTR_GEN);
	memset(log.text, 'x', sizeof(log.text));
	EXPECT(ioctl(writable, KTR_IOC_LOG, &log) == 0 && log.recorded);
	check_quiet_limit();
}

static void *nap(void *unused)
{
	usleep(1000);
	return unused;
}

/* Its threads are named "napper" only while the descriptor is open. */
static void be_busy(bool quiet)
{
	const int fd = open_device(O_RDWR);

	EXPECT(!quiet || ioctl(fd, KTR_IOC_QUIET) == 0);
	prctl(PR_SET_NAME, "napper");
	for (int i = 0; i < 10; i++) {
		pthread_t thread;

		EXPECT(pthread_create(&thread, NULL, nap, NULL) == 0);
		nap(NULL);
		pthread_join(thread, NULL);
	}
	EXPECT(set(fd, KTR_TUNE_MASK, 0, 0) == 0);
}

int main(int argc, char **argv)
{
	const char *verb = argc > 1 ? argv[1] : "";

	if (strcmp(verb, "poll") == 0)
		check_poll();
	else if (strcmp(verb, "requests") == 0)
		check_requests();
	else if (strcmp(verb, "quiet") == 0 || strcmp(verb, "loud") == 0)
		be_busy(verb[0] == 'q');
	else if (strcmp(verb, "suggest") == 0 && argc == 3)
		EXPECT(set(open_device(O_RDWR), KTR_TUNE_ENTRIES,
			   KTR_TUNE_SUGGEST, strtoull(argv[2], NULL, 10)) == 0);
	else
		return 2;
	return 0;
}
