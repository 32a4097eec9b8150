/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A value may come from a trace, so its control characters are escaped even
 * inside the quotes.
 */
#include "client/print/shell_command.h"

#include "kernel/core/escape.h"

void shell_command_option(struct ktr_text *out, const char *name,
			  const char *value)
{
	const bool plain = value[0] != '\0' &&
			   value[strspn(value, "abcdefghijklmnopqrstuvwxyz"
					       "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
					       "0123456789_-.,:/@+=")] == '\0';

	ktr_text_add_string(out, name[1] == '\0' ? " -" : " --");
	ktr_text_add_string(out, name);
	ktr_text_add_string(out, plain ? " " : " '");
	while (*value != '\0') {
		const size_t bytes = strcspn(value, "'");

		ktr_escape(out, value, bytes);
		ktr_text_add_string(out, value[bytes] != '\0' ? "'\\''" : "");
		value += bytes + (value[bytes] != '\0');
	}
	ktr_text_add_string(out, plain ? "" : "'");
}

void shell_command_export(struct ktr_text *out, const struct invocation *call)
{
	const char *rate = invocation_value(call, "clock-rate");

	ktr_text_add_string(out, "ktrctl");
	for (size_t i = 0; i < call->source_count; i++)
		shell_command_option(out, "s", call->sources[i]);
	if (invocation_value(call, "tls") != NULL)
		shell_command_option(out, "tls", call->tls);
	ktr_text_add_string(out, " export");
	if (invocation_value(call, "windows") != NULL)
		ktr_text_add_string(out, " --windows");
	if (rate != NULL)
		shell_command_option(out, "clock-rate", rate);
}
