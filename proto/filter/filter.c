/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Builds a filter from keys and values. A new key needs an entry in enum key, a
 * parser in the table here, and a test in filter_match.c.
 */
#include "proto/filter/filter.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernel/core/mask.h"
#include "kernel/core/slice.h"
#include "proto/filter/filter_internal.h"
#include "proto/util/value.h"

#define AROUND_NS (5 * KTR_NS_PER_SECOND)
#define ABSOLUTE_BYTES (2 * sizeof(struct ktr_value_text))

static int parse_class(struct ktr_filter *filter, struct term *term,
		       struct ktr_error *error)
{
	struct ktr_mask classes;

	if (ktr_mask_parse(term->value, strlen(term->value), &classes,
			   KTR_WHY(error)) != 0)
		return -EINVAL;
	if (!ktr_mask_add(&filter->classes, &classes))
		return ktr_fail(error, -E2BIG,
				"a filter may name %d own classes",
				KTR_MASK_NAMES_MAX);
	filter->class_contents = ktr_contents_mask_bits(&filter->classes);
	return 0;
}

static int parse_cpu(struct ktr_filter *filter, struct term *term,
		     struct ktr_error *error)
{
	struct ktr_cpumask cpus;

	if (ktr_cpumask_parse_list(term->value, strlen(term->value), &cpus,
				   KTR_WHY(error)) != 0)
		return -EINVAL;
	for (size_t i = 0; i < KTR_CPUS_MAX / 64; i++)
		filter->cpus.words[i] |= cpus.words[i];
	return 0;
}

/* Takes one of a list joined by commas or blanks. True if another follows. */
static bool take_item(struct ktr_slice *rest, struct ktr_slice *item)
{
	ktr_slice_skip_blanks(rest);
	*item = ktr_slice_take_word(rest, ",");
	ktr_slice_skip_blanks(rest);
	return ktr_slice_take(rest, ",") || rest->bytes > 0;
}

static int parse_globs(struct term *term, struct ktr_error *error)
{
	struct ktr_slice rest =
		ktr_slice_trimmed(term->value, strlen(term->value));
	char *to = term->globs = malloc(rest.bytes + 1);
	struct ktr_slice glob;

	if (to == NULL)
		return ktr_fail_errno(error, "cannot make a filter");
	for (bool more = true; more; term->count++) {
		more = take_item(&rest, &glob);
		if (glob.bytes == 0)
			return ktr_fail(error, -EINVAL,
					"'%.80s' lacks a host; write it like "
					"lab or 'web*,db1'",
					term->value);
		memcpy(to, glob.at, glob.bytes);
		to += glob.bytes;
		*to++ = '\0';
	}
	return 0;
}

/* The limit bounds how long a query keeps a collector from its senders. */
static int parse_host(struct ktr_filter *filter, struct term *term,
		      struct ktr_error *error)
{
	const int status = parse_globs(term, error);
	size_t count = term->count;

	for (size_t i = 0; i < filter->count; i++)
		if (filter->terms[i].key == KEY_HOST)
			count += filter->terms[i].count;
	if (status != 0 || count <= KTR_FILTER_HOSTS_MAX)
		return status;
	return ktr_fail(error, -E2BIG,
			"a filter may list %d hosts; cover more with a glob "
			"such as 'web*'",
			KTR_FILTER_HOSTS_MAX);
}

static int parse_boot(struct ktr_filter *filter, struct term *term,
		      struct ktr_error *error)
{
	const int status = parse_globs(term, error);
	const char *item = term->globs;
	bool valid = status == 0;

	(void)filter;
	for (size_t i = 0; valid && i < term->count;
	     i++, item += strlen(item) + 1) {
		const char *slash = strchr(item, '/');
		const char *id = slash != NULL ? slash + 1 : item;
		const size_t digits = strspn(id, "0123456789abcdefABCDEF");

		valid = id[digits] == '\0' &&
			digits >= KTR_FILTER_BOOT_DIGITS_MIN &&
			digits / 2 <= KTR_ID_BYTES;
	}
	if (valid || status == -ENOMEM)
		return status;
	return ktr_fail(error, -EINVAL,
			"'%.80s' is not a boot's id; give %d or more digits of "
			"one from 'ktrctl list --json'",
			term->value, KTR_FILTER_BOOT_DIGITS_MIN);
}

