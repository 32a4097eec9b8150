/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The benchmark's traced program, built once for each tracer: eight sites with
 * three integer arguments (a counter, a pointer from a pool of 1,000 and a
 * length up to 1,500).
 *
 *	workload MODE THREADS EVENTS_PER_THREAD [PER_SECOND]
 *
 *	events	records them
 *	strings	adds one of 16 short strings
 *	spans	makes the first and last of each eight events a span (ktr only)
 *	masked	makes one of those calls in a class that is off
 *	stamps	reads the cycle counter in place of each call
 *	empty	runs the loop alone
 *
 * It prints five numbers. Their times are CPU time, without that of pacing.
 *
 *	nanoseconds for an event in the second half, when buffers are warm
 *	the number of events
 *	nanoseconds for an event in the whole run
 *	the same for the whole process, with its start and its other threads
 *	events in a second of real time
 *
 * "workload pings COUNT" prints the monotonic clock, records it that many times
 * at random intervals of up to 20 ms, and stays idle until its input ends.
 *
 * "workload steady PER_SECOND SECONDS" sleeps between single events, as a quiet
 * server does, and prints how many it recorded.
 */
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/clock.h"

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/tracer_lttng.h"
#else
#include "tests/bench/tracer_ktr.h"
#endif

#define THREADS_MAX 64
#define POOL 1000
#define SITES 8
#define WORDS 16
#define INPUTS (1 << 16)
#define BURST 4096
#define AHEAD_MAX_NS 1000000
#define PING_PAUSE_MAX_US 20000

struct input {
	uint16_t object;
	uint16_t length : 12;
	uint16_t word : 4;
};

struct worker {
	pthread_t thread;
	int64_t half_ns[2];
	int64_t pacing_ns;
};

static const char *const words[WORDS] = {
	"index",   "login",    "search",  "cart",     "checkout", "profile",
	"logout",  "settings", "upload",  "download", "help",	  "status",
	"metrics", "feed",     "message", "admin",
};
static struct input inputs[INPUTS];
static void *pool[POOL];
static uint64_t events, rate;
static int64_t start_ns;
static void (*burst)(uint64_t first);

#define ALIGNED __attribute__((aligned(64)))

#define EVERY_SITE(SITE) \
	SITE(0, accept); \
	SITE(1, parse);  \
	SITE(2, lookup); \
	SITE(3, lock);   \
	SITE(4, read);   \
	SITE(5, unlock); \
	SITE(6, reply);  \
	SITE(7, close)

#define DEFINE_BURST(function, SITE)                                      \
	ALIGNED static void function(uint64_t first)                      \
	{                                                                 \
		for (uint64_t n = first; n < first + BURST; n += SITES) { \
			const struct input *input = &inputs[n % INPUTS];  \
			EVERY_SITE(SITE);                                 \
		}                                                         \
	}

#define REQUEST(i) ((unsigned long)(n + (i)))
#define BUFFER(i) pool[input[i].object]
#define LENGTH(i) ((int)input[i].length)

#define EVENT(i, name) TRACE_NUMBERS(name, REQUEST(i), BUFFER(i), LENGTH(i))
#define STRING(i, name)                                      \
	TRACE_STRING(name, REQUEST(i), BUFFER(i), LENGTH(i), \
		     words[input[i].word])
#define STAMP(i, name) __asm__ volatile("" : : "r"(clock_cycles()), "r"(input))

/* These two loops differ only by the call. */
ALIGNED static void burst_masked(uint64_t first)
{
	for (uint64_t n = first; n < first + BURST; n++) {
		const struct input *input = &inputs[n % INPUTS];

		TRACE_MASKED(accept, REQUEST(0), BUFFER(0), LENGTH(0));
	}
}

ALIGNED static void burst_empty(uint64_t first)
{
	for (uint64_t n = first; n < first + BURST; n++)
		__asm__ volatile("" : : "r"(n));
}

DEFINE_BURST(burst_events, EVENT)
DEFINE_BURST(burst_strings, STRING)
DEFINE_BURST(burst_stamps, STAMP)

#ifndef WITH_LTTNG
/* Each call has a line of its own, so that "stats --by site" tells them apart.
 */
static void burst_spans(uint64_t first)
{
	for (uint64_t n = first; n < first + BURST; n += SITES) {
		const struct input *input = &inputs[n % INPUTS];

		TRACE_START(words[input->word], n, LENGTH(0));
		EVENT(1, parse);
		EVENT(2, lookup);
		EVENT(3, lock);
		EVENT(4, read);
		EVENT(5, unlock);
		EVENT(6, reply);
		TRACE_STOP(words[input->word], n, LENGTH(7));
	}
}
#endif

static const struct {
	const char *name;
	void (*burst)(uint64_t first);
} modes[] = {
	{ "events", burst_events }, { "strings", burst_strings },
	{ "masked", burst_masked }, { "stamps", burst_stamps },
	{ "empty", burst_empty },
#ifndef WITH_LTTNG
	{ "spans", burst_spans },
#endif
};

