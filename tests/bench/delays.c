/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a tracer's text of the workload's pings as it comes. For each it prints
 * its clock reading, and its age in milliseconds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/clock.h"

int main(void)
{
	static const char label[] = "sent = ";
	char line[1024];

	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	while (fgets(line, sizeof(line), stdin) != NULL) {
		const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
		const char *sent = strstr(line, label);
		long long sent_ns;

		if (sent == NULL)
			continue;
		sent_ns = strtoll(sent + strlen(label), NULL, 10);
		(void)printf("%lld %.3f\n", sent_ns,
			     (double)(now_ns - sent_ns) / 1e6);
	}
	return 0;
}
