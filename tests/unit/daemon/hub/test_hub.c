/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests of the hub with one producer and one consumer: what is offered, when
 * commits are reported, and the bound on a ledger.
 */
#include <string.h>

#include "daemon/hub/hub.h"
#include "daemon/hub/origins.h"
#include "tests/unit/support/suite.h"

static struct {
	struct event_base *base;
	struct hub *hub;
	struct hub_producer producer;
	struct hub_consumer consumer;
	struct ktr_tally offered;
	uint64_t sent;
	uint64_t settled;
	uint64_t owed;
	bool full;
} rig;

static void batch_cb(void *context, const char *origin, struct ktr_batch *batch)
{
	(void)context;
	(void)origin;
	ktr_tally_add(&rig.offered, &batch->tally);
}

static uint64_t owed_cb(void *context)
{
	(void)context;
	return rig.owed;
}

static void settled_cb(void *context, const struct hub_commit *commit)
{
	(void)context;
	if (commit->code == 0 && commit->number == rig.settled + 1)
		rig.settled++;
}

static void pressure_cb(void *context, bool full)
{
	(void)context;
	rig.full = full;
}

static void rig_open(const char *store)
{
	const struct ktr_store_limits limits = { .max_bytes = 1 << 20 };
	struct ktr_error error;

	memset(&rig, 0, sizeof(rig));
	rig.base = event_base_new();
	rig.hub = hub_new(rig.base);
	ck_assert_ptr_nonnull(rig.hub);
	if (store != NULL)
		ck_assert_int_eq(
			hub_open_store(rig.hub, store, &limits, false, &error),
			0);
	rig.owed = UINT64_MAX;
	rig.consumer =
		(struct hub_consumer){ .batch = batch_cb, .owed = owed_cb };
	rig.producer = (struct hub_producer){ .settled = settled_cb,
					      .pressure = pressure_cb,
					      .resends = true };
	hub_attach(rig.hub, &rig.consumer);
	hub_join(rig.hub, &rig.producer);
}

static void rig_close(void)
{
	hub_leave(rig.hub, &rig.producer);
	hub_detach(rig.hub, &rig.consumer);
	hub_free(rig.hub);
	event_base_free(rig.base);
}

static void rig_owe(uint64_t serial)
{
	rig.owed = serial;
	hub_recount(rig.hub);
	event_base_loop(rig.base, EVLOOP_NONBLOCK);
}

/* Admits a range as filtered events, so that tests can tell it from a gap. */
static void admit(const char *origin, uint32_t id, uint64_t first, uint64_t end,
		  enum ktr_end ending)
{
	struct ktr_stream stream = { .writer = KTR_WRITER_PROCESS,
				     .word_bytes = 8 };
	const struct ktr_run run = { .first_seq = first, .end_seq = end };
	struct ktr_batch *batch;

	memcpy(stream.id, &id, sizeof(id));
	if (ktr_batch_from_runs(&batch, &stream, &run, 1, ending, 1) != 0 ||
	    hub_admit(rig.hub, &rig.producer, origin, batch, ++rig.sent) != 0)
		ck_abort_msg("the batch was refused");
	ktr_batch_unref(batch);
}

START_TEST(consumers_see_each_number_once_for_each_origin)
{
	rig_open(NULL);
	admit("b", 1, 0, 10, KTR_END_NONE);
	admit("b", 1, 0, 10, KTR_END_NONE);
	admit("b", 1, 5, 15, KTR_END_NONE);
	admit("b", 1, 18, 20, KTR_END_NONE);
	admit("a", 1, 0, 100, KTR_END_NONE);
	ck_assert_uint_eq(rig.offered.filtered, 117);
	ck_assert_uint_eq(rig.offered.lost, 3);
	rig_close();
}
END_TEST

START_TEST(commits_wait_for_the_store_which_is_remembered)
{
	const char *store = suite_directory();

	rig_open(store);
	admit("a", 1, 0, 10, KTR_END_NONE);
	admit("a", 1, 0, 10, KTR_END_NONE);
	ck_assert_uint_eq(rig.settled, 0);
	while (rig.settled < 2)
		event_base_loop(rig.base, EVLOOP_ONCE);
	rig_close();
	rig_open(store);
	admit("a", 1, 0, 12, KTR_END_NONE);
	ck_assert_uint_eq(rig.offered.filtered, 2);
	rig_close();
}
END_TEST

START_TEST(a_producer_that_leaves_takes_only_its_own_commits)
{
	struct hub_producer other;
	struct ktr_batch *batch;

	rig_open(NULL);
	other = rig.producer;
	hub_join(rig.hub, &other);
	ck_assert_int_eq(
		ktr_batch_from_runs(
			&batch,
			&(const struct ktr_stream){
				.writer = KTR_WRITER_PROCESS, .word_bytes = 8 },
			&(const struct ktr_run){ .end_seq = 1 }, 1,
			KTR_END_NONE, 1),
		0);
	for (uint64_t i = 0; i < 3; i++) {
		admit("a", 1, i, i + 1, KTR_END_NONE);
		ck_assert_int_eq(hub_admit(rig.hub, &other, "b", batch, 4), 0);
	}
	rig_owe(3);
	ck_assert_uint_eq(other.commits, 2);
	hub_leave(rig.hub, &other);
	rig_owe(UINT64_MAX);
	/* One more report of the other's would have made it 4. */
	ck_assert_uint_eq(rig.settled, 3);
	ktr_batch_unref(batch);
	rig_close();
}
END_TEST

START_TEST(without_a_store_commits_wait_for_the_forwards)
{
	rig_open(NULL);
	for (uint64_t i = 0; i < HUB_COMMITS_MAX(1); i++)
		admit("a", 1, i, i + 1, KTR_END_NONE);
	rig_owe(1);
	ck_assert_uint_eq(rig.settled, 0);
	ck_assert(rig.full);
	rig_owe(4);
	ck_assert_uint_eq(rig.settled, 3);
	ck_assert(!rig.full);
	rig_owe(UINT64_MAX);
	ck_assert_uint_eq(rig.settled, HUB_COMMITS_MAX(1));
	rig_close();
}
END_TEST

START_TEST(a_ledger_is_bounded_and_keeps_live_streams)
{
	rig_open(NULL);
	admit("a", 0, 0, 1, KTR_END_NONE);
	for (uint32_t id = 1; id < 30000; id++)
		admit("a", id, 0, 1, KTR_END_CLEAN);
	ck_assert_uint_lt(ktr_ledger_streams(hub_ledger(rig.hub, "a")), 30000);
	ck_assert_uint_le(ktr_ledger_bytes(hub_ledger(rig.hub, "a")),
			  ORIGIN_LEDGER_BYTES);
	admit("a", 0, 1, 2, KTR_END_NONE);
	ck_assert_uint_eq(rig.offered.lost, 0);
	rig_close();
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_test(tests, consumers_see_each_number_once_for_each_origin);
	tcase_add_test(tests, commits_wait_for_the_store_which_is_remembered);
	tcase_add_test(tests,
		       a_producer_that_leaves_takes_only_its_own_commits);
	tcase_add_test(tests, without_a_store_commits_wait_for_the_forwards);
	tcase_add_test(tests, a_ledger_is_bounded_and_keeps_live_streams);
}
