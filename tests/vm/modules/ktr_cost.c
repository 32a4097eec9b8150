/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Times loops of tracing calls for guest/cost.sh. It also logs the machine code
 * of a masked and an enabled call, to show that a masked one is a no-op.
 */
#include <ktr/ktr.h>

#include "tests/vm/modules/cost.h"

#define TEXT "sixteen_bytes_in"

KTR_CLASS_DEFINE(COSTED, "costed");

/* With this, one call that depends on rules is timed, under that name. */
static char *ruled;
module_param(ruled, charp, 0);

/*
 * Left to itself, gcc builds what only an init function calls for size. The
 * counter is as wide as an argument, so that no loop keeps two copies of it.
 */
#define MEASURE(name, call)                                         \
	static noinline __attribute__((hot)) void time_##name(void) \
	{                                                           \
		const long count = steps;                           \
		const uint64_t start_ns = ktime_get_ns();           \
                                                                    \
		for (long i = 0; i < count; i++) {                  \
			call;                                       \
			/* Every loop counts in the same way. */    \
			asm volatile("" : : "r"(i) : "memory");     \
		}                                                   \
		cost_report(ruled ?: #name, start_ns);              \
	}

MEASURE(loop, )
MEASURE(hundred, asm volatile(".rept 100; nop; .endr"))
MEASURE(masked, CTR3(KTR_NET, "%ld %d %d", i, 2, 3))
MEASURE(masked_own, CTR3(COSTED, "%ld %d %d", i, 2, 3))
MEASURE(ktr_numbers, TR3("%ld %d %d", i, 2, 3))
MEASURE(ruled, CTR3(KTR_DEV, "%ld %d %d", i, 4, 5))
MEASURE(ruled_own, CTR3(COSTED, "%ld %d %d", i, 6, 7))
MEASURE(ftrace_numbers, trace_printk("%ld %d %d\n", i, 2, 3))
MEASURE(ktr_string, TR3("%s %ld %d", TEXT, i, 3))
MEASURE(ftrace_string, trace_printk("%s %ld %d\n", TEXT, i, 3))

/* Logs the bytes that now stand where calls of this class test it. */
static void show_branches(const char *name, uint64_t class)
{
	const struct jump_entry *entries = THIS_MODULE->jump_entries;

	for (unsigned int i = 0; i < THIS_MODULE->num_jump_entries; i++)
		if (jump_entry_key(&entries[i]) ==
		    &ktr_gate_keys[__ffs64(class)].key)
			pr_info("code: %s %5phN\n", name,
				(void *)jump_entry_code(&entries[i]));
}

static int __init measure(void)
{
	for (unsigned int round = 0; ruled && round < rounds; round++)
		if (strcmp(ruled, "own") == 0)
			time_ruled_own();
		else
			time_ruled();
	if (ruled)
		return 0;
	for (unsigned int round = 0; round < rounds; round++) {
		time_loop();
		time_hundred();
		time_masked();
		time_masked_own();
		time_ktr_numbers();
		time_ftrace_numbers();
		time_ktr_string();
		time_ftrace_string();
	}
	show_branches("masked", KTR_NET);
	show_branches("enabled", KTR_GEN);
	return 0;
}
module_init(measure);

static void __exit unload(void)
{
}
module_exit(unload);

MODULE_DESCRIPTION("Times ktr beside trace_printk");
MODULE_LICENSE("Dual BSD/GPL");
