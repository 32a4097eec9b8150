/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A time that the section does not give stays UNSET until trigger_complete,
 * because its default depends on the trigger's other keys.
 */
#include "daemon/config/trigger_settings.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "daemon/config/option_value.h"
#include "proto/format/origin.h"
#include "proto/util/value.h"

#define UNSET (-1)
#define DEFAULT_MARGIN_NS (5 * KTR_NS_PER_SECOND / 2)
#define DEFAULT_BUDGET_NS (600 * KTR_NS_PER_SECOND)
#define DEFAULT_SILENCE_NS (60 * KTR_NS_PER_SECOND)
/* Senders are polled once a second, and one answer may be late. */
#define SILENCE_MIN_NS (3 * KTR_NS_PER_SECOND)

const char *const trigger_keys[] = { "span",	"longer-than", "end",
				     "silence", "before",      "after",
				     "budget",	"freeze",      NULL };

int triggers_add(struct triggers *triggers, const char *name, int line,
		 struct ktr_error *error)
{
	struct trigger *trigger = &triggers->list[triggers->count];

	if (!ktr_origin_valid(name))
		return ktr_fail(error, -EINVAL,
				"a trigger's name has " KTR_ORIGIN_RULE);
	if (triggers->count == TRIGGERS_MAX)
		return ktr_fail(error, -E2BIG,
				"there can be at most %d triggers",
				TRIGGERS_MAX);
	for (size_t i = 0; i < triggers->count; i++)
		if (strcmp(triggers->list[i].name, name) == 0)
			return ktr_fail(error, -EINVAL,
					"line %d has a trigger of this name; "
					"rename one",
					triggers->list[i].line);
	*trigger = (struct trigger){ .longer_ns = UNSET,
				     .silence_ns = UNSET,
				     .before_ns = UNSET,
				     .after_ns = UNSET,
				     .budget_ns = UNSET,
				     .line = line };
	memcpy(trigger->name, name, strlen(name) + 1);
	triggers->count++;
	return 0;
}

static int set_time(int64_t *field, const char *value, struct ktr_error *error)
{
	return ktr_duration_parse_upto(value, KTR_NS_PER_HOUR, field, error);
}

static int set_kind(struct trigger *trigger, enum trigger_kind kind,
		    struct ktr_error *error)
{
	if (trigger->kind != TRIGGER_EVENT)
		return ktr_fail(error, -EINVAL,
				"this trigger already has the key %s; add "
				"another [trigger NAME] section",
				trigger->kind == TRIGGER_SPAN ? "span" : "end");
	trigger->kind = kind;
	return 0;
}

static int set_span(struct trigger *trigger, const char *glob,
		    struct ktr_error *error)
{
	if (glob[0] == '\0' || strlen(glob) >= sizeof(trigger->span))
		return ktr_fail(error, -EINVAL,
				"give a span's name, or a glob such as *, of 1 "
				"to %zu bytes",
				sizeof(trigger->span) - 1);
	memcpy(trigger->span, glob, strlen(glob) + 1);
	return set_kind(trigger, TRIGGER_SPAN, error);
}

static int set_end(struct trigger *trigger, const char *value,
		   struct ktr_error *error)
{
	if (strcasecmp(value, "unclean") != 0)
		return ktr_fail(error, -EINVAL,
				"a trigger cannot match the end '%.60s'; write "
				"end = unclean",
				value);
	return set_kind(trigger, TRIGGER_END, error);
}

static int set_silence(struct trigger *trigger, const char *value,
		       struct ktr_error *error)
{
	const int status = set_time(&trigger->silence_ns, value, error);

	if (status == 0 && trigger->silence_ns < SILENCE_MIN_NS)
		return ktr_fail(error, -ERANGE,
				"'%.60s' is too short; give at least %s", value,
				ktr_duration_text(SILENCE_MIN_NS).text);
	return status;
}

