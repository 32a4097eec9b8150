/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Records known values for the tests of "ktrctl stats".
 *
 *	mixed COUNT	seeded, widely spread ones, in two threads
 *	edges		extremes, and text that needs escaping
 *	ids COUNT	each id below COUNT, and then id 0 again
 */
#include <err.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <ktr/ktr.h>

static long count;

static uint32_t random_bits(void)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (uint32_t)(state >> 33);
}

static void *mixed(void *unused)
{
	static const char *const ops[] = { "get", "put", "scan" };

	for (long i = 0; i < count / 2; i++) {
		const char *op = ops[random_bits() % 3];
		const unsigned int shift = random_bits() % 31;
		const int size = (int)(random_bits() >> shift);

		if (i % 4 == 0)
			CTR(KTR_NET, "sent op=%s size=%d", op, size - 1000);
		else if (i % 4 == 1)
			CTR(KTR_VFS, "read fd=%ld op=%s size=%lu", i % 7, op,
			    (unsigned long)size);
		else if (i % 4 == 2)
			CTR(KTR_NET, "load op=%s ratio=%g", op, size / 1024.0);
		else
			CTR(KTR_GEN, "tick %ld", i % 5);
	}
	return unused;
}

static void edges(void)
{
	static const struct {
		const char *name;
		double values[3];
	} reals[] = {
		{ "cancel", { 1e100, 0.5, -1e100 } },
		{ "huge", { DBL_MAX, DBL_MAX, -DBL_MAX } },
		{ "nan", { 1.5, NAN, 2.25 } },
		{ "nans", { NAN, NAN, -NAN } },
		{ "inf", { -1, INFINITY, INFINITY } },
	};
	const char *volatile none = NULL;

	for (int i = 0; i < 3; i++) {
		CTR(KTR_GEN, "k=%s v=%" PRIu64, "top",
		    UINT64_MAX - (uint64_t)i);
		CTR(KTR_GEN, "k=%s v=%" PRId64, "bottom", INT64_MIN + i);
		for (size_t j = 0; j < sizeof(reals) / sizeof(*reals); j++)
			CTR(KTR_GEN, "k=%s v=%g", reals[j].name,
			    reals[j].values[i]);
	}
	CTR(KTR_GEN, "k=%s v=%" PRIu64, "both", UINT64_MAX);
	CTR(KTR_GEN, "k=%s v=%d", "both", -1);
	CTR(KTR_GEN, "k=%s v=%s", "text", "7");
	CTR(KTR_NET, "name=%s count=%d", "a\033[2J\n\"\xff", 5);
	CTR(KTR_NET, "name=%s count=%lu", "", 5UL);
	CTR(KTR_NET, "name=%s count=%g", none, 5.0);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	if (argc == 3 && strcmp(argv[1], "mixed") == 0) {
		mixed(NULL);
		return pthread_create(&thread, NULL, mixed, NULL) != 0 ||
		       pthread_join(thread, NULL) != 0;
	}
	if (argc == 2 && strcmp(argv[1], "edges") == 0)
		edges();
	else if (argc == 3 && strcmp(argv[1], "ids") == 0)
		for (long id = 0; id <= count; id++)
			CTR(KTR_GEN, "id=%ld", id < count ? id : 0);
	else
		errx(2, "usage: planted_values mixed COUNT|edges|ids COUNT");
	return 0;
}
