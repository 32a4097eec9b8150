/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file patches the static keys of <ktr/gate_linux.h> when the classes
 * that may record change. Modes are copied into each CPU's own data, so that
 * the fast path tests them all with one local load.
 */
#include "kernel/linux/gate.h"

#include <linux/cache.h>
#include <linux/export.h>
#include <linux/smp.h>

#include <ktr/gate_linux.h>

#include "kernel/core/tunable.h"
#include "kernel/linux/rings.h"

DEFINE_STATIC_KEY_ARRAY_FALSE(ktr_gate_keys, KTR_GATE_ANY + 1);
EXPORT_SYMBOL_GPL(ktr_gate_keys);

uint64_t ktr_gate_mask __read_mostly;
EXPORT_SYMBOL_GPL(ktr_gate_mask);

static void set_key(struct static_key_false *key, bool on)
{
	if (on)
		static_branch_enable(key);
	else
		static_branch_disable(key);
}

void ktr_gate_set_mask(uint64_t mask)
{
	WRITE_ONCE(ktr_gate_mask, mask);
	for (int bit = 0; bit < KTR_GATE_ANY; bit++)
		set_key(&ktr_gate_keys[bit], mask >> bit & 1);
	set_key(&ktr_gate_keys[KTR_GATE_ANY], mask != 0);
}

void ktr_gate_set_cpumask(const struct ktr_cpumask *mask)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		WRITE_ONCE(per_cpu(ktr_cpus, cpu).modes.has[KTR_MODE_MASKED],
			   !ktr_cpumask_has(mask, cpu));
}

void ktr_gate_set_mode(enum ktr_mode mode, bool on)
{
	unsigned int cpu;

	/*
	 * Pairs with the acquire in ktr_trace_as: a call that sees the mode
	 * also sees the queue or rings made for it.
	 */
	smp_wmb();
	for_each_possible_cpu(cpu)
		WRITE_ONCE(per_cpu(ktr_cpus, cpu).modes.has[mode], on);
}

void ktr_gate_set_mode_sync(enum ktr_mode mode, bool on)
{
	ktr_gate_set_mode(mode, on);
	/*
	 * A call keeps interrupts off, so it ends before its CPU takes this
	 * IPI.
	 */
	kick_all_cpus_sync();
}
