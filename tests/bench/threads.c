/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes many threads, each of which records emit's events. They come in waves,
 * and none of a wave exits before all of it have recorded. A wave is smaller if
 * the machine allows no more. It prints the size of the largest.
 *
 *	threads THREADS AT_ONCE EVENTS_PER_THREAD
 */
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#include <ktr/ktr.h>

#include "tests/tools/checkable.h"

#define THREADS_MAX 10000
#define STACK_BYTES ((size_t)128 * 1024)

static uint64_t events;
static sem_t recorded, released;

static void *work(void *argument)
{
	const uint32_t thread = (uint32_t)(uintptr_t)argument;

	for (uint64_t i = 0; i < events; i++)
		TR3("event %u %" PRIu64 " %u", thread, i,
		    checkable_number(thread, i));
	(void)sem_post(&recorded);
	(void)sem_wait(&released);
	return NULL;
}

static size_t wave(size_t first, size_t most, const pthread_attr_t *attributes)
{
	static pthread_t threads[THREADS_MAX];
	size_t count = 0;

	while (count < most &&
	       pthread_create(&threads[count], attributes, work,
			      (void *)(uintptr_t)(first + count)) == 0)
		count++;
	if (count == 0)
		errx(1, "cannot start a thread");
	for (size_t i = 0; i < count; i++)
		(void)sem_wait(&recorded);
	for (size_t i = 0; i < count; i++)
		(void)sem_post(&released);
	for (size_t i = 0; i < count; i++)
		(void)pthread_join(threads[i], NULL);
	return count;
}

int main(int argc, char **argv)
{
	const size_t total = argc == 4 ? strtoul(argv[1], NULL, 10) : 0;
	const size_t at_once = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
	pthread_attr_t attributes;
	size_t largest = 0;

	if (total == 0 || total > THREADS_MAX || at_once == 0)
		errx(2, "usage: threads THREADS AT_ONCE EVENTS_PER_THREAD");
	events = strtoull(argv[3], NULL, 10);
	if (sem_init(&recorded, 0, 0) != 0 || sem_init(&released, 0, 0) != 0 ||
	    pthread_attr_init(&attributes) != 0 ||
	    pthread_attr_setstacksize(&attributes, STACK_BYTES) != 0)
		errx(1, "cannot prepare the threads");
	for (size_t done = 0; done < total;) {
		const size_t left = total - done;
		const size_t count = wave(done, left < at_once ? left : at_once,
					  &attributes);

		largest = count > largest ? count : largest;
		done += count;
	}
	(void)printf("%zu\n", largest);
	return 0;
}
