/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The index grows by one entry for every KTR_INDEX_ENTRY_BYTES of batches. When
 * it is full, neighbouring entries are merged in pairs, so that its size stays
 * bounded however large the segment grows.
 */
#include "proto/store/index.h"

#include <errno.h>
#include <stdlib.h>

#include "proto/format/batch_queue.h"
#include "proto/format/rewrite.h"
#include "proto/store/file.h"

#include "segment.pb-c.h"

#define ENTRIES_STEP 16
#define ENTRY_BYTES_PACKED 58
#define SEAL_BYTES_FIXED 112

static void entry_merge(struct ktr_index_entry *entry,
			const struct ktr_index_entry *later)
{
	entry->end_offset = later->end_offset;
	if (later->first_ns < entry->first_ns)
		entry->first_ns = later->first_ns;
	if (later->last_ns > entry->last_ns)
		entry->last_ns = later->last_ns;
	ktr_contents_add(&entry->contents, &later->contents);
}

static void index_halve(struct ktr_index *index)
{
	index->count /= 2;
	for (size_t i = 0; i < index->count; i++) {
		index->entries[i] = index->entries[2 * i];
		entry_merge(&index->entries[i], &index->entries[2 * i + 1]);
	}
	index->doublings++;
}

bool ktr_index_begins_entry(const struct ktr_index *index, uint64_t offset)
{
	return index->count == 0 ||
	       (offset - index->entries[index->count - 1].offset) >>
		       index->doublings >= KTR_INDEX_ENTRY_BYTES;
}

static int index_add_entry(struct ktr_index *index,
			   const struct ktr_index_entry *entry)
{
	if (index->count > 0) {
		struct ktr_index_entry *last =
			&index->entries[index->count - 1];

		if (!ktr_index_begins_entry(index, entry->offset)) {
			entry_merge(last, entry);
			return 0;
		}
		last->end_offset = entry->offset;
	}
	if (index->count == KTR_INDEX_ENTRIES_MAX)
		index_halve(index);
	if (index->count % ENTRIES_STEP == 0) {
		struct ktr_index_entry *entries =
			realloc(index->entries, (index->count + ENTRIES_STEP) *
							sizeof(*entries));

		if (entries == NULL)
			return -ENOMEM;
		index->entries = entries;
	}
	index->entries[index->count++] = *entry;
	return 0;
}

static struct ktr_contents entry_contents(const struct ktr_batch *batch)
{
	struct ktr_contents found;

	if (batch->tally.gaps > 0 || ktr_batch_has_alq(batch))
		return KTR_CONTENTS_UNKNOWN;
	/* A small batch that came as a frame of its own has stated none. */
	if (batch->contents.lines != UINT64_MAX || !ktr_batch_is_small(batch))
		return batch->contents;
	found = ktr_contents_from_stored(ktr_batch_find_contents(batch));
	if ((batch->stream.promises & KTR_PROMISE_CLASSES) == 0)
		found.classes = UINT64_MAX;
	return found;
}

static void index_note_starts(struct ktr_index *index,
			      const struct ktr_batch *batch)
{
	const struct ktr_account *account =
		ktr_ledger_find(index->cursors, batch->stream.id);

	for (uint32_t i = 0; i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i];
		const uint64_t seq = ktr_account_seq(account, run->ring);

		if (i > 0 && run[-1].ring == run->ring)
			continue;
		if (seq == 0)
			index->starts += run->first_seq;
		else if (seq != run->first_seq)
			index->broken = true;
	}
}

int ktr_index_add(struct ktr_index *index, uint64_t offset, uint64_t end,
		  const struct ktr_batch *batch)
{
	const struct ktr_index_entry entry = {
		.offset = offset,
		.end_offset = end,
		.first_ns = batch->first_ns,
		.last_ns = batch->last_ns,
		.contents = entry_contents(batch),
	};
	int code;

	if (index->cursors == NULL)
		index->cursors = ktr_ledger_new();
	if (index->cursors == NULL)
		return -ENOMEM;
	index_note_starts(index, batch);
	code = ktr_ledger_note(index->cursors, batch);
	return code != 0 ? code : index_add_entry(index, &entry);
}

void ktr_index_clear(struct ktr_index *index)
{
	free(index->entries);
	ktr_ledger_free(index->cursors);
	*index = (struct ktr_index){ 0 };
}

