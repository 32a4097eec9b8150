/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions list and change the rules of a ring directory. The rules'
 * times are those of CLOCK_MONOTONIC.
 */
#ifndef KTR_RING_DIRECTORY_RULES_H
#define KTR_RING_DIRECTORY_RULES_H

#include <ktr/rule.h>

#include "proto/ring/source.h"

/* Gives the rules that are in force. */
int ktr_directory_rules(struct ktr_source *source, struct ktr_rules *rules,
			struct ktr_error *error);

/* Adds, renews or removes rules, as ktr_rules_apply does. */
int ktr_directory_switch(struct ktr_source *source, const struct ktr_rule *rule,
			 struct ktr_error *error);

#endif
