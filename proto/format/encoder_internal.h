/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The inside of an encoder, which encoder.c, encoder_records.c and
 * encoder_pack.c share. Values wait in small arrays until they make a whole
 * group of 64, and are packed at once, while they are still in the processor's
 * cache.
 */
#ifndef KTR_FORMAT_ENCODER_INTERNAL_H
#define KTR_FORMAT_ENCODER_INTERNAL_H

#include <zstd.h>

#include "proto/format/column.h"
#include "proto/format/dictionary.h"
#include "proto/format/encoder.h"
#include "proto/format/event_access.h"
#include "proto/format/payload.h"

/*
 * The encoder adds up what its content could take at worst, and is full early
 * enough that any part of a batch can be encoded again as one batch.
 */
#define COST_FULL (680 * 1024)
#define COST_MAX (2 * KTR_BATCH_PAYLOAD_MAX)
#define COST_PER_VALUE 8
#define COST_PER_EVENT 24 /* stamp, site and a span of its own */
#define COST_PER_SITE 40
#define COST_PER_STAGE_COLUMN (1 + KTR_GROUP_HEADER_MAX) /* with its kind */
#define COST_PER_STRING 2
#define EVENTS_FULL 16384
/*
 * A site takes a column of the stages for each value, but at least KTR_ARGS_MAX
 * of them, since add_numeric_records() copies without counting. So the limit on
 * columns is also one on sites.
 */
#define STAGE_COLUMNS_MAX (KTR_PAYLOAD_SITES_MAX * KTR_ARGS_MAX)
#define STAGE_COLUMNS_FULL (STAGE_COLUMNS_MAX / 2)
#define STRINGS_FULL (KTR_DICTIONARY_MAX / 2)
#define SITE_SLOTS (2 * KTR_PAYLOAD_SITES_MAX)
#define RING_SITE_SLOTS 4096
#define SHORT_STRING_BITS 9
/* Stamps and sites are packed once this many wait; one block can add more. */
#define RECENT_FULL 256
#define RECENT_MAX (RECENT_FULL + KTR_BLOCK_WORDS / 2)
#define STAGE_COLUMN_BYTES (KTR_GROUP_VALUES * sizeof(uint64_t))
#define GROUPS_MAX (KTR_BATCH_EVENTS_MAX / KTR_GROUP_VALUES)
#define VALUE_GROUPS_MAX (KTR_PAYLOAD_VALUES_MAX / KTR_GROUP_VALUES)
#define PACKED_BYTES_MAX(groups)                                    \
	((groups) * (KTR_GROUP_HEADER_MAX + 8 * KTR_GROUP_VALUES) + \
	 KTR_COLUMN_SLACK)

_Static_assert(COST_MAX / COST_PER_VALUE <= KTR_PAYLOAD_VALUES_MAX,
	       "the limit on the cost is also one on values");

struct encoder_site {
	const struct ktr_site_info *info;
	uint32_t file, format, notes[KTR_NOTE_LAST]; /* in the dictionary */
	uint16_t column; /* its first in the stages */
	uint16_t slot, ring_site;
	uint16_t group_count, first_group, last_group;
};

/* A packed group of each of a site's arguments. */
struct encoder_packed_group {
	uint16_t first; /* in `starts`, for its first argument */
	uint16_t next;
};

/* A column with a value for each event, packed as it grows. */
struct encoder_column {
	_Alignas(64) uint64_t recent[RECENT_MAX];
	uint64_t last;
	size_t bytes;
	uint8_t packed[PACKED_BYTES_MAX(GROUPS_MAX)];
};

/* A cache entry that leads from a site's id in a ring to the batch's site. */
struct encoder_ring_site {
	/*
	 * The first word of the site's records on CPU 0. A site with strings
	 * gets a key that no record in this slot has, so that
	 * add_numeric_records() leaves it alone.
	 */
	uint64_t key;
	uint32_t id;
	uint16_t site;
	uint8_t nargs;
	uint8_t texts; /* a bit for each argument */
};

