/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Ends a command that follows a view: on SIGINT or SIGTERM, and when the reader
 * of standard output leaves, even if there is nothing to write. Also ends a
 * question early.
 */
#ifndef KTR_CLIENT_VIEW_STOP_H
#define KTR_CLIENT_VIEW_STOP_H

#include <stdatomic.h>

#include "client/view/view.h"

/* After a signal, how long a stalled reader of the output is waited for. */
#define STOP_GRACE_SECONDS 2

/* Installs the handlers. Until stop_watch, a signal exits with 0 at once. */
void stop_prepare(void);

void stop_watch(struct ktr_view *view);
/* Call this before the view is closed. */
void stop_unwatch(void);

/*
 * Until the release, SIGINT sets the flag and stops `view`, which may be NULL.
 * Once it has, a further SIGINT after STOP_GRACE_SECONDS ends the program.
 */
void stop_catch_interrupt(struct ktr_view *view);
void stop_release_interrupt(void);
const atomic_bool *stop_interrupted(void);

#endif
