/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Watching ktr_mask would not do. A script that saves and restores the mask
 * would make a rule's classes last, and a resize clears the mask and later puts
 * back what it found, even if a rule has ended meanwhile.
 */
#include "kernel/freebsd/sysctl.h"

#include "port.h"

#include <sys/sysctl.h>

#include "kernel/freebsd/steering.h"

struct replacement {
	const char *name;
	int (*handler)(SYSCTL_HANDLER_ARGS); /* its arg1 is `original` */
	struct sysctl_oid *original, *own;
};

static int handle_mask(SYSCTL_HANDLER_ARGS)
{
	struct ktr_mask mask;
	int error;

	(void)arg1;
	(void)arg2;
	ktr_steering_get_mask(&mask);
	error = sysctl_handle_64(oidp, &mask.bits, 0, req);
	if (error == 0 && req->newptr != NULL) {
		mask.count = 0;
		ktr_steering_set_mask(&mask);
	}
	return error;
}

static int handle_entries(SYSCTL_HANDLER_ARGS)
{
	struct sysctl_oid *original = arg1;
	int error;

	(void)oidp;
	(void)arg2;
	ktr_steering_hold();
	error = original->oid_handler(original, original->oid_arg1,
				      original->oid_arg2, req);
	ktr_steering_release();
	return error;
}

static struct replacement replacements[] = {
	{ .name = "mask", .handler = handle_mask },
	{ .name = "entries", .handler = handle_entries },
};

/* Every kernel that has ktr_mask has these sysctls, but exports none. */
static struct sysctl_oid *child_of(struct sysctl_oid *parent, const char *name)
{
	struct sysctl_oid *child;

	SYSCTL_FOREACH(child, SYSCTL_CHILDREN(parent))
	{
		if (strcmp(child->oid_name, name) == 0)
			break;
	}
	return child;
}

void ktr_sysctl_replace(void)
{
	for (size_t i = 0; i < nitems(replacements); i++) {
		struct replacement *each = &replacements[i];
		struct sysctl_oid *old;

		sysctl_wlock();
		old = child_of(child_of(&sysctl___debug, "ktr"), each->name);
		sysctl_unregister_oid(old);
		sysctl_wunlock();
		each->original = old;
		each->own = sysctl_add_oid(
			NULL, old->oid_parent, old->oid_number, old->oid_name,
			(int)old->oid_kind, old, 0, each->handler, old->oid_fmt,
			old->oid_descr, NULL);
	}
}

void ktr_sysctl_restore(void)
{
	for (size_t i = 0; i < nitems(replacements); i++) {
		sysctl_remove_oid(replacements[i].own, 1, 0);
		sysctl_wlock();
		sysctl_register_oid(replacements[i].original);
		sysctl_wunlock();
	}
}
