/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file has the functions that the kernel's tracing macros call.
 * record_fast handles a site that is already resolved, when the thread is
 * unchanged and the open block has room. Anything that it declines starts again
 * in ktr_trace_as. Both keep interrupts off, which makes the CPU the only
 * writer of its rings.
 */
#include "kernel/linux/trace.h"

#include <linux/export.h>
#include <linux/irqflags.h>

#include <ktr/ktr.h>

#include "kernel/core/record.h"
#include "kernel/core/scope.h"
#include "kernel/linux/alq_writer.h"
#include "kernel/linux/burst.h"
#include "kernel/linux/image.h"
#include "kernel/linux/rings.h"
#include "kernel/linux/stamp.h"
#include "kernel/linux/steering.h"
#include "kernel/linux/symbols.h"
#include "kernel/linux/verbose.h"
#include "kernel/linux/wake.h"

static void renew_anchor(struct ktr_ring *ring, uint64_t stamp)
{
	struct ktr_clock_lease lease;

	ktr_clock_lease(&ktr_stamp_clock, stamp, &lease);
	ktr_ring_set_anchor(ring, &lease.anchor);
	ring->anchor_expiry = lease.expiry;
}

/* Only a site with own classes pays for the stack that their names take. */
static noinline bool intern_with_names(const struct ktr_site *site,
				       struct ktr_site_key *key,
				       struct ktr_site_plan *plan)
{
	struct ktr_class_list names;

	ktr_own_classes_name(&ktr_steering_policy.own_classes, site, key,
			     &names);
	return ktr_site_intern(&ktr_image_sites, key, plan);
}

/*
 * Finds or adds a call's site, and caches the plan in it. Every site passes
 * through here before a fast path can record it. Returns false if the site
 * table is full.
 */
static bool site_resolve(struct ktr_site *site, struct ktr_site_plan *plan)
{
	struct ktr_site_key key;

	/* Pairs with the release below, on the CPU that came here first. */
	plan->handle = ktr_atomic_load_acquire(&site->handle);
	plan->limits = ktr_atomic_load(&site->limits);
	if (likely(plan->handle != 0))
		return true;
	key = ktr_site_key_of(site);
	if (site->classes & KTR_OWN
		    ? !intern_with_names(site, &key, plan)
		    : !ktr_site_intern(&ktr_image_sites, &key, plan))
		return false;
	ktr_atomic_store(&site->limits, plan->limits);
	ktr_atomic_store_release(&site->handle, plan->handle);
	return true;
}

/* Brings the ring's thread and anchor up to date for an event. */
static __always_inline void
prepare(struct ktr_ring *ring, const struct task_struct *task, uint64_t stamp)
{
	if (!ktr_thread_is(&ring->thread, task)) {
		struct ktr_thread thread;

		ktr_thread_fill(&thread, task);
		ktr_ring_set_thread(ring, &thread);
	}
	if (unlikely(!ktr_ring_anchored(ring, stamp)))
		renew_anchor(ring, stamp);
}

static __always_inline void
append(struct ktr_ring *ring, const struct ktr_record *record, uint32_t words)
{
	ktr_record_write(ktr_ring_reserve(ring, words), record, words);
	ktr_ring_commit(ring, words);
}

static void write_to_alq(struct ktr_ring *ring, const struct task_struct *task,
			 const struct ktr_record *record, uint32_t words)
{
	if (ktr_alq_ignores(task))
		return;
	prepare(ring, task, record->stamp);
	if (!ktr_alq_has_room(ring, words))
		return;
	append(ring, record, words);
	ktr_alq_committed(ring);
}

static void write_event(struct ktr_writer_slot *slot, union ktr_modes modes,
			const struct task_struct *task,
			struct ktr_record *record)
{
	const uint32_t words = ktr_record_measure(record);

	record->stamp = ktr_stamp();
	if (unlikely(modes.has[KTR_MODE_VERBOSE]))
		ktr_verbose_add(record, words, task);
	if (unlikely(modes.has[KTR_MODE_ALQ])) {
		write_to_alq(&slot->rings[KTR_SET_ALQ], task, record, words);
	} else if (likely(!modes.has[KTR_MODE_FROZEN])) {
		prepare(&slot->rings[KTR_SET_TRACE], task, record->stamp);
		append(&slot->rings[KTR_SET_TRACE], record, words);
	} else {
		ktr_image_drop(KTR_DROP_FROZEN);
	}
}

/*
 * Records into the CPU's first free writer slot, or counts the event as
 * dropped.
 */
static void record_on(struct ktr_cpu *cpu, union ktr_modes modes,
		      const struct task_struct *task, struct ktr_site *site,
		      const uint64_t *args)
{
	struct ktr_record record = {
		.args = args,
		.nargs = site->nargs,
		.cpu = cpu->number,
	};

	if (unlikely(!site_resolve(site, &record.plan))) {
		ktr_image_drop(KTR_DROP_NO_SITE);
		return;
	}
	for (int level = 0; level < KTR_LEVELS; level++) {
		struct ktr_writer_slot *slot = &cpu->slots[level];

		if (likely(!READ_ONCE(slot->busy))) {
			ktr_writer_slot_enter(slot);
			if (unlikely(record.plan.handle & KTR_HANDLE_ANY_NAMES))
				ktr_symbols_convert(&record, level);
			write_event(slot, modes, task, &record);
			ktr_writer_slot_leave(slot);
			return;
		}
	}
	ktr_image_drop(KTR_DROP_NESTED);
}

