/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file loads and unloads the module, and chooses its mode: hooked
 * (trace.c) if the kernel has ktr_hook.patch, and otherwise stock (harvest.c).
 * An open /dev/ktr prevents unloading.
 */
#include "port.h"

#include <sys/kernel.h>
#include <sys/module.h>
#include <sys/smp.h>

#include "kernel/freebsd/backtrace.h"
#include "kernel/freebsd/device.h"
#include "kernel/freebsd/image.h"
#include "kernel/freebsd/rings.h"
#include "kernel/freebsd/stamp.h"
#include "kernel/freebsd/steering.h"
#include "kernel/freebsd/sysctl.h"
#include "kernel/freebsd/trace.h"
#include "kernel/freebsd/worker.h"

_Static_assert(MAXCPU <= KTR_RINGS_MAX / KTR_LEVELS, "a ring for every slot");

/* The kernel follows a load that failed with an unload. */
static bool loaded;

static int load(void)
{
	const bool hooked = ktr_trace_probe();
	int error;

	ktr_stamp_init();
	if (hooked)
		ktr_image_create((mp_maxid + 1) * KTR_LEVELS, KTR_PROMISE_ALL);
	else
		ktr_image_create(1, 0);
	error = ktr_rings_create();
	if (error != 0)
		goto free_image;
	error = ktr_worker_start(hooked);
	if (error != 0)
		goto free_rings;
	ktr_sysctl_replace();
	ktr_steering_start(hooked);
	error = ktr_device_register();
	if (error != 0)
		goto stop;
	ktr_backtrace_start();
	loaded = true;
	return 0;

stop:
	ktr_steering_stop();
	ktr_sysctl_restore();
	ktr_worker_stop();
free_rings:
	ktr_rings_destroy();
free_image:
	ktr_image_destroy();
	return error;
}

static int unload(void)
{
	const int error = ktr_device_unregister();

	if (error != 0)
		return error;
	ktr_backtrace_stop();
	ktr_steering_stop();
	ktr_sysctl_restore();
	ktr_worker_stop();
	ktr_rings_destroy();
	ktr_image_destroy();
	return 0;
}

static int handle_event(module_t module __unused, int event,
			void *argument __unused)
{
	if (event == MOD_LOAD)
		return -load();
	if (event == MOD_UNLOAD)
		return loaded ? -unload() : 0;
	return EOPNOTSUPP;
}

static moduledata_t description = { "ktrdev", handle_event, NULL };

/*
 * SI_SUB_LAST makes a module that the boot loader brought wait until the other
 * CPUs have started.
 */
DECLARE_MODULE(ktrdev, description, SI_SUB_LAST, SI_ORDER_ANY);
MODULE_VERSION(ktrdev, 1);
