/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The workload's calls for LTTng, which reads this file several times. The
 * benchmark enables only the events named on_*.
 */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/bench/tracer_lttng.h"

#if !defined(KTR_BENCH_TRACER_LTTNG_H) || \
	defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define KTR_BENCH_TRACER_LTTNG_H

#include <lttng/tracepoint.h>

/* clang-format off */
#define NUMBERS unsigned long, request, void *, buffer, int, length
#define NUMBER_FIELDS \
	lttng_ust_field_integer(unsigned long, request, request) \
	lttng_ust_field_integer_hex(uintptr_t, buffer, (uintptr_t)buffer) \
	lttng_ust_field_integer(int, length, length)

#define SITE_EVENTS(name) \
	LTTNG_UST_TRACEPOINT_EVENT(bench, on_##name, \
		LTTNG_UST_TP_ARGS(NUMBERS), \
		LTTNG_UST_TP_FIELDS(NUMBER_FIELDS)) \
	LTTNG_UST_TRACEPOINT_EVENT(bench, on_string_##name, \
		LTTNG_UST_TP_ARGS(NUMBERS, const char *, word), \
		LTTNG_UST_TP_FIELDS(NUMBER_FIELDS \
			lttng_ust_field_string(word, word)))

/* NOLINTBEGIN: this is LTTng's code */
SITE_EVENTS(accept)
SITE_EVENTS(parse)
SITE_EVENTS(lookup)
SITE_EVENTS(lock)
SITE_EVENTS(read)
SITE_EVENTS(unlock)
SITE_EVENTS(reply)
SITE_EVENTS(close)

LTTNG_UST_TRACEPOINT_EVENT(bench, off_accept,
	LTTNG_UST_TP_ARGS(NUMBERS),
	LTTNG_UST_TP_FIELDS(NUMBER_FIELDS))

LTTNG_UST_TRACEPOINT_EVENT(bench, on_ping,
	LTTNG_UST_TP_ARGS(long, now_ns),
	LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(long, sent, now_ns)))
/* NOLINTEND */

#define TRACE_NUMBERS(name, ...) lttng_ust_tracepoint(bench, on_##name, __VA_ARGS__)
#define TRACE_STRING(name, ...) lttng_ust_tracepoint(bench, on_string_##name, __VA_ARGS__)
#define TRACE_MASKED(name, ...) lttng_ust_tracepoint(bench, off_##name, __VA_ARGS__)
#define TRACE_PING(now_ns) lttng_ust_tracepoint(bench, on_ping, now_ns)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