/* A string of up to three words as a ring holds it, less the junk after it. */
struct encoder_short_string {
	uint64_t words[3];
	uint32_t batch;
	uint32_t string;
};

/* An encoder is large, but its memory is touched only as batches fill it. */
struct ktr_encoder {
	/* A site's stage holds its values since its last whole group. */
	_Alignas(STAGE_COLUMN_BYTES)
		uint64_t stages[STAGE_COLUMNS_MAX * KTR_GROUP_VALUES];
	struct encoder_column order, stamps;
	ZSTD_CCtx *zstd;
	uint32_t fast_batches; /* to go before zstd tries harder again */
	uint32_t run_count, event_count, site_count, span_count;
	uint32_t recent_count, column_count, group_count, start_count;
	uint32_t batch; /* counts batches from 1, to date cache entries */
	size_t cost;
	bool overflowed;
	int64_t first_ns, last_ns;
	struct ktr_contents contents;
	/* The open span. There is none at the start of a run. */
	bool in_span;
	uint32_t cpu;
	uint64_t next_seq;
	struct ktr_thread thread;
	struct ktr_anchor anchor;

	uint16_t site_slots[SITE_SLOTS]; /* 1 + an index into sites */
	struct encoder_ring_site ring_sites[RING_SITE_SLOTS];
	struct encoder_short_string short_strings[1 << SHORT_STRING_BITS];
	struct encoder_site sites[KTR_PAYLOAD_SITES_MAX];
	uint64_t *rows[KTR_PAYLOAD_SITES_MAX]; /* the next in each stage */
	uint64_t lasts[STAGE_COLUMNS_MAX]; /* of each column's packed values */
	struct ktr_run runs[KTR_BATCH_RUNS_MAX];
	struct encoder_packed_group groups[GROUPS_MAX];
	uint32_t starts[VALUE_GROUPS_MAX + 1]; /* in `packed`, and its end */
	uint8_t packed[PACKED_BYTES_MAX(VALUE_GROUPS_MAX)];
	uint64_t spans[KTR_SPAN_FIELDS][KTR_BATCH_EVENTS_MAX];
	struct ktr_dictionary strings;
	uint8_t payload[2 * COST_MAX];
	uint8_t compressed[KTR_BATCH_PAYLOAD_MAX];
};

static inline size_t encoder_cost(const struct ktr_encoder *encoder)
{
	return encoder->cost + encoder->strings.bytes +
	       (size_t)encoder->strings.count * COST_PER_STRING;
}

static inline void encoder_note_time(struct ktr_encoder *encoder,
				     int64_t time_ns)
{
	if (time_ns < encoder->first_ns)
		encoder->first_ns = time_ns;
	if (time_ns > encoder->last_ns)
		encoder->last_ns = time_ns;
}

/* A free slot holds an id that belongs in another slot, so nothing matches. */
static inline void encoder_free_ring_site(struct ktr_encoder *encoder,
					  uint32_t slot)
{
	encoder->ring_sites[slot] =
		(struct encoder_ring_site){ .key = slot == 0, .id = slot == 0 };
}

static inline uint64_t *encoder_stage(struct ktr_encoder *encoder,
				      uint32_t site)
{
	return &encoder->stages[(size_t)encoder->sites[site].column *
				KTR_GROUP_VALUES];
}

/* Keeps the row that has been written. True if the stage must now be packed. */
static inline bool encoder_keep_row(struct ktr_encoder *encoder, size_t site,
				    uint64_t *row)
{
	encoder->rows[site] = row + 1;
	return (uintptr_t)(row + 1) % STAGE_COLUMN_BYTES == 0;
}

/* Packs a site's stage, which has just become full. */
void ktr_encoder_pack_stage(struct ktr_encoder *encoder, uint32_t site);
/* Packs the recent stamps and sites, as far as they make whole groups. */
void ktr_encoder_pack_recent(struct ktr_encoder *encoder);

/* Writes the payload, and returns its length. */
size_t ktr_encoder_pack(struct ktr_encoder *encoder);

#endif
