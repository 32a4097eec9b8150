/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl log" records a line of text as an event, so that a user or a script
 * can mark a moment in the trace. If the masks keep the marker out, the command
 * says why, but still succeeds.
 */
#include "client/cmd/commands.h"
#include "client/control/control.h"
#include "client/view/explain.h"
#include "client/view/known_classes.h"
#include "kernel/core/mask.h"

static enum command_status parse_class(const struct invocation *call,
				       struct ktr_mask *classes)
{
	const char *word = known_classes_spell(call, call->operands[0]);
	struct ktr_error error;

	if (ktr_mask_parse(word, strlen(word), classes, KTR_WHY(&error)) != 0)
		return command_misuse(call, "%s", error.text);
	if (ktr_mask_gate(classes) == 0)
		return command_misuse(call, "a marker needs a class, such as "
					    "gen");
	return COMMAND_OK;
}

static enum command_status log_run(const struct invocation *call)
{
	char buffer[KTR_STRING_MAX + 1];
	struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));
	struct control control;
	struct ktr_error error;
	struct ktr_mask classes;
	bool recorded;
	int result;

	if (call->operand_count < 2)
		return command_misuse(call, "log needs a class and a text");
	if (parse_class(call, &classes) != COMMAND_OK)
		return COMMAND_USAGE;
	for (size_t i = 1; i < call->operand_count; i++) {
		ktr_text_add_string(&text, i > 1 ? " " : "");
		ktr_text_add_string(&text, call->operands[i]);
	}
	if (text.length > KTR_STRING_MAX)
		return command_misuse(call, "the text is over %d bytes long",
				      KTR_STRING_MAX);
	if (control_open(&control, call->source, call->tls, CONTROL_WRITE,
			 &error) != 0)
		return command_fail("%s", error.text);
	result = control_log(&control, &classes, ktr_text_string(&text),
			     &recorded, &error);
	control_close(&control);
	if (result != 0)
		return command_fail("%s", error.text);
	if (!recorded)
		explain_unrecorded(call, &classes);
	return COMMAND_OK;
}

const struct command log_command = {
	.name = "log",
	.usage = "CLASS TEXT...",
	.summary = "record a marker",
	.details = "Records the text as an event of that class, if the masks\n"
		   "let it in. Put -- before text that starts with a dash.\n",
	.examples = "ktrctl log gen starting the second run\n"
		    "ktrctl -s /dev/ktr log dev 'cable pulled'\n",
	.run = log_run,
};
