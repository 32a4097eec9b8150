/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * cputime PID...
 *
 * Prints the nanoseconds of CPU that these processes have used, with those of
 * their threads that have ended.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/bench/clock.h"

int main(int argc, char **argv)
{
	int64_t total_ns = 0;

	for (int i = 1; i < argc; i++) {
		clockid_t clock;

		if (clock_getcpuclockid((pid_t)strtol(argv[i], NULL, 10),
					&clock) != 0)
			errx(1, "there is no process %s", argv[i]);
		total_ns += clock_ns(clock);
	}
	(void)printf("%" PRId64 "\n", total_ns);
	return 0;
}
