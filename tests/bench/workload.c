/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The benchmark's traced program: eight sites with three integer arguments (a
 * counter, a pointer from a pool of 1,000 and a length up to 1,500). It prints
 * the nanoseconds of CPU that each thread spent on an event.
 *
 *	workload events|stamps THREADS EVENTS_PER_THREAD [PER_SECOND]
 *
 * "stamps" reads the clock in place of recording.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ktr/ktr.h>

#include "kernel/user/os.h"

#define THREADS_MAX 64
#define POOL 1000
#define SITES 8
#define INPUTS (1 << 16)
#define BURST 4096

struct input {
	uint16_t object;
	uint16_t length;
};

static struct input inputs[INPUTS];
static void *pool[POOL];
static uint64_t events, rate;
static void (*burst)(uint64_t first);

#define EIGHT_SITES(SITE)                                         \
	for (uint64_t n = first; n < first + BURST; n += SITES) { \
		const struct input *input = &inputs[n % INPUTS];  \
		SITE(0, "accept");                                \
		SITE(1, "parse");                                 \
		SITE(2, "lookup");                                \
		SITE(3, "lock");                                  \
		SITE(4, "read");                                  \
		SITE(5, "unlock");                                \
		SITE(6, "reply");                                 \
		SITE(7, "close");                                 \
	}

#define RECORD(i, name)                                         \
	CTR3(KTR_NET, name ": request %lu buffer %p length %d", \
	     (unsigned long)(n + (i)), pool[input[i].object], input[i].length)

#define STAMP(i, name) \
	__asm__ volatile("" : : "r"(ktr_os_stamp(KTR_CLOCK_CYCLES)), "r"(input))

static void burst_events(uint64_t first)
{
	EIGHT_SITES(RECORD)
}

static void burst_stamps(uint64_t first)
{
	EIGHT_SITES(STAMP)
}

static void *work(void *spent_ns)
{
	const int64_t start_ns = ktr_os_time_ns(CLOCK_MONOTONIC);
	const int64_t cpu_ns = ktr_os_time_ns(CLOCK_THREAD_CPUTIME_ID);

	for (uint64_t done = 0; done < events; done += BURST) {
		const int64_t ahead_ns =
			rate == 0 ? 0
				  : start_ns +
					    (int64_t)((double)done * 1e9 /
						      (double)rate) -
					    ktr_os_time_ns(CLOCK_MONOTONIC);

		if (ahead_ns > 500000)
			(void)usleep((useconds_t)(ahead_ns / 1000));
		burst(done);
	}
	*(int64_t *)spent_ns = ktr_os_time_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	return NULL;
}

int main(int argc, char **argv)
{
	const uint64_t count = argc >= 4 ? strtoull(argv[2], NULL, 0) : 0;
	pthread_t threads[THREADS_MAX];
	int64_t spent_ns[THREADS_MAX], total_ns = 0;
	uint64_t random = 1;

	if (count == 0 || count > THREADS_MAX)
		return 2;
	burst = strcmp(argv[1], "stamps") == 0 ? burst_stamps : burst_events;
	events = (strtoull(argv[3], NULL, 0) + BURST - 1) / BURST * BURST;
	rate = argc > 4 ? strtoull(argv[4], NULL, 0) / count : 0;
	for (size_t i = 0; i < POOL; i++)
		pool[i] = malloc(256);
	for (size_t i = 0; i < INPUTS; i++) {
		random = random * 6364136223846793005ULL +
			 1442695040888963407ULL;
		inputs[i] = (struct input){
			(uint16_t)((random >> 48) % POOL),
			(uint16_t)((random >> 24 & 0xffffff) % 1501)
		};
	}
	for (uint64_t i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, work, &spent_ns[i]) != 0)
			return 1;
	for (uint64_t i = 0; i < count; i++) {
		(void)pthread_join(threads[i], NULL);
		total_ns += spent_ns[i];
	}
	(void)printf("%.2f %llu\n", (double)total_ns / (double)(events * count),
		     (unsigned long long)events * count);
	return 0;
}
