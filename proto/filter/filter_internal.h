/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The inside of a filter, which filter.c builds and filter_match.c applies.
 */
#ifndef KTR_FILTER_FILTER_INTERNAL_H
#define KTR_FILTER_FILTER_INTERNAL_H

#include "kernel/core/cpumask.h"
#include "kernel/core/mask.h"
#include "proto/filter/condition.h"
#include "proto/filter/filter.h"
#include "proto/filter/pattern.h"

enum key {
	KEY_CLASS,
	KEY_CPU,
	KEY_HOST,
	KEY_PID,
	KEY_SITE,
	KEY_GREP,
	KEY_WHERE,
	KEY_SINCE,
	KEY_UNTIL,
	KEY_AROUND,
	KEY_BOOT,
	KEY_TID,
	KEY_COMM,
	KEY_IGNORE_CASE,
	KEY_EACH_SITE, /* not for users, and so the last */
	KEYS,
};

/* A pair, and what its key needs to test it. */
struct term {
	enum key key;
	char *value;
	char *globs;   /* host, comm, site and boot: each ends with a NUL */
	uint64_t *ids; /* pid and tid */
	size_t count;  /* of globs or ids */
	uint32_t line;
	bool plain; /* site: there is no wildcard */
	struct ktr_pattern *pattern;
};

struct ktr_filter {
	uint32_t keys; /* a bit for each that has a term */
	struct ktr_mask classes;
	uint64_t class_contents; /* see ktr_contents_mask_bits */
	struct ktr_cpumask cpus;
	int64_t since_ns;
	int64_t until_ns;
	bool abandoned; /* atomic */
	bool ignore_case;
	struct ktr_condition condition; /* of every `where` */
	size_t count;
	struct term terms[KTR_FILTER_PAIRS_MAX];
};

#endif
