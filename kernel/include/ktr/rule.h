/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A rule switches some sites on or off, whatever the mask says. Each live
 * source has one list of them. These structures have no pointers, because they
 * lie in a ring directory's control file and pass through /dev/ktr.
 */
#ifndef KTR_RULE_H
#define KTR_RULE_H

#include <ktr/mask.h>

#define KTR_RULES_MAX 32
#define KTR_RULE_FILE_BYTES 256

/* A list holds only the first two. The others ask for a change of the list. */
enum ktr_rule_action {
	KTR_RULE_OFF = 0,
	KTR_RULE_ON = 1,
	KTR_RULE_REMOVE = 2, /* the rule that has this tag */
	KTR_RULE_REMOVE_ALL = 3,
	KTR_RULE_REMOVE_CLASSES = 4, /* those with no file, line, pid or tag */
};

struct ktr_rule {
	uint32_t action; /* enum ktr_rule_action */
	uint32_t line;	 /* 0 for any */
	uint32_t pid;	 /* 0 for any */
	uint32_t padding;
	uint64_t tag; /* 0, or a random number by which to renew or remove it */
	uint64_t duration_ns; /* from made_ns; 0 if it has no end */
	uint64_t made_ns;     /* the source sets it, from its monotonic clock */
	char file[KTR_RULE_FILE_BYTES]; /* a glob and a NUL; empty for any */
	struct ktr_mask classes;
};

struct ktr_rules {
	uint32_t count;
	uint32_t padding;
	struct ktr_rule rules[KTR_RULES_MAX]; /* the oldest is first */
};

#endif
