/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The parser builds getopt_long's tables from a command's description. Which
 * word is the command's name depends on which options take values, and that
 * depends on the command. So the line is first tried with each command's
 * options in turn, and then parsed once more with those of the command that
 * fits.
 */
#include "client/cli/arguments.h"

#include <assert.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/core/spelling.h"

#define OPTIONS_MAX 48
/* getopt_long returns this plus its index for an option with no letter. */
#define FIRST_LONG_CODE 256
#define OPERAND_CODE 1

/* All the options of one command, in the forms that getopt_long takes. */
struct grammar {
	const struct command_option *options[OPTIONS_MAX];
	struct option names[OPTIONS_MAX + 1];
	char letters[2 * OPTIONS_MAX + 3];
	size_t count;
};

static const struct command_option no_options[] = { { 0 } };

static const struct command_option reading_options[] = {
	{ "class", 0, "MASK", "only these classes, such as lock,intr" },
	{ "cpu", 0, "LIST", "only these CPUs, such as 0-3,8" },
	{ "host", 0, "GLOB", "only these hosts" },
	{ "pid", 0, "PID", "only these processes" },
	{ "tid", 0, "TID", "only these threads" },
	{ "comm", 0, "GLOB", "only threads with such a name" },
	{ "site", 0, "FILE[:LINE]", "only calls made there" },
	{ "grep", 0, "REGEX", "only messages that match" },
	{ "where", 0, "TEST", "only if it holds, such as 'fd==7 || len>4096'" },
	{ "ignore-case", 0, NULL, "in --grep, --comm and --where" },
	{ "since", 0, "TIME", "from this time, such as 14:03 or -5m" },
	{ "until", 0, "TIME", "up to this time" },
	{ "around", 0, "TIME[,SPAN]", "within SPAN (5s) of this time" },
	{ "boot", 0, "N|ID",
	  "only each host's newest boot (0), the one before (-1)..." },
	{ "windows", 0, NULL, "only what the triggers of a ktrd have kept" },
	{ "clock-rate", 0, "RATE",
	  "of the stamps in ktrdump's text, such as 2.4GHz" },
	{ "strict", 0, NULL, "exit 1 if the output had a gap" },
	{ 0 },
};

static const struct command_option common_options[] = {
	{ "source", 's', "SOURCE",
	  "what to work on; repeatable (default: $KTR_SOURCE)" },
	{ "tls", 0, "DIR",
	  "certificates for a remote source (default: $KTR_TLS)" },
	{ "color", 0, "WHEN",
	  "auto (on a terminal, unless $NO_COLOR), always or never" },
	{ "help", 'h', NULL, "print this help" },
	{ "version", 0, NULL, "print the version" },
	{ 0 },
};

const struct command_option *arguments_options(const struct command *command,
					       enum option_group group)
{
	if (group == OPTIONS_COMMON)
		return common_options;
	if (command == NULL)
		return no_options;
	if (group == OPTIONS_READING)
		return command->reads ? reading_options : no_options;
	return command->options != NULL ? command->options : no_options;
}

static void grammar_add(struct grammar *grammar,
			const struct command_option *option)
{
	const size_t index = grammar->count++;
	char *letter = strchr(grammar->letters, '\0');

	assert(index < OPTIONS_MAX);
	grammar->options[index] = option;
	grammar->names[index] = (struct option){
		.name = option->name,
		.has_arg = option->value ? required_argument : no_argument,
		.val = option->letter ? option->letter
				      : FIRST_LONG_CODE + (int)index,
	};
	if (option->letter != 0) {
		letter[0] = option->letter;
		letter[1] = option->value ? ':' : '\0';
	}
}

/*
 * Builds the tables for a command, and rewinds getopt_long. The leading "-" in
 * `letters` makes it return operands in order instead of permuting argv, which
 * is parsed several times.
 */
static void grammar_start(struct grammar *grammar,
			  const struct command *command)
{
	*grammar = (struct grammar){ .letters = "-:" };
	for (enum option_group group = 0; group < OPTION_GROUPS; group++)
		for (const struct command_option *option =
			     arguments_options(command, group);
		     option->name != NULL; option++)
			grammar_add(grammar, option);
	optind = 0;
	opterr = 0;
}

static int grammar_next(const struct grammar *grammar, int argc, char **argv)
{
	return getopt_long(argc, argv, grammar->letters, grammar->names, NULL);
}

static const struct command_option *grammar_find(const struct grammar *grammar,
						 int code)
{
	for (size_t i = 0; i < grammar->count; i++)
		if (grammar->names[i].val == code)
			return grammar->options[i];
	return NULL;
}

/*
 * True if the first operand is this command's name when the line is read with
 * this command's options.
 */
static bool line_names_command(const struct command *command, int argc,
			       char **argv)
{
	struct grammar grammar;
	int code;

	grammar_start(&grammar, command);
	while ((code = grammar_next(&grammar, argc, argv)) != -1)
		if (code == OPERAND_CODE)
			return strcmp(optarg, command->name) == 0;
	return optind < argc && strcmp(argv[optind], command->name) == 0;
}

