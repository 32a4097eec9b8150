/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The drain's inner loop: records from a block into the open span, with no
 * struct ktr_event between. Its two caches are keyed by what a record holds.
 */
#include "proto/format/encoder_state.h"

#define GOLDEN 0x9e3779b97f4a7c15ULL
#define PHRASE_WORDS 3
/* What one event can add to the cost, its text aside. */
#define EVENT_COST_MAX \
	(COST_PER_EVENT + KTR_ARGS_MAX * (COST_PER_VALUE + COST_PER_STRING))

static struct encoder_alias *alias_of(struct ktr_encoder *encoder, uint32_t id)
{
	return &encoder->aliases[id * GOLDEN >> (64 - ALIAS_BITS)];
}

static void alias_learn(struct ktr_encoder *encoder, uint32_t id)
{
	const uint16_t site = encoder->event_sites[encoder->event_count - 1];
	const struct ktr_site_info *info = encoder->sites[site].info;
	struct encoder_alias *alias = alias_of(encoder, id);

	*alias = (struct encoder_alias){ id, encoder->batch, site, info->nargs,
					 0 };
	for (uint32_t i = 0; i < info->nargs; i++)
		alias->texts |=
			(uint8_t)(ktr_kind_is_text(info->kinds[i]) << i);
}

/* `at` is the string's length and then its text, `bytes` in all, in `words`. */
static uint32_t phrase_number(struct ktr_encoder *encoder, const uint64_t *at,
			      uint32_t bytes, uint32_t words)
{
	const uint64_t tail =
		ktr_little64(UINT64_MAX >> (8 * (8 * words - bytes)));
	const uint64_t first = at[0] & (words > 1 ? UINT64_MAX : 0);
	const uint64_t second = at[words > 2] & (words > 2 ? UINT64_MAX : 0);
	const uint64_t last = at[words - 1] & tail;
	struct encoder_phrase *phrase =
		&encoder->phrases[(first + 3 * second + (last ^ last >> 29)) *
					  GOLDEN >>
				  (64 - PHRASE_BITS)];

	if (words > PHRASE_WORDS || phrase->batch != encoder->batch ||
	    phrase->words[0] != first || phrase->words[1] != second ||
	    phrase->words[2] != last)
		*phrase = (struct encoder_phrase){
			{ first, second, last },
			words > PHRASE_WORDS ? 0 : encoder->batch,
			ktr_dictionary_add(&encoder->strings,
					   (const char *)at + sizeof(uint16_t),
					   bytes - sizeof(uint16_t)),
		};
	return phrase->string;
}

/* As ktr_record_parse does, it refuses arguments that do not fill the record.
 */
static bool values_with_text(struct ktr_encoder *encoder, uint64_t *values,
			     struct encoder_alias alias, const uint64_t *at,
			     const uint64_t *end)
{
	for (uint32_t i = 0; i < alias.nargs; i++) {
		uint32_t bytes, words;
		uint16_t bits;

		if (at == end)
			return false;
		if ((alias.texts >> i & 1) == 0) {
			values[i] = *at++;
			continue;
		}
		memcpy(&bits, at, sizeof(bits));
		bytes = (uint32_t)sizeof(bits) + (bits & KTR_STRING_LENGTH);
		words = (bytes + 7) / 8;
		if ((bits & KTR_STRING_LENGTH) > KTR_STRING_MAX ||
		    words > (size_t)(end - at))
			return false;
		values[i] = encoder_text_value(
			phrase_number(encoder, at, bytes, words), bits);
		at += words;
	}
	return at == end;
}

/* How many events of one block can be added without passing "full". */
static uint32_t encoder_room(const struct ktr_encoder *encoder)
{
	const size_t cost = encoder_cost(encoder) + KTR_BLOCK_BYTES;

	if (encoder->overflowed || cost >= COST_FULL ||
	    ktr_encoder_full(encoder))
		return 0;
	return (uint32_t)((COST_FULL - cost) / EVENT_COST_MAX);
}

/* Accounts for events that have been put in the arrays. */
static void encoder_extend_span(struct ktr_encoder *encoder, uint32_t events,
				uint32_t values)
{
	struct ktr_run *run = &encoder->runs[encoder->run_count - 1];

	encoder->event_count += events;
	encoder->value_count += values;
	encoder->cost += (size_t)events * COST_PER_EVENT +
			 (size_t)values * COST_PER_VALUE;
	encoder->spans[KTR_SPAN_EVENTS][encoder->span_count - 1] += events;
	encoder->next_seq += events;
	run->events += events;
	run->end_seq = encoder->next_seq;
	encoder_note_time(
		encoder,
		ktr_anchor_time(&encoder->anchor,
				encoder->stamps[encoder->event_count - 1]));
}

uint32_t ktr_encoder_add_records(struct ktr_encoder *encoder,
				 struct ktr_walk *walk,
				 const uint64_t *previous, uint32_t most)
{
	const uint32_t room = encoder_room(encoder), batch = encoder->batch;
	uint64_t *const stamps = &encoder->stamps[encoder->event_count];
	uint16_t *const sites = &encoder->event_sites[encoder->event_count];
	uint64_t *const first_value = &encoder->values[encoder->value_count];
	const uint64_t *record = walk->at, *const end = walk->end;
	const uint16_t cpu = KTR_RECORD_CPU(previous[0]);
	uint64_t *values = first_value, stamp = previous[1];
	uint32_t count = 0;

	if (room == 0)
		return 0;
	alias_learn(encoder, KTR_RECORD_SITE(previous[0]));
	for (most = most < room ? most : room; count < most && record != end;
	     count++) {
		const uint32_t words = KTR_RECORD_WORDS(record[0]);
		const struct encoder_alias alias =
			*alias_of(encoder, KTR_RECORD_SITE(record[0]));

		if (alias.id != KTR_RECORD_SITE(record[0]) ||
		    alias.batch != batch || KTR_RECORD_CPU(record[0]) != cpu ||
		    words < 2 || words > (size_t)(end - record) ||
		    record[1] < stamp)
			break;
		/* Copying too many is quicker than counting. */
		if (__builtin_expect(alias.texts == 0 &&
					     words == 2U + alias.nargs &&
					     end - record >= 2 + KTR_ARGS_MAX,
				     1))
			memcpy(values, record + 2,
			       KTR_ARGS_MAX * sizeof(*values));
		else if (!values_with_text(encoder, values, alias, record + 2,
					   record + words))
			break;
		values += alias.nargs;
		stamps[count] = stamp = record[1];
		sites[count] = alias.site;
		encoder->site_events[alias.site]++;
		record += words;
	}
	walk->at = record;
	encoder_extend_span(encoder, count, (uint32_t)(values - first_value));
	return count;
}
