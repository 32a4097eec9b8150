/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These tests give a store many origins, whose files must not each cost a sync
 * at every opportunity, and must be durable all the same.
 */
#include <poll.h>
#include <stdio.h>

#include "kernel/user/now.h"
#include "tests/unit/support/faulty_disk.h"
#include "tests/unit/support/store_fixture.h"

static void put_each(struct stored *stored, uint32_t origins, uint64_t index)
{
	for (uint32_t i = 0; i < origins; i++) {
		char origin[16];

		(void)snprintf(origin, sizeof(origin), "host%u", i);
		stored_put(stored, origin, 1, index);
	}
}

static void await_unhurried_sync(struct ktr_store *store)
{
	struct pollfd wait = { .fd = ktr_store_fd(store), .events = POLLIN };
	struct ktr_store_event event = { .kind = KTR_STORE_WRITTEN };

	while (event.kind != KTR_STORE_SETTLED)
		if (!ktr_store_next_event(store, &event))
			ck_assert_int_eq(poll(&wait, 1, 30000), 1);
	ck_assert_int_eq(event.code, 0);
}

/* One busy origin alone would have the next sync come after half this time. */
START_TEST(the_interval_grows_with_the_origins_of_a_sync)
{
	const uint32_t origins =
		2 * KTR_STORE_BUSY_INTERVAL_NS / KTR_STORE_ORIGIN_INTERVAL_NS;
	struct stored stored = { .options.io = disk_reset() };
	uint64_t rounds = 0, syncs;
	int64_t began_ns;

	stored_open(&stored);
	/* The last round finds its files made, and is synced as one group. */
	do {
		syncs = stored_stats(&stored).syncs;
		began_ns = ktr_os_time_ns(CLOCK_MONOTONIC);
		put_each(&stored, origins, rounds++);
		stored_flush(&stored);
	} while (rounds < 2 || stored_stats(&stored).syncs != syncs + 1);
	stored_append(&stored, "busy", 1, 0,
		      stored_batch(1, 0, 16384, KTR_END_NONE));
	await_unhurried_sync(stored.store);
	ck_assert_int_ge(ktr_os_time_ns(CLOCK_MONOTONIC) - began_ns,
			 2 * KTR_STORE_BUSY_INTERVAL_NS);
	ck_assert_uint_eq(stored.failed, 0);
	stored_close(&stored);
}
END_TEST

/* Ends the store as SIGKILL would: it writes and syncs nothing more. */
static void kill_store(struct stored *stored)
{
	disk_fail(DISK_ANY, 0, UINT64_MAX, DISK_DEAD);
	disk_stall(0);
	stored_close(stored);
	disk_fail(0, 0, 0, 0);
}

/* With an odd _i the one sync fails, and each file gets its own. */
START_TEST(a_start_makes_many_origins_durable_with_one_sync)
{
	const uint64_t origins = 20, events = origins * STORED_EVENTS;
	struct stored stored = { .options.io = disk_reset() };
	uint64_t syncs;

	stored_open(&stored);
	disk_stall(DISK_SYNC);
	put_each(&stored, origins, 0);
	stored_await(&stored, KTR_STORE_WRITTEN, origins);
	kill_store(&stored);
	syncs = disk_syncs();
	/* The first sync is that of the store's own directory. */
	disk_fail(DISK_SYNC, 1, _i % 2, DISK_DEAD);
	stored_open(&stored);
	ck_assert_uint_eq(stored.recovered_seq, events);
	if (_i % 2 == 0)
		ck_assert_uint_eq(disk_syncs() - syncs, 2);
	kill_store(&stored);
	disk_cut_power((uint64_t)_i);
	(void)disk_reset();
	stored_open(&stored);
	ck_assert_uint_eq(stored.recovered_seq, events);
	stored_close(&stored);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_test(tests, the_interval_grows_with_the_origins_of_a_sync);
	tcase_add_loop_test(
		tests, a_start_makes_many_origins_durable_with_one_sync, 0, 4);
}
