/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The contents say roughly what a batch, or a span of a segment, holds, so that
 * a reader can pass over it without decoding it. They may claim too much, but
 * never too little. docs/internals/file-format.md gives the hashes.
 */
#ifndef KTR_FORMAT_CONTENTS_H
#define KTR_FORMAT_CONTENTS_H

#include "kernel/core/mask.h"

/* These are Bloom filters, but for built-in classes. Zeros hold nothing. */
struct ktr_contents {
	uint64_t classes;
	uint64_t files; /* the parts of the sites' paths */
	uint64_t lines;
	uint64_t pids;
};

#define KTR_CONTENTS_UNKNOWN                                        \
	((struct ktr_contents){ UINT64_MAX, UINT64_MAX, UINT64_MAX, \
				UINT64_MAX })

/* The parts of a path that `files` knows. One that it lacks is empty. */
struct ktr_path_parts {
	struct ktr_slice directory; /* the last one, with its slash */
	struct ktr_slice name;
	struct ktr_slice system; /* the name up to and with its first colon */
};

struct ktr_path_parts ktr_path_parts(const char *path, size_t bytes);

/* The bits that a part of a path, or a line or a pid, sets in its filter. */
uint64_t ktr_contents_text_bits(struct ktr_slice text);
uint64_t ktr_contents_number_bits(uint32_t number);
/* A site that the mask takes has set one of these bits in `classes`. */
uint64_t ktr_contents_mask_bits(const struct ktr_mask *mask);

void ktr_contents_add_site(struct ktr_contents *contents,
			   const struct ktr_site_info *site);
void ktr_contents_add(struct ktr_contents *contents,
		      const struct ktr_contents *more);

/* In a file or a message, a word that is zero or absent is unknown. */
struct ktr_contents ktr_contents_from_stored(struct ktr_contents stored);

#endif
