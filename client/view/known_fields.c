/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The search has views of its own, whose filter passes one event of each site
 * in a batch, so it works alike on every source. It ends when each field has
 * been met. It starts with the newest of what the command will read, and leaves
 * the other filters out before it calls a field unknown.
 */
#include "client/view/known_fields.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/view/timed_view.h"
#include "kernel/core/spelling.h"
#include "proto/filter/filter.h"

/* Most fields are in the last few batches, which cost a daemon little. */
#define FEW_SAMPLES 8
#define MANY_SAMPLES 1024
#define WANTED_MAX (2 * (size_t)KTR_CONDITION_FIELDS_MAX)
#define NAMES_MAX 512
#define LIST_BYTES 640 /* a longer list is cut */

struct search {
	struct ktr_field wanted[WANTED_MAX]; /* and not yet met */
	size_t wanted_count;
	char names[NAMES_MAX]
		  [KTR_NAME_MAX + 1]; /* of the sites that were met */
	size_t name_count;
	unsigned int most_args;
	uint64_t samples;
	struct timed_view timed;
	char source[512];
};

static void want(struct search *search, const struct ktr_field *field)
{
	if (field->source <= KTR_FIELD_ARG && search->wanted_count < WANTED_MAX)
		search->wanted[search->wanted_count++] = *field;
}

/* The command itself refuses what is not a field. */
static void want_list(struct search *search, const char *list)
{
	struct ktr_slice rest = ktr_slice_trimmed(list, strlen(list));
	struct ktr_field field;

	while (ktr_field_take(&rest, &field)) {
		want(search, &field);
		ktr_slice_skip_blanks(&rest);
		ktr_slice_take(&rest, ",");
		ktr_slice_skip_blanks(&rest);
	}
}

static void want_all(struct search *search, const struct invocation *call,
		     const struct ktr_filter *filter)
{
	const struct ktr_field *field;

	/* In a condition, an argN that no site has is merely false. */
	for (size_t i = 0; (field = ktr_filter_field(filter, i)) != NULL; i++)
		if (field->source == KTR_FIELD_NAMED)
			want(search, field);
	for (size_t i = 0; i < call->option_count; i++) {
		const char *name = call->options[i].option->name;

		if (strcmp(name, "by") == 0 || strcmp(name, "of") == 0 ||
		    strcmp(name, "key") == 0)
			want_list(search, call->options[i].value);
	}
}

/* Keeps the names sorted. */
static void note_name(struct search *search, struct ktr_slice slice)
{
	char name[sizeof(*search->names)];
	size_t low = 0, high = search->name_count;

	if (slice.bytes == 0 || slice.bytes > KTR_NAME_MAX || high == NAMES_MAX)
		return;
	*(char *)mempcpy(name, slice.at, slice.bytes) = '\0';
	while (low < high) {
		const size_t middle = (low + high) / 2;
		const int order = strcmp(name, search->names[middle]);

		if (order == 0)
			return;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	memmove(search->names + low + 1, search->names + low,
		(search->name_count++ - low) * sizeof(name));
	memcpy(search->names[low], name, slice.bytes + 1);
}

static void note_site(struct search *search, const struct ktr_view_item *item)
{
	const struct ktr_site_info *site = item->event->site;
	struct ktr_value_names names;
	size_t left = 0;

	ktr_site_name_values(site, item->stream->writer, &names);
	for (unsigned int i = 0; i < names.count; i++)
		note_name(search, names.of[i]);
	for (size_t i = 0; i < search->wanted_count; i++)
		if (ktr_field_find_in(&search->wanted[i], site, &names)
			    .source == KTR_FIELD_ABSENT)
			search->wanted[left++] = search->wanted[i];
	search->wanted_count = left;
	if (site->nargs > search->most_args)
		search->most_args = site->nargs;
	search->samples++;
}

/* Does nothing once the search is over. */
static int search_view(struct search *search,
		       const struct ktr_view_options *given,
		       const struct ktr_filter *filter, uint64_t count)
{
	struct ktr_view_options options = *given;
	const struct ktr_view_item *item;
	struct ktr_error error;
	int status;

	if (search->wanted_count == 0 || search->timed.late)
		return 0;
	options.filter = filter;
	options.count = count;
	options.follow = options.newest_first = false;
	options.as_ring = options.every_stream = false;
	options.hooks =
		(struct ktr_view_hooks){ .advanced = timed_view_advanced,
					 .context = &search->timed };
	status = ktr_view_open(&search->timed.view, &options, &error);
	if (status != 0)
		return status;
	snprintf(search->source, sizeof(search->source), "%s",
		 ktr_view_status(search->timed.view)->name);
	while (search->wanted_count > 0 &&
	       (status = ktr_view_next(search->timed.view, &item, &error)) > 0)
		if (item->event != NULL)
			note_site(search, item);
	ktr_view_close(search->timed.view);
	search->timed.view = NULL;
	return status < 0 ? status : 0;
}

/* True for the keys that let a source skip batches. */
static bool saves_reading(const char *key)
{
	static const char *const keys[] = {
		"host", "boot",	 "pid",	  "class",
		"site", "since", "until", "around"
	};

	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++)
		if (strcmp(key, keys[i]) == 0)
			return true;
	return false;
}

