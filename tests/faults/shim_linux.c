/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A preloaded library that steps one process's clock, or fills or slows its
 * disk. The fault harness thus needs no root and leaves the machine alone.
 *
 *	SHIM_CLOCK	a symbolic link to the seconds to add to the wall clock
 *	SHIM_FULL	while this file exists, pwrite finds the disk full
 *	SHIM_SLOW	a symbolic link to the seconds that each pwrite takes
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* Sanitizers intercept libc, and may call these before they are ready. */
static long seconds_in(const char *variable)
{
	const char *link = getenv(variable);
	const int saved = errno;
	char text[24] = "";
	long seconds = 0;

	if (link != NULL)
		(void)syscall(SYS_readlinkat, AT_FDCWD, link, text,
			      sizeof(text) - 1);
	errno = saved;
	for (const char *digit = text + (text[0] == '-'); *digit != '\0';
	     digit++)
		seconds = seconds * 10 + (*digit - '0');
	return text[0] == '-' ? -seconds : seconds;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	const int result = (int)syscall(SYS_clock_gettime, clock, now);

	if (result == 0 &&
	    (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
		now->tv_sec += seconds_in("SHIM_CLOCK");
	return result;
}

int gettimeofday(struct timeval *restrict result, void *restrict zone)
{
	struct timespec now = { 0 };

	(void)zone;
	(void)clock_gettime(CLOCK_REALTIME, &now);
	*result = (struct timeval){ now.tv_sec, now.tv_nsec / 1000 };
	return 0;
}

time_t time(time_t *result)
{
	struct timespec now = { 0 };

	(void)clock_gettime(CLOCK_REALTIME, &now);
	if (result != NULL)
		*result = now.tv_sec;
	return now.tv_sec;
}

/* With 64-bit offsets, the header gives this the name pwrite64. */
ssize_t pwrite(int fd, const void *data, size_t bytes, off_t offset)
{
	const char *flag = getenv("SHIM_FULL");
	const struct iovec vector = { (void *)data, bytes };
	struct timespec delay = { .tv_sec = seconds_in("SHIM_SLOW") };

	while (delay.tv_sec + delay.tv_nsec > 0 &&
	       nanosleep(&delay, &delay) != 0)
		continue;
	if (flag != NULL && access(flag, F_OK) == 0) {
		errno = ENOSPC;
		return -1;
	}
	return pwritev(fd, &vector, 1, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
