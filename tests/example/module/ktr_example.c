/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A pretend driver that traces its work.
 *
 *	sysctl debug.ktr.mask=dev
 *	insmod ktr_example.ko name=kettle && rmmod ktr_example
 *	ktrctl show
 */
#include <linux/module.h>

#include <ktr/ktr.h>

enum job_flag {
	JOB_BUSY = 1,
	JOB_LAST = 2,
};

static char *name = "example0";
module_param(name, charp, 0444);
MODULE_PARM_DESC(name, "what the device is called");

static int jobs = 3;
module_param(jobs, int, 0444);
MODULE_PARM_DESC(jobs, "how many jobs it runs");

static void run_job(int job, int flags)
{
	/* While KTR_DEV is off, this is one no-op instruction. */
	CTR3(KTR_DEV, "%s: job %d, flags %#x", name, job, flags);
}

static int __init attach(void)
{
	/* CTR counts its arguments itself. */
	CTR(KTR_DEV, "%s: attached, %d jobs", name, jobs);
	for (int job = 0; job < jobs; job++)
		run_job(job, job == jobs - 1 ? JOB_BUSY | JOB_LAST : JOB_BUSY);
	return 0;
}

static void __exit detach(void)
{
	/* The name and the format are copied, so they outlive this module. */
	CTR1(KTR_DEV, "%s: detached", name);
}

module_init(attach);
module_exit(detach);

MODULE_DESCRIPTION("An example of tracing with ktr");
MODULE_LICENSE("Dual BSD/GPL");
