/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Enables classes for as long as this process lives. A helper process holds a
 * rule with a short life, renews it, and removes it when this process ends or
 * is killed. If the helper is killed too, or cut off, the rule runs out.
 */
#ifndef KTR_CLIENT_CONTROL_TEMP_ENABLE_H
#define KTR_CLIENT_CONTROL_TEMP_ENABLE_H

#include <sys/types.h>

#include "client/cli/command.h"
#include "proto/util/error.h"
#include "session.pb-c.h"

#define TEMP_ENABLE_LEASE_MS 6000
#define TEMP_ENABLE_RENEW_MS 2000

/* The struct starts as zeros. */
struct temp_enable {
	pid_t helper_pid;
	int helper_fd;
	bool partly; /* some of the hosts did not enable the classes */
};

#define TEMP_ENABLE_PARTLY 1

/*
 * Runs in the helper, and returns 0, TEMP_ENABLE_PARTLY or a negative errno.
 * Only the failure of the `first` request is reported, unless its text is
 * empty.
 */
typedef int temp_enable_send_fn(void *context, const Ktr__Pb__Switch *request,
				bool first, struct ktr_error *error);

/* Sends to the source of the invocation that is its context. */
temp_enable_send_fn temp_enable_send_to_source;

/* This forks, so call it before there are threads. Both print any failure. */
enum command_status temp_enable_prepare(struct temp_enable *enable,
					const char *classes,
					temp_enable_send_fn *send_request,
					void *context);
/* Returns once the classes are on. */
enum command_status temp_enable_start(struct temp_enable *enable);
/* Returns once the rule is gone, or is left to run out. */
void temp_enable_end(struct temp_enable *enable);

#endif
