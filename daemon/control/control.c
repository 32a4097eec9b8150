/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each handler checks the caller's rights, then the request, and then acts on
 * every input that has tunables.
 */
#include "daemon/control/control.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/control/audit.h"
#include "daemon/control/rights.h"
#include "proto/net/timing.h"
#include "proto/ring/switch.h"
#include "proto/ring/tune.h"
#include "proto/util/value.h"

#define TUNED_MAX (CONFIG_LIST_MAX * KTR_TUNABLES)

/* The answer to a Tune. Each element of `list` is an allocated tuned_entry. */
struct tuned {
	Ktr__Pb__Tuned message;
	Ktr__Pb__Tunable *list[TUNED_MAX];
};

struct tuned_entry {
	Ktr__Pb__Tunable message; /* first, so that `list` can free the entry */
	struct ktr_tuned text;
};

static int require_admin(const struct control *control,
			 const struct ktr_peer *caller, const char *action,
			 struct ktr_error *error)
{
	return rights_require_host(control->config, caller, KTR_ROLE_ADMIN,
				   control->name, action, error);
}

/* To one who may not see this host, the daemon is a collector with no source.
 */
static int require_reader(const struct control *control,
			  const struct ktr_peer *caller, const char *action,
			  struct ktr_error *error)
{
	if (rights_cover_host(control->config, caller, RIGHTS_TO_READ,
			      control->name))
		return 0;
	if (rights_require(control->config, caller, RIGHTS_TO_READ, action,
			   error) != 0)
		return -EACCES;
	return ktr_fail(error, -EINVAL,
			"%s has no source that you may see; name one of your "
			"hosts with --host",
			control->name);
}

static int no_source(const struct control *control, const char *path,
		     struct ktr_error *error)
{
	if (path[0] != '\0')
		return ktr_fail(error, -EINVAL,
				"%s does not read %s; ktrctl status lists its "
				"sources",
				control->name, path);
	return ktr_fail(error, -EINVAL,
			"%s has no source of its own; give --host to reach its "
			"senders, or ask the daemon of the host that records",
			control->name);
}

/*
 * Adds one source's tunable to the answer, setting it unless `value` is NULL.
 */
static int tuned_add(struct tuned *tuned, struct ktr_source *source,
		     enum ktr_tunable tunable, const char *value,
		     struct ktr_error *error)
{
	struct tuned_entry *entry = calloc(1, sizeof(*entry));
	int status;

	if (entry == NULL)
		return ktr_fail_memory(error);
	status = ktr_source_tune(source, tunable, value, &entry->text, error);
	if (status != 0) {
		free(entry);
		return status;
	}
	ktr__pb__tunable__init(&entry->message);
	entry->message.source = (char *)ktr_source_path(source);
	entry->message.name = (char *)ktr_tunable_name(tunable);
	entry->message.value = entry->text.value;
	entry->message.old_value = entry->text.old_value;
	entry->message.rules = entry->text.rules;
	tuned->list[tuned->message.n_tunables++] = &entry->message;
	return 0;
}

/*
 * Checks the right and the value before any source is changed. alq_file names a
 * file that the kernel will write, so being an admin is not enough for it.
 */
static int tune_check(const struct control *control,
		      const struct ktr_peer *caller, const Ktr__Pb__Tune *tune,
		      enum ktr_tunable tunable, struct ktr_error *error)
{
	union ktr_value value = { 0 };
	const int status =
		require_admin(control, caller, "set tunables", error);

	if (status != 0)
		return status;
	if (tunable == KTR_TUNE_ALQ_FILE &&
	    !rights_is_owner(caller, control->starter))
		return ktr_fail(
			error, -EACCES,
			"debug.ktr.alq_file can be set only on the host "
			"itself, by root or whoever started the daemon");
	if (!ktr_tunable_writable(tunable))
		return ktr_fail(error, -EINVAL, "debug.ktr.%s is read-only",
				ktr_tunable_name(tunable));
	return ktr_tune_parse(tunable, tune->value, &value, error) != 0
		       ? -EINVAL
		       : 0;
}

static int tune_apply(const struct control *control,
		      const struct ktr_peer *caller, const Ktr__Pb__Tune *tune,
		      struct tuned *tuned, struct ktr_error *error)
{
	const bool all = tune->name[0] == '\0' && !tune->set;
	const int tunable = ktr_tunable_find(tune->name, strlen(tune->name));
	struct ktr_source *source;
	int status = 0, lacking = 0;

