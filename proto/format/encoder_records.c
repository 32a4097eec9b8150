/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The drain's inner loop: records from a block into the open span, with no
 * struct ktr_event between. Its two caches are keyed by what a record holds.
 */
#include "proto/format/encoder_state.h"

#define GOLDEN 0x9e3779b97f4a7c15ULL
#define PHRASE_WORDS 3
#define NO_SITE SIZE_MAX
/* What one event can add to the cost, its text aside. */
#define EVENT_COST_MAX \
	(COST_PER_EVENT + KTR_ARGS_MAX * (COST_PER_VALUE + COST_PER_STRING))

/* Learns the site of the event that was added last. */
static void alias_learn(struct ktr_encoder *encoder, uint32_t id)
{
	const uint16_t site =
		(uint16_t)encoder->order.recent[encoder->recent_count - 1];
	struct encoder_site *entry = &encoder->sites[site];
	const struct ktr_site_info *info = entry->info;
	uint8_t texts = 0;

	if (encoder->aliases[id % ALIAS_SLOTS].id == id)
		return;
	for (uint32_t i = 0; i < info->nargs; i++)
		texts |= (uint8_t)(ktr_kind_is_text(info->kinds[i]) << i);
	encoder_free_alias(encoder, entry->alias);
	entry->alias = id % ALIAS_SLOTS;
	encoder->aliases[entry->alias] = (struct encoder_alias){
		.key = texts != 0 ? ~id : KTR_RECORD(id, 0, 2 + info->nargs),
		.id = id,
		.site = site,
		.nargs = info->nargs,
		.texts = texts,
	};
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
	for (size_t i = 0; i < alias.nargs; i++) {
		uint32_t bytes, words;
		uint16_t bits;

		if (at == end)
			return false;
		if ((alias.texts >> i & 1) == 0) {
			values[i * KTR_GROUP_VALUES] = *at++;
			continue;
		}
		memcpy(&bits, at, sizeof(bits));
		bytes = (uint32_t)sizeof(bits) + (bits & KTR_STRING_LENGTH);
		words = (bytes + 7) / 8;
		if ((bits & KTR_STRING_LENGTH) > KTR_STRING_MAX ||
		    words > (size_t)(end - at))
			return false;
		values[i * KTR_GROUP_VALUES] = encoder_text_value(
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
	encoder->recent_count += events;
	encoder->cost += (size_t)events * COST_PER_EVENT +
			 (size_t)values * COST_PER_VALUE;
	encoder->spans[KTR_SPAN_EVENTS][encoder->span_count - 1] += events;
	encoder->next_seq += events;
	run->events += events;
	run->end_seq = encoder->next_seq;
	encoder_note_time(
		encoder,
		ktr_anchor_time(
			&encoder->anchor,
			encoder->stamps.recent[encoder->recent_count - 1]));
}

/* Records being added, and where their stamps and sites go. */
struct intake {
	const uint64_t *record, *end;
	uint64_t cpu; /* as it stands in a record's first word */
	uint64_t stamp;
	size_t recent, recent_end;
	size_t values; /* added so far */
};

static inline const struct encoder_alias *
alias_of(const struct ktr_encoder *encoder, uint64_t first)
{
	return &encoder->aliases[first % ALIAS_SLOTS];
}

/*
 * Adds records of numbers alone, and returns the site whose stage that fills,
 * or else NO_SITE. It calls nothing, and so has all that it needs in registers.
 * Each turn does its loads, and the next turn's first, before its stores: some
 * processors let no load pass a store whose address is still unknown.
 */
static __attribute__((noinline)) size_t
intake_plain(struct ktr_encoder *encoder, struct intake *intake)
{
	const uint64_t *const last = intake->end - (2 + KTR_ARGS_MAX);
	const uint64_t *record = intake->record;
	uint64_t first = record[0] ^ intake->cpu, stamp = intake->stamp;
	size_t recent = intake->recent, filled = NO_SITE;
	size_t site = alias_of(encoder, first)->site;

	while (record < last && recent < intake->recent_end &&
	       first == alias_of(encoder, first)->key && record[1] >= stamp) {
		const size_t words = KTR_RECORD_WORDS(first), own = site;
		/* Copying too many is quicker than counting. */
		const uint64_t a = record[2], b = record[3], c = record[4];
		uint64_t *row = encoder->rows[own];

		stamp = record[1];
		first = record[words] ^ intake->cpu;
		site = alias_of(encoder, first)->site;
		if (__builtin_expect(words > 5, 0))
			for (size_t i = 3; i < KTR_ARGS_MAX; i++)
				row[i * KTR_GROUP_VALUES] = record[2 + i];
		record += words;
		encoder->order.recent[recent] = own;
		encoder->stamps.recent[recent++] = stamp;
		row[0] = a;
		row[KTR_GROUP_VALUES] = b;
		row[(size_t)2 * KTR_GROUP_VALUES] = c;
		if (encoder_keep_row(encoder, own, row)) {
			filled = own;
			break;
		}
	}
	intake->values += (size_t)(record - intake->record) -
			  2 * (recent - intake->recent);
	intake->record = record;
	intake->stamp = stamp;
	intake->recent = recent;
	return filled;
}

/* Adds the next record, of any known site, unless it is unusual. */
static bool intake_any(struct ktr_encoder *encoder, struct intake *intake)
{
	const uint64_t *record = intake->record, first = record[0];
	const uint32_t words = KTR_RECORD_WORDS(first);
	const struct encoder_alias alias = *alias_of(encoder, first);
	uint64_t *row = encoder->rows[alias.site];

	if (alias.id != KTR_RECORD_SITE(first) ||
	    KTR_RECORD_CPU(first ^ intake->cpu) != 0 || words < 2 ||
	    words > (size_t)(intake->end - record) ||
	    record[1] < intake->stamp ||
	    !values_with_text(encoder, row, alias, record + 2, record + words))
		return false;
	encoder->order.recent[intake->recent] = alias.site;
	encoder->stamps.recent[intake->recent++] = intake->stamp = record[1];
	intake->record += words;
	intake->values += alias.nargs;
	if (encoder_keep_row(encoder, alias.site, row))
		ktr_encoder_pack_stage(encoder, alias.site);
	return true;
}

static bool intake_step(struct ktr_encoder *encoder, struct intake *intake)
{
	const uint64_t *record = intake->record;
	size_t filled = NO_SITE;

	if ((record[0] ^ intake->cpu) == alias_of(encoder, record[0])->key)
		filled = intake_plain(encoder, intake);
	if (filled != NO_SITE)
		ktr_encoder_pack_stage(encoder, (uint32_t)filled);
	return intake->record != record || intake_any(encoder, intake);
}

uint32_t ktr_encoder_add_records(struct ktr_encoder *encoder,
				 struct ktr_walk *walk,
				 const uint64_t *previous, uint32_t most)
{
	const uint32_t room = encoder_room(encoder);
	struct intake intake = {
		.record = walk->at,
		.end = walk->end,
		.cpu = KTR_RECORD(0, KTR_RECORD_CPU(previous[0]), 0),
		.stamp = previous[1],
		.recent = encoder->recent_count,
		.recent_end =
			encoder->recent_count + (most < room ? most : room),
	};
	uint32_t count;

	if (room == 0)
		return 0;
	if (intake.recent_end > RECENT_MAX)
		intake.recent_end = RECENT_MAX;
	alias_learn(encoder, KTR_RECORD_SITE(previous[0]));
	while (intake.recent < intake.recent_end &&
	       intake.record != intake.end && intake_step(encoder, &intake))
		continue;
	walk->at = intake.record;
	count = (uint32_t)intake.recent - encoder->recent_count;
	encoder_extend_span(encoder, count, (uint32_t)intake.values);
	return count;
}
