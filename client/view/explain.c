/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The causes are tried from the most specific to the most general, using the
 * view's status and, for a live source, its class mask. A suggested command
 * repeats the user's --source and --tls, so that it can be pasted.
 */
#include "client/view/explain.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/control/control.h"
#include "kernel/core/mask.h"
#include "proto/ring/tune.h"
#include "proto/store/layout.h"
#include "proto/util/paths.h"
#include "proto/util/value.h"

#define HOSTS_NAMED 5

struct phrase {
	char text[512];
};

struct mask_phrase {
	char text[KTR_MASK_TEXT_BYTES];
};

static struct mask_phrase classes_of(const struct ktr_mask *mask)
{
	struct mask_phrase phrase;
	struct ktr_text out = ktr_text_over(phrase.text, sizeof(phrase.text));

	ktr_mask_print(mask, &out);
	ktr_text_string(&out);
	return phrase;
}

/* The mask that would also record `more`. */
static struct mask_phrase classes_with(struct ktr_mask mask,
				       const struct ktr_mask *more)
{
	return classes_of(ktr_mask_add(&mask, more) ? &mask : more);
}

/* The start of a command line for the same source. */
static struct phrase ktrctl_for(const struct invocation *call)
{
	const char *source = invocation_value(call, "source");
	const char *tls = invocation_value(call, "tls");
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "ktrctl%s%s%s%s",
		 source ? " -s " : "", source ? source : "",
		 tls ? " --tls " : "", tls ? tls : "");
	return phrase;
}

/* The classes that any of the live sources records. False if none answers. */
static bool find_mask(const struct invocation *call, struct ktr_mask *mask)
{
	struct settings settings = { 0 };
	struct control control;
	int result;

	*mask = (struct ktr_mask){ 0 };
	if (control_open(&control, call->source, call->tls, CONTROL_READ, NULL))
		return false;
	result = control_tune(&control, KTR_TUNE_MASK, NULL, &settings, NULL);
	for (size_t i = 0; i < settings.count; i++) {
		const struct ktr_mask one =
			ktr_mask_of_text(settings.items[i].value);

		(void)ktr_mask_add(mask, &one);
	}
	settings_free(&settings);
	control_close(&control);
	return result == 0;
}

/* A ktrd that has since stopped may have taken the events from the rings. */
static struct phrase stored_hint(const struct invocation *call,
				 const struct ktr_view_status *view_status)
{
	struct ktr_origin_name *origins = NULL;
	struct phrase phrase = { "" };
	char store[PATH_MAX];
	size_t count = 0;

	if (call->source == NULL &&
	    (view_status->kinds & KTR_VIEW_DAEMON) == 0 &&
	    ktr_default_store(store, sizeof(store), NULL) == 0 &&
	    ktr_layout_origins(store, &origins, &count, NULL) == 0 && count > 0)
		snprintf(phrase.text, sizeof(phrase.text),
			 "; for what ktrd stored earlier, add -s %.400s",
			 store);
	free(origins);
	return phrase;
}

static void explain_live(const struct invocation *call,
			 const struct ktr_view_status *view_status,
			 const struct ktr_mask *mask)
{
	const bool programs = (view_status->kinds & ~KTR_VIEW_DEVICE) != 0;

	if (ktr_mask_is_all(mask))
		command_warn("no events in %s, though every class is enabled; "
			     "%scheck '%s sysctl cpumask'%s",
			     view_status->name,
			     programs ? "run a traced program with the same "
					"KTR_DIR, and "
				      : "",
			     ktrctl_for(call).text,
			     stored_hint(call, view_status).text);
	else
		command_warn("no events in %s: the class mask is %s; run '%s "
			     "sysctl mask=all'%s%s",
			     view_status->name, classes_of(mask).text,
			     ktrctl_for(call).text,
			     programs ? ", or start the program with "
					"KTR_MASK=all"
				      : "",
			     stored_hint(call, view_status).text);
}

