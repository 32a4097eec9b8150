/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A class is known if a running program has a site of it, or else if a view of
 * the source finds an event of it. The index makes that search quick.
 */
#include "client/view/known_classes.h"

#include <stdio.h>
#include <string.h>

#include "client/control/control.h"
#include "client/view/timed_view.h"
#include "kernel/core/mask.h"
#include "proto/filter/filter.h"
#include "proto/format/frame.h"

/* A search gives up after this long, and sooner if live events are waiting. */
#define SEARCH_SECONDS 10
#define FOLLOW_SECONDS 1
#define SPELT_MAX ((size_t)2 * KTR_FILTER_PAIRS_MAX)
#define PUNCTUATION ",|()\"' \t\r\n"

enum answer {
	ABSENT,
	PRESENT,
	UNSURE, /* the source cannot be read, or not in time */
};

struct search {
	const struct invocation *call;
	struct timed_view timed;
	bool saw_programs; /* the sites of those that run have been searched */
};

static struct search search_for(const struct invocation *call, int64_t seconds)
{
	return (struct search){ .call = call,
				.timed = timed_view_for(seconds) };
}

static enum answer search_events(struct search *search, const char *mask)
{
	const struct invocation *call = search->call;
	const struct ktr_view_item *item = NULL;
	struct ktr_filter *filter = NULL;
	struct ktr_error error;
	int status = ktr_filter_add(&filter, "class", mask, &error);
	const struct ktr_view_options options = {
		.source = call->source,
		.more_sources = call->sources + 1,
		.tls = call->tls,
		.filter = filter,
		.count = 1,
		.windows = invocation_value(call, "windows") != NULL,
		.hooks = { .advanced = timed_view_advanced,
			   .context = &search->timed },
	};

	if (status == 0)
		status = ktr_view_open(&search->timed.view, &options, &error);
	if (status == 0) {
		do
			status = ktr_view_next(search->timed.view, &item,
					       &error);
		while (status > 0 && item->event == NULL);
		ktr_view_close(search->timed.view);
	}
	search->timed.view = NULL;
	ktr_filter_free(filter);
	if (status > 0)
		return PRESENT;
	return status == 0 && !search->timed.late ? ABSENT : UNSURE;
}

static bool site_has(const Ktr__Pb__Site *site, const char *name)
{
	struct ktr_slice rest = { site->classes, strlen(site->classes) }, each;

	while (ktr_class_list_next(&rest, &each))
		if (ktr_slice_is(each, name))
			return true;
	return false;
}

/* A site whose class is chosen at run time is listed for any mask. */
static bool search_sites(struct search *search, const char *mask,
			 const char *name)
{
	Ktr__Pb__Selector selector = KTR__PB__SELECTOR__INIT;
	Ktr__Pb__SiteList *list = NULL;
	struct control control;
	struct ktr_error error;
	bool found = false;

	selector.classes = (char *)mask;
	if (control_open(&control, search->call->source, search->call->tls,
			 CONTROL_READ, &error) != 0)
		return false;
	if (control_sites(&control, &selector, &list, &error) == 0) {
		search->saw_programs =
			invocation_value(search->call, "host") == NULL;
		for (size_t i = 0; i < list->n_sites && !found; i++)
			found = site_has(list->sites[i], name);
	}
	ktr_message_free(list);
	control_close(&control);
	return found;
}

static enum answer search_class(struct search *search, const char *name)
{
	char mask[sizeof(KTR_OWN_PREFIX) + KTR_CLASS_NAME_BYTES];

	snprintf(mask, sizeof(mask), KTR_OWN_PREFIX "%s", name);
	if (search_sites(search, mask, name))
		return PRESENT;
	return search->timed.late ? UNSURE : search_events(search, mask);
}

/* True for a word that only its likeness to a built-in name keeps out of a
 * mask. */
static bool needs_prefix(struct search *search, struct ktr_slice word)
{
	struct ktr_error ignored;
	struct ktr_mask mask;

	return ktr_class_name_is_own(word) &&
	       ktr_mask_parse(word.at, word.bytes, &mask, KTR_WHY(&ignored)) !=
		       0 &&
	       search_class(search, ktr_class_name_of(word).text) == PRESENT;
}

/* It goes word by word, so that the parser blames only a real mistake. */
const char *known_classes_spell(const struct invocation *call, const char *text)
{
	/* The texts must last as long as the command line does. */
	static char spelt[SPELT_MAX][KTR_MASK_TEXT_BYTES];
	static size_t count;
	struct search search = search_for(call, SEARCH_SECONDS);
	struct ktr_text out;
	size_t bytes;

	if (count == SPELT_MAX)
		return text;
	out = ktr_text_over(spelt[count], sizeof(*spelt) - 1);
	for (const char *at = text; *at != '\0'; at += bytes) {
		bytes = *at == '-' ? 0 : strcspn(at, PUNCTUATION);
		if (needs_prefix(&search, (struct ktr_slice){ at, bytes }))
			ktr_text_add_string(&out, KTR_OWN_PREFIX);
		bytes += bytes == 0;
		ktr_text_add(&out, at, bytes);
	}
	if (out.truncated || out.length == strlen(text))
		return text;
	spelt[count][out.length] = '\0';
	return spelt[count++];
}

void known_classes_spell_options(struct invocation *call)
{
	for (size_t i = 0; i < call->option_count; i++) {
		struct given_option *given = &call->options[i];

		if (strcmp(given->option->name, "class") == 0 ||
		    strcmp(given->option->name, "enable") == 0)
			given->value = known_classes_spell(call, given->value);
	}
}

void known_classes_note(const struct invocation *call, const char *text,
			bool follow)
{
	struct search search =
		search_for(call, follow ? FOLLOW_SECONDS : SEARCH_SECONDS);
	/* Two options may give one name. */
	static struct ktr_mask sought;
	struct ktr_class_list absent = { 0 };
	struct ktr_error ignored;
	struct ktr_mask mask;

	if (text == NULL ||
	    ktr_mask_parse(text, strlen(text), &mask, KTR_WHY(&ignored)) != 0)
		return;
	for (uint32_t i = 0; i < mask.count; i++)
		if (!ktr_mask_has_name(&sought, mask.names[i]) &&
		    search_class(&search, mask.names[i]) == ABSENT)
			ktr_class_list_add(&absent, mask.names[i]);
	mask.bits = 0;
	(void)ktr_mask_add(&sought, &mask);
	if (absent.bytes > 0)
		command_warn(
			"note: '%.*s' is not built in, and no %s has such a "
			"class yet; 'ktrctl classes' lists those there are",
			(int)absent.bytes, absent.text,
			search.saw_programs
				? "running program or recorded event"
				: "recorded event");
}
