/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes a small batch as a compact record. The parts come in the order in
 * which compact_read.c takes them: the stream, the runs with their series, the
 * events' sites and stamps, and each site's arguments. A definition follows the
 * first reference to it.
 *
 * batch_fits() works out beforehand the most that a record could take, which is
 * why nothing else here tests for room.
 */
#include "proto/format/column.h"
#include "proto/format/compact_internal.h"
#include "proto/format/event_access.h"
#include "proto/format/payload.h"
#include "proto/format/scratch.h"

/* The most bytes that each part of a record takes, apart from any text. */
#define HEAD_BYTES (32 + KTR_STREAM_PACKED_MAX + KTR_COLUMN_SLACK)
#define RUN_BYTES 40
#define SERIES_BYTES (17 + 3 * KTR_VARINT_MAX)
#define NUMBER_BYTES 11 /* in a column, with its share of a group's header */
/* An event's own series, its site's number and its stamp. */
#define EVENT_BYTES (SERIES_BYTES + 6 + NUMBER_BYTES)
#define STRING_BYTES 2
#define SITE_BYTES 29

#define SITE_TEXT_MAX                                                  \
	(SITE_BYTES + KTR_VALUES_MAX + KTR_FILE_MAX + KTR_FORMAT_MAX + \
	 KTR_NAMES_MAX + KTR_CLASS_LIST_MAX)
#define SITE_CACHE_SLOTS 64

struct writer {
	struct ktr_compact *compact;
	const struct ktr_decoder *decoder;
	uint8_t *to;
	bool failed; /* memory has run out */
	uint64_t order[KTR_BATCH_SMALL_EVENTS], stamps[KTR_BATCH_SMALL_EVENTS];
	const struct ktr_site_info *infos[KTR_BATCH_SMALL_EVENTS];
	struct ktr_arg args[COMPACT_VALUES_MAX];
	struct compact_sites sites;
};

static void put(struct writer *writer, uint64_t value)
{
	writer->to = ktr_put_varint(writer->to, value);
}

static void put_difference(struct writer *writer, uint64_t value, uint64_t base)
{
	put(writer, ktr_zigzag(value - base));
}

static void put_text(struct writer *writer, const void *text, size_t bytes)
{
	put(writer, bytes);
	writer->to = mempcpy(writer->to, text, bytes);
}

/* *last is the column's previous value, and is brought up to date. */
static void put_column(struct writer *writer, const uint64_t *values,
		       uint32_t count, uint64_t *last)
{
	for (uint32_t i = 0; i < count && count < COMPACT_GROUP_MIN; i++) {
		put_difference(writer, values[i], *last);
		*last = values[i];
	}
	for (uint32_t i = 0; i < count && count >= COMPACT_GROUP_MIN;
	     i += KTR_GROUP_VALUES)
		writer->to = ktr_group_pack(writer->to, values + i,
					    ktr_group_size(count - i), last);
}

/* Returns a definition's number, which is the table's next if it is new. */
static uint32_t number_of(struct writer *writer, enum compact_table_kind kind,
			  const void *text, size_t bytes)
{
	struct compact_table *table = &writer->compact->tables[kind];
	uint32_t *number = ktr_map_get(
		&table->numbers,
		ktr_map_key_add((struct ktr_map_key){ 0 }, text, bytes));

	if (number != NULL && *number == 0 &&
	    compact_table_add(table, bytes, 0) != NULL)
		*number = table->count;
	writer->failed |= number == NULL || *number == 0;
	return writer->failed ? 0 : *number - 1;
}

/* Writes a definition's number, and then the definition if it is new. */
static void put_reference(struct writer *writer, enum compact_table_kind kind,
			  uint32_t number, uint32_t known, const void *text,
			  size_t bytes)
{
	put(writer, number);
	if (number == known && writer->compact->tables[kind].count > known)
		put_text(writer, text, bytes);
}

