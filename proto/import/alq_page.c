/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A page holds a header, the sites that its events use, and then records in the
 * ring's own layout. The records are therefore read with the ring's walker, and
 * passed to an encoder one by one.
 */
#include "proto/import/alq_page.h"

#include "kernel/core/record.h"
#include "proto/symbols/symbols.h"

#define PAGE_SITES_MAX \
	(KTR_ALQ_PAGE_MAX / (sizeof(uint64_t) + sizeof(struct ktr_site_entry)))

struct page_sites {
	struct ktr_symbol_namer
		symbols; /* first, for the cast in sites_region */
	uint32_t count;
	uint64_t ids[PAGE_SITES_MAX];
	struct ktr_site_info infos[PAGE_SITES_MAX];
};

int ktr_alq_page_check(const struct ktr_alq_page *page, size_t bytes)
{
	if (memcmp(page->magic, KTR_ALQ_MAGIC,
		   bytes < sizeof(page->magic) ? bytes : sizeof(page->magic)) !=
	    0)
		return -EBADMSG;
	if (bytes < sizeof(*page))
		return -EAGAIN;
	if (page->version != KTR_ALQ_VERSION)
		return -ENOTSUP;
	if (page->bytes < sizeof(*page) || page->bytes > KTR_ALQ_PAGE_MAX ||
	    (page->bytes | page->site_bytes) % sizeof(uint64_t) != 0 ||
	    page->site_bytes > page->bytes - sizeof(*page) ||
	    page->ring >= KTR_RING_IDS || page->first_seq > KTR_SEQ_MAX / 2 ||
	    page->events > KTR_SEQ_MAX / 2)
		return -EBADMSG;
	if (bytes < page->bytes)
		return -EAGAIN;
	return page->checksum == ktr_alq_checksum(page) ? 0 : -EBADMSG;
}

/*
 * Stops at the first malformed site, so events that use the rest become a gap.
 */
static void sites_parse(struct page_sites *sites, const uint64_t *at,
			const uint64_t *end)
{
	for (sites->count = 0; at < end && sites->count < PAGE_SITES_MAX;
	     sites->count++) {
		struct ktr_site_info *info = &sites->infos[sites->count];

		sites->ids[sites->count] = *at++;
		if (!ktr_site_parse(info, at, (size_t)(end - at) * sizeof(*at)))
			break;
		at += (ktr_site_entry_bytes(info) + 7) / 8;
	}
}

static const struct ktr_site_info *sites_find(const struct page_sites *sites,
					      uint32_t id)
{
	for (uint32_t i = 0; i < sites->count; i++)
		if (sites->ids[i] == id)
			return &sites->infos[i];
	return NULL;
}

static const struct ktr_site_info *sites_region(struct ktr_namer *namer,
						uint32_t id)
{
	return sites_find((const struct page_sites *)namer, id);
}

static struct ktr_stream page_stream(const struct ktr_alq_stream *from)
{
	struct ktr_stream stream = { .start_ns = from->start_ns,
				     .pid = from->pid,
				     .entries = KTR_ENTRIES_MAX,
				     .writer = (enum ktr_writer)from->writer,
				     .word_bytes = from->word_bytes,
				     .promises = from->promises };

	memcpy(stream.id, from->id, sizeof(from->id));
	memcpy(stream.boot_id, from->boot_id, sizeof(from->boot_id));
	memcpy(stream.comm, from->comm, sizeof(from->comm));
	return stream;
}

int ktr_alq_page_batch(struct ktr_batch **batch,
		       char origin[KTR_ORIGIN_MAX + 1],
		       const struct ktr_alq_page *page, uid_t owner,
		       struct ktr_encoder *encoder)
{
	const uint64_t *body = (const uint64_t *)(page + 1);
	const struct ktr_stream stream = page_stream(&page->stream);
	struct ktr_walk walk = { .at = body + page->site_bytes / sizeof(*body),
				 .end = (const uint64_t *)page +
					page->bytes / sizeof(*body) };
	struct ktr_run rest = { .first_seq = page->first_seq,
				.end_seq = page->first_seq,
				.loss_ns = page->lost_ns,
				.ring = page->ring };
	struct ktr_event event = { .seq = page->first_seq };
	char frames[KTR_STACK_TEXT_BYTES];
	struct page_sites sites;
	const uint64_t *record;

	memcpy(origin, page->stream.host, KTR_ORIGIN_MAX);
	origin[KTR_ORIGIN_MAX] = '\0';
	ktr_origin_mend(origin);
	/* A page without records stands for events that ALQ had no room for. */
	rest.loss = walk.at == walk.end ? KTR_LOSS_ALQ_FULL : KTR_LOSS_DAMAGED;
	sites.symbols = (struct ktr_symbol_namer){
		{ sites_region, ktr_symbols_function }, owner
	};
	sites_parse(&sites, body, walk.at);
	for (; event.seq - page->first_seq < page->events &&
	       (record = ktr_walk_next(&walk)) != NULL;
	     event.seq++) {
		struct ktr_text room = ktr_text_over(frames, sizeof(frames));

		event.site = sites_find(&sites, KTR_RECORD_SITE(*record));
		if (event.site == NULL ||
		    !ktr_record_parse(event.args, event.site, record,
				      KTR_RECORD_WORDS(*record)))
			break;
		ktr_event_name(&event, &sites.symbols.namer, &room);
		event.thread = walk.thread;
		event.anchor = walk.anchor;
		event.stamp = record[1];
		event.cpu = KTR_RECORD_CPU(*record);
		ktr_encoder_add_run(encoder,
				    &(struct ktr_run){ .first_seq = event.seq,
						       .end_seq = event.seq,
						       .ring = page->ring });
		ktr_encoder_add_event(encoder, &event);
		rest.loss_ns = ktr_anchor_time(event.anchor, event.stamp);
	}
	rest.first_seq = event.seq;
	rest.end_seq = page->first_seq + page->events;
	if (rest.first_seq < rest.end_seq)
		ktr_encoder_add_run(encoder, &rest);
	return ktr_encoder_finish(encoder, batch, &stream, KTR_END_NONE,
				  stream.start_ns);
}
