/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Parses and prints counts, sizes, durations and times. Flags, configuration
 * keys and filters all come here, so a spelling that works in one works in all.
 * The arithmetic is in integers, so that a value is never off by a rounding.
 */
#include "proto/util/value.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "kernel/core/digits.h"
#include "kernel/core/slice.h"
#include "proto/util/calendar.h"

#define SECOND ((uint64_t)KTR_NS_PER_SECOND)
#define SECONDS_PER_DAY 86400
#define EPOCH_DIGITS 10
#define DAY (SECONDS_PER_DAY * SECOND)

struct unit {
	const char *name;
	uint64_t worth;
};

/*
 * Units run from the smallest, for printing. Where one name starts another, the
 * longer comes first, for parsing.
 */
static const struct unit size_units[] = {
	{ "B", 1 },
	{ "KiB", 1ULL << 10 },
	{ "MiB", 1ULL << 20 },
	{ "GiB", 1ULL << 30 },
	{ "TiB", 1ULL << 40 },
	{ "PiB", 1ULL << 50 },
	{ NULL, 0 },
};
static const struct unit duration_units[] = {
	{ "ns", 1 },	 { "us", 1000 },       { "ms", 1000000 },
	{ "s", SECOND }, { "m", 60 * SECOND }, { "h", 3600 * SECOND },
	{ "d", DAY },	 { NULL, 0 },
};

struct amount {
	uint64_t whole;
	uint32_t billionths;
};

static bool at_digit(const struct ktr_slice *slice)
{
	return slice->bytes > 0 && *slice->at >= '0' && *slice->at <= '9';
}

/* Takes a point and its digits, if they come next. */
static bool take_fraction(struct ktr_slice *slice, uint32_t *billionths)
{
	*billionths = 0;
	if (!ktr_slice_take(slice, "."))
		return true;
	if (!at_digit(slice))
		return false;
	for (uint32_t place = 100000000; at_digit(slice); place /= 10) {
		*billionths += (uint32_t)(*slice->at - '0') * place;
		ktr_slice_skip(slice, 1);
	}
	return true;
}

static int take_amount(struct ktr_slice *slice, struct amount *amount)
{
	const int status = ktr_slice_take_number(slice, 10, &amount->whole);

	if (status != 0)
		return status;
	if (!take_fraction(slice, &amount->billionths))
		return -EINVAL;
	ktr_slice_skip_blanks(slice);
	return 0;
}

/* Adds so many of a unit to *sum, which must stay within int64_t. */
static int add_amount(uint64_t *sum, struct amount amount, uint64_t unit)
{
	const uint64_t part = unit / SECOND * amount.billionths +
			      unit % SECOND * amount.billionths / SECOND;
	int64_t whole;

	if (__builtin_mul_overflow(amount.whole, unit, &whole) ||
	    (uint64_t)whole + part > INT64_MAX - *sum)
		return -ERANGE;
	*sum += (uint64_t)whole + part;
	return 0;
}

static int refuse(struct ktr_error *error, int status, const char *text,
		  const char *kind, const char *examples)
{
	char buffer[sizeof(error->text)];
	struct ktr_text line = ktr_text_over(buffer, sizeof(buffer));

	ktr_slice_refuse(ktr_slice_trimmed(text, strlen(text)), status,
			 status == -ERANGE ? "is out of range for" : "is not",
			 &line);
	return ktr_fail(error, status, "%s a %s; write it like %s",
			ktr_text_string(&line), kind, examples);
}

static uint64_t take_size_unit(struct ktr_slice *slice)
{
	static const char *const letters[] = { "k", "m", "g", "t", "p", NULL };
	uint64_t unit = 1;

	for (size_t i = 0; letters[i] != NULL && unit == 1; i++)
		if (ktr_slice_take(slice, letters[i]))
			unit = size_units[i + 1].worth;
	if (unit > 1)
		ktr_slice_take(slice, "i");
	ktr_slice_take(slice, "b");
	return unit;
}

int ktr_size_parse(const char *text, uint64_t *bytes, struct ktr_error *error)
{
	struct ktr_slice rest = ktr_slice_trimmed(text, strlen(text));
	struct amount amount;
	uint64_t sum = 0;
	int status = take_amount(&rest, &amount);
	const uint64_t unit = take_size_unit(&rest);

	if (status == 0 &&
	    (rest.bytes != 0 || (unit == 1 && amount.billionths != 0)))
		status = -EINVAL;
	if (status == 0)
		status = add_amount(&sum, amount, unit);
	if (status != 0)
		return refuse(error, status, text, "size", "512K, 64M or 1G");
	*bytes = sum;
	return 0;
}