size_t ktr_index_bytes(const struct ktr_index *index)
{
	size_t bytes = SEAL_BYTES_FIXED + ENTRY_BYTES_PACKED * index->count;
	const struct ktr_account *account = NULL;

	while (index->cursors != NULL &&
	       (account = ktr_ledger_next(index->cursors, account)) != NULL)
		bytes += ktr_account_frame_bytes(account);
	return bytes;
}

static void index_write_entries(const struct ktr_index *index,
				struct ktr_write_buffer *buffer)
{
	Ktr__Pb__SegmentIndex message = KTR__PB__SEGMENT_INDEX__INIT;
	const size_t count = index->count;
	int64_t *columns = calloc(7 * count + 1, sizeof(*columns));

	if (columns == NULL) {
		buffer->code = -ENOMEM;
		return;
	}
	message.lead_ns = index->lead_ns;
	message.n_offsets = message.n_first_ns = message.n_last_ns = count;
	message.n_classes = message.n_files = count;
	message.n_lines = message.n_pids = count;
	message.starts = index->broken ? 0 : index->starts + 1;
	message.offsets = (uint64_t *)columns;
	message.classes = message.offsets + 3 * count;
	message.files = message.offsets + 4 * count;
	message.lines = message.offsets + 5 * count;
	message.pids = message.offsets + 6 * count;
	message.first_ns = columns + count;
	message.last_ns = columns + 2 * count;
	for (size_t i = 0; i < count; i++) {
		message.offsets[i] = index->entries[i].offset;
		message.first_ns[i] = index->entries[i].first_ns;
		message.last_ns[i] = index->entries[i].last_ns;
		message.classes[i] = index->entries[i].contents.classes;
		message.files[i] = index->entries[i].contents.files;
		message.lines[i] = index->entries[i].contents.lines;
		message.pids[i] = index->entries[i].contents.pids;
	}
	ktr_write_buffer_message(buffer, KTR_FILE_INDEX, &message.base);
	free(columns);
}

void ktr_index_write_seal(const struct ktr_index *index, uint64_t seal_offset,
			  uint16_t trailer_type,
			  struct ktr_write_buffer *buffer)
{
	Ktr__Pb__SegmentTrailer trailer = KTR__PB__SEGMENT_TRAILER__INIT;

	if (index->cursors != NULL)
		ktr_write_buffer_ledger(buffer, KTR_FILE_CURSOR, index->cursors,
					KTR_LOSS_NONE);
	trailer.seal_offset = seal_offset;
	trailer.index_offset = seal_offset + buffer->bytes;
	index_write_entries(index, buffer);
	ktr_write_buffer_message(buffer, trailer_type, &trailer.base);
}

static uint64_t column_word(const uint64_t *column, size_t count, size_t index)
{
	return index < count ? column[index] : 0;
}

static struct ktr_contents stored_contents(const Ktr__Pb__SegmentIndex *message,
					   size_t i)
{
	return ktr_contents_from_stored((struct ktr_contents){
		.classes = column_word(message->classes, message->n_classes, i),
		.files = column_word(message->files, message->n_files, i),
		.lines = column_word(message->lines, message->n_lines, i),
		.pids = column_word(message->pids, message->n_pids, i),
	});
}

static int index_take(struct ktr_index *index,
		      const Ktr__Pb__SegmentIndex *message,
		      uint64_t seal_offset)
{
	const size_t count = message->n_offsets;

	if (count > KTR_INDEX_ENTRIES_MAX || message->n_first_ns != count ||
	    message->n_last_ns != count)
		return -EBADMSG;
	index->entries = calloc(count + ENTRIES_STEP, sizeof(*index->entries));
	if (index->entries == NULL)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct ktr_index_entry *entry = &index->entries[i];

		entry->offset = message->offsets[i];
		entry->end_offset =
			i + 1 < count ? message->offsets[i + 1] : seal_offset;
		entry->first_ns = message->first_ns[i];
		entry->last_ns = message->last_ns[i];
		entry->contents = stored_contents(message, i);
		if (entry->offset >= entry->end_offset)
			return -EBADMSG;
	}
	index->count = count;
	index->lead_ns = message->lead_ns;
	index->broken = message->starts == 0;
	index->starts = message->starts - 1;
	return 0;
}

int ktr_index_load(struct ktr_index *index, const struct ktr_frame *frame,
		   uint64_t seal_offset)
{
	Ktr__Pb__SegmentIndex *message =
		ktr_message_unpack(&ktr__pb__segment_index__descriptor, frame);
	int code;

	if (message == NULL)
		return -EBADMSG;
	code = index_take(index, message, seal_offset);
	ktr_message_free(message);
	if (code != 0)
		ktr_index_clear(index);
	return code;
}
