/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes ktrctl command lines that can be pasted into a POSIX shell. */
#ifndef KTR_CLIENT_PRINT_SHELL_COMMAND_H
#define KTR_CLIENT_PRINT_SHELL_COMMAND_H

#include "client/cli/command.h"
#include "kernel/core/text.h"

/* Appends "ktrctl export", with the options that read what `call` reads. */
void shell_command_export(struct ktr_text *out, const struct invocation *call);
/* Appends an option, whose value is quoted if need be. */
void shell_command_option(struct ktr_text *out, const char *name,
			  const char *value);

#endif
