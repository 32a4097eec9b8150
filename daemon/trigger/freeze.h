/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A trigger with `freeze = yes` turns every class off when its window ends, so
 * that the rings keep what led up to the match. Only the event loop calls these
 * functions.
 */
#ifndef KTR_DAEMON_TRIGGER_FREEZE_H
#define KTR_DAEMON_TRIGGER_FREEZE_H

#include "daemon/config/config.h"
#include "daemon/input/inputs.h"

struct freeze;

/* Returns NULL without memory. freeze_free accepts NULL. */
struct freeze *freeze_new(struct event_base *base, const struct inputs *inputs);
void freeze_free(struct freeze *freeze);

/*
 * Plans a freeze for the end of the match's window, unless one is planned
 * already or the match came before the last one.
 */
void freeze_plan(struct freeze *freeze, const struct trigger *trigger,
		 int64_t match_ns);

/* Describes the last freeze in a status that already has its sources. */
void freeze_report(const struct freeze *freeze, Ktr__Pb__Status *status);

#endif
