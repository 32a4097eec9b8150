/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each request has two forms: a message to a daemon, and a call on each local
 * source in turn. Values are escaped as they are collected, since a daemon or a
 * ring directory may hold text that is unsafe for a terminal.
 */
#include "client/control/control.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernel/core/escape.h"
#include "kernel/core/mask.h"
#include "kernel/core/tunable.h"
#include "proto/net/client.h"
#include "proto/net/message.h"
#include "proto/ring/switch.h"
#include "proto/ring/tune.h"
#include "proto/tracefs/tracefs.h"

static int add_source(struct control *control, const char *path,
		      enum control_mode mode, struct ktr_error *error)
{
	const int result = ktr_source_open(
		&control->sources[control->source_count], path,
		mode == CONTROL_WRITE ? KTR_SOURCE_CREATE : 0, error);

	control->source_count += result == 0;
	return result;
}

static int open_local(struct control *control, enum control_mode mode,
		      struct ktr_error *error)
{
	const struct ktr_local_sources *local = &control->local;
	int result = ktr_local_sources_find(
		&control->local, mode == CONTROL_WRITE ? W_OK : R_OK, error);

	control->name = local->directory;
	if (result == 0 && local->device != NULL)
		result = add_source(control, local->device, mode, error);
	if (result == 0 && local->services != NULL)
		result = add_source(control, local->services, mode, error);
	if (result != 0 ||
	    (mode == CONTROL_READ && access(local->directory, F_OK) != 0 &&
	     errno == ENOENT))
		return result;
	return add_source(control, local->directory, mode, error);
}

/*
 * Opens a name that does not exist. Writing would make it a ring directory,
 * which must not take the place of a device or socket that is absent for now.
 */
static int open_missing(struct control *control, enum control_mode mode,
			struct ktr_error *error)
{
	const char *name = control->name;

	if (strstr(name, "://") != NULL)
		return ktr_fail(error, -EINVAL,
				"%s: a remote source is tls://ADDRESS", name);
	if (strcmp(name, KTR_DEVICE_PATH) == 0)
		return ktr_fail(error, -ENOENT,
				"%s does not exist: load the kernel module",
				name);
	if (fnmatch("*.sock", name, 0) == 0 ||
	    fnmatch("*.socket", name, 0) == 0)
		return ktr_fail(error, -ENOENT, "%s does not exist: start ktrd",
				name);
	return add_source(control, name, mode, error);
}

static int open_named(struct control *control, const char *tls,
		      enum control_mode mode, struct ktr_error *error)
{
	const char *name = control->name;
	const enum ktr_name_kind kind = ktr_name_probe(name);

	if (kind == KTR_NAME_IS_DAEMON)
		return ktr_client_open(&control->client, name, tls, -1, error);
	if (kind == KTR_NAME_IS_STORE || kind == KTR_NAME_IS_SEGMENT ||
	    kind == KTR_NAME_IS_CLUSTER || kind == KTR_NAME_IS_DUMP)
		return ktr_fail(error, -ENOTSUP,
				"%s is a %s, which records nothing: name a "
				"device, a ring directory or a daemon",
				name, ktr_name_kind_text(kind));
	if (kind == KTR_NAME_IS_KERNEL_LOG)
		return ktr_fail(
			error, -ENOTSUP,
			"%s is the kernel's log, which has no settings: "
			"name a device, a ring directory or a daemon",
			name);
	if (kind == KTR_NAME_IS_OTHER && access(name, F_OK) != 0 &&
	    errno == ENOENT)
		return open_missing(control, mode, error);
	return add_source(control, name, mode, error);
}

int control_open(struct control *control, const char *source, const char *tls,
		 enum control_mode mode, struct ktr_error *error)
{
	int result;

	*control = (struct control){ .name = source };
	result = source != NULL ? open_named(control, tls, mode, error)
				: open_local(control, mode, error);
	if (result != 0)
		control_close(control);
	return result;
}

int control_open_daemon(struct control *control, const char *source,
			const char *tls, struct ktr_error *error)
{
	*control = (struct control){ .name = source };
	return ktr_client_open(&control->client, source, tls, -1, error);
}

void control_close(struct control *control)
{
	ktr_client_close(control->client);
	while (control->source_count > 0)
		ktr_source_close(control->sources[--control->source_count]);
	control->client = NULL;
}

static char *printable_copy(const char *string)
{
	const size_t length = strlen(string);
	const size_t capacity = KTR_ESCAPE_GROWTH * length + 1;
	struct ktr_text copy = ktr_text_over(malloc(capacity), capacity);

	if (copy.data != NULL) {
		ktr_escape(&copy, string, length);
		ktr_text_string(&copy);
	}
	return copy.data;
}

static void setting_free(struct setting *setting)
{
	free(setting->source);
	free(setting->value);
	free(setting->old_value);
}