static uint64_t random_below(uint64_t limit)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (state >> 32) % limit;
}

/* Sleeps if event `next` is not yet due. Returns the CPU time of doing so. */
static int64_t pace(uint64_t next)
{
	const int64_t ahead_ns = start_ns +
				 (int64_t)((double)next * 1e9 / (double)rate) -
				 clock_ns(CLOCK_MONOTONIC);
	int64_t before_ns;

	if (ahead_ns < AHEAD_MAX_NS)
		return 0;
	before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	(void)usleep((useconds_t)(ahead_ns / 1000));
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	uint64_t done = 0;

	for (uint64_t half = 0; half < 2; half++) {
		const int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		int64_t pacing_ns = 0;

		for (; done < events / 2 * (half + 1); done += BURST) {
			if (rate != 0)
				pacing_ns += pace(done);
			burst(done);
		}
		worker->half_ns[half] = clock_ns(CLOCK_THREAD_CPUTIME_ID) -
					before_ns - pacing_ns;
		worker->pacing_ns += pacing_ns;
	}
	return NULL;
}

static void make_inputs(void)
{
	for (size_t i = 0; i < POOL; i++)
		pool[i] = malloc(256);
	for (size_t i = 0; i < INPUTS; i++) {
		inputs[i].object = (uint16_t)random_below(POOL);
		inputs[i].length = random_below(1501) & 0xfff;
		inputs[i].word = random_below(WORDS) & 0xf;
	}
}

static void measure(uint64_t threads)
{
	static struct worker workers[THREADS_MAX];
	const double total = (double)(events * threads);
	int64_t cold_ns = 0, warm_ns = 0, pacing_ns = 0;

	make_inputs();
	start_ns = clock_ns(CLOCK_MONOTONIC);
	for (struct worker *w = workers; w < workers + threads; w++)
		if (pthread_create(&w->thread, NULL, work, w) != 0)
			errx(1, "cannot start a thread");
	for (struct worker *w = workers; w < workers + threads; w++) {
		(void)pthread_join(w->thread, NULL);
		cold_ns += w->half_ns[0];
		warm_ns += w->half_ns[1];
		pacing_ns += w->pacing_ns;
	}
	(void)printf("%.3f %" PRIu64 " %.3f %.3f %.0f\n",
		     2 * (double)warm_ns / total, events * threads,
		     (double)(cold_ns + warm_ns) / total,
		     (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - pacing_ns) /
			     total,
		     total * 1e9 /
			     (double)(clock_ns(CLOCK_MONOTONIC) - start_ns));
}

/* Sleeps until event `next` is due. */
static void await_turn(uint64_t next)
{
	const int64_t due_ns = start_ns + (int64_t)(next * 1000000000 / rate);
	const struct timespec due = { due_ns / 1000000000,
				      due_ns % 1000000000 };

	(void)clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

#define STEADY(i, name)              \
	do {                         \
		await_turn(n + (i)); \
		EVENT(i, name);      \
	} while (0)

static int steady(uint64_t per_second, uint64_t seconds)
{
	uint64_t n = 0;

	make_inputs();
	rate = per_second;
	start_ns = clock_ns(CLOCK_MONOTONIC);
	for (; n < per_second * seconds; n += SITES) {
		const struct input *input = &inputs[n % INPUTS];

		EVERY_SITE(STEADY);
	}
	(void)printf("%" PRIu64 "\n", n);
	return 0;
}

static int ping(uint64_t count)
{
	(void)printf("%" PRId64 "\n", clock_ns(CLOCK_MONOTONIC));
	(void)fflush(stdout);
	for (uint64_t i = 0; i < count; i++) {
		(void)usleep((useconds_t)random_below(PING_PAUSE_MAX_US));
		TRACE_PING((long)clock_ns(CLOCK_MONOTONIC));
	}
	while (getchar() != EOF)
		continue;
	return 0;
}

int main(int argc, char **argv)
{
	const uint64_t count = argc >= 3 ? strtoull(argv[2], NULL, 0) : 0;
	const uint64_t step = 2 * BURST;

	if (argc == 3 && strcmp(argv[1], "pings") == 0)
		return ping(count);
	if (argc == 4 && strcmp(argv[1], "steady") == 0)
		return steady(count, strtoull(argv[3], NULL, 0));
	for (size_t i = 0; argc >= 4 && i < sizeof(modes) / sizeof(*modes); i++)
		if (strcmp(argv[1], modes[i].name) == 0)
			burst = modes[i].burst;
	if (burst != NULL)
		events = (strtoull(argv[3], NULL, 0) + step - 1) / step * step;
	if (events == 0 || count == 0 || count > THREADS_MAX)
		errx(2,
		     "usage: workload events|strings|spans|masked|stamps|empty "
		     "THREADS EVENTS_PER_THREAD [PER_SECOND]");
	rate = argc > 4 ? strtoull(argv[4], NULL, 0) / count : 0;
	measure(count);
	return 0;
}