static uint64_t take_duration_unit(struct ktr_slice *slice)
{
	static const struct unit words[] = {
		{ "second", SECOND },
		{ "sec", SECOND },
		{ "minute", 60 * SECOND },
		{ "min", 60 * SECOND },
		{ "hour", 3600 * SECOND },
		{ "day", DAY },
		{ "week", 7 * DAY },
		{ "w", 7 * DAY },
		{ NULL, 0 },
	};

	for (const struct unit *unit = words; unit->name != NULL; unit++)
		if (ktr_slice_take(slice, unit->name)) {
			ktr_slice_take(slice, "s");
			return unit->worth;
		}
	for (const struct unit *unit = duration_units; unit->name != NULL;
	     unit++)
		if (ktr_slice_take(slice, unit->name))
			return unit->worth;
	return 0;
}

/*
 * True for a unit that is, or may be, a month or a year, which have no fixed
 * length. An M after hours can only be minutes.
 */
static bool at_months(struct ktr_slice slice, uint64_t unit_before)
{
	struct ktr_slice rest = slice;

	if (ktr_slice_take(&rest, "mo") || ktr_slice_take(&rest, "y"))
		return true;
	return slice.bytes > 0 && *slice.at == 'M' &&
	       unit_before != 3600 * SECOND && !ktr_slice_take(&rest, "ms") &&
	       !ktr_slice_take(&rest, "min");
}

static int refuse_months(struct ktr_error *error, const char *text)
{
	return ktr_fail(error, -EINVAL,
			"'%.60s' is ambiguous: M may mean minutes or months, "
			"and months and years "
			"vary; write minutes like 3min, and long times in "
			"days, like 90d",
			text);
}

/* Fails with -EDOM for months or years. */
static int parse_duration(struct ktr_slice rest, int64_t *ns)
{
	uint64_t sum = 0, unit = 0;

	if (ktr_slice_is(rest, "0")) {
		*ns = 0;
		return 0;
	}
	do {
		struct amount amount;
		int status = take_amount(&rest, &amount);

		if (status == 0 && at_months(rest, unit))
			return -EDOM;
		unit = take_duration_unit(&rest);
		if (status == 0)
			status = unit != 0 ? add_amount(&sum, amount, unit)
					   : -EINVAL;
		if (status != 0)
			return status;
		ktr_slice_skip_blanks(&rest);
	} while (rest.bytes > 0);
	*ns = (int64_t)sum;
	return 0;
}

int ktr_duration_parse(const char *text, int64_t *ns, struct ktr_error *error)
{
	const int status =
		parse_duration(ktr_slice_trimmed(text, strlen(text)), ns);

	if (status == -EDOM)
		return refuse_months(error, text);
	if (status != 0)
		return refuse(error, status, text, "duration",
			      "250ms, 30s, 5m, 2h or 7d");
	return 0;
}

int ktr_duration_parse_upto(const char *text, int64_t most_ns, int64_t *ns,
			    struct ktr_error *error)
{
	int64_t parsed_ns = 0;
	const int status = ktr_duration_parse(text, &parsed_ns, error);

	if (status != 0)
		return status;
	if (parsed_ns > most_ns)
		return ktr_fail(error, -ERANGE,
				"'%.60s' is too long; give at most %s", text,
				ktr_duration_text(most_ns).text);
	*ns = parsed_ns;
	return 0;
}

int ktr_bool_parse(const char *text, bool *yes, struct ktr_error *error)
{
	static const char *const words[] = { "no",  "yes", "false", "true",
					     "off", "on",  "0",	    "1" };
	const struct ktr_slice word = ktr_slice_trimmed(text, strlen(text));

	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++)
		if (ktr_slice_is(word, words[i])) {
			*yes = i % 2 == 1;
			return 0;
		}
	return ktr_fail(error, -EINVAL, "'%.60s' is neither yes nor no", text);
}

int ktr_count_parse(const char *text, uint32_t most, uint32_t *count,
		    struct ktr_error *error)
{
	struct ktr_slice rest = ktr_slice_trimmed(text, strlen(text));
	uint64_t number = 0;