static int settings_add(struct settings *settings, enum ktr_tunable tunable,
			const char *source, const char *value,
			const char *old_value, uint32_t rules,
			struct ktr_error *error)
{
	struct setting setting = { tunable, printable_copy(source),
				   printable_copy(value),
				   printable_copy(old_value), rules };
	struct setting *items = NULL;

	if (setting.source && setting.value && setting.old_value)
		items = reallocarray(settings->items, settings->count + 1,
				     sizeof(*items));
	if (items == NULL) {
		setting_free(&setting);
		return ktr_fail_memory(error);
	}
	items[settings->count++] = setting;
	settings->items = items;
	return 0;
}

void settings_free(struct settings *settings)
{
	for (size_t i = 0; i < settings->count; i++)
		setting_free(&settings->items[i]);
	free(settings->items);
	*settings = (struct settings){ 0 };
}

/* With no source, the setting is the value that a program would start with. */
static int tune_source(struct ktr_source *source, enum ktr_tunable tunable,
		       const char *text, struct settings *settings,
		       struct ktr_error *error)
{
	struct ktr_tuned tuned;
	const int result =
		ktr_source_tune(source, tunable, text, &tuned, error);

	if (result != 0)
		return result;
	return settings_add(settings, tunable,
			    source != NULL ? ktr_source_path(source) : "",
			    tuned.value, tuned.old_value, tuned.rules, error);
}

/* Reads every tunable, and skips those that this kind of source lacks. */
static int read_source(struct ktr_source *source, struct settings *settings,
		       struct ktr_error *error)
{
	const size_t before = settings->count;
	int result = 0;

	for (enum ktr_tunable each = 0; ktr_tunable_exists(each); each++) {
		result = tune_source(source, each, NULL, settings, error);
		if (result != 0 && result != -EOPNOTSUPP)
			return result;
	}
	return settings->count > before ? 0 : result;
}

int settings_add_tuned(struct settings *settings, const Ktr__Pb__Tuned *tuned,
		       struct ktr_error *error)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < tuned->n_tunables; i++) {
		const Ktr__Pb__Tunable *one = tuned->tunables[i];
		const int found =
			ktr_tunable_find(one->name, strlen(one->name));

		if (found >= 0)
			result = settings_add(settings, found, one->source,
					      one->value, one->old_value,
					      one->rules, error);
	}
	return result;
}

/* `source` is one of the daemon's, or "" for all. */
static int tune_daemon(struct control *control, const char *source,
		       enum ktr_tunable tunable, const char *value,
		       struct settings *settings, struct ktr_error *error)
{
	Ktr__Pb__Tune request = KTR__PB__TUNE__INIT;
	const Ktr__Pb__Tuned *tuned;
	void *answer;
	int result;

	if (tunable != KTR_TUNABLES)
		request.name = (char *)ktr_tunable_name(tunable);
	if (value != NULL)
		request.value = (char *)value;
	request.source = (char *)source;
	request.set = value != NULL;
	result = ktr_client_call(control->client, &request.base,
				 KTR_FRAME_TUNED, &answer, error);
	if (result != 0)
		return result;
	tuned = answer;
	if (tuned->n_tunables == 0)
		result = ktr_fail(error, -ENODEV,
				  "%s: this ktrd has no source; tunables are "
				  "set on the host that records",
				  control->name);
	else
		result = settings_add_tuned(settings, tuned, error);
	ktr_message_free(answer);
	return result;
}

/*
 * Only the local daemon can change its tracefs instance. It is no failure if
 * there is no daemon, or it has no such source.
 */
static bool open_local_tracefs(const struct control *control,
			       struct control *daemon)
{
	struct settings mask = { 0 };
	struct ktr_error ignored;
	bool found;

	if (control->local.socket[0] == '\0' || ktr_tracefs_check(NULL) != 0 ||
	    control_open_daemon(daemon, control->local.socket, NULL,
				&ignored) != 0)
		return false;
	found = tune_daemon(daemon, KTR_TRACEFS_NAME, KTR_TUNE_MASK, NULL,
			    &mask, &ignored) == 0;
	settings_free(&mask);
	if (!found)
		control_close(daemon);
	return found;
}

static int tune_local_tracefs(const struct control *control,
			      enum ktr_tunable tunable, const char *value,
			      struct settings *settings,
			      struct ktr_error *error)
{
	struct settings before = { 0 };
	struct ktr_error ignored;
	struct control daemon;
	int result = 0;

	if (!open_local_tracefs(control, &daemon))
		return 0;
	/* It lacks most tunables. */
	if (tune_daemon(&daemon, KTR_TRACEFS_NAME, tunable, NULL, &before,
			&ignored) == 0)
		result = tune_daemon(&daemon, KTR_TRACEFS_NAME, tunable, value,
				     settings, error);
	settings_free(&before);
	control_close(&daemon);
	return result;
}

int control_tune(struct control *control, enum ktr_tunable tunable,
		 const char *value, struct settings *settings,
		 struct ktr_error *error)
{
	size_t i = 0;
	int result;