/* Warns, and returns true, if the classes asked for are not being recorded. */
static bool explain_classes(const struct invocation *call,
			    const struct ktr_view_status *view_status)
{
	const char *text = invocation_value(call, "class");
	struct ktr_error ignored;
	struct ktr_mask wanted, mask;

	if (text == NULL || view_status->kinds == KTR_VIEW_FILES ||
	    ktr_mask_parse(text, strlen(text), &wanted, KTR_WHY(&ignored)) !=
		    0 ||
	    (ktr_mask_gate(&wanted) & ~KTR_LOG) == 0 ||
	    !find_mask(call, &mask) || ktr_mask_gate(&mask) == 0 ||
	    ktr_mask_overlaps(&mask, &wanted))
		return false;
	command_warn("no event in %s matches: the class mask is %s; run '%s "
		     "sysctl mask=%s'",
		     view_status->name, classes_of(&mask).text,
		     ktrctl_for(call).text, classes_with(mask, &wanted).text);
	return true;
}

/* Warns, and returns true, if the filter passes none of the source's hosts. */
static bool explain_hosts(const struct ktr_view *view,
			  const struct ktr_filter *filter)
{
	struct phrase names;
	struct ktr_text out = ktr_text_over(names.text, sizeof(names.text));
	const char *origin;
	size_t count = 0;

	for (; (origin = ktr_view_origin(view, count)) != NULL; count++) {
		if (ktr_filter_origin(filter, origin))
			return false;
		if (count > HOSTS_NAMED)
			continue;
		ktr_text_add_string(&out, count > 0 ? ", " : "");
		ktr_text_add_string(&out, count < HOSTS_NAMED ? origin : "...");
	}
	if (count > 0)
		command_warn(
			"no host in %s matches; it has %s, so widen the filter",
			ktr_view_status(view)->name, ktr_text_string(&out));
	return count > 0;
}

void explain_empty(const struct invocation *call, const struct ktr_view *view,
		   const struct ktr_filter *filter)
{
	const struct ktr_view_status *view_status = ktr_view_status(view);
	const bool filtered = filter != NULL;
	const char *lines = invocation_value(call, "lines");
	const bool only_new = lines != NULL && strcmp(lines, "0") == 0;
	struct stat file;
	struct ktr_mask mask;

	if (filtered &&
	    (explain_hosts(view, filter) || explain_classes(call, view_status)))
		return;
	if (view_status->recorded == 0 &&
	    invocation_value(call, "windows") != NULL)
		command_warn("no windows in %s: no trigger has matched; "
			     "'ktrctl status' on its ktrd counts the matches",
			     view_status->name);
	else if (view_status->alq_hidden && !filtered)
		command_warn("no events in the rings of %s: they went to the "
			     "ALQ file; see '%s export', or set "
			     "debug.ktr.alq_enable=0",
			     view_status->name, ktrctl_for(call).text);
	else if (only_new && (view_status->kinds == KTR_VIEW_FILES ||
			      (view_status->recorded > 0 && !filtered)))
		command_warn("no new events in %s yet; '-n all' shows those "
			     "that it holds",
			     view_status->name);
	else if (view_status->recorded > 0 && filtered)
		command_warn("no event in %s matches; it recorded %" PRIu64
			     " from %s to %s, so widen the filter",
			     view_status->name, view_status->recorded,
			     ktr_time_text(view_status->first_ns).text,
			     ktr_time_text(view_status->last_ns).text);
	else if (view_status->recorded > 0)
		command_warn("no events in %s: the %" PRIu64 " recorded were "
			     "cleared, filtered or lost; see '%s status'",
			     view_status->name, view_status->recorded,
			     ktrctl_for(call).text);
	else if (view_status->kinds != KTR_VIEW_FILES && find_mask(call, &mask))
		explain_live(call, view_status, &mask);
	else if (call->source != NULL && stat(call->source, &file) == 0 &&
		 S_ISREG(file.st_mode))
		command_warn("no events in %s: nothing was recorded into it; "
			     "check the mask, and that the program was built "
			     "with <ktr/ktr.h>",
			     view_status->name);
	else
		command_warn("no events in %s: none has arrived; give the "
			     "recording ktrd a --mask, and see 'ktrctl status' "
			     "on its host",
			     view_status->name);
}

void explain_unrecorded(const struct invocation *call,
			const struct ktr_mask *classes)
{
	struct ktr_mask mask;

	if (find_mask(call, &mask) && ktr_mask_overlaps(&mask, classes))
		command_warn("not recorded: the CPU mask leaves this CPU out; "
			     "run '%s sysctl cpumask=all'",
			     ktrctl_for(call).text);
	else
		command_warn("not recorded: the class mask is %s; run '%s "
			     "sysctl mask=%s'",
			     classes_of(&mask).text, ktrctl_for(call).text,
			     classes_with(mask, classes).text);
}
