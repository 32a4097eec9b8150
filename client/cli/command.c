/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Looks up options in a parsed command line, and prints messages. Every message
 * passes through print_message(), which escapes it and keeps it apart from the
 * progress line and from pending output.
 */
#include "client/cli/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "client/cli/progress.h"
#include "kernel/core/mask.h"
#include "proto/util/error.h"

const char *invocation_value(const struct invocation *call, const char *name)
{
	for (size_t i = call->option_count; i-- > 0;)
		if (strcmp(call->options[i].option->name, name) == 0)
			return call->options[i].value;
	return NULL;
}

static void print_message(const char *suffix, const char *format, va_list args)
	__attribute__((format(printf, 2, 0)));

static void print_message(const char *suffix, const char *format, va_list args)
{
	struct ktr_error line;

	vsnprintf(line.text, sizeof(line.text), format, args);
	/*
	 * ktr_fail() escapes control characters, which a name from a trace or a
	 * peer could hold.
	 */
	ktr_fail(&line, 0, "%s", line.text);
	progress_erase();
	fflush(stdout);
	fprintf(stderr, "ktrctl: %s%s\n", line.text, suffix);
}

void command_warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_message("", format, args);
	va_end(args);
}

enum command_status command_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_message("", format, args);
	va_end(args);
	return COMMAND_FAILED;
}

enum command_status command_misuse(const struct invocation *call,
				   const char *format, ...)
{
	char suffix[64] = "; see 'ktrctl --help'";
	va_list args;

	if (call->command != NULL)
		snprintf(suffix, sizeof(suffix), "; see 'ktrctl %s --help'",
			 call->command->name);
	va_start(args, format);
	print_message(suffix, format, args);
	va_end(args);
	return COMMAND_USAGE;
}

enum command_status invocation_mask(const struct invocation *call,
				    const char *name, struct ktr_mask *mask)
{
	const char *text = invocation_value(call, name);
	struct ktr_error error;

	if (text == NULL ||
	    ktr_mask_parse(text, strlen(text), mask, KTR_WHY(&error)) == 0)
		return COMMAND_OK;
	return command_misuse(call, "--%s: %s", name, error.text);
}