	if (!all && tunable < 0)
		return ktr_fail(error, -EINVAL,
				"there is no tunable '%.60s'; ktrctl sysctl "
				"lists them",
				tune->name);
	if (tune->set)
		status = tune_check(control, caller, tune, tunable, error);
	else
		status =
			require_reader(control, caller, "read tunables", error);
	for (size_t i = 0;
	     status == 0 && (source = inputs_source(control->inputs, i)); i++) {
		if (tune->source[0] != '\0' &&
		    strcmp(tune->source, ktr_source_path(source)) != 0)
			continue;
		if (!all)
			status = tuned_add(tuned, source, tunable,
					   tune->set ? tune->value : NULL,
					   error);
		/* The answer leaves out the tunables that a source lacks. */
		if (status == -EOPNOTSUPP) {
			lacking = status;
			status = 0;
		}
		for (int each = 0; all && each < KTR_TUNABLES; each++)
			(void)tuned_add(tuned, source, each, NULL, error);
	}
	if (status == 0 && tuned->message.n_tunables == 0)
		return lacking != 0 ? lacking
				    : no_source(control, tune->source, error);
	return status;
}

void control_tune(const struct control *control, const struct ktr_peer *caller,
		  const Ktr__Pb__Tune *tune, const struct control_reply *reply)
{
	struct tuned tuned = { .message = KTR__PB__TUNED__INIT };
	struct ktr_error error;
	const int status = tune_apply(control, caller, tune, &tuned, &error);

	tuned.message.tunables = tuned.list;
	/* Some sources may have changed before one failed. */
	if (tune->set && tuned.message.n_tunables > 0) {
		struct ktr_error change;

		(void)ktr_fail(&change, 0, "sysctl %s=%s", tuned.list[0]->name,
			       tune->value);
		audit_record(control->context, caller, change.text);
	}
	reply->send(reply->context, status, &tuned.message.base, &error);
	if (status == 0 && tune->set &&
	    ktr_tunable_find(tune->name, strlen(tune->name)) == KTR_TUNE_MASK)
		inputs_log_warnings(control->inputs);
	for (size_t i = 0; i < tuned.message.n_tunables; i++)
		free(tuned.list[i]);
}

/*
 * Records a marker in the first source whose masks accept it. It succeeds if
 * any source could be asked, whether or not the marker was recorded.
 */
static int marker_record(const struct control *control, const Ktr__Pb__Log *log,
			 bool *recorded, struct ktr_error *error)
{
	/* Keep one byte over the limit, so that long text looks long. */
	char text[KTR_STRING_MAX + 2] = "";
	const struct ktr_mask classes =
		ktr_mask_of_fields(log->classes, log->named_classes);
	struct ktr_source *source;
	int result = no_source(control, "", error);

	if (log->text.len > 0)
		memcpy(text, log->text.data,
		       log->text.len < sizeof(text) ? log->text.len
						    : sizeof(text) - 1);
	for (size_t i = 0;
	     !*recorded && (source = inputs_source(control->inputs, i)); i++) {
		const int status =
			ktr_source_log(source, &classes, text, recorded, error);

		if (result != 0)
			result = status;
	}
	return result;
}

void control_log(const struct control *control, const struct ktr_peer *caller,
		 const Ktr__Pb__Log *log, const struct control_reply *reply)
{
	Ktr__Pb__Logged logged = KTR__PB__LOGGED__INIT;
	struct ktr_error error;
	bool recorded = false;
	int status = require_admin(control, caller, "record markers", &error);

	if (status == 0)
		status = marker_record(control, log, &recorded, &error);
	logged.recorded = recorded;
	reply->send(reply->context, status, &logged.base, &error);
}

/* Finds the source with this path, or all of them for "". */
static int sources_find(const struct control *control, const char *path,
			struct ktr_source *list[CONFIG_LIST_MAX],
			struct ktr_sources *sources, struct ktr_error *error)
{
	struct ktr_source *source;

	*sources = (struct ktr_sources){ .list = list };
	for (size_t i = 0; (source = inputs_source(control->inputs, i)); i++)
		if (path[0] == '\0' ||
		    strcmp(path, ktr_source_path(source)) == 0)
			list[sources->count++] = source;
	return sources->count > 0 ? 0 : no_source(control, path, error);
}

