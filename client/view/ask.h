/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Runs a question for a command: on a daemon if that is the only source, and
 * otherwise here. It takes the filters and --strict from the command line,
 * shows progress, and turns Ctrl-C into a partial answer.
 */
#ifndef KTR_CLIENT_VIEW_ASK_H
#define KTR_CLIENT_VIEW_ASK_H

#include "client/cli/output.h"
#include "proto/query/question.h"

struct ask_result {
	/*
	 * A message of the question's `answer_type`. It may come from a daemon,
	 * so its counts, indexes and text are untrusted.
	 */
	const void *answer;
	/* The events that passed the filter, and the gaps in its time range. */
	struct ktr_tally tally;
	bool has_hosts; /* the source holds several */
	/*
	 * The user interrupted the scan. ask() says so on standard error, and
	 * `print` marks its output too.
	 */
	bool partial;
};

struct ask_plan {
	const struct ktr_question_ops *question;
	const struct ktr_term *terms; /* a bad one is reported as wrong usage */
	size_t term_count;
	/*
	 * Optional: replaces the terms, and has the source read with *wider,
	 * which ask() frees, in place of the command line's filter. Either
	 * filter may be NULL. -EINVAL is reported as wrong usage.
	 */
	int (*adjust)(void *context, const struct ktr_filter *given,
		      struct ktr_filter **wider, const struct ktr_term **terms,
		      size_t *term_count, struct ktr_error *error);
	/* Called once, unless the question fails. ask() closes the output. */
	enum command_status (*print)(void *context,
				     const struct ask_result *result,
				     struct output *output);
	void *context;
};

/* Prints the reason for a failure or an empty answer. */
enum command_status ask(const struct invocation *call,
			const struct ask_plan *plan);

#endif