/* A thread's name may hold blanks, so only commas join these globs. */
static int parse_comm(struct ktr_filter *filter, struct term *term,
		      struct ktr_error *error)
{
	struct ktr_slice rest =
		ktr_slice_trimmed(term->value, strlen(term->value));
	char *to = term->globs = malloc(rest.bytes + 1);

	(void)filter;
	if (to == NULL)
		return ktr_fail_errno(error, "cannot make a filter");
	do {
		const char *comma = memchr(rest.at, ',', rest.bytes);
		const size_t bytes =
			comma != NULL ? (size_t)(comma - rest.at) : rest.bytes;
		const struct ktr_slice glob = ktr_slice_trimmed(rest.at, bytes);

		if (glob.bytes == 0)
			return ktr_fail(error, -EINVAL,
					"'%.80s' lacks a name; write it like "
					"nginx or 'kworker*,sshd'",
					term->value);
		to = mempcpy(to, glob.at, glob.bytes);
		*to++ = '\0';
		term->count++;
		ktr_slice_skip(&rest, bytes);
	} while (ktr_slice_take(&rest, ","));
	return 0;
}

/* Reads pids or tids. The tid of a FreeBSD kernel's thread is an address. */
static int parse_ids(struct ktr_filter *filter, struct term *term,
		     struct ktr_error *error)
{
	const bool pids = term->key == KEY_PID;
	struct ktr_slice rest =
		ktr_slice_trimmed(term->value, strlen(term->value));
	struct ktr_slice digits;

	(void)filter;
	term->ids = calloc(rest.bytes / 2 + 1, sizeof(*term->ids));
	if (term->ids == NULL)
		return ktr_fail_errno(error, "cannot make a filter");
	for (bool more = true; more; term->count++) {
		uint64_t id;

		more = take_item(&rest, &digits);
		if (ktr_slice_number(digits, 10, &id) != 0 ||
		    (pids && id > UINT32_MAX))
			return ktr_fail(error, -EINVAL,
					"'%.80s' is not a %s id; write it "
					"like 812 or 812,813",
					term->value,
					pids ? "process" : "thread");
		term->ids[term->count] = id;
	}
	return 0;
}

/* A tracepoint's SYSTEM has no dot or slash, and its NAME is not a number. */
static bool names_tracepoint(const char *site, const char *colon)
{
	const char *name = colon + 1;

	return colon > site && site + strcspn(site, "./:") == colon &&
	       name[strspn(name, "0123456789+- \t")] != '\0';
}

static int parse_site(struct ktr_filter *filter, struct term *term,
		      struct ktr_error *error)
{
	struct ktr_slice site =
		ktr_slice_trimmed(term->value, strlen(term->value));
	uint64_t line = 0;
	bool valid = true;
	char *colon;

	(void)filter;
	ktr_slice_take(&site, "./");
	term->globs = strndup(site.at, site.bytes);
	if (term->globs == NULL)
		return ktr_fail_errno(error, "cannot make a filter");
	colon = strrchr(term->globs, ':');
	if (colon != NULL && !names_tracepoint(term->globs, colon)) {
		*colon++ = '\0';
		valid = ktr_slice_number(
				ktr_slice_trimmed(colon, strlen(colon)), 10,
				&line) == 0 &&
			line > 0 && line <= UINT32_MAX;
	}
	if (!valid || term->globs[0] == '\0')
		return ktr_fail(error, -EINVAL,
				"'%.80s' is not a site; write it like net.c, "
				"net.c:120 or sched:sched_switch",
				term->value);
	term->line = (uint32_t)line;
	term->plain = strpbrk(term->globs, "*?[\\") == NULL;
	return 0;
}

static int parse_grep(struct ktr_filter *filter, struct term *term,
		      struct ktr_error *error)
{
	return ktr_pattern_new(&term->pattern, term->value, filter->ignore_case,
			       error);
}

static int parse_where(struct ktr_filter *filter, struct term *term,
		       struct ktr_error *error)
{
	return ktr_condition_add(&filter->condition, term->value, error);
}

/* The patterns that came before this key are made again. */
static int parse_ignore_case(struct ktr_filter *filter, struct term *term,
			     struct ktr_error *error)
{
	struct ktr_pattern *made[KTR_FILTER_PAIRS_MAX] = { 0 };
	bool wanted = true; /* an option has no value */
	int status = term->value[0] != '\0'
			     ? ktr_bool_parse(term->value, &wanted, error)
			     : 0;

