/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions read and set a source's tunables as text. "ktrctl sysctl" and
 * ktrd's answer to a Tune request both use them, so that they accept and print
 * the same.
 */
#ifndef KTR_RING_TUNE_H
#define KTR_RING_TUNE_H

#include "kernel/core/cpumask.h"
#include "kernel/core/tunable.h"
#include "proto/ring/source.h"

#define KTR_TUNE_TEXT_BYTES KTR_MASK_TEXT_BYTES /* the longest kind */

struct ktr_tuned {
	char value[KTR_TUNE_TEXT_BYTES];
	char old_value[KTR_TUNE_TEXT_BYTES]; /* "" unless it was set */
	uint32_t rules; /* of the mask: those in force that it does not show */
};

/*
 * Sets the tunable to `text`, or only reads it if `text` is NULL, and fills
 * *tuned. With a NULL `source`, which cannot be set, it reads the value that a
 * program would start with. Fails with -EOPNOTSUPP if the source lacks the
 * tunable.
 */
int ktr_source_tune(struct ktr_source *source, enum ktr_tunable tunable,
		    const char *text, struct ktr_tuned *tuned,
		    struct ktr_error *error);

/* Parses a value, so that a caller can refuse it before any source changes. */
int ktr_tune_parse(enum ktr_tunable tunable, const char *text,
		   union ktr_value *value, struct ktr_error *error);

/* Reads a mask that a source or a daemon has printed. Any other text is none.
 */
struct ktr_mask ktr_mask_of_text(const char *text);

/*
 * A message has a mask as its bits and, if it names own classes, also as text.
 * These functions make that text, and read the two fields back.
 */
char *ktr_mask_named_field(const struct ktr_mask *mask,
			   char buffer[KTR_MASK_TEXT_BYTES]);
struct ktr_mask ktr_mask_of_fields(uint64_t bits, const char *named);

#endif