static int search_source(struct search *search,
			 const struct ktr_view_options *options)
{
	const struct ktr_filter *const given = options->filter;
	struct ktr_filter *whole = NULL, *part = NULL;
	struct ktr_error error;
	int status = ktr_filter_add(&whole, KTR_FILTER_EACH_SITE, "", &error);

	if (status == 0)
		status = ktr_filter_copy(&part, whole, &error);
	for (size_t i = 0; status == 0 && i < ktr_filter_count(given); i++)
		if (saves_reading(ktr_filter_key(given, i)))
			status = ktr_filter_add(&part, ktr_filter_key(given, i),
						ktr_filter_value(given, i),
						&error);
	if (status == 0)
		status = search_view(search, options, part, FEW_SAMPLES);
	if (status == 0 && search->samples == FEW_SAMPLES)
		status = search_view(search, options, part, MANY_SAMPLES);
	if (status == 0 && search->samples == FEW_SAMPLES + MANY_SAMPLES &&
	    !ktr_filter_equal(part, whole))
		status = search_view(search, options, part, KTR_VIEW_ALL);
	if (status == 0)
		status = search_view(search, options, whole, KTR_VIEW_ALL);
	ktr_filter_free(whole);
	ktr_filter_free(part);
	return status;
}

static void list_fields(const struct search *search, struct ktr_text *out)
{
	for (size_t i = 0; i < search->name_count; i++) {
		const bool cut = out->length > LIST_BYTES;

		ktr_text_add_string(out, cut ? "..." : search->names[i]);
		ktr_text_add_string(out, ", ");
		if (cut)
			break;
	}
	if (search->most_args > 0) {
		ktr_text_add_string(out, search->most_args > 1 ? "arg0 to arg"
							       : "arg");
		ktr_text_add_unsigned(out, search->most_args - 1);
		ktr_text_add_string(out, ", ");
	}
	ktr_text_add_string(
		out, "host, comm, pid, tid, cpu, class, site and message");
}

static enum command_status report(const struct search *search, bool follow)
{
	const char *const name = search->wanted[0].text;
	struct ktr_guess guess = ktr_guess_at(name, strlen(name));
	char buffer[LIST_BYTES + 256];
	struct ktr_text list = ktr_text_over(buffer, sizeof(buffer));

	for (size_t i = 0; i < search->name_count; i++)
		ktr_guess_try(&guess, search->names[i]);
	list_fields(search, &list);
	if (follow || search->timed.late) {
		command_warn("no site %s %s has the field '%s'%s%s; so far the "
			     "fields are %s",
			     search->timed.late ? "at the start or the end of"
						: "in",
			     search->source, name, follow ? " yet" : "",
			     ktr_guess_hint(&guess, "").text,
			     ktr_text_string(&list));
		return COMMAND_OK;
	}
	return command_fail("no site in %s has the field '%s'%s; the fields "
			    "are %s",
			    search->source, name,
			    ktr_guess_hint(&guess, "").text,
			    ktr_text_string(&list));
}

enum command_status known_fields_check(const struct invocation *call,
				       const struct ktr_view_options *options)
{
	struct search *search = calloc(1, sizeof(*search));
	enum command_status status = COMMAND_OK;

	if (search == NULL)
		return command_fail("cannot look for the fields: %s",
				    strerror(ENOMEM));
	search->timed =
		timed_view_for(options->follow ? KNOWN_FIELDS_FOLLOW_SECONDS
					       : KNOWN_FIELDS_SECONDS);
	want_all(search, call, options->filter);
	if (search->wanted_count > 0 && search_source(search, options) == 0 &&
	    search->wanted_count > 0 &&
	    (search->samples > 0 || options->follow))
		status = report(search, options->follow);
	free(search);
	return status;
}
