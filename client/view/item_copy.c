/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An item's texts are measured first, and then copied one after the other to
 * the end of the allocation.
 */
#include "client/view/item_copy.h"

#include <stdlib.h>
#include <string.h>

#include "proto/format/event_access.h"

static size_t arg_bytes(const struct ktr_event *event, uint32_t index)
{
	return ktr_kind_is_text(event->site->kinds[index])
		       ? event->args[index].value & KTR_STRING_LENGTH
		       : 0;
}

static size_t event_text_bytes(const struct ktr_event *event)
{
	const struct ktr_site_info *site = event->site;
	size_t bytes = ktr_site_text_bytes(site);

	for (uint32_t i = 0; i < site->nargs; i++)
		bytes += arg_bytes(event, i);
	return bytes;
}

/* Copies a text to *to, advances that, and returns where the copy is. */
static const char *put_text(char **to, const char *text, size_t bytes)
{
	const char *start = *to;

	if (bytes > 0)
		*to = mempcpy(*to, text, bytes);
	return text != NULL ? start : NULL;
}

static void copy_event(struct item_copy *copy, const struct ktr_event *event,
		       char *to)
{
	const struct ktr_site_info *site = event->site;

	to = ktr_site_copy(&copy->site, site, to);
	copy->thread = *event->thread;
	copy->anchor = *event->anchor;
	memcpy(&copy->event, event, offsetof(struct ktr_event, args));
	copy->event.site = &copy->site;
	copy->event.thread = &copy->thread;
	copy->event.anchor = &copy->anchor;
	for (uint32_t i = 0; i < site->nargs; i++)
		copy->event.args[i] =
			(struct ktr_arg){ event->args[i].value,
					  put_text(&to, event->args[i].text,
						   arg_bytes(event, i)) };
	copy->item.event = &copy->event;
}

struct item_copy *item_copy_new(const struct ktr_view_item *item)
{
	const size_t origin_bytes = strlen(item->origin) + 1;
	const size_t bytes =
		sizeof(struct item_copy) + origin_bytes +
		(item->event != NULL ? event_text_bytes(item->event) : 0);
	struct item_copy *copy = malloc(bytes);

	if (copy == NULL)
		return NULL;
	copy->bytes = bytes;
	copy->stream = *item->stream;
	copy->item = *item;
	copy->item.stream = &copy->stream;
	copy->item.origin = memcpy(copy->text, item->origin, origin_bytes);
	if (item->event != NULL) {
		copy_event(copy, item->event, copy->text + origin_bytes);
	} else {
		copy->gap = *item->gap;
		copy->item.gap = &copy->gap;
	}
	return copy;
}