void ktr_trace_as(const struct task_struct *task, struct ktr_site *site,
		  const uint64_t *args)
{
	union ktr_modes modes;
	struct ktr_cpu *cpu;
	unsigned long flags;

	raw_local_irq_save(flags);
	cpu = this_cpu_ptr(&ktr_cpus);
	/* Pairs with the fence in ktr_gate_set_mode. */
	modes.any = ktr_atomic_load_acquire(&cpu->modes.any);
	if (likely(!modes.has[KTR_MODE_MASKED]) ||
	    ktr_scope_passes_cpumask(site, args)) {
		record_on(cpu, modes, task, site, args);
		ktr_wake_readers(site, task);
	}
	raw_local_irq_restore(flags);
}

static noinline void record_slow(struct ktr_site *site, uint64_t a, uint64_t b,
				 uint64_t c, uint64_t d, uint64_t e, uint64_t f)
{
	const uint64_t args[KTR_ARGS_MAX] = { a, b, c, d, e, f };

	ktr_trace_as(current, site, args);
}

/*
 * Records an event of a site with KTR_HANDLE_QUICK, or returns false.
 * Interrupts must be off.
 */
static __always_inline bool record_fast(uint64_t handle, const uint64_t *args,
					uint32_t nargs)
{
	struct ktr_burst burst;
	uint32_t words = 0;

	if (!ktr_burst_begin(&burst))
		return false;
	if (unlikely(!ktr_thread_is(&burst.ring->thread, current))) {
		ktr_burst_end(&burst);
		return false;
	}
	/* Each way has its own commit, so that the plain one adds constants. */
	if (!(handle & KTR_HANDLE_PLAIN)) {
		words = ktr_record_write_quick(burst.at, burst.ring->limit,
					       handle, burst.cpu->number,
					       burst.stamp, args, nargs);
		if (likely(words != 0))
			ktr_ring_commit(burst.ring, words);
	} else if (likely(ktr_ring_fits(burst.ring, 2 + nargs))) {
		ktr_record_write_plain(burst.at, handle, burst.cpu->number,
				       burst.stamp, args, nargs);
		words = 2 + nargs;
		ktr_ring_commit(burst.ring, words);
	}
	ktr_burst_end(&burst);
	return words != 0;
}

static __always_inline void trace(struct ktr_site *site, uint32_t nargs,
				  uint64_t a, uint64_t b, uint64_t c,
				  uint64_t d, uint64_t e, uint64_t f)
{
	/* Pairs with the release in site_resolve: the site is in the table. */
	const uint64_t handle = ktr_atomic_load_acquire(&site->handle);
	const uint64_t args[KTR_ARGS_MAX] = { a, b, c, d, e, f };
	unsigned long flags;

	if (likely(handle & KTR_HANDLE_QUICK)) {
		raw_local_irq_save(flags);
		if (likely(record_fast(handle, args, nargs))) {
			raw_local_irq_restore(flags);
			ktr_wake_readers(site, current);
			return;
		}
		raw_local_irq_restore(flags);
	}
	record_slow(site, a, b, c, d, e, f);
}

void ktr_call0(struct ktr_site *site)
{
	trace(site, 0, 0, 0, 0, 0, 0, 0);
}
EXPORT_SYMBOL_GPL(ktr_call0);

void ktr_call1(struct ktr_site *site, uint64_t a)
{
	trace(site, 1, a, 0, 0, 0, 0, 0);
}
EXPORT_SYMBOL_GPL(ktr_call1);

void ktr_call2(struct ktr_site *site, uint64_t a, uint64_t b)
{
	trace(site, 2, a, b, 0, 0, 0, 0);
}
EXPORT_SYMBOL_GPL(ktr_call2);

void ktr_call3(struct ktr_site *site, uint64_t a, uint64_t b, uint64_t c)
{
	trace(site, 3, a, b, c, 0, 0, 0);
}
EXPORT_SYMBOL_GPL(ktr_call3);

void ktr_call4(struct ktr_site *site, uint64_t a, uint64_t b, uint64_t c,
	       uint64_t d)
{
	trace(site, 4, a, b, c, d, 0, 0);
}
EXPORT_SYMBOL_GPL(ktr_call4);

void ktr_call5(struct ktr_site *site, uint64_t a, uint64_t b, uint64_t c,
	       uint64_t d, uint64_t e)
{
	trace(site, 5, a, b, c, d, e, 0);
}
EXPORT_SYMBOL_GPL(ktr_call5);

void ktr_call6(struct ktr_site *site, uint64_t a, uint64_t b, uint64_t c,
	       uint64_t d, uint64_t e, uint64_t f)
{
	trace(site, 6, a, b, c, d, e, f);
}
EXPORT_SYMBOL_GPL(ktr_call6);

void ktr_call_stack(struct ktr_site *site)
{
	record_slow(site, _RET_IP_, 0, 0, 0, 0, 0);
}
EXPORT_SYMBOL_GPL(ktr_call_stack);

void ktr_call_stop(const struct ktr_scope *scope)
{
	ktr_scope_record_stop(scope);
}
EXPORT_SYMBOL_GPL(ktr_call_stop);

/* A call evaluates its arguments only if the mask and the rules let it. */
static const char *note_taken(const char *text, bool *recorded)
{
	*recorded = !this_cpu_read(ktr_cpus.modes.has[KTR_MODE_MASKED]);
	return text;
}

bool ktr_trace_marker(uint64_t classes, const char *text)
{
	bool recorded = false;

	preempt_disable();
	CTR1(classes, "%s", note_taken(text, &recorded));
	preempt_enable();
	return recorded;
}
