/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Compares the fast printing path (fast_text, compiled formats and the prefix
 * cache) with libc and the general formatter, on seeded random input. The two
 * paths must give the same bytes.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/cli/output.h"
#include "client/print/lines.h"
#include "tests/unit/support/suite.h"

#define ROUNDS 30000
#define PICK(array, seed) ((array)[suite_random(seed) % SUITE_COUNT(array)])

struct call {
	struct ktr_site_info site;
	struct ktr_arg args[KTR_ARGS_MAX];
	char format[KTR_FORMAT_MAX];
	char strings[KTR_ARGS_MAX][KTR_STRING_MAX];
};

/*
 * Returns a number of any length, often next to a power of ten, where the count
 * of digits changes.
 */
static uint64_t any_number(uint64_t *seed)
{
	uint64_t power = 1;

	if (suite_random(seed) % 2 != 0) {
		const uint64_t bits = suite_random(seed);

		return bits >> suite_random(seed) % 64;
	}
	for (uint64_t i = suite_random(seed) % 20; i > 0; i--)
		power *= 10;
	power += suite_random(seed) % 3 - 1;
	return suite_random(seed) % 4 != 0 ? power : 0 - power;
}

static struct ktr_arg any_string(char *text, uint64_t *seed)
{
	static const uint64_t flags[] = { [6] = KTR_STRING_CUT,
					  KTR_STRING_NULL };
	static const size_t limits[] = { 5, 12, 40, KTR_STRING_MAX + 1 };
	const size_t limit = PICK(limits, seed);
	const size_t bytes = suite_random(seed) % limit;

	for (size_t i = 0; i < bytes; i++)
		text[i] = (char)('a' + i % 26);
	if (bytes > 0 && suite_random(seed) % 3 == 0) {
		const size_t at = suite_random(seed) % bytes;

		text[at] = (char)suite_random(seed);
	}
	return (struct ktr_arg){ bytes | PICK(flags, seed), text };
}

static void any_call(struct call *call, uint64_t *seed)
{
	static const char *const literals[] = {
		"",   "",   " ",    " ",
		"=",  "0",  "-",    "%%",
		"\"", "\n", "\xc3", " a stretch that is longer than one chunk ",
	};
	static const char *const modifiers[] = {
		"",   "",   "",	   "",	  "",	  "l",	  "l",	 "ll",
		"h",  "hh", "z",   "#",	  "#l",	  "0",	  "08",	 "020l",
		"3",  "-9", "-09", "#12", "-#12", "#012", "+",	 " ",
		".3", "*",  "255", "256", "1024", "1$",	  "2$l", "9$",
	};
	static const char conversions[] = "dddiuuxxxpppsssscXofbDmny";
	struct ktr_text format = ktr_text_over(call->format, KTR_FORMAT_MAX);
	const uint64_t most =
		suite_random(seed) % 8 != 0 ? 4 : COMPILED_FORMAT_STEPS + 4;
	const uint64_t fields = suite_random(seed) % most;
	struct ktr_shape shape;

	for (uint64_t i = 0; i < fields; i++) {
		ktr_text_add_string(&format, PICK(literals, seed));
		ktr_text_add_char(&format, '%');
		ktr_text_add_string(&format, PICK(modifiers, seed));
		ktr_text_add_char(&format, PICK(conversions, seed));
	}
	ktr_text_add_string(&format, PICK(literals, seed));
	ktr_shape_scan(&shape, KTR_DIALECT_LIBC, format.data, format.length);
	call->site = (struct ktr_site_info){
		.file = "",
		.format = format.data,
		.format_bytes = (uint32_t)format.length,
		.nargs = KTR_ARGS_MAX,
	};
	if (suite_random(seed) % 8 == 0)
		call->site.nargs = suite_random(seed) % KTR_ARGS_MAX;
	for (size_t i = 0; i < KTR_ARGS_MAX; i++) {
		call->site.kinds[i] = suite_random(seed) % 8 != 0
					      ? shape.kinds[i]
					      : suite_random(seed) % KTR_KINDS;
		call->args[i] =
			ktr_kind_is_text(call->site.kinds[i])
				? any_string(call->strings[i], seed)
				: (struct ktr_arg){ any_number(seed), NULL };
	}
}

static bool is_plain(const struct ktr_text *text)
{
	for (size_t i = 0; i < text->length; i++) {
		const uint8_t byte = (uint8_t)text->data[i];

		if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\')
			return false;
	}
	return true;
}

static bool texts_equal(const struct ktr_text *a, const struct ktr_text *b)
{
	return a->length == b->length && a->truncated == b->truncated &&
	       memcmp(a->data, b->data, a->length) == 0;
}