	if (ktr_slice_take_number(&rest, 10, &number) != 0 || rest.bytes != 0 ||
	    number == 0 || number > most)
		return ktr_fail(error, -EINVAL,
				"'%.60s' is not a number from 1 to %u", text,
				most);
	*count = (uint32_t)number;
	return 0;
}

static int join_time(int64_t seconds, int64_t ns, int64_t *time_ns)
{
	int64_t sum;

	if (seconds < 0) {
		seconds++;
		ns -= KTR_NS_PER_SECOND;
	}
	if (__builtin_mul_overflow(seconds, KTR_NS_PER_SECOND, &sum) ||
	    __builtin_add_overflow(sum, ns, &sum))
		return -ERANGE;
	*time_ns = sum;
	return 0;
}

/* Reads "-5m", "+5m" or "5m ago", without the sign or the word. */
static int parse_relative(struct ktr_slice rest, bool past, int64_t now_ns,
			  int64_t *time_ns)
{
	int64_t ns = 0;
	const int status =
		parse_duration(ktr_slice_trimmed(rest.at, rest.bytes), &ns);

	if (status == 0 &&
	    __builtin_add_overflow(now_ns, past ? -ns : ns, time_ns))
		return -ERANGE;
	return status;
}

/* A time from 2001 on has 10 digits in seconds, and 3 more in each finer unit.
 */
static int parse_epoch(struct amount amount, size_t digits, int64_t *time_ns)
{
	uint64_t unit = SECOND, sum = 0;
	int status;

	for (; digits > EPOCH_DIGITS && unit > 1; digits -= 3)
		unit /= 1000;
	status = digits == EPOCH_DIGITS ? add_amount(&sum, amount, unit)
					: -EINVAL;
	*time_ns = (int64_t)sum;
	return status;
}

static int parse_time(struct ktr_slice text, int64_t now_ns, int64_t *time_ns)
{
	const size_t ago = text.bytes > 3 ? text.bytes - 3 : 0;
	struct ktr_slice rest = text;
	const bool marked = ktr_slice_take(&rest, "@");
	struct amount amount = { 0 };
	int64_t seconds = 0;
	uint32_t ns = 0;
	int status;

	if (!marked &&
	    (ktr_slice_take(&rest, "-") || ktr_slice_take(&rest, "+")))
		return parse_relative(rest, *text.at == '-', now_ns, time_ns);
	if (ktr_slice_is((struct ktr_slice){ text.at + ago, text.bytes - ago },
			 "ago"))
		return parse_relative((struct ktr_slice){ text.at, ago }, true,
				      now_ns, time_ns);
	if (ktr_slice_is(text, "now")) {
		*time_ns = now_ns;
		return 0;
	}
	status = take_amount(&rest, &amount);
	if (status == 0 && rest.bytes == 0 && !marked)
		return parse_epoch(amount, strspn(text.at, "0123456789"),
				   time_ns);
	if (marked && (status != 0 || rest.bytes != 0))
		return status != 0 ? status : -EINVAL;
	if (marked)
		return amount.whole > INT64_MAX
			       ? -ERANGE
			       : join_time((int64_t)amount.whole,
					   amount.billionths, time_ns);
	status = ktr_calendar_parse(text, now_ns / KTR_NS_PER_SECOND, &seconds,
				    &ns);
	return status != 0 ? status : join_time(seconds, ns, time_ns);
}

int ktr_time_parse(const char *text, int64_t now_ns, int64_t *time_ns,
		   struct ktr_error *error)
{
	struct ktr_slice rest = ktr_slice_trimmed(text, strlen(text));
	int64_t parsed = 0;
	int status;

	/* dmesg -T puts its times in brackets. */
	if (rest.bytes > 1 && rest.at[0] == '[' &&
	    rest.at[rest.bytes - 1] == ']')
		rest = ktr_slice_trimmed(rest.at + 1, rest.bytes - 2);
	status = parse_time(rest, now_ns, &parsed);
	if (status == -ENOENT)
		return ktr_fail(
			error, -EINVAL,
			"'%.80s' names a zone that is not the local one; "
			"write an offset such as +01:00, or set TZ",
			text);
	if (status == -EDOM)
		return refuse_months(error, text);
	if (status != 0)
		return refuse(error, status, text, "time",
			      "-5m, 14:03, '2026-12-25 14:03:07.250' or "
			      "2026-12-25T14:03:07Z");
	*time_ns = parsed;
	return 0;
}

