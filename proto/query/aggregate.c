/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Once one group has been turned away or merged, no other is added. A group
 * that is kept has therefore missed none of its events.
 */
#include "proto/query/aggregate.h"

#include <stdlib.h>
#include <string.h>

/* The map's entry, and what malloc() adds to each of a group's blocks. */
#define GROUP_OVERHEAD_BYTES 112

/* A label counts twice, so that the rows of all groups fit in an answer. */
static size_t group_bytes(size_t label_bytes)
{
	return sizeof(struct ktr_group) + GROUP_OVERHEAD_BYTES +
	       2 * label_bytes;
}

void ktr_aggregate_init(struct ktr_aggregate *aggregate)
{
	*aggregate = (struct ktr_aggregate){
		.groups.record_bytes = sizeof(struct ktr_group),
	};
}

static void remove_group(struct ktr_aggregate *aggregate,
			 struct ktr_group *group)
{
	aggregate->bytes -= group_bytes(group->label_bytes) +
			    ktr_summary_bytes(&group->numbers);
	ktr_summary_free(&group->numbers);
	free(group->label);
	ktr_map_remove(&aggregate->groups, group);
}

void ktr_aggregate_free(struct ktr_aggregate *aggregate)
{
	while (aggregate->groups.count > 0)
		remove_group(aggregate, ktr_map_next(&aggregate->groups, NULL));
	ktr_summary_free(&aggregate->other.numbers);
}

struct ktr_group *ktr_aggregate_find(struct ktr_aggregate *aggregate,
				     struct ktr_map_key key)
{
	struct ktr_group *group = ktr_map_find(&aggregate->groups, key);

	return group == NULL && aggregate->full ? &aggregate->other : group;
}

struct ktr_group *ktr_aggregate_add(struct ktr_aggregate *aggregate,
				    struct ktr_map_key key, const void *label,
				    size_t label_bytes)
{
	const size_t bytes = aggregate->bytes + group_bytes(label_bytes);
	struct ktr_group *group;
	char *copy;

	if (aggregate->groups.count == KTR_GROUPS_MAX ||
	    bytes > KTR_GROUPS_BYTES_MAX) {
		aggregate->full = true;
		return &aggregate->other;
	}
	copy = calloc(1, label_bytes + 1);
	group = copy != NULL ? ktr_map_get(&aggregate->groups, key) : NULL;
	if (group == NULL) {
		free(copy);
		return NULL;
	}
	group->label = memcpy(copy, label, label_bytes);
	group->label_bytes = label_bytes;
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
		struct ktr_group *newest =
			ktr_map_next(&aggregate->groups, NULL);

		aggregate->full = true;
		aggregate->other.events += newest->events;
		if (ktr_summary_merge(&aggregate->other.numbers,
				      &newest->numbers) != 0)
			return -ENOMEM;
		remove_group(aggregate, newest);
	}
	return 0;
}
