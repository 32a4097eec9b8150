/* SPDX-License-Identifier: BSD-2-Clause */
/* The payload: what an encoder has collected, as columns. */
#include "proto/format/encoder_state.h"

static uint8_t *encoder_pack_sites(const struct ktr_encoder *encoder,
				   uint8_t *to)
{
	to = ktr_put_varint(to, encoder->site_count);
	for (uint32_t i = 0; i < encoder->site_count; i++) {
		const struct encoder_site *site = &encoder->sites[i];

		to = ktr_put_varint(to, site->info->classes);
		to = ktr_put_varint(to, site->file);
		to = ktr_put_varint(to, site->info->line);
		to = ktr_put_varint(to, site->format);
		to = ktr_put_varint(to, site->info->nargs);
		for (uint32_t arg = 0; arg < site->info->nargs; arg++)
			to = ktr_put_varint(to, site->info->kinds[arg]);
	}
	return to;
}

/* Packs the events' sites, and sorts their rows of values by site. */
static uint8_t *encoder_pack_order(struct ktr_encoder *encoder, uint8_t *to)
{
	uint32_t next[KTR_PAYLOAD_SITES_MAX], row = 0;
	uint64_t group[KTR_GROUP_VALUES], last = 0;

	for (uint32_t i = 0, start = 0; i < encoder->site_count; i++) {
		next[i] = start;
		start += encoder->site_events[i];
	}
	for (uint32_t done = 0; done < encoder->event_count;
	     done += KTR_GROUP_VALUES) {
		const uint32_t count =
			ktr_group_size(encoder->event_count - done);

		for (uint32_t i = 0; i < count; i++) {
			const uint16_t site = encoder->event_sites[done + i];

			group[i] = site;
			encoder->rows[next[site]++] = row;
			row += encoder->site_nargs[site];
		}
		to = ktr_group_pack(to, group, count, &last);
	}
	return to;
}

static uint8_t *encoder_pack_argument(uint8_t *to, const uint64_t *values,
				      const uint32_t *rows, uint32_t events,
				      uint8_t kind)
{
	/* These two drop what lies above a 32-bit kind, and extend its sign. */
	const uint64_t mask = kind == KTR_KIND_U32 || kind == KTR_KIND_I32
				      ? UINT32_MAX
				      : UINT64_MAX;
	const uint64_t sign = kind == KTR_KIND_I32 ? 1ULL << 31 : 0;
	uint64_t group[KTR_GROUP_VALUES], last = 0;

	for (uint32_t done = 0; done < events; done += KTR_GROUP_VALUES) {
		const uint32_t count = ktr_group_size(events - done);

#pragma GCC unroll 4
		for (uint32_t i = 0; i < count; i++)
			group[i] =
				((values[rows[done + i]] & mask) ^ sign) - sign;
		to = ktr_group_pack(to, group, count, &last);
	}
	return to;
}

size_t ktr_encoder_pack(struct ktr_encoder *encoder)
{
	uint8_t *to = ktr_dictionary_pack(encoder->payload, &encoder->strings);
	const uint32_t *rows = encoder->rows;

	to = encoder_pack_sites(encoder, to);
	to = ktr_put_varint(to, encoder->span_count);
	for (size_t field = 0; field < KTR_SPAN_FIELDS; field++)
		to = ktr_column_pack(to, encoder->spans[field],
				     encoder->span_count);
	to = encoder_pack_order(encoder, to);
	to = ktr_column_pack(to, encoder->stamps, encoder->event_count);
	for (uint32_t i = 0; i < encoder->site_count; i++) {
		const struct encoder_site *site = &encoder->sites[i];

		for (uint32_t arg = 0; arg < site->info->nargs; arg++)
			to = encoder_pack_argument(to, encoder->values + arg,
						   rows,
						   encoder->site_events[i],
						   site->info->kinds[arg]);
		rows += encoder->site_events[i];
	}
	return (size_t)(to - encoder->payload);
}
