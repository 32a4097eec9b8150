/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The list is the frame after the file's header. If it is damaged, the file
 * reads as one damaged segment, whose origin is the name of no real host.
 */
#include "proto/store/members.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/store/file.h"

#include "segment.pb-c.h"

#define CUT_ORIGIN "several-hosts"

/* Returns the list, or NULL. *end receives the offset after its frame. */
static Ktr__Pb__SegmentMembers *load_list(const char *path, uint64_t *end)
{
	struct ktr_scanner scanner = { .fd = open(path, O_RDONLY | O_CLOEXEC |
								O_NONBLOCK) };
	Ktr__Pb__SegmentMembers *list = NULL;
	struct ktr_frame frame;

	*end = KTR_FILE_PREAMBLE_BYTES;
	if (scanner.fd >= 0 && ktr_scanner_refresh(&scanner) == 0 &&
	    ktr_scanner_frame(&scanner, *end, &frame) == 1) {
		*end += frame.bytes;
		if (ktr_scanner_frame(&scanner, *end, &frame) == 1 &&
		    frame.type == KTR_FILE_MEMBERS) {
			*end += frame.bytes;
			list = ktr_message_unpack(
				&ktr__pb__segment_members__descriptor, &frame);
		}
	}
	ktr_scanner_close(&scanner);
	return list;
}

/* The origins must rise, so that none comes twice. */
static bool take_list(struct ktr_member *members,
		      const Ktr__Pb__SegmentMembers *list, uint64_t offset)
{
	for (size_t i = 0; i < list->n_origins; i++) {
		if (!ktr_origin_valid(list->origins[i]) ||
		    list->bytes[i] == 0 ||
		    list->bytes[i] > INT64_MAX - offset ||
		    (i > 0 &&
		     strcmp(list->origins[i - 1], list->origins[i]) >= 0))
			return false;
		snprintf(members[i].origin, sizeof(members[i].origin), "%s",
			 list->origins[i]);
		members[i].offset = offset;
		members[i].bytes = list->bytes[i];
		offset += list->bytes[i];
	}
	return true;
}

int ktr_members_read(struct ktr_member **members, size_t *count,
		     const char *path, const char *origin)
{
	uint64_t offset;
	Ktr__Pb__SegmentMembers *list = load_list(path, &offset);
	const bool listed = list != NULL && list->n_origins > 0 &&
			    list->n_origins <= KTR_MEMBERS_MAX &&
			    list->n_origins == list->n_bytes;

	*count = listed ? list->n_origins : 1;
	*members = calloc(*count, sizeof(**members));
	if (*members != NULL &&
	    !(listed && take_list(*members, list, offset))) {
		*count = 1;
		**members = (struct ktr_member){ 0 };
		snprintf((*members)->origin, sizeof((*members)->origin), "%s",
			 origin);
	}
	ktr_message_free(list);
	return *members != NULL ? 0 : -ENOMEM;
}

void ktr_members_write(struct ktr_write_buffer *buffer,
		       const struct ktr_member *members, size_t count)
{
	Ktr__Pb__SegmentMembers list = KTR__PB__SEGMENT_MEMBERS__INIT;

	list.n_origins = list.n_bytes = count;
	list.origins = calloc(count, sizeof(*list.origins));
	list.bytes = calloc(count, sizeof(*list.bytes));
	if (list.origins != NULL && list.bytes != NULL) {
		for (size_t i = 0; i < count; i++) {
			list.origins[i] = (char *)members[i].origin;
			list.bytes[i] = members[i].bytes;
		}
		ktr_write_buffer_header(buffer,
					&(const struct ktr_segment_header){
						.origin = CUT_ORIGIN });
		ktr_write_buffer_message(buffer, KTR_FILE_MEMBERS, &list.base);
	} else {
		buffer->code = -ENOMEM;
	}
	free(list.origins);
	free(list.bytes);
}
