/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The conditions of --where, which compare an event's fields with constants, as
 * in fd==7 || !(peer=="a"). They test the recorded values, so no message has to
 * be formatted.
 */
#ifndef KTR_FILTER_CONDITION_H
#define KTR_FILTER_CONDITION_H

#include "proto/filter/field.h"
#include "proto/format/decoder.h"

#define KTR_CONDITION_PARTS_MAX 32  /* comparisons in one source */
#define KTR_CONDITION_DEPTH_MAX 16  /* of parentheses */
#define KTR_CONDITION_FIELDS_MAX 32 /* different ones, in all sources */

struct ktr_comparison;

/* A zeroed condition always holds. */
struct ktr_condition {
	struct ktr_comparison *parts;
	size_t count;
	size_t message_parts; /* comparisons that format the message */
	size_t field_count;
	struct ktr_field fields[KTR_CONDITION_FIELDS_MAX];
	bool ignore_case;
};

/* Where the events of one site have a condition's fields. */
struct ktr_condition_places {
	struct ktr_field_place of[KTR_CONDITION_FIELDS_MAX];
};

/*
 * Adds a source that must hold too, and must outlive the condition. A refusal
 * changes nothing. ktr-syntax(7) has the grammar.
 */
int ktr_condition_add(struct ktr_condition *condition, const char *source,
		      struct ktr_error *error);
void ktr_condition_clear(struct ktr_condition *condition);

/* In a condition, a site's own field hides a built-in of the same name. */
void ktr_condition_find(const struct ktr_condition *condition,
			enum ktr_writer writer,
			const struct ktr_site_info *site,
			struct ktr_condition_places *places);

/* A comparison is false if its field is absent, or is a number beside text. */
bool ktr_condition_holds(const struct ktr_condition *condition,
			 const struct ktr_condition_places *places,
			 const char *origin, const struct ktr_stream *stream,
			 const struct ktr_event *event);

/*
 * Tests every event of one of a batch's sites, and writes the results by row.
 * False, with nothing written, if the condition needs more than arguments.
 */
bool ktr_condition_test_rows(const struct ktr_condition *condition,
			     const struct ktr_condition_places *places,
			     const struct ktr_columns *columns, uint32_t site,
			     bool *holds);

#endif
