/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file drives parsing, checking and printing from one table, which has
 * each tunable's name, range and default. The mask, the CPU mask and the ALQ
 * path are not plain numbers, and have parsers of their own.
 */
#include "kernel/core/tunable.h"

#include "kernel/core/slice.h"

#define FACILITY_VERSION 2 /* as FreeBSD reports it */
#define ALQ_FILE "/tmp/ktr.out"
#define INT_VALUE_MAX 0x7fffffffULL
#define COUNT_MAX 0x7fffffffffffffffULL

/* `max` is 0 for a tunable that can only be read. */
static const struct rule {
	char name[12];
	uint32_t min;
	uint64_t max;
	uint64_t start;
} rules[KTR_TUNABLES] = {
	[KTR_TUNE_VERSION] = { "version", 0, 0, FACILITY_VERSION },
	[KTR_TUNE_COMPILE] = { "compile", 0, 0, (KTR_COMPILE) },
	[KTR_TUNE_MASK] = { "mask", 0, KTR_ALL, KTR_BUILT_MASK },
	[KTR_TUNE_CPUMASK] = { "cpumask", 0, KTR_ALL, 0 },
	[KTR_TUNE_ENTRIES] = { "entries", 1, KTR_ENTRIES_MAX,
			       KTR_BUILT_ENTRIES },
	[KTR_TUNE_CLEAR] = { "clear", 0, INT_VALUE_MAX, 0 },
	[KTR_TUNE_VERBOSE] = { "verbose", 0, INT_VALUE_MAX, KTR_BUILT_VERBOSE },
	[KTR_TUNE_ALQ_FILE] = { "alq_file", 0, KTR_ALL, 0 },
	[KTR_TUNE_ALQ_ENABLE] = { "alq_enable", 0, INT_VALUE_MAX, 0 },
	[KTR_TUNE_ALQ_MAX] = { "alq_max", 0, COUNT_MAX, 0 },
	[KTR_TUNE_ALQ_DEPTH] = { "alq_depth", 1, KTR_ENTRIES_MAX,
				 KTR_BUILT_ENTRIES },
	[KTR_TUNE_ALQ_FAILED] = { "alq_failed", 0, 0, 0 },
	[KTR_TUNE_ALQ_CNT] = { "alq_cnt", 0, 0, 0 },
};

/* An ioctl can bring a number that names no tunable. */
static const struct rule *rule_of(enum ktr_tunable tunable)
{
	static const struct rule unknown = { "unknown", 0, 0, 0 };

	return (uint32_t)tunable < KTR_TUNABLES ? &rules[tunable] : &unknown;
}

const char *ktr_tunable_name(enum ktr_tunable tunable)
{
	return rule_of(tunable)->name;
}

bool ktr_tunable_exists(enum ktr_tunable tunable)
{
	return (uint32_t)tunable < (KTR_ALQ ? KTR_TUNABLES : KTR_TUNE_ALQ_FILE);
}

int ktr_tunable_find(const char *name, size_t bytes)
{
	struct ktr_slice slice = ktr_slice_trimmed(name, bytes);
	int i;

	ktr_slice_take(&slice, KTR_TUNABLE_PREFIX);
	for (i = 0; ktr_tunable_exists(i); i++)
		if (ktr_slice_is(slice, rules[i].name))
			return i;
	return -ENOENT;
}

bool ktr_tunable_writable(enum ktr_tunable tunable)
{
	return rule_of(tunable)->max != 0;
}

static void default_cpus(struct ktr_cpumask *cpus)
{
#ifdef KTR_BUILT_CPUMASK
	static const struct ktr_cpumask start = { { KTR_BUILT_CPUMASK } };

	*cpus = start;
#else
	memset(cpus, 0xff, sizeof(*cpus));
#endif
}

void ktr_tunable_default(enum ktr_tunable tunable, union ktr_value *value)
{
	memset(value, 0, sizeof(*value));
	if (tunable == KTR_TUNE_CPUMASK)
		default_cpus(&value->cpus);
	else if (tunable == KTR_TUNE_ALQ_FILE)
		memcpy(value->path, ALQ_FILE, sizeof(ALQ_FILE));
	else
		value->number = rule_of(tunable)->start;
}

static int check_writable(enum ktr_tunable tunable, struct ktr_text *why)
{
	if (ktr_tunable_writable(tunable))
		return 0;
	ktr_text_add_string(why, "it is read-only");
	return -EPERM;
}

