/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A POSIX extended regular expression whose cost is bounded, since a remote
 * reader chooses it. Back-references are refused; \d stands for a digit.
 */
#ifndef KTR_FILTER_PATTERN_H
#define KTR_FILTER_PATTERN_H

#include <stdbool.h>
#include <stddef.h>

#include "proto/util/error.h"

/* Elements, with repetitions written out. */
#define KTR_PATTERN_WEIGHT_MAX 256
/* ^, $, \b and the like, counted in the same way. */
#define KTR_PATTERN_ANCHORS_MAX 8
/* Alternatives and optional parts, in an expression that has anchors. */
#define KTR_PATTERN_FORKS_MAX 32
#define KTR_PATTERN_DEPTH_MAX 8 /* of parentheses */

struct ktr_pattern;

int ktr_pattern_new(struct ktr_pattern **pattern, const char *source,
		    bool ignore_case, struct ktr_error *error);
void ktr_pattern_free(struct ktr_pattern *pattern);

/* The text must end with its only NUL. Any thread may search a pattern. */
bool ktr_pattern_found(struct ktr_pattern *pattern, const char *text,
		       size_t bytes);

#endif
