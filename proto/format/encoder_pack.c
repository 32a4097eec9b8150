/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Packs the values that an encoder has collected into groups, and joins the
 * groups into the payload in the order that docs/internals/file-format.md
 * gives.
 */
#include "proto/format/encoder_internal.h"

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
			to = ktr_put_varint(
				to, site->info->kinds[arg] == KTR_KIND_SYMBOL
					    ? KTR_KIND_STRING
					    : site->info->kinds[arg]);
	}
	return to;
}

/* A payload without notes lacks even their count. */
static uint8_t *encoder_pack_notes(const struct ktr_encoder *encoder,
				   uint8_t *to)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < encoder->site_count; i++)
		count += ktr_site_note_count(encoder->sites[i].info);
	if (count == 0)
		return to;
	to = ktr_put_varint(to, count);
	for (uint32_t i = 0; i < encoder->site_count; i++) {
		const struct encoder_site *site = &encoder->sites[i];

		for (unsigned int type = 1; type <= KTR_NOTE_LAST; type++) {
			if (ktr_site_note(site->info, type).bytes == 0)
				continue;
			to = ktr_put_varint(to, i);
			to = ktr_put_varint(to, type);
			to = ktr_put_varint(to, site->notes[type - 1]);
		}
	}
	return to;
}

static void column_pack_recent(struct encoder_column *column, uint32_t count)
{
	uint8_t *to = column->packed + column->bytes;

	for (uint32_t i = 0; i < count; i += KTR_GROUP_VALUES)
		to = ktr_group_pack(to, column->recent + i,
				    ktr_group_size(count - i), &column->last);
	column->bytes = (size_t)(to - column->packed);
}

void ktr_encoder_pack_recent(struct ktr_encoder *encoder)
{
	struct encoder_column *columns[] = { &encoder->order,
					     &encoder->stamps };
	const uint32_t left = encoder->recent_count % KTR_GROUP_VALUES;
	const uint32_t whole = encoder->recent_count - left;

	for (size_t i = 0; i < 2; i++) {
		column_pack_recent(columns[i], whole);
		memmove(columns[i]->recent, columns[i]->recent + whole,
			left * sizeof(uint64_t));
	}
	encoder->recent_count = left;
}

static uint8_t *column_finish(struct encoder_column *column, uint32_t count,
			      uint8_t *to)
{
	column_pack_recent(column, count);
	memcpy(to, column->packed, column->bytes);
	return to + column->bytes;
}

/* Drops what lies above a 32-bit kind, and extends its sign. */
static void stage_narrow(uint64_t *values, uint32_t count, uint8_t kind)
{
	const uint64_t sign = kind == KTR_KIND_I32 ? 1ULL << 31 : 0;

	if (kind != KTR_KIND_U32 && kind != KTR_KIND_I32)
		return;
	/* In eights, which become vectors. */
	for (const uint64_t *end = values + count; values < end; values += 8)
#pragma GCC unroll 8
		for (size_t i = 0; i < 8; i++)
			values[i] = ((values[i] & UINT32_MAX) ^ sign) - sign;
}

static uint8_t *stage_pack(struct ktr_encoder *encoder, uint32_t site,
			   uint32_t arg, uint32_t count, uint8_t *to)
{
	uint64_t *values =
		encoder_stage(encoder, site) + (size_t)arg * KTR_GROUP_VALUES;

	stage_narrow(values, count, encoder->sites[site].info->kinds[arg]);
	return ktr_group_pack(
		to, values, count,
		&encoder->lasts[encoder->sites[site].column + arg]);
}

void ktr_encoder_pack_stage(struct ktr_encoder *encoder, uint32_t site)
{
	struct encoder_site *entry = &encoder->sites[site];
	const uint16_t number = (uint16_t)encoder->group_count++;
	struct encoder_packed_group *group = &encoder->groups[number];
	uint8_t *to = encoder->packed + encoder->starts[encoder->start_count];

	encoder->rows[site] = encoder_stage(encoder, site);
	if (entry->group_count++ == 0)
		entry->first_group = number;
	else
		encoder->groups[entry->last_group].next = number;
	entry->last_group = number;
	group->first = (uint16_t)encoder->start_count;
	for (uint32_t arg = 0; arg < entry->info->nargs; arg++) {
		to = stage_pack(encoder, site, arg, KTR_GROUP_VALUES, to);
		encoder->starts[++encoder->start_count] =
			(uint32_t)(to - encoder->packed);
	}
}

static uint8_t *encoder_pack_argument(struct ktr_encoder *encoder,
				      uint32_t site, uint32_t arg, uint8_t *to)
{
	const struct encoder_packed_group *group =
		&encoder->groups[encoder->sites[site].first_group];
	const uint32_t left =
		(uint32_t)(encoder->rows[site] - encoder_stage(encoder, site));

	for (uint32_t i = 0; i < encoder->sites[site].group_count; i++) {
		const uint32_t *start = &encoder->starts[group->first + arg];

		to = mempcpy(to, encoder->packed + start[0],
			     start[1] - start[0]);
		group = &encoder->groups[group->next];
	}
	return left > 0 ? stage_pack(encoder, site, arg, left, to) : to;
}

size_t ktr_encoder_pack(struct ktr_encoder *encoder)
{
	uint8_t *to = ktr_dictionary_pack(encoder->payload, &encoder->strings);

	to = encoder_pack_sites(encoder, to);
	to = ktr_put_varint(to, encoder->span_count);
	for (size_t field = 0; field < KTR_SPAN_FIELDS; field++)
		to = ktr_column_pack(to, encoder->spans[field],
				     encoder->span_count);
	to = column_finish(&encoder->order, encoder->recent_count, to);
	to = column_finish(&encoder->stamps, encoder->recent_count, to);
	for (uint32_t site = 0; site < encoder->site_count; site++)
		for (uint32_t arg = 0; arg < encoder->sites[site].info->nargs;
		     arg++)
			to = encoder_pack_argument(encoder, site, arg, to);
	return (size_t)(encoder_pack_notes(encoder, to) - encoder->payload);
}
