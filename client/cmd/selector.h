/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "sites", "enable" and "disable" choose sites by the same three options, which
 * are written as the filters of those names are.
 */
#ifndef KTR_CLIENT_CMD_SELECTOR_H
#define KTR_CLIENT_CMD_SELECTOR_H

#include <ktr/rule.h>

#include "client/cli/command.h"
#include "session.pb-c.h"

/* clang-format off */
#define SELECTOR_OPTIONS                                                       \
	{ "site", 0, "FILE[:LINE]", "only the calls made there" },             \
	{ "class", 0, "MASK", "only the calls of these classes" },             \
	{ "pid", 0, "PID", "only in this process" }
/* clang-format on */

/* The message borrows from the struct and from the invocation. */
struct selector {
	Ktr__Pb__Selector message;
	char file[KTR_RULE_FILE_BYTES];
};

/* Reports wrong usage, which any operand is. */
enum command_status selector_parse(struct selector *selector,
				   const struct invocation *call);

#endif
