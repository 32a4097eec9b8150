/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These structures are a decoded event, as filters and printers see it. They
 * point into the record and site that they were decoded from. Their text is
 * untrusted, and has a length instead of a terminating NUL.
 */
#ifndef KTR_CORE_EVENT_H
#define KTR_CORE_EVENT_H

#include <ktr/abi.h>

#include "kernel/core/slice.h"

#define KTR_CUT_MARK "..." /* ends a text that was not kept whole */
#define KTR_CUT_MARK_BYTES (sizeof(KTR_CUT_MARK) - 1)

/*
 * A batch can hold larger events than a ring, such as those of Linux's
 * tracepoints. A kernel meets only its own, and has no stack to spare.
 */
#define KTR_VALUES_MAX (KTR_IN_KERNEL ? KTR_ARGS_MAX : 32)
#define KTR_TEXT_MAX 16383		/* bytes of one value */
#define KTR_EVENT_TEXT_MAX KTR_TEXT_MAX /* bytes of all an event's values */
#define KTR_NAMES_MAX 1024		/* bytes of a site's names */
#define KTR_CLASS_LIST_MAX 960 /* bytes of the names of its own classes */

struct ktr_site_info {
	uint64_t classes;
	const char *file;
	const char *format;
	uint32_t file_bytes;
	uint32_t format_bytes;
	uint32_t line;
	uint8_t type; /* enum ktr_entry_type */
	uint8_t nargs;
	uint8_t kinds[KTR_VALUES_MAX]; /* enum ktr_kind */
#if !KTR_IN_KERNEL
	/*
	 * The values' names in order, with commas between them. A name is made
	 * of ASCII letters, digits and underscores, and may be empty or absent.
	 */
	const char *names;
	uint32_t names_bytes;
#endif
	/*
	 * The text of a struct ktr_class_list, or nothing. With it, `classes`
	 * has KTR_MASK_OWN instead of the bits that the writer gave them.
	 */
	struct ktr_slice own_classes;
};

/* The size of a site's entry in a table, without the padding. */
static inline uint32_t ktr_site_entry_bytes(const struct ktr_site_info *site)
{
	const uint32_t own = (uint32_t)site->own_classes.bytes;

	return (uint32_t)sizeof(struct ktr_site_entry) + site->file_bytes +
	       (own > 0 ? 1 + own : 0) + site->format_bytes;
}

/*
 * One argument. For a text, `value` holds enum ktr_string_bits; for a number,
 * `text` is NULL.
 */
struct ktr_arg {
	uint64_t value;
	const char *text;
};

struct ktr_event {
	const struct ktr_site_info *site;
	const struct ktr_thread *thread;
	const struct ktr_anchor *anchor;
	uint64_t seq;
	uint64_t stamp;
	int64_t time_ns;
	uint32_t ring;
	uint32_t cpu;
	struct ktr_arg args[KTR_VALUES_MAX];
};

static inline bool ktr_kind_is_text(uint8_t kind)
{
	return kind >= KTR_KIND_STRING;
}

static inline bool ktr_kind_is_frames(uint8_t kind)
{
	return kind >= KTR_KIND_STACK;
}

static inline bool ktr_site_has_frames(const struct ktr_site_info *site)
{
	uint32_t i;

	for (i = 0; i < site->nargs; i++)
		if (ktr_kind_is_frames(site->kinds[i]))
			return true;
	return false;
}

/* Returns an event's stack, which is its last argument, or NULL. */
static inline const struct ktr_arg *
ktr_event_stack(const struct ktr_event *event)
{
	const uint32_t nargs = event->site->nargs;

	return nargs > 0 && event->site->kinds[nargs - 1] == KTR_KIND_STACK
		       ? &event->args[nargs - 1]
		       : NULL;
}

/*
 * Converts a stamp to nanoseconds since the epoch. The arithmetic is unsigned,
 * so a damaged anchor gives a wrong time but no undefined overflow.
 */
static inline int64_t ktr_anchor_time(const struct ktr_anchor *anchor,
				      uint64_t stamp)
{
	const bool before = (int64_t)(stamp - anchor->stamp) < 0;
	const uint64_t ticks =
		before ? anchor->stamp - stamp : stamp - anchor->stamp;
	const uint64_t low = (uint32_t)ticks;
	const uint64_t ns = (ticks >> 32) * anchor->scale +
			    low * (anchor->scale >> 32) +
			    (low * (uint32_t)anchor->scale >> 32);

	return (int64_t)((uint64_t)anchor->time_ns + (before ? 0 - ns : ns));
}

#endif
