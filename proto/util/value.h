/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Counts, sizes and times, as people write them. Parsers ignore letter case
 * and surrounding blanks. They return 0, or a negative errno with a line that
 * quotes the text and gives the remedy; the caller adds the option's name.
 */
#ifndef KTR_UTIL_VALUE_H
#define KTR_UTIL_VALUE_H

#include <ktr/abi.h>
#include <stdint.h>

#include "kernel/user/now.h"
#include "proto/util/error.h"

/* What the printers return, so a call can be an argument: f(x).text. */
struct ktr_value_text {
	char text[40];
};

/* "4096", "512K", "64MB", "64MiB", "1.5G". Every unit is a power of 1024. */
int ktr_size_parse(const char *text, uint64_t *bytes, struct ktr_error *error);

/*
 * "250ms", "30s", "1.5h", "7d", "1h30m", "2 weeks", "0"; also ns, us and w.
 * "3M" is refused, since it may mean months.
 */
int ktr_duration_parse(const char *text, int64_t *ns, struct ktr_error *error);
int ktr_duration_parse_upto(const char *text, int64_t most_ns, int64_t *ns,
			    struct ktr_error *error);

/* yes, true, on or 1; no, false, off or 0. */
int ktr_bool_parse(const char *text, bool *yes, struct ktr_error *error);

/* A decimal number from 1 to `most`. */
int ktr_count_parse(const char *text, uint32_t most, uint32_t *count,
		    struct ktr_error *error);

/*
 * Nanoseconds since the epoch, from what calendar.h reads; "-5m", "5m ago" or
 * "+5m" from `now_ns`; "now"; "@SECONDS[.FRACTION]"; or a bare number of 10,
 * 13, 16 or 19 digits, which counts s, ms, us or ns.
 */
int ktr_time_parse(const char *text, int64_t now_ns, int64_t *time_ns,
		   struct ktr_error *error);

/* Returns the comma before the span in "TIME,SPAN", or NULL if there is none.
 */
const char *ktr_time_span_comma(const char *text);

/* "2245800000", "2.2458GHz", "2245.8 MHz"; a bare number below 10 is GHz. */
int ktr_rate_parse(const char *text, uint64_t *hertz, struct ktr_error *error);

/* Sizes and durations print to a tenth of their unit: "1.5MiB", "2.5h". */
struct ktr_value_text ktr_size_text(uint64_t bytes);
struct ktr_value_text ktr_duration_text(int64_t ns);

/* RFC 3339 in UTC, "2026-12-25T14:03:07.250000000Z". Fit for every event. */
#define KTR_TIME_TEXT_LENGTH 30
struct ktr_value_text ktr_time_text(int64_t time_ns);

/* A stream's or a boot's id, in hexadecimal. */
struct ktr_id_text {
	char text[2 * KTR_ID_BYTES + 1];
};

struct ktr_id_text ktr_id_text(const uint8_t id[KTR_ID_BYTES]);

#endif