static void write_head(struct writer *writer, const struct ktr_batch *batch)
{
	struct ktr_compact *compact = writer->compact;
	uint8_t text[KTR_STREAM_PACKED_MAX];
	const size_t bytes = ktr_stream_pack(&batch->stream, text);
	uint32_t rare = (uint32_t)batch->end << RARE_FLAG_BITS |
			(batch->detached ? RARE_DETACHED : 0);
	uint32_t known, stream;

	if (!compact->started ||
	    ktr_compact_cost(compact) >= COMPACT_COST_FULL
						 << compact->cost_shift)
		ktr_compact_restart(compact);
	if (compact->tables[TABLE_STRINGS].cost >= COMPACT_STRINGS_COST_FULL) {
		compact_table_clear(&compact->tables[TABLE_STRINGS]);
		rare |= RARE_NEW_STRINGS;
	}
	known = compact->tables[TABLE_STREAMS].count;
	stream = number_of(writer, TABLE_STREAMS, text, bytes);
	put(writer, batch->run_count << RECORD_FLAG_BITS |
			    (compact->started ? 0 : RECORD_RESTART) |
			    (stream != compact->stream ? RECORD_STREAM : 0) |
			    (rare != 0 ? RECORD_RARE : 0));
	if (rare != 0)
		put(writer, rare);
	if (stream != compact->stream)
		put_reference(writer, TABLE_STREAMS, stream, known, text,
			      bytes);
	compact->stream = stream;
	compact->started = true;
}

/* The old anchor predicts the new one's time, to within the clock's drift. */
static void write_anchor(struct writer *writer, struct ktr_anchor *old,
			 const struct ktr_anchor *anchor)
{
	put_difference(writer, anchor->stamp, old->stamp);
	put_difference(writer, (uint64_t)anchor->time_ns,
		       (uint64_t)ktr_anchor_time(old, anchor->stamp));
	put_difference(writer, anchor->scale, old->scale);
	*old = *anchor;
}

/* Writes the series of `count` events that starts with `first`. */
static void write_series(struct writer *writer, struct compact_entry *stream,
			 struct compact_ring *ring,
			 const struct ktr_event *first, uint32_t count)
{
	uint8_t text[KTR_THREAD_PACKED_MAX];
	const size_t bytes = ktr_thread_pack(first->thread, text);
	const uint32_t known = writer->compact->tables[TABLE_THREADS].count;
	const uint32_t thread = number_of(writer, TABLE_THREADS, text, bytes);
	const bool anchored = memcmp(first->anchor, &stream->anchor,
				     sizeof(stream->anchor)) == 0;

	put(writer, (count - 1) << SERIES_FLAG_BITS |
			    (first->seq != ring->seq ? SERIES_SKIP : 0) |
			    (first->cpu != ring->cpu ? SERIES_CPU : 0) |
			    (thread + 1 != ring->thread ? SERIES_THREAD : 0) |
			    (anchored ? 0 : SERIES_ANCHOR));
	if (first->seq != ring->seq)
		put(writer, first->seq - ring->seq);
	if (first->cpu != ring->cpu)
		put(writer, first->cpu);
	if (thread + 1 != ring->thread)
		put_reference(writer, TABLE_THREADS, thread, known, text,
			      bytes);
	if (!anchored)
		write_anchor(writer, &stream->anchor, first->anchor);
	*ring = (struct compact_ring){ first->seq + count, first->cpu,
				       thread + 1 };
}

/* Writes the series of a run's events, which are numbered from `index`. */
static void write_all_series(struct writer *writer,
			     struct compact_entry *stream,
			     struct compact_ring *ring, uint32_t index,
			     uint32_t end)
{
	while (index < end) {
		struct ktr_event first, event;
		uint32_t count = 0;

		ktr_decoder_event(writer->decoder, index, &first);
		/* The decoder gives each of its series a thread of its own. */
		for (const struct ktr_event *next = &first;
		     next->thread == first.thread; next = &event) {
			writer->infos[index] = next->site;
			writer->stamps[index++] = next->stamp;
			count++;
			if (index == end)
				break;
			ktr_decoder_event(writer->decoder, index, &event);
		}
		/* A new anchor is nearer to the first stamp than the last was.
		 */
		if (index == count &&
		    first.anchor->stamp != stream->anchor.stamp)
			stream->stamp = first.anchor->stamp;
		write_series(writer, stream, ring, &first, count);
	}
}

