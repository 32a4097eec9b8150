/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Everything that depends on the kernel's version is here, so that the other
 * files need no version tests.
 */
#ifndef KTR_LINUX_COMPAT_H
#define KTR_LINUX_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/kmsg_dump.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sysctl.h>
#include <linux/version.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): some name a header */

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "ktr needs Linux 6.1 or later"
#endif

/* The table must have an empty entry after its `count` real ones. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 6, 0)
#define ktr_register_sysctl(path, table, count) \
	register_sysctl_sz(path, table, count)
#else
#define ktr_register_sysctl(path, table, count) register_sysctl(path, table)
#endif

/* The argument of a SysRq handler. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 6, 0)
#define KTR_SYSRQ_KEY u8
#else
#define KTR_SYSRQ_KEY int
#endif

/* The qualifier of a sysctl handler's table. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
#define KTR_SYSCTL_CONST const
#else
#define KTR_SYSCTL_CONST
#endif

/* What a kmsg dumper is told, and the memory of reserve_mem= with a name. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
#define KTR_KMSG_DETAIL struct kmsg_dump_detail *
#define ktr_kmsg_reason(detail) ((detail)->reason)
#define ktr_reserve_mem_find reserve_mem_find_by_name
#else
#define KTR_KMSG_DETAIL enum kmsg_dump_reason
#define ktr_kmsg_reason(detail) (detail)
#define ktr_reserve_mem_find(name, start, size) false
#endif

/* The kernel's list of its 64-bit system calls, as uses of __SYSCALL. */
#if defined(CONFIG_X86_64)
#define KTR_SYSCALL_TABLE <asm/syscalls_64.h>
#elif defined(CONFIG_ARM64) && LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
#define KTR_SYSCALL_TABLE <asm/syscall_table_64.h>
#elif defined(CONFIG_ARM64)
#define KTR_SYSCALL_TABLE <asm-generic/unistd.h>
#endif

static inline void
ktr_hrtimer_setup(struct hrtimer *timer,
		  enum hrtimer_restart (*function)(struct hrtimer *timer))
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
	hrtimer_setup(timer, function, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
#else
	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	timer->function = function;
#endif
}

/*
 * The header of x86's page-fault tracepoints, and the parameters that
 * sched_process_exit has after its task.
 */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 16, 0)
#define KTR_PAGE_FAULT_EVENTS <trace/events/exceptions.h>
#define KTR_EXIT_PARAMETERS , bool group_dead
#else
#define KTR_PAGE_FAULT_EVENTS <asm/trace/exceptions.h>
#define KTR_EXIT_PARAMETERS
#endif

/* hrtimer_expire_entry passes the time by address in 6.x, and later by value.
 */
#define KTR_HRTIMER_NOW                                                       \
	typeof(_Generic(&check_trace_callback_type_hrtimer_expire_entry,      \
			void (*)(void (*)(void *, struct hrtimer *, ktime_t)) \
			: (ktime_t)0, default                                 \
			: (ktime_t *)NULL))

/* The writable data that a module keeps for as long as it is loaded. */
struct ktr_module_data {
	void *start, *end;
};

static inline struct ktr_module_data
ktr_module_data(const struct module *module)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 4, 0)
	const struct module_memory *data = &module->mem[MOD_DATA];

	return (struct ktr_module_data){ data->base, data->base + data->size };
#else
	const struct module_layout *core = &module->core_layout;

	return (struct ktr_module_data){ core->base + core->ro_after_init_size,
					 core->base + core->size };
#endif
}

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
