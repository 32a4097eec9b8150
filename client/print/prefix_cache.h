/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps the parts of a line that seldom change (the second, the thread and the
 * site) as ready text, so that printing a line costs a few copies. A cache
 * starts as zeros, and serves one line format of one view. It is megabytes in
 * size, so make it static; only the pages that its sites need are touched.
 *
 * A prefix is found by the address of its thread or site for as long as the
 * item's sites_epoch stays the same. After that it is found once by its
 * contents, and the new address is remembered.
 */
#ifndef KTR_CLIENT_PRINT_PREFIX_CACHE_H
#define KTR_CLIENT_PRINT_PREFIX_CACHE_H

#include "client/print/compiled_format.h"
#include "client/print/json.h"
#include "client/view/view.h"
#include "kernel/core/mask.h"
#include "proto/format/event_access.h"
#include "proto/util/value.h"

#define PREFIX_THREADS 64
#define PREFIX_SITES 1024 /* one more empties the cache */
#define PREFIX_SLOTS ((size_t)2 * PREFIX_SITES)
#define PREFIX_ORIGIN_BYTES 65
#define PREFIX_THREAD_BYTES 768
#define PREFIX_SITE_BYTES \
	(KTR_CLASSES_TEXT_BYTES + JSON_GROWTH * KTR_FILE_MAX + 64)
#define PREFIX_SECOND_BYTES (KTR_TIME_TEXT_LENGTH - sizeof("123456789Z") + 1)

/* Appends the text to cache for an item. It is called only on a miss. */
typedef void prefix_maker(struct ktr_text *out,
			  const struct ktr_view_item *item);

struct thread_prefix {
	const struct ktr_thread *address;
	uint64_t epoch;
	size_t length;
	char text[PREFIX_THREAD_BYTES + FAST_TEXT_SLACK];
	struct ktr_thread thread;
	uint8_t stream[KTR_ID_BYTES];
	char origin[PREFIX_ORIGIN_BYTES];
};

struct site_prefix {
	uint64_t hash;
	size_t length;
	char text[PREFIX_SITE_BYTES + FAST_TEXT_SLACK];
	char file[KTR_FILE_MAX];
	struct compiled_format compiled_format;
	uint32_t named;		      /* a bit for each value that has a name */
	struct ktr_value_names names; /* in `note`, or the format's copy */
	char note[KTR_NAMES_MAX + FAST_TEXT_SLACK];
	char own_classes[KTR_CLASS_LIST_MAX];
};

struct site_address {
	const struct ktr_site_info *address;
	uint64_t epoch;
	const struct site_prefix *prefix;
};

struct prefix_cache {
	int64_t second_ns; /* when the second in `time` began, or 0 */
	struct ktr_value_text time;
	struct thread_prefix threads[PREFIX_THREADS];
	struct site_address addresses[PREFIX_SLOTS];
	struct site_prefix *by_hash[PREFIX_SLOTS];
	size_t site_count;
	struct site_prefix sites[PREFIX_SITES];
};

/* The inline functions below call these three on a miss. */
char *prefix_cache_put_new_time(struct prefix_cache *cache, char *to,
				int64_t time_ns);
void prefix_cache_renew_thread(struct thread_prefix *prefix,
			       const struct ktr_view_item *item,
			       prefix_maker *make);
const struct site_prefix *
prefix_cache_find_site(struct prefix_cache *cache,
		       const struct ktr_view_item *item, prefix_maker *make);

/* Writes the time in RFC 3339 form, in UTC and with nanoseconds. */
FAST_TEXT_INLINE char *prefix_cache_put_time(struct prefix_cache *cache,
					     char *to, int64_t time_ns)
{
	const uint64_t fraction =
		(uint64_t)time_ns - (uint64_t)cache->second_ns;

	if (fraction >= KTR_NS_PER_SECOND || cache->second_ns == 0)
		return prefix_cache_put_new_time(cache, to, time_ns);
	to = fast_text_chunks(to, cache->time.text, PREFIX_SECOND_BYTES);
	return FAST_TEXT_LITERAL(fast_text_nine(to, (uint32_t)fraction), "Z");
}

/*
 * Writes the text that `make` gives for the event's origin, stream and thread.
 */
FAST_TEXT_INLINE char *prefix_cache_put_thread(struct prefix_cache *cache,
					       char *to,
					       const struct ktr_view_item *item,
					       prefix_maker *make)
{
	const struct ktr_thread *thread = item->event->thread;
	/* A FreeBSD thread's id is an address, whose low bits are all alike. */
	const uint64_t mixed =
		(thread->tid + item->stream->id[0]) * 0x9e3779b97f4a7c15;
	struct thread_prefix *prefix =
		&cache->threads[mixed / (UINT64_MAX / PREFIX_THREADS + 1)];

	if (prefix->address != thread || prefix->epoch != item->sites_epoch)
		prefix_cache_renew_thread(prefix, item, make);
	return fast_text_chunks(to, prefix->text, prefix->length);
}

/*
 * Returns the compiled format of the event's site, with the text that `make`
 * gives for it. The result is valid until the next call.
 */
FAST_TEXT_INLINE const struct site_prefix *
prefix_cache_site(struct prefix_cache *cache, const struct ktr_view_item *item,
		  prefix_maker *make)
{
	const struct ktr_site_info *site = item->event->site;
	struct site_address *known =
		&cache->addresses[(uintptr_t)site / sizeof(uint64_t) %
				  PREFIX_SLOTS];

	if (known->address != site || known->epoch != item->sites_epoch)
		*known = (struct site_address){ site, item->sites_epoch,
						prefix_cache_find_site(
							cache, item, make) };
	return known->prefix;
}

#endif