	if (control->client != NULL)
		return tune_daemon(control, "", tunable, value, settings,
				   error);
	/*
	 * Run once even with no source: sources[0] is NULL, for the defaults.
	 */
	do {
		struct ktr_source *source = control->sources[i];

		result = tunable == KTR_TUNABLES
				 ? read_source(source, settings, error)
				 : tune_source(source, tunable, value, settings,
					       error);
	} while (result == 0 && ++i < control->source_count);
	return result == 0 ? tune_local_tracefs(control, tunable, value,
						settings, error)
			   : result;
}

static struct ktr_sources sources_of(const struct control *control)
{
	return (struct ktr_sources){ control->sources, control->source_count };
}

int control_sites(struct control *control, const Ktr__Pb__Selector *selector,
		  Ktr__Pb__SiteList **list, struct ktr_error *error)
{
	Ktr__Pb__Sites request = KTR__PB__SITES__INIT;
	void *page;
	int result;

	*list = NULL;
	request.selector = (Ktr__Pb__Selector *)selector;
	if (control->client == NULL)
		return ktr_sources_sites(sources_of(control), &request,
					 SIZE_MAX, list, error);
	for (;;) {
		result = ktr_client_call(control->client, &request.base,
					 KTR_FRAME_SITE_LIST, &page, error);
		if (result == 0)
			result = ktr_site_list_append(list, page, error);
		if (result != 0 || !(*list)->more)
			return result;
		request.after = (*list)->sites[(*list)->n_sites - 1];
	}
}

static int switch_daemon(struct control *control, const char *source,
			 const Ktr__Pb__Rule *rule, Ktr__Pb__SiteList **list,
			 struct ktr_error *error)
{
	Ktr__Pb__Switch request = KTR__PB__SWITCH__INIT;
	void *answer;
	int result;

	request.rule = (Ktr__Pb__Rule *)rule;
	request.source = (char *)source;
	result = ktr_client_call(control->client, &request.base,
				 KTR_FRAME_SITE_LIST, &answer, error);
	*list = result == 0 ? answer : NULL;
	return result;
}

int control_switch(struct control *control, const Ktr__Pb__Rule *rule,
		   Ktr__Pb__SiteList **list, struct ktr_error *error)
{
	const Ktr__Pb__Selector *selector = rule->selector;
	Ktr__Pb__SiteList *of_tracefs;
	struct control daemon;
	bool changed;
	int result;

	if (control->client != NULL)
		return switch_daemon(control, "", rule, list, error);
	result = ktr_sources_switch(sources_of(control), rule, &changed, list,
				    error);
	if (result != 0 ||
	    (selector != NULL &&
	     (selector->file[0] != '\0' || selector->pid != 0)) ||
	    !open_local_tracefs(control, &daemon))
		return result;
	result = switch_daemon(&daemon, KTR_TRACEFS_NAME, rule, &of_tracefs,
			       error);
	ktr_message_free(of_tracefs);
	control_close(&daemon);
	return result;
}

int control_set_mask(struct ktr_source *source, const struct ktr_mask *mask,
		     struct ktr_error *error)
{
	return ktr_source_set(source, KTR_TUNE_MASK,
			      &(const union ktr_value){ .mask = *mask }, 0,
			      error);
}

static int log_daemon(struct control *control, const struct ktr_mask *classes,
		      const char *text, bool *recorded, struct ktr_error *error)
{
	Ktr__Pb__Log request = KTR__PB__LOG__INIT;
	char named[KTR_MASK_TEXT_BYTES];
	void *answer;
	int result;

	request.classes = classes->bits;
	request.named_classes = ktr_mask_named_field(classes, named);
	request.text = ktr_message_text(text);
	result = ktr_client_call(control->client, &request.base,
				 KTR_FRAME_LOGGED, &answer, error);
	if (result != 0)
		return result;
	*recorded = ((const Ktr__Pb__Logged *)answer)->recorded;
	ktr_message_free(answer);
	return 0;
}

int control_log(struct control *control, const struct ktr_mask *classes,
		const char *text, bool *recorded, struct ktr_error *error)
{
	int result = 0;

	*recorded = false;
	if (control->client != NULL)
		return log_daemon(control, classes, text, recorded, error);
	for (size_t i = 0; i < control->source_count; i++)
		if ((result == 0 || result == -EOPNOTSUPP) && !*recorded)
			result = ktr_source_log(control->sources[i], classes,
						text, recorded, error);
	return result;
}

int control_status(struct control *control, Ktr__Pb__Status **status,
		   struct ktr_error *error)
{
	const Ktr__Pb__StatusRequest request = KTR__PB__STATUS_REQUEST__INIT;
	void *answer;
	const int result = ktr_client_call(control->client, &request.base,
					   KTR_FRAME_STATUS, &answer, error);

	*status = result == 0 ? answer : NULL;
	return result;
}
