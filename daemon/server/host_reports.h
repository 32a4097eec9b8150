/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Connects sessions to the table of hosts. A sender's session is a link to the
 * hosts that it may send for, and a reader's gets the rows that it may see.
 */
#ifndef KTR_DAEMON_SERVER_HOST_REPORTS_H
#define KTR_DAEMON_SERVER_HOST_REPORTS_H

#include "daemon/server/session.h"

/* Makes a new sender's host connected. */
void host_reports_open(struct session *session);

/* These handle a sender's Hosts, and a reader's HostsRequest. */
void host_reports_take(struct session *session, const void *message);
void host_reports_answer(struct session *session, const void *message);

/* True if a reload may have changed which of a sender's hosts are taken. */
bool host_reports_are_stale(struct session *session);

#endif
