/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Handles the misses of the prefix cache. A thread has one possible slot, and
 * replaces what is there. Sites are in an open-addressed hash table that is
 * emptied when it is full, which bounds memory without any record of use.
 */
#include "client/print/prefix_cache.h"

#include "kernel/core/writer_kind.h"

char *prefix_cache_put_new_time(struct prefix_cache *cache, char *to,
				int64_t time_ns)
{
	cache->second_ns = time_ns > 0 && time_ns <= KTR_TIME_MAX_NS
				   ? time_ns - time_ns % KTR_NS_PER_SECOND
				   : 0;
	cache->time = ktr_time_text(time_ns);
	return fast_text_bytes(to, cache->time.text, KTR_TIME_TEXT_LENGTH);
}

void prefix_cache_renew_thread(struct thread_prefix *prefix,
			       const struct ktr_view_item *item,
			       prefix_maker *make)
{
	const struct ktr_thread *thread = item->event->thread;
	struct ktr_text text = ktr_text_over(prefix->text, PREFIX_THREAD_BYTES);

	prefix->address = thread;
	prefix->epoch = item->sites_epoch;
	if (prefix->length != 0 &&
	    memcmp(&prefix->thread, thread, sizeof(*thread)) == 0 &&
	    memcmp(prefix->stream, item->stream->id, KTR_ID_BYTES) == 0 &&
	    strcmp(prefix->origin, item->origin) == 0)
		return;
	make(&text, item);
	prefix->length = text.length;
	prefix->thread = *thread;
	memcpy(prefix->stream, item->stream->id, KTR_ID_BYTES);
	text = ktr_text_over(prefix->origin, sizeof(prefix->origin));
	ktr_text_add_string(&text, item->origin);
	ktr_text_string(&text);
}

static void make_site(struct site_prefix *prefix,
		      const struct ktr_view_item *item, prefix_maker *make)
{
	struct ktr_text text = ktr_text_over(prefix->text, PREFIX_SITE_BYTES);
	struct ktr_site_info site = *item->event->site;

	make(&text, item);
	prefix->length = text.length;
	site.file = memcpy(prefix->file, site.file, site.file_bytes);
	if (site.names_bytes > 0)
		site.names = memcpy(prefix->note, site.names, site.names_bytes);
	if (site.own_classes.bytes > 0)
		site.own_classes.at =
			memcpy(prefix->own_classes, site.own_classes.at,
			       site.own_classes.bytes);
	compiled_format_init(&prefix->compiled_format,
			     ktr_writer_kind(item->stream->writer)->dialect,
			     &site);
	ktr_site_name_values(&prefix->compiled_format.site,
			     item->stream->writer, &prefix->names);
	prefix->named = 0;
	for (unsigned int i = 0; i < site.nargs; i++)
		prefix->named |= (uint32_t)(prefix->names.of[i].bytes > 0) << i;
}

const struct site_prefix *
prefix_cache_find_site(struct prefix_cache *cache,
		       const struct ktr_view_item *item, prefix_maker *make)
{
	const struct ktr_site_info *site = item->event->site;
	const enum ktr_dialect dialect =
		ktr_writer_kind(item->stream->writer)->dialect;
	const uint64_t hash = ktr_site_hash(site);
	size_t slot = hash % PREFIX_SLOTS;
	struct site_prefix *prefix;

	for (; (prefix = cache->by_hash[slot]) != NULL;
	     slot = (slot + 1) % PREFIX_SLOTS)
		if (prefix->hash == hash &&
		    prefix->compiled_format.dialect == dialect &&
		    ktr_site_equal(&prefix->compiled_format.site, site))
			return prefix;
	if (cache->site_count == PREFIX_SITES) {
		memset(cache->addresses, 0, sizeof(cache->addresses));
		memset((void *)cache->by_hash, 0, sizeof(cache->by_hash));
		cache->site_count = 0;
		slot = hash % PREFIX_SLOTS;
	}
	prefix = cache->by_hash[slot] = &cache->sites[cache->site_count++];
	prefix->hash = hash;
	make_site(prefix, item, make);
	return prefix;
}
