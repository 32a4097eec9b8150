/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Most of these parsers only adapt one in proto/util or kernel/core to the
 * signature of the option table, and add ktrd's own bounds.
 */
#include "daemon/config/option_value.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernel/core/cpumask.h"
#include "kernel/core/mask.h"
#include "proto/format/origin.h"
#include "proto/store/store.h"
#include "proto/util/value.h"

#define FILE_MIN_BYTES 4096
#define CONNECTIONS_MAX 65536

int option_parse_switch(void *field, const char *value, struct ktr_error *error)
{
	return ktr_bool_parse(value, field, error);
}

int option_parse_text(void *field, const char *value, struct ktr_error *error)
{
	char **text = field;

	free(*text);
	*text = strdup(value);
	return *text != NULL ? 0 : ktr_fail_memory(error);
}

int option_parse_name(void *field, const char *value, struct ktr_error *error)
{
	if (!ktr_origin_valid(value))
		return ktr_fail(
			error, -EINVAL,
			"'%.80s' is not a host name; use 1 to 64 "
			"letters, digits, '.', '_' or '-', not starting "
			"with '.' or '-'",
			value);
	return option_parse_text(field, value, error);
}

int option_parse_mask(void *field, const char *value, struct ktr_error *error)
{
	return ktr_mask_parse(value, strlen(value), field, KTR_WHY(error));
}

int option_parse_cpumask(void *field, const char *value,
			 struct ktr_error *error)
{
	return ktr_cpumask_parse(value, strlen(value), field, KTR_WHY(error));
}

static int parse_size(uint64_t *bytes, const char *value, unsigned int least,
		      struct ktr_error *error)
{
	const int status = ktr_size_parse(value, bytes, error);

	if (status == 0 && *bytes < least)
		return ktr_fail(
			error, -ERANGE,
			"'%.60s' is too small; give at least %uK, with a "
			"unit as in 64M",
			value, least / 1024);
	return status;
}

int option_parse_file_size(void *field, const char *value,
			   struct ktr_error *error)
{
	return parse_size(field, value, FILE_MIN_BYTES, error);
}

int option_parse_store_size(void *field, const char *value,
			    struct ktr_error *error)
{
	return parse_size(field, value, KTR_STORE_SIZE_MIN, error);
}

int option_parse_age(void *field, const char *value, struct ktr_error *error)
{
	return ktr_duration_parse(value, field, error);
}

int option_parse_latency(void *field, const char *value,
			 struct ktr_error *error)
{
	int64_t *ns = field;
	const int status = ktr_duration_parse_upto(
		value, 60 * KTR_NS_PER_SECOND, ns, error);

	if (status == 0 && *ns < KTR_NS_PER_MS)
		return ktr_fail(error, -ERANGE,
				"'%.60s' is too short; give at least 1ms",
				value);
	return status;
}

int option_parse_connections(void *field, const char *value,
			     struct ktr_error *error)
{
	uint32_t count;
	const int status =
		ktr_count_parse(value, CONNECTIONS_MAX, &count, error);

	if (status == 0)
		*(uint64_t *)field = count;
	return status;
}
