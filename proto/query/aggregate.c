/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Once one group has been turned away or merged, no other is added. A group
 * that is kept has therefore missed none of its events.
 */
#include "proto/query/aggregate.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "kernel/user/now.h"

#define SLOT_BITS 18
#define SLOTS ((size_t)1 << SLOT_BITS)
/* A group's slots, and what malloc() adds to each of its blocks. */
#define GROUP_OVERHEAD_BYTES 64

/* A label counts twice, so that the rows of all groups fit in an answer. */
static size_t group_bytes(size_t label_bytes)
{
	return sizeof(struct ktr_group) + GROUP_OVERHEAD_BYTES +
	       2 * label_bytes;
}

/* The slot that leads to this key's group, or the empty one that would. */
static uint32_t *slot_of(const struct ktr_aggregate *aggregate,
			 struct ktr_map_key key)
{
	size_t at = (size_t)((key.words[0] ^ key.words[1]) *
				     aggregate->multiplier >>
			     (64 - SLOT_BITS));

	while (aggregate->slots[at] != 0 &&
	       memcmp(&aggregate->groups[aggregate->slots[at] - 1].key, &key,
		      sizeof(key)) != 0)
		at = (at + 1) % SLOTS;
	return &aggregate->slots[at];
}

/* No other group was placed beyond the newest, so its slot is just cleared. */
static void remove_newest(struct ktr_aggregate *aggregate)
{
	struct ktr_group *group = &aggregate->groups[--aggregate->count];

	*slot_of(aggregate, group->key) = 0;
	aggregate->bytes -= group_bytes(group->label_bytes) +
			    ktr_summary_bytes(&group->numbers);
	ktr_summary_free(&group->numbers);
	free(group->label);
}

void ktr_aggregate_free(struct ktr_aggregate *aggregate)
{
	while (aggregate->count > 0)
		remove_newest(aggregate);
	ktr_summary_free(&aggregate->other.numbers);
	free(aggregate->groups);
	free(aggregate->slots);
}

struct ktr_group *ktr_aggregate_find(struct ktr_aggregate *aggregate,
				     struct ktr_map_key key)
{
	const uint32_t slot =
		aggregate->count > 0 ? *slot_of(aggregate, key) : 0;

	if (slot != 0)
		return &aggregate->groups[slot - 1];
	return aggregate->full ? &aggregate->other : NULL;
}

/* The tables take memory only as their pages are touched. */
static bool make_tables(struct ktr_aggregate *aggregate)
{
	if (aggregate->slots == NULL) {
		/* Traced values could otherwise be chosen to collide. */
		aggregate->multiplier =
			(uint64_t)ktr_os_time_ns(CLOCK_MONOTONIC) *
				0x9e3779b97f4a7c15 |
			1;
		aggregate->slots = calloc(SLOTS, sizeof(*aggregate->slots));
	}
	if (aggregate->groups == NULL)
		aggregate->groups =
			malloc(KTR_GROUPS_MAX * sizeof(*aggregate->groups));
	return aggregate->slots != NULL && aggregate->groups != NULL;
}

struct ktr_group *ktr_aggregate_add(struct ktr_aggregate *aggregate,
				    struct ktr_map_key key, const void *label,
				    size_t label_bytes)
{
	const size_t bytes = aggregate->bytes + group_bytes(label_bytes);
	struct ktr_group *group;
	char *copy;

	if (aggregate->count == KTR_GROUPS_MAX ||
	    bytes > KTR_GROUPS_BYTES_MAX) {
		aggregate->full = true;
		return &aggregate->other;
	}
	copy = make_tables(aggregate) ? calloc(1, label_bytes + 1) : NULL;
	if (copy == NULL)
		return NULL;
	group = &aggregate->groups[aggregate->count++];
	*group = (struct ktr_group){ .key = key,
				     .label = memcpy(copy, label, label_bytes),
				     .label_bytes = label_bytes };
	*slot_of(aggregate, key) = (uint32_t)aggregate->count;
	aggregate->bytes = bytes;
	return group;
}

int ktr_aggregate_grew(struct ktr_aggregate *aggregate,
		       const struct ktr_group *group, size_t bytes_before)
{
	if (group != &aggregate->other)
		aggregate->bytes +=
			ktr_summary_bytes(&group->numbers) - bytes_before;
	while (aggregate->bytes > KTR_GROUPS_BYTES_MAX) {
		const struct ktr_group *newest =
			&aggregate->groups[aggregate->count - 1];

		aggregate->full = true;
		aggregate->other.events += newest->events;
		if (ktr_summary_merge(&aggregate->other.numbers,
				      &newest->numbers) != 0)
			return -ENOMEM;
		remove_newest(aggregate);
	}
	return 0;
}
