/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file turns the blocks of an ALQ ring into pages of the ALQ file. Each
 * page repeats the sites, thread and anchor that its events need, so that a
 * reader can decode it even if the pages around it are damaged. Nothing here
 * allocates or knows of files: the port supplies the callback that appends.
 */
#include "kernel/core/alq.h"

#include "kernel/core/record.h"

#define DEPTH_FOR_READERS 1024U
#define HEADER_WORDS (sizeof(struct ktr_alq_page) / sizeof(uint64_t))
#define PAGE_WORDS (KTR_ALQ_PAGE_MAX / sizeof(uint64_t))
/* A page's records come from one block, after a thread and an anchor. */
#define RECORDS_WORDS_MAX (KTR_BLOCK_WORDS + 16)
#define SITES_END (PAGE_WORDS - RECORDS_WORDS_MAX)

uint32_t ktr_alq_blocks_for(uint32_t depth)
{
	return ktr_ring_blocks_for(
		depth > DEPTH_FOR_READERS ? depth : DEPTH_FOR_READERS);
}

bool ktr_alq_admits(const struct ktr_ring *ring, uint32_t words, uint32_t depth)
{
	/*
	 * Pairs with the release store of freed_seq by the port's ALQ writer,
	 * which has finished reading the events below it.
	 */
	const uint64_t freed = ktr_atomic_load_acquire(&ring->state->freed_seq);
	const struct ktr_block *oldest;

	if (ktr_ring_seq(ring) - freed >= depth)
		return false;
	if (ktr_ring_fits(ring, words) ||
	    KTR_HEAD_NUMBER(ring->head) + 1 - ring->base < ring->storage.blocks)
		return true;
	oldest = (const struct ktr_block *)(ring->storage.data +
					    (size_t)ktr_ring_next_index(ring) *
						    KTR_BLOCK_WORDS);
	return oldest->first_seq + KTR_HEAD_EVENTS(oldest->closed) <= freed;
}

void ktr_alq_select(struct ktr_alq *alq, const struct ktr_image *image,
		    const char *host)
{
	struct ktr_alq_stream *stream = &alq->stream;

	*stream = (struct ktr_alq_stream){ .start_ns = image->start_ns,
					   .pid = image->pid,
					   .writer = image->writer,
					   .word_bytes = image->word_bytes,
					   .promises = image->promises };
	memcpy(stream->id, image->id, sizeof(stream->id));
	memcpy(stream->boot_id, image->boot_id, sizeof(stream->boot_id));
	memcpy(stream->comm, image->comm, sizeof(stream->comm));
	memcpy(stream->host, host, strnlen(host, sizeof(stream->host)));
}

uint64_t ktr_alq_checksum(const struct ktr_alq_page *page)
{
	const uint64_t *words = (const uint64_t *)page;
	uint64_t sum = page->bytes;
	size_t i;

	for (i = offsetof(struct ktr_alq_page, stream) / sizeof(*words);
	     i < page->bytes / sizeof(*words); i++) {
		sum = (sum ^ words[i]) * 0x9e3779b97f4a7c15ULL;
		sum ^= sum >> 32;
	}
	return sum;
}

/*
 * A page being filled. Sites come first in the file but are discovered along
 * with the records, so the records collect from SITES_END on and builder_flush
 * moves them down.
 */
struct page_builder {
	struct ktr_alq *alq;
	uint32_t ring;
	uint64_t first_seq;
	uint32_t events;
	bool has_frames; /* one of its sites does */
	size_t sites_end, records_end;
	const struct ktr_thread *thread;
	const struct ktr_anchor *anchor;
};

static bool page_append(struct ktr_alq *alq, const struct ktr_alq_page *fields,
			size_t words)
{
	struct ktr_alq_page *page = (struct ktr_alq_page *)alq->page;

	*page = *fields;
	memcpy(page->magic, KTR_ALQ_MAGIC, sizeof(page->magic));
	page->version = KTR_ALQ_VERSION;
	page->bytes = (uint32_t)(words * sizeof(uint64_t));
	page->stream = alq->stream;
	page->checksum = ktr_alq_checksum(page);
	return alq->append(alq, page, page->bytes);
}

