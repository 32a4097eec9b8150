/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * gcc 12's ThreadSanitizer makes a thread's signal state in its first blocking
 * call, and loses a signal that comes meanwhile. For a daemon, that is just
 * when it has said that it is ready. So block once before main.
 */
#include <poll.h>
#include <stddef.h>

__attribute__((constructor)) static void make_signal_state(void)
{
	(void)poll(NULL, 0, 0);
}