static void write_run(struct writer *writer, struct compact_entry *stream,
		      const struct ktr_run *run, uint32_t index)
{
	struct compact_ring *ring = compact_ring(writer->compact, run->ring);
	const uint64_t absent = run->end_seq - run->first_seq - run->events;
	const bool unusual =
		absent != 0 || run->alq || run->loss != KTR_LOSS_NONE;

	if (ring == NULL) {
		writer->failed = true;
		return;
	}
	put(writer, run->ring << RUN_FLAG_BITS |
			    (run->first_seq != ring->seq ? RUN_JUMP : 0) |
			    (unusual ? RUN_UNUSUAL : 0));
	put(writer, run->events);
	if (run->first_seq != ring->seq)
		put(writer, run->first_seq);
	if (unusual) {
		put(writer, absent);
		put(writer, (uint64_t)run->loss << 1 | run->alq);
	}
	if (run->loss != KTR_LOSS_NONE)
		put(writer, (uint64_t)run->loss_ns);
	ring->seq = run->first_seq;
	write_all_series(writer, stream, ring, index, index + run->events);
	ring->seq = run->end_seq;
}

static size_t site_pack(const struct ktr_site_info *site, uint8_t *text)
{
	uint8_t *to = ktr_put_varint(text, site->classes);

	to = ktr_put_varint(to, site->line);
	to = ktr_put_varint(to, site->nargs);
	for (uint32_t i = 0; i < site->nargs; i++)
		to = ktr_put_varint(to, site->kinds[i]);
	to = mempcpy(ktr_put_varint(to, site->file_bytes), site->file,
		     site->file_bytes);
	to = mempcpy(ktr_put_varint(to, site->format_bytes), site->format,
		     site->format_bytes);
	if (ktr_site_note_count(site) > 0)
		to = ktr_put_varint(to, ktr_site_note_count(site));
	for (unsigned int type = 1; type <= KTR_NOTE_LAST; type++) {
		const struct ktr_slice note = ktr_site_note(site, type);

		if (note.bytes == 0)
			continue;
		to = ktr_put_varint(to, type);
		to = mempcpy(ktr_put_varint(to, note.bytes), note.at,
			     note.bytes);
	}
	return (size_t)(to - text);
}

static void write_sites(struct writer *writer, uint32_t events)
{
	struct compact_table *table = &writer->compact->tables[TABLE_SITES];
	uint32_t known = table->count;
	/* The last event of each site, so that its text is hashed only once. */
	uint16_t seen[SITE_CACHE_SLOTS] = { 0 };
	uint8_t text[SITE_TEXT_MAX];
	uint64_t last = 0;

	for (uint32_t i = 0; i < events; i++) {
		const struct ktr_site_info *site = writer->infos[i];
		uint16_t *slot = &seen[(uintptr_t)site / sizeof(*site) %
				       SITE_CACHE_SLOTS];

		writer->order[i] =
			*slot < i && writer->infos[*slot] == site
				? writer->order[*slot]
				: number_of(writer, TABLE_SITES, text,
					    site_pack(site, text));
		*slot = (uint16_t)i;
	}
	put_column(writer, writer->order, events, &last);
	for (uint32_t i = 0; i < events && !writer->failed; i++) {
		const struct ktr_site_info *site = writer->infos[i];
		struct compact_entry *entry;

		if (writer->order[i] != known)
			continue;
		put_text(writer, text, site_pack(site, text));
		/* Only the kinds are used later, and the text will be gone. */
		entry = table->entries[known++];
		entry->site.nargs = site->nargs;
		memcpy(entry->site.kinds, site->kinds, site->nargs);
		writer->failed = !compact_site_start(writer->compact, entry);
	}
}

static void write_argument(struct writer *writer, struct compact_entry *entry,
			   uint32_t arg)
{
	const struct ktr_arg *args =
		writer->args + entry->start + (size_t)arg * entry->events;
	const bool text = ktr_kind_is_text(entry->site.kinds[arg]);
	uint32_t known = writer->compact->tables[TABLE_STRINGS].count;
	uint64_t *values = writer->stamps; /* which have been written */

	for (uint32_t i = 0; i < entry->events; i++)
		values[i] =
			!text ? args[i].value
			      : ktr_text_value(
					number_of(writer, TABLE_STRINGS,
						  args[i].text,
						  args[i].value &
							  KTR_STRING_LENGTH),
					args[i].value);
	put_column(writer, values, entry->events, &entry->last[arg]);
	for (uint32_t i = 0; text && i < entry->events; i++) {
		if (values[i] >> KTR_TEXT_FLAG_BITS != known)
			continue;
		put_text(writer, args[i].text,
			 args[i].value & KTR_STRING_LENGTH);
		known++;
	}
}

