/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Describes a ktrctl command and a parsed command line, and prints the messages
 * that commands give. A command's options are parsed, and its --help is made,
 * from its struct command. client/cmd/commands.h says how to add one.
 */
#ifndef KTR_CLIENT_CLI_COMMAND_H
#define KTR_CLIENT_CLI_COMMAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <ktr/mask.h>

enum command_status {
	COMMAND_OK = 0,
	COMMAND_FAILED = 1,
	COMMAND_USAGE = 2,
	COMMAND_INTERRUPTED = 130, /* as a shell reports SIGINT */
};

struct command_option {
	const char *name;  /* without its dashes; NULL ends a list */
	char letter;	   /* or 0 */
	const char *value; /* its name in the help, or NULL if it takes none */
	const char *help;
};

struct given_option {
	const struct command_option *option;
	const char *value; /* "" if it takes none */
};

/* A parsed command line. Options and operands keep their order. */
struct invocation {
	const struct command *command;
	const char *source;   /* the first -s, else KTR_SOURCE, else NULL */
	const char **sources; /* that one, every further -s, and a NULL */
	size_t source_count;
	const char *tls; /* --tls, else KTR_TLS, else NULL */
	struct given_option *options;
	size_t option_count;
	const char **operands; /* without the command's name */
	size_t operand_count;
};

struct command {
	const char *name;
	const char *usage;    /* what follows the name; a line for each form */
	const char *summary;  /* a few lower-case words for the list */
	const char *details;  /* whole lines for --help, or NULL */
	const char *examples; /* whole lines, not indented */
	const struct command_option *options; /* may be NULL */
	bool reads; /* it also takes the filters, --strict and several sources
		     */
	bool takes_sources; /* it takes several sources, without reading events
			     */
	/*
	 * Runs the command. It may print with stdio unchecked, because main()
	 * reports a failed write.
	 */
	enum command_status (*run)(const struct invocation *call);
};

/* The last value given for an option, "" for a flag, or NULL. */
const char *invocation_value(const struct invocation *call, const char *name);
/* Leaves *mask alone if the option was not given. Reports wrong usage. */
enum command_status invocation_mask(const struct invocation *call,
				    const char *name, struct ktr_mask *mask);

/*
 * command_warn(), command_fail() and command_misuse() each print "ktrctl: " and
 * one line on standard error.
 */
void command_warn(const char *format, ...)
	__attribute__((format(printf, 1, 2)));
/* Returns COMMAND_FAILED. */
enum command_status command_fail(const char *format, ...)
	__attribute__((format(printf, 1, 2)));
/* Returns COMMAND_USAGE, and ends the line by pointing to --help. */
enum command_status command_misuse(const struct invocation *call,
				   const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
