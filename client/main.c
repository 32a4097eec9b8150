/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The entry point of ktrctl. It holds the table of verbs, parses the command
 * line against that table and runs the verb that was named. The table stands
 * here, above everything else, so that the parser and the help depend on no
 * verb.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/cli/arguments.h"
#include "client/cli/colour.h"
#include "client/cli/exec_state.h"
#include "client/cli/help.h"
#include "client/cmd/commands.h"
#include "client/view/known_classes.h"
#include "kernel/core/spelling.h"
#include "proto/nats/plugin.h"
#include "proto/ring/alq.h"
#include "proto/ring/source.h"

/* The verbs, in the order in which --help lists them. */
static const struct command *const commands[] = {
	&why_command,	 &show_command,	   &tail_command,
	&dump_command,	 &export_command,  &record_command,
	&spans_command,	 &stats_command,   &top_command,
	&sites_command,	 &enable_command,  &disable_command,
	&sysctl_command, &status_command,  &hosts_command,
	&list_command,	 &classes_command, &log_command,
	&verify_command, &pki_command,	   NULL,
};

static enum command_status refuse_command(const struct invocation *call,
					  const char *name)
{
	struct ktr_guess guess = ktr_guess_at(name, strlen(name));

	for (size_t i = 0; commands[i] != NULL; i++)
		ktr_guess_try(&guess, commands[i]->name);
	ktr_guess_try(&guess, "help");
	return command_misuse(call, "unknown command '%s'%s", name,
			      ktr_guess_hint(&guess, "").text);
}

/*
 * Handles a first operand that is not in the table: either "ktrctl help
 * [COMMAND]" or a mistake.
 */
static enum command_status run_unlisted(const struct invocation *call)
{
	const char *name = call->operands[0];

	if (strcmp(name, "help") != 0)
		return refuse_command(call, name);
	name = call->operands[1];
	for (size_t i = 0;; i++) {
		if (name != NULL && commands[i] == NULL)
			return refuse_command(call, name);
		if (name == NULL || strcmp(commands[i]->name, name) == 0) {
			help_print(commands, name != NULL ? commands[i] : NULL);
			return COMMAND_OK;
		}
	}
}

static enum command_status run(struct invocation *call)
{
	if (call->command == NULL && call->operand_count > 0)
		return run_unlisted(call);
	if (invocation_value(call, "help") != NULL) {
		help_print(commands, call->command);
		return COMMAND_OK;
	}
	if (invocation_value(call, "version") != NULL) {
		printf("ktrctl %s\n", KTR_RELEASE);
		return COMMAND_OK;
	}
	if (call->command == NULL)
		return command_misuse(call, "no command given");
	known_classes_spell_options(call);
	return call->command->run(call);
}

int main(int argc, char **argv)
{
	struct invocation call;
	enum command_status status;

	ktr_alq_serve_if_asked(argc, argv);
	ktr_nats_prepare();
	exec_state_save();
	status = arguments_parse(&call, commands, argc, argv);
	if (status == COMMAND_OK)
		status = colour_choose(&call);
	if (status == COMMAND_OK)
		status = run(&call);
	if (fflush(stdout) != 0 && errno != EPIPE)
		status = command_fail("cannot write to standard output: %s",
				      strerror(errno));
	arguments_free(&call);
	return ktr_nats_finish((int)status);
}