START_TEST(numbers_are_put_as_libc_prints_them)
{
	uint64_t seed = 1;
	unsigned int wrong = 0;

	for (uint32_t round = 0; round < ROUNDS; round++) {
		const uint64_t value =
			round < 10000 ? round * 10001ULL : any_number(&seed);
		char ours[80 + FAST_TEXT_SLACK], theirs[80];
		char *to =
			FAST_TEXT_LITERAL(fast_text_unsigned(ours, value), " ");

		to = FAST_TEXT_LITERAL(fast_text_signed(to, (int64_t)value),
				       " ");
		to = FAST_TEXT_LITERAL(fast_text_hex(to, value), " ");
		*fast_text_small(to, (uint32_t)value) = '\0';
		snprintf(theirs, sizeof(theirs),
			 "%" PRIu64 " %" PRId64 " %" PRIx64 " %" PRIu32, value,
			 (int64_t)value, value, (uint32_t)value);
		wrong += strcmp(ours, theirs) != 0;
	}
	ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(a_compiled_format_matches_the_formatter_in_any_room)
{
	static char general[KTR_MESSAGE_BYTES];
	static struct compiled_format compiled_format;
	static struct call call;
	const enum ktr_dialect dialect = (enum ktr_dialect)_i;
	unsigned int plain_count = 0;
	uint64_t seed = 2;

	for (int round = 0; round < ROUNDS; round++) {
		const size_t room = round % 4 != 0
					    ? sizeof(general)
					    : 1 + suite_random(&seed) % 2000;
		struct ktr_text ours = ktr_text_over(malloc(room), room);
		struct ktr_text theirs = ktr_text_over(general, room);
		bool plain;

		any_call(&call, &seed);
		compiled_format_init(&compiled_format, dialect, &call.site);
		plain = compiled_format_fill(&compiled_format, &ours,
					     call.args);
		ktr_format_message(&theirs, dialect, &call.site, call.args);
		if (!texts_equal(&ours, &theirs) || (plain && !is_plain(&ours)))
			ck_abort_msg("round %d: '%.*s'", round,
				     (int)call.site.format_bytes, call.format);
		plain_count += plain && ours.length != call.site.format_bytes;
		free(ours.data);
	}
	ck_assert_uint_gt(plain_count, ROUNDS / 50);
}
END_TEST

/* More sites than the cache holds take turns at a few addresses. */
START_TEST(the_cache_follows_sites_and_threads_whose_addresses_are_reused)
{
	static char line[OUTPUT_LINE_BYTES], general[KTR_SHOW_LINE_BYTES];
	static struct call calls[4];
	static struct prefix_cache cache;
	struct ktr_stream stream = { 0 };
	struct ktr_thread thread = { .tid = 7 };
	struct ktr_event event = { .thread = &thread };
	struct ktr_view_item item = { .origin = "host",
				      .stream = &stream,
				      .event = &event };
	uint64_t seed = 3;

	for (size_t round = 0; round < ROUNDS; round++) {
		struct call *call = &calls[round % SUITE_COUNT(calls)];
		struct ktr_text ours = ktr_text_over(line, sizeof(line));
		struct ktr_text theirs =
			ktr_text_over(general, sizeof(general));

		if (round % 16 < SUITE_COUNT(calls)) {
			uint64_t site =
				suite_random(&seed) % (2 * PREFIX_SLOTS);

			any_call(call, &site);
			call->site.classes = 1ULL << suite_random(&seed) % 2;
			thread.pid = suite_random(&seed) % 2;
			stream.writer = suite_random(&seed) % 2 != 0
						? KTR_WRITER_PROCESS
						: KTR_WRITER_LINUX;
			item.sites_epoch++;
		}
		event.site = &call->site;
		memcpy(event.args, call->args, sizeof(call->args));
		lines_add_text(&cache, &ours, &item);
		ktr_text_add_string(&theirs, ktr_time_text(0).text);
		ktr_text_add_string(&theirs, " host -[");
		ktr_text_add_unsigned(&theirs, thread.pid);
		ktr_text_add_string(&theirs, "/7] cpu0 ");
		ktr_classes_print(call->site.classes, call->site.own_classes,
				  &theirs);
		ktr_text_add_string(&theirs, ": ");
		ktr_show_message(&theirs, stream.writer, &event);
		ktr_text_add_char(&theirs, '\n');
		ktr_show_stack(&theirs, &event);
		if (!texts_equal(&ours, &theirs))
			ck_abort_msg("round %zu", round);
	}
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_test(tests, numbers_are_put_as_libc_prints_them);
	tcase_add_loop_test(tests,
			    a_compiled_format_matches_the_formatter_in_any_room,
			    KTR_DIALECT_LIBC, KTR_DIALECT_LINUX + 1);
	tcase_add_test(
		tests,
		the_cache_follows_sites_and_threads_whose_addresses_are_reused);
}
