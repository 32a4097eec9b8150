/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The running triggers. The windows that they keep go into a second hub, which
 * has a store, forwards and readers of its own, so that windows can outlast the
 * main store's retention. Only the event loop calls these functions.
 */
#ifndef KTR_DAEMON_TRIGGER_WINDOWS_H
#define KTR_DAEMON_TRIGGER_WINDOWS_H

#include "daemon/config/config.h"
#include "daemon/hub/context.h"
#include "daemon/input/inputs.h"
#include "daemon/query/subscriber.h"

/* The most bytes that wait to be examined. Batches beyond it become gaps. */
#define WINDOWS_INBOX_BYTES ((size_t)16 * 1024 * 1024)

struct windows;

/* True if the configuration has triggers, or its store has earlier windows. */
bool windows_wanted(const struct config *config);

/* Call this once the context's hub has its store. It blocks. */
int windows_open(struct windows **result, const struct context *context,
		 const struct inputs *inputs, const struct config *config,
		 struct ktr_error *error);
/* Does what can fail of a reload. Nothing changes until windows_commit. */
int windows_prepare(struct windows *windows, const struct config *config,
		    struct ktr_error *error);
/* Does nothing if `windows` is NULL, or nothing was prepared. */
void windows_commit(struct windows *windows, const struct config *config);

/* These are for forwards and readers. Given NULL, they return NULL. */
const struct context *windows_context(const struct windows *windows);
struct subscribers *windows_subscribers(const struct windows *windows);

/*
 * These fill the triggers' parts of a status, which stay valid until the loop
 * runs again. The second needs the status's sources. `windows` may be NULL.
 */
void windows_report(struct windows *windows, Ktr__Pb__Status *status);
void windows_report_freeze(const struct windows *windows,
			   Ktr__Pb__Status *status);

/*
 * Call this once the main hub admits no more. It stores the open windows, and
 * then calls back.
 */
void windows_stop(struct windows *windows, void (*stopped)(void *context),
		  void *context);
/*
 * Call this after workers_free, or before the loop has run since the opening,
 * and before the main hub is freed. `windows` may be NULL.
 */
void windows_free(struct windows *windows);

#endif
