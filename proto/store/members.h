/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A segment holds one origin, so a cut of several hosts is a list of segments,
 * its members, followed by those segments. An ordinary segment is its own only
 * member. docs/internals/file-format.md gives the bytes.
 */
#ifndef KTR_STORE_MEMBERS_H
#define KTR_STORE_MEMBERS_H

#include "proto/store/write_buffer.h"

#define KTR_MEMBERS_MAX 10000

struct ktr_member {
	char origin[KTR_SEGMENT_ORIGIN_BYTES];
	uint64_t offset;
	uint64_t bytes; /* 0 for the whole file */
};

/*
 * Lists the members of a file. `origin` names that of an ordinary segment. The
 * caller frees the list. Fails only with -ENOMEM, since opening the member
 * meets any other fault again.
 */
int ktr_members_read(struct ktr_member **members, size_t *count,
		     const char *path, const char *origin);

/*
 * Adds all that comes before the first member. They must be sorted by origin,
 * and their offsets are ignored.
 */
void ktr_members_write(struct ktr_write_buffer *buffer,
		       const struct ktr_member *members, size_t count);

/* As ktr_segment_open. The reader's offsets count from the member's start. */
int ktr_member_open(struct ktr_segment_reader **result, const char *path,
		    const struct ktr_member *member, struct ktr_error *error);

#endif