static int refuse_number(const struct rule *rule, int status,
			 struct ktr_text *why)
{
	ktr_text_add_string(why, status == -ERANGE ? "is out of range"
						   : "is not valid");
	ktr_text_add_string(why, "; use a whole number from ");
	ktr_text_add_unsigned(why, rule->min);
	ktr_text_add_string(why, " to ");
	ktr_text_add_unsigned(why, rule->max);
	return status;
}

static int check_number(const struct rule *rule, uint64_t number,
			struct ktr_text *why)
{
	if (number >= rule->min && number <= rule->max)
		return 0;
	ktr_text_add_unsigned(why, number);
	ktr_text_add_char(why, ' ');
	return refuse_number(rule, -ERANGE, why);
}

/*
 * Requires an absolute path, because the process that opens the file does not
 * share the setter's working directory.
 */
static int check_path(struct ktr_slice path, struct ktr_text *why)
{
	if (path.bytes >= KTR_PATH_BYTES) {
		ktr_slice_refuse(path, 0, "is too long; a path may have ", why);
		ktr_text_add_unsigned(why, KTR_PATH_BYTES - 1);
		ktr_text_add_string(why, " bytes");
		return -ENAMETOOLONG;
	}
	if (path.bytes == 0 || path.at[0] != '/' ||
	    memchr(path.at, '\0', path.bytes) != NULL)
		return ktr_slice_refuse(
			path, -EINVAL,
			"is not an absolute path; write it like " ALQ_FILE,
			why);
	return 0;
}

static int parse_path(struct ktr_slice text, union ktr_value *value,
		      struct ktr_text *why)
{
	const int status = check_path(text, why);

	if (status != 0)
		return status;
	memset(value->path, 0, sizeof(value->path));
	memcpy(value->path, text.at, text.bytes);
	return 0;
}

/* A count may end in K or M, which are powers of 1024. */
static int parse_number(const struct rule *rule, struct ktr_slice text,
			uint64_t *result, struct ktr_text *why)
{
	struct ktr_slice rest = text;
	uint64_t number = 0;
	uint32_t shift = 0;
	int status = ktr_slice_take_number(&rest, 10, &number);

	if (ktr_slice_is(rest, "k"))
		shift = 10;
	else if (ktr_slice_is(rest, "m"))
		shift = 20;
	else if (status == 0 && rest.bytes != 0)
		status = -EINVAL;
	if (status == 0 && (number > rule->max >> shift || number < rule->min))
		status = -ERANGE;
	if (status != 0)
		return refuse_number(
			rule, ktr_slice_refuse(text, status, "", why), why);
	*result = number << shift;
	return 0;
}

int ktr_tunable_parse(enum ktr_tunable tunable, const char *text, size_t bytes,
		      union ktr_value *value, struct ktr_text *why)
{
	const struct ktr_slice slice = ktr_slice_trimmed(text, bytes);
	int status = check_writable(tunable, why);

	if (status != 0)
		return status;
	if (tunable == KTR_TUNE_MASK)
		return ktr_mask_parse(text, bytes, &value->mask, why);
	if (tunable == KTR_TUNE_CPUMASK)
		return ktr_cpumask_parse(text, bytes, &value->cpus, why);
	if (tunable == KTR_TUNE_ALQ_FILE)
		return parse_path(slice, value, why);
	status = parse_number(rule_of(tunable), slice, &value->number, why);
	if (status == 0 && tunable == KTR_TUNE_ALQ_ENABLE)
		value->number = value->number != 0;
	return status;
}

static struct ktr_slice path_of(const union ktr_value *value)
{
	return (struct ktr_slice){ value->path,
				   strnlen(value->path, sizeof(value->path)) };
}

int ktr_tunable_check(enum ktr_tunable tunable, const union ktr_value *value,
		      struct ktr_text *why)
{
	const int status = check_writable(tunable, why);

	if (status != 0)
		return status;
	if (tunable == KTR_TUNE_MASK)
		return ktr_mask_check(&value->mask, why);
	if (tunable == KTR_TUNE_ALQ_FILE)
		return check_path(path_of(value), why);
	return check_number(rule_of(tunable), value->number, why);
}

void ktr_tunable_print(enum ktr_tunable tunable, const union ktr_value *value,
		       struct ktr_text *out)
{
	if (tunable == KTR_TUNE_CPUMASK)
		ktr_cpumask_print(&value->cpus, out);
	else if (tunable == KTR_TUNE_ALQ_FILE)
		ktr_text_add(out, value->path, path_of(value).bytes);
	else if (tunable == KTR_TUNE_MASK && value->mask.count > 0)
		ktr_mask_print(&value->mask, out);
	else
		ktr_text_add_unsigned(out, value->number);
}
