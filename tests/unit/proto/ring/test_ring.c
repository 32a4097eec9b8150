/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These tests write a real ring file as a program does and read it back through
 * a drain. Every event must come out whole or be counted in a gap.
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "kernel/user/writer_slot.h"
#include "proto/format/decoder.h"
#include "proto/ring/drain.h"
#include "tests/unit/support/suite.h"

static struct ktr_ringfile *file;
static struct ktr_writer_slot *slot;
static struct ktr_source *source;
static struct ktr_drain *drain;
static struct ktr_decoder *decoder;
static struct ktr_tally tally;
static uint64_t written, next_seq, wrong;
static enum ktr_end end;
static char text[2 * KTR_STRING_MAX];

/* An event is its number, its complement, and strings whose length follows. */
static void write_events(uint64_t count, bool longest)
{
	static const struct ktr_site_key keys[] = {
		{ 1, "a.c", "%lu %lu %s", 1, 3, 0, { NULL, 0 } },
		{ 1, "a.c", "%s %s %s %s %s %s", 2, 6, 0, { NULL, 0 } },
	};
	const uint64_t whole = (uintptr_t)text;
	uint64_t args[KTR_ARGS_MAX] = {
		whole, whole, whole, whole, whole, whole
	};
	struct ktr_record record = { .args = args,
				     .nargs = keys[longest].nargs };

	wrong += !ktr_site_intern(&file->sites, &keys[longest], &record.plan);
	for (; count > 0; count--, written++) {
		if (!longest) {
			args[0] = written;
			args[1] = ~written;
			args[2] = whole + sizeof(text) - 1 - written % 40;
		}
		ktr_writer_slot_record(file, slot, &record);
	}
}

static bool event_is_whole(const struct ktr_event *event)
{
	const struct ktr_arg *args = event->args;

	if (event->site->nargs == KTR_ARGS_MAX)
		return args[5].value == (KTR_STRING_MAX | KTR_STRING_CUT);
	return args[0].value == event->seq && args[1].value == ~event->seq &&
	       args[2].value == event->seq % 40 &&
	       memcmp(args[2].text, text, args[2].value) == 0;
}

static uint64_t misread;

static int take(void *context, struct ktr_batch *batch)
{
	struct ktr_event event;

	(void)context;
	misread += ktr_decoder_load(decoder, batch) != 0;
	for (uint32_t i = 0; i < batch->tally.events; i++) {
		ktr_decoder_event(decoder, i, &event);
		misread += !event_is_whole(&event);
	}
	for (uint32_t i = 0; i < batch->run_count && batch->runs[i].ring == 0;
	     i++) {
		misread += batch->runs[i].first_seq != next_seq;
		next_seq = batch->runs[i].end_seq;
	}
	ktr_tally_add(&tally, &batch->tally);
	end = batch->end;
	return 0;
}

static struct ktr_writer_slot_size sized(uint32_t entries)
{
	return (struct ktr_writer_slot_size){ .entries = entries };
}

static void begin(uint32_t entries)
{
	const char *directory = suite_directory();

	memset(text, 'x', sizeof(text) - 1);
	file = ktr_ringfile_create(directory, NULL, entries);
	ck_assert_ptr_nonnull(file);
	slot = ktr_writer_slot_take(file, sized(entries));
	decoder = ktr_decoder_new();
	ck_assert_int_eq(ktr_source_open(&source, directory, 0, NULL), 0);
	ck_assert_int_eq(
		ktr_drain_new(&drain, source, NULL, KTR_DRAIN_OWNS_FILES,
			      &(struct ktr_drain_sink){ .batch = take }, NULL),
		0);
}

static void read_all(void)
{
	ck_assert_int_eq(ktr_drain_once(drain, NULL), 0);
	ck_assert_uint_eq(misread + wrong, 0);
	ck_assert_uint_eq(tally.events + tally.lost, written);
}

static void finish(void)
{
	ktr_drain_free(drain);
	ktr_source_close(source);
	ktr_decoder_free(decoder);
}

START_TEST(a_ring_holds_at_least_its_entries)
{
	static const uint32_t sizes[] = { 1, 2, 7, 100, 1024, 50000 };
	const uint32_t entries = sizes[_i];

	begin(entries);
	write_events(5 * entries + 1000, entries <= 1024);
	read_all();
	ck_assert_uint_ge(tally.events, entries);
	ck_assert_uint_eq(tally.gaps, 1);
}
END_TEST

START_TEST(a_reader_that_keeps_up_loses_nothing)
{
	uint64_t seed = 1;

	begin(64);
	for (int i = 0; i < 500; i++) {
		write_events(suite_random(&seed) % 65, i % 5 == 0);
		read_all();
	}
	ck_assert_uint_eq(tally.lost, 0);
	ck_assert_int_eq(end, KTR_END_NONE);
	ktr_ringfile_close(file);
	read_all();
	ck_assert_int_eq(end, KTR_END_DIED);
}
END_TEST

