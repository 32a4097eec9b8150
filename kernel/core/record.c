/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file has the general way to write a record, in two passes: measure the
 * strings, and then copy them into space reserved for exactly that length. The
 * lengths are kept between the passes, so a string that changes meanwhile
 * cannot overrun the space.
 *
 * The parsers check every length before they follow it, because a ring file may
 * be damaged or written by another user.
 */
#include "kernel/core/record.h"

#include "kernel/core/class_name.h"

#include "kernel/core/format_spec.h"

#define THREAD_WORDS (1 + sizeof(struct ktr_thread) / sizeof(uint64_t))
#define ANCHOR_WORDS (1 + sizeof(struct ktr_anchor) / sizeof(uint64_t))

static uint32_t text_words(uint32_t bits)
{
	return ((uint32_t)sizeof(uint16_t) + (bits & KTR_STRING_LENGTH) + 7) /
	       8;
}

/* Returns NULL for an argument that has no frames. */
static const struct ktr_stack *record_stack(const struct ktr_record *record,
					    uint32_t index)
{
	return (record->plan.handle & KTR_HANDLE_FRAMES(index)) != 0
		       ? (const struct ktr_stack *)(uintptr_t)
				 record->args[index]
		       : NULL;
}

/* Returns NULL for an argument that is not a C++ string. */
static const struct ktr_string *record_string(const struct ktr_record *record,
					      uint32_t index)
{
	return (record->plan.limits & KTR_LIMITS_COUNTED(index)) != 0
		       ? (const struct ktr_string *)(uintptr_t)
				 record->args[index]
		       : NULL;
}

static const char *record_text(const struct ktr_record *record, uint32_t index)
{
	const struct ktr_stack *stack = record_stack(record, index);
	const struct ktr_string *string = record_string(record, index);

	if (stack != NULL)
		return (const char *)stack->frames;
	/* An empty std::string_view may have no address. */
	if (string != NULL)
		return string->length != 0 ? string->data : "";
	return (const char *)(uintptr_t)record->args[index];
}

int32_t ktr_record_limit(const struct ktr_record *record, uint32_t index)
{
	const uint32_t limit =
		(uint32_t)(record->plan.limits >> (index * KTR_LIMIT_BITS)) &
		(KTR_LIMITS_COUNTED(0) - 1);

	if (limit < KTR_LIMIT_NONE || limit == KTR_LIMIT_OVER)
		return (int32_t)limit;
	if (limit - KTR_LIMIT_ARG < record->nargs)
		return (int32_t)record->args[limit - KTR_LIMIT_ARG];
	return -1;
}

uint32_t ktr_record_frame_flags(const struct ktr_record *record, uint32_t index)
{
	const int32_t conversion = ktr_record_limit(record, index);

	if (conversion == 's')
		return KTR_FRAME_BARE;
	return conversion == 'B' ? KTR_FRAME_RETURN : 0;
}

static uint16_t record_measure_text(const struct ktr_record *record,
				    uint32_t index)
{
	const char *text = record_text(record, index);
	const int32_t limit = ktr_record_limit(record, index);
	const struct ktr_stack *stack = record_stack(record, index);
	const struct ktr_string *string = record_string(record, index);
	const size_t most = limit >= 0 && limit <= KTR_STRING_MAX
				    ? (size_t)limit
				    : KTR_STRING_MAX + 1;
	size_t bytes;

	if (stack != NULL)
		return (uint16_t)(stack->count * sizeof(*stack->frames) |
				  (stack->cut ? KTR_STRING_CUT : 0));
	if (ktr_address_is_null((uintptr_t)text))
		return KTR_STRING_NULL;
	if ((record->plan.handle & KTR_HANDLE_BYTES(index)) != 0)
		bytes = limit > 0 ? (size_t)limit : KTR_SPEC_DUMP_BYTES;
	else if (string != NULL)
		bytes = string->length < most ? string->length : most;
	else
		bytes = strnlen(text, most);
	return bytes > KTR_STRING_MAX ? KTR_STRING_MAX | KTR_STRING_CUT
				      : (uint16_t)bytes;
}

uint32_t ktr_record_measure(struct ktr_record *record)
{
	uint32_t words = 2, i;

	for (i = 0; i < record->nargs; i++) {
		if ((record->plan.handle & KTR_HANDLE_TEXT(i)) != 0) {
			record->lengths[i] = record_measure_text(record, i);
			words += text_words(record->lengths[i]);
		} else {
			words++;
		}
	}
	return words;
}

void ktr_record_write(uint64_t *to, const struct ktr_record *record,
		      uint32_t words)
{
	uint32_t i;

	*to++ = KTR_RECORD((uint32_t)record->plan.handle, record->cpu, words);
	*to++ = record->stamp;
	for (i = 0; i < record->nargs; i++) {
		uint16_t bits;

		if ((record->plan.handle & KTR_HANDLE_TEXT(i)) == 0) {
			*to++ = record->args[i];
			continue;
		}
		bits = record->lengths[i];
		memcpy(to, &bits, sizeof(bits));
		if ((bits & KTR_STRING_LENGTH) != 0)
			memcpy((char *)to + sizeof(bits),
			       record_text(record, i),
			       bits & KTR_STRING_LENGTH);
		to += text_words(bits);
	}
}