static void builder_start(struct page_builder *builder, uint64_t seq)
{
	*builder = (struct page_builder){ .alq = builder->alq,
					  .ring = builder->ring,
					  .first_seq = seq,
					  .sites_end = HEADER_WORDS,
					  .records_end = SITES_END };
}

/*
 * Appends the page, counts its events as written or failed, and starts the
 * next.
 */
static void builder_flush(struct page_builder *builder)
{
	struct ktr_alq *alq = builder->alq;
	const struct ktr_alq_page fields = {
		.first_seq = builder->first_seq,
		.events = builder->events,
		.ring = builder->ring,
		.site_bytes = (uint32_t)((builder->sites_end - HEADER_WORDS) *
					 sizeof(uint64_t)),
	};
	size_t words = builder->sites_end, i;
	uint64_t *counter;

	if (builder->events == 0)
		return;
	for (i = SITES_END; i < builder->records_end; i++)
		alq->page[words++] = alq->page[i];
	counter = page_append(alq, &fields, words) ? &alq->count : &alq->failed;
	ktr_atomic_store(counter, *counter + builder->events);
	builder_start(builder, builder->first_seq + builder->events);
}

/* The words of an id and an entry of so many bytes. */
static size_t site_words(size_t entry_bytes)
{
	return 1 + (entry_bytes + 7) / 8;
}

/* Returns the word that holds an entry's id, or 0. */
static size_t builder_find(const struct page_builder *builder, uint32_t id)
{
	const uint64_t *page = builder->alq->page;
	size_t at = HEADER_WORDS;

	while (at < builder->sites_end && page[at] != id) {
		struct ktr_site_entry entry;

		memcpy(&entry, &page[at + 1], sizeof(entry));
		at += site_words(sizeof(entry) + entry.file_bytes +
				 entry.format_bytes);
	}
	return at < builder->sites_end ? at : 0;
}

/* Adds an entry of the site table, or returns false if it does not fit. */
static bool builder_put(struct page_builder *builder, uint32_t id,
			const struct ktr_site_info *info)
{
	const size_t words = site_words(ktr_site_entry_bytes(info));
	uint64_t *to = &builder->alq->page[builder->sites_end];

	if (builder->sites_end + words > SITES_END)
		return false;
	builder->sites_end += words;
	builder->has_frames |= ktr_site_has_frames(info);
	to[0] = id;
	to[words - 1] = 0;
	ktr_site_write(to + 1, info);
	return true;
}

/* Adds the regions of an argument's frames. False if some do not fit. */
static bool builder_put_regions(struct page_builder *builder,
				const struct ktr_arg *arg)
{
	struct ktr_stack_frame frame;
	size_t at;

	for (at = 0; at + sizeof(frame) <= (arg->value & KTR_STRING_LENGTH);
	     at += sizeof(frame)) {
		const struct ktr_site_info *region;
		uint32_t id;

		memcpy(&frame, arg->text + at, sizeof(frame));
		id = frame.region & KTR_FRAME_REGION;
		if (id == 0 || builder_find(builder, id) != 0)
			continue;
		region = builder->alq->site(builder->alq, id);
		if (region != NULL && !builder_put(builder, id, region))
			return false;
	}
	return true;
}

/* The same for a record whose site the page has. */
static bool builder_put_record_regions(struct page_builder *builder,
				       const uint64_t *record)
{
	const size_t at = builder_find(builder, KTR_RECORD_SITE(*record)) + 1;
	struct ktr_arg args[KTR_ARGS_MAX];
	struct ktr_site_info site;
	uint32_t i;

	if (!ktr_site_parse(&site, &builder->alq->page[at],
			    (builder->sites_end - at) * sizeof(*record)) ||
	    !ktr_record_parse(args, &site, record, KTR_RECORD_WORDS(*record)))
		return true;
	for (i = 0; i < site.nargs; i++)
		if (ktr_kind_is_frames(site.kinds[i]) &&
		    !builder_put_regions(builder, &args[i]))
			return false;
	return true;
}