START_TEST(a_final_image_ends_although_its_writer_holds_it)
{
	begin(64);
	write_events(10, false);
	ktr_drain_free(drain);
	ck_assert_int_eq(
		ktr_drain_new(&drain, source, NULL, KTR_DRAIN_FINAL,
			      &(struct ktr_drain_sink){ .batch = take }, NULL),
		0);
	read_all();
	ck_assert_uint_eq(tally.events, 10);
	ck_assert_int_eq(end, KTR_END_DIED);
}
END_TEST

START_TEST(resizing_keeps_the_newest_events)
{
	begin(100);
	write_events(100, true);
	ktr_writer_slot_resize(file, slot, sized(1000));
	write_events(900, true);
	read_all();
	ck_assert_uint_eq(tally.lost, 0);
	write_events(1000, true);
	ktr_writer_slot_resize(file, slot, sized(10));
	read_all();
	ck_assert_uint_ge(tally.events, 1010);
	ck_assert_uint_lt(tally.events, 1030);
}
END_TEST

START_TEST(an_elastic_ring_grows_only_while_its_reader_lags)
{
	const uint32_t blocks = ktr_ring_blocks_for(1024);

	begin(1024);
	ktr_writer_slot_resize(file, slot,
			       (struct ktr_writer_slot_size){
				       .entries = 1024, .elastic = true });
	for (uint32_t i = 0; i < blocks * 3 / 4; i++) {
		write_events(4, true);
		read_all();
	}
	ck_assert_uint_eq(slot->ring.storage.blocks, blocks);
	write_events(10 * (uint64_t)blocks, true);
	read_all();
	ck_assert_uint_eq(tally.lost, 0);
	write_events(20 * (uint64_t)blocks, true);
	read_all();
	ck_assert_uint_gt(tally.lost, 0);
}
END_TEST

static uint32_t writing;

static void *write_and_resize(void *unused)
{
	for (uint32_t i = 0; i < 300; i++) {
		write_events(5000, false);
		ktr_writer_slot_resize(file, slot, sized(1 + i % 7 * 30));
	}
	ktr_atomic_store_release(&writing, 0);
	return unused;
}

START_TEST(a_lapped_reader_gets_whole_events_and_exact_gaps)
{
	pthread_t thread;
	int failures = 0;

	begin(16);
	writing = 1;
	ck_assert_int_eq(pthread_create(&thread, NULL, write_and_resize, NULL),
			 0);
	while (ktr_atomic_load_acquire(&writing) != 0)
		failures += ktr_drain_once(drain, NULL) != 0;
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
	ck_assert_int_eq(failures, 0);
	read_all();
	ck_assert_uint_gt(tally.events, 0);
}
END_TEST

START_TEST(a_scribbled_block_costs_only_itself)
{
	uint64_t *victim;

	begin(1024);
	write_events(300, false);
	/* Either the next record's first word, or its block's. */
	victim = _i == 0 ? slot->ring.cursor
			 : slot->ring.limit - KTR_BLOCK_WORDS;
	write_events(700, false);
	*victim = 0xa5a5a5a5a5a5a5a5;
	read_all();
	ck_assert_uint_gt(tally.lost, 0);
	ck_assert_uint_lt(tally.lost, 100);
}
END_TEST

START_TEST(a_file_cut_short_ends_with_a_gap_of_unknown_size)
{
	begin(1024);
	write_events(1000, false);
	ck_assert_int_eq(
		truncate(file->arena.path, (off_t)slot->ring.storage.offset),
		0);
	ktr_ringfile_close(file);
	ck_assert_int_eq(ktr_drain_once(drain, NULL), 0);
	ck_assert_uint_eq(tally.unknown_gaps, 1);
	ck_assert_int_eq(end, KTR_END_DIED);
}
END_TEST

START_TEST(a_site_is_found_again_until_the_table_is_full)
{
	static char format[KTR_FORMAT_MAX];
	struct ktr_site_key key = {
		1, "../../a.c", format, 0, 0, 0, { NULL, 0 }
	};
	struct ktr_site_plan first, plan;

	begin(1);
	memset(format, 'f', sizeof(format) - 1);
	ck_assert(ktr_site_intern(&file->sites, &key, &first));
	do
		key.line++;
	while (ktr_site_intern(&file->sites, &key, &plan));
	ck_assert_uint_gt(key.line, 2000);
	key.line = 0;
	key.file = "a.c";
	ck_assert(ktr_site_intern(&file->sites, &key, &plan));
	ck_assert_uint_eq(plan.handle, first.handle);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, finish);
	tcase_add_loop_test(tests, a_ring_holds_at_least_its_entries, 0, 6);
	tcase_add_test(tests, a_reader_that_keeps_up_loses_nothing);
	tcase_add_test(tests, a_final_image_ends_although_its_writer_holds_it);
	tcase_add_test(tests, resizing_keeps_the_newest_events);
	tcase_add_test(tests, an_elastic_ring_grows_only_while_its_reader_lags);
	tcase_add_test(tests, a_lapped_reader_gets_whole_events_and_exact_gaps);
	tcase_add_loop_test(tests, a_scribbled_block_costs_only_itself, 0, 2);
	tcase_add_test(tests, a_file_cut_short_ends_with_a_gap_of_unknown_size);
	tcase_add_test(tests, a_site_is_found_again_until_the_table_is_full);
}
