/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The rows are kept in a map while they are counted, and sorted at the end.
 */
#include "client/cmd/class_tally.h"

#include <stdlib.h>

void class_tally_add(struct class_tally *tally, struct ktr_slice classes,
		     uint64_t count, bool enabled)
{
	struct ktr_slice name;

	while (ktr_class_list_next(&classes, &name)) {
		const struct ktr_map_key key = ktr_map_key_add(
			(struct ktr_map_key){ 0 }, name.at, name.bytes);
		struct class_row *row = ktr_map_find(&tally->rows, key);

		if (row == NULL && ktr_class_name_is_own(name)) {
			row = ktr_map_get(&tally->rows, key);
			if (row != NULL)
				row->name = ktr_class_name_of(name);
			tally->incomplete |= row == NULL;
		}
		if (row != NULL) {
			row->count += count;
			row->enabled += enabled ? count : 0;
		}
	}
}

static int compare_rows(const void *a, const void *b)
{
	return strcmp(((const struct class_row *)a)->name.text,
		      ((const struct class_row *)b)->name.text);
}

bool class_tally_finish(struct class_tally *tally,
			void (*visit)(void *context,
				      const struct class_row *row),
			void *context)
{
	struct class_row *sorted =
		calloc(tally->rows.count + 1, sizeof(*sorted));
	const bool whole = sorted != NULL && !tally->incomplete;
	struct class_row *row = NULL;
	size_t count = 0;

	while (whole && (row = ktr_map_next(&tally->rows, row)) != NULL)
		sorted[count++] = *row;
	if (whole)
		qsort(sorted, count, sizeof(*sorted), compare_rows);
	for (size_t i = 0; i < count; i++)
		visit(context, &sorted[i]);
	free(sorted);
	ktr_map_clear(&tally->rows);
	return whole;
}
