/* SPDX-License-Identifier: BSD-2-Clause */
/* A daemon's table of hosts, as far as the caller may see it. */
#ifndef KTR_CLIENT_CONTROL_HOST_LIST_H
#define KTR_CLIENT_CONTROL_HOST_LIST_H

#include "client/control/control.h"

/* A zeroed list is empty. */
struct host_list {
	/* By name. Each name is a valid origin, and the facts are mended. */
	Ktr__Pb__Host **rows;
	size_t count;
	int64_t now_ns; /* by the daemon's clock */
};

/*
 * Asks the daemon of `control` for the hosts that match one of the globs, which
 * end with NULL. Without any it asks for all. Free the list even if this fails.
 */
int host_list_ask(struct host_list *list, struct control *control,
		  const char *const *globs, struct ktr_error *error);
/* Moves the rows of a daemon's answer into the list, after checking them. */
int host_list_add_page(struct host_list *list, Ktr__Pb__Hosts *page,
		       struct ktr_error *error);
void host_list_free(struct host_list *list);

/* Returns the host's row, or NULL. */
Ktr__Pb__Host *host_list_find(const struct host_list *list, const char *name);

#endif