	for (size_t i = 0; status == 0 && i < filter->count; i++)
		if (filter->terms[i].key == KEY_GREP)
			status = ktr_pattern_new(&made[i],
						 filter->terms[i].value, wanted,
						 error);
	for (size_t i = 0; i < filter->count; i++) {
		ktr_pattern_free(status == 0 ? filter->terms[i].pattern
					     : made[i]);
		if (status == 0)
			filter->terms[i].pattern = made[i];
	}
	if (status == 0)
		filter->ignore_case = filter->condition.ignore_case = wanted;
	return status;
}

static int narrow(struct ktr_filter *filter, int64_t since_ns, int64_t until_ns,
		  struct ktr_error *error)
{
	if (since_ns < filter->since_ns)
		since_ns = filter->since_ns;
	if (until_ns > filter->until_ns)
		until_ns = filter->until_ns;
	if (since_ns > until_ns)
		return ktr_fail(error, -EINVAL,
				"no time is both since %s and until %s; start "
				"before the end",
				ktr_time_text(since_ns).text,
				ktr_time_text(until_ns).text);
	filter->since_ns = since_ns;
	filter->until_ns = until_ns;
	return 0;
}

/* The value is rewritten as an absolute time, so that a peer reads it alike. */
static int parse_bound(struct ktr_filter *filter, struct term *term,
		       struct ktr_error *error)
{
	int64_t time_ns;
	const int status =
		ktr_time_parse(term->value, ktr_time_now(), &time_ns, error);

	if (status != 0)
		return status;
	snprintf(term->value, ABSOLUTE_BYTES, "%s",
		 ktr_time_text(time_ns).text);
	return term->key == KEY_SINCE
		       ? narrow(filter, time_ns, INT64_MAX, error)
		       : narrow(filter, INT64_MIN, time_ns, error);
}

static int parse_around(struct ktr_filter *filter, struct term *term,
			struct ktr_error *error)
{
	const char *const comma = ktr_time_span_comma(term->value);
	int64_t reach_ns = AROUND_NS;
	int64_t time_ns;
	int status;

	if (comma != NULL)
		term->value[comma - term->value] = '\0';
	status = ktr_time_parse(term->value, ktr_time_now(), &time_ns, error);
	if (status == 0 && comma != NULL)
		status = ktr_duration_parse(comma + 1, &reach_ns, error);
	if (status != 0)
		return status;
	snprintf(term->value, ABSOLUTE_BYTES, "%s,%lld.%09llds",
		 ktr_time_text(time_ns).text,
		 (long long)(reach_ns / KTR_NS_PER_SECOND),
		 (long long)(reach_ns % KTR_NS_PER_SECOND));
	return narrow(
		filter,
		time_ns < INT64_MIN + reach_ns ? INT64_MIN : time_ns - reach_ns,
		time_ns > INT64_MAX - reach_ns ? INT64_MAX : time_ns + reach_ns,
		error);
}

/* A parser changes the filter only if it succeeds. */
static const struct {
	const char *name;
	int (*parse)(struct ktr_filter *filter, struct term *term,
		     struct ktr_error *error);
} keys[KEYS] = {
	[KEY_CLASS] = { "class", parse_class },
	[KEY_CPU] = { "cpu", parse_cpu },
	[KEY_HOST] = { "host", parse_host },
	[KEY_PID] = { "pid", parse_ids },
	[KEY_SITE] = { "site", parse_site },
	[KEY_GREP] = { "grep", parse_grep },
	[KEY_WHERE] = { "where", parse_where },
	[KEY_SINCE] = { "since", parse_bound },
	[KEY_UNTIL] = { "until", parse_bound },
	[KEY_AROUND] = { "around", parse_around },
	[KEY_BOOT] = { "boot", parse_boot },
	[KEY_TID] = { "tid", parse_ids },
	[KEY_COMM] = { "comm", parse_comm },
	[KEY_IGNORE_CASE] = { "ignore-case", parse_ignore_case },
	[KEY_EACH_SITE] = { KTR_FILTER_EACH_SITE, NULL },
};

static enum key find_key(const char *name)
{
	const struct ktr_slice slice = ktr_slice_trimmed(name, strlen(name));
	enum key key = KEY_CLASS;

	while (key < KEYS && !ktr_slice_is(slice, keys[key].name))
		key++;
	return key;
}