static bool asks_for_context(const char *word)
{
	static const char *const names[] = { "--before", "--after", "--context",
					     "--same-thread" };
	const size_t bytes = strcspn(word, "=");

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (strlen(names[i]) == bytes &&
		    strncmp(word, names[i], bytes) == 0)
			return true;
	return false;
}

/* Explains why getopt_long refused `word`, from what it left in optopt. */
static enum command_status refuse_option(const struct invocation *call,
					 const struct grammar *grammar,
					 const char *word)
{
	const struct command_option *option = grammar_find(grammar, optopt);
	struct ktr_guess guess;

	if (option != NULL && option->value != NULL)
		return command_misuse(call, "%s needs a value (%s)", word,
				      option->value);
	if (option != NULL)
		return command_misuse(call, "--%s takes no value",
				      option->name);
	if (optopt != 0)
		return command_misuse(call, "unknown option -%c", optopt);
	if (call->command != NULL && call->command->reads &&
	    asks_for_context(word))
		return command_misuse(
			call,
			"%s takes no context, because it needs more than the "
			"events next to a match; "
			"use %s with export, or choose a time with --around",
			call->command->name, word);
	guess = ktr_guess_at(word + 2, strcspn(word + 2, "="));
	for (size_t i = 0; i < grammar->count; i++)
		ktr_guess_try(&guess, grammar->names[i].name);
	return command_misuse(call, "unknown option %s%s", word,
			      ktr_guess_hint(&guess, "--").text);
}

static enum command_status collect(struct invocation *call, int argc,
				   char **argv)
{
	struct grammar grammar;
	int code;

	grammar_start(&grammar, call->command);
	while ((code = grammar_next(&grammar, argc, argv)) != -1) {
		const struct command_option *option =
			grammar_find(&grammar, code);

		if (code == OPERAND_CODE) {
			call->operands[call->operand_count++] = optarg;
			continue;
		}
		/*
		 * After an unknown command, its options are unknown too. Stop
		 * here, so that the error names the command.
		 */
		if (option == NULL && !call->command && call->operand_count > 0)
			return COMMAND_OK;
		if (option == NULL)
			return refuse_option(call, &grammar, argv[optind - 1]);
		call->options[call->option_count++] = (struct given_option){
			.option = option,
			.value = option->value != NULL ? optarg : "",
		};
	}
	while (optind < argc)
		call->operands[call->operand_count++] = argv[optind++];
	return COMMAND_OK;
}

static const char *option_or_environment(const struct invocation *call,
					 const char *option,
					 const char *variable)
{
	const char *value = invocation_value(call, option);

	if (value != NULL)
		return value;
	value = getenv(variable);
	return value != NULL && *value != '\0' ? value : NULL;
}

static enum command_status collect_sources(struct invocation *call)
{
	const struct command *command = call->command;

	for (size_t i = 0; i < call->option_count; i++) {
		if (strcmp(call->options[i].option->name, "source") != 0)
			continue;
		if (*call->options[i].value == '\0')
			return command_misuse(call,
					      "the source's name is empty");
		call->sources[call->source_count++] = call->options[i].value;
	}
	if (call->source_count == 0) {
		call->sources[0] =
			option_or_environment(call, "source", "KTR_SOURCE");
		call->source_count = call->sources[0] != NULL;
	}
	call->source = call->sources[0];
	if (call->source_count > 1 && command != NULL && !command->reads &&
	    !command->takes_sources)
		return command_misuse(
			call,
			"%s cannot take several sources; run it once for each",
			command->name);
	return COMMAND_OK;
}

enum command_status arguments_parse(struct invocation *call,
				    const struct command *const *commands,
				    int argc, char **argv)
{
	enum command_status status;
	size_t bytes = 1; /* one word can hold an option in each byte */

	for (int i = 0; i < argc; i++)
		bytes += strlen(argv[i]);
	*call = (struct invocation){
		.options = calloc(bytes, sizeof(*call->options)),
		.operands = calloc((size_t)argc + 1, sizeof(*call->operands)),
		.sources = calloc((size_t)argc + 2, sizeof(*call->sources)),
	};
	if (call->options == NULL || call->operands == NULL ||
	    call->sources == NULL)
		return command_fail("out of memory");
	for (size_t i = 0; commands[i] != NULL && call->command == NULL; i++)
		if (line_names_command(commands[i], argc, argv))
			call->command = commands[i];
	status = collect(call, argc, argv);
	if (status != COMMAND_OK)
		return status;
	if (call->command != NULL)
		memmove(call->operands, call->operands + 1,
			call->operand_count-- * sizeof(*call->operands));
	call->tls = option_or_environment(call, "tls", "KTR_TLS");
	return collect_sources(call);
}

void arguments_free(struct invocation *call)
{
	free(call->options);
	free(call->operands);
	free(call->sources);
}
