/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * named_calls: records eight events whose formats name their values. The last
 * is from a second thread. Release 0.1.0 wrote tests/e2e/samples/names-1.ktr
 * from these calls.
 */
#include <pthread.h>

#include <ktr/ktr.h>

static void *work(void *unused)
{
	CTR(KTR_PROC, "reaped pid=%d ratio=%g", 4, 0.5);
	return unused;
}

int main(void)
{
	static const char *const peers[] = { "a", "b", "A", "my db" };
	pthread_t thread;

	for (int i = 0; i < 4; i++)
		CTR(KTR_NET, "read fd=%d peer=\"%s\" len: %zu", 5 + i, peers[i],
		    (size_t)100 << i);
	CTR(KTR_GEN, "addr=0x%lx s=%.*s", 255UL, 2, "abc");
	CTR(KTR_GEN, "plain %d", 7);
	KTR_START1(KTR_GEN, "group", "request", 1, "fd:%d", 9);
	return pthread_create(&thread, NULL, work, NULL) != 0 ||
	       pthread_join(thread, NULL) != 0;
}
