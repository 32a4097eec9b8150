/* SPDX-License-Identifier: BSD-2-Clause */
/* The module's second file, which uses a class that the first defines. */
#include <sys/param.h>
#include <sys/systm.h>

#include <sys/module.h>

#include <ktr/site_freebsd.h>

KTR_CLASS_DECLARE(CACHE);

static int handle_event(module_t module, int event, void *argument)
{
	if (event == MOD_LOAD)
		CTR0(CACHE, "loading");
	return event == MOD_LOAD || event == MOD_UNLOAD ? 0 : EOPNOTSUPP;
}

static moduledata_t description = { "ktr_steered", handle_event, NULL };
DECLARE_MODULE(ktr_steered, description, SI_SUB_DRIVERS, SI_ORDER_ANY);
MODULE_DEPEND(ktr_steered, ktrdev, 1, 1, 1);