void control_sites(const struct control *control, const struct ktr_peer *caller,
		   const Ktr__Pb__Sites *sites,
		   const struct control_reply *reply)
{
	struct ktr_source *list[CONFIG_LIST_MAX];
	Ktr__Pb__SiteList *answer = NULL;
	struct ktr_sources sources;
	struct ktr_error error;
	int status = require_reader(control, caller, "list sites", &error);

	if (status == 0)
		status = sources_find(control, "", list, &sources, &error);
	if (status == 0)
		status = ktr_sources_sites(sources, sites, KTR_SITES_PAGE_BYTES,
					   &answer, &error);
	reply->send(reply->context, status, (ProtobufCMessage *)answer, &error);
	ktr_message_free(answer);
}

/*
 * Rings end their own timed rules. Those of tracefs end when they are next
 * read, so this reads them at each deadline.
 */
static void rule_timer_cb(evutil_socket_t fd, short what, void *context)
{
	const struct control *control = context;
	uint64_t wait_ms = UINT64_MAX, now_ns, left_ns;
	struct ktr_source *source;
	struct ktr_rules rules;
	struct ktr_error error;

	(void)fd;
	(void)what;
	for (size_t i = 0; (source = inputs_source(control->inputs, i)); i++) {
		if (ktr_source_kind(source) != KTR_SOURCE_NONE)
			continue;
		if (ktr_source_rules(source, &rules, &now_ns, &error) != 0)
			log_error("cannot end a rule: %s", error.text);
		left_ns = ktr_rules_next_end(&rules, now_ns);
		if (left_ns != UINT64_MAX &&
		    (left_ns - now_ns) / KTR_NS_PER_MS < wait_ms)
			wait_ms = (left_ns - now_ns) / KTR_NS_PER_MS;
	}
	if (wait_ms != UINT64_MAX)
		(void)ktr_timer_start(control->rule_timer,
				      wait_ms < INT_MAX
					      ? (unsigned int)wait_ms + 1
					      : INT_MAX);
}

static void record_rule(const struct control *control,
			const struct ktr_peer *caller,
			const Ktr__Pb__Rule *rule)
{
	char buffer[KTR_RULE_TEXT_BYTES];
	struct ktr_text change = ktr_text_over(buffer, sizeof(buffer));

	if (rule->action == KTR__PB__RULE__ACTION__REMOVE)
		ktr_text_add_string(&change, "end of ");
	ktr_rule_print(rule, &change);
	if (rule->duration_ns != 0 && rule->tag == 0) {
		ktr_text_add_string(&change, " --for ");
		ktr_text_add_string(
			&change,
			ktr_duration_text((int64_t)rule->duration_ns).text);
	}
	audit_record(control->context, caller, ktr_text_string(&change));
}

void control_switch(struct control *control, const struct ktr_peer *caller,
		    const Ktr__Pb__Switch *request,
		    const struct control_reply *reply)
{
	const bool of_tail = request->rule != NULL && request->rule->tag != 0;
	struct ktr_source *list[CONFIG_LIST_MAX];
	Ktr__Pb__SiteList *answer = NULL;
	struct ktr_sources sources;
	struct ktr_error error;
	bool changed = false;
	int status = require_admin(control, caller,
				   of_tail ? "enable classes" : "switch sites",
				   &error);

	if (status == 0)
		status = sources_find(control, request->source, list, &sources,
				      &error);
	if (status == 0 && control->rule_timer == NULL)
		control->rule_timer = evtimer_new(control->context->base,
						  rule_timer_cb, control);
	if (status == 0 && control->rule_timer == NULL)
		status = ktr_fail_memory(&error);
	if (status == 0) {
		status = ktr_sources_switch(sources, request->rule, &changed,
					    &answer, &error);
		rule_timer_cb(-1, 0, control);
	}
	if (changed && request->rule != NULL)
		record_rule(control, caller, request->rule);
	reply->send(reply->context, status, (ProtobufCMessage *)answer, &error);
	ktr_message_free(answer);
}

void control_clear(struct control *control)
{
	if (control->rule_timer != NULL)
		event_free(control->rule_timer);
	control->rule_timer = NULL;
}
