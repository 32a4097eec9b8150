/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A freeze empties the mask of each local source. The user thaws the rings by
 * setting a mask again, so nothing here has to be undone.
 */
#include "daemon/trigger/freeze.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "kernel/core/mask.h"
#include "kernel/user/now.h"
#include "proto/net/timing.h"
#include "proto/ring/switch.h"
#include "proto/util/value.h"

struct freeze {
	const struct inputs *inputs;
	struct event *timer;
	char trigger[TRIGGER_NAME_BYTES];
	int64_t frozen_ns;
	int64_t frozen_ms;	 /* the same moment, on the monotonic clock */
	struct ktr_error report; /* describes the last freeze, if any */
};

/*
 * A tail would make its rule again if that were removed. So a newer rule
 * overrides them all, and the mask that thaws the rings ends that one.
 */
static int freeze_source(struct ktr_source *source, struct ktr_mask *before,
			 struct ktr_error *error)
{
	const struct ktr_rule off = { .action = KTR_RULE_OFF,
				      .classes.bits = KTR_ALL };
	const union ktr_value none = { .mask = { 0 } };
	struct ktr_rules rules;
	uint64_t now_ns;
	uint32_t others;
	int status = ktr_source_mask_in_force(source, before, &others, error);

	if (status == 0)
		status = ktr_source_set(source, KTR_TUNE_MASK, &none, 0, error);
	if (status == 0)
		status = ktr_source_rules(source, &rules, &now_ns, error);
	return status != 0 || rules.count == 0
		       ? status
		       : ktr_source_switch(source, &off, error);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct freeze *freeze = context;
	char buffer[KTR_MASK_TEXT_BYTES];
	struct ktr_text mask = ktr_text_over(buffer, sizeof(buffer));
	struct ktr_source *handle;
	struct ktr_mask classes = { 0 };

	(void)fd;
	(void)what;
	for (size_t i = 0; (handle = inputs_source(freeze->inputs, i)) != NULL;
	     i++) {
		struct ktr_mask before = { 0 };
		struct ktr_error error;

		if (freeze_source(handle, &before, &error) != 0)
			log_error("trigger %s cannot freeze: %s",
				  freeze->trigger, error.text);
		(void)ktr_mask_add(&classes, &before);
	}
	freeze->frozen_ns = ktr_time_now();
	freeze->frozen_ms = ktr_os_now_ms();
	if (ktr_mask_gate(&classes) == 0)
		classes.bits = KTR_ALL;
	ktr_mask_print(&classes, &mask);
	ktr_fail(&freeze->report, 0,
		 "trigger %s froze the rings at %s; 'ktrctl sysctl mask=%s' "
		 "thaws them",
		 freeze->trigger, ktr_time_text(freeze->frozen_ns).text,
		 ktr_text_string(&mask));
	log_warning("%s", freeze->report.text);
}

struct freeze *freeze_new(struct event_base *base, const struct inputs *inputs)
{
	struct freeze *freeze = calloc(1, sizeof(*freeze));

	if (freeze == NULL)
		return NULL;
	freeze->inputs = inputs;
	freeze->timer = evtimer_new(base, on_timer, freeze);
	if (freeze->timer != NULL)
		return freeze;
	free(freeze);
	return NULL;
}

void freeze_free(struct freeze *freeze)
{
	if (freeze != NULL)
		ktr_loop_event_free(freeze->timer);
	free(freeze);
}

/* True for a match from before the last freeze, even across a clock's step. */
static bool precedes_freeze(const struct freeze *freeze, int64_t match_ns)
{
	return match_ns <= freeze->frozen_ns &&
	       (ktr_time_now() - match_ns) / KTR_NS_PER_MS + 1 >=
		       ktr_os_now_ms() - freeze->frozen_ms;
}

void freeze_plan(struct freeze *freeze, const struct trigger *trigger,
		 int64_t match_ns)
{
	int64_t wait_ns;

	if (precedes_freeze(freeze, match_ns) ||
	    evtimer_pending(freeze->timer, NULL))
		return;
	wait_ns = match_ns - ktr_time_now();
	wait_ns = (wait_ns < 0 ? wait_ns : 0) + trigger->after_ns;
	memcpy(freeze->trigger, trigger->name, sizeof(freeze->trigger));
	ktr_timer_start(
		freeze->timer,
		wait_ns > 0 ? (unsigned int)(wait_ns / KTR_NS_PER_MS) + 1 : 0);
}

/* The last freeze matters only while a local source records nothing. */
void freeze_report(const struct freeze *freeze, Ktr__Pb__Status *status)
{
	for (size_t i = 0; i < status->n_sources; i++)
		if (!status->sources[i]->remote &&
		    status->sources[i]->mask == 0 &&
		    status->sources[i]->named_mask[0] == '\0')
			status->frozen = ktr_message_text(freeze->report.text);
}
