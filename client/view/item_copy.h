/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A view's item lasts only until the next one. A copy owns all that its item
 * points to, in one allocation, for readers that must look back.
 */
#ifndef KTR_CLIENT_VIEW_ITEM_COPY_H
#define KTR_CLIENT_VIEW_ITEM_COPY_H

#include "proto/query/item.h"

struct item_copy {
	struct ktr_view_item item; /* points to the rest */
	size_t bytes;		   /* about 1 KiB, and the event's text */
	struct ktr_stream stream;
	struct ktr_gap gap;
	struct ktr_event event;
	struct ktr_site_info site;
	struct ktr_thread thread;
	struct ktr_anchor anchor;
	char text[];
};

/* The caller frees the copy with free(3). NULL if memory has run out. */
struct item_copy *item_copy_new(const struct ktr_view_item *item);

#endif
