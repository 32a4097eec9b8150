/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Unpacks a batch's payload, so that its events can be read. Relays and stores
 * never need to; filters and printers do. One thread uses a decoder at a time.
 */
#ifndef KTR_FORMAT_DECODER_H
#define KTR_FORMAT_DECODER_H

#include "kernel/core/event.h"
#include "proto/format/batch.h"
#include "proto/format/payload.h"

struct ktr_decoder;

/* A decoder grows to fit the largest batch: about 60 bytes an event. */
struct ktr_decoder *ktr_decoder_new(void);
void ktr_decoder_free(struct ktr_decoder *decoder);

/*
 * Unpacks and validates a batch in place of the last one. Fails with -EBADMSG,
 * -ENOTSUP for a newer codec, or -ENOMEM. It keeps no reference.
 */
int ktr_decoder_load(struct ktr_decoder *decoder,
		     const struct ktr_batch *batch);

/*
 * Events are numbered from 0 to tally.events - 1, in the order of the batch's
 * runs, and can be fetched in any order. What an event points to lasts until
 * the next load.
 */
const int64_t *ktr_decoder_times(const struct ktr_decoder *decoder);
void ktr_decoder_event(const struct ktr_decoder *decoder, uint32_t index,
		       struct ktr_event *event);

/* Argument A of a site's row N is at values[start + A * events + N]. */
struct ktr_site_rows {
	uint32_t start;
	uint32_t events;
	uint32_t texts; /* a bit for each argument that is one */
};

/* Consecutive events of one ring that share a thread, a CPU and an anchor. */
struct ktr_stretch {
	struct ktr_thread thread;
	struct ktr_anchor anchor;
	uint64_t seq_offset; /* an event's sequence number less its index */
	uint32_t end;	     /* the index after its last event */
	uint32_t ring;
	uint32_t cpu;
};

/* Where an event's values are found. */
struct ktr_event_place {
	uint16_t site;
	uint16_t row; /* among the site's events */
	uint16_t stretch;
};

/*
 * The loaded batch as arrays, for readers that want a few values of many
 * events. Every index in them has been checked. They last until the next load.
 */
struct ktr_columns {
	uint32_t event_count, site_count;
	/* For each site: */
	const struct ktr_site_info *sites;
	const struct ktr_site_rows *rows;
	/* For each event: */
	const struct ktr_event_place *places;
	const int64_t *times;

	const struct ktr_stretch *stretches;
	const uint64_t *values;
	const char *text;
	const uint64_t *string_starts; /* one more than there are strings */
};

struct ktr_columns ktr_decoder_columns(const struct ktr_decoder *decoder);

/*
 * One argument of a site's events, by row. A number is as in struct ktr_arg.
 * Equal values of a text are equal texts, which ktr_columns_text() gives.
 */
static inline const uint64_t *ktr_columns_arg(const struct ktr_columns *columns,
					      uint32_t site, uint32_t arg)
{
	return columns->values + columns->rows[site].start +
	       (size_t)arg * columns->rows[site].events;
}

static inline struct ktr_arg ktr_columns_text(const struct ktr_columns *columns,
					      uint64_t value)
{
	const uint64_t *start =
		&columns->string_starts[value >> KTR_TEXT_FLAG_BITS];

	return (struct ktr_arg){ (start[1] - start[0]) |
					 (uint16_t)(value
						    << KTR_TEXT_FLAG_SHIFT),
				 columns->text + start[0] };
}

/* How much the loaded batch holds. */
struct ktr_decoder_counts {
	size_t sites, strings, values;
	size_t site_bytes; /* files, formats, kinds and notes, site by site */
};

struct ktr_decoder_counts ktr_decoder_count(const struct ktr_decoder *decoder);

#endif