bool ktr_filter_is_key(const char *key)
{
	return find_key(key) < KEY_EACH_SITE;
}

static void release_term(struct term *term)
{
	free(term->value);
	free(term->globs);
	free(term->ids);
	ktr_pattern_free(term->pattern);
}

static int add_term(struct ktr_filter *filter, enum key key, const char *value,
		    struct ktr_error *error)
{
	const size_t bytes = strlen(value);
	struct term term = { .key = key };
	int status;

	if (filter->count == KTR_FILTER_PAIRS_MAX)
		return ktr_fail(
			error, -E2BIG,
			"a filter may have %d parts; join values with commas",
			KTR_FILTER_PAIRS_MAX);
	if (bytes > KTR_FILTER_VALUE_MAX)
		return ktr_fail(
			error, -E2BIG,
			"'%.40s...' is too long; a value may have %d bytes",
			value, KTR_FILTER_VALUE_MAX);
	term.value = malloc(bytes + ABSOLUTE_BYTES);
	if (term.value == NULL)
		return ktr_fail_errno(error, "cannot make a filter");
	memcpy(term.value, value, bytes + 1);
	status = keys[key].parse != NULL ? keys[key].parse(filter, &term, error)
					 : 0;
	if (status != 0) {
		release_term(&term);
		return status;
	}
	filter->terms[filter->count++] = term;
	filter->keys |= 1U << key;
	return 0;
}

int ktr_filter_add(struct ktr_filter **filter, const char *key,
		   const char *value, struct ktr_error *error)
{
	const enum key found = find_key(key);
	struct ktr_filter *made;
	int status;

	if (found == KEYS)
		return ktr_fail(error, -ENOENT,
				"'%.40s' is not a filter; use class, cpu, "
				"host, boot, pid, tid, comm, site, grep, "
				"where, ignore-case, since, until or around",
				key);
	if (*filter != NULL)
		return add_term(*filter, found, value, error);
	made = calloc(1, sizeof(*made));
	if (made == NULL)
		return ktr_fail_errno(error, "cannot make a filter");
	made->since_ns = INT64_MIN;
	made->until_ns = INT64_MAX;
	status = add_term(made, found, value, error);
	if (status != 0)
		ktr_filter_free(made);
	else
		*filter = made;
	return status;
}

int ktr_filter_copy(struct ktr_filter **copy, const struct ktr_filter *filter,
		    struct ktr_error *error)
{
	struct ktr_filter *made = NULL;

	for (size_t i = 0; i < ktr_filter_count(filter); i++) {
		const int status =
			ktr_filter_add(&made, ktr_filter_key(filter, i),
				       ktr_filter_value(filter, i), error);

		if (status != 0) {
			ktr_filter_free(made);
			return status;
		}
	}
	*copy = made;
	return 0;
}

void ktr_filter_free(struct ktr_filter *filter)
{
	if (filter == NULL)
		return;
	for (size_t i = 0; i < filter->count; i++)
		release_term(&filter->terms[i]);
	ktr_condition_clear(&filter->condition);
	free(filter);
}

size_t ktr_filter_count(const struct ktr_filter *filter)
{
	return filter != NULL ? filter->count : 0;
}

const char *ktr_filter_key(const struct ktr_filter *filter, size_t index)
{
	return keys[filter->terms[index].key].name;
}

const char *ktr_filter_value(const struct ktr_filter *filter, size_t index)
{
	return filter->terms[index].value;
}

bool ktr_filter_equal(const struct ktr_filter *a, const struct ktr_filter *b)
{
	if (ktr_filter_count(a) != ktr_filter_count(b))
		return false;
	for (size_t i = 0; i < ktr_filter_count(a); i++)
		if (a->terms[i].key != b->terms[i].key ||
		    strcmp(a->terms[i].value, b->terms[i].value) != 0)
			return false;
	return true;
}

const struct ktr_field *ktr_filter_field(const struct ktr_filter *filter,
					 size_t index)
{
	return filter != NULL && index < filter->condition.field_count
		       ? &filter->condition.fields[index]
		       : NULL;
}

int64_t ktr_filter_since(const struct ktr_filter *filter)
{
	return filter != NULL ? filter->since_ns : INT64_MIN;
}

int64_t ktr_filter_until(const struct ktr_filter *filter)
{
	return filter != NULL ? filter->until_ns : INT64_MAX;
}
