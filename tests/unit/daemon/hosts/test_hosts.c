/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests of the table of hosts for what depends on old times or on several
 * boots, and so cannot be staged with real daemons.
 */
#include <string.h>

#include "daemon/hosts/hosts.h"
#include "proto/util/value.h"
#include "tests/unit/support/suite.h"

#define SECONDS(count) ((int64_t)(count)*KTR_NS_PER_SECOND)

static struct {
	struct context context;
	struct hosts *hosts;
	struct hub_producer producer;
	struct host_link link;
	struct host_row row;
} rig;

static void gather(void *context, Ktr__Pb__Host *self)
{
	static Ktr__Pb__HostFacts facts = KTR__PB__HOST_FACTS__INIT;

	(void)context;
	facts.only_relays = true;
	self->facts = &facts;
}

static void settled_cb(void *context, const struct hub_commit *commit)
{
	(void)context;
	(void)commit;
}

static void rig_open(void)
{
	memset(&rig, 0, sizeof(rig));
	rig.context.name = "hub";
	rig.context.base = event_base_new();
	rig.context.hub = hub_new(rig.context.base);
	rig.hosts = hosts_new(&rig.context, gather, NULL);
	ck_assert_ptr_nonnull(rig.hosts);
	rig.producer.settled = settled_cb;
	hub_join(rig.context.hub, &rig.producer);
}

static void rig_close(void)
{
	hosts_close_link(rig.hosts, &rig.link);
	hub_leave(rig.context.hub, &rig.producer);
	hosts_free(rig.hosts);
	hub_free(rig.context.hub);
	event_base_free(rig.context.base);
}

static bool allows(void *context, const char *name)
{
	(void)context;
	(void)name;
	return true;
}

static void report(bool connected, uint32_t hops)
{
	Ktr__Pb__Host host = KTR__PB__HOST__INIT, *list = &host;
	Ktr__Pb__Hosts message = KTR__PB__HOSTS__INIT;

	host.name = "web";
	host.connected = connected;
	host.hops = hops;
	message.hosts = &list;
	message.n_hosts = 1;
	hosts_take_report(rig.hosts, &rig.link, &message, allows, NULL);
}

/* Admits a gap in the kernel's stream of that boot. A cause ends the stream. */
static void admit(uint8_t boot, int64_t time_ns, enum ktr_end_cause cause)
{
	const struct ktr_stream stream = { .id = { boot },
					   .boot_id = { boot },
					   .writer = KTR_WRITER_KERNEL_LOG,
					   .word_bytes = 8,
					   .end_cause = cause };
	const struct ktr_run run = { .end_seq = 3,
				     .loss = KTR_LOSS_OVERWRITTEN,
				     .loss_ns = time_ns };
	struct ktr_batch *batch;

	ck_assert_int_eq(
		ktr_batch_from_runs(&batch, &stream, &run, 1,
				    cause != 0 ? KTR_END_DIED : KTR_END_NONE,
				    time_ns),
		0);
	ck_assert_int_eq(
		hub_admit(rig.context.hub, &rig.producer, "web", batch, 0), 0);
	ktr_batch_unref(batch);
}

static const Ktr__Pb__Host *row(void)
{
	hosts_tidy(rig.hosts);
	hosts_fill_row(rig.hosts, hosts_first_after(rig.hosts, ""), &rig.row);
	return &rig.row.message;
}

START_TEST(a_boot_that_another_replaced_broke_off_until_its_cause_comes)
{
	const int64_t first_ns = ktr_time_now() - SECONDS(3600);

	rig_open();
	report(true, 1);
	admit(1, first_ns, KTR_END_CAUSE_UNKNOWN);
	ck_assert_ptr_null(row()->end);
	admit(2, first_ns + SECONDS(60), KTR_END_CAUSE_UNKNOWN);
	ck_assert(row()->end->lost);
	ck_assert_int_eq(row()->end->time_ns, first_ns);
	admit(1, first_ns, KTR_END_CAUSE_PANIC);
	ck_assert(!row()->end->lost);
	ck_assert_uint_eq(row()->end->cause, KTR_END_CAUSE_PANIC);
	ck_assert_uint_eq(row()->lost, 6);
	rig_close();
}
END_TEST

START_TEST(events_from_a_relay_do_not_make_a_host_connected)
{
	const int64_t time_ns = ktr_time_now() - SECONDS(5);

	rig_open();
	admit(1, time_ns, KTR_END_CAUSE_UNKNOWN);
	ck_assert(!row()->connected);
	ck_assert_int_eq(row()->seen_ns, time_ns);
	report(true, HOSTS_HOPS_MAX - 1);
	ck_assert(row()->connected);
	report(true, HOSTS_HOPS_MAX);
	ck_assert(!row()->connected);
	rig_close();
}
END_TEST

START_TEST(a_host_in_nats_is_connected_only_by_recent_events)
{
	struct ktr_batch batch = { .tally.events = 1,
				   .last_ns = ktr_time_now() - SECONDS(3600) };
	struct ktr_connection *next;

	rig_open();
	admit(1, batch.last_ns, KTR_END_CAUSE_UNKNOWN);
	hosts_note_nats(rig.hosts, "web", &batch);
	ck_assert(!row()->connected && row()->through_nats);
	ck_assert_ptr_null(row()->end);
	ck_assert_int_eq(hosts_route(rig.hosts, "web", &next),
			 HOST_THROUGH_NATS);
	/* The table was last given a batch an hour ago, so the route is old. */
	batch.last_ns = ktr_time_now();
	hosts_note_nats(rig.hosts, "web", &batch);
	hosts_fill_row(rig.hosts, hosts_first_after(rig.hosts, ""), &rig.row);
	ck_assert(rig.row.message.connected);
	ck_assert(!row()->connected);
	report(true, 1);
	ck_assert_int_eq(hosts_route(rig.hosts, "web", &next), HOST_CONNECTED);
	rig_close();
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_test(
		tests,
		a_boot_that_another_replaced_broke_off_until_its_cause_comes);
	tcase_add_test(tests, events_from_a_relay_do_not_make_a_host_connected);
	tcase_add_test(tests,
		       a_host_in_nats_is_connected_only_by_recent_events);
}
