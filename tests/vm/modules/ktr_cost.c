/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Logs the nanoseconds that calls take, the loop's own included. */
#include <linux/module.h>
#include <linux/ktime.h>

#include <ktr/ktr.h>

#define CALLS 100000

#define MEASURE(name, call)                                                  \
	do {                                                                 \
		const uint64_t start = ktime_get_ns();                       \
		for (int i = 0; i < CALLS; i++) {                            \
			call;                                                \
			barrier();                                           \
		}                                                            \
		pr_info("cost: %llu %s\n",                                   \
			(ktime_get_ns() - start + CALLS / 2) / CALLS, name); \
	} while (0)

static int __init measure(void)
{
	MEASURE("empty loop", );
	MEASURE("CTR3, masked out", CTR3(KTR_NET, "%d %d %d", i, 2, 3));
	MEASURE("CTR3, numbers", TR3("%d %d %d", i, 2, 3));
	MEASURE("trace_printk, numbers", trace_printk("%d %d %d", i, 2, 3));
	MEASURE("CTR3, one string", TR3("%s %d %d", __func__, i, 3));
	MEASURE("trace_printk, one string",
		trace_printk("%s %d %d", __func__, i, 3));
	return 0;
}
module_init(measure);

MODULE_DESCRIPTION("Times ktr beside trace_printk");
MODULE_LICENSE("Dual BSD/GPL");
