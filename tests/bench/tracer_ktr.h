/* SPDX-License-Identifier: BSD-2-Clause */
/* The workload's calls for ktr. The benchmark enables only the class net. */
#ifndef KTR_BENCH_TRACER_KTR_H
#define KTR_BENCH_TRACER_KTR_H

#include <ktr/graph.h>
#include <ktr/ktr.h>

#define TRACE_NUMBERS(name, request, buffer, length)                      \
	CTR3(KTR_NET, #name ": request %lu buffer %p length=%d", request, \
	     buffer, length)

#define TRACE_STRING(name, request, buffer, length, word)               \
	CTR4(KTR_NET, #name ": request %lu buffer %p length %d for %s", \
	     request, buffer, length, word)

#define TRACE_START(word, request, length) \
	KTR_START1(KTR_NET, "server", word, request, "length:%d", length)

#define TRACE_STOP(word, request, length) \
	KTR_STOP1(KTR_NET, "server", word, request, "length:%d", length)

#define TRACE_MASKED(name, request, buffer, length)                        \
	CTR3(KTR_LOCK, #name ": request %lu buffer %p length %d", request, \
	     buffer, length)

#define TRACE_PING(now_ns) CTR1(KTR_NET, "ping sent = %ld", now_ns)

#endif