void ktr_record_preview(struct ktr_event *event, struct ktr_site_info *site,
			const struct ktr_record *record,
			const struct ktr_site_key *key,
			enum ktr_dialect dialect)
{
	struct ktr_shape shape;
	uint32_t i;

	ktr_site_describe(site, &shape, key, dialect);
	*event = (struct ktr_event){ .site = site,
				     .stamp = record->stamp,
				     .cpu = record->cpu };
	for (i = 0; i < record->nargs; i++) {
		event->args[i].value = record->args[i];
		if ((record->plan.handle & KTR_HANDLE_TEXT(i)) == 0)
			continue;
		event->args[i].value = record->lengths[i];
		event->args[i].text = record->lengths[i] == KTR_STRING_NULL
					      ? ""
					      : record_text(record, i);
	}
}

/* Splits the names of own classes off the file. False if they are malformed. */
static bool site_split_classes(struct ktr_site_info *site)
{
	const uint32_t whole = site->file_bytes;

	if (site->type != KTR_ENTRY_SITE || (site->classes & KTR_MASK_OWN) == 0)
		return true;
	site->file_bytes = (uint32_t)strnlen(site->file, whole);
	if (site->file_bytes == whole)
		return true;
	site->own_classes =
		(struct ktr_slice){ site->file + site->file_bytes + 1,
				    whole - site->file_bytes - 1 };
	return ktr_class_list_is_valid(site->own_classes);
}

bool ktr_site_parse(struct ktr_site_info *site, const void *entry, size_t bytes)
{
	const char *text = (const char *)entry + sizeof(struct ktr_site_entry);
	struct ktr_site_entry head;
	uint32_t i;

	if (bytes < sizeof(head))
		return false;
	memcpy(&head, entry, sizeof(head));
	if (head.nargs > KTR_ARGS_MAX || head.format_bytes > KTR_FORMAT_MAX ||
	    (size_t)head.file_bytes + head.format_bytes > bytes - sizeof(head))
		return false;
	*site = (struct ktr_site_info){
		.classes = head.classes,
		.file = text,
		.format = text + head.file_bytes,
		.file_bytes = head.file_bytes,
		.format_bytes = head.format_bytes,
		.line = head.line,
		.type = head.type,
		.nargs = head.nargs,
	};
	for (i = 0; i < head.nargs; i++) {
		if (head.kinds[i] >= KTR_RING_KINDS)
			return false;
		site->kinds[i] = head.kinds[i];
	}
	return site_split_classes(site) && site->file_bytes <= KTR_FILE_MAX;
}

bool ktr_record_parse(struct ktr_arg *args, const struct ktr_site_info *site,
		      const uint64_t *record, uint32_t words)
{
	uint32_t at = 2, i;

	for (i = 0; i < site->nargs; i++) {
		uint16_t bits;

		if (at >= words)
			return false;
		if (!ktr_kind_is_text(site->kinds[i])) {
			args[i] = (struct ktr_arg){ .value = record[at++] };
			continue;
		}
		memcpy(&bits, &record[at], sizeof(bits));
		if ((bits & KTR_STRING_LENGTH) >
		    (site->kinds[i] == KTR_KIND_STACK ? KTR_STACK_BYTES_MAX
						      : KTR_STRING_MAX))
			return false;
		args[i].value = bits;
		args[i].text = (const char *)&record[at] + sizeof(bits);
		at += text_words(bits);
	}
	return at == words;
}

bool ktr_walk_start(struct ktr_walk *walk, const uint64_t *block, uint64_t head)
{
	const uint32_t start = sizeof(struct ktr_block) / sizeof(uint64_t);
	const uint32_t words = KTR_HEAD_WORDS(head);

	if (words < start || words > KTR_BLOCK_WORDS ||
	    ((const struct ktr_block *)block)->number != KTR_HEAD_NUMBER(head))
		return false;
	*walk = (struct ktr_walk){ .at = block + start, .end = block + words };
	return true;
}

const uint64_t *ktr_walk_next(struct ktr_walk *walk)
{
	while (walk->at != walk->end) {
		const uint64_t *record = walk->at;
		const uint32_t site = KTR_RECORD_SITE(*record);
		const uint32_t words = KTR_RECORD_WORDS(*record);

		if (words < 2 || words > (size_t)(walk->end - record))
			return NULL;
		if (site >= KTR_SITE_FIRST && walk->thread != NULL &&
		    walk->anchor != NULL) {
			walk->at += words;
			return record;
		}
		if (site == KTR_SITE_THREAD && words == THREAD_WORDS)
			walk->thread = (const struct ktr_thread *)(record + 1);
		else if (site == KTR_SITE_ANCHOR && words == ANCHOR_WORDS)
			walk->anchor = (const struct ktr_anchor *)(record + 1);
		else
			return NULL;
		walk->at += words;
	}
	return NULL;
}
