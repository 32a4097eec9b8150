/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Known work for a guest's tracepoints.
 *
 *	seeks FIRST COUNT	seeks the closed descriptor 777, from FIRST on
 *	switches COUNT		passes a byte round four processes
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CLOSED_FD 777
#define PLAYERS 4
#define SPINS_MAX 4096

static void seek(long first, long count)
{
	for (long offset = first; offset < first + count; offset++)
		if (lseek(CLOSED_FD, offset, SEEK_SET) >= 0)
			errx(1, "descriptor %d is open", CLOSED_FD);
}

/* The pauses vary, or the events' times would compress to nothing. */
static void pass_byte(int from, int to, long count)
{
	unsigned int seed = (unsigned int)from;
	char byte;

	for (long i = 0; i < count; i++) {
		if (read(from, &byte, 1) != 1)
			err(1, "read");
		for (volatile int spin = rand_r(&seed) % SPINS_MAX; spin > 0;)
			spin--;
		if (write(to, &byte, 1) != 1)
			err(1, "write");
	}
}

static void switch_tasks(long count)
{
	int pipes[PLAYERS][2], status;

	for (int i = 0; i < PLAYERS; i++)
		if (pipe(pipes[i]) != 0)
			err(1, "pipe");
	for (int i = 0; i < PLAYERS; i++) {
		const pid_t child = fork();

		if (child < 0)
			err(1, "fork");
		if (child > 0)
			continue;
		pass_byte(pipes[i][0], pipes[(i + 1) % PLAYERS][1], count);
		_exit(0);
	}
	if (write(pipes[0][1], "", 1) != 1)
		err(1, "pipe");
	while (wait(&status) > 0)
		if (status != 0)
			errx(1, "a child failed");
}

int main(int argc, char **argv)
{
	if (argc == 4 && strcmp(argv[1], "seeks") == 0)
		seek(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
	else if (argc == 3 && strcmp(argv[1], "switches") == 0)
		switch_tasks(strtol(argv[2], NULL, 10));
	else
		errx(2, "usage: seeks FIRST COUNT | switches COUNT");
	return 0;
}
