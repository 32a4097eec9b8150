/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A program that is built twice, with FIRST_NAME and SECOND_NAME exchanged. So
 * the same call, with the same bit, has a different class in each build. It
 * links two builds of classes_library.c, which differ likewise.
 *
 *	classes [abort | pause]
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ktr/ktr.h>

KTR_CLASS_DEFINE(FIRST, FIRST_NAME);
KTR_CLASS_DEFINE(SECOND, SECOND_NAME);

void library_one(void);
void library_two(void);

static void work(void)
{
	KTR_SCOPE(FIRST, "work");
}

int main(int argc, char **argv)
{
	const uint64_t chosen = SECOND;

	CTR(FIRST, "first");
	CTR(chosen, "second");
	CTR(FIRST | SECOND | KTR_NET, "both");
	library_one();
	library_two();
	work();
	if (argc > 1 && strcmp(argv[1], "abort") == 0)
		abort();
	if (argc > 1 && puts("paused") >= 0 && fflush(stdout) == 0)
		pause();
	return 0;
}
