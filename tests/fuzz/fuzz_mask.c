/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fuzzes the parsers of what users type: masks and the other tunables, values,
 * addresses and filters.
 */
#include <stdio.h>

#include "kernel/core/tunable.h"
#include "proto/filter/filter.h"
#include "proto/net/address.h"
#include "proto/util/value.h"
#include "tests/fuzz/harness.h"

/* What is read can be written back. */
static void parse_tunable(enum ktr_tunable tunable, const char *text,
			  size_t bytes)
{
	char line[256], printed[2][2 * KTR_PATH_BYTES];
	struct ktr_text why = ktr_text_over(line, sizeof(line));
	struct ktr_text once = ktr_text_over(printed[0], sizeof(printed[0]));
	struct ktr_text twice = ktr_text_over(printed[1], sizeof(printed[1]));
	union ktr_value value;

	if (ktr_tunable_parse(tunable, text, bytes, &value, &why) != 0) {
		fuzz_require(why.length > 0);
		return;
	}
	ktr_tunable_print(tunable, &value, &once);
	fuzz_require(ktr_tunable_parse(tunable, once.data, once.length, &value,
				       &why) == 0);
	ktr_tunable_print(tunable, &value, &twice);
	fuzz_require(strcmp(ktr_text_string(&once), ktr_text_string(&twice)) ==
		     0);
}

/* A control file or an ioctl may hold any bytes where a mask should be. */
static void use_raw_mask(const uint8_t *data, size_t bytes)
{
	char printed[KTR_MASK_TEXT_BYTES];
	struct ktr_text text = ktr_text_over(printed, sizeof(printed));
	struct ktr_mask raw = { 0 }, again;
	struct ktr_error error;

	if (bytes > 0)
		memcpy(&raw, data, bytes < sizeof(raw) ? bytes : sizeof(raw));
	(void)ktr_mask_has_name(&raw, raw.names[0]);
	ktr_mask_print(&raw, &text);
	fuzz_require(ktr_mask_parse(text.data, text.length, &again,
				    KTR_WHY(&error)) == 0);
	fuzz_require(ktr_mask_equal(&raw, &again) ||
		     ktr_mask_check(&raw, KTR_WHY(&error)) != 0);
	if (ktr_mask_remove(&again, &raw))
		fuzz_require(ktr_mask_check(&again, KTR_WHY(&error)) == 0);
}

/* Returns 1 if the event passes, 0 if not, and -1 if the pair is refused. */
static int parse_filter(const char *key, const char *text)
{
	static const struct ktr_site_info site = { 1,
						   "a/b.c",
						   "%d %s",
						   5,
						   5,
						   1,
						   KTR_ENTRY_SITE,
						   2,
						   { KTR_KIND_I32,
						     KTR_KIND_STRING },
						   "prev_pid,comm",
						   13,
						   { "cache,db", 8 } };
	static const struct ktr_thread thread;
	const struct ktr_event event = { .site = &site,
					 .thread = &thread,
					 .args = { { 7, NULL },
						   { 3, "abc" } } };
	const struct ktr_stream stream = { .writer = KTR_WRITER_PROCESS };
	struct ktr_filter *filter = NULL;
	struct ktr_filter_pass pass;
	struct ktr_error error = { "" };
	bool passes;

	if (ktr_filter_add(&filter, key, text, &error) != 0) {
		fuzz_require(filter == NULL && error.text[0] != '\0');
		return -1;
	}
	(void)ktr_filter_origin(filter, "host");
	(void)ktr_filter_add(&filter, "ignore-case", "yes", &error);
	ktr_filter_pass_start(&pass, filter, "host", &stream);
	passes = ktr_filter_passes(&pass, &event);
	ktr_filter_free(filter);
	return passes;
}

/* Where a condition and its negation are both accepted, exactly one holds. */
static void negate_condition(const char *text)
{
	char plain[KTR_FILTER_VALUE_MAX], negated[KTR_FILTER_VALUE_MAX];
	int holds, fails;

	/* This test and the blank keep the added parentheses a pair. */
	if (strlen(text) + sizeof("!( )") > sizeof(negated) ||
	    parse_filter("where", text) < 0)
		return;
	snprintf(plain, sizeof(plain), "(%s )", text);
	snprintf(negated, sizeof(negated), "!(%s )", text);
	holds = parse_filter("where", plain);
	fails = parse_filter("where", negated);
	fuzz_require(holds < 0 || holds + fails == 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	static const char *const keys[] = { "class", "cpu",   "host",
					    "pid",   "site",  "grep",
					    "where", "since", "around",
					    "tid",   "comm",  "ignore-case" };
	char *text = fuzz_copy(data, bytes);
	struct ktr_address address;
	struct ktr_field field;
	struct ktr_error error;
	uint64_t size;
	int64_t ns;

	for (int tunable = 0; tunable < KTR_TUNABLES; tunable++)
		parse_tunable((enum ktr_tunable)tunable, (const char *)data,
			      bytes);
	use_raw_mask(data, bytes);
	(void)ktr_size_parse(text, &size, &error);
	(void)ktr_duration_parse(text, &ns, &error);
	(void)ktr_address_parse(&address, text,
				(enum ktr_address_use)(bytes % 2), &error);
	for (size_t i = 0; i < sizeof(keys) / sizeof(keys[0]); i++)
		(void)parse_filter(keys[i], text);
	negate_condition(text);
	(void)ktr_field_parse(&field,
			      (struct ktr_slice){ (const char *)data, bytes },
			      &error);
	free(text);
	return 0;
}