/* A time may have commas of its own, as in "14:03:07,250" and "Fri, 25 Dec". */
const char *ktr_time_span_comma(const char *text)
{
	int64_t time_ns;

	return ktr_time_parse(text, ktr_time_now(), &time_ns, NULL) == 0
		       ? NULL
		       : strrchr(text, ',');
}

static uint64_t tenths_of(uint64_t value, uint64_t unit)
{
	return value / unit * 10 + (value % unit * 10 + unit / 2) / unit;
}

static struct ktr_value_text scaled_text(bool negative, uint64_t value,
					 const struct unit *unit)
{
	struct ktr_value_text result;
	struct ktr_text text = ktr_text_over(result.text, sizeof(result.text));
	uint64_t tenths;

	while (unit[1].name != NULL &&
	       (value >= unit[1].worth ||
		tenths_of(value, unit->worth) >=
			unit[1].worth / unit->worth * 10))
		unit++;
	tenths = tenths_of(value, unit->worth);
	if (negative)
		ktr_text_add_char(&text, '-');
	ktr_text_add_unsigned(&text, tenths / 10);
	if (tenths % 10 != 0) {
		ktr_text_add_char(&text, '.');
		ktr_text_add_unsigned(&text, tenths % 10);
	}
	ktr_text_add_string(&text, unit->name);
	ktr_text_string(&text);
	return result;
}

struct ktr_value_text ktr_size_text(uint64_t bytes)
{
	return scaled_text(false, bytes, size_units);
}

struct ktr_value_text ktr_duration_text(int64_t ns)
{
	if (ns == 0)
		return (struct ktr_value_text){ "0s" };
	return scaled_text(ns < 0, ns < 0 ? 0 - (uint64_t)ns : (uint64_t)ns,
			   duration_units);
}

struct ktr_value_text ktr_time_text(int64_t time_ns)
{
	/* Neighbouring events nearly always share their second. */
	static _Thread_local struct ktr_value_text last;
	static _Thread_local int64_t last_second = INT64_MIN;
	const int64_t rest = time_ns % KTR_NS_PER_SECOND;
	const int64_t second = time_ns / KTR_NS_PER_SECOND - (rest < 0);
	struct ktr_value_text result;

	if (second != last_second) {
		const time_t whole = (time_t)second;
		struct tm when = { 0 };

		gmtime_r(&whole, &when);
		strftime(last.text, sizeof(last.text),
			 "%Y-%m-%dT%H:%M:%S.000000000Z", &when);
		last_second = second;
	}
	result = last;
	ktr_digits_decimal(
		result.text + KTR_TIME_TEXT_LENGTH - 1,
		(uint64_t)(rest < 0 ? rest + KTR_NS_PER_SECOND : rest));
	return result;
}

struct ktr_id_text ktr_id_text(const uint8_t id[KTR_ID_BYTES])
{
	static const char digits[] = "0123456789abcdef";
	struct ktr_id_text out = { "" };

	for (size_t i = 0; i < KTR_ID_BYTES; i++) {
		out.text[2 * i] = digits[id[i] >> 4];
		out.text[2 * i + 1] = digits[id[i] & 15];
	}
	return out;
}

int ktr_rate_parse(const char *text, uint64_t *hertz, struct ktr_error *error)
{
	char *end;
	double rate = strtod(text, &end);
	struct ktr_slice unit = ktr_slice_trimmed(end, strlen(end));

	/* Machines state their rates in MHz and kHz too, without a unit. */
	if (unit.bytes == 0 && rate >= 10 && rate < 1e7)
		return ktr_fail(error, -EINVAL,
				"'%.80s' is ambiguous without a unit; write it "
				"like 2400MHz or 32768Hz",
				text);
	if (ktr_slice_take(&unit, "g") || (unit.bytes == 0 && rate < 10))
		rate *= 1e9;
	else if (ktr_slice_take(&unit, "m"))
		rate *= 1e6;
	else if (ktr_slice_take(&unit, "k"))
		rate *= 1e3;
	ktr_slice_take(&unit, "hz");
	if (unit.bytes > 0 || !(rate >= 1e3 && rate <= 1e11))
		return ktr_fail(error, -EINVAL,
				"'%.80s' is not a rate from 1kHz to 100GHz; "
				"write it like 2.4GHz or 2400000000",
				text);
	*hertz = (uint64_t)llround(rate);
	return 0;
}
