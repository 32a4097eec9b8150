/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Runs a question for a command: on a daemon if that is the only source, and
 * otherwise here. It takes the filters and --strict from the command line,
 * shows progress, and turns Ctrl-C into a partial answer.
 */
#ifndef KTR_CLIENT_VIEW_ASK_H
#define KTR_CLIENT_VIEW_ASK_H

#include "client/view/ask_plan.h"

/* Prints the reason for a failure or an empty answer. */
enum command_status ask(const struct invocation *call,
			const struct ask_plan *plan);

#endif