/* Makes sure that the page has the site. Returns false if the id is unknown. */
static bool builder_add_site(struct page_builder *builder, uint32_t id)
{
	const struct ktr_site_info *info;

	if (builder_find(builder, id) != 0)
		return true;
	info = builder->alq->site(builder->alq, id);
	if (info == NULL)
		return false;
	if (builder_put(builder, id, info))
		return true;
	builder_flush(builder);
	return builder_put(builder, id, info);
}

/*
 * Makes sure that the page has a record's site and regions. Frames whose
 * regions do not fit even a new page print as addresses.
 */
static bool builder_add_entries(struct page_builder *builder,
				const uint64_t *record)
{
	if (!builder_add_site(builder, KTR_RECORD_SITE(*record)))
		return false;
	if (!builder->has_frames || builder_put_record_regions(builder, record))
		return true;
	builder_flush(builder);
	if (!builder_add_site(builder, KTR_RECORD_SITE(*record)))
		return false;
	(void)builder_put_record_regions(builder, record);
	return true;
}

static void builder_add_record(struct page_builder *builder,
			       const uint64_t *record)
{
	memcpy(&builder->alq->page[builder->records_end], record,
	       KTR_RECORD_WORDS(*record) * sizeof(*record));
	builder->records_end += KTR_RECORD_WORDS(*record);
}

/*
 * Adds an event, after its thread and anchor if the page does not have them
 * yet. The walk points at the bodies of those records, which start one word
 * earlier.
 */
static void builder_add_event(struct page_builder *builder,
			      const struct ktr_walk *walk,
			      const uint64_t *record)
{
	if (builder->thread != walk->thread)
		builder_add_record(builder, (const uint64_t *)walk->thread - 1);
	if (builder->anchor != walk->anchor)
		builder_add_record(builder, (const uint64_t *)walk->anchor - 1);
	builder_add_record(builder, record);
	builder->thread = walk->thread;
	builder->anchor = walk->anchor;
	builder->events++;
}

static bool alq_is_at_max(struct ktr_alq *alq, uint64_t pending)
{
	const uint64_t max = ktr_atomic_load(&alq->max);

	return max != 0 && alq->count + pending >= max;
}

uint64_t ktr_alq_write_block(struct ktr_alq *alq, uint32_t ring,
			     const uint64_t *block, uint64_t head, uint64_t seq)
{
	uint64_t next = ((const struct ktr_block *)block)->first_seq;
	const uint64_t end = next + KTR_HEAD_EVENTS(head);
	struct page_builder builder = { .alq = alq, .ring = ring };
	struct ktr_walk walk;

	if (!ktr_walk_start(&walk, block, head) || end <= seq)
		return seq;
	/* Only damage leaves a hole, since nothing unwritten is overwritten. */
	if (next > seq)
		ktr_atomic_store(&alq->failed, alq->failed + next - seq);
	builder_start(&builder, next > seq ? next : seq);
	for (; next < end; next++) {
		const uint64_t *record = ktr_walk_next(&walk);

		if (next < seq)
			continue;
		if (alq_is_at_max(alq, builder.events)) {
			builder_flush(&builder);
			if (alq_is_at_max(alq, 0))
				break;
		}
		if (record != NULL && builder_add_entries(&builder, record)) {
			builder_add_event(&builder, &walk, record);
		} else {
			builder_flush(&builder);
			builder_start(&builder, next + 1);
			ktr_atomic_store(&alq->failed, alq->failed + 1);
		}
	}
	builder_flush(&builder);
	return end;
}

uint64_t ktr_alq_write_refusals(struct ktr_alq *alq,
				const struct ktr_drop *drop, uint64_t seen)
{
	const uint64_t total = ktr_atomic_load(&drop->count);
	const struct ktr_alq_page fields = {
		.first_seq = seen,
		.events = total - seen,
		.lost_ns = ktr_atomic_load(&drop->time_ns),
		.ring = KTR_RINGS_MAX + KTR_DROP_ALQ_FULL
	};

	if (total <= seen)
		return seen;
	ktr_atomic_store(&alq->failed, alq->failed + fields.events);
	if (!alq_is_at_max(alq, 0))
		(void)page_append(alq, &fields, HEADER_WORDS);
	return total;
}
