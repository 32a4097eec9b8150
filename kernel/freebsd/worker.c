/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each turn is itself traced, so its pace must not depend on its own events. It
 * hurries only for the events of processes that are not readers, or for far
 * more than a turn can cause.
 */
#include "kernel/freebsd/worker.h"

#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/ktr.h>
#include <sys/lock.h>
#include <sys/proc.h>
#include <sys/sx.h>

#include "kernel/freebsd/harvest.h"
#include "kernel/freebsd/image.h"
#include "kernel/freebsd/rings.h"
#include "kernel/freebsd/stamp.h"
#include "kernel/freebsd/trace.h"
#include "kernel/freebsd/wake.h"

#define PACE_BUSY SBT_1MS
#define PACE_CALM (20 * SBT_1MS)
#define PACE_UNWATCHED SBT_1S /* hooked and without readers: only anchors */
#define BUSY_FOR (40 * SBT_1MS)
#define FLOOD_EVENTS 512 /* in one turn */
/* Our records hold their strings, so they are larger than the usual. */
#define ROOM_PER_ENTRY 2

/* Held by whoever takes a turn. It guards the rest. */
static struct sx turn_lock;
SX_SYSINIT(ktrdev_turn, &turn_lock, "ktrdev turn");

static struct thread *worker;
static bool hooked, stopping;
static uint64_t stirs, others;
static sbintime_t busy_until;

/* Returns how long the next may wait. */
static sbintime_t take_turn(void)
{
	const uint64_t stirs_before = stirs, others_before = others;

	ktr_stamp_renew();
	ktr_rings_grow(ROOM_PER_ENTRY * (uint32_t)MAX(ktr_entries, 1));
	if (hooked)
		ktr_trace_follow();
	else
		ktr_harvest();
	stirs = ktr_rings_caused(KTR_CAUSE_PROCESS);
	others = ktr_rings_caused(KTR_CAUSE_KERNEL) +
		 ktr_rings_caused(KTR_CAUSE_READER);
	if (!ktr_wake_readers() && hooked)
		return PACE_UNWATCHED;
	if (stirs != stirs_before)
		busy_until = sbinuptime() + BUSY_FOR;
	return sbinuptime() < busy_until ||
			       others - others_before >= FLOOD_EVENTS
		       ? PACE_BUSY
		       : PACE_CALM;
}

static void work(void *argument __unused)
{
	sx_xlock(&turn_lock);
	while (!stopping)
		msleep_sbt(&worker, &turn_lock, 0, "ktrdev", take_turn(), 0,
			   C_PREL(2));
	sx_xunlock(&turn_lock);
	kthread_exit();
}

static void stop_recording(void)
{
	if (hooked)
		ktr_trace_stop();
	else
		ktr_harvest_stop();
}

int ktr_worker_start(bool is_hooked)
{
	int error;

	hooked = is_hooked;
	take_turn();
	if (hooked)
		ktr_trace_start();
	error = kthread_add(work, NULL, NULL, &worker, 0, 0, "ktrdev");
	if (error != 0)
		stop_recording();
	return -error;
}

void ktr_worker_stop(void)
{
	sx_xlock(&turn_lock);
	stopping = true;
	wakeup(&worker);
	/* kthread_exit wakes us, once the thread has left this module's code.
	 */
	sx_sleep(worker, &turn_lock, 0, "ktrend", 0);
	sx_xunlock(&turn_lock);
	stop_recording();
}

void ktr_worker_catch_up(void)
{
	if (!hooked)
		pause_sbt("ktrset", nstosbt(KTR_HARVEST_SETTLE_NS), 0, 0);
	sx_xlock(&turn_lock);
	take_turn();
	wakeup(&worker);
	sx_xunlock(&turn_lock);
}

void ktr_worker_suggest(uint32_t entries)
{
	sx_xlock(&turn_lock);
	ktr_rings_grow(entries);
	sx_xunlock(&turn_lock);
}
