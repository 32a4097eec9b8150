/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This is the list of what a command may do. The host that carries a command
 * out enforces it, so that it holds even if a collector has been taken over.
 */
#ifndef KTR_DAEMON_CONTROL_REMOTE_REQUEST_H
#define KTR_DAEMON_CONTROL_REMOTE_REQUEST_H

#include "daemon/control/control.h"

/*
 * Hands the command's request to its handler, or replies with -EACCES if it is
 * not on the list and with -EINVAL if it is malformed.
 */
void remote_request_run(struct control *control, const struct ktr_peer *caller,
			const Ktr__Pb__Command *command,
			const struct control_reply *reply);

#endif
