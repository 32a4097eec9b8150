/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The groups of `stats` and `top`, in bounded memory. The groups that were met
 * first are kept, each with all of its events, and the rest are added up as
 * one. One thread at a time may use an aggregate.
 */
#ifndef KTR_PROTO_QUERY_AGGREGATE_H
#define KTR_PROTO_QUERY_AGGREGATE_H

#include "proto/query/summary.h"
#include "proto/util/map.h"

#define KTR_GROUPS_MAX 65536
#define KTR_GROUPS_BYTES_MAX ((size_t)22 * 1024 * 1024)

struct ktr_group {
	struct ktr_map_key key; /* a hash */
	uint64_t events;
	uint64_t recent; /* those of them that count towards top's rate */
	struct ktr_summary numbers;
	char *label; /* any bytes, followed by a NUL */
	size_t label_bytes;
};

/* A zeroed aggregate is empty. */
struct ktr_aggregate {
	struct ktr_group *groups; /* oldest first; they never move */
	size_t count;
	struct ktr_group other;
	size_t bytes;	 /* that `groups` hold */
	bool full;	 /* no group will be added */
	uint32_t *slots; /* a hash table of indexes plus one */
	uint64_t multiplier;
};

void ktr_aggregate_free(struct ktr_aggregate *aggregate);

/* The group that takes this key's events, or NULL if it has yet to be added. */
struct ktr_group *ktr_aggregate_find(struct ktr_aggregate *aggregate,
				     struct ktr_map_key key);
/* Adds a group, or gives `other` if there is no room. NULL for -ENOMEM. */
struct ktr_group *ktr_aggregate_add(struct ktr_aggregate *aggregate,
				    struct ktr_map_key key, const void *label,
				    size_t label_bytes);

/*
 * Call this after adding to a group's numbers, with what ktr_summary_bytes()
 * gave before. It may merge the newest groups into `other`, and free them.
 * Fails with -ENOMEM.
 */
int ktr_aggregate_grew(struct ktr_aggregate *aggregate,
		       const struct ktr_group *group, size_t bytes_before);

#endif
