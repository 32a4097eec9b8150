/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Declares the verbs of ktrctl. To add one, define its struct command in a file
 * cmd_NAME.c, declare it here, and list it in the table in client/main.c.
 */
#ifndef KTR_CLIENT_CMD_COMMANDS_H
#define KTR_CLIENT_CMD_COMMANDS_H

#include "client/cli/command.h"

extern const struct command classes_command;
extern const struct command dump_command;
extern const struct command export_command;
extern const struct command hosts_command;
extern const struct command list_command;
extern const struct command log_command;
extern const struct command pki_command;
extern const struct command record_command;
extern const struct command show_command;
extern const struct command spans_command;
extern const struct command stats_command;
extern const struct command status_command;
extern const struct command sites_command;
extern const struct command enable_command;
extern const struct command disable_command;
extern const struct command sysctl_command;
extern const struct command tail_command;
extern const struct command top_command;
extern const struct command verify_command;
extern const struct command why_command;

#endif
