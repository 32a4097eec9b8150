/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A number given to --boot is turned into filter terms that name ids, which any
 * source and any daemon can apply.
 */
#include "client/view/boots.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/format/origin.h"
#include "proto/util/value.h"

/* Enough to tell one host's boots apart. */
#define ID_DIGITS 12

bool boots_parse_number(const char *text, int64_t *number)
{
	char *end;

	*number = strtoll(text, &end, 10);
	return end > text && *end == '\0' &&
	       end - text < KTR_FILTER_BOOT_DIGITS_MIN;
}

/* The chosen boots, gathered into a filter value of ",HOST/ID" parts. */
struct choice {
	struct ktr_filter **filter;
	char value[KTR_FILTER_VALUE_MAX + 1];
	int64_t first_ns;
	int64_t last_ns;
	int status;
};

static void choice_flush(struct choice *choice)
{
	if (choice->status == 0 && choice->value[0] != '\0')
		choice->status = ktr_filter_add(choice->filter, "boot",
						choice->value + 1, NULL);
	choice->value[0] = '\0';
}

static void choice_add(struct choice *choice, const struct boot *boot)
{
	/* The newest boot may still be running, so it has no end. */
	const int64_t last_ns = boot->number < 0 ? boot->last_ns : INT64_MAX;
	size_t used;

	if (strlen(choice->value) + KTR_ORIGIN_MAX + ID_DIGITS + 2 >
	    KTR_FILTER_VALUE_MAX)
		choice_flush(choice);
	used = strlen(choice->value);
	snprintf(choice->value + used, sizeof(choice->value) - used, ",%s/%.*s",
		 boot->origin, ID_DIGITS, ktr_id_text(boot->id).text);
	if (boot->first_ns < choice->first_ns)
		choice->first_ns = boot->first_ns;
	if (last_ns > choice->last_ns)
		choice->last_ns = last_ns;
}

static int refuse(const struct boots *boots, const char *source, int64_t number,
		  struct ktr_error *error)
{
	const struct boot *most = NULL;

	for (size_t i = 0; i < boots->count; i++)
		if (most == NULL || boots->list[i].ordinal > most->ordinal)
			most = &boots->list[i];
	if (most == NULL)
		return ktr_fail(error, -ESRCH,
				"%s holds no boot of such a host; 'ktrctl "
				"list' shows what it has",
				source);
	return ktr_fail(error, -ESRCH,
			"%s holds no boot %" PRId64 ": %s has only %" PRId64
			" there; its newest, up to %s, is --boot 0",
			source, number, most->origin, most->ordinal,
			ktr_time_text(most->last_ns).text);
}

static int narrow(struct choice *choice, struct ktr_error *error)
{
	choice_flush(choice);
	if (choice->status != 0)
		return ktr_fail(error, choice->status,
				"--boot: the source has too many hosts; choose "
				"some with --host");
	/* The times only spare reading other files, so failure is harmless. */
	ktr_filter_add(choice->filter, "since",
		       ktr_time_text(choice->first_ns).text, NULL);
	if (choice->last_ns < INT64_MAX)
		ktr_filter_add(choice->filter, "until",
			       ktr_time_text(choice->last_ns).text, NULL);
	return 0;
}

static int choose(struct choice *choice, const struct ktr_view *view,
		  const int64_t *numbers, size_t count, struct ktr_error *error)
{
	const struct boots *boots = ktr_view_boots(view);

	for (size_t at = 0; at < boots->count; at++) {
		const struct boot *boot = &boots->list[at];

		for (size_t i = 0; i < count; i++)
			if ((boot->number == numbers[i] ||
			     boot->ordinal == numbers[i]) &&
			    ktr_filter_origin(*choice->filter, boot->origin))
				choice_add(choice, boot);
	}
	return choice->first_ns == INT64_MAX
		       ? refuse(boots, ktr_view_status(view)->name, numbers[0],
				error)
		       : narrow(choice, error);
}

int boots_choose(struct ktr_filter **filter,
		 const struct ktr_view_options *options, const int64_t *numbers,
		 size_t count, struct ktr_error *error)
{
	struct choice choice = { .filter = filter, .first_ns = INT64_MAX };
	struct ktr_view_options listing = *options;
	struct ktr_filter *hosts = NULL;
	struct ktr_view *view = NULL;
	int status = 0;

	/* A boot's number does not depend on the other conditions. */
	for (size_t i = 0; status == 0 && i < ktr_filter_count(*filter); i++)
		if (strcmp(ktr_filter_key(*filter, i), "host") == 0)
			status = ktr_filter_add(&hosts, "host",
						ktr_filter_value(*filter, i),
						error);
	listing.filter = hosts;
	listing.count = 0;
	listing.follow = listing.newest_first = false;
	listing.hooks = (struct ktr_view_hooks){ 0 };
	if (status == 0)
		status = ktr_view_open(&view, &listing, error);
	if (status == 0)
		status = choose(&choice, view, numbers, count, error);
	ktr_view_close(view);
	ktr_filter_free(hosts);
	return status;
}