static void write_arguments(struct writer *writer, uint32_t events)
{
	const struct compact_sites *sites = &writer->sites;

	compact_place_sites(writer->compact, writer->order, events,
			    &writer->sites);
	for (uint32_t i = 0; i < events; i++) {
		struct compact_entry *entry =
			writer->compact->tables[TABLE_SITES]
				.entries[writer->order[i]];
		struct ktr_arg *to =
			writer->args + entry->start + entry->used++;
		struct ktr_event event;

		ktr_decoder_event(writer->decoder, i, &event);
		for (size_t arg = 0; arg < entry->site.nargs; arg++)
			to[arg * entry->events] = event.args[arg];
	}
	for (uint32_t i = 0; i < sites->count; i++)
		for (uint32_t arg = 0; arg < sites->list[i]->site.nargs; arg++)
			write_argument(writer, sites->list[i], arg);
}

static void write_record(struct writer *writer, const struct ktr_batch *batch)
{
	struct compact_entry *stream;
	uint32_t events = 0;

	write_head(writer, batch);
	if (writer->failed)
		return;
	stream = writer->compact->tables[TABLE_STREAMS]
			 .entries[writer->compact->stream];
	for (uint32_t i = 0; i < batch->run_count && !writer->failed;
	     events += batch->runs[i++].events)
		write_run(writer, stream, &batch->runs[i], events);
	if (writer->failed)
		return;
	if (events == 0) {
		put(writer, (uint64_t)batch->first_ns);
		put(writer, (uint64_t)(batch->last_ns - batch->first_ns));
		return;
	}
	write_sites(writer, events);
	put_column(writer, writer->stamps, events, &stream->stamp);
	if (!writer->failed)
		write_arguments(writer, events);
}

/*
 * True if the record fits its buffer, and cannot take a context that is nearly
 * full beyond what a reader accepts. Sites may share their text in a payload,
 * but each definition repeats it. Any other string of the payload is defined at
 * most twice, as a thread and as a value.
 */
static bool batch_fits(const struct ktr_batch *batch,
		       struct ktr_decoder_counts counts)
{
	const size_t runs = batch->run_count, events = batch->tally.events;
	const size_t bytes =
		HEAD_BYTES + runs * RUN_BYTES + events * EVENT_BYTES +
		counts.values * NUMBER_BYTES + counts.sites * SITE_BYTES +
		counts.site_bytes + counts.strings * STRING_BYTES +
		2 * (size_t)batch->payload_bytes;
	/* The stream, rings, threads, sites and strings could all be new. */
	const size_t entries =
		1 + runs + events + counts.sites + counts.strings;
	const size_t cost = bytes + entries * COMPACT_COST_PER_ENTRY +
			    counts.values * COMPACT_COST_PER_VALUE;

	return counts.values <= COMPACT_VALUES_MAX &&
	       bytes <= KTR_COMPACT_RECORD_MAX &&
	       cost <= COMPACT_COST_MAX - COMPACT_COST_FULL;
}

size_t ktr_compact_write(struct ktr_compact *compact,
			 const struct ktr_batch *batch, uint8_t *record)
{
	struct ktr_scratch *scratch;
	struct writer writer;

	/* The encoder cannot mark a batch of events as detached. */
	if (!ktr_batch_is_small(batch) || batch->run_count > COMPACT_RUNS_MAX ||
	    (batch->detached && batch->tally.events > 0))
		return 0;
	scratch = ktr_scratch_get();
	if (scratch == NULL || ktr_decoder_load(scratch->decoder, batch) != 0 ||
	    !batch_fits(batch, ktr_decoder_count(scratch->decoder)))
		return 0;
	/* The arrays are left alone, since clearing them would cost the most.
	 */
	writer.compact = compact;
	writer.decoder = scratch->decoder;
	writer.to = record;
	writer.failed = false;
	write_record(&writer, batch);
	if (!writer.failed)
		return (size_t)(writer.to - record);
	ktr_compact_restart(compact);
	return 0;
}