int trigger_set(struct trigger *trigger, const char *key, const char *value,
		struct ktr_error *error)
{
	if (strcmp(key, "span") == 0)
		return set_span(trigger, value, error);
	if (strcmp(key, "longer-than") == 0)
		return set_time(&trigger->longer_ns, value, error);
	if (strcmp(key, "end") == 0)
		return set_end(trigger, value, error);
	if (strcmp(key, "silence") == 0)
		return set_silence(trigger, value, error);
	if (strcmp(key, "before") == 0)
		return set_time(&trigger->before_ns, value, error);
	if (strcmp(key, "after") == 0)
		return set_time(&trigger->after_ns, value, error);
	if (strcmp(key, "budget") == 0)
		return set_time(&trigger->budget_ns, value, error);
	if (strcmp(key, "freeze") == 0)
		return option_parse_switch(&trigger->freeze, value, error);
	return -ENOENT;
}

/* Refuses a key that lacks the key that it belongs with. */
static int check_kind(const struct trigger *trigger, struct ktr_error *error)
{
	if (trigger->kind != TRIGGER_SPAN && trigger->longer_ns != UNSET)
		return ktr_fail(error, -EINVAL,
				"longer-than is only for spans; %s",
				trigger->kind == TRIGGER_END
					? "to wait for a host, use silence"
					: "name them with span = GLOB");
	if (trigger->kind == TRIGGER_SPAN && trigger->longer_ns == UNSET)
		return ktr_fail(error, -EINVAL,
				"span needs a limit; add one, such as "
				"longer-than = 100ms");
	if (trigger->kind != TRIGGER_END && trigger->silence_ns != UNSET)
		return ktr_fail(error, -EINVAL,
				"silence is only for a trigger that has end = "
				"unclean");
	if (trigger->kind == TRIGGER_EVENT && trigger->filter == NULL)
		return ktr_fail(error, -EINVAL,
				"the trigger would match every event; give it "
				"a filter, such as grep = timeout, or the key "
				"span or end");
	return 0;
}

int trigger_complete(struct trigger *trigger, struct ktr_error *error)
{
	const int status = check_kind(trigger, error);
	int64_t length_ns;

	if (status != 0)
		return status;
	if (trigger->longer_ns == UNSET)
		trigger->longer_ns = 0;
	if (trigger->silence_ns == UNSET)
		trigger->silence_ns = DEFAULT_SILENCE_NS;
	if (trigger->before_ns == UNSET)
		trigger->before_ns = DEFAULT_MARGIN_NS;
	/* A freeze cannot wait, or the ring would overwrite the match. */
	if (trigger->after_ns == UNSET)
		trigger->after_ns = trigger->freeze ? 0 : DEFAULT_MARGIN_NS;
	length_ns = trigger->before_ns + trigger->longer_ns + trigger->after_ns;
	if (trigger->budget_ns == UNSET)
		trigger->budget_ns = length_ns > DEFAULT_BUDGET_NS
					     ? length_ns
					     : DEFAULT_BUDGET_NS;
	if (trigger->budget_ns < length_ns ||
	    trigger->budget_ns < KTR_NS_PER_SECOND)
		return ktr_fail(error, -EINVAL,
				"the budget must be at least 1s, and hold one "
				"window of %s",
				ktr_duration_text(length_ns).text);
	return 0;
}

bool trigger_watches_same(const struct trigger *one,
			  const struct trigger *other)
{
	return strcmp(one->name, other->name) == 0 &&
	       one->kind == other->kind &&
	       strcmp(one->span, other->span) == 0 &&
	       ktr_filter_equal(one->filter, other->filter);
}

uint32_t triggers_of_kind(const struct triggers *triggers,
			  enum trigger_kind kind)
{
	uint32_t bits = 0;

	for (size_t i = 0; i < triggers->count; i++)
		bits |= (uint32_t)(triggers->list[i].kind == kind) << i;
	return bits;
}

int triggers_copy(struct triggers *copy, const struct triggers *triggers,
		  struct ktr_error *error)
{
	int status = 0;

	for (copy->count = 0; status == 0 && copy->count < triggers->count;
	     copy->count++) {
		struct trigger *trigger = &copy->list[copy->count];

		*trigger = triggers->list[copy->count];
		trigger->filter = NULL;
		status = ktr_filter_copy(&trigger->filter,
					 triggers->list[copy->count].filter,
					 error);
	}
	return status;
}

void triggers_clear(struct triggers *triggers)
{
	while (triggers->count > 0)
		ktr_filter_free(triggers->list[--triggers->count].filter);
}
